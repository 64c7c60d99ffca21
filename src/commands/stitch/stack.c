/* Places scans between which the sample rose through a cone, as in a lab scanner's multi-scan. */
#include "commands/stitch/mosaic.h"
#include "commands/stitch/rise.h"

/* A stage's record is taken to be right within this share of the view's height. */
static const double STAGE_DOUBT = 0.02;
/* Volumes that differ by more do not show the same part. */
static const double MOST_MISFIT = 0.5;

typedef struct stacker {
    mosaic *mosaic;
    scan_volume *volumes;
    double row;  /* its height at the axis */
    double sign; /* by which the recorded heights are to be taken */
} stacker;

static void stacker_release(stacker *self) {
    for (int64_t i = 0; self->volumes && i < self->mosaic->count; ++i)
        scan_volume_release(&self->volumes[i]);
    free(self->volumes);
}

/* Each has an axis of its own to find, and air of its own to be levelled by. */
static astra_status prepare_tile(stacker *self, int64_t index, astra_error *error) {
    const mosaic *m = self->mosaic;
    mosaic_tile *tile = &m->tiles[index];
    TRY(tile_find_lowest(m, tile, error));
    TRY(tile_check(m, tile, true, error));
    REQUIRE(tile_size(tile, ALONG_ROWS) == tile_size(m->tiles, ALONG_ROWS) &&
                tile_size(tile, ALONG_COLUMNS) == tile_size(m->tiles, ALONG_COLUMNS) &&
                or_else(tile->chain.acquisition.setup.lamino_angle, 0) == 0,
            error,
            "%s does not overlap %s along one side, and only level circles with frames of one size "
            "can be stacked",
            tile->name.text, m->tiles->name.text);
    tile->chain.turns_upright = acquisition_is_tilted(&tile->chain.acquisition);
    tile->place[ALONG_ROWS] = tile->place[ALONG_COLUMNS] = 0;
    tile->lowest = tile->start.calibration->seen.width_ratio > 0 ||
                           tile->chain.scan->kind == ASTRA_INPUT_SIGNAL
                       ? 0
                       : tile->lowest;
    return scan_volume_make(&self->volumes[index], &tile->chain, m->progress, error);
}

static volume_match match_record(const stacker *self, int64_t a, int64_t b, double sign) {
    double offset[FRAME_AXES];
    const bool has_record =
        recorded_offset(&self->mosaic->tiles[a], &self->mosaic->tiles[b], offset);
    const double height = 2 * self->volumes[a].half_height;
    return has_record ? rise_find(&self->volumes[a], &self->volumes[b],
                                  sign * offset[ALONG_ROWS] * self->row, STAGE_DOUBT * height)
                      : (volume_match){.misfit = INFINITY};
}

/* Instruments differ in which way is up, so all pairs that overlap have a say. */
static double sign_of_record(const stacker *self) {
    double misfits[2] = {0};
    for (int64_t a = 0; a < self->mosaic->count; ++a)
        for (int64_t b = 0; b < a; ++b) {
            const double as_is = match_record(self, a, b, 1).misfit,
                         opposite = match_record(self, a, b, -1).misfit;
            misfits[0] += isfinite(as_is + opposite) ? as_is * as_is : 0;
            misfits[1] += isfinite(as_is + opposite) ? opposite * opposite : 0;
        }
    if (misfits[0] > 0 && fmax(misfits[0], misfits[1]) < 1.5 * fmin(misfits[0], misfits[1])) {
        WARN(self->mosaic->observer, "the scans overlap as well in either order, so a higher stage "
                                     "is taken to show a lower part; check the volume");
        return 1;
    }
    return misfits[1] < misfits[0] ? -1 : 1;
}

static astra_status place_beside(const void *user, int64_t a, int64_t b, astra_error *error) {
    const stacker *self = user;
    const mosaic *m = self->mosaic;
    const scan_volume *of_a = &self->volumes[a], *of_b = &self->volumes[b];
    volume_match match = match_record(self, a, b, self->sign);
    const bool is_recorded = !rise_is_sure(match) && match.misfit < MOST_MISFIT;
    double offset[FRAME_AXES];
    if (!recorded_offset(&m->tiles[a], &m->tiles[b], offset))
        match = rise_find(of_a, of_b, 0, INFINITY);
    if (!is_recorded && !rise_is_sure(match))
        return ASTRA_OK;
    if (!is_recorded)
        TRY(rise_refine(of_a, of_b, &match, m->progress, error));
    m->tiles[b].is_placed = true;
    m->tiles[b].place[ALONG_ROWS] = m->tiles[a].place[ALONG_ROWS] + match.rise / self->row;
    NOTE(m->observer, "%s is a circle %.2f rows above %s, %s", m->tiles[b].name.text,
         match.rise / self->row, m->tiles[a].name.text,
         is_recorded ? "by their recorded positions" : "by their volumes' overlap");
    return ASTRA_OK;
}

astra_status stack_place(mosaic *self, astra_error *error) {
    SCOPED(stacker_release) stacker stack = {self};
    ALLOCATE(stack.volumes, self->count, error);
    for (int64_t i = 0; i < self->count; ++i)
        TRY(prepare_tile(&stack, i, error));
    self->shape =
        (astra_shape){tile_size(self->tiles, ALONG_ROWS), 0, tile_size(self->tiles, ALONG_COLUMNS)};
    stack.row = 2 * stack.volumes->half_height / (double)self->shape.slices;
    stack.sign = sign_of_record(&stack);
    int64_t placed = 0;
    TRY(mosaic_spread(self, place_beside, &stack, &placed, error));
    for (const mosaic_tile *tile = self->tiles; tile < self->tiles + self->count; ++tile) {
        REQUIRE(tile->is_placed, error,
                "%s does not overlap %s%s, or shows nothing there that fixes its place; "
                "reconstruct each on its own, as batch does",
                tile->name.text, self->tiles->name.text,
                self->count > 2 ? " or its neighbours" : "");
        self->shape.lines += tile->chain.acquisition.views;
    }
    return ASTRA_OK;
}

astra_status stack_acquisition(const mosaic *self, acquisition_geometry *made, astra_error *error) {
    enum { SOURCE_Z = 2, DETECTOR_Z = 5, PER_VIEW = 12 };
    const acquisition_geometry *first = &self->tiles->chain.acquisition;
    const double row = acquisition_orbit(first).pixel_size / acquisition_magnification(first);
    double low = 0, high = 0, *values = NULL;
    for (const mosaic_tile *tile = self->tiles; tile < self->tiles + self->count; ++tile) {
        low = fmin(low, tile->place[ALONG_ROWS]);
        high = fmax(high, tile->place[ALONG_ROWS]);
    }
    TRY(acquisition_as_vectors(made, first, true, error));
    ALLOCATE(values, PER_VIEW * self->shape.lines, error);
    free(made->vectors.values);
    made->vectors.values = values;
    made->vectors.rows = made->views = self->shape.lines;
    for (const mosaic_tile *tile = self->tiles; tile < self->tiles + self->count; ++tile) {
        SCOPED(acquisition_release) acquisition_geometry own = {0};
        TRY(acquisition_as_vectors(&own, &tile->chain.acquisition, true, error));
        memcpy(values, own.vectors.values, sizeof *values * PER_VIEW * (size_t)own.views);
        for (int64_t view = 0; view < own.views; ++view, values += PER_VIEW) {
            values[SOURCE_Z] += row * (tile->place[ALONG_ROWS] - (low + high) / 2);
            values[DETECTOR_Z] += row * (tile->place[ALONG_ROWS] - (low + high) / 2);
        }
    }
    return ASTRA_OK;
}
