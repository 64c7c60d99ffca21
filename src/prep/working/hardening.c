/* --beam-hardening */
#include "prep/correction/correction.h"
#include "prep/working/hardening_steps.h"

#include <float.h>

astra_status astra_correct_hardening(astra_array *sinogram, const double *factors, int count,
                                     const astra_progress *progress, astra_error *error) {
    REQUIRE_GIVEN(factors, error);
    REQUIRE(count >= 1 && count <= ASTRA_MOST_NUMBERS, error,
            "the polynomial has %d factors; it must have from 1 to %d", count, ASTRA_MOST_NUMBERS);
    hardening_step step = {0};
    for (int k = 0; k < count; ++k) {
        REQUIRE(fabs(factors[k]) <= FLT_MAX, error,
                "the factor of p^%d is %g; it must be finite in float32", k + 1, factors[k]);
        step.factors[k] = (float)factors[k];
    }
    prep_workspace workspace;
    TRY(prep_workspace_open(&workspace, sinogram, progress, error));
    step.x = workspace.x;
    return prep_workspace_close(&workspace,
                                RUN_STEP(&workspace, hardening, span_shape(workspace.x), step));
}

static bool is_on(const correction_chain *chain) {
    return !isnan(chain->request->beam_hardening[0]);
}

static astra_status check(const correction_chain *chain, astra_error *error) {
    warn_repeated(chain->scan, is_on(chain) && chain->scan->file.was_linearised,
                  "--beam-hardening");
    return ASTRA_OK;
}

static astra_status apply(correction_chain *chain, const correction_pass *pass,
                          astra_error *error) {
    const double *factors = chain->request->beam_hardening;
    int count = 0;
    while (count < ASTRA_MOST_NUMBERS && !isnan(factors[count]))
        ++count;
    return astra_correct_hardening(pass->out, factors, count, NULL, error);
}

const correction HARDENING_CORRECTION = {
    "beam-hardening", is_on, apply, .works_by_view = true, .left_out = FOR_CENTER | FOR_CHECK,
    .check = check};
