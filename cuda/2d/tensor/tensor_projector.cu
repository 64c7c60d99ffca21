#include "2d/tensor/tensor_projector.cuh"

#include <initializer_list>
#include <stdlib.h>

astra_status TensorProjector::prepare(astra_error *error) {
    TRY(StagingProjector::prepare(error));
    for (int kind = 0; kind < UPRIGHT_KINDS; ++kind)
        if (has_pass(kind))
            TRY(prepare_bundles(kind, error));
    return peaks.prepare(*gpu, *plan, error);
}

// About how many products a line takes, for `across` columns of each of a bundle's rows. Their
// window also holds how far the first and last rows drift apart, which is taken a quarter of the
// way in from each end.
double TensorProjector::typical_steps(int kind, Bundle bundle, int across) const {
    const int first = plan_forward_start(plan)[kind] + bundle.first_row,
              last = first + bundle.rows - 1;
    const int planes = int(shape_of_lines(*plan, kind).lines);
    const int_range columns =
        plan->sheets ? plan->sheets[first].columns : int_range{0, passes[kind].columns};
    const int middle = (columns.first + columns.end) / 2;
    const auto spacing = [&](int row) {
        return ray_position(row, middle + 1, planes / 2) - ray_position(row, middle, planes / 2);
    };
    if ((spacing(first) < 0) != (spacing(last) < 0))
        return INFINITY;
    double drift = 0;
    for (const int plane : {planes / 4, planes - 1 - planes / 4})
        drift = fmax(drift,
                     fabs(ray_position(first, middle, plane) - ray_position(last, middle, plane)));
    const double width = drift + fabs(spacing(first)) * (across - 1) + 2;
    return width / STEP + 0.5;
}

// Cuts a pass's rows into the bundles with the narrowest windows.
astra_status TensorProjector::prepare_bundles(int kind, astra_error *error) {
    const int all_rows = passes[kind].rows;
    Bundle *planned = nullptr;
    ALLOCATE(planned, all_rows, error);
    int &count = bundle_count[kind];
    const auto steps_of = [&](Bundle bundle) {
        return typical_steps(kind, bundle, OCTET * RayTileShape::octets / bundle.rows);
    };
    for (int row = 0; row < all_rows; row += planned[count++].rows) {
        Bundle &best = planned[count] = {row, 1};
        for (int rows = 2; rows <= RayTileShape::octets && row + rows <= all_rows; rows *= 2)
            if (steps_of({row, rows}) < steps_of(best))
                best = {row, rows};
        bundled_steps[kind] += best.rows * steps_of(best);
    }
    const astra_status status = bundles[kind].upload(planned, count, *gpu, error);
    free(planned);
    return status;
}
