// From the grid to the views' spectra. A thread makes one bin of one view, for SLICES slices.
#pragma once

#include "fourier/samples.cuh"

// A warp's samples are a compact patch, whichever way their lines run.
constexpr int PATCH_BINS = 8, PATCH_VIEWS = WARP / PATCH_BINS, INTERPOLATING_WARPS = 4;

// The cells under a window along one axis, and their weights.
struct Taps {
    int cell[WINDOW_TAPS];
    float weight[WINDOW_TAPS];

    __device__ Taps(const fourier_window &window, fixed position, int cells) {
        const fixed start = position - (WINDOW_TAPS - 2) * ONE_CELL / 2;
        int first = fixed_floor(start);
        while (first < 0)
            first += cells;
        while (first >= cells)
            first -= cells;
        const float fraction = cells_in(uint32_t(start));
#pragma unroll
        for (int tap = 0; tap < WINDOW_TAPS; ++tap) {
            cell[tap] = first + tap < cells ? first + tap : first + tap - cells;
            weight[tap] = window_at(&window, tap - (WINDOW_TAPS - 2) / 2.f - fraction);
        }
    }
};

// Past the middle column, a real slice's cell is the conjugate of the one opposite it.
template <int SLICES, bool IS_REAL>
__device__ void add_sample(const Spectra &s, const fourier_view &view, int k, int m,
                           const float2 *__restrict__ grid, float2 (&bins)[SLICES]) {
    const int width = s.sizes.grid[0], height = s.sizes.grid[1], pitch = s.columns<IS_REAL>();
    const Taps x(s.window, position_of(view, 0, k, m), width),
        y(s.window, position_of(view, 1, k, m), height);
    float2 sums[SLICES] = {};
#pragma unroll
    for (int j = 0; j < WINDOW_TAPS; ++j) {
        const float2 *line = grid + int64_t(y.cell[j]) * pitch,
                     *opposite = grid + int64_t(y.cell[j] ? height - y.cell[j] : 0) * pitch + width;
#pragma unroll
        for (int i = 0; i < WINDOW_TAPS; ++i) {
            const bool is_mirrored = IS_REAL && x.cell[i] >= pitch;
            const float2 *cell = is_mirrored ? opposite - x.cell[i] : line + x.cell[i];
            const float real = x.weight[i] * y.weight[j], imaginary = is_mirrored ? -real : real;
#pragma unroll
            for (int slice = 0; slice < SLICES; ++slice) {
                const float2 z = __ldg(cell + slice * s.sizes.grid_cells);
                sums[slice] = {fmaf(real, z.x, sums[slice].x), fmaf(imaginary, z.y, sums[slice].y)};
            }
        }
    }
    const float2 response = response_at(s.sizes, view, k, m, IS_REAL);
#pragma unroll
    for (int slice = 0; slice < SLICES; ++slice)
        add_product(bins[slice], sums[slice], response);
}

__host__ __device__ inline int interpolating_blocks_along(const Spectra &s) {
    return int(ceil_div(s.sizes.bins, PATCH_BINS * INTERPOLATING_WARPS));
}

__host__ __device__ inline int interpolating_blocks(const Spectra &s) {
    return interpolating_blocks_along(s) * int(ceil_div(s.view_count, PATCH_VIEWS));
}

// Near the Nyquist frequency a bin has two samples, since the band runs on past it.
template <int SLICES, bool IS_REAL>
__global__ void __launch_bounds__(INTERPOLATING_WARPS *WARP) interpolate(Spectra s) {
    const int along = interpolating_blocks_along(s), each = interpolating_blocks(s),
              block = blockIdx.x % each, first_slice = blockIdx.x / each * SLICES,
              lane = threadIdx.x % WARP, index = block / along * PATCH_VIEWS + lane / PATCH_BINS,
              bin = (block % along * INTERPOLATING_WARPS + threadIdx.x / WARP) * PATCH_BINS +
                    lane % PATCH_BINS;
    if (index >= s.view_count || bin >= s.sizes.bins)
        return;
    const fourier_view view = s.views[index];
    float2 sums[SLICES] = {};
    for (int k = bin < s.sizes.band ? bin : bin - s.sizes.period; k > -s.sizes.band;
         k -= s.sizes.period)
        add_sample<SLICES, IS_REAL>(s, view, k, IS_REAL ? 0 : s.first_frequency + first_slice,
                                    s.grid + first_slice * s.sizes.grid_cells, sums);
#pragma unroll
    for (int slice = 0; slice < SLICES; ++slice)
        s.spectrum(first_slice + slice, view)[bin] = sums[slice];
}
