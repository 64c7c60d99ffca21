#include "io/writers/hdf5/hdf5.h"

enum { FILE_OVERHEAD = 128 << 10, MOST_PARTS = 256 }; /* all parts are open at once */

/* Packed chunks are appended to a log, and copied into the file at the end. */
static volume_layout lay_out(const volume_spec *volume, int64_t preferred_lines) {
    const astra_shape shape = volume_shape(volume);
    const int64_t bytes =
        min64(size_product(shape.lines * volume_line_bytes(volume), shape.slices), INT64_MAX / 4) +
        8 * (shape.slices + shape.lines + shape.columns) + FILE_OVERHEAD;
    return volume->compression
               ? (volume_layout){bytes, bytes, min64(CHUNK_LINES, shape.lines), true}
               : (volume_layout){bytes, 0, min64(preferred_lines, part_lines(volume))};
}

static astra_status check(const volume_spec *volume, const char *path, astra_error *error) {
    REQUIRE(volume->parts <= MOST_PARTS, error, "--parts is %" PRId64 "; the limit is %d",
            volume->parts, MOST_PARTS);
    return writer_check_compression(volume->compression, path, error);
}

static astra_status open_sink(sink_terms terms, sink_mark from, sink **made, astra_error *error) {
    return (terms.volume->compression ? packed_sink_open : plain_sink_open)(terms, from, made,
                                                                            error);
}

astra_status sink_save_volume(const sink *self, writer *file, astra_error *error) {
    const volume_provenance *provenance = &self->terms.provenance;
    TRY(volume_file_lay_out(file, self->terms.volume, error));
    provenance->record(provenance->user, self->terms.input, file);
    return writer_save(file, error);
}

const volume_format HDF5_FORMAT = {"HDF5",
                                   {".h5", ".hdf5", ".hdf", ".nxs", ".nx"},
                                   .compressions = ~0U,
                                   .takes_parts = true,
                                   .may_shrink = true,
                                   lay_out,
                                   open_sink,
                                   is_hdf5_of_kind,
                                   check};
