// Fan-beam projection of 64 slices at a time on tensor cores. Each ray has a slope of its own, so a
// thread keeps a line's equation for each ray that it weighs.
#include "2d/tensor/tensor_projector.cuh"
#include "geometry/rays/fan_map.h"

namespace {
template <bool joseph>
struct VoxelTile : VoxelTileShape {
    static constexpr int lines_ahead = 2;
    // FBP's weights fall with the square of the depth. This keeps far ones clear of fp16's floor.
    static constexpr float weight_scale = joseph ? 1 : 1024;

    using Terms = fan_map; // measured from the window's first column

    const view_rays *views;
    double per_nearest_depth;
    int x, y;
    float last_i, last_j; // within the grid

    __device__ VoxelTile(const Pass &pass, int x, int y)
        : views(pass.views), per_nearest_depth(pass.per_nearest_depth), x(x), y(y),
          last_i(min(OCTET, pass.columns - x) - 1), last_j(min(OCTET, pass.rows - y) - 1) {}

    __device__ static Terms idle_terms() {
        return {0, 1, 1, 1, 0, 0, 0};
    }

    // A ray has weight where it passes within one voxel of an output, along x or along y.
    __device__ Window<Terms> window(int view, const uint32_t *line, int elements) const {
        fan_map map = fan_map_at(&views[view], per_nearest_depth, x, y);
        float low = INFINITY, high = -INFINITY;
#pragma unroll
        for (int point = 0; point < (joseph ? 8 : 4); ++point) {
            const float out_x = joseph && point < 4, out_y = joseph && point >= 4;
            const float column = fan_spot_of(&map, point & 1 ? last_i + out_x : -out_x,
                                             point & 2 ? last_j + out_y : -out_y, false)
                                     .column;
            low = fminf(low, column - !joseph);
            high = fmaxf(high, column + !joseph);
        }
        const Extent extent(fixed(map.column) << 32, low, high, elements);
        map.shadow = fmaf(extent.anchor, map.depth, map.shadow);
        map.shadow_per_x = fmaf(extent.anchor, map.depth_per_x, map.shadow_per_x);
        map.shadow_per_y = fmaf(extent.anchor, map.depth_per_y, map.shadow_per_y);
        return extent.window(line, map);
    }

    __device__ void add(OctetSums (&sums)[octets], const InputFragment &in, const Terms &map,
                        int skipped) const {
        const float shadow = fmaf(lane_g(), map.shadow_per_x, map.shadow),
                    depth = fmaf(lane_g(), map.depth_per_x, map.depth),
                    first = 2 * lane_t() + skipped;
        if (joseph)
            add_rays(sums, in, map, shadow, depth, first);
        else
            add_shadows(sums, in, map, shadow, depth, first);
    }

    __device__ static void add_rays(OctetSums (&sums)[octets], const InputFragment &in,
                                    const Terms &map, float shadow, float depth, float first) {
        float top[4], per_row[4];
#pragma unroll
        for (int e = 0; e < 4; ++e) {
            const float column = first + (e % 2 + e / 2 * 8),
                        scale = quick_divide(1, fan_steepness(&map, column));
            top[e] = (shadow - column * depth) * scale;
            per_row[e] = (map.shadow_per_y - column * map.depth_per_y) * scale;
        }
#pragma unroll
        for (int row = 0; row < octets; ++row) {
            const auto distance = [&](int e) {
                return row == 0 ? top[e] : fmaf(row, per_row[e], top[e]);
            };
            sums[row].add(in,
                          {hat_pair(distance(0), distance(1)), hat_pair(distance(2), distance(3))});
        }
    }

