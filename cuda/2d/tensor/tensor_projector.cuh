// What the tensor kernels for parallel and fan beams share: their two kernels, each around a Tile
// that says which outputs a warp takes and how to weigh them, and the host's side. They take the
// passes that group.cuh declines.
#pragma once

#include "2d/tensor/group.cuh"
#include "2d/tensor/tensor_sweep.cuh"

// A block is `down` by `across` tiles, which share much of their input in the L1 cache. Those
// shapes, and how far ahead a warp loads, are the fastest of those timed on an H100.
template <class Tile>
constexpr int THREADS = Tile::down *Tile::across *WARP;

// Going back, a warp takes 8 x 8 voxels. Their shadow is under 16 columns wide at every angle while
// a voxel is no larger than a pixel. The tensor cores do 16 multiply-adds an update; the bound is
// how well two warps a scheduler can keep them fed.
struct VoxelTileShape {
    static constexpr int octets = OCTET, down = 1, across = 2, blocks_at_once = 4;
};

template <class Tile>
__global__ __launch_bounds__(THREADS<Tile>, Tile::blocks_at_once) void gather_voxels(
    Pass pass, Staged in, const float *peaks, BlockGrid grid, span_store store) {
    __shared__ WindowBuffers<Tile> rings[Tile::down * Tile::across];
    const BlockGrid::Place block = grid.place();
    const int warp = threadIdx.x / WARP,
              x = (block.column * Tile::across + warp % Tile::across) * OCTET,
              y = (block.row * Tile::down + warp / Tile::across) * OCTET;
    if (x >= pass.columns || y >= pass.rows)
        return;
    Totals<OCTET> totals;
    sweep(Tile(pass, x, y), in, block.group, {0, in.lines}, rings[warp], totals);
#pragma unroll 1
    for (int row = 0; row < min(OCTET, pass.rows - y); ++row)
        store_octet(totals.of[row], store, peaks, block.group, output_line<false>(pass, y + row),
                    x);
}

// Going forward, a warp takes four octets of rays from a bundle of one, two or four rows. In a
// dense scan they are the same columns of four views, which cross a plane within one window, so
// each load serves 32 rays. The bound is the latency of those loads.
struct RayTileShape {
    static constexpr int octets = 4, lines_ahead = 2;
    static constexpr int down = 4, across = 4, blocks_at_once = 1;

    Bundle bundle;
    int first_column;

    __device__ RayTileShape(Bundle bundle, int place)
        : bundle(bundle), first_column(place * OCTET * octets / bundle.rows) {}

    __device__ int row(int octet) const {
        return bundle.first_row + (octet & (bundle.rows - 1));
    }

    __device__ int column(int octet) const {
        return first_column + (octet >> bundle.rows / 2) * OCTET;
    }
};

template <class Tile>
__global__ __launch_bounds__(THREADS<Tile>, Tile::blocks_at_once) void gather_rays(
    Pass pass, const Bundle *bundles, int bundle_count, Staged in, const float *peaks,
    BlockGrid grid, span_store store) {
    __shared__ WindowBuffers<Tile> rings[Tile::down * Tile::across];
    const BlockGrid::Place block = grid.place();
    const int warp = threadIdx.x / WARP, bundle = block.row * Tile::down + warp / Tile::across;
    if (bundle >= bundle_count)
        return;
    const RayTileShape shape(bundles[bundle], block.column * Tile::across + warp % Tile::across);
    if (shape.first_column >= pass.columns)
        return;
    const Tile tile(pass, shape, in);
    Totals<Tile::octets> totals;
    sweep(tile, in, block.group, tile.lines, rings[warp], totals);
#pragma unroll 1
    for (int octet = 0; octet < Tile::octets; ++octet)
        store_octet(totals.of[octet], store, peaks, block.group,
                    Tile::output(pass, tile.row(octet)), tile.column(octet));
}

class TensorProjector : public StagingProjector<TensorFormat> {
protected:
    // By single warps.
    virtual astra_status launch(int index, span in, const span_store &store,
                                astra_error *error) = 0;

    template <class VoxelTile>
    astra_status launch_back(span in, const span_store &store, astra_error *error) {
        TRY(stage(BACK_PASS, in, peaks.get(), error));
        Pass pass = passes[BACK_PASS];
        pass.top_gain /= VoxelTile::weight_scale;
        const BlockGrid grid(ceil_div(pass.rows, VoxelTile::down * OCTET),
                             ceil_div(pass.columns, VoxelTile::across * OCTET));
        return gpu->launch(gather_voxels<VoxelTile>, grid.blocks(groups_of(in.slices)),
                           THREADS<VoxelTile>, error, pass, layout(BACK_PASS), peaks.get(), grid,
                           store);
    }

    template <class RayTile>
    astra_status launch_forward(int kind, span in, const span_store &store, astra_error *error) {
        TRY(stage(kind, in, peaks.get(), error));
        // The grid suits bundles of four views. Narrower ones leave its last columns idle.
        const BlockGrid grid(ceil_div(bundle_count[kind], RayTile::down),
                             ceil_div(passes[kind].columns, RayTile::across * OCTET));
        return gpu->launch(gather_rays<RayTile>, grid.blocks(groups_of(in.slices)),
                           THREADS<RayTile>, error, passes[kind], bundles[kind].get(),
                           bundle_count[kind], layout(kind), peaks.get(), grid, store);
    }

private:
    astra_status prepare(astra_error *error) override;
    astra_status gather(int index, span in, const span_store &store, astra_error *error) override;
    astra_status measure(span in, astra_error *error) override {
        return peaks.measure(in, error);
    }
    astra_status round_volume(span volume, astra_error *error) override {
        return peaks.round(volume, error);
    }
    astra_status prepare_bundles(int kind, double &steps, astra_error *error);

    Peaks peaks;
    GroupPass in_groups[PASSES];
    GpuBuffer<Bundle> bundles[UPRIGHT_KINDS];
    int bundle_count[UPRIGHT_KINDS];
};
