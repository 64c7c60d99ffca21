#include "support.h"

#include <stdlib.h>

const test_target *target;
astra_context *context;
astra_error error;

typedef enum thing_kind { MEMORY, CONTEXT, ARRAY, LABELS, GEOMETRY, OPERATOR, SOLVER } thing_kind;

static struct {
    thing_kind kind;
    void *pointer;
} things[4096];
static int thing_count;
static uint64_t random_state;
static bool is_thin;

static void *keep(thing_kind kind, void *pointer) {
    if (!pointer || thing_count == COUNT_OF(things))
        abort();
    things[thing_count].kind = kind;
    return things[thing_count++].pointer = pointer;
}

static void move_to(astra_device device, int threads) {
    OK(astra_context_create(&(astra_context_options){.device = device, .threads = threads},
                            &context, &error));
    keep(CONTEXT, context);
}

static void set_up(void) {
    random_state = 1;
    is_thin = false;
    move_to(target->device, 0);
}

static void set_up_thin(void) {
    is_thin = true;
}

void move_to_host(void) {
    move_to(ASTRA_DEVICE_CPU, 0);
}

void move_to_threads(int threads) {
    move_to(target->device, threads);
}

static void tear_down(void) {
    while (thing_count > 0) {
        void *pointer = things[--thing_count].pointer;
        const thing_kind kind = things[thing_count].kind;
        if (kind == CONTEXT)
            astra_context_destroy(pointer);
        else if (kind == ARRAY)
            astra_array_destroy(pointer);
        else if (kind == LABELS)
            astra_labels_destroy(pointer);
        else if (kind == GEOMETRY)
            astra_geometry_destroy(pointer);
        else if (kind == OPERATOR)
            astra_operator_destroy(pointer);
        else if (kind == SOLVER)
            astra_solver_destroy(pointer);
        else
            free(pointer);
    }
}

TCase *add_case(Suite *suite, const char *name) {
    TCase *tests = tcase_create(name);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_set_timeout(tests, 600);
    suite_add_tcase(suite, tests);
    return tests;
}

TCase *add_lengthy_case(Suite *suite, const char *name) {
    TCase *tests = add_case(suite, name);
    tcase_set_tags(tests, "lengthy");
    return tests;
}

TCase *add_thin_case(Suite *suite, const char *name) {
    TCase *tests = add_case(suite, name);
    tcase_add_checked_fixture(tests, set_up_thin, NULL);
    return tests;
}

int64_t count_in(astra_shape shape) {
    return shape.slices * shape.lines * shape.columns;
}

void *zeros(int64_t count, size_t size) {
    return keep(MEMORY, calloc((size_t)count, size));
}

float *filled(int64_t count, float value) {
    float *values = zeros(count, sizeof *values);
    for (int64_t i = 0; i < count; ++i)
        values[i] = value;
    return values;
}

double random_signed(void) {
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return ldexp((double)(random_state >> 11), -52) - 1;
}

float *noise(int64_t count) {
    float *values = zeros(count, sizeof *values);
    for (int64_t i = 0; i < count; ++i)
        values[i] = (float)random_signed();
    return values;
}

double *even_angles(int64_t views, double degrees) {
    double *angles = zeros(views, sizeof *angles);
    for (int64_t view = 0; view < views; ++view)
        angles[view] = degrees * M_PI / 180 * (double)view / (double)views;
    return angles;
}

void shuffle(double *values, int64_t count) {
    for (int64_t i = count - 1; i > 0; --i) {
        const int64_t j = (int64_t)((random_signed() + 1) / 2 * (double)(i + 1));
        const double held = values[i];
        values[i] = values[j];
        values[j] = held;
    }
}

astra_array *array_of(astra_array_kind kind, astra_shape shape, const float *values) {
    astra_array *array = NULL;
    OK(astra_array_create(context, kind, shape, &array, &error));
    if (values)
        OK(astra_array_upload(array, values, &error));
    return keep(ARRAY, array);
}

float *values_of(const astra_array *array) {
    float *values = filled(count_in(astra_array_shape(array)), NAN);
    OK(astra_array_download(array, values, &error));
    return values;
}

enum { GUARD = 67 };

static astra_memory guarded_layout(astra_shape shape) {
    const int64_t line = shape.columns + 3;
    return (astra_memory){NULL, 4 * line, 4 * (line * shape.lines + 5)};
}

