#include "commands/sweep/points/grid.h"

#include "base/text/number.h"
#include "io/text/text.h"
#include "options/option.h"

#include <astra_c/settings.h>
#include <math.h>
#include <stdlib.h>

#define FORMS "NAME=A,B,C or NAME=START:STOP:STEP"

/* Fewer than a double has, so that three steps of 0.1 are 0.3. */
enum { STEP_DIGITS = 12 };

static bool takes_count(const astra_option *option) {
    return option->type == ASTRA_OPTION_COUNT || option->type == ASTRA_OPTION_COUNT_OR_AUTO;
}

static bool takes_length(const astra_option *option) {
    return option->type == ASTRA_OPTION_LENGTH || option->type == ASTRA_OPTION_OFFSET;
}

static bool takes_steps(const astra_option *option) {
    return takes_count(option) || takes_length(option) || option->type == ASTRA_OPTION_WEIGHT ||
           option->type == ASTRA_OPTION_AMOUNT || option->type == ASTRA_OPTION_NUMBER ||
           option->type == ASTRA_OPTION_NUMBER_OR_AUTO ||
           option->offset == offsetof(astra_settings, entry);
}

/* Steps may meet a value again, once they are rounded, or where two runs of them join. */
static astra_status add_value(sweep_axis *axis, const char *text, astra_error *error) {
    TRY(option_check(axis->option, text, error));
    return names_find(&axis->values, text) < 0 ? names_add(&axis->values, text, error) : ASTRA_OK;
}

static bool read_number(const astra_option *option, const char *text, double *number) {
    const astra_option alone = {option->name,
                                takes_length(option) ? ASTRA_OPTION_OFFSET : ASTRA_OPTION_NUMBER,
                                offsetof(astra_setup, axis_offset)};
    astra_setup read = {0};
    const bool is_number = text && astra_option_parse(&alone, text, &read, NULL) == ASTRA_OK;
    *number = is_number ? read.axis_offset : *number;
    return is_number;
}

static astra_status add_steps(sweep_axis *axis, const char *steps, astra_error *error) {
    const astra_option *option = axis->option;
    char copy[256], *rest = copy;
    text_format(copy, sizeof copy, "%s", steps);
    double start = NAN, stop = NAN, step = NAN;
    const bool has_ends = read_number(option, strsep(&rest, ":"), &start) &&
                          read_number(option, strsep(&rest, ":"), &stop),
               multiplies = rest && *rest == 'x';
    REQUIRE(has_ends && rest && read_number(option, rest + multiplies, &step), error,
            "--vary %s cannot be \"%s\"; steps are START:STOP:STEP, such as 10:50:5, or 1:64:x2 to "
            "double",
            option->name, steps);
    const double last = multiplies ? log(stop / start) / log(step) : (stop - start) / step;
    REQUIRE(isfinite(last) && last > -1e-9 && (!multiplies || step > 0), error,
            "--vary %s=%s is empty: steps of %s%g do not lead from %g to %g", option->name, steps,
            multiplies ? "x" : "", step, start, stop);
    REQUIRE(last + (double)axis->values.count < ASTRA_MOST_POINTS, error,
            "--vary %s=%s makes %.6g points, and the limit is %d; take longer steps", option->name,
            steps, floor(last) + 1, ASTRA_MOST_POINTS);
    for (int64_t i = 0; (double)i <= last + 1e-9; ++i) {
        const double exact = multiplies ? start * pow(step, (double)i) : start + (double)i * step,
                     value = number_rounded(
                         exact, multiplies ? exact : fmax(fabs(start), fabs(stop)), STEP_DIGITS);
        char text[64];
        if (takes_count(option) && (multiplies || value == floor(value)))
            text_format(text, sizeof text, "%.0f", round(value));
        else
            number_format(value, text, sizeof text);
        if (strpbrk(steps, "mM"))
            text_append(text, sizeof text, "mm");
        TRY(add_value(axis, text, error));
    }
    return ASTRA_OK;
}

static astra_status add_values(sweep_axis *axis, char *list, astra_error *error) {
    const char *name = axis->option->name, *separator = strchr(list, ';') ? ";" : ",";
    for (char *item; (item = strsep(&list, separator));) {
        item = trimmed(item, " ");
        if (!*item && !list && *separator == ';' && axis->values.count > 0)
            break; /* which lets one value have commas */
        REQUIRE(*item, error, "--vary %s has an empty value; write " FORMS, name);
        REQUIRE(axis->values.count < ASTRA_MOST_POINTS, error,
                "--vary %s has more values than the limit of %d points", name, ASTRA_MOST_POINTS);
        TRY((takes_steps(axis->option) && strchr(item, ':') ? add_steps : add_value)(axis, item,
                                                                                     error));
    }
    return ASTRA_OK;
}

