/* A scan's angles: from the flags or the file, in a unit that is stated or plain to see, and never
 * invented. */
#include "geometry/angles.h"
#include "pipeline/observer.h"
#include "pipeline/scan.h"

#include <stdlib.h>
#include <strings.h>

#define ANGLE_FLAGS "give --angle-start with --angle-step or --angle-end"

/* Angles that span less are radians: no scan is seven degrees long. */
static const double ONE_TURN_AND_A_BIT = 7;

static astra_status angles_from_flags(scan *opened, astra_error *error) {
    const astra_settings *s = opened->settings;
    REQUIRE(isnan(s->angle_step) != isnan(s->angle_end), error,
            "give one of --angle-step and --angle-end, to go with --angle-start (0 unless given)");
    const double start = isnan(s->angle_start) ? 0 : s->angle_start;
    const double step = isnan(s->angle_step)
                            ? (s->angle_end - start) / (double)max64(opened->rig.views - 1, 1)
                            : s->angle_step;
    REQUIRE(step != 0 || opened->rig.views == 1, error,
            "--angle-start, --angle-step and --angle-end put all views at one angle");
    if (s->angle_unit != ASTRA_ANGLES_AUTO)
        WARN(opened->observer,
             "--angle-unit has no effect: it is for the file's angles, and the flags are degrees");
    ALLOCATE(opened->rig.angles, opened->rig.views, error);
    for (int64_t view = 0; view < opened->rig.views; ++view)
        opened->rig.angles[view] = (start + (double)view * step) * DEGREE;
    opened->angle_source = "flags";
    return ASTRA_OK;
}

static astra_angle_unit unit_named(const char *name) {
    if (strncasecmp(name, "deg", 3) == 0 || strcasecmp(name, "\u00b0") == 0)
        return ASTRA_ANGLES_DEGREES;
    return strncasecmp(name, "rad", 3) == 0 ? ASTRA_ANGLES_RADIANS : ASTRA_ANGLES_AUTO;
}

static astra_status settle_unit(scan *opened, const char *label, double span, astra_error *error) {
    astra_angle_unit *unit = &opened->settings->angle_unit;
    if (*unit != ASTRA_ANGLES_AUTO)
        return ASTRA_OK;
    const bool like_radians = span < ONE_TURN_AND_A_BIT;
    const bool like_degrees = span > 150 && span < 370;
    *unit = unit_named(label);
    REQUIRE(*unit != ASTRA_ANGLES_AUTO || !label[0], error,
            "%s: " ANGLES_PATH " has the unknown unit \"%s\"; give --angle-unit deg or rad if it "
            "is one of those, or " ANGLE_FLAGS,
            opened->contents->path, label);
    if (*unit == ASTRA_ANGLES_AUTO) {
        *unit = like_radians ? ASTRA_ANGLES_RADIANS : ASTRA_ANGLES_DEGREES;
        WARN(opened->observer,
             ANGLES_PATH " states no unit and spans %g, so it is taken as %s; "
                         "--angle-unit overrides that",
             span, like_radians ? "radians" : "degrees");
    }
    const bool contradicted =
        *unit == ASTRA_ANGLES_RADIANS ? like_degrees : like_radians && span > 0;
    REQUIRE(!contradicted, error,
            "%s: " ANGLES_PATH " is labelled \"%s\" but spans %g, which looks like %s; "
            "say which is right with --angle-unit deg or rad",
            opened->contents->path, label, span, like_radians ? "radians" : "degrees");
    return ASTRA_OK;
}

static astra_status angles_from_file(scan *opened, astra_error *error) {
    const char *path = opened->contents->path;
    scan_values stored;
    const astra_status status = scan_file_read_values(opened->file, ANGLES_PATH, &stored, error);
    opened->rig.angles = stored.values;
    opened->angle_source = ANGLES_PATH;
    TRY(status);
    REQUIRE(stored.count > 0, error,
            "%s: " ANGLES_PATH " is missing or empty, so there are no angles for " VIEWS_PATH
            " (views: %" PRId64 "); " ANGLE_FLAGS,
            path, opened->rig.views);
    REQUIRE(stored.count == opened->rig.views, error,
            "%s: " ANGLES_PATH " has %" PRId64 " angles, but " VIEWS_PATH " has %" PRId64
            " views; " ANGLE_FLAGS,
            path, stored.count, opened->rig.views);
    astra_error why;
    REQUIRE(angles_check(stored.values, stored.count, &why) == ASTRA_OK, error,
            "%s: " ANGLES_PATH ": %s, or " ANGLE_FLAGS, path, why.message);
    double low = INFINITY, high = -INFINITY;
    for (int64_t view = 0; view < stored.count; ++view) {
        low = fmin(low, stored.values[view]);
        high = fmax(high, stored.values[view]);
    }
    REQUIRE(high > low || stored.count == 1, error,
            "%s: every angle in " ANGLES_PATH " is %g; " ANGLE_FLAGS, path, low);
    TRY(settle_unit(opened, stored.unit, high - low, error));
    if (opened->settings->angle_unit == ASTRA_ANGLES_DEGREES)
        for (int64_t view = 0; view < stored.count; ++view)
            opened->rig.angles[view] *= DEGREE;
    return ASTRA_OK;
}

astra_status scan_settle_angles(scan *opened, astra_error *error) {
    const astra_settings *s = opened->settings;
    const bool from_file = isnan(s->angle_start) && isnan(s->angle_step) && isnan(s->angle_end);
    TRY(from_file ? angles_from_file(opened, error) : angles_from_flags(opened, error));
    TRY(angles_check(opened->rig.angles, opened->rig.views, error));
    if (s->reverse_rotation)
        for (int64_t view = 0; view < opened->rig.views; ++view)
            opened->rig.angles[view] = 0 - opened->rig.angles[view];
    return ASTRA_OK;
}
