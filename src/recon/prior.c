#include "recon/prior.h"

/* The length that weights speak of, as a share of the detector's width. */
static const double DETAIL = 1e-3;

/* Of the contrast that total variation would take from a single voxel. With more, edges blur; with
 * less, L-BFGS slows down. */
static const double DELTA_SHARE = 0.15;

static double detail_of(const astra_geometry *g) {
    return DETAIL * (double)g->columns * g->pixel_width;
}

/* From the integral over the volume, beside the mean view's over the detector, to plain sums. */
static double sums_per_integral(const astra_operator *op) {
    const astra_geometry *g = op->geometry;
    return (double)g->views * op->grid.voxel_x / g->pixel_width * op->grid.voxel_y *
           (op->grid.voxel_z / g->pixel_height);
}

double prior_of_squares(const astra_solver *solver) {
    return solver->options.regularization * detail_of(solver->op->geometry) *
           sums_per_integral(solver->op);
}

slope_prior prior_of_slopes(const astra_solver *solver) {
    const astra_grid *grid = &solver->op->grid;
    const bool is_3d = solver_prior_axes(&solver->options) == 3;
    const double side = fmin(fmin(grid->voxel_x, grid->voxel_y), is_3d ? grid->voxel_z : INFINITY),
                 length = solver->options.regularization * DETAIL * detail_of(solver->op->geometry);
    return (slope_prior){length * sums_per_integral(solver->op) / side,
                         {(float)(side / grid->voxel_x), (float)(side / grid->voxel_y),
                          is_3d ? (float)(side / grid->voxel_z) : 0},
                         DELTA_SHARE * length / (side * side)};
}
