// From the views' spectra to the grid: the transpose of interpolate.cuh, as a gather.
//
// A warp sums a tile of cells in registers, for SLICES slices. Its block first marks the views
// whose lines come near its tiles. The warp then lines up their samples, and takes 32 at a time:
// each thread prepares one in shared memory, and all threads add all of them.
#pragma once

#include "fourier/samples.cuh"

constexpr int TILE = 8, TILES_ACROSS = 2, TILES_DOWN = 2,
              SPREADING_WARPS = TILES_ACROSS * TILES_DOWN, MARKED_VIEWS = 2048;

// Cells of the grid, counted on from its period about the origin into those beside it.
struct Cells {
    int first[2], count[2];
};

// The k whose windows may touch the cells. A few too many do no harm, as their weights are 0.
__device__ inline int_range samples_near(const fourier_view &view, int m, int band, Cells cells) {
    float low = 1 - band, high = band - 1;
#pragma unroll
    for (int axis = 0; axis < 2; ++axis) {
        const float step = fixed_to_float(view.per_k[axis]),
                    per_step = quick_divide(1, fabsf(step) < 1e-9f ? 1e-9f : step),
                    first = fixed_to_float(cells.first[axis] * ONE_CELL - view.per_m[axis] * m),
                    reach = WINDOW_TAPS / 2.f + 1e-3f + 1e-6f * fabsf(first),
                    a = (first - reach) * per_step,
                    b = (first + (cells.count[axis] - 1) + reach) * per_step;
        low = fmaxf(low, fminf(a, b));
        high = fminf(high, fmaxf(a, b));
    }
    return low <= high ? int_range{__float2int_ru(low), __float2int_rd(high) + 1} : int_range{0, 0};
}

// A warp's next samples. The odd pitches keep its threads' writes in different banks.
template <int SLICES>
struct __align__(16) Prepared {
    float2 values[WARP][SLICES + (SLICES > 1) * 2];
    float2 down[WARP][TILE / 2 + 1];
    float across[WARP][TILE + 1];
};

template <int SLICES, bool IS_REAL>
__device__ void prepare(const Spectra &s, const fourier_view &view, int k, int first_slice,
                        Cells tile, Prepared<SLICES> &to) {
    const int lane = threadIdx.x % WARP, m = IS_REAL ? 0 : s.first_frequency + first_slice,
              wrapped = k < 0 ? k + s.sizes.period : k;
    const bool is_mirrored = IS_REAL && wrapped >= s.sizes.bins;
    const int bin = is_mirrored ? s.sizes.period - wrapped : wrapped;
    float2 values[SLICES];
#pragma unroll
    for (int slice = 0; slice < SLICES; ++slice)
        values[slice] = __ldg(s.spectrum(first_slice + slice, view) + bin);
    const float x = cells_in(position_of(view, 0, k, m) - tile.first[0] * ONE_CELL),
                y = cells_in(position_of(view, 1, k, m) - tile.first[1] * ONE_CELL);
#pragma unroll
    for (int i = 0; i < TILE; ++i)
        to.across[lane][i] = window_at(&s.window, i - x);
#pragma unroll
    for (int j = 0; j < TILE / 2; ++j)
        to.down[lane][j] = {window_at(&s.window, 2 * j - y), window_at(&s.window, 2 * j + 1 - y)};
    const float2 response = conjugate(response_at(s.sizes, view, k, m, IS_REAL));
#pragma unroll
    for (int slice = 0; slice < SLICES; ++slice) {
        float2 value = {};
        add_product(value, is_mirrored ? conjugate(values[slice]) : values[slice], response);
        to.values[lane][slice] = value;
    }
}

// A thread's cells are two lines of one column.
template <int SLICES>
__device__ void add_prepared(const Prepared<SLICES> &from, int count, float2 (&sums)[2][SLICES]) {
    const int lane = threadIdx.x % WARP;
#pragma unroll 4
    for (int i = 0; i < count; ++i) {
        const float across = from.across[i][lane % TILE];
        const float2 down = from.down[i][lane / TILE];
#pragma unroll
        for (int slice = 0; slice < SLICES; ++slice) {
            add_scaled(sums[0][slice], across * down.x, from.values[i][slice]);
            add_scaled(sums[1][slice], across * down.y, from.values[i][slice]);
        }
    }
}

