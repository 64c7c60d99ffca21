#include "workloads.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct path {
    char text[PATH_MAX];
} path;

static path in_folder(const char *folder, const char *name) {
    path joined;
    if (snprintf(joined.text, sizeof joined.text, "%s/%s", folder, name) >= PATH_MAX)
        abort();
    return joined;
}

char *scratch_create(void) {
    const char *parent = getenv("TMPDIR");
    path name = in_folder(parent ? parent : "/tmp", "astra_c-XXXXXX");
    char *made = mkdtemp(name.text) ? realpath(name.text, NULL) : NULL;
    if (!made)
        abort();
    return made;
}

static int remove_entry(const char *name, const struct stat *status, int kind, struct FTW *place) {
    return remove(name);
}

void scratch_remove(const char *folder) {
    (void)nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS); /* it may never have been made */
}

/* Results go in a folder that is emptied first, so that every run does the same work. */
static path fresh(const workload *w, const char *name) {
    const path results = in_folder(w->folder, "results");
    scratch_remove(results.text);
    if (mkdir(results.text, 0700) != 0)
        abort();
    return in_folder(results.text, name);
}

static astra_settings settings_for(const workload *w) {
    astra_settings settings = astra_settings_defaults();
    settings.device.device = w->device;
    settings.threads = w->threads;
    return settings;
}

astra_status use_simulate(workload *w) {
    astra_simulation scan = astra_simulation_defaults();
    scan.acquisition.setup.geometry =
        w->variant % 2 ? ASTRA_GEOMETRY_CONE : ASTRA_GEOMETRY_PARALLEL;
    scan.acquisition.columns = 16 + w->variant;
    scan.acquisition.rows = 2;
    scan.acquisition.views = 16 + w->variant;
    scan.phantom = w->variant % 3 == 2 ? ASTRA_PHANTOM_GRAINS : ASTRA_PHANTOM_PEBBLE;
    scan.objects = 2;
    scan.overwrite = true;
    return astra_simulate(in_folder(w->folder, "scan.h5").text, &scan, &w->observer, NULL,
                          &w->error);
}

astra_status use_reconstruct(workload *w) {
    astra_settings settings = settings_for(w);
    const path output = fresh(w, w->variant % 2 ? "volume.tif" : "volume.h5"),
               preview = in_folder(w->folder, "results/slice.png");
    settings.algorithm = ASTRA_ALGORITHM_CGLS;
    settings.iterations = 2;
    settings.init = "fbp";
    settings.preview = preview.text;
    settings.compression = ASTRA_COMPRESSION_GZIP;
    settings.output_type = w->variant % 2 ? ASTRA_OUTPUT_UINT16 : ASTRA_OUTPUT_FLOAT32;
    astra_report report;
    STEP(astra_reconstruct(in_folder(w->folder, "scan.h5").text, output.text, &settings,
                           &w->observer, &report, &w->error));
    workload_digest(w, report.residuals, 2 * sizeof(double));
    astra_report_release(&report);
    return ASTRA_OK;
}

astra_status use_other_commands(workload *w) {
    const path scan = in_folder(w->folder, "scan.h5"), clean = fresh(w, "clean.h5"),
               volume = in_folder(w->folder, "results/volume.h5");
    astra_settings settings = settings_for(w);
    settings.compression = ASTRA_COMPRESSION_GZIP;
    STEP(astra_preprocess(scan.text, clean.text, &settings, &w->observer, NULL, &w->error));
    astra_scan_info info;
    STEP(astra_inspect(clean.text, &settings, &w->observer, &info, &w->error));
    workload_digest(w, &info.settings.setup.center, sizeof(double));
    STEP(astra_reconstruct(clean.text, volume.text, &settings, &w->observer, NULL, &w->error));
    astra_projection projection = astra_projection_defaults();
    projection.device = settings.device;
    projection.threads = w->threads;
    return astra_project(volume.text, in_folder(w->folder, "results/again.h5").text, &projection,
                         &w->observer, NULL, &w->error);
}

static astra_status choose_for(workload *w, astra_scan *scan, astra_context *context,
                               const astra_geometry *geometry) {
    astra_operator *op = NULL;
    astra_array *views = NULL, *volume = NULL;
    astra_solver_options options = astra_solver_defaults(ASTRA_ALGORITHM_CGLS);
    options.regularization = ASTRA_AUTO;
    int64_t iterations = 1;
    const astra_progress *progress = &w->observer.progress;
    const astra_grid *grid = &astra_scan_get_rays(scan)->grid;
    astra_status status = astra_operator_create(context, geometry, grid, NULL, &op, &w->error);
    if (status == ASTRA_OK)
        status = astra_array_create(context, ASTRA_SINOGRAM, astra_scan_get_info(scan)->used,
                                    &views, &w->error);
    if (status == ASTRA_OK)
        status = astra_array_create(context, ASTRA_VOLUME, astra_operator_shape(op, ASTRA_VOLUME),
                                    &volume, &w->error);
    if (status == ASTRA_OK)
        status = astra_scan_read(scan, 0, views, progress, &w->error);
    if (status == ASTRA_OK)
        status = astra_solver_choose(op, views, volume, &options, &iterations, progress, &w->error);
    workload_digest(w, &options.regularization, sizeof options.regularization);
    astra_array_destroy(volume);
    astra_array_destroy(views);
    astra_operator_destroy(op);
    return status;
}

