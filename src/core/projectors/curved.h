/* A curved detector, by way of a flat one. */
#pragma once

#include "core/core.h"
#include "core/projectors/curved_steps.h"

/* Makes a table of geometry/curve.h on a device. */
astra_status curve_table_create(astra_context *context, const astra_geometry *geometry,
                                detector_curve curve, bool of_flat, astra_range columns,
                                astra_array **table, astra_error *error);

/* The flat detector's pixels in a window. */
astra_status curve_flat_geometry(const astra_geometry *curved, detector_window window,
                                 astra_geometry **flat, astra_error *error);
