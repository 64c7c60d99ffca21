/* What a user should hear about a geometry before the work starts. */
#ifndef PIPELINE_ADVICE_H
#define PIPELINE_ADVICE_H

#include "pipeline/scan.h"

/* Warns where the views leave directions unmeasured. */
astra_status advise_on_arc(const scan *from, astra_error *error);

/* Notes FBP's weights, and gives their name. */
astra_status advise_on_weights(const scan *from, const astra_geometry *geometry, const char **name,
                               astra_error *error);

void note_magnification(const scan *from, const astra_geometry *geometry, const char *length_unit);

void note_device(const astra_observer *observer, const astra_context *context, astra_kernel kernel);

#endif
