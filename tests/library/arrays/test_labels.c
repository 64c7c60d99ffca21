/* Components, the watershed, measurements and cells, against plain sequential versions. */
#include "support.h"

#include <stdlib.h>

static const astra_shape SHAPES[] = {{1, 1, 1}, {1, 1, 70},  {1, 9, 1},    {7, 1, 1},
                                     {2, 2, 2}, {1, 61, 67}, {13, 11, 35}, {3, 2, 300}};

/* Of the 27 places about a voxel; -1 for itself, and beyond the border. */
static int64_t neighbour(astra_shape shape, int64_t index, int which, bool faces_only) {
    const voxel_index own = voxel_of(shape, index),
                      move = {which / 9 - 1, which / 3 % 3 - 1, which % 3 - 1},
                      at = {own.z + move.z, own.y + move.y, own.x + move.x};
    const int64_t moves = llabs(move.z) + llabs(move.y) + llabs(move.x);
    return moves > 0 && moves <= (faces_only ? 1 : 3) && at.z >= 0 && at.y >= 0 && at.x >= 0 &&
                   at.z < shape.slices && at.y < shape.lines && at.x < shape.columns
               ? index_of(shape, at)
               : -1;
}

static int32_t fill_components(const float *values, astra_shape shape, float threshold,
                               bool faces_only, int32_t *labels) {
    int64_t *stack = zeros(count_in(shape), sizeof *stack);
    int32_t count = 0;
    for (int64_t first = 0; first < count_in(shape); ++first) {
        if (labels[first] || values[first] <= threshold)
            continue;
        labels[stack[0] = first] = ++count;
        for (int64_t depth = 1; depth > 0;) {
            const int64_t own = stack[--depth];
            for (int which = 0; which < 27; ++which) {
                const int64_t other = neighbour(shape, own, which, faces_only);
                if (other >= 0 && !labels[other] && values[other] > threshold)
                    labels[stack[depth++] = other] = count;
            }
        }
    }
    return count;
}

START_TEST(components_are_those_of_a_flood_fill) {
    const astra_shape shape = SHAPES[_i / 2];
    const float *values = noise(count_in(shape));
    astra_labels *labels = labels_of(shape, NULL);
    for (int tenths = -11; tenths <= 10; tenths += 3) {
        int32_t *right = zeros(count_in(shape), sizeof *right);
        const float threshold = (float)tenths / 10;
        int64_t count = -1;
        OK(astra_label_components(guarded(ASTRA_VOLUME, shape, values).array, threshold,
                                  (astra_connectivity)(_i % 2), labels, &count, NULL, &error));
        ck_assert_int_eq(count, fill_components(values, shape, threshold, _i % 2, right));
        ck_assert(same_bits(numbers_of(labels, shape), right, 4 * count_in(shape)));
    }
}
END_TEST

static int32_t *basins_of(astra_shape shape, const float *heights, astra_watershed_options options,
                          int64_t *count) {
    astra_labels *labels = labels_of(shape, NULL);
    OK(astra_watershed(array_of(ASTRA_VOLUME, shape, heights), &options, labels, count, NULL,
                       &error));
    return numbers_of(labels, shape);
}

static int64_t lowest_about(const float *heights, astra_shape shape, int64_t index) {
    int64_t lowest = index;
    for (int which = 0; which < 27; ++which) {
        const int64_t other = neighbour(shape, index, which, false);
        lowest = other >= 0 && heights[other] < heights[lowest] ? other : lowest;
    }
    return lowest;
}

START_TEST(each_voxel_drains_with_its_lowest_neighbour) {
    const astra_shape shape = SHAPES[_i];
    float *heights = noise(count_in(shape));
    for (int64_t i = 5; i < count_in(shape); i += 17)
        heights[i] = NAN;
    int64_t count = 0, minima = 0;
    const int32_t *labels = basins_of(shape, heights, (astra_watershed_options){0}, &count);
    for (int64_t i = 0; i < count_in(shape); ++i) {
        const int64_t lowest = lowest_about(heights, shape, i);
        ck_assert_int_eq(labels[i], isnan(heights[i]) ? 0
                                    : lowest == i     ? ++minima
                                                      : labels[lowest]);
    }
    ck_assert_int_eq(count, minima);
}
END_TEST

