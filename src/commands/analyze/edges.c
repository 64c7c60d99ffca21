/* Sobel's gradient from file to file, in slabs that each read one more slice at both ends. On a
 * GPU, several workers take turns, so one reads while another computes and a third writes. */
#include "base/threads.h"
#include "commands/analyze/analysis.h"
#include "core/bytes.h"
#include "scan/scan.h"

enum { MOST_WORKERS = 3, HALO = 2, USUAL_SLAB_BYTES = 128 << 20, LEAST_USUAL_SLICES = 16 };

astra_edge_detection astra_edge_detection_defaults(void) {
    return (astra_edge_detection){analysis_defaults(), .output_range = {NAN, NAN}};
}

#define OPTION(...) OPTION_OF(astra_edge_detection, __VA_ARGS__)

const astra_option *astra_edge_detection_options(void) {
    static const astra_option OPTIONS[] = {
        OPTION("per-slice", SWITCH, per_slice, NULL, "Take each slice as a 2D image"),
        OPTION("output-type", CHOICE, output_type, "float32|uint16|uint8", "Integers saturate"),
        OPTION("output-range", INTERVAL, output_range, "LO,HI|auto",
               "What the integers span (default: from 0 to the strong edges)"),
        ANALYSIS_OPTIONS(astra_edge_detection, "Save the middle slice as a picture"),
        {0},
    };
    return OPTIONS;
}

typedef struct worker {
    astra_context *context;
    staging_buffers staging;
    astra_array *in, *out;
} worker;

typedef struct detection {
    analysis_job analysis;
    astra_edge_detection settings;
    int64_t slab_slices;
    int worker_count;
    worker workers[MOST_WORKERS];
    atomic_llong read, written; /* slabs */
    sink_mark mark;
    value_tally sums;
} detection;

/* The stored slices that some of the output's depend on. */
static astra_range slices_behind(const detection *self, astra_range wanted) {
    const int64_t first = self->settings.common.slices.first, reach = !self->settings.per_slice;
    return overlap_of((astra_range){first + wanted.first - reach, first + wanted.end + reach},
                      (astra_range){0, self->analysis.input.shape.slices});
}

static astra_status read_slab(const detection *self, const worker *own, astra_range wanted,
                              const astra_progress *progress, astra_error *error) {
    const astra_range stored = slices_behind(self, wanted);
    astra_array in = array_part(own->in, 0, 0, count_of(stored));
    return analysis_load(&own->staging, &self->analysis.input, stored.first, false, &in, progress,
                         error);
}

static astra_status detect(const detection *self, const worker *own, astra_range wanted,
                           astra_array *edges, const astra_progress *progress, astra_error *error) {
    const astra_range stored = slices_behind(self, wanted);
    const astra_array in = array_part(own->in, 0, 0, count_of(stored));
    astra_array out = array_part(own->out, 0, 0, count_of(stored));
    *edges = array_part(&out, 0, self->settings.common.slices.first + wanted.first - stored.first,
                        count_of(wanted));
    return astra_sobel(&in, &out, self->settings.per_slice, progress, error);
}

static astra_status run_worker(void *job, int member, const astra_progress *progress,
                               astra_error *error) {
    detection *self = job;
    const worker *own = &self->workers[member];
    const int64_t slabs = self->analysis.found.slabs;
    for (int64_t slab = member, done = 0; slab < slabs; slab += self->worker_count, ++done) {
        const astra_range wanted = {slab * self->slab_slices, min64((slab + 1) * self->slab_slices,
                                                                    self->analysis.shape.slices)};
        const astra_progress *share = PROGRESS_OF_STEP(progress, done, slabs);
        TRY(threads_await(&self->read, slab, share, error));
        TRY(read_slab(self, own, wanted, PROGRESS_BETWEEN(share, 0, 0.4), error));
        ++self->read;
        astra_array edges;
        TRY(detect(self, own, wanted, &edges, PROGRESS_BETWEEN(share, 0.4, 0.5), error));
        TRY(threads_await(&self->written, slab, share, error));
        value_tally sums;
        TRY(output_write(&self->analysis.output, &own->staging, &edges, &self->mark, &sums,
                         PROGRESS_BETWEEN(share, 0.5, 1), error));
        self->sums = tallies_joined(self->sums, sums);
        ++self->written;
    }
    return ASTRA_OK;
}

static astra_status resolve_range(detection *self) {
    analysis_job *s = &self->analysis;
    const int64_t count = min64(s->shape.slices, MOST_SAMPLED_SLICES);
    const astra_progress *waiting = PROGRESS_BETWEEN(s->progress, 0, 0);
    for (int64_t i = 0; i < count; ++i) {
        const int64_t slice = (2 * i + 1) * s->shape.slices / (2 * count);
        const astra_range one = {slice, slice + 1};
        astra_array edges;
        TRY(read_slab(self, self->workers, one, waiting, s->error));
        TRY(detect(self, self->workers, one, &edges, waiting, s->error));
        TRY(output_sample(&s->output, &edges, s->error));
    }
    output_resolve_magnitudes(&s->output);
    return ASTRA_OK;
}

