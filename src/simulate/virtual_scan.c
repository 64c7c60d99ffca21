#include "simulate/virtual_scan.h"

#include "base/observer.h"
#include "geometry/angles.h"
#include "io/files/temp_file.h"
#include "io/readers/readers.h"
#include "options/option.h"
#include "scan/scan.h"

enum { DEFAULT_VIEWS = 720, DEFAULT_COLUMNS = 512, STACK_ROWS = 16, CONE_ROWS = 128 };
static const double DEFAULT_VOXEL = 0.01;

astra_acquisition astra_acquisition_defaults(void) {
    return (astra_acquisition){.setup = setup_defaults(), .arc = NAN};
}

const astra_option *astra_acquisition_options(void) {
    static const astra_option OPTIONS[] = {ACQUISITION_OPTIONS(astra_acquisition, ), {0}};
    return OPTIONS;
}

static astra_status take_from_scan(astra_acquisition *a, const scan_file *file,
                                   acquisition_geometry *made, astra_error *error) {
    if (a->columns == 0)
        made->setup.center = or_else(
            made->setup.center, file->flip_columns ? (double)(file->columns - 1) - made->seed_center
                                                   : made->seed_center);
    if (a->rows == 0 && file->flip_rows && isnan(file->settings->setup.center_row))
        made->setup.center_row = (double)(file->rows - 1) - made->setup.center_row;
    a->columns = given_or(a->columns, file->columns);
    a->rows = given_or(a->rows, file->rows);
    const bool same_angles = a->views == 0 && isnan(a->arc) && !acquisition_has_vectors(made) &&
                             !geometry_has_vectors(file->setup.geometry);
    if (!acquisition_has_vectors(made))
        a->views = given_or(a->views, file->views);
    if (!same_angles)
        return ASTRA_OK;
    astra_settings plain = astra_settings_defaults();
    resolved_angles angles;
    const astra_status status = resolve_angles(file, &plain, &angles, error);
    made->angles = angles.values;
    return status;
}

static double row_at_axis(const acquisition_geometry *a) {
    return acquisition_orbit(a).pixel_size / acquisition_magnification(a);
}

/* Leaves the heights in rows, as the lengths may yet change. They belong to the scan's own angles.
 */
static astra_status take_helix(const astra_acquisition *a, const astra_settings *settings,
                               const astra_observer *observer, acquisition_geometry *made,
                               astra_error *error) {
    SCOPED(scan_close) open_scan scan = {0};
    bool is_open = false;
    TRY(answer_of(scan_open(&scan, a->like, NULL, settings, NULL, NULL), &is_open, error));
    const acquisition_geometry *own = &scan.acquisition;
    if (!is_open || !own->heights)
        return ASTRA_OK;
    if (!made->angles || own->views != a->views) {
        WARN(observer, "%s is a helix, but with other --views or another --arc this is a circle",
             a->like);
        return ASTRA_OK;
    }
    ALLOCATE(made->heights, own->views, error);
    for (int64_t view = 0; view < own->views; ++view)
        made->heights[view] = own->heights[view] / row_at_axis(own);
    return ASTRA_OK;
}

static astra_status resolve_like(astra_acquisition *a, const astra_observer *observer,
                                 acquisition_geometry *made, astra_error *error) {
    astra_settings settings = astra_settings_defaults();
    settings.setup = a->setup;
    SCOPED(scan_file_close) scan_file file = {0};
    TRY(scan_file_open(&file, a->like, &settings, observer, error));
    TRY(acquisition_resolve(made, &a->setup, &file, observer, error));
    TRY(take_from_scan(a, &file, made, error));
    return file.climb > 0 || file.motion[1].list.count > 0
               ? take_helix(a, &settings, observer, made, error)
               : ASTRA_OK;
}

/* About the axis. */
static double width_of(const astra_grid *g) {
    return fmax((double)g->nx * g->voxel_x + 2 * fabs(g->center_x),
                (double)g->ny * g->voxel_y + 2 * fabs(g->center_y));
}

/* The distances are those of the standard cases, which magnify twice. */
static void resolve_lengths(const astra_acquisition *a, const astra_grid *volume,
                            acquisition_geometry *made) {
    astra_setup *s = &made->setup;
    const double voxel = volume ? fmin(volume->voxel_x, volume->voxel_y) : DEFAULT_VOXEL;
    double magnification = 1;
    if (acquisition_diverges(made)) {
        const double width = volume ? width_of(volume)
                                    : (double)given_or(a->columns, DEFAULT_COLUMNS) *
                                          or_else(s->pixel_size / 2, voxel);
        s->source_distance = or_else(s->source_distance, 2 * width);
        s->detector_distance = or_else(s->detector_distance, s->source_distance);
        magnification += s->detector_distance / s->source_distance;
    }
    s->pixel_size = or_else(s->pixel_size, voxel * magnification);
}

