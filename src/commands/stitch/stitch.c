/* Blends the tiles of a mosaic into one scan, a slab of rows at a time. */
#include "commands/stitch/mosaic.h"
#include "io/writers/formats.h"
#include "options/record.h"

/* A tile that is a little askew leaves a sliver, which its edge fills up to this many pixels. */
enum { WIDEST_SLIVER = 32 };

typedef struct stitching {
    mosaic mosaic;
    heartbeat beat;
    writer *file;
    int64_t slab_rows;
    float *sums, *weights, *image;
} stitching;

static void stitching_release(stitching *self) {
    free(self->sums);
    free(self->weights);
    free(self->image);
    writer_destroy(self->file);
    mosaic_release(&self->mosaic);
}

/* It grows with the depth in the tile, so that an overlap fades from one to the other. */
static float weight_at(const mosaic_tile *tile, int axis, int64_t pixel) {
    const double own = (double)pixel - tile->place[axis],
                 depth = fmin(own, (double)tile_size(tile, axis) - 1 - own) + 0.5;
    return (float)(depth > 0.01 ? depth : 1e-9 / (1 - depth));
}

static astra_range reach_of(const mosaic_tile *tile, int axis, astra_range within) {
    const int64_t first = llround(tile->place[axis]);
    return overlap_of(
        (astra_range){first - WIDEST_SLIVER, first + tile_size(tile, axis) + WIDEST_SLIVER},
        within);
}

static astra_status add_tile(const stitching *self, mosaic_tile *tile, astra_range slab,
                             const astra_progress *progress, astra_error *error) {
    const astra_shape shape = self->mosaic.shape;
    const astra_range rows = reach_of(tile, ALONG_ROWS, slab),
                      columns = reach_of(tile, ALONG_COLUMNS, (astra_range){0, shape.columns});
    if (count_of(rows) <= 0)
        return ASTRA_OK;
    SCOPED(moved_tile_release) moved_tile own = {0};
    TRY(tile_read_moved(tile, tile->place, rows, progress, &own, error));
    for (int64_t row = rows.first; row < rows.end; ++row) {
        float *weights = self->image, *totals = self->weights + (row - slab.first) * shape.columns;
        for (int64_t c = columns.first; c < columns.end; ++c)
            totals[c] += weights[c] =
                weight_at(tile, ALONG_ROWS, row) * weight_at(tile, ALONG_COLUMNS, c);
#pragma omp parallel for num_threads(self->mosaic.context->threads)
        for (int64_t view = 0; view < shape.lines; ++view) {
            float *sums = self->sums + ((row - slab.first) * shape.lines + view) * shape.columns;
            for (int64_t c = columns.first; c < columns.end; ++c)
                sums[c] += weights[c] * (moved_value(&own, row - rows.first, tile->views[view], c) +
                                         (float)tile->levels[view]);
        }
    }
    return ASTRA_OK;
}

static astra_status blend_slab(const stitching *self, astra_range slab, int64_t *uncovered,
                               const astra_progress *progress, astra_error *error) {
    const mosaic *m = &self->mosaic;
    const astra_shape shape = {count_of(slab), m->shape.lines, m->shape.columns};
    memset(self->sums, 0, sizeof(float) * (size_t)(shape.slices * shape.lines * shape.columns));
    memset(self->weights, 0, sizeof(float) * (size_t)(shape.slices * shape.columns));
    for (mosaic_tile *tile = m->tiles; tile < m->tiles + m->count; ++tile)
        TRY(add_tile(self, tile, slab, PROGRESS_BETWEEN(progress, 0, 0), error));
    for (int64_t i = 0; i < shape.slices * shape.columns; ++i)
        *uncovered += self->weights[i] == 0;
#pragma omp parallel for num_threads(m->context->threads)
    for (int64_t line = 0; line < shape.slices * shape.lines; ++line) {
        const float *weights = self->weights + line / shape.lines * shape.columns;
        for (int64_t c = 0; c < shape.columns; ++c)
            self->sums[line * shape.columns + c] /= weights[c] > 0 ? weights[c] : 1;
    }
    return ASTRA_OK;
}

