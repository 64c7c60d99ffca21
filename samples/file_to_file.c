/* file_to_file SCAN VOLUME: one call, with a setting, its warnings, and a report. */
#include <astra_c/astra_c.h>
#include <stdio.h>

static void show_warning(void *user, const char *text) {
    (void)fprintf(stderr, "warning: %s\n", text);
}

int main(int argc, char **argv) {
    if (argc != 3) {
        (void)fprintf(stderr, "usage: %s SCAN VOLUME\n", argv[0]);
        return 2;
    }
    astra_settings settings = astra_settings_defaults();
    settings.filter = ASTRA_FILTER_HANN;
    settings.overwrite = true;
    const astra_observer observer = {.warning = show_warning};
    astra_report report;
    astra_error error;
    if (astra_reconstruct(argv[1], argv[2], &settings, &observer, &report, &error) != ASTRA_OK) {
        (void)fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    printf("%lld slices, about column %.1f\n", (long long)report.shape[0],
           report.settings.setup.center);
    astra_report_release(&report);
    return 0;
}
