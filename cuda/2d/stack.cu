#include "2d/stack.cuh"

astra_status StackProjector::prepare(astra_error *error) {
    const int64_t view_count = plan->sinogram.lines;
    const parallel_maps &maps = plan->parallel;
    TRY(gain.upload(plan->gain, view_count * plan->gain_columns, *gpu, error));
    if (maps.back)
        TRY(back_maps.upload(maps.back, view_count, *gpu, error));
    if (maps.forward)
        TRY(forward_maps.upload(maps.forward, view_count, *gpu, error));

    const Gains gains = {gain.get(), int(plan->gain_columns)};
    const int *start = plan_forward_start(plan);
    for (int kind = 0; kind < UPRIGHT_KINDS; ++kind) {
        Pass &pass = passes[kind];
        pass = {start[kind + 1] - start[kind], int(plan->sinogram.columns), gains, plan->top_gain};
        pass.maps = maps.forward ? forward_maps.get() + start[kind] : nullptr;
        pass.sheets = plan->sheets ? sheets.get() + start[kind] : nullptr;
    }
    Pass &pass = passes[BACK_PASS];
    pass = {int(plan->volume.lines), int(plan->volume.columns), gains, plan->top_gain};
    pass.maps = back_maps.get();
    pass.tap_pairs = maps.tap_pairs;
    pass.views = views.get();
    pass.per_nearest_depth = 1 / plan->nearest_depth;
    return ASTRA_OK;
}

bool StackProjector::has_pass(int index) const {
    return passes[index].rows > 0;
}

astra_status StackProjector::project(span volume, const span_store &store, const astra_progress *,
                                     astra_error *error) {
    TRY(measure(volume, error));
    if (has_pass(PLANES_ARE_ROWS))
        TRY(gather(PLANES_ARE_ROWS, volume, store, error));
    if (has_pass(PLANES_ARE_COLUMNS))
        TRY(gather(PLANES_ARE_COLUMNS, span_transposed(volume), store, error));
    return ASTRA_OK;
}

astra_status StackProjector::project_back(span sinogram, const span_store &store,
                                          const astra_progress *, astra_error *error) {
    TRY(measure(sinogram, error));
    return gather(BACK_PASS, sinogram, store, error);
}
