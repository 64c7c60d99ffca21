// Projection of 64 slices at a time on tensor cores, with fp16 operands and fp32 sums. This file
// says which outputs a warp takes in each direction; tensor_sweep.cuh does the sums.
#include "2d/tensor_sweep.cuh"
#include "quads.cuh"

#include <initializer_list>
#include <math.h>
#include <stdlib.h>

#ifndef X_BDOWN
#define X_BDOWN 2
#endif
#ifndef X_BACROSS
#define X_BACROSS 4
#endif
#ifndef X_BAHEAD
#define X_BAHEAD 2
#endif
#ifndef X_BBLOCKS
#define X_BBLOCKS 1
#endif
#ifndef X_FDOWN
#define X_FDOWN 4
#endif
#ifndef X_FACROSS
#define X_FACROSS 4
#endif
#ifndef X_FAHEAD
#define X_FAHEAD 2
#endif
#ifndef X_FBLOCKS
#define X_FBLOCKS 1
#endif

namespace {

// Going back, a warp takes 8 x 8 voxels. Their shadow is under 16 columns wide at every angle while
// a voxel is no larger than a pixel. The bound is the tensor cores, at 16 multiply-adds an update.
struct VoxelTile {
    static constexpr int octets = 8, down = X_BDOWN, across = X_BACROSS; // warps in a block

    const view_map *maps;
    int x, y;

    __device__ Window window(const Staged &in, int view) const {
        const view_map map = maps[view];
        const fixed corner = view_position(&map, x, y),
                    half_width = fixed(float(FIXED_ONE) / map.sharpness);
        const fixed along_x = (OCTET - 1) * map.per_column, along_y = (octets - 1) * map.per_plane;
        const Extent extent(corner + min64(along_x, 0) + min64(along_y, 0) - half_width,
                            corner + max64(along_x, 0) + max64(along_y, 0) + half_width,
                            in.elements);
        const float s = map.sharpness;
        return {{extent.offset(corner) * s, fixed_to_float(map.per_column) * s,
                 fixed_to_float(map.per_plane) * s, s},
                uint32_t(in.line_start(0, view) + extent.first / 2),
                extent.steps};
    }

    __device__ void add(TileSums<octets> &sums, const InputFragment &in, float4 terms,
                        int skipped) const {
        const float top =
            fmaf(lane_g(), terms.y, fmaf(-(2 * lane_t() + skipped), terms.w, terms.x));
        sums.add(
            in, [=](int row) { return row == 0 ? top : fmaf(row, terms.z, top); }, terms.w);
    }
};

__global__ __launch_bounds__(VoxelTile::down *VoxelTile::across *WARP,
                             X_BBLOCKS) void gather_voxels(Pass pass, Staged in, const float *peaks,
                                                           BlockGrid grid, span_store store) {
    __shared__ WindowRing rings[VoxelTile::down * VoxelTile::across];
    const BlockGrid::Place block = grid.place();
    const int warp = threadIdx.x / WARP;
    const VoxelTile tile = {
        pass.maps, (block.column * VoxelTile::across + warp % VoxelTile::across) * OCTET,
        (block.row * VoxelTile::down + warp / VoxelTile::across) * VoxelTile::octets};
    if (tile.x >= pass.columns || tile.y >= pass.rows)
        return;
    TileSums<VoxelTile::octets> sums;
    sweep<X_BAHEAD>(tile, in, block.group, {0, in.lines}, rings[warp], sums);
#pragma unroll
    for (int row = 0; row < VoxelTile::octets; ++row)
        if (tile.y + row < pass.rows && tile.x + lane_g() < pass.columns)
            sums.store(row, store, peaks, block.group, output_line<false>(pass, tile.y + row),
                       tile.x + lane_g());
}

// One, two or four neighbouring rows of a forward pass, whose rays run close together.
struct Bundle {
    int first_row, rows;
};

// Going forward, a warp takes four octets of rays from a bundle. In a dense scan they are the same
// columns of four views, which cross a plane within one window, so each load serves 32 rays. The
// bound is the L1 cache.
struct RayTile {
    static constexpr int octets = 4, down = X_FDOWN, across = X_FACROSS; // warps in a block

    const view_map *maps;
    Bundle bundle;
    int first_column;
    float own_offset[octets]; // from element 2t and an octet's first ray to the thread's ray

