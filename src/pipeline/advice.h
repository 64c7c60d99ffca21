/* What a user should hear about a geometry before the work starts. */
#ifndef PIPELINE_ADVICE_H
#define PIPELINE_ADVICE_H

#include "pipeline/box.h"
#include "pipeline/scan.h"

/* Warns where the views leave directions unmeasured. */
astra_status advise_on_arc(const scan *from, const astra_geometry *geometry, astra_error *error);

/* Notes FBP's weights, and gives their name. */
astra_status advise_on_weights(const scan *from, const astra_geometry *geometry, const char **name,
                               astra_error *error);

/* Notes the grid, and warns of what an iterative run would make of a sample outside it. */
void advise_on_box(const scan *from, const astra_geometry *geometry, const box *voxels,
                   const char *length_unit);

void note_device(const astra_observer *observer, const astra_context *context, astra_kernel kernel);

#endif
