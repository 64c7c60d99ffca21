#include "pipeline/rig.h"

#include "base/units.h"
#include "geometry/angles.h"
#include "pipeline/observer.h"

#include <stdlib.h>

/* Parallel-beam pixels are microns wide, and other tools take their size in microns. */
static const double LARGEST_LIKELY_BARE_PIXEL = 0.25;

static const astra_option KIND = {"geometry", ASTRA_OPTION_CHOICE, 0, GEOMETRY_NAMES};

enum {
    PARALLEL = 1 << ASTRA_GEOMETRY_PARALLEL,
    FAN = 1 << ASTRA_GEOMETRY_FAN,
    CONE = 1 << ASTRA_GEOMETRY_CONE
};

/* The numbers of an orbit, and the geometries that have them. */
static const struct number {
    const char *flag, *path, *unit;
    size_t offset;
    int kinds;
} NUMBERS[] = {
#define NUMBER(flag, field, unit, kinds)                                                           \
    { "--" flag, GEOMETRY_PATH "/" #field, unit, offsetof(astra_setup, field), kinds }
    NUMBER("source-distance", source_distance, "mm", FAN | CONE),
    NUMBER("detector-distance", detector_distance, "mm", FAN | CONE),
    NUMBER("axis-offset", axis_offset, "mm", FAN | CONE),
    NUMBER("center-row", center_row, "pixels", PARALLEL | CONE),
    NUMBER("detector-tilt", detector_tilt, "degrees", PARALLEL | CONE),
    NUMBER("lamino-angle", lamino_angle, "degrees", PARALLEL | CONE),
    NUMBER("center", center, "pixels", PARALLEL | FAN | CONE),
#undef NUMBER
};

static double *number_in(astra_setup *setup, const struct number *number) {
    return (double *)((char *)setup + number->offset);
}

static bool is_length(const struct number *number) {
    return strcmp(number->unit, "mm") == 0;
}

astra_setup setup_defaults(void) {
    astra_setup setup = {.pixel_size = NAN};
    for (int i = 0; i < COUNT_OF(NUMBERS); ++i)
        *number_in(&setup, &NUMBERS[i]) = NAN;
    return setup;
}

typedef struct kind_name {
    char text[16];
} kind_name;

static kind_name name_of(const astra_setup *setup) {
    kind_name name;
    astra_option_format(&KIND, &setup->geometry, name.text, sizeof name.text);
    return name;
}

static astra_status settle_kind(astra_setup *setup, const scan_contents *contents,
                                astra_error *error) {
    if (setup->geometry == ASTRA_GEOMETRY_AUTO && contents && contents->geometry[0])
        REQUIRE(astra_option_parse(&KIND, contents->geometry, &setup->geometry, NULL) == ASTRA_OK,
                error, "%s: " GEOMETRY_PATH " names the unknown geometry \"%s\"; give --geometry",
                contents->path, contents->geometry);
    if (setup->geometry == ASTRA_GEOMETRY_AUTO)
        setup->geometry = ASTRA_GEOMETRY_PARALLEL;
    REQUIRE(!setup->vectors || setup->geometry >= ASTRA_GEOMETRY_PARALLEL_VEC, error,
            "the geometry is %s, which would ignore --vectors; give --geometry parallel-vec, or "
            "cone-vec for a cone or a fan",
            name_of(setup).text);
    return ASTRA_OK;
}

static astra_status read_number(scan_file *file, const struct number *number, double *value,
                                astra_error *error) {
    scan_values stored;
    const astra_status status = scan_file_read_values(file, number->path, &stored, error);
    const double scale =
        is_length(number) ? millimetres_in(stored.unit) : strcmp(stored.unit, number->unit) == 0;
    *value = stored.count == 1 && scale > 0 ? stored.values[0] * scale : NAN;
    free(stored.values);
    TRY(status);
    REQUIRE(stored.count == 0 || isfinite(*value), error,
            "%s: %s is not one number with units of \"%s\"; give %s",
            scan_file_contents(file)->path, number->path, number->unit, number->flag);
    return ASTRA_OK;
}

static astra_status settle_numbers(rig *self, scan_file *file, const astra_observer *observer,
                                   astra_error *error) {
    astra_setup *setup = self->setup;
    for (const struct number *number = NUMBERS; number < NUMBERS + COUNT_OF(NUMBERS); ++number) {
        double *value = number_in(setup, number);
        const bool used = number->kinds & 1 << setup->geometry;
        if (used && isnan(*value) && file && scan_file_contents(file)->geometry[0])
            TRY(read_number(file, number, value == &setup->center ? &self->seed_center : value,
                            error));
        if (used || isnan(*value))
            continue;
        REQUIRE(!is_length(number), error,
                "the geometry is %s, which would ignore %s; leave it out, or give --geometry fan "
                "or cone",
                name_of(setup).text, number->flag);
        WARN(observer, "%s has no effect: the geometry is %s", number->flag, name_of(setup).text);
        *value = NAN;
    }
    const bool is_level =
        or_else(setup->detector_tilt, 0) == 0 && or_else(setup->lamino_angle, 0) == 0;
    if (setup->geometry == ASTRA_GEOMETRY_PARALLEL && is_level && !isnan(setup->center_row)) {
        WARN(observer, "--center-row has no effect in a parallel beam without --detector-tilt or "
                       "--lamino-angle");
        setup->center_row = NAN;
    }
    return ASTRA_OK;
}

/* A pixel size that cannot be used costs the scale of the result, but not the picture. */
static void settle_pixel_size(astra_setup *setup, scan_file *file, const astra_observer *observer) {
    if (setup->has_bare_pixel_size && setup->pixel_size > LARGEST_LIKELY_BARE_PIXEL &&
        setup->geometry == ASTRA_GEOMETRY_PARALLEL)
        WARN(observer, "--pixel-size is in mm, and this one is large for a parallel beam; write "
                       "um after the number for microns, or mm to confirm");
    if (!isnan(setup->pixel_size) || !file)
        return;
    scan_values stored;
    const bool read = scan_file_read_values(file, PIXEL_SIZE_PATH, &stored, NULL) == ASTRA_OK;
    const double size = stored.count == 1 ? stored.values[0] * millimetres_in(stored.unit) : 0;
    free(stored.values);
    if (size > 0 && isfinite(size))
        setup->pixel_size = size;
    else if (!read || stored.count > 0)
        WARN(observer, PIXEL_SIZE_PATH
             " is not one length with a known unit, so lengths are in pixels; give --pixel-size");
}

static const char *vectors_source(const rig *self) {
    return self->setup->vectors ? self->setup->vectors : VECTORS_PATH;
}

static astra_status settle_vectors(rig *self, scan_file *file, const astra_observer *observer,
                                   astra_error *error) {
    astra_setup *setup = self->setup;
    if (!isnan(setup->pixel_size))
        WARN(observer, "--pixel-size has no effect: the vectors give the pixel's size, in mm");
    setup->pixel_size = NAN;
    table *vectors = &self->vectors;
    if (setup->vectors) {
        TRY(table_read(setup->vectors, vectors, error));
    } else if (file && strcmp(scan_file_contents(file)->geometry, name_of(setup).text) == 0) {
        scan_values stored;
        const astra_status status = scan_file_read_values(file, VECTORS_PATH, &stored, error);
        *vectors = (table){stored.count / max64(stored.width, 1), stored.width, stored.values};
        TRY(status);
    }
    REQUIRE(vectors->rows > 0, error, "the geometry is %s, which needs --vectors FILE",
            name_of(setup).text);
    REQUIRE(vectors->columns == 6 || vectors->columns == 12, error,
            "%s has %" PRId64 " numbers on a line; a view needs 12, or 6 in 2D",
            vectors_source(self), vectors->columns);
    return ASTRA_OK;
}

astra_status rig_settle(rig *made, astra_setup *setup, scan_file *file,
                        const astra_observer *observer, astra_error *error) {
    *made = (rig){.setup = setup, .seed_center = NAN};
    TRY(settle_kind(setup, file ? scan_file_contents(file) : NULL, error));
    TRY(settle_numbers(made, file, observer, error));
    if (rig_has_vectors(made))
        return settle_vectors(made, file, observer, error);
    settle_pixel_size(setup, file, observer);
    return ASTRA_OK;
}

astra_status rig_check(const rig *self, const astra_observer *observer, astra_error *error) {
    const astra_setup *s = self->setup;
    if (rig_has_vectors(self)) {
        REQUIRE(self->vectors.rows == self->views, error,
                "%s has %" PRId64 " vectors, but there are %" PRId64
                " views; each view needs one line",
                vectors_source(self), self->vectors.rows, self->views);
        return ASTRA_OK;
    }
    REQUIRE(!(s->has_units && isnan(s->pixel_size)), error,
            "a length has a unit, but the scan gives no pixel size; give --pixel-size too, or bare "
            "numbers of pixels");
    REQUIRE(!rig_diverges(self) || !isnan(s->source_distance + s->detector_distance), error,
            "the geometry is %s, which needs --source-distance and --detector-distance",
            name_of(s).text);
    if (rig_diverges(self) && isnan(s->pixel_size))
        WARN(observer, "no pixel size is known, so the distances are taken as pixels; if they are "
                       "mm, give --pixel-size");
    const double last_column = (double)(self->columns - 1);
    REQUIRE(!(s->center < -0.5 || s->center > last_column + 0.5), error,
            "--center %g is off the detector, which has columns 0 to %g", s->center, last_column);
    REQUIRE(!(fabs(s->detector_tilt) > 45), error,
            "--detector-tilt is %g; it must be from -45 to 45 degrees", s->detector_tilt);
    return ASTRA_OK;
}

void rig_release(rig *self) {
    free(self->angles);
    free(self->vectors.values);
}

astra_orbit rig_orbit(const rig *self) {
    const astra_setup *s = self->setup;
    const double middle_row = (double)(self->rows - 1) / 2;
    return (astra_orbit){
        .views = self->views,
        .angles = self->angles,
        .rows = self->rows,
        .columns = self->columns,
        .pixel_size = or_else(s->pixel_size, 1),
        .center = or_else(s->center, or_else(self->seed_center, (double)(self->columns - 1) / 2)),
        .beam = s->geometry == ASTRA_GEOMETRY_CONE  ? ASTRA_BEAM_CONE
                : s->geometry == ASTRA_GEOMETRY_FAN ? ASTRA_BEAM_FAN
                                                    : ASTRA_BEAM_PARALLEL,
        .source_distance = or_else(s->source_distance, 0),
        .detector_distance = or_else(s->detector_distance, 0),
        .axis_offset = or_else(s->axis_offset, 0),
        .row_shift = or_else(s->center_row, middle_row) - middle_row,
        .detector_tilt = or_else(s->detector_tilt, 0) * DEGREE,
        .lamino_angle = or_else(s->lamino_angle, 0) * DEGREE};
}

astra_orbit rig_upright_orbit(const rig *self) {
    astra_orbit orbit = rig_orbit(self);
    orbit.detector_tilt = 0;
    /* With its rows on the slices, a level parallel beam is a stack. */
    if (orbit.beam == ASTRA_BEAM_PARALLEL && orbit.lamino_angle == 0)
        orbit.row_shift = 0;
    return orbit;
}

astra_status rig_geometry(const rig *self, bool upright, astra_geometry **geometry,
                          astra_error *error) {
    if (!rig_has_vectors(self)) {
        const astra_orbit orbit = upright ? rig_upright_orbit(self) : rig_orbit(self);
        return astra_geometry_create_orbit(&orbit, geometry, error);
    }
    const int per_view = (int)self->vectors.columns;
    const astra_beam divergent = per_view == 6 ? ASTRA_BEAM_FAN : ASTRA_BEAM_CONE;
    const astra_vectors vectors = {
        self->views,
        self->vectors.values,
        self->rows,
        self->columns,
        self->setup->geometry == ASTRA_GEOMETRY_CONE_VEC ? divergent : ASTRA_BEAM_PARALLEL,
        per_view};
    astra_error why;
    const astra_status status = astra_geometry_create_vectors(&vectors, geometry, &why);
    return status == ASTRA_OK ? status
                              : FAIL(error, status, "%s: %s", vectors_source(self), why.message);
}

static void write_measure(writer *file, const char *path, const double *values, int64_t count,
                          const char *unit) {
    write_numbers(file, path, values, count);
    label_text(file, path, "units", unit);
}

astra_status rig_record(const rig *self, writer *file, astra_error *error) {
    write_text(file, "/implements", "exchange:measurement");
    write_group(file, GEOMETRY_PATH, "NXcollection");
    label_text(file, GEOMETRY_PATH, "geometry", name_of(self->setup).text);
    if (rig_has_vectors(self)) {
        write_table(file, VECTORS_PATH, self->vectors.values, self->views, self->vectors.columns);
        label_text(file, VECTORS_PATH, "units", "mm");
        return writer_status(file, error);
    }
    for (const struct number *number = NUMBERS; number < NUMBERS + COUNT_OF(NUMBERS); ++number)
        if (!isnan(*number_in(self->setup, number)))
            write_measure(file, number->path, number_in(self->setup, number), 0, number->unit);
    write_measure(file, PIXEL_SIZE_PATH, &self->setup->pixel_size, 1, "mm");
    double *degrees = NULL;
    ALLOCATE(degrees, self->views, error);
    for (int64_t view = 0; view < self->views; ++view)
        degrees[view] = round(self->angles[view] / DEGREE * 1e12) / 1e12;
    write_measure(file, ANGLES_PATH, degrees, self->views, "degrees");
    free(degrees);
    return writer_status(file, error);
}
