/* How far each view has drifted: from --shifts, or as the file records the stage's motion. */
#include "base/text/units.h"
#include "scan/scan.h"

#define SHIFT_NAMES(axis)                                                                          \
    axis, "d" axis, "s" axis, "t" axis, "delta" axis, axis "shift", "shift" axis, axis "offset"

#define WRONG_SHAPE                                                                                \
    "%s has %" PRId64 " lines of %" PRId64 " numbers; each of the %" PRId64                        \
    " views needs a line with its shift in columns and in rows"

/* In pixels. Less is the noise of a stage's encoder, and not worth the blur of interpolating. */
static const double LEAST_MOTION = 0.1;

/* A stage that climbs by more rows, and by this share of them, is scanning a helix. */
static const double MOST_DRIFT = 8, MOST_DRIFT_SHARE = 0.1;

/* The columns of the shifts across and up; -1 for one that the table does not have. */
static astra_status choose_columns(const open_scan *scan, table *shifts, int64_t columns[2],
                                   astra_error *error) {
    static const char *const UP[] = {SHIFT_NAMES("y"),
                                     SHIFT_NAMES("z"),
                                     SHIFT_NAMES("v"),
                                     SHIFT_NAMES("row"),
                                     "rows",
                                     "vertical",
                                     NULL},
                             *const ACROSS[] = {SHIFT_NAMES("x"),   SHIFT_NAMES("u"),
                                                SHIFT_NAMES("col"), "cols",
                                                "column",           "columns",
                                                "horizontal",       NULL},
                             *const OTHERS[] = {"angle", "theta", "time", NULL},
                             *const LENGTHS[] = {"nm", "um", "mm", "m", "micron", "microns", NULL};
    const char *path = scan->request->shifts;
    columns[0] = table_find_column(shifts, ACROSS);
    columns[1] = table_find_column(shifts, UP);
    const bool names_both = has_word(shifts->heading, ACROSS) && has_word(shifts->heading, UP),
               has_other =
                   table_find_numbers(shifts) >= 0 || table_find_column(shifts, OTHERS) >= 0;
    REQUIRE(!(names_both || columns[0] != columns[1]) || !has_word(shifts->heading, LENGTHS), error,
            "%s is headed \"%.60s\", but shifts are in stored pixels; divide them by the pixel "
            "size, and take the unit out of the heading",
            path, shifts->heading);
    const int64_t named = columns[0] == columns[1] ? 0 : (columns[0] >= 0) + (columns[1] >= 0);
    if (named == 2 || (named == 1 && shifts->columns == 1 + has_other))
        return table_sort_by_numbers(shifts, error);
    REQUIRE(named == 0 && !(has_other && shifts->columns == 2), error,
            "%s is headed \"%.60s\", which does not say what each column is; head the shift in "
            "columns dx, and that in rows dy",
            path, shifts->heading);
    table_drop_running_numbers(shifts, 2);
    REQUIRE(shifts->columns == 2, error, WRONG_SHAPE, path, shifts->rows, shifts->columns,
            scan->file.views);
    /* Rows come first in the shifts of scikit-image and SciPy, and a title may say so. */
    columns[0] = names_both && find_word(shifts->heading, UP) < find_word(shifts->heading, ACROSS);
    columns[1] = !columns[0];
    return ASTRA_OK;
}

astra_status scan_read_shifts(open_scan *scan, astra_error *error) {
    SCOPED(table_release) table shifts = {0};
    const char *path = scan->request->shifts;
    const scan_file *file = &scan->file;
    int64_t columns[2] = {0, 1};
    TRY(read_earlier_shifts(path, &shifts, error));
    if (shifts.rows == 0) {
        TRY(table_read(path, &shifts, error));
        TRY(choose_columns(scan, &shifts, columns, error));
        TRY(table_follow_files(&shifts, path, file->view_files, error));
    }
    REQUIRE(shifts.rows == file->views, error, WRONG_SHAPE, path, shifts.rows, shifts.columns,
            file->views);
    if (columns[1] >= 0 && columns[1] < columns[0])
        NOTE(scan->observer, "%s has the shift in rows first, as its heading says", path);
    ALLOCATE(scan->shifts, 2 * file->views, error);
    for (int64_t i = 0; i < 2 * file->views; ++i) {
        const int64_t column = columns[i % 2];
        scan->shifts[i] = column < 0 ? 0 : shifts.values[i / 2 * shifts.columns + column];
        REQUIRE(fabs(scan->shifts[i]) <= (double)(i % 2 ? file->rows : file->columns), error,
                "%s: view %" PRId64 " has a shift of %g, which is no place on the detector", path,
                i / 2, scan->shifts[i]);
    }
    return ASTRA_OK;
}

