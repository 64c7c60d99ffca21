/* A Nikon scanner's .xtekct file, with its frames beside it or in the folder that it names.
 *
 * Seen from the source, the frames start at the top right. That, and the signs of the angles, of
 * the detector's offset, and of the axis' offset, roll and tilt, are as CIL's NikonDataReader takes
 * them. */
#include "base/text/units.h"
#include "geometry/angles.h"
#include "io/readers/scanners/scanner.h"

#define SECTION "XTekCT"

/* Lengths are in the file's unit, and angles in degrees. What it may leave out is NaN. */
typedef struct xtekct {
    frame_counts counts;
    double white_level, initial_angle, angular_step, millimetres_in_unit;
    double source_to_object, source_to_detector, pixel_width, pixel_height;
    double detector_offset_x, detector_offset_y;
    double object_offset, object_roll, object_tilt;
    double axis_at_top, axis_at_bottom; /* older files have these in place of the last three */
    double hardening[4];                /* the factors of p to p^4 */
} xtekct;

static astra_status read_settings(const ini_file *file, xtekct *x, astra_error *error) {
    const char *unit = ini_text(file, SECTION, "Units");
    x->millimetres_in_unit = *unit ? millimetres_in(unit) : 1;
    REQUIRE(x->millimetres_in_unit > 0, error, "%s: Units is \"%.40s\", which is no unit of length",
            file->path, unit);
    const ini_key keys[] = {
        {SECTION, x->counts.views_name = "Projections", &x->counts.views, COUNT},
        {SECTION, "DetectorPixelsY", &x->counts.rows, COUNT},
        {SECTION, "DetectorPixelsX", &x->counts.columns, COUNT},
        {SECTION, "WhiteLevel", &x->white_level, POSITIVE},
        {SECTION, "InitialAngle", &x->initial_angle},
        {SECTION, "AngularStep", &x->angular_step},
        {SECTION, "SrcToObject", &x->source_to_object, REQUIRED | POSITIVE},
        {SECTION, "SrcToDetector", &x->source_to_detector, REQUIRED | POSITIVE},
        {SECTION, "DetectorPixelSizeX", &x->pixel_width, REQUIRED | POSITIVE},
        {SECTION, "DetectorPixelSizeY", &x->pixel_height, REQUIRED | POSITIVE},
        {SECTION, "DetectorOffsetX", &x->detector_offset_x},
        {SECTION, "DetectorOffsetY", &x->detector_offset_y},
        {SECTION, "ObjectOffsetX", &x->object_offset},
        {SECTION, "ObjectRoll", &x->object_roll},
        {SECTION, "ObjectTilt", &x->object_tilt},
        {SECTION, "CentreOfRotationTop", &x->axis_at_top},
        {SECTION, "CentreOfRotationBottom", &x->axis_at_bottom},
        {SECTION, "CoefX1", &x->hardening[0]},
        {SECTION, "CoefX2", &x->hardening[1]},
        {SECTION, "CoefX3", &x->hardening[2]},
        {SECTION, "CoefX4", &x->hardening[3]},
        {0}};
    return ini_numbers(file, keys, error);
}

/* Only a folder below the file's own is looked in. */
static file_path named_folder(const ini_file *file) {
    const char *name = ini_text(file, SECTION, "InputFolderName");
    file_path folder = file_in(home_of(file->path).text, strstr(name, "..") ? "" : name);
    for (char *slash = folder.text + strlen(home_of(file->path).text);
         (slash = strchr(slash, '\\'));)
        *slash = '/';
    return folder;
}

/* A second reconstruction's settings have a Name of their own. */
static astra_status find_frames(scan_file *scan, const ini_file *file, frame_counts counts,
                                name_list *frames, astra_error *error) {
    const char *separator = ini_text(file, SECTION, "InputSeparator");
    bool has_separator = false; /* which may be empty */
    for (int64_t i = 0; i < file->count; ++i)
        has_separator |= strcasecmp(file->entries[i].name, "InputSeparator") == 0;
    const file_path folders[] = {named_folder(file), home_of(scan->path)};
    file_path stems[2] = {{""}, stem_of_file(scan->path)};
    text_format(stems[0].text, PATH_MAX, "%s", ini_text(file, SECTION, "Name"));
    for (int i = 0; i < 2; ++i)
        text_append(stems[i].text, PATH_MAX, "%s", has_separator ? separator : "_");
    for (int i = 0; i < 4; ++i)
        TRY(find_numbered_frames(folders[i / 2].text, stems[i % 2].text, frames, error));
    text_append(stems[0].text, PATH_MAX, "0001.tif");
    return count_frames(scan, counts, frames, stems[0].text, error);
}

static pose pose_of(const xtekct *x) {
    const double top = or_else(x->axis_at_top, 0), bottom = or_else(x->axis_at_bottom, 0);
    const double offset = or_else(x->object_offset,
                                  (top + bottom) / 2 * x->source_to_object / x->source_to_detector),
                 roll = or_else(x->object_roll * DEGREE,
                                atan2(bottom - top, x->counts.rows * x->pixel_height)),
                 tilt = or_else(x->object_tilt * DEGREE, 0), unit = x->millimetres_in_unit;
    return (pose){.kind = ASTRA_GEOMETRY_CONE,
                  .detector = vec3_scale(unit, (vec3){-or_else(x->detector_offset_x, 0),
                                                      x->source_to_detector,
                                                      or_else(x->detector_offset_y, 0)}),
                  .per_column = {-unit * x->pixel_width, 0, 0},
                  .per_row = {0, 0, -unit * x->pixel_height},
                  .axis_point = {-unit * offset, unit * x->source_to_object, 0},
                  .axis = {sin(roll), sin(tilt) * cos(roll), cos(tilt) * cos(roll)}};
}

static void tell_of_hardening(const scan_file *scan, const xtekct *x) {
    const double *a = x->hardening;
    if (fabs(a[1]) + fabs(a[2]) + fabs(a[3]) > 0 && isnan(scan->settings->beam_hardening[0]))
        NOTE(scan->observer,
             "the file's beam hardening is not applied; for its polynomial, give --beam-hardening "
             "%g,%g,%g,%g",
             a[0], a[1], a[2], a[3]);
}

static astra_status open_scan(scan_file *scan, const name_list *files, astra_error *error) {
    SCOPED(ini_release) ini_file file = {0};
    SCOPED(names_release) name_list frames = {0};
    xtekct x;
    TRY(ini_read(scan->path, &file, error));
    TRY(read_settings(&file, &x, error));
    TRY(check_distances(scan, x.source_to_object, "SrcToObject", x.source_to_detector,
                        "SrcToDetector", error));
    TRY(find_frames(scan, &file, x.counts, &frames, error));
    TRY(add_frames(scan, &frames, error));
    scan->stacks[STACK_FLATS].constant = x.white_level;
    if (!isnan(x.angular_step))
        TRY(set_even_angles(scan, or_else(x.initial_angle, 0), x.angular_step, NULL,
                            "InitialAngle and AngularStep", error));
    tell_of_hardening(scan, &x);
    return take_pose(scan, pose_of(&x), error);
}

static bool probe(const char *path) {
    return has_suffix(path, ".xtekct");
}

const scan_reader NIKON_READER = {
    {"Nikon"}, ".xtekct", probe, open_scan, .stands_for_folder = probe};