static astra_shape slab_shape(const detection *self, int64_t slices) {
    astra_shape shape = self->analysis.input.shape;
    shape.slices = min64(slices + (self->settings.per_slice ? 0 : HALO), shape.slices);
    return shape;
}

static double worker_bytes(const detection *self, int64_t slices) {
    return 2 * array_bytes(slab_shape(self, slices));
}

/* Small slabs overlap best, but each also unpacks the chunks that its two more slices lie in. */
static void cut_slabs(detection *self) {
    analysis_job *s = &self->analysis;
    const int64_t slice_bytes = s->shape.lines * s->shape.columns * (int64_t)sizeof(float),
                  chunk = s->input.store->is_packed ? s->input.store->chunk[0] : 1;
    int64_t slices =
        min64(max64(max64(USUAL_SLAB_BYTES / slice_bytes, LEAST_USUAL_SLICES), 4 * chunk),
              s->shape.slices);
    int workers = astra_context_device(s->context) == ASTRA_DEVICE_CUDA ? MOST_WORKERS : 1;
    while (workers > 1 &&
           (workers > s->io_threads || workers * worker_bytes(self, 1) > (double)s->room))
        --workers;
    while (slices > 1 &&
           (double)min64(workers, ceil_div(s->shape.slices, slices)) * worker_bytes(self, slices) >
               (double)s->room)
        slices -= ceil_div(slices, 8);
    self->slab_slices = slices;
    s->found.slabs = ceil_div(s->shape.slices, slices);
    self->worker_count = (int)min64(workers, s->found.slabs);
}

static astra_status open_worker(detection *self, worker *own) {
    const analysis_job *s = &self->analysis;
    const astra_analysis *common = s->settings;
    const astra_context_options place = {common->device.device, common->device.cuda_index,
                                         .threads = (int)common->threads};
    const astra_shape shape = slab_shape(self, self->slab_slices);
    TRY(astra_context_create(&place, &own->context, s->error));
    TRY(staging_open(&own->staging, own->context, s->io_threads / self->worker_count, s->error));
    TRY(array_reserve(own->context, ASTRA_VOLUME, shape, &own->in, s->error));
    return array_reserve(own->context, ASTRA_VOLUME, shape, &own->out, s->error);
}

static astra_status write_edges(detection *self, const astra_progress *progress) {
    analysis_job *s = &self->analysis;
    memcpy(self->settings.output_range, s->output.volume.range, sizeof self->settings.output_range);
    self->read = self->written = 0;
    self->mark = (sink_mark){0};
    self->sums = (value_tally){.extremes = NO_EXTREMES};
    TRY(analysis_open_files(s));
    return threads_run(self->worker_count, run_worker, self, progress, s->error);
}

static astra_status find_edges(detection *self, const char *volume, const char *path) {
    analysis_job *s = &self->analysis;
    volume_spec *written = &s->output.volume;
    CHECK_ROOM(&self->settings, astra_edge_detection, s->error);
    written->type = self->settings.output_type;
    memcpy(written->range, self->settings.output_range, sizeof written->range);
    TRY(analysis_open(s, volume, path, "Sobel gradient magnitude"));
    TRY(analysis_start(s, worker_bytes(self, 1),
                       "allow more, since it cannot take less than whole slices"));
    cut_slabs(self);
    for (int i = 0; i < self->worker_count; ++i)
        TRY(open_worker(self, &self->workers[i]));
    if (output_lacks_range(&s->output))
        TRY(resolve_range(self));
    TRY(write_edges(self, PROGRESS_BETWEEN(s->progress, 0, 0.98)));
    if (s->output.is_range_automatic && output_widen_range(&s->output, self->sums.extremes)) {
        output_close(&s->output);
        TRY(work_folder_empty(&s->output.work, s->error));
        TRY(write_edges(self, PROGRESS_BETWEEN(s->progress, 0.98, 0.98)));
    }
    if (s->output.is_range_automatic)
        NOTE(s->output.observer, "the integers span 0 to %.4g", written->range[1]);
    TRY(analysis_finish_files(s, PROGRESS_BETWEEN(s->progress, 0.98, 0.99)));
    output_tell_saturation(&s->output, &self->sums);
    return analysis_publish(s);
}

astra_status astra_edges(const char *volume, const char *path, const astra_edge_detection *settings,
                         const astra_observer *observer, astra_analysis_report *report,
                         astra_error *error) {
    detection self = {
        {"edges", astra_edge_detection_options(), &self.settings.common, observer, error},
        settings ? *settings : astra_edge_detection_defaults()};
    const astra_status status = find_edges(&self, volume, path);
    for (worker *own = self.workers; own < self.workers + MOST_WORKERS; ++own) {
        astra_array_destroy(own->in);
        astra_array_destroy(own->out);
        staging_close(&own->staging);
        astra_context_destroy(own->context);
    }
    return analysis_close(&self.analysis, status, report);
}
