/* Opening TIFF files, with libtiff's printing silenced and its reasons kept. */
#pragma once

#include "base/size.h"
#include "io/frames/frames.h"

#include <tiffio.h>

/* What the Software tag of our volumes begins with. */
#define TIFF_VOLUME_MARK "astra_c volume"

/* What libtiff reads through, after tiff_open_page. */
typedef struct page_reader {
    int descriptor;
    uint64_t position, directory;
    bool is_big_endian, is_big_tiff;
} page_reader;

typedef struct tiff_file {
    TIFF *tiff;
    page_reader reader;
    char cause[256]; /* of the first failure, or "" */
} tiff_file;

/* `mode` is libtiff's. `file` must stay where it is until it is closed. */
bool tiff_open(tiff_file *file, const char *path, const char *mode);
void tiff_close(tiff_file *file);

/* Empties `file`, and gives options that keep libtiff's messages in it; or NULL. */
TIFFOpenOptions *tiff_options(tiff_file *file);

/* For reading the page whose directory lies at this offset. It is in tiff_page.c. */
bool tiff_open_page(tiff_file *file, const char *path, uint64_t directory);

/* Of the current page. */
bool tiff_is_our_volume(TIFF *tiff);

/* The current page's description if it is in ImageJ's form, and else "". */
const char *imagej_description(TIFF *tiff);

/* What follows KEY= on a line of that; "" or NaN where there is none. */
void imagej_text(const char *description, const char *key, char *text, size_t size);
double imagej_number(const char *description, const char *key);

/* What a description does not say is 0. */
typedef struct tiff_stack {
    int64_t pages, channels; /* the second are among the first */
    bool is_run_on; /* so pages that are not listed follow the first one's values, with no tags */
} tiff_stack;
tiff_stack tiff_stack_of(TIFF *tiff); /* at its first page */

bool has_tiff_suffix(const char *path);

/* tiff_store.c */

/* All the pages of `count` files, one after another. `name` is for messages. Unless it
 * `is_volume`, it refuses the slices of one of ours. */
astra_status tiff_store_open(const char *name, char *const *paths, int64_t count, bool is_volume,
                             frame_store **made, astra_error *error);
