/* Projections, FBP and iterations, through the public calls. A time covers every conversion that
 * its call needs, and an iteration's covers its residual norm too. */
#include "bench/bench.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct problem {
    double updates;
    bool has_fbp, times_solvers;
    astra_geometry *geometry;
    astra_grid grid;
    astra_array *volume, *sinogram;
    astra_operator *op;
    astra_fbp *fbp;
    astra_solver *solver;
} problem;

static astra_status call_forward(void *work, astra_error *error) {
    const problem *p = work;
    return astra_operator_forward(p->op, p->volume, p->sinogram, NULL, NULL, error);
}

static astra_status call_adjoint(void *work, astra_error *error) {
    const problem *p = work;
    return astra_operator_adjoint(p->op, p->sinogram, p->volume, NULL, NULL, error);
}

static astra_status call_fbp(void *work, astra_error *error) {
    const problem *p = work;
    return astra_fbp_run(p->fbp, p->sinogram, p->volume, NULL, NULL, error);
}

static astra_status call_iteration(void *work, astra_error *error) {
    return astra_solver_run(((const problem *)work)->solver, 1, NULL, error);
}

static astra_status measure(bench *run, problem *p, const char *operation, bench_call *call) {
    double seconds = 0;
    TRY(bench_time(run, call, p, 1, &seconds));
    const astra_kernel kernel = p->fbp ? astra_fbp_kernel(p->fbp) : astra_operator_kernel(p->op);
    return bench_report(run, operation, seconds, p->updates / seconds / 1e9, "GUPS",
                        astra_kernel_name(kernel));
}

static astra_status measure_solver(bench *run, problem *p, const char *operation,
                                   astra_solver_options options) {
    astra_error *error = &run->error;
    TRY(astra_process_vol(ASTRA_OP_SET_SCALAR, p->volume, NULL, NULL, 0, error));
    TRY(astra_solver_create(p->op, p->sinogram, p->volume, &options, &p->solver, error));
    /* Until its history is full, L-BFGS has less to do. */
    astra_status status = astra_solver_run(
        p->solver, options.algorithm == ASTRA_ALGORITHM_LBFGS ? astra_lbfgs_defaults().history : 0,
        NULL, error);
    if (status == ASTRA_OK)
        status = measure(run, p, operation, call_iteration);
    astra_solver_destroy(p->solver);
    return status;
}

static astra_status measure_priors(bench *run, problem *p) {
    static const struct {
        const char *name;
        astra_algorithm algorithm;
        double regularization;
        astra_prior_dimensions dimensions;
        astra_prior prior;
    } ROWS[] = {{"CGLS", ASTRA_ALGORITHM_CGLS},
                {"CGLS, damped", ASTRA_ALGORITHM_CGLS, 1},
                {"SART", ASTRA_ALGORITHM_SART},
                {"MLEM", ASTRA_ALGORITHM_MLEM},
                {"TV, weight 0", ASTRA_ALGORITHM_TV},
                {"TV, 2D", ASTRA_ALGORITHM_TV, 1, ASTRA_PRIOR_2D},
                {"TV, 3D", ASTRA_ALGORITHM_TV, 1, ASTRA_PRIOR_3D},
                {"L-BFGS, no prior", ASTRA_ALGORITHM_LBFGS},
                {"L-BFGS, Tikhonov", ASTRA_ALGORITHM_LBFGS, 1, .prior = ASTRA_PRIOR_TIKHONOV},
                {"L-BFGS, Huber 2D", ASTRA_ALGORITHM_LBFGS, 1, ASTRA_PRIOR_2D},
                {"L-BFGS, Huber 3D", ASTRA_ALGORITHM_LBFGS, 1, ASTRA_PRIOR_3D}};
    for (size_t i = 0; i < sizeof ROWS / sizeof ROWS[0]; ++i) {
        astra_solver_options options = astra_solver_defaults(ROWS[i].algorithm);
        options.regularization = ROWS[i].regularization;
        options.prior_dimensions = ROWS[i].dimensions;
        options.prior = ROWS[i].prior;
        TRY(measure_solver(run, p, ROWS[i].name, options));
    }
    return ASTRA_OK;
}

static void release_data(problem *p) {
    astra_fbp_destroy(p->fbp);
    astra_operator_destroy(p->op);
    astra_array_destroy(p->volume);
    astra_array_destroy(p->sinogram);
    *p = (problem){
        .updates = p->updates, .has_fbp = p->has_fbp, .geometry = p->geometry, .grid = p->grid};
}

