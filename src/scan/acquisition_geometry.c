/* An acquisition's geometry in its working pixels, for the projectors and for files. */
#include "geometry/angles.h"
#include "geometry/curve.h"
#include "scan/acquisition.h"

#include <stdlib.h>

static double middle_of(int64_t count) {
    return (double)(count - 1) / 2;
}

/* Where slices are coupled, cropping must not move the source's plane. */
static double row_shift_of(const acquisition_geometry *self) {
    const astra_setup *s = &self->setup;
    const bool is_coupled = s->geometry == ASTRA_GEOMETRY_CONE || or_else(s->lamino_angle, 0) != 0;
    const double stored = or_else(s->center_row, is_coupled ? middle_of(self->up.stored) : NAN);
    return or_else(working_position(self->up, stored) - middle_of(self->rows), 0);
}

astra_orbit acquisition_orbit(const acquisition_geometry *self) {
    const astra_setup *s = &self->setup;
    const double center = working_position(self->across, or_else(s->center, self->seed_center));
    return (astra_orbit){.views = self->views,
                         .angles = self->angles,
                         .rows = self->rows,
                         .columns = self->columns,
                         .pixel_size =
                             or_else(s->pixel_size, self->bare_pixel) * (double)self->across.bin,
                         .center = or_else(center, middle_of(self->columns)),
                         .beam = s->geometry == ASTRA_GEOMETRY_CONE  ? ASTRA_BEAM_CONE
                                 : s->geometry == ASTRA_GEOMETRY_FAN ? ASTRA_BEAM_FAN
                                                                     : ASTRA_BEAM_PARALLEL,
                         .source_distance = or_else(s->source_distance, 0),
                         .detector_distance = or_else(s->detector_distance, 0),
                         .axis_offset = or_else(s->axis_offset, 0),
                         .row_shift = row_shift_of(self),
                         .detector_tilt = or_else(s->detector_tilt, 0) * DEGREE,
                         .lamino_angle = or_else(s->lamino_angle, 0) * DEGREE,
                         .heights = self->heights};
}

astra_orbit acquisition_upright_orbit(const acquisition_geometry *self) {
    astra_orbit orbit = acquisition_orbit(self);
    orbit.detector_tilt = 0;
    /* With its rows on the slices, a level parallel beam is a stack. */
    if (orbit.beam == ASTRA_BEAM_PARALLEL && orbit.lamino_angle == 0)
        orbit.row_shift = 0;
    return orbit;
}

astra_affine acquisition_tilted_places(const acquisition_geometry *tilted, row_choice rows) {
    const astra_orbit as_stored = acquisition_orbit(tilted),
                      upright = acquisition_upright_orbit(tilted);
    const double c = cos(as_stored.detector_tilt), s = sin(as_stored.detector_tilt),
                 middle = (double)(tilted->rows - 1) / 2, step = (double)rows.step;
    const double across = -as_stored.center, up = (double)rows.first - middle - upright.row_shift;
    return (astra_affine){{c, 0, s * step, as_stored.center + c * across + s * up},
                          {-s, 0, c * step, middle + as_stored.row_shift - s * across + c * up},
                          {0, 1, 0, 0}};
}

/* Vectors describe whole frames, as they are once flipped. */
static void reframe_vector(framing f, int64_t working, int size, double *middle, double *step) {
    const double moved =
        (stored_position(f, middle_of(working)) - middle_of(f.stored)) * (f.is_flipped ? -1 : 1);
    for (int axis = 0; axis < size; ++axis) {
        middle[axis] += moved != 0 ? moved * step[axis] : 0; /* a NaN stays where it was */
        step[axis] *= (double)f.bin;
    }
}

/* For free(). */
static astra_status working_vectors(const acquisition_geometry *self, double **values,
                                    astra_error *error) {
    const int64_t width = self->vectors.columns, size = width == 12 ? 3 : 2;
    DUPLICATE(*values, self->vectors.values, self->views * width, error);
    for (double *v = *values; v < *values + self->views * width; v += width) {
        reframe_vector(self->across, self->columns, (int)size, v + size, v + 2 * size);
        if (size == 3)
            reframe_vector(self->up, self->rows, 3, v + size, v + 3 * size);
    }
    return ASTRA_OK;
}

astra_status acquisition_vectors(const acquisition_geometry *self, astra_vectors *made,
                                 astra_error *error) {
    double *values = NULL;
    TRY(working_vectors(self, &values, error));
    const int per_view = (int)self->vectors.columns;
    const astra_beam divergent = per_view == 6 ? ASTRA_BEAM_FAN : ASTRA_BEAM_CONE;
    *made = (astra_vectors){self->views,
                            values,
                            self->rows,
                            self->columns,
                            self->setup.geometry == ASTRA_GEOMETRY_CONE_VEC ? divergent
                                                                            : ASTRA_BEAM_PARALLEL,
                            per_view};
    return ASTRA_OK;
}

