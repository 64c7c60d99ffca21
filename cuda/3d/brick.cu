#include "3d/brick_adjoint.cuh"
#include "3d/brick_fdk.cuh"

namespace {
// Narrower hats would magnify the rounding of an 11-bit fraction.
constexpr double FEWEST_ROWS_TO_A_SLICE = 0.5;
// Beyond this, a patch is too large for any GPU.
constexpr double LONGEST_PATCH = 1024;

// The range of a view's depths, up to a voxel outside the grid.
struct Depths {
    double least = INFINITY, most = 0;

    Depths(const view_rays &view, astra_shape volume) {
        for (int corner = 0; corner < 4; ++corner) {
            const double depth = form_at(&view.depth, vec3_of(corner & 1 ? volume.columns : -1,
                                                              corner & 2 ? volume.lines : -1, 0));
            least = fmin(least, depth);
            most = fmax(most, depth);
        }
    }
};

// Bounds the length of a grown brick's shadow, if that meets the stretch from `low` to `high`.
double longest_shadow(const form &shadow, const form &depth, double least_depth, double low,
                      double high) {
    const auto across = [&](double at) {
        const vec3 slope = vec3_step(shadow.slope, -at, depth.slope);
        return fabs(slope.x) + fabs(slope.y);
    };
    return ((BRICK_SIDE + 1) * fmax(across(low), across(high)) +
            (BRICK_SLICES - 1) * fabs(shadow.slope.z)) /
           least_depth;
}

// The shared memory that the largest patch needs; zero columns if bricks cannot take this plan.
PatchRoom room_for(const projection_plan &plan) {
    const bool joseph = plan.model == MODEL_JOSEPH;
    double columns = 0, rows = 0, margin = 0;
    for (const view_rays *view = plan.views; view < plan.views + plan.sinogram.lines; ++view) {
        const Depths depths(*view, plan.volume);
        const double rise = fabs(view->row.slope.z);
        if (depths.least <= 0 || (joseph && rise < FEWEST_ROWS_TO_A_SLICE * depths.most))
            return {};
        margin = fmax(margin, joseph ? ceil(rise / depths.least) + 1 : 1);
    }
    for (const view_rays *view = plan.views; view < plan.views + plan.sinogram.lines; ++view) {
        const double least = Depths(*view, plan.volume).least;
        columns = fmax(columns, longest_shadow(view->column, view->depth, least, -3,
                                               plan.sinogram.columns + 2));
        rows = fmax(rows, longest_shadow(view->row, view->depth, least, -3 - margin,
                                         plan.sinogram.slices + 2 + margin));
    }
    if (columns > LONGEST_PATCH || rows > LONGEST_PATCH)
        return {};
    // A warp reads up to four neighbouring columns, or three for FDK. This spaces them evenly over
    // the banks.
    const int spacing = joseph ? 8 : 12, words = int(rows + 2 * margin) + 2 + COPIED_WORDS;
    int stride = int(round_up(words, COPIED_WORDS));
    while (stride % WARP != spacing && stride % WARP != WARP - spacing)
        stride += COPIED_WORDS;
    return {int(columns) + 3, stride, 0, int(margin)};
}

} // namespace

astra_status BrickProjector::prepare(const Gpu &on, const projection_plan &of, astra_error *error) {
    gpu = &on;
    plan = &of;
    room = on.capability >= 80 ? room_for(of) : PatchRoom{};
    const int64_t slot_bytes = room.columns * room.stride * sizeof(uint32_t),
                  most = on.most_shared_bytes - sizeof(PatchBuffers);
    room.slots = MOST_SLOTS * slot_bytes <= most ? MOST_SLOTS : 2;
    const int64_t needed = max64(room.slots * slot_bytes, sizeof(Layer));
    if (room.columns == 0 || needed > most)
        return ASTRA_OK;
    TRY(of.model == MODEL_JOSEPH ? allow_shared_bytes(spread_bricks, most, error)
                                 : allow_shared_bytes(interpolate_bricks, most, error));
    shared_bytes = needed;
    return ASTRA_OK;
}

astra_status BrickProjector::run(const padded &in, const float *peak, float top_length,
                                 const view_rays *views, const sheet *sheets,
                                 const span_store &store, const astra_progress *progress,
                                 astra_error *error) const {
    constexpr double UPDATES_IN_A_PART = 4e11;
    const bool joseph = plan->model == MODEL_JOSEPH;
    const float gain =
        joseph ? top_length
               : float(FixedPointStepper::FRACTION_SCALE * pow(plan->nearest_depth, -2));
    const BrickPass pass = {in, room, views, 1 / plan->nearest_depth, peak, gain};
    const Parts parts = {
        BlockGrid(ceil_div(store.out.lines, BRICK_SIDE), ceil_div(store.out.columns, BRICK_SIDE)),
        ceil_div(store.out.slices, BRICK_SLICES),
        {BRICK_THREADS, shared_bytes},
        updates_of(*plan) / UPDATES_IN_A_PART};
    return joseph ? parts.launch(*gpu, spread_bricks, progress, error, pass,
                                 SheetKinds(sheets, *plan), store)
                  : parts.launch(*gpu, interpolate_bricks, progress, error, pass, store);
}
