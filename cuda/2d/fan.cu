// Stacks of fans, in fp32 or from textures. The threads are laid out as in fp32.cu, but every
// output works out weights of its own: going forward from its ray's track, and going back from the
// fan_map of its block. That arithmetic is the bound.
#include "2d/fp32.cuh"
#include "2d/pages.cuh"
#include "geometry/fan_map.h"

namespace {

constexpr int ROWS = 8, THREADS = ROWS * WARP;

// A Reader adds a weighted pair of neighbours, from `tap` on, to each of a thread's slices.
template <int lanes>
struct Fp32Reader {
    using Format = Fp32Format<lanes>;
    using Threads = Format;

    Staged in;

    __device__ void add(float (&sums)[Threads::slices_per_thread], int group, int line, int tap,
                        float left, float right) const {
        const float *values = reinterpret_cast<const float *>(in.words) +
                              Format::lane_of(threadIdx.x % Format::sharers, 0) +
                              (in.line_start(group, line) + Format::zeros_before) * lanes +
                              min(max(tap, -2), in.elements) * lanes;
        add_tap(sums, values, left);
        add_tap(sums, values + lanes, right);
    }
};

struct TextureReader {
    using Threads = Fp32Format<1>;

    Staged in;
    const cudaTextureObject_t *pages;

