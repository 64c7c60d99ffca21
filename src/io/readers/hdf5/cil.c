/* The Core Imaging Library's NeXus. Its lengths have no unit, and are taken as mm. */
#include "io/readers/hdf5/h5_layout.h"

#define DATA "/data/data"

static bool is_at(hid_t file, const char *group) {
    char axis[16];
    h5_text(file, path_in(group, DATA "@dim0").text, axis, sizeof axis);
    return *axis;
}

static double number_at(const scan_file *scan, const char *path) {
    return h5_measure(scan->h5, path_in(scan->entry.text, path).text).value;
}

static bool text_has(const scan_file *scan, const char *path, const char *word) {
    char text[32];
    h5_text(scan->h5, path_in(scan->entry.text, path).text, text, sizeof text);
    return strcasestr(text, word);
}

static bool has_config(const scan_file *scan) {
    return h5_has_link(scan->h5, path_in(scan->entry.text, "/config/angles").text);
}

static astra_status locate(scan_file *scan, astra_error *error) {
    REQUIRE(!text_has(scan, DATA "@data_type", "ImageData"), error,
            "%s: this is a volume from CIL; give its AcquisitionData", scan->path);
    scan->views_path = path_in(scan->entry.text, DATA);
    scan->angles_path =
        path_in(scan->entry.text, has_config(scan) ? "/config/angles" : "/data/rotation_angle");
    scan->angles.usual_unit = has_config(scan) ? ASTRA_ANGLES_DEGREES : ASTRA_ANGLES_RADIANS;
    return ASTRA_OK;
}

static vec3 vector_at(const scan_file *scan, const char *path, vec3 usual) {
    double v[3];
    h5_triple(scan->h5, path_in(path_in(scan->entry.text, "/config").text, path).text, v);
    return isnan(v[0]) ? usual : vec3_of(v[0], v[1], v[2]);
}

/* CIL's angle turns the sample about the axis, and ours turns the scanner. */
static astra_status read_config(scan_file *scan, astra_geometry_kind kind, double pixel,
                                astra_error *error) {
    const vec3 x = {1, 0, 0}, y = {0, 1, 0}, z = {0, 0, 1}, zero = {0};
    const double height =
        scan->rows > 1 ? or_else(number_at(scan, DATA "@pixel_size_v"), pixel) : pixel;
    const pose scanner = {kind,
                          kind == ASTRA_GEOMETRY_PARALLEL
                              ? vector_at(scan, "/ray/direction", y)
                              : vector_at(scan, "/source/position", zero),
                          vector_at(scan, "/detector/position", zero),
                          vec3_scale(text_has(scan, DATA "@panel_origin", "right") ? -pixel : pixel,
                                     vec3_unit(vector_at(scan, "/detector/direction_x", x))),
                          vec3_scale(text_has(scan, DATA "@panel_origin", "top") ? -height : height,
                                     vec3_unit(vector_at(scan, "/detector/direction_y", z))),
                          vector_at(scan, "/rotation_axis/position", zero),
                          vector_at(scan, "/rotation_axis/direction", z)};
    scan->angles.sign = -1;
    scan->angles.start = or_else(number_at(scan, "/config/angles@initial_angle"), 0);
    return take_pose(scan, scanner, error);
}

static astra_status complete(scan_file *scan, astra_error *error) {
    /* Saved as integers, a value is scale * true + offset. */
    const double scale = number_at(scan, DATA "@scale");
    frame_store *store = scan->stacks[STACK_VIEWS].frames[0].store;
    if (scale > 0) {
        store->gain = 1 / scale;
        store->shift = -or_else(number_at(scan, DATA "@offset"), 0) / scale;
    }
    const bool diverges =
        text_has(scan, DATA "@geom_type", "cone") ||
        h5_has_link(scan->h5, path_in(scan->entry.text, "/config/source/position").text);
    const bool is_2d = store->sizes[0] == 1 && store->axes.row == 0;
    const astra_geometry_kind kind = !diverges ? ASTRA_GEOMETRY_PARALLEL
                                     : is_2d   ? ASTRA_GEOMETRY_FAN
                                               : ASTRA_GEOMETRY_CONE;
    const double pixel =
        h5_length(scan->h5, path_in(scan->entry.text, DATA "@pixel_size_h").text, "mm");
    if (has_config(scan))
        return read_config(scan, kind, or_else(pixel, 1), error);
    scan->setup.geometry = kind;
    scan->setup.pixel_size = pixel;
    scan->setup.source_distance = number_at(scan, DATA "@dist_source_center");
    scan->setup.detector_distance = number_at(scan, DATA "@dist_center_detector");
    return ASTRA_OK;
}

static int64_t count_channels(hid_t file, const char *group) {
    return h5_count_channels(file, path_in(group, DATA).text);
}

const h5_layout CIL_LAYOUT = {"CIL NeXus", is_at, locate, complete, count_channels};
