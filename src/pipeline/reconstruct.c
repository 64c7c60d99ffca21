/* The whole job: settles every choice once, refuses early what would fail late, and then reads,
 * reconstructs and writes one slab after another. */
#include "io/preview.h"
#include "io/volume_file.h"
#include "pipeline/advice.h"
#include "pipeline/engine.h"
#include "pipeline/observer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { SIRT_ITERATIONS = 300, CGLS_ITERATIONS = 30, MOST_ITERATIONS = 10000000 };

/* Voxels smaller than this share of a pixel fall between the rays of an iterative run. */
static const double FINEST_PLAIN_VOXEL = 0.7, MOST_SUPERSAMPLING = 8;

typedef struct job {
    astra_report report;
    astra_settings *settings; /* the report's */
    const astra_observer *observer;
    scan scan;
    bool turns_upright; /* whether tilted frames are resampled, or else modelled as they are */
    scan_repairs repairs;
    astra_geometry *geometry;
    box box;
    astra_context *context;
    engine engine;
    writer *output;
    draft preview;
    float *sinogram, *volume; /* one slab */
} job;

static void warn_unused(const job *run, bool given, const char *flag, const char *user) {
    if (given)
        WARN(run->observer, "%s has no effect: it is for --algorithm %s", flag, user);
}

static astra_status settle_algorithm(const job *run, astra_error *error) {
    astra_settings *s = run->settings;
    REQUIRE(!(s->min > s->max), error, "--min (%g) is above --max (%g)", s->min, s->max);
    REQUIRE(!(s->relaxation <= 0 || s->relaxation >= 2), error,
            "--relaxation is %g; SIRT converges only above 0 and below 2", s->relaxation);
    REQUIRE(s->iterations <= MOST_ITERATIONS, error, "--iterations is %" PRId64 "; the limit is %d",
            s->iterations, MOST_ITERATIONS);
    if (s->algorithm == ASTRA_ALGORITHM_FBP) {
        warn_unused(run, s->iterations > 0, "--iterations", "sirt or cgls");
        warn_unused(run, s->supersampling > 0, "--supersampling", "sirt or cgls");
        s->iterations = s->supersampling = 0;
    } else {
        warn_unused(run, s->filter != ASTRA_FILTER_RAMP, "--filter", "fbp");
        s->filter = ASTRA_FILTER_RAMP;
        if (s->iterations == 0)
            s->iterations =
                s->algorithm == ASTRA_ALGORITHM_SIRT ? SIRT_ITERATIONS : CGLS_ITERATIONS;
    }
    if (s->algorithm != ASTRA_ALGORITHM_SIRT) {
        warn_unused(run, !isnan(s->relaxation), "--relaxation", "sirt");
        s->relaxation = NAN;
    } else if (isnan(s->relaxation)) {
        s->relaxation = 1;
    }
    if (s->algorithm == ASTRA_ALGORITHM_CGLS) {
        warn_unused(run, !isnan(s->min), "--min", "fbp or sirt");
        warn_unused(run, !isnan(s->max), "--max", "fbp or sirt");
        s->min = s->max = NAN;
    }
    return ASTRA_OK;
}

/* Runs before the survey, so that mistakes are refused at once, and again with its centre. */
static astra_status settle_geometry(job *run, astra_error *error) {
    const astra_settings *s = run->settings;
    const bool is_fbp = s->algorithm == ASTRA_ALGORITHM_FBP;
    const bool would_be_stack =
        s->setup.geometry == ASTRA_GEOMETRY_PARALLEL && or_else(s->setup.lamino_angle, 0) == 0;
    run->turns_upright = scan_is_tilted(&run->scan) && (is_fbp || would_be_stack);
    astra_geometry_destroy(run->geometry);
    TRY(rig_geometry(&run->scan.rig, run->turns_upright, &run->geometry, error));
    TRY(box_settle(s, run->geometry, &run->box, error));
    astra_weighting unused;
    return is_fbp ? astra_fbp_weighting(run->geometry, &unused, error) : ASTRA_OK;
}

static void settle_supersampling(const job *run) {
    const astra_grid *g = &run->box.grid;
    const double finest = fmin(fmin(g->voxel_x, g->voxel_y) / run->geometry->pixel_width,
                               g->voxel_z / run->geometry->pixel_height);
    if (run->settings->supersampling > 0)
        return;
    run->settings->supersampling =
        (int64_t)fmin(ceil(FINEST_PLAIN_VOXEL / finest), MOST_SUPERSAMPLING);
    if (run->settings->supersampling > 1)
        NOTE(run->observer, "supersampling %" PRId64 ", as the voxels are smaller than the pixels",
             run->settings->supersampling);
}

