#include "3d/coupled.cuh"

#include "device/half_scale.cuh"

namespace {
constexpr int STAGE_ROWS = 4;

// A Packer weighs each value, and then makes an element's word from it and the one before.
struct FloatPacker {
    static constexpr Pairing pairing = Pairing::elements;

    Weighing weighing;
    const view_rays *views;
    beam_shape beam;

    __device__ float weigh(float value, int view, int column, int row) const {
        if (value == 0)
            return value;
        const vec3 direction = ray_direction(&views[view], &beam, row, column);
        value *= ray_step_length(&beam, direction);
        return weighing == Weighing::lengths
                   ? value
                   : __int_as_float(__float_as_int(value) & ~3 | plane_kind_of(direction));
    }

    __device__ float pack(float, float value) const {
        return value;
    }
};

template <Pairing along>
struct PairPacker : FloatPacker {
    static constexpr Pairing pairing = along;

    const float *peak;

    __device__ float pack(float before, float value) const {
        const float scale = scale_for(__ldg(peak));
        return __uint_as_float(bits_of(__floats2half2_rn(before * scale, value * scale)));
    }
};

// A tile also reads the line or the element before it, which its first pairs need.
template <class Packer>
struct StageTile {
    static constexpr int line_back = Packer::pairing == Pairing::lines,
                         element_back = 1 - line_back;
    static constexpr int lines = WARP - line_back; // that it writes
};

// A block turns 32 x 32 values of a plane through shared memory, and writes the zeros among them.
// Memory bandwidth is the bound.
template <class Packer>
__global__ __launch_bounds__(STAGE_ROWS *WARP) void stage_planes(BlockGrid grid, span in,
                                                                 padded out, Packer packer) {
    using Tile = StageTile<Packer>;
    constexpr int READ_ROWS = WARP + Tile::element_back;
    __shared__ float tile[READ_ROWS][WARP + 1];
    const BlockGrid::Place block = grid.place();
    const int plane = block.group - BORDER, first_line = block.column * Tile::lines - BORDER,
              first_element = block.row * WARP, lane = threadIdx.x % WARP;
    const int own_line = first_line + lane - Tile::line_back;
    const bool has_line =
        unsigned(plane) < unsigned(out.planes) && unsigned(own_line) < unsigned(out.lines);
    const int warp = threadIdx.x / WARP, own_element = first_element + warp - Tile::element_back;
    const float *from = span_at(&in, plane, own_line, own_element);
#pragma unroll
    for (int k = 0; k < READ_ROWS; k += STAGE_ROWS, from += STAGE_ROWS * in.column_stride)
        if (k + warp < READ_ROWS)
            tile[k + warp][lane] =
                has_line && unsigned(own_element + k) < unsigned(out.elements) ? __ldg(from) : 0;
    if (packer.weighing != Weighing::none)
#pragma unroll 1
        for (int e = warp; e < READ_ROWS; e += STAGE_ROWS)
            tile[e][lane] = packer.weigh(tile[e][lane], plane, own_line,
                                         first_element + e - Tile::element_back);
    __syncthreads();
    if (first_element + lane >= out.line_stride)
        return;
    float *to = padded_line(&out, plane, first_line + warp) + first_element + lane;
#pragma unroll
    for (int k = 0; k < WARP; k += STAGE_ROWS, to += STAGE_ROWS * out.line_stride)
        if (const int l = k + warp; l < min(Tile::lines, out.lines + BORDER - first_line))
            *to = packer.pack(tile[lane][l], tile[lane + Tile::element_back][l + Tile::line_back]);
}

} // namespace

astra_status CoupledProjector::reserve_staging(const bool (&kinds)[PLANE_KINDS],
                                               int64_t other_floats, astra_error *error) {
    if (lender)
        staging.borrow(static_cast<const CoupledProjector *>(lender)->staging);
    int64_t floats = 0;
    if (plan->use & USE_BACK)
        floats = padded_floats(GPU_LINE_GAP, shape_in_planes(plan->sinogram, PLANES_ARE_ROWS));
    for (int kind = 0; kind < PLANE_KINDS; ++kind)
        if (kinds[kind] && plan->use & USE_FORWARD)
            floats =
                max64(floats, padded_floats(GPU_LINE_GAP, shape_in_planes(plan->volume, kind)));
    return staging.reserve(max64(floats, GPU_LINE_GAP + other_floats), *gpu, error);
}

template <class Packer>
astra_status CoupledProjector::stage_with(Packer packer, span from, padded &staged,
                                          astra_error *error) const {
    staged = padded_layout(staging.get(), GPU_LINE_GAP, span_shape(from));
    const BlockGrid grid(ceil_div(staged.line_stride, WARP),
                         ceil_div(staged.lines + 2 * BORDER, StageTile<Packer>::lines));
    return gpu->launch(stage_planes<Packer>, grid.blocks(staged.planes + 2 * BORDER),
                       STAGE_ROWS * WARP, error, grid, from, staged, packer);
}

astra_status CoupledProjector::stage(span in, int kind, Weighing weighing, padded &staged,
                                     astra_error *error) const {
    return stage_with(FloatPacker{weighing, views.get(), plan->beam}, span_in_planes(in, kind),
                      staged, error);
}

astra_status CoupledProjector::stage_pairs(span in, const float *peak, Weighing weighing,
                                           Pairing pairing, padded &staged,
                                           astra_error *error) const {
    beam_shape beam = plan->beam;
    for (float &side : beam.voxel)
        side /= longest_step();
    const FloatPacker floats = {weighing, views.get(), beam};
    const span upright = span_in_planes(in, PLANES_ARE_ROWS);
    return pairing == Pairing::lines
               ? stage_with(PairPacker<Pairing::lines>{floats, peak}, upright, staged, error)
               : stage_with(PairPacker<Pairing::elements>{floats, peak}, upright, staged, error);
}
