/* The layout of a volume's file; docs/files.md describes it. */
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

static inline bool is_scaled(astra_output_type type) {
    return type == ASTRA_OUTPUT_UINT8 || type == ASTRA_OUTPUT_UINT16;
}

/* An integer from 0 to `top` stands for  offset + factor * it. */
typedef struct value_scale {
    double offset, factor, top;
} value_scale;

static inline value_scale scale_of(const astra_settings *s) {
    const double top = s->output_type == ASTRA_OUTPUT_UINT8 ? UINT8_MAX : UINT16_MAX;
    return (value_scale){s->output_range[0], (s->output_range[1] - s->output_range[0]) / top, top};
}

/* What a file says of its volume. Triples are z, y, x. Where it is silent, they are NaN, texts are
 * empty, and values are not scaled. */
typedef struct volume_facts {
    double voxel_size[3], origin[3];
    char length_unit[16], units[64], orientation[16];
    double factor, offset;
    bool is_in_mm; /* as volume_open makes any lengths whose unit it knows */
} volume_facts;

/* What a volume's values are. Their units may be "". */
typedef struct volume_meaning {
    const file_format *format;
    const char *quantity;
    char units[64];
} volume_meaning;

volume_meaning attenuation_per(const char *length_unit);

/* What and where the voxels of the data set at `path` are. */
void volume_file_label(writer *file, const char *path, volume_meaning meaning,
                       const double voxel_size[3], const double origin[3], const char *length_unit);

/* Makes the NeXus entry, with the data set at VOLUME_PATH as its default plot. */
void volume_file_plot(writer *file);

/* For integers, what those at VOLUME_PATH stand for. */
void volume_file_label_scale(writer *file, const astra_settings *settings);

/* Makes a file that has its stack at VOLUME_PATH whole, but for how that came about. */
astra_status volume_file_lay_out(writer *file, volume_meaning meaning, const astra_report *report,
                                 astra_error *error);

/* The group that says so, with the `input` under `role`. Its parameters are left empty. */
void volume_file_begin_process(writer *file, const char *group, const char *role,
                               const char *input);

/* That group for a reconstruction. */
void volume_file_describe(writer *file, const char *scan, const astra_report *report);

#endif
