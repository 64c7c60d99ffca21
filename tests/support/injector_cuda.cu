// The wrappers for what only the GPU's code calls.
extern "C" {
#include "injector.h"
}

#include <cstdlib>
#include <cuda_runtime.h>

namespace {
template <class Thing, class Make>
cudaError_t make(Thing *thing, Make call, size_t bytes = 0) {
    const cudaError_t result = fault_is_due(FAULT_ALLOCATION) ? cudaErrorMemoryAllocation : call();
    if (result == cudaSuccess)
        hold(reinterpret_cast<void *>(*thing), bytes);
    return result;
}

template <class Thing>
cudaError_t end(Thing thing, cudaError_t (*call)(Thing)) {
    let_go(reinterpret_cast<void *>(thing));
    return call(thing);
}

} // namespace

extern "C" {
// new (std::nothrow) and delete, for objects and for arrays.
void *__wrap__ZnwmRKSt9nothrow_t(size_t bytes, const void *) {
    return fault_is_due(FAULT_ALLOCATION) ? nullptr : hold(malloc(bytes), bytes);
}

void *__wrap__ZnamRKSt9nothrow_t(size_t bytes, const void *tag) {
    return __wrap__ZnwmRKSt9nothrow_t(bytes, tag);
}

void __wrap__ZdlPvm(void *memory, size_t) {
    let_go(memory);
    free(memory);
}

void __wrap__ZdaPvm(void *memory, size_t bytes) {
    __wrap__ZdlPvm(memory, bytes);
}

cudaError_t __wrap_cudaMalloc(void **memory, size_t bytes) {
    return make(
        memory, [=] { return cudaMalloc(memory, bytes); }, bytes);
}

cudaError_t __wrap_cudaMallocHost(void **memory, size_t bytes) {
    return make(
        memory, [=] { return cudaMallocHost(memory, bytes); }, bytes);
}

cudaError_t __wrap_cudaMalloc3DArray(cudaArray_t *array, const cudaChannelFormatDesc *format,
                                     cudaExtent extent, unsigned flags) {
    const size_t texel = (format->x + format->y + format->z + format->w) / 8;
    return make(
        array, [=] { return cudaMalloc3DArray(array, format, extent, flags); },
        texel * extent.width * extent.height * extent.depth);
}

cudaError_t __wrap_cudaCreateTextureObject(cudaTextureObject_t *texture,
                                           const cudaResourceDesc *resource,
                                           const cudaTextureDesc *sampling,
                                           const cudaResourceViewDesc *view) {
    return make(texture,
                [=] { return cudaCreateTextureObject(texture, resource, sampling, view); });
}

cudaError_t __wrap_cudaStreamCreate(cudaStream_t *stream) {
    return make(stream, [=] { return cudaStreamCreate(stream); });
}

cudaError_t __wrap_cudaFree(void *memory) {
    return end(memory, cudaFree);
}

cudaError_t __wrap_cudaFreeHost(void *memory) {
    return end(memory, cudaFreeHost);
}

cudaError_t __wrap_cudaFreeArray(cudaArray_t array) {
    return end(array, cudaFreeArray);
}

cudaError_t __wrap_cudaDestroyTextureObject(cudaTextureObject_t texture) {
    return end(texture, cudaDestroyTextureObject);
}

cudaError_t __wrap_cudaStreamDestroy(cudaStream_t stream) {
    return end(stream, cudaStreamDestroy);
}

// This is how a launch that failed is heard of.
cudaError_t __wrap_cudaGetLastError() {
    return fault_is_due(FAULT_LAUNCH) ? cudaErrorLaunchOutOfResources : cudaGetLastError();
}

cudaError_t __wrap_cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *kernel) {
    return fault_is_due(FAULT_NO_CODE) ? cudaErrorNoKernelImageForDevice
                                       : cudaFuncGetAttributes(attributes, kernel);
}
}
