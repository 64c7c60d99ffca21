// From the views' spectra to the grid: the transpose of interpolate.cuh, as a gather.
//
// A warp sums a tile of cells in registers, for SLICES slices. Its block first marks the views
// whose lines come near its tiles. The warp then lines up their samples, and takes 32 at a time:
// each thread prepares one in shared memory, and all threads add all of them.
#pragma once

#include "fourier/samples.cuh"

constexpr int TILE = 8, BLOCK_TILES = 2, BLOCK_SIDE = BLOCK_TILES * TILE,
              SPREADING_WARPS = BLOCK_TILES * BLOCK_TILES, MARKED_WORDS = 64;

// Every line passes near the origin, where one warp would take longer than all the rest of the
// grid. So within these many blocks of it, the views are dealt to several blocks, whose sums are
// added.
constexpr int DENSE_BLOCKS = 4, DENSE_SHARES = 8;

// A view's line as a float4: the cells for each k in x and y, and those for each m in z and w.
inline float4 line_of(const fourier_view &view) {
    return {fixed_to_float(view.per_k[0]), fixed_to_float(view.per_k[1]),
            fixed_to_float(view.per_m[0]), fixed_to_float(view.per_m[1])};
}

// How far a window reaches from a sample, with room for the rounding of a float4.
__device__ inline float window_reach(int2 corner, int m, float4 line) {
    return WINDOW_TAPS / 2.f + 1e-3f +
           1e-6f * (abs(corner.x) + abs(corner.y) + m * (fabsf(line.z) + fabsf(line.w)));
}

// Corners are counted on from the grid's period about the origin into those beside it.
__device__ inline bool passes_block(float4 line, int m, int band, int2 corner) {
    const float half = (BLOCK_SIDE - 1) / 2.f, x = corner.x + half - m * line.z,
                y = corner.y + half - m * line.w,
                slack = (half + WINDOW_TAPS / 2.f + 0.5f) * (fabsf(line.x) + fabsf(line.y));
    return fabsf(x * line.y - y * line.x) <= slack &&
           fabsf(x * line.x + y * line.y) <= slack + band * (line.x * line.x + line.y * line.y);
}

