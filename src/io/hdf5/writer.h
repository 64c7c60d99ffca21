/* Writing one of our HDF5 formats. A writer remembers its first failure and skips all that follows,
 * so a run of calls needs one check, by writer_status or writer_publish. Paths are absolute, and
 * the groups along them are made as needed. */
#pragma once

#include "base/progress.h"
#include "io/files/names.h"

#include <astra_c/settings.h>

/* docs/files.md describes each version. */
typedef struct file_format {
    const char *name;
    int version;

} file_format;

extern const file_format VOLUME_FORMAT, PART_FORMAT, SCAN_FORMAT, SWEEP_FORMAT, ANALYSIS_FORMAT;

bool is_hdf5_of_kind(const char *path, const char *kind);

/* Refuses a name whose suffix promises another format. */
astra_status check_hdf5_name(const char *path, const char *remedy, astra_error *error);

/* A compressed stack has chunks of at most this much of one slice. */
enum { CHUNK_LINES = 64, CHUNK_COLUMNS = 1 << 16 };

typedef struct writer writer;

/* `bytes` is about what the file will need, and `compression` is for its stacks. Even after a
 * failure, `made` needs writer_destroy. */
astra_status writer_create(const char *path, const file_format *format, int64_t bytes,
                           astra_compression compression, bool overwrite, writer **made,
                           astra_error *error);
astra_status writer_status(const writer *file, astra_error *error);
astra_status writer_publish(writer *file, astra_error *error);

/* writer_create, but straight to `path`, with no checks and no format yet. `name` is for
 * messages. */
astra_status writer_open(const char *path, const char *name, astra_compression compression,
                         writer **made, astra_error *error);
astra_status writer_save(writer *file, astra_error *error);

astra_status writer_check_compression(astra_compression compression, const char *name,
                                      astra_error *error);

/* A writer from writer_create leaves no file behind, unless it was published. */
void writer_destroy(writer *file);
DEFINE_OWNED(writer_destroy, writer *)

void write_format(writer *file, const file_format *format);
void write_group(writer *file, const char *path, const char *nexus_class);
void write_link(writer *file, const char *path, const char *target);

/* Data sets. A count of 0 is a scalar. */
void write_text(writer *file, const char *path, const char *text);
void write_texts(writer *file, const char *path, const char *const *texts, int64_t count);
void write_numbers(writer *file, const char *path, const double *values, int64_t count);

/* write_numbers, with their unit. */
void write_measure(writer *file, const char *path, const double *values, int64_t count,
                   const char *unit);

void write_table(writer *file, const char *path, const double *values, int64_t rows,
                 int64_t columns);

/* A 3D data set, and then its slices. The values are converted from float. */
void write_stack(writer *file, const char *path, astra_output_type type, astra_shape shape);
void write_slice(writer *file, const char *path, int64_t slice, const float *values);

/* Makes another file, which has a stack's plain values from VALUES_OFFSET on, into this one. It
 * must be the first thing written. What was before and after the values does not matter. */
void write_stack_around(writer *file, int descriptor, const char *path, astra_output_type type,
                        astra_shape shape);

/* write_stack_around for `count` stacks of floats, along a fourth axis that comes first. */
void write_stacks_around(writer *file, int descriptor, const char *path, int64_t count,
                         astra_shape shape);

/* A stack whose bands of `lines` lines are at the same path in other files. Their names are
 * relative to this one's folder, with %% for %. */
void write_virtual_stack(writer *file, const char *path, astra_output_type type, astra_shape shape,
                         const name_list *sources, const char *source_path, int64_t lines);

/* A whole chunk of a compressed stack, shuffled, and packed unless that would not shrink it. */
typedef struct stored_chunk {
    int64_t slice, line, column, bytes, is_packed;
} stored_chunk;
void write_chunk(writer *file, const char *path, const stored_chunk *chunk, const void *bytes);

/* The views of a scan of attenuation, whose sinogram has `shape`; and then some rows of that
 * sinogram, of `shape`. `image` has room for those rows of one view. */
void write_attenuation_stack(writer *file, astra_shape shape);
astra_status write_attenuation_rows(writer *file, int64_t first, astra_shape shape,
                                    const float *sinogram, float *image,
                                    const astra_progress *progress, astra_error *error);

/* Attributes of the object at `path`. */
void label_text(writer *file, const char *path, const char *name, const char *text);
void label_texts(writer *file, const char *path, const char *name, const char *const *texts,
                 int64_t count);
void label_numbers(writer *file, const char *path, const char *name, const double *values,
                   int64_t count);
