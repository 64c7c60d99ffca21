#include "workloads.h"

#include <math.h>

enum { MOST_VIEWS = 64, MOST_VALUES = 1 << 15 };

/* All that a workload has made. */
typedef struct bench {
    workload *w;
    astra_error *error;
    const astra_progress *progress;
    double angles[MOST_VIEWS];
    astra_orbit orbit;
    float values[MOST_VALUES];
    astra_context *context;
    astra_geometry *geometry;
    astra_array *sinogram, *volume;
    astra_operator *op, *outer;
    astra_fbp *fbp;
    astra_solver *solver;
    astra_texture *texture;
    astra_live *live;
    astra_labels *labels;
} bench;

void workload_digest(workload *w, const void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; ++i)
        w->digest = (w->digest ^ ((const uint8_t *)data)[i]) * 1099511628211U + 1;
}

static astra_status digest(bench *b, const astra_array *array) {
    const astra_shape shape = astra_array_shape(array);
    STEP(astra_array_download(array, b->values, b->error));
    workload_digest(b->w, b->values,
                    sizeof(float) * (size_t)(shape.slices * shape.lines * shape.columns));
    return ASTRA_OK;
}

/* Variants go through parallel, fan, cone and tilted cone beams, and grow. */
static astra_status set_up(bench *b, astra_device device) {
    const int variant = b->w->variant, kind = variant % 4;
    const int64_t views = 16 + variant, rows = variant % 8 < 4 ? 3 : 9, columns = 12 + variant;
    for (int view = 0; view < views; ++view)
        b->angles[view] = 2 * M_PI * view / (double)views;
    b->orbit = (astra_orbit){views,
                             b->angles,
                             rows,
                             columns,
                             1,
                             (double)columns / 2,
                             kind < 2 ? (astra_beam)kind : ASTRA_BEAM_CONE,
                             kind ? 90 : 0,
                             .detector_tilt = kind == 3 ? 0.02 : 0};
    for (int i = 0; i < MOST_VALUES; ++i)
        b->values[i] = 1 + (float)(i % 17) / 32;
    STEP(astra_context_create(&(astra_context_options){device, .threads = b->w->threads},
                              &b->context, b->error));
    STEP(astra_geometry_create_orbit(&b->orbit, &b->geometry, b->error));
    const astra_grid grid = astra_geometry_default_grid(b->geometry);
    STEP(astra_array_create(b->context, ASTRA_VOLUME, (astra_shape){grid.nz, grid.ny, grid.nx},
                            &b->volume, b->error));
    STEP(astra_array_create(b->context, ASTRA_SINOGRAM, astra_geometry_shape(b->geometry),
                            &b->sinogram, b->error));
    return astra_array_upload(b->sinogram, b->values, b->error);
}

static astra_status on_bench(workload *w, astra_device device, astra_status (*work)(bench *)) {
    bench b = {w, &w->error, &w->observer.progress};
    astra_status status = set_up(&b, device);
    if (status == ASTRA_OK)
        status = work(&b);
    astra_labels_destroy(b.labels);
    astra_live_destroy(b.live);
    astra_texture_destroy(b.texture);
    astra_solver_destroy(b.solver);
    astra_fbp_destroy(b.fbp);
    astra_operator_destroy(b.outer);
    astra_operator_destroy(b.op);
    astra_array_destroy(b.volume);
    astra_array_destroy(b.sinogram);
    astra_geometry_destroy(b.geometry);
    astra_context_destroy(b.context);
    return status;
}

static astra_status fbp(bench *b) {
    STEP(astra_fbp_create(b->context, b->geometry, NULL, ASTRA_FILTER_HANN, NULL, &b->fbp,
                          b->error));
    for (int i = 0; i <= b->w->repeats; ++i) {
        STEP(astra_fbp_run(b->fbp, b->sinogram, b->volume, NULL, b->progress, b->error));
        STEP(digest(b, b->volume));
    }
    return ASTRA_OK;
}

