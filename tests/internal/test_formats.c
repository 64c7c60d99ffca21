/* What each row of the table of volume formats says of itself. tests/cli has other programs read
 * their files. */
#include "internal.h"
#include "io/volumes/volume_reader.h"
#include "io/writers/formats.h"
#include "workloads.h"

#include <ftw.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SLICES = 70, LINES = 70, COLUMNS = 133, STOP = 37 };

static void record_nothing(const void *user, const char *input, writer *file) {}

static astra_status list_a_setting(const void *user, char **text, astra_error *failure) {
    ALLOCATE(*text, 64, failure);
    text_format(*text, 64, "astra_c.filter=ramp\n");
    return ASTRA_OK;
}

static volume_spec volume_in(astra_output_format format, astra_output_type type) {
    return (volume_spec){attenuation_per("mm"),
                         {SLICES, LINES, COLUMNS},
                         {1, 2, 3},
                         {0},
                         "mm",
                         "assumed",
                         .format = format,
                         type,
                         .range = {0, 1}};
}

static sink *open_at(const volume_spec *volume, const char *folder, sink_mark from) {
    (void)mkdir(folder, 0700); /* it may be there from before */
    sink *made = NULL;
    OK(format_of(volume->format)
           ->open((sink_terms){volume, "out", folder, "scan", {record_nothing, list_a_setting}},
                  from, &made, &error));
    return made;
}

static int value_at(int64_t slice, int64_t line, int64_t column) {
    return (int)(column == 0 ? slice : column == 1 ? line : 1 + (slice + line) * column % 251);
}

static void *lines_of(const volume_spec *volume, int64_t slice, astra_range lines) {
    static int32_t values[LINES * COLUMNS];
    for (int64_t i = 0; i < count_of(lines) * COLUMNS; ++i) {
        const int32_t value = value_at(slice, lines.first + i / COLUMNS, i % COLUMNS);
        const float real = (float)value;
        memcpy((char *)values + i * bytes_of_type(volume->type),
               volume->type == ASTRA_OUTPUT_FLOAT32 ? (const void *)&real : &value,
               (size_t)bytes_of_type(volume->type));
    }
    return values;
}

/* Unless the format is appended to, the pieces come last first. */
static sink_mark put_slices(sink *out, astra_range slices) {
    const volume_spec *volume = out->terms.volume;
    const volume_layout layout = volume_layout_of(volume, 16);
    const int64_t pieces = ceil_div(LINES, layout.piece_lines), all = pieces * count_of(slices);
    out->slab = slices;
    out->threads = 2;
    for (int64_t turn = 0; turn < all; ++turn) {
        const int64_t i = layout.is_appended ? turn : all - 1 - turn,
                      slice = slices.first + i / pieces, first = i % pieces * layout.piece_lines;
        const astra_range lines = {first, min64(first + layout.piece_lines, LINES)};
        OK(out->put(out, slice, lines, lines_of(volume, slice, lines), &error));
    }
    sink_mark mark = {slices.end};
    OK(out->commit(out, &mark.length, &error));
    return mark;
}

static void finish_from(const volume_spec *volume, const char *folder, sink_mark from) {
    sink *out = open_at(volume, folder, from);
    ck_assert(!out->has_lost_work);
    put_slices(out, (astra_range){from.slices, SLICES});
    for (int repeat = 0; repeat < 2; ++repeat)
        OK(out->finish(out, NULL, &error));
    out->close(out);
}

static struct output_files {
    int64_t size, largest_size;
    file_path largest;
} found;

static int take_file(const char *path, const struct stat *status, int kind, struct FTW *place) {
    found.size += kind == FTW_F ? status->st_size : 0;
    if (kind == FTW_F && status->st_size > found.largest_size) {
        found.largest_size = status->st_size;
        text_format(found.largest.text, sizeof found.largest.text, "%s", path);
    }
    return 0;
}

static void find_output(const volume_spec *volume, const char *folder) {
    found = (struct output_files){0};
    const bool is_detached = format_of(volume->format)->values_suffix;
    ck_assert_int_eq(
        nftw(file_in(folder, is_detached ? DETACHED_NAME : UNFINISHED_NAME).text, take_file, 4, 0),
        0);
}