// The k whose windows may touch a tile. A few too many do no harm, as their weights are 0.
__device__ inline int_range samples_near(float4 line, int m, int band, int2 corner) {
    const float reach = window_reach(corner, m, line), steps[] = {line.x, line.y},
                firsts[] = {corner.x - m * line.z, corner.y - m * line.w};
    float low = 1 - band, high = band - 1;
#pragma unroll
    for (int axis = 0; axis < 2; ++axis) {
        const float per_step = quick_divide(1, fabsf(steps[axis]) < 1e-9f ? 1e-9f : steps[axis]),
                    a = (firsts[axis] - reach) * per_step,
                    b = (firsts[axis] + (TILE - 1) + reach) * per_step;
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

// One warp's work. A thread's cells are two lines of one column.
template <int SLICES, bool IS_REAL>
struct TileSums {
    const Spectra &s;
    Prepared<SLICES> &prepared;
    int first_slice, m;
    int2 corner;
    int waiting, own_view, own_k; // the warp's first threads each hold a sample
    float2 sums[2][SLICES];

    __device__ void prepare() {
        const fourier_view view = s.views[own_view];
        const int lane = threadIdx.x % WARP, k = own_k, wrapped = k < 0 ? k + s.sizes.period : k;
        const bool is_mirrored = IS_REAL && wrapped >= s.sizes.bins;
        const int bin = is_mirrored ? s.sizes.period - wrapped : wrapped;
        float2 values[SLICES];
#pragma unroll
        for (int slice = 0; slice < SLICES; ++slice)
            values[slice] = __ldg(s.spectrum(first_slice + slice, view) + bin);
        const float x = cells_in(position_of(view, 0, k, m) - corner.x * ONE_CELL),
                    y = cells_in(position_of(view, 1, k, m) - corner.y * ONE_CELL);
#pragma unroll
        for (int i = 0; i < TILE; ++i)
            prepared.across[lane][i] = window_at(&s.window, i - x);
#pragma unroll
        for (int j = 0; j < TILE / 2; ++j)
            prepared.down[lane][j] = {window_at(&s.window, 2 * j - y),
                                      window_at(&s.window, 2 * j + 1 - y)};
        const float2 response = conjugate(response_at(s.sizes, view, k, m, IS_REAL));
#pragma unroll
        for (int slice = 0; slice < SLICES; ++slice) {
            float2 value = {};
            add_product(value, is_mirrored ? conjugate(values[slice]) : values[slice], response);
            prepared.values[lane][slice] = value;
        }
    }

    __device__ void add_waiting() {
        const int lane = threadIdx.x % WARP;
        if (lane < waiting)
            prepare();
        __syncwarp();
#pragma unroll(SLICES > 1 ? 4 : 8)
        for (int i = 0; i < waiting; ++i) {
            const float across = prepared.across[i][lane % TILE];
            const float2 down = prepared.down[i][lane / TILE];
#pragma unroll
            for (int slice = 0; slice < SLICES; ++slice) {
                add_scaled(sums[0][slice], across * down.x, prepared.values[i][slice]);
                add_scaled(sums[1][slice], across * down.y, prepared.values[i][slice]);
            }
        }
        __syncwarp();
        waiting = 0;
    }

    // Takes the samples of those of 32 views, from `first_view`, that are `marked`.
    __device__ void add_views(const float4 *lines, int first_view, unsigned marked) {
        const int lane = threadIdx.x % WARP;
        const int_range own = marked >> lane & 1 ? samples_near(__ldg(lines + first_view + lane), m,
                                                                s.sizes.band, corner)
                                                 : int_range{0, 0};
        int end = own.end - own.first; // of this view's samples, among all of them
        for (int distance = 1; distance < WARP; distance *= 2) {
            const int before = __shfl_up_sync(ALL_LANES, end, distance);
            end += lane >= distance ? before : 0;
        }
        const int total = __shfl_sync(ALL_LANES, end, WARP - 1);
        for (int taken = 0; taken < total;) {
            const int sample = taken + lane - waiting, count = min(WARP - waiting, total - taken);
            int owner = 0;
            for (int distance = WARP / 2; distance > 0; distance /= 2)
                owner += __shfl_sync(ALL_LANES, end, owner + distance - 1) <= sample ? distance : 0;
            const int k = sample + __shfl_sync(ALL_LANES, own.end - end, owner);
            if (lane >= waiting) {
                own_view = first_view + owner;
                own_k = k;
            }
            taken += count;
            waiting += count;
            if (waiting == WARP)
                add_waiting();
        }
    }
};

// The blocks along one axis. The dense ones are at its start, and at its end if that wraps around.
struct BlockAxis {
    int count, dense;

    BlockAxis(int cells, bool wraps)
        : count(int(ceil_div(cells, BLOCK_SIDE))),
          dense(int(min64(count, (1 + wraps) * DENSE_BLOCKS))) {}

    __device__ int of_dense(int index) const {
        return index < DENSE_BLOCKS ? index : count - dense + index;
    }
    __device__ bool is_dense(int block) const {
        return block < DENSE_BLOCKS || block >= count - dense + DENSE_BLOCKS;
    }
};

struct Spreading {
    BlockAxis x, y;
    const float4 *lines;
    int2 reach; // no sample's window is this many cells from the origin
    int slices;
    float2 *shares; // [dense block][slice][share][cell of the block]

    __host__ __device__ int dense_blocks() const {
        return x.dense * y.dense;
    }
    __device__ int2 dense_corner(int index) const {
        return {x.of_dense(index / y.dense) * BLOCK_SIDE, y.of_dense(index % y.dense) * BLOCK_SIDE};
    }
    __device__ float2 *share(int dense, int slice, int index) const {
        return shares + ((dense * slices + slice) * DENSE_SHARES + index) * BLOCK_SIDE * BLOCK_SIDE;
    }
};

constexpr int64_t SHARE_BYTES_A_SLICE =
    4 * DENSE_BLOCKS * DENSE_BLOCKS * DENSE_SHARES * BLOCK_SIDE * BLOCK_SIDE * sizeof(float2);

// Takes every `step`th word of 32 views, from `first_word`, for the block at `corner`.
template <class Sums>
__device__ void add_period(Sums &tile, const float4 *lines, int2 corner, int first_word, int step) {
    __shared__ unsigned marks[MARKED_WORDS];
    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP, views = tile.s.view_count,
              all_words = (views + WARP - 1) / WARP;
    tile.corner = {corner.x + warp % BLOCK_TILES * TILE, corner.y + warp / BLOCK_TILES * TILE};
    for (int first = first_word; first < all_words; first += MARKED_WORDS * step) {
        const int words = min((all_words - first + step - 1) / step, MARKED_WORDS);
        __syncthreads();
#pragma unroll 2
        for (int word = warp; word < words; word += SPREADING_WARPS) {
            const int view = (first + word * step) * WARP + lane;
            marks[word] =
                __ballot_sync(ALL_LANES, view < views && passes_block(__ldg(lines + view), tile.m,
                                                                      tile.s.sizes.band, corner));
        }
        __syncthreads();
        for (int base = 0; base < words; base += WARP)
            for (unsigned left =
                     __ballot_sync(ALL_LANES, base + lane < words && marks[base + lane]);
                 left; left &= left - 1) {
                const int word = base + __ffs(left) - 1;
                tile.add_views(lines, (first + word * step) * WARP, marks[word]);
            }
    }
    if (tile.waiting)
        tile.add_waiting();
}

// The dense blocks' shares come first, and then all the blocks, from both ends of x inward.
template <int SLICES, bool IS_REAL>
__global__ void __launch_bounds__(SPREADING_WARPS *WARP) spread(Spectra s, Spreading how) {
    __shared__ Prepared<SLICES> prepared[SPREADING_WARPS];
    const int width = s.sizes.grid[0], height = s.sizes.grid[1], pitch = s.columns<IS_REAL>(),
              runs = (how.slices + SLICES - 1) / SLICES, first_slice = blockIdx.x % runs * SLICES,
              block = blockIdx.x / runs, plain = block - how.dense_blocks() * DENSE_SHARES,
              turn = plain / how.y.count, down = plain % how.y.count,
              across = IS_REAL    ? turn
                       : turn % 2 ? how.x.count - 1 - turn / 2
                                  : turn / 2;
    const bool is_share = plain < 0;
    if (!is_share && how.x.is_dense(across) && how.y.is_dense(down))
        return;
    const int2 corner = is_share ? how.dense_corner(block / DENSE_SHARES)
                                 : int2{across * BLOCK_SIDE, down * BLOCK_SIDE},
               reach = how.reach;
    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    TileSums<SLICES, IS_REAL> tile = {s, prepared[warp], first_slice,
                                      IS_REAL ? 0 : s.first_frequency + first_slice};
    for (int y = corner.y - (corner.y + BLOCK_SIDE + reach.y) / height * height; y < reach.y;
         y += height)
        for (int x = corner.x - (corner.x + BLOCK_SIDE + reach.x) / width * width; x < reach.x;
             x += width)
            add_period(tile, how.lines, {x, y}, is_share ? block % DENSE_SHARES : 0,
                       is_share ? DENSE_SHARES : 1);

    const int x = warp % BLOCK_TILES * TILE + lane % TILE,
              y = warp / BLOCK_TILES * TILE + lane / TILE * 2;
    if (corner.x + x >= pitch || corner.y + y >= height)
        return;
#pragma unroll
    for (int own = 0; own < SLICES; ++own) {
        const int slice = first_slice + own;
        float2 *cell = is_share ? how.share(block / DENSE_SHARES, slice, block % DENSE_SHARES) +
                                      y * BLOCK_SIDE + x
                                : s.grid + slice * s.sizes.grid_cells +
                                      int64_t(corner.y + y) * pitch + corner.x + x;
        for (int line = 0; line < 2 && slice < how.slices; ++line)
            cell[line * (is_share ? BLOCK_SIDE : pitch)] = tile.sums[line][own];
    }
}

// A block for each dense block of each slice, with a thread for each cell.
__global__ void add_shares(Spectra s, Spreading how, int pitch) {
    const int dense = blockIdx.x / how.slices, slice = blockIdx.x % how.slices;
    const int2 corner = how.dense_corner(dense);
    const int x = corner.x + threadIdx.x % BLOCK_SIDE, y = corner.y + threadIdx.x / BLOCK_SIDE;
    if (x >= pitch || y >= s.sizes.grid[1])
        return;
    float2 sum = {};
    for (int share = 0; share < DENSE_SHARES; ++share)
        add_scaled(sum, 1, how.share(dense, slice, share)[threadIdx.x]);
    s.grid[slice * s.sizes.grid_cells + int64_t(y) * pitch + x] = sum;
}
