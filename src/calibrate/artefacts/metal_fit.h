/* Finds a scan's dense parts, and a prior of the sample about them.
 *
 * A coarse volume of the whole shows where the parts are. It is made again with their shadows
 * bridged, and flattened within each material, which gives the prior. The box that holds the parts
 * is then reconstructed as finely as its size allows. */
#pragma once

#include "prep/chain.h"

/* The parts get no values if there are none. `whole` is a run's chain on a CPU, which has all that
 * its other corrections need, and has read nothing yet. */
astra_status metal_fit(metal_model *made, const correction_chain *whole,
                       const astra_progress *progress, astra_error *error);
double metal_fit_bytes(const correction_chain *whole);
