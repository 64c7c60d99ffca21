#include "3d/coupled.cuh"

namespace {

constexpr int STAGE_ROWS = 8;

// A block turns 32 x 32 values of a plane through shared memory, and writes the zeros among them.
// Memory bandwidth is the bound.
__global__ __launch_bounds__(STAGE_ROWS *WARP) void stage_planes(BlockGrid grid, span in,
                                                                 padded out, Weighing weighing,
                                                                 const view_rays *views,
                                                                 beam_shape beam) {
    __shared__ float tile[WARP][WARP + 1];
    const BlockGrid::Place block = grid.place();
    const int plane = block.group - BORDER, first_line = block.column * WARP - BORDER,
              first_element = block.row * WARP, lane = threadIdx.x % WARP;
    const auto inside = [&](int line, int element) {
        return unsigned(plane) < unsigned(out.planes) && unsigned(line) < unsigned(out.lines) &&
               element < out.elements;
    };
#pragma unroll
    for (int k = 0; k < WARP; k += STAGE_ROWS) {
        const int e = k + threadIdx.x / WARP, line = first_line + lane, element = first_element + e;
        tile[e][lane] = inside(line, element) ? __ldg(span_at(&in, plane, line, element)) : 0;
    }
    __syncthreads();
    for (int l = threadIdx.x / WARP; l < WARP; l += STAGE_ROWS) {
        const int line = first_line + l, element = first_element + lane;
        float value = tile[lane][l];
        if (weighing != Weighing::none && value != 0) {
            const vec3 direction = ray_direction(&views[plane], &beam, element, line);
            value *= ray_step_length(&beam, direction);
            if (weighing == Weighing::lengths_and_kinds)
                value = __int_as_float(__float_as_int(value) & ~3 | plane_kind_of(direction));
        }
        if (line < out.lines + BORDER && element < out.line_stride)
            padded_line(&out, plane, line)[element] = value;
    }
}

} // namespace

astra_status CoupledProjector::reserve_staging(const bool (&kinds)[PLANE_KINDS],
                                               astra_error *error) {
    int64_t floats = padded_floats(LINE_GAP, shape_in_planes(plan->sinogram, PLANES_ARE_ROWS));
    for (int kind = 0; kind < PLANE_KINDS; ++kind)
        if (kinds[kind])
            floats = max64(floats, padded_floats(LINE_GAP, shape_in_planes(plan->volume, kind)));
    return staging.reserve(floats, card->stream, error);
}

astra_status CoupledProjector::stage(span in, int kind, Weighing weighing, padded &staged,
                                     astra_error *error) const {
    const span from = span_in_planes(in, kind);
    staged = padded_layout(staging.get(), LINE_GAP, span_shape(from));
    const BlockGrid grid(ceil_div(staged.line_stride, WARP),
                         ceil_div(staged.lines + 2 * BORDER, WARP));
    return card->launch(stage_planes, grid.blocks(staged.planes + 2 * BORDER), STAGE_ROWS * WARP,
                        error, grid, from, staged, weighing, views.get(), plan->beam);
}
