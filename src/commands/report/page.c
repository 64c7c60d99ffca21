/* A report's page. It has no script, and needs no other file. */
#include "commands/report/report.h"
#include "commands/results/plot.h"
#include "commands/results/thumbnail.h"
#include "io/text/text.h"
#include "options/option.h"

#include <unistd.h>

#define TITLE "Reconstruction of"

typedef struct report_page {
    const recon_job *job;
    const journal *heard;
    astra_report report;
    report_pictures pictures;
} report_page;

/* The longest 1, 2 or 5 times a power of ten that is at most a third of the picture. */
static void print_scale_bar(FILE *page, double width, const char *unit) {
    const double power = pow(10, floor(log10(width / 3))), room = width / 3 / power,
                 length = power * (room >= 5   ? 5
                                   : room >= 2 ? 2
                                               : 1);
    const bool is_mm = strcmp(unit, "mm") == 0;
    const int thousands = !is_mm || length > 0.9 ? 0 : length > 0.0009 ? 1 : 2;
    put(page, "<div class=\"scale\" style=\"width: %s%%\">%s %s</div>",
        figure(100 * length / width, 4).text, figure(length * pow(1000, thousands), 3).text,
        is_mm ? (const char *[]){"mm", "&micro;m", "nm"}[thousands] : "pixels");
}

static void print_picture(const report_page *self, const picture *shown, const char *caption,
                          FILE *page) {
    put(page, "<figure><img alt=\"%s\" style=\"aspect-ratio: %s\" src=\"" THUMBNAIL_SOURCE "%s\">",
        caption, figure(shown->width / shown->height, 6).text, shown->png);
    print_scale_bar(page, shown->width, self->report.length_unit);
    put(page, "<figcaption>%s</figcaption></figure>\n", caption);
}

static void print_pictures(const report_page *self, FILE *page) {
    static const char *const CUTS[] = {"The middle slice: x across, y down",
                                       "Across y: x across, z down", "Across x: y across, z down"};
    const report_pictures *pictures = &self->pictures;
    put(page, "<h2>Three cuts</h2>\n<div class=\"pictures\" id=\"cuts\">\n");
    for (int i = 0; i < COUNT_OF(CUTS); ++i)
        print_picture(self, &pictures->cuts[i], CUTS[i], page);
    put(page, "</div>\n<p class=\"faint\">Black is %s and white is %s per %s.</p>\n",
        figure(pictures->scale.black, 3).text, figure(pictures->scale.white, 3).text,
        self->report.length_unit);
    if (!pictures->cured[BEFORE].png)
        return;
    put(page, "<h2>Before and after the corrections</h2>\n<div class=\"pictures\" id=\"cured\">\n");
    print_picture(self, &pictures->cured[BEFORE], "Before", page);
    print_picture(self, &pictures->cured[AFTER], "After", page);
    put(page,
        "</div>\n<p class=\"faint\">Slice %" PRId64
        ", by filtered backprojection, on one grey scale.</p>\n",
        pictures->cured_slice);
}

static void print_number(FILE *page, const char *name, double value, double uncertainty,
                         const char *unit) {
    put(page, "<tr><th>%s</th><td>%s%s%s %s</td></tr>\n", name, figure(value, 6).text,
        isnan(uncertainty) ? "" : " &plusmn; ", figure(uncertainty, 1).text, unit);
}

static void print_findings(const report_page *self, FILE *page) {
    const astra_report *r = &self->report;
    const astra_alignment_summary *found = &r->alignment;
    put(page,
        "<h2>What was found</h2>\n<table id=\"found\">\n<tr><th>The volume</th><td>%" PRId64
        " &times; %" PRId64 " &times; %" PRId64 " (z, y, x), with voxels of %s %s</td></tr>\n",
        r->shape[0], r->shape[1], r->shape[2], figure(r->voxel_size[2], 4).text, r->length_unit);
    if (!isnan(found->misfit))
        put(page, "<tr><th>The misfit</th><td>%s%s%s</td></tr>\n", figure(found->misfit, 2).text,
            found->misfit_before > found->misfit ? ", and before the alignment " : "",
            figure(found->misfit_before > found->misfit ? found->misfit_before : NAN, 2).text);
    for (astra_fit which = 0; which < ASTRA_FIT_SHIFTS; ++which)
        if (!isnan(*fitted_in(&r->settings.setup, which)))
            print_number(page, FITTED_NUMBERS[which].words, *fitted_in(&r->settings.setup, which),
                         found->uncertainties[which], FITTED_NUMBERS[which].unit);
    if (found->shifts_rms > 0)
        print_number(page, "Each view's shift", round(1000 * found->shifts_rms) / 1000,
                     found->shifts_uncertainty, "pixels rms");
    put(page, "<tr><th>Cures</th><td>%s</td></tr>\n</table>\n<ul class=\"faint\">\n",
        r->applied ? cures_listed(r->applied).text : "none");
    for (int64_t i = 0; i < self->heard->notes.count; ++i) {
        put(page, "<li>");
        html_text(page, self->heard->notes.names[i]);
        put(page, "</li>\n");
    }
    put(page, "</ul>\n");
}

