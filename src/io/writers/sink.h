/* A volume's values on their way into its files, in a work folder. What has been committed survives
 * any kind of stop, and a later sink goes on after it. */
#pragma once

#include "io/files/files.h"
#include "io/writers/volume_spec.h"

/* In the work folder: the output, and the folder of its parts. */
#define UNFINISHED_NAME "volume"
#define PARTS_NAME "parts"
/* And the values that a detached header goes with. */
#define DETACHED_NAME "values"

/* How far a sink has come. */
typedef struct sink_mark {
    int64_t slices;
    int64_t length; /* of the file that it appends to, if it does */
} sink_mark;

#define SETTING_PREFIX "astra_c."

/* How a volume came about. A sink asks late, when all that was automatic is known. */
typedef struct volume_provenance {
    /* Writes it into an HDF5 file. */
    void (*record)(const void *user, const char *input, writer *file);
    /* Gives it as lines of that prefix and NAME=VALUE, for other formats. The caller frees them. */
    astra_status (*list)(const void *user, char **text, astra_error *error);
    const void *user;
} volume_provenance;

/* Cuts the next name and value out of such lines, in place. False after the last. */
bool settings_take_line(char **lines, char **name, char **value);

/* A sink borrows all of them. */
typedef struct sink_terms {
    const volume_spec *volume;
    const char *output, *folder, *input;
    volume_provenance provenance;
} sink_terms;

typedef struct sink sink;
struct sink {
    /* Takes one piece, of the output's type, and may change it. Several threads call it at once. */
    astra_status (*put)(sink *self, int64_t slice, astra_range lines, void *values,
                        astra_error *error);
    /* Flushes all that was put, and gives the length for its sink_mark. */
    astra_status (*commit)(sink *self, int64_t *length, astra_error *error);
    /* Makes the files whole. It may be done again after a stop. */
    astra_status (*finish)(sink *self, const astra_progress *progress, astra_error *error);
    void (*close)(sink *self);

    sink_terms terms;
    /* Its caller sets these two before each run of puts and its commit. */
    astra_range slab;
    int threads;
    int most_threads;   /* as in a staging_job */
    bool has_lost_work; /* some of what came before its mark is gone, so it is of no use */
};

/* Opens a file that is appended to, and cuts off whatever came after the mark. */
astra_status sink_open_log(sink *self, const char *name, sink_mark from, int *descriptor,
                           astra_error *error);