/* The strides from each voxel to a way down, over level ground; INT32_MAX in a minimum. */
static int64_t *strides_of(const float *heights, astra_shape shape) {
    int64_t *strides = zeros(count_in(shape), sizeof *strides);
    for (int64_t i = 0; i < count_in(shape); ++i)
        strides[i] = lowest_about(heights, shape, i) == i ? INT32_MAX : 0;
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (int64_t i = 0; i < 27 * count_in(shape); ++i) {
            const int64_t own = i / 27, other = neighbour(shape, own, (int)(i % 27), false);
            if (other >= 0 && heights[other] == heights[own] && strides[other] + 1 < strides[own]) {
                strides[own] = strides[other] + 1;
                has_changed = true;
            }
        }
    }
    return strides;
}

START_TEST(a_plateau_drains_to_its_nearest_way_down) {
    const astra_shape shape = SHAPES[_i];
    float *heights = noise(count_in(shape)), *is_minimum = filled(count_in(shape), 0);
    for (int64_t i = 0; i < count_in(shape); ++i)
        heights[i] = (float)((heights[i] > -0.97F) + (heights[i] > 0.6F));
    const int64_t *strides = strides_of(heights, shape);
    for (int64_t i = 0; i < count_in(shape); ++i)
        is_minimum[i] = (float)(strides[i] == INT32_MAX);
    int32_t *minima = zeros(count_in(shape), sizeof *minima);
    int64_t count = 0;
    const int32_t *labels = basins_of(shape, heights, (astra_watershed_options){0}, &count);
    ck_assert_int_eq(count, fill_components(is_minimum, shape, 0.5F, false, minima));
    for (int64_t i = 0; i < count_in(shape); ++i) {
        bool is_right = labels[i] == minima[i];
        for (int which = 0; which < 27 && !minima[i]; ++which) {
            const int64_t other = neighbour(shape, i, which, false);
            is_right |= other >= 0 && labels[other] == labels[i] &&
                        (strides[i] ? heights[other] == heights[i] && strides[other] < strides[i]
                                    : heights[other] == heights[lowest_about(heights, shape, i)]);
        }
        ck_assert_msg(is_right && labels[i] > 0, "voxel %ld", i);
    }
}
END_TEST

/* One corridor winds through the whole image, with a marker at each end. */
START_TEST(distance_goes_round_a_mask) {
    enum { LINES = 41, WIDTH = 30 };
    const astra_shape shape = {1, LINES, WIDTH};
    float *mask = filled(count_in(shape), 0);
    int32_t *markers = zeros(count_in(shape), sizeof *markers);
    for (int64_t i = 0; i < count_in(shape); ++i)
        mask[i] = (float)(i / WIDTH % 2 == 0 || i % WIDTH == (i / WIDTH % 4 == 1 ? WIDTH - 1 : 0));
    markers[0] = 7;
    markers[count_in(shape) - 1] = INT32_MAX;
    int64_t count = 0;
    const int32_t *labels = basins_of(
        shape, filled(count_in(shape), 3),
        (astra_watershed_options){array_of(ASTRA_VOLUME, shape, mask), labels_of(shape, markers)},
        &count);
    ck_assert_int_eq(count, INT32_MAX);
    for (int64_t i = 0; i < count_in(shape); ++i)
        ck_assert_int_eq(labels[i], mask[i] == 0 ? 0 : i < count_in(shape) / 2 ? 7 : INT32_MAX);
}
END_TEST

/* The minima at 3, 5 and 7 lie 1, 5 and 2 below their passes to lower ones. */
static const float PROFILE[] = {6, 0, 4, 3, 7, 2, 8, 6, 9, NAN, 5, 4};
static const astra_shape PROFILE_SHAPE = {1, 1, COUNT_OF(PROFILE)};

