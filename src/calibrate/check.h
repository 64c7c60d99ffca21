/* The parts of the scan check. */
#pragma once

#include "calibrate/align/align.h"
#include "calibrate/calibration.h"
#include "prep/stored/flat_field.h"
#include "recon/methods/methods.h"

#include <astra_c/center.h>

/* The mean of some lines. */
typedef struct profile {
    double *values, peak;
    int64_t columns;
} profile;

/* A few corrected rows on the host, as [row][view][column]. */
typedef struct sampler {
    scan_calibration *calibration; /* that is being made */
    open_scan *scan;               /* its own */
    const check_terms *terms;
    correction_chain chain; /* with the checked acquisition */
    const astra_progress *progress;
    float *sinogram;   /* with room for SAMPLE_ROWS */
    row_choice rows;   /* that it holds */
    bool is_stale;     /* they are not as the scan check would now take them */
    double dark;       /* the mean of a usual dark frame, or 0 */
    bool keeps_drift;  /* as --no-beam-drift asks */
    double kept_drift; /* the most attenuation that this leaves, which is no matter */
    profile cut[2]; /* of the rows in which the sample runs off each side; with no values if none */
} sampler;

static inline bool check_serves_solvers(const sampler *self) {
    return self->terms->serves_solvers ||
           method_iterates(method_of(self->scan->request->algorithm));
}

astra_status sampler_take(sampler *self, row_choice rows, bool upright, astra_error *error);

/* What a sampler holds all along. */
double sampler_bytes(const scan_calibration *calibration);

static inline const float *sampled_line(const sampler *self, int64_t row, int64_t view) {
    return self->sinogram +
           (row * self->chain.acquisition.views + view) * self->chain.acquisition.columns;
}

static inline double mean_of_columns(const float *line, astra_range columns) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t c = columns.first; c < columns.end; ++c)
        sum += line[c];
    return sum / (double)max64(count_of(columns), 1);
}

/* A line is judged by the means of this many blocks of its columns, which hide its noise. */
enum { BLOCKS = 16 };

static inline astra_range block_of(int64_t columns, int block) {
    const int64_t first = block * columns / BLOCKS;
    return (astra_range){first, max64((block + 1) * columns / BLOCKS, first + 1)};
}

/* The standard deviation of one value in one of the rows, and the median of that over all. */
double sampled_noise(const sampler *self, int64_t row);
double usual_noise(const sampler *self);

/* The highest attenuation in the rows, or 0. */
float sampled_peak(const sampler *self);

/* Which way round the axis each view looks. For free(). */
astra_status sampled_azimuths(const sampler *self, double **azimuths, astra_error *error);

/* Some stored rows of a stack, as [row][frame][column]. */
typedef struct raw_rows {
    float *values;
    int64_t rows, frames, columns;
} raw_rows;

static inline const float *line_of(raw_rows raw, int64_t row, int64_t index) {
    return raw.values + (row * raw.frames + index) * raw.columns;
}

/* frames.c: leaves out blank and spoiled frames, and resolves what the views hold. */
astra_status check_frames(sampler *self, astra_error *error);
astra_status check_fields_alone(scan_calibration *calibration, astra_error *error);

/* gaps.c: from one whole flat, and one whole view if those can be read yet. */
astra_status find_gaps(scan_calibration *calibration, bool has_views, astra_error *error);
double gaps_bytes(const open_scan *scan);

/* saturation.c */
void check_saturation(const open_scan *scan, scan_stack stack, raw_rows raw);

/* kind.c: tells a signal from counts, and finds its pedestal. */
astra_status check_kind(scan_calibration *calibration, raw_rows views, astra_error *error);

/* views.c */

/* Leaves out the flats among the views, and the views that lost the beam. */
astra_status drop_stray_views(sampler *self, astra_error *error);

/* Comes once the beam is level, if it can be, and leaves out the views that are still dim. */
astra_status drop_dim_views(sampler *self, astra_error *error);

/* Leaves out the marked views, which `what`, or warns of them. */
void drop_views(sampler *self, const bool *marks, int64_t count, const char *what, bool may_drop);

