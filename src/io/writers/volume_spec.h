/* A volume that is to be written. */
#pragma once

#include "io/hdf5/writer.h"

/* What a volume's values are. Their units may be "". */
typedef struct volume_meaning {
    const file_format *format;
    const char *quantity;
    char units[64];
} volume_meaning;

volume_meaning attenuation_per(const char *length_unit);

/* Triples are z, y, x. */
typedef struct volume_spec {
    volume_meaning meaning;
    int64_t shape[3];
    double voxel_size[3], origin[3];
    const char *length_unit, *orientation; /* as in astra_report */
    int64_t first_slice;                   /* in its whole grid */
    bool is_partial;                       /* that grid has other slices too */

    astra_output_format format;
    astra_output_type type;
    astra_compression compression;
    int64_t parts;
    bool overwrite;

    double range[2];    /* that integers span; NaN until an automatic one is known */
    double bounds[2];   /* that no value passes, or NaN */
    double mask_circle; /* as the flag */
} volume_spec;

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

static inline value_scale scale_of(const volume_spec *volume) {
    const double top = volume->type == ASTRA_OUTPUT_UINT8 ? UINT8_MAX : UINT16_MAX;
    return (value_scale){volume->range[0], (volume->range[1] - volume->range[0]) / top, top};
}

static inline astra_shape volume_shape(const volume_spec *volume) {
    return (astra_shape){volume->shape[0], volume->shape[1], volume->shape[2]};
}

static inline int64_t volume_line_bytes(const volume_spec *volume) {
    return volume->shape[2] * bytes_of_type(volume->type);
}
