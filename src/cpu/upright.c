/* Projection of upright views. A thread keeps a tile of outputs in its L2 cache, and passes the
 * input over it one plane or one view at a time. */
#include "base/progress.h"
#include "cpu/projector.h"

/* So many planes or views go to each run in turn, while it is in the L1 cache. */
enum { TOGETHER = 4 };

static astra_shape sheets_shape(const projection_plan *plan, int kind) {
    return (astra_shape){plan->sinogram.slices,
                         plan->sheet_start[kind + 1] - plan->sheet_start[kind],
                         plan->sinogram.columns};
}

/* Those of a tile's columns that a sheet has. */
static int_range columns_of(const sheet *s, const run_tile *t) {
    return (int_range){(int)max64(s->columns.first - t->first_column, 0),
                       (int)min64(s->columns.end - t->first_column, t->columns)};
}

static int_range group_at(const coupled_job *job, int first) {
    return (int_range){first, (int)min64(first + TOGETHER, job->in.planes)};
}

static void store_rays(const coupled_job *job, const run_tile *t, const sheet *s, int line) {
    const projection_plan *plan = job->self->plan;
    const int_range columns = columns_of(s, t);
    for (int k = 0; k < t->slices; ++k)
        for (int i = columns.first; i < columns.end; ++i) {
            const int row = t->first_slice + k, column = t->first_column + i;
            const vec3 direction = ray_direction(&plan->views[s->view], &plan->beam, row, column);
            store_put(job->store, row, s->view, column,
                      tile_run(t, line, i)[k] * ray_step_length(&plan->beam, direction));
        }
}

static void project_tile(const void *work, int64_t index, int thread) {
    const coupled_job *job = work;
    const projection_plan *plan = job->self->plan;
    const run_tile t = tile_begin(job->self, sheets_shape(plan, job->kind), index, thread);
    const sheet *sheets = plan->sheets + plan->sheet_start[job->kind] + t.first_line;
    sheet_column rays[TILE_SIDE][TILE_SIDE];
    for (int j = 0; j < t.lines; ++j)
        for (int i = 0; i < TILE_SIDE; ++i)
            rays[j][i] = sheet_column_at(&sheets[j], sheet_clamp(&sheets[j], t.first_column + i));
    for (int first = 0; first < job->in.planes; first += TOGETHER)
        for (int j = 0; j < t.lines; ++j) {
            const int_range columns = columns_of(&sheets[j], &t);
            for (int i = columns.first; i < columns.end; ++i) {
                blend how[TOGETHER];
                for (int k = 0; k < TOGETHER; ++k)
                    how[k] = blend_of_plane(&sheets[j], &rays[j][i], first + k);
                job->self->lines->blend(tile_run(&t, j, i), t.first_slice, t.slices, &job->in,
                                        group_at(job, first), how);
            }
        }
    for (int j = 0; j < t.lines; ++j)
        store_rays(job, &t, &sheets[j], j);
}

static astra_status project_forward(projector *base, span volume, const span_store *store,
                                    const astra_progress *progress, astra_error *error) {
    const cpu_projector *self = (const cpu_projector *)base;
    const padded staged_volume = coupled_stage(self, volume, false);
    const int *start = self->plan->sheet_start;
    for (int kind = 0; kind < UPRIGHT_KINDS; ++kind) {
        const coupled_job job = {self, padded_as(staged_volume, kind), store, kind};
        const double all = start[UPRIGHT_KINDS];
        progress_stage stage;
        TRY(cpu_run_tasks(
            self->threads, tile_count(sheets_shape(self->plan, kind)), project_tile, &job,
            progress_between(&stage, progress, start[kind] / all, start[kind + 1] / all), error));
    }
    return ASTRA_OK;
}

/* Adds a sheet to plane `p` of a tile. */
static void spread_sheet(const coupled_job *job, const run_tile *t, const sheet *s, bool along_rows,
                         int p) {
    const int plane = (along_rows ? t->first_line : t->first_column) + p,
              first_line = along_rows ? t->first_column : t->first_line,
              lines = along_rows ? t->columns : t->lines;
    const int_range met = sheet_columns_between(s, plane, first_line - 1, first_line + lines);
    for (int column = met.first; column < met.end; ++column) {
        const sheet_column rays = sheet_column_at(s, column);
        const blend how = blend_of_plane(s, &rays, plane);
        const int line = how.line - first_line;
        if (line < -1 || line >= lines)
            continue; /* by a rounding error, and with no weight */
        job->self->lines->spread(along_rows ? tile_run(t, p, line) : tile_run(t, line, p),
                                 along_rows ? tile_run(t, p, line + 1) : tile_run(t, line + 1, p),
                                 t->first_slice, t->slices, padded_line(&job->in, s->view, column),
                                 job->in.elements, &how);
    }
}

static void spread_tile(const void *work, int64_t index, int thread) {
    const coupled_job *job = work;
    const projection_plan *plan = job->self->plan;
    const run_tile t = tile_begin(job->self, plan->volume, index, thread);
    for (int kind = 0; kind < UPRIGHT_KINDS; ++kind) {
        const bool along_rows = kind == PLANES_ARE_ROWS;
        const int end = plan->sheet_start[kind + 1];
        for (int first = plan->sheet_start[kind]; first < end; first += TOGETHER)
            for (int p = 0; p < (along_rows ? t.lines : t.columns); ++p)
                for (int i = first; i < min64(first + TOGETHER, end); ++i)
                    spread_sheet(job, &t, &plan->sheets[i], along_rows, p);
    }
    tile_store_voxels(&t, job->store);
}

static void interpolate_tile(const void *work, int64_t index, int thread) {
    const coupled_job *job = work;
    const projection_plan *plan = job->self->plan;
    const run_tile t = tile_begin(job->self, plan->volume, index, thread);
    for (int first = 0; first < job->in.planes; first += TOGETHER) {
        const int_range views = group_at(job, first);
        for (int j = 0; j < t.lines; ++j)
            for (int i = 0; i < t.columns; ++i) {
                blend how[TOGETHER];
                for (int view = first; view < views.end; ++view)
                    how[view - first] =
                        blend_of_view(&plan->views[view], t.first_column + i, t.first_line + j);
                job->self->lines->blend(tile_run(&t, j, i), t.first_slice, t.slices, &job->in,
                                        views, how);
            }
    }
    tile_store_voxels(&t, job->store);
}

static astra_status project_back(projector *base, span sinogram, const span_store *store,
                                 const astra_progress *progress, astra_error *error) {
    const cpu_projector *self = (const cpu_projector *)base;
    const bool joseph = self->plan->model == MODEL_JOSEPH;
    const coupled_job job = {self, coupled_stage(self, sinogram, joseph), store};
    return cpu_run_tasks(self->threads, tile_count(self->plan->volume),
                         joseph ? spread_tile : interpolate_tile, &job, progress, error);
}

astra_status upright_projector_init(cpu_projector *self, astra_error *error) {
    self->base.forward = project_forward;
    self->base.back = project_back;
    return coupled_allocate(self, error);
}
