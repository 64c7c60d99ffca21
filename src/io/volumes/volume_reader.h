/* Reading a volume: one of ours, a simulated scan's truth, FILE::PATH, the data set at VOLUME_PATH
 * or the only one in an HDF5 file; the pages of a TIFF file, of a folder of them or of a glob; or
 * NRRD, MRC or Zarr. */
#pragma once

#include "io/files/files.h"
#include "io/frames/frames.h"
#include "io/writers/volume_file.h"

struct frame_taker;

/* What a file says of its volume. Triples are z, y, x. Where it is silent, they are NaN, texts are
 * empty, and values are not scaled. */
typedef struct volume_facts {
    double voxel_size[3], origin[3];
    char length_unit[16], units[64], orientation[16];
    double factor, offset;
    bool is_in_mm; /* as volume_open makes any lengths whose unit it knows */
} volume_facts;

typedef struct stored_volume {
    file_path path;     /* empty until it is open */
    frame_store *store; /* whose gain and shift are the file's scale */
    astra_shape shape;
    volume_facts facts;
    /* Set these after it is open: a value to read in place of those that are not finite, or else
     * more words for their refusal. */
    double stand_in;
    const char *remedy;
} stored_volume;

/* The file that a source names. */
file_path volume_source_file(const char *source);

/* With `may_be_scan`, a scan's frames are taken as they are stored. Even after a failure, close it;
 * a zeroed one is fine. */
astra_status volume_open(const char *source, bool may_be_scan, stored_volume *volume,
                         astra_error *error);
void volume_close(stored_volume *volume);

static inline bool volume_is_open(const stored_volume *volume) {
    return volume->path.text[0];
}

/* Whether `path` is its file, or any other that holds its values. */
bool volume_lies_in(const stored_volume *volume, const char *path);

/* A box of it, without padding, from any thread. It refuses a value that is not finite. */
astra_status volume_read(const stored_volume *volume, const astra_range box[3], float *values,
                         astra_error *error);

/* volume_read for whole slices, on many threads. A batch's frames count from the first of them. */
astra_status volume_stream(const stored_volume *volume, astra_range slices,
                           const struct frame_taker *taker, const astra_progress *progress,
                           astra_error *error);

/* At most what each of those threads allocates. */
int64_t volume_thread_bytes(const stored_volume *volume);

/* Refuses now what volume_read would later, and says whether the box holds only zeros. */
astra_status volume_check(const stored_volume *volume, const astra_range box[3], bool *is_empty,
                          const astra_progress *progress, astra_error *error);

/* tiff_facts.c */

/* Of the volume whose pages are in these files. */
astra_status tiff_read_facts(char *const *paths, int64_t count, volume_facts *facts,
                             astra_error *error);

/* Each of these opens the volume at its path, whose facts say nothing yet. */
astra_status mrc_open_volume(stored_volume *volume, astra_error *error);
astra_status nrrd_open_volume(stored_volume *volume, astra_error *error);
astra_status zarr_open_volume(stored_volume *volume, astra_error *error);

/* Refuses one of ours from a later release. The version is NaN in any other file. */
astra_status check_volume_version(const stored_volume *volume, double version, astra_error *error);
