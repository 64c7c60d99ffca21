/* Each correction, against FBP of the same sinogram. A correction works in place, so its time
 * includes a copy of the input, as well as its own allocations and plans. */
#include "bench/bench.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct workload {
    astra_shape shape;
    astra_array *input, *sinogram, *binned, *volume;
    astra_geometry *geometry;
    astra_fbp *fbp;
    float *flats;
    double *numbers; /* the angles, and then the shifts */
} workload;

static astra_status call_fbp(void *work, astra_error *error) {
    const workload *w = work;
    return astra_fbp_run(w->fbp, w->input, w->volume, NULL, NULL, error);
}

/* Every row has a dead pixel, so every line is bridged. */
static astra_status call_flats(void *work, astra_error *error) {
    const workload *w = work;
    TRY(astra_array_copy(w->sinogram, w->input, error));
    return astra_correct(w->sinogram, ASTRA_INPUT_COUNTS, &(astra_fields){w->flats, 2},
                         &(astra_repairs){0}, NULL, error);
}

#define IN_PLACE(name, function, ...)                                                              \
    static astra_status call_##name(void *work, astra_error *error) {                              \
        const workload *w = work;                                                                  \
        TRY(astra_array_copy(w->sinogram, w->input, error));                                       \
        return function(w->sinogram, __VA_ARGS__, NULL, error);                                    \
    }
IN_PLACE(zingers, astra_remove_zingers, 0.1)
IN_PLACE(drift, astra_remove_drift, (astra_range){0, 32},
         (astra_range){w->shape.columns - 32, w->shape.columns})
IN_PLACE(rings, astra_remove_rings, ASTRA_RINGS_AUTO, 0)
IN_PLACE(sorting, astra_remove_rings, ASTRA_RINGS_SORT, 21)
IN_PLACE(paganin, astra_retrieve_phase, &(astra_propagation){1000, 20, 50, 1e-3, 1e-3})
IN_PLACE(hardening, astra_correct_hardening, (double[]){1, 0.1, 0.01}, 3)
IN_PLACE(padding, astra_extend_views, (astra_range){w->shape.columns / 4, 3 * w->shape.columns / 4},
         (double)w->shape.columns / 2, (double)w->shape.columns / 2)

static astra_status call_binning(void *work, astra_error *error) {
    const workload *w = work;
    const astra_reframing how = {
        .row_bin = 2, .column_bin = 2, .bins_intensity = true, .flip_rows = true};
    return astra_reframe(w->input, w->binned, &how, NULL, error);
}

static astra_status call_shifts(void *work, astra_error *error) {
    const workload *w = work;
    return astra_reframe(w->input, w->sinogram, &(astra_reframing){.shifts = w->numbers}, NULL,
                         error);
}

static astra_status prepare(bench *run, workload *w) {
    const astra_shape s = w->shape;
    astra_error *error = &run->error;
    w->numbers = malloc(sizeof(double) * 2 * (size_t)s.lines);
    w->flats = malloc(sizeof(float) * 2 * (size_t)(s.slices * s.columns));
    if (!w->numbers || !w->flats)
        return bench_out_of_memory(run);
    for (int64_t i = 0; i < 2 * s.lines; ++i)
        w->numbers[i] = M_PI * (double)i / (double)s.lines;
    for (int64_t i = 0; i < 2 * s.slices * s.columns; ++i)
        w->flats[i] = i % s.columns == 7 ? 0 : 1;
    const astra_orbit orbit = {s.lines,   w->numbers, s.slices,
                               s.columns, 1,          (double)(s.columns - 1) / 2};
    TRY(astra_geometry_create_orbit(&orbit, &w->geometry, error));
    TRY(astra_fbp_create(run->context, w->geometry, NULL, ASTRA_FILTER_RAMP,
                         &(astra_operator_options){.precision = run->precision}, &w->fbp, error));
    TRY(bench_random_array(run, ASTRA_SINOGRAM, s, &w->input));
    TRY(astra_array_create(run->context, ASTRA_SINOGRAM, s, &w->sinogram, error));
    TRY(astra_array_create(run->context, ASTRA_SINOGRAM,
                           (astra_shape){s.slices / 2, s.lines, s.columns / 2}, &w->binned, error));
    return astra_array_create(run->context, ASTRA_VOLUME,
                              (astra_shape){s.slices, s.columns, s.columns}, &w->volume, error);
}

static astra_status measure_all(bench *run, workload *w) {
    static const struct {
        const char *name;
        bench_call *call;
    } ROWS[] = {{"fbp", call_fbp},
                {"flats, dead pixels", call_flats},
                {"zingers", call_zingers},
                {"beam drift", call_drift},
                {"rings auto", call_rings},
                {"rings sort", call_sorting},
                {"bin and flip", call_binning},
                {"shifts", call_shifts},
                {"paganin", call_paganin},
                {"beam hardening", call_hardening},
                {"padding", call_padding}};
    TRY(prepare(run, w));
    const double values = (double)(w->shape.slices * w->shape.lines * w->shape.columns);
    double of_fbp = 0;
    for (size_t i = 0; i < sizeof ROWS / sizeof ROWS[0]; ++i) {
        double seconds = 0;
        TRY(bench_time(run, ROWS[i].call, w, 1, &seconds));
        of_fbp = i == 0 ? seconds : of_fbp;
        char share[32];
        if (snprintf(share, sizeof share, "%.2f of FBP", seconds / of_fbp) < 0)
            share[0] = '\0';
        TRY(bench_report(run, ROWS[i].name, seconds, values / seconds / 1e9, "Gpx/s", share));
    }
    return ASTRA_OK;
}

astra_status bench_corrections(bench *run, projection_case size) {
    workload w = {{size.slices, size.views, size.side}};
    const astra_status status = measure_all(run, &w);
    astra_fbp_destroy(w.fbp);
    astra_geometry_destroy(w.geometry);
    astra_array_destroy(w.input);
    astra_array_destroy(w.sinogram);
    astra_array_destroy(w.binned);
    astra_array_destroy(w.volume);
    free(w.flats);
    free(w.numbers);
    return status;
}