/* One tile's views follow another's. */
static astra_status stack_slab(const stitching *self, astra_range slab,
                               const astra_progress *progress, astra_error *error) {
    const mosaic *m = &self->mosaic;
    const span all =
        dense_span(self->sums, (astra_shape){count_of(slab), m->shape.lines, m->shape.columns});
    int64_t first = 0;
    for (mosaic_tile *tile = m->tiles; tile < m->tiles + m->count; ++tile) {
        OWNED(astra_array_destroy) astra_array *own = NULL;
        TRY(tile_read(tile, slab, PROGRESS_BETWEEN(progress, 0, 0), &own, error));
        astra_array place =
            array_part(&(astra_array){m->context, ASTRA_SINOGRAM, all}, 1, first, own->span.lines);
        TRY(astra_array_copy(&place, own, error));
        TRY(astra_process_sino(ASTRA_OP_ADD_SCALAR, &place, NULL, NULL, (float)-tile->lowest,
                               error));
        first += own->span.lines;
    }
    return ASTRA_OK;
}

static astra_status save_slab(const stitching *self, astra_range slab, int64_t *uncovered,
                              const astra_progress *progress, astra_error *error) {
    const mosaic *m = &self->mosaic;
    TRY(m->is_stack ? stack_slab(self, slab, progress, error)
                    : blend_slab(self, slab, uncovered, progress, error));
    return write_attenuation_rows(self->file, slab.first,
                                  (astra_shape){count_of(slab), m->shape.lines, m->shape.columns},
                                  self->sums, self->image, progress, error);
}

static astra_status prepare_slabs(stitching *self, astra_error *error) {
    const mosaic *m = &self->mosaic;
    const int64_t memory = m->tiles->start.memory;
    const double in_row = array_bytes((astra_shape){1, m->shape.lines, m->shape.columns});
    int64_t rows = min64(2 * (int64_t)CHUNK_LINES, m->shape.slices);
    while (rows > 1 && 4 * in_row * (double)(rows + 2 * (int64_t)CUBIC_REACH) > (double)memory / 2)
        rows /= 2;
    for (mosaic_tile *tile = m->tiles; tile < m->tiles + m->count; ++tile) {
        job_startup *start = &tile->start;
        const int64_t own = tile_size(tile, ALONG_ROWS);
        const scan_reads reads =
            chain_reads(&tile->chain, (astra_range){0, own}, ceil_div(own, rows), rows);
        const unpacking how = scan_plan_unpacking(&start->scan, reads, memory / (3 * m->count));
        TRY(scan_unpack(&start->scan, &how, start->io_threads, start->scratch_home.text,
                        m->progress, error));
    }
    self->slab_rows = rows;
    ALLOCATE(self->sums, rows * m->shape.lines * m->shape.columns, error);
    ALLOCATE(self->weights, rows * m->shape.columns, error);
    ALLOCATE(self->image, rows * m->shape.columns, error);
    return ASTRA_OK;
}

/* That of the first tile, on a larger detector. */
static acquisition_geometry joined_acquisition(const mosaic *m) {
    const mosaic_tile *tile = m->tiles;
    const acquisition_geometry *own = &tile->chain.acquisition;
    acquisition_geometry joined =
        acquisition_framed(own, framing_plain(m->shape.slices), framing_plain(m->shape.columns));
    astra_setup *setup = &joined.setup;
    joined.views = m->shape.lines;
    joined.angles = m->angles;
    joined.seed_center = NAN;
    joined.bare_pixel *= (double)own->across.bin;
    setup->pixel_size *= (double)own->across.bin;
    setup->center = working_position(own->across, or_else(setup->center, own->seed_center)) +
                    tile->place[ALONG_COLUMNS];
    /* Unless a row is named, a tilted axis is placed in the middle one, which has moved. */
    const double rise = (double)(m->shape.slices - own->rows) / 2 - tile->place[ALONG_ROWS];
    setup->center +=
        isnan(setup->center_row) ? rise * tan(or_else(setup->detector_tilt, 0) * DEGREE) : 0;
    setup->center_row = working_position(own->up, setup->center_row) + tile->place[ALONG_ROWS];
    return joined;
}