static astra_status start_solver(bench *b, astra_operator *op, astra_algorithm algorithm) {
    astra_solver_options options = astra_solver_defaults(algorithm);
    const bool has_subsets = algorithm >= ASTRA_ALGORITHM_SART && algorithm <= ASTRA_ALGORITHM_TV;
    options.subsets = has_subsets && op != b->outer ? 2 : 0;
    options.regularization = algorithm >= ASTRA_ALGORITHM_TV;
    options.tolerance = 1e-9;
    astra_solver_destroy(b->solver);
    return astra_solver_create(op, b->sinogram, b->volume, &options, &b->solver, b->error);
}

static astra_status solve(bench *b, astra_operator *op, astra_algorithm algorithm) {
    STEP(start_solver(b, op, algorithm));
    STEP(astra_solver_run(b->solver, 1, b->progress, b->error));
    return digest(b, b->volume);
}

static astra_status pass_forward(void *op, const astra_array *in, astra_array *out,
                                 const int64_t *views, const astra_progress *progress,
                                 astra_error *error) {
    return astra_operator_forward(op, in, out, NULL, progress, error);
}

static astra_status pass_back(void *op, const astra_array *in, astra_array *out,
                              const int64_t *views, const astra_progress *progress,
                              astra_error *error) {
    return astra_operator_adjoint(op, in, out, NULL, progress, error);
}

static astra_status solvers(bench *b) {
    const astra_operator_options options = {.supersampling = b->w->variant % 3 ? 1 : 2};
    STEP(astra_operator_create(b->context, b->geometry, NULL, &options, &b->op, b->error));
    for (int id = ASTRA_ALGORITHM_SIRT; id <= ASTRA_ALGORITHM_LBFGS; ++id)
        STEP(solve(b, b->op, (astra_algorithm)id));
    STEP(astra_operator_create_custom(b->context, b->geometry, NULL,
                                      &(astra_custom){pass_forward, pass_back, b->op}, &b->outer,
                                      b->error));
    return solve(b, b->outer, ASTRA_ALGORITHM_SIRT);
}

/* Odd variants are laminography. */
static astra_status fourier(bench *b) {
    const astra_operator_options options = {.projector = ASTRA_PROJECTOR_FOURIER};
    const astra_shape voxels = astra_array_shape(b->volume);
    const astra_grid grid = {voxels.columns, voxels.lines, 1, 1, 0, 0, voxels.slices, 1};
    astra_orbit orbit = {b->orbit.views,
                         b->angles,
                         b->orbit.rows,
                         b->orbit.columns,
                         1,
                         b->orbit.center,
                         .lamino_angle = b->w->variant % 2 * 0.3};
    astra_geometry_destroy(b->geometry);
    STEP(astra_geometry_create_orbit(&orbit, &b->geometry, b->error));
    STEP(astra_operator_create(b->context, b->geometry, &grid, &options, &b->op, b->error));
    return solve(b, b->op, ASTRA_ALGORITHM_SART);
}

/* A helix on a curved detector, by FBP and under the priors for few views. */
static astra_status helix(bench *b) {
    double heights[MOST_VIEWS];
    for (int view = 0; view < b->orbit.views; ++view)
        heights[view] = 0.3 * view - 3;
    astra_orbit orbit = b->orbit;
    orbit.heights = heights;
    orbit.detector_radius = 60;
    const astra_grid grid = astra_geometry_default_grid(b->geometry);
    astra_geometry_destroy(b->geometry);
    STEP(astra_geometry_create_orbit(&orbit, &b->geometry, b->error));
    STEP(astra_fbp_create(b->context, b->geometry, &grid, ASTRA_FILTER_HANN, NULL, &b->fbp,
                          b->error));
    STEP(astra_fbp_run(b->fbp, b->sinogram, b->volume, NULL, b->progress, b->error));
    STEP(digest(b, b->volume));
    STEP(astra_operator_create(b->context, b->geometry, &grid, NULL, &b->op, b->error));
    STEP(astra_find_support(b->op, b->sinogram, NULL, 0.5F, b->volume, b->progress, b->error));
    astra_solver_options options = astra_solver_defaults(ASTRA_ALGORITHM_DISCRETE);
    options.prior = ASTRA_PRIOR_TGV;
    options.subsets = 2;
    options.regularization = options.time_regularization = 1;
    STEP(astra_solver_create(b->op, b->sinogram, b->volume, &options, &b->solver, b->error));
    STEP(astra_solver_run(b->solver, 2, b->progress, b->error));
    return digest(b, b->volume);
}