static astra_status measure_all(bench *run, problem *p, astra_precision precision) {
    const astra_operator_options options = {
        .precision = precision, .kernel = run->kernel, .projector = run->projector};
    TRY(astra_operator_create(run->context, p->geometry, &p->grid, &options, &p->op, &run->error));
    const astra_shape sinogram_shape = astra_operator_shape(p->op, ASTRA_SINOGRAM);
    TRY(bench_random_array(run, ASTRA_VOLUME, astra_operator_shape(p->op, ASTRA_VOLUME),
                           &p->volume));
    if (p->times_solvers) {
        TRY(bench_random_array(run, ASTRA_SINOGRAM, sinogram_shape, &p->sinogram));
        return measure_priors(run, p);
    }
    TRY(astra_array_create(run->context, ASTRA_SINOGRAM, sinogram_shape, &p->sinogram,
                           &run->error));
    TRY(measure(run, p, "forward", call_forward));
    astra_array_destroy(p->sinogram);
    TRY(bench_random_array(run, ASTRA_SINOGRAM, sinogram_shape, &p->sinogram));
    TRY(measure(run, p, "back", call_adjoint));
    TRY(measure_solver(run, p, "SIRT iteration", astra_solver_defaults(ASTRA_ALGORITHM_SIRT)));
    TRY(measure_solver(run, p, "CGLS iteration", astra_solver_defaults(ASTRA_ALGORITHM_CGLS)));
    if (p->has_fbp) {
        TRY(astra_fbp_create(run->context, p->geometry, &p->grid, ASTRA_FILTER_RAMP, &options,
                             &p->fbp, &run->error));
        TRY(measure(run, p, "FBP", call_fbp));
    }
    return ASTRA_OK;
}

static astra_status make_orbit(bench *run, projection_case size, double *angles,
                               astra_geometry **geometry) {
    const bool parallel = size.beam == ASTRA_BEAM_PARALLEL;
    const double distance = parallel ? 0 : 2 * (double)size.side,
                 arc = parallel && size.laminography == 0 ? M_PI : 2 * M_PI;
    const double jitter = size.irregular ? 0.4 : 0, off_center = size.irregular ? 37.3 : 0;
    for (int64_t view = 0; view < size.views; ++view)
        angles[view] =
            arc * ((double)view + jitter * sin((double)(view * view))) / (double)size.views;
    const astra_orbit orbit = {size.views,
                               angles,
                               size.rows ? size.rows : size.slices,
                               size.side,
                               parallel ? 1 : 2,
                               (double)(size.side - 1) / 2 + off_center,
                               size.beam,
                               distance,
                               distance,
                               .row_shift = size.row_shift,
                               .detector_tilt = size.tilt,
                               .lamino_angle = size.laminography};
    return astra_geometry_create_orbit(&orbit, geometry, &run->error);
}

/* Up to a voxel for a place, and a hundredth of a pixel for a step. */
static void disturb(double vectors[12], int64_t view) {
    for (int64_t i = 0; i < 12; ++i)
        vectors[i] += (i < 6 ? 1 : 0.02) * sin((double)((12 * view + i) * (12 * view + i)));
}

static astra_status make_vectors(bench *run, projection_case size, double *numbers,
                                 astra_geometry **geometry) {
    const double distance = 2 * (double)size.side;
    for (int64_t view = 0; view < size.views; ++view) {
        const double share = (double)view / (double)size.views,
                     z = size.helical ? (share - 0.5) * (double)size.slices : 0,
                     angle = (size.helical ? 4 : 2) * M_PI * share;
        const double s = sin(angle), c = cos(angle);
        const double vectors[12] = {distance * s,
                                    -distance * c,
                                    z,
                                    -distance * s,
                                    distance * c,
                                    z,
                                    2 * c,
                                    2 * s,
                                    0,
                                    0,
                                    0,
                                    2};
        memcpy(numbers + 12 * view, vectors, sizeof vectors);
        if (size.disturbed)
            disturb(numbers + 12 * view, view);
    }
    const astra_vectors all = {size.views, numbers, size.slices, size.side, ASTRA_BEAM_CONE, 12};
    return astra_geometry_create_vectors(&all, geometry, &run->error);
}

astra_status bench_projection(bench *run, projection_case size) {
    double *numbers = calloc((size_t)size.views, 12 * sizeof *numbers);
    if (!numbers)
        return bench_out_of_memory(run);
    problem p = {(double)(size.side * size.side * size.slices * size.views),
                 run->kernel != ASTRA_KERNEL_WARP && run->projector != ASTRA_PROJECTOR_WARP,
                 size.times_solvers};
    astra_status status = (size.helical || size.disturbed ? make_vectors : make_orbit)(
        run, size, numbers, &p.geometry);
    free(numbers);
    if (status == ASTRA_OK) {
        p.grid = astra_geometry_default_grid(p.geometry);
        if (size.rows || size.helical)
            p.grid.nz = size.slices;
        status = measure_all(run, &p, run->precision);
    }
    const bool fp32_differs = status == ASTRA_OK && !size.times_solvers &&
                              run->kernel == ASTRA_KERNEL_AUTO &&
                              astra_context_device(run->context) == ASTRA_DEVICE_CUDA &&
                              astra_operator_kernel(p.op) != ASTRA_KERNEL_FP32;
    release_data(&p);
    if (fp32_differs)
        status = measure_all(run, &p, ASTRA_PRECISION_FP32);
    release_data(&p);
    astra_geometry_destroy(p.geometry);
    return status;
}