/* Gives its files their names, and reads it as the commands do. */
static void assert_holds_every_value(const volume_spec *volume, const char *folder) {
    const volume_format *format = format_of(volume->format);
    char name[32];
    text_format(name, sizeof name, "out%s", format->suffixes[0] ? format->suffixes[0] : "");
    const file_path path = file_in(folder, name);
    ck_assert_int_eq(rename(file_in(folder, UNFINISHED_NAME).text, path.text), 0);
    if (format->values_suffix)
        ck_assert_int_eq(rename(file_in(folder, DETACHED_NAME).text,
                                file_like(path.text, format->values_suffix).text),
                         0);
    SCOPED(volume_close) stored_volume stored = {0};
    float *values = filled(count_in(volume_shape(volume)), NAN);
    OK(volume_open(path.text, false, &stored, &error));
    OK(volume_read(&stored, (astra_range[]){{0, SLICES}, {0, LINES}, {0, COLUMNS}}, values,
                   &error));
    const double factor = is_scaled(volume->type) ? scale_of(volume).factor : 1;
    int64_t wrong = 0;
    for (int64_t i = 0; i < count_in(volume_shape(volume)); ++i)
        wrong += fabs(values[i] / factor -
                      value_at(i / COLUMNS / LINES, i / COLUMNS % LINES, i % COLUMNS)) > 0.01;
    ck_assert_int_eq(wrong, 0);
    for (int axis = 1; axis < 3; ++axis)
        ck_assert_double_eq_tol(stored.facts.voxel_size[axis], volume->voxel_size[axis], 1e-5);
}

START_TEST(it_holds_each_type_within_the_bytes_that_it_says) {
    for (astra_output_type type = 0; type <= ASTRA_OUTPUT_INT32; ++type) {
        volume_spec volume = volume_in((astra_output_format)_i, type);
        if (type == ASTRA_OUTPUT_INT32 && format_resolve(&volume, "out", NULL) != ASTRA_OK)
            continue;
        scratch_remove("work");
        finish_from(&volume, "work", (sink_mark){0});
        find_output(&volume, "work");
        ck_assert_int_le(found.size, volume_disk_bytes(&volume));
        assert_holds_every_value(&volume, "work");
    }
}

START_TEST(it_goes_on_from_a_mark_with_each_of_its_compressions) {
    for (astra_compression way = 0; way <= ASTRA_COMPRESSION_LZF; ++way) {
        volume_spec volume = volume_in((astra_output_format)_i, ASTRA_OUTPUT_UINT16);
        volume.compression = way;
        if (way && !(format_of((astra_output_format)_i)->compressions & 1U << way)) {
            REFUSED(format_resolve(&volume, "out", &error), "--compression");
            continue;
        }
        scratch_remove("straight");
        scratch_remove("stopped");
        finish_from(&volume, "straight", (sink_mark){0});
        find_output(&volume, "straight");
        const int64_t size = found.size;

        sink *out = open_at(&volume, "stopped", (sink_mark){0});
        const sink_mark mark = put_slices(out, (astra_range){0, STOP});
        put_slices(out, (astra_range){STOP, SLICES - 1}); /* which no checkpoint counted */
        out->close(out);
        finish_from(&volume, "stopped", mark);
        find_output(&volume, "stopped");
        ck_assert_int_le(llabs(found.size - size), 16); /* a TIFF's pages are aligned */
        assert_holds_every_value(&volume, "stopped");
    }
}

START_TEST(it_notices_work_that_was_lost) {
    const volume_spec volume = volume_in((astra_output_format)_i, ASTRA_OUTPUT_FLOAT32);
    sink *out = open_at(&volume, "work", (sink_mark){0});
    const sink_mark mark = put_slices(out, (astra_range){0, STOP});
    out->close(out);
    find_output(&volume, "work");
    ck_assert_int_eq(truncate(found.largest.text, 0), 0);
    out = open_at(&volume, "work", mark);
    ck_assert(out->has_lost_work);
    out->close(out);
}

START_TEST(it_knows_its_own_files_and_names_from_all_others) {
    const volume_spec volume = volume_in((astra_output_format)_i, ASTRA_OUTPUT_FLOAT32);
    const volume_format *own = format_of((astra_output_format)_i);
    finish_from(&volume, "work", (sink_mark){0});
    find_output(&volume, "work");
    const file_path path = own->slice_pattern ? found.largest : file_in("work", UNFINISHED_NAME);
    ck_assert(!own->is_ours(path.text, ANALYSIS_FORMAT.name));
    for (astra_output_format other = 1; format_of(other); ++other)
        ck_assert_int_eq(format_of(other)->is_ours(path.text, VOLUME_FORMAT.name),
                         format_of(other)->is_ours == own->is_ours);
    ck_assert(own->suffixes[0] || own->slice_pattern);
    for (const char *const *suffix = own->suffixes; *suffix; ++suffix) {
        char name[32];
        text_format(name, sizeof name, "out%s", *suffix);
        ck_assert_int_eq(format_by_suffix(name), _i);
    }
}

void add_format_tests(Suite *suite) {
    int end = 1;
    while (format_of((astra_output_format)end))
        ++end;
    TCase *tests = add_case_with_files(suite, "formats");
    tcase_add_loop_test(tests, it_holds_each_type_within_the_bytes_that_it_says, 1, end);
    tcase_add_loop_test(tests, it_goes_on_from_a_mark_with_each_of_its_compressions, 1, end);
    tcase_add_loop_test(tests, it_notices_work_that_was_lost, 1, end);
    tcase_add_loop_test(tests, it_knows_its_own_files_and_names_from_all_others, 1, end);
}
