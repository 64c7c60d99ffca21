#include "3d/upright/brick_adjoint.cuh"
#include "3d/upright/brick_fdk.cuh"
#include "device/shadow_bounds.cuh"

namespace {
// Narrower hats would magnify the rounding of an 11-bit fraction.
constexpr double FEWEST_ROWS_TO_A_SLICE = 0.5;
// Beyond this, a patch is too large for any GPU.
constexpr double LONGEST_PATCH = 1024;

// The shared memory that the largest patch needs; zero columns if bricks cannot take this plan.
PatchRoom room_for(const projection_plan &plan, int slices) {
    const bool joseph = plan.model == MODEL_JOSEPH;
    double columns = 0, rows = 0, margin = 0;
    for (const view_rays *view = plan.views; view < plan.views + plan.sinogram.lines; ++view) {
        const ShadowBounds shadow(*view, plan.volume);
        const double rise = fabs(view->row.slope.z);
        if (shadow.least_depth <= 0 ||
            (joseph && rise < FEWEST_ROWS_TO_A_SLICE * shadow.most_depth))
            return {};
        margin = fmax(margin, joseph ? ceil(rise / shadow.least_depth) + 1 : 1);
    }
    for (const view_rays *view = plan.views; view < plan.views + plan.sinogram.lines; ++view) {
        const ShadowBounds shadow(*view, plan.volume);
        columns = fmax(columns, shadow.length(view->column, BRICK_SIDE + 1, slices - 1, -3,
                                              plan.sinogram.columns + 2));
        rows = fmax(rows, shadow.length(view->row, BRICK_SIDE + 1, slices - 1, -3 - margin,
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

// A brick is traced whole if the rows meet any of it.
int slices_for(const projection_plan &plan) {
    constexpr int TALL = TALL_OCTETS * OCTET, THIN = THIN_OCTETS * OCTET;
    constexpr double THIN_TIME = 0.4; // of a tall brick's
    const ShadowBounds shadow(*plan.views, plan.volume);
    const double seen = plan.sinogram.slices * (shadow.least_depth + shadow.most_depth) / 2 /
                        fabs(plan.views->row.slope.z);
    const auto traced = [&](int slices) {
        return fmin(ceil_div(plan.volume.slices, slices), seen / slices + 1);
    };
    return THIN_TIME * traced(THIN) < traced(TALL) ? THIN : TALL;
}

auto adjoint_kernel(int slices) {
    return slices == TALL_OCTETS * OCTET ? spread_bricks<TALL_OCTETS> : spread_bricks<THIN_OCTETS>;
}

auto fdk_kernel(int slices) {
    return slices == TALL_OCTETS * OCTET ? interpolate_bricks<TALL_OCTETS>
                                         : interpolate_bricks<THIN_OCTETS>;
}

} // namespace

astra_status BrickProjector::prepare(const Gpu &on, const projection_plan &of, astra_error *error) {
    gpu = &on;
    plan = &of;
    slices = slices_for(of);
    room = on.capability >= 80 ? room_for(of, slices) : PatchRoom{};
    const int64_t slot_bytes = room.columns * room.stride * sizeof(uint32_t),
                  most = on.most_shared_bytes - sizeof(PatchBuffers);
    room.slots = MOST_SLOTS * slot_bytes <= most ? MOST_SLOTS : 2;
    const int64_t needed = max64(room.slots * slot_bytes, sizeof(Layer));
    if (room.columns == 0 || needed > most)
        return ASTRA_OK;
    TRY(of.model == MODEL_JOSEPH ? allow_shared_bytes(adjoint_kernel(slices), most, error)
                                 : allow_shared_bytes(fdk_kernel(slices), most, error));
    shared_bytes = needed;
    return ASTRA_OK;
}

astra_status BrickProjector::run(const padded &in, const float *peak, float top_length,
                                 const view_rays *views, const sheet *sheets,
                                 const span_store &store, const astra_progress *progress,
                                 astra_error *error) const {
    constexpr double UPDATES_IN_A_PART = 4e11;
    const bool joseph = plan->model == MODEL_JOSEPH;
    const float gain = joseph ? top_length : float(FRACTION_SCALE * pow(plan->nearest_depth, -2));
    const BrickPass pass = {in, room, views, 1 / plan->nearest_depth, peak, gain};
    const Parts parts = {
        BlockGrid(ceil_div(store.out.lines, BRICK_SIDE), ceil_div(store.out.columns, BRICK_SIDE)),
        ceil_div(store.out.slices, slices),
        {BRICK_THREADS, shared_bytes},
        updates_of(*plan) / UPDATES_IN_A_PART};
    return joseph ? parts.launch(*gpu, adjoint_kernel(slices), progress, error, pass,
                                 SheetKinds(sheets, *plan), store)
                  : parts.launch(*gpu, fdk_kernel(slices), progress, error, pass, store);
}
