/* Saves a scan's corrected views, one slab of rows after another. */
#include "core/footprint.h"
#include "io/draft.h"
#include "io/tiff.h"
#include "pipeline/feed.h"
#include "pipeline/record.h"

#include <stdlib.h>

enum { SLAB_ROWS = 2 * CHUNK_LINES };

typedef struct job {
    astra_settings settings;
    scan scan;
    feed feed;
    ring way;
    heartbeat beat;
    writer *file;
    astra_array *slab;
    float *values, *image;
} job;

static astra_status prepare_slabs(job *run, const char *output, const astra_progress *progress,
                                  astra_error *error) {
    const feed *source = &run->feed;
    int64_t free_bytes = 0;
    TRY(astra_context_free_memory(source->context, &free_bytes, error));
    const bool on_card = astra_context_device(source->context) == ASTRA_DEVICE_CUDA;
    const double room = (double)min64(free_bytes, run->scan.memory) / 2;
    int64_t rows = min64(SLAB_ROWS, source->rig.rows);
    while (rows > 1 &&
           2 * array_bytes(feed_shape(source, rows)) + feed_weigh(source, rows, on_card).device >
               room)
        rows /= 2;
    const scan_reads reads = feed_reads(source, (astra_range){0, source->rig.rows},
                                        ceil_div(source->rig.rows, rows), rows);
    const unpacking how = scan_plan_unpacking(&run->scan, reads, run->scan.memory / 3);
    TRY(scan_unpack(&run->scan, &how, home_of(output).text, progress, error));
    TRY(ring_open(&run->way, source->context, run->scan.io_threads, error));
    run->feed.way = &run->way;
    ALLOCATE(run->values, rows * source->rig.views * source->rig.columns, error);
    ALLOCATE(run->image, rows * source->rig.columns, error);
    return astra_array_create(source->context, ASTRA_SINOGRAM, feed_shape(source, rows), &run->slab,
                              error);
}

static astra_status save_views(job *run, const astra_progress *progress, astra_error *error) {
    const astra_shape whole = feed_shape(&run->feed, run->feed.rig.rows);
    const int64_t most = astra_array_shape(run->slab).slices;
    write_attenuation_stack(run->file, whole);
    for (int64_t first = 0; first < whole.slices; first += most) {
        const int64_t count = min64(most, whole.slices - first);
        astra_array part = array_part(run->slab, 0, 0, count);
        const double from = (double)first / (double)whole.slices,
                     to = (double)(first + count) / (double)whole.slices, filled = (from + to) / 2;
        progress_stage stage;
        TRY(feed_fill(&run->feed, (row_choice){first, count, 1}, &part,
                      progress_between(&stage, progress, from, filled), error));
        double peak = 0;
        TRY(astra_reduce(ASTRA_REDUCE_MAX_ABS, &part, NULL, &peak, error));
        REQUIRE(isfinite(peak), error,
                "the corrected views overflow float32; check --input-kind and --beam-hardening");
        TRY(astra_array_download(&part, run->values, error));
        TRY(write_attenuation_rows(run->file, first, feed_shape(&run->feed, count), run->values,
                                   run->image, progress_between(&stage, progress, filled, to),
                                   error));
    }
    return ASTRA_OK;
}

/* Nothing here projects, so a geometry that no later run could use would pass unseen. */
static astra_status check_geometry(const rig *stage, astra_error *error) {
    astra_geometry *geometry = NULL;
    const astra_status status = rig_geometry(stage, false, &geometry, error);
    astra_geometry_destroy(geometry);
    return status;
}

static astra_status preprocess(job *run, const char *path, const char *output,
                               const astra_observer *observer, astra_error *error) {
    const astra_progress *progress = heartbeat_start(&run->beat, observer_progress(observer));
    astra_settings *s = &run->settings;
    const rig *stage = &run->scan.rig;
    TRY(settings_check(s, error));
    REQUIRE(!has_tiff_suffix(output), error,
            "%s: corrected views are saved as HDF5, so name it .h5", output);
    TRY(scan_open(&run->scan, path, s, observer, error));
    s->pad = or_else(s->pad, 1); /* the run that reads these views pads them, and keeps its width */
    REQUIRE(!scan_file_uses(&run->scan.file, output), error,
            "%s is the scan itself; choose another name for the output", output);
    TRY(writer_create(output, &SCAN_FORMAT,
                      size_product(stage->rows * stage->columns + 24, 4 * stage->views),
                      s->compression, s->overwrite, &run->file, error));
    const astra_context_options place = {s->device.device, s->device.cuda_index,
                                         .threads = (int)s->threads};
    TRY(astra_context_create(&place, &run->feed.context, error));
    run->feed.context->device->beat = &run->beat;
    NOTE(observer, "device %s (%s)", astra_context_name(run->feed.context),
         astra_context_description(run->feed.context));
    progress_stage survey_stage;
    TRY(scan_survey(&run->scan, (astra_range){0}, progress_between(&survey_stage, progress, 0, 0),
                    error));
    TRY(check_geometry(stage, error));
    run->feed.from = &run->scan;
    run->feed.rig = *stage;
    TRY(rig_record(stage, run->file, error));
    label_text(run->file, GEOMETRY_PATH, "orientation", run->scan.orientation);
    const bool is_center_doubtful = run->scan.center_confidence <= 0.5;
    if (!rig_has_vectors(stage) && !is_center_doubtful)
        label_text(run->file, CENTER_PATH, "settled", "true");
    TRY(prepare_slabs(run, output, progress_between(&survey_stage, progress, 0, 0), error));
    TRY(save_views(run, progress, error));
    TRY(scan_check_usable(&run->scan, run->feed.repairs, error));
    scan_warn_of_repairs(&run->scan, run->feed.repairs);
    write_text(run->file, "/preprocessing/scan", run->scan.file.path);
    write_text(run->file, "/preprocessing/applied", cures_listed(run->scan.cures).text);
    options_record(astra_preprocess_options(), s, run->file, PREPROCESSING_PATH);
    return writer_publish(run->file, error);
}

astra_status astra_preprocess(const char *scan_path, const char *output,
                              const astra_settings *settings, const astra_observer *observer,
                              astra_shape *shape, astra_error *error) {
    REQUIRE_GIVEN(scan_path, error);
    REQUIRE_GIVEN(output, error);
    job run = {settings ? *settings : astra_settings_defaults()};
    const astra_status status = preprocess(&run, scan_path, output, observer, error);
    if (status == ASTRA_OK && shape)
        *shape = feed_shape(&run.feed, run.feed.rig.rows);
    free(run.values);
    free(run.image);
    astra_array_destroy(run.slab);
    ring_close(&run.way);
    astra_context_destroy(run.feed.context);
    writer_destroy(run.file);
    scan_close(&run.scan);
    return status;
}
