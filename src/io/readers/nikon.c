/* A Nikon scanner's .xtekct file, with its frames beside it or in the folder that it names.
 *
 * Seen from the source, the frames start at the top right. That, and the signs of the angles, of
 * the detector's offset, and of the axis' offset, roll and tilt, are as CIL's NikonDataReader takes
 * them. */
#include "geometry/angles.h"
#include "io/readers/readers.h"
#include "io/readers/xtekct.h"
#include "io/text/text.h"
#include "io/tiff/tiff.h"

/* NAME_0001.tif and so on; the folder also holds flats, previews and logs. */
static bool is_frame(const char *name, const char *stem, const char *separator) {
    if (strncmp(name, stem, strlen(stem)) != 0 ||
        strncmp(name + strlen(stem), separator, strlen(separator)) != 0)
        return false;
    const char *number = name + strlen(stem) + strlen(separator),
               *end = number + strspn(number, "0123456789");
    return end > number && end == strrchr(name, '.') && has_tiff_suffix(name);
}

static astra_status list_frames(const char *folder, const char *stem, const char *separator,
                                name_list *frames, astra_error *error) {
    SCOPED(names_release) name_list names = {0};
    if (is_folder(folder))
        TRY(names_in_folder(folder, &names, error));
    for (int64_t i = 0; i < names.count; ++i) {
        char path[PATH_MAX];
        text_format(path, sizeof path, "%s/%s", folder, names.names[i]);
        if (is_frame(names.names[i], stem, separator))
            TRY(names_add(frames, path, error));
    }
    return ASTRA_OK;
}

/* A second reconstruction's settings have a Name of their own, and Windows' paths do not travel. */
static astra_status find_frames(const scan_file *scan, const xtekct *x, name_list *frames,
                                astra_error *error) {
    char own_stem[XTEKCT_NAME_SIZE], folder[PATH_MAX];
    text_format(own_stem, sizeof own_stem, "%.*s",
                (int)(strlen(base_name(scan->path)) - strlen(".xtekct")), base_name(scan->path));
    const char *folders[] = {x->folder, ""}, *stems[] = {x->name, own_stem};
    for (int i = 0; i < 4 && frames->count == 0; ++i) {
        text_format(folder, sizeof folder, "%.*s%s", folder_length(scan->path), scan->path,
                    folders[i / 2][0] ? folders[i / 2] : ".");
        for (char *slash = folder + folder_length(scan->path); (slash = strchr(slash, '\\'));)
            *slash = '/';
        TRY(list_frames(folder, stems[i % 2], x->separator, frames, error));
    }
    return ASTRA_OK;
}

static astra_status add_frames(scan_file *scan, const xtekct *x, name_list *frames,
                               astra_error *error) {
    REQUIRE(x->views <= MOST_FRAMES && fmax(x->rows, x->columns) <= MOST_PIXELS_ACROSS, error,
            "%s has %.0f frames of %.0f x %.0f; the limits are %d frames, and %d pixels a side",
            scan->path, x->views, x->rows, x->columns, MOST_FRAMES, MOST_PIXELS_ACROSS);
    scan->views = (int64_t)x->views;
    scan->rows = (int64_t)x->rows;
    scan->columns = (int64_t)x->columns;
    if (frames->count == 0) {
        error_set(&scan->lack, ASTRA_BAD_INPUT,
                  "%s: its %.0f frames, %s%s0001.tif and so on, are not there; put them beside it",
                  scan->path, x->views, x->name, x->separator);
        return ASTRA_OK;
    }
    /* The scanner may add a last frame, back at the first angle. */
    REQUIRE(frames->count == scan->views || frames->count == scan->views + 1, error,
            "%s has Projections=%.0f, but there are %" PRId64 " frames; copy them all", scan->path,
            x->views, frames->count);
    return add_image_views(scan, &TIFF_READER, &(name_list){frames->names, scan->views}, error);
}

static pose pose_of(const xtekct *x) {
    const double top = or_else(x->axis_at_top, 0), bottom = or_else(x->axis_at_bottom, 0);
    const double offset = or_else(x->object_offset,
                                  (top + bottom) / 2 * x->source_to_object / x->source_to_detector),
                 roll = or_else(x->object_roll * DEGREE,
                                atan2(bottom - top, x->rows * x->pixel_height)),
                 tilt = or_else(x->object_tilt * DEGREE, 0);
    return (pose){.kind = ASTRA_GEOMETRY_CONE,
                  .detector = {-or_else(x->detector_offset_x, 0), x->source_to_detector,
                               or_else(x->detector_offset_y, 0)},
                  .per_column = {-x->pixel_width, 0, 0},
                  .per_row = {0, 0, -x->pixel_height},
                  .axis_point = {-offset, x->source_to_object, 0},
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
    REQUIRE(files->count == 1, error, "%s is a whole scan, and %s another; give one",
            files->names[0], files->names[1]);
    xtekct x;
    TRY(xtekct_read(scan->path, &x, error));
    SCOPED(names_release) name_list frames = {0};
    TRY(find_frames(scan, &x, &frames, error));
    TRY(add_frames(scan, &x, &frames, error));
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

const scan_reader NIKON_READER = {{"Nikon"}, ".xtekct", probe, open_scan};
