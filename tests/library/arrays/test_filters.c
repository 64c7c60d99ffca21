/* Sobel's gradient, smoothing, distances and Otsu's threshold, against their formulas in double. */
#include "support.h"

static const astra_shape SHAPES[] = {{1, 1, 1},   {1, 1, 7},   {1, 9, 1},  {5, 1, 1},   {2, 2, 2},
                                     {1, 33, 67}, {3, 5, 129}, {35, 9, 8}, {4, 19, 132}};

static int64_t within(int64_t index, int64_t size) {
    return index < 0 ? 0 : index < size ? index : size - 1;
}

static double sobel_formula(const float *in, astra_shape shape, voxel_index at, bool per_slice) {
    double parts[3] = {0};
    const int reach = !per_slice && shape.slices > 1;
    for (int z = -reach; z <= reach; ++z)
        for (int y = -1; y <= 1; ++y)
            for (int x = -1; x <= 1; ++x) {
                const double
                    value = in[index_of(shape, (voxel_index){within(at.z + z, shape.slices),
                                                             within(at.y + y, shape.lines),
                                                             within(at.x + x, shape.columns)})],
                    wz = reach ? 2 - z * z : 1, wy = 2 - y * y, wx = 2 - x * x;
                parts[0] += z * wy * wx * value;
                parts[1] += y * wz * wx * value;
                parts[2] += x * wz * wy * value;
            }
    return hypot(parts[0], hypot(parts[1], parts[2]));
}

/* Aligned arrays take a GPU's wide loads, and guarded ones its narrow loads. */
START_TEST(sobel_follows_its_formula) {
    const astra_shape shape = SHAPES[_i / 2];
    const bool per_slice = _i % 2;
    const float *values = noise(count_in(shape));
    const guarded_array in = guarded(ASTRA_VOLUME, shape, values),
                        out = guarded(ASTRA_VOLUME, shape, values);
    astra_array *aligned = array_of(ASTRA_VOLUME, shape, values);
    OK(astra_sobel(in.array, out.array, per_slice, NULL, &error));
    OK(astra_sobel(array_of(ASTRA_VOLUME, shape, values), aligned, per_slice, NULL, &error));
    const float *edges = values_of(out.array);
    for (int64_t i = 0; i < count_in(shape); ++i)
        ck_assert_double_eq_tol(edges[i],
                                sobel_formula(values, shape, voxel_of(shape, i), per_slice), 1e-5);
    ck_assert(same_bits(edges, values_of(aligned), 4 * count_in(shape)));
    assert_guards_intact(out);
}
END_TEST

START_TEST(a_nan_spreads_only_to_its_neighbours) {
    const astra_shape shape = {5, 6, 7};
    float *values = filled(count_in(shape), 1e6F);
    values[index_of(shape, (voxel_index){2, 2, 3})] = NAN;
    astra_array *out = array_of(ASTRA_VOLUME, shape, NULL);
    OK(astra_sobel(array_of(ASTRA_VOLUME, shape, values), out, false, NULL, &error));
    const float *edges = values_of(out);
    for (int64_t i = 0; i < count_in(shape); ++i) {
        const voxel_index at = voxel_of(shape, i);
        const double away = hypot((double)at.z - 2, hypot((double)at.y - 2, (double)at.x - 3));
        ck_assert(away > 0 && away < 2 ? isnan(edges[i]) : edges[i] == 0);
    }
}
END_TEST

/* With the mirror between voxels, this cosine is an eigenvector, however wide the Gaussian. */
START_TEST(smoothing_damps_a_cosine_by_the_gaussians_spectrum) {
    const astra_shape shape = {5, 24, 37};
    const double sigma[] = {2.5, 0, 1.5}, turns[] = {M_PI / 5, 3 * M_PI / 24, 7 * M_PI / 37};
    float *values = filled(count_in(shape), 0);
    for (int64_t i = 0; i < count_in(shape); ++i) {
        const voxel_index at = voxel_of(shape, i);
        values[i] =
            (float)(cos(turns[0] * ((double)at.z + 0.5)) * cos(turns[1] * ((double)at.y + 0.5)) *
                    cos(turns[2] * ((double)at.x + 0.5)));
    }
    const guarded_array out = guarded(ASTRA_VOLUME, shape, values);
    OK(astra_smooth(guarded(ASTRA_VOLUME, shape, values).array, out.array, sigma, NULL, &error));
    const double gain = exp(-(pow(sigma[0] * turns[0], 2) + pow(sigma[2] * turns[2], 2)) / 2);
    const float *smoothed = values_of(out.array);
    for (int64_t i = 0; i < count_in(shape); ++i)
        ck_assert_double_eq_tol(smoothed[i], gain * values[i], 5e-5);
    assert_guards_intact(out);
}
END_TEST