static void print_plots(const report_page *self, FILE *page) {
    const scan_alignment *alignment = &self->job->problem.calibration->alignment;
    const int64_t views = problem_scan(&self->job->problem)->file.views;
    if (!isnan(alignment->summary.misfit)) {
        put(page, "<h2>Misfit</h2>\n<p class=\"faint\">Up to about 1, noise explains how a trial "
                  "volume misses the views. "
                  "Hardening, metal and motion raise it too.</p>\n<div id=\"misfit\">\n");
        plot_curves(page, &(plot_curve){alignment->view_misfits, 1}, 1, views, (double[]){0, 1.5},
                    "the views, as they are stored");
        plot_curves(page, &(plot_curve){alignment->band_misfits, 1}, 1, ASTRA_MISFIT_BANDS,
                    (double[]){0, 1.5}, "bands of rows, from that of slice 0");
        put(page, "</div>\n");
    }
    if (alignment->shifts) {
        const plot_curve shifts[] = {{alignment->shifts, 2, "columns"},
                                     {alignment->shifts + 1, 2, "rows"}};
        put(page, "<h2>Drift, in pixels</h2>\n<div id=\"drift\">\n");
        plot_curves(page, shifts, 2, views, (double[]){-0.5, 0.5}, "the views, as they are stored");
        put(page, "</div>\n");
    }
}

/* As one word to a POSIX shell. */
static void print_word(FILE *page, const char *word) {
    static const char PLAIN[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    const char *quote = *word && !word[strspn(word, PLAIN)] ? "" : "'";
    html_text(page, quote);
    for (const char *c = word; *c; ++c)
        html_text(page, *c == '\'' ? "'\\''" : (char[]){*c, 0});
    html_text(page, quote);
}

static void print_path(FILE *page, const char *before, const char *path) {
    put(page, "%s%s", before, *path == '-' ? "./" : "");
    print_word(page, path);
}

static void print_command(const report_page *self, FILE *page) {
    const job_startup *start = self->job->start;
    put(page, "<h2>To repeat the run</h2>\n<pre id=\"command\">");
    print_path(page, "reconstruct ", start->scan_path);
    print_path(page, " -o ", self->job->output.place.path.text);
    for (const astra_option *option = astra_settings_options(); option->name; ++option) {
        char value[OPTION_TEXT_SIZE];
        if (!changes_result(option) || !option_is_set(option, &start->request))
            continue;
        astra_option_format(option, &start->request, value, sizeof value);
        put(page, " --%s=", option->name);
        print_word(page, value);
    }
    put(page, "</pre>\n");
}

static astra_status print_page(const void *user, FILE *page, astra_error *error) {
    const report_page *self = user;
    html_begin(page, TITLE, self->job->start->scan.file.path);
    html_warnings(page, &self->heard->warnings);
    print_pictures(self, page);
    print_findings(self, page);
    print_plots(self, page);
    print_command(self, page);
    html_end(page);
    return ASTRA_OK;
}

static bool is_report(const char *path, const char *kind) {
    char start[256] = "";
    return read_from(path, start, sizeof start - 1, 0) && strstr(start, "content=\"astra_c ") &&
           strstr(start, "<title>" TITLE);
}

/* Like a preview, a report is disposable. Any other file is kept. */
static const replace_rules REPLACES_REPORTS = {.overwrite = true, .is_ours = is_report};

astra_status report_check(const char *path, bool is_dry_run, astra_error *error) {
    REQUIRE(has_suffix(path, ".html") || has_suffix(path, ".htm"), error,
            "--report is a web page, so %s must end in .html", path);
    if (is_dry_run)
        return access(home_of(path).text, W_OK) == 0
                   ? check_replaceable(path, REPLACES_REPORTS, error)
                   : cannot_create(path, error);
    SCOPED(temp_file_discard) temp_file trial = {0};
    return temp_file_begin(&trial, path, REPLACES_REPORTS, error);
}

static void report_page_release(report_page *self) {
    report_pictures_release(&self->pictures);
}

astra_status report_publish(recon_job *job, const journal *heard, const char *path,
                            astra_error *error) {
    SCOPED(report_page_release) report_page page = {job, heard, job_report(job)};
    TRY(report_pictures_draw(&page.pictures, job, error));
    return publish_text_by(REPLACES_REPORTS, path, print_page, &page, error);
}
