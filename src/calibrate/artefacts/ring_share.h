/* How much a row's rings change its slice. */
#pragma once

#include "calibrate/artefacts/trial_slices.h"

/* For the first of the rows: the L2 norm of what --rings auto would take out of its slice, over
 * that of the slice. Stripes do not count if they are mirrored about the axis, as a centred tube's
 * are, or within `noise`, that of one offset. */
astra_status ring_share_of(astra_context *context, const plane_rows *rows, double noise,
                           double *share, astra_error *error);
double ring_share_bytes(const astra_orbit *orbit, int threads);
