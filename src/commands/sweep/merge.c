/* Gathers a sweep's points into one file, and scores each picture on the way. It runs on the host,
 * so it needs no GPU, and scores all points alike whichever devices made them. */
#include "base/host.h"
#include "base/math/sort.h"
#include "base/threads.h"
#include "commands/sweep/file.h"
#include "commands/sweep/results.h"
#include "commands/sweep/scores.h"
#include "options/record.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define MERGED_NAME "merged.json"

/* The grey scale comes from a sample of the middle slice of some points. A page holds about so many
 * pixels of thumbnails, and as many of details. */
enum {
    SAMPLED_POINTS = 32,
    SAMPLES_IN_POINT = 1 << 14,
    PAGE_PIXELS = 12 << 20,
    WIDEST_THUMBNAIL = 512
};

const char *const COLUMN_NAMES[RESULT_COLUMNS] = {
    "residual",    "holdout_error", "sharpness",         "entropy",
    "truth_error", "chosen_center", "chosen_iterations", "chosen_regularization"};

typedef struct merge {
    sweep *of;
    sweep_results results;
    work_folder work;
    int threads, temp_file; /* the second is of VALUES_NAME, or -1 */
    bool is_mapped;
    int64_t slice, voxels;
    float *slices, *truth; /* the first has one for each thread */
    picture_sums *sums;
    grey_scale bins;
} merge;

static int64_t slice_voxels(const sweep *self) {
    return self->volume.shape[1] * self->volume.shape[2];
}

static int64_t lasting_bytes(const sweep *self) {
    enum { MERGER_BYTES = 64 << 20, THUMBNAIL_BYTES = 3 * PAGE_PIXELS };
    return MERGER_BYTES + THUMBNAIL_BYTES + slice_voxels(self) * (int64_t)sizeof(float) +
           self->grid.points * (int64_t)sizeof(picture_sums);
}

static int64_t thread_bytes(const sweep *self) {
    enum { PICTURE_BYTES = 4 << 20 };
    return slice_voxels(self) * (int64_t)sizeof(float) + PICTURE_BYTES;
}

/* It leaves half the room to what the runs before it have not given back. */
static int count_threads(const sweep *self) {
    const int64_t room =
        given_or(self->base.memory_limit, host_free_memory()) / 2 - lasting_bytes(self);
    return (int)max64(min64(min64(given_or(self->base.threads, host_cores()), MOST_IO_THREADS),
                            room / thread_bytes(self)),
                      1);
}

void sweep_plan_merge(sweep *self) {
    static const double BYTES_A_SECOND = 3e8;
    self->report.merge_memory =
        lasting_bytes(self) + count_threads(self) * thread_bytes(self) + self->check_bytes;
    self->report.merge_seconds =
        1 + (double)self->grid.points * (double)sweep_point_bytes(self) / BYTES_A_SECOND;
}

/* The entropy's bins reach further than the pictures' greys, or the tails would count as order. */
static astra_status sample_scales(merge *self, astra_error *error) {
    OWNED(free) float *samples = NULL;
    ALLOCATE(samples, (int64_t)SAMPLED_POINTS * SAMPLES_IN_POINT, error);
    const int64_t points = self->of->grid.points, taken = min64(points, SAMPLED_POINTS);
    int64_t count = 0;
    for (int64_t i = 0; i < taken; ++i) {
        TRY(store_read(self->of, i * (points - 1) / max64(taken - 1, 1),
                       self->of->volume.shape[0] / 2, self->slices, error));
        for (int64_t at = 0; at < self->voxels; at += ceil_div(self->voxels, SAMPLES_IN_POINT) | 1)
            samples[count++] = isfinite(self->slices[at]) ? self->slices[at] : 0;
    }
    sort_floats(samples, count);
    const grey_scale scale = self->results.scale = grey_scale_of_sorted(samples, count);
    const double spare = (scale.white - scale.black) / 2;
    self->bins = (grey_scale){scale.black - spare, scale.white + spare};
    return ASTRA_OK;
}

