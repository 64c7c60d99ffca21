/* The Fourier kernel's row in the table of kernels: where it can run, and where it should. */
#include "backend/kernels.h"

const char *fourier_objection(const kernel_task *task) {
    return !task->is_separable ? "it needs a parallel beam, whose detector's rows are level and "
                                 "whose views all have one tilt to the axis"
           : !fourier_terms_fit(&task->whole)
               ? "the voxels are too large, or the volume's shadow lies too far off the detector"
               : NULL;
}

static double updates_in_slice(const kernel_task *task) {
    const fourier_terms *whole = &task->whole;
    return (double)(whole->volume.lines * whole->volume.columns) * (double)whole->sinogram.lines;
}

/* For one slice: FBP with its filter, or a solver's pass. Each subset transforms the volume. */
static double fourier_pass_seconds(const kernel_task *task) {
    const fourier_seconds each =
        fourier_seconds_of(&task->whole, task->device == ASTRA_DEVICE_CUDA);
    return task->model != MODEL_JOSEPH ? each.volume + 2 * each.views
           : task->subsets > 1         ? 2 * ((double)task->subsets * each.volume + each.views)
                                       : 2 * (each.volume + each.views);
}

/* The planner counts subsets as it would for a direct kernel. */
kernel_speed fourier_speed(const kernel_task *task, int64_t slices) {
    return (kernel_speed){1, updates_in_slice(task) / fourier_pass_seconds(task) / 1e9 *
                                 subsets_cost(task->subsets, task->whole.sinogram.lines)};
}

/* The same for a thick stack's direct kernel, whose pass over the volume costs as much as some
 * views do. */
static double direct_pass_seconds(const kernel_task *task) {
    kernel_task direct = *task;
    direct.options.projector = ASTRA_PROJECTOR_DIRECT;
    direct.options.total_slices = STACK_GROUP;
    const bool on_gpu = task->device == ASTRA_DEVICE_CUDA;
    const int64_t views = task->whole.sinogram.lines;
    const double volume_views = on_gpu && task->model == MODEL_JOSEPH ? 250 : 35,
                 passes = task->subsets <= 1 ? 1 + volume_views / (double)views
                          : on_gpu           ? subsets_cost(task->subsets, views)
                                   : 1 + volume_views * (double)task->subsets / (double)views;
    return passes * updates_in_slice(task) / 1e9 /
           kernel_choose(&direct)->speed(&direct, STACK_GROUP).gups;
}

/* FBP fits coupled slices into any memory by slabs and bands, and the Fourier kernel would need
 * most of a scan's room and time for each. Level rays see the volume's top and bottom as sharp
 * edges, whose ripples a solver would turn into bands along z. */
static bool fourier_suits(const kernel_task *task) {
    static const double LEAST_LEAN = 8;
    return task->options.precision == ASTRA_PRECISION_MIXED && !task->needs_positive_weights &&
           (task->whole.is_stack || (task->model == MODEL_JOSEPH && task->lean >= LEAST_LEAN));
}

/* The two differ by more than rounding, so a trial slice must get what the whole scan will: a stack
 * is judged as a thick one. */
bool fourier_pays(const kernel_task *task) {
    /* A CPU's direct rates are those of AVX2, and the choice must be the same with AVX-512. */
    const double least_gain = task->device == ASTRA_DEVICE_CUDA ? 1.1 : 1.4;
    return task->options.projector != ASTRA_PROJECTOR_DIRECT && fourier_suits(task) &&
           direct_pass_seconds(task) > least_gain * fourier_pass_seconds(task);
}