static astra_status settle_the_rest(job *run, astra_error *error) {
    astra_report *report = &run->report;
    TRY(settle_geometry(run, error));
    box_report(&run->box, report);
    report->length_unit =
        isnan(run->settings->setup.pixel_size) && !rig_has_vectors(&run->scan.rig) ? "pixel" : "mm";
    TRY(advise_on_arc(&run->scan, run->geometry, error));
    advise_on_box(&run->scan, run->geometry, &run->box, report->length_unit);
    if (run->settings->algorithm == ASTRA_ALGORITHM_FBP)
        TRY(advise_on_weights(&run->scan, run->geometry, &report->weights, error));
    else
        settle_supersampling(run);
    return volume_file_lay_out(run->output, report, error);
}

static bool has_suffix(const char *path, const char *suffix) {
    return strlen(path) >= strlen(suffix) &&
           strcasecmp(path + strlen(path) - strlen(suffix), suffix) == 0;
}

static astra_status begin_outputs(job *run, const char *output, astra_error *error) {
    const char *scan_path = run->scan.contents->path, *preview = run->settings->preview;
    REQUIRE(!same_file(output, scan_path), error,
            "%s is the scan itself; choose another name for the output", output);
    REQUIRE(
        !has_suffix(output, ".tif") && !has_suffix(output, ".tiff") && !has_suffix(output, ".png"),
        error, "%s: volumes are written as HDF5, so name the output .h5; --preview saves a picture",
        output);
    if (preview) {
        REQUIRE(!same_file(preview, output), error, "--preview and the output are both %s", output);
        REQUIRE(has_suffix(preview, ".png"), error, "--preview is a PNG, so %s must end in .png",
                preview);
        TRY(preview_begin(&run->preview, preview, error));
    }
    const astra_grid g = box_slab(&run->box, run->box.slices);
    const int64_t doubles = g.nz + g.ny + g.nx + run->settings->iterations;
    const int64_t bytes = size_product(4 * g.ny * g.nx + ceil_div(8 * doubles, g.nz), g.nz);
    return writer_create(output, &VOLUME_FORMAT, bytes, run->settings->overwrite, &run->output,
                         error);
}

static astra_status open_context(job *run, astra_device device, astra_error *error) {
    engine_release(&run->engine);
    astra_context_destroy(run->context);
    const astra_context_options options = {.device = device,
                                           .cuda_index = run->settings->device.cuda_index,
                                           .threads = (int)run->settings->threads};
    return astra_context_create(&options, &run->context, error);
}

static astra_status start_engine(job *run, astra_error *error) {
    astra_settings *s = run->settings;
    astra_error why;
    astra_status status =
        engine_init(&run->engine, run->context, s, run->geometry, &run->box, &why);
    const bool card_cannot = astra_context_device(run->context) == ASTRA_DEVICE_CUDA &&
                             (status == ASTRA_NO_DEVICE || status == ASTRA_OUT_OF_MEMORY);
    if (card_cannot && s->device.device == ASTRA_DEVICE_AUTO) {
        WARN(run->observer, "using the CPU instead of the card: %s", why.message);
        TRY(open_context(run, ASTRA_DEVICE_CPU, error));
        status = engine_init(&run->engine, run->context, s, run->geometry, &run->box, &why);
    }
    if (status != ASTRA_OK)
        return FAIL(error, status, "%s", why.message);

    s->device.device = astra_context_device(run->context);
    s->threads = astra_context_threads(run->context);
    if (s->device.device == ASTRA_DEVICE_CPU)
        s->precision = ASTRA_PRECISION_FP32;
    run->report.kernel = run->engine.kernel;
    note_device(run->observer, run->context, run->engine.kernel);
    ALLOCATE(run->sinogram, run->engine.most_rows * run->scan.frames * run->scan.rig.columns,
             error);
    ALLOCATE(run->volume, run->engine.most_slices * run->box.grid.ny * run->box.grid.nx, error);
    return ASTRA_OK;
}

/* About how much of a slab's time goes into reading it, so that the time left comes out steady. */
static double reading_share(const astra_settings *settings) {
    const double projections = settings->iterations ? 2 * (double)settings->iterations : 1;
    const double reading = settings->device.device == ASTRA_DEVICE_CUDA ? 10 : 0.1;
    return reading / (reading + projections);
}

