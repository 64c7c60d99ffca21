/* The layout of a reconstructed volume's file; docs/files.md describes it. */
#ifndef IO_VOLUME_FILE_H
#define IO_VOLUME_FILE_H

#include "io/writer.h"

#include <astra_c/reconstruct.h>

#define VOLUME_PATH "/exchange/data"
#define PROCESS_PATH "/entry/reconstruction"
#define SETTINGS_PATH PROCESS_PATH "/parameters"

#define TRUTH_PATH "/simulation/volume"

static inline int bytes_of_type(astra_output_type type) {
    return type == ASTRA_OUTPUT_UINT8 ? 1 : type == ASTRA_OUTPUT_UINT16 ? 2 : 4;
}

/* An integer from 0 to `top` stands for  offset + factor * it. */
typedef struct value_scale {
    double offset, factor, top;
} value_scale;

static inline value_scale scale_of(const astra_settings *s) {
    const double top = s->output_type == ASTRA_OUTPUT_UINT8 ? UINT8_MAX : UINT16_MAX;
    return (value_scale){s->output_range[0], (s->output_range[1] - s->output_range[0]) / top, top};
}

/* Where the voxels of the data set at `path` are; both triples are z, y, x. */
void volume_file_label(writer *file, const char *path, const double voxel_size[3],
                       const double origin[3], const char *length_unit);

/* Makes the NeXus entry, with the data set at VOLUME_PATH as its default plot. */
void volume_file_plot(writer *file);

bool volume_file_has_parts(const char *path);

/* For integers, what those at VOLUME_PATH stand for. */
void volume_file_label_scale(writer *file, const astra_settings *settings);

/* Adds all else to a file that has its stack at VOLUME_PATH, but leaves SETTINGS_PATH empty. */
astra_status volume_file_describe(writer *file, const char *scan, const astra_report *report,
                                  astra_error *error);

#endif