static astra_status draw(const merge *self, grey_image slice, point_result *result,
                         astra_error *error) {
    const int64_t side =
        min64((int64_t)sqrt((double)PAGE_PIXELS / (double)self->of->grid.points), WIDEST_THUMBNAIL);
    slice.scale = self->results.scale;
    TRY(thumbnail_whole(slice, side, &result->whole, error));
    return max64(slice.height, slice.width) > side
               ? thumbnail_middle(slice, side, &result->middle, error)
               : ASTRA_OK;
}

static astra_status take_slice(const void *user, int64_t row, int thread, astra_error *error) {
    const merge *self = user;
    const int64_t *shape = self->of->volume.shape, bytes = self->voxels * (int64_t)sizeof(float);
    float *values = self->slices + thread * self->voxels;
    TRY(store_read(self->of, row, self->slice, values, error));
    if (self->temp_file >= 0 &&
        !(self->is_mapped ? map_at : stream_at)(
            self->temp_file, values, bytes, VALUES_OFFSET + (row * shape[0] + self->slice) * bytes))
        return cannot_write(file_in(self->of->folder.path, VALUES_NAME).text, error);
    const grey_image slice = {values, shape[1], shape[2], shape[2], self->bins};
    scores_add(&self->sums[row], slice, self->truth);
    return self->slice == shape[0] / 2 ? draw(self, slice, &self->results.points[row], error)
                                       : ASTRA_OK;
}

static astra_status take_slices(merge *self, const astra_progress *progress, astra_error *error) {
    const sweep *of = self->of;
    const int64_t *shape = of->volume.shape;
    TRY(sample_scales(self, error));
    for (self->slice = 0; self->slice < shape[0]; ++self->slice) {
        const int64_t stored = side_volume_slice(&of->truth, of->box.slices.first + self->slice);
        if (self->truth)
            TRY(volume_read(&of->truth.stored,
                            (astra_range[]){{stored, stored + 1}, {0, shape[1]}, {0, shape[2]}},
                            self->truth, error));
        TRY(tasks_run(self->threads, of->grid.points, take_slice, self,
                      PROGRESS_OF_STEP(progress, self->slice, shape[0]), error));
    }
    return ASTRA_OK;
}

static astra_status describe_values(const merge *self, writer *file, astra_error *error) {
    const sweep *of = self->of;
    sweep_file_describe(file, self->temp_file, of->grid.points, &of->volume, of->scan_path,
                        of->stamp.text);
    astra_settings shared = of->base;
    OWNED(free) const char **texts = NULL;
    ALLOCATE(texts, of->grid.points, error);
    for (const sweep_axis *axis = of->grid.axes; axis < of->grid.axes + of->grid.count; ++axis) {
        for (int64_t row = 0; row < of->grid.points; ++row)
            texts[row] = axis_value(axis, row);
        TRY(option_record_each(axis->option, texts, of->grid.points, file, SWEEP_POINTS_PATH,
                               error));
    }
    shared.slices = of->box.slices;
    for (const astra_option *option = astra_settings_options(); option->name; ++option)
        if (!sweep_grid_varies(&of->grid, option) && changes_result(option))
            option_record(option, &shared, file, SWEEP_SETTINGS_PATH);
    return writer_save(file, error);
}

static astra_status publish_values(merge *self, astra_error *error) {
    const file_path path = file_in(self->of->folder.path, VALUES_NAME);
    writer *file = NULL;
    astra_status status = writer_open(file_in(self->work.path.text, "metadata").text, path.text,
                                      ASTRA_COMPRESSION_NONE, &file, error);
    if (status == ASTRA_OK)
        status = describe_values(self, file, error);
    writer_destroy(file);
    TRY(status);
    return take_name(file_in(self->work.path.text, UNFINISHED_NAME).text, path.text, true) &&
                   flush_to_disk(self->of->folder.path)
               ? ASTRA_OK
               : cannot_finish(path.text, error);
}

