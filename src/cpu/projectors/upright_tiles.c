/* The kernels for upright views, compiled once for each instruction set. A thread keeps a tile of
 * outputs in its L2 cache, and passes the input over it a few planes or views at a time. */
#include "cpu/projectors/lines.h"

/* So many planes or views go to each run in turn, while it is in the L1 cache. */
enum { TOGETHER = 4 };

/* Adds the planes from `first` to some runs of one line of a tile. */
static void blend_planes(const run_tile *t, int line, int_range columns, const padded *in,
                         int first, const passes planned[TOGETHER]) {
    const int planes = (int)min64(TOGETHER, in->planes - first);
    for (int i = columns.first; i < columns.end; ++i)
        for (int k = 0; k < planes; ++k)
            add_blend(tile_run(t, line, i), in, first + k, &planned[k], i);
}

/* Those of a tile's columns that a sheet has. */
static int_range columns_of(const sheet *s, const run_tile *t) {
    return (int_range){(int)max64(s->columns.first - t->first_column, 0),
                       (int)min64(s->columns.end - t->first_column, t->columns)};
}

static void store_rays(const coupled_job *job, const run_tile *t, const sheet *s, int line) {
    const projection_plan *plan = job->self->plan;
    const int_range columns = columns_of(s, t);
    for (int i = columns.first; i < columns.end; ++i)
        coupled_weigh(plan, s->view, t->first_column + i, t->first_slice, t->slices,
                      tile_run(t, line, i));
    for (int k = 0; k < t->slices; ++k)
        for (int i = columns.first; i < columns.end; ++i)
            store_put(job->store, t->first_slice + k, s->view, t->first_column + i,
                      tile_run(t, line, i)[k]);
}

static void project_tile(const void *work, int64_t index, int thread) {
    const coupled_job *job = work;
    const projection_plan *plan = job->self->plan;
    const padded in = job->in;
    const run_tile t = tile_begin(job->self, sheets_shape(plan, job->kind), index, thread);
    const sheet *sheets = plan->sheets + plan->sheet_start[job->kind] + t.first_line;
    sheet_column rays[TILE_SIDE][TILE_SIDE];
    for (int j = 0; j < t.lines; ++j)
        for (int i = 0; i < TILE_SIDE; ++i)
            rays[j][i] = sheet_column_at(&sheets[j], sheet_clamp(&sheets[j], t.first_column + i));
    for (int first = 0; first < in.planes; first += TOGETHER)
        for (int j = 0; j < t.lines; ++j) {
            passes planned[TOGETHER];
            for (int k = 0; k < TOGETHER; ++k)
                for (int i = 0; i < TILE_SIDE; ++i)
                    plan_blend(&planned[k], i, blend_of_plane(&sheets[j], &rays[j][i], first + k),
                               &t, in.elements);
            blend_planes(&t, j, columns_of(&sheets[j], &t), &in, first, planned);
        }
    for (int j = 0; j < t.lines; ++j)
        store_rays(job, &t, &sheets[j], j);
}

/* Adds a sheet to plane `p` of a tile. */
static void spread_sheet(const run_tile *t, const padded *in, const sheet *s, bool along_rows,
                         int p) {
    const int plane = (along_rows ? t->first_line : t->first_column) + p,
              first_line = along_rows ? t->first_column : t->first_line,
              lines = along_rows ? t->columns : t->lines;
    const int_range met = sheet_columns_between(s, plane, first_line - 1, first_line + lines);
    for (int first = met.first; first < met.end; first += TILE_SIDE) {
        const int count = (int)min64(TILE_SIDE, met.end - first);
        passes planned;
        for (int i = 0; i < TILE_SIDE; ++i) {
            const sheet_column rays = sheet_column_at(s, first + (i < count ? i : 0));
            plan_spread(&planned, i, blend_of_plane(s, &rays, plane), t, in->elements);
        }
        for (int i = 0; i < count; ++i) {
            const int line = planned.line[i] - first_line;
            if (line < -1 || line >= lines)
                continue; /* by a rounding error, and with no weight */
            add_spread(along_rows ? tile_run(t, p, line) : tile_run(t, line, p),
                       along_rows ? tile_run(t, p, line + 1) : tile_run(t, line + 1, p), in,
                       s->view, first + i, pass_of(&planned, i));
        }
    }
}

static void spread_tile(const void *work, int64_t index, int thread) {
    const coupled_job *job = work;
    const projection_plan *plan = job->self->plan;
    const padded in = job->in;
    const run_tile t = tile_begin(job->self, plan->volume, index, thread);
    for (int kind = 0; kind < UPRIGHT_KINDS; ++kind) {
        const bool along_rows = kind == PLANES_ARE_ROWS;
        const int end = plan->sheet_start[kind + 1];
        for (int first = plan->sheet_start[kind]; first < end; first += TOGETHER)
            for (int p = 0; p < (along_rows ? t.lines : t.columns); ++p)
                for (int i = first; i < min64(first + TOGETHER, end); ++i)
                    spread_sheet(&t, &in, &plan->sheets[i], along_rows, p);
    }
    tile_store_voxels(&t, job->store);
}

static void interpolate_tile(const void *work, int64_t index, int thread) {
    const coupled_job *job = work;
    const projection_plan *plan = job->self->plan;
    const padded in = job->in;
    const run_tile t = tile_begin(job->self, plan->volume, index, thread);
    for (int first = 0; first < in.planes; first += TOGETHER)
        for (int j = 0; j < t.lines; ++j) {
            passes planned[TOGETHER];
            for (int k = 0; k < min64(TOGETHER, in.planes - first); ++k)
                for (int i = 0; i < TILE_SIDE; ++i) {
                    const int x = t.first_column + (i < t.columns ? i : t.columns - 1);
                    plan_blend(&planned[k], i,
                               blend_of_view(&plan->views[first + k], x, t.first_line + j), &t,
                               in.elements);
                }
            blend_planes(&t, j, (int_range){0, t.columns}, &in, first, planned);
        }
    tile_store_voxels(&t, job->store);
}

const upright_kernels UPRIGHT = {project_tile, spread_tile, interpolate_tile};
