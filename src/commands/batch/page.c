/* A batch's page. It has no script. */
#include "commands/batch/results.h"
#include "commands/results/plot.h"
#include "commands/results/thumbnail.h"

#include <ctype.h>

/* The plot spans a column at least, so that a steady centre looks steady. */
static void print_drift(const batch_results *results, FILE *page) {
    const int64_t count = results->count;
    double low = NAN, high = NAN;
    for (int64_t i = 0; i < count; ++i) {
        low = fmin(low, results->volumes[i].center);
        high = fmax(high, results->volumes[i].center);
    }
    if (count < 2 || isnan(low))
        return;
    put(page, "<h2>Centres</h2>\n<p class=\"faint\">They drift over %s columns.</p>\n",
        figure(high - low, 3).text);
    const double spare = fmax(1 - (high - low), 0) / 2;
    const plot_frame frame = {low - spare, high + spare, count};
    plot_begin(page, frame, "the volumes, in the order that they were given");
    for (int64_t i = 0; i < count; ++i) {
        const volume_result *v = &results->volumes[i];
        if (!isnan(v->center))
            put(page,
                "<a href=\"#volume-%" PRId64 "\"><circle cx=\"%s\" cy=\"%s\" r=\"4\" "
                "class=\"%s\"><title>%s</title></circle></a>\n",
                i, plot_x(frame, i).text, plot_y(frame, v->center).text,
                v->has_jumped ? "warning" : "chosen", figure(v->center, 6).text);
    }
    put(page, "</svg>\n");
}

/* A volume of version 1 has no page. */
static void print_name(const batch *of, const volume_result *v, FILE *page) {
    const bool has_page = v->done && size_of_file(batch_report_path(of, v->name).text) > 0;
    if (has_page) {
        put(page, "<a href=\"" REPORTS_NAME "/");
        for (const unsigned char *c = (const unsigned char *)v->name; *c; ++c)
            put(page, (*c < 128 && isalnum(*c)) || strchr("._-", *c) ? "%c" : "%%%02X", *c);
        put(page, ".html\">");
    }
    put(page, "<code>");
    html_text(page, v->name);
    put(page, "</code>%s", has_page ? "</a>" : "");
}

static void print_volume(const batch_results *results, const volume_result *v, FILE *page) {
    put(page, "<tr id=\"volume-%" PRId64 "\"><td>", (int64_t)(v - results->volumes));
    if (v->done) {
        put(page, "<img alt=\"The middle slice\" loading=\"lazy\" src=\"" THUMBNAIL_SOURCE);
        html_text(page, text_of(v->done, "thumbnail"));
        put(page, "\">");
    }
    put(page, "</td><td>");
    print_name(results->of, v, page);
    put(page, "<br><span class=\"faint\">");
    html_text(page, v->scan);
    put(page,
        "</span></td><td class=\"number\">%s</td><td class=\"number\">%s</td><td "
        "class=\"number\">%s</td><td "
        "class=\"number\">%s</td><td>",
        figure(number_of(v->done, "misfit"), 2).text, figure(v->center, 6).text,
        figure(v->drift, 3).text, figure(number_of(v->done, "center_confidence"), 2).text);
    if (!v->done) {
        put(page, "<span class=\"failure\">%s: ", v->state == VOLUME_FAILED ? "Failed" : "Missing");
        html_text(page, v->problem);
        put(page, "</span>");
    }
    html_warnings(page, &v->warnings);
    put(page, "</td></tr>\n");
}

astra_status print_batch_page(const void *user, FILE *page, astra_error *error) {
    const batch_results *results = user;
    const batch *of = results->of;
    const astra_batch_report *r = &of->report;
    int64_t warned = 0;
    for (int64_t i = 0; i < results->count; ++i)
        warned += results->volumes[i].warnings.count > 0;
    html_begin(page, "Batch in", of->folder.path);
    put(page,
        "<p>%" PRId64 " of %" PRId64 " volumes are done, %" PRId64
        " of them with warnings. Failed: %" PRId64 ". Missing: %" PRId64 ".</p>\n",
        results->count - r->failed - r->missing, results->count, warned, r->failed, r->missing);
    html_warnings(page, &of->log.warnings);
    print_drift(results, page);
    put(page,
        "<h2>Volumes, the worst first</h2>\n<table id=\"scans\">\n<tr><th>Middle "
        "slice</th><th>Volume</th>"
        "<th>Misfit</th><th>Centre</th><th>Drift</th><th>Confidence</th><th>Warnings</th></tr>\n");
    for (int64_t i = 0; i < results->count; ++i)
        print_volume(results, results->worst_first[i], page);
    put(page, "</table>\n");
    html_end(page);
    return ASTRA_OK;
}