    __device__ RayTile(const view_map *maps, Bundle bundle, int place)
        : maps(maps), bundle(bundle), first_column(place * OCTET * octets / bundle.rows) {
        for (int octet = 0; octet < octets; ++octet)
            own_offset[octet] =
                lane_g() * fixed_to_float(maps[row(octet)].per_column) - 2 * lane_t();
    }

    __device__ int row(int octet) const {
        return bundle.first_row + (octet & (bundle.rows - 1));
    }

    __device__ int column(int octet) const {
        return first_column + (octet >> bundle.rows / 2) * OCTET;
    }

    __device__ LineRange lines(const Staged &in) const {
        LineRange all = {in.lines, 0};
        for (int octet = 0; octet < octets; ++octet) {
            const LineRange met = lines_met(maps[row(octet)], column(octet),
                                            column(octet) + OCTET - 1, in.lines, in.elements);
            if (met.first < met.end)
                all = {min(all.first, met.first), max(all.end, met.end)};
        }
        return all;
    }

    __device__ Window window(const Staged &in, int plane) const {
        fixed first_ray[octets], low = INT64_MAX, high = INT64_MIN;
#pragma unroll
        for (int octet = 0; octet < octets; ++octet) {
            const view_map &map = maps[row(octet)];
            first_ray[octet] = view_position(&map, column(octet), plane);
            const fixed last_ray = first_ray[octet] + (OCTET - 1) * map.per_column;
            low = min64(low, min64(first_ray[octet], last_ray));
            high = max64(high, max64(first_ray[octet], last_ray));
        }
        const Extent extent(low - fixed(FIXED_ONE), high + fixed(FIXED_ONE), in.elements);
        return {{extent.offset(first_ray[0]), extent.offset(first_ray[1]),
                 extent.offset(first_ray[2]), extent.offset(first_ray[3])},
                uint32_t(in.line_start(0, plane) + extent.first / 2),
                extent.steps};
    }

    __device__ void add(TileSums<octets> &sums, const InputFragment &in, float4 terms,
                        int skipped) const {
        const float first_ray[] = {terms.x, terms.y, terms.z, terms.w};
        sums.add(
            in, [&](int octet) { return first_ray[octet] + own_offset[octet] - skipped; }, 1);
    }
};

__global__ __launch_bounds__(RayTile::down *RayTile::across *WARP,
                             X_FBLOCKS) void gather_rays(Pass pass, const Bundle *bundles,
                                                         int bundle_count, Staged in,
                                                         const float *peaks, BlockGrid grid,
                                                         span_store store) {
    __shared__ WindowRing rings[RayTile::down * RayTile::across];
    const BlockGrid::Place block = grid.place();
    const int warp = threadIdx.x / WARP,
              bundle = block.row * RayTile::down + warp / RayTile::across;
    if (bundle >= bundle_count)
        return;
    const RayTile tile(pass.maps, bundles[bundle],
                       block.column * RayTile::across + warp % RayTile::across);
    if (tile.first_column >= pass.columns)
        return;
    TileSums<RayTile::octets> sums;
    sweep<X_FAHEAD>(tile, in, block.group, tile.lines(in), rings[warp], sums);
#pragma unroll
    for (int octet = 0; octet < RayTile::octets; ++octet)
        if (const int column = tile.column(octet) + lane_g(); column < pass.columns)
            sums.store(octet, store, peaks, block.group, output_line<true>(pass, tile.row(octet)),
                       column);
}

// About how many elements wide a bundle's window is: its own columns, plus how far its first and
// last views drift apart, which is taken at the middle column and a quarter of the way in.
double window_width(const view_map *maps, Bundle bundle, int columns, int planes) {
    const view_map *first = maps + bundle.first_row, *last = first + bundle.rows - 1;
    if ((first->per_column < 0) != (last->per_column < 0))
        return INFINITY;
    fixed drift = 0;
    for (const int plane : {planes / 4, planes - 1 - planes / 4})
        drift = max64(drift, llabs(view_position(first, columns / 2, plane) -
                                   view_position(last, columns / 2, plane)));
    return (drift + llabs(first->per_column) * (OCTET * RayTile::octets / bundle.rows - 1)) /
           FIXED_ONE;
}

// Cuts a pass's rows into the bundles with the narrowest windows, and returns their number.
int plan_bundles(const view_map *maps, const Pass &pass, int planes, Bundle *bundles) {
    int count = 0;
    for (int row = 0; row < pass.rows; row += bundles[count++].rows) {
        Bundle &best = bundles[count] = {row, 1};
        for (int rows = 2; rows <= RayTile::octets && row + rows <= pass.rows; rows *= 2)
            if (window_width(maps, {row, rows}, pass.columns, planes) <
                window_width(maps, best, pass.columns, planes))
                best = {row, rows};
    }
    return count;
}

__global__ __launch_bounds__(QUAD_THREADS) void round_to_half(QuadPlan plan, span x,
                                                              const float *peaks) {
    QuadWalk walk(plan);
    const QuadPlace place = walk.next();
    const float peak = peaks[place.slice];
    Quad quad = load_quad(x, place);
    for (float &value : quad.value)
        value = __half2float(__float2half_rn(value * scale_for(peak))) * unscale_for(peak);
    store_quad(x, place, quad);
}

class TensorProjector : public StagingProjector<TensorFormat> {
    astra_status prepare(astra_error *error) override {
        round = run_round;
        for (int index = 0; index < PASSES; ++index)
            if (has_pass(index) && layout(index).line_start(1, 0) > UINT32_MAX)
                return FAIL(error, ASTRA_OUT_OF_MEMORY,
                            "64 slices of this size need over a terabyte");
        TRY(StagingProjector::prepare(error));
        for (int kind = 0; kind < PLANE_KINDS; ++kind)
            if (has_pass(kind))
                TRY(prepare_bundles(kind, error));
        return peaks.reserve(plan->volume.slices, card->stream, error);
    }

