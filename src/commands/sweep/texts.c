/* A sweep's table, and the config file of its best point. */
#include "commands/sweep/results.h"
#include "io/readers/readers.h"

astra_status print_sweep_table(const void *user, FILE *text, astra_error *error) {
    const sweep_results *results = user;
    const sweep_grid *grid = &results->of->grid;
    for (int i = 0; i < grid->count; ++i)
        csv_text(text, i == 0, grid->axes[i].option->name);
    for (int column = 0; column < RESULT_COLUMNS; ++column)
        if (results->has[column])
            csv_text(text, false, COLUMN_NAMES[column]);
    put(text, "\n");
    for (int64_t row = 0; row < grid->points; ++row) {
        for (int i = 0; i < grid->count; ++i)
            csv_text(text, i == 0, axis_value(&grid->axes[i], row));
        for (int column = 0; column < RESULT_COLUMNS; ++column)
            if (results->has[column])
                csv_number(text, results->points[row].numbers[column]);
        put(text, "\n");
    }
    return ASTRA_OK;
}

/* A config file has no escapes, so some names cannot be written in one. */
static void print_setting(const sweep *of, const astra_option *option, const astra_settings *s,
                          FILE *text) {
    char value[OPTION_TEXT_SIZE];
    astra_option_format(option, s, value, sizeof value);
    const char *quote = option->type != ASTRA_OPTION_TEXT ? "" : strchr(value, '"') ? "'" : "\"";
    const bool has_unit = strcmp(option->name, "pixel-size") == 0 && !s->setup.has_bare_pixel_size;
    if (strpbrk(value, "\r\n") || (*quote && strchr(value, *quote)))
        WARN(&of->log.observer, "--%s cannot be written in " CONFIG_NAME "; give it as a flag",
             option->name);
    else
        put(text, "%s = %s%s%s%s\n", option->name, quote, value, quote, has_unit ? "mm" : "");
}

/* Some settings, such as --bin, give another grid than the first point's, which was scored. */
static astra_status keep_grid(const sweep *of, astra_settings *s, astra_error *error) {
    SCOPED(startup_close) job_startup start = {0};
    SCOPED(problem_release) recon_problem own = {0};
    TRY(startup_open(&start, s, (startup_terms){of->scan_path}, NULL, error));
    TRY(problem_make(&own, &start.request, start.calibration, NULL, error));
    const astra_grid *a = &own.asked.grid, *b = &of->box.grid;
    const bool is_stack = of->box.is_stack && own.box.is_stack,
               same_plane = a->nx == b->nx && a->ny == b->ny && a->voxel_x == b->voxel_x,
               same_height =
                   a->nz == b->nz && a->voxel_z == b->voxel_z && a->center_z == b->center_z;
    if (!same_plane || !(is_stack || same_height))
        sweep_impose_grid(of, is_stack, s);
    return ASTRA_OK;
}

/* It leaves out the slices that were tried, how the sweep was run, and what the algorithm has no
 * use for. */
astra_status print_sweep_config(const void *user, FILE *text, astra_error *error) {
    const sweep_results *results = user;
    const sweep *of = results->of;
    const double *numbers = results->points[results->best].numbers;
    astra_settings s = sweep_grid_settings(&of->grid, &of->base, results->best);
    TRY(request_resolve_method(&s, NULL, error));
    TRY(arrays_take(&s, error)); /* so that a run without them is refused */
    s.setup.center = or_else(numbers[COLUMN_CENTER], s.setup.center);
    s.regularization = or_else(numbers[COLUMN_REGULARIZATION], s.regularization);
    s.iterations = (int64_t)or_else(numbers[COLUMN_ITERATIONS], (double)s.iterations);
    s.slices = (astra_range){0};
    s.transpose_frames = of->is_transposed ? ASTRA_TOGGLE_ON : s.transpose_frames;
    TRY(keep_grid(of, &s, error));
    put(text,
        "# The best point of a sweep, by %s: row %" PRId64 " of " TABLE_NAME ", counted from 0.\n"
        "# For the whole volume: reconstruct SCAN -o OUT --config " CONFIG_NAME "\n"
        "# The sweep had --slices %" PRId64 ":%" PRId64 "\n",
        COLUMN_NAMES[results->best_by], results->best, of->box.slices.first, of->box.slices.end);
    for (const astra_option *option = astra_settings_options(); option->name; ++option)
        if (sweep_grid_varies(&of->grid, option)
                ? option_has_value(option, &s)
                : option_is_set(option, &s) && changes_result(option))
            print_setting(of, option, &s, text);
    return ASTRA_OK;
}