astra_labels *labels_of(astra_shape shape, const int32_t *values) {
    astra_labels *labels = NULL;
    OK(astra_labels_create(context, shape, &labels, &error));
    if (values)
        OK(astra_labels_upload(labels, values, &error));
    return keep(LABELS, labels);
}

int32_t *numbers_of(const astra_labels *labels, astra_shape shape) {
    int32_t *values = zeros(count_in(shape), sizeof *values);
    OK(astra_labels_download(labels, values, &error));
    return values;
}

guarded_array guarded(astra_array_kind kind, astra_shape shape, const float *values) {
    astra_memory memory = guarded_layout(shape);
    const astra_shape all = {1, 1, GUARD + shape.slices * memory.slice_pitch / 4 + GUARD};
    guarded_array made = {NULL, array_of(kind, all, filled(all.columns, NAN))};
    memory.data = astra_array_memory(made.surroundings).data + GUARD;
    OK(astra_array_wrap(context, kind, shape, memory, &made.array, &error));
    keep(ARRAY, made.array);
    if (values)
        OK(astra_array_upload(made.array, values, &error));
    return made;
}

void assert_guards_intact(guarded_array guarded) {
    const astra_shape shape = astra_array_shape(guarded.array);
    const astra_memory memory = guarded_layout(shape);
    const float *all = values_of(guarded.surroundings);
    int64_t wrong = 0;
    for (int64_t i = 0; i < astra_array_shape(guarded.surroundings).columns; ++i) {
        const int64_t byte = 4 * (i - GUARD), in_slice = byte % memory.slice_pitch;
        const bool inside = byte >= 0 && byte / memory.slice_pitch < shape.slices &&
                            in_slice / memory.line_pitch < shape.lines &&
                            in_slice % memory.line_pitch < 4 * shape.columns;
        wrong += inside == (bool)isnan(all[i]);
    }
    ck_assert_msg(wrong == 0, "%ld guards were written, or values left NaN", (long)wrong);
}

astra_geometry *geometry_of(astra_orbit beam) {
    astra_geometry *geometry = NULL;
    OK(astra_geometry_create_orbit(&beam, &geometry, &error));
    return keep(GEOMETRY, geometry);
}

astra_grid default_grid(astra_orbit beam) {
    return astra_geometry_default_grid(geometry_of(beam));
}

astra_geometry *geometry_of_vectors(astra_vectors vectors) {
    astra_geometry *geometry = NULL;
    OK(astra_geometry_create_vectors(&vectors, &geometry, &error));
    return keep(GEOMETRY, geometry);
}

astra_operator *operator_with(const astra_geometry *geometry, const astra_grid *grid,
                              astra_operator_options options) {
    astra_operator *op = NULL;
    OK(astra_operator_create(context, geometry, grid, &options, &op, &error));
    return keep(OPERATOR, op);
}

astra_operator_options target_options(int supersampling) {
    const bool is_grouped = target->device == ASTRA_DEVICE_CPU && target->kernel && !is_thin;
    return (astra_operator_options){.kernel = target->kernel,
                                    .total_slices = is_grouped ? 8 : 0,
                                    .supersampling = supersampling,
                                    .projector = ASTRA_PROJECTOR_DIRECT};
}

astra_operator *operator_for(const astra_geometry *geometry, const astra_grid *grid,
                             int supersampling) {
    astra_operator *op = operator_with(geometry, grid, target_options(supersampling));
    ck_assert(target->kernel == ASTRA_KERNEL_AUTO || astra_operator_kernel(op) == target->kernel);
    return op;
}

astra_operator *tiled_operator_for(const astra_geometry *geometry, const astra_grid *grid,
                                   int supersampling, int count, int64_t bytes) {
    const astra_context_options one = {target->device, .threads = 1}, devices[] = {one, one, one};
    const astra_operator_options options = {.kernel = target->kernel,
                                            .supersampling = supersampling};
    astra_operator *op = NULL;
    OK(astra_operator_create_tiled(context, geometry, grid, &options,
                                   &(astra_tiling){devices, count, bytes}, &op, &error));
    return keep(OPERATOR, op);
}

astra_operator *operator_of(astra_orbit beam, const astra_grid *grid) {
    return operator_for(geometry_of(beam), grid, 1);
}

