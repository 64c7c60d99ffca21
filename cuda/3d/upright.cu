// Upright views, without textures. geometry/sheet.h says what they are.
#include "3d/spread.cuh"

namespace {

// Outputs for each thread. Long runs spread the cost of their weights further.
constexpr int LONG_RUN = 8, SHORT_RUN = 2;
constexpr double UPDATES_IN_A_PART = 2.5e11;

__global__ void turn_views(const view_rays *views, int count, double *fields) {
    const int view = blockIdx.x, field = threadIdx.x;
    fields[int64_t(field) * count + view] = reinterpret_cast<const double *>(views + view)[field];
}

class UprightProjector : public CoupledProjector {
    // Not if much of the last would be idle, or if its positions would outgrow a float's fractions.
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
        if (plan->model == MODEL_INTERPOLATING) {
            TRY(view_fields.reserve(int64_t(count) * ViewFields::FIELDS, *card, error));
            TRY(card->launch(turn_views, count, ViewFields::FIELDS, error, views.get(), count,
                             view_fields.get()));
        }
        TRY(peak.prepare(*card, *plan, error));
        return reserve_staging({plan->model == MODEL_JOSEPH, false, false}, error);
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
        TRY(stage_pairs(data, peak.get(), in, error));
        return blend(in, PairMixer{peak.get(), top_weight});
    }

    astra_status project(span volume, const span_store &store, const astra_progress *progress,
                         astra_error *error) override {
        const int64_t rows = store.out.slices;
        const int *start = plan->sheet_start;
        const double all = start[UPRIGHT_KINDS];
        return with_mixer(volume, 1, error, [&](const padded &in, auto mixer) {
            using Mixer = decltype(mixer);
            for (int kind = 0; kind < UPRIGHT_KINDS; ++kind) {
                const int count = start[kind + 1] - start[kind];
                progress_stage part;
                TRY(launch_parts(
                    takes_long_runs(rows) ? blend_planes<LONG_RUN, Mixer>
                                          : blend_planes<SHORT_RUN, Mixer>,
                    BlockGrid(ceil_div(count, BLEND_ROWS),
                              ceil_div(store.out.columns, BLEND_COLUMNS)),
                    runs_in(rows), BLEND_WARPS * WARP, updates() * count / all, UPDATES_IN_A_PART,
                    progress_between(&part, progress, start[kind] / all, start[kind + 1] / all),
                    error, padded_as(in, kind), mixer, sheets.get() + start[kind], count,
                    views.get(), plan->beam, store));
            }
            return ASTRA_OK;
        });
    }

    astra_status project_back(span sinogram, const span_store &store,
                              const astra_progress *progress, astra_error *error) override {
        const bool long_runs = takes_long_runs(store.out.slices);
        const int64_t ny = store.out.lines, nx = store.out.columns,
                      runs = runs_in(store.out.slices);
        if (plan->model == MODEL_INTERPOLATING)
            return with_mixer(
                sinogram, float(pow(plan->nearest_depth, -2)), error,
                [&](const padded &in, auto mixer) {
                    using Mixer = decltype(mixer);
                    return launch_parts(
                        long_runs ? blend_views<LONG_RUN, Mixer> : blend_views<SHORT_RUN, Mixer>,
                        BlockGrid(ceil_div(ny, BLEND_ROWS), ceil_div(nx, BLEND_COLUMNS)), runs,
                        BLEND_WARPS * WARP, updates(), UPDATES_IN_A_PART, progress, error, in,
                        mixer, ViewFields{view_fields.get(), in.planes}, store);
                });
        // The adjoint is bound by its arithmetic, so it reads fp32 in either kernel.
        padded in;
        TRY(stage(sinogram, PLANES_ARE_ROWS, Weighing::lengths, in, error));
        const SheetKinds kinds = {sheets.get(), plan->sheet_start[1], plan->sheet_start[2]};
        return launch_parts(long_runs ? spread_views<LONG_RUN> : spread_views<SHORT_RUN>,
                            BlockGrid(ceil_div(ny, SPREAD_SIDE), ceil_div(nx, SPREAD_SIDE)), runs,
                            SPREAD_SIDE * WARP, updates(), UPDATES_IN_A_PART, progress, error, in,
                            kinds, store);
    }

    Peaks peak;
    CardBuffer<double> view_fields;
};

} // namespace

astra_status new_upright_projector(CardProjector **made, astra_error *error) {
    return create_object<UprightProjector>(made, error);
}
