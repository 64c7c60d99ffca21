// A GPU's memory, and the ways in and out of it.
#include "device/gpu.cuh"

void *Arena::take(int64_t bytes) {
    int64_t top = 0;
    for (int i = 0; i < count; ++i)
        top = max64(top, round_up(blocks[i].end, ALIGNMENT));
    if (count == MOST_BLOCKS || bytes < 1 || bytes > size - top)
        return nullptr;
    blocks[count++] = {top, top + bytes};
    return memory + top;
}

bool Arena::give_back(const void *block) {
    for (int i = 0; i < count; ++i)
        if (memory + blocks[i].first == block) {
            blocks[i] = blocks[--count];
            return true;
        }
    return false;
}

namespace {
astra_status allocate_from_driver(int64_t bytes, void **memory, astra_error *error) {
    const cudaError_t allocated = cudaMalloc(memory, bytes);
    if (allocated == cudaErrorMemoryAllocation) {
        (void)cudaGetLastError();
        return FAIL(error, ASTRA_OUT_OF_MEMORY, "cannot allocate %s on the CUDA GPU",
                    size_text(double(bytes)).text);
    }
    return allocated == cudaSuccess ? ASTRA_OK : cuda_failure(allocated, "cudaMalloc", error);
}

astra_status reserve(const Gpu &gpu, int64_t bytes, Lifetime lifetime, void **memory,
                     astra_error *error) {
    *memory = lifetime == Lifetime::passing ? gpu.arena.take(bytes) : nullptr;
    return *memory ? ASTRA_OK : allocate_from_driver(bytes, memory, error);
}

constexpr int WIDEN_THREADS = 256, WIDEN_RUN = 4;

// A block widens one line in place, from its end, so that no value is overwritten before it is
// read. Memory bandwidth is the bound.
__global__ __launch_bounds__(WIDEN_THREADS) void widen_lines(span x) {
    float *line = span_at(&x, blockIdx.x / x.lines, blockIdx.x % x.lines, 0);
    constexpr int STRETCH = WIDEN_THREADS * WIDEN_RUN;
    for (int first = int(x.columns - 1) / STRETCH * STRETCH; first >= 0; first -= STRETCH) {
        float values[WIDEN_RUN];
#pragma unroll
        for (int k = 0; k < WIDEN_RUN; ++k)
            if (const int c = first + k * WIDEN_THREADS + threadIdx.x; c < x.columns)
                values[k] = reinterpret_cast<const uint16_t *>(line)[c];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < WIDEN_RUN; ++k)
            if (const int c = first + k * WIDEN_THREADS + threadIdx.x; c < x.columns)
                line[c] = values[k];
    }
}

} // namespace

astra_status gpu_allocate(const Gpu &gpu, int64_t bytes, Lifetime lifetime, void **memory,
                          astra_error *error) {
    TRY(reserve(gpu, bytes, lifetime, memory, error));
    const cudaError_t zeroed = cudaMemsetAsync(*memory, 0, bytes, gpu.stream);
    if (zeroed == cudaSuccess)
        return ASTRA_OK;
    (void)gpu_release(gpu, *memory);
    *memory = nullptr;
    return cuda_failure(zeroed, "cudaMemsetAsync", error);
}

cudaError_t gpu_release(const Gpu &gpu, void *memory) {
    return gpu.arena.give_back(memory) ? cudaSuccess : cudaFree(memory);
}

astra_status cuda_failure(cudaError_t result, const char *call, astra_error *error) {
    (void)cudaGetLastError(); // or the next launch would report this failure as its own
    const astra_status status =
        result == cudaErrorMemoryAllocation ? ASTRA_OUT_OF_MEMORY : ASTRA_DEVICE_FAILED;
    return FAIL(error, status, "CUDA failed with \"%s\" in %s", cudaGetErrorString(result), call);
}

astra_status cuda_free_memory(device *self, int64_t *bytes, astra_error *error) {
    USE_GPU(Gpu::of(self));
    size_t free_bytes = 0, total_bytes = 0;
    CUDA_TRY(cudaMemGetInfo(&free_bytes, &total_bytes));
    *bytes = int64_t(free_bytes);
    return ASTRA_OK;
}

