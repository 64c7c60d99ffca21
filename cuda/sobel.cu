// out = |Sobel gradient of in|, as backend/sobel.h has it. This file is built without fused
// multiply-adds, so that it rounds as a CPU does.
//
// A thread owns a quad of columns on a few lines, and walks up through a run of slices with the
// patches of the last two in registers. So a warp reads and writes 512 bytes in a row, each voxel
// comes from memory about once, and that memory is the bound.
#include "backend/sobel.h"
#include "device/quads.cuh"

namespace {
// The best of those tried on an H100. Four blocks leave a thread the 128 registers that it needs.
constexpr int OWN_LINES = 2, WARPS = 4, RUN = 32, LEAST_BLOCKS = 4;
constexpr int THREADS = WARPS * WARP;
constexpr int BLOCK_COLUMNS = 4 * WARP, BLOCK_LINES = WARPS * OWN_LINES;

struct Patches {
    sobel_patch at[OWN_LINES][4];
};

__device__ Patches patches_in(const span &in, int slice, int line, int column) {
    const int last = int(in.columns) - 1;
    float window[OWN_LINES + 2][6];
#pragma unroll
    for (int k = 0; k < OWN_LINES + 2; ++k) {
        const float *values = span_at(&in, slice, min(max(line + k - 1, 0), int(in.lines) - 1), 0);
        window[k][0] = __ldg(values + max(column - 1, 0));
        window[k][5] = __ldg(values + min(column + 4, last));
        if (is_one_access(in, values + column, min(last + 1 - column, 4))) {
            const float4 quad = __ldg(reinterpret_cast<const float4 *>(values + column));
            memcpy(window[k] + 1, &quad, sizeof quad);
        } else {
#pragma unroll
            for (int i = 0; i < 4; ++i)
                window[k][1 + i] = __ldg(values + min(column + i, last));
        }
    }
    Patches found;
#pragma unroll
    for (int k = 0; k < OWN_LINES; ++k)
#pragma unroll
        for (int i = 0; i < 4; ++i)
            found.at[k][i] =
                sobel_patch_at(window[k], window[k + 1], window[k + 2], i, i + 1, i + 2);
    return found;
}

template <bool per_slice>
__global__ __launch_bounds__(THREADS, LEAST_BLOCKS) void sobel(const span in, const span out,
                                                               unsigned across, unsigned down) {
    const int column = blockIdx.x % across * BLOCK_COLUMNS + threadIdx.x % WARP * 4,
              line = blockIdx.x / across % down * BLOCK_LINES + threadIdx.x / WARP * OWN_LINES,
              first = blockIdx.x / across / down * RUN, last = int(in.slices) - 1;
    if (column >= in.columns || line >= in.lines)
        return;
    Patches before, own, after;
    if constexpr (!per_slice) {
        own = patches_in(in, max(first - 1, 0), line, column);
        after = patches_in(in, first, line, column);
    }
    for (int slice = first; slice < min(first + RUN, last + 1); ++slice) {
        if constexpr (per_slice) {
            own = patches_in(in, slice, line, column);
        } else {
            before = own;
            own = after;
            after = patches_in(in, min(slice + 1, last), line, column);
        }
#pragma unroll
        for (int k = 0; k < OWN_LINES; ++k) {
            Quad edges;
#pragma unroll
            for (int i = 0; i < 4; ++i)
                if constexpr (per_slice)
                    edges.value[i] = sobel_of_image(own.at[k][i]);
                else
                    edges.value[i] = sobel_of_volume(before.at[k][i], own.at[k][i], after.at[k][i]);
            if (line + k < in.lines)
                store_quad(out, {slice, line + k, column, min(int(in.columns) - column, 4)}, edges);
        }
    }
}

} // namespace

astra_status cuda_sobel(device *self, span in, span out, bool per_slice, astra_error *error) {
    const Gpu &gpu = Gpu::of(self);
    USE_GPU(gpu);
    const int64_t across = ceil_div(in.columns, BLOCK_COLUMNS),
                  down = ceil_div(in.lines, BLOCK_LINES);
    return gpu.launch(per_slice ? sobel<true> : sobel<false>,
                      across * down * ceil_div(in.slices, RUN), THREADS, error, in, out,
                      unsigned(across), unsigned(down));
}
