/* A scan's angles: from the flags or a file, in a unit that is stated or plain to see, and never
 * invented. */
#include "geometry/angles.h"
#include "scan/scan.h"

#include <stdlib.h>
#include <strings.h>

/* Angles that span less are radians: no scan is seven degrees long. */
static const double ONE_TURN_AND_A_BIT = 7;

static bool ends_a_half_turn(double steps, double step) {
    const double arc = fabs(steps * step), off = fabs(remainder(arc, 180));
    return arc > 90 &&
           (off < 0.01 * fabs(step) || fabs(remainder(arc + fabs(step), 180)) < 0.01 * fabs(step));
}

/* Where the files' numbers skip, a file is lost, or was a flat. It was a view if only with it do
 * the steps make up a half turn or a whole one. */
static const double *numbers_as_steps(const scan_file *file, const astra_settings *s) {
    const name_numbers *numbers = &file->view_numbers;
    const int64_t skip = file->view_files ? numbers_find_skip(numbers, file->views) : 0;
    if (skip == 0 || ends_a_half_turn((double)(file->views - 1), s->angle_step))
        return NULL;
    const char *before = base_name(file->view_files->names[skip - 1]),
               *after = base_name(file->view_files->names[skip]);
    if (numbers->are_series &&
        ends_a_half_turn(numbers->values[file->views - 1] - numbers->values[0], s->angle_step)) {
        NOTE(file->observer, "the files' numbers skip from %s to %s, and so do their angles",
             before, after);
        return numbers->values;
    }
    WARN(file->observer,
         "the files' numbers skip from %s to %s; if one is lost or is no view, later views get "
         "the wrong angles, so check the files, or give --angles",
         before, after);
    return NULL;
}

/* Files that are named by their angles get those, in whatever order the angles were listed. */
static astra_status follow_names(const scan_file *file, double *angles, astra_error *error) {
    const double ROUNDING = 0.051, *named = file->view_numbers.values;
    if (!file->view_files || !file->view_numbers.are_angles)
        return ASTRA_OK;
    sorted_view *by_name = NULL;
    ALLOCATE(by_name, 2 * file->views, error);
    sorted_view *by_angle = by_name + file->views;
    for (int64_t view = 0; view < file->views; ++view) {
        by_name[view] = (sorted_view){named[view], view};
        by_angle[view] = (sorted_view){angles[view], view};
    }
    qsort(by_name, (size_t)file->views, sizeof *by_name, compare_sorted_views);
    qsort(by_angle, (size_t)file->views, sizeof *by_angle, compare_sorted_views);
    bool match = true, moves = false;
    for (int64_t i = 0; i < file->views; ++i) {
        const double rounding = fmod(by_name[i].angle, 1) == 0 ? 0.5 : ROUNDING;
        match &= fabs(by_name[i].angle - by_angle[i].angle / DEGREE) <= rounding;
        moves |= by_name[i].view != by_angle[i].view;
    }
    for (int64_t i = 0; i < file->views && match; ++i)
        angles[by_name[i].view] = by_angle[i].angle;
    free(by_name);
    if (match && moves)
        NOTE(file->observer,
             "each file gets the angle in its name, rather than the next in the list");
    return ASTRA_OK;
}

static astra_status angles_from_flags(const scan_file *file, const astra_settings *s,
                                      resolved_angles *angles, astra_error *error) {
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
    const double *steps = numbers_as_steps(file, s);
    for (int64_t view = 0; view < file->views; ++view)
        angles->values[view] =
            (start + (steps ? steps[view] - steps[0] : (double)view) * step) * DEGREE;
    text_format(angles->source, sizeof angles->source, "flags");
    return follow_names(file, angles->values, error);
}

static astra_angle_unit unit_named(const char *name) {
    if (strncasecmp(name, "deg", 3) == 0 || strcasecmp(name, "\u00b0") == 0)
        return ASTRA_ANGLES_DEGREES;
    return strncasecmp(name, "rad", 3) == 0 ? ASTRA_ANGLES_RADIANS : ASTRA_ANGLES_AUTO;
}

/* A guess that is the layout's custom is only noted. */
static astra_angle_unit guess_unit(const scan_file *file, const stored_angles *stored, double arc) {
    const astra_angle_unit unit =
        arc < ONE_TURN_AND_A_BIT ? ASTRA_ANGLES_RADIANS : ASTRA_ANGLES_DEGREES;
    char guess[ASTRA_MESSAGE_SIZE];
    text_format(guess, sizeof guess,
                "%s states no unit and spans %g, so it is taken as %s; --angle-unit overrides that",
                stored->source, arc, unit == ASTRA_ANGLES_RADIANS ? "radians" : "degrees");
    const bool is_plain = unit == ASTRA_ANGLES_RADIANS || arc > 30;
    if (unit == stored->usual_unit && is_plain)
        NOTE(file->observer, "%s", guess);
    else
        WARN(file->observer, "%s", guess);
    return unit;
}

static bool are_round(const stored_values *list) {
    for (int64_t i = 0; i < list->count; ++i)
        if (fabs(remainder(list->values[i], 0.01)) > 1e-9)
            return false;
    return true;
}

static astra_status resolve_unit(const scan_file *file, const stored_angles *stored, double arc,
                                 astra_angle_unit *unit, astra_error *error) {
    const char *label = stored->list.unit;
    const bool like_radians = arc < ONE_TURN_AND_A_BIT;
    /* Golden angles go on for many turns. Whoever heads a list as radians has computed them. */
    const bool like_degrees =
        arc > 150 && arc < 370 && (!stored->list.is_text || are_round(&stored->list));
    REQUIRE(
        !stored->may_be_many_radians || like_radians || like_degrees || are_round(&stored->list),
        error,
        "%s spans %g, which could be degrees or radians; say which with --angle-unit deg or rad",
        stored->source, arc);
    *unit = *label ? unit_named(label) : guess_unit(file, stored, arc);
    REQUIRE(
        *unit != ASTRA_ANGLES_AUTO, error,
        "%s: %s has the unknown unit \"%s\"; give --angle-unit deg or rad if it is one of those, "
        "or " ANGLE_FLAGS,
        file->path, stored->source, label);
    const bool contradicted =
        *unit == ASTRA_ANGLES_RADIANS ? like_degrees : like_radians && arc > 0;
    REQUIRE(!contradicted, error,
            "%s: %s is labelled \"%s\" but spans %g, which looks like %s; say which is right with "
            "--angle-unit deg or rad",
            file->path, stored->source, label, arc, like_radians ? "radians" : "degrees");
    return ASTRA_OK;
}

static astra_status angles_from_file(const scan_file *file, const astra_settings *s,
                                     resolved_angles *angles, astra_error *error) {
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
        TRY(resolve_unit(file, &stored, high - low, &angles->unit, error));
    const double scale = stored.sign * (angles->unit == ASTRA_ANGLES_DEGREES ? DEGREE : 1);
    for (int64_t view = 0; view < file->views; ++view)
        values[view] = 0 + (values[view] + stored.start) * scale;
    return stored.list.follows_files ? ASTRA_OK : follow_names(file, values, error);
}

astra_status resolve_angles(const scan_file *file, const astra_settings *s, resolved_angles *angles,
                            astra_error *error) {
    *angles = (resolved_angles){.unit = s->angle_unit};
    const bool are_stored = isnan(s->angle_start) && isnan(s->angle_step) && isnan(s->angle_end);
    TRY(are_stored ? angles_from_file(file, s, angles, error)
                   : angles_from_flags(file, s, angles, error));
    return angles_check(angles->values, file->views, error);
}
