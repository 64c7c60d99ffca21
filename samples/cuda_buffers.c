/* Projects the caller's own device memory, on the caller's stream, with no copy and no wait. */
#include <astra_c/astra_c.h>
#include <cuda_runtime_api.h>
#include <stdio.h>

enum { SIDE = 100, LINE_BYTES = SIDE * sizeof(float), NO_GPU = 77 };

int main(void) {
    static float image[SIDE][SIDE], view[SIDE];
    for (int i = 0; i < SIDE * SIDE; ++i)
        image[i / SIDE][i % SIDE] = 0.5F;
    cudaStream_t stream = NULL;
    void *voxels = NULL, *rays = NULL;
    size_t pitch = 0;
    if (cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) ||
        cudaMallocPitch(&voxels, &pitch, LINE_BYTES, SIDE) || cudaMalloc(&rays, LINE_BYTES)) {
        printf("no GPU: %s\n", cudaGetErrorString(cudaGetLastError()));
        return NO_GPU;
    }

    const astra_context_options on_stream = {ASTRA_DEVICE_CUDA, .cuda_stream = stream};
    const astra_orbit beam = {1,    (double[]){0},   1,
                              SIDE, .pixel_size = 1, .center = (SIDE - 1) / 2.0};
    astra_context *context = NULL;
    astra_geometry *geometry = NULL;
    astra_operator *op = NULL;
    astra_array *volume = NULL, *sinogram = NULL;
    astra_error error = {.message = "a call of CUDA's failed"};
    const bool failed = astra_context_create(&on_stream, &context, &error) ||
                        astra_geometry_create_orbit(&beam, &geometry, &error) ||
                        astra_operator_create(context, geometry, NULL, NULL, &op, &error) ||
                        astra_array_wrap(context, ASTRA_VOLUME, (astra_shape){1, SIDE, SIDE},
                                         (astra_memory){voxels, (int64_t)pitch}, &volume, &error) ||
                        astra_array_wrap(context, ASTRA_SINOGRAM, (astra_shape){1, 1, SIDE},
                                         (astra_memory){rays}, &sinogram, &error) ||
                        /* The stream keeps these three in order. */
                        cudaMemcpy2DAsync(voxels, pitch, image, LINE_BYTES, LINE_BYTES, SIDE,
                                          cudaMemcpyDefault, stream) ||
                        astra_operator_forward(op, volume, sinogram, NULL, NULL, &error) ||
                        cudaMemcpyAsync(view, rays, LINE_BYTES, cudaMemcpyDefault, stream) ||
                        cudaStreamSynchronize(stream);
    if (failed)
        (void)fprintf(stderr, "%s\n", error.message);
    else
        printf("the middle ray is %.1f\n", view[SIDE / 2]);

    astra_array_destroy(sinogram);
    astra_array_destroy(volume);
    astra_operator_destroy(op);
    astra_geometry_destroy(geometry);
    astra_context_destroy(context);
    return cudaFree(rays) || cudaFree(voxels) || cudaStreamDestroy(stream) || failed;
}