astra_status cuda_allocate(device *self, int64_t bytes, void **memory, astra_error *error) {
    USE_GPU(Gpu::of(self));
    return gpu_allocate(Gpu::of(self), bytes, Lifetime::passing, memory, error);
}

astra_status cuda_reserve(device *self, int64_t bytes, void **memory, astra_error *error) {
    USE_GPU(Gpu::of(self));
    return reserve(Gpu::of(self), bytes, Lifetime::passing, memory, error);
}

void cuda_release(device *self, void *memory) {
    const GpuScope scope = Gpu::of(self).make_current();
    (void)gpu_release(Gpu::of(self), memory);
}

astra_status cuda_set_aside(device *self, int64_t bytes, astra_error *error) {
    Arena &arena = Gpu::of(self).arena;
    USE_GPU(Gpu::of(self));
    TRY(allocate_from_driver(bytes, reinterpret_cast<void **>(&arena.memory), error));
    arena.size = bytes;
    return ASTRA_OK;
}

astra_status cuda_allocate_pinned(device *self, int64_t bytes, void **memory, astra_error *error) {
    USE_GPU(Gpu::of(self));
    CUDA_TRY(cudaMallocHost(memory, bytes));
    return ASTRA_OK;
}

void cuda_release_pinned(device *self, void *memory) {
    const GpuScope scope = Gpu::of(self).make_current();
    (void)cudaFreeHost(memory);
}

astra_status cuda_check_memory(device *self, const void *memory, astra_error *error) {
    const Gpu &gpu = Gpu::of(self);
    USE_GPU(gpu);
    cudaPointerAttributes found;
    CUDA_TRY(cudaPointerGetAttributes(&found, memory));
    REQUIRE(found.type == cudaMemoryTypeManaged ||
                (found.type == cudaMemoryTypeHost && found.devicePointer == memory) ||
                (found.type == cudaMemoryTypeDevice && found.device == gpu.index),
            error,
            "the memory at %p is not on %s; for host memory that is not pinned, create an array "
            "and upload it",
            memory, gpu.name);
    return ASTRA_OK;
}

static astra_status queue_copy(pitched to, pitched from, astra_shape bytes, cudaStream_t stream,
                               astra_error *error) {
    const auto is_even = [&](pitched p) { return p.slice_pitch == bytes.lines * p.line_pitch; };
    if (is_even(to) && is_even(from))
        bytes = {1, bytes.slices * bytes.lines, bytes.columns};
    const bool is_dense =
        bytes.lines == 1 || (to.line_pitch == bytes.columns && from.line_pitch == bytes.columns);
    for (int64_t slice = 0; slice < bytes.slices; ++slice) {
        char *target = pitched_at(to, slice, 0);
        const char *source = pitched_at(from, slice, 0);
        if (is_dense)
            CUDA_TRY(cudaMemcpyAsync(target, source, bytes.columns * bytes.lines, cudaMemcpyDefault,
                                     stream));
        else
            CUDA_TRY(cudaMemcpy2DAsync(target, to.line_pitch, source, from.line_pitch,
                                       bytes.columns, bytes.lines, cudaMemcpyDefault, stream));
    }
    return ASTRA_OK;
}

astra_status cuda_copy(device *self, span to, span from, astra_error *error) {
    USE_GPU(Gpu::of(self));
    return queue_copy(span_pitched(to), span_pitched(from),
                      {to.slices, to.lines, to.columns * int64_t(sizeof(float))},
                      Gpu::of(self).stream, error);
}

astra_status cuda_transfer(device *self, pitched to, pitched from, astra_shape bytes,
                           astra_error *error) {
    USE_GPU(Gpu::of(self));
    const astra_status status = queue_copy(to, from, bytes, cudaStreamPerThread, error);
    CUDA_TRY(cudaStreamSynchronize(cudaStreamPerThread));
    return status;
}

astra_status cuda_widen(device *self, span x, astra_error *error) {
    USE_GPU(Gpu::of(self));
    return Gpu::of(self).launch(widen_lines, x.slices * x.lines, WIDEN_THREADS, error, x);
}
