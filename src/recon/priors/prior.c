#include "recon/priors/prior.h"

#include "core/team.h"

#include <stdlib.h>

/* The length that weights speak of, as a share of the view's width. */
static const double DETAIL = 1e-3;

const prior_info NO_PRIOR = {"none"};

const prior_info *prior_named(astra_prior prior) {
    static const prior_info *const NAMED[] = {
        [ASTRA_PRIOR_HUBER] = &HUBER_PRIOR, [ASTRA_PRIOR_TIKHONOV] = &TIKHONOV_PRIOR,
        [ASTRA_PRIOR_NONE] = &NO_PRIOR,     [ASTRA_PRIOR_TV] = &TOTAL_VARIATION_PRIOR,
        [ASTRA_PRIOR_WEDGE] = &WEDGE_PRIOR, [ASTRA_PRIOR_TGV] = &TGV_PRIOR};
    return (unsigned)prior < COUNT_OF(NAMED) ? NAMED[prior] : NULL;
}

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

double prior_of_time(const astra_solver *solver) {
    return width_of(solver) / (M_PI * (double)solver->op->geometry->views) *
           sums_per_integral(solver->op);
}

slope_prior prior_of_slopes(const astra_solver *solver) {
    const astra_grid *grid = &solver->op->grid;
    const bool is_3d = solver->prior_axes == 3;
    const double side = fmin(fmin(grid->voxel_x, grid->voxel_y), is_3d ? grid->voxel_z : INFINITY),
                 length = DETAIL * DETAIL * width_of(solver);
    return (slope_prior){length * sums_per_integral(solver->op) / side,
                         side,
                         {(float)(side / grid->voxel_x), (float)(side / grid->voxel_y),
                          is_3d ? (float)(side / grid->voxel_z) : 0}};
}

double prior_of_variation(const astra_solver *solver, prior_term *term) {
    const slope_prior slopes = prior_of_slopes(solver);
    term->scale = slopes.scale;
    return slopes.weight;
}

static int count_fields(const prior_info *prior, int axes) {
    return prior->count_fields ? prior->count_fields(axes) : 0;
}

int prior_count_volumes(const prior_info *prior, int axes) {
    return (prior->has_duals && axes > 0) + count_fields(prior, axes);
}

dual_field prior_duals(const prior_term *term, astra_range slices) {
    if (!term->duals)
        return (dual_field){0};
    return (dual_field){array_part(term->duals, 0, slices.first, count_of(slices)).span,
                        slices.first > 0 ? array_part(term->duals, 0, slices.first - 1, 1).span
                                         : span_or_none(term->neighbours[0]),
                        term->scale};
}

astra_status prior_fetch_neighbour(const astra_solver *solver, const prior_term *term, span volume,
                                   bool above, astra_error *error) {
    if (solver->prior_axes < 3)
        return ASTRA_OK;
    volume.data = span_at(&volume, above ? 0 : volume.slices - 1, 0, 0);
    return team_pass_slice(solver->context, !above, volume, span_or_none(term->neighbours[above]),
                           error);
}

astra_status prior_term_init(astra_solver *solver, prior_term *term, astra_error *error) {
    if (solver->prior->has_duals && solver->prior_axes > 0)
        TRY(solver_new_volume(solver, &term->duals, error));
    const int fields = count_fields(solver->prior, solver->prior_axes);
    if (fields > 0)
        TRY(solver_new_fields(solver, solver->volume->span.slices, fields, &term->fields, error));
    for (int above = 0; above < 2; ++above)
        if (solver->prior_axes == 3 && team_has_neighbour(solver->context, above)) {
            TRY(solver_new_stack(solver, ASTRA_VOLUME, 1, &term->neighbours[above], error));
            if (fields > 0)
                TRY(solver_new_fields(solver, 1, fields, &term->field_neighbours[above], error));
        }
    const double unit = solver->prior->unit_weight(solver, term);
    if (solver->prior->init)
        TRY(solver->prior->init(solver, term, error));
    const double *each = solver->options.slice_regularizations;
    const int64_t count = each ? solver->parts : 1;
    TRY(solver_new_scalars(solver, count, &term->weights, error));
    OWNED(free) float *values = NULL;
    ALLOCATE(values, count, error);
    for (int64_t i = 0; i < count; ++i)
        values[i] = (float)(unit * (each ? each[i] : solver->options.regularization));
    return astra_array_upload(term->weights, values, error);
}
