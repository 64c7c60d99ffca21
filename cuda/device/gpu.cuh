// A CUDA GPU as a device, and the checks and memory handling that all its kernels share.
#pragma once

#include "backend/backend.h"

#include <cuda_runtime.h>
#include <new>

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffff;

astra_status cuda_failure(cudaError_t result, const char *call, astra_error *error);

#define CUDA_TRY(call)                                                                             \
    do {                                                                                           \
        const cudaError_t result = (call);                                                         \
        if (result != cudaSuccess)                                                                 \
            return cuda_failure(result, #call, error);                                             \
    } while (0)

// The driver's own calls for a thread's current context. They return 0 on success.
struct ContextCalls {
    int (*get)(void **context);
    int (*set)(void *context);
};

// Makes a GPU current until the end of the scope, then gives back the caller's context, or its
// lack of one. Setting the caller's device again would start GPU 0 for a thread that never used
// it.
//
// Destructors have nobody to report to; a fault that they meet is sticky, and the next checked call
// names it.
class GpuScope {
public:
    GpuScope(int index, ContextCalls calls) : restore(calls.set) {
        result = calls.get(&callers) == 0 ? cudaSetDevice(index) : cudaErrorInitializationError;
    }
    ~GpuScope() {
        (void)restore(callers);
    }
    GpuScope(const GpuScope &) = delete;

    cudaError_t result;

private:
    int (*restore)(void *context);
    void *callers = nullptr;
};

#define USE_GPU(gpu)                                                                               \
    const GpuScope scope = (gpu).make_current();                                                   \
    CUDA_TRY(scope.result)

// Memory that was set aside, since cudaFree waits for every stream on the GPU. A block can be used
// again at once, because all its users queue on one stream. Each goes above the highest in use.
class Arena {
public:
    // Null if it does not fit.
    void *take(int64_t bytes);
    // False if the block is not the arena's.
    bool give_back(const void *block);

    char *memory;
    int64_t size;

private:
    static constexpr int MOST_BLOCKS = 32, ALIGNMENT = 512;
    astra_range blocks[MOST_BLOCKS];
    int count;
};

// A lasting allocation bypasses the arena, where it would keep all the memory below it from being
// used again.
enum class Lifetime { passing, lasting };

struct Gpu;

// Zeroed memory on a GPU, which must be current.
astra_status gpu_allocate(const Gpu &gpu, int64_t bytes, Lifetime lifetime, void **memory,
                          astra_error *error);
cudaError_t gpu_release(const Gpu &gpu, void *memory);

template <class T, Lifetime lifetime = Lifetime::passing>
class GpuBuffer {
public:
    GpuBuffer() = default;
    GpuBuffer(const GpuBuffer &) = delete;
    ~GpuBuffer() {
        (void)clear();
    }

    // Makes room for `count` items. Growing loses the old ones.
    astra_status reserve(int64_t count, const Gpu &gpu, astra_error *error) {
        if (count <= capacity)
            return ASTRA_OK;
        CUDA_TRY(clear());
        owner = &gpu;
        TRY(gpu_allocate(gpu, size_product(count, sizeof(T)), lifetime,
                         reinterpret_cast<void **>(&items), error));
        capacity = count;
        return ASTRA_OK;
    }

    // Uses another's memory, while that has room enough.
    void borrow(const GpuBuffer &lender) {
        items = lender.items;
        capacity = lender.capacity;
    }

    astra_status upload(const T *values, int64_t count, const Gpu &gpu, astra_error *error);

    T *get() const {
        return items;
    }

private:
    cudaError_t clear() {
        const cudaError_t result = owner && items ? gpu_release(*owner, items) : cudaSuccess;
        items = nullptr;
        capacity = 0;
        return result;
    }

    const Gpu *owner = nullptr;
    T *items = nullptr;
    int64_t capacity = 0;
};

struct BlockSize {
    int threads, shared_bytes; // those that the kernel does not declare itself

    BlockSize(int threads, int shared_bytes = 0) : threads(threads), shared_bytes(shared_bytes) {}
};

// A kernel must opt in to over 48 KB of shared memory. That setting holds for all contexts on the
// current GPU, so `most` must not depend on the problem.
template <class Kernel>
astra_status allow_shared_bytes(Kernel kernel, int most, astra_error *error) {
    CUDA_TRY(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most));
    return ASTRA_OK;
}