static astra_status resolve_detector(astra_acquisition *a, const astra_grid *volume,
                                     acquisition_geometry *made, astra_error *error) {
    astra_geometry *probe = NULL;
    *made = acquisition_framed(made, framing_plain(1), framing_plain(1));
    TRY(acquisition_make_geometry(made, false, &probe, error));
    int64_t columns = DEFAULT_COLUMNS, rows = probe->planar ? STACK_ROWS : CONE_ROWS;
    if (volume) {
        const double tip = or_else(made->setup.lamino_angle, 0) * DEGREE,
                     height = (double)volume->nz * volume->voxel_z +
                              (probe->planar ? 0 : 2 * fabs(volume->center_z));
        columns = pixels_across(width_of(volume), probe->pixel_width);
        rows = probe->planar && probe->divergent
                   ? volume->nz
                   : pixels_across(height * cos(tip) + width_of(volume) * fabs(sin(tip)),
                                   probe->pixel_height);
    }
    astra_geometry_destroy(probe);
    a->columns = given_or(a->columns, columns);
    a->rows = given_or(a->rows, rows);
    *made = acquisition_framed(made, framing_plain(a->rows), framing_plain(a->columns));
    return ASTRA_OK;
}

static astra_status resolve_views(astra_acquisition *a, const astra_observer *observer,
                                  acquisition_geometry *made, astra_error *error) {
    made->views = a->views =
        given_or(a->views, acquisition_has_vectors(made) ? made->vectors.rows : DEFAULT_VIEWS);
    REQUIRE(a->views <= MAX_AXIS, error, "--views is %" PRId64 "; the limit is %d", a->views,
            MAX_AXIS);
    REQUIRE(made->detector_radius == 0, error,
            "%s has a curved detector, which cannot be simulated; give 12 numbers on a line",
            acquisition_vectors_source(made));
    if (acquisition_has_vectors(made)) {
        if (!isnan(a->arc))
            WARN(observer, "--arc has no effect: the vectors give the views");
        a->arc = NAN;
        return acquisition_check(made, observer, error);
    }
    if (made->angles)
        return ASTRA_OK;
    a->arc = or_else(a->arc, acquisition_diverges(made) || or_else(made->setup.lamino_angle, 0) != 0
                                 ? 360
                                 : 180);
    REQUIRE(a->arc != 0, error, "--arc must not be 0");
    ALLOCATE(made->angles, a->views, error);
    for (int64_t view = 0; view < a->views; ++view)
        made->angles[view] = a->arc * DEGREE * (double)view / (double)a->views;
    return ASTRA_OK;
}

static astra_status resolve(astra_acquisition *a, const astra_grid *volume,
                            const astra_observer *observer, acquisition_geometry *made,
                            astra_error *error) {
    *made = (acquisition_geometry){0};
    CHECK_ROOM(a, astra_acquisition, error);
    CHECK_ROOM(&a->setup, astra_setup, error);
    TRY(a->like ? resolve_like(a, observer, made, error)
                : acquisition_resolve(made, &a->setup, NULL, observer, error));
    TRY(resolve_views(a, observer, made, error));
    if (acquisition_has_vectors(made))
        return resolve_detector(a, volume, made, error);
    resolve_lengths(a, volume, made);
    TRY(resolve_detector(a, volume, made, error));
    for (int64_t view = 0; made->heights && view < made->views; ++view)
        made->heights[view] *= row_at_axis(made);
    made->setup.center = or_else(made->setup.center, (double)(a->columns - 1) / 2);
    return acquisition_check(made, observer, error);
}

astra_status virtual_scan_resolve(astra_acquisition *a, const astra_grid *volume,
                                  const astra_observer *observer, acquisition_geometry *made,
                                  astra_error *error) {
    TRY(resolve(a, volume, observer, made, error));
    a->setup = made->setup;
    return ASTRA_OK;
}

astra_status virtual_scan_begin_file(const astra_acquisition *acquisition,
                                     const acquisition_geometry *resolved, const char *output,
                                     int64_t bytes, bool overwrite, writer **file,
                                     astra_error *error) {
    REQUIRE(!acquisition->like || !same_file(output, acquisition->like), error,
            "%s is the scan that --like names; choose another name for the output", output);
    const int64_t of_views = resolved->views * 12 * (int64_t)sizeof(double);
    TRY(writer_create(output, &SCAN_FORMAT, min64(bytes, INT64_MAX / 2) + of_views,
                      ASTRA_COMPRESSION_NONE, overwrite, file, error));
    return acquisition_record(resolved, *file, error);
}

astra_status astra_geometry_create_acquisition(const astra_acquisition *acquisition,
                                               const astra_observer *observer,
                                               astra_geometry **geometry, astra_error *error) {
    REQUIRE_GIVEN(geometry, error);
    *geometry = NULL;
    REQUIRE_GIVEN(acquisition, error);
    TRY(options_check(astra_acquisition_options(), acquisition, error));
    astra_acquisition resolved = *acquisition;
    SCOPED(acquisition_release) acquisition_geometry made = {0};
    TRY(virtual_scan_resolve(&resolved, NULL, observer, &made, error));
    return acquisition_make_geometry(&made, false, geometry, error);
}
