/* The two sinks of the HDF5 format. */
#pragma once

#include "io/writers/formats.h"
#include "io/writers/volume_file.h"

/* Each part is a band of this many lines of every slice, so that any slab is spread over all. */
static inline int64_t part_lines(const volume_spec *volume) {
    return ceil_div(volume->shape[1], max64(volume->parts, 1));
}

astra_status plain_sink_open(sink_terms terms, sink_mark from, sink **made, astra_error *error);
astra_status packed_sink_open(sink_terms terms, sink_mark from, sink **made, astra_error *error);

/* Describes and saves an HDF5 file that has its stack. */
astra_status sink_save_volume(const sink *self, writer *file, astra_error *error);
