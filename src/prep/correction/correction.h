/* A row of the table of corrections. docs/architecture.md says how to add one.
 *
 * A correction that mixes neighbouring pixels goes after RINGS, or it would smear specks and
 * stripes. */
#pragma once

#include "prep/correction/workspace.h"
#include "scan/scan.h"

/* Pixels that see nothing and lie too close together to be repaired along their row. */
typedef struct scan_gaps {
    int64_t reach;          /* the most rows that one of them spans */
    astra_range sound_rows; /* stored ones, without the wholly blind rows at each end */
    float *floors;          /* as [stored row][band of columns], or NULL; a flat below is dead */
} scan_gaps;

enum { WIDEST_PAD = 8, MOST_EIGENFLATS = 8 };

enum { FITTED_POWERS = 4 };

typedef struct hardening_curve {
    double factors[ASTRA_MOST_NUMBERS]; /* of p, of its square, and so on */
    double scatter;                     /* a share of the open beam */
    double limit;                       /* beyond which it goes on straight; or infinite */
} hardening_curve;

/* The ways in which the flats differ, and how much of each the views have. */
typedef struct eigenflat_model {
    int count;
    float *mixes;   /* as [eigenflat][flat] */
    float *weights; /* as [stored view][eigenflat] */
} eigenflat_model;

/* A small volume on the host. */
typedef struct voxel_block {
    astra_grid grid;
    float *values; /* dense; or NULL for zeros */
} voxel_block;

typedef struct metal_model {
    double threshold;
    voxel_block prior; /* the sample without its dense parts or their streaks */
    voxel_block parts; /* what those add to it; above 0 wherever rays are to be replaced */
} metal_model;

/* What the scan check has measured for the corrections. Before it, all is zero. */
typedef struct fitted_corrections {
    scan_gaps gaps;
    double pedestal;    /* of a signal */
    float *beam_levels; /* what the beam's change adds to each stored view; or NULL */
    astra_range air[2]; /* for --beam-drift, counted from the first column that is kept */
    double axis_column, sample_radius; /* for --pad, in working columns */
    hardening_curve hardening;         /* all zero if the slices show none */
    eigenflat_model eigenflats;
    metal_model metal;
    int64_t advised;      /* a set of astra_cure, for --auto-correct */
    float *means[STACKS]; /* a live run's fields, as [stored row][set][column] */
} fitted_corrections;

/* Each is a bit, for `correction.left_out`. */
typedef enum chain_purpose {
    FOR_VOLUME = 1,
    FOR_CENTER = 2, /* its search, on a few rows */
    FOR_CHECK = 4,  /* which judges those rows' views as they were measured */
    FOR_METAL = 8   /* the small volumes in which dense parts are found */
} chain_purpose;

/* Takes a scan's rows through the corrections, on one device. It borrows what it points to. */
typedef struct correction_chain {
    const open_scan *scan;
    const astra_settings *request;
    const fitted_corrections *fitted;
    acquisition_geometry acquisition; /* of the sinograms that it gives */
    bool turns_upright;
    chain_purpose purpose;

    astra_context *context;
    const staging_buffers *staging; /* to that context; without them, rows go through `raw` */
    int io_threads;
    scan_repairs repairs;
    byte_buffer raw; /* stored rows, as floats in [row][view][column] */
    row_choice held; /* which they are */
} correction_chain;

/* The pixels of every view that a correction gives, or takes. */
typedef struct pixel_window {
    row_choice rows;
    astra_range all_rows; /* that the detector has, counted alike */
    astra_range columns;  /* of a source: where it lies in the result, if that is in place */
} pixel_window;

/* One call of a correction, on sinograms of [row][view][column]. */
typedef struct correction_pass {
    astra_array *out;      /* which it changes in place, halo and all, unless it `resamples` */
    row_choice rows;       /* of that */
    const astra_array *in; /* that it resamples */
    row_choice in_rows;
    const astra_progress *progress;
} correction_pass;

typedef struct correction_bytes {
    double device, host;
} correction_bytes;

typedef struct correction {
    const char *flag; /* that asks for it, for messages */
    bool (*is_on)(const correction_chain *chain);
    /* It hears a cancel through the context's heartbeat. */
    astra_status (*apply)(correction_chain *chain, const correction_pass *pass, astra_error *error);

    /* All the rest may be zero. */

    /* At most what `apply` allocates, for rows of this shape. */
    correction_bytes (*bytes)(const correction_chain *chain, astra_shape in, bool on_gpu);
    /* The rows above and below that a row's result depends on. */
    int64_t (*halo)(const correction_chain *chain);
    bool works_by_view; /* and so on a few at a time, as in a live run; else it needs them all */
    bool filters_rows;  /* so a row's last bits depend on which rows are taken together */
    unsigned left_out;  /* the chain_purposes that do without it */

    /* Checks its options, and fills in their defaults, as the request is made. */
    astra_status (*resolve)(astra_settings *request, const astra_observer *observer,
                            astra_error *error);
    /* Refuses or warns, once the scan is open. */
    astra_status (*check)(const correction_chain *chain, astra_error *error);
    /* Writes the values that it took from the scan into a report's settings. */
    void (*report)(const correction_chain *chain, astra_settings *settings);

    /* For one that moves pixels or adds some: those that it takes, whether it is on or not. */
    pixel_window (*source)(const correction_chain *chain, pixel_window given);
    bool resamples; /* from an array of its own */
    /* The most rows that it is asked for at once. */
    int64_t (*most_rows)(const correction_chain *chain);
} correction;

