// Upright views, without textures. geometry/rays/sheet.h says what they are. In fp16, strips
// and bricks take what they can, and the kernels that read straight from the L1 cache take the
// rest.
//
// A GPU filters four texels a cycle, but loads up to 32 words. So four plain loads beat one
// fetch, and are exact, and two loads of fp16 pairs are faster again. Threads plan many planes
// or views at once in double, and drop those that miss, which is cheap even on GPUs that are
// slow at it. Bricks need compute capability 8.0, and strips 9.0, for its bulk copies; both
// need room for two patches in shared memory, which is 99 KiB on consumer GPUs.
#include "3d/upright/brick.cuh"
#include "3d/upright/spread.cuh"
#include "3d/upright/strips.cuh"

namespace {
// Outputs for each thread. Long runs spread the cost of their weights further.
constexpr int LONG_RUN = 8, SHORT_RUN = 2;
constexpr double UPDATES_IN_A_PART = 2.5e11;

__global__ void turn_views(const view_rays *views, int count, double *fields) {
    const int view = blockIdx.x, field = threadIdx.x;
    fields[int64_t(field) * count + view] = reinterpret_cast<const double *>(views + view)[field];
}

class UprightProjector : public CoupledProjector {
    // Long runs do not pay if much of the last one would be idle, and cannot be used where their
    // positions would outgrow a float's fractions.
    bool takes_long_runs(int64_t outputs) const {
        return 2 * round_up(outputs, LONG_RUN * WARP) <= 3 * round_up(outputs, SHORT_RUN * WARP) &&
               plan->steepest <= 4;
    }

    int64_t runs_in(int64_t outputs) const {
        return ceil_div(outputs, (takes_long_runs(outputs) ? LONG_RUN : SHORT_RUN) * WARP);
    }

    bool in_pairs() const {
        return kernel == ASTRA_KERNEL_FP16;
    }

    astra_status prepare(astra_error *error) override {
        const int count = int(plan->sinogram.lines);
        const bool joseph = plan->model == MODEL_JOSEPH;
        if (in_pairs() && plan->use & USE_BACK)
            TRY(bricks.prepare(*gpu, *plan, error));
        if (in_pairs() && joseph && plan->use & USE_FORWARD)
            TRY(strips.prepare(*gpu, *plan, error));
        if (!joseph && !bricks.accepts()) {
            TRY(view_fields.reserve(int64_t(count) * ViewFields::FIELDS, *gpu, error));
            TRY(gpu->launch(turn_views, count, ViewFields::FIELDS, error, views.get(), count,
                            view_fields.get()));
        }
        TRY(peak.prepare(*gpu, *plan, error));
        return reserve_staging({joseph, false, false}, strips.staging_words(), error);
    }

    astra_status round_volume(span volume, astra_error *error) override {
        return in_pairs() ? peak.round(volume, error) : ASTRA_OK;
    }

    // Stages `data` for the kernel's Mixer, and calls `blend(staged, mixer)`.
    template <class Blend>
    astra_status with_mixer(span data, float top_weight, astra_error *error, Blend blend) {
        padded in;
        if (!in_pairs()) {
            TRY(stage(data, PLANES_ARE_ROWS, Weighing::none, in, error));
            return blend(in, FloatMixer{});
        }
        TRY(peak.measure(data, error));
        TRY(stage_pairs(data, peak.get(), Weighing::none, Pairing::elements, in, error));
        return blend(in, PairMixer{peak.get(), top_weight});
    }

    astra_status project(span volume, const span_store &store, const astra_progress *progress,
                         astra_error *error) override {
        if (strips.accepts()) {
            TRY(peak.measure(volume, error));
            return strips.run(volume, peak.get(), other_staging(), views.get(), sheets.get(), store,
                              progress, error);
        }
        const int64_t rows = store.out.slices;
        const int *start = plan->sheet_start;
        const double all = start[UPRIGHT_KINDS];
        return with_mixer(volume, 1, error, [&](const padded &in, auto mixer) {
            using Mixer = decltype(mixer);
            for (int kind = 0; kind < UPRIGHT_KINDS; ++kind) {
                const int count = start[kind + 1] - start[kind];
                const Parts parts = {BlockGrid(ceil_div(count, BLEND_ROWS),
                                               ceil_div(store.out.columns, BLEND_COLUMNS)),
                                     runs_in(rows), BLEND_WARPS * WARP, part_count() * count / all};
                progress_stage stage;
                TRY(parts.launch(
                    *gpu,
                    takes_long_runs(rows) ? blend_planes<LONG_RUN, Mixer>
                                          : blend_planes<SHORT_RUN, Mixer>,
                    progress_stage_init(&stage, progress, start[kind] / all, start[kind + 1] / all),
                    error, padded_as(in, kind), mixer, sheets.get() + start[kind], count,
                    views.get(), plan->beam, store));
            }
            return ASTRA_OK;
        });
    }

    astra_status project_back(span sinogram, const span_store &store,
                              const astra_progress *progress, astra_error *error) override {
        const bool joseph = plan->model == MODEL_JOSEPH;
        if (!bricks.accepts())
            return joseph ? spread(sinogram, store, progress, error)
                          : interpolate(sinogram, store, progress, error);
        padded in;
        TRY(peak.measure(sinogram, error));
        TRY(stage_pairs(sinogram, peak.get(), joseph ? Weighing::lengths : Weighing::none,
                        joseph ? Pairing::elements : Pairing::lines, in, error));
        return bricks.run(in, peak.get(), longest_step(), views.get(), sheets.get(), store,
                          progress, error);
    }

    astra_status interpolate(span sinogram, const span_store &store, const astra_progress *progress,
                             astra_error *error) {
        const span &out = store.out;
        const Parts parts = {
            BlockGrid(ceil_div(out.lines, BLEND_ROWS), ceil_div(out.columns, BLEND_COLUMNS)),
            runs_in(out.slices), BLEND_WARPS * WARP, part_count()};
        const float top_weight = float(pow(plan->nearest_depth, -2));
        return with_mixer(sinogram, top_weight, error, [&](const padded &in, auto mixer) {
            using Mixer = decltype(mixer);
            return parts.launch(*gpu,
                                takes_long_runs(out.slices) ? blend_views<LONG_RUN, Mixer>
                                                            : blend_views<SHORT_RUN, Mixer>,
                                progress, error, in, mixer,
                                ViewFields{view_fields.get(), in.planes}, store);
        });
    }

    // It is bound by its arithmetic, so it reads fp32 in either kernel.
    astra_status spread(span sinogram, const span_store &store, const astra_progress *progress,
                        astra_error *error) {
        const span &out = store.out;
        const Parts parts = {
            BlockGrid(ceil_div(out.lines, SPREAD_SIDE), ceil_div(out.columns, SPREAD_SIDE)),
            runs_in(out.slices), SPREAD_SIDE * WARP, part_count()};
        padded in;
        TRY(stage(sinogram, PLANES_ARE_ROWS, Weighing::lengths, in, error));
        return parts.launch(
            *gpu, takes_long_runs(out.slices) ? spread_views<LONG_RUN> : spread_views<SHORT_RUN>,
            progress, error, in, SheetKinds(sheets.get(), *plan), store);
    }

    double part_count() const {
        return updates_of(*plan) / UPDATES_IN_A_PART;
    }

    BrickProjector bricks;
    StripProjector strips;
    Peaks peak;
    GpuBuffer<double> view_fields;
};

} // namespace

astra_status new_upright_projector(GpuProjector **made, astra_error *error) {
    return create_object<UprightProjector>(made, error);
}
