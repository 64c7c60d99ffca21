/* Calling HDF5 safely: one call at a time, with its printing silenced and its reasons kept. */
#ifndef IO_H5_H
#define IO_H5_H

#include "base/size.h"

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

/* Both need the file to exist, and give a negative id on failure. They take no file locks, which
 * many clusters lack. */
hid_t h5_open(const char *path);
hid_t h5_create(const char *path);

/* Closes any kind of id that was only read from, if it is valid. */
void h5_close(hid_t id);

/* Puts all of a created file on its disk. Closing it afterwards, or instead, cannot fail. */
herr_t h5_save(hid_t file, h5_guard *guard);
void h5_close_created(hid_t file);

/* Whether `path` ends in a link, which may still dangle. */
bool h5_has_link(hid_t file, const char *path);

enum { FILTER_LZF = 32000, FILTER_LZ4 = 32004, LZF_SIZE_TERM = 2 };
bool h5_register_lzf(void);

/* Refuse a filter that HDF5 lacks, and a data set with such a filter or with a virtual source that
 * is missing. `name` is the file's and `path` the data set's. */
astra_status h5_check_filter(H5Z_filter_t id, const char *name, const char *path,
                             astra_error *error);
astra_status h5_check_readable(hid_t set, const char *name, const char *path, astra_error *error);

#endif
