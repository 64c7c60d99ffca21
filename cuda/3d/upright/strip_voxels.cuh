// FDK's backprojection by strips:
//
//     out[z][y][x] = sum over views of the patch, interpolated at the voxel's shadow, over depth^2
//
// A warp takes 8 x 4 columns of voxels, and a block 16 x 16.
#pragma once

#include "3d/local_form.cuh"
#include "3d/upright/strip_sweep.cuh"

constexpr int RUNS_SIDE = 16;

class VoxelRuns {
public:
    int x, y, z;    // the block's first voxel
    int2 own, last; // counted from that; the second is the last within the grid

    __device__ VoxelRuns(const view_rays *views, double per_nearest_depth, BlockGrid::Place block,
                         const span &volume)
        : x(block.column * RUNS_SIDE), y(block.row * RUNS_SIDE),
          z(block.group * RUN), last{min(RUNS_SIDE, int(volume.columns) - x) - 1,
                                     min(RUNS_SIDE, int(volume.lines) - y) - 1},
          views(views), per_nearest_depth(per_nearest_depth), slices(int(volume.slices) - z) {
        const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
        own = {warp % 2 * 8 + lane % 8, warp / 2 * 4 + lane / 8};
        // Voxels past the grid repeat its edge, as they might lie behind the source.
        kept = {float(min(own.x, last.x)), float(min(own.y, last.y))};
    }

    __device__ void begin(int first) {
        first_view = first;
    }

    __device__ StripPatch patch(const Strips &in, int i) const {
        const view_rays &rays = views[first_view + i];
        const vec3 middle = vec3_of(x, y, z + RUN / 2);
        const double depth = form_at(&rays.depth, middle), per_depth = 1 / depth;
        const int line = int(clamp_position(form_at(&rays.column, middle) * per_depth)),
                  element = int(clamp_position(form_at(&rays.row, middle) * per_depth));
        const auto local = [&](const form &f, double origin) {
            return local_form(
                vec3_scale(per_nearest_depth, vec3_step(f.slope, -origin, rays.depth.slope)),
                (form_at(&f, middle) - origin * depth) * per_nearest_depth);
        };
        const Shadow shadow = {local(rays.column, line), local(rays.row, element),
                               local(rays.depth, 0)};
        RunExtent extent;
#pragma unroll
        for (int corner = 0; corner < 4; ++corner)
            extent.add(shadow.at({float(corner & 1 ? last.x : 0), float(corner & 2 ? last.y : 0)}));
        const StripPatch patch = StripPatch::around(in, line, element, extent, slices);
        shadows()[i] = {local(rays.column, patch.first_strip * STRIP_LINES - 1),
                        local(rays.row, patch.first_element), shadow.depth};
        return patch;
    }

    __device__ RunPlace place(int i, const StripPatch &) const {
        return shadows()[i].at(kept);
    }

private:
    // Of the middles of a block's runs. Depth is 1 or more.
    struct Shadow {
        LocalForm column, row, depth;

        __device__ RunPlace at(float2 run) const {
            const float scale = quick_divide(1, depth.at(run.x, run.y));
            return {column.at(run.x, run.y) * scale, scale * scale, row.at(run.x, run.y) * scale,
                    row.z * scale};
        }
    };

    __device__ static Shadow *shadows() {
        __shared__ Shadow all[STRIP_BATCH];
        return all;
    }

    const view_rays *views;
    double per_nearest_depth;
    int slices; // from its first on
    float2 kept;
    int first_view;
};

template <int variant>
__global__ __launch_bounds__(STRIP_THREADS, 2) void interpolate_strips(BlockGrid grid, Strips in,
                                                                       const float *peak, int room,
                                                                       const view_rays *views,
                                                                       double per_nearest_depth,
                                                                       span_store store) {
    VoxelRuns runs(views, per_nearest_depth, grid.place(), store.out);
    RunSums sums = {};
    sweep_strips<variant>(sums, runs, in, room);
    const float gain = strip_unscale_for(*peak) * float(per_nearest_depth * per_nearest_depth);
    if (runs.own.x <= runs.last.x && runs.own.y <= runs.last.y)
        store_run(sums, store, runs.z, runs.y + runs.own.y, runs.x + runs.own.x,
                  [=](int) { return gain; });
}
