#include "pipeline/output.h"

#include "io/preview.h"
#include "io/text.h"
#include "io/tiff_volume.h"
#include "pipeline/record.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

/* The middle slice is kept as floats, so that any run that finishes the volume can preview it. */
#define MIDDLE_NAME "middle"

enum { MOST_PARTS = 256 }; /* all are open at once */

static astra_output_format format_by_name(const char *path) {
    const char *name = base_name(path);
    return has_tiff_suffix(name)                   ? ASTRA_FORMAT_TIFF
           : !strchr(name, '.') || is_folder(path) ? ASTRA_FORMAT_TIFF_STACK
                                                   : ASTRA_FORMAT_HDF5;
}

astra_status output_settle(astra_settings *s, const char *path, const astra_observer *observer,
                           astra_error *error) {
    REQUIRE(*path, error, "the output's name is empty");
    REQUIRE(!has_suffix(path, ".png"), error,
            "%s: a volume is written as .h5, .tif or a folder; --preview saves a picture", path);
    if (s->output_format == ASTRA_FORMAT_AUTO) {
        s->output_format = format_by_name(path);
        if (s->output_format == ASTRA_FORMAT_HDF5)
            TRY(check_hdf5_name(
                path, "a volume is written as .h5, .tif or a folder, or as --output-format says",
                error));
    }
    REQUIRE(s->output_format == ASTRA_FORMAT_HDF5 || s->compression <= ASTRA_COMPRESSION_GZIP,
            error, "that --compression is for HDF5; TIFF takes gzip, which it calls Deflate");
    REQUIRE(!(s->mask_circle <= 0), error, "--mask-circle is %g; it must be above 0, such as 1",
            s->mask_circle);
    if (s->mask_circle >= 10)
        WARN(observer, "--mask-circle is %g, so it may zero nothing; it is a share, such as 0.95",
             s->mask_circle);
    if (s->output_type == ASTRA_OUTPUT_FLOAT32 && !isnan(s->output_range[1]))
        WARN(observer, "--output-range has no effect: it is for --output-type uint16 or uint8");
    if (s->output_type == ASTRA_OUTPUT_FLOAT32 || is_shared(s->output_range))
        s->output_range[0] = s->output_range[1] = NAN;
    REQUIRE(!isinf(s->output_range[1] - s->output_range[0]), error, "--output-range is too wide");
    REQUIRE(!s->preview || has_suffix(s->preview, ".png"), error,
            "--preview is a PNG, so %s must end in .png", s->preview);
    REQUIRE(!s->parts || (s->output_format == ASTRA_FORMAT_HDF5 && !s->compression), error,
            "--parts is for an uncompressed HDF5 output; a folder of TIFF slices has many files "
            "anyway");
    REQUIRE(s->parts <= MOST_PARTS, error, "--parts is %" PRId64 "; the limit is %d", s->parts,
            MOST_PARTS);
    return s->output_format == ASTRA_FORMAT_HDF5
               ? writer_check_compression(s->compression, path, error)
               : ASTRA_OK;
}

astra_status output_check_preview(const char *path, astra_error *error) {
    draft trial;
    const astra_status status = preview_begin(&trial, path, error);
    draft_discard(&trial);
    return status;
}

static astra_status check_folder(const char *path, const char *name, astra_error *error) {
    return access(home_of(path).text, W_OK) == 0 ? ASTRA_OK : draft_cannot_create(name, error);
}

void output_init(output *made, const char *path, astra_report *report,
                 const astra_observer *observer) {
    *made = (output){report, observer, .place = placement_of(path, &report->settings)};
    made->is_range_automatic = output_lacks_range(made);
    made->work = work_folder_for(made->place.path.text);
}

astra_status output_begin(output *self, checkpoint *earlier, astra_error *error) {
    const astra_settings *s = &self->report->settings;
    const char *path = self->place.path.text;
    if (s->preview)
        TRY(s->dry_run ? check_folder(s->preview, s->preview, error)
                       : output_check_preview(s->preview, error));
    self->has_unread_work = is_folder(self->work.path.text);
    if (!self->has_unread_work)
        TRY(placement_check(&self->place, error));
    if (s->dry_run)
        TRY(check_folder(self->work.path.text, path, error));
    /* Earlier work takes room that is either counted or freed, but only later. */
    if (!self->has_unread_work && !s->dry_run)
        TRY(output_check_room(self, 0, 0, error));
    if (!s->dry_run)
        TRY(work_folder_hold(&self->work, path, error));
    TRY(checkpoint_read(self->work.path.text, earlier, error));
    self->has_unread_work = false;
    if (!earlier->identity &&
        size_of_file(file_in(self->work.path.text, CHECKPOINT_NAME).text) >= 0)
        WARN(self->observer, "the checkpoint in %s is damaged, so that work is of no use",
             self->work.path.text);
    /* What is there may be the earlier run's own, if that was stopped as it moved in. */
    return earlier->placing_stamp ? ASTRA_OK : placement_check(&self->place, error);
}

static int64_t piece_lines_of(const astra_report *report) {
    return sink_piece_lines(report, lines_in_slot(report->shape[2]));
}

