/* Between a curved detector and the flat one that touches it, whose pixels are as large. A ray
 * meets the two in columns that depend on each other alone. Its rows lie in proportion, as counted
 * from the row that is level with the source. */
#pragma once

#include "geometry/geometry.h"

/* Refuses a curve that these views cannot have. */
astra_status curve_check(const astra_geometry *geometry, detector_curve curve, astra_error *error);

/* The flat pixels that hold the curved ones' rays: in some view, or in every view. The second has
 * the same rows. */
detector_window curve_outer_window(const astra_geometry *geometry, detector_curve curve);
detector_window curve_inner_window(const astra_geometry *geometry, detector_curve curve);

/* For each column of one detector: the other's column, what a distance between rows grows by on the
 * way there, and the row that stays. */
enum { CURVE_COLUMN, CURVE_SCALE, CURVE_PIVOT, CURVE_LINES };

/* Fills a table as [line][view][column], for these flat or curved columns. All count from the
 * geometry's first. */
void curve_tabulate(const astra_geometry *geometry, detector_curve curve, bool of_flat,
                    astra_range columns, float *table);
