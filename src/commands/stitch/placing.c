/* Places each tile of a mosaic beside one that has its place, and matches their brightness. */
#include "commands/stitch/mosaic.h"

enum { COMPARED_VIEWS = 8, ROWS_AT_ONCE = 32 };

/* In pixels. With more, a cone saw the overlap from two sides. */
static const double MOST_PARALLAX = 0.3;

/* Reads one of the mosaic's views for each line of `frames`. */
static astra_status read_frames(const mosaic *self, const mosaic_tile *tile, astra_array *frames,
                                astra_error *error) {
    int64_t wanted[COMPARED_VIEWS], rising[COMPARED_VIEWS], order[COMPARED_VIEWS], count = 0;
    for (int64_t i = 0; i < frames->span.lines; ++i)
        wanted[i] = tile->views[i * self->shape.lines / frames->span.lines];
    for (int64_t view = 0; view < tile->chain.acquisition.views; ++view) {
        bool is_wanted = false;
        for (int64_t i = 0; i < frames->span.lines; ++i)
            if (wanted[i] == view) {
                order[i] = count;
                is_wanted = true;
            }
        if (is_wanted)
            rising[count++] = view;
    }
    SCOPED(scan_release_derived) open_scan some = {0};
    TRY(scan_derive_views(&some, tile->chain.scan, rising, count, error));
    SCOPED(chain_release) correction_chain chain = tile->chain;
    chain.scan = &some;
    chain.acquisition = some.acquisition;
    for (int64_t first = 0; first < frames->span.slices; first += ROWS_AT_ONCE) {
        const int64_t rows = min64(ROWS_AT_ONCE, frames->span.slices - first);
        astra_array part = array_part(frames, 0, first, rows);
        OWNED(astra_array_destroy) astra_array *read = NULL;
        TRY(astra_array_create(self->context, ASTRA_SINOGRAM, chain_shape(&chain, rows), &read,
                               error));
        TRY(chain_fill(&chain, (row_choice){first, rows, 1}, read, self->progress, error));
        TRY(astra_reframe(read, &part, &(astra_reframing){.views = order}, NULL, error));
    }
    return ASTRA_OK;
}

/* Of the means of a few stretches of columns. */
static double lowest_of(span frames) {
    enum { STRETCHES = 32 };
    double sums[STRETCHES] = {0}, counts[STRETCHES] = {0}, lowest = INFINITY;
    for (int64_t line = 0; line < frames.slices * frames.lines; ++line)
        for (int64_t c = 0; c < frames.columns; ++c) {
            sums[c * STRETCHES / frames.columns] +=
                *span_at(&frames, line / frames.lines, line % frames.lines, c);
            ++counts[c * STRETCHES / frames.columns];
        }
    for (int i = 0; i < STRETCHES; ++i)
        lowest = counts[i] > 0 ? fmin(lowest, sums[i] / counts[i]) : lowest;
    return lowest;
}

static astra_status make_frames(const mosaic *self, mosaic_tile *tile, astra_array **frames,
                                astra_error *error) {
    astra_shape shape = chain_shape(&tile->chain, tile_size(tile, ALONG_ROWS));
    shape.lines = min64(COMPARED_VIEWS, self->shape.lines);
    TRY(astra_array_create(self->context, ASTRA_SINOGRAM, shape, frames, error));
    TRY(read_frames(self, tile, *frames, error));
    tile->lowest = lowest_of((*frames)->span);
    return ASTRA_OK;
}

astra_status tile_find_lowest(const mosaic *self, mosaic_tile *tile, astra_error *error) {
    OWNED(astra_array_destroy) astra_array *frames = NULL;
    return make_frames(self, tile, &frames, error);
}

bool recorded_offset(const mosaic_tile *a, const mosaic_tile *b, double offset[FRAME_AXES]) {
    for (int axis = 0; axis < FRAME_AXES; ++axis)
        offset[axis] = or_else(scan_stage_position(a->chain.scan, axis == ALONG_ROWS) -
                                   scan_stage_position(b->chain.scan, axis == ALONG_ROWS),
                               0);
    return hypot(offset[ALONG_ROWS], offset[ALONG_COLUMNS]) >= 1;
}