START_TEST(shallow_minima_spill_over_their_lowest_pass) {
    static const struct {
        double depth;
        int32_t labels[COUNT_OF(PROFILE)];
    } CASES[] = {{1, {1, 1, 1, 2, 3, 3, 3, 4, 4, 0, 5, 5}},
                 {1.5, {1, 1, 1, 1, 2, 2, 2, 3, 3, 0, 4, 4}},
                 {5, {1, 1, 1, 1, 2, 2, 2, 2, 2, 0, 3, 3}},
                 {INFINITY, {1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 2, 2}}};
    int64_t count = 0;
    const int32_t *labels = basins_of(
        PROFILE_SHAPE, PROFILE, (astra_watershed_options){.min_depth = CASES[_i].depth}, &count);
    ck_assert(same_bits(labels, CASES[_i].labels, sizeof PROFILE));
    ck_assert_int_eq(count, labels[COUNT_OF(PROFILE) - 1]);
}
END_TEST

START_TEST(markers_take_the_basins_that_spill_to_them) {
    const astra_labels *markers =
        labels_of(PROFILE_SHAPE, (int32_t[]){0, 9, 0, 0, 0, 0, 0, 4, 0, 20, -1, 0});
    int64_t count = 0;
    ck_assert(same_bits(
        basins_of(PROFILE_SHAPE, PROFILE, (astra_watershed_options){NULL, markers}, &count),
        (int32_t[]){9, 9, 9, 9, 9, 9, 9, 4, 4, 0, 0, 0}, sizeof PROFILE));
    ck_assert_int_eq(count, 9);
}
END_TEST

START_TEST(labels_stay_exact_past_2_to_the_24) {
    enum { ACROSS = 4097, SIDE = 2 * ACROSS - 1 };
    const astra_shape shape = {1, SIDE, SIDE};
    float *heights = filled(count_in(shape), 0);
    for (int64_t i = 0; i < count_in(shape); ++i)
        heights[i] = (float)(i / SIDE % 2 || i % SIDE % 2);
    int64_t count = 0, wrong = 0;
    const int32_t *labels = basins_of(shape, heights, (astra_watershed_options){0}, &count);
    ck_assert_int_eq(count, (int64_t)ACROSS * ACROSS);
    for (int64_t i = 0; i < count; ++i)
        wrong += labels[2 * (i / ACROSS * SIDE + i % ACROSS)] != i + 1;
    ck_assert_int_eq(wrong, 0);
}
END_TEST

START_TEST(objects_have_their_sums_and_boxes) {
    enum { COUNT = 5, MISSING = 2 };
    const astra_shape shape = {4, 7, 75};
    const float *values = noise(count_in(shape));
    int32_t *labels = zeros(count_in(shape), sizeof *labels);
    double sums[COUNT][5] = {{0}};
    for (int64_t i = 0; i < count_in(shape); ++i) {
        const voxel_index at = voxel_of(shape, i);
        labels[i] = at.y == 0 || at.z == 3 ? -(int32_t)at.z : (int32_t)(at.x / 11);
        labels[i] = labels[i] == MISSING ? 0 : labels[i];
        const double terms[] = {1, (double)at.z, (double)at.y, (double)at.x, values[i]};
        for (int k = 0; k < 5 && labels[i] > 0 && labels[i] <= COUNT; ++k)
            sums[labels[i] - 1][k] += terms[k];
    }
    astra_object found[COUNT];
    OK(astra_measure_objects(labels_of(shape, labels), guarded(ASTRA_VOLUME, shape, values).array,
                             COUNT, found, NULL, &error));
    for (int64_t i = 0; i < COUNT; ++i) {
        const astra_object *o = &found[i];
        ck_assert_double_eq((double)o->voxels, sums[i][0]);
        if (i + 1 == MISSING) {
            ck_assert(isnan(o->mean) && isnan(o->centroid[0]) && o->box[2].first == o->box[2].end);
            continue;
        }
        for (int axis = 0; axis < 3; ++axis)
            ck_assert_double_eq(o->centroid[axis], sums[i][1 + axis] / sums[i][0]);
        ck_assert_double_eq_tol(o->mean, sums[i][4] / sums[i][0], 1e-14);
        ck_assert(same_bits(o->box, (astra_range[]){{0, 3}, {1, 7}, {11 * (i + 1), 11 * (i + 2)}},
                            sizeof o->box));
    }
}
END_TEST

