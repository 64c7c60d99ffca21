// Upright views, in fp32 and without textures. geometry/sheet.h says what they are.
#include "3d/spread.cuh"

namespace {

// Outputs for each thread. Long runs spread the cost of their weights further.
constexpr int LONG_RUN = 8, SHORT_RUN = 2;
constexpr double UPDATES_IN_A_PART = 2.5e11;

class UprightProjector : public CoupledProjector {
    // Not if much of the last would be idle, or if its positions would outgrow a float's fractions.
    bool takes_long_runs(int64_t outputs) const {
        return 2 * round_up(outputs, LONG_RUN * WARP) <= 3 * round_up(outputs, SHORT_RUN * WARP) &&
               plan->steepest <= 4;
    }

    int64_t runs_in(int64_t outputs) const {
        return ceil_div(outputs, (takes_long_runs(outputs) ? LONG_RUN : SHORT_RUN) * WARP);
    }

    astra_status prepare(astra_error *error) override {
        return reserve_staging({plan->model == MODEL_JOSEPH, false, false}, error);
    }

    astra_status project(span volume, const span_store &store, const astra_progress *progress,
                         astra_error *error) override {
        padded in;
        TRY(stage(volume, PLANES_ARE_ROWS, Weighing::none, in, error));
        const int64_t rows = store.out.slices;
        const int *start = plan->sheet_start;
        for (int kind = 0; kind < UPRIGHT_KINDS; ++kind) {
            const int count = start[kind + 1] - start[kind];
            const double all = start[UPRIGHT_KINDS];
            progress_stage part;
            TRY(launch_parts(
                takes_long_runs(rows) ? blend_planes<LONG_RUN> : blend_planes<SHORT_RUN>,
                BlockGrid(ceil_div(count, BLEND_ROWS), ceil_div(store.out.columns, BLEND_COLUMNS)),
                runs_in(rows), BLEND_WARPS * WARP, updates() * count / all, UPDATES_IN_A_PART,
                progress_between(&part, progress, start[kind] / all, start[kind + 1] / all), error,
                padded_as(in, kind), sheets.get() + start[kind], count, views.get(), plan->beam,
                store));
        }
        return ASTRA_OK;
    }

    astra_status project_back(span sinogram, const span_store &store,
                              const astra_progress *progress, astra_error *error) override {
        const bool joseph = plan->model == MODEL_JOSEPH,
                   long_runs = takes_long_runs(store.out.slices);
        padded in;
        TRY(stage(sinogram, PLANES_ARE_ROWS, joseph ? Weighing::lengths : Weighing::none, in,
                  error));
        const int64_t ny = store.out.lines, nx = store.out.columns,
                      runs = runs_in(store.out.slices);
        if (!joseph)
            return launch_parts(long_runs ? blend_views<LONG_RUN> : blend_views<SHORT_RUN>,
                                BlockGrid(ceil_div(ny, BLEND_ROWS), ceil_div(nx, BLEND_COLUMNS)),
                                runs, BLEND_WARPS * WARP, updates(), UPDATES_IN_A_PART, progress,
                                error, in, views.get(), store);
        const SheetKinds kinds = {sheets.get(), plan->sheet_start[1], plan->sheet_start[2]};
        return launch_parts(long_runs ? spread_views<LONG_RUN> : spread_views<SHORT_RUN>,
                            BlockGrid(ceil_div(ny, SPREAD_SIDE), ceil_div(nx, SPREAD_SIDE)), runs,
                            SPREAD_SIDE * WARP, updates(), UPDATES_IN_A_PART, progress, error, in,
                            kinds, store);
    }
};

} // namespace

astra_status new_upright_projector(CardProjector **made, astra_error *error) {
    return create_object<UprightProjector>(made, error);
}
