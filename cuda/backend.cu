#include "device/projector.cuh"

#include <dlfcn.h>

namespace {
void gpu_close(device *self) {
    Gpu *gpu = &Gpu::of(self);
    const GpuScope scope = gpu->make_current();
    if (gpu->owns_stream)
        (void)cudaStreamDestroy(gpu->stream);
    if (gpu->arena.memory)
        (void)cudaFree(gpu->arena.memory);
    delete gpu;
}

astra_status synchronize(device *self, astra_error *error) {
    USE_GPU(Gpu::of(self));
    CUDA_TRY(cudaStreamSynchronize(Gpu::of(self).stream));
    return ASTRA_OK;
}

astra_status new_projector(const projection_plan &plan, astra_kernel kernel, GpuProjector **made,
                           astra_error *error) {
    const bool texture = kernel == ASTRA_KERNEL_TEXTURE, tensor = kernel == ASTRA_KERNEL_TENSOR;
    const bool fan = plan.family == FAMILY_FAN_STACK;
    if (tensor)
        return (fan ? new_tensor_fan_projector : new_tensor_projector)(made, error);
    if (plan_is_stack(&plan) && texture)
        return (fan ? new_texture_fan_projector : new_texture_projector)(made, error);
    if (plan_is_stack(&plan))
        return new_fp32_projector(plan.volume.slices, made, error);
    return plan.family == FAMILY_UPRIGHT && !texture ? new_upright_projector(made, error)
                                                     : new_general_projector(made, error);
}

astra_status create_projector(device *self, const projection_plan *plan, const kernel_task *task,
                              const projector *lender, projector **made, astra_error *error) {
    const astra_kernel kernel = kernel_choose(task)->kernel;
    GpuProjector *chosen = nullptr;
    TRY(new_projector(*plan, kernel, &chosen, error));
    chosen->kernel = kernel;
    *made = chosen;
    return chosen->init(Gpu::of(self), *plan, lender, error);
}

const backend CUDA_BACKEND = {
    gpu_close,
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
    cuda_slice_dft,
    cuda_warp,
    cuda_warp_back,
    create_projector,
    cuda_create_filter,
    cuda_create_texture,
    cuda_create_transform,
    cuda_create_nufft,
};

// Never launched. Its attributes tell which of the build's architectures the GPU has loaded.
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
                      "no usable CUDA GPU: libcuda.so.1 lacks its context calls");
}

astra_status start(Gpu &gpu, astra_error *error) {
    USE_GPU(gpu);
    cudaDeviceProp properties;
    CUDA_TRY(cudaGetDeviceProperties(&properties, gpu.index));
    text_format(gpu.name, sizeof gpu.name, "cuda:%d", gpu.index);
    text_format(gpu.description, sizeof gpu.description, "%s", properties.name);
    gpu.multiprocessors = properties.multiProcessorCount;
    gpu.most_shared_bytes = int(properties.sharedMemPerBlockOptin);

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
    gpu.capability = code.ptxVersion;
    // Code for an older GPU keeps to that one's shared memory, so that a newer one can test it.
    const int own_kib = gpu.capability >= 90   ? INT32_MAX >> 10
                        : gpu.capability == 80 ? 163
                        : gpu.capability > 80  ? 99
                                               : 64;
    gpu.most_shared_bytes = min(gpu.most_shared_bytes, own_kib << 10);

    if (!gpu.stream) {
        CUDA_TRY(cudaStreamCreate(&gpu.stream));
        gpu.owns_stream = true;
    }
    return ASTRA_OK;
}

} // namespace

int cuda_count() {
    int gpus = 0;
    if (cudaGetDeviceCount(&gpus) == cudaSuccess)
        return gpus;
    (void)cudaGetLastError();
    return 0;
}

astra_status cuda_open(int index, void *stream, device **made, astra_error *error) {
    int gpus = 0;
    const cudaError_t counted = cudaGetDeviceCount(&gpus);
    if (counted != cudaSuccess) {
        (void)cudaGetLastError();
        return FAIL(error, ASTRA_NO_DEVICE, "no usable CUDA GPU: %s",
                    counted == cudaErrorInsufficientDriver
                        ? "the NVIDIA driver is missing or too old"
                        : cudaGetErrorString(counted));
    }
    if (index < 0 || index >= gpus)
        return FAIL(error, ASTRA_NO_DEVICE, "there is no CUDA GPU %d; they are numbered 0 to %d",
                    index, gpus - 1);
    ContextCalls calls = {};
    TRY(find_context_calls(calls, error));
    Gpu *gpu = nullptr;
    TRY(create_object<Gpu>(&gpu, error));
    gpu->backend = &CUDA_BACKEND;
    gpu->kind = ASTRA_DEVICE_CUDA;
    gpu->index = index;
    gpu->context_calls = calls;
    gpu->stream = static_cast<cudaStream_t>(stream);
    const astra_status status = start(*gpu, error);
    if (status == ASTRA_OK)
        *made = gpu;
    else
        gpu_close(gpu);
    return status;
}
