/* FBP's first half: weighs a geometry's views, and filters them. */
#ifndef RECON_VIEW_FILTER_H
#define RECON_VIEW_FILTER_H

#include "core/core.h"

#include <astra_c/fbp.h>

/* It starts as zeros. */
typedef struct view_filter {
    row_filter *rows;
    int64_t length;
    astra_filter kind;
    float *response;
} view_filter;

/* Readies `rows` to give the detector's `columns`, which may reach past its ends. It keeps what it
 * can from the call before, since planning an FFT takes longer than filtering a slice. After a
 * failure, only release it. */
astra_status view_filter_fit(view_filter *self, astra_context *context,
                             const astra_geometry *geometry, astra_filter kind, astra_range columns,
                             astra_error *error);
void view_filter_release(view_filter *self);

#endif
