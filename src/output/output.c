#include "output/output.h"

#include "io/files/temp_file.h"
#include "io/preview/preview.h"
#include "io/text/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

/* The middle slice and two upright cuts are kept as floats, so that any run that finishes the
 * volume can show them. */
#define MIDDLE_NAME "middle"
#define CUTS_NAME "cuts"

volume_spec volume_spec_of(const astra_settings *request) {
    const astra_settings *s = request;
    return (volume_spec){.format = s->output_format,
                         s->output_type,
                         s->compression,
                         s->parts,
                         s->overwrite,
                         {s->output_range[0], s->output_range[1]},
                         {s->min, s->max},
                         s->mask_circle};
}

astra_status output_resolve(volume_spec *volume, const char *preview, const char *path,
                            const astra_observer *observer, astra_error *error) {
    TRY(format_resolve(volume, path, error));
    const double circle = volume->mask_circle;
    REQUIRE(!(circle <= 0), error, "--mask-circle is %g; it must be above 0, such as 1", circle);
    if (circle >= 10)
        WARN(observer, "--mask-circle is %g, so it may zero nothing; it is a share, such as 0.95",
             circle);
    double *range = volume->range;
    if (volume->type == ASTRA_OUTPUT_FLOAT32 && !isnan(range[1]))
        WARN(observer, "--output-range has no effect: it is for --output-type uint16 or uint8");
    if (volume->type == ASTRA_OUTPUT_FLOAT32 || isnan(range[0]))
        range[0] = range[1] = NAN;
    REQUIRE(!isinf(range[1] - range[0]), error, "--output-range is too wide");
    REQUIRE(!preview || has_suffix(preview, ".png"), error,
            "--preview is a PNG, so %s must end in .png", preview);
    return ASTRA_OK;
}

void output_init(volume_output *self, const char *path) {
    self->place = placement_of(path, &self->volume);
    self->is_range_automatic = output_lacks_range(self);
    self->work = (format_of(self->volume.format)->is_tree ? work_folder_beside
                                                          : work_folder_for)(self->place.path.text);
}

static astra_status check_folder(const char *path, const char *name, astra_error *error) {
    return access(home_of(path).text, W_OK) == 0 ? ASTRA_OK : cannot_create(name, error);
}

astra_status output_check_writable(const volume_output *self, astra_error *error) {
    if (self->is_dry_run) {
        if (self->preview)
            TRY(check_folder(self->preview, self->preview, error));
        return check_folder(self->work.path.text, self->place.path.text, error);
    }
    SCOPED(temp_file_discard) temp_file trial = {0};
    return self->preview ? preview_begin(&trial, self->preview, error) : ASTRA_OK;
}

static int64_t piece_lines_of(const volume_spec *volume) {
    return volume_layout_of(volume, lines_in_slot(volume->shape[2])).piece_lines;
}

/* Packing takes room for two more pieces, and some of its own. */
int64_t output_thread_bytes(const volume_spec *volume) {
    const int64_t piece = piece_lines_of(volume) * volume->shape[2] * (int64_t)sizeof(float);
    return (piece > SLOT_BYTES ? piece : 0) + SLOT_BYTES +
           (volume->compression ? 2 * min64(piece, INT64_C(8) * SLOT_BYTES) : 0) +
           volume_layout_of(volume, 1).gathering_bytes;
}

astra_status output_check_room(const volume_output *self, int64_t written, int64_t more,
                               astra_error *error) {
    const volume_spec *volume = &self->volume;
    const char *path = self->place.path.text;
    const int64_t all = volume_disk_bytes(volume), left = all - all / volume->shape[0] * written,
                  files =
                      format_of(volume->format)->slice_pattern || format_of(volume->format)->is_tree
                          ? volume->shape[0]
                          : max64(volume->parts, 1);
    astra_error why;
    astra_status status = check_file_size(path, all / files, &why);
    if (status == ASTRA_OK && written < volume->shape[0])
        status = check_disk_room(path, home_of(self->work.path.text).text, left, &why);
    if (status != ASTRA_OK && !self->is_dry_run)
        return FAIL(error, status, "%s", why.message);
    if (status != ASTRA_OK)
        WARN(self->observer, "%s", why.message);
    else if (more > 0 && check_disk_room(path, home_of(self->work.path.text).text,
                                         min64(left, INT64_MAX - more) + more, &why) != ASTRA_OK)
        WARN(self->observer,
             "with its checkpoints, %s; if it fills up, free some room and run the same command",
             why.message);
    return ASTRA_OK;
}

void output_advise(const volume_output *self) {
    const volume_format *format = format_of(self->volume.format);
    if (format->advise)
        format->advise(&self->volume, self->place.path.text, self->observer);
}