static astra_status record_tiles(const mosaic *m, writer *file, astra_error *error) {
    OWNED(free) double *places = NULL;
    ALLOCATE(places, FRAME_AXES * m->count, error);
    for (int64_t i = 0; i < m->count; ++i) {
        char path[64];
        memcpy(places + FRAME_AXES * i, m->tiles[i].place, sizeof m->tiles[i].place);
        text_format(path, sizeof path, STITCHING_GROUP "/scan_%" PRId64, i);
        write_text(file, path, m->tiles[i].name.text);
    }
    write_table(file, STITCHING_GROUP "/places", places, m->count, FRAME_AXES);
    options_record(astra_stitch_options(), &m->tiles->start.request, file,
                   STITCHING_GROUP "/parameters");
    return ASTRA_OK;
}

static astra_status save(stitching *self, const char *output, const astra_progress *progress,
                         astra_error *error) {
    const mosaic *m = &self->mosaic;
    const astra_settings *s = &m->tiles->start.request;
    const astra_shape shape = m->shape;
    SCOPED(acquisition_release) acquisition_geometry stack = {0};
    if (m->is_stack)
        TRY(stack_acquisition(m, &stack, error));
    const acquisition_geometry joined = m->is_stack ? stack : joined_acquisition(m);
    TRY(acquisition_check_geometry(&joined, error));
    TRY(writer_create(output, &SCAN_FORMAT,
                      size_product(shape.slices * shape.columns + 24, 4 * shape.lines),
                      s->compression, s->overwrite, &self->file, error));
    TRY(acquisition_record(&joined, self->file, error));
    label_text(self->file, GEOMETRY_PATH, "orientation", m->tiles->chain.scan->orientation);
    if (!isnan(s->setup.center) && !m->is_stack)
        label_text(self->file, CENTER_PATH, "settled", "true");
    scan_record_beam(m->tiles->chain.scan, self->file);
    TRY(record_tiles(m, self->file, error));
    TRY(prepare_slabs(self, error));
    write_attenuation_stack(self->file, shape);
    int64_t uncovered = 0;
    for (int64_t first = 0; first < shape.slices; first += self->slab_rows) {
        const int64_t end = min64(first + self->slab_rows, shape.slices);
        TRY(save_slab(self, (astra_range){first, end}, &uncovered,
                      PROGRESS_BETWEEN(progress, (double)first / (double)shape.slices,
                                       (double)end / (double)shape.slices),
                      error));
    }
    for (const mosaic_tile *tile = m->tiles; tile < m->tiles + m->count; ++tile) {
        TRY(scan_check_usable(tile->chain.scan, tile->chain.repairs, error));
        scan_warn_of_repairs(tile->chain.scan, tile->chain.repairs);
    }
    if (uncovered > 0)
        WARN(m->observer,
             "no scan covers %.2g%% of the joined frames, which are taken for air there",
             100 * (double)uncovered / (double)(shape.slices * shape.columns));
    return writer_publish(self->file, error);
}

astra_status astra_stitch(const char *const *scans, int64_t count, const char *output,
                          const astra_settings *settings, const astra_observer *observer,
                          astra_shape *shape, astra_error *error) {
    REQUIRE_GIVEN(scans, error);
    REQUIRE_GIVEN(output, error);
    REQUIRE(count > 0, error, "stitch needs two or more scans");
    const astra_output_format named = format_by_suffix(output);
    REQUIRE(named == ASTRA_FORMAT_AUTO || named == ASTRA_FORMAT_HDF5, error,
            "%s: a joined scan is saved as HDF5, so name it .h5", output);
    SCOPED(stitching_release) stitching self = {{observer}};
    const astra_progress *progress = heartbeat_start(&self.beat, observer_progress(observer));
    self.mosaic.progress = PROGRESS_BETWEEN(progress, 0, 0);
    TRY(mosaic_open(&self.mosaic, scans, count, output, settings, error));
    self.mosaic.context->device->beat = &self.beat;
    TRY(mosaic_check(&self.mosaic, error));
    TRY(mosaic_place(&self.mosaic, error));
    TRY(save(&self, output, progress, error));
    if (shape)
        *shape = self.mosaic.shape;
    return ASTRA_OK;
}
