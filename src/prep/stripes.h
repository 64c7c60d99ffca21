/* Judges one detector row from its measures, which are [MEASURES][column] as in
 * backend/steps_ring.h. They are a few lines in place of thousands, so this runs on the host. */
#ifndef PREP_STRIPES_H
#define PREP_STRIPES_H

#include <stdbool.h>
#include <stdint.h>

/* The doubles of `work` that each column needs. */
enum { STRIPE_WORK = 9 };

/* Fills `live` as mend_step wants it, and returns whether any column is dead. */
bool stripes_find_dead(const float *measures, int64_t columns, double *work, float *live);

/* What to subtract from each column: for wide stripes alone, or for all. */
void stripes_find_offsets(const float *measures, int64_t columns, bool only_wide, double *work,
                          float *offsets);

#endif
