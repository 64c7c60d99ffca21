#include "analysis/voronoi.h"

#include "analysis/stages.h"

#include <float.h>
#include <stdlib.h>

/* Bricks are this many to a cell's width, so that most of their shortlists are very short. */
enum { BRICKS_ACROSS_CELL = 4, SMALLEST_EDGE = 2, LARGEST_EDGE = 8 };

static int64_t edge_for(astra_shape shape, int64_t sites) {
    int64_t edge = LARGEST_EDGE;
    for (; edge > SMALLEST_EDGE; edge /= 2) {
        const int64_t width = BRICKS_ACROSS_CELL * edge;
        if (ceil_div(shape.slices, width) * ceil_div(shape.lines, width) *
                ceil_div(shape.columns, width) >=
            sites)
            break;
    }
    return edge;
}

astra_status voronoi_init(voronoi *self, workspace *work, const voxel_sides *sides, int64_t sites,
                          double threshold) {
    const double *side = sides->relative;
    const astra_shape shape = work->shape;
    *self = (voronoi){work,
                      {{shape, {{(float)side[0], (float)side[1], (float)side[2]}}, NULL, sites},
                       {work->input->span, threshold}},
                      .finest_edge = edge_for(shape, sites)};
    extremes range;
    TRY(check_finite(work, (span){0}, &range));
    self->highest = range.high;
    REQUIRE(self->highest > threshold, work->error,
            "no voxel is above %g, so there is no density to place sites in; the highest is %g",
            threshold, self->highest);
    const double mass = self->highest * (double)work->voxels,
                 reach = (double)shape.slices * side[0] + (double)shape.lines * side[1] +
                         (double)shape.columns * side[2];
    for (int k = 0; k < CELL_SUMS; ++k)
        self->pass.scales[k] =
            fixed_point_scale(mass * (k == CELL_MASS ? 1 : reach) * (k == CELL_ENERGY ? reach : 1));
    ALLOCATE(self->sums, sites * CELL_SUMS, work->error);
    RESERVE(work, self->sites, sites);
    RESERVE(work, self->pass.sums, sites * CELL_SUMS);
    RESERVE(work, self->used, 1);
    self->pass.map.sites = self->sites;
    return ASTRA_OK;
}

void voronoi_release(voronoi *self) {
    free(self->sums);
}

static int compare_tickets(const void *left, const void *right) {
    const ticket *a = left, *b = right;
    return a->number != b->number ? (a->number > b->number) - (a->number < b->number)
                                  : (a->voxel > b->voxel) - (a->voxel < b->voxel);
}

/* The limit starts where it would suit a volume that is all of the highest density, and rises. */
astra_status voronoi_draw(voronoi *self, int64_t seed, ticket **drawn, int64_t *count) {
    workspace *work = self->work;
    const int64_t needed = self->pass.map.count;
    const double wanted = 1.5 * (double)needed + 64;
    draw_step draw = {self->pass.field, random_bits((uint64_t)seed),
                      wanted / (double)work->voxels / sqrt(self->highest)};
    uint32_t won = 0;
    for (;; draw.room = won) {
        RESERVE(work, draw.tickets, (int64_t)draw.room);
        RESERVE_ZEROS(work, draw.drawn, 1);
        WORK(work, draw, work->shape, draw);
        TRY(workspace_copy(work, &won, draw.drawn, sizeof won));
        if (won >= needed && won <= draw.room)
            break;
        REQUIRE(won >= needed || draw.limit < 1 / sqrtf(FLT_TRUE_MIN), work->error,
                "--sites is %" PRId64 ", but only %" PRIu32 " voxels have a density above %g",
                needed, won, draw.field.threshold);
        draw.limit *= won < needed ? fmax(wanted / fmax(won, 1), 2) : 1;
    }
    ALLOCATE(*drawn, *count = won, work->error);
    TRY(workspace_copy(work, *drawn, draw.tickets, won * (int64_t)sizeof **drawn));
    qsort(*drawn, won, sizeof **drawn, compare_tickets);
    DROP(work, draw.drawn);
    DROP(work, draw.tickets);
    return ASTRA_OK;
}

static astra_shape bricks_across(astra_shape shape, int64_t edge) {
    return (astra_shape){ceil_div(shape.slices, edge), ceil_div(shape.lines, edge),
                         ceil_div(shape.columns, edge)};
}

/* A brick lists a few sites, in each of two levels; L-BFGS keeps about 20 copies of them. */
double cells_bytes(astra_shape shape, int64_t sites) {
    enum { BRICK_BYTES = 64, SITE_BYTES = 1024 };
    return (double)voxels_in(bricks_across(shape, edge_for(shape, sites))) * BRICK_BYTES +
           (double)sites * SITE_BYTES;
}

static astra_status sift_level(voronoi *self, bricks *finer) {
    workspace *work = self->work;
    if (!finer->lists)
        RESERVE(work, finer->lists, voxels_in(bricks_across(work->shape, self->finest_edge)));
    for (;;) {
        int64_t used = 0;
        TRY(workspace_copy(work, self->used, &used, sizeof used));
        WORK(work, sift, finer->counts, {self->pass.map, *finer, self->used});
        TRY(workspace_copy(work, &used, self->used, sizeof used));
        if (used <= finer->room)
            return ASTRA_OK;
        finer->room = used + used / 4;
        RESERVE(work, finer->entries, finer->room);
    }
}

/* From one brick that lists every site, down through halves. */
static astra_status list_sites(voronoi *self) {
    const astra_shape shape = self->work->shape;
    site_map *map = &self->pass.map;
    map->level = (bricks){{1, 1, 1}, self->finest_edge};
    while (voxels_in(bricks_across(shape, map->level.edge)) > 1)
        map->level.edge *= 2;
    for (int turn = 0; map->level.edge > self->finest_edge; turn = !turn) {
        bricks *finer = &self->levels[turn];
        finer->edge = map->level.edge / 2;
        finer->counts = bricks_across(shape, finer->edge);
        TRY(sift_level(self, finer));
        map->level = *finer;
    }
    return ASTRA_OK;
}

astra_status voronoi_weigh(voronoi *self, const spot *sites, cell *cells, uint32_t *labels) {
    workspace *work = self->work;
    weigh_cells_step *pass = &self->pass;
    const int64_t count = pass->map.count, bytes = count * CELL_SUMS * (int64_t)sizeof *self->sums;
    TRY(workspace_copy(work, self->sites, sites, count * (int64_t)sizeof *sites));
    TRY(workspace_copy(work, pass->sums, memset(self->sums, 0, (size_t)bytes), bytes));
    TRY(list_sites(self));
    pass->labels = labels;
    WORK(work, weigh_cells, pass->map.level.counts, *pass);
    TRY(workspace_copy(work, self->sums, pass->sums, bytes));
    for (int64_t i = 0; i < count; ++i) {
        double sums[CELL_SUMS];
        for (int k = 0; k < CELL_SUMS; ++k)
            sums[k] = (double)self->sums[i * CELL_SUMS + k] / pass->scales[k];
        cells[i] = (cell){sums[CELL_MASS], sums[CELL_ENERGY]};
        memcpy(cells[i].moments, sums + CELL_MOMENTS, sizeof cells[i].moments);
    }
    return ASTRA_OK;
}