static astra_status tiles(bench *b) {
    const astra_context_options one = {b->w->device, .threads = 1}, two[] = {one, one};
    STEP(astra_operator_create_tiled(b->context, b->geometry, NULL, NULL,
                                     &(astra_tiling){two, 2, 8 << 20}, &b->op, b->error));
    return solve(b, b->op, ASTRA_ALGORITHM_SART);
}

static astra_status corrections(bench *b) {
    astra_center center;
    STEP(astra_find_center(&b->orbit, b->values, &center, b->progress, b->error));
    workload_digest(b->w, &center.column, sizeof center.column);
    astra_repairs repairs = {0};
    STEP(astra_correct(b->sinogram, ASTRA_INPUT_COUNTS, &(astra_fields){b->values + 3, 2}, &repairs,
                       b->progress, b->error));
    STEP(astra_remove_zingers(b->sinogram, 0.1, b->progress, b->error));
    STEP(astra_remove_drift(b->sinogram, (astra_range){0, 2}, (astra_range){0}, b->progress,
                            b->error));
    STEP(astra_remove_rings(b->sinogram, ASTRA_RINGS_AUTO, 0, b->progress, b->error));
    STEP(astra_remove_rings(b->sinogram, ASTRA_RINGS_SORT, 3, b->progress, b->error));
    STEP(astra_retrieve_phase(b->sinogram, &(astra_propagation){10, 20, 10, 0.01, 0.01},
                              b->progress, b->error));
    STEP(astra_texture_create_from_array(b->sinogram, ASTRA_TEXTURE_3D,
                                         &(astra_sampler){ASTRA_INTERPOLATION_CUBIC}, &b->texture,
                                         b->error));
    STEP(astra_texture_resample(b->texture, 0, &(astra_affine){{0.9}, {0, 0.9}, {0, 0, 1}},
                                b->volume, b->error));
    return digest(b, b->volume);
}

/* A rod that shakes, over an arc that is too short for opposite views. */
static astra_status alignment(bench *b) {
    enum { VIEWS = 30, COLUMNS = 32 };
    const astra_orbit orbit = {VIEWS, b->angles, 1, COLUMNS, 1, 15.5};
    for (int view = 0; view < VIEWS; ++view) {
        b->angles[view] = 2.8 * view / VIEWS;
        for (int c = 0; c < COLUMNS; ++c)
            b->values[view * COLUMNS + c] =
                (float)exp(-pow(c - 16 - 5 * cos(b->angles[view]) - view * 7 % 3, 2) / 12);
    }
    astra_alignment found;
    STEP(astra_align_views(&orbit, b->values, &(astra_align_options){.threads = b->w->threads},
                           &found, b->progress, b->error));
    workload_digest(b->w, found.shifts, sizeof(double[VIEWS][2]));
    astra_alignment_release(&found);
    return ASTRA_OK;
}

