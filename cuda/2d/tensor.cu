// Projection of 64 slices at a time on tensor cores, with fp16 operands and fp32 sums. This file
// says which outputs a warp takes in each direction; tensor_sweep.cuh does the sums.
#include "2d/tensor_sweep.cuh"
#include "quads.cuh"

#include <initializer_list>
#include <math.h>
#include <stdlib.h>

namespace {

// A block is `down` by `across` tiles, which share much of their input in the L1 cache. Those
// shapes, and how far ahead a warp loads, are the fastest of those timed on an H100.
template <class Tile>
constexpr int THREADS = Tile::down *Tile::across *WARP;

// Going back, a warp takes 8 x 8 voxels. Their shadow is under 16 columns wide at every angle while
// a voxel is no larger than a pixel. The tensor cores do 16 multiply-adds an update; the bound is
// how well two warps a scheduler can keep them fed.
struct VoxelTile {
    static constexpr int octets = OCTET, lines_ahead = 4;
    static constexpr int down = 1, across = 2, blocks_at_once = 4;

    const view_map *maps;
    int x, y;

    __device__ Window window(int view, const uint32_t *line, int elements) const {
        const view_map map = maps[view];
        const float s = map.sharpness, half_width = 1 / s;
        const float per_x = fixed_to_float(map.per_column), per_y = fixed_to_float(map.per_plane);
        const float along_x = (OCTET - 1) * per_x, along_y = (octets - 1) * per_y;
        const Extent extent(view_position(&map, x, y),
                            fminf(along_x, 0) + fminf(along_y, 0) - half_width,
                            fmaxf(along_x, 0) + fmaxf(along_y, 0) + half_width, elements);
        return extent.window(line, {extent.anchor * s, per_x * s, per_y * s, s});
    }

    __device__ void add(OctetSums (&sums)[octets], const InputFragment &in, float4 terms,
                        int skipped) const {
        const float top =
            fmaf(lane_g(), terms.y, fmaf(-(2 * lane_t() + skipped), terms.w, terms.x));
#pragma unroll
        for (int row = 0; row < octets; ++row)
            sums[row].add(in, row == 0 ? top : fmaf(row, terms.z, top), terms.w);
    }
};

__global__ __launch_bounds__(THREADS<VoxelTile>, VoxelTile::blocks_at_once) void gather_voxels(
    Pass pass, Staged in, const float *peaks, BlockGrid grid, span_store store) {
    __shared__ WindowRing rings[VoxelTile::down * VoxelTile::across];
    const BlockGrid::Place block = grid.place();
    const int warp = threadIdx.x / WARP;
    const VoxelTile tile = {pass.maps,
                            (block.column * VoxelTile::across + warp % VoxelTile::across) * OCTET,
                            (block.row * VoxelTile::down + warp / VoxelTile::across) * OCTET};
    if (tile.x >= pass.columns || tile.y >= pass.rows)
        return;
    Totals<OCTET> totals;
    sweep(tile, in, block.group, {0, in.lines}, rings[warp], totals);
#pragma unroll 1
    for (int row = 0; row < min(OCTET, pass.rows - tile.y); ++row)
        store_octet(totals.of[row], store, peaks, block.group,
                    output_line<false>(pass, tile.y + row), tile.x);
}

// One, two or four neighbouring rows of a forward pass, whose rays run close together.
struct Bundle {
    int first_row, rows;
};

// Going forward, a warp takes four octets of rays from a bundle. In a dense scan they are the same
// columns of four views, which cross a plane within one window, so each load serves 32 rays. The
// bound is the latency of those loads.
struct RayTile {
    static constexpr int octets = 4, lines_ahead = 2;

    static constexpr int down = 4, across = 4, blocks_at_once = 1;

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

    __device__ Window window(int plane, const uint32_t *line, int elements) const {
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
        return extent.window(line, {extent.anchor, extent.anchor + first_ray[1],
                                    extent.anchor + first_ray[2], extent.anchor + first_ray[3]});
    }

    __device__ void add(OctetSums (&sums)[octets], const InputFragment &in, float4 terms,
                        int skipped) const {
        const float first_ray[] = {terms.x, terms.y, terms.z, terms.w};
#pragma unroll
        for (int octet = 0; octet < octets; ++octet)
            sums[octet].add(in, first_ray[octet] + own_offset[octet] - skipped, 1);
    }
};

__global__ __launch_bounds__(THREADS<RayTile>, RayTile::blocks_at_once) void gather_rays(
    Pass pass, const Bundle *bundles, int bundle_count, Staged in, const float *peaks,
    BlockGrid grid, span_store store) {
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
    Totals<RayTile::octets> totals;
    sweep(tile, in, block.group, tile.lines(in), rings[warp], totals);
#pragma unroll 1
    for (int octet = 0; octet < RayTile::octets; ++octet)
        store_octet(totals.of[octet], store, peaks, block.group,
                    output_line<true>(pass, tile.row(octet)), tile.column(octet));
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
            const BlockGrid grid(ceil_div(pass.rows, VoxelTile::down * OCTET),
                                 ceil_div(pass.columns, VoxelTile::across * OCTET));
            return card->launch(gather_voxels, grid.blocks(groups), THREADS<VoxelTile>, error, pass,
                                layout(index), peaks.get(), grid, store);
        }
        // The grid suits bundles of four views. Narrower ones leave its last columns idle.
        const BlockGrid grid(ceil_div(bundle_count[index], RayTile::down),
                             ceil_div(pass.columns, RayTile::across * OCTET));
        return card->launch(gather_rays, grid.blocks(groups), THREADS<RayTile>, error, pass,
                            bundles[index].get(), bundle_count[index], layout(index), peaks.get(),
                            grid, store);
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
