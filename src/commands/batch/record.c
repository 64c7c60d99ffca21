/* What a batch's folder keeps of each volume. */
#include "base/math/random.h"
#include "commands/batch/batch.h"
#include "commands/results/thumbnail.h"
#include "io/hdf5/paths.h"
#include "io/text/text.h"
#include "io/volumes/volume_reader.h"
#include "options/option.h"

#include <stdlib.h>

enum { PAGE_PIXELS = 24 << 20, WIDEST_THUMBNAIL = 256 };

astra_status stamp_request(const astra_settings *settings, stamp_rule rule, uint64_t input,
                           request_stamp *stamp, astra_error *error) {
    OWNED(free) char *request = NULL;
    TRY(identity_of_request(settings, rule, input, "", &request, error));
    *stamp = stamp_of(request);
    return ASTRA_OK;
}

astra_status stamp_item(const batch_item *item, stamp_rule rule, request_stamp *stamp,
                        astra_error *error) {
    char real[PATH_MAX];
    const char *name = realpath(item->scan, real) ? real : item->scan;
    return stamp_request(&item->settings, rule, hash_more(0, name, (int64_t)strlen(name)), stamp,
                         error);
}

file_path records_folder(const batch *self) {
    return file_in(self->folder.state.text, "volumes");
}

astra_status records_create(const batch *self, astra_error *error) {
    TRY(folder_create(&self->folder, error));
    return make_folder(records_folder(self).text, error);
}

file_path record_path(const batch *self, const batch_item *item) {
    file_path path;
    text_format(path.text, sizeof path.text, "%s/%s" RECORD_SUFFIX, records_folder(self).text,
                item->name);
    return path;
}

/* A batch that ran to its end has a table, which names no volume as missing or failed. */
static astra_status has_ended(const batch *self, bool *ended, astra_error *error) {
    const file_path path = file_in(self->folder.path, TABLE_NAME);
    const int64_t size = size_of_file(path.text);
    char *text = NULL;
    ALLOCATE(text, max64(size, 0) + 1, error);
    *ended = size > 0 && read_from(path.text, text, size, 0) && !strstr(text, ",missing,") &&
             !strstr(text, ",failed,");
    free(text);
    return ASTRA_OK;
}

astra_status records_check_version(batch *self, astra_error *error) {
    bool ended = false;
    TRY(has_ended(self, &ended, error));
    if (ended)
        return ASTRA_OK;
    int64_t done = 0;
    for (const batch_item *item = self->items; item < self->items + self->count; ++item) {
        request_stamp asked;
        TRY(stamp_item(item, STAMP_VERSION_1, &asked, error));
        json_t *record = record_load(record_path(self, item).text);
        done += strcmp(text_of(json_object_get(record, "done"), "asked"), asked.text) == 0;
        json_decref(record);
    }
    self->redoes_version_1 = done > 0 && done < self->count;
    if (self->redoes_version_1)
        NOTE(&self->log.observer,
             "an earlier release left this batch unfinished, so all of it is done again");
    return ASTRA_OK;
}

astra_status record_update(const batch *self, const batch_item *item, const char *key, json_t *part,
                           astra_error *error) {
    const file_path path = record_path(self, item);
    json_t *record = record_load(path.text);
    record = record ? record : json_object();
    (void)json_object_del(record, "failed"); /* it need not be there */
    const bool begins = key && strcmp(key, "begun") == 0;
    if ((key && json_object_set_new(record, key, part) != 0) ||
        (begins && json_object_set_new(record, "owner", json_string(item->owner.text)) != 0)) {
        json_decref(record);
        record = NULL;
    }
    return record_save(path.text, record, error);
}

static astra_status draw_middle(const batch *self, const recon_job *job, float *slice, char **text,
                                astra_error *error) {
    const int64_t *shape = job->output.volume.shape;
    grey_image image = {slice, shape[1], shape[2], shape[2]};
    TRY(output_read_middle(&job->output, slice, error));
    TRY(grey_scale_of(slice, shape[1] * shape[2], &image.scale, error));
    return thumbnail_whole(
        image, min64((int64_t)sqrt((double)PAGE_PIXELS / (double)self->count), WIDEST_THUMBNAIL),
        text, error);
}

