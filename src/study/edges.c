/* Sobel's gradient from file to file, in slabs that each read one more slice at both ends. On a
 * card, several lanes take turns, so one reads while another computes and a third writes. */
#include "base/threads.h"
#include "core/footprint.h"
#include "pipeline/scan.h"
#include "study/study.h"

enum { MOST_LANES = 3, HALO = 2, USUAL_SLAB_BYTES = 128 << 20, LEAST_USUAL_SLICES = 16 };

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
        STUDY_OPTIONS(astra_edge_detection, "Save the middle slice as a picture"),
        {0},
    };
    return OPTIONS;
}

typedef struct lane {
    astra_context *context;
    ring way;
    astra_array *in, *out;
} lane;

typedef struct detection {
    study study;
    astra_edge_detection settings;
    int64_t slab_slices;
    int lane_count;
    lane lanes[MOST_LANES];
    atomic_llong read, written; /* slabs */
    sink_mark mark;
    tally sums;
} detection;

/* The stored slices that some of the output's depend on. */
static astra_range slices_behind(const detection *self, astra_range wanted) {
    const int64_t first = self->settings.common.slices.first, reach = !self->settings.per_slice;
    return overlap_of((astra_range){first + wanted.first - reach, first + wanted.end + reach},
                      (astra_range){0, self->study.input.shape.slices});
}

static astra_status read_slab(const detection *self, const lane *own, astra_range wanted,
                              const astra_progress *progress, astra_error *error) {
    const astra_range stored = slices_behind(self, wanted);
    astra_array in = array_part(own->in, 0, 0, count_of(stored));
    return study_load(&own->way, &self->study.input, stored.first, false, &in, progress, error);
}

static astra_status detect(const detection *self, const lane *own, astra_range wanted,
                           astra_array *edges, const astra_progress *progress, astra_error *error) {
    const astra_range stored = slices_behind(self, wanted);
    const astra_array in = array_part(own->in, 0, 0, count_of(stored));
    astra_array out = array_part(own->out, 0, 0, count_of(stored));
    *edges = array_part(&out, 0, self->settings.common.slices.first + wanted.first - stored.first,
                        count_of(wanted));
    return astra_sobel(&in, &out, self->settings.per_slice, progress, error);
}

static astra_status run_lane(void *job, int member, const astra_progress *progress,
                             astra_error *error) {
    detection *self = job;
    const lane *own = &self->lanes[member];
    const int64_t slabs = self->study.found.slabs;
    for (int64_t slab = member, done = 0; slab < slabs; slab += self->lane_count, ++done) {
        const astra_range wanted = {slab * self->slab_slices, min64((slab + 1) * self->slab_slices,
                                                                    self->study.shape.slices)};
        progress_stage whole, part;
        const astra_progress *share = progress_of_step(&whole, progress, done, slabs);
        TRY(crew_await(&self->read, slab, share, error));
        TRY(read_slab(self, own, wanted, progress_between(&part, share, 0, 0.4), error));
        ++self->read;
        astra_array edges;
        TRY(detect(self, own, wanted, &edges, progress_between(&part, share, 0.4, 0.5), error));
        TRY(crew_await(&self->written, slab, share, error));
        tally sums = {.extremes = NO_EXTREMES};
        TRY(output_write(&self->study.output, &own->way, &edges, &self->mark, &sums,
                         progress_between(&part, share, 0.5, 1), error));
        self->sums.too_low += sums.too_low;
        self->sums.too_high += sums.too_high;
        self->sums.extremes = extremes_joined(self->sums.extremes, sums.extremes);
        ++self->written;
    }
    return ASTRA_OK;
}

static astra_status settle_range(detection *self) {
    study *s = &self->study;
    const int64_t count = min64(s->shape.slices, SAMPLE_ROWS);
    progress_stage stage;
    const astra_progress *waiting = progress_between(&stage, s->progress, 0, 0);
    for (int64_t i = 0; i < count; ++i) {
        const int64_t slice = (2 * i + 1) * s->shape.slices / (2 * count);
        const astra_range one = {slice, slice + 1};
        astra_array edges;
        TRY(read_slab(self, self->lanes, one, waiting, s->error));
        TRY(detect(self, self->lanes, one, &edges, waiting, s->error));
        TRY(output_sample(&s->output, &edges, s->error));
    }
    output_settle_magnitudes(&s->output);
    return ASTRA_OK;
}

static astra_shape slab_shape(const detection *self, int64_t slices) {
    astra_shape shape = self->study.input.shape;
    shape.slices = min64(slices + (self->settings.per_slice ? 0 : HALO), shape.slices);
    return shape;
}