static astra_range shared_pixels(const mosaic_tile *a, const mosaic_tile *b, int axis,
                                 double offset) {
    return (astra_range){
        (int64_t)ceil(fmax(offset, 0)),
        (int64_t)floor(fmin((double)tile_size(a, axis), (double)tile_size(b, axis) + offset))};
}

static bool overlap_at(const mosaic_tile *a, const mosaic_tile *b,
                       const double offset[FRAME_AXES]) {
    return fmax(fabs(offset[ALONG_ROWS]), fabs(offset[ALONG_COLUMNS])) < MAX_AXIS &&
           count_of(shared_pixels(a, b, ALONG_ROWS, offset[ALONG_ROWS])) > 0 &&
           count_of(shared_pixels(a, b, ALONG_COLUMNS, offset[ALONG_COLUMNS])) > 0;
}

/* From some rows in the middle of their overlap. */
static astra_status match_levels(const mosaic *self, mosaic_tile *a, mosaic_tile *b,
                                 const double offset[FRAME_AXES], astra_error *error) {
    enum { MOST_ROWS = 16 };
    astra_range rows = shared_pixels(a, b, ALONG_ROWS, offset[ALONG_ROWS]);
    const astra_range columns = shared_pixels(a, b, ALONG_COLUMNS, offset[ALONG_COLUMNS]);
    rows.first += max64(count_of(rows) - MOST_ROWS, 0) / 2;
    rows.end = min64(rows.end, rows.first + MOST_ROWS);
    OWNED(astra_array_destroy) astra_array *of_a = NULL;
    SCOPED(moved_tile_release) moved_tile of_b = {0};
    TRY(tile_read(a, rows, self->progress, &of_a, error));
    TRY(tile_read_moved(b, offset, rows, self->progress, &of_b, error));
#pragma omp parallel for num_threads(self->context->threads)
    for (int64_t view = 0; view < self->shape.lines; ++view) {
        double sum = 0;
        for (int64_t row = 0; row < count_of(rows); ++row)
            for (int64_t c = columns.first; c < columns.end; ++c)
                sum += *span_at(&of_a->span, row, a->views[view], c) -
                       moved_value(&of_b, row, b->views[view], c);
        b->levels[view] = a->levels[view] + sum / (double)(count_of(rows) * count_of(columns));
    }
    return ASTRA_OK;
}

static bool is_cone(const mosaic_tile *tile) {
    return tile->chain.acquisition.setup.geometry == ASTRA_GEOMETRY_CONE;
}

/* A record says which of two like beads is which. Its signs differ from one instrument to the next,
 * so the frames must bear it out. */
static astra_status follow_record(const frame_pair *frames, const double recorded[FRAME_AXES],
                                  frame_overlap *found, bool *is_recorded, astra_error *error) {
    TRY(overlap_find(frames, recorded, found, error));
    if (!found->is_found)
        TRY(overlap_find(frames, (double[]){-recorded[0], -recorded[1]}, found, error));
    *is_recorded = !found->is_found && overlap_agrees(frames, recorded);
    if (*is_recorded)
        *found = (frame_overlap){true, {recorded[ALONG_ROWS], recorded[ALONG_COLUMNS]}};
    return ASTRA_OK;
}

static astra_status find_offset(const mosaic *self, mosaic_tile *a, mosaic_tile *b,
                                frame_overlap *found, bool *is_recorded, astra_error *error) {
    OWNED(astra_array_destroy) astra_array *of_a = NULL;
    OWNED(astra_array_destroy) astra_array *of_b = NULL;
    TRY(make_frames(self, a, &of_a, error));
    TRY(make_frames(self, b, &of_b, error));
    const frame_pair frames = {of_a->span, of_b->span, self->context->threads};
    double recorded[FRAME_AXES];
    const bool has_record = recorded_offset(a, b, recorded);
    *found = (frame_overlap){0};
    if (has_record && overlap_at(a, b, recorded))
        TRY(follow_record(&frames, recorded, found, is_recorded, error));
    if (!found->is_found)
        TRY(overlap_find(&frames, NULL, found, error));
    found->is_found &= !is_cone(a) || found->parallax < MOST_PARALLAX;
    return ASTRA_OK;
}

