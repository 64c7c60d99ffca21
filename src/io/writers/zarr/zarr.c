/* OME-Zarr, whose chunks span many slices, while a sink is given one at a time.
 *
 * A band of the finest level is gathered in RAM, if the slab has all its slices. Any other waits in
 * a plain file for its layer, and is packed once that layer is whole. Each band that is packed is
 * also halved, into the waiting file of the next level. So the pyramid grows with the volume, and
 * what waits outlasts a stop. */
#include "base/threads.h"
#include "io/writers/zarr/pyramid.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

/* Room for a band, which is free while it lacks nothing. */
typedef struct gathering {
    zarr_band band;
    atomic_llong lacking; /* its slices, and one more until it is packed */
    struct gathering *next;
} gathering;

typedef struct zarr_sink {
    sink base;
    zarr_pyramid pyramid;
    file_path root;
    int64_t committed; /* slices */
    gathering *gatherings;
    pthread_mutex_t lock; /* for those */
} zarr_sink;

static file_path waiting_path(const zarr_sink *self, int level, int64_t layer) {
    char name[64];
    text_format(name, sizeof name, "waiting_%d_%" PRId64, level, layer);
    return file_in(self->base.terms.folder, name);
}

static int64_t line_bytes_of(const zarr_sink *self, int level) {
    return self->pyramid.levels[level].shape[2] * bytes_of_type(self->pyramid.volume->type);
}

/* Between some lines of some slices and their layer's file. */
static bool move_waiting(const zarr_sink *self, const zarr_band *part, bool writes) {
    const int file = open(waiting_path(self, part->level, part->layer).text,
                          O_CLOEXEC | (writes ? O_WRONLY | O_CREAT : O_RDONLY), 0666);
    const int64_t line_bytes = line_bytes_of(self, part->level),
                  bytes = count_of(part->lines) * line_bytes;
    bool is_moved = file >= 0;
    for (int64_t i = 0; i < count_of(part->slices) && is_moved; ++i) {
        const int64_t slice = (part->slices.first + i) % ZARR_SLICES,
                      place =
                          (slice * self->pyramid.levels[part->level].shape[1] + part->lines.first) *
                          line_bytes;
        is_moved = writes ? write_at(file, part->values + i * bytes, bytes, place)
                          : read_at(file, part->values + i * bytes, bytes, place);
    }
    return file >= 0 && close(file) == 0 && is_moved;
}

static astra_status pack_band(const zarr_sink *self, const zarr_band *band, astra_error *error) {
    if (!band_save(&self->pyramid, band, self->root.text))
        return cannot_write(self->base.terms.output, error);
    if (band->level + 1 == self->pyramid.count)
        return ASTRA_OK;
    const zarr_band halved = band_halved(&self->pyramid, band);
    return move_waiting(self, &halved, true) ? ASTRA_OK
                                             : cannot_write(self->base.terms.output, error);
}

/* Finds the room that has this band, or else takes one. */
static astra_status take_room_locked(zarr_sink *self, zarr_band band, gathering **taken,
                                     astra_error *error) {
    gathering *spare = NULL;
    for (*taken = self->gatherings; *taken; *taken = (*taken)->next) {
        const zarr_band *own = &(*taken)->band;
        if ((*taken)->lacking > 0 && own->level == band.level && own->layer == band.layer &&
            own->index == band.index)
            return ASTRA_OK;
        spare = (*taken)->lacking == 0 && own->values ? *taken : spare;
    }
    if (!spare) {
        ALLOCATE(spare, 1, error);
        spare->next = self->gatherings;
        self->gatherings = spare;
        if (!(spare->band.values = host_reserve(band_room(&self->pyramid), error)))
            return ASTRA_OUT_OF_MEMORY;
    }
    band.values = spare->band.values;
    spare->band = band;
    spare->lacking = count_of(band.slices) + 1;
    *taken = spare;
    return ASTRA_OK;
}

static astra_status take_room(zarr_sink *self, zarr_band band, gathering **taken,
                              astra_error *error) {
    (void)pthread_mutex_lock(&self->lock); /* a plain mutex cannot fail */
    const astra_status status = take_room_locked(self, band, taken, error);
    (void)pthread_mutex_unlock(&self->lock);
    return status;
}

/* Counts slices that have been put into a room, and packs its band after the last. */
static astra_status fill_room(zarr_sink *self, gathering *room, int64_t slices,
                              astra_error *error) {
    if (atomic_fetch_sub(&room->lacking, slices) - slices > 1)
        return ASTRA_OK;
    const astra_status status = pack_band(self, &room->band, error);
    room->lacking = 0;
    return status;
}

static bool is_within_slab(const zarr_sink *self, const zarr_band *band) {
    return band->level == 0 && band->slices.first >= self->base.slab.first &&
           band->slices.end <= self->base.slab.end;
}

static astra_status put(sink *base, int64_t slice, astra_range lines, void *values,
                        astra_error *error) {
    zarr_sink *self = (zarr_sink *)base;
    const zarr_band band =
        band_at(&self->pyramid, 0, slice / ZARR_SLICES, lines.first / ZARR_LINES);
    if (!is_within_slab(self, &band))
        return move_waiting(
                   self, &(zarr_band){0, band.layer, band.index, {slice, slice + 1}, lines, values},
                   true)
                   ? ASTRA_OK
                   : cannot_write(base->terms.output, error);
    gathering *room = NULL;
    TRY(take_room(self, band, &room, error));
    const int64_t bytes = count_of(lines) * line_bytes_of(self, 0);
    memcpy(room->band.values + (slice - band.slices.first) * bytes, values, (size_t)bytes);
    return fill_room(self, room, 1, error);
}

