// A batch of complex FFTs. cuFFT is loaded on first use, so that programs start without it.
#pragma once

#include "device/gpu.cuh"

#include <cufft.h>

class BatchFft {
public:
    BatchFft() = default;
    BatchFft(const BatchFft &) = delete;
    ~BatchFft();

    // Of images, which are lines if their height is 1.
    astra_status plan(int height, int width, int batch, cudaStream_t stream, astra_error *error);

    // In place and unscaled. `direction` is CUFFT_FORWARD or CUFFT_INVERSE.
    astra_status run(float2 *lines, int direction, astra_error *error) const;

private:
    astra_status load(astra_error *error);

    void *library = nullptr;
    decltype(&cufftPlanMany) plan_many = nullptr;
    decltype(&cufftSetStream) set_stream = nullptr;
    decltype(&cufftExecC2C) execute = nullptr;
    decltype(&cufftDestroy) destroy = nullptr;
    cufftHandle handle = 0;
    bool planned = false;
};
