/* The whole job: settles every choice once, refuses early what would fail late, and then reads,
 * reconstructs and writes one slab after another. */
#include "pipeline/advice.h"
#include "pipeline/engine.h"
#include "pipeline/output.h"

#include <stdlib.h>

enum { SIRT_ITERATIONS = 300, CGLS_ITERATIONS = 30, MOST_ITERATIONS = 10000000 };

/* Voxels smaller than this share of a pixel fall between the rays of an iterative run. */
static const double FINEST_PLAIN_VOXEL = 0.7, MOST_SUPERSAMPLING = 8;

typedef struct job {
    astra_report report;
    astra_settings *settings; /* the report's */
    const astra_observer *observer;
    scan scan;
    feed feed;
    astra_geometry *geometry;
    box box;
    engine engine;
    output output;
    float *volume; /* one slab */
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

/* FBP needs no room for what lies outside the view, so padding leaves its volume as it was. */
static astra_status keep_unpadded_width(job *run, astra_error *error) {
    const rig *padded = &run->scan.rig,
              plain = rig_framed(padded, padded->up, framing_unpadded(padded->across));
    astra_geometry *geometry = NULL;
    TRY(rig_geometry(&plain, run->feed.turns_upright, &geometry, error));
    run->geometry->default_width = geometry->default_width;
    astra_geometry_destroy(geometry);
    return ASTRA_OK;
}

/* Runs before the survey, so that mistakes are refused at once, and again with its centre. Tilted
 * frames are turned upright where that makes a stack or allows FBP, and else modelled as
 * they are. */
static astra_status settle_geometry(job *run, astra_error *error) {
    const astra_settings *s = run->settings;
    const bool is_fbp = s->algorithm == ASTRA_ALGORITHM_FBP;
    const bool would_be_stack =
        s->setup.geometry == ASTRA_GEOMETRY_PARALLEL && or_else(s->setup.lamino_angle, 0) == 0;
    run->feed.from = &run->scan;
    run->feed.rig = run->scan.rig;
    run->feed.turns_upright = rig_is_tilted(&run->scan.rig) && (is_fbp || would_be_stack);
    astra_geometry_destroy(run->geometry);
    run->geometry = NULL;
    astra_geometry *geometry = NULL;
    TRY(rig_geometry(&run->scan.rig, run->feed.turns_upright, &geometry, error));
    run->geometry = geometry;
    if (is_fbp && s->pad > 1)
        TRY(keep_unpadded_width(run, error));
    return box_settle(s, run->geometry, &run->box, error);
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
    report->orientation = run->scan.orientation;
    report->center_confidence = run->scan.center_confidence;
    return output_lay_out(&run->output, error);
}

static astra_status begin_output(job *run, const char *path, astra_error *error) {
    REQUIRE(!scan_file_uses(&run->scan.file, path), error,
            "%s is the scan itself; choose another name for the output", path);
    const astra_grid g = box_slab(&run->box, run->box.slices);
    return output_begin(&run->output, path, (astra_shape){g.nz, g.ny, g.nx}, &run->report,
                        run->observer, error);
}

static astra_status open_context(job *run, astra_device device, astra_error *error) {
    engine_release(&run->engine);
    astra_context_destroy(run->feed.context);
    const astra_context_options options = {.device = device,
                                           .cuda_index = run->settings->device.cuda_index,
                                           .threads = (int)run->settings->threads};
    return astra_context_create(&options, &run->feed.context, error);
}

static astra_status start_engine(job *run, astra_error *error) {
    astra_settings *s = run->settings;
    astra_error why;
    astra_status status = engine_init(&run->engine, &run->feed, s, run->geometry, &run->box, &why);
    const bool card_cannot = astra_context_device(run->feed.context) == ASTRA_DEVICE_CUDA &&
                             (status == ASTRA_NO_DEVICE || status == ASTRA_OUT_OF_MEMORY);
    if (card_cannot && s->device.device == ASTRA_DEVICE_AUTO) {
        WARN(run->observer, "using the CPU instead of the card: %s", why.message);
        TRY(open_context(run, ASTRA_DEVICE_CPU, error));
        status = engine_init(&run->engine, &run->feed, s, run->geometry, &run->box, &why);
    }
    if (status != ASTRA_OK)
        return FAIL(error, status, "%s", why.message);

    s->device.device = astra_context_device(run->feed.context);
    s->threads = astra_context_threads(run->feed.context);
    if (s->device.device == ASTRA_DEVICE_CPU)
        s->precision = ASTRA_PRECISION_FP32;
    run->report.kernel = run->engine.kernel;
    note_device(run->observer, run->feed.context, run->engine.kernel);
    ALLOCATE(run->volume, run->engine.most_slices * run->box.grid.ny * run->box.grid.nx, error);
    return ASTRA_OK;
}

static float *slice_in_slab(const job *run, int64_t index) {
    return run->volume + index * run->box.grid.ny * run->box.grid.nx;
}

/* An automatic range comes from the same few slices, however many slabs there are. Where there are
 * several, those slices are reconstructed ahead. */
static astra_status sample_ahead(job *run, const astra_progress *progress, astra_error *error) {
    const row_choice all = rows_spread_over(run->box.slices);
    const int64_t most = run->box.is_stack ? run->engine.most_slices : 1;
    for (int64_t first = 0; first < all.count; first += most) {
        const row_choice some = {all.first + first * all.step, min64(most, all.count - first),
                                 all.step};
        progress_stage stage;
        TRY(engine_run(&run->engine, some, run->volume, progress_between(&stage, progress, 0, 0),
                       error));
        for (int64_t i = 0; i < some.count; ++i)
            TRY(output_sample(&run->output, slice_in_slab(run, i), error));
    }
    engine_forget(&run->engine);
    output_settle_range(&run->output);
    return ASTRA_OK;
}

static astra_status sample_only_slab(job *run, astra_error *error) {
    const row_choice all = rows_spread_over(run->box.slices);
    for (int64_t i = 0; i < all.count; ++i)
        TRY(output_sample(&run->output,
                          slice_in_slab(run, all.first + i * all.step - run->engine.slices.first),
                          error));
    output_settle_range(&run->output);
    return ASTRA_OK;
}

/* It writes those of the slab's slices that were asked for. */
static astra_status run_slab(job *run, astra_range slices, const astra_progress *progress,
                             astra_error *error) {
    const astra_range asked = run->box.slices;
    const int64_t first = max64(slices.first, asked.first), end = min64(slices.end, asked.end);
    TRY(engine_run(&run->engine, (row_choice){slices.first, count_of(slices), 1}, run->volume,
                   progress, error));
    if (output_lacks_range(&run->output))
        TRY(sample_only_slab(run, error));
    TRY(output_write(&run->output, first - asked.first, end - first,
                     slice_in_slab(run, first - slices.first), error));
    return progress_report(progress, 1, error);
}

static astra_status run_slabs(job *run, const astra_progress *progress, astra_error *error) {
    const astra_range all = run->engine.slices;
    if (output_lacks_range(&run->output) && run->engine.most_slices < count_of(all))
        TRY(sample_ahead(run, progress, error));
    for (astra_range part = {0, all.first}; part.end < all.end;) {
        part = engine_slab(&run->engine, part.end);
        progress_stage stage;
        TRY(run_slab(run, part,
                     progress_between(&stage, progress,
                                      (double)(part.first - all.first) / (double)count_of(all),
                                      (double)(part.end - all.first) / (double)count_of(all)),
                     error));
    }
    return ASTRA_OK;
}

static astra_status finish(job *run, astra_error *error) {
    astra_report *report = &run->report;
    report->repairs = run->feed.repairs.made;
    TRY(scan_check_usable(&run->scan, run->feed.repairs, error));
    scan_warn_of_repairs(&run->scan, run->feed.repairs);
    if (run->settings->iterations > 0)
        ALLOCATE(report->residuals, run->settings->iterations, error);
    const double data = run->engine.data_squared;
    for (int64_t i = 0; i < run->settings->iterations; ++i)
        report->residuals[i] = data > 0 ? sqrt(run->engine.residuals_squared[i] / data) : 0;
    return output_publish(&run->output, run->scan.file.path, error);
}

static astra_status run_job(job *run, const char *scan_path, const char *output_path,
                            astra_error *error) {
    const astra_progress *progress = run->observer ? &run->observer->progress : NULL;
    astra_settings *s = run->settings;
    TRY(options_check(astra_settings_options(), s, error));
    TRY(settle_algorithm(run, error));
    TRY(output_settle(s, output_path, run->observer, error));
    TRY(scan_open(&run->scan, scan_path, s, run->observer, error));
    TRY(settle_geometry(run, error));
    TRY(begin_output(run, output_path, error));
    TRY(open_context(run, s->device.device, error));

    const box *b = &run->box;
    const astra_range own_rows = {b->slices.first + b->first_row, b->slices.end + b->first_row};
    progress_stage stage;
    TRY(scan_survey(&run->scan, b->is_stack ? own_rows : (astra_range){0},
                    progress_between(&stage, progress, 0, 0), error));
    TRY(settle_the_rest(run, error));
    TRY(start_engine(run, error));
    TRY(run_slabs(run, progress, error));
    return finish(run, error);
}

astra_status astra_reconstruct(const char *scan_path, const char *output_path,
                               const astra_settings *settings, const astra_observer *observer,
                               astra_report *report, astra_error *error) {
    REQUIRE_GIVEN(scan_path, error);
    REQUIRE_GIVEN(output_path, error);
    job run = {.report.settings = settings ? *settings : astra_settings_defaults(),
               .observer = observer};
    run.settings = &run.report.settings;
    const astra_status status = run_job(&run, scan_path, output_path, error);

    free(run.volume);
    output_release(&run.output);
    feed_release(&run.feed);
    engine_release(&run.engine);
    astra_context_destroy(run.feed.context);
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
