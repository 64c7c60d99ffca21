// A batch of FFTs. cuFFT is loaded on first use, so that programs start without it.
#pragma once

#include "device/gpu.cuh"

#include <cufft.h>

// A real line of n has room for the n / 2 + 1 complex numbers of its transform. Each of its
// directions has a plan, which takes a while to make.
enum class FftOf { complexes, reals, reals_forward, reals_inverse };

class BatchFft {
public:
    BatchFft() = default;
    BatchFft(const BatchFft &) = delete;
    ~BatchFft();

    // Of images, which are lines if their height is 1. It then needs its workspace, which the
    // transforms of one stream can share.
    astra_status plan(FftOf kind, int height, int width, int batch, cudaStream_t stream,
                      astra_error *error);
    int64_t workspace_bytes() const {
        return int64_t(most_workspace);
    }
    astra_status work_in(void *workspace, astra_error *error);

    // `plan`, with a workspace of its own.
    astra_status plan(int height, int width, int batch, const Gpu &gpu, astra_error *error);

    // In place and unscaled. `direction` is CUFFT_FORWARD or CUFFT_INVERSE.
    astra_status run(float2 *lines, int direction, astra_error *error) const;

private:
    astra_status load(astra_error *error);
    astra_status add_plan(cufftType type, int height, int width, int batch, astra_error *error);

    void *library = nullptr;
    decltype(&cufftCreate) create = nullptr;
    decltype(&cufftSetAutoAllocation) set_auto_allocation = nullptr;
    decltype(&cufftMakePlanMany64) make_plan = nullptr;
    decltype(&cufftSetWorkArea) set_work_area = nullptr;
    decltype(&cufftSetStream) set_stream = nullptr;
    decltype(&cufftExecC2C) execute = nullptr;
    decltype(&cufftExecR2C) execute_real = nullptr;
    decltype(&cufftExecC2R) execute_to_real = nullptr;
    decltype(&cufftDestroy) destroy = nullptr;
    cufftHandle handles[2] = {}; // the first goes forward, and the last back
    bool is_real = false;
    int planned = 0;
    size_t most_workspace = 0;
    GpuBuffer<char> own_workspace;
};
