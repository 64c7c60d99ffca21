#include "2d/tensor/group_rays.cuh"
#include "2d/tensor/group_voxels.cuh"

#include <stdlib.h>

// Declines if many tiles would be idle, as when the views are far apart.
astra_status GroupPass::plan_bundles(const Gpu &gpu, const projection_plan &plan, int kind,
                                     astra_error *error) {
    const view_map *maps = plan.parallel.forward + plan.parallel.forward_start[kind];
    const int all_rows = plan.parallel.forward_start[kind + 1] - plan.parallel.forward_start[kind],
              most = all_rows / (BUNDLE_ROWS - 2);
    const int planes = int(shape_of_lines(plan, kind).lines);
    if (most == 0)
        return ASTRA_OK;
    Bundle *planned = nullptr;
    ALLOCATE(planned, most, error);
    int row = 0;
    while (row < all_rows && bundle_count < most) {
        int rows = min(BUNDLE_ROWS, all_rows - row);
        while (rows > 0 && !rays_fit(maps + row, rows, int(plan.sinogram.columns), planes))
            --rows;
        planned[bundle_count++] = {row, rows};
        row += rows;
    }
    accepted = row == all_rows;
    const astra_status status =
        accepted ? bundles.upload(planned, bundle_count, gpu, error) : ASTRA_OK;
    free(planned);
    return status;
}

astra_status GroupPass::prepare(const Gpu &gpu, const projection_plan &plan, int index,
                                astra_error *error) {
    const void *kernel = index == BACK_PASS ? reinterpret_cast<const void *>(multiply_voxels)
                                            : reinterpret_cast<const void *>(multiply_rays);
    cudaFuncAttributes code;
    CUDA_TRY(cudaFuncGetAttributes(&code, kernel));
    if (code.sharedSizeBytes == 0) // on other GPUs the kernels are empty
        return ASTRA_OK;
    TRY(allow_shared_bytes(kernel, GROUP_SHARED_BYTES, error));
    if (index != BACK_PASS)
        return plan_bundles(gpu, plan, index, error);
    accepted = true;
    for (int64_t view = 0; view < plan.sinogram.lines; ++view)
        accepted &= voxels_fit(plan.parallel.back[view]);
    return ASTRA_OK;
}

astra_status GroupPass::launch(const Gpu &gpu, const Pass &pass, const Staged &in,
                               const float *peaks, const span_store &store,
                               astra_error *error) const {
    const BlockSize block = {GROUP_THREADS, GROUP_SHARED_BYTES};
    const int64_t groups = ceil_div(store.out.slices, RowFormat::lanes);
    if (bundle_count > 0) {
        const BlockGrid grid(bundle_count, ceil_div(pass.columns, BUNDLE_COLUMNS));
        return gpu.launch(multiply_rays, grid.blocks(groups), block, error, pass, bundles.get(), in,
                          peaks, grid, store);
    }
    const BlockGrid grid(ceil_div(pass.rows, VOXEL_ROWS), ceil_div(pass.columns, VOXEL_COLUMNS));
    return gpu.launch(multiply_voxels, grid.blocks(groups), block, error, pass, in, peaks, grid,
                      store);
}
