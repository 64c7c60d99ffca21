#ifndef RECON_FBP_H
#define RECON_FBP_H

#include "geometry/geometry.h"

/* The pixels that FBP keeps of its filtered views, for a resolved grid. */
astra_status fbp_filtered_window(const astra_geometry *geometry, const astra_grid *grid,
                                 detector_window *wide, astra_error *error);

/* Has a device prepare the FFTs that FBP of this grid would use. */
astra_status fbp_warm_up(astra_context *context, const astra_geometry *geometry,
                         const astra_grid *grid, astra_error *error);

#endif