/* How many of a level's layers are packed, once so many of the volume's slices are committed. */
static int64_t whole_layers(const zarr_sink *self, int level, int64_t slices) {
    return slices == self->pyramid.levels[0].shape[0]
               ? ceil_div(self->pyramid.levels[level].shape[0], ZARR_SLICES)
               : slices / ZARR_SLICES >> level;
}

typedef struct packing {
    zarr_sink *self;
    int level;
    int64_t first_layer, bands; /* in a layer */
} packing;

static astra_status pack_waiting(const void *user, int64_t task, int thread, astra_error *error) {
    const packing *job = user;
    zarr_sink *self = job->self;
    const zarr_band band = band_at(&self->pyramid, job->level, job->first_layer + task / job->bands,
                                   task % job->bands);
    if (is_within_slab(self, &band))
        return ASTRA_OK;
    gathering *room = NULL;
    TRY(take_room(self, band, &room, error));
    if (!move_waiting(self, &room->band, false))
        return cannot_write(self->base.terms.output, error);
    return fill_room(self, room, count_of(band.slices), error);
}

/* What is left is only room on the disk, until the work folder goes. */
static void remove_waiting(const zarr_sink *self, int level, int64_t end) {
    for (int64_t layer = 0; layer < end; ++layer)
        (void)unlink(waiting_path(self, level, layer).text);
}

/* A stop may yet go back to the last mark, so what waited then is kept until the next commit. One
 * call flushes the thousands of files. */
static astra_status commit(sink *base, int64_t *length, astra_error *error) {
    zarr_sink *self = (zarr_sink *)base;
    for (int level = 0; level < self->pyramid.count; ++level) {
        const packing job = {self, level, whole_layers(self, level, self->committed),
                             ceil_div(self->pyramid.levels[level].shape[1], ZARR_LINES)};
        const int64_t layers = whole_layers(self, level, base->slab.end) - job.first_layer;
        TRY(tasks_run(base->threads, layers * job.bands, pack_waiting, &job, NULL, error));
        remove_waiting(self, level, job.first_layer);
    }
    self->committed = base->slab.end;
    *length = 0;
    return flush_file_system(self->root.text) ? ASTRA_OK : cannot_write(base->terms.output, error);
}

static astra_status finish(sink *base, const astra_progress *progress, astra_error *error) {
    const zarr_sink *self = (zarr_sink *)base;
    return zarr_write_metadata(&self->pyramid, &base->terms, self->root.text, error);
}

static void close_sink(sink *base) {
    zarr_sink *self = (zarr_sink *)base;
    for (gathering *next = NULL; self->gatherings; self->gatherings = next) {
        next = self->gatherings->next;
        free(self->gatherings->band.values);
        free(self->gatherings);
    }
    free(self);
}

static bool has_all_work(const zarr_sink *self) {
    bool has_all = true;
    for (int64_t level = 0, slices = self->committed; level < self->pyramid.count; ++level) {
        const int64_t layers = whole_layers(self, (int)level, self->committed),
                      waiting = slices - layers * ZARR_SLICES;
        for (int64_t layer = 0; layer < layers; ++layer)
            has_all &= layer_is_saved(&self->pyramid, (int)level, layer, self->root.text);
        has_all &= waiting <= 0 || size_of_file(waiting_path(self, (int)level, layers).text) >=
                                       waiting * self->pyramid.levels[level].shape[1] *
                                           line_bytes_of(self, (int)level);
        slices = layers * ZARR_SLICES / 2;
    }
    return has_all;
}

static astra_status open_sink(sink_terms terms, sink_mark from, sink **made, astra_error *error) {
    zarr_sink *self = NULL;
    ALLOCATE(self, 1, error);
    *self = (zarr_sink){{put, commit, finish, close_sink, terms},
                        pyramid_of(terms.volume),
                        file_in(terms.folder, UNFINISHED_NAME),
                        from.slices,
                        .lock = PTHREAD_MUTEX_INITIALIZER};
    *made = &self->base;
    self->base.has_lost_work = !has_all_work(self);
    return mkdir(self->root.text, 0777) == 0 || errno == EEXIST ? ASTRA_OK
                                                                : cannot_write(terms.output, error);
}

/* The coarser levels have a seventh as much, or in a single slice a third. They may all wait. */
static volume_layout lay_out(const volume_spec *volume, int64_t preferred_lines) {
    enum { FILE_BYTES = 4096, METADATA_BYTES = 64 << 10 };
    const zarr_pyramid pyramid = pyramid_of(volume);
    double bytes[2] = {METADATA_BYTES, 0};
    for (int i = 0; i < pyramid.count; ++i) {
        const zarr_level *level = &pyramid.levels[i];
        double values = 1, chunks = 1;
        for (int axis = 0; axis < 3; ++axis) {
            values *= (double)level->shape[axis];
            chunks *= (double)ceil_div(level->shape[axis], level->chunk[axis]);
        }
        bytes[i > 0] += values * bytes_of_type(volume->type) + chunks * FILE_BYTES;
    }
    return (volume_layout){(int64_t)fmin(bytes[0] + bytes[1], 0x1p60),
                           (int64_t)fmin(bytes[1], 0x1p60),
                           pyramid.levels[0].chunk[1],
                           true,
                           ZARR_SLICES,
                           band_room(&pyramid)};
}

const volume_format ZARR_FORMAT = {
    "OME-Zarr",      {".zarr", ".zarr/"}, 1 << ASTRA_COMPRESSION_GZIP | 1 << ASTRA_COMPRESSION_LZ4,
    .is_tree = true, .lay_out = lay_out,  open_sink,
    zarr_is_of_kind};
