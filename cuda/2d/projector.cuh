// What the three kernels for stacks of independent slices share. geometry/stack_plan.h describes
// the gather that each of them performs.
#pragma once

#include "card.cuh"

// A forward projection is one pass for each kind of plane. A back projection is one pass.
constexpr int BACK_PASS = PLANE_KINDS, PASSES = PLANE_KINDS + 1;

struct Pass {
    const view_map
        *maps;         // going forward, one for each row of outputs; going back, one for each line
    int rows, columns; // of outputs
    int tap_pairs;
    const float *gain;
    float top_gain;
};

class StackProjector : public projector {
public:
    virtual ~StackProjector() = default;

    astra_status init(Card &card, const stack_plan &plan, astra_error *error);

protected:
    // Allocates what the kernel needs.
    virtual astra_status prepare(astra_error *error) = 0;
    // Sees each input once, before its passes.
    virtual astra_status measure(span in, astra_error *error) {
        return ASTRA_OK;
    }
    // `in` is already transposed where the planes are columns.
    virtual astra_status gather(int index, span in, const span_store &store,
                                astra_error *error) = 0;

    // Whether any view needs this pass, and the shape of its input.
    bool has_pass(int index) const;
    astra_shape input_shape(int index) const;

    // Going back, each view's gain goes in with its data.
    const float *input_gain(int index) const {
        return index == BACK_PASS ? gain.get() : nullptr;
    }

    Card *card;
    const stack_plan *plan;
    Pass passes[PASSES];

private:
    static project_function run_forward, run_back;
    static void run_destroy(projector *base);

    CardBuffer<view_map> forward_maps, back_maps;
    CardBuffer<float> gain;
};

astra_status new_tensor_projector(StackProjector **made, astra_error *error);
astra_status new_texture_projector(StackProjector **made, astra_error *error);
astra_status new_fp32_projector(int64_t slices, StackProjector **made, astra_error *error);

// The lines, of `lines`, on which some ray from `first_column` to `last_column` meets an element.
struct LineRange {
    int first, end;
};

__device__ inline LineRange lines_met(const view_map &map, int first_column, int last_column,
                                      int lines, int elements) {
    const float a = fixed_to_float(view_position(&map, first_column, 0));
    const float b = fixed_to_float(view_position(&map, last_column, 0));
    // The margin covers the hat's width and the rounding of these floats.
    const float margin = 2 + 1e-6f * (fabsf(a) + fabsf(b) + elements + lines);
    const float low = -margin - fmaxf(a, b), high = elements + margin - fminf(a, b);
    const float slope = fixed_to_float(map.per_plane);
    const float per_element = slope == 0 ? 1e20f : 1 / slope;
    const float enter = fminf(low * per_element, high * per_element);
    const float leave = fmaxf(low * per_element, high * per_element);
    return {int(fminf(fmaxf(enter, 0), lines)), int(fminf(fmaxf(leave + 1, 0), lines))};
}

// Blocks that run at the same time should read the same input, so that it comes from the L2 cache.
// They are numbered in strips of a few rows, down each column of a strip in turn.
struct BlockGrid {
    unsigned rows, columns;

    BlockGrid(int64_t rows, int64_t columns) : rows(unsigned(rows)), columns(unsigned(columns)) {}

    int64_t blocks(int64_t groups) const {
        return groups * rows * columns;
    }

    struct Place {
        int group, row, column;
    };

    __device__ Place place() const {
        constexpr unsigned STRIP = 16;
        const unsigned index = blockIdx.x % (rows * columns);
        const unsigned top = index / (STRIP * columns) * STRIP, height = min(STRIP, rows - top);
        const unsigned within = index - top * columns;
        return {int(blockIdx.x / (rows * columns)), int(top + within % height),
                int(within / height)};
    }
};

// Which line of the output a row of a pass is, and the factor that its sums still lack.
struct OutputLine {
    int line;
    float gain;
};

template <bool forward>
__device__ OutputLine output_line(const Pass &pass, int row) {
    if (!forward)
        return {row, pass.top_gain};
    const int view = pass.maps[row].view;
    return {view, pass.top_gain * pass.gain[view]};
}
