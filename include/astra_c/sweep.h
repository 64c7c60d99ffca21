/* One scan under a grid of settings, with scores and a page; docs/sweeps.md describes it. */
#ifndef ASTRA_C_SWEEP_H
#define ASTRA_C_SWEEP_H

#include <astra_c/campaign.h>

ASTRA_BEGIN_C

enum { ASTRA_MOST_POINTS = 10000 };

/* For sharpness the highest is best, and for the others the lowest. */
typedef enum astra_score {
    ASTRA_SCORE_AUTO = 0, /* truth or holdout; else entropy, or a full turn's residual */
    ASTRA_SCORE_TRUTH,
    ASTRA_SCORE_HOLDOUT,
    ASTRA_SCORE_ENTROPY,
    ASTRA_SCORE_SHARPNESS,
    ASTRA_SCORE_RESIDUAL
} astra_score;

/* All zero is the default, but something must be varied. */
typedef struct astra_sweep_options {
    /* Each is NAME=A,B,C or NAME=START:STOP:STEP. The last changes fastest. */
    const char *const *varied;
    int64_t varied_count;
    const char *truth; /* a volume's file, or NULL */
    bool holdout;      /* also solves without some views, and scores how well it predicts them */
    astra_score best_by;
    astra_part part;
    int64_t reserved[16];
} astra_sweep_options;

typedef struct astra_sweep_report {
    int64_t points, computed; /* the second by this call */
    int64_t shape[3];         /* of each point: z, y, x */
    astra_range slices;       /* of the first point's whole volume */

    /* What the computed points shared */
    int64_t openings, corrections, runs; /* of the scan; of its rows; of a solver or FBP */
    double compute_seconds;              /* in those runs, without reading and writing */

    /* After a merge */
    int64_t best; /* its row, from 0; or -1 */
    astra_score best_by;
    double best_score;
    char best_flags[ASTRA_MESSAGE_SIZE];

    astra_plan plan;      /* only its bytes and seconds */
    int64_t merge_memory; /* in bytes */
    double merge_seconds;
    int64_t reserved[16];
} astra_sweep_report;

/* Without `slices` in the settings, it takes the middle one. It blocks. `settings`, `observer` and
 * `report` may be NULL. After a cancel or a failure, the same call goes on from the points that
 * were finished. */
ASTRA_API astra_status astra_sweep(const char *scan, const char *folder,
                                   const astra_settings *settings,
                                   const astra_sweep_options *options,
                                   const astra_observer *observer, astra_sweep_report *report,
                                   astra_error *error);

/* Its column in results.csv, such as "entropy"; NULL for a value that names no score. */
ASTRA_API const char *astra_score_name(astra_score score);

ASTRA_END_C
#endif