static int64_t slice_bytes(const volume_spec *volume) {
    return volume->shape[1] * volume->shape[2] * (int64_t)sizeof(float);
}

void output_close(volume_output *self) {
    if (self->files)
        self->files->close(self->files);
    self->files = NULL;
}

astra_status output_open(volume_output *self, const char *input, sink_mark from, bool *is_lost,
                         astra_error *error) {
    const volume_spec *volume = &self->volume;
    const char *folder = self->work.path.text;
    output_close(self);
    TRY(format_of(volume->format)
            ->open((sink_terms){volume, self->place.path.text, folder, input, self->provenance},
                   from, &self->files, error));
    *is_lost = self->files->has_lost_work ||
               (from.slices > volume->shape[0] / 2 &&
                size_of_file(file_in(folder, MIDDLE_NAME).text) != slice_bytes(volume));
    if (*is_lost)
        output_close(self);
    return ASTRA_OK;
}

astra_status output_reopen(volume_output *self, const char *input, sink_mark from,
                           astra_error *error) {
    bool is_lost = false;
    TRY(output_open(self, input, from, &is_lost, error));
    return is_lost ? FAIL(error, ASTRA_IO_FAILED,
                          "what other ranks wrote into %s is not there; the output must be on a "
                          "file system that all of them share",
                          self->work.path.text)
                   : ASTRA_OK;
}

/* Some formats can only be appended to. And NFS writes whole pages from a cache that it only checks
 * when a file is opened, so two hosts in one file could undo each other's bytes. */
void output_share(volume_output *self) {
    struct statfs disk;
    self->is_reopened =
        volume_layout_of(&self->volume, 1).is_appended ||
        (!format_of(self->volume.format)->slice_pattern &&
         (statfs(self->work.path.text, &disk) != 0 || disk.f_type == NFS_SUPER_MAGIC));
}

typedef struct writing {
    const volume_output *to;
    int64_t first_slice;
    int middle;  /* the file for that slice, if it is among these */
    float *cuts; /* of these slices, or NULL */
    atomic_llong too_low, too_high;
    value_extremes extremes;
    pthread_mutex_t lock; /* for those */
} writing;

static writing writing_to(const volume_output *self, int64_t first_slice) {
    return (writing){self, first_slice, -1, .extremes = NO_EXTREMES,
                     .lock = PTHREAD_MUTEX_INITIALIZER};
}

static astra_status measure_piece(void *user, staging_piece piece, astra_error *error) {
    writing *slab = user;
    const volume_spec *volume = &slab->to->volume;
    if (!isnan(volume->mask_circle))
        output_mask(volume, piece);
    if (!is_scaled(volume->type))
        return ASTRA_OK;
    const value_extremes own = output_extremes(volume, piece);
    (void)pthread_mutex_lock(&slab->lock); /* a plain mutex cannot fail */
    slab->extremes = extremes_joined(slab->extremes, own);
    (void)pthread_mutex_unlock(&slab->lock);
    return ASTRA_OK;
}

astra_status output_measure(const volume_output *self, const staging_buffers *staging,
                            const astra_array *slices, value_extremes *found,
                            const astra_progress *progress, astra_error *error) {
    writing slab = writing_to(self, 0);
    TRY(staging_download(staging, slices,
                         (staging_job){measure_piece, &slab, piece_lines_of(&self->volume)},
                         progress, error));
    *found = slab.extremes;
    return ASTRA_OK;
}

static void take_cuts(const writing *slab, staging_piece piece) {
    const int64_t *shape = slab->to->volume.shape;
    float *cuts = slab->cuts + piece.slice * (shape[2] + shape[1]);
    const float *line = piece.values;
    for (int64_t y = piece.lines.first; y < piece.lines.end; ++y, line += shape[2]) {
        cuts[shape[2] + y] = line[shape[2] / 2];
        if (y == shape[1] / 2)
            memcpy(cuts, line, sizeof *cuts * (size_t)shape[2]);
    }
}

static astra_status write_piece(void *user, staging_piece piece, astra_error *error) {
    writing *slab = user;
    const volume_spec *volume = &slab->to->volume;
    const int64_t slice = slab->first_slice + piece.slice,
                  count = count_of(piece.lines) * volume->shape[2];
    TRY(measure_piece(slab, piece, error));
    if (slice == volume->shape[0] / 2 &&
        !write_at(slab->middle, piece.values, count * (int64_t)sizeof(float),
                  piece.lines.first * volume->shape[2] * (int64_t)sizeof(float)))
        return cannot_write(slab->to->place.path.text, error);
    if (slab->cuts)
        take_cuts(slab, piece);
    int64_t beyond[2] = {0};
    if (is_scaled(volume->type))
        output_narrow(volume, piece.values, count, beyond);
    slab->too_low += beyond[0];
    slab->too_high += beyond[1];
    return slab->to->files->put(slab->to->files, slice, piece.lines, piece.values, error);
}

