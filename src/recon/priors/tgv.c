/* Total generalized variation of the second order, after Bredies, Kunisch and Pock. */
#include "core/team.h"
#include "recon/priors/prior.h"
#include "recon/priors/tgv_steps.h"

/* In voxels. An even rise over more than twice this costs less than a step does. With 1, edges
 * blur; with 4, the result is nearly total variation's. */
static const float REACH = 1.5F;

static int count_fields(int axes) {
    return TGV_GROUPS * axes;
}

static tgv_fields fields_of(const astra_solver *solver, const prior_term *term, int64_t first) {
    return (tgv_fields){
        span_from(term->fields->span, first), span_or_none(term->field_neighbours[0]),
        span_or_none(term->field_neighbours[1]), solver->prior_axes, solver->volume->span.lines};
}

static astra_status fetch_neighbour(const astra_solver *solver, const prior_term *term, bool above,
                                    astra_error *error) {
    const prior_term of_fields = {
        .neighbours = {term->field_neighbours[0], term->field_neighbours[1]}};
    return prior_fetch_neighbour(solver, &of_fields, term->fields->span, above, error);
}

static astra_status move_trends(const astra_solver *solver, const prior_term *term, span steps,
                                astra_error *error) {
    if (!term->fields)
        return ASTRA_OK;
    const astra_shape over = astra_array_shape(solver->volume);
    const tgv_step step = {fields_of(solver, term, 0),
                           prior_duals(term, (astra_range){0, over.slices}), steps, REACH};
    TRY(fetch_neighbour(solver, term, false, error));
    TRY(RUN_STEP_ON(solver->context, follow_trend, over, error, step));
    TRY(fetch_neighbour(solver, term, true, error));
    return RUN_STEP_ON(solver->context, ascend_bends, over, error, step);
}

static astra_status proximal(const astra_solver *solver, const prior_term *term, astra_range slices,
                             span x, span above, span steps, astra_error *error) {
    const astra_shape over = {count_of(slices), x.lines, x.columns};
    return RUN_STEP_ON(
        solver->context, ascend_trend, over, error,
        {{prior_duals(term, slices), x, above, steps}, fields_of(solver, term, slices.first)});
}

const prior_info TGV_PRIOR = {"tgv",
                              TAKES_REGULARIZATION | TAKES_PRIOR_DIMENSIONS,
                              true,
                              prior_of_variation,
                              .proximal = proximal,
                              count_fields,
                              .begin_turn = move_trends};
