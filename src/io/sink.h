/* A volume's values on their way into its files, in a work folder. What has been committed survives
 * any kind of stop, and a later sink goes on after it. */
#ifndef IO_SINK_H
#define IO_SINK_H

#include "base/progress.h"
#include "io/files.h"
#include "io/volume_file.h"

/* In the work folder: the output, and the folder of its parts. */
#define DRAFT_NAME "volume"
#define PARTS_NAME "parts"

/* How far a sink has come. */
typedef struct sink_mark {
    int64_t slices;
    int64_t length; /* of the file that it appends to, if it does */
} sink_mark;

/* What a volume is, and how it came about. */
typedef struct volume_story {
    volume_meaning meaning;
    /* The latter: into an HDF5 file, and as lines of NAME=VALUE that are to be freed. */
    void (*record)(const void *teller, const char *input, writer *file);
    astra_status (*list)(const void *teller, char **text, astra_error *error);
    const void *teller;
} volume_story;

/* A sink borrows all of them. */
typedef struct sink_terms {
    const astra_report *report;
    const char *output, *folder, *input;
    volume_story story;
} sink_terms;

typedef struct sink sink;
struct sink {
    /* Takes one piece, of the output's type, and may change it. Several threads call it at once. */
    astra_status (*put)(sink *self, int64_t slice, astra_range lines, void *values,
                        astra_error *error);
    /* Puts all that on the disk, and gives the length for its mark. */
    astra_status (*commit)(sink *self, int64_t *length, astra_error *error);
    /* Makes the files whole. It may be done again after a stop. */
    astra_status (*finish)(sink *self, const astra_progress *progress, astra_error *error);
    void (*close)(sink *self);

    sink_terms terms;
    int most_threads;   /* as in a ring_job */
    bool has_lost_work; /* some of what came before its mark is gone, so it is of no use */
};

static inline astra_shape volume_shape(const astra_report *report) {
    return (astra_shape){report->shape[0], report->shape[1], report->shape[2]};
}

static inline int64_t volume_line_bytes(const astra_report *report) {
    return report->shape[2] * bytes_of_type(report->settings.output_type);
}

/* Each part is a band of this many lines of every slice, so that any slab is spread over all. */
static inline int64_t part_lines(const astra_report *report) {
    return ceil_div(report->shape[1], max64(report->settings.parts, 1));
}

/* The most lines in a piece, where any number will do; or else the only number. */
int64_t sink_piece_lines(const astra_report *report, int64_t preferred);

/* About how much room the finished volume takes, were it not compressed. */
int64_t sink_bytes(const astra_report *report);

/* It sets `made` as soon as there is something to close. */
astra_status sink_open(sink_terms terms, sink_mark from, sink **made, astra_error *error);

/* Its kinds, and what they share. */
typedef astra_status sink_opener(sink_terms terms, sink_mark from, sink **made, astra_error *error);
sink_opener plain_sink_open, packed_sink_open, pages_sink_open, folder_sink_open;

/* Opens a file that is appended to, and cuts off whatever came after the mark. */
astra_status sink_open_log(sink *self, const char *name, sink_mark from, int *descriptor,
                           astra_error *error);

/* Describes and saves an HDF5 file that has its stack. */
astra_status sink_save_volume(const sink *self, writer *file, astra_error *error);

#endif