astra_status acquisition_make_geometry(const acquisition_geometry *self, bool upright,
                                       astra_geometry **geometry, astra_error *error) {
    if (!acquisition_has_vectors(self)) {
        const astra_orbit orbit =
            upright ? acquisition_upright_orbit(self) : acquisition_orbit(self);
        return astra_geometry_create_orbit(&orbit, geometry, error);
    }
    astra_vectors vectors;
    TRY(acquisition_vectors(self, &vectors, error));
    astra_error why;
    const astra_status status = astra_geometry_create_vectors(&vectors, geometry, &why);
    free((void *)vectors.values);
    return status == ASTRA_OK
               ? status
               : FAIL(error, status, "%s: %s", acquisition_vectors_source(self), why.message);
}

astra_status acquisition_as_vectors(acquisition_geometry *made, const acquisition_geometry *self,
                                    bool upright, astra_error *error) {
    OWNED(astra_geometry_destroy) astra_geometry *g = NULL;
    *made = (acquisition_geometry){setup_defaults(),
                                   self->views,
                                   self->rows,
                                   self->columns,
                                   framing_plain(self->rows),
                                   framing_plain(self->columns),
                                   .seed_center = NAN};
    TRY(acquisition_make_geometry(self, upright, &g, error));
    made->setup.geometry = g->divergent ? ASTRA_GEOMETRY_CONE_VEC : ASTRA_GEOMETRY_PARALLEL_VEC;
    made->vectors = (table){.rows = g->views, .columns = sizeof *g->vectors / sizeof(double)};
    DUPLICATE(made->vectors.values, g->vectors, made->vectors.rows * made->vectors.columns, error);
    return ASTRA_OK;
}

astra_status acquisition_curved_geometry(const acquisition_geometry *self, bool upright,
                                         astra_geometry **geometry, detector_curve *curve,
                                         astra_error *error) {
    const acquisition_geometry measured = acquisition_unpadded(self);
    TRY(acquisition_make_geometry(&measured, upright, geometry, error));
    *curve =
        (detector_curve){self->detector_radius,
                         acquisition_has_vectors(self)
                             ? working_position(measured.across, middle_of(self->across.stored))
                             : (*geometry)->curve.column};
    return curve_check(*geometry, *curve, error);
}

astra_status acquisition_check_geometry(const acquisition_geometry *self, astra_error *error) {
    OWNED(astra_geometry_destroy) astra_geometry *geometry = NULL;
    return acquisition_make_geometry(self, false, &geometry, error);
}

astra_status acquisition_coverage(const acquisition_geometry *self, coverage *seen,
                                  astra_error *error) {
    OWNED(astra_geometry_destroy) astra_geometry *geometry = NULL;
    TRY(acquisition_make_geometry(self, true, &geometry, error));
    return coverage_measure(geometry, seen, error);
}

static astra_status record_orbit(const acquisition_geometry *self, writer *file,
                                 astra_error *error) {
    const astra_orbit orbit = acquisition_orbit(self);
    const char *length_unit = isnan(self->setup.pixel_size) ? "pixels" : "mm";
    astra_setup working = self->setup;
    working.center = orbit.center;
    if (!isnan(working.center_row) || orbit.row_shift != 0)
        working.center_row = middle_of(orbit.rows) + orbit.row_shift;
    for (const setup_number *number = SETUP_NUMBERS; number->flag; ++number)
        if (!isnan(*number_in(&working, number)))
            write_measure(file, path_in(GEOMETRY_PATH "/", number->name).text,
                          number_in(&working, number), 0,
                          is_length(number) ? length_unit : number->unit);
    write_measure(file, PIXEL_SIZE_PATH, &orbit.pixel_size, 1, length_unit);
    double *degrees = NULL;
    ALLOCATE(degrees, self->views, error);
    for (int64_t view = 0; view < self->views; ++view)
        degrees[view] = round(self->angles[view] / DEGREE * 1e12) / 1e12;
    write_measure(file, ANGLES_PATH, degrees, self->views, "degrees");
    free(degrees);
    return writer_status(file, error);
}

astra_status acquisition_record(const acquisition_geometry *self, writer *file,
                                astra_error *error) {
    SCOPED(acquisition_release) acquisition_geometry helix = {0};
    if (self->heights) {
        TRY(acquisition_as_vectors(&helix, self, false, error));
        self = &helix;
    }
    write_text(file, "/implements", "exchange:measurement");
    write_group(file, GEOMETRY_PATH, "NXcollection");
    label_text(file, GEOMETRY_PATH, "geometry", acquisition_kind_name(&self->setup).text);
    if (!acquisition_has_vectors(self))
        return record_orbit(self, file, error);
    double *values = NULL;
    TRY(working_vectors(self, &values, error));
    write_table(file, VECTORS_PATH, values, self->views, self->vectors.columns);
    label_text(file, VECTORS_PATH, "units", "mm");
    free(values);
    return writer_status(file, error);
}