    __device__ static void add_shadows(OctetSums (&sums)[octets], const InputFragment &in,
                                       const Terms &map, float shadow, float depth, float first) {
#pragma unroll
        for (int row = 0; row < octets; ++row) {
            const float scale = quick_divide(1, fmaf(row, map.depth_per_y, depth));
            const uint2 hats =
                even_hats(fmaf(fmaf(row, map.shadow_per_y, shadow), scale, -first), 1);
            const half2 weight = __float2half2_rn(weight_scale * scale * scale);
            sums[row].add(in, {bits_of(__hmul2(pair_of(hats.x), weight)),
                               bits_of(__hmul2(pair_of(hats.y), weight))});
        }
    }
};

// Rays are kept in floats, as offsets from the tile's first, which change little from plane to
// plane.
struct RayTile : RayTileShape {
    using Terms = float2; // where that first ray is, and the plane counted from the middle one

    int_range lines;
    int middle_plane;
    fixed start, per_plane;    // of the first ray
    float2 own_offset[octets]; // from element 2t and that ray: at the middle plane, and its change
    float2 *edges;             // the same from that ray alone, for each octet's first and last

    __device__ RayTile(const Pass &pass, RayTileShape shape, const Staged &in)
        : RayTileShape(shape), lines{in.lines, 0}, middle_plane(in.lines / 2) {
        __shared__ float2 all_edges[down * across][2 * octets];
        edges = all_edges[threadIdx.x / WARP];
        const auto ray_at = [&](int octet, int g) {
            const sheet &fan = pass.sheets[row(octet)];
            return sheet_column_at(&fan, sheet_clamp(&fan, column(octet) + g)).line;
        };
        const track first = ray_at(0, 0);
        start = fixed_of(first.start);
        per_plane = fixed_of(first.per_plane);
#pragma unroll
        for (int octet = 0; octet < octets; ++octet) {
            const track ray = ray_at(octet, lane_g());
            const float2 offset = {
                float(track_at(ray, middle_plane) - track_at(first, middle_plane)),
                float(ray.per_plane - first.per_plane)};
            own_offset[octet] = {offset.x - 2 * lane_t(), offset.y};
            if (lane_t() == 0 && lane_g() % (OCTET - 1) == 0)
                edges[2 * octet + lane_g() / (OCTET - 1)] = offset;
            const int_range met = track_clip(ray, in.elements, {0, in.lines});
            if (output(pass, row(octet)).has(column(octet) + lane_g()) && met.first < met.end)
                lines = {min(lines.first, met.first), max(lines.end, met.end)};
        }
        lines = range_of_warp(lines);
        __syncwarp();
    }

    __device__ static Terms idle_terms() {
        return {};
    }

    __device__ static OutputLine output(const Pass &pass, int row) {
        return sheet_output(pass, pass.sheets[row]);
    }

    __device__ Window<Terms> window(int plane, const uint32_t *line, int elements) const {
        const float from_middle = plane - middle_plane;
        float low = 0, high = 0;
#pragma unroll
        for (int i = 1; i < 2 * octets; ++i) {
            const float offset = fmaf(from_middle, edges[i].y, edges[i].x);
            low = fminf(low, offset);
            high = fmaxf(high, offset);
        }
        const Extent extent(start + plane * per_plane, low - 1, high + 1, elements);
        return extent.window(line, Terms{extent.anchor, from_middle});
    }

    __device__ void add(OctetSums (&sums)[octets], const InputFragment &in, Terms terms,
                        int skipped) const {
#pragma unroll
        for (int octet = 0; octet < octets; ++octet) {
            const float offset = fmaf(terms.y, own_offset[octet].y, own_offset[octet].x);
            sums[octet].add(in, even_hats(offset + (terms.x - skipped), 1));
        }
    }
};

class FanTensorProjector : public TensorProjector {
    astra_status launch(int index, span in, const span_store &store, astra_error *error) override {
        if (index != BACK_PASS)
            return launch_forward<RayTile>(index, in, store, error);
        return plan->model == MODEL_JOSEPH ? launch_back<VoxelTile<true>>(in, store, error)
                                           : launch_back<VoxelTile<false>>(in, store, error);
    }
};

} // namespace

astra_status new_tensor_fan_projector(GpuProjector **made, astra_error *error) {
    return create_object<FanTensorProjector>(made, error);
}
