#include "plan/gpus.h"

#include "options/option.h"

/* The share of the free memory that is left for kernels that have not been loaded yet, and for
 * rounding up. */
static const double SPARE_SHARE = 0.04, SPARE_BYTES = 128 << 20;

static int times_named(const gpu_set *gpus, int index) {
    int times = 0;
    for (int i = 0; i < gpus->count; ++i)
        times += gpus->indices[i] == index;
    return times;
}

gpu_set gpus_asked(const astra_settings *s) {
    if (s->device.device == ASTRA_DEVICE_CPU)
        return (gpu_set){0};
    gpu_set gpus = {1 + s->device.more_cards, 1, {s->device.cuda_index}, .capability = 90};
    memcpy(gpus.indices + 1, s->device.more_indices, sizeof s->device.more_indices);
    for (int i = 0; i < gpus.count; ++i)
        gpus.most_named = (int)max64(gpus.most_named, times_named(&gpus, gpus.indices[i]));
    gpus.is_limited = s->gpu_memory_limit > 0;
    gpus.bytes = (given_or(s->gpu_memory_limit, INT64_MAX) - GPU_OVERHEAD) / gpus.most_named;
    return gpus;
}

astra_context_options gpus_place(const gpu_set *gpus, int place, int threads) {
    if (gpus->count == 0)
        return (astra_context_options){ASTRA_DEVICE_CPU, .threads = threads};
    return (astra_context_options){ASTRA_DEVICE_CUDA, gpus->indices[place], .threads = threads};
}

/* cuFFT prepares each length when it first meets it, so this plans the one that FBP is likely to
 * want. */
static astra_status load_fft(gpu_set *gpus, astra_context *context, const recon_problem *problem,
                             astra_error *error) {
    device *gpu = context->device;
    const recon_method *direct = starts_from_fbp(&problem->request) ? &FBP_METHOD : problem->method;
    if (direct->warm_up)
        return direct->warm_up(context, problem->geometry, &problem->box.grid, error);
    const bool is_needed =
        !isnan(problem->request.paganin) || problem->request.projector == ASTRA_PROJECTOR_FOURIER;
    if (!is_needed && gpus_options(gpus, &problem->task).projector != ASTRA_PROJECTOR_FOURIER)
        return ASTRA_OK;
    image_transform *transform = NULL;
    const astra_status status =
        gpu->backend->create_transform(gpu, (astra_shape){1, 2, 2}, &transform, error);
    if (transform)
        transform->destroy(transform);
    gpus->lacks_fft |= status == ASTRA_NO_DEVICE;
    return is_needed ? status : ASTRA_OK;
}

static astra_status size_up(gpu_set *gpus, int place, astra_context *context,
                            const recon_problem *problem, astra_error *error) {
    astra_error why;
    gpus->capability = (int)min64(gpus->capability, context->device->capability);
    if (load_fft(gpus, context, problem, &why) ==
        ASTRA_NO_DEVICE) /* any other failure will come again */
        return FAIL(error, why.status, "%s", why.message);
    int64_t free_bytes = 0;
    TRY(astra_context_free_memory(context, &free_bytes, error));
    free_bytes -= gpus->other_users * GPU_OVERHEAD;
    const int64_t share = (int64_t)((1 - SPARE_SHARE) * (double)free_bytes - SPARE_BYTES) /
                          (times_named(gpus, gpus->indices[place]) + gpus->other_users);
    gpus->is_limited &= gpus->bytes <= share;
    gpus->bytes = min64(gpus->bytes, share);
    if (place == 0)
        text_format(gpus->model, sizeof gpus->model, "%s", astra_context_description(context));
    return ASTRA_OK;
}

astra_status gpus_start(gpu_set *gpus, const recon_problem *problem, astra_error *error) {
    astra_error why = {ASTRA_OK};
    astra_status status = ASTRA_OK;
    for (int place = 0; place < gpus->count && status == ASTRA_OK; ++place) {
        const astra_context_options options = gpus_place(gpus, place, 1);
        astra_context *context = NULL;
        status = astra_context_create(&options, &context, &why);
        if (status == ASTRA_OK)
            status = size_up(gpus, place, context, problem, &why);
        astra_context_destroy(context);
    }
    if (status == ASTRA_OK)
        return ASTRA_OK;
    *gpus = (gpu_set){.absent = why};
    const astra_settings *s = &problem->request;
    return s->device.device == ASTRA_DEVICE_AUTO || s->dry_run
               ? ASTRA_OK
               : FAIL(error, status, "%s", why.message);
}

astra_operator_options gpus_options(const gpu_set *gpus, const kernel_task *task) {
    kernel_task placed = *task;
    placed.device = gpus->count ? ASTRA_DEVICE_CUDA : ASTRA_DEVICE_CPU;
    placed.capability = gpus->capability;
    placed.options.projector =
        gpus->lacks_fft ? projector_choose_for_parts(&placed) : projector_choose(&placed);
    return placed.options;
}

void gpus_report(const gpu_set *gpus, astra_kernel kernel, astra_settings *settings) {
    settings->device.device = gpus->count ? ASTRA_DEVICE_CUDA : ASTRA_DEVICE_CPU;
    if (gpus->count == 0 && !kernel_ripples(kernel) && kernel != ASTRA_KERNEL_AUTO)
        settings->precision = ASTRA_PRECISION_FP32;
}

void gpus_tell(const gpu_set *gpus, const astra_settings *request, astra_kernel kernel,
               const astra_observer *observer) {
    astra_settings s = *request;
    gpus_report(gpus, kernel, &s);
    char names[OPTION_TEXT_SIZE], with[32] = "";
    astra_option_format(astra_option_find(astra_settings_options(), "device"), &s, names,
                        sizeof names);
    if (kernel != ASTRA_KERNEL_AUTO)
        text_format(with, sizeof with, ", %s kernel", astra_kernel_name(kernel));
    if (gpus->count)
        NOTE(observer, "device %s (%s)%s", names, gpus->model, with);
    else
        NOTE(observer, "device cpu (%" PRId64 " thread%s%s%s)%s", s.threads,
             s.threads == 1 ? "" : "s", gpus->absent.status ? "; " : "", gpus->absent.message,
             with);
}
