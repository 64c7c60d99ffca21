/* Data Exchange, as APS, the ALS, Elettra and we write it. */
#include "base/text/choice.h"
#include "base/text/number.h"
#include "base/text/units.h"
#include "geometry/angles.h"
#include "io/frames/stream.h"
#include "io/readers/hdf5/h5_layout.h"
#include "io/text/text.h"

#include <stdlib.h>
#include <strings.h>

#define ACQUISITION "/process/acquisition"
#define ROTATION ACQUISITION "/rotation"
#define INSTRUMENT "/measurement/instrument"

static bool is_at(hid_t file, const char *group) {
    static const char name[] = "/exchange";
    const char *number = group + strlen(name);
    return strncmp(group, name, strlen(name)) == 0 && !number[strspn(number, "_0123456789")] &&
           (h5_has_link(file, path_in(group, "/data").text) || !*number);
}

static astra_status locate(scan_file *scan, astra_error *error) {
    const char *group = scan->entry.text;
    scan->views_path = path_in(group, "/data");
    scan->angles_path = path_in(group, "/theta");
    if (h5_has_link(scan->h5, path_in(group, "/image_key").text) &&
        !h5_has_link(scan->h5, path_in(group, "/data_white").text))
        scan->keys_path = path_in(group, "/image_key");
    return ASTRA_OK;
}

/* One frame of zeros stands for frames that were not taken. */
static astra_status drop_placeholder(scan_file *scan, scan_stack stack, const char *constant,
                                     astra_error *error) {
    frame_stack *fields = &scan->stacks[stack];
    if (fields->count > 1 || flag_for(scan, stack))
        return ASTRA_OK;
    OWNED(free) float *line = NULL;
    ALLOCATE(line, scan->columns, error);
    const row_choice rows[] = {{0, 1, 1}, {scan->rows / 2, 1, 1}, {scan->rows - 1, 1, 1}};
    bool is_zero = true;
    for (int i = 0; i < COUNT_OF(rows); ++i) {
        TRY(stack_read(fields, rows[i], (astra_range){0, scan->columns}, 1, line, NULL, error));
        for (int64_t c = 0; c < scan->columns; ++c)
            is_zero &= line[c] == 0;
    }
    if (is_zero) {
        const double value = h5_measure(scan->h5, constant).value;
        fields->count = 0;
        fields->constant = value > 0 || stack == STACK_DARKS ? or_else(value, 0) : NAN;
    }
    return ASTRA_OK;
}

/* The camera logs every frame that it saved: where it went, and its running number. That times the
 * flats, and gives each view's step, which shows the views that were dropped. */
static bool follow_log(scan_file *scan, const name_list *places, const stored_values *ids,
                       double *steps) {
    frame_stack *flats = &scan->stacks[STACK_FLATS];
    int64_t views = 0, whites = 0;
    for (int64_t i = 0; i < places->count; ++i) {
        views += strcmp(places->names[i], scan->views_path.text) == 0;
        whites += has_suffix(places->names[i], "/data_white");
    }
    if (views != scan->views)
        return false;
    bool are_rising = ids->count == places->count;
    for (int64_t i = 0, view = 0, flat = 0, first = -1; i < places->count; ++i) {
        if (whites == flats->count && has_suffix(places->names[i], "/data_white"))
            flats->frames[flat++].time = view;
        if (strcmp(places->names[i], scan->views_path.text) != 0)
            continue;
        first = first < 0 ? i : first;
        steps[view] = are_rising ? ids->values[i] - ids->values[first] : 0;
        are_rising &= i - first == view && (view == 0 || steps[view] > steps[view - 1]);
        ++view;
    }
    return are_rising;
}

static double read_degrees(const scan_file *scan, const char *path) {
    const measure found = h5_measure(scan->h5, path);
    return strncasecmp(found.unit, "rad", 3) == 0 ? found.value / DEGREE : found.value;
}

/* `steps` is NULL where the log does not give them. */
static astra_status take_recorded_angles(scan_file *scan, const double *steps, astra_error *error) {
    const bool is_short = h5_has_link(scan->h5, ROTATION "/step");
    const double start =
                     read_degrees(scan, is_short ? ROTATION "/start" : ROTATION "/rotation_start"),
                 step = read_degrees(scan, is_short ? ROTATION "/step" : ROTATION "/rotation_step"),
                 planned = h5_measure(scan->h5, ROTATION "/num_angles").value;
    if (h5_has_link(scan->h5, scan->angles_path.text) || isnan(start + step))
        return ASTRA_OK;
    const double taken = steps ? steps[scan->views - 1] + 1 : (double)scan->views;
    if (!(steps ? taken > planned : fabs(taken - planned) > 0))
        return set_even_angles(scan, start, step, steps,
                               is_short ? ROTATION "/start and step"
                                        : ROTATION "/rotation_start and rotation_step",
                               error);
    text_format(scan->angles.source, sizeof scan->angles.source,
                ", and the start (%g) and step (%g) in " ROTATION " are for %g views", start, step,
                planned);
    return ASTRA_OK;
}

