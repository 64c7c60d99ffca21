// Parallel-beam projection of 64 slices at a time on tensor cores, with fp16 operands and fp32
// sums. Positions are linear in the outputs, so a weight's distance is one multiply-add away.
//
// Each slice is scaled by a power of two before it is rounded to fp16. Tensor cores round their
// sums toward zero, so the sums restart every few thousand lines, and the runs are added in
// fp32. Warp groups serve compute capability 9.0, while a block's windows fit its shared
// memory; going forward, only if a count of their products says that they pay. Single warps
// take the rest.
#include "2d/tensor/tensor_projector.cuh"

namespace {
struct LinearTerms {
    using Terms = float4;

    __device__ static Terms idle_terms() {
        return {};
    }
};

struct VoxelTile : VoxelTileShape, LinearTerms {
    static constexpr int lines_ahead = 4;
    static constexpr float weight_scale = 1;

    const view_map *maps;
    int x, y;

    __device__ VoxelTile(const Pass &pass, int x, int y) : maps(pass.maps), x(x), y(y) {}

    __device__ Window<Terms> window(int view, const uint32_t *line, int elements) const {
        const view_map map = maps[view];
        const float s = map.sharpness, half_width = 1 / s;
        const float per_x = fixed_to_float(map.per_column), per_y = fixed_to_float(map.per_plane);
        const float along_x = (OCTET - 1) * per_x, along_y = (octets - 1) * per_y;
        const Extent extent(view_position(&map, x, y),
                            fminf(along_x, 0) + fminf(along_y, 0) - half_width,
                            fmaxf(along_x, 0) + fmaxf(along_y, 0) + half_width, elements);
        return extent.window(line, Terms{extent.anchor * s, per_x * s, per_y * s, s});
    }

    __device__ void add(OctetSums (&sums)[octets], const InputFragment &in, Terms terms,
                        int skipped) const {
        const float top =
            fmaf(lane_g(), terms.y, fmaf(-(2 * lane_t() + skipped), terms.w, terms.x));
#pragma unroll
        for (int row = 0; row < octets; ++row)
            sums[row].add(in, even_hats(row == 0 ? top : fmaf(row, terms.z, top), terms.w));
    }
};

struct RayTile : RayTileShape, LinearTerms {
    const view_map *maps;
    int_range lines;
    float own_offset[octets]; // from element 2t and an octet's first ray to the thread's ray

    __device__ RayTile(const Pass &pass, RayTileShape shape, const Staged &in)
        : RayTileShape(shape), maps(pass.maps), lines{in.lines, 0} {
        for (int octet = 0; octet < octets; ++octet) {
            const view_map &map = maps[row(octet)];
            own_offset[octet] = lane_g() * fixed_to_float(map.per_column) - 2 * lane_t();
            const int_range met =
                lines_met(map, column(octet), column(octet) + OCTET - 1, in.lines, in.elements);
            if (met.first < met.end)
                lines = {min(lines.first, met.first), max(lines.end, met.end)};
        }
    }

    __device__ static OutputLine output(const Pass &pass, int row) {
        return output_line<true>(pass, row);
    }

    __device__ Window<Terms> window(int plane, const uint32_t *line, int elements) const {
        const fixed anchor = view_position(&maps[row(0)], column(0), plane);
        float first_ray[octets], low = 0, high = 0;
#pragma unroll
        for (int octet = 0; octet < octets; ++octet) {
            const view_map &map = maps[row(octet)];
            first_ray[octet] = fixed_to_float(view_position(&map, column(octet), plane) - anchor);
            const float last_ray =
                fmaf(OCTET - 1, fixed_to_float(map.per_column), first_ray[octet]);
            low = fminf(low, fminf(first_ray[octet], last_ray));
            high = fmaxf(high, fmaxf(first_ray[octet], last_ray));
        }
        const Extent extent(anchor, low - 1, high + 1, elements);
        return extent.window(line,
                             Terms{extent.anchor, extent.anchor + first_ray[1],
                                   extent.anchor + first_ray[2], extent.anchor + first_ray[3]});
    }

    __device__ void add(OctetSums (&sums)[octets], const InputFragment &in, Terms terms,
                        int skipped) const {
        const float first_ray[] = {terms.x, terms.y, terms.z, terms.w};
#pragma unroll
        for (int octet = 0; octet < octets; ++octet)
            sums[octet].add(in, even_hats(first_ray[octet] + own_offset[octet] - skipped, 1));
    }
};

class ParallelTensorProjector : public TensorProjector {
    astra_status launch(int index, span in, const span_store &store, astra_error *error) override {
        return index == BACK_PASS ? launch_back<VoxelTile>(in, store, error)
                                  : launch_forward<RayTile>(index, in, store, error);
    }
};

} // namespace

astra_status new_tensor_projector(GpuProjector **made, astra_error *error) {
    return create_object<ParallelTensorProjector>(made, error);
}
