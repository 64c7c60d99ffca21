/* TIFF files, with a frame on each page. */
#include "io/tiff/tiff.h"
#include "io/readers/readers.h"

static astra_status open_frames(const char *name, char *const *paths, int64_t count,
                                const astra_settings *settings, frame_store **made,
                                astra_error *error) {
    return tiff_store_open(name, paths, count, false, made, error);
}

const scan_reader TIFF_READER = {{"TIFF frames", "TIFF sinograms"},
                                 ".tif, .tiff",
                                 has_tiff_suffix,
                                 read_image_files,
                                 open_frames};
