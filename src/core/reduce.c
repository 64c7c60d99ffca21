#include "core/team.h"

static astra_status reduce(reduce_request request, const astra_array *a, const astra_array *b,
                           astra_error *error) {
    REQUIRE((unsigned)request.reduction <= ASTRA_REDUCE_MAX_ABS, error,
            "%d is not an astra_reduction", (int)request.reduction);
    REQUIRE((b != NULL) == (request.reduction == ASTRA_REDUCE_DOT), error,
            "ASTRA_REDUCE_DOT needs b, and no other reduction takes it");
    request.a = a->span;
    TRY(array_as_operand(b, a, "operand b", &request.b, error));
    device *dev = a->context->device;
    return dev->backend->reduce(dev, &request, error);
}

astra_status astra_reduce(astra_reduction reduction, const astra_array *a, const astra_array *b,
                          double *value, astra_error *error) {
    REQUIRE_GIVEN(a, error);
    REQUIRE_GIVEN(value, error);
    TRY(reduce((reduce_request){.reduction = reduction, .results = 1, .to_host = value}, a, b,
               error));
    return team_merge(a->context, reduction, value, error);
}

astra_status astra_reduce_slices(astra_reduction reduction, const astra_array *a,
                                 const astra_array *b, double *values, astra_error *error) {
    REQUIRE_GIVEN(a, error);
    REQUIRE_GIVEN(values, error);
    return reduce(
        (reduce_request){.reduction = reduction, .results = a->span.slices, .to_host = values}, a,
        b, error);
}

astra_status astra_reduce_into(astra_reduction reduction, const astra_array *a,
                               const astra_array *b, astra_array *result, astra_error *error) {
    REQUIRE_GIVEN(a, error);
    REQUIRE_GIVEN(result, error);
    const span to = result->span;
    REQUIRE(result->context == a->context, error, "the result belongs to another context");
    REQUIRE(to.lines * to.columns == 1 && (to.slices == 1 || to.slices == a->span.slices), error,
            "the result's shape must be {%" PRId64 ", 1, 1}, or {1, 1, 1} for the whole array",
            a->span.slices);
    if (a->context->team) { /* whose slices are coupled, so the result is the whole's */
        double value = 0;
        TRY(astra_reduce(reduction, a, b, &value, error));
        return array_process(ASTRA_OP_SET_SCALAR, result, NULL, NULL, (float)value, error);
    }
    return reduce((reduce_request){.reduction = reduction, .results = to.slices, .to_device = to},
                  a, b, error);
}
