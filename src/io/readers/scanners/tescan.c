/* The settings of a Tescan or XRE scanner, such as CWI's FleX-ray. Beside them are the views, and
 * flats and darks that are named io and di. `data settings XRE.txt` has more than
 * `scan settings.txt`, which may lack the angles. */
#include "io/readers/scanners/scanner.h"

#include <fnmatch.h>

#define FULLER_NAME "data settings XRE.txt"

typedef struct tescan_settings {
    frame_counts counts;
    lab_cone cone;
    double start, last, direction, binning;
} tescan_settings;

/* The fuller file has sections, and repeats names in them with other values. */
static astra_status read_settings(const ini_file *file, tescan_settings *t, astra_error *error) {
    const char *ct = "CT-parameters IN", *camera = "Camera settings";
    const char *pixel =
        *ini_text(file, ct, "Binned pixel size") ? "Binned pixel size" : "Pixel size";
    const ini_key keys[] = {{ct, "SOD", &t->cone.source_to_object, REQUIRED | POSITIVE},
                            {ct, "SDD", &t->cone.source_to_detector, REQUIRED | POSITIVE},
                            {ct, pixel, &t->cone.pixel, REQUIRED | POSITIVE},
                            {ct, "COR", &t->cone.center},
                            {ct, "HC", &t->cone.foot_column},
                            {ct, "VC", &t->cone.foot_row},
                            {ct, "Start angle", &t->start},
                            {ct, "Last angle", &t->last},
                            {ct, "Direction", &t->direction},
                            {camera, "Rows", &t->counts.rows, POSITIVE | WHOLE},
                            {camera, "Columns", &t->counts.columns, POSITIVE | WHOLE},
                            {camera, "Binning value", &t->binning, POSITIVE},
                            {"Data set settings", t->counts.views_name = "number projections",
                             &t->counts.views, POSITIVE | WHOLE},
                            {0}};
    return ini_numbers(file, keys, error);
}

/* The region is left, top, right and bottom, in the camera's own pixels. */
static void size_by_region(const ini_file *file, tescan_settings *t) {
    const char *text = ini_text(file, NULL, "ROI (LTRB)");
    double sides[4];
    for (int i = 0; i < 4; ++i) {
        char *end = NULL;
        sides[i] = (double)strtol(text, &end, 10);
        if (end == text)
            return;
        text = end + (*end != '\0');
    }
    t->counts.columns = or_else(t->counts.columns, floor((sides[2] - sides[0] + 1) / t->binning));
    t->counts.rows = or_else(t->counts.rows, floor((sides[3] - sides[1] + 1) / t->binning));
}

/* The folder may also hold reference views and previews. */
static astra_status add_views(scan_file *scan, const ini_file *file, frame_counts counts,
                              astra_error *error) {
    SCOPED(names_release) name_list frames = {0};
    const file_path home = home_of(scan->path);
    TRY(find_numbered_frames(home.text, ini_text(file, NULL, "basename"), &frames, error));
    TRY(find_numbered_frames(home.text, "scan_", &frames, error));
    counts.views += (double)frames.count == counts.views + 1; /* the one at the last angle */
    TRY(count_frames(scan, counts, &frames, "scan_000000.tif", error));
    return add_frames(scan, &frames, error);
}

static astra_status add_named_fields(scan_file *scan, scan_stack stack, const char *stem,
                                     astra_error *error) {
    SCOPED(names_release) name_list files = {0};
    if (!flag_for(scan, stack) && !scan->lack.status)
        TRY(find_numbered_frames(home_of(scan->path).text, stem, &files, error));
    for (int64_t i = 0; i < files.count; ++i) {
        frame_store *store = NULL;
        TRY(open_image_store(scan, image_reader_of(files.names[i]), scan->path, &files.names[i], 1,
                             &store, error));
        TRY(add_fields(scan, stack, store, TIME_UNKNOWN, error));
    }
    return ASTRA_OK;
}

static astra_status open_scan(scan_file *scan, const name_list *files, astra_error *error) {
    SCOPED(ini_release) ini_file file = {0};
    tescan_settings t;
    TRY(ini_read(scan->path, &file, error));
    TRY(read_settings(&file, &t, error));
    TRY(check_distances(scan, t.cone.source_to_object, "SOD", t.cone.source_to_detector, "SDD",
                        error));
    size_by_region(&file, &t);
    TRY(add_views(scan, &file, t.counts, error));
    TRY(add_named_fields(scan, STACK_FLATS, "io", error));
    TRY(add_named_fields(scan, STACK_DARKS, "di", error));
    const double sign = t.direction < 0 ? -1 : 1, start = or_else(t.start, 0);
    if (!isnan(t.last) && scan->views > 1)
        TRY(set_even_angles(scan, sign * start, sign * (t.last - start) / (double)(scan->views - 1),
                            NULL, "Start angle and Last angle", error));
    return take_cone(scan, t.cone, error);
}

static bool probe(const char *path) {
    return fnmatch("*settings*.txt", base_name(path), FNM_CASEFOLD) == 0;
}

static bool stands_for_folder(const char *path) {
    const bool has_fuller = size_of_file(file_beside(path, FULLER_NAME).text) >= 0;
    return strcasecmp(base_name(path), has_fuller ? FULLER_NAME : "scan settings.txt") == 0;
}

const scan_reader TESCAN_READER = {
    {"Tescan"}, "settings.txt", probe, open_scan, .stands_for_folder = stands_for_folder};