static double lane_bytes(const detection *self, int64_t slices) {
    return 2 * array_bytes(slab_shape(self, slices));
}

/* Small slabs overlap best, but each also unpacks the chunks that its two more slices lie in. */
static void cut_slabs(detection *self) {
    study *s = &self->study;
    const int64_t slice_bytes = s->shape.lines * s->shape.columns * (int64_t)sizeof(float),
                  chunk = s->input.store->is_packed ? s->input.store->chunk[0] : 1;
    int64_t slices =
        min64(max64(max64(USUAL_SLAB_BYTES / slice_bytes, LEAST_USUAL_SLICES), 4 * chunk),
              s->shape.slices);
    int lanes = astra_context_device(s->context) == ASTRA_DEVICE_CUDA ? MOST_LANES : 1;
    while (lanes > 1 && (lanes > s->io_threads || lanes * lane_bytes(self, 1) > (double)s->room))
        --lanes;
    while (slices > 1 &&
           (double)min64(lanes, ceil_div(s->shape.slices, slices)) * lane_bytes(self, slices) >
               (double)s->room)
        slices -= ceil_div(slices, 8);
    self->slab_slices = slices;
    s->found.slabs = ceil_div(s->shape.slices, slices);
    self->lane_count = (int)min64(lanes, s->found.slabs);
}

static astra_status open_lane(detection *self, lane *own) {
    const study *s = &self->study;
    const astra_analysis *common = s->settings;
    const astra_context_options place = {common->device.device, common->device.cuda_index,
                                         .threads = (int)common->threads};
    const astra_shape shape = slab_shape(self, self->slab_slices);
    TRY(astra_context_create(&place, &own->context, s->error));
    TRY(ring_open(&own->way, own->context, s->io_threads / self->lane_count, s->error));
    TRY(array_reserve(own->context, ASTRA_VOLUME, shape, &own->in, s->error));
    return array_reserve(own->context, ASTRA_VOLUME, shape, &own->out, s->error);
}

static astra_status write_edges(detection *self, const astra_progress *progress) {
    study *s = &self->study;
    memcpy(self->settings.output_range, s->grid.settings.output_range,
           sizeof self->settings.output_range);
    self->read = self->written = 0;
    self->mark = (sink_mark){0};
    self->sums = (tally){.extremes = NO_EXTREMES};
    TRY(study_open_files(s));
    return crew_run(self->lane_count, run_lane, self, progress, s->error);
}

static astra_status find_edges(detection *self, const char *volume, const char *path) {
    study *s = &self->study;
    astra_settings *written = &s->grid.settings;
    CHECK_ROOM(&self->settings, astra_edge_detection, s->error);
    written->output_type = self->settings.output_type;
    memcpy(written->output_range, self->settings.output_range, sizeof written->output_range);
    TRY(study_open(s, volume, path, "Sobel gradient magnitude"));
    TRY(study_start(s, lane_bytes(self, 1),
                    "allow more, since it cannot take less than whole slices"));
    cut_slabs(self);
    for (int i = 0; i < self->lane_count; ++i)
        TRY(open_lane(self, &self->lanes[i]));
    if (output_lacks_range(&s->output))
        TRY(settle_range(self));
    progress_stage stage;
    TRY(write_edges(self, progress_between(&stage, s->progress, 0, 0.98)));
    if (s->output.is_range_automatic && output_widen_range(&s->output, self->sums.extremes)) {
        output_close(&s->output);
        TRY(work_folder_empty(&s->output.work, s->error));
        TRY(write_edges(self, progress_between(&stage, s->progress, 0.98, 0.98)));
    }
    if (s->output.is_range_automatic)
        NOTE(s->output.observer, "the integers span 0 to %.4g", written->output_range[1]);
    TRY(study_finish_files(s, progress_between(&stage, s->progress, 0.98, 0.99)));
    output_tell_saturation(&s->output, &self->sums);
    return study_publish(s);
}

astra_status astra_edges(const char *volume, const char *path, const astra_edge_detection *settings,
                         const astra_observer *observer, astra_analysis_report *report,
                         astra_error *error) {
    detection self = {{"edges", astra_edge_detection_options(), &self.settings.common, observer,
                       error, .grid.settings = astra_settings_defaults()},
                      settings ? *settings : astra_edge_detection_defaults()};
    const astra_status status = find_edges(&self, volume, path);
    for (lane *own = self.lanes; own < self.lanes + MOST_LANES; ++own) {
        astra_array_destroy(own->in);
        astra_array_destroy(own->out);
        ring_close(&own->way);
        astra_context_destroy(own->context);
    }
    return study_close(&self.study, status, report);
}
