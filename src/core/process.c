#include "backend/formulas.h"
#include "core/core.h"

static const struct {
    const char *name;
    int arrays;
} OPS[] = {
#define DESCRIBE(name, reads_x, arrays, formula) [ASTRA_OP_##name] = {"ASTRA_OP_" #name, arrays},
    FOR_EACH_OP(DESCRIBE)
#undef DESCRIBE
};

astra_status array_process(astra_op op, astra_array *x, const astra_array *a, const astra_array *b,
                           float s, astra_error *error) {
    static const char *const WANTED[] = {"neither a nor b", "a, but not b", "both a and b"};
    REQUIRE((unsigned)op < COUNT_OF(OPS), error, "%d is not an astra_op", (int)op);
    const int arrays = OPS[op].arrays;
    REQUIRE((a != NULL) == (arrays >= 1) && (b != NULL) == (arrays == 2), error, "%s takes %s",
            OPS[op].name, WANTED[arrays]);
    span a_span, b_span;
    TRY(array_as_input_to(a, x, "operand a", &a_span, error));
    TRY(array_as_input_to(b, x, "operand b", &b_span, error));
    device *dev = x->context->device;
    return dev->backend->process(dev, op, x->span, a_span, b_span, s, error);
}

astra_status astra_process_vol(astra_op op, astra_array *x, const astra_array *a,
                               const astra_array *b, float s, astra_error *error) {
    REQUIRE_GIVEN(x, error);
    REQUIRE(x->kind == ASTRA_VOLUME, error, "x is a sinogram; use astra_process_sino");
    return array_process(op, x, a, b, s, error);
}

astra_status astra_process_sino(astra_op op, astra_array *x, const astra_array *a,
                                const astra_array *b, float s, astra_error *error) {
    REQUIRE_GIVEN(x, error);
    REQUIRE(x->kind == ASTRA_SINOGRAM, error, "x is a volume; use astra_process_vol");
    return array_process(op, x, a, b, s, error);
}

astra_status array_mask(astra_array *x, const astra_array *mask, astra_error *error) {
    return mask ? array_process(ASTRA_OP_MULTIPLY, x, mask, NULL, 0, error) : ASTRA_OK;
}

astra_status array_set_to_mask(astra_array *x, const astra_array *mask, astra_error *error) {
    return array_process(mask ? ASTRA_OP_SET : ASTRA_OP_SET_SCALAR, x, mask, NULL, 1, error);
}

astra_status store_in_steps(device *dev, span projection, const span_store *store,
                            astra_error *error) {
    const span none = {0};
    const struct {
        bool is_needed;
        astra_op op;
        span a;
        float s;
    } steps[] = {{store->weight.data, ASTRA_OP_MULTIPLY, store->weight},
                 {store->addend.data, ASTRA_OP_ADD, store->addend},
                 {store->min > -INFINITY, ASTRA_OP_CLAMP_MIN_SCALAR, none, store->min},
                 {store->max < INFINITY, ASTRA_OP_CLAMP_MAX_SCALAR, none, store->max}};
    for (int i = 0; i < COUNT_OF(steps); ++i)
        if (steps[i].is_needed)
            TRY(dev->backend->process(dev, steps[i].op, projection, steps[i].a, none, steps[i].s,
                                      error));
    return projection.data == store->out.data
               ? ASTRA_OK
               : dev->backend->process(dev, ASTRA_OP_SET, store->out, projection, none, 0, error);
}
