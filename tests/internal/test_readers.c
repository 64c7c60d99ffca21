/* Each row of the table of readers, on one small scan. A new row needs a write_NAME here, which
 * saves that scan in its format. */
#include "internal.h"
#include "io/containers/mrc.h"
#include "io/readers/readers.h"

#include <png.h>
#include <stdio.h>
#include <tiffio.h>
#include <unistd.h>

enum { VIEWS = 6, ROWS = 7, COLUMNS = 11, PIXELS = ROWS * COLUMNS };
static uint16_t counts[VIEWS * PIXELS];
static astra_settings settings;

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

static void write_bytes(const char *path, const void *header, size_t header_bytes,
                        const void *values, size_t bytes) {
    FILE *file = fopen(path, "we");
    ck_assert(file && fwrite(header, 1, header_bytes, file) == header_bytes &&
              fwrite(values, 1, bytes, file) == bytes && fclose(file) == 0);
}

static saved_scan write_SKYSCAN(void) {
    write_text_file("p_.log",
                    "[System]\nCamera Pixel Size (um)=9\n[Acquisition]\nNumber of Files=6\n"
                    "Number of Rows=7\nNumber of Columns=11\nObject to Source (mm)=50\n"
                    "Camera to Source (mm)=90\nRotation Step (deg)=60\n");
    return (saved_scan){"p_.log", write_TIFF().frames};
}

static saved_scan write_WAYGATE(void) {
    write_text_file("p_.pca", "[Geometry]\nFDD=90\nFOD=50\nVoxelSizeX=0.1\n[CT]\nNumberImages=6\n"
                              "[Image]\nDimX=11\nDimY=7\n");
    return (saved_scan){"p_.pca", write_TIFF().frames};
}

static saved_scan write_TESCAN(void) {
    write_text_file("scan settings.txt",
                    "SOD : 50\nSDD : 90\nBinned pixel size : 0.2\nbasename : p_\n");
    return (saved_scan){"scan settings.txt", write_TIFF().frames};
}

static saved_scan write_RX(void) {
    write_text_file(
        "unireconstruction.xml",
        "<u><conebeam><profile images='6'/><acquisitioninfo><geometry sod='50' sdd='90'/>"
        "</acquisitioninfo><volume_acquisition><voxelSize X='0.1'/></volume_acquisition>"
        "</conebeam></u>");
    ck_assert_int_eq(symlink(".", "Proj"), 0);
    return (saved_scan){"unireconstruction.xml", write_TIFF().frames};
}

static void write_zeiss(const char *path, int first, int count) {
    static const char *const IMAGES[] = {"Image1", "Image2", "Image3",
                                         "Image4", "Image5", "Image6"};
    const uint32_t numbers[] = {(uint32_t)count, ROWS, COLUMNS, 5};
    const float angles[VIEWS] = {0};
    ole_member members[8 + VIEWS] = {
        {"Root Entry", .children = 2},     {"ImageInfo", .children = 5},
        {"ImageData1", .children = count}, {"NoOfImages", &numbers[0], 4},
        {"ImageHeight", &numbers[1], 4},   {"ImageWidth", &numbers[2], 4},
        {"DataType", &numbers[3], 4},      {"Angles", angles, sizeof angles}};
    for (int i = 0; i < count; ++i)
        members[8 + i] = (ole_member){IMAGES[i], &counts[(size_t)(first + i) * PIXELS], 2 * PIXELS};
    write_ole(path, members, 8 + count);
}

static saved_scan write_TXRM(void) {
    write_zeiss("p.txrm", 0, VIEWS);
    return (saved_scan){"p.txrm", {"p.txrm"}};
}

static saved_scan write_XRM(void) {
    for (int view = 0; view < VIEWS; ++view)
        write_zeiss(frame_name(view, ".xrm").text, view, 1);
    return (saved_scan){".", frame_name(VIEWS - 1, ".xrm")};
}

static saved_scan write_MRC(void) {
    const mrc_header header = {{COLUMNS, ROWS, VIEWS}, MRC_UINT16};
    write_bytes("p.mrc", &header, sizeof header, counts, sizeof counts);
    return (saved_scan){"p.mrc", {"p.mrc"}};
}

static saved_scan write_FITS(void) {
    enum { BLOCK = 2880 };
    char header[BLOCK + 1];
    text_format(header, sizeof header, "%-80s%-80s%-80s%-80s%-80s%-2480s",
                "SIMPLE  =                    T", "BITPIX  =                   16",
                "NAXIS   =                    2", "NAXIS1  =                   11",
                "NAXIS2  =                    7", "END");
    for (int view = 0; view < VIEWS; ++view) {
        uint16_t values[BLOCK / 2] = {0};
        for (int i = 0; i < PIXELS; ++i)
            values[i] = htobe16(counts[view * PIXELS + i]);
        write_bytes(frame_name(view, ".fits").text, header, BLOCK, values, BLOCK);
    }
    return (saved_scan){".", frame_name(VIEWS - 1, ".fits")};
}

static saved_scan write_RAW(void) {
    settings.raw_shape[0] = COLUMNS;
    settings.raw_shape[1] = ROWS;
    settings.raw_offset = 3;
    for (int view = 0; view < VIEWS; ++view)
        write_bytes(frame_name(view, ".raw").text, "abc", 3, &counts[(size_t)view * PIXELS],
                    2UL * PIXELS);
    return (saved_scan){".", frame_name(VIEWS - 1, ".raw")};
}

#define ROW(name) write_##name,
static saved_scan (*const WRITERS[])(void) = {FOR_EACH_READER(ROW)};

static saved_scan save(int row) {
    for (int i = 0; i < COUNT_OF(counts); ++i)
        counts[i] = (uint16_t)(1000 + 61 * i);
    settings = astra_settings_defaults();
    return WRITERS[row]();
}

static const scan_reader *reader;
static bool transposes;

/* Gives the values as [row][view][column]. */
static astra_status read_views(const char *name, row_choice rows, astra_range columns, int threads,
                               float *values) {
    scan_file *scan = zeros(1, sizeof *scan);
    astra_status status = scan_file_open(scan, name, &settings, NULL, &error);
    reader = scan->reader;
    if (status == ASTRA_OK) {
        ck_assert(scan->views == VIEWS && scan->rows == ROWS && scan->columns == COLUMNS);
        if (transposes)
            scan_file_transpose(scan);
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

START_TEST(it_reads_every_third_row_of_transposed_frames) {
    const saved_scan saved = save(_i);
    const astra_shape shape = {4, VIEWS, 5};
    float *values = filled(count_in(shape), NAN);
    transposes = true;
    OK(read_views(saved.name, (row_choice){1, 4, 3}, (astra_range){2, 7}, 2, values));
    transposes = false;
    for (int64_t i = 0; i < count_in(shape); ++i) {
        const voxel_index at = voxel_of(shape, i);
        ck_assert_float_eq(values[i], counts[at.y * PIXELS + (2 + at.x) * COLUMNS + 1 + 3 * at.z]);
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
    tcase_add_loop_test(tests, it_reads_every_third_row_of_transposed_frames, 0, rows);
    tcase_add_loop_test(tests, a_file_that_is_cut_short_anywhere_is_named, 0, rows);
    tcase_add_loop_test(tests, other_bytes_under_its_name_are_refused, 0, rows);
}