static astra_status read_log(scan_file *scan, astra_error *error) {
    SCOPED(names_release) name_list places = {0};
    SCOPED(values_release) stored_values ids = {0};
    OWNED(free) double *steps = NULL;
    ALLOCATE(steps, scan->views, error);
    TRY(h5_texts(scan->h5, "/defaults/HDF5FrameLocation", &places, error));
    bool has_ids = false;
    TRY(answer_of(h5_read_values(scan->h5, scan->path, "/defaults/NDArrayUniqueId", &ids, NULL),
                  &has_ids, error));
    ids.count = has_ids ? ids.count : 0;
    return take_recorded_angles(scan, follow_log(scan, &places, &ids, steps) ? steps : NULL, error);
}

/* The ALS takes a set of flats every `i0cycle` views and at the end, or for 0 at both ends. */
static void time_als_flats(scan_file *scan) {
    const double cycle = h5_measure(scan->h5, ACQUISITION "/flat_fields/i0cycle").value,
                 each = h5_measure(scan->h5, ACQUISITION "/flat_fields/num_flat_fields").value;
    frame_stack *flats = &scan->stacks[STACK_FLATS];
    const double period = cycle > 0 ? cycle : (double)scan->views;
    const bool fits = cycle >= 0 && period >= 1 && each >= 1 &&
                      each * (ceil((double)(scan->views - 1) / period) + 1) == (double)flats->count;
    for (int64_t i = 0; i < flats->count && fits; ++i)
        flats->frames[i].time = (int64_t)fmin(floor((double)i / each) * period, TIME_AFTER_ALL);
}

static void read_flat_gain(scan_file *scan) {
    static const char path[] = ACQUISITION "/flat_fields/different_flat_exposure";
    char word[16];
    h5_text(scan->h5, path, word, sizeof word);
    const double gain = h5_measure(scan->h5, INSTRUMENT "/detector/exposure_time").value /
                        h5_measure(scan->h5, ACQUISITION "/flat_fields/flat_exposure_time").value;
    const bool differs = strcasecmp(word, "different") == 0 || strcasecmp(word, "true") == 0 ||
                         strcasecmp(word, "yes") == 0 || h5_measure(scan->h5, path).value == 1;
    scan->flat_gain = differs && gain > 0 && isfinite(gain) ? gain : 1;
}

/* Objectives are often named, as "5x". */
static double read_magnification(const scan_file *scan) {
    static const char path[] = INSTRUMENT "/detection_system/objective/magnification";
    char name[32], *end = NULL;
    h5_text(scan->h5, path, name, sizeof name);
    const double named = number_read(name, &end);
    end += strspn(end, " ");
    return strcasecmp(end, "x") == 0 || strcmp(end, "\u00d7") == 0
               ? named
               : h5_measure(scan->h5, path).value;
}

static void read_preprocessing(scan_file *scan) {
    char word[8];
    h5_text(scan->h5, CENTER_PATH "@settled", word, sizeof word);
    scan->is_center_resolved = strcmp(word, "true") == 0;
    scan->was_padded = h5_measure(scan->h5, PREPROCESSING_PATH "/pad").value > 1;
    scan->was_checked = h5_has_link(scan->h5, "/preprocessing/applied");
    scan->was_retrieved = h5_has_link(scan->h5, PREPROCESSING_PATH "/paganin");
    scan->was_linearised = h5_has_link(scan->h5, PREPROCESSING_PATH "/beam_hardening");
}

static void read_instrument(scan_file *scan) {
    static const char *const AT_SAMPLE[] = {PIXEL_SIZE_PATH, INSTRUMENT "/objective/resolution",
                                            INSTRUMENT "/detector/actual_pixel_size_x", NULL},
                             *const ON_CAMERA[] = {INSTRUMENT "/detector/pixel_size", NULL};
    const bool is_als =
        h5_has_link(scan->h5, ACQUISITION "/flat_fields/i0cycle") ||
        h5_has_link(scan->h5, INSTRUMENT "/camera_motor_stack/setup/camera_distance");
    const measure binned = h5_measure(scan->h5, PIXEL_SIZE_PATH);
    if (strcmp(binned.unit, "pixels") == 0 && binned.value > 0)
        scan->bare_pixel = binned.value;
    else
        take_pixel_size(scan, "", AT_SAMPLE, "");
    if (isnan(scan->setup.pixel_size) && !h5_has_link(scan->h5, PIXEL_SIZE_PATH)) {
        const double optics = read_magnification(scan);
        take_pixel_size(scan, "", ON_CAMERA, is_als ? "mm" : "");
        scan->setup.pixel_size /= !is_als && optics > 0 ? optics : 1;
        if (!is_als && !(optics > 0) && scan->setup.pixel_size > 0 &&
            isnan(scan->settings->setup.pixel_size))
            NOTE(scan->observer, "the pixel size is the camera's own, as the file records no "
                                 "optics; if there are some, give --pixel-size");
    }
    scan->energy = read_energy(scan, ENERGY_PATH, is_als ? "eV" : "");
    static const char *const DISTANCES[][2] = {
        {INSTRUMENT "/camera_motor_stack/setup/camera_distance", "mm"},
        {INSTRUMENT "/sample_motor_stack/detector_distance", "mm"},
        {INSTRUMENT "/sample/detector_distance", "mm"},
        {"/measurement/sample/detector_distance", "mm"},
        {PROPAGATION_PATH, ""}};
    for (int i = 0; i < COUNT_OF(DISTANCES); ++i)
        scan->propagation_distance = or_else(scan->propagation_distance,
                                             h5_length(scan->h5, DISTANCES[i][0], DISTANCES[i][1]));
}

