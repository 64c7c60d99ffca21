#include "internal.h"
#include "base/host.h"
#include "base/text/choice.h"
#include "workloads.h"

#include <hdf5.h>
#include <stdlib.h>
#include <unistd.h>

void add_tests(Suite *suite) {
    add_chain_tests(suite);
    add_kernel_tests(suite);
    add_method_tests(suite);
    add_prior_tests(suite);
    if (target->device == ASTRA_DEVICE_CUDA)
        return;
    add_format_tests(suite);
    add_option_tests(suite);
    add_plan_tests(suite);
    add_reader_tests(suite);
}

char warnings[4096];
static char *folder;
static int64_t held_before;

static void hear(void *user, const char *text) {
    text_append(warnings, sizeof warnings, "%s\n", text);
}

const astra_observer LISTENER = {.warning = hear};

static void enter_folder(void) {
    warnings[0] = '\0';
    folder = scratch_create();
    ck_assert_int_eq(chdir(folder), 0);
    held_before = things_held();
}

static void leave_folder(void) {
    ck_assert_int_eq(chdir("/"), 0);
    scratch_remove(folder);
    free(folder);
    if (target->device == ASTRA_DEVICE_CPU) /* a GPU's context keeps buffers for its next call */
        ck_assert_int_eq(things_held(), held_before);
}

TCase *add_case_with_files(Suite *suite, const char *name) {
    TCase *tests = add_case(suite, name);
    tcase_add_checked_fixture(tests, enter_folder, leave_folder);
    return tests;
}

astra_settings settings_with(const char *words) {
    astra_settings settings = astra_settings_defaults();
    char *rest = memcpy(zeros((int64_t)strlen(words) + 1, 1), words, strlen(words));
    for (char *word = NULL; (word = strsep(&rest, " ")) && *word;) {
        const astra_option *option =
            astra_option_find(astra_settings_options(), strsep(&word, "="));
        ck_assert_ptr_nonnull(option);
        OK(astra_option_parse(option, word, &settings, &error));
    }
    return settings;
}

bool set_example(const astra_option *option, int index, astra_settings *settings) {
    static const char *const VALUES[] = {"true",   "false", "2",    "0.5",    "1,0.25",
                                         "0,1",    "3,4,5", "1:7",  "1:9:2",  "cuda:1",
                                         "6.5 um", "512M",  "auto", LENS_FILE};
    if (option->type == ASTRA_OPTION_CHOICE) {
        int length = 0;
        const char *name = choice_at(option->value, index, &length);
        char text[64];
        text_format(text, sizeof text, "%.*s", name ? length : 0, name ? name : "");
        if (name)
            OK(astra_option_parse(option, text, settings, &error));
        return name;
    }
    for (int i = 0; i < COUNT_OF(VALUES); ++i) {
        astra_settings tried = *settings;
        if (astra_option_parse(option, VALUES[i], &tried, NULL) == ASTRA_OK && index-- == 0) {
            *settings = tried;
            return true;
        }
    }
    return false;
}

static void write_set(hid_t group, const char *name, int axes, const hsize_t *sizes, hid_t type,
                      const void *values) {
    const hid_t space = H5Screate_simple(axes, sizes, NULL),
                set = H5Dcreate2(group, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    ck_assert(H5Dwrite(set, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0 &&
              H5Dclose(set) >= 0 && H5Sclose(space) >= 0);
}

void write_exchange(const char *path, astra_shape shape, const uint16_t *counts, uint16_t flat) {
    enum { FLATS = 5 };
    const hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT),
                group = H5Gcreate2(file, "exchange", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    hsize_t sizes[] = {(hsize_t)shape.slices, (hsize_t)shape.lines, (hsize_t)shape.columns};
    double *degrees = zeros(shape.slices, sizeof *degrees);
    for (int64_t view = 0; view < shape.slices; ++view)
        degrees[view] = 180.0 * (double)view / (double)shape.slices;
    write_set(group, "theta", 1, sizes, H5T_NATIVE_DOUBLE, degrees);
    write_set(group, "data", 3, sizes, H5T_NATIVE_UINT16, counts);
    sizes[0] = FLATS;
    /* They differ by a pattern, whose mean is zero. */
    const int64_t pixels = shape.lines * shape.columns;
    float *flats = filled(FLATS * pixels, flat);
    for (int64_t i = 0; i < FLATS * pixels; ++i) {
        const int64_t from_middle = i / pixels - FLATS / 2;
        flats[i] += (float)(from_middle * (i % pixels % 5) * flat) / 1000;
    }
    if (flat)
        write_set(group, "data_white", 3, sizes, H5T_NATIVE_FLOAT, flats);
    ck_assert(H5Gclose(group) >= 0 && H5Fclose(file) >= 0);
}

astra_orbit orbit_of_family(plan_family family, int64_t rows, int64_t columns, int64_t views) {
    astra_orbit orbit = {views, even_angles(views, 360),  rows, columns,
                         1,     (double)(columns - 1) / 2};
    orbit.beam = family == FAMILY_FAN_STACK ? ASTRA_BEAM_FAN
                 : family == FAMILY_UPRIGHT ? ASTRA_BEAM_CONE
                                            : ASTRA_BEAM_PARALLEL;
    orbit.source_distance = orbit.beam == ASTRA_BEAM_PARALLEL ? 0 : 8 * (double)columns;
    orbit.lamino_angle = family == FAMILY_GENERAL ? 0.1 : 0;
    return orbit;
}

double overhead_of(const astra_geometry *geometry) {
    return 3 * table_bytes(geometry->views, geometry->columns) +
           (target->device == ASTRA_DEVICE_CPU) * host_cores() * THREAD_BYTES;
}
