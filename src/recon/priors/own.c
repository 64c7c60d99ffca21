/* The caller's own prior. */
#include "recon/priors/prior.h"

static astra_status pass_on(astra_status status, const astra_error *why, astra_error *error) {
    return status == ASTRA_OK ? status
                              : FAIL(error, status, "%.*s", ASTRA_MESSAGE_SIZE - 1, why->message);
}

#define NO_REASON                                                                                  \
    { .message = "the caller's prior failed, and gave no reason" }

static double plain_weight(const astra_solver *solver, prior_term *term) {
    return 1;
}

static int one_field(int axes) {
    return 1;
}

/* The map works on a copy, so that the mask and the bounds still hold, and a failure spoils
 * nothing. */
static astra_status apply_map(const astra_solver *solver, const prior_term *term,
                              moved_voxels moved, astra_error *error) {
    const astra_solver_options *o = &solver->options;
    REQUIRE(count_of(moved.slices) == solver->volume->span.slices && !o->slice_regularizations,
            error, "a caller's proximal map takes one weight, and an operator that is not tiled");
    astra_error why = NO_REASON;
    TRY(astra_array_copy(term->fields, &(astra_array){solver->context, ASTRA_VOLUME, moved.move.x},
                         error));
    TRY(pass_on(o->proximal(o->user, term->fields, moved.step * o->regularization, &why), &why,
                error));
    return RUN_STEP_ON(solver->context, take_values, span_shape(moved.move.x), error,
                       {moved.move, term->fields->span});
}

const prior_info OWN_PROXIMAL_PRIOR = {
    "the caller's", TAKES_REGULARIZATION,      false,
    plain_weight,   .count_fields = one_field, .move = apply_map};

static double weight_of_squares(const astra_solver *solver, prior_term *term) {
    return prior_of_squares(solver);
}

/* Regularization by denoising, after Romano, Elad and Milanfar: it ends where the data's gradient
 * balances what the denoiser would remove. */
static astra_status denoise(const astra_solver *solver, const prior_term *term,
                            const astra_array *x, astra_error *error) {
    astra_error why = NO_REASON;
    TRY(astra_array_copy(term->fields, x, error));
    return pass_on(solver->options.denoiser(solver->options.user, term->fields, &why), &why, error);
}

static astra_status pull(const astra_solver *solver, const prior_term *term, moved_voxels moved,
                         astra_error *error) {
    return RUN_STEP_ON(solver->context, pull, span_shape(moved.move.x), error,
                       {moved.move, span_from(term->fields->span, moved.slices.first)});
}

const prior_info OWN_DENOISER_PRIOR = {
    "the caller's",    TAKES_REGULARIZATION,      false,
    weight_of_squares, .count_fields = one_field, .begin_pass = denoise,
    .move = pull};
