/* A sink whose values lie in order in one file, after a header of a fixed size. They go straight to
 * their places, and the header is written last, when all that was automatic is known. */
#pragma once

#include "io/writers/formats.h"

typedef struct flat_sink {
    sink base;
    int file;
    int64_t header_bytes;
} flat_sink;

/* The file has this name in the work folder. The caller sets `finish`. */
astra_status flat_sink_open(sink_terms terms, sink_mark from, const char *name,
                            int64_t header_bytes, sink **made, astra_error *error);

astra_status flat_sink_put(sink *base, int64_t slice, astra_range lines, void *values,
                           astra_error *error);

astra_status flat_sink_write_header(const sink *base, const void *header, astra_error *error);

/* For a header and side files of so many bytes. */
volume_layout flat_layout(const volume_spec *volume, int64_t more_bytes, int64_t piece_lines);
