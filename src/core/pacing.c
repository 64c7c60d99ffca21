/* Work that a GPU has queued cannot be cancelled. So for a caller who listens, a stack goes in
 * runs of slices, and the host waits whenever it has got far ahead. Neither changes a bit of the
 * result. The kernels for coupled slices cut up one long projection themselves. */
#include "base/progress.h"
#include "core/core.h"

static const double LONGEST_QUEUE = 0.2; /* seconds */

/* The kernels work on this many slices at once, or on a divisor of it. */
enum { TENSOR_GROUP = 64, OTHER_GROUP = 8 };

/* Roughly, on an H100. */
static double seconds_for_slice(const astra_operator *op) {
    const projection_plan *plan = &op->plan;
    if (op->projector->kernel == ASTRA_KERNEL_FOURIER) {
        const kernel_task task = operator_task(op);
        const fourier_seconds each = fourier_seconds_of(&task.whole, true);
        return each.volume + each.views;
    }
    const astra_kernel kernel = op->projector->kernel;
    const double updates_a_second = kernel == ASTRA_KERNEL_TENSOR ? 5e12
                                    : plan_is_stack(plan)         ? 1.5e12
                                    : plan->family == FAMILY_UPRIGHT || kernel == ASTRA_KERNEL_WARP
                                        ? 7e11
                                        : 2e11;
    return (double)plan->volume.lines * (double)plan->volume.columns *
           (double)plan->sinogram.lines / updates_a_second;
}

/* A caller's operator has no kernel of ours, and paces itself. */
static bool runs_our_kernel_on_gpu(const astra_operator *op) {
    return astra_context_device(op->context) == ASTRA_DEVICE_CUDA &&
           op->projector->kernel != ASTRA_KERNEL_AUTO;
}

static astra_status await_room(astra_context *context, double seconds, astra_error *error) {
    if (context->queued_seconds > 0 && context->queued_seconds + seconds > LONGEST_QUEUE)
        TRY(astra_context_synchronize(context, error));
    context->queued_seconds += seconds;
    return ASTRA_OK;
}

static span slices_of(span s, int64_t first, int64_t count) {
    s.data = s.data ? span_at(&s, first, 0, 0) : NULL;
    s.slices = count;
    return s;
}

astra_status operator_apply_paced(astra_operator *op, bool forward, span in,
                                  const span_store *store, const astra_progress *progress,
                                  astra_error *error) {
    if (!progress || !progress->report || !runs_our_kernel_on_gpu(op))
        return operator_apply(op, forward, in, store, progress, error);
    const double each = seconds_for_slice(op);
    if (!plan_is_stack(&op->plan)) {
        TRY(await_room(op->context, each * (double)op->plan.volume.slices, error));
        TRY(progress_report(progress, 0, error));
        return operator_apply(op, forward, in, store, progress, error);
    }
    const int64_t group = op->projector->kernel == ASTRA_KERNEL_TENSOR ? TENSOR_GROUP : OTHER_GROUP,
                  run = group * max64((int64_t)fmin(LONGEST_QUEUE / each, MAX_AXIS) / group, 1);
    for (int64_t first = 0; first < in.slices; first += run) {
        const int64_t count = min64(run, in.slices - first);
        TRY(await_room(op->context, each * (double)count, error));
        TRY(progress_report(progress, (double)first / (double)in.slices, error));
        span_store part = *store;
        part.out = slices_of(store->out, first, count);
        part.weight = slices_of(store->weight, first, count);
        part.addend = slices_of(store->addend, first, count);
        TRY(operator_apply(op, forward, slices_of(in, first, count), &part, NULL, error));
    }
    return ASTRA_OK;
}
