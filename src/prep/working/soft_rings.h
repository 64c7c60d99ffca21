/* The second half of --rings auto: stripes that are as smooth as the sample's own shadows. Only in
 * a slice do they differ from those, so each row is reconstructed as if it were a plane. */
#pragma once

#include "prep/correction/correction.h"

/* Whether its rows are near enough to planes across the axis. */
bool soft_rings_apply_to(const acquisition_geometry *acquisition);

/* `orbit` is that of all the detector's rows, of which the sinogram has some. */
astra_status soft_rings_remove(astra_array *sinogram, const astra_orbit *orbit, astra_error *error);
correction_bytes soft_rings_bytes(const astra_orbit *orbit, int64_t rows, int threads, bool on_gpu);
