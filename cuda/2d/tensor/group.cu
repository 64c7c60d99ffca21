#include "2d/tensor/group.cuh"

#include "2d/tensor/group_fan.cuh"
#include "2d/tensor/group_rays.cuh"

#include <stdlib.h>

namespace {
struct PlainGain {
    Gains gains;

    __device__ float operator()(int line, int element) const {
        return gains.values ? gains.at(line, element) : 1;
    }
};

// The time that a bundle takes, in steps of one row. Idle rows count, and so does copying the
// elements between two tiles that lie apart.
double bundle_time(const PassRays &rays, Bundle bundle, int planes) {
    constexpr double COPYING = 0.05;
    double steps = 0;
    for (int first = 0; first < bundle.rows; first += OCTET)
        steps = fmax(steps,
                     rays.typical_steps({bundle.first_row + first, min(bundle.rows - first, OCTET)},
                                        OCTET, planes));
    return round_up(bundle.rows, OCTET) *
           (steps + COPYING * rays.typical_steps(bundle, RayBlock::width(bundle), planes));
}

} // namespace

// Cuts the rows into the bundles that take the least time.
astra_status GroupPass::plan_bundles(const Gpu &gpu, const projection_plan &plan, int kind,
                                     double steps_to_beat, astra_error *error) {
    constexpr double QUICKER = 2; // than a single warp's step
    const PassRays rays = PassRays::of(plan, kind);
    const int all_rows = plan_forward_start(&plan)[kind + 1] - plan_forward_start(&plan)[kind],
              planes = int(shape_of_lines(plan, kind).lines);
    Bundle *planned = nullptr;
    ALLOCATE(planned, all_rows, error);
    double time_left = QUICKER * steps_to_beat;
    for (int row = 0; row < all_rows && time_left > 0; row += planned[bundle_count++].rows) {
        double least = INFINITY;
        planned[bundle_count] = {row, 1};
        for (int rows = min(BUNDLE_ROWS, all_rows - row); rows > 0; --rows)
            if (const double each = bundle_time(rays, {row, rows}, planes) / rows;
                each < least && rays_fit(rays, {row, rows}, planes))
                planned[bundle_count].rows = rows, least = each;
        time_left -= least * planned[bundle_count].rows;
    }
    accepted = time_left > 0;
    const astra_status status =
        accepted ? bundles.upload(planned, bundle_count, gpu, error) : ASTRA_OK;
    free(planned);
    return status;
}

astra_status GroupPass::prepare(const Gpu &gpu, const projection_plan &plan, int index,
                                double steps_to_beat, astra_error *error) {
    const bool is_fan = plan.family == FAMILY_FAN_STACK;
    const void *kernel = index != BACK_PASS ? reinterpret_cast<const void *>(multiply_rays)
                         : is_fan           ? reinterpret_cast<const void *>(multiply_fan)
                                            : reinterpret_cast<const void *>(multiply_voxels);
    cudaFuncAttributes code;
    CUDA_TRY(cudaFuncGetAttributes(&code, kernel));
    if (code.sharedSizeBytes == 0) // on other GPUs the kernels are empty
        return ASTRA_OK;
    TRY(allow_shared_bytes(kernel, GROUP_SHARED_BYTES, error));
    if (index != BACK_PASS)
        return plan_bundles(gpu, plan, index, steps_to_beat, error);
    if (is_fan)
        fan_scale = plan.model == MODEL_JOSEPH ? fan_scale_for(plan) : 0;
    accepted = is_fan ? fan_scale > 0
                      : std::all_of(plan.parallel.back, plan.parallel.back + plan.sinogram.lines,
                                    voxels_fit);
    return ASTRA_OK;
}

astra_status GroupPass::run(const Gpu &gpu, const Pass &pass, span in, const Staged &room,
                            const float *peaks, const span_store &store, astra_error *error) const {
    const BlockSize block = {GROUP_THREADS, GROUP_SHARED_BYTES};
    const int64_t groups = ceil_div(store.out.slices, STACK_GROUP);
    if (bundle_count > 0) {
        const BlockGrid grid(bundle_count, ceil_div(pass.columns, FEWEST_BLOCK_COLUMNS));
        TRY(launch_stage_rows(gpu, in, PlainGain{}, peaks, room, error));
        return gpu.launch(multiply_rays, grid.blocks(groups), block, error, pass, bundles.get(),
                          room, peaks, grid, store);
    }
    const BlockGrid grid(ceil_div(pass.rows, VOXEL_ROWS), ceil_div(pass.columns, VOXEL_COLUMNS));
    if (grid.blocks(groups) > INT32_MAX)
        return FAIL(error, ASTRA_UNSUPPORTED, "too large for one launch; use fewer slices at once");
    const int64_t blocks = min64(grid.blocks(groups), gpu.multiprocessors);
    if (fan_scale > 0) {
        TRY(launch_stage_rows(gpu, in, FanGain{pass.gains, pass.views, fan_scale}, peaks, room,
                              error));
        return gpu.launch(multiply_fan, blocks, block, error, pass, fan_scale, room, peaks, grid,
                          store);
    }
    TRY(launch_stage_rows(gpu, in, PlainGain{pass.gains}, peaks, room, error));
    return gpu.launch(multiply_voxels, blocks, block, error, pass, room, peaks, grid, store);
}
