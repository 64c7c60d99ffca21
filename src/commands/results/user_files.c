/* A folder's table, page and config file are written anew as its work grows. It keeps an empty mark
 * for each text that it has written, so any other text under those names is its user's. */
#include "base/math/random.h"
#include "base/observer.h"
#include "commands/results/folder.h"
#include "io/files/names.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_KEPT = 10000 };

typedef struct text {
    char *bytes;
    size_t size;
} text;

static file_path marks_folder(const results_folder *self) {
    return file_in(self->state.text, "written");
}

static file_path mark_of(const results_folder *self, text of) {
    char name[32];
    text_format(name, sizeof name, "%016" PRIx64, hash_more(of.size, of.bytes, (int64_t)of.size));
    return file_in(marks_folder(self).text, name);
}

static astra_status print_text(const void *user, FILE *file, astra_error *error) {
    const text *own = user;
    (void)fwrite(own->bytes, 1, own->size, file); /* a failure stays in the stream */
    return ASTRA_OK;
}

/* results.csv becomes results.kept-1.csv, or the next number that is free. */
static astra_status move_aside(const char *path, const astra_observer *observer,
                               astra_error *error) {
    const char *suffix = strrchr(path, '.');
    for (int number = 1; number < MOST_KEPT; ++number) {
        file_path kept;
        text_format(kept.text, sizeof kept.text, "%.*s.kept-%d%s", (int)(suffix - path), path,
                    number, suffix);
        if (take_name(path, kept.text, false)) {
            NOTE(observer, "%s may have been edited, so it is kept as %s", path,
                 base_name(kept.text));
            return ASTRA_OK;
        }
        if (errno != EEXIST)
            break;
    }
    return errno == ENOENT ? ASTRA_OK : cannot_finish(path, error);
}

static astra_status keep_if_edited(const results_folder *self, const char *path,
                                   const astra_observer *observer, astra_error *error) {
    const int64_t size = size_of_file(path);
    if (size <= 0)
        return ASTRA_OK;
    text old = {NULL, (size_t)size};
    ALLOCATE(old.bytes, size, error);
    const bool is_ours =
        read_from(path, old.bytes, size, 0) && access(mark_of(self, old).text, F_OK) == 0;
    free(old.bytes);
    return is_ours ? ASTRA_OK : move_aside(path, observer, error);
}

static astra_status publish(const results_folder *self, const char *path, text now,
                            const astra_observer *observer, astra_error *error) {
    TRY(make_folder(marks_folder(self).text, error));
    TRY(publish_text(mark_of(self, now).text, print_text, &(text){""}, error));
    TRY(keep_if_edited(self, path, observer, error));
    return publish_text(path, print_text, &now, error);
}

astra_status folder_publish(const results_folder *self, const char *name, text_printer *print,
                            const void *user, const astra_observer *observer, astra_error *error) {
    text now = {0};
    FILE *stream = open_memstream(&now.bytes, &now.size);
    astra_status status = stream ? print(user, stream, error) : ASTRA_OK;
    const bool has_failed = !stream || ferror(stream);
    if (((stream && fclose(stream) != 0) || has_failed) && status == ASTRA_OK)
        status = FAIL(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
    if (status == ASTRA_OK)
        status = publish(self, file_in(self->path, name).text, now, observer, error);
    free(now.bytes);
    return status;
}