// Adds the samples of those of 32 views, from `first_view`, that are `marked`.
template <int SLICES, bool IS_REAL>
__device__ void add_views(const Spectra &s, int first_view, unsigned marked, int first_slice,
                          Cells tile, Prepared<SLICES> &prepared, float2 (&sums)[2][SLICES]) {
    const int lane = threadIdx.x % WARP, m = IS_REAL ? 0 : s.first_frequency + first_slice;
    const int_range own = marked >> lane & 1
                              ? samples_near(s.views[first_view + lane], m, s.sizes.band, tile)
                              : int_range{0, 0};
    int end = own.end - own.first; // of this view's samples, among all of them
    for (int distance = 1; distance < WARP; distance *= 2) {
        const int before = __shfl_up_sync(ALL_LANES, end, distance);
        end += lane >= distance ? before : 0;
    }
    const int total = __shfl_sync(ALL_LANES, end, WARP - 1);
    for (int first = 0; first < total; first += WARP) {
        const int sample = first + lane;
        int owner = 0;
        for (int distance = WARP / 2; distance > 0; distance /= 2)
            owner += __shfl_sync(ALL_LANES, end, owner + distance - 1) <= sample ? distance : 0;
        const int k = sample + __shfl_sync(ALL_LANES, own.end - end, owner);
        if (sample < total)
            prepare<SLICES, IS_REAL>(s, s.views[first_view + owner], k, first_slice, tile,
                                     prepared);
        __syncwarp();
        add_prepared(prepared, min(total - first, WARP), sums);
        __syncwarp();
    }
}

template <int SLICES, bool IS_REAL>
__device__ void add_period(const Spectra &s, int first_slice, Cells block,
                           float2 (&sums)[2][SLICES]) {
    __shared__ unsigned marks[MARKED_VIEWS / WARP];
    __shared__ Prepared<SLICES> prepared[SPREADING_WARPS];
    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP,
              m = IS_REAL ? 0 : s.first_frequency + first_slice;
    const Cells tile = {
        {block.first[0] + warp % TILES_ACROSS * TILE, block.first[1] + warp / TILES_ACROSS * TILE},
        {TILE, TILE}};
    for (int first = 0; first < s.view_count; first += MARKED_VIEWS) {
        const int words = (min(s.view_count - first, MARKED_VIEWS) + WARP - 1) / WARP;
        __syncthreads();
        for (int word = warp; word < words; word += SPREADING_WARPS) {
            const int index = first + word * WARP + lane;
            const int_range near = index < s.view_count
                                       ? samples_near(s.views[index], m, s.sizes.band, block)
                                       : int_range{0, 0};
            const unsigned marked = __ballot_sync(ALL_LANES, near.first < near.end);
            if (lane == 0)
                marks[word] = marked;
        }
        __syncthreads();
        for (int word = 0; word < words; ++word)
            if (marks[word])
                add_views<SLICES, IS_REAL>(s, first + word * WARP, marks[word], first_slice, tile,
                                           prepared[warp], sums);
    }
}

template <bool IS_REAL>
__host__ __device__ int spreading_blocks(const Spectra &s, int axis) {
    return int(axis == 0 ? ceil_div(s.columns<IS_REAL>(), TILES_ACROSS * TILE)
                         : ceil_div(s.sizes.grid[1], TILES_DOWN * TILE));
}

// No sample is `reach` cells from the origin. Blocks near it have the most samples, and so come
// first: real slices have those at the start of their lines, and complex ones at both ends.
template <int SLICES, bool IS_REAL>
__global__ void __launch_bounds__(SPREADING_WARPS *WARP) spread(Spectra s, int slices, int2 reach) {
    const int width = s.sizes.grid[0], height = s.sizes.grid[1], pitch = s.columns<IS_REAL>(),
              down = spreading_blocks<IS_REAL>(s, 1), groups = (slices + SLICES - 1) / SLICES,
              first_slice = blockIdx.x % groups * SLICES, block = blockIdx.x / groups,
              turn = block / down,
              across = IS_REAL    ? turn
                       : turn % 2 ? spreading_blocks<IS_REAL>(s, 0) - 1 - turn / 2
                                  : turn / 2;
    const int2 size = {TILES_ACROSS * TILE, TILES_DOWN * TILE},
               corner = {across * size.x, block % down * size.y};
    float2 sums[2][SLICES] = {};
    for (int y = corner.y - (corner.y + size.y + reach.y) / height * height; y < reach.y;
         y += height)
        for (int x = corner.x - (corner.x + size.x + reach.x) / width * width; x < reach.x;
             x += width)
            add_period<SLICES, IS_REAL>(s, first_slice, {{x, y}, {size.x, size.y}}, sums);

    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP,
              x = corner.x + warp % TILES_ACROSS * TILE + lane % TILE,
              y = corner.y + warp / TILES_ACROSS * TILE + lane / TILE * 2;
    if (x >= pitch || y >= height)
        return;
#pragma unroll
    for (int slice = 0; slice < SLICES; ++slice)
        for (int line = 0; line < 2; ++line)
            s.grid[(first_slice + slice) * s.sizes.grid_cells + int64_t(y + line) * pitch + x] =
                sums[line][slice];
}
