/* Projection of upright views: stages the input, and shares the tiles among the threads. */
#include "base/progress.h"
#include "cpu/projectors/projector.h"

static astra_status project_forward(projector *base, span volume, const span_store *store,
                                    const astra_progress *progress, astra_error *error) {
    const cpu_projector *self = (const cpu_projector *)base;
    const padded staged_volume = coupled_stage(self, volume, false);
    const int *start = self->plan->sheet_start;
    for (int kind = 0; kind < UPRIGHT_KINDS; ++kind) {
        const coupled_job job = {self, padded_as(staged_volume, kind), store, kind};
        const double all = start[UPRIGHT_KINDS];
        TRY(cpu_run_tasks(
            self->threads, tile_count(self, sheets_shape(self->plan, kind)), self->upright->project,
            &job, PROGRESS_BETWEEN(progress, start[kind] / all, start[kind + 1] / all), error));
    }
    return ASTRA_OK;
}

static astra_status project_back(projector *base, span sinogram, const span_store *store,
                                 const astra_progress *progress, astra_error *error) {
    const cpu_projector *self = (const cpu_projector *)base;
    const bool joseph = self->plan->model == MODEL_JOSEPH;
    const coupled_job job = {self, coupled_stage(self, sinogram, joseph), store};
    return cpu_run_tasks(self->threads, tile_count(self, self->plan->volume),
                         joseph ? self->upright->spread : self->upright->interpolate, &job,
                         progress, error);
}

astra_status upright_projector_init(cpu_projector *self, astra_error *error) {
    self->base.forward = project_forward;
    self->base.back = project_back;
    return coupled_allocate(self, error);
}
