/* Plain files. Each call that gives false leaves the reason in errno. */
#pragma once

#include "base/size.h"

#include <limits.h>

typedef struct file_path {
    char text[PATH_MAX];
} file_path;

file_path file_in(const char *folder, const char *name);

/* The folder that a file is in. */
file_path home_of(const char *path);

/* A file's name without its folder and its suffix. */
file_path stem_of_file(const char *path);

/* The file of that name in the same folder. A file may name others on any computer, so the folders
 * in `name` are dropped. */
file_path file_beside(const char *path, const char *name);

/* The same, with the other's stem and then `ending`. */
file_path file_like(const char *path, const char *ending);

/* All the bytes, from any thread. A file that ends too soon gives EIO. */
bool read_at(int descriptor, void *data, int64_t bytes, int64_t offset);
bool write_at(int descriptor, const void *data, int64_t bytes, int64_t offset);

/* read_at and write_at for a file that exists, and is not open. */
bool read_from(const char *path, void *data, int64_t bytes, int64_t offset);
bool write_into(const char *path, const void *data, int64_t bytes, int64_t offset);

/* write_at for gigabytes: they start for the disk at once, so that no flush takes long. */
bool stream_at(int descriptor, const void *data, int64_t bytes, int64_t offset);

/* Whether its file system is a tmpfs. */
bool is_in_memory(const char *path);

/* write_at for several threads at one file in memory: writes would queue on its lock, but page
 * faults do not. */
bool map_at(int descriptor, const void *data, int64_t bytes, int64_t offset);

/* Puts a file on its disk, or a folder's names. */
bool flush_descriptor(int descriptor);
bool flush_to_disk(const char *path);
/* The same for all the files on its file system. */
bool flush_file_system(const char *path);

/* Both close the file, whatever happens. The second then renames it. */
bool flush_and_close(int descriptor);
bool close_as(int descriptor, const char *temporary, const char *path);

/* Gives a new file the group and the permissions of the one that it replaces, if there is one. */
bool take_access(const char *path, const char *replaced);

/* Closes a file or a folder of our own to all who may not read `model`, if there is one. */
bool hide_like(const char *path, const char *model);

/* -1 for a file that does not exist. */
int64_t size_of_file(const char *path);

astra_status status_of_errno(void);

/* The failure to write `name`, or to put it in its place, by errno. */
astra_status cannot_write(const char *name, astra_error *error);
astra_status cannot_finish(const char *name, astra_error *error);
