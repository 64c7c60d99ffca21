/* A sweep's page. It holds all its pictures and numbers as plain markup, which sweep.js reads for
 * the sliders and the plots. */
#include "commands/sweep/results.h"

static void print_summary(const sweep_results *results, FILE *page) {
    const sweep *of = results->of;
    const int64_t *shape = of->volume.shape;
    put(page, "<p>Best by %s: <a href=\"#point-%" PRId64 "\"><code>",
        COLUMN_NAMES[results->best_by], results->best);
    html_text(page, of->report.best_flags);
    put(page,
        "</code></a>, which is saved in <code>" CONFIG_NAME
        "</code>.</p>\n<p class=\"faint\">%" PRId64 " points of %" PRId64 " x %" PRId64
        " x %" PRId64 " voxels. Each picture is slice %" PRId64
        ", from %s (black) to %s (white) per %s.</p>\n",
        of->grid.points, shape[0], shape[1], shape[2], of->box.slices.first + shape[0] / 2,
        figure(results->scale.black, 3).text, figure(results->scale.white, 3).text,
        of->volume.length_unit);
    html_warnings(page, &of->log.warnings);
}

static void print_slider(const sweep_results *results, const sweep_axis *axis, FILE *page) {
    const char *name = axis->option->name;
    put(page,
        "<label>%s <output></output>\n<input type=\"range\" name=\"%s\" min=\"0\" max=\"%" PRId64
        "\" value=\"%" PRId64 "\" list=\"%s-values\"></label>\n<datalist id=\"%s-values\">",
        name, name, axis->values.count - 1, axis_place(axis, results->best), name, name);
    for (int64_t i = 0; i < axis->values.count; ++i) {
        put(page, "<option value=\"%" PRId64 "\" label=\"", i);
        html_text(page, axis->values.names[i]);
        put(page, "\"></option>");
    }
    put(page, "</datalist>\n");
}

static void print_viewer(const sweep_results *results, FILE *page) {
    const sweep_grid *grid = &results->of->grid;
    put(page, "<section id=\"viewer\">\n<figure><img id=\"whole\" alt=\"The chosen point\">"
              "<figcaption>The whole slice</figcaption></figure>\n");
    if (results->points->middle)
        put(page, "<figure><img id=\"middle\" alt=\"Its middle\"><figcaption>Its middle, voxel for "
                  "voxel</figcaption></figure>\n");
    put(page, "<form>\n");
    for (int i = 0; i < grid->count; ++i)
        print_slider(results, &grid->axes[i], page);
    put(page, "<table>\n");
    for (int column = 0; column < RESULT_COLUMNS; ++column)
        if (results->has[column])
            put(page, "<tr data-name=\"%s\"%s><th>%s</th><td></td></tr>\n", COLUMN_NAMES[column],
                column < SCORE_COLUMNS ? " class=\"score\"" : "", COLUMN_NAMES[column]);
    put(page, "</table>\n<p><code id=\"flags\"></code></p>\n</form>\n</section>\n"
              "<h2>Scores</h2>\n<p class=\"faint\">Along each setting, with the others where their "
              "sliders stand. Higher is better for sharpness, and lower for the rest.</p>\n"
              "<section id=\"plots\"></section>\n");
}

static void print_point(const sweep_results *results, int64_t row, FILE *page) {
    const sweep_grid *grid = &results->of->grid;
    const point_result *point = &results->points[row];
    put(page, "<figure id=\"point-%" PRId64 "\"%s", row,
        row == results->best ? " class=\"best\"" : "");
    for (int column = 0; column < RESULT_COLUMNS; ++column)
        if (results->has[column])
            put(page, " data-%s=\"%s\"", COLUMN_NAMES[column],
                figure(point->numbers[column], 6).text);
    put(page, "><img alt=\"Point %" PRId64 "\" loading=\"lazy\" src=\"" THUMBNAIL_SOURCE "%s\"",
        row, point->whole);
    if (point->middle)
        put(page, " data-middle=\"" THUMBNAIL_SOURCE "%s\"", point->middle);
    put(page, "><figcaption>");
    for (const sweep_axis *axis = grid->axes; axis < grid->axes + grid->count; ++axis) {
        put(page, "%s%s ", axis == grid->axes ? "" : "<br>", axis->option->name);
        html_text(page, axis_value(axis, row));
    }
    put(page, "</figcaption></figure>\n");
}

astra_status print_sweep_page(const void *user, FILE *page, astra_error *error) {
    enum { FEWEST_ACROSS = 4, MOST_ACROSS = 12 };
    const sweep_results *results = user;
    const sweep_grid *grid = &results->of->grid;
    html_begin(page, "Sweep of", results->of->scan_path);
    print_summary(results, page);
    print_viewer(results, page);
    /* Where it can, each column has one value of the last setting. */
    const int64_t last = grid->axes[grid->count - 1].values.count;
    put(page, "<h2>All points</h2>\n<section id=\"sheet\" style=\"--across: %" PRId64 "\">\n",
        last > MOST_ACROSS ? 2 * (int64_t)FEWEST_ACROSS : round_up(FEWEST_ACROSS, last));
    for (int64_t row = 0; row < grid->points; ++row)
        print_point(results, row, page);
    put(page, "</section>\n<script>\n%s</script>\n", (const char *)SWEEP_SCRIPT);
    html_end(page);
    return ASTRA_OK;
}