START_TEST(distances_are_exact) {
    static const double SPACINGS[][3] = {{1, 1, 1}, {2.5, 0.3, 0.7}};
    const astra_shape shape = SHAPES[_i / 2];
    const double *spacing = SPACINGS[_i % 2];
    const int64_t count = count_in(shape);
    float *values = noise(count);
    int64_t *outside = zeros(count, sizeof *outside), outside_count = 0;
    for (int64_t i = 0; i < count; ++i) {
        values[i] = i == count / 2 ? NAN : values[i] + 0.98F;
        if (!(values[i] > 0))
            outside[outside_count++] = i;
    }
    const guarded_array out = guarded(ASTRA_VOLUME, shape, filled(count, 0));
    OK(astra_distance_transform(array_of(ASTRA_VOLUME, shape, values), out.array, spacing, NULL,
                                &error));
    const float *found = values_of(out.array);
    for (int64_t i = 0; i < count; ++i) {
        double least = INFINITY;
        for (int64_t k = 0; k < outside_count; ++k) {
            const voxel_index a = voxel_of(shape, i), b = voxel_of(shape, outside[k]);
            const double z = spacing[0] * (double)(a.z - b.z), y = spacing[1] * (double)(a.y - b.y),
                         x = spacing[2] * (double)(a.x - b.x);
            least = fmin(least, z * z + y * y + x * x);
        }
        if (_i % 2)
            ck_assert_double_le(fabs(found[i] - sqrt(least)), 3e-7 * sqrt(least));
        else
            ck_assert_float_eq(found[i], (float)sqrt(least));
    }
    assert_guards_intact(out);
}
END_TEST

START_TEST(with_no_background_every_distance_is_infinite) {
    const astra_shape shape = {3, 4, 5};
    astra_array *out = array_of(ASTRA_VOLUME, shape, NULL);
    OK(astra_distance_transform(array_of(ASTRA_VOLUME, shape, filled(60, 1)), out, NULL, NULL,
                                &error));
    ck_assert(same_bits(values_of(out), filled(60, INFINITY), 240));
}
END_TEST

static double otsu_of(const float *values, const float *mask) {
    double threshold = NAN;
    OK(astra_otsu(array_of(ASTRA_VOLUME, (astra_shape){1, 1, 6}, values),
                  mask ? array_of(ASTRA_VOLUME, (astra_shape){1, 1, 6}, mask) : NULL, &threshold,
                  NULL, &error));
    return threshold;
}

START_TEST(otsus_threshold_lies_midway_in_the_best_gap) {
    ck_assert_double_eq_tol(otsu_of((float[]){0, 1, 1, 7, 8, 10}, NULL), 4, 0.005);
    ck_assert_double_eq_tol(otsu_of((float[]){0, 1, 1, 7, 8, 10}, (float[]){0, 0, 0, 1, 1, 1}), 9,
                            0.005);
    ck_assert_double_eq(otsu_of(filled(6, -3), NULL), -3);
}
END_TEST

START_TEST(filters_refuse_what_they_cannot_use) {
    const astra_shape shape = {2, 3, 4};
    astra_array *in = array_of(ASTRA_VOLUME, shape, filled(24, INFINITY)),
                *out = array_of(ASTRA_VOLUME, shape, NULL);
    REFUSED(astra_sobel(in, in, false, NULL, &error), "must not overlap");
    REFUSED(astra_sobel(in, NULL, false, NULL, &error), "must not be NULL");
    REFUSED(astra_sobel(array_of(ASTRA_SINOGRAM, shape, NULL), out, false, NULL, &error),
            "sinogram");
    REFUSED(
        astra_sobel(in, array_of(ASTRA_VOLUME, (astra_shape){1, 3, 4}, NULL), false, NULL, &error),
        "2 x 3 x 4");
    REFUSED(astra_smooth(in, out, (double[]){1, NAN, 1}, NULL, &error), "sigma");
    REFUSED(astra_distance_transform(in, out, (double[]){1, -1, 1}, NULL, &error), "above 0");
    REFUSED(astra_distance_transform(in, out, (double[]){1, 1e9, 1}, NULL, &error), "one unit");
    REFUSED(astra_otsu(in, NULL, &(double){0}, NULL, &error), "must be finite");
    move_to_host();
    REFUSED(astra_sobel(in, array_of(ASTRA_VOLUME, shape, NULL), false, NULL, &error), "context");
}
END_TEST

void add_filter_tests(Suite *suite) {
    TCase *tests = add_case(suite, "filters");
    tcase_add_loop_test(tests, sobel_follows_its_formula, 0, 2 * COUNT_OF(SHAPES));
    tcase_add_test(tests, a_nan_spreads_only_to_its_neighbours);
    tcase_add_test(tests, smoothing_damps_a_cosine_by_the_gaussians_spectrum);
    tcase_add_loop_test(tests, distances_are_exact, 0, 2 * COUNT_OF(SHAPES));
    tcase_add_test(tests, with_no_background_every_distance_is_infinite);
    tcase_add_test(tests, otsus_threshold_lies_midway_in_the_best_gap);
    tcase_add_test(tests, filters_refuse_what_they_cannot_use);
}
