/* Reading an HDF5 file's small things. Call these between h5_enter and h5_leave.
 *
 * A value's path is a data set's, or OBJECT@ATTRIBUTE. Those that give no status allocate nothing,
 * so a lack of memory cannot pass for a value that is missing. */
#pragma once

#include "io/files/names.h"
#include "io/frames/frames.h"
#include "io/hdf5/h5.h"

#include <astra_c/reconstruct.h>

typedef struct h5_path {
    char text[ASTRA_NAME_SIZE];
} h5_path;

h5_path path_in(const char *group, const char *rest);

/* Opens a data set, or says which link on the way to it is broken. `name` is the file's. */
astra_status h5_open_set(hid_t file, const char *name, const char *path, hid_t *set,
                         astra_error *error);

/* Numbers as the file has them, with its word for their unit. */
typedef struct stored_values {
    int64_t count;
    int64_t width; /* of the last axis */
    double *values;
    char unit[32];
    bool is_text, follows_files; /* they come from a text file, which names each view's file */
} stored_values;

static inline void values_release(stored_values *read) {
    free(read->values);
}

/* A data set that is missing has a count of 0. Even after a failure, free the values. */
astra_status h5_read_values(hid_t file, const char *name, const char *path, stored_values *read,
                            astra_error *error);

/* A number, or text that is one. Of a number that was logged many times it is the middle one. The
 * value is NaN where there is none. */
typedef struct measure {
    double value;
    char unit[32];
} measure;

measure h5_measure(hid_t file, const char *path);

/* A length above 0, in mm, or NaN. An unlabelled one is in `usual_unit`, which may be "". */
double h5_length(hid_t file, const char *path, const char *usual_unit);

/* Up to three numbers, with zeros for the rest; all NaN where there are none. */
void h5_triple(hid_t file, const char *path, double values[3]);

/* One text, or "". */
void h5_text(hid_t file, const char *path, char *text, size_t size);

/* All the texts of a data set, or none. */
astra_status h5_texts(hid_t file, const char *path, name_list *texts, astra_error *error);

/* The names in a group, in natural order; none for what is no group. */
astra_status h5_members(hid_t file, const char *group, name_list *names, astra_error *error);

/* h5_store.c */

/* A data set of two or three axes, in the order that its attributes give. Call it between h5_enter
 * and h5_leave; the store then keeps its own hold on the file. Of one that has another axis for
 * channels, as CIL's may, it takes that channel. */
astra_status h5_store_open(hid_t file, const char *name, const char *path, int64_t channel,
                           frame_store **made, astra_error *error);
int64_t h5_count_channels(hid_t file, const char *path);