/* Those of a slab's slices that were asked for. */
static astra_status write_slab(job *run, astra_range slices, astra_error *error) {
    const astra_range asked = run->box.slices;
    const int64_t first = max64(slices.first, asked.first), end = min64(slices.end, asked.end),
                  middle = asked.first + (asked.end - asked.first) / 2, ny = run->box.grid.ny,
                  nx = run->box.grid.nx;
    write_slices(run->output, VOLUME_PATH, first - asked.first, end - first,
                 run->volume + (first - slices.first) * ny * nx);
    TRY(writer_status(run->output, error));
    if (run->settings->preview && middle >= first && middle < end)
        TRY(preview_write(&run->preview, run->volume + (middle - slices.first) * ny * nx, ny, nx,
                          error));
    return ASTRA_OK;
}

static astra_status run_slab(job *run, slab part, const astra_progress *progress,
                             astra_error *error) {
    const double reading = reading_share(run->settings);
    const row_choice rows = {part.rows.first, part.rows.end - part.rows.first, 1};
    progress_stage stage;
    TRY((run->turns_upright ? scan_read_upright : scan_read)(
        &run->scan, run->context, rows, run->sinogram, &run->repairs,
        progress_between(&stage, progress, 0, reading), error));
    TRY(engine_run(&run->engine, part, run->sinogram, run->volume,
                   progress_between(&stage, progress, reading, 1), error));
    TRY(write_slab(run, part.slices, error));
    return progress_report(progress, 1, error);
}

static astra_status run_slabs(job *run, const astra_progress *progress, astra_error *error) {
    const astra_range all = run->engine.slices;
    const double count = (double)(all.end - all.first);
    for (slab part = {{0, all.first}}; part.slices.end < all.end;) {
        TRY(engine_slab(&run->engine, part.slices.end, &part, error));
        progress_stage stage;
        TRY(run_slab(run, part,
                     progress_between(&stage, progress,
                                      (double)(part.slices.first - all.first) / count,
                                      (double)(part.slices.end - all.first) / count),
                     error));
    }
    return ASTRA_OK;
}

static astra_status finish(job *run, astra_error *error) {
    astra_report *report = &run->report;
    report->repairs = run->repairs.made;
    TRY(scan_check_usable(&run->scan, run->repairs, error));
    scan_warn_of_repairs(&run->scan, run->repairs);
    if (run->settings->iterations > 0)
        ALLOCATE(report->residuals, run->settings->iterations, error);
    const double data = run->engine.data_squared;
    for (int64_t i = 0; i < run->settings->iterations; ++i)
        report->residuals[i] = data > 0 ? sqrt(run->engine.residuals_squared[i] / data) : 0;
    volume_file_record(run->output, run->scan.contents->path, report);
    options_record(astra_settings_options(), run->settings, run->output, SETTINGS_PATH);
    TRY(writer_publish(run->output, error));
    return run->settings->preview ? draft_publish(&run->preview, error) : ASTRA_OK;
}

static astra_status run_job(job *run, const char *scan_path, const char *output,
                            astra_error *error) {
    const astra_progress *progress = run->observer ? &run->observer->progress : NULL;
    astra_settings *s = run->settings;
    TRY(options_check(astra_settings_options(), s, error));
    TRY(settle_algorithm(run, error));
    TRY(scan_open(&run->scan, scan_path, s, run->observer, error));
    TRY(settle_geometry(run, error));
    TRY(begin_outputs(run, output, error));
    TRY(open_context(run, s->device.device, error));

    const box *b = &run->box;
    const astra_range own_rows = {b->slices.first + b->first_row, b->slices.end + b->first_row};
    progress_stage stage;
    TRY(scan_survey(&run->scan, run->context, b->is_stack ? own_rows : (astra_range){0},
                    progress_between(&stage, progress, 0, 0), error));
    TRY(settle_the_rest(run, error));
    TRY(start_engine(run, error));
    TRY(run_slabs(run, progress, error));
    return finish(run, error);
}

astra_status astra_reconstruct(const char *scan_path, const char *output,
                               const astra_settings *settings, const astra_observer *observer,
                               astra_report *report, astra_error *error) {
    REQUIRE_GIVEN(scan_path, error);
    REQUIRE_GIVEN(output, error);
    job run = {.report.settings = settings ? *settings : astra_settings_defaults(),
               .observer = observer};
    run.settings = &run.report.settings;
    const astra_status status = run_job(&run, scan_path, output, error);

    free(run.sinogram);
    free(run.volume);
    draft_discard(&run.preview);
    writer_destroy(run.output);
    engine_release(&run.engine);
    astra_context_destroy(run.context);
    astra_geometry_destroy(run.geometry);
    scan_close(&run.scan);
    if (status != ASTRA_OK || !report)
        astra_report_release(&run.report);
    if (report)
        *report = run.report;
    return status;
}

void astra_report_release(astra_report *report) {
    if (!report)
        return;
    free(report->residuals);
    report->residuals = NULL;
}
