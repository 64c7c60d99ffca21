#include "campaign/batch_results.h"

#include "base/sort.h"

#include <stdlib.h>
#include <unistd.h>

/* A centre that is this many columns from those of the scans about it has jumped. */
static const double JUMP = 2;
enum { NEAR_VOLUMES = 5 };

static astra_status read_result(const batch *self, volume_result *result, astra_error *error) {
    request_stamp asked;
    TRY(stamp_item(result->item, &asked, error));
    result->record = record_load(record_path(self, result->item).text);
    const json_t *done = json_object_get(result->record, "done"),
                 *failed = json_object_get(result->record, "failed");
    const bool is_done = strcmp(text_of(done, "asked"), asked.text) == 0 &&
                         strcmp(text_of(done, "made"), text_of(result->record, "begun")) == 0 &&
                         access(batch_output(self, result->item).text, F_OK) == 0;
    result->state = strcmp(text_of(failed, "asked"), asked.text) == 0 ? VOLUME_FAILED
                    : is_done                                         ? VOLUME_DONE
                                                                      : VOLUME_MISSING;
    result->problem = result->state == VOLUME_FAILED ? text_of(failed, "error")
                      : result->state == VOLUME_MISSING
                          ? "it has not been done; run the same command again"
                          : "";
    result->done = result->state == VOLUME_DONE ? done : NULL;
    result->center = number_of(result->done, "center");
    result->drift = result->jump = NAN;
    const json_t *warnings = json_object_get(result->done, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); ++i)
        if (json_is_string(json_array_get(warnings, i)))
            TRY(names_add(&result->warnings, json_string_value(json_array_get(warnings, i)),
                          error));
    return ASTRA_OK;
}

static double median_of(const float *values, int64_t count, float *room) {
    memcpy(room, values, sizeof *room * (size_t)count);
    sort_floats(room, count);
    return ((double)room[(count - 1) / 2] + room[count / 2]) / 2;
}

/* `centers` has room for two of each volume. */
static astra_status compare_centers(const batch_results *results, float *centers,
                                    astra_error *error) {
    volume_result *const end = results->volumes + results->of->count;
    int64_t count = 0, place = 0;
    for (const volume_result *v = results->volumes; v < end; ++v)
        if (!isnan(v->center))
            centers[count++] = (float)v->center;
    const double median = count ? median_of(centers, count, centers + count) : NAN;
    for (volume_result *v = results->volumes; v < end; ++v) {
        if (isnan(v->center))
            continue;
        const int64_t near = min64(count, NEAR_VOLUMES),
                      first = max64(min64(place++ - near / 2, count - near), 0);
        v->drift = round(1000 * (v->center - median)) / 1000;
        v->jump = fabs(v->center - median_of(centers + first, near, centers + count));
        v->has_jumped = count >= 3 && v->jump > JUMP;
        char text[ASTRA_MESSAGE_SIZE];
        text_format(
            text, sizeof text,
            "the centre is %.3g columns from those of the scans about it; check the picture",
            v->jump);
        if (v->has_jumped) {
            WARN(results->of->log.listener, "%s: %s", v->item->name, text);
            TRY(names_add(&v->warnings, text, error));
        }
    }
    return ASTRA_OK;
}

static int compare_results(const void *left, const void *right) {
    const volume_result *both[] = {*(const volume_result *const *)left,
                                   *(const volume_result *const *)right};
    double keys[2][5];
    for (int i = 0; i < 2; ++i) {
        const volume_result *v = both[i];
        memcpy(keys[i],
               (double[]){v->state, -(double)v->warnings.count, -round(10 * or_else(v->jump, 0)),
                          or_else(number_of(v->done, "center_confidence"), 1),
                          (double)(v - both[0])},
               sizeof keys[i]);
    }
    for (int key = 0; key < COUNT_OF(keys[0]); ++key)
        if (keys[0][key] != keys[1][key])
            return keys[0][key] < keys[1][key] ? -1 : 1;
    return 0;
}

static void print_row(const volume_result *v, FILE *text) {
    static const char *const STATES[] = {"failed", "missing", "done"};
    char views[OPTION_TEXT_SIZE], warnings[PATH_MAX] = "";
    const astra_settings *s = &v->item->settings;
    astra_option_format(astra_option_find(astra_settings_options(), "views"), s, views,
                        sizeof views);
    for (int64_t i = 0; i < v->warnings.count; ++i)
        text_format(warnings + strlen(warnings), sizeof warnings - strlen(warnings), "%s%s",
                    i ? " | " : "", v->warnings.names[i]);
    const char *const names[] = {v->item->scan, s->entry ? s->entry : "", views, v->item->name,
                                 STATES[v->state]};
    for (int i = 0; i < COUNT_OF(names); ++i)
        csv_text(text, i == 0, names[i]);
    csv_number(text, v->center);
    csv_number(text, v->drift);
    csv_number(text, number_of(v->done, "center_confidence"));
    csv_number(text, number_of(v->done, "residual"));
    put(text, ",%s", figure(number_of(v->done, "seconds"), 3).text);
    csv_text(text, false, warnings);
    csv_text(text, false, v->problem);
    put(text, "\n");
}

static astra_status print_table(const void *user, FILE *text, astra_error *error) {
    const batch_results *results = user;
    put(text, "scan,entry,views,output,status,center,center_drift,center_confidence,residual,"
              "seconds,warnings,error\n");
    for (int64_t i = 0; i < results->of->count; ++i)
        print_row(&results->volumes[i], text);
    return ASTRA_OK;
}

static astra_status merge(batch *self, batch_results *results, astra_error *error) {
    ALLOCATE(results->volumes, self->count, error);
    if (!(results->worst_first = host_allocate(self->count, sizeof(void *), error)))
        return ASTRA_OUT_OF_MEMORY;
    self->report = (astra_batch_report){self->count, self->report.computed};
    for (int64_t i = 0; i < self->count; ++i) {
        volume_result *result = &results->volumes[i];
        results->worst_first[i] = result;
        result->item = &self->items[i];
        TRY(read_result(self, result, error));
        self->report.failed += result->state == VOLUME_FAILED;
        self->report.missing += result->state == VOLUME_MISSING;
    }
    float *centers = NULL;
    ALLOCATE(centers, 2 * self->count, error);
    const astra_status status = compare_centers(results, centers, error);
    free(centers);
    TRY(status);
    qsort((void *)results->worst_first, (size_t)self->count, sizeof(void *), compare_results);
    TRY(publish_text(file_in(self->folder.path, TABLE_NAME).text, print_table, results, error));
    return publish_text(file_in(self->folder.path, PAGE_NAME).text, print_batch_page, results,
                        error);
}

astra_status batch_merge(batch *self, astra_error *error) {
    batch_results results = {self};
    const astra_status status = merge(self, &results, error);
    for (int64_t i = 0; results.volumes && i < self->count; ++i) {
        json_decref(results.volumes[i].record);
        names_release(&results.volumes[i].warnings);
    }
    free(results.volumes);
    free((void *)results.worst_first);
    return status;
}
