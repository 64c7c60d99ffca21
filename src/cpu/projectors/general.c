/* Projection of any views, one ray at a time. The adjoint walks the same rays and adds to the
 * voxels. Each thread has planes of its own for that, so the order of a voxel's sum is fixed. */
#include "base/progress.h"
#include "cpu/projectors/projector.h"

enum { PLANES_TOGETHER = 16 };

/* The upright copy of a volume, as one kind of plane sees it. */
typedef struct planes {
    padded as;
    int64_t element_stride;
} planes;

static planes planes_of(padded rows, int kind) {
    if (kind != PLANES_ARE_SLICES)
        return (planes){padded_as(rows, kind), 1};
    return (planes){{rows.data, rows.elements, rows.lines, rows.planes, 1, rows.line_stride},
                    rows.plane_stride};
}

/* The four values around a point of a plane, and how far past the first it lies. */
typedef struct cell {
    float *low, *high; /* on the two lines */
    float across, along;
} cell;

static inline bool find_cell(const planes *in, int plane, double line, double element,
                             cell *found) {
    if (!(line > -1 && line < in->as.lines && element > -1 && element < in->as.elements))
        return false;
    const int l = (int)(line + 1) - 1, e = (int)(element + 1) - 1;
    float *low = padded_line(&in->as, plane, l) + e * in->element_stride;
    *found = (cell){low, low + in->as.line_stride, (float)(line - l), (float)(element - e)};
    return true;
}

static inline float interpolate(const planes *in, int plane, double line, double element) {
    cell c;
    if (!find_cell(in, plane, line, element, &c))
        return 0;
    const int64_t next = in->element_stride;
    const float low = c.low[0] + c.along * (c.low[next] - c.low[0]),
                high = c.high[0] + c.along * (c.high[next] - c.high[0]);
    return low + c.across * (high - low);
}

static inline void deposit(const planes *to, int plane, double line, double element, float value) {
    cell c;
    if (!find_cell(to, plane, line, element, &c))
        return;
    const float high = value * c.across, low = value - high;
    c.low[0] += low * (1 - c.along);
    c.low[to->element_stride] += low * c.along;
    c.high[0] += high * (1 - c.along);
    c.high[to->element_stride] += high * c.along;
}

static float trace(const coupled_job *job, const view_rays *view, int row, int column) {
    const beam_shape *beam = &job->self->plan->beam;
    const vec3 direction = ray_direction(view, beam, row, column);
    const int kind = plane_kind_of(direction);
    const planes in = planes_of(job->in, kind);
    const ray_path path = ray_path_of(view, beam, row, column, kind);
    const int_range met = ray_path_clip(path, in.as.planes, in.as.lines, in.as.elements);
    float sum = 0;
    for (int p = met.first; p < met.end; ++p)
        sum += interpolate(&in, p, track_at(path.line, p), track_at(path.element, p));
    return sum * ray_step_length(beam, direction);
}

/* A task is a few columns of a view, whose rays share lines of the volume. */
static void project_columns(const void *work, int64_t index, int thread) {
    const coupled_job *job = work;
    const astra_shape shape = job->self->plan->sinogram;
    const int64_t view = index % shape.lines;
    const int first = (int)(index / shape.lines) * TILE_SIDE;
    for (int column = first; column < min64(first + TILE_SIDE, shape.columns); ++column)
        for (int row = 0; row < shape.slices; ++row)
            store_put(job->store, row, view, column,
                      trace(job, &job->self->plan->views[view], row, column));
}

static astra_status project_forward(projector *base, span volume, const span_store *store,
                                    const astra_progress *progress, astra_error *error) {
    const cpu_projector *self = (const cpu_projector *)base;
    const coupled_job job = {self, coupled_stage(self, volume, false), store};
    return cpu_run_tasks(self->threads, store->out.lines * ceil_div(store->out.columns, TILE_SIDE),
                         project_columns, &job, progress, error);
}

typedef struct deposit_job {
    const projection_plan *plan;
    span sinogram;
    planes to;
    int kind, view;
} deposit_job;