/* The travel of a stage along one axis, over the views in use, in its own unit. */
typedef struct travel {
    double mean, range, farthest; /* the last from the mean */
} travel;

static travel travel_of(const stored_values *list, const frame_stack *views) {
    double low = INFINITY, high = -INFINITY, mean = 0;
    for (int64_t view = 0; view < views->count && list->count > 0; ++view) {
        const double place = list->values[views->frames[view].time];
        low = fmin(low, place);
        high = fmax(high, place);
        mean += place / (double)views->count;
    }
    return high > low && isfinite(mean) ? (travel){mean, high - low, fmax(high - mean, mean - low)}
                                        : (travel){0};
}

/* Stored pixels in one unit of a stage; NaN where that is not known. */
static double pixels_per_unit(const open_scan *scan, const char *unit) {
    const double pixel = scan->acquisition.setup.pixel_size,
                 magnification = acquisition_magnification(&scan->acquisition);
    return strncmp(unit, "pixel", 5) == 0 ? 1
           : millimetres_in(unit) > 0     ? millimetres_in(unit) * magnification / pixel
                                          : NAN;
}

/* Makes room for the heights, and gives the length that a row spans at the axis. */
static astra_status begin_helix(open_scan *scan, const char *source, double *row,
                                astra_error *error) {
    acquisition_geometry *a = &scan->acquisition;
    REQUIRE(!a->heights && a->setup.geometry != ASTRA_GEOMETRY_FAN &&
                or_else(a->setup.lamino_angle, 0) == 0,
            error,
            "%s: by %s the sample travels far, on a path that is no helix in a parallel beam or a "
            "cone; give --vectors and a solver, or --no-translations if it did not move",
            scan->file.path, source);
    *row = or_else(a->setup.pixel_size, a->bare_pixel) / acquisition_magnification(a);
    ALLOCATE(a->heights, a->views, error);
    scan->cures |= cure_bit(ASTRA_CURE_TRANSLATIONS);
    NOTE(scan->observer, "the scan is a helix, as %s says; --no-translations turns that off",
         source);
    return ASTRA_OK;
}

/* As the sample rises, the views sink along it. z counts from the middle of all the stored views,
 * so that the volumes of some of them line up. */
static astra_status take_helix(open_scan *scan, const stored_motion *motion, double scale,
                               astra_error *error) {
    const frame_stack *views = &scan->file.stacks[STACK_VIEWS];
    double row = 0, mean = 0;
    for (int64_t stored = 0; stored < motion->list.count; ++stored)
        mean += or_else(motion->list.values[stored], 0) / (double)motion->list.count;
    TRY(begin_helix(scan, motion->source.text, &row, error));
    for (int64_t view = 0; view < views->count; ++view)
        scan->acquisition.heights[view] =
            row * scale * (mean - motion->list.values[views->frames[view].time]);
    return ASTRA_OK;
}

/* The scan check finds its sign. */
static astra_status take_pitch(open_scan *scan, astra_error *error) {
    const acquisition_geometry *a = &scan->acquisition;
    double row = 0;
    REQUIRE(isfinite(scan->file.climb), error,
            "%s: its scan type is a helix, but it gives no pitch; give --vectors, or "
            "--no-translations if the sample did not move",
            scan->file.path);
    TRY(begin_helix(scan, "its scan type", &row, error));
    const frame_stack *views = &scan->file.stacks[STACK_VIEWS];
    const double first = (double)views->frames[0].time,
                 last = (double)views->frames[a->views - 1].time,
                 step = (a->angles[a->views - 1] - a->angles[0]) / fmax(last - first, 1),
                 middle = a->angles[0] + step * ((double)(scan->file.views - 1) / 2 - first);
    for (int64_t view = 0; view < a->views; ++view)
        a->heights[view] = row * scan->file.climb * (a->angles[view] - middle) / (2 * M_PI);
    return ASTRA_OK;
}