static astra_status place_beside(const void *user, int64_t placed, int64_t other,
                                 astra_error *error) {
    const mosaic *self = user;
    mosaic_tile *a = &self->tiles[placed], *b = &self->tiles[other];
    frame_overlap found;
    bool is_recorded = false;
    TRY(find_offset(self, a, b, &found, &is_recorded, error));
    if (!found.is_found || !overlap_at(a, b, found.offset))
        return ASTRA_OK;
    b->is_placed = true;
    for (int axis = 0; axis < FRAME_AXES; ++axis)
        b->place[axis] = a->place[axis] + found.offset[axis];
    NOTE(self->observer, "%s lies %.2f rows and %.2f columns from %s, %s", b->name.text,
         found.offset[ALONG_ROWS] + 0.0, found.offset[ALONG_COLUMNS] + 0.0, a->name.text,
         is_recorded ? "by their recorded positions" : "by their overlap");
    return match_levels(self, a, b, found.offset, error);
}

astra_status mosaic_spread(const mosaic *self, tile_placer *place, const void *user,
                           int64_t *placed, astra_error *error) {
    OWNED(free) int64_t *queue = NULL;
    ALLOCATE(queue, self->count, error);
    for (int64_t i = 0; i < self->count; ++i)
        self->tiles[i].is_placed = i == 0;
    *placed = 1;
    for (int64_t next = 0; next < *placed; ++next)
        for (int64_t i = 0; i < self->count; ++i)
            if (!self->tiles[i].is_placed) {
                TRY(place(user, queue[next], i, error));
                if (self->tiles[i].is_placed)
                    queue[(*placed)++] = i;
            }
    return ASTRA_OK;
}

static astra_status place_all(mosaic *self, astra_error *error) {
    int64_t placed = 0;
    TRY(mosaic_spread(self, place_beside, self, &placed, error));
    self->is_stack = placed < self->count && is_cone(self->tiles);
    for (const mosaic_tile *tile = self->tiles; tile < self->tiles + self->count; ++tile)
        REQUIRE(
            tile->is_placed || self->is_stack, error,
            "%s does not overlap %s%s along one side, or shows nothing there that fixes its place",
            tile->name.text, self->tiles->name.text, placed > 1 ? " or its neighbours" : "");
    return ASTRA_OK;
}

static double mean_level(const mosaic *self, const mosaic_tile *tile) {
    double sum = 0;
    for (int64_t view = 0; view < self->shape.lines; ++view)
        sum += tile->levels[view];
    return sum / (double)self->shape.lines;
}

/* One tile keeps its own brightness: that by which the mosaic's air comes nearest to zero. */
static void choose_brightness(const mosaic *self) {
    const mosaic_tile *end = self->tiles + self->count, *best = self->tiles;
    double air = INFINITY;
    for (const mosaic_tile *tile = self->tiles; tile < end; ++tile)
        air = fmin(air, tile->lowest + mean_level(self, tile));
    for (const mosaic_tile *tile = self->tiles; tile < end; ++tile)
        best =
            fabs(air - mean_level(self, tile)) < fabs(air - mean_level(self, best)) ? tile : best;
    for (int64_t view = 0; view < self->shape.lines; ++view) {
        const double level = best->levels[view];
        for (const mosaic_tile *tile = self->tiles; tile < end; ++tile)
            tile->levels[view] -= level;
    }
}

/* The first tile stays on whole pixels. */
static int64_t span_tiles(const mosaic *self, int axis) {
    int64_t first = 0, end = 0;
    for (const mosaic_tile *tile = self->tiles; tile < self->tiles + self->count; ++tile) {
        first = min64(first, llround(tile->place[axis]));
        end = max64(end, llround(tile->place[axis]) + tile_size(tile, axis));
    }
    for (mosaic_tile *tile = self->tiles; tile < self->tiles + self->count; ++tile)
        tile->place[axis] -= (double)first;
    return end - first;
}

astra_status mosaic_place(mosaic *self, astra_error *error) {
    double recorded[FRAME_AXES];
    self->is_stack =
        is_cone(self->tiles) && recorded_offset(self->tiles, self->tiles + 1, recorded);
    if (!self->is_stack)
        TRY(place_all(self, error));
    if (self->is_stack)
        return stack_place(self, error);
    choose_brightness(self);
    self->shape.slices = span_tiles(self, ALONG_ROWS);
    self->shape.columns = span_tiles(self, ALONG_COLUMNS);
    return ASTRA_OK;
}