static double squared_gap(voxel_index at, const double *site, const double *spacing) {
    return pow(spacing[0] * ((double)at.z - site[0]), 2) +
           pow(spacing[1] * ((double)at.y - site[1]), 2) +
           pow(spacing[2] * ((double)at.x - site[2]), 2);
}

/* Half of the density is negative, and so counts as 0. */
START_TEST(each_site_ends_at_the_centroid_of_its_nearest_voxels) {
    static const struct {
        astra_shape shape;
        int64_t sites;
        double spacing[3];
    } CASES[] = {{{1, 1, 50}, 3, {1, 1, 1}},
                 {{1, 70, 93}, 1, {1, 1, 1}},
                 {{1, 70, 93}, 40, {9, 2, 2}},
                 {{19, 23, 30}, 12, {3, 1, 1.5}},
                 {{9, 10, 11}, 150, {1, 1, 1}}};
    const astra_shape shape = CASES[_i].shape;
    const double *spacing = CASES[_i].spacing;
    const float *density = noise(count_in(shape));
    astra_cell_options options = astra_cell_defaults();
    options.sites = CASES[_i].sites;
    options.tolerance = 0.1;
    double(*sites)[3] = zeros(options.sites, sizeof *sites),
    (*sums)[4] = zeros(options.sites, sizeof *sums), energy = 0, furthest = 0;
    astra_labels *labels = labels_of(shape, NULL);
    astra_cell_report report;
    OK(astra_find_cells(guarded(ASTRA_VOLUME, shape, density).array, spacing, &options, NULL,
                        sites[0], labels, &report, NULL, &error));
    const int32_t *found = numbers_of(labels, shape);
    for (int64_t i = 0; i < count_in(shape); ++i) {
        const voxel_index at = voxel_of(shape, i);
        double least = INFINITY;
        for (int64_t site = 0; site < options.sites; ++site)
            least = fmin(least, squared_gap(at, sites[site], spacing));
        ck_assert(found[i] >= 1 && found[i] <= options.sites);
        ck_assert_double_eq_tol(squared_gap(at, sites[found[i] - 1], spacing), least, 1e-3);
        const double terms[] = {(double)at.z, (double)at.y, (double)at.x, 1};
        for (int k = 0; k < 4; ++k)
            sums[found[i] - 1][k] += fmaxf(density[i], 0) * terms[k];
        energy += fmaxf(density[i], 0) * least;
    }
    for (int64_t site = 0; site < options.sites; ++site) {
        const double *own = sums[site], *at = sites[site];
        ck_assert_double_gt(own[3], 0);
        furthest = fmax(furthest, hypot(own[0] / own[3] - at[0],
                                        hypot(own[1] / own[3] - at[1], own[2] / own[3] - at[2])));
    }
    ck_assert_double_le(furthest, options.tolerance);
    ck_assert_double_eq_tol(report.offset, furthest, 1e-4);
    ck_assert_double_eq_tol(report.energy, energy, 1e-5 * energy);
}
END_TEST

/* Two sites start at one place, and a third where there is no density. */
START_TEST(a_site_with_an_empty_cell_is_moved) {
    const astra_shape shape = {1, 1, 100};
    float *density = filled(100, 0);
    for (int x = 0; x < 30; ++x)
        density[x] = 1e-30F;
    astra_cell_options options = astra_cell_defaults();
    options.sites = 3;
    options.tolerance = 0.01;
    double sites[3][3] = {{0, 0, 5}, {0, 0, 5}, {0, 0, 99}};
    OK(astra_find_cells(array_of(ASTRA_VOLUME, shape, density), NULL, &options, sites[0], sites[0],
                        NULL, NULL, NULL, &error));
    int thirds = 0;
    for (int site = 0; site < 3; ++site)
        for (int third = 0; third < 3; ++third)
            thirds |= (fabs(sites[site][2] - (4.5 + 10 * third)) <= 1.01) << third;
    ck_assert_int_eq(thirds, 7);
}
END_TEST

