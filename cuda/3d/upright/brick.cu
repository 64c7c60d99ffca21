#include "3d/upright/brick_adjoint.cuh"
#include "device/shadow_bounds.cuh"

namespace {
// Narrower hats would magnify the rounding of an 11-bit fraction.
constexpr double FEWEST_ROWS_TO_A_SLICE = 0.5;
// Beyond this, a patch is too large for any GPU.
constexpr double LONGEST_PATCH = 1024;

// The shared memory that the largest patch needs; zero columns if bricks cannot take this plan.
PatchRoom room_for(const projection_plan &plan, int slices) {
    double columns = 0, rows = 0, margin = 0;
    for (const view_rays *view = plan.views; view < plan.views + plan.sinogram.lines; ++view) {
        const ShadowBounds shadow(*view, plan.volume);
        const double rise = fabs(view->row.slope.z);
        if (shadow.least_depth <= 0 || rise < FEWEST_ROWS_TO_A_SLICE * shadow.most_depth)
            return {};
        margin = fmax(margin, ceil(rise / shadow.least_depth) + 1);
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
    // A warp reads four neighbouring columns. This spaces them evenly over the banks.
    constexpr int SPACING = WARP / 4;
    int stride = int(round_up(int(rows + 2 * margin) + 2 + COPIED_WORDS, COPIED_WORDS));
    while (stride % (2 * SPACING) != SPACING)
        stride += COPIED_WORDS;
    return {int(columns) + 3, stride, 0, int(margin)};
}

auto kernel_for(int slices) {
    return slices == TALL_OCTETS * OCTET ? spread_bricks<TALL_OCTETS> : spread_bricks<THIN_OCTETS>;
}

} // namespace

astra_status BrickProjector::prepare(const Gpu &on, const projection_plan &of, astra_error *error) {
    constexpr int TALL = TALL_OCTETS * OCTET, THIN = THIN_OCTETS * OCTET;
    constexpr double THIN_TIME = 0.4; // of a tall brick's
    gpu = &on;
    plan = &of;
    slices = THIN_TIME * ceil_div(of.volume.slices, THIN) < ceil_div(of.volume.slices, TALL) ? THIN
                                                                                             : TALL;
    room = on.capability >= 80 ? room_for(of, slices) : PatchRoom{};
    const int64_t slot_bytes = room.columns * room.stride * sizeof(uint32_t),
                  most = on.most_shared_bytes - sizeof(PatchBuffers);
    room.slots = MOST_SLOTS * slot_bytes <= most ? MOST_SLOTS : 2;
    const int64_t needed = max64(room.slots * slot_bytes, sizeof(Layer));
    if (room.columns == 0 || needed > most)
        return ASTRA_OK;
    TRY(allow_shared_bytes(kernel_for(slices), most, error));
    shared_bytes = needed;
    return ASTRA_OK;
}

astra_status BrickProjector::run(const padded &in, const float *peak, float top_length,
                                 const view_rays *views, const sheet *sheets,
                                 const span_store &store, const astra_progress *progress,
                                 astra_error *error) const {
    constexpr double UPDATES_IN_A_PART = 4e11;
    const BrickPass pass = {in, room, views, 1 / plan->nearest_depth, peak, top_length};
    const Parts parts = {
        BlockGrid(ceil_div(store.out.lines, BRICK_SIDE), ceil_div(store.out.columns, BRICK_SIDE)),
        ceil_div(store.out.slices, slices),
        {BRICK_THREADS, shared_bytes},
        updates_of(*plan) / UPDATES_IN_A_PART};
    return parts.launch(*gpu, kernel_for(slices), progress, error, pass, SheetKinds(sheets, *plan),
                        store);
}
