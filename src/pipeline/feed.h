/* Reads some of a scan's rows, with the margins that its corrections need, and corrects them on a
 * device. */
#ifndef PIPELINE_FEED_H
#define PIPELINE_FEED_H

#include "core/ring.h"
#include "pipeline/scan.h"

typedef struct feed {
    const scan *from;
    astra_context *context;
    const ring *way; /* to that context; without one, rows go through `raw` */
    rig rig;         /* of the sinograms that it gives */
    bool turns_upright;
    bool is_for_survey;   /* which has no use for Paganin's filter or the beam's hardening */
    bool keeps_artefacts; /* the zingers and the rings */
    scan_repairs repairs;

    byte_buffer raw; /* stored rows, as floats in [row][view][column] */
    row_choice held; /* which they are */
} feed;

static inline float *feed_raw(const feed *self) {
    return (float *)self->raw.data;
}

static inline astra_shape feed_shape(const feed *self, int64_t rows) {
    return (astra_shape){rows, self->rig.views, self->rig.columns};
}

/* `out` has the shape for these working rows. Those beyond the detector repeat its edge. */
astra_status feed_fill(feed *self, row_choice rows, astra_array *out,
                       const astra_progress *progress, astra_error *error);

/* Makes `raw` hold these stored rows. */
astra_status feed_read_raw(feed *self, row_choice rows, const astra_progress *progress,
                           astra_error *error);

/* Whether a filter spans the rows, so that their last bits depend on which are filled together. */
bool feed_filters_rows(const feed *self);

/* At most what it allocates, to fill this many rows. */
typedef struct feed_bytes {
    double device, host;
} feed_bytes;
feed_bytes feed_weigh(const feed *self, int64_t count, bool on_card);

/* What it reads, in `fills` of `rows_each` among these working rows. */
scan_reads feed_reads(const feed *self, astra_range rows, int64_t fills, int64_t rows_each);

/* A zeroed one is fine. */
void feed_release(feed *self);

enum { VIEWS_TURNED_AT_ONCE = 128 };

/* feed_tilt.c: the rows of tilted frames that upright ones come from, and the turning. Neither
 * array has padding. */
row_choice rows_before_turning(const rig *tilted, row_choice rows);
astra_status turn_upright(const rig *tilted, row_choice rows, const astra_array *in,
                          astra_array *out, astra_error *error);

#endif
