/* Finds a scan's dense parts, and a prior of the sample about them.
 *
 * A coarse volume of the whole shows where the parts are. It is made again with their shadows
 * bridged, and flattened within each material, which gives the prior. The box that holds the parts
 * is then reconstructed as finely as its size allows. */
#pragma once

#include "calibrate/calibration.h"

/* Fills in the calibration's metal_model, whose parts have no values if there are none. It comes
 * after all else that the corrections need. `context` is a CPU's. */
astra_status metal_fit(scan_calibration *calibration, astra_context *context,
                       const astra_progress *progress, astra_error *error);
double metal_fit_bytes(const scan_calibration *calibration);
