/* Each row of the table of readers, on one small scan. A new row needs a write_NAME here, which
 * saves that scan in its format. */
#include "internal.h"
#include "io/readers/readers.h"

#include <png.h>
#include <stdio.h>
#include <tiffio.h>
#include <unistd.h>

enum { VIEWS = 6, ROWS = 7, COLUMNS = 11, PIXELS = ROWS * COLUMNS };
static uint16_t counts[VIEWS * PIXELS];

typedef struct saved_scan {
    const char *name; /* as a user gives it */
    file_path frames; /* the file that holds the last view */
} saved_scan;

static file_path frame_name(int view, const char *suffix) {
    file_path path;
    text_format(path.text, sizeof path.text, "p_%04d%s", view + 1, suffix);
    return path;
}

static saved_scan write_HDF5(void) {
    write_exchange("p.h5", (astra_shape){VIEWS, ROWS, COLUMNS}, counts, 0);
    return (saved_scan){"p.h5", {"p.h5"}};
}

static saved_scan write_TIFF(void) {
    for (int view = 0; view < VIEWS; ++view) {
        TIFF *file = TIFFOpen(frame_name(view, ".tif").text, "w");
        ck_assert(file && TIFFSetField(file, TIFFTAG_IMAGELENGTH, ROWS) &&
                  TIFFSetField(file, TIFFTAG_IMAGEWIDTH, COLUMNS) &&
                  TIFFSetField(file, TIFFTAG_BITSPERSAMPLE, 16) &&
                  TIFFSetField(file, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK) &&
                  TIFFWriteRawStrip(file, 0, &counts[(size_t)view * PIXELS], 2L * PIXELS) > 0);
        TIFFClose(file);
    }
    return (saved_scan){".", frame_name(VIEWS - 1, ".tif")};
}

static saved_scan write_PNG(void) {
    for (int view = 0; view < VIEWS; ++view) {
        png_image image = {NULL, PNG_IMAGE_VERSION, COLUMNS, ROWS, PNG_FORMAT_LINEAR_Y};
        ck_assert(png_image_write_to_file(&image, frame_name(view, ".png").text, 0,
                                          &counts[(size_t)view * PIXELS], 0, NULL));
    }
    return (saved_scan){".", frame_name(VIEWS - 1, ".png")};
}

static void write_text_file(const char *path, const char *text) {
    FILE *file = fopen(path, "we");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static saved_scan write_NIKON(void) {
    write_text_file("p.xtekct", "[XTekCT]\nName=p\nProjections=6\nDetectorPixelsX=11\n"
                                "DetectorPixelsY=7\nSrcToObject=50\nSrcToDetector=90\n"
                                "DetectorPixelSizeX=0.2\nDetectorPixelSizeY=0.2\nAngularStep=60\n");
    return (saved_scan){"p.xtekct", write_TIFF().frames};
}

#define ROW(name) write_##name,
static saved_scan (*const WRITERS[])(void) = {FOR_EACH_READER(ROW)};

static saved_scan save(int row) {
    for (int i = 0; i < COUNT_OF(counts); ++i)
        counts[i] = (uint16_t)(1000 + 131 * i);
    return WRITERS[row]();
}

static const scan_reader *reader;

/* Gives the values as [row][view][column]. */
static astra_status read_views(const char *name, row_choice rows, astra_range columns, int threads,
                               float *values) {
    const astra_settings settings = astra_settings_defaults();
    scan_file *scan = zeros(1, sizeof *scan);
    astra_status status = scan_file_open(scan, name, &settings, NULL, &error);
    reader = scan->reader;
    if (status == ASTRA_OK) {
        ck_assert(scan->views == VIEWS && scan->rows == ROWS && scan->columns == COLUMNS);
        status =
            stack_read(&scan->stacks[STACK_VIEWS], rows, columns, threads, values, NULL, &error);
    }
    scan_file_close(scan);
    return status;
}

static astra_status read_all(const char *name) {
    return read_views(name, (row_choice){0, ROWS, 1}, (astra_range){0, COLUMNS}, 2,
                      filled(COUNT_OF(counts), 0));
}

START_TEST(it_is_chosen_for_its_scan_and_reads_any_part_of_it) {
    const saved_scan saved = save(_i);
    static const struct {
        row_choice rows;
        astra_range columns;
    } PARTS[] = {{{0, ROWS, 1}, {0, COLUMNS}}, {{6, 1, 1}, {10, 11}}, {{1, 3, 2}, {2, 9}}};
    for (int part = 0; part < COUNT_OF(PARTS); ++part) {
        const row_choice rows = PARTS[part].rows;
        const astra_range columns = PARTS[part].columns;
        const astra_shape shape = {rows.count, VIEWS, count_of(columns)};
        float *values = filled(count_in(shape), NAN);
        OK(read_views(saved.name, rows, columns, 1 + part, values));
        ck_assert_ptr_eq(reader, reader_at(_i));
        for (int64_t i = 0; i < count_in(shape); ++i) {
            const voxel_index at = voxel_of(shape, i);
            ck_assert_float_eq(values[i],
                               counts[at.y * PIXELS + (rows.first + at.z * rows.step) * COLUMNS +
                                      columns.first + at.x]);
        }
    }
}

START_TEST(a_file_that_is_cut_short_anywhere_is_named) {
    const saved_scan saved = save(_i);
    const char *path = saved.frames.text;
    for (int64_t size = size_of_file(path) * 9 / 10; size > 0; size = size * 9 / 10) {
        ck_assert_int_eq(truncate(path, size), 0);
        REFUSED(read_all(saved.name), path);
    }
}

START_TEST(other_bytes_under_its_name_are_refused) {
    const saved_scan saved = save(_i);
    const char *path = is_folder(saved.name) ? saved.frames.text : saved.name;
    write_text_file(path, "These are some words, and no scan.\n");
    REFUSED(read_all(saved.name), path);
    write_text_file(path, "");
    REFUSED(read_all(saved.name), path);
}

void add_reader_tests(Suite *suite) {
    TCase *tests = add_case_with_files(suite, "readers");
    const int rows = COUNT_OF(WRITERS);
    tcase_add_loop_test(tests, it_is_chosen_for_its_scan_and_reads_any_part_of_it, 0, rows);
    tcase_add_loop_test(tests, a_file_that_is_cut_short_anywhere_is_named, 0, rows);
    tcase_add_loop_test(tests, other_bytes_under_its_name_are_refused, 0, rows);
}