/* Packing takes room for two more pieces, and some of its own. */
int64_t output_thread_bytes(const astra_report *report) {
    const int64_t piece = piece_lines_of(report) * report->shape[2] * (int64_t)sizeof(float);
    return (piece > SLOT_BYTES ? piece : 0) + SLOT_BYTES +
           (report->settings.compression ? 2 * min64(piece, INT64_C(8) * SLOT_BYTES) : 0);
}

astra_status output_check_room(const output *self, int64_t written, int64_t more,
                               astra_error *error) {
    const astra_report *r = self->report;
    const char *path = self->place.path.text;
    const int64_t all = sink_bytes(r), left = all - all / r->shape[0] * written,
                  files = r->settings.output_format == ASTRA_FORMAT_TIFF_STACK
                              ? r->shape[0]
                              : max64(r->settings.parts, 1);
    astra_error why;
    astra_status status = draft_check_size(path, all / files, &why);
    if (status == ASTRA_OK && written < r->shape[0])
        status = draft_check_room(path, home_of(self->work.path.text).text, left, &why);
    if (status != ASTRA_OK && !r->settings.dry_run)
        return FAIL(error, status, "%s", why.message);
    if (status != ASTRA_OK)
        WARN(self->observer, "%s", why.message);
    else if (more > 0 && draft_check_room(path, home_of(self->work.path.text).text,
                                          min64(left, INT64_MAX - more) + more, &why) != ASTRA_OK)
        WARN(self->observer,
             "with its checkpoints, %s; if it fills up, free some room and run the same command",
             why.message);
    return ASTRA_OK;
}

void output_warn_of_format(const output *self) {
    const astra_report *r = self->report;
    if (r->settings.output_format == ASTRA_FORMAT_TIFF && needs_big_tiff(sink_bytes(r)) &&
        r->shape[0] > 1)
        WARN(self->observer,
             "%s is over 4 GiB, so it is a BigTIFF, which ImageJ opens only through Bio-Formats; "
             "--output-format tiff-stack opens anywhere",
             self->place.path.text);
}

static void record_reconstruction(const void *teller, const char *scan_path, writer *file) {
    const astra_report *report = teller;
    volume_file_describe(file, scan_path, report);
    options_record(astra_settings_options(), &report->settings, file, SETTINGS_PATH);
}

