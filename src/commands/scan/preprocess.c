/* Saves a scan's corrected views as a scan of their own. */
#include "commands/scan/views.h"
#include "io/writers/formats.h"
#include "options/record.h"

#include <stdlib.h>

typedef struct preprocessing {
    job_startup start;
    correction_chain chain;
    staging_buffers staging;
    writer *file;
    astra_array *slab;
    float *values, *image;
} preprocessing;

static astra_status prepare_slabs(preprocessing *job, const astra_progress *progress,
                                  astra_error *error) {
    const correction_chain *chain = &job->chain;
    int64_t rows = 0;
    TRY(views_prepare(&job->start, chain, (astra_range){0, chain->acquisition.rows}, &rows,
                      progress, error));
    TRY(staging_open(&job->staging, chain->context, job->start.io_threads, error));
    job->chain.staging = &job->staging;
    ALLOCATE(job->values, rows * chain->acquisition.views * chain->acquisition.columns, error);
    ALLOCATE(job->image, rows * chain->acquisition.columns, error);
    return astra_array_create(chain->context, ASTRA_SINOGRAM, chain_shape(chain, rows), &job->slab,
                              error);
}

static astra_status save_views(preprocessing *job, const astra_progress *progress,
                               astra_error *error) {
    const astra_shape whole = chain_shape(&job->chain, job->chain.acquisition.rows);
    const int64_t most = astra_array_shape(job->slab).slices;
    write_attenuation_stack(job->file, whole);
    for (int64_t first = 0; first < whole.slices; first += most) {
        const int64_t count = min64(most, whole.slices - first);
        astra_array part = array_part(job->slab, 0, 0, count);
        const double from = (double)first / (double)whole.slices,
                     to = (double)(first + count) / (double)whole.slices, filled = (from + to) / 2;
        TRY(views_fill(&job->chain, first, &part, PROGRESS_BETWEEN(progress, from, filled), error));
        TRY(astra_array_download(&part, job->values, error));
        TRY(write_attenuation_rows(job->file, first, chain_shape(&job->chain, count), job->values,
                                   job->image, PROGRESS_BETWEEN(progress, filled, to), error));
    }
    return ASTRA_OK;
}

static astra_status preprocess(preprocessing *job, const char *output, astra_error *error) {
    job_startup *start = &job->start;
    const astra_observer *observer = start->observer;
    const astra_progress *progress = heartbeat_start(&start->beat, observer_progress(observer));
    const astra_settings *s = &start->request;
    const acquisition_geometry *acquisition = &start->scan.acquisition;
    TRY(writer_create(
        output, &SCAN_FORMAT,
        size_product(acquisition->rows * acquisition->columns + 24, 4 * acquisition->views),
        s->compression, s->overwrite, &job->file, error));
    const astra_context_options place = {s->device.device, s->device.cuda_index,
                                         .threads = (int)s->threads};
    TRY(astra_context_create(&place, &job->chain.context, error));
    astra_context *context = job->chain.context;
    context->device->beat = &start->beat;
    NOTE(observer, "device %s (%s)", astra_context_name(context),
         astra_context_description(context));

    /* The run that reads these views pads them, and keeps its width. */
    const astra_progress *at_start = PROGRESS_BETWEEN(progress, 0, 0);
    TRY(startup_check(start, NULL, (check_terms){.pads_only_if_asked = true}, at_start, error));
    const open_scan *scan = &start->calibration->scan;
    acquisition = &scan->acquisition;
    TRY(acquisition_check_geometry(acquisition, error));
    job->chain = calibration_chain(start->calibration, s);
    job->chain.context = context;

    TRY(acquisition_record(acquisition, job->file, error));
    label_text(job->file, GEOMETRY_PATH, "orientation", scan->orientation);
    scan_record_beam(scan, job->file);
    const bool is_center_doubtful = start->calibration->center_confidence <= 0.5;
    if (acquisition_is_circle(acquisition) && !is_center_doubtful)
        label_text(job->file, CENTER_PATH, "settled", "true");
    TRY(prepare_slabs(job, at_start, error));
    TRY(save_views(job, progress, error));
    TRY(scan_check_usable(scan, job->chain.repairs, error));
    scan_warn_of_repairs(scan, job->chain.repairs);
    write_text(job->file, PREPROCESSING_GROUP "/scan", scan->file.path);
    write_text(job->file, PREPROCESSING_GROUP "/applied",
               cures_listed(calibration_cures(start->calibration, s)).text);
    calibration_record(start->calibration, job->file, PREPROCESSING_GROUP);
    astra_settings used = *s;
    calibration_report(start->calibration, s, &used);
    options_record(astra_preprocess_options(), &used, job->file, PREPROCESSING_PATH);
    return writer_publish(job->file, error);
}

astra_status astra_preprocess(const char *scan_path, const char *output,
                              const astra_settings *settings, const astra_observer *observer,
                              astra_shape *shape, astra_error *error) {
    REQUIRE_GIVEN(scan_path, error);
    REQUIRE_GIVEN(output, error);
    const astra_output_format named = format_by_suffix(output);
    REQUIRE(named == ASTRA_FORMAT_AUTO || named == ASTRA_FORMAT_HDF5, error,
            "%s: corrected views are saved as HDF5, so name it .h5", output);
    preprocessing job = {0};
    astra_status status = startup_open(
        &job.start, settings,
        (startup_terms){scan_path, NULL, {astra_preprocess_options()}, output}, observer, error);
    if (status == ASTRA_OK)
        status = preprocess(&job, output, error);
    if (status == ASTRA_OK && shape)
        *shape = chain_shape(&job.chain, job.chain.acquisition.rows);
    free(job.values);
    free(job.image);
    astra_array_destroy(job.slab);
    staging_close(&job.staging);
    astra_context_destroy(job.chain.context);
    writer_destroy(job.file);
    startup_close(&job.start);
    return status;
}
