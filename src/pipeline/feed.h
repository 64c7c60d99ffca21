/* Reads some of a scan's rows, with the margins that its corrections need, and corrects them on a
 * device. */
#ifndef PIPELINE_FEED_H
#define PIPELINE_FEED_H

#include "pipeline/scan.h"

typedef struct feed {
    const scan *from;
    astra_context *context;
    rig rig; /* of the sinograms that it gives */
    bool turns_upright;
    bool is_for_survey; /* which has no use for Paganin's filter or the beam's hardening */
    scan_repairs repairs;

    float *raw; /* stored rows, as [row][view][column] */
    int64_t raw_capacity;
    row_choice held; /* which they are */
} feed;

static inline astra_shape feed_shape(const feed *self, int64_t rows) {
    return (astra_shape){rows, self->rig.views, self->rig.columns};
}

/* `out` has the shape for these working rows. */
astra_status feed_fill(feed *self, row_choice rows, astra_array *out,
                       const astra_progress *progress, astra_error *error);

/* Makes `raw` hold these stored rows. */
astra_status feed_read_raw(feed *self, row_choice rows, const astra_progress *progress,
                           astra_error *error);

/* At most how many working rows of scratch it needs on the device, to fill `rows`. */
int64_t feed_scratch_rows(const feed *self, int64_t rows);

/* A zeroed one is fine. */
void feed_release(feed *self);

/* feed_tilt.c: the rows of tilted frames that upright ones come from, and the turning. Neither
 * array has padding. */
row_choice rows_before_turning(const rig *tilted, row_choice rows);
astra_status turn_upright(const rig *tilted, row_choice rows, const astra_array *in,
                          astra_array *out, astra_error *error);

#endif
