// What the kernels for stacks of independent slices share. geometry/rays/parallel_maps.h describes
// the gather that each of them performs; a fan's differs only in its weights.
#pragma once

#include "device/projector.cuh"

// A forward projection is one pass for each kind of plane. A backprojection is one pass.
constexpr int BACK_PASS = UPRIGHT_KINDS, PASSES = UPRIGHT_KINDS + 1;

// The plan's gains. There are none where `values` is null.
struct Gains {
    const float *values;
    int columns;

    __device__ float at(int view, int column) const {
        return __ldg(values + int64_t(view) * columns + (columns > 1 ? column : 0));
    }
};

struct Pass {
    int rows, columns; // of outputs
    Gains gains;
    float top_gain;

    // Parallel beam: going forward a map for each row of outputs, and going back one for each line.
    const view_map *maps = nullptr;
    int tap_pairs = 1;

    // Fan beam: going forward a sheet for each row of outputs, and going back a view for each line.
    const sheet *sheets = nullptr;
    const view_rays *views = nullptr;
    double per_nearest_depth = 1;
};

// The shape of a pass's input.
inline astra_shape shape_of_lines(const projection_plan &plan, int index) {
    const astra_shape volume = plan.volume;
    if (index == PLANES_ARE_COLUMNS)
        return {volume.slices, volume.columns, volume.lines};
    return index == BACK_PASS ? plan.sinogram : volume;
}

class StackProjector : public GpuProjector {
protected:
    astra_status prepare(astra_error *error) override;
    // A hook that sees each input once before its passes, as fp16 kernels need to find its scale.
    virtual astra_status measure(span in, astra_error *error) {
        return ASTRA_OK;
    }
    // `in` is already transposed where the planes are columns.
    virtual astra_status gather(int index, span in, const span_store &store,
                                astra_error *error) = 0;

    // Whether any view needs this pass.
    bool has_pass(int index) const;

    // Going back, each ray's gain goes in with its data.
    Gains input_gains(int index) const {
        return index == BACK_PASS ? passes[index].gains : Gains{};
    }

    Pass passes[PASSES];

private:
    astra_status project(span volume, const span_store &store, const astra_progress *progress,
                         astra_error *error) override;
    astra_status project_back(span sinogram, const span_store &store,
                              const astra_progress *progress, astra_error *error) override;

    GpuBuffer<view_map> forward_maps, back_maps;
    GpuBuffer<float> gain;
};

// The lines, of `lines`, on which some ray from `first_column` to `last_column` meets an element.
__device__ inline int_range lines_met(const view_map &map, int first_column, int last_column,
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

// Where a row of a pass goes in the output, and the factors that its sums still lack.
struct OutputLine {
    int line;
    int_range columns;
    float gain;
    Gains of_rays;

    __device__ bool has(int column) const {
        return column >= columns.first && column < columns.end;
    }

    __device__ float gain_at(int column) const {
        return of_rays.values ? gain * of_rays.at(line, column) : gain;
    }
};

template <bool forward>
__device__ OutputLine output_line(const Pass &pass, int row) {
    const int line = forward ? pass.maps[row].view : row;
    return {line,
            {0, pass.columns},
            forward ? pass.top_gain * pass.gains.values[line] : pass.top_gain,
            {}};
}

__device__ inline OutputLine sheet_output(const Pass &pass, const sheet &fan) {
    return {fan.view, fan.columns, pass.top_gain, pass.gains};
}
