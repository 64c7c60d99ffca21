#include "base/math/sort.h"
#include "commands/batch/results.h"
#include "io/text/text.h"

#include <stdlib.h>
#include <unistd.h>

/* A centre that is this many columns from those of the scans about it has jumped. */
static const double JUMP = 2;
enum { NEAR_VOLUMES = 5 };

/* Reads the numbers of a finished volume, whose `done` is set. */
static astra_status read_numbers(volume_result *result, astra_error *error) {
    result->center = number_of(result->done, "center");
    result->drift = result->jump = NAN;
    const json_t *warnings = json_object_get(result->done, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); ++i)
        if (json_is_string(json_array_get(warnings, i)))
            TRY(names_add(&result->warnings, json_string_value(json_array_get(warnings, i)),
                          error));
    return ASTRA_OK;
}

static bool is_finished(const batch *self, const char *name, const json_t *record) {
    const json_t *done = json_object_get(record, "done");
    return done && strcmp(text_of(done, "made"), text_of(record, "begun")) == 0 &&
           access(file_in(self->folder.path, name).text, F_OK) == 0;
}

static astra_status read_result(const batch *self, const batch_item *item, volume_result *result,
                                astra_error *error) {
    *result =
        (volume_result){item->name, item->scan, item->settings.entry ? item->settings.entry : "",
                        .record = record_load(record_path(self, item).text)};
    astra_option_format(astra_option_find(astra_settings_options(), "views"), &item->settings,
                        result->views, sizeof result->views);
    const json_t *done = json_object_get(result->record, "done"),
                 *failed = json_object_get(result->record, "failed");
    bool is_done = false, has_failed = false;
    for (stamp_rule rule = 0; rule < STAMP_RULES; ++rule) {
        if (rule == STAMP_VERSION_1 && self->redoes_version_1)
            continue;
        request_stamp asked;
        TRY(stamp_item(item, rule, &asked, error));
        is_done |= strcmp(text_of(done, "asked"), asked.text) == 0;
        has_failed |= strcmp(text_of(failed, "asked"), asked.text) == 0;
    }
    result->state = has_failed                                                 ? VOLUME_FAILED
                    : is_done && is_finished(self, item->name, result->record) ? VOLUME_DONE
                                                                               : VOLUME_MISSING;
    result->problem = result->state == VOLUME_FAILED ? text_of(failed, "error")
                      : result->state == VOLUME_MISSING
                          ? "it has not been done; run the same command again"
                          : "";
    result->done = result->state == VOLUME_DONE ? done : NULL;
    return read_numbers(result, error);
}

/* A record of version 1 does not name its scan, but an HDF5 volume does. */
static astra_status recall_scan(batch_results *results, volume_result *result, astra_error *error) {
    const file_path volume = file_in(results->of->folder.path, result->name);
    TRY(names_add(&results->texts, scan_named_in(volume.text).text, error));
    result->scan = results->texts.names[results->texts.count - 1];
    return ASTRA_OK;
}

/* Takes the volume of a record, if an earlier batch finished it and this one does not name it. */
static astra_status read_earlier(batch_results *results, char *record_name, astra_error *error) {
    const batch *self = results->of;
    if (!has_suffix(record_name, RECORD_SUFFIX))
        return ASTRA_OK;
    const file_path path = file_in(records_folder(self).text, record_name);
    record_name[strlen(record_name) - strlen(RECORD_SUFFIX)] = '\0';
    for (int64_t i = 0; i < self->count; ++i)
        if (strcmp(self->items[i].name, record_name) == 0)
            return ASTRA_OK;
    json_t *record = record_load(path.text);
    if (!is_finished(self, record_name, record)) {
        json_decref(record);
        return ASTRA_OK;
    }
    const json_t *done = json_object_get(record, "done");
    volume_result *result = &results->volumes[results->count++];
    *result = (volume_result){record_name,          text_of(done, "scan"), text_of(done, "entry"),
                              .state = VOLUME_DONE, .record = record,      .done = done,
                              .problem = ""};
    text_format(result->views, sizeof result->views, "%s", text_of(done, "views"));
    TRY(read_numbers(result, error));
    return *result->scan ? ASTRA_OK : recall_scan(results, result, error);
}

static double median_of(const float *values, int64_t count, float *room) {
    memcpy(room, values, sizeof *room * (size_t)count);
    sort_floats(room, count);
    return ((double)room[(count - 1) / 2] + room[count / 2]) / 2;
}

