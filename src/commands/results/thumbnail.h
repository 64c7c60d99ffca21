/* Small pictures of a slice, for a page to hold. */
#pragma once

#include "io/preview/preview.h"

/* Both give a PNG in base 64, for free(), with no side longer than `side`. The first shrinks the
 * whole slice, and the second cuts out its middle. */
astra_status thumbnail_whole(grey_image slice, int64_t side, char **text, astra_error *error);
astra_status thumbnail_middle(grey_image slice, int64_t side, char **text, astra_error *error);

#define THUMBNAIL_SOURCE "data:image/png;base64,"