struct Gpu : device {
    int index;
    ContextCalls context_calls;
    bool owns_stream;
    int multiprocessors;
    int most_shared_bytes; // for a block
    mutable Arena arena;
    GpuBuffer<double, Lifetime::lasting> partial_results;

    static Gpu &of(device *base) {
        return *static_cast<Gpu *>(base);
    }

    GpuScope make_current() const {
        return {index, context_calls};
    }

    // Grids are one-dimensional, since y and z stop at 65535 blocks.
    template <class... Parameters, class... Arguments>
    astra_status launch(void (*kernel)(Parameters...), int64_t blocks, BlockSize block,
                        astra_error *error, Arguments... arguments) const {
        if (blocks > INT32_MAX)
            return FAIL(error, ASTRA_UNSUPPORTED,
                        "too large for one launch; use fewer slices at once");
        kernel<<<unsigned(blocks), block.threads, block.shared_bytes, stream>>>(arguments...);
        const cudaError_t result = cudaGetLastError();
        return result == cudaSuccess ? ASTRA_OK : cuda_failure(result, "a kernel launch", error);
    }
};

template <class T, Lifetime lifetime>
astra_status GpuBuffer<T, lifetime>::upload(const T *values, int64_t count, const Gpu &gpu,
                                            astra_error *error) {
    TRY(reserve(count, gpu, error));
    CUDA_TRY(cudaMemcpyAsync(items, values, count * sizeof(T), cudaMemcpyHostToDevice, gpu.stream));
    CUDA_TRY(cudaStreamSynchronize(gpu.stream));
    return ASTRA_OK;
}

// Value-initialises a T, and points `made` at it or at one of its bases.
template <class T, class Base>
astra_status create_object(Base **made, astra_error *error) {
    *made = new (std::nothrow) T();
    return *made ? ASTRA_OK : FAIL(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
}

astra_status cuda_free_memory(device *self, int64_t *bytes, astra_error *error);
astra_status cuda_allocate(device *self, int64_t bytes, void **memory, astra_error *error);
astra_status cuda_reserve(device *self, int64_t bytes, void **memory, astra_error *error);
void cuda_release(device *self, void *memory);
astra_status cuda_set_aside(device *self, int64_t bytes, astra_error *error);
astra_status cuda_allocate_pinned(device *self, int64_t bytes, void **memory, astra_error *error);
void cuda_release_pinned(device *self, void *memory);
astra_status cuda_check_memory(device *self, const void *memory, astra_error *error);
astra_status cuda_copy(device *self, span to, span from, astra_error *error);
astra_status cuda_transfer(device *self, pitched to, pitched from, astra_shape bytes,
                           astra_error *error);
astra_status cuda_widen(device *self, span x, astra_error *error);
astra_status cuda_process(device *self, astra_op op, span x, span a, span b, float s,
                          astra_error *error);
astra_status cuda_reduce(device *self, const reduce_request *request, astra_error *error);
astra_status cuda_run_step(device *self, step_kind kind, const void *arguments, astra_shape over,
                           astra_error *error);
astra_status cuda_sum_step(device *self, summed_step_kind kind, const void *arguments,
                           astra_shape over, double *sums, astra_error *error);
astra_status cuda_sort_columns(device *self, span x, uint64_t *keys, astra_error *error);
astra_status cuda_sobel(device *self, span in, span out, bool per_slice, astra_error *error);
astra_status cuda_histogram(device *self, const histogram_request *request, int64_t *counts,
                            astra_error *error);
astra_status cuda_create_transform(device *self, astra_shape shape, image_transform **made,
                                   astra_error *error);
astra_status cuda_create_filter(device *self, int64_t length, row_filter **made,
                                astra_error *error);
astra_status cuda_create_texture(device *self, const texture_plan *plan, bool in_place,
                                 device_texture **made, astra_error *error);
astra_status cuda_create_nufft(device *self, const fourier_plan *plan,
                               const astra_operator_options *options, const nufft *lender,
                               nufft **made, astra_error *error);
astra_status cuda_slice_dft(device *self, const slice_dft_request *request,
                            const astra_progress *progress, astra_error *error);
astra_status cuda_warp(device *self, const warp_request *request, const span_store *store,
                       const astra_progress *progress, astra_error *error);
astra_status cuda_warp_back(device *self, const warp_request *request, span real,
                            const astra_progress *progress, astra_error *error);