astra_status use_open_scan(workload *w) {
    const astra_settings settings = settings_for(w);
    const astra_context_options place = {w->device, .threads = w->threads};
    astra_scan *scan = NULL;
    astra_context *context = NULL;
    astra_geometry *geometry = NULL;
    STEP(astra_scan_open(in_folder(w->folder, "scan.h5").text, &settings, &w->observer, &scan,
                         &w->error));
    astra_status status = astra_context_create(&place, &context, &w->error);
    if (status == ASTRA_OK)
        status = astra_geometry_create_scan(scan, &geometry, &w->error);
    if (status == ASTRA_OK)
        status = choose_for(w, scan, context, geometry);
    astra_geometry_destroy(geometry);
    astra_context_destroy(context);
    astra_scan_destroy(scan);
    return status;
}

astra_status use_halves(workload *w) {
    astra_settings settings = settings_for(w);
    settings.halves = true;
    astra_report report;
    STEP(astra_reconstruct(in_folder(w->folder, "scan.h5").text, fresh(w, "volume.h5").text,
                           &settings, &w->observer, &report, &w->error));
    workload_digest(w, &report.resolution, sizeof report.resolution);
    astra_report_release(&report);
    return ASTRA_OK;
}

static astra_status cut_in_two(workload *w, const char *const parts[2]) {
    const path whole = in_folder(w->folder, "whole.h5");
    astra_simulation scan = astra_simulation_defaults();
    scan.acquisition.columns = scan.acquisition.rows = 24;
    scan.acquisition.views = 8;
    STEP(astra_simulate(whole.text, &scan, NULL, NULL, &w->error));
    astra_settings settings = settings_for(w);
    for (int64_t i = 0; i < 2; ++i) {
        settings.rows = (astra_range){8 * i, 8 * i + 16};
        STEP(astra_preprocess(whole.text, parts[i], &settings, NULL, NULL, &w->error));
    }
    return ASTRA_OK;
}

/* Its first use in a folder makes the scans. */
astra_status use_stitch(workload *w) {
    const path low = in_folder(w->folder, "low.h5"), high = in_folder(w->folder, "high.h5");
    const char *const parts[] = {low.text, high.text};
    if (access(high.text, F_OK) != 0)
        STEP(cut_in_two(w, parts));
    const astra_settings settings = settings_for(w);
    astra_shape shape;
    STEP(astra_stitch(parts, 2, fresh(w, "joined.h5").text, &settings, &w->observer, &shape,
                      &w->error));
    workload_digest(w, &shape, sizeof shape);
    return ASTRA_OK;
}

astra_status use_sweep(workload *w) {
    const astra_settings settings = settings_for(w);
    const astra_sweep_options options = {(const char *[]){"center=7,7.5"}, 1};
    astra_sweep_report report;
    STEP(astra_sweep(in_folder(w->folder, "scan.h5").text, fresh(w, "sweep").text, &settings,
                     &options, &w->observer, &report, &w->error));
    workload_digest(w, &report.best_score, sizeof report.best_score);
    return ASTRA_OK;
}

astra_status use_batch(workload *w) {
    const astra_settings settings = settings_for(w);
    const path scan = in_folder(w->folder, "scan.h5");
    astra_batch_report report;
    STEP(astra_batch((const char *[]){scan.text}, 1, fresh(w, "batch").text, &settings, NULL,
                     &w->observer, &report, &w->error));
    workload_digest(w, &report.computed, sizeof report.computed);
    return ASTRA_OK;
}

/* Each starts from the scan's true volume, or from what the last has written. */
astra_status use_file_analyses(workload *w) {
    const path scan = in_folder(w->folder, "scan.h5"), edges = fresh(w, "edges.tif");
    astra_edge_detection detection = astra_edge_detection_defaults();
    detection.common.device.device = w->device;
    detection.common.threads = w->threads;
    detection.output_type = ASTRA_OUTPUT_UINT8;
    STEP(astra_edges(scan.text, edges.text, &detection, &w->observer, NULL, &w->error));
    astra_analysis_report report;
    STEP(astra_segment(scan.text, in_folder(w->folder, "results/labels.h5").text,
                       &(astra_segmentation){detection.common, astra_object_defaults(), edges.text},
                       &w->observer, &report, &w->error));
    workload_digest(w, &report.objects.options.threshold, sizeof(double));
    STEP(astra_tessellate(edges.text, in_folder(w->folder, "results/cells").text,
                          &(astra_tessellation){detection.common, {2, 0, 0.5, 1, 1}}, &w->observer,
                          &report, &w->error));
    workload_digest(w, &report.cells.energy, sizeof(double));
    return ASTRA_OK;
}