    astra_status prepare_bundles(int kind, astra_error *error) {
        Bundle *planned = nullptr;
        ALLOCATE(planned, passes[kind].rows, error);
        bundle_count[kind] = plan_bundles(plan->forward + plan->forward_start[kind], passes[kind],
                                          int(input_shape(kind).lines), planned);
        const astra_status status =
            bundles[kind].upload(planned, bundle_count[kind], card->stream, error);
        free(planned);
        return status;
    }

    astra_status measure(span in, astra_error *error) override {
        const span to = {peaks.get(), in.slices, 1, 1, 1, 1, 1};
        const reduce_request request = {ASTRA_REDUCE_MAX_ABS, in, {}, in.slices, nullptr, to};
        return cuda_reduce(card, &request, error);
    }

    astra_status gather(int index, span in, const span_store &store, astra_error *error) override {
        TRY(stage(index, in, peaks.get(), error));
        const Pass &pass = passes[index];
        const int64_t groups = groups_of(in.slices);
        if (index == BACK_PASS) {
            const BlockGrid grid(ceil_div(pass.rows, VoxelTile::down * VoxelTile::octets),
                                 ceil_div(pass.columns, VoxelTile::across * OCTET));
            return card->launch(gather_voxels, grid.blocks(groups),
                                VoxelTile::down * VoxelTile::across * WARP, error, pass,
                                layout(index), peaks.get(), grid, store);
        }
        // The grid suits bundles of four views. Narrower ones leave its last columns idle.
        const BlockGrid grid(ceil_div(bundle_count[index], RayTile::down),
                             ceil_div(pass.columns, RayTile::across * OCTET));
        return card->launch(
            gather_rays, grid.blocks(groups), RayTile::down * RayTile::across * WARP, error, pass,
            bundles[index].get(), bundle_count[index], layout(index), peaks.get(), grid, store);
    }

    static astra_status run_round(projector *base, span volume, astra_error *error) {
        TensorProjector &self = *static_cast<TensorProjector *>(base);
        USE_CARD(*self.card);
        TRY(self.measure(volume, error));
        const QuadPlan quads(volume, 1);
        return self.card->launch(round_to_half, volume.slices * quads.chunks, QUAD_THREADS, error,
                                 quads, volume, self.peaks.get());
    }

    CardBuffer<float> peaks; // each slice's largest magnitude
    CardBuffer<Bundle> bundles[PLANE_KINDS];
    int bundle_count[PLANE_KINDS];
};

} // namespace

astra_status new_tensor_projector(StackProjector **made, astra_error *error) {
    return create_object<TensorProjector>(made, error);
}
