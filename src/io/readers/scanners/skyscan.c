/* A Bruker SkyScan's .log, with its frames beside it.
 *
 * CC is our sense of rotation, as Tomviz found on a real scan. The optical axis counts from the
 * bottom row: so TIGRE takes it, and so the scanner's own logs number the slices that they can
 * reconstruct. The signs of the post-alignment and of the thermal shifts are not known. */
#include "base/text/number.h"
#include "io/readers/scanners/scanner.h"

#include <fnmatch.h>

#define SECTION "Acquisition"
#define TO_OBJECT "Object to Source (mm)"
#define TO_CAMERA "Camera to Source (mm)"

enum { USUAL_DIGITS = 4 };
static const double MICRON = 1e-3;

typedef struct skyscan_log {
    frame_counts counts;
    lab_cone cone;
    double camera_pixel, image_pixel, optical_axis, step, white_level, post_alignment;
} skyscan_log;

static astra_status read_settings(const ini_file *file, skyscan_log *log, astra_error *error) {
    const ini_key keys[] = {
        {SECTION, log->counts.views_name = "Number of Files", &log->counts.views, COUNT},
        {SECTION, "Number of Rows", &log->counts.rows, COUNT},
        {SECTION, "Number of Columns", &log->counts.columns, COUNT},
        {SECTION, TO_OBJECT, &log->cone.source_to_object, REQUIRED | POSITIVE},
        {SECTION, TO_CAMERA, &log->cone.source_to_detector, REQUIRED | POSITIVE},
        {"System", "Camera Pixel Size (um)", &log->camera_pixel, POSITIVE},
        {SECTION, "Image Pixel Size (um)", &log->image_pixel, POSITIVE},
        {SECTION, "Optical Axis (line)", &log->optical_axis},
        {SECTION, "Rotation Step (deg)", &log->step, REQUIRED},
        {SECTION, "Reference Intensity", &log->white_level, POSITIVE},
        {"Reconstruction", "Postalignment", &log->post_alignment},
        {0}};
    return ini_numbers(file, keys, error);
}

/* The image's pixel is rounded to a few digits, so it serves only where the binning is not said. */
static astra_status resolve_pixel(const ini_file *file, skyscan_log *log, astra_error *error) {
    const char *binning = ini_text(file, SECTION, "Camera binning");
    char *rest = NULL;
    const double bin = *binning ? (double)strtol(binning, &rest, 10) : NAN;
    REQUIRE(!*binning || (bin >= 1 && (!*rest || (double)strtol(rest + 1, NULL, 10) == bin)), error,
            "%s: Camera binning is \"%.40s\"; it must be square, such as 2x2", file->path, binning);
    const double magnified =
        log->image_pixel * log->cone.source_to_detector / log->cone.source_to_object;
    log->cone.pixel =
        MICRON * or_else(log->camera_pixel * bin, or_else(magnified, log->camera_pixel));
    REQUIRE(!isnan(log->cone.pixel), error,
            "%s has no Camera Pixel Size (um); give the whole file that the scanner saved",
            file->path);
    return ASTRA_OK;
}

/* NRecon writes it into a log of its own, and may add it to the scan's. */
static astra_status find_post_alignment(const char *path, double *columns, astra_error *error) {
    const file_path other = companion_of(path, "_rec.log");
    if (!isnan(*columns) || size_of_file(other.text) < 0)
        return ASTRA_OK;
    SCOPED(ini_release) ini_file file = {0};
    TRY(ini_read(other.text, &file, error));
    return ini_numbers(&file, (ini_key[]){{"Reconstruction", "Postalignment", columns}, {0}},
                       error);
}

/* Some models count one file more than they write. */
static astra_status add_views(scan_file *scan, const ini_file *file, frame_counts counts,
                              astra_error *error) {
    SCOPED(names_release) name_list frames = {0};
    const file_path home = home_of(scan->path);
    file_path stem = stem_of_file(scan->path);
    const int64_t digits = strtol(ini_text(file, SECTION, "Filename Index Length"), NULL, 10);
    TRY(find_padded_frames(home.text, stem.text, given_or(digits, USUAL_DIGITS), &frames, error));
    TRY(find_numbered_frames(home.text, stem.text, &frames, error));
    TRY(find_numbered_frames(home.text, ini_text(file, SECTION, "Filename Prefix"), &frames,
                             error));
    const bool has_first = frames.count > 0 && has_suffix(stem_of_file(frames.names[0]).text, "0");
    counts.views -= has_first && counts.views == (double)frames.count + 1;
    REQUIRE(frames.count > 0 || strcasecmp(ini_text(file, SECTION, "Image Format"), "BMP") != 0,
            error,
            "%s: its Image Format is BMP, which is not read; convert the frames to TIFF or PNG, "
            "under the same names",
            scan->path);
    text_append(stem.text, sizeof stem.text, "0000.tif");
    TRY(count_frames(scan, counts, &frames, stem.text, error));
    return add_frames(scan, &frames, error);
}

