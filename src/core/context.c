#include "base/host.h"
#include "base/threads.h"
#include "core/core.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 4096 };

static astra_status open_gpu(const astra_context_options *options, device **made,
                             astra_error *error) {
#ifdef ASTRA_WITH_CUDA
    return cuda_open(options->cuda_index, options->cuda_stream, made, error);
#else
    return FAIL(
        error, ASTRA_NO_DEVICE,
        "this build has no CUDA support; use the CPU, or build again with nvcc on the PATH");
#endif
}

static astra_status open_cpu(int threads, device **made, astra_error *error) {
    TRY(threads_check_room(threads, error));
    return cpu_open(threads, made, error);
}

int context_count_gpus(void) {
#ifdef ASTRA_WITH_CUDA
    return cuda_count();
#else
    return 0;
#endif
}

static astra_status open_device(const astra_context_options *options, int threads, device **made,
                                astra_error *error) {
    if (options->device == ASTRA_DEVICE_CPU)
        return open_cpu(threads, made, error);
    if (options->device == ASTRA_DEVICE_CUDA)
        return open_gpu(options, made, error);

    astra_error no_gpu;
    if (open_gpu(options, made, &no_gpu) == ASTRA_OK)
        return ASTRA_OK;
    TRY(open_cpu(threads, made, error));
    char *description = (*made)->description;
    const size_t used = strlen(description);
    text_format(description + used, sizeof(*made)->description - used, "; %s", no_gpu.message);
    return ASTRA_OK;
}

astra_status astra_context_create(const astra_context_options *options, astra_context **context,
                                  astra_error *error) {
    REQUIRE_GIVEN(context, error);
    *context = NULL;
    const astra_context_options chosen = options ? *options : (astra_context_options){0};
    CHECK_ROOM(&chosen, astra_context_options, error);
    REQUIRE((unsigned)chosen.device <= ASTRA_DEVICE_CUDA, error, "%d is not an astra_device",
            (int)chosen.device);
    REQUIRE(chosen.threads >= 0 && chosen.threads <= MAX_THREADS, error,
            "the number of threads is %d; it must be from 1 to %d, or 0 for the default",
            chosen.threads, MAX_THREADS);

    astra_context *made = NULL;
    ALLOCATE(made, 1, error);
    made->threads = chosen.threads ? chosen.threads : host_cores();
    const astra_status status = open_device(&chosen, made->threads, &made->device, error);
    if (status == ASTRA_OK)
        *context = made;
    else
        free(made);
    return status;
}

void astra_context_destroy(astra_context *context) {
    if (context)
        context->device->backend->close(context->device);
    free(context);
}

astra_device astra_context_device(const astra_context *context) {
    return context->device->kind;
}

int astra_context_threads(const astra_context *context) {
    return context->threads;
}

void *astra_context_stream(const astra_context *context) {
    return context->device->stream;
}

const char *astra_context_name(const astra_context *context) {
    return context->device->name;
}

const char *astra_context_description(const astra_context *context) {
    return context->device->description;
}

astra_status astra_context_synchronize(astra_context *context, astra_error *error) {
    REQUIRE_GIVEN(context, error);
    context->queued_seconds = 0;
    return context->device->backend->synchronize(context->device, error);
}

astra_status astra_context_free_memory(astra_context *context, int64_t *bytes, astra_error *error) {
    REQUIRE_GIVEN(context, error);
    REQUIRE_GIVEN(bytes, error);
    return context->device->backend->free_memory(context->device, bytes, error);
}
