/* What the tests share. It uses only the public headers. */
#pragma once

#include <astra_c/astra_c.h>
#include <check.h>
#include <math.h>
#include <string.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* What this run of the program tests: a device, or one kernel on it. */
typedef struct test_target {
    const char *name;
    astra_device device;
    astra_kernel kernel;
    double tolerance; /* relative error on white noise */
    double adjoint_gap;
} test_target;

extern const test_target *target;
extern astra_context *context;
extern astra_error error;

#define OK(call) ck_assert_msg((call) == ASTRA_OK, "%s: %s", #call, error.message)

/* The call fails with this status, and its message holds these words. */
#define FAILS(status, call, words)                                                                 \
    do {                                                                                           \
        ck_assert_int_eq(call, status);                                                            \
        ck_assert_msg(strstr(error.message, words), "\"%s\" lacks \"%s\"", error.message, words);  \
    } while (0)
#define REFUSED(call, words) FAILS(ASTRA_BAD_INPUT, call, words)

/* A new test case in `suite`. Each of its tests gets a fresh context. */
TCase *add_case(Suite *suite, const char *name);

/* All the tests of the program, for the target. */
void add_tests(Suite *suite);

void add_array_tests(Suite *suite);
void add_center_tests(Suite *suite);
void add_correct_tests(Suite *suite);
void add_cuda_caller_tests(Suite *suite);
void add_custom_tests(Suite *suite);
void add_embedding_tests(Suite *suite);
void add_fbp_tests(Suite *suite);
void add_fdk_tests(Suite *suite);
void add_filter_tests(Suite *suite);
void add_fourier_tests(Suite *suite);
void add_geometry_tests(Suite *suite);
void add_label_tests(Suite *suite);
void add_large_tests(Suite *suite);
void add_lbfgs_tests(Suite *suite);
void add_live_tests(Suite *suite);
void add_process_tests(Suite *suite);
void add_projector_tests(Suite *suite);
void add_reduce_tests(Suite *suite);
void add_ring_tests(Suite *suite);
void add_scan_tests(Suite *suite);
void add_solver_tests(Suite *suite);
void add_subset_tests(Suite *suite);
void add_texture_tests(Suite *suite);
void add_thread_tests(Suite *suite);
void add_tiled_tests(Suite *suite);
void add_warp_tests(Suite *suite);

/* The same, for tests that are about accuracy and need size for it. They have the tag "lengthy". */
TCase *add_lengthy_case(Suite *suite, const char *name);

/* A CPU's kernel takes any stack in groups of slices, except in a case that is made by this. */
TCase *add_thin_case(Suite *suite, const char *name);

/* Each makes a new context the test's: a CPU's, or the target's with so many threads. What was made
 * on the last stays usable. */
void move_to_host(void);
void move_to_threads(int threads);

/* All that the functions below return is released when the test ends. */

int64_t count_in(astra_shape shape);
void *zeros(int64_t count, size_t size);
float *filled(int64_t count, float value);

/* White, from -1 to 1. Every test sees the same sequence. */
double random_signed(void);
float *noise(int64_t count);

/* From 0, one step short of `degrees`; in radians. */
double *even_angles(int64_t views, double degrees);
void shuffle(double *values, int64_t count);

/* Zeros for NULL `values`. */
astra_array *array_of(astra_array_kind kind, astra_shape shape, const float *values);
float *values_of(const astra_array *array);

/* The same for labels. */
astra_labels *labels_of(astra_shape shape, const int32_t *values);
int32_t *numbers_of(const astra_labels *labels, astra_shape shape);

typedef struct voxel_index {
    int64_t z, y, x;
} voxel_index;

static inline voxel_index voxel_of(astra_shape shape, int64_t index) {
    return (voxel_index){index / shape.columns / shape.lines, index / shape.columns % shape.lines,
                         index % shape.columns};
}

static inline int64_t index_of(astra_shape shape, voxel_index at) {
    return (at.z * shape.lines + at.y) * shape.columns + at.x;
}

/* An array that is wrapped in the middle of NaNs, with odd pitches and no alignment. */
typedef struct guarded_array {
    astra_array *array, *surroundings;
} guarded_array;
guarded_array guarded(astra_array_kind kind, astra_shape shape, const float *values);
void assert_guards_intact(guarded_array guarded);

astra_geometry *geometry_of(astra_orbit beam);
astra_geometry *geometry_of_vectors(astra_vectors vectors);
astra_operator *operator_with(const astra_geometry *geometry, const astra_grid *grid,
                              astra_operator_options options);

/* These run the target's kernel, or else the best direct one. */
astra_operator_options target_options(int supersampling);
astra_operator *operator_for(const astra_geometry *geometry, const astra_grid *grid,
                             int supersampling);
/* The target's device is listed `count` times, and the test's context must be the CPU. */
astra_operator *tiled_operator_for(const astra_geometry *geometry, const astra_grid *grid,
                                   int supersampling, int count, int64_t bytes);
float *fbp_for(const astra_geometry *geometry, astra_grid grid, astra_filter filter,
               const float *sinogram);
astra_operator *operator_of(astra_orbit beam, const astra_grid *grid);
float *fbp_of(astra_orbit beam, const astra_grid *grid, astra_filter filter, const float *sinogram);
astra_solver *solver_of(astra_algorithm algorithm, astra_operator *op, const astra_array *sinogram,
                        astra_array *volume, const astra_solver_options *options);
float *forward_of(astra_operator *op, const float *volume);
float *adjoint_of(astra_operator *op, const float *sinogram);

/* From test_projector.c, for any geometry. `one` is `many` with a single slice. */
void assert_store_is_fused(astra_operator *op, bool forward);
void assert_slices_are_independent(astra_operator *many, astra_operator *one, bool forward);

astra_grid default_grid(astra_orbit beam);
double *widened(const float *values, int64_t count);
double dot(const float *a, const float *b, int64_t count);

/* |values - truth| / |truth| */
double relative_error(const float *values, const double *truth, int64_t count);
bool same_bits(const void *a, const void *b, int64_t bytes);

typedef struct disc {
    double x, y, radius, attenuation;
} disc;

/* From the formula for a chord. Every row is the same. */
float *disc_sinogram(astra_orbit beam, const disc *discs, int count);

/* Over the voxels of one slice that lie between two distances from a disc's middle. */
typedef struct region {
    double mean, x, y; /* the last two are the centroid */
} region;
region measure_ring(const float *slice, astra_grid grid, disc around, double inner, double outer);
