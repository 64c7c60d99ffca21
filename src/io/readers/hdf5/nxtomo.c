/* NXtomo, as Diamond and the ESRF write it, and Diamond's DIAD. One data set holds all the frames,
 * and a key says what each is. */
#include "io/readers/hdf5/h5_layout.h"

#define DETECTOR "/instrument/detector"

/* The first of these that is in the entry, or else the first of all. The list ends with NULL. */
static h5_path first_of(const scan_file *scan, const char *const *paths) {
    for (const char *const *path = paths; *path; ++path)
        if (h5_has_link(scan->h5, path_in(scan->entry.text, *path).text))
            return path_in(scan->entry.text, *path);
    return path_in(scan->entry.text, *paths);
}

#define FIRST_OF(scan, ...) first_of(scan, (const char *const[]){__VA_ARGS__, NULL})

static double number_at(const scan_file *scan, const char *path) {
    return h5_measure(scan->h5, path_in(scan->entry.text, path).text).value;
}

static bool is_nxtomo(hid_t file, const char *group) {
    char as_set[16], as_attribute[16];
    h5_text(file, path_in(group, "/definition").text, as_set, sizeof as_set);
    h5_text(file, path_in(group, "@definition").text, as_attribute, sizeof as_attribute);
    return strcmp(as_set, "NXtomo") == 0 || strcmp(as_attribute, "NXtomo") == 0 ||
           h5_has_link(file, path_in(group, DETECTOR "/image_key").text);
}

static astra_status locate_nxtomo(scan_file *scan, astra_error *error) {
    scan->views_path = FIRST_OF(scan, DETECTOR "/data", "/data/data");
    scan->angles_path = FIRST_OF(scan, "/sample/rotation_angle", "/data/rotation_angle");
    h5_path parent = scan->entry;
    parent.text[max64(folder_length(parent.text) - 1, 0)] = '\0';
    /* Only the control key tells alignment frames from views. */
    const h5_path keys[] = {
        FIRST_OF(scan, DETECTOR "/image_key_control", DETECTOR "/image_key", "/data/image_key"),
        path_in(parent.text, "/instrument/image_key/image_key"),
        path_in(parent.text, "/flyScanDetector/image_key")};
    for (int i = COUNT_OF(keys) - 1; i >= 0; --i)
        scan->keys_path = h5_has_link(scan->h5, keys[i].text) ? keys[i] : scan->keys_path;
    return ASTRA_OK;
}

static astra_status read_flat_gain(scan_file *scan, const char *path, astra_error *error) {
    SCOPED(values_release) stored_values times = {0};
    const frame_stack *views = &scan->stacks[STACK_VIEWS], *flats = &scan->stacks[STACK_FLATS];
    bool is_read = false;
    TRY(answer_of(
        h5_read_values(scan->h5, scan->path, path_in(scan->entry.text, path).text, &times, NULL),
        &is_read, error));
    if (is_read && times.count == scan->keyed_frames && flats->count > 0) {
        const double gain = times.values[views->frames[views->count / 2].index] /
                            times.values[flats->frames[flats->count / 2].index];
        scan->flat_gain = gain > 0 && isfinite(gain) ? gain : 1;
    }
    return ASTRA_OK;
}

static bool is_mcstas(const scan_file *scan) {
    char name[16];
    h5_text(scan->h5, path_in(scan->entry.text, "@NeXus_Coordinate_System").text, name,
            sizeof name);
    return strcmp(name, "McStas") == 0;
}

/* A flip is a half turn of the detector about one of its own axes. In McStas' frame x runs across
 * it and y up it; in the ESRF's earlier frame, y and z do. */
static void read_flips(scan_file *scan) {
    const bool x = fabs(number_at(scan, DETECTOR "/transformations/rx")) == 180,
               y = fabs(number_at(scan, DETECTOR "/transformations/ry")) == 180,
               z = fabs(number_at(scan, DETECTOR "/transformations/rz")) == 180;
    scan->flip_rows =
        (is_mcstas(scan) ? x != z : y != x) || number_at(scan, DETECTOR "/y_flipped") == 1;
    scan->flip_columns =
        (is_mcstas(scan) ? y != z : z != x) || number_at(scan, DETECTOR "/x_flipped") == 1;
    scan->knows_orientation = scan->flip_rows || scan->flip_columns;
}

/* Only one value for each frame, or for each view, is a motion. The flats' are passed over, since
 * the stage takes the sample out of the beam for those. */
