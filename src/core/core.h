/* What the library's own modules may know of contexts, arrays and operators. */
#pragma once

#include "backend/backend.h"

#include <astra_c/team.h>

/* In floats. Lines start on 128-byte boundaries, the unit in which a GPU reads memory. */
enum { LINE_ALIGNMENT = 32 };

/* Somewhere slower than the device's own memory, which gives zeros. */
typedef struct cold_memory cold_memory;
struct cold_memory {
    astra_status (*allocate)(cold_memory *self, int64_t bytes, void **memory, astra_error *error);
    void (*release)(cold_memory *self, void *memory);
};

struct astra_context {
    device *device;
    int threads;
    double queued_seconds;  /* of projections, roughly, since the last wait */
    const astra_team *team; /* while a solver shares its arrays, as team.h describes */
    cold_memory *cold;      /* or NULL */
};

struct astra_array {
    astra_context *context;
    astra_array_kind kind;
    span span;
    bool owns_memory, is_cold;
};

struct astra_operator {
    astra_context *context;
    astra_geometry *geometry;
    astra_grid grid; /* resolved */
    astra_operator_options options;
    /* Where the projector is not a device's own: how to make one for some of its views. */
    astra_status (*init_subset)(astra_operator *op, const astra_operator *whole,
                                const int64_t *views, astra_error *error);
    bool takes_no_subsets;
    projection_plan plan;
    projector *projector;
    /* With supersampling, the plan has the views once for each ray of a pixel. */
    int64_t rays_per_pixel;
    astra_array *all_rays;
};

DEFINE_OWNED(astra_context_destroy, astra_context *)
DEFINE_OWNED(astra_array_destroy, astra_array *)
DEFINE_OWNED(astra_operator_destroy, astra_operator *)

/* The GPUs that this process can see. */
int context_count_gpus(void);

astra_status shape_check(astra_array_kind kind, astra_shape shape, astra_error *error);

/* astra_array_create, without the zeros, and so with no work to wait for. */
astra_status array_reserve(astra_context *context, astra_array_kind kind, astra_shape shape,
                           astra_array **array, astra_error *error);

/* astra_array_create, for an array that a solver reads about once in an iteration. It lies in the
 * context's cold memory, if there is any. */
astra_status array_create_cold(astra_context *context, astra_array_kind kind, astra_shape shape,
                               astra_array **array, astra_error *error);

/* astra_array_create, for a volume with no padding. */
astra_status array_create_dense(astra_context *context, astra_shape shape, astra_array **array,
                                astra_error *error);

static inline span span_of(void *memory, astra_shape shape, int64_t line_stride) {
    return (span){memory, SHAPE_VALUES(shape), shape.lines * line_stride, line_stride, 1};
}

static inline span dense_span(void *memory, astra_shape shape) {
    return span_of(memory, shape, shape.columns);
}

/* The store that only writes `out`. */
static inline span_store store_into(span out) {
    return (span_store){out, .scale = 1, .min = -INFINITY, .max = INFINITY};
}

/* A stretch of an array along axis 0, 1 or 2, which it must lie in. It needs no destroying. */
astra_array array_part(const astra_array *whole, int axis, int64_t first, int64_t count);

static inline span span_or_none(const astra_array *array) {
    return array ? array->span : (span){0};
}

/* astra_process_vol or astra_process_sino, whichever x needs. */
astra_status array_process(astra_op op, astra_array *x, const astra_array *a, const astra_array *b,
                           float s, astra_error *error);

/* x *= mask, and x = mask. A mask that is NULL is all ones. */
astra_status array_mask(astra_array *x, const astra_array *mask, astra_error *error);
astra_status array_set_to_mask(astra_array *x, const astra_array *mask, astra_error *error);

static inline astra_status bounds_check(float min, float max, astra_error *error) {
    REQUIRE(min <= max, error, "the lower bound (%g) must not exceed the upper (%g)", min, max);
    REQUIRE(min != 0 || max != 0, error,
            "both bounds are 0, which leaves only zeros; in C, start from the struct's defaults");
    return ASTRA_OK;
}

/* An array that repeats along every axis of size 1, or an absent span for NULL. */
span array_repeating(const astra_array *array);

/* `operand` stretched to the shape of `target`, or an absent span for NULL. `name` is for the
 * message where it does not fit. */
astra_status array_as_operand(const astra_array *operand, const astra_array *target,
                              const char *name, span *stretched, astra_error *error);

/* array_as_operand, for a target that is about to be written. */
astra_status array_as_input_to(const astra_array *operand, const astra_array *target,
                               const char *name, span *stretched, astra_error *error);

static inline astra_status array_check_operand(const astra_array *operand,
                                               const astra_array *target, const char *name,
                                               astra_error *error) {
    span unused;
    return array_as_operand(operand, target, name, &unused, error);
}

