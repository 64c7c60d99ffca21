/* The parts of scan_survey. */
#ifndef PIPELINE_SURVEY_H
#define PIPELINE_SURVEY_H

#include "pipeline/feed.h"

/* A few corrected rows on the host, as [row][view][column]. */
typedef struct sampler {
    scan *from;
    feed feed; /* with the surveyed rig */
    const astra_progress *progress;
    float *sinogram; /* with room for SAMPLE_ROWS */
    row_choice rows; /* that it holds */
    bool has_lost_beam;
} sampler;

astra_status sampler_take(sampler *self, row_choice rows, bool upright, astra_error *error);

/* survey_frames.c: leaves out blank and spoiled frames, and warns of saturation and beam loss. */
astra_status check_frames(sampler *self, astra_error *error);

/* survey_edges.c */
astra_status measure_shadow(const sampler *self, astra_error *error);
astra_status find_air(const sampler *self, astra_error *error);

/* Comes after the centre. Warns of drift and of truncation, and settles the padding. */
astra_status check_edges(const sampler *self, astra_error *error);

/* survey_center.c. `asked` is in surveyed rows. */
astra_status settle_center(sampler *self, astra_range asked, astra_error *error);

#endif
