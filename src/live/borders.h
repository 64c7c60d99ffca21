/* Where the sample runs off the view. A live run cannot survey its scan before it starts, so it
 * makes room for a tall sample, and lets its first frames say whether there is one. */
#ifndef LIVE_BORDERS_H
#define LIVE_BORDERS_H

#include "pipeline/job.h"

typedef struct borders {
    bool is_judged, repeats_rows;
    int cut_sides;
    bool is_offset; /* the detector, so that one side is meant to lie in the sample */
} borders;

astra_status borders_init(borders *made, job *run, astra_error *error);

/* From a scan of some of the views. It takes out of `rows` those beyond the detector that no sample
 * needs. */
astra_status borders_judge(borders *self, scan some, astra_range *rows, astra_error *error);

void borders_tell(const borders *self, job *run);

#endif