static json_t *list_of(const name_list *texts) {
    json_t *list = json_array();
    for (int64_t i = 0; i < texts->count; ++i)
        if (json_array_append_new(list, record_text(texts->names[i])) != 0) {
            json_decref(list);
            return NULL;
        }
    return list;
}

/* The size of a file and of its values, or of all the volume's files in a folder. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as a Zarr tree
static int64_t stored_bytes(const char *path) {
    const char *values = format_of(format_by_suffix(path))->values_suffix;
    if (!is_folder(path))
        return size_of_file(path) + (values ? size_of_file(file_like(path, values).text) : 0);
    name_list names = {0};
    (void)names_in_folder(path, &names, NULL); /* what cannot be listed counts as lost */
    int64_t bytes = 0;
    for (int64_t i = 0; i < names.count; ++i)
        if (format_by_suffix(names.names[i]) || is_digit(*names.names[i]) ||
            strcmp(names.names[i], "c") == 0)
            bytes += stored_bytes(file_in(path, names.names[i]).text);
    names_release(&names);
    return bytes;
}

file_path scan_named_in(const char *volume) {
    file_path name = {""};
    H5_ENTERED(guard);
    OWNED(h5_close) const hid_t file = h5_open(volume);
    if (file >= 0)
        h5_text(file, PROCESS_PATH "/scan", name.text, sizeof name.text);
    return name;
}

astra_status record_check_volume(const batch *self, const batch_item *item, const json_t *done,
                                 astra_error *error) {
    const file_path path = batch_output(self, item);
    bool is_whole = (double)stored_bytes(path.text) >= number_of(done, "bytes");
    if (format_of(item->settings.output_format)->may_shrink &&
        (!is_whole || item->settings.parts > 1)) {
        stored_volume volume = {0};
        const astra_status opened = volume_open(path.text, false, &volume, NULL);
        volume_close(&volume);
        TRY(answer_of(opened, &is_whole, error));
    }
    REQUIRE(is_whole, error,
            "%s has been damaged since it was written; remove it to have it made again", path.text);
    if (!*text_of(done, "source"))
        return ASTRA_OK;
    const file_path now = scan_named_in(path.text);
    json_t *as_recorded = record_text(now.text); /* which alters a name that is not UTF-8 */
    if (!as_recorded)
        return FAIL(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
    const bool is_same = json_equal(as_recorded, json_object_get(done, "source"));
    json_decref(as_recorded);
    REQUIRE(is_same || !*now.text, error,
            "%s has been replaced by the volume of %s; move it away to have it made again",
            path.text, now.text);
    return ASTRA_OK;
}

astra_status record_describe(const batch *self, const batch_item *item, const recon_job *job,
                             const journal *heard, json_t **done, astra_error *error) {
    const astra_report report = job_report(job), *r = &report;
    OWNED(free) float *slice = NULL;
    OWNED(free) char *picture = NULL;
    char views[OPTION_TEXT_SIZE];
    astra_option_format(astra_option_find(astra_settings_options(), "views"), &item->settings,
                        views, sizeof views);
    ALLOCATE(slice, r->shape[1] * r->shape[2], error);
    TRY(draw_middle(self, job, slice, &picture, error));
    // clang-format off
    *done = json_pack(
        "{s:o, s:o, s:o, s:s, s:s, s:I, s:o, s:o, s:o, s:o, s:o, s:s}",
        "scan", record_text(item->scan),
        "source", record_text(scan_named_in(job->output.place.path.text).text),
        "entry", record_text(item->settings.entry ? item->settings.entry : ""),
        "views", views,
        "applied", cures_listed(r->applied).text,
        "bytes", (json_int_t)stored_bytes(job->output.place.path.text),
        "center", record_number(r->settings.setup.center),
        "center_confidence", record_number(r->center_confidence),
        "misfit", record_number(r->alignment.misfit),
        "residual", record_number(r->residuals ? r->residuals[r->settings.iterations - 1] : NAN),
        "warnings", list_of(&heard->warnings),
        "thumbnail", picture);
    // clang-format on
    return ASTRA_OK;
}
