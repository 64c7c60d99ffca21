// Each pass first copies its input into the layout that its kernel reads best; see
// backend/stack_layout.h. A Format is such a layout, and says how a lane's values are put in a
// unit.
#pragma once

#include "2d/stack.cuh"

struct Staged {
    uint32_t *words;
    int lines, elements; // of the input
    int stored_lines, units;

    // The index of a line's first unit, counted over all groups.
    __host__ __device__ int64_t line_start(int64_t group, int line) const {
        return (group * stored_lines + line) * units;
    }
};

template <const stack_layout &of>
struct StackFormat {
    static constexpr stack_layout layout = of;
    static constexpr int lanes = of.lanes, per_unit = of.per_unit, unit_words = of.unit_words,
                         zeros_before = of.zeros_before, zeros_after = of.zeros_after;
};

// The base of formats that keep fp32.
template <const stack_layout &of>
struct FloatFormat : StackFormat<of> {
    __device__ static void put(uint32_t *unit, int lane, const float (&values)[1], float peak) {
        unit[lane] = __float_as_uint(values[0]);
    }
};

constexpr int STAGE_THREADS = 256;

// A block turns a tile through shared memory. Its long side follows the source's contiguous axis,
// so reads and writes are both coalesced, and memory bandwidth is the bound.
template <class Format, bool transposed>
struct StageTile {
    static constexpr int depth = Format::lanes == 1 ? WARP : 4;
    static constexpr int lines = transposed ? WARP : depth, elements = transposed ? depth : WARP;
    static constexpr int units = elements / Format::per_unit;

    float values[Format::lanes][depth * (WARP + 1) + 1];

    __device__ float &at(int lane, int line, int element) {
        return values[lane][transposed ? element * (WARP + 1) + line : line * (WARP + 1) + element];
    }
};

template <class Format, bool transposed>
__global__ __launch_bounds__(STAGE_THREADS) void stage_tiles(span in, Staged out, BlockGrid grid,
                                                             Gains gains, const float *peaks) {
    using Tile = StageTile<Format, transposed>;
    __shared__ Tile tile;
    const BlockGrid::Place block = grid.place();
    const int first_line = block.row * Tile::lines, first_unit = block.column * Tile::units;
    const int64_t first_slice = int64_t(block.group) * Format::lanes;

#pragma unroll 16
    for (int k = 0; k < Format::lanes * Tile::depth * WARP / STAGE_THREADS; ++k) {
        const int i = k * STAGE_THREADS + threadIdx.x;
        const int along = i % WARP, across = i / WARP % Tile::depth,
                  lane = i / (WARP * Tile::depth);
        const int l = transposed ? along : across, e = transposed ? across : along;
        const int line = first_line + l,
                  element = first_unit * Format::per_unit + e - Format::zeros_before;
        const bool inside = first_slice + lane < in.slices && line < out.lines &&
                            unsigned(element) < unsigned(out.elements);
        tile.at(lane, l, e) = inside ? __ldg(span_at(&in, first_slice + lane, line, element)) : 0;
    }
    __syncthreads();

    const int lane = threadIdx.x % Format::lanes;
    const float peak = peaks && first_slice + lane < in.slices ? peaks[first_slice + lane] : 0;
#pragma unroll 4
    for (int i = threadIdx.x / Format::lanes; i < Tile::lines * Tile::units;
         i += STAGE_THREADS / Format::lanes) {
        const int l = i / Tile::units, u = i % Tile::units, line = first_line + l,
                  unit = first_unit + u;
        if (line >= out.stored_lines || unit >= out.units)
            continue;
        float values[Format::per_unit];
        for (int e = 0; e < Format::per_unit; ++e) {
            const int element = unit * Format::per_unit + e - Format::zeros_before;
            values[e] = tile.at(lane, l, u * Format::per_unit + e);
            if (gains.values)
                values[e] *=
                    gains.at(min(line, out.lines - 1), min(max(element, 0), out.elements - 1));
        }
        Format::put(out.words + (out.line_start(block.group, line) + unit) * Format::unit_words,
                    lane, values, peak);
    }
}

// A projector whose passes take turns with one staging buffer.
template <class Format>
class StagingProjector : public StackProjector {
protected:
    static int64_t groups_of(int64_t slices) {
        return ceil_div(slices, Format::lanes);
    }

    Staged layout(int index) const {
        const astra_shape in = shape_of_lines(*plan, index);

        return {words.get(), int(in.lines), int(in.columns),
                int(in.lines) + Format::layout.spare_lines,
                int(stack_line_units(Format::layout, in.columns))};
    }

    astra_status prepare(astra_error *error) override {
        TRY(StackProjector::prepare(error));
        if (lender)
            words.borrow(static_cast<const StagingProjector *>(lender)->words);
        int64_t in_group = 0;
        for (int index = 0; index < PASSES; ++index)
            if (const astra_shape in = shape_of_lines(*plan, index); has_pass(index))
                in_group = max64(in_group, stack_group_words(Format::layout, in.lines, in.columns));
        return words.reserve(size_product(in_group, groups_of(plan->volume.slices)), *gpu, error);
    }

    // Queues the copy of a pass's input.
    astra_status stage(int index, span in, const float *peaks, astra_error *error) const {
        return index == PLANES_ARE_COLUMNS ? stage_as<true>(index, in, peaks, error)
                                           : stage_as<false>(index, in, peaks, error);
    }

private:
    template <bool transposed>
    astra_status stage_as(int index, span in, const float *peaks, astra_error *error) const {
        using Tile = StageTile<Format, transposed>;
        const Staged out = layout(index);
        const BlockGrid grid(ceil_div(out.stored_lines, Tile::lines),
                             ceil_div(out.units, Tile::units));
        return gpu->launch(stage_tiles<Format, transposed>, grid.blocks(groups_of(in.slices)),
                           STAGE_THREADS, error, in, out, grid, input_gains(index), peaks);
    }

    GpuBuffer<uint32_t> words;
};
