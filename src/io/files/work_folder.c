#include "io/files/work_folder.h"

#include "io/files/names.h"
#include "io/files/temp_file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK_NAME "lock"

enum { ATTEMPTS = 100, HOST_SIZE = 256, OPEN_FOLDERS = 4 };

work_folder work_folder_beside(const char *output) {
    work_folder folder = {0};
    text_format(folder.path.text, sizeof folder.path.text, "%.*s.%.249s.part",
                folder_length(output), output, base_name(output));
    return folder;
}

work_folder work_folder_for(const char *output) {
    work_folder folder = work_folder_beside(output);
    if (is_folder(output) && !is_folder(folder.path.text))
        folder.path = file_in(output, ".slices.part");
    return folder;
}

/* As the lock file names it. */
typedef struct holder {
    long process;
    char host[HOST_SIZE];
} holder;

static holder this_process(void) {
    holder own = {getpid()};
    if (gethostname(own.host, sizeof own.host - 1) != 0)
        text_format(own.host, sizeof own.host, "a nameless host");
    return own;
}

static holder holder_of(int lock) {
    char text[HOST_SIZE] = "", *rest = text;
    holder found = {0};
    if (pread(lock, text, sizeof text - 1, 0) > 0)
        found.process = strtol(text, &rest, 10);
    text_format(found.host, sizeof found.host, "%s", rest + strspn(rest, " "));
    return found;
}

static bool has_ended(holder other) {
    return other.process > 0 && strcmp(other.host, this_process().host) == 0 &&
           kill((pid_t)other.process, 0) != 0 && errno == ESRCH;
}

static bool still_names(const char *path, int lock) {
    struct stat named, held;
    return stat(path, &named) == 0 && fstat(lock, &held) == 0 && named.st_ino == held.st_ino;
}

/* Only one run at a time may break a stale lock, or a second could remove the lock that the first
 * has just taken. */
static astra_status break_lock(const work_folder *self, const char *path, astra_error *error) {
    const file_path right = file_in(self->path.text, "breaking_" LOCK_NAME);
    if (mkdir(right.text, 0777) != 0)
        return errno == EEXIST || errno == ENOENT ? ASTRA_OK : cannot_write(path, error);
    const astra_status status =
        !still_names(path, self->lock) || unlink(path) == 0 ? ASTRA_OK : cannot_write(path, error);
    (void)rmdir(right.text); /* the next holder may have emptied the folder */
    return status;
}

/* Where the file system has no locks, the file itself is one, until its process is seen to have
 * ended. A lock on a file that its last holder has since removed is none. */
static astra_status try_lock(work_folder *self, const char *path, bool is_new, const char *output,
                             astra_error *error) {
    const bool is_locked = flock(self->lock, LOCK_EX | LOCK_NB) == 0,
               has_locks = is_locked || errno == EWOULDBLOCK;
    const holder other = holder_of(self->lock);
    if (is_locked || (!has_locks && is_new)) {
        self->is_held = still_names(path, self->lock);
        return ASTRA_OK;
    }
    if (!has_locks && has_ended(other))
        return break_lock(self, path, error);
    self->is_anothers = true;
    char who[HOST_SIZE + 64] = "";
    if (other.process > 0)
        text_format(who, sizeof who, " (process %ld on %s)", other.process, other.host);
    return FAIL(error, ASTRA_BAD_INPUT,
                "another run%s is writing %s; wait for it, stop it, or choose another name%s%s",
                who, output, has_locks ? "" : ". If it has ended, remove ", has_locks ? "" : path);
}

static astra_status try_to_hold(work_folder *self, const char *output, astra_error *error) {
    const file_path path = file_in(self->path.text, LOCK_NAME);
    if (mkdir(self->path.text, 0777) != 0 && errno != EEXIST)
        return cannot_create(output, error);
    struct stat found;
    REQUIRE(lstat(self->path.text, &found) != 0 || S_ISDIR(found.st_mode), error,
            "%s is in the way of making %s; remove it", self->path.text, output);
    const int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;
    self->lock = open(path.text, flags | O_CREAT | O_EXCL, 0666);
    const bool is_new = self->lock >= 0;
    if (!is_new && errno == EEXIST)
        self->lock = open(path.text, flags);
    if (self->lock < 0)
        return errno == ENOENT ? ASTRA_OK : cannot_create(output, error);
    const astra_status status = try_lock(self, path.text, is_new, output, error);
    if (!self->is_held)
        (void)close(self->lock); /* nothing was written to it */
    return status;
}

astra_status work_folder_hold(work_folder *self, const char *output, astra_error *error) {
    for (int attempt = 0; attempt < ATTEMPTS && !self->is_held; ++attempt)
        TRY(try_to_hold(self, output, error));
    REQUIRE(self->is_held, error,
            "another run is starting on %s; if none is, remove the files named *lock in %s", output,
            self->path.text);
    if (!hide_like(self->path.text, output))
        return cannot_write(output, error);
    const holder own = this_process();
    char text[HOST_SIZE] = "";
    text_format(text, sizeof text, "%ld %s", own.process, own.host);
    return write_at(self->lock, text, (int64_t)strlen(text) + 1, 0) ? ASTRA_OK
                                                                    : cannot_write(output, error);
}

static int remove_entry(const char *path, const struct stat *found, int kind, struct FTW *place) {
    const bool stays =
        place->level == 0 || (place->level == 1 && strcmp(path + place->base, LOCK_NAME) == 0);
    return stays || remove(path) == 0 ? 0 : -1;
}

astra_status work_folder_empty(const work_folder *self, astra_error *error) {
    if ((unlink(file_in(self->path.text, CHECKPOINT_NAME).text) != 0 && errno != ENOENT) ||
        nftw(self->path.text, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) != 0)
        return FAIL(error, ASTRA_IO_FAILED, "cannot remove the earlier work in %s: %s",
                    self->path.text, strerror(errno));
    return ASTRA_OK;
}

/* Whatever fails here leaves only what the next run removes. */
void work_folder_leave(work_folder *self, bool keep) {
    if (!self->is_held)
        return;
    if (!keep)
        (void)work_folder_empty(self, NULL);
    (void)unlink(file_in(self->path.text, LOCK_NAME).text);
    (void)close(self->lock);
    (void)rmdir(self->path.text);
    self->is_held = false;
}