/* Refuses an array that is not of this context, `kind` and `shape`. */
astra_status array_check_shape(const astra_context *context, const astra_array *array,
                               astra_array_kind kind, astra_shape shape, bool may_be_thinner,
                               astra_error *error);

/* In a stack it may have fewer slices. */
static inline astra_status operator_check_array(const astra_operator *op, const astra_array *array,
                                                astra_array_kind kind, astra_shape shape,
                                                astra_error *error) {
    return array_check_shape(op->context, array, kind, shape, plan_is_stack(&op->plan), error);
}

/* Whether the stretches of memory from their first elements to their last meet. */
bool spans_overlap(const span *a, const span *b);

/* Refuses a pair that the operator cannot project between. */
astra_status operator_check_pair(const astra_operator *op, const astra_array *volume,
                                 const astra_array *sinogram, astra_error *error);

/* astra_operator_create, for either model. */
astra_status operator_create(astra_context *context, const astra_geometry *geometry,
                             const astra_grid *grid, const astra_operator_options *options,
                             projector_model model, projector_use use, astra_operator **op,
                             astra_error *error);

/* The parts of operator_create: an operator with no plan yet, and an end that destroys it after a
 * failure of either. */
astra_status operator_new(astra_context *context, const astra_geometry *geometry,
                          const astra_grid *grid, const astra_operator_options *options,
                          astra_operator **op, astra_error *error);
astra_status operator_keep_if(astra_status status, astra_operator **op);

/* An operator for some of another's views, in this order. It has the same kernel and borrows its
 * buffers, so it costs only its tables, and must not outlive `whole`. */
astra_status operator_subset(const astra_operator *whole, const int64_t *views, int64_t count,
                             astra_operator **op, astra_error *error);

/* What the choice of the operator's kernel rests on. */
kernel_task operator_task(const astra_operator *op);

/* Gives the operator its projector. `whole` is the operator that it is a subset of, or NULL. */
astra_status fourier_projector_init(astra_operator *op, const fourier_terms *terms,
                                    const astra_operator *whole, astra_error *error);

/* Likewise; a subset has these `views` of the whole. */
astra_status warp_projector_init(astra_operator *op, const warp_terms *terms,
                                 const astra_operator *whole, const int64_t *views,
                                 astra_error *error);

/* Checks a store, which may be NULL, against the array that it is for. */
astra_status store_resolve(const astra_store *given, const astra_array *out, span_store *made,
                           astra_error *error);

/* Does by element-wise operators what a store would. `projection` is already scaled, and is lost.
 */
astra_status store_in_steps(device *dev, span projection, const span_store *store,
                            astra_error *error);

/* One direction of a projector, with its rays supersampled or not. */
astra_status operator_apply(astra_operator *op, bool forward, span in, const span_store *store,
                            const astra_progress *progress, astra_error *error);

/* operator_apply, but it never lets a GPU's queue grow too long for a prompt cancel. */
astra_status operator_apply_paced(astra_operator *op, bool forward, span in,
                                  const span_store *store, const astra_progress *progress,
                                  astra_error *error);

/* The slices that operator_adjoint_slab takes at once: all, unless the operator is tiled. */
int64_t operator_slab_slices(const astra_operator *op, int64_t all);

/* Fills `slab` with the adjoint's slices from `first` on, which is a multiple of those. */
astra_status operator_adjoint_slab(astra_operator *op, const astra_array *sinogram, int64_t first,
                                   astra_array *slab, const astra_progress *progress,
                                   astra_error *error);

/* Gives an operator with a curved detector its projector. */
astra_status curved_projector_init(astra_operator *op, astra_error *error);

/* The two directions of an operator that has several rays in a pixel. */
astra_status supersampled_forward(astra_operator *op, span volume, const span_store *store,
                                  const astra_progress *progress, astra_error *error);
astra_status supersampled_back(astra_operator *op, span sinogram, const span_store *store,
                               const astra_progress *progress, astra_error *error);

/* Queues the step `name` over a shape. The last arguments initialise its NAME_step. */
#define RUN_STEP_ON(context, name, over, error, ...)                                               \
    (context)->device->backend->run_step((context)->device, STEP_##name,                           \
                                         (name##_step[]){__VA_ARGS__}, over, error)

/* RUN_STEP_ON for a summed step, which blocks, and fills `sums` with each slice's. */
#define SUM_STEP_ON(context, name, over, sums, error, ...)                                         \
    (context)->device->backend->sum_step((context)->device, STEP_##name,                           \
                                         (name##_step[]){__VA_ARGS__}, over, sums, error)

astra_status row_filter_create(astra_context *context, int64_t length, row_filter **filter,
                               astra_error *error);
astra_status row_filter_load(row_filter *filter, const filter_plan *plan, astra_error *error);
astra_status row_filter_apply(row_filter *filter, const astra_array *in, astra_array *out,
                              const astra_progress *progress, astra_error *error);
void row_filter_destroy(row_filter *filter);
