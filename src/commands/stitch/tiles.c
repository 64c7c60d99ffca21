/* Opens the tiles of a mosaic, and refuses those that are not of one kind. */
#include "commands/stitch/mosaic.h"
#include "geometry/angles.h"
#include "io/readers/readers.h"

static bool agree(double a, double b) {
    return isnan(a) || isnan(b) ? isnan(a) == isnan(b) : fabs(a - b) <= 1e-3 * fabs(a);
}

static astra_status check_kind(const mosaic_tile *first, const mosaic_tile *tile,
                               astra_error *error) {
    const astra_setup *a = &first->start.scan.acquisition.setup,
                      *b = &tile->start.scan.acquisition.setup;
    REQUIRE(acquisition_is_circle(&tile->start.scan.acquisition), error,
            "%s is a helix, or has a geometry of vectors, which stitch cannot join",
            tile->name.text);
    REQUIRE(a->geometry == b->geometry && agree(a->pixel_size, b->pixel_size) &&
                agree(a->source_distance, b->source_distance) &&
                agree(a->detector_distance, b->detector_distance) &&
                agree(or_else(a->lamino_angle, 0), or_else(b->lamino_angle, 0)),
            error, "%s and %s differ in their beam, their distances or their pixel size",
            first->name.text, tile->name.text);
    return ASTRA_OK;
}

astra_status mosaic_open(mosaic *self, const char *const *scans, int64_t count, const char *output,
                         const astra_settings *settings, astra_error *error) {
    astra_settings own = settings ? *settings : astra_settings_defaults();
    for (int64_t i = 0; i < count; ++i)
        REQUIRE_GIVEN(scans[i], error);
    if (count == 1 && !own.entry)
        TRY(scan_file_list_entries(scans[0], &self->entries, error));
    const int64_t tiles = max64(count, self->entries.count);
    ALLOCATE(self->tiles, tiles, error);
    while (self->count < tiles) {
        mosaic_tile *tile = &self->tiles[self->count];
        const char *path = scans[min64(self->count, count - 1)];
        const bool is_entry = self->entries.count > 1;
        own.entry = is_entry ? self->entries.names[self->count] : own.entry;
        text_format(tile->name.text, sizeof tile->name.text, "%s", is_entry ? own.entry : path);
        ++self->count;
        TRY(startup_open(&tile->start, &own,
                         (startup_terms){path, NULL, {astra_stitch_options()}, output},
                         self->observer, error));
        TRY(check_kind(self->tiles, tile, error));
    }
    REQUIRE(self->count > 1, error, "%s is one scan; stitch needs two or more", scans[0]);
    const astra_context_options cpu = {ASTRA_DEVICE_CPU,
                                       .threads = (int)self->tiles->start.request.threads};
    return astra_context_create(&cpu, &self->context, error);
}

/* Or -1. Of two that are a turn apart, it takes the nearer. */
static int64_t view_at(const acquisition_geometry *acquisition, double angle) {
    const double tolerance = fmin(0.2 * M_PI / (double)acquisition->views, 0.1 * DEGREE);
    int64_t best = -1;
    for (int64_t view = 0; view < acquisition->views; ++view) {
        const double apart = acquisition->angles[view] - angle;
        if (fabs(apart - 2 * M_PI * rint(apart / (2 * M_PI))) <= tolerance &&
            (best < 0 || fabs(apart) < fabs(acquisition->angles[best] - angle)))
            best = view;
    }
    return best;
}

static astra_status share_views(mosaic *self, astra_error *error) {
    const acquisition_geometry *first = &self->tiles->chain.acquisition;
    int64_t shared = 0, most = 0;
    ALLOCATE(self->angles, first->views, error);
    for (mosaic_tile *tile = self->tiles; tile < self->tiles + self->count; ++tile) {
        ALLOCATE(tile->views, first->views, error);
        ALLOCATE(tile->levels, first->views, error);
        most = max64(most, tile->chain.acquisition.views);
    }
    for (int64_t view = 0; view < first->views; ++view) {
        bool is_shared = true;
        self->angles[shared] = first->angles[view];
        self->tiles->views[shared] = view;
        for (mosaic_tile *tile = self->tiles + 1; tile < self->tiles + self->count; ++tile)
            is_shared &=
                (tile->views[shared] = view_at(&tile->chain.acquisition, first->angles[view])) >= 0;
        shared += is_shared;
    }
    REQUIRE(10 * shared >= 9 * most, error,
            "the scans have only %" PRId64 " of their %" PRId64
            " angles in common; stitch needs the same in each",
            shared, most);
    if (shared < most)
        WARN(self->observer,
             "%" PRId64 " of %" PRId64 " views are left out, as some scan lacks them",
             most - shared, most);
    self->shape.lines = shared;
    return ASTRA_OK;
}

astra_status tile_check(const mosaic *self, mosaic_tile *tile, bool is_whole, astra_error *error) {
    job_startup *start = &tile->start;
    const check_terms terms = {.pads_only_if_asked = true, .is_tile = !is_whole};
    TRY(startup_check(start, NULL, terms, self->progress, error));
    chain_release(&tile->chain);
    tile->chain = calibration_chain(start->calibration, &start->request);
    tile->chain.context = self->context;
    return ASTRA_OK;
}

astra_status mosaic_check(mosaic *self, astra_error *error) {
    for (mosaic_tile *tile = self->tiles; tile < self->tiles + self->count; ++tile) {
        TRY(tile_check(self, tile, false, error));
        REQUIRE(tile->chain.scan->kind != ASTRA_INPUT_COUNTS ||
                    scan_has(tile->chain.scan, STACK_FLATS),
                error,
                "%s has no flats, and a tile's edges may not be air; give --flats, or their level",
                tile->name.text);
    }
    return share_views(self, error);
}

void mosaic_release(mosaic *self) {
    for (mosaic_tile *tile = self->tiles; self->tiles && tile < self->tiles + self->count; ++tile) {
        free(tile->views);
        free(tile->levels);
        chain_release(&tile->chain);
        startup_close(&tile->start);
    }
    astra_context_destroy(self->context);
    names_release(&self->entries);
    free(self->tiles);
    free(self->angles);
}

/* Only one tile at a time keeps its stored rows. */
astra_status tile_read(mosaic_tile *tile, astra_range rows, const astra_progress *progress,
                       astra_array **made, astra_error *error) {
    correction_chain *chain = &tile->chain;
    TRY(astra_array_create(chain->context, ASTRA_SINOGRAM, chain_shape(chain, count_of(rows)), made,
                           error));
    TRY(chain_fill(chain, (row_choice){rows.first, count_of(rows), 1}, *made, progress, error));
    chain_release(chain);
    chain->raw = (byte_buffer){0};
    chain->held = (row_choice){0};
    return ASTRA_OK;
}

astra_status tile_read_moved(mosaic_tile *tile, const double place[FRAME_AXES], astra_range rows,
                             const astra_progress *progress, moved_tile *made, astra_error *error) {
    const int64_t first = rows.first - llround(place[ALONG_ROWS]) - CUBIC_REACH;
    made->up = cubic_taps_of((float)((double)(rows.first - first) - place[ALONG_ROWS]));
    made->across = cubic_taps_of((float)-place[ALONG_COLUMNS]);
    return tile_read(tile, (astra_range){first, first + count_of(rows) + 2 * (int64_t)CUBIC_REACH},
                     progress, &made->rows, error);
}