bool axis_is_at_end(const sweep_axis *axis, int64_t point) {
    double own = NAN, other = NAN;
    int64_t lower = 0, higher = 0;
    if (!read_number(axis->option, axis_value(axis, point), &own))
        return false;
    for (int64_t i = 0; i < axis->values.count; ++i)
        if (read_number(axis->option, axis->values.names[i], &other)) {
            lower += other < own;
            higher += other > own;
        }
    return lower + higher >= 2 && (lower == 0 || higher == 0);
}

bool sweep_grid_varies(const sweep_grid *self, const astra_option *option) {
    for (int i = 0; i < self->count; ++i)
        if (self->axes[i].option == option)
            return true;
    return false;
}

static astra_status check_variable(const sweep_grid *grid, const astra_option *option,
                                   astra_error *error) {
    const char *name = option->name;
    REQUIRE(option_stage_of(option) != STAGE_GRID, error,
            "--%s cannot be varied, as all points share one output grid; give it one value", name);
    REQUIRE(option_stage_of(option) != STAGE_FILES && !option_has(option, OF_COMMAND), error,
            "--%s cannot be varied, as it does not change a reconstruction", name);
    REQUIRE(!sweep_grid_varies(grid, option), error,
            "--%s is varied twice; give all its values in one --vary", name);
    return ASTRA_OK;
}

static astra_status add_axis(sweep_grid *grid, char *varied, astra_error *error) {
    char *list = varied, *name = strsep(&list, "=");
    const astra_option *option = option_find_spelled(astra_settings_options(), name);
    REQUIRE(list, error, "--vary cannot be \"%s\"; it takes " FORMS, name);
    REQUIRE(option, error,
            "--vary: there is no setting \"%s\"; the names are the flags of reconstruct, such as "
            "center or regularization",
            name);
    TRY(check_variable(grid, option, error));
    sweep_axis *axis = &grid->axes[grid->count++];
    axis->option = option;
    return add_values(axis, list, error);
}

astra_status sweep_grid_parse(const char *const *varied, int64_t count, sweep_grid *made,
                              astra_error *error) {
    *made = (sweep_grid){.points = 1};
    REQUIRE(varied && count > 0, error, "nothing is varied; give --vary " FORMS);
    REQUIRE(count <= MOST_AXES, error, "at most %d settings can be varied at once", MOST_AXES);
    double points = 1;
    for (int i = 0; i < count; ++i) {
        REQUIRE_GIVEN(varied[i], error);
        OWNED(free) char *copy = NULL;
        DUPLICATE(copy, varied[i], (int64_t)strlen(varied[i]) + 1, error);
        TRY(add_axis(made, copy, error));
        points *= (double)made->axes[i].values.count;
    }
    REQUIRE(points <= ASTRA_MOST_POINTS, error,
            "the grid has %.6g points, and the limit is %d; take fewer values, and sweep again "
            "about the best",
            points, ASTRA_MOST_POINTS);
    for (int i = made->count - 1; i >= 0; --i) {
        made->axes[i].stride = made->points;
        made->points *= made->axes[i].values.count;
    }
    return ASTRA_OK;
}

void sweep_grid_release(sweep_grid *self) {
    for (int i = 0; i < self->count; ++i)
        names_release(&self->axes[i].values);
}

astra_settings sweep_grid_settings(const sweep_grid *self, const astra_settings *base,
                                   int64_t point) {
    astra_settings settings = *base;
    for (const sweep_axis *axis = self->axes; axis < self->axes + self->count; ++axis)
        (void)astra_option_parse(axis->option, axis_value(axis, point), &settings,
                                 NULL); /* each value has been checked */
    return settings;
}

void sweep_grid_flags(const sweep_grid *self, int64_t point, char *text, size_t size) {
    text[0] = '\0';
    for (const sweep_axis *axis = self->axes; axis < self->axes + self->count; ++axis)
        text_format(text + strlen(text), size - strlen(text), "%s--%s=%s", *text ? " " : "",
                    axis->option->name, axis_value(axis, point));
}

int sweep_grid_count(const sweep_grid *grid, unsigned traits) {
    int count = 0;
    for (int i = 0; i < grid->count; ++i)
        count += option_has(grid->axes[i].option, traits);
    return count;
}

bool sweep_scores_geometry(const sweep_grid *grid) {
    return sweep_grid_count(grid, ALIGNS) == grid->count &&
           (grid->count > 1 || strcmp(grid->axes[0].option->name, "center") != 0);
}
