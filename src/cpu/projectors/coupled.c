/* The staging and the tiles of the projectors whose slices are coupled. */
#include "cpu/projectors/projector.h"

enum { TILE_FLOATS = (TILE_SIDE + 2) * (TILE_SIDE + 2) * (TILE_RUN + 16), STAGED_TOGETHER = 16 };

astra_status coupled_allocate(cpu_projector *self, astra_error *error) {
    const projection_plan *plan = self->plan;
    if (self->borrows)
        return ASTRA_OK;
    int64_t floats = padded_floats(CPU_LINE_GAP, shape_in_planes(plan->sinogram, PLANES_ARE_ROWS));
    if (plan->model == MODEL_JOSEPH)
        floats = max64(floats,
                       padded_floats(CPU_LINE_GAP, shape_in_planes(plan->volume, PLANES_ARE_ROWS)));
    ALLOCATE(self->staging, floats, error);
    ALLOCATE(self->sums, (int64_t)self->threads * TILE_FLOATS, error);
    return ASTRA_OK;
}

void coupled_weigh(const projection_plan *plan, int view, int column, int first_row, int rows,
                   float *rays) {
    const view_rays v = plan->views[view];
    const beam_shape beam = plan->beam;
    for (int k = 0; k < rows; ++k)
        rays[k] *= ray_step_length(&beam, ray_direction(&v, &beam, first_row + k, column));
}

static void stage_plane(const padded *to, const span *from, int plane) {
    for (int first = 0; first < to->lines; first += STAGED_TOGETHER) {
        const int end = (int)min64(first + STAGED_TOGETHER, to->lines);
        for (int element = 0; element < to->elements; ++element)
            for (int line = first; line < end; ++line)
                padded_line(to, plane, line)[element] = *span_at(from, plane, line, element);
    }
}

padded coupled_stage(const cpu_projector *self, span in, bool weighted) {
    const span from = span_in_planes(in, PLANES_ARE_ROWS);
    const padded to = padded_layout(self->staging, CPU_LINE_GAP, span_shape(from));
#pragma omp parallel for num_threads(self->threads)
    for (int plane = -BORDER; plane < to.planes + BORDER; ++plane) {
        memset(padded_line(&to, plane, -BORDER), 0, sizeof(float) * (size_t)to.plane_stride);
        if (plane < 0 || plane >= to.planes || !in.data)
            continue;
        stage_plane(&to, &from, plane);
        for (int line = 0; weighted && line < to.lines; ++line)
            coupled_weigh(self->plan, plane, line, 0, to.elements, padded_line(&to, plane, line));
    }
    return to;
}

static int64_t tiles_over(astra_shape shape, int lines) {
    return ceil_div(shape.slices, TILE_RUN) * ceil_div(shape.lines, lines) *
           ceil_div(shape.columns, TILE_SIDE);
}

/* Fewer than the most, where a small output would leave threads idle. That changes no bit. */
static int tile_lines(const cpu_projector *self, astra_shape shape) {
    enum { FEWEST = 4 };
    int lines = TILE_SIDE;
    while (lines > FEWEST && tiles_over(shape, lines) < 2 * (int64_t)(self->threads - 1))
        lines /= 2;
    return lines;
}

int64_t tile_count(const cpu_projector *self, astra_shape shape) {
    return tiles_over(shape, tile_lines(self, shape));
}

run_tile tile_begin(const cpu_projector *self, astra_shape shape, int64_t index, int thread) {
    const int lines = tile_lines(self, shape);
    const int64_t across = ceil_div(shape.columns, TILE_SIDE), down = ceil_div(shape.lines, lines);
    run_tile t = {.sums = self->sums + (int64_t)thread * TILE_FLOATS,
                  .first_line = (int)(index % down) * lines,
                  .first_column = (int)(index / down % across) * TILE_SIDE,
                  .first_slice = (int)(index / down / across) * TILE_RUN};
    t.lines = (int)min64(lines, shape.lines - t.first_line);
    t.columns = (int)min64(TILE_SIDE, shape.columns - t.first_column);
    t.slices = (int)min64(TILE_RUN, shape.slices - t.first_slice);
    for (int line = -1; line <= t.lines; ++line)
        for (int column = -1; column <= t.columns; ++column)
            memset(tile_run(&t, line, column), 0, sizeof(float) * (size_t)round_up(t.slices, 16));
    return t;
}

void tile_store_voxels(const run_tile *t, const span_store *store) {
    for (int j = 0; j < t->lines; ++j)
        for (int k = 0; k < t->slices; ++k)
            for (int i = 0; i < t->columns; ++i)
                store_put(store, t->first_slice + k, t->first_line + j, t->first_column + i,
                          tile_run(t, j, i)[k]);
}
