/* A caller that uses CUDA itself, through a runtime of its own. */
#include "support.h"

#include <cuda_runtime_api.h>

#define CUDA_OK(call) ck_assert_int_eq(call, cudaSuccess)

enum { SIDE = 32, VIEWS = 20, VOXELS = SIDE * SIDE, RAYS = VIEWS * SIDE };
enum { DEVICE, MANAGED, PINNED, MANAGED_ON_CPU, KINDS };

static float *memory_of(int kind, size_t count) {
    void *memory = NULL;
    const size_t bytes = count * sizeof(float);
    CUDA_OK(kind == DEVICE   ? cudaMalloc(&memory, bytes)
            : kind == PINNED ? cudaMallocHost(&memory, bytes)
                             : cudaMallocManaged(&memory, bytes, cudaMemAttachGlobal));
    return memory;
}

START_TEST(its_buffers_and_its_stream_outlive_good_calls_and_bad) {
    const astra_orbit beam = {VIEWS, even_angles(VIEWS, 180), 1, SIDE, 1, 15.5};
    const float *values = noise(VOXELS), *right = forward_of(operator_of(beam, NULL), values);
    cudaStream_t stream = NULL;
    CUDA_OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    float *voxels = memory_of(_i, VOXELS + RAYS), *rays = voxels + VOXELS,
          *seen = filled(VOXELS + RAYS, 0);
    CUDA_OK(cudaMemcpyAsync(voxels, values, sizeof(float) * VOXELS, cudaMemcpyDefault, stream));
    const bool on_cpu = _i == MANAGED_ON_CPU;
    if (on_cpu)
        CUDA_OK(cudaStreamSynchronize(stream));

    astra_context *own = NULL;
    astra_operator *op = NULL;
    astra_array *volume = NULL, *sinogram = NULL, *none = NULL;
    const astra_context_options options = {on_cpu ? ASTRA_DEVICE_CPU : ASTRA_DEVICE_CUDA, 0,
                                           stream};
    OK(astra_context_create(&options, &own, &error));
    ck_assert_ptr_eq(astra_context_stream(own), on_cpu ? NULL : stream);
    OK(astra_operator_create(own, geometry_of(beam), NULL, NULL, &op, &error));
    OK(astra_array_wrap(own, ASTRA_VOLUME, (astra_shape){1, SIDE, SIDE}, (astra_memory){voxels},
                        &volume, &error));
    OK(astra_array_wrap(own, ASTRA_SINOGRAM, (astra_shape){1, VIEWS, SIDE}, (astra_memory){rays},
                        &sinogram, &error));
    FAILS(ASTRA_OUT_OF_MEMORY,
          astra_array_create(own, ASTRA_VOLUME, (astra_shape){1 << 14, 1 << 14, 1 << 14}, &none,
                             &error),
          "cannot allocate");
    REFUSED(astra_operator_forward(op, sinogram, volume, NULL, NULL, &error),
            "where the volume belongs");
    OK(astra_operator_forward(op, volume, sinogram, NULL, NULL, &error));
    CUDA_OK(
        cudaMemcpyAsync(seen, voxels, sizeof(float) * (VOXELS + RAYS), cudaMemcpyDefault, stream));
    astra_array_destroy(sinogram);
    astra_array_destroy(volume);
    astra_operator_destroy(op);
    astra_context_destroy(own);

    CUDA_OK(cudaStreamSynchronize(stream));
    CUDA_OK(cudaGetLastError());
    int current = -1;
    ck_assert(cudaGetDevice(&current) == cudaSuccess && current == 0);
    ck_assert(same_bits(seen, values, sizeof(float) * VOXELS));
    ck_assert_double_le(relative_error(seen + VOXELS, widened(right, RAYS), RAYS),
                        on_cpu ? 5e-3 : 0);
    CUDA_OK(_i == PINNED ? cudaFreeHost(voxels) : cudaFree(voxels));
    CUDA_OK(cudaStreamDestroy(stream));
}
END_TEST

void add_cuda_caller_tests(Suite *suite) {
    tcase_add_loop_test(add_case(suite, "caller"),
                        its_buffers_and_its_stream_outlive_good_calls_and_bad, 0, KINDS);
}