/* `centers` has room for two of each volume. */
static astra_status compare_centers(const batch_results *results, float *centers,
                                    astra_error *error) {
    volume_result *const end = results->volumes + results->count;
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
            WARN(results->of->log.listener, "%s: %s", v->name, text);
            TRY(names_add(&v->warnings, text, error));
        }
    }
    return ASTRA_OK;
}

/* Misfits that noise explains, or that are within a tenth of each other, are no reason to choose.
 */
static double rank_of_misfit(const volume_result *v) {
    static const double EXPLAINED = 1.2;
    return fmax(ceil(10 * log(number_of(v->done, "misfit") / EXPLAINED)), 0);
}

static int compare_results(const void *left, const void *right) {
    const volume_result *both[] = {*(const volume_result *const *)left,
                                   *(const volume_result *const *)right};
    double keys[2][6];
    for (int i = 0; i < 2; ++i) {
        const volume_result *v = both[i];
        memcpy(keys[i],
               (double[]){v->state, -rank_of_misfit(v), -(double)v->warnings.count,
                          -round(10 * or_else(v->jump, 0)),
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
    char warnings[PATH_MAX] = "";
    for (int64_t i = 0; i < v->warnings.count; ++i)
        text_append(warnings, sizeof warnings, "%s%s", i ? " | " : "", v->warnings.names[i]);
    const char *const names[] = {v->scan, v->entry, v->views, v->name, STATES[v->state]};
    for (int i = 0; i < COUNT_OF(names); ++i)
        csv_text(text, i == 0, names[i]);
    csv_number(text, v->center);
    csv_number(text, v->drift);
    csv_number(text, number_of(v->done, "center_confidence"));
    csv_number(text, number_of(v->done, "residual"));
    put(text, ",%s", figure(number_of(v->done, "seconds"), 3).text);
    csv_text(text, false, warnings);
    csv_text(text, false, v->problem);
    csv_text(text, false, text_of(v->done, "applied"));
    put(text, ",%s", figure(number_of(v->done, "misfit"), 3).text);
    put(text, "\n");
}

static astra_status print_table(const void *user, FILE *text, astra_error *error) {
    const batch_results *results = user;
    put(text, "scan,entry,views,output,status,center,center_drift,center_confidence,residual,"
              "seconds,warnings,error,applied,misfit\n");
    for (int64_t i = 0; i < results->count; ++i)
        print_row(&results->volumes[i], text);
    return ASTRA_OK;
}

static astra_status merge(batch *self, batch_results *results, astra_error *error) {
    TRY(names_in_folder(records_folder(self).text, &results->texts, error));
    const int64_t records = results->texts.count;
    ALLOCATE(results->volumes, records + self->count, error);
    if (!(results->worst_first = host_allocate(records + self->count, sizeof(void *), error)))
        return ASTRA_OUT_OF_MEMORY;
    for (int64_t i = 0; i < records; ++i)
        TRY(read_earlier(results, results->texts.names[i], error));
    self->report = (astra_batch_report){self->count, self->report.computed};
    for (int64_t i = 0; i < self->count; ++i) {
        volume_result *result = &results->volumes[results->count++];
        TRY(read_result(self, &self->items[i], result, error));
        self->report.failed += result->state == VOLUME_FAILED;
        self->report.missing += result->state == VOLUME_MISSING;
    }
    OWNED(free) float *centers = NULL;
    ALLOCATE(centers, 2 * results->count, error);
    TRY(compare_centers(results, centers, error));
    for (int64_t i = 0; i < results->count; ++i)
        results->worst_first[i] = &results->volumes[i];
    qsort((void *)results->worst_first, (size_t)results->count, sizeof(void *), compare_results);
    TRY(folder_publish(&self->folder, TABLE_NAME, print_table, results, self->log.listener, error));
    return folder_publish(&self->folder, PAGE_NAME, print_batch_page, results, self->log.listener,
                          error);
}

astra_status batch_merge(batch *self, astra_error *error) {
    batch_results results = {self};
    const astra_status status = merge(self, &results, error);
    for (int64_t i = 0; i < results.count; ++i) {
        json_decref(results.volumes[i].record);
        names_release(&results.volumes[i].warnings);
    }
    free(results.volumes);
    free((void *)results.worst_first);
    names_release(&results.texts);
    return status;
}
