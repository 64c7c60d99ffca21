#include "commands/results/folder.h"

#include "base/math/random.h"
#include "io/files/names.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>

#define STATE_NAME ".astra_c"
#define FORMAT_NAME "format.json"

enum { VERSION = 2 };

static astra_status check_format(const results_folder *self, const json_t *format,
                                 astra_error *error) {
    REQUIRE(strcmp(text_of(format, "kind"), self->kind) == 0, error,
            "%s holds a %s; give the %s a folder of its own", self->path, text_of(format, "kind"),
            self->kind);
    REQUIRE(number_of(format, "version") <= VERSION, error,
            "%s was made by a later astra_c; go on with that one, or choose another folder",
            self->path);
    return ASTRA_OK;
}

astra_status folder_check(results_folder *made, const char *path, const char *kind,
                          const char *const *names, astra_error *error) {
    enum { ROOM_FOR_NAMES = 2 * NAME_MAX };
    *made = (results_folder){path, kind, file_in(path, STATE_NAME)};
    REQUIRE(*path, error, "the output's name is empty");
    REQUIRE(strlen(path) < PATH_MAX - ROOM_FOR_NAMES, error, "the output's name is too long");
    struct stat found;
    REQUIRE(is_folder(path) || lstat(path, &found) != 0, error,
            "%s exists and is not a folder; choose another name for the %s", path, kind);
    /* In this order, another process that starts in between is not taken for a stranger. */
    while (*names && lstat(file_in(path, *names).text, &found) != 0)
        ++names;
    OWNED(json_decref) json_t *format = record_load(file_in(made->state.text, FORMAT_NAME).text);
    if (format)
        TRY(check_format(made, format, error));
    REQUIRE(!*names || is_folder(made->state.text), error,
            "%s/%s exists and is not from a %s, so even --overwrite keeps it; choose another "
            "folder, or remove it",
            path, *names, kind);
    return ASTRA_OK;
}

request_stamp stamp_of(const char *request) {
    request_stamp stamp;
    text_format(stamp.text, sizeof stamp.text, "%016" PRIx64,
                hash_more(0, request, (int64_t)strlen(request)));
    return stamp;
}

astra_status make_folder(const char *path, astra_error *error) {
    return mkdir(path, 0777) == 0 || errno == EEXIST ? ASTRA_OK : cannot_create(path, error);
}

astra_status folder_create(const results_folder *self, astra_error *error) {
    TRY(make_folder(self->path, error));
    TRY(make_folder(self->state.text, error));
    const file_path format = file_in(self->state.text, FORMAT_NAME);
    return size_of_file(format.text) > 0
               ? ASTRA_OK
               : record_save(format.text,
                             json_pack("{s:s, s:i}", "kind", self->kind, "version", VERSION),
                             error);
}

astra_status part_check(astra_part part, astra_error *error) {
    CHECK_ROOM(&part, astra_part, error);
    REQUIRE(part.shard >= 0 && part.shard < max64(part.shards, 1) && part.shards >= 0 &&
                part.shards <= INT32_MAX,
            error, "there is no shard %" PRId64 " of %" PRId64 "; they count from 0", part.shard,
            part.shards);
    REQUIRE(!part.shards || !part.only_merges, error,
            "a shard does not merge; give --merge alone, once all the shards have run");
    return ASTRA_OK;
}

static astra_status print_temp_file(const temp_file *file, text_printer *print, const void *user,
                                    astra_error *error) {
    FILE *text = fopen(file->temporary, "we");
    if (!text)
        return cannot_write(file->path, error);
    const astra_status status = print(user, text, error);
    const bool has_failed = ferror(text);
    return (fclose(text) != 0 || has_failed) && status == ASTRA_OK ? cannot_write(file->path, error)
                                                                   : status;
}

astra_status publish_text_by(replace_rules rules, const char *path, text_printer *print,
                             const void *user, astra_error *error) {
    SCOPED(temp_file_discard) temp_file file = {0};
    TRY(temp_file_begin(&file, path, rules, error));
    TRY(print_temp_file(&file, print, user, error));
    return temp_file_publish(&file, error);
}

astra_status publish_text(const char *path, text_printer *print, const void *user,
                          astra_error *error) {
    return publish_text_by((replace_rules){0, true, is_any_file}, path, print, user, error);
}

void put(FILE *text, const char *format, ...) {
    va_list values;
    va_start(values, format);
    (void)vfprintf(text, format, values);
    va_end(values);
}

static astra_status print_record(const void *record, FILE *text, astra_error *error) {
    return record && (json_dumpf(record, text, JSON_INDENT(1)) == 0 || ferror(text))
               ? ASTRA_OK
               : FAIL(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
}

astra_status record_save(const char *path, json_t *record, astra_error *error) {
    const astra_status status = publish_text(path, print_record, record, error);
    json_decref(record);
    return status;
}

astra_status record_save_first(const char *path, json_t *record, astra_error *error) {
    const astra_status status =
        publish_text_by((replace_rules){0, false, is_any_file}, path, print_record, record, error);
    json_decref(record);
    return status;
}

json_t *record_load(const char *path) {
    FILE *text = fopen(path, "re");
    json_t *record = text ? json_loadf(text, 0, NULL) : NULL;
    if (text)
        (void)fclose(text); /* it was only read */
    return record;
}

json_t *record_number(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}

double number_of(const json_t *record, const char *key) {
    const json_t *value = json_object_get(record, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

json_t *record_text(const char *text) {
    json_t *value = json_string(text);
    char *plain = value ? NULL : strdup(text);
    for (char *c = plain; c && *c; ++c)
        *c = (char)((unsigned char)*c > SCHAR_MAX ? '?' : *c);
    value = plain ? json_string(plain) : value;
    free(plain);
    return value;
}

const char *text_of(const json_t *record, const char *key) {
    const char *text = json_string_value(json_object_get(record, key));
    return text ? text : "";
}
