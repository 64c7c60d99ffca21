/* What a batch's folder keeps of each volume. */
#include "campaign/batch.h"

#include "base/random.h"
#include "campaign/thumbnail.h"

#include <stdlib.h>

#define RECORDS_NAME "volumes"

enum { PAGE_PIXELS = 24 << 20, WIDEST_THUMBNAIL = 256 };

astra_status stamp_request(const astra_settings *settings, uint64_t input, request_stamp *stamp,
                           astra_error *error) {
    char *request = NULL;
    const astra_status status = identity_of_request(settings, input, "", &request, error);
    if (status == ASTRA_OK)
        *stamp = stamp_of(request);
    free(request);
    return status;
}

astra_status stamp_item(const batch_item *item, request_stamp *stamp, astra_error *error) {
    char real[PATH_MAX];
    const char *name = realpath(item->scan, real) ? real : item->scan;
    return stamp_request(&item->settings, hash_more(0, name, (int64_t)strlen(name)), stamp, error);
}

astra_status records_create(const batch *self, astra_error *error) {
    TRY(folder_create(&self->folder, error));
    return make_folder(file_in(self->folder.state.text, RECORDS_NAME).text, error);
}

file_path record_path(const batch *self, const batch_item *item) {
    file_path path;
    text_format(path.text, sizeof path.text, "%s/" RECORDS_NAME "/%s.json", self->folder.state.text,
                item->name);
    return path;
}

astra_status record_update(const batch *self, const batch_item *item, const char *key, json_t *part,
                           astra_error *error) {
    const file_path path = record_path(self, item);
    json_t *record = record_load(path.text);
    record = record ? record : json_object();
    (void)json_object_del(record, "failed"); /* it need not be there */
    if (key && json_object_set_new(record, key, part) != 0) {
        json_decref(record);
        record = NULL;
    }
    return record_save(path.text, record, error);
}

static astra_status draw_middle(const batch *self, const job *run, float *slice, char **text,
                                astra_error *error) {
    const int64_t *shape = run->report.shape;
    grey_image image = {slice, shape[1], shape[2], shape[2]};
    TRY(output_read_middle(&run->output, slice, error));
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

astra_status record_describe(const batch *self, const job *run, const journal *heard, json_t **done,
                             astra_error *error) {
    const astra_report *r = &run->report;
    float *slice = NULL;
    char *picture = NULL;
    ALLOCATE(slice, r->shape[1] * r->shape[2], error);
    const astra_status status = draw_middle(self, run, slice, &picture, error);
    // clang-format off
    *done = status != ASTRA_OK ? NULL : json_pack(
        "{s:o, s:o, s:o, s:o, s:s}",
        "center", record_number(r->settings.setup.center),
        "center_confidence", record_number(r->center_confidence),
        "residual", record_number(r->residuals ? r->residuals[r->settings.iterations - 1] : NAN),
        "warnings", list_of(&heard->warnings),
        "thumbnail", picture);
    // clang-format on
    free(picture);
    free(slice);
    return status;
}
