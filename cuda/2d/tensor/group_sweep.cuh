// The loop of the warp groups' kernels, for both directions. As in tensor_sweep.cuh, a line adds a
// small product to a tile of outputs, or several if their window is wide:
//
//     sums[64 outputs][64 slices] += hats[64 outputs][16 elements] * in[16 elements][64 slices]
//
// A block has three groups of warps, with two tiles each. They make the weights for one line while
// the tensor cores work on the line before. One more warp feeds them: it finds the windows of 32
// lines at once, and copies what those cover into staging buffers. The bound is how little making
// the weights overlaps with the products.
#pragma once

#include "2d/tensor/group_rows.cuh"
#include "2d/tensor/tensor_sweep.cuh"
#include "device/store.cuh"
#include "ptx/hopper.cuh"

constexpr int GROUPS = 3, TILES = 2, GROUP_THREADS = GROUPS * WARP_GROUP + WARP;

constexpr int STAGES = 2, STAGE_ROWS = 1728 / STAGES, STAGE_LINES = 16;
constexpr int GROUP_SHARED_BYTES = (STAGES * STAGE_ROWS + PATTERN) * ROW_BYTES;

// Whether a line fits a stage, if the hats of a block and those of a tile span this many elements.
inline bool fits_stage(double block_width, double tile_width) {
    return block_width + tile_width + 2 + STEP + 2 * PATTERN <= STAGE_ROWS;
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

// Beyond any hat, but within fp16's range.
constexpr float FAR_AWAY = 1e4f;

// A tile on one line, measured from the anchor of its block.
struct TileExtent {
    float origin;    // of the distances that its threads add
    float low, high; // of its hats
};

// A block on one line.
template <class Terms>
struct LineExtents {
    Terms terms;
    fixed anchor;
    float sharpness;
    TileExtent tiles[GROUPS][TILES];
};

// A group's tiles on one line.
struct __align__(16) GroupWindows {
    float origin[TILES];   // measured from the window, in half widths of the hat
    uint32_t place[TILES]; // for start_product
};

template <class Terms>
struct Stage {
    // The spare last entry has no weight, so that lines can be multiplied in pairs with no tail.
    Terms terms[STAGE_LINES + 1];
    GroupWindows windows[STAGE_LINES + 1][GROUPS];
    int lines; // none at the end
    int steps[GROUPS];
    Mbarrier filled, emptied;
};

template <class Terms>
struct StageBuffers {
    Stage<Terms> stages[STAGES];

    // All threads call this, before a barrier.
    __device__ void init() {
        if (threadIdx.x < STAGES) {
            stages[threadIdx.x].filled.init(WARP);
            stages[threadIdx.x].emptied.init(GROUPS * WARP_GROUP);
        }
    }

    __device__ Stage<Terms> &await_empty(unsigned turn) {
        stages[turn % STAGES].emptied.await(turn / STAGES - 1);
        return stages[turn % STAGES];
    }

    __device__ Stage<Terms> &await_full(unsigned turn) {
        stages[turn % STAGES].filled.await(turn / STAGES);
        return stages[turn % STAGES];
    }
};

// The windows of one line. A group takes as many steps on each of a warp's lines.
struct LineWindows {
    int steps[GROUPS], first[GROUPS][TILES];
    int_range rows = {INT32_MAX, 0};
    float origin[GROUPS][TILES];

    template <class Terms>
    __device__ LineWindows(const LineExtents<Terms> &line, int elements) {
        const int whole = fixed_floor(line.anchor);
        const float fraction = fixed_fraction(line.anchor);
#pragma unroll
        for (int group = 0; group < GROUPS; ++group) {
            float width = 0;
#pragma unroll
            for (const TileExtent &tile : line.tiles[group])
                width = fmaxf(width, tile.high - tile.low);
            steps[group] =
                min(__reduce_max_sync(ALL_LANES, int(width / STEP)), (elements - 1) / STEP) + 1;
#pragma unroll
            for (int k = 0; k < TILES; ++k) {
                // A window ends within the zeros after its line.
                const TileExtent &tile = line.tiles[group][k];
                const int at = first[group][k] =
                    min(max(whole + __float2int_rd(fraction + tile.low) + 1, 0),
                        elements - (steps[group] - 1) * STEP);
                origin[group][k] = (whole - at + fraction + tile.origin) * line.sharpness;
                rows = {min(rows.first, at), max(rows.end, at + steps[group] * STEP)};
            }
        }
    }
};

// The last warp's work, with a thread for each line. `extents_of(line)` gives its LineExtents.
// `turn` counts the stages that the block has been through.
template <class Terms, class ExtentsOf>
__device__ void produce(StageBuffers<Terms> &buffers, unsigned &turn, const Staged &in,
                        int slice_group, int_range lines, ExtentsOf extents_of) {
    extern __shared__ char stage_memory[];
    constexpr uint32_t PATTERN_BYTES = PATTERN * ROW_BYTES;
    const uint32_t memory = shared_address(stage_memory) + PATTERN_BYTES - 1 & ~(PATTERN_BYTES - 1);
    const int lane = threadIdx.x % WARP;
    for (int first = lines.first; first < lines.end; first += WARP) {
        const int count = min(WARP, lines.end - first), line = first + min(lane, count - 1);
        const LineExtents<Terms> extents = extents_of(line);
        const LineWindows own(extents, in.elements);
        const int pattern_start = own.rows.first & -PATTERN,
                  slot_rows = __reduce_max_sync(
                      ALL_LANES, own.rows.end - pattern_start + PATTERN - 1 & -PATTERN),
                  at_once = min(max(STAGE_ROWS / slot_rows & ~1, 1), STAGE_LINES);
        for (int done = 0; done < count; done += at_once, ++turn) {
            const int i = lane - done, taken = min(at_once, count - done);
            Stage<Terms> &stage = buffers.await_empty(turn);
            if (i < 0 || i >= taken) {
                stage.filled.arrive();
                continue;
            }
            const auto address_of = [&](int row) {
                return memory + (turn % STAGES * STAGE_ROWS + i * slot_rows + row - pattern_start) *
                                    ROW_BYTES;
            };
            stage.terms[i] = extents.terms;
            if (i == taken - 1) {
                stage.terms[taken] = {};
                stage.lines = taken;
            }
#pragma unroll
            for (int group = 0; group < GROUPS; ++group) {
                const uint32_t places[] = {product_place(address_of(own.first[group][0])),
                                           product_place(address_of(own.first[group][1]))};
                stage.windows[i][group] = {{own.origin[group][0], own.origin[group][1]},
                                           {places[0], places[1]}};
                if (i == taken - 1) {
                    stage.windows[taken][group] = {{FAR_AWAY, FAR_AWAY}, {places[0], places[1]}};
                    stage.steps[group] = own.steps[group];
                }
            }
            copy_in_bulk(stage.filled, address_of(own.rows.first),
                         row_at(in, slice_group, line, own.rows.first),
                         (own.rows.end - own.rows.first) * ROW_BYTES);
            stage.filled.arrive();
        }
    }
    Stage<Terms> &last = buffers.await_empty(turn++);
    if (lane == 0)
        last.lines = 0;
    last.filled.arrive();
}

// For each tile: a thread's two outputs, in two slices of each octet.
using GroupSums = float[TILES][STACK_GROUP / OCTET][4];

// Adds one step of a stage's lines. `weigher.weights(tile, terms, origin)` gives what
// start_product wants.
template <class Terms, class Weigher>
__device__ void add_step(GroupSums &sums, const Stage<Terms> &stage, int lines, int group, int step,
                         const Weigher &weigher) {
    const auto start = [&](const Terms &terms, const GroupWindows &windows) {
        uint4 weights[TILES];
#pragma unroll
        for (int k = 0; k < TILES; ++k)
            weights[k] = weigher.weights(k, terms, windows.origin[k]);
        begin_products();
#pragma unroll
        for (int k = 0; k < TILES; ++k)
            start_product(sums[k], weights[k],
                          windows.place[k] + step * product_place(STEP * ROW_BYTES));
        end_products();
        await_products<1>();
    };
    Terms terms = stage.terms[0];
    GroupWindows windows = stage.windows[0][group];
#pragma unroll 1
    for (int i = 0; i < lines; i += 2) {
        const Terms odd_terms = stage.terms[i + 1];
        const GroupWindows odd_windows = stage.windows[i + 1][group];
        start(terms, windows);
        terms = stage.terms[i + 2];
        windows = stage.windows[i + 2][group];
        start(odd_terms, odd_windows);
    }
}

// A group's work. `weigher_for(skipped)` weighs the step that begins that far into a window.
template <class Terms, class WeigherFor>
__device__ void multiply_all(GroupSums &sums, StageBuffers<Terms> &buffers, unsigned &turn,
                             int group, WeigherFor weigher_for) {
    constexpr int RUN = Totals<1>::LONGEST_RUN / STAGE_LINES,
                  PRODUCTS = TILES * STACK_GROUP / OCTET;
    auto &all = reinterpret_cast<LongSums<PRODUCTS>::Sums &>(sums);
    volatile LongSums<PRODUCTS>::Sums totals;
    LongSums<PRODUCTS> long_sums(totals);
    for (const unsigned first = turn;; long_sums.set_aside(all))
        do {
            Stage<Terms> &stage = buffers.await_full(turn);
            // The shuffles tell the compiler that a warp stays together.
            const int lines = __shfl_sync(ALL_LANES, stage.lines, 0);
            if (lines == 0) {
                stage.emptied.arrive();
                ++turn;
                return long_sums.take_back(all);
            }
            const int steps = __shfl_sync(ALL_LANES, stage.steps[group], 0);
#pragma unroll 1
            for (int step = 0; step < steps; ++step)
                add_step(sums, stage, lines, group, step, weigher_for(step * STEP));
            await_products<0>();
            stage.emptied.arrive();
        } while ((++turn - first) % RUN != 0);
}

struct GroupOutput {
    int line, column;
    float gain;
    bool exists;
};

// `output(tile, which)` gives the thread's two in each tile.
template <class Output>
__device__ void store_totals(const GroupSums &sums, Output output, int slice_group,
                             const float *peaks, const span_store &to) {
    constexpr int COUNT = STACK_GROUP / 4;
    const int first = slice_group * STACK_GROUP + 2 * lane_t();
    const auto above = [](int k) { return k / 2 * OCTET + k % 2; };
    float unscales[COUNT];
#pragma unroll
    for (int k = 0; k < COUNT; ++k)
        unscales[k] = unscale_for(peaks[min(first + above(k), int(to.out.slices) - 1)]);
#pragma unroll
    for (int i = 0; i < 2 * TILES; ++i)
        if (const GroupOutput out = output(i / 2, i % 2); out.exists)
            store_above<COUNT>(to, first, out.line, out.column, above, [&](int k) {
                return sums[i / 2][k / 2][i % 2 * 2 + k % 2] * unscales[k] * out.gain;
            });
}

// The weights of a thread's two outputs, from their distances to its first element.
__device__ inline uint4 tile_weights(float first, float second, float spacing) {
    const uint2 a = even_hats(first, spacing), b = even_hats(second, spacing);
    return {a.x, b.x, a.y, b.y};
}

// A tile has 8 x 8 outputs. A thread has column g of this row and the next.
__device__ inline int first_tile_row() {
    return threadIdx.x % WARP_GROUP / WARP * 2;
}

#endif
