#include "recon/prior.h"

#include <stdlib.h>

/* The length that weights speak of, as a share of the view's width. */
static const double DETAIL = 1e-3;

/* Huber's prior turns at this slope, with the width as the unit of length. With more, edges blur;
 * with less, L-BFGS slows down. It follows no voxel, or binning would change the prior. */
static const double HUBER_SLOPE = 2;

double prior_view_width(const astra_solver_options *options, const astra_geometry *geometry) {
    return options->view_width > 0 ? options->view_width
                                   : (double)geometry->columns * geometry->pixel_width;
}

static double width_of(const astra_solver *solver) {
    return prior_view_width(&solver->options, solver->op->geometry);
}

/* From the integral over the volume, beside the mean view's over the detector, to plain sums. */
static double sums_per_integral(const astra_operator *op) {
    const astra_geometry *g = op->geometry;
    return (double)g->views * op->grid.voxel_x / g->pixel_width * op->grid.voxel_y *
           (op->grid.voxel_z / g->pixel_height);
}

double prior_of_squares(const astra_solver *solver) {
    return DETAIL * width_of(solver) * sums_per_integral(solver->op);
}

slope_prior prior_of_slopes(const astra_solver *solver) {
    const astra_grid *grid = &solver->op->grid;
    const bool is_3d = solver_prior_axes(&solver->options) == 3;
    const double side = fmin(fmin(grid->voxel_x, grid->voxel_y), is_3d ? grid->voxel_z : INFINITY),
                 length = DETAIL * DETAIL * width_of(solver);
    return (slope_prior){length * sums_per_integral(solver->op) / side,
                         {(float)(side / grid->voxel_x), (float)(side / grid->voxel_y),
                          is_3d ? (float)(side / grid->voxel_z) : 0},
                         HUBER_SLOPE * side / width_of(solver) / width_of(solver)};
}

astra_status prior_new_weights(astra_solver *solver, double unit, astra_array **weights,
                               astra_error *error) {
    const double *each = solver->options.slice_regularizations;
    const int64_t count = each ? solver->parts : 1;
    TRY(solver_new_scalars(solver, count, weights, error));
    float *values = NULL;
    ALLOCATE(values, count, error);
    for (int64_t i = 0; i < count; ++i)
        values[i] = (float)(unit * (each ? each[i] : solver->options.regularization));
    const astra_status status = astra_array_upload(*weights, values, error);
    free(values);
    return status;
}
