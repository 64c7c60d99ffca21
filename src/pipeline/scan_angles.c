/* A scan's angles: from the flags or a file, in a unit that is stated or plain to see, and never
 * invented. */
#include "geometry/angles.h"
#include "pipeline/scan.h"

#include <stdlib.h>
#include <strings.h>

/* Angles that span less are radians: no scan is seven degrees long. */
static const double ONE_TURN_AND_A_BIT = 7;

static astra_status angles_from_flags(const scan_file *file, const astra_settings *s,
                                      settled_angles *angles, astra_error *error) {
    REQUIRE(!s->angles, error, "give either --angles, or --angle-start and its step or end");
    REQUIRE(isnan(s->angle_step) != isnan(s->angle_end), error,
            "give one of --angle-step and --angle-end, to go with --angle-start (0 unless given)");
    const double start = or_else(s->angle_start, 0),
                 step = or_else(s->angle_step,
                                (s->angle_end - start) / (double)max64(file->views - 1, 1));
    REQUIRE(step != 0 || file->views == 1, error,
            "--angle-start, --angle-step and --angle-end put all views at one angle");
    if (s->angle_unit != ASTRA_ANGLES_AUTO)
        WARN(file->observer,
             "--angle-unit has no effect: it is for stored angles, and the flags are degrees");
    ALLOCATE(angles->values, file->views, error);
    for (int64_t view = 0; view < file->views; ++view)
        angles->values[view] = (start + (double)view * step) * DEGREE;
    text_format(angles->source, sizeof angles->source, "flags");
    return ASTRA_OK;
}

static astra_angle_unit unit_named(const char *name) {
    if (strncasecmp(name, "deg", 3) == 0 || strcasecmp(name, "\u00b0") == 0)
        return ASTRA_ANGLES_DEGREES;
    return strncasecmp(name, "rad", 3) == 0 ? ASTRA_ANGLES_RADIANS : ASTRA_ANGLES_AUTO;
}

/* A guess that is the layout's custom is only noted. */
static astra_angle_unit guess_unit(const scan_file *file, const stored_angles *stored,
                                   double span) {
    const astra_angle_unit unit =
        span < ONE_TURN_AND_A_BIT ? ASTRA_ANGLES_RADIANS : ASTRA_ANGLES_DEGREES;
    char guess[ASTRA_MESSAGE_SIZE];
    text_format(guess, sizeof guess,
                "%s states no unit and spans %g, so it is taken as %s; --angle-unit overrides that",
                stored->source, span, unit == ASTRA_ANGLES_RADIANS ? "radians" : "degrees");
    const bool is_plain = unit == ASTRA_ANGLES_RADIANS || span > 30;
    if (unit == stored->usual_unit && is_plain)
        NOTE(file->observer, "%s", guess);
    else
        WARN(file->observer, "%s", guess);
    return unit;
}

static astra_status settle_unit(const scan_file *file, const stored_angles *stored, double span,
                                astra_angle_unit *unit, astra_error *error) {
    const char *label = stored->list.unit;
    const bool like_radians = span < ONE_TURN_AND_A_BIT;
    const bool like_degrees = span > 150 && span < 370;
    *unit = *label ? unit_named(label) : guess_unit(file, stored, span);
    REQUIRE(
        *unit != ASTRA_ANGLES_AUTO, error,
        "%s: %s has the unknown unit \"%s\"; give --angle-unit deg or rad if it is one of those, "
        "or " ANGLE_FLAGS,
        file->path, stored->source, label);
    const bool contradicted =
        *unit == ASTRA_ANGLES_RADIANS ? like_degrees : like_radians && span > 0;
    REQUIRE(!contradicted, error,
            "%s: %s is labelled \"%s\" but spans %g, which looks like %s; say which is right with "
            "--angle-unit deg or rad",
            file->path, stored->source, label, span, like_radians ? "radians" : "degrees");
    return ASTRA_OK;
}

static astra_status angles_from_file(const scan_file *file, astra_settings *s,
                                     settled_angles *angles, astra_error *error) {
    stored_angles stored;
    const astra_status status = scan_file_read_angles(file, &stored, error);
    double *values = angles->values = stored.list.values;
    memcpy(angles->source, stored.source, sizeof stored.source);
    TRY(status);
    astra_error why;
    REQUIRE(angles_check(values, file->views, &why) == ASTRA_OK, error,
            "%s: %s: %s, or " ANGLE_FLAGS, file->path, stored.source, why.message);
    double low = INFINITY, high = -INFINITY;
    for (int64_t view = 0; view < file->views; ++view) {
        low = fmin(low, values[view]);
        high = fmax(high, values[view]);
    }
    REQUIRE(high > low || file->views == 1, error, "%s: every angle in %s is %g; " ANGLE_FLAGS,
            file->path, stored.source, low);
    angles->is_unit_assumed = s->angle_unit == ASTRA_ANGLES_AUTO && !*stored.list.unit;
    if (s->angle_unit == ASTRA_ANGLES_AUTO)
        TRY(settle_unit(file, &stored, high - low, &s->angle_unit, error));
    const double scale = stored.sign * (s->angle_unit == ASTRA_ANGLES_DEGREES ? DEGREE : 1);
    for (int64_t view = 0; view < file->views; ++view)
        values[view] = 0 + (values[view] + stored.start) * scale;
    return ASTRA_OK;
}

astra_status settle_angles(const scan_file *file, astra_settings *s, settled_angles *angles,
                           astra_error *error) {
    *angles = (settled_angles){0};
    const bool are_stored = isnan(s->angle_start) && isnan(s->angle_step) && isnan(s->angle_end);
    TRY(are_stored ? angles_from_file(file, s, angles, error)
                   : angles_from_flags(file, s, angles, error));
    TRY(angles_check(angles->values, file->views, error));
    for (int64_t view = 0; view < file->views && s->reverse_rotation; ++view)
        angles->values[view] = 0 - angles->values[view];
    return ASTRA_OK;
}