/* After a few titles, each line has a view's number and its two shifts. The last may have none. */
static astra_status read_thermal_shifts(scan_file *scan, astra_error *error) {
    const file_path path = companion_of(scan->path, "_TS.csv");
    if (size_of_file(path.text) < 0)
        return ASTRA_OK;
    SCOPED(text_close) text_file file = {0};
    TRY(text_open(path.text, MOST_TABLE_MIB, &file, error));
    TRY(begin_motion(scan, MOTION_OF_UNKNOWN_SIGN, base_name(path.text), error));
    int64_t view = 0;
    for (char *line; view < scan->views && (line = text_next_line(&file));) {
        const char *rest = line += strspn(line, " \t\",;");
        if (!*line || (view == 0 && !is_digit(*line)))
            continue;
        double numbers[3] = {NAN};
        bool is_sound = true;
        for (int i = 0; i < 3; ++i, rest += strspn(rest, " \t\",;"))
            is_sound &= take_number(&rest, &numbers[i]);
        REQUIRE(is_sound && !*rest && numbers[0] == (double)view, error,
                "%s, line %" PRId64 ": it must hold %" PRId64
                " and that view's two shifts, with decimal points; mend the file, or move it away",
                path.text, file.line, view);
        scan->motion[0].list.values[view] = numbers[1];
        scan->motion[1].list.values[view++] = numbers[2];
    }
    REQUIRE(view >= scan->views - 1, error,
            "%s has the shifts of %" PRId64 " views, but there are %" PRId64
            "; copy it again, or move it away",
            path.text, view, scan->views);
    return ASTRA_OK;
}

static astra_status take_angles(scan_file *scan, const ini_file *file, double step,
                                astra_error *error) {
    const char *direction = ini_text(file, SECTION, "Rotation Direction"),
               *path = ini_text(file, SECTION, "Scanning Trajectory");
    const bool is_clockwise = strcasecmp(direction, "CW") == 0;
    REQUIRE(is_clockwise || !*direction || strcasecmp(direction, "CC") == 0, error,
            "%s: Rotation Direction is \"%.40s\"; it must be CC or CW", file->path, direction);
    if (*path && strcasecmp(path, "ROUND") != 0)
        require_vectors(scan, "its Scanning Trajectory");
    return set_even_angles(scan, 0, is_clockwise ? -step : step, NULL, "Rotation Step", error);
}

/* It only guides a stitch, so one that cannot be read is no fault. */
static double stage_height(const ini_file *file) {
    char text[64];
    double height = NAN;
    text_format(text, sizeof text, "%s", ini_text(file, SECTION, "Scanning position"));
    text[strcspn(text, " m")] = '\0';
    return scanner_number(file->path, &(ini_entry){NULL, "Scanning position", text}, 0, &height,
                          NULL) == ASTRA_OK
               ? height
               : NAN;
}

static astra_status open_scan(scan_file *scan, const name_list *files, astra_error *error) {
    SCOPED(ini_release) ini_file file = {0};
    skyscan_log log;
    TRY(ini_read(scan->path, &file, error));
    TRY(read_settings(&file, &log, error));
    TRY(check_distances(scan, log.cone.source_to_object, TO_OBJECT, log.cone.source_to_detector,
                        TO_CAMERA, error));
    TRY(resolve_pixel(&file, &log, error));
    TRY(find_post_alignment(scan->path, &log.post_alignment, error));
    TRY(add_views(scan, &file, log.counts, error));
    TRY(take_angles(scan, &file, log.step, error));
    TRY(read_thermal_shifts(scan, error));
    const bool are_bytes = scan->stores && strcmp(scan->stores->type, "uint8") == 0;
    if (strcasecmp(ini_text(&file, SECTION, "Flat Field Correction"), "OFF") != 0 &&
        !(are_bytes && log.white_level > UINT8_MAX))
        scan->stacks[STACK_FLATS].constant = log.white_level;
    log.cone.center = (log.counts.columns - 1) / 2 + log.post_alignment;
    scan->stage_height = stage_height(&file);
    log.cone.foot_column = NAN;
    log.cone.foot_row = log.counts.rows - 1 - log.optical_axis;
    return take_cone(scan, log.cone, error);
}

static bool probe(const char *path) {
    return has_suffix(path, ".log");
}

/* NRecon, DataViewer and CTAn copy the scan's log into their own. */
static bool stands_for_folder(const char *path) {
    SCOPED(ini_release) ini_file file = {0};
    return probe(path) &&
           fnmatch("*_rec?(_*).log", base_name(path), FNM_CASEFOLD | FNM_EXTMATCH) != 0 &&
           ini_read(path, &file, NULL) == ASTRA_OK && *ini_text(&file, SECTION, TO_OBJECT);
}

/* Connected scans are NAME~00.log, NAME~01.log and so on, beside NAME.log. */
static astra_status list_parts(const char *path, name_list *parts, astra_error *error) {
    for (int part = 0;; ++part) {
        char ending[32];
        text_format(ending, sizeof ending, "~%02d.log", part);
        if (size_of_file(file_like(path, ending).text) < 0)
            return ASTRA_OK;
        TRY(names_add(parts, file_like(path, ending).text, error));
    }
}

const scan_reader SKYSCAN_READER = {
    {"SkyScan"}, ".log", probe, open_scan, .stands_for_folder = stands_for_folder, list_parts};
