/* Calling HDF5 safely: one call at a time, with its printing silenced and its reasons kept. */
#pragma once

#include "io/containers/codec.h"
#include "io/files/names.h"

#include <astra_c/settings.h>
#include <hdf5.h>

typedef struct h5_guard {
    bool replaced_handler;
    H5E_auto2_t callers_handler;
    void *callers_data;
    char cause[256]; /* HDF5's deepest reason for the last failure */
} h5_guard;

/* Every use of HDF5 lies between these two. */
void h5_enter(h5_guard *guard);
void h5_leave(h5_guard *guard);

/* Declares `guard`, and enters until the end of the scope. */
#define H5_ENTERED(guard)                                                                          \
    SCOPED(h5_leave) h5_guard guard;                                                               \
    h5_enter(&(guard))

/* Both need the file to exist, and give a negative id on failure. They take no file locks, which
 * many clusters lack. */
hid_t h5_open(const char *path);
hid_t h5_create(const char *path);

/* Closes any kind of id that was only read from, if it is valid. */
void h5_close(hid_t id);
DEFINE_OWNED(h5_close, hid_t)

/* The file's own, or -1. */
int h5_descriptor(hid_t file);

/* A created file keeps this much room for its first metadata, so its first data set starts here. */
enum { VALUES_OFFSET = 4096 };

/* Makes a file that has just been created go on in another, which gets the little that it holds. */
herr_t h5_move_into(hid_t file, int descriptor, h5_guard *guard);

/* Puts all of a created file on its disk. Closing it afterwards, or instead, cannot fail. */
herr_t h5_save(hid_t file, h5_guard *guard);
void h5_close_created(hid_t file);

/* Such as "uint16". It leaves the name as it is for what is not a number. */
void h5_name_type(hid_t set, char *name, size_t size);

/* Turns %% in the name of a virtual source into %, and %b into a block's number. Gives whether
 * there was a %b. */
bool h5_expand_source(const char *pattern, int64_t block, char *name, size_t size);

/* The file of one of a virtual data set's sources, wherever HDF5 would find it. */
hid_t h5_open_source(hid_t set, const char *source);

/* Whether `path` ends in a link, which may still dangle. */
bool h5_has_link(hid_t file, const char *path);

enum { LZF_SIZE_TERM = 2 };

/* Gives HDF5 our own filter of that number, if there is one. */
bool h5_register_filter(H5Z_filter_t id);

static inline H5Z_filter_t h5_filter_for(astra_compression how) {
    return (H5Z_filter_t[]){H5Z_FILTER_NONE, H5Z_FILTER_DEFLATE, FILTER_LZF, FILTER_LZ4}[how];
}

/* How a data set is stored; of a virtual one, how any of its sources is. */
typedef struct h5_storage {
    name_list *files; /* to which all of theirs are added */
    bool is_packed;
    int64_t chunk[3];   /* the largest along each of the last three axes, or 0 */
    double cache_bytes; /* at most what HDF5 keeps while it is open */
    double chunks;
    name_list sets; /* that have been counted, while it is being filled in */
} h5_storage;

/* Refuse a filter that HDF5 lacks, and a data set with such a filter or with a virtual source that
 * is missing. `name` is the file's and `path` the data set's. `storage` may be NULL. */
astra_status h5_check_filter(H5Z_filter_t id, const char *name, const char *path,
                             astra_error *error);
astra_status h5_check_readable(hid_t set, const char *name, const char *path, h5_storage *storage,
                               astra_error *error);