static astra_status list_settings(const void *teller, char **text, astra_error *error) {
    const astra_report *report = teller;
    char *settings = NULL;
    TRY(options_as_text(astra_settings_options(), &report->settings, "astra_c.", &settings, error));
    const bool is_printed = asprintf(text, report->applied ? "%sastra_c.applied=%s\n" : "%s%s",
                                     settings, cures_listed(report->applied).text) >= 0;
    free(settings);
    *text = is_printed ? *text : NULL;
    return is_printed ? ASTRA_OK : FAIL(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
}

static volume_story story_of(const output *self) {
    const astra_report *r = self->report;
    return self->story.teller ? self->story
                              : (volume_story){attenuation_per(r->length_unit),
                                               record_reconstruction, list_settings, r};
}

static int64_t slice_bytes(const astra_report *report) {
    return report->shape[1] * report->shape[2] * (int64_t)sizeof(float);
}

void output_close(output *self) {
    if (self->files)
        self->files->close(self->files);
    self->files = NULL;
}

astra_status output_open(output *self, const char *input, sink_mark from, bool *is_lost,
                         astra_error *error) {
    const astra_report *r = self->report;
    const char *folder = self->work.path.text;
    output_close(self);
    TRY(sink_open((sink_terms){r, self->place.path.text, folder, input, story_of(self)}, from,
                  &self->files, error));
    *is_lost = self->files->has_lost_work ||
               (from.slices > r->shape[0] / 2 &&
                size_of_file(file_in(folder, MIDDLE_NAME).text) != slice_bytes(r));
    if (*is_lost)
        output_close(self);
    return ASTRA_OK;
}

astra_status output_reopen(output *self, const char *input, sink_mark from, astra_error *error) {
    bool is_lost = false;
    TRY(output_open(self, input, from, &is_lost, error));
    return is_lost ? FAIL(error, ASTRA_IO_FAILED,
                          "what other ranks wrote into %s is not there; the output must be on a "
                          "file system that all of them share",
                          self->work.path.text)
                   : ASTRA_OK;
}

/* Some formats can only be appended to. And NFS writes whole pages from a cache that it only checks
 * when a file is opened, so two hosts at once could undo each other's bytes. */
void output_share(output *self) {
    const astra_settings *s = &self->report->settings;
    struct statfs disk;
    self->is_reopened = s->output_format == ASTRA_FORMAT_TIFF ||
                        (s->output_format == ASTRA_FORMAT_HDF5 &&
                         (s->compression || statfs(self->work.path.text, &disk) != 0 ||
                          disk.f_type == NFS_SUPER_MAGIC));
}

typedef struct writing {
    const output *to;
    int64_t first_slice;
    int middle; /* the file for that slice, if it is among these */
    atomic_llong too_low, too_high;
    value_extremes extremes;
    pthread_mutex_t lock; /* for those */
} writing;

static writing writing_to(const output *self, int64_t first_slice) {
    return (writing){self, first_slice, -1, .extremes = NO_EXTREMES,
                     .lock = PTHREAD_MUTEX_INITIALIZER};
}

static astra_status measure_piece(void *user, ring_piece piece, astra_error *error) {
    writing *slab = user;
    const astra_report *r = slab->to->report;
    if (!isnan(r->settings.mask_circle))
        output_mask(r, piece);
    if (!is_scaled(r->settings.output_type))
        return ASTRA_OK;
    const value_extremes own = output_extremes(r, piece);
    (void)pthread_mutex_lock(&slab->lock); /* a plain mutex cannot fail */
    slab->extremes = extremes_joined(slab->extremes, own);
    (void)pthread_mutex_unlock(&slab->lock);
    return ASTRA_OK;
}

astra_status output_measure(const output *self, const ring *way, const astra_array *slices,
                            value_extremes *found, const astra_progress *progress,
                            astra_error *error) {
    writing slab = writing_to(self, 0);
    TRY(ring_download(way, slices, (ring_job){measure_piece, &slab, piece_lines_of(self->report)},
                      progress, error));
    *found = slab.extremes;
    return ASTRA_OK;
}

static astra_status write_piece(void *user, ring_piece piece, astra_error *error) {
    writing *slab = user;
    const astra_report *r = slab->to->report;
    const int64_t slice = slab->first_slice + piece.slice,
                  count = count_of(piece.lines) * r->shape[2];
    TRY(measure_piece(slab, piece, error));
    if (slice == r->shape[0] / 2 &&
        !write_at(slab->middle, piece.values, count * (int64_t)sizeof(float),
                  piece.lines.first * r->shape[2] * (int64_t)sizeof(float)))
        return cannot_write(slab->to->place.path.text, error);
    int64_t beyond[2] = {0};
    if (is_scaled(r->settings.output_type))
        output_narrow(&r->settings, piece.values, count, beyond);
    slab->too_low += beyond[0];
    slab->too_high += beyond[1];
    return slab->to->files->put(slab->to->files, slice, piece.lines, piece.values, error);
}

astra_status output_write(output *self, const ring *way, const astra_array *slices, sink_mark *mark,
                          tally *sums, const astra_progress *progress, astra_error *error) {
    const astra_report *r = self->report;
    const int64_t end = mark->slices + astra_array_shape(slices).slices, middle = r->shape[0] / 2;
    const bool has_middle = mark->slices <= middle && middle < end;
    writing slab = writing_to(self, mark->slices);
    if (has_middle && (slab.middle = open(file_in(self->work.path.text, MIDDLE_NAME).text,
                                          O_WRONLY | O_CREAT | O_CLOEXEC, 0666)) < 0)
        return cannot_write(self->place.path.text, error);
    astra_status status = ring_download(
        way, slices, (ring_job){write_piece, &slab, piece_lines_of(r), self->files->most_threads},
        progress, error);
    if (has_middle && !flush_and_close(slab.middle) && status == ASTRA_OK)
        status = cannot_write(self->place.path.text, error);
    TRY(status);
    TRY(self->files->commit(self->files, &mark->length, error));
    if (self->is_reopened)
        output_close(self);
    mark->slices = end;
    sums->too_low = slab.too_low;
    sums->too_high = slab.too_high;
    sums->extremes = slab.extremes;
    return ASTRA_OK;
}

astra_status output_finish(output *self, const astra_progress *progress, astra_error *error) {
    const astra_status status = self->files->finish(self->files, progress, error);
    output_close(self);
    return status;
}

astra_status output_read_middle(const output *self, float *slice, astra_error *error) {
    const file_path path = file_in(self->work.path.text, MIDDLE_NAME);
    if (!read_from(path.text, slice, slice_bytes(self->report), 0))
        return FAIL(error, ASTRA_IO_FAILED, "cannot read %s for the preview: %s", path.text,
                    strerror(errno));
    return ASTRA_OK;
}

static astra_status draw_preview(const output *self, draft *picture, float *slice,
                                 astra_error *error) {
    const astra_report *r = self->report;
    TRY(output_read_middle(self, slice, error));
    TRY(preview_begin(picture, r->settings.preview, error));
    TRY(r->settings.output_type == ASTRA_OUTPUT_INT32
            ? preview_write_labels(picture, slice, r->shape[1], r->shape[2], error)
            : preview_write(picture, slice, r->shape[1], r->shape[2], error));
    return draft_publish(picture, error);
}

astra_status output_preview(const output *self, astra_error *error) {
    if (!self->report->settings.preview)
        return ASTRA_OK;
    float *slice = NULL;
    ALLOCATE(slice, self->report->shape[1] * self->report->shape[2], error);
    draft picture = {0};
    const astra_status status = draw_preview(self, &picture, slice, error);
    draft_discard(&picture);
    free(slice);
    return status;
}

void output_release(output *self, bool keep_work) {
    output_close(self);
    work_folder_leave(&self->work, keep_work);
    free(self->sample);
}
