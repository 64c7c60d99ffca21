/* The analyses, on white noise that was smoothed with a sigma of 3 voxels. */
#include "bench/bench.h"

#include <inttypes.h>
#include <stdio.h>

enum { SITES = 1000 };
static const double SIGMA[] = {3, 3, 3};

/* The noise's mean, and about the deviation that the smoothing leaves of it. */
static const float MEAN = 0.5F, DEVIATION = 0.0083F;

typedef struct workload {
    astra_array *field, *out;
    astra_labels *labels;
    int64_t count; /* of whatever the last call counts */
} workload;

static astra_status call_copy(void *work, astra_error *error) {
    const workload *w = work;
    return astra_array_copy(w->out, w->field, error);
}

static astra_status call_sobel(void *work, astra_error *error) {
    const workload *w = work;
    return astra_sobel(w->field, w->out, false, NULL, error);
}

static astra_status call_sobel_2d(void *work, astra_error *error) {
    const workload *w = work;
    return astra_sobel(w->field, w->out, true, NULL, error);
}

static astra_status call_smooth(void *work, astra_error *error) {
    const workload *w = work;
    return astra_smooth(w->field, w->out, (double[]){1, 1, 1}, NULL, error);
}

static astra_status call_distances(void *work, astra_error *error) {
    const workload *w = work;
    return astra_distance_transform(w->field, w->out, NULL, NULL, error);
}

static astra_status call_components(void *work, astra_error *error) {
    workload *w = work;
    return astra_label_components(w->field, DEVIATION, ASTRA_CONNECTIVITY_FULL, w->labels,
                                  &w->count, NULL, error);
}

static astra_status call_watershed(void *work, astra_error *error) {
    workload *w = work;
    return astra_watershed(w->field, NULL, w->labels, &w->count, NULL, error);
}

static astra_status call_merging(void *work, astra_error *error) {
    workload *w = work;
    return astra_watershed(w->field, &(astra_watershed_options){.min_depth = DEVIATION}, w->labels,
                           &w->count, NULL, error);
}

static astra_status call_split(void *work, astra_error *error) {
    workload *w = work;
    astra_object_options options = astra_object_defaults();
    options.smooth = 1;
    options.split = true;
    astra_object_report report;
    TRY(astra_find_objects(w->field, NULL, NULL, NULL, &options, w->labels, &report, NULL, error));
    w->count = report.count;
    return ASTRA_OK;
}

static astra_status call_cells(void *work, astra_error *error) {
    workload *w = work;
    astra_cell_options options = astra_cell_defaults();
    options.sites = SITES;
    double sites[3 * SITES];
    astra_cell_report report;
    TRY(astra_find_cells(w->field, NULL, &options, NULL, sites, w->labels, &report, NULL, error));
    w->count = report.evaluations;
    return ASTRA_OK;
}

static const struct {
    const char *name, *counted;
    bench_call *call;
} ROWS[] = {
    {"smooth", NULL, call_smooth},
    {"distance transform", NULL, call_distances},
    {"components", "labels", call_components},
    {"watershed", "labels", call_watershed},
    {"watershed, merging", "labels", call_merging},
    {"segment, split", "labels", call_split},
    {"1000 cells", "evaluations", call_cells},
};

static astra_status measure_all(bench *run, workload *w, astra_shape shape) {
    TRY(bench_random_array(run, ASTRA_VOLUME, shape, &w->out));
    TRY(astra_array_create(run->context, ASTRA_VOLUME, shape, &w->field, &run->error));
    TRY(astra_labels_create(run->context, shape, &w->labels, &run->error));
    TRY(astra_process_vol(ASTRA_OP_ADD_SCALAR, w->out, NULL, NULL, -MEAN, &run->error));
    TRY(astra_smooth(w->out, w->field, SIGMA, NULL, &run->error));
    const double voxels = (double)(shape.slices * shape.lines * shape.columns),
                 bytes = 2 * voxels * sizeof(float);
    double copy_rate = 0;
    TRY(bench_bandwidth(run, "copy", call_copy, w, bytes, &copy_rate));
    TRY(bench_bandwidth(run, "Sobel", call_sobel, w, bytes, &copy_rate));
    TRY(bench_bandwidth(run, "Sobel, per slice", call_sobel_2d, w, bytes, &copy_rate));
    for (size_t i = 0; i < sizeof ROWS / sizeof ROWS[0]; ++i) {
        double seconds = 0;
        TRY(bench_time(run, ROWS[i].call, w, 1, &seconds));
        char detail[64];
        if (!ROWS[i].counted ||
            snprintf(detail, sizeof detail, "%" PRId64 " %s", w->count, ROWS[i].counted) < 0)
            detail[0] = '\0';
        TRY(bench_report(run, ROWS[i].name, seconds, voxels / seconds / 1e6, "Mvx/s", detail));
    }
    return ASTRA_OK;
}

astra_status bench_analysis(bench *run, projection_case size) {
    workload w = {0};
    const astra_status status =
        measure_all(run, &w, (astra_shape){size.slices, size.side, size.side});
    astra_labels_destroy(w.labels);
    astra_array_destroy(w.field);
    astra_array_destroy(w.out);
    return status;
}
