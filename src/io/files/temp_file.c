#include "io/files/temp_file.h"

#include "io/files/names.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { NAME_ATTEMPTS = 1000 };

bool is_any_file(const char *path, const char *kind) {
    return true;
}

astra_status check_replaceable(const char *path, replace_rules terms, astra_error *error) {
    struct stat found;
    if (lstat(path, &found) != 0) {
        REQUIRE(errno == ENOENT, error, "cannot write %s: %s", path, strerror(errno));
        return ASTRA_OK;
    }
    REQUIRE(terms.is_tree ? S_ISDIR(found.st_mode) : S_ISREG(found.st_mode), error,
            "%s exists and is not a plain %s; choose another name", path,
            terms.is_tree ? "folder" : "file");
    REQUIRE((found.st_size == 0 && !terms.is_tree) || terms.is_ours(path, terms.kind), error,
            "%s exists and is not an earlier output of this kind, so even --overwrite keeps it; "
            "choose another name, or remove it",
            path);
    REQUIRE(terms.overwrite, error, "%s exists; add --overwrite to replace it", path);
    return ASTRA_OK;
}

static void temporary_name(const char *path, int attempt, char name[PATH_MAX]) {
    text_format(name, PATH_MAX, "%.*s.%.200s.%d-%d.part", folder_length(path), path,
                base_name(path), (int)getpid(), attempt);
}

astra_status cannot_create(const char *path, astra_error *error) {
    const astra_status status =
        errno == ENOSPC || errno == EDQUOT ? ASTRA_IO_FAILED : ASTRA_BAD_INPUT;
    return FAIL(error, status, "cannot write %s: %s", path,
                errno == ENOENT ? "its folder does not exist" : strerror(errno));
}

static astra_status create_temporary(temp_file *file, astra_error *error) {
    char name[PATH_MAX];
    int descriptor = -1;
    for (int attempt = 0; attempt < NAME_ATTEMPTS && descriptor < 0; ++attempt) {
        temporary_name(file->path, attempt, name);
        descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor < 0 && errno != EEXIST)
            break;
    }
    if (descriptor < 0)
        return cannot_create(file->path, error);
    memcpy(file->temporary, name, sizeof name);
    if (close(descriptor) != 0 || !hide_like(name, file->path))
        return cannot_write(file->path, error);
    return ASTRA_OK;
}

astra_status temp_file_begin(temp_file *file, const char *path, replace_rules terms,
                             astra_error *error) {
    *file = (temp_file){.path = path, .may_replace = terms.overwrite};
    REQUIRE(base_name(path)[0], error, "cannot write \"%s\": give the name of a file", path);
    TRY(check_replaceable(path, terms, error));
    TRY(create_temporary(file, error));
    TRY(check_file_size(path, terms.bytes, error));
    return check_disk_room(path, file->temporary, terms.bytes, error);
}

astra_status check_file_size(const char *path, int64_t bytes, astra_error *error) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)bytes > limit.rlim_cur)
        return FAIL(
            error, ASTRA_IO_FAILED,
            "cannot write %s: %.3g GiB is too large for the limit on file size; see ulimit -f",
            path, gibibytes(bytes));
    return ASTRA_OK;
}

astra_status check_disk_room(const char *path, const char *place, int64_t bytes,
                             astra_error *error) {
    /* Some network file systems report no size at all. Their writes still fail when they must. */
    struct statvfs disk;
    if (statvfs(place, &disk) != 0 || disk.f_blocks == 0)
        return ASTRA_OK;
    const int64_t room = size_product((int64_t)disk.f_bavail, (int64_t)disk.f_frsize);
    if (bytes > room)
        return FAIL(error, ASTRA_IO_FAILED, "%s needs %.3g GiB, but its disk has %.3g GiB free",
                    path, gibibytes(bytes), gibibytes(room));
    return ASTRA_OK;
}

/* A link, unlike a rename, fails if the name has been taken meanwhile. */
bool take_name(const char *temporary, const char *path, bool may_replace) {
    if (may_replace)
        return take_access(temporary, path) && rename(temporary, path) == 0;
    if (link(temporary, path) == 0)
        return true;
    if (errno == EEXIST || access(path, F_OK) == 0) {
        errno = EEXIST;
        return false;
    }
    return rename(temporary, path) == 0; /* a file system without hard links */
}

astra_status temp_file_publish(temp_file *file, astra_error *error) {
    if (!flush_to_disk(file->temporary) ||
        !take_name(file->temporary, file->path, file->may_replace))
        return cannot_finish(file->path, error);
    temp_file_discard(file);
    return ASTRA_OK;
}

void temp_file_discard(temp_file *file) {
    if (file->temporary[0])
        (void)unlink(file->temporary);
    file->temporary[0] = '\0';
}

static bool same_inode(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool same_file(const char *a, const char *b) {
    return same_inode(a, b) || (strcmp(base_name(a), base_name(b)) == 0 &&
                                same_inode(home_of(a).text, home_of(b).text));
}

int nameless_file_in(const char *folder) {
    file_path path = file_in(folder, ".astra_c-XXXXXX");
    const int file = mkostemp(path.text, O_CLOEXEC);
    if (file < 0 || unlink(path.text) == 0)
        return file;
    const int cause = errno;
    (void)close(file); /* it is empty */
    errno = cause;
    return -1;
}
