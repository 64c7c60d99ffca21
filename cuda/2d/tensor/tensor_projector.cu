#include "2d/tensor/tensor_projector.cuh"

#include <stdlib.h>

astra_status TensorProjector::prepare(astra_error *error) {
    TRY(StagingProjector::prepare(error));
    for (int index = 0; index < PASSES; ++index) {
        if (!has_pass(index))
            continue;
        double steps = 0;
        if (index != BACK_PASS)
            TRY(prepare_bundles(index, steps, error));
        TRY(in_groups[index].prepare(*gpu, *plan, index, steps, error));
    }
    return peaks.prepare(*gpu, *plan, error);
}

astra_status TensorProjector::gather(int index, span in, const span_store &store,
                                     astra_error *error) {
    return in_groups[index].accepts() ? in_groups[index].run(*gpu, passes[index], in, layout(index),
                                                             peaks.get(), store, error)
                                      : launch(index, in, store, error);
}

// Cuts a pass's rows into the bundles with the narrowest windows, and adds up their rows' steps.
astra_status TensorProjector::prepare_bundles(int kind, double &steps, astra_error *error) {
    const int all_rows = passes[kind].rows;
    Bundle *planned = nullptr;
    ALLOCATE(planned, all_rows, error);
    int &count = bundle_count[kind];
    const auto steps_of = [&](Bundle bundle) {
        return PassRays::of(*plan, kind)
            .typical_steps(bundle, OCTET * RayTileShape::octets / bundle.rows,
                           int(shape_of_lines(*plan, kind).lines));
    };
    for (int row = 0; row < all_rows; row += planned[count++].rows) {
        Bundle &best = planned[count] = {row, 1};
        for (int rows = 2; rows <= RayTileShape::octets && row + rows <= all_rows; rows *= 2)
            if (steps_of({row, rows}) < steps_of(best))
                best = {row, rows};
        steps += best.rows * steps_of(best);
    }
    const astra_status status = bundles[kind].upload(planned, count, *gpu, error);
    free(planned);
    return status;
}
