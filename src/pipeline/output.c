#include "pipeline/output.h"

#include "base/observer.h"
#include "base/sort.h"
#include "io/names.h"
#include "io/preview.h"
#include "io/text.h"
#include "io/volume_file.h"
#include "pipeline/record.h"
#include "pipeline/scan.h"

#include <errno.h>

enum { SAMPLES_IN_SLICE = 1 << 17, TAIL_SHARE = 10000, PAGE_OVERHEAD = 4096 };

/* An automatic range reaches this much further at each end, for the slices that it did not see. */
static const double HEADROOM = 0.1;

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
    if (s->output_format == ASTRA_FORMAT_AUTO)
        s->output_format = format_by_name(path);
    REQUIRE(s->output_format == ASTRA_FORMAT_HDF5 || s->compression <= ASTRA_COMPRESSION_GZIP,
            error, "that --compression is for HDF5; TIFF takes gzip, which it calls Deflate");
    REQUIRE(!(s->mask_circle <= 0), error, "--mask-circle is %g; it must be above 0, such as 1",
            s->mask_circle);
    if (s->output_type == ASTRA_OUTPUT_FLOAT32 && !isnan(s->output_range[0])) {
        WARN(observer, "--output-range has no effect: it is for --output-type uint16 or uint8");
        s->output_range[0] = s->output_range[1] = NAN;
    }
    REQUIRE(!isinf(s->output_range[1] - s->output_range[0]), error, "--output-range is too wide");
    REQUIRE(!s->preview || has_suffix(s->preview, ".png"), error,
            "--preview is a PNG, so %s must end in .png", s->preview);
    return ASTRA_OK;
}

static astra_status tiff_failure(const output *self, astra_error *error) {
    return FAIL(error, ASTRA_IO_FAILED, "cannot write %s: %s", self->path,
                errno ? strerror(errno) : self->tiff.cause);
}

astra_status output_begin(output *made, const char *path, astra_shape shape, astra_report *report,
                          const astra_observer *observer, astra_error *error) {
    *made = (output){report, observer, path};
    const astra_settings *s = &report->settings;
    made->is_range_automatic = output_lacks_range(made);
    if (s->preview)
        TRY(preview_begin(&made->preview, s->preview, error));
    const int64_t slice_bytes = shape.lines * shape.columns * bytes_of_type(s->output_type);
    if (s->output_format == ASTRA_FORMAT_HDF5) {
        const int64_t doubles = shape.slices + shape.lines + shape.columns + s->iterations;
        return writer_create(
            path, &VOLUME_FORMAT,
            size_product(slice_bytes + ceil_div(8 * doubles, shape.slices), shape.slices),
            s->compression, s->overwrite, &made->h5, error);
    }
    const draft_terms terms = {size_product(slice_bytes + PAGE_OVERHEAD, shape.slices),
                               s->overwrite, is_tiff_volume};
    return s->output_format == ASTRA_FORMAT_TIFF
               ? draft_begin(&made->pages, path, terms, error)
               : folder_draft_begin(&made->stack, path, terms, error);
}

static astra_status open_tiff(output *self, const char *path, int64_t pages, astra_error *error) {
    const astra_report *r = self->report;
    const bool is_big = needs_big_tiff(size_product(
        r->shape[1] * r->shape[2] * bytes_of_type(r->settings.output_type) + PAGE_OVERHEAD, pages));
    if (is_big && pages > 1)
        WARN(self->observer,
             "%s is over 4 GiB, so it is a BigTIFF, which ImageJ opens only through Bio-Formats; "
             "--output-format tiff-stack opens anywhere",
             self->path);
    errno = 0;
    return tiff_open(&self->tiff, path, is_big ? "w8" : "w") ? ASTRA_OK : tiff_failure(self, error);
}

astra_status output_lay_out(output *self, astra_error *error) {
    if (self->h5)
        return volume_file_lay_out(self->h5, self->report, error);
    return self->pages.path ? open_tiff(self, self->pages.temporary, self->report->shape[0], error)
                            : ASTRA_OK;
}

static bool is_masked(const astra_report *r, int64_t y, int64_t x) {
    const double height = (double)r->shape[1], width = (double)r->shape[2],
                 radius = r->settings.mask_circle *
                          fmin(height * r->voxel_size[1], width * r->voxel_size[2]) / 2,
                 up = ((double)y - (height - 1) / 2) * r->voxel_size[1],
                 across = ((double)x - (width - 1) / 2) * r->voxel_size[2];
    return up * up + across * across > radius * radius;
}

bool output_lacks_range(const output *self) {
    const astra_settings *s = &self->report->settings;
    return s->output_type != ASTRA_OUTPUT_FLOAT32 && isnan(s->output_range[0]);
}

astra_status output_sample(output *self, const float *slice, astra_error *error) {
    const int64_t width = self->report->shape[2], count = self->report->shape[1] * width;
    if (!self->sample)
        ALLOCATE(self->sample, SAMPLE_ROWS * min64(count, SAMPLES_IN_SLICE), error);
    for (int64_t i = 0; i < count; i += ceil_div(count, SAMPLES_IN_SLICE) | 1)
        self->sample[self->sampled++] =
            is_masked(self->report, i / width, i % width) ? 0 : slice[i];
    return ASTRA_OK;
}

