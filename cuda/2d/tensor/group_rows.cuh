// The warp groups' copy of their input. It is fp16 like TensorFormat, and takes no more room, but
// each element is a row of 64 slices, permuted as hopper.cuh wants it.
#pragma once

#include "2d/tensor/tensor_format.cuh"

constexpr int ROW_BYTES = STACK_GROUP * sizeof(half);
constexpr int PATTERN = 8; // rows, after which their permutation repeats
constexpr int ROWS_ALONG = 64, ROWS_ACROSS = 4, ROW_THREADS = 4 * ROWS_ALONG;

__device__ inline char *row_at(const Staged &in, int group, int line, int element) {
    return reinterpret_cast<char *>(in.words) +
           (in.line_start(group, line) * TensorFormat::per_unit + element) * ROW_BYTES;
}

// Four threads make a row. A block's threads lie along the input's contiguous axis, and each takes
// a few rows across it. `gain(line, element)` is at most 1. Memory bandwidth is the bound.
template <class Gain>
__global__ __launch_bounds__(ROW_THREADS) void stage_rows(BlockGrid grid, span in, bool along_lines,
                                                          Gain gain, const float *peaks,
                                                          Staged out) {
    constexpr int OWN = STACK_GROUP / 4;
    const BlockGrid::Place block = grid.place();
    const int quarter = threadIdx.x % WARP / 8, first = block.group * STACK_GROUP + quarter * OWN,
              slices = int(in.slices) - first,
              along = block.column * ROWS_ALONG + threadIdx.x / WARP * 8 + threadIdx.x % 8;
    float scales[OWN];
#pragma unroll
    for (int i = 0; i < OWN; ++i)
        scales[i] = i < slices ? scale_for(peaks[first + i]) : 0;
#pragma unroll 2
    for (int across = block.row * ROWS_ACROSS, k = 0; k < ROWS_ACROSS; ++k, ++across) {
        const int line = along_lines ? along : across, element = along_lines ? across : along;
        if (line >= out.lines || element >= out.units * TensorFormat::per_unit)
            continue;
        const int count = element < out.elements ? slices : 0;
        const float *from = span_at(&in, first, line, element),
                    factor = count > 0 ? gain(line, element) : 0;
        float values[OWN];
#pragma unroll
        for (int i = 0; i < OWN; ++i)
            values[i] = i < count ? __ldg(from + i * in.slice_stride) : 0;
        const auto pair = [&](int i) {
            return bits_of(__floats2half2_rn(values[i] * factor * scales[i],
                                             values[i + 1] * factor * scales[i + 1]));
        };
        uint4 *row = reinterpret_cast<uint4 *>(row_at(out, block.group, line, element));
#pragma unroll
        for (int i = 0; i < OWN; i += 8)
            row[(2 * quarter + i / 8) ^ element % PATTERN] = {pair(i), pair(i + 2), pair(i + 4),
                                                              pair(i + 6)};
    }
}

template <class Gain>
astra_status launch_stage_rows(const Gpu &gpu, span in, Gain gain, const float *peaks,
                               const Staged &out, astra_error *error) {
    const bool along_lines = in.line_stride < in.column_stride;
    const int elements = out.units * TensorFormat::per_unit;
    const BlockGrid grid(ceil_div(along_lines ? elements : out.lines, ROWS_ACROSS),
                         ceil_div(along_lines ? out.lines : elements, ROWS_ALONG));
    return gpu.launch(stage_rows<Gain>, grid.blocks(ceil_div(in.slices, STACK_GROUP)), ROW_THREADS,
                      error, grid, in, along_lines, gain, peaks, out);
}