float *fbp_for(const astra_geometry *geometry, astra_grid grid, astra_filter filter,
               const float *sinogram) {
    const astra_operator_options options = target_options(0);
    const astra_shape rays = astra_geometry_shape(geometry),
                      voxels = {grid.nz ? grid.nz : rays.slices, grid.ny, grid.nx};
    astra_array *in = array_of(ASTRA_SINOGRAM, rays, sinogram),
                *out = array_of(ASTRA_VOLUME, voxels, NULL);
    astra_fbp *fbp = NULL;
    OK(astra_fbp_create(context, geometry, &grid, filter, &options, &fbp, &error));
    OK(astra_fbp_run(fbp, in, out, NULL, NULL, &error));
    astra_fbp_destroy(fbp);
    return values_of(out);
}

float *fbp_of(astra_orbit beam, const astra_grid *grid, astra_filter filter,
              const float *sinogram) {
    return fbp_for(geometry_of(beam), grid ? *grid : default_grid(beam), filter, sinogram);
}

astra_solver *solver_of(astra_algorithm algorithm, astra_operator *op, const astra_array *sinogram,
                        astra_array *volume, const astra_solver_options *options) {
    astra_solver *solver = NULL;
    astra_solver_options chosen = options ? *options : astra_solver_defaults(algorithm);
    chosen.algorithm = algorithm;
    OK(astra_solver_create(op, sinogram, volume, &chosen, &solver, &error));
    return keep(SOLVER, solver);
}

/* Outputs start as NaN, so an element that a kernel skips shows. */
static astra_array *operand_of(astra_operator *op, astra_array_kind kind, const float *values) {
    const astra_shape shape = astra_operator_shape(op, kind);
    return array_of(kind, shape, values ? values : filled(count_in(shape), NAN));
}

float *forward_of(astra_operator *op, const float *volume) {
    astra_array *out = operand_of(op, ASTRA_SINOGRAM, NULL);
    OK(astra_operator_forward(op, operand_of(op, ASTRA_VOLUME, volume), out, NULL, NULL, &error));
    return values_of(out);
}

float *adjoint_of(astra_operator *op, const float *sinogram) {
    astra_array *out = operand_of(op, ASTRA_VOLUME, NULL);
    OK(astra_operator_adjoint(op, operand_of(op, ASTRA_SINOGRAM, sinogram), out, NULL, NULL,
                              &error));
    return values_of(out);
}

double *widened(const float *values, int64_t count) {
    double *wide = zeros(count, sizeof *wide);
    for (int64_t i = 0; i < count; ++i)
        wide[i] = values[i];
    return wide;
}

double dot(const float *a, const float *b, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; ++i)
        sum += (double)a[i] * b[i];
    return sum;
}

double relative_error(const float *values, const double *truth, int64_t count) {
    double difference = 0, size = 0;
    for (int64_t i = 0; i < count; ++i) {
        difference += (values[i] - truth[i]) * (values[i] - truth[i]);
        size += truth[i] * truth[i];
    }
    return sqrt(difference / size);
}

bool same_bits(const void *a, const void *b, int64_t bytes) {
    return memcmp(a, b, (size_t)bytes) == 0;
}

float *disc_sinogram(astra_orbit beam, const disc *discs, int count) {
    float *sinogram = filled(beam.rows * beam.views * beam.columns, 0);
    for (int64_t line = 0; line < beam.rows * beam.views; ++line)
        for (const disc *d = discs; d < discs + count; ++d) {
            const double angle = beam.angles[line % beam.views];
            const double middle = d->x * cos(angle) + d->y * sin(angle);
            for (int64_t c = 0; c < beam.columns; ++c) {
                const double t = ((double)c - beam.center) * beam.pixel_size - middle;
                sinogram[line * beam.columns + c] +=
                    (float)(2 * d->attenuation * sqrt(fmax(0, d->radius * d->radius - t * t)));
            }
        }
    return sinogram;
}

region measure_ring(const float *slice, astra_grid grid, disc around, double inner, double outer) {
    double count = 0, sum = 0, sum_x = 0, sum_y = 0;
    for (int64_t j = 0; j < grid.ny; ++j)
        for (int64_t i = 0; i < grid.nx; ++i) {
            const double x = grid.center_x + ((double)i - (double)(grid.nx - 1) / 2) * grid.voxel_x;
            const double y = grid.center_y + ((double)j - (double)(grid.ny - 1) / 2) * grid.voxel_y;
            const double distance = hypot(x - around.x, y - around.y) / around.radius;
            const double value = slice[j * grid.nx + i];
            if (distance >= inner && distance <= outer) {
                ++count;
                sum += value;
                sum_x += value * x;
                sum_y += value * y;
            }
        }
    return (region){sum / count, sum_x / sum, sum_y / sum};
}
