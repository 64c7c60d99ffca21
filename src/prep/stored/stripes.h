/* Judges one detector row from its measures, which are [MEASURES][column] as in
 * prep/stored/rings_steps.h. They are a few lines in place of thousands, so this runs on the host.
 */
#pragma once

#include "prep/stored/rings_steps.h"

#include <stdbool.h>
#include <stdint.h>

/* The doubles of `work` that each column needs. */
enum { STRIPE_WORK = 9 };

/* Fills `live` as inpaint_step wants it, and returns whether any column is dead. */
bool stripes_find_dead(const float *measures, int64_t columns, double *work, float *live);

/* What to subtract from each column: for wide stripes alone, or for all. */
void stripes_find_offsets(const float *measures, int64_t columns, bool only_wide, double *work,
                          float *offsets);
