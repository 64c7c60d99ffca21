#include "io/files/files.h"

#include "io/files/names.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

file_path file_in(const char *folder, const char *name) {
    file_path path;
    text_format(path.text, sizeof path.text, "%s%s%s", folder,
                *folder && !*base_name(folder) ? "" : "/", name);
    return path;
}

file_path home_of(const char *path) {
    file_path home;
    const int length = folder_length(path);
    text_format(home.text, sizeof home.text, "%.*s", length ? length : 1, length ? path : ".");
    return home;
}

file_path stem_of_file(const char *path) {
    const char *name = base_name(path), *dot = strrchr(name, '.');
    file_path stem;
    text_format(stem.text, sizeof stem.text, "%.*s", dot ? (int)(dot - name) : INT_MAX, name);
    return stem;
}

file_path file_beside(const char *path, const char *name) {
    const char *backslash = strrchr(name, '\\');
    file_path found;
    text_format(found.text, sizeof found.text, "%.*s%s", folder_length(path), path,
                base_name(backslash ? backslash + 1 : name));
    return found;
}

file_path file_like(const char *path, const char *ending) {
    file_path found;
    text_format(found.text, sizeof found.text, "%.*s%s%s", folder_length(path), path,
                stem_of_file(path).text, ending);
    return found;
}

static bool move_all(bool writes, int descriptor, char *data, int64_t bytes, int64_t offset) {
    for (int64_t done = 0; done < bytes;) {
        const size_t left = (size_t)(bytes - done);
        const ssize_t moved = writes ? pwrite(descriptor, data + done, left, offset + done)
                                     : pread(descriptor, data + done, left, offset + done);
        if (moved == 0)
            errno = EIO;
        if (moved <= 0 && errno != EINTR)
            return false;
        done += max64(moved, 0);
    }
    return true;
}

bool read_at(int descriptor, void *data, int64_t bytes, int64_t offset) {
    return move_all(false, descriptor, data, bytes, offset);
}

bool write_at(int descriptor, const void *data, int64_t bytes, int64_t offset) {
    return move_all(true, descriptor, (char *)data, bytes, offset);
}

static bool move_by_name(bool writes, const char *path, char *data, int64_t bytes, int64_t offset) {
    const int descriptor = open(path, (writes ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    const bool moved = move_all(writes, descriptor, data, bytes, offset);
    return close(descriptor) == 0 && moved;
}

bool read_from(const char *path, void *data, int64_t bytes, int64_t offset) {
    return move_by_name(false, path, data, bytes, offset);
}

bool write_into(const char *path, const void *data, int64_t bytes, int64_t offset) {
    return move_by_name(true, path, (char *)data, bytes, offset);
}

bool stream_at(int descriptor, const void *data, int64_t bytes, int64_t offset) {
    if (!write_at(descriptor, data, bytes, offset))
        return false;
    /* It is only advice: the flush that follows reports any failure. */
    (void)sync_file_range(descriptor, offset, bytes, SYNC_FILE_RANGE_WRITE);
    return true;
}

bool is_in_memory(const char *path) {
    struct statfs disk;
    return statfs(path, &disk) == 0 && disk.f_type == TMPFS_MAGIC;
}

/* The pages are claimed first, or a full disk would be a SIGBUS. */
bool map_at(int descriptor, const void *data, int64_t bytes, int64_t offset) {
    const int64_t lead = offset % sysconf(_SC_PAGESIZE);
    int claimed = 0;
    do
        claimed = fallocate(descriptor, 0, offset, bytes);
    while (claimed != 0 && errno == EINTR);
    char *place = claimed == 0 ? mmap(NULL, (size_t)(lead + bytes), PROT_WRITE, MAP_SHARED,
                                      descriptor, offset - lead)
                               : MAP_FAILED;
    if (place == MAP_FAILED)
        return write_at(descriptor, data, bytes, offset);
    memcpy(place + lead, data, (size_t)bytes);
    return munmap(place, (size_t)(lead + bytes)) == 0;
}

bool flush_descriptor(int descriptor) {
    return fsync(descriptor) == 0 || errno == EINVAL; /* which says that it cannot be flushed */
}

bool flush_file_system(const char *path) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    const bool is_flushed = descriptor >= 0 && syncfs(descriptor) == 0;
    return descriptor >= 0 && close(descriptor) == 0 && is_flushed;
}

bool flush_and_close(int descriptor) {
    const bool flushed = flush_descriptor(descriptor);
    return close(descriptor) == 0 && flushed;
}

bool flush_to_disk(const char *path) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    return descriptor >= 0 && flush_and_close(descriptor);
}

bool close_as(int descriptor, const char *temporary, const char *path) {
    return flush_and_close(descriptor) && rename(temporary, path) == 0;
}

/* A file system that keeps no permissions has none to widen. */
static bool set_mode(const char *path, mode_t mode) {
    return chmod(path, mode & ACCESSPERMS) == 0 || errno == EPERM || errno == ENOTSUP;
}

/* With an access list, the group's bits are only its mask, so they mean nothing without it. */
static bool take_access_list(const char *path, const char *replaced) {
    static const char NAME[] = "system.posix_acl_access";
    char list[4096];
    const ssize_t size = getxattr(replaced, NAME, list, sizeof list);
    if (size >= 0)
        return setxattr(path, NAME, list, (size_t)size, 0) == 0;
    return errno == ENOTSUP ||
           (errno == ENODATA && (removexattr(path, NAME) == 0 || errno == ENODATA));
}

bool take_access(const char *path, const char *replaced) {
    struct stat old, own;
    if (stat(replaced, &old) != 0)
        return errno == ENOENT;
    if (stat(path, &own) != 0)
        return false;
    const bool has_group = own.st_gid == old.st_gid || chown(path, (uid_t)-1, old.st_gid) == 0;
    const bool is_alike = has_group && take_access_list(path, replaced);
    return set_mode(path, old.st_mode & ~(mode_t)(is_alike ? 0 : S_IRWXG));
}

bool hide_like(const char *path, const char *model) {
    struct stat old, own;
    if (stat(model, &old) != 0 || old.st_mode & S_IROTH)
        return true;
    if (stat(path, &own) != 0)
        return false;
    const bool lets_group = old.st_mode & S_IRGRP && own.st_gid == old.st_gid;
    return set_mode(path, own.st_mode & ~(mode_t)(S_IRWXO | (lets_group ? 0 : S_IRWXG)));
}

int64_t size_of_file(const char *path) {
    struct stat found;
    return stat(path, &found) == 0 ? found.st_size : -1;
}

astra_status status_of_errno(void) {
    return errno == ENOMEM ? ASTRA_OUT_OF_MEMORY : ASTRA_IO_FAILED;
}

astra_status cannot_write(const char *name, astra_error *error) {
    const astra_status status = status_of_errno();
    return FAIL(error, status, "cannot write %s: %s", name, strerror(errno));
}

astra_status cannot_finish(const char *name, astra_error *error) {
    const astra_status status = status_of_errno();
    return FAIL(error, status, "cannot finish %s: %s", name, strerror(errno));
}