/* beam.c: resolves the scan's beam_levels. */
astra_status level_beam(sampler *self, astra_error *error);

/* Finds beam_levels for a sample that covers the edges, which needs the centre. */
astra_status level_beam_by_ends(sampler *self, astra_error *error);

/* edges.c */

static inline int64_t edge_width(int64_t columns) {
    return min64(max64(columns / 32, 1), 8);
}

static inline astra_range edge_columns(int64_t columns, int side) {
    return side ? (astra_range){columns - edge_width(columns), columns}
                : (astra_range){0, edge_width(columns)};
}

/* The mean of `count` columns, from the one that lies `depth` in from the low side or the high. */
double mean_near_edge(profile mean, int side, int64_t depth, int64_t count);

/* The attenuation at an edge from which it is taken for matter, beside a view's peak. */
double least_matter(const open_scan *scan, double peak);

/* How many columns at the low side, or the high, are as level as air and the lowest there is. */
int64_t depth_of_air(profile mean, int side);

astra_status measure_shadow(const sampler *self, astra_error *error);
astra_status find_air(const sampler *self, astra_error *error);
astra_status find_truncation(sampler *self, astra_error *error);

/* support.c: resolves what --support needs, which comes after the centre. */
astra_status find_support(const sampler *self, astra_error *error);
/* For an arc that gives no slice. Leaves the curve zero unless the disc shows hardening. */
astra_status fit_hardening_to_disc(const sampler *self, hardening_curve *curve, astra_error *error);

/* padding.c: comes after the centre. */
astra_status resolve_padding(const sampler *self, astra_error *error);
/* Widens the acquisition, once the centre and the ratio are known. */
astra_status pad_views(scan_calibration *calibration, astra_error *error);

/* source.c */

/* It borrows the sampler, and reads in larger pieces if there is memory to spare. */
view_source sampler_source(sampler *self, double spare_bytes);
double source_bytes(const open_scan *scan, int64_t batch_values);
astra_status find_telling_rows(sampler *self, astra_range *rows, astra_error *error);

/* axis.c */

/* Leaves the sampler with any rows. `found` is in stored columns. */
astra_status search_center(sampler *self, astra_center *found, astra_error *error);
/* That one, or if it is doubtful the file's. */
double center_to_take(const open_scan *scan, astra_center found);
void tell_center(const open_scan *scan, astra_center center);

/* helix.c, for one that the file records. These leave the sampler with any rows. */

/* Instruments differ in which way is up, so the frames say. */
astra_status orient_helix(sampler *self, astra_error *error);
/* `found` is in the sampler's columns. */
astra_status search_helix(sampler *self, astra_center *found, astra_error *error);

/* alignment.c: resolves the centre, and then all that a trial volume shows of the geometry. */
astra_status align_scan(sampler *self, astra_error *error);
/* At most what that takes, or has taken. */
double alignment_bytes(const scan_calibration *calibration);

/* alignment_report.c: these say what was fitted, and what would have been but for a flag. `values`
 * has both, as their flags would give them. */
void tell_fitted(const open_scan *scan, const astra_alignment *found, const astra_setup *values,
                 const double *uncertainties);
void tell_advised(const open_scan *scan, const align_result *result, const astra_setup *values,
                  const double *uncertainties);

/* artefact_check.c. The first overwrites the sampler's rows. The others need the check's own; the
 * last comes after the padding, and may change them. */
astra_status find_eigenflats(sampler *self, astra_error *error);
void check_spots(const sampler *self);
astra_status check_artefacts(const sampler *self, astra_error *error);
double artefacts_bytes(const scan_calibration *calibration);

/* extent.c */

/* What the sampled rows hold of the sample. */
typedef struct row_shadows {
    row_choice rows;
    double depths[SAMPLE_ROWS], faintest; /* below which a depth is air */
} row_shadows;
row_shadows measure_rows(const sampler *self);

/* Resolves how far up and down the sample goes, for which it may take other rows. */
astra_status find_ends(sampler *self, const row_shadows *spread, astra_error *error);
