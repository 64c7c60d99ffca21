/* The finished points of a sweep; results/folder.h lists the files. They lie in a folder that is
 * named by a hash of the request, so no process ever takes another sweep's points for its own. */
#include "commands/sweep/file.h"
#include "commands/sweep/sweep.h"
#include "io/text/text.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define REQUEST_NAME "request.json"

static astra_status print_grid(const sweep *self, stamp_rule rule, FILE *text, uint64_t *input,
                               astra_error *error) {
    for (const sweep_axis *axis = self->grid.axes; axis < self->grid.axes + self->grid.count;
         ++axis) {
        put(text, "--vary %s=%d", axis->option->name, (int)(axis - self->grid.axes));
        for (int64_t i = 0; i < axis->values.count; ++i) {
            put(text, ";%s", axis->values.names[i]);
            if (axis->option->type == ASTRA_OPTION_TEXT)
                TRY(identity_of_source(axis->values.names[i], rule, input, error));
        }
        put(text, "\n");
    }
    if (self->options.holdout)
        put(text, "--holdout=true\n");
    return ferror(text) ? FAIL(error, ASTRA_OUT_OF_MEMORY, "out of host memory") : ASTRA_OK;
}

static astra_status take_request(sweep *self, stamp_rule rule, astra_error *error) {
    uint64_t input = self->scan.start.scan_stamps.by[rule];
    free(self->request);
    self->request = NULL;
    OWNED(free) char *grid = NULL;
    size_t size = 0;
    FILE *text = open_memstream(&grid, &size);
    const astra_status status = text ? print_grid(self, rule, text, &input, error) : ASTRA_OK;
    if (!text || fclose(text) != 0)
        return FAIL(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
    TRY(status);
    TRY(identity_of_request(&self->base, rule, input, grid, &self->request, error));
    self->stamp = stamp_of(self->request);
    self->store = file_in(self->folder.state.text, self->stamp.text);
    self->is_merged =
        sweep_file_is_of(file_in(self->folder.path, VALUES_NAME).text, self->stamp.text);
    return ASTRA_OK;
}

static bool is_stamp(const char *name) {
    return strlen(name) == 16 && !name[strspn(name, "0123456789abcdef")];
}

/* One that failed before its first point has left nothing to lose. */
static astra_status refuse_other(const sweep *self, const char *store, astra_error *error) {
    name_list names = {0};
    (void)names_in_folder(store, &names, NULL); /* a merge may have just removed it */
    bool has_points = false;
    for (int64_t i = 0; i < names.count; ++i)
        has_points |= is_digit(names.names[i][0]);
    names_release(&names);
    json_t *other = record_load(file_in(store, REQUEST_NAME).text);
    char change[64];
    identity_compare(text_of(other, "request"), self->request, change, sizeof change);
    json_decref(other);
    REQUIRE(!has_points, error,
            "%s holds another sweep: %s has changed; choose another folder, or add --overwrite to "
            "replace it",
            self->folder.path, change);
    return ASTRA_OK;
}

static bool has_all_points(const sweep *self) {
    int64_t row = 0;
    while (row < self->grid.points && store_has(self, row))
        ++row;
    return row == self->grid.points;
}

/* Version 1 had other defaults, so its points serve only if none has to be added to them. */
astra_status store_find(sweep *self, astra_error *error) {
    TRY(take_request(self, STAMP_VERSION_1, error));
    if (has_all_points(self))
        return ASTRA_OK;
    const request_stamp unfinished = self->stamp;
    const bool is_redone = is_folder(self->store.text);
    TRY(take_request(self, STAMP_CURRENT, error));
    if (is_redone)
        NOTE(&self->log.observer,
             "an earlier release left this sweep unfinished, so all of it is done again");
    if (self->base.overwrite || is_folder(self->store.text) || !is_folder(self->folder.state.text))
        return ASTRA_OK;
    SCOPED(names_release) name_list names = {0};
    TRY(names_in_folder(self->folder.state.text, &names, error));
    for (int64_t i = 0; i < names.count; ++i)
        if (is_stamp(names.names[i]) && strcmp(names.names[i], unfinished.text) != 0 &&
            strcmp(names.names[i], self->stamp.text) != 0)
            TRY(refuse_other(self, file_in(self->folder.state.text, names.names[i]).text, error));
    return ASTRA_OK;
}

astra_status store_create(const sweep *self, astra_error *error) {
    TRY(folder_create(&self->folder, error));
    TRY(make_folder(self->store.text, error));
    const file_path path = file_in(self->store.text, REQUEST_NAME);
    return size_of_file(path.text) > 0
               ? ASTRA_OK
               : record_save(path.text, json_pack("{s:o}", "request", record_text(self->request)),
                             error);
}

static file_path path_of(const sweep *self, int64_t row, const char *suffix) {
    char name[32];
    text_format(name, sizeof name, "%05" PRId64 "%s", row, suffix);
    return file_in(self->store.text, name);
}

file_path store_values_path(const sweep *self, int64_t row) {
    return path_of(self, row, ".f32");
}

file_path store_record_path(const sweep *self, int64_t row) {
    return path_of(self, row, ".json");
}

bool store_has(const sweep *self, int64_t row) {
    json_t *record = record_load(store_record_path(self, row).text);
    const bool has_record = record;
    json_decref(record);
    return has_record && (self->is_merged || size_of_file(store_values_path(self, row).text) ==
                                                 sweep_point_bytes(self));
}

astra_status store_publish(const sweep *self, int64_t row, temp_file *values, json_t *record,
                           astra_error *error) {
    const astra_status status = temp_file_publish(values, error);
    if (status == ASTRA_OK)
        return record_save(store_record_path(self, row).text, record, error);
    json_decref(record);
    return status;
}

astra_status store_read(const sweep *self, int64_t row, int64_t slice, float *values,
                        astra_error *error) {
    const int64_t bytes = sweep_point_bytes(self) / self->volume.shape[0],
                  start = self->is_merged ? VALUES_OFFSET + row * sweep_point_bytes(self) : 0;
    const file_path path =
        self->is_merged ? file_in(self->folder.path, VALUES_NAME) : store_values_path(self, row);
    return read_from(path.text, values, bytes, start + slice * bytes)
               ? ASTRA_OK
               : FAIL(error, ASTRA_IO_FAILED,
                      "cannot read %s: %s; remove it, and run the sweep again", path.text,
                      strerror(errno));
}

/* Whatever is not removed only takes room. */
static void remove_files(const char *folder, bool keeps_records) {
    name_list names = {0};
    (void)names_in_folder(folder, &names, NULL);
    for (int64_t i = 0; i < names.count; ++i)
        if (!keeps_records || !has_suffix(names.names[i], ".json"))
            (void)unlink(file_in(folder, names.names[i]).text);
    names_release(&names);
    (void)rmdir(folder);
}

void store_tidy(const sweep *self) {
    name_list names = {0};
    (void)names_in_folder(self->folder.state.text, &names, NULL);
    for (int64_t i = 0; i < names.count; ++i)
        if (is_stamp(names.names[i]))
            remove_files(file_in(self->folder.state.text, names.names[i]).text,
                         strcmp(names.names[i], self->stamp.text) == 0);
    names_release(&names);
}