static void gather_numbers(merge *self) {
    sweep_results *results = &self->results;
    for (int64_t row = 0; row < self->of->grid.points; ++row) {
        double *numbers = results->points[row].numbers;
        json_t *record = record_load(store_record_path(self->of, row).text);
        for (int column = 0; column < RESULT_COLUMNS; ++column)
            numbers[column] = number_of(record, COLUMN_NAMES[column]);
        json_decref(record);
        numbers[COLUMN_SHARPNESS] = scores_sharpness(&self->sums[row]);
        numbers[COLUMN_ENTROPY] = scores_entropy(&self->sums[row]);
        numbers[COLUMN_TRUTH] = scores_error(&self->sums[row]);
        for (int column = 0; column < RESULT_COLUMNS; ++column)
            results->has[column] |= !isnan(numbers[column]);
    }
    if (!results->has[COLUMN_RESIDUAL])
        WARN(&self->of->log.observer,
             "there is no residual%s: the rays through these slices cross too many others; choose "
             "--slices nearer the source's plane",
             self->of->options.holdout ? " and no held-out error" : "");
    results->has[COLUMN_RESIDUAL] = true;
}

/* A file that is up to date is left alone, since its reader may have edited it. */
static astra_status publish_texts(const merge *self, astra_error *error) {
    static const struct {
        const char *name;
        text_printer *print;
    } FILES[] = {{TABLE_NAME, print_sweep_table},
                 {CONFIG_NAME, print_sweep_config},
                 {PAGE_NAME, print_sweep_page}};
    const sweep_results *results = &self->results;
    const file_path mark = file_in(self->of->store.text, MERGED_NAME);
    OWNED(json_decref)
    json_t *before = record_load(mark.text),
           *now = json_pack("{s:s, s:o}", "best_by", COLUMN_NAMES[results->best_by], "truth_error",
                            record_number(results->points[results->best].numbers[COLUMN_TRUTH]));
    const bool is_current = self->of->is_merged && json_equal(before, now);
    for (int i = 0; i < COUNT_OF(FILES); ++i) {
        const file_path path = file_in(self->of->folder.path, FILES[i].name);
        if (!is_current || size_of_file(path.text) < 0)
            TRY(folder_publish(&self->of->folder, FILES[i].name, FILES[i].print, results,
                               self->of->log.listener, error));
    }
    if (!is_current)
        return record_save(mark.text, json_incref(now), error);
    return ASTRA_OK;
}

static astra_status run_merge(merge *self, const astra_progress *progress, astra_error *error) {
    sweep *of = self->of;
    const file_path path = file_in(of->folder.path, VALUES_NAME);
    self->work = work_folder_for(path.text);
    TRY(work_folder_hold(&self->work, path.text, error));
    of->is_merged = sweep_file_is_of(path.text, of->stamp.text);
    TRY(check_replaceable(path.text, (replace_rules){0, true, is_hdf5_of_kind, SWEEP_FORMAT.name},
                          error));
    if (!of->is_merged &&
        (self->temp_file = open(file_in(self->work.path.text, UNFINISHED_NAME).text,
                                O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) < 0)
        return cannot_write(path.text, error);
    self->is_mapped = is_in_memory(of->folder.path);
    ALLOCATE(self->results.points, of->grid.points, error);
    ALLOCATE(self->sums, of->grid.points, error);
    if (!(self->slices =
              host_reserve(self->threads * self->voxels * (int64_t)sizeof(float), error)))
        return ASTRA_OUT_OF_MEMORY;
    if (volume_is_open(&of->truth.stored))
        ALLOCATE(self->truth, self->voxels, error);
    TRY(take_slices(self, progress, error));
    gather_numbers(self);
    sweep_find_best(&self->results, &of->report);
    if (!of->is_merged)
        TRY(publish_values(self, error));
    TRY(publish_texts(self, error));
    store_tidy(of);
    return ASTRA_OK;
}

astra_status sweep_merge(sweep *self, const astra_progress *progress, astra_error *error) {
    merge all = {self,
                 {self},
                 .threads = count_threads(self),
                 .temp_file = -1,
                 .voxels = slice_voxels(self)};
    const astra_status status = run_merge(&all, progress, error);
    if (all.temp_file >= 0)
        (void)close(all.temp_file); /* it has been flushed, or is of no use */
    work_folder_leave(&all.work, false);
    for (int64_t row = 0; all.results.points && row < self->grid.points; ++row) {
        free(all.results.points[row].whole);
        free(all.results.points[row].middle);
    }
    free(all.results.points);
    free(all.sums);
    free(all.slices);
    free(all.truth);
    return status;
}
