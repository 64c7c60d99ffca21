#include "card.cuh"

#include <dlfcn.h>

astra_status cuda_failure(cudaError_t result, const char *call, astra_error *error) {
    (void)cudaGetLastError(); // or the next launch would report this failure as its own
    const astra_status status =
        result == cudaErrorMemoryAllocation ? ASTRA_OUT_OF_MEMORY : ASTRA_DEVICE_FAILED;
    return FAIL(error, status, "CUDA failed with \"%s\" in %s", cudaGetErrorString(result), call);
}

namespace {

void card_close(device *self) {
    Card *card = &Card::of(self);
    const CardScope scope = card->make_current();
    if (card->owns_stream)
        (void)cudaStreamDestroy(card->stream);
    if (card->arena.memory)
        (void)cudaFree(card->arena.memory);
    delete card;
}

astra_status synchronize(device *self, astra_error *error) {
    USE_CARD(Card::of(self));
    CUDA_TRY(cudaStreamSynchronize(Card::of(self).stream));
    return ASTRA_OK;
}

const backend CUDA_BACKEND = {
    card_close,
    synchronize,
    cuda_free_memory,
    cuda_allocate,
    cuda_reserve,
    cuda_release,
    cuda_set_aside,
    cuda_allocate_pinned,
    cuda_release_pinned,
    cuda_check_memory,
    cuda_copy,
    cuda_transfer,
    cuda_widen,
    cuda_process,
    cuda_reduce,
    cuda_run_step,
    cuda_sum_step,
    cuda_sort_columns,
    cuda_sobel,
    cuda_histogram,
    cuda_create_projector,
    cuda_create_filter,
    cuda_create_texture,
    cuda_create_transform,
};

// Never launched. Its attributes tell which of the build's architectures the card has loaded.
__global__ void probe() {}

// The runtime has loaded the driver, and keeps it loaded.
astra_status find_context_calls(ContextCalls &calls, astra_error *error) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (driver) {
        calls.get = reinterpret_cast<decltype(calls.get)>(dlsym(driver, "cuCtxGetCurrent"));
        calls.set = reinterpret_cast<decltype(calls.set)>(dlsym(driver, "cuCtxSetCurrent"));
        (void)dlclose(driver);
    }
    return calls.get && calls.set
               ? ASTRA_OK
               : FAIL(error, ASTRA_NO_DEVICE,
                      "no usable CUDA card: libcuda.so.1 lacks its context calls");
}

astra_status start(Card &card, astra_error *error) {
    USE_CARD(card);
    cudaDeviceProp properties;
    CUDA_TRY(cudaGetDeviceProperties(&properties, card.index));
    text_format(card.name, sizeof card.name, "cuda:%d", card.index);
    text_format(card.description, sizeof card.description, "%s", properties.name);
    card.most_shared_bytes = int(properties.sharedMemPerBlockOptin);

    cudaFuncAttributes code;
    const cudaError_t loaded = cudaFuncGetAttributes(&code, probe);
    if (loaded == cudaErrorNoKernelImageForDevice || loaded == cudaErrorInvalidDeviceFunction) {
        (void)cudaGetLastError();
        return FAIL(
            error, ASTRA_NO_DEVICE,
            "this build has no code for the %s; rebuild with -DCMAKE_CUDA_ARCHITECTURES=%d%d",
            properties.name, properties.major, properties.minor);
    }
    if (loaded != cudaSuccess)
        return cuda_failure(loaded, "loading the kernels", error);
    card.code_capability = code.ptxVersion;

    if (!card.stream) {
        CUDA_TRY(cudaStreamCreate(&card.stream));
        card.owns_stream = true;
    }
    return ASTRA_OK;
}

} // namespace

int cuda_count() {
    int cards = 0;
    if (cudaGetDeviceCount(&cards) == cudaSuccess)
        return cards;
    (void)cudaGetLastError();
    return 0;
}

astra_status cuda_open(int index, void *stream, device **made, astra_error *error) {
    int cards = 0;
    const cudaError_t counted = cudaGetDeviceCount(&cards);
    if (counted != cudaSuccess) {
        (void)cudaGetLastError();
        return FAIL(error, ASTRA_NO_DEVICE, "no usable CUDA card: %s",
                    counted == cudaErrorInsufficientDriver
                        ? "the NVIDIA driver is missing or too old"
                        : cudaGetErrorString(counted));
    }
    if (index < 0 || index >= cards)
        return FAIL(error, ASTRA_NO_DEVICE, "there is no CUDA card %d; they are numbered 0 to %d",
                    index, cards - 1);
    ContextCalls calls = {};
    TRY(find_context_calls(calls, error));
    Card *card = nullptr;
    TRY(create_object<Card>(&card, error));
    card->backend = &CUDA_BACKEND;
    card->kind = ASTRA_DEVICE_CUDA;
    card->index = index;
    card->context_calls = calls;
    card->stream = static_cast<cudaStream_t>(stream);
    const astra_status status = start(*card, error);
    if (status == ASTRA_OK)
        *made = card;
    else
        card_close(card);
    return status;
}
