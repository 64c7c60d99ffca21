#include "3d/coupled.cuh"
#include "half_scale.cuh"

namespace {

constexpr int STAGE_ROWS = 8;

// A Packer makes the word for an element from its value and the one before it.
struct FloatPacker {
    Weighing weighing;
    const view_rays *views;
    beam_shape beam;

    __device__ float pack(float, float value, int view, int column, int row) const {
        if (weighing == Weighing::none || value == 0)
            return value;
        const vec3 direction = ray_direction(&views[view], &beam, row, column);
        value *= ray_step_length(&beam, direction);
        return weighing == Weighing::lengths
                   ? value
                   : __int_as_float(__float_as_int(value) & ~3 | plane_kind_of(direction));
    }
};

struct PairPacker {
    const float *peak;

    __device__ float pack(float before, float value, int, int, int) const {
        const float scale = scale_for(*peak);
        return __uint_as_float(bits_of(__floats2half2_rn(before * scale, value * scale)));
    }
};

// A block turns 32 x 32 values of a plane through shared memory, and writes the zeros among them.
// Memory bandwidth is the bound.
template <class Packer>
__global__ __launch_bounds__(STAGE_ROWS *WARP) void stage_planes(BlockGrid grid, span in,
                                                                 padded out, Packer packer) {
    __shared__ float tile[WARP + 1][WARP + 1];
    const BlockGrid::Place block = grid.place();
    const int plane = block.group - BORDER, first_line = block.column * WARP - BORDER,
              first_element = block.row * WARP, lane = threadIdx.x % WARP;
#pragma unroll
    for (int k = 0; k <= WARP; k += STAGE_ROWS) {
        const int e = k + threadIdx.x / WARP, line = first_line + lane,
                  element = first_element + e - 1;
        const bool inside = unsigned(plane) < unsigned(out.planes) &&
                            unsigned(line) < unsigned(out.lines) &&
                            unsigned(element) < unsigned(out.elements);
        if (e <= WARP)
            tile[e][lane] = inside ? __ldg(span_at(&in, plane, line, element)) : 0;
    }
    __syncthreads();
    for (int l = threadIdx.x / WARP; l < WARP; l += STAGE_ROWS) {
        const int line = first_line + l, element = first_element + lane;
        if (line < out.lines + BORDER && element < out.line_stride)
            padded_line(&out, plane, line)[element] =
                packer.pack(tile[lane][l], tile[lane + 1][l], plane, line, element);
    }
}

} // namespace

astra_status CoupledProjector::reserve_staging(const bool (&kinds)[PLANE_KINDS],
                                               astra_error *error) {
    if (lender)
        staging.borrow(static_cast<const CoupledProjector *>(lender)->staging);
    int64_t floats = 0;
    if (plan->use & USE_BACK)
        floats = padded_floats(LINE_GAP, shape_in_planes(plan->sinogram, PLANES_ARE_ROWS));
    for (int kind = 0; kind < PLANE_KINDS; ++kind)
        if (kinds[kind] && plan->use & USE_FORWARD)
            floats = max64(floats, padded_floats(LINE_GAP, shape_in_planes(plan->volume, kind)));
    return staging.reserve(floats, *card, error);
}

template <class Packer>
astra_status CoupledProjector::stage_with(Packer packer, span from, padded &staged,
                                          astra_error *error) const {
    staged = padded_layout(staging.get(), LINE_GAP, span_shape(from));
    const BlockGrid grid(ceil_div(staged.line_stride, WARP),
                         ceil_div(staged.lines + 2 * BORDER, WARP));
    return card->launch(stage_planes<Packer>, grid.blocks(staged.planes + 2 * BORDER),
                        STAGE_ROWS * WARP, error, grid, from, staged, packer);
}

astra_status CoupledProjector::stage(span in, int kind, Weighing weighing, padded &staged,
                                     astra_error *error) const {
    return stage_with(FloatPacker{weighing, views.get(), plan->beam}, span_in_planes(in, kind),
                      staged, error);
}

astra_status CoupledProjector::stage_pairs(span in, const float *peak, padded &staged,
                                           astra_error *error) const {
    return stage_with(PairPacker{peak}, span_in_planes(in, PLANES_ARE_ROWS), staged, error);
}