static astra_status start_live(bench *b) {
    const astra_orbit *o = &b->orbit;
    astra_settings settings = astra_settings_defaults();
    settings.device.device = b->w->device;
    settings.threads = b->w->threads;
    settings.setup.center = o->center;
    settings.setup.geometry = (astra_geometry_kind)(o->beam + 1);
    if (o->beam != ASTRA_BEAM_PARALLEL) {
        settings.setup.source_distance = o->source_distance;
        settings.setup.detector_distance = 0;
        settings.setup.detector_tilt = o->detector_tilt != 0 ? o->detector_tilt * 180 / M_PI : NAN;
    }
    const astra_live_scan scan = {o->views, o->rows, o->columns, .angles = b->angles,
                                  .flats = {b->values + 5, 2}};
    return astra_live_create(&scan, &settings, NULL, &b->live, b->error);
}

static astra_status live(bench *b) {
    STEP(start_live(b));
    for (int64_t view = 0; view < b->orbit.views; ++view) {
        STEP(astra_live_push(b->live, view, b->values + view, b->error));
        if (view == 4)
            STEP(astra_live_preview(b->live, 0, b->volume, b->progress, b->error));
    }
    STEP(astra_live_finish(b->live, b->volume, b->progress, b->error));
    return digest(b, b->volume);
}

static astra_status digest_labels(bench *b) {
    enum { MEASURED = 2 };
    astra_object objects[MEASURED];
    STEP(astra_measure_objects(b->labels, b->volume, MEASURED, objects, b->progress, b->error));
    workload_digest(b->w, objects, sizeof objects);
    return ASTRA_OK;
}

static astra_status analyses(bench *b) {
    STEP(astra_array_upload(b->volume, b->values, b->error));
    STEP(astra_labels_create(b->context, astra_array_shape(b->volume), &b->labels, b->error));
    astra_object_options options = astra_object_defaults();
    options.smooth = 0.5;
    options.min_size = 2;
    *(b->w->variant % 2 ? &options.gradient : &options.split) = true;
    STEP(astra_find_objects(b->volume, NULL, NULL, NULL, &options, b->labels, NULL, b->progress,
                            b->error));
    STEP(digest_labels(b));
    double sites[2][3];
    STEP(astra_find_cells(b->volume, NULL, &(astra_cell_options){2, 0, 0.01, 2}, NULL, sites[0],
                          b->labels, NULL, b->progress, b->error));
    return digest_labels(b);
}

static bool count_down(void *user, double fraction) {
    return --*(int *)user > 0;
}

/* `repeats` picks the solver and the moment. A live scan ends with its frames under way. */
static astra_status cancel(bench *b) {
    const int turn = b->w->repeats;
    STEP(astra_operator_create(b->context, b->geometry, NULL, NULL, &b->op, b->error));
    STEP(start_solver(b, b->op, (astra_algorithm)(ASTRA_ALGORITHM_SIRT + turn % 6)));
    if (turn % 11 == 0) {
        STEP(start_live(b));
        for (int64_t view = 0; view < b->orbit.views; ++view)
            STEP(astra_live_push(b->live, view, b->values, b->error));
    }
    STEP(astra_solver_run(b->solver, 1, NULL, b->error));
    int reports = 1 + turn % 5;
    return astra_solver_run(b->solver, 1000, &(astra_progress){count_down, &reports}, b->error);
}

astra_status use_fbp(workload *w) {
    return on_bench(w, w->device, fbp);
}

astra_status use_solvers(workload *w) {
    return on_bench(w, w->device, solvers);
}

astra_status use_fourier(workload *w) {
    return on_bench(w, w->device, fourier);
}

astra_status use_helix(workload *w) {
    return on_bench(w, w->device, helix);
}

astra_status use_tiles(workload *w) {
    return on_bench(w, ASTRA_DEVICE_CPU, tiles);
}

astra_status use_corrections(workload *w) {
    return on_bench(w, w->device, corrections);
}

astra_status use_alignment(workload *w) {
    return on_bench(w, ASTRA_DEVICE_CPU, alignment);
}

astra_status use_live(workload *w) {
    return on_bench(w, w->device, live);
}

astra_status use_analyses(workload *w) {
    return on_bench(w, w->device, analyses);
}

astra_status use_and_cancel(workload *w) {
    return on_bench(w, w->device, cancel);
}
