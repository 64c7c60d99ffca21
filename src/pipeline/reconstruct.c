/* The whole job: settles every choice once, refuses early what would fail late, and then reads,
 * reconstructs and writes one slab after another. */
#include "geometry/angles.h"
#include "geometry/geometry.h"
#include "io/preview.h"
#include "io/volume_file.h"
#include "pipeline/engine.h"
#include "pipeline/observer.h"
#include "pipeline/option.h"
#include "pipeline/scan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { SIRT_ITERATIONS = 300, CGLS_ITERATIONS = 30, MOST_ITERATIONS = 10000000 };

typedef struct job {
    astra_report report;
    astra_settings *settings; /* the report's */
    const astra_observer *observer;
    scan scan;
    astra_grid grid;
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
        s->iterations = 0;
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

static double pixel_size_of(const astra_settings *settings) {
    return isnan(settings->pixel_size) ? 1 : settings->pixel_size;
}

static astra_status settle_grid(job *run, astra_error *error) {
    astra_settings *s = run->settings;
    const scan_contents *contents = run->scan.contents;
    REQUIRE(!(s->voxel_size_is_mm && isnan(s->pixel_size)), error,
            "--voxel-size has a unit, but %s gives no pixel size; give --pixel-size too, or a bare "
            "number of pixels",
            contents->path);
    REQUIRE(s->volume_size[2] == 0 || s->volume_size[2] == contents->rows, error,
            "--volume-size asks for %" PRId64 " slices, but there is one for each of the %" PRId64
            " rows; choose some with --slices",
            s->volume_size[2], contents->rows);
    const double pixel = pixel_size_of(s), voxel = isnan(s->voxel_size) ? pixel : s->voxel_size;
    s->voxel_size = voxel;
    if (s->volume_size[0] == 0) {
        const double across = ceil((double)contents->columns * pixel / voxel - 1e-6);
        s->volume_size[0] = s->volume_size[1] = (int64_t)fmin(fmax(across, 1), INT32_MAX);
    }
    const int64_t nx = s->volume_size[0], ny = s->volume_size[1];
    REQUIRE(max64(nx, ny) <= MAX_AXIS, error,
            "a slice of %" PRId64 " x %" PRId64 " voxels is over the limit of %d a side; check "
            "--volume-size and --voxel-size",
            nx, ny, MAX_AXIS);
    run->grid = (astra_grid){.nx = nx, .ny = ny, .voxel_x = voxel, .voxel_y = voxel};

    astra_report *report = &run->report;
    const int64_t shape[] = {s->slices.end - s->slices.first, ny, nx},
                  whole[] = {contents->rows, ny, nx};
    for (int axis = 0; axis < 3; ++axis) {
        const double first = axis == 0 ? (double)s->slices.first : 0;
        report->shape[axis] = shape[axis];
        report->voxel_size[axis] = axis == 0 ? pixel : voxel;
        report->origin[axis] = (first - (double)(whole[axis] - 1) / 2) * report->voxel_size[axis];
    }
    report->length_unit = isnan(s->pixel_size) ? "pixel" : "mm";
    return ASTRA_OK;
}

static void warn_of_iterative_limits(const job *run) {
    const astra_settings *s = run->settings;
    const astra_range shadow = run->scan.shadow;
    const double pixels_per_voxel = s->voxel_size / pixel_size_of(s);
    const double box = (double)min64(run->grid.nx, run->grid.ny) * pixels_per_voxel / 2;
    const double reach = fmax(s->center - (double)shadow.first, (double)shadow.end - 1 - s->center);
    const bool cut_off = shadow.first == 0 || shadow.end == run->scan.contents->columns;
    if (shadow.first < shadow.end && reach + cut_off > box)
        WARN(run->observer, "the sample reaches past the volume, and an iterative run piles what "
                            "lies outside onto its border; raise --volume-size, or use fbp");
    if (pixels_per_voxel < 0.7)
        WARN(run->observer, "voxels this small fall between the rays, and an iterative run leaves "
                            "them too dark; raise --voxel-size, or use fbp");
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
    const int64_t *shape = run->report.shape;
    const int64_t doubles = shape[0] + shape[1] + shape[2] + run->settings->iterations;
    const int64_t bytes =
        size_product(4 * shape[1] * shape[2] + ceil_div(8 * doubles, shape[0]), shape[0]);
    TRY(writer_create(output, &VOLUME_FORMAT, bytes, run->settings->overwrite, &run->output,
                      error));
    return volume_file_lay_out(run->output, &run->report, error);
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
    const astra_orbit beam = {run->scan.views,      run->scan.angles,
                              run->report.shape[0], run->scan.contents->columns,
                              pixel_size_of(s),     s->center};
    astra_error why;
    astra_status status = engine_init(&run->engine, run->context, s, beam, &run->grid, &why);
    const bool card_cannot = astra_context_device(run->context) == ASTRA_DEVICE_CUDA &&
                             (status == ASTRA_NO_DEVICE || status == ASTRA_OUT_OF_MEMORY);
    if (card_cannot && s->device.device == ASTRA_DEVICE_AUTO) {
        WARN(run->observer, "using the CPU instead of the card: %s", why.message);
        TRY(open_context(run, ASTRA_DEVICE_CPU, error));
        status = engine_init(&run->engine, run->context, s, beam, &run->grid, &why);
    }
    if (status != ASTRA_OK)
        return FAIL(error, status, "%s", why.message);

    s->device.device = astra_context_device(run->context);
    s->threads = astra_context_threads(run->context);
    if (s->device.device == ASTRA_DEVICE_CPU)
        s->precision = ASTRA_PRECISION_FP32;
    run->report.kernel = run->engine.kernel;
    NOTE(run->observer, "device %s (%s), %s kernel", astra_context_name(run->context),
         astra_context_description(run->context), astra_kernel_name(run->engine.kernel));
    ALLOCATE(run->sinogram, run->engine.slab * run->scan.frames * beam.columns, error);
    ALLOCATE(run->volume, run->engine.slab * run->grid.ny * run->grid.nx, error);
    return ASTRA_OK;
}

/* About how much of a slab's time goes into reading it, so that the time left comes out steady. */
static double reading_share(const astra_settings *settings) {
    const double projections = settings->iterations ? 2 * (double)settings->iterations : 1;
    const double reading = settings->device.device == ASTRA_DEVICE_CUDA ? 10 : 0.1;
    return reading / (reading + projections);
}

static astra_status run_slab(job *run, int64_t first, int64_t count, const astra_progress *progress,
                             astra_error *error) {
    const double reading = reading_share(run->settings);
    const row_choice rows = {run->settings->slices.first + first, count, 1};
    progress_stage stage;
    TRY(scan_read(&run->scan, run->context, rows, run->sinogram, &run->report.repairs,
                  progress_between(&stage, progress, 0, reading), error));
    TRY(engine_run(&run->engine, count, run->sinogram, run->volume,
                   progress_between(&stage, progress, reading, 1), error));
    write_slices(run->output, VOLUME_PATH, first, count, run->volume);
    TRY(writer_status(run->output, error));
    const int64_t middle = run->report.shape[0] / 2 - first, ny = run->grid.ny, nx = run->grid.nx;
    if (run->settings->preview && middle >= 0 && middle < count)
        TRY(preview_write(&run->preview, run->volume + middle * ny * nx, ny, nx, error));
    return progress_report(progress, 1, error);
}

static astra_status finish(job *run, astra_error *error) {
    astra_report *report = &run->report;
    TRY(scan_check_usable(&run->scan, report->repairs, report->shape[0], error));
    scan_warn_of_repairs(&run->scan, report->repairs, report->shape[0]);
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
    TRY(settle_grid(run, error));
    TRY(begin_outputs(run, output, error));
    TRY(open_context(run, s->device.device, error));

    progress_stage stage;
    TRY(scan_survey(&run->scan, run->context, progress_between(&stage, progress, 0, 0), error));
    if (s->algorithm != ASTRA_ALGORITHM_FBP)
        warn_of_iterative_limits(run);
    TRY(start_engine(run, error));
    const int64_t slices = run->report.shape[0];
    for (int64_t first = 0; first < slices; first += run->engine.slab) {
        const int64_t count = min64(run->engine.slab, slices - first);
        TRY(run_slab(run, first, count,
                     progress_between(&stage, progress, (double)first / (double)slices,
                                      (double)(first + count) / (double)slices),
                     error));
    }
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
