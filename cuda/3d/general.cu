// Any views. Going forward a thread follows one ray, with one bilinear sample a plane: from a
// border-mode layered texture, or from four plain loads in fp32. Each kind of plane has a pass, in
// which the rays of other kinds stand aside. The bound is the rate of those samples.
#include "3d/footprint.cuh"

namespace {
constexpr int TRACE_ROWS = 16, TRACE_COLUMNS = 8, TRACE_VIEWS = 2,
              TRACE_THREADS = TRACE_ROWS * TRACE_COLUMNS * TRACE_VIEWS;
constexpr double UPDATES_IN_A_PART = 5e10;

template <class Reader>
__global__ __launch_bounds__(TRACE_THREADS) void trace_rays(BlockGrid grid, Reader reader, int kind,
                                                            const view_rays *views, beam_shape beam,
                                                            span_store store) {
    const BlockGrid::Place block = grid.place();
    const int row = block.group * TRACE_ROWS + threadIdx.x % TRACE_ROWS,
              column = block.column * TRACE_COLUMNS + threadIdx.x / TRACE_ROWS % TRACE_COLUMNS,
              view = block.row * TRACE_VIEWS + threadIdx.x / (TRACE_ROWS * TRACE_COLUMNS);
    const view_rays *rays = &views[min(view, int(store.out.lines) - 1)];
    const vec3 direction = ray_direction(rays, &beam, row, column);
    const bool wanted = row < store.out.slices && view < store.out.lines &&
                        column < store.out.columns && plane_kind_of(direction) == kind;
    const ray_path path = ray_path_of(rays, &beam, row, column, kind);
    // A warp keeps to one plane at a time, so that its samples lie together.
    const int_range planes = range_of_warp(
        wanted ? ray_path_clip(path, reader.in.planes, reader.in.lines, reader.in.elements)
               : int_range{});
    if (wanted)
        store_put(&store, row, view, column,
                  reader.along(path, planes) * ray_step_length(&beam, direction));
}

class GeneralProjector : public CoupledProjector {
    bool textured() const {
        return kernel == ASTRA_KERNEL_TEXTURE;
    }

    astra_status prepare(astra_error *error) override {
        volume_layers =
            lender ? static_cast<const GeneralProjector *>(lender)->volume_layers : own_layers;
        for (int kind = 0; kind < PLANE_KINDS && !lender; ++kind)
            if (textured() && plan->has_planes[kind] && plan->use & USE_FORWARD)
                TRY(own_layers[kind].create(*gpu, shape_in_planes(plan->volume, kind), error));
        if (textured() && plan->model == MODEL_INTERPOLATING)
            TRY(view_layers.create(*gpu, shape_in_planes(plan->sinogram, PLANES_ARE_ROWS), error));
        return reserve_staging(plan->has_planes, 0, error);
    }

    template <class Reader>
    astra_status trace(Reader reader, int kind, const span_store &store,
                       const astra_progress *progress, astra_error *error) const {
        const span &out = store.out;
        const Parts parts = {
            BlockGrid(ceil_div(out.lines, TRACE_VIEWS), ceil_div(out.columns, TRACE_COLUMNS)),
            ceil_div(out.slices, TRACE_ROWS), TRACE_THREADS,
            updates_of(*plan) / 4 / UPDATES_IN_A_PART};
        return parts.launch(*gpu, trace_rays<Reader>, progress, error, reader, kind, views.get(),
                            plan->beam, store);
    }

    astra_status project(span volume, const span_store &store, const astra_progress *progress,
                         astra_error *error) override {
        const double passes = plan->has_planes[0] + plan->has_planes[1] + plan->has_planes[2];
        for (int kind = 0, done = 0; kind < PLANE_KINDS; done += plan->has_planes[kind++]) {
            if (!plan->has_planes[kind])
                continue;
            progress_stage part;
            const astra_progress *pass =
                progress_stage_init(&part, progress, done / passes, (done + 1) / passes);
            padded in;
            TRY(stage(volume, kind, Weighing::none, in, error));
            TextureReader layers;
            if (textured())
                TRY(volume_layers[kind].fill(*gpu, in, layers, error));
            TRY(textured() ? trace(layers, kind, store, pass, error)
                           : trace(PlainReader{in}, kind, store, pass, error));
        }
        return ASTRA_OK;
    }

    template <bool joseph, class Reader>
    astra_status gather(Reader reader, const span_store &store, const astra_progress *progress,
                        astra_error *error) const {
        const span &out = store.out;
        const Parts parts = {
            BlockGrid(ceil_div(out.lines, FOOTPRINT_Y), ceil_div(out.columns, FOOTPRINT_X)),
            ceil_div(out.slices, FOOTPRINT_Z), FOOTPRINT_THREADS,
            updates_of(*plan) / (joseph ? 1 : 4) / UPDATES_IN_A_PART};
        return parts.launch(*gpu, gather_footprints<Reader, joseph>, progress, error, reader,
                            views.get(), plan->beam, store);
    }

    // The exact adjoint weighs each ray on its own, so a texture's interpolation is of no use to
    // it.
    astra_status project_back(span sinogram, const span_store &store,
                              const astra_progress *progress, astra_error *error) override {
        const bool joseph = plan->model == MODEL_JOSEPH;
        padded in;
        TRY(stage(sinogram, PLANES_ARE_ROWS, joseph ? Weighing::lengths_and_kinds : Weighing::none,
                  in, error));
        if (joseph)
            return gather<true>(PlainReader{in}, store, progress, error);
        if (!textured())
            return gather<false>(PlainReader{in}, store, progress, error);
        TextureReader layers;
        TRY(view_layers.fill(*gpu, in, layers, error));
        return gather<false>(layers, store, progress, error);
    }

    Layers own_layers[PLANE_KINDS], view_layers;
    const Layers *volume_layers; // those, or the lender's
};

} // namespace

astra_status new_general_projector(GpuProjector **made, astra_error *error) {
    return create_object<GeneralProjector>(made, error);
}
