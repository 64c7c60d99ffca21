/* From the rises that all sectors of a slice share to the rings that make them. They are a few
 * lines for each slice, so this runs on the host. */
#pragma once

#include "prep/working/soft_rings_steps.h"

/* The doubles of `work` that each radius needs. */
enum { PROFILE_WORK = 12 };

/* `rises` are one row's of ring_rise_step. Without two arcs, each ring is a whole circle. */
void ring_profile_fit(const float *rises, int64_t radii, bool has_two_arcs, double *work,
                      float *rings);