    __device__ void add(float (&sums)[1], int slice, int line, int tap, float left,
                        float right) const {
        const int64_t y = int64_t(slice) * in.stored_lines + line;
        sums[0] += fetch_pair(pages[y / PAGE_LINES], tap, left, right, int(y % PAGE_LINES) + 0.5f);
    }
};

template <class Threads>
__device__ void store_sums(const float (&sums)[OUTPUTS][Threads::slices_per_thread], int group,
                           OutputLine out, int column, const span_store &store) {
#pragma unroll
    for (int i = 0; i < Threads::slices_per_thread; ++i) {
        const int slice =
            group * Threads::lanes + Threads::lane_of(threadIdx.x % Threads::sharers, i);
#pragma unroll
        for (int k = 0; k < OUTPUTS; ++k)
            if (const int c = column + k * Threads::column_step;
                slice < store.out.slices && out.has(c))
                store_put(&store, slice, out.line, c, out.gain_at(c) * sums[k][i]);
    }
}

template <class Reader>
__global__ __launch_bounds__(THREADS) void gather_fan_rays(Pass pass, Reader reader, BlockGrid grid,
                                                           span_store store) {
    using Threads = typename Reader::Threads;
    const BlockGrid::Place block = grid.place();
    const int row = block.row * ROWS + threadIdx.x / WARP;
    if (row >= pass.rows)
        return;
    const sheet &fan = pass.sheets[row];
    const OutputLine out = sheet_output(pass, fan);
    const int column =
        block.column * Threads::columns_per_warp + threadIdx.x % WARP / Threads::sharers;

    fixed start[OUTPUTS], per_plane[OUTPUTS];
    int_range met = {reader.in.lines, 0};
#pragma unroll
    for (int k = 0; k < OUTPUTS; ++k) {
        const int c = column + k * Threads::column_step;
        const track ray = sheet_column_at(&fan, sheet_clamp(&fan, c)).line;
        start[k] = fixed_of(ray.start);
        per_plane[k] = fixed_of(ray.per_plane);
        const int_range own = track_clip(ray, reader.in.elements, {0, reader.in.lines});
        if (out.has(c) && own.first < own.end)
            met = {min(met.first, own.first), max(met.end, own.end)};
    }
    met = range_of_warp(met);

    float sums[OUTPUTS][Threads::slices_per_thread] = {};
#pragma unroll 2
    for (int plane = met.first; plane < met.end; ++plane)
#pragma unroll
        for (int k = 0; k < OUTPUTS; ++k) {
            const fixed position = start[k] + plane * per_plane[k];
            const float right = fraction_of(position);
            reader.add(sums[k], block.group, plane, fixed_floor(position), 1 - right, right);
        }
    store_sums<Threads>(sums, block.group, out, column, store);
}

// A warp's outputs are anchored in runs of this many, whatever its layout, so that the sums are the
// same bits for a slice alone as in a stack.
constexpr int ANCHORED = 16;

template <class Reader, bool joseph>
__global__ __launch_bounds__(THREADS) void gather_fan_voxels(Pass pass, Reader reader,
                                                             BlockGrid grid, span_store store) {
    using Threads = typename Reader::Threads;
    constexpr int anchors = Threads::columns_per_warp / ANCHORED, batch = THREADS / anchors;
    __shared__ fan_map maps[batch][anchors];
    const BlockGrid::Place block = grid.place();
    const int first_row = block.row * ROWS, first_column = block.column * Threads::columns_per_warp;
    const int row = first_row + threadIdx.x / WARP,
              column = first_column + threadIdx.x % WARP / Threads::sharers;
    // Outputs past the grid repeat its edge, as they might lie behind the source.
    const auto within = [&](int c) { return min(c, pass.columns - 1); };
    const float j = min(row, pass.rows - 1) - first_row;

    float sums[OUTPUTS][Threads::slices_per_thread] = {};
    for (int first = 0; first < reader.in.lines; first += batch) {
        __syncthreads();
        if (const int view = first + threadIdx.x / anchors; view < reader.in.lines)
            maps[threadIdx.x / anchors][threadIdx.x % anchors] =
                fan_map_at(&pass.views[view], pass.per_nearest_depth,
                           within(first_column + threadIdx.x % anchors * ANCHORED), first_row);
        __syncthreads();
        for (int view = first; view < min(first + batch, reader.in.lines); ++view)
#pragma unroll
            for (int k = 0; k < OUTPUTS; ++k) {
                const int place = within(column + k * Threads::column_step) - first_column;
                const fan_map map = maps[view - first][place / ANCHORED];
                const fan_spot spot = fan_spot_of(&map, place % ANCHORED, j, joseph);
                float tap = floorf(spot.column - spot.reach) + 1;
                do {
                    reader.add(sums[k], block.group, view, map.column + int(tap),
                               fan_weight(&map, spot, tap, joseph),
                               fan_weight(&map, spot, tap + 1, joseph));
                    tap += 2;
                } while (joseph && tap < spot.column + spot.reach);
            }
    }
    if (row < pass.rows)
        store_sums<Threads>(sums, block.group, output_line<false>(pass, row), column, store);
}

template <class Reader>
astra_status launch_fan(const Card &card, const projection_plan &plan, const Pass &pass,
                        bool forward, Reader reader, int64_t groups, const span_store &store,
                        astra_error *error) {
    const auto back = plan.model == MODEL_JOSEPH ? gather_fan_voxels<Reader, true>
                                                 : gather_fan_voxels<Reader, false>;
    const BlockGrid grid(ceil_div(pass.rows, ROWS),
                         ceil_div(pass.columns, Reader::Threads::columns_per_warp));
    return card.launch(forward ? gather_fan_rays<Reader> : back, grid.blocks(groups), THREADS,
                       error, pass, reader, grid, store);
}

template <int lanes>
class Fp32FanProjector : public StagingProjector<Fp32Format<lanes>> {
    astra_status gather(int index, span in, const span_store &store, astra_error *error) override {
        TRY(this->stage(index, in, nullptr, error));
        return launch_fan(*this->card, *this->plan, this->passes[index], index != BACK_PASS,
                          Fp32Reader<lanes>{this->layout(index)}, this->groups_of(in.slices), store,
                          error);
    }
};

class TextureFanProjector : public PagingProjector {
    astra_status gather(int index, span in, const span_store &store, astra_error *error) override {
        TRY(stage(index, in, nullptr, error));
        return launch_fan(*card, *plan, passes[index], index != BACK_PASS,
                          TextureReader{layout(index), pages[index].handles()}, in.slices, store,
                          error);
    }
};

} // namespace

astra_status new_fan_projector(astra_kernel kernel, int64_t slices, CardProjector **made,
                               astra_error *error) {
    if (kernel == ASTRA_KERNEL_TEXTURE)
        return create_object<TextureFanProjector>(made, error);
    return slices >= FEWEST_STACK_SLICES ? create_object<Fp32FanProjector<64>>(made, error)
                                         : create_object<Fp32FanProjector<1>>(made, error);
}