static astra_status read_motion(scan_file *scan, const char *path, stored_motion *motion,
                                astra_error *error) {
    stored_values *list = &motion->list;
    motion->source = path_in(scan->entry.text, path);
    bool is_read = false;
    TRY(answer_of(h5_read_values(scan->h5, scan->path, motion->source.text, list, NULL), &is_read,
                  error));
    const bool is_of_frames = is_read && list->count == scan->keyed_frames && list->count > 0;
    for (int64_t view = 0; view < scan->views && is_of_frames; ++view)
        list->values[view] = list->values[scan->stacks[STACK_VIEWS].frames[view].index];
    list->count = is_of_frames || (is_read && list->count == scan->views) ? scan->views : 0;
    return ASTRA_OK;
}

/* In McStas' frame z is along the beam, where motion does no harm. In the ESRF's earlier one it is
 * up, so a file that names no frame may have a helix there. */
static astra_status read_translations(scan_file *scan, astra_error *error) {
    TRY(read_motion(scan, "/sample/x_translation", &scan->motion[0], error));
    TRY(read_motion(scan, "/sample/y_translation", &scan->motion[1], error));
    return is_mcstas(scan) ? ASTRA_OK
                           : read_motion(scan, "/sample/z_translation", &scan->motion[2], error);
}

/* The ESRF counts it from the detector's middle, and others from its first column. An axis lies
 * near the middle, unless a full turn's views say otherwise. Zero stands for unknown. */
static double read_center(const scan_file *scan) {
    const double last = (double)(scan->columns - 1),
                 stored = or_else(number_at(scan, DETECTOR "/x_rotation_axis_pixel_position"),
                                  number_at(scan, DETECTOR "/estimated_cor_from_motor")),
                 center = stored < last / 4 ? last / 2 + stored : stored;
    return stored != 0 && center > 0 && center < last ? center : NAN;
}

static astra_status complete_nxtomo(scan_file *scan, astra_error *error) {
    static const char *const PIXELS[] = {"/sample/x_pixel_size", DETECTOR "/x_magnified_pixel_size",
                                         DETECTOR "/x_pixel_size", NULL};
    const char *entry = scan->entry.text;
    /* In a cone the sample's pixel has the magnification in it already. */
    const bool diverges = scan->settings->setup.geometry != ASTRA_GEOMETRY_AUTO &&
                          scan->settings->setup.geometry != ASTRA_GEOMETRY_PARALLEL;
    take_pixel_size(scan, entry, PIXELS + (diverges ? 2 : 0), "");
    const double aspect = h5_length(scan->h5, path_in(entry, DETECTOR "/y_pixel_size").text, "") /
                          h5_length(scan->h5, path_in(entry, DETECTOR "/x_pixel_size").text, "");
    REQUIRE(!(fabs(aspect - 1) > 0.005) || !isnan(scan->settings->setup.pixel_size) ||
                scan->settings->setup.vectors,
            error,
            "%s: the pixels are %.4g times as tall as they are wide; give --vectors, or "
            "--pixel-size to take them as square",
            scan->path, aspect);
    scan->setup.detector_distance =
        h5_length(scan->h5, path_in(entry, DETECTOR "/distance").text, "");
    scan->propagation_distance =
        or_else(h5_length(scan->h5, path_in(entry, "/sample/propagation_distance").text, ""),
                scan->setup.detector_distance);
    scan->energy = read_energy(scan,
                               FIRST_OF(scan, "/instrument/beam/incident_energy",
                                        "/beam/incident_energy", "/instrument/monochromator/energy")
                                   .text,
                               "");
    scan->setup.center = read_center(scan);
    TRY(read_flat_gain(scan, DETECTOR "/count_time", error));
    read_flips(scan);
    return read_translations(scan, error);
}

const h5_layout NXTOMO_LAYOUT = {"NXtomo", is_nxtomo, locate_nxtomo, complete_nxtomo};

#define DIAD_KEYS "/instrument/imaging/image_key"

static bool is_diad(hid_t file, const char *group) {
    return h5_has_link(file, path_in(group, DIAD_KEYS).text);
}

static astra_status locate_diad(scan_file *scan, astra_error *error) {
    scan->views_path = FIRST_OF(scan, "/imaging/data", "/instrument/imaging/data");
    scan->angles_path = FIRST_OF(scan, "/imaging_sum/gts_theta_value", "/imaging/gts_theta_value");
    scan->keys_path = path_in(scan->entry.text, DIAD_KEYS);
    return ASTRA_OK;
}

const h5_layout DIAD_LAYOUT = {"DIAD", is_diad, locate_diad};
