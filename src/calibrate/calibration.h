/* What the frames tell of a scan: which of them to use, the centre, the padding, and the values
 * that the corrections need. It is made once, from an open scan. */
#pragma once

#include "prep/chain.h"

#include <astra_c/reconstruct.h>

/* A sample's round outline, as lengths. */
typedef struct sample_disc {
    double x, y, radius;
    double doubt; /* by how much its edges miss it */
} sample_disc;

/* What a few rows show. They are cropped and flipped, but not binned or padded. */
typedef struct scan_findings {
    row_choice rows;
    astra_range shadow;    /* the columns that the sample darkens */
    astra_range full_rows; /* working ones, with half as much sample as any or more */
    bool *darkened;        /* which rays it does, as [row][view][column] */
    scan_repairs repairs;
    astra_artefacts artefacts;
    /* For --support: the attenuation below which a ray is air, and the disc if that was asked for.
     */
    double air_threshold;
    sample_disc disc;

    /* If the sample is truncated, about how many times as wide as the view it is; else 0. */
    double width_ratio;
    /* At the first row and at the last: whether the sample runs off the detector there, and if not,
     * the nearest row of air that bounds it. Only a run whose rays cross slices has them. */
    bool has_ends, runs_off[2];
    int64_t air_rows[2];
} scan_findings;

/* What a trial volume says of the geometry. The fitted values themselves are in the scan. */
typedef struct scan_alignment {
    astra_alignment_summary summary;
    double band_misfits[ASTRA_MISFIT_BANDS]; /* from the lowest working row on */
    /* For each stored view, or NULL. One that is not used has a misfit of NaN, and no shift. */
    double *view_misfits, *shifts;
    double held_out_error;  /* at the finest bins, where a sweep has asked for it */
    bool needs_transposing; /* after which the scan must be checked again; nothing else holds */
    double bytes;           /* the most that it took */
} scan_alignment;

/* It cannot be moved. Even after a failure to make it, release it; a zeroed one is fine. */
typedef struct scan_calibration {
    open_scan scan; /* with the frames that passed, and with the centre and the padding */
    fitted_corrections fitted;
    scan_findings seen;
    scan_alignment alignment;
    double center_confidence; /* NaN for one that was given */
    double pad;               /* as the flag; a ratio once the scan is checked */
    int io_threads;
} scan_calibration;

/* Takes the scan as its files describe it, and reads no frame. */
astra_status calibration_assume(scan_calibration *made, const open_scan *scan, int io_threads,
                                astra_error *error);

/* The first fit of some checks, which the others take if they have the same views. It starts
 * zeroed.
 */
typedef struct shared_alignment {
    uint64_t views; /* a hash of them; 0 until there is a fit */
    astra_alignment fit;
    double center_uncertainty, bytes;
} shared_alignment;

typedef struct check_terms {
    const astra_settings *volume; /* the request whose volume it is for */
    bool serves_solvers;          /* even if the request's method is direct */
    bool pads_only_if_asked;
    bool is_tile; /* of a mosaic, which may show neither the axis nor the whole sample */
    /* For a sweep. Geometry that it varies is wrong on purpose, and may need a held_out_error. */
    shared_alignment *shared;
    bool varies_geometry, scores_geometry;
    int64_t memory; /* that the whole process may take */
    int io_threads;
} check_terms;

/* The scan check. From a few rows spread over the detector, it cures what it can, says what else
 * looks wrong, and finds the centre. From a trial volume it then fits the geometry. It runs on the
 * CPU, so that every device gets the same answers. */
astra_status calibration_measure(scan_calibration *made, const open_scan *scan, check_terms terms,
                                 const astra_progress *progress, astra_error *error);
/* Whether its flags leave calibration_measure free to find that its frames lie on their side. */
bool check_may_transpose(const open_scan *scan);
/* At most what calibration_measure takes, beside its threads for reading. */
double check_bytes(const scan_calibration *calibration);

/* For a live scan, from its flats and darks alone, which are never read again. Until views come,
 * the sample is taken to run off the top and the bottom. */
astra_status calibration_of_fields(scan_calibration *made, const open_scan *scan, int io_threads,
                                   astra_error *error);
/* From some views of a live scan: whether the sample runs off the top and the bottom, and at how
 * many sides. */
astra_status check_borders(const scan_calibration *live, const open_scan *some, bool runs_off[2],
                           int *cut_sides, astra_error *error);

void calibration_release(scan_calibration *calibration);

/* The chain of a request's corrections, with no device yet. */
static inline correction_chain calibration_chain(const scan_calibration *calibration,
                                                 const astra_settings *request) {
    return (correction_chain){&calibration->scan,    request,
                              &calibration->fitted,  calibration->scan.acquisition,
                              .purpose = FOR_VOLUME, .io_threads = calibration->io_threads};
}

/* Writes what it and its scan have resolved into a report's settings. */
void calibration_report(const scan_calibration *calibration, const astra_settings *request,
                        astra_settings *settings);

/* The set of astra_cure that such a request gets from the scan and its check. */
int64_t calibration_cures(const scan_calibration *calibration, const astra_settings *request);

/* A number that an alignment can fit. They are in the order of astra_fit. */
typedef struct fitted_number {
    const char *flag, *name, *words, *unit;
    size_t offset; /* in an astra_setup */
} fitted_number;
extern const fitted_number FITTED_NUMBERS[ASTRA_FITTED_NUMBERS];

static inline double *fitted_in(const astra_setup *setup, astra_fit which) {
    return (double *)((char *)setup + FITTED_NUMBERS[which].offset);
}

/* Writes the alignment into a new group of `parent`, from which a later run can take it. */
void calibration_record(const scan_calibration *calibration, writer *file, const char *parent);

/* A mask of a circle says that nothing lies beside the volume. */
static inline bool masks_circle(const astra_settings *request) {
    return request->volume_mask && strcmp(request->volume_mask, "circle") == 0;
}
