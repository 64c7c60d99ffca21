#include "scan/acquisition.h"

#include "base/observer.h"

#include <stdlib.h>

/* Parallel-beam pixels are microns wide, and other tools take their size in microns. */
static const double LARGEST_LIKELY_BARE_PIXEL = 0.25;

static const astra_option KIND = {"geometry", ASTRA_OPTION_CHOICE, 0, GEOMETRY_NAMES};

kind_name acquisition_kind_name(const astra_setup *setup) {
    kind_name name;
    astra_option_format(&KIND, &setup->geometry, name.text, sizeof name.text);
    return name;
}

static astra_status resolve_kind(astra_setup *setup, const astra_setup *stored,
                                 astra_error *error) {
    if (setup->geometry == ASTRA_GEOMETRY_AUTO)
        setup->geometry = stored->geometry ? stored->geometry : ASTRA_GEOMETRY_PARALLEL;
    REQUIRE(!setup->vectors || geometry_has_vectors(setup->geometry), error,
            "the geometry is %s, which would ignore --vectors; give --geometry parallel-vec, or "
            "cone-vec for a cone or a fan",
            acquisition_kind_name(setup).text);
    return ASTRA_OK;
}

static astra_status resolve_numbers(acquisition_geometry *self, astra_setup *stored,
                                    const astra_observer *observer, astra_error *error) {
    astra_setup *setup = &self->setup;
    const bool has_center_row = !isnan(setup->center_row);
    for (const setup_number *number = SETUP_NUMBERS; number->flag; ++number) {
        double *value = number_in(setup, number);
        const bool used = number->kinds & 1 << setup->geometry;
        if (used && isnan(*value))
            *(value == &setup->center ? &self->seed_center : value) = *number_in(stored, number);
        if (used || isnan(*value))
            continue;
        REQUIRE(!is_length(number), error,
                "the geometry is %s, which would ignore %s; leave it out, or give --geometry fan "
                "or cone",
                acquisition_kind_name(setup).text, number->flag);
        WARN(observer, "%s has no effect: the geometry is %s", number->flag,
             acquisition_kind_name(setup).text);
        *value = NAN;
    }
    const bool is_level =
        or_else(setup->detector_tilt, 0) == 0 && or_else(setup->lamino_angle, 0) == 0;
    if (setup->geometry == ASTRA_GEOMETRY_PARALLEL && is_level) {
        if (has_center_row)
            WARN(observer,
                 "--center-row has no effect in a parallel beam without --detector-tilt or "
                 "--lamino-angle");
        setup->center_row = NAN;
    }
    return ASTRA_OK;
}

static void resolve_pixel_size(astra_setup *setup, const astra_setup *stored,
                               const astra_observer *observer) {
    if (setup->has_bare_pixel_size && setup->pixel_size > LARGEST_LIKELY_BARE_PIXEL &&
        setup->geometry == ASTRA_GEOMETRY_PARALLEL)
        WARN(observer, "--pixel-size is in mm, and this one is large for a parallel beam; write "
                       "um after the number for microns, or mm to confirm");
    setup->pixel_size = or_else(setup->pixel_size, stored->pixel_size);
}

/* A 13th number is the detector's radius, as in ASTRA's cyl_cone_vec. */
static astra_status take_radius(acquisition_geometry *self, astra_error *error) {
    table *vectors = &self->vectors;
    REQUIRE(vectors->rows < 3 || vectors->values[13] != vectors->values[0] + 1 ||
                vectors->values[26] != vectors->values[0] + 2,
            error,
            "the first of the 13 numbers on a line of %s counts the views; remove that column",
            acquisition_vectors_source(self));
    self->detector_radius = vectors->values[12];
    for (int64_t view = 0; view < vectors->rows; ++view) {
        const double *own = vectors->values + 13 * view;
        REQUIRE(own[12] > 0 && fabs(own[12] - self->detector_radius) <= 1e-6 * own[12], error,
                "%s has 13 numbers on a line, so the last is the detector's radius, which must be "
                "above 0 and the same in each; view %" PRId64 " has %g",
                acquisition_vectors_source(self), view, own[12]);
        memmove(vectors->values + 12 * view, own, 12 * sizeof *own);
    }
    vectors->columns = 12;
    return ASTRA_OK;
}