/* In the order in which they run. Stripes go before anything that would smear them. Those before
 * REFRAME see stored pixels, and those after it working ones. */
// clang-format off
#define FOR_EACH_CORRECTION(X)                                                                     \
    X(FLAT_FIELD) X(EIGENFLATS) X(PEDESTAL) X(BEAM_LEVELS) X(ZINGERS) X(AIR_LEVELS) X(RINGS)       \
    X(DISTORTION) X(REFRAME) X(PAGANIN) X(HARDENING) X(TILT) X(SOFT_RINGS) X(FLATTEN)        \
    X(PADDING) X(METAL)
// clang-format on

#define DECLARE(name) extern const correction name##_CORRECTION;
FOR_EACH_CORRECTION(DECLARE)
#undef DECLARE

/* `rows` and `halo` more on each side, as far as the detector has them. */
static inline row_choice rows_widened(row_choice rows, int64_t halo, astra_range all) {
    const int64_t first = max64(rows.first - halo, all.first);
    return halo ? (row_choice){first, min64(rows.first + rows.count + halo, all.end) - first, 1}
                : rows;
}

/* The views' shifts are undone as their frames are turned upright, so that they are resampled once;
 * or else, as where bins are made from shifted pixels, by REFRAME. */
static inline bool shifts_with_tilt(const correction_chain *chain) {
    return chain->scan->shifts && chain->turns_upright && chain->acquisition.across.bin == 1;
}

static inline double farthest_row_shift(const open_scan *scan) {
    double farthest = 0;
    for (int64_t view = 0; view < scan->acquisition.views && scan->shifts; ++view)
        farthest = fmax(farthest, fabs(scan->shifts[2 * view + 1]));
    return farthest;
}

/* The cures that the scan check advises, and that no flag has given or turned off. */
static inline int64_t advice_open(const correction_chain *chain) {
    const astra_settings *s = chain->request;
    return chain->fitted->advised &
           ~((s->zingers || s->no_zingers ? cure_bit(ASTRA_CURE_ZINGERS) : 0) |
             (!isnan(s->metal) ? cure_bit(ASTRA_CURE_METAL) : 0) |
             (s->rings || s->no_rings ? cure_bit(ASTRA_CURE_RINGS) : 0) |
             (!isnan(s->beam_hardening[0]) || s->scatter > 0 ? cure_bit(ASTRA_CURE_BEAM_HARDENING)
                                                             : 0));
}

static inline int64_t advice_taken(const correction_chain *chain) {
    return chain->request->auto_correct ? advice_open(chain) : 0;
}

static inline bool removes_zingers(const correction_chain *chain) {
    return chain->request->zingers || advice_taken(chain) & cure_bit(ASTRA_CURE_ZINGERS);
}

static inline astra_rings ring_method(const correction_chain *chain) {
    return advice_taken(chain) & cure_bit(ASTRA_CURE_RINGS) ? ASTRA_RINGS_AUTO
                                                            : chain->request->rings;
}

static inline bool fits_hardening(const correction_chain *chain) {
    return are_auto(chain->request->beam_hardening) ||
           advice_taken(chain) & cure_bit(ASTRA_CURE_BEAM_HARDENING);
}

static inline bool may_remove_metal(const astra_settings *request) {
    return isnan(request->metal) ? request->auto_correct : request->metal != 0;
}

static inline bool removes_metal(const correction_chain *chain) {
    return or_else(chain->request->metal, 0) != 0 ||
           advice_taken(chain) & cure_bit(ASTRA_CURE_METAL);
}

static inline bool air_is_given(const astra_settings *request) {
    return request->air_columns.first > 0 || request->air_columns.end > 0;
}

static inline void warn_unused(const astra_observer *observer, bool is_given, const char *flag,
                               const char *needed) {
    if (is_given)
        WARN(observer, "%s has no effect without %s", flag, needed);
}

static inline void warn_repeated(const open_scan *scan, bool is_repeated, const char *flag) {
    if (is_repeated)
        WARN(scan->observer,
             "%s was preprocessed with %s, which is now applied a second time; leave it out",
             scan->file.path, flag);
}