/* The stage's axes are the laboratory's, so a flipped detector sees them the other way round. */
static astra_status take_motion(open_scan *scan, int axis, astra_error *error) {
    const stored_motion *motion = &scan->file.motion[axis];
    const frame_stack *views = &scan->file.stacks[STACK_VIEWS];
    const travel moved = travel_of(&motion->list, views);
    const double scale = pixels_per_unit(scan, motion->list.unit);
    if (moved.range > 0 && isnan(scale))
        WARN(scan->observer,
             "%s varies by %g, but is not applied, as its unit or the pixel's size is not known; "
             "give --pixel-size, or --shifts",
             motion->source.text, moved.range);
    if (!(moved.farthest * scale >= LEAST_MOTION))
        return ASTRA_OK;
    const bool is_of_stage = scan->file.motion_kind == MOTION_OF_STAGE;
    if (axis > 0 && is_of_stage &&
        moved.range * scale > fmax(MOST_DRIFT, MOST_DRIFT_SHARE * (double)scan->file.rows))
        return take_helix(scan, motion, scale, error);
    if (axis > 1)
        return ASTRA_OK;
    REQUIRE(moved.farthest * scale < (double)scan->file.columns / 2, error,
            "%s: by %s the sample leaves the view; choose the views of one position with --views",
            scan->file.path, motion->source.text);
    if (!scan->shifts)
        ALLOCATE(scan->shifts, 2 * views->count, error);
    const double sign =
        is_of_stage && (axis ? scan->acquisition.up : scan->acquisition.across).is_flipped ? -1 : 1;
    /* A stage's zero is arbitrary. Shifts in frames lead to where the file puts the axis. */
    const double zero = is_of_stage ? moved.mean : 0;
    for (int64_t view = 0; view < views->count; ++view)
        scan->shifts[2 * view + axis] =
            sign * scale * (motion->list.values[views->frames[view].time] - zero);
    scan->cures |= cure_bit(ASTRA_CURE_TRANSLATIONS);
    NOTE(scan->observer,
         "views are moved back by up to %.3g %s, as %s says; --no-translations turns that off",
         moved.farthest * scale, axis ? "rows" : "columns", motion->source.text);
    return ASTRA_OK;
}

static bool takes_translations(const open_scan *scan) {
    return !scan->shifts && scan->request->translations != ASTRA_TOGGLE_OFF &&
           !acquisition_has_vectors(&scan->acquisition);
}

double scan_stage_position(const open_scan *scan, bool is_up) {
    const stored_values *list = &scan->file.motion[is_up].list;
    const frame_stack *views = &scan->file.stacks[STACK_VIEWS];
    if (scan->file.motion_kind != MOTION_OF_STAGE || list->count == 0)
        return is_up ? scan->file.stage_height * pixels_per_unit(scan, "mm") /
                           (double)scan->acquisition.across.bin
                     : NAN;
    double sum = 0;
    for (int64_t view = 0; view < views->count; ++view)
        sum += list->values[views->frames[view].time];
    return sum / (double)(views->count * scan->acquisition.across.bin) *
           pixels_per_unit(scan, list->unit);
}

astra_status scan_doubtful_shifts(const open_scan *scan, double **shifts, astra_error *error) {
    const frame_stack *views = &scan->file.stacks[STACK_VIEWS];
    if (!takes_translations(scan) || scan->file.motion_kind != MOTION_OF_UNKNOWN_SIGN)
        return ASTRA_OK;
    for (int axis = 0; axis < 2; ++axis) {
        const stored_values *list = &scan->file.motion[axis].list;
        const travel moved = travel_of(list, views);
        if (moved.farthest < LEAST_MOTION || moved.farthest > (double)scan->file.columns / 2)
            continue;
        if (!*shifts)
            ALLOCATE(*shifts, 2 * views->count, error);
        for (int64_t view = 0; view < views->count; ++view)
            (*shifts)[2 * view + axis] = list->values[views->frames[view].time] - moved.mean;
    }
    return ASTRA_OK;
}

astra_status scan_take_translations(open_scan *scan, astra_error *error) {
    if (!takes_translations(scan) || scan->file.motion_kind == MOTION_OF_UNKNOWN_SIGN)
        return ASTRA_OK;
    if (scan->file.climb > LEAST_MOTION)
        TRY(take_pitch(scan, error));
    for (int axis = 0; axis < COUNT_OF(scan->file.motion); ++axis)
        TRY(take_motion(scan, axis, error));
    return ASTRA_OK;
}