static void deposit_ray(const deposit_job *job, int_range own, int row, int column) {
    const view_rays *view = &job->plan->views[job->view];
    const beam_shape *beam = &job->plan->beam;
    const vec3 direction = ray_direction(view, beam, row, column);
    if (plane_kind_of(direction) != job->kind)
        return;
    const ray_path path = ray_path_of(view, beam, row, column, job->kind);
    const float value =
        *span_at(&job->sinogram, row, job->view, column) * ray_step_length(beam, direction);
    for (int p = own.first; p < own.end; ++p)
        deposit(&job->to, p, track_at(path.line, p), track_at(path.element, p), value);
}

static void deposit_view(const void *work, int64_t index, int thread) {
    const deposit_job *job = work;
    const int first_plane = (int)index * PLANES_TOGETHER;
    const int_range own = {first_plane,
                           (int)min64(first_plane + PLANES_TOGETHER, job->to.as.planes)};
    for (int first = 0; first < job->sinogram.columns; first += TILE_SIDE)
        for (int row = 0; row < job->sinogram.slices; ++row)
            for (int column = first; column < min64(first + TILE_SIDE, job->sinogram.columns);
                 ++column)
                deposit_ray(job, own, row, column);
}

static astra_status project_adjoint(projector *base, span sinogram, const span_store *store,
                                    const astra_progress *progress, astra_error *error) {
    const cpu_projector *self = (const cpu_projector *)base;
    const projection_plan *plan = self->plan;
    span nothing = store->out;
    nothing.data = NULL;
    const padded sums = coupled_stage(self, nothing, false);
    for (int view = 0; view < sinogram.lines; ++view) {
        for (int kind = 0; kind < PLANE_KINDS; ++kind) {
            const deposit_job job = {plan, sinogram, planes_of(sums, kind), kind, view};
            const int64_t tasks = ceil_div(job.to.as.planes, PLANES_TOGETHER);
            if (view_has_planes(plan, &plan->views[view], kind))
                TRY(cpu_run_tasks((int)min64(self->threads, tasks), tasks, deposit_view, &job, NULL,
                                  error));
        }
        TRY(progress_report(progress, (double)view / (double)sinogram.lines, error));
    }
#pragma omp parallel for num_threads(self->threads)
    for (int y = 0; y < sums.planes; ++y)
        for (int z = 0; z < sums.elements; ++z)
            for (int x = 0; x < sums.lines; ++x)
                store_put(store, z, y, x, padded_line(&sums, y, x)[z]);
    return ASTRA_OK;
}

static void interpolate_run(const planes *in, const view_rays *rays, int view, vec3 first,
                            int count, float *sums) {
    const track column = {form_at(&rays->column, first), rays->column.slope.z},
                row = {form_at(&rays->row, first), rays->row.slope.z},
                depth = {form_at(&rays->depth, first), rays->depth.slope.z};
    for (int k = 0; k < count; ++k) {
        const double scale = 1 / track_at(depth, k);
        sums[k] += (float)(scale * scale) *
                   interpolate(in, view, track_at(column, k) * scale, track_at(row, k) * scale);
    }
}

static void interpolate_tile(const void *work, int64_t index, int thread) {
    const coupled_job *job = work;
    const projection_plan *plan = job->self->plan;
    const run_tile t = tile_begin(job->self, plan->volume, index, thread);
    const planes in = {job->in, 1};
    for (int view = 0; view < in.as.planes; ++view)
        for (int j = 0; j < t.lines; ++j)
            for (int i = 0; i < t.columns; ++i)
                interpolate_run(&in, &plan->views[view], view,
                                vec3_of(t.first_column + i, t.first_line + j, t.first_slice),
                                t.slices, tile_run(&t, j, i));
    tile_store_voxels(&t, job->store);
}

static astra_status project_interpolating(projector *base, span sinogram, const span_store *store,
                                          const astra_progress *progress, astra_error *error) {
    const cpu_projector *self = (const cpu_projector *)base;
    const coupled_job job = {self, coupled_stage(self, sinogram, false), store};
    return cpu_run_tasks(self->threads, tile_count(self, self->plan->volume), interpolate_tile,
                         &job, progress, error);
}

astra_status general_projector_init(cpu_projector *self, astra_error *error) {
    self->base.forward = project_forward;
    self->base.back = self->plan->model == MODEL_JOSEPH ? project_adjoint : project_interpolating;
    return coupled_allocate(self, error);
}