START_TEST(labelling_refuses_what_it_cannot_use) {
    const astra_shape shape = {1, 2, 3};
    const astra_array *two = array_of(ASTRA_VOLUME, shape, (float[]){1, -1, 0, 0, 2, 0}),
                      *holed = array_of(ASTRA_VOLUME, shape, (float[]){1, NAN, 0, 0, 2, 0});
    astra_labels *labels = labels_of(shape, NULL), *none = NULL;
    FAILS(ASTRA_UNSUPPORTED,
          astra_labels_create(context, (astra_shape){1024, 2048, 2048}, &none, &error),
          "up to 1023 --slices");
    REFUSED(astra_label_components(two, NAN, 0, labels, NULL, NULL, &error), "NaN");
    REFUSED(astra_watershed(two, NULL, labels_of((astra_shape){1, 3, 2}, NULL), NULL, NULL, &error),
            "1 x 2 x 3");
    REFUSED(
        astra_watershed(two, &(astra_watershed_options){NULL, labels}, labels, NULL, NULL, &error),
        "overlap");
    REFUSED(astra_watershed(two, &(astra_watershed_options){NULL, labels, 1}, labels, NULL, NULL,
                            &error),
            "not both");
    REFUSED(astra_find_objects(holed, NULL, NULL, NULL, NULL, labels, NULL, NULL, &error),
            "finite");
    astra_cell_options options = astra_cell_defaults();
    double sites[9] = {0, 0, 3};
    REFUSED(astra_find_cells(two, NULL, &options, NULL, sites, NULL, NULL, NULL, &error),
            "--sites 100");
    options.sites = 3;
    REFUSED(astra_find_cells(two, NULL, &options, NULL, sites, NULL, NULL, NULL, &error),
            "only 2 voxels");
    REFUSED(astra_find_cells(two, NULL, &options, sites, sites, NULL, NULL, NULL, &error), "x = 3");
    REFUSED(astra_find_cells(holed, NULL, &options, NULL, sites, NULL, NULL, NULL, &error),
            "finite");
    options.threshold = 2;
    REFUSED(astra_find_cells(two, NULL, &options, NULL, sites, NULL, NULL, NULL, &error),
            "no density");
}
END_TEST

START_TEST(labels_may_lie_in_the_callers_memory) {
    const astra_shape shape = {1, 2, 32};
    const astra_array *holder = array_of(ASTRA_VOLUME, shape, NULL);
    astra_labels *labels = NULL;
    OK(astra_labels_wrap(context, shape, (int32_t *)astra_array_memory(holder).data, &labels,
                         &error));
    OK(astra_watershed(array_of(ASTRA_VOLUME, shape, NULL), NULL, labels, NULL, NULL, &error));
    astra_labels_destroy(labels);
    ck_assert(same_bits(values_of(holder) + 63, &(int32_t){1}, 4));
}
END_TEST

void add_label_tests(Suite *suite) {
    TCase *tests = add_case(suite, "labels");
    tcase_add_loop_test(tests, components_are_those_of_a_flood_fill, 0, 2 * COUNT_OF(SHAPES));
    tcase_add_loop_test(tests, each_voxel_drains_with_its_lowest_neighbour, 0, COUNT_OF(SHAPES));
    tcase_add_loop_test(tests, a_plateau_drains_to_its_nearest_way_down, 0, COUNT_OF(SHAPES));
    tcase_add_test(tests, distance_goes_round_a_mask);
    tcase_add_loop_test(tests, shallow_minima_spill_over_their_lowest_pass, 0, 4);
    tcase_add_test(tests, markers_take_the_basins_that_spill_to_them);
    tcase_add_test(tests, objects_have_their_sums_and_boxes);
    tcase_add_loop_test(tests, each_site_ends_at_the_centroid_of_its_nearest_voxels, 0, 5);
    tcase_add_test(tests, a_site_with_an_empty_cell_is_moved);
    tcase_add_test(tests, labelling_refuses_what_it_cannot_use);
    tcase_add_test(tests, labels_may_lie_in_the_callers_memory);
    tcase_add_test(add_lengthy_case(suite, "many_labels"), labels_stay_exact_past_2_to_the_24);
}