/* APS gives a pitch whatever the scan's type. One that is missing still makes no orbit. */
static void read_helix(scan_file *scan) {
    char type[16];
    h5_text(scan->h5, ACQUISITION "/scan_type", type, sizeof type);
    if (strcasecmp(type, "helical") == 0)
        scan->climb = fabs(
            or_else(h5_measure(scan->h5, ACQUISITION "/pixels_y_per_360_deg").value, INFINITY));
}

static astra_status read_geometry_number(scan_file *scan, const setup_number *number,
                                         astra_error *error) {
    const h5_path path = path_in(GEOMETRY_PATH "/", number->name);
    const measure found = h5_measure(scan->h5, path.text);
    const bool is_bare = strcmp(found.unit, "pixels") == 0 && isnan(scan->setup.pixel_size);
    const double scale = !is_length(number) ? strcmp(found.unit, number->unit) == 0
                         : is_bare          ? 1
                                            : millimetres_in(found.unit);
    astra_setup flags = scan->settings->setup;
    double *value = number_in(&scan->setup, number);
    *value = scale > 0 ? found.value * scale : NAN;
    REQUIRE(!isnan(*value) || !isnan(*number_in(&flags, number)) ||
                !h5_has_link(scan->h5, path.text),
            error, "%s: %s is not one number with units of \"%s\"; give %s", scan->path, path.text,
            number->unit, number->flag);
    return ASTRA_OK;
}

static astra_status read_geometry(scan_file *scan, astra_error *error) {
    char name[32];
    h5_text(scan->h5, GEOMETRY_PATH "@geometry", name, sizeof name);
    if (!*name)
        return ASTRA_OK;
    int kind = 0;
    const bool is_known = choice_find(GEOMETRY_NAMES, name, &kind);
    if (is_known)
        scan->setup.geometry = (astra_geometry_kind)kind;
    REQUIRE(is_known || scan->settings->setup.geometry != ASTRA_GEOMETRY_AUTO, error,
            "%s: " GEOMETRY_PATH " names the unknown geometry \"%s\"; give --geometry", scan->path,
            name);
    h5_text(scan->h5, GEOMETRY_PATH "@orientation", name, sizeof name);
    scan->knows_orientation = *name && strcmp(name, "assumed") != 0;
    for (const setup_number *number = SETUP_NUMBERS; number->flag; ++number)
        TRY(read_geometry_number(scan, number, error));
    if (scan->settings->setup.vectors)
        return ASTRA_OK;
    stored_values stored;
    const astra_status status = h5_read_values(scan->h5, scan->path, VECTORS_PATH, &stored, error);
    scan->vectors = (table){stored.count / max64(stored.width, 1), stored.width, stored.values};
    return status;
}

static astra_status complete(scan_file *scan, astra_error *error) {
    const char *group = scan->entry.text;
    TRY(add_own_fields(scan, STACK_FLATS, path_in(group, "/data_white_pre").text, 0, error));
    TRY(add_own_fields(scan, STACK_FLATS, path_in(group, "/data_white_post").text, TIME_AFTER_ALL,
                       error));
    if (scan->stacks[STACK_FLATS].count == 0)
        TRY(add_own_fields(scan, STACK_FLATS, path_in(group, "/data_white").text, TIME_UNKNOWN,
                           error));
    TRY(add_own_fields(scan, STACK_DARKS, path_in(group, "/data_dark").text, TIME_UNKNOWN, error));
    for (scan_stack stack = STACK_FLATS; stack < STACKS; ++stack)
        if (scan->stacks[stack].count > 0 || h5_has_link(scan->h5, ACQUISITION "/flat_fields"))
            TRY(drop_placeholder(scan, stack,
                                 stack == STACK_FLATS ? ACQUISITION "/flat_fields/flat_field_value"
                                                      : ACQUISITION "/dark_fields/dark_field_value",
                                 error));
    time_als_flats(scan);
    TRY(read_log(scan, error));
    read_flat_gain(scan);
    read_instrument(scan);
    read_helix(scan);
    read_preprocessing(scan);
    return read_geometry(scan, error);
}

const h5_layout EXCHANGE_LAYOUT = {"Data Exchange", is_at, locate, complete};