static astra_status resolve_vectors(acquisition_geometry *self, const scan_file *file,
                                    const astra_observer *observer, astra_error *error) {
    astra_setup *setup = &self->setup;
    if (!isnan(setup->pixel_size))
        WARN(observer, "--pixel-size has no effect: the vectors give the pixel's size, in mm");
    setup->pixel_size = NAN;
    table *vectors = &self->vectors;
    if (setup->vectors) {
        TRY(table_read(setup->vectors, vectors, error));
    } else if (file && file->setup.geometry == setup->geometry && file->vectors.rows > 0) {
        *vectors = file->vectors;
        DUPLICATE(vectors->values, file->vectors.values, vectors->rows * vectors->columns, error);
    }
    REQUIRE(vectors->rows > 0, error, "the geometry is %s, which needs --vectors FILE",
            acquisition_kind_name(setup).text);
    if (vectors->columns == 13 && setup->geometry == ASTRA_GEOMETRY_CONE_VEC)
        TRY(take_radius(self, error));
    REQUIRE(vectors->columns == 6 || vectors->columns == 12, error,
            "%s has %" PRId64 " numbers on a line; a view needs 12, or 6 in 2D",
            acquisition_vectors_source(self), vectors->columns);
    return ASTRA_OK;
}

astra_status acquisition_resolve(acquisition_geometry *made, const astra_setup *given,
                                 const scan_file *file, const astra_observer *observer,
                                 astra_error *error) {
    *made = (acquisition_geometry){*given, .seed_center = NAN,
                                   .bare_pixel = file ? file->bare_pixel : 1};
    astra_setup *setup = &made->setup;
    astra_setup stored = file ? file->setup : setup_defaults();
    TRY(resolve_kind(setup, &stored, error));
    TRY(resolve_numbers(made, &stored, observer, error));
    if (acquisition_has_vectors(made))
        return resolve_vectors(made, file, observer, error);
    resolve_pixel_size(setup, &stored, observer);
    return ASTRA_OK;
}

acquisition_geometry acquisition_framed(const acquisition_geometry *self, framing up,
                                        framing across) {
    acquisition_geometry framed = *self;
    framed.up = up;
    framed.across = across;
    framed.rows = framing_measured(up);
    framed.columns = across.before + framing_measured(across) + across.after;
    return framed;
}

astra_status acquisition_check(const acquisition_geometry *self, const astra_observer *observer,
                               astra_error *error) {
    const astra_setup *s = &self->setup;
    if (acquisition_has_vectors(self)) {
        REQUIRE(self->vectors.rows == self->views, error,
                "%s has %" PRId64 " vectors, but there are %" PRId64
                " views; each view needs one line",
                acquisition_vectors_source(self), self->vectors.rows, self->views);
        return ASTRA_OK;
    }
    REQUIRE(!(s->has_units && isnan(s->pixel_size)), error,
            "a length has a unit, but the scan gives no pixel size; give --pixel-size too, or bare "
            "numbers of pixels");
    REQUIRE(!acquisition_diverges(self) || !isnan(s->source_distance + s->detector_distance), error,
            "the geometry is %s, which needs --source-distance and --detector-distance",
            acquisition_kind_name(s).text);
    if (acquisition_diverges(self) && isnan(s->pixel_size))
        WARN(observer, "no pixel size is known, so the distances are taken as pixels; if they are "
                       "mm, give --pixel-size");
    const double first = (double)self->across.kept.first,
                 last = (double)(self->across.kept.end - 1);
    REQUIRE(!(s->center < first - 0.5 || s->center > last + 0.5), error,
            "--center %g is off the detector, whose columns in use are %g to %g", s->center, first,
            last);
    REQUIRE(!(fabs(s->detector_tilt) > 45), error,
            "--detector-tilt is %g; it must be from -45 to 45 degrees", s->detector_tilt);
    return ASTRA_OK;
}

void acquisition_release(acquisition_geometry *self) {
    free(self->angles);
    free(self->heights);
    table_release(&self->vectors);
}