void output_settle_range(output *self) {
    sort_floats(self->sample, self->sampled);
    const int64_t tail = self->sampled / TAIL_SHARE;
    const double low = self->sample[tail], high = self->sample[self->sampled - 1 - tail],
                 spare = high > low ? HEADROOM * (high - low) : fmax(fabs(low), 1);
    const astra_settings *s = &self->report->settings;
    double *range = self->report->settings.output_range;
    /* Nothing lies past a bound, but the mask's zeros may. */
    range[0] = high > low && s->min <= low ? fmax(low - spare, s->min) : low - spare;
    range[1] = high > low && s->max >= high ? fmin(high + spare, s->max) : high + spare;
    NOTE(self->observer, "the integers span %.4g to %.4g per %s", range[0], range[1],
         self->report->length_unit);
}

static void mask(const astra_report *r, int64_t count, float *values) {
#pragma omp parallel for num_threads((int)r->settings.threads)
    for (int64_t line = 0; line < count * r->shape[1]; ++line)
        for (int64_t x = 0; x < r->shape[2]; ++x)
            if (is_masked(r, line % r->shape[1], x))
                values[line * r->shape[2] + x] = 0;
}

static void round_to_type(output *self, int64_t count, float *values) {
    const astra_settings *s = &self->report->settings;
    const value_scale scale = scale_of(s);
    int64_t too_low = 0, too_high = 0;
#pragma omp parallel for num_threads((int)s->threads) reduction(+ : too_low, too_high)
    for (int64_t i = 0; i < count; ++i) {
        const double level = (values[i] - scale.offset) / scale.factor + 0.5;
        too_low += level < 0;
        too_high += level >= scale.top + 1;
        values[i] = (float)(int)(level > 0 ? (level < scale.top ? level : scale.top) : 0);
    }
    self->too_low += too_low;
    self->too_high += too_high;
}

static astra_status write_tiff(output *self, int64_t slice, const float *values,
                               astra_error *error) {
    const astra_report *r = self->report;
    const bool is_stack = r->settings.output_format == ASTRA_FORMAT_TIFF_STACK;
    if (!self->record)
        TRY(options_as_text(astra_settings_options(), &r->settings, "astra_c.", &self->record,
                            error));
    if (is_stack) {
        char path[PATH_MAX];
        folder_draft_slice(&self->stack, r->settings.slices.first + slice, path);
        tiff_close(&self->tiff);
        TRY(open_tiff(self, path, 1, error));
    }
    errno = 0;
    return tiff_write_slice(&self->tiff, r, slice, is_stack ? 1 : r->shape[0], self->record, values)
               ? ASTRA_OK
               : tiff_failure(self, error);
}

astra_status output_write(output *self, int64_t first, int64_t count, float *values,
                          astra_error *error) {
    const astra_report *r = self->report;
    const int64_t area = r->shape[1] * r->shape[2], middle = r->shape[0] / 2 - first;
    if (!isnan(r->settings.mask_circle))
        mask(r, count, values);
    if (r->settings.preview && middle >= 0 && middle < count)
        TRY(preview_write(&self->preview, values + middle * area, r->shape[1], r->shape[2], error));
    if (r->settings.output_type != ASTRA_OUTPUT_FLOAT32)
        round_to_type(self, count * area, values);
    if (self->h5) {
        write_slices(self->h5, VOLUME_PATH, first, count, values);
        return writer_status(self->h5, error);
    }
    for (int64_t i = 0; i < count; ++i)
        TRY(write_tiff(self, first + i, values + i * area, error));
    return ASTRA_OK;
}

/* A stated range often starts at zero, to cut off the air's noise, so only its top counts. */
static void tell_saturation(const output *self) {
    const astra_report *r = self->report;
    const bool is_automatic = self->is_range_automatic;
    const double share = (double)(self->too_high + (is_automatic ? self->too_low : 0)) /
                         (double)r->shape[0] / (double)r->shape[1] / (double)r->shape[2];
    if (share > 10.0 / TAIL_SHARE)
        WARN(self->observer,
             "%.2g%% of the voxels lie %s range, %.4g to %.4g, and are saturated; %s", 100 * share,
             is_automatic ? "beyond the automatic" : "above the", r->settings.output_range[0],
             r->settings.output_range[1],
             is_automatic ? "give --output-range" : "widen --output-range, or leave it out");
    else if (self->too_low + self->too_high > 0)
        NOTE(self->observer, "%" PRId64 " voxels lie beyond the range, and are saturated",
             self->too_low + self->too_high);
}

astra_status output_publish(output *self, const char *scan_path, astra_error *error) {
    const astra_report *r = self->report;
    tell_saturation(self);
    tiff_close(&self->tiff);
    if (self->h5) {
        volume_file_record(self->h5, scan_path, r);
        options_record(astra_settings_options(), &r->settings, self->h5, SETTINGS_PATH);
    }
    TRY(self->h5           ? writer_publish(self->h5, error)
        : self->pages.path ? draft_publish(&self->pages, error)
                           : folder_draft_publish(&self->stack, error));
    return r->settings.preview ? draft_publish(&self->preview, error) : ASTRA_OK;
}

void output_release(output *self) {
    tiff_close(&self->tiff);
    writer_destroy(self->h5);
    draft_discard(&self->preview);
    draft_discard(&self->pages);
    folder_draft_discard(&self->stack);
    free(self->record);
    free(self->sample);
}
