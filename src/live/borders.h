/* Where the sample runs off the view. A live run cannot survey its scan before it starts, so it
 * makes room for a tall sample, and lets its first frames say whether there is one. */
#ifndef LIVE_BORDERS_H
#define LIVE_BORDERS_H

#include "pipeline/job.h"

typedef struct borders {
    bool is_judged;
    bool runs_off[2]; /* at the first row and at the last */
    int cut_sides;
    bool is_offset; /* the detector, so that one side is meant to lie in the sample */
} borders;

astra_status borders_init(borders *made, job *run, astra_error *error);

/* From a scan of some of the views, unless it has been done. */
astra_status borders_judge(borders *self, scan some, astra_error *error);

/* `batch` holds these working rows, and beyond the detector's repeats the nearest. Repeats of air
 * are only noise, so they are cleared. */
astra_status borders_clear(const borders *self, astra_range rows, int64_t detector_rows,
                           astra_array *batch, astra_error *error);

void borders_tell(const borders *self, astra_range rows, job *run);

#endif