static int open_kept(const volume_output *self, const char *name) {
    return open(file_in(self->work.path.text, name).text, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
}

static astra_status keep_cuts(const writing *slab, int64_t slices, astra_error *error) {
    const int64_t *shape = slab->to->volume.shape,
                  bytes = (shape[2] + shape[1]) * (int64_t)sizeof(float);
    const int file = open_kept(slab->to, CUTS_NAME);
    const bool is_written =
        file >= 0 && write_at(file, slab->cuts, slices * bytes, slab->first_slice * bytes);
    return file >= 0 && flush_and_close(file) && is_written
               ? ASTRA_OK
               : cannot_write(slab->to->place.path.text, error);
}

astra_status output_write(volume_output *self, const staging_buffers *staging,
                          const astra_array *slices, sink_mark *mark, value_tally *sums,
                          const astra_progress *progress, astra_error *error) {
    const volume_spec *volume = &self->volume;
    const int64_t end = mark->slices + astra_array_shape(slices).slices,
                  middle = volume->shape[0] / 2;
    const bool has_middle = mark->slices <= middle && middle < end;
    writing slab = writing_to(self, mark->slices);
    OWNED(free) float *cuts = NULL;
    if (self->keeps_cuts)
        ALLOCATE(cuts, (end - mark->slices) * (volume->shape[2] + volume->shape[1]), error);
    slab.cuts = cuts;
    if (has_middle && (slab.middle = open_kept(self, MIDDLE_NAME)) < 0)
        return cannot_write(self->place.path.text, error);
    self->files->slab = (astra_range){mark->slices, end};
    self->files->threads = staging->threads;
    const int64_t together = max64(volume_layout_of(volume, 1).gathered_slices, 1);
    astra_status status = staging_download(staging, slices,
                                           (staging_job){write_piece, &slab, piece_lines_of(volume),
                                                         self->files->most_threads, together,
                                                         mark->slices % together},
                                           progress, error);
    if (has_middle && !flush_and_close(slab.middle) && status == ASTRA_OK)
        status = cannot_write(self->place.path.text, error);
    TRY(status);
    if (cuts)
        TRY(keep_cuts(&slab, end - mark->slices, error));
    TRY(self->files->commit(self->files, &mark->length, error));
    if (self->is_reopened)
        output_close(self);
    mark->slices = end;
    *sums = (value_tally){slab.too_low, slab.too_high, slab.extremes};
    return ASTRA_OK;
}

astra_status output_finish(volume_output *self, const astra_progress *progress,
                           astra_error *error) {
    const astra_status status = self->files->finish(self->files, progress, error);
    output_close(self);
    return status;
}

static astra_status read_kept(const volume_output *self, const char *name, float *values,
                              int64_t count, astra_error *error) {
    const file_path path = file_in(self->work.path.text, name);
    if (!read_from(path.text, values, count * (int64_t)sizeof *values, 0))
        return FAIL(error, ASTRA_IO_FAILED, "cannot read %s for a picture: %s", path.text,
                    strerror(errno));
    return ASTRA_OK;
}

astra_status output_read_middle(const volume_output *self, float *slice, astra_error *error) {
    return read_kept(self, MIDDLE_NAME, slice, self->volume.shape[1] * self->volume.shape[2],
                     error);
}

astra_status output_read_cuts(const volume_output *self, float *cuts, astra_error *error) {
    const int64_t *shape = self->volume.shape;
    return read_kept(self, CUTS_NAME, cuts, shape[0] * (shape[2] + shape[1]), error);
}

astra_status output_preview(const volume_output *self, astra_error *error) {
    if (!self->preview)
        return ASTRA_OK;
    OWNED(free) float *slice = NULL;
    ALLOCATE(slice, self->volume.shape[1] * self->volume.shape[2], error);
    SCOPED(temp_file_discard) temp_file picture = {0};
    const volume_spec *volume = &self->volume;
    TRY(output_read_middle(self, slice, error));
    TRY(preview_begin(&picture, self->preview, error));
    TRY(volume->type == ASTRA_OUTPUT_INT32
            ? preview_write_labels(&picture, slice, volume->shape[1], volume->shape[2], error)
            : preview_write(&picture, slice, volume->shape[1], volume->shape[2], error));
    return temp_file_publish(&picture, error);
}

void output_release(volume_output *self, bool keep_work) {
    output_close(self);
    work_folder_leave(&self->work, keep_work);
    free(self->sample);
}
