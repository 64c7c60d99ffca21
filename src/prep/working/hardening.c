/* --beam-hardening and --scatter */
#include "prep/working/hardening.h"

static astra_status linearise(astra_array *sinogram, const hardening_curve *curve,
                              const astra_progress *progress, astra_error *error) {
    hardening_step step = hardening_step_of(curve);
    prep_workspace workspace;
    TRY(prep_workspace_open(&workspace, sinogram, progress, error));
    step.x = workspace.x;
    return prep_workspace_close(&workspace,
                                RUN_STEP(&workspace, hardening, span_shape(workspace.x), step));
}

static astra_status check_factors(const double *factors, int count, astra_error *error) {
    for (int k = 0; k < count; ++k)
        REQUIRE(fabs(factors[k]) <= FLT_MAX, error,
                "the factor of p^%d is %g; it must be finite in float32", k + 1, factors[k]);
    return ASTRA_OK;
}

astra_status astra_correct_hardening(astra_array *sinogram, const double *factors, int count,
                                     const astra_progress *progress, astra_error *error) {
    REQUIRE_GIVEN(factors, error);
    REQUIRE(count >= 1 && count <= ASTRA_MOST_NUMBERS, error,
            "the polynomial has %d factors; it must have from 1 to %d", count, ASTRA_MOST_NUMBERS);
    TRY(check_factors(factors, count, error));
    hardening_curve curve = {.limit = INFINITY};
    memcpy(curve.factors, factors, sizeof *factors * (size_t)count);
    return linearise(sinogram, &curve, progress, error);
}

static hardening_curve given_curve(const astra_settings *s) {
    hardening_curve curve = {
        {1}, s->scatter, s->hardening_limit > 0 ? s->hardening_limit : INFINITY};
    for (int k = 0; k < ASTRA_MOST_NUMBERS && !isnan(s->beam_hardening[k]); ++k)
        curve.factors[k] = s->beam_hardening[k];
    return curve;
}

static astra_status resolve(astra_settings *s, const astra_observer *observer, astra_error *error) {
    REQUIRE(s->scatter < 1, error, "--scatter is %g; it is a share of the open beam, such as 0.02",
            s->scatter);
    REQUIRE(!are_auto(s->beam_hardening) || (s->scatter == 0 && s->hardening_limit == 0), error,
            "--beam-hardening auto fits --scatter and --hardening-limit too; leave those out");
    warn_unused(observer, s->hardening_limit > 0 && isnan(s->beam_hardening[0]),
                "--hardening-limit", "--beam-hardening");
    return check_factors(given_curve(s).factors, ASTRA_MOST_NUMBERS, error);
}

static bool is_on(const correction_chain *chain) {
    return fits_hardening(chain)
               ? chain->fitted->hardening.factors[0] != 0
               : !isnan(chain->request->beam_hardening[0]) || chain->request->scatter > 0;
}

static astra_status check(const correction_chain *chain, astra_error *error) {
    warn_repeated(chain->scan, is_on(chain) && chain->scan->file.was_linearised,
                  "--beam-hardening");
    return ASTRA_OK;
}

static astra_status apply(correction_chain *chain, const correction_pass *pass,
                          astra_error *error) {
    const hardening_curve given = given_curve(chain->request);
    return linearise(pass->out, fits_hardening(chain) ? &chain->fitted->hardening : &given, NULL,
                     error);
}

static void report(const correction_chain *chain, astra_settings *settings) {
    if (!fits_hardening(chain))
        return;
    const hardening_curve *curve = &chain->fitted->hardening;
    for (int k = 0; k < ASTRA_MOST_NUMBERS; ++k)
        settings->beam_hardening[k] = is_on(chain) && k < FITTED_POWERS ? curve->factors[k] : NAN;
    settings->scatter = curve->scatter;
    settings->hardening_limit = curve->limit;
}

const correction HARDENING_CORRECTION = {
    "beam-hardening", is_on, apply, .works_by_view = true, .left_out = FOR_CENTER | FOR_CHECK,
    resolve,          check, report};
