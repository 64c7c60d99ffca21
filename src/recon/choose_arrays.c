/* The automatic choices, for a caller's own arrays. */
#include "core/call.h"
#include "recon/holdout.h"
#include "recon/methods/methods.h"

#include <stdlib.h>

enum { TRIAL_SLICES = 8 };

#define AS_NUMBERS "give the regularization and the iterations as numbers"

/* The first of the neighbouring slices whose rays cross the most matter. */
static astra_status find_densest(const astra_array *sinogram, const astra_array *mask,
                                 int64_t count, int64_t *first, astra_error *error) {
    OWNED(free) double *masses = NULL;
    ALLOCATE(masses, sinogram->span.slices, error);
    TRY(astra_reduce_slices(mask ? ASTRA_REDUCE_DOT : ASTRA_REDUCE_SUM, sinogram, mask, masses,
                            error));
    double sum = 0, most = 0;
    for (int64_t slice = 0; slice < sinogram->span.slices; ++slice) {
        sum += masses[slice] - (slice >= count ? masses[slice - count] : 0);
        if (slice >= count - 1 && sum > most) {
            most = sum;
            *first = slice + 1 - count;
        }
    }
    return ASTRA_OK;
}

/* Those slices of an array that may be NULL, or repeat for all of them. `part` is room for them. */
static const astra_array *slices_of(const astra_array *whole, astra_range slices,
                                    astra_array *part) {
    if (!whole || whole->span.slices == 1)
        return whole;
    *part = array_part(whole, 0, slices.first, count_of(slices));
    return part;
}

static astra_status copy_guess(void *guess, const astra_operator *op, const astra_array *sinogram,
                               astra_array *volume, const astra_progress *progress,
                               astra_error *error) {
    return astra_array_copy(volume, guess, error);
}

static astra_status run_trials(astra_operator *op, const astra_array *sinogram,
                               const astra_array *guess, astra_solver_options o, double *weight,
                               int64_t asked_iterations, int64_t *iterations,
                               const astra_progress *progress, astra_error *error) {
    astra_array rays, voxels, volume_mask, sinogram_mask, prior_mask;
    if (astra_operator_is_stack(op) && sinogram->span.slices > TRIAL_SLICES) {
        astra_range slices = {0};
        TRY(find_densest(sinogram, o.sinogram_mask, TRIAL_SLICES, &slices.first, error));
        slices.end = slices.first + TRIAL_SLICES;
        sinogram = slices_of(sinogram, slices, &rays);
        guess = slices_of(guess, slices, &voxels);
        o.volume_mask = slices_of(o.volume_mask, slices, &volume_mask);
        o.sinogram_mask = slices_of(o.sinogram_mask, slices, &sinogram_mask);
        o.prior_mask = slices_of(o.prior_mask, slices, &prior_mask);
    }
    o.on_iteration = NULL;
    OWNED(astra_array_destroy) astra_array *volume = NULL;
    TRY(astra_array_create(op->context, ASTRA_VOLUME, astra_array_shape(guess), &volume, error));
    SCOPED(holdout_release) holdout trial = {0};
    SCOPED(curve_release) astra_curve weights = {0}, counts = {0};
    TRY(holdout_init(&trial, op, sinogram, volume, 1, &o, (guesser){copy_guess, (void *)guess},
                     error));
    /* A caller may run a few iterations at a time, and the weight must suit them all. */
    if (*weight == ASTRA_AUTO)
        TRY(choose_regularization(&trial, max64(*iterations, solver_usual_iterations(&o)), weight,
                                  &weights, progress, error));
    if (asked_iterations <= 0)
        TRY(choose_iterations(&trial, *weight, asked_iterations == ASTRA_AUTO, iterations, &counts,
                              progress, error));
    REQUIRE(!(weights.count && is_doubtful_miss(miss_with(&weights, *weight))) &&
                !(counts.count && is_doubtful_miss(miss_with(&counts, (double)*iterations))),
            error,
            "the views show only air or noise, so nothing can be chosen from them; " AS_NUMBERS);
    return ASTRA_OK;
}

astra_status astra_solver_choose(astra_operator *op, const astra_array *sinogram,
                                 const astra_array *guess, astra_solver_options *options,
                                 int64_t *iterations, const astra_progress *progress,
                                 astra_error *error) {
    REQUIRE_GIVEN(options, error);
    REQUIRE_GIVEN(iterations, error);
    REQUIRE(*iterations >= ASTRA_AUTO, error, "there cannot be %" PRId64 " iterations",
            *iterations);
    astra_solver_options resolved = *options;
    double weight = options->regularization;
    resolved.regularization = weight == ASTRA_AUTO ? 1 : weight;
    TRY(solver_resolve_for(op, sinogram, guess, &resolved, error));
    const bool can_hold_out = op->geometry->views >= HOLDOUT_STRIDE && !op->takes_no_subsets;
    int64_t asked = *iterations, count = asked > 0 ? asked : solver_usual_iterations(&resolved);
    double guessed = 0; /* a first guess may have seen the views that would be held out */
    TRY(astra_reduce(ASTRA_REDUCE_MAX_ABS, guess, NULL, &guessed, error));
    if (asked == 0 &&
        (resolved.regularization > 0 || resolved.tolerance > 0 || guessed > 0 || !can_hold_out))
        asked = count;
    if (weight == ASTRA_AUTO || asked <= 0) {
        REQUIRE(can_hold_out, error,
                "an automatic choice needs %d views or more, and an operator that can project some "
                "of them; " AS_NUMBERS,
                HOLDOUT_STRIDE);
        REQUIRE(!resolved.proximal && !resolved.denoiser && !resolved.slice_regularizations, error,
                "an automatic choice cannot take your own prior, or a weight for each "
                "slice; " AS_NUMBERS);
        blocking_call call;
        TRY(call_begin(&call, op->context, progress, error));
        const astra_status status =
            run_trials(op, sinogram, guess, resolved, &weight, asked, &count,
                       PROGRESS_BETWEEN(call_progress(&call), 0, 0), error);
        TRY(call_end(&call, status ? status : heartbeat_check(&call.beat, error), error));
    }
    options->regularization = weight;
    *iterations = count;
    return ASTRA_OK;
}
