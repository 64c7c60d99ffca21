/* The calls that start from a scan's files. `scan` is a file, a folder of TIFF files or a glob.
 * docs/scans.md describes what they read, and docs/files.md what they write. All of them block,
 * and `settings` and `observer` may be NULL. */
#ifndef ASTRA_C_RECONSTRUCT_H
#define ASTRA_C_RECONSTRUCT_H

#include <astra_c/settings.h>

ASTRA_BEGIN_C

/* How a run is cut up, and at most how many bytes it takes. docs/large-scans.md says more. */
typedef struct astra_plan {
    int64_t slabs, slab_slices;
    int lanes;     /* slabs under way at once */
    bool is_tiled; /* the volume stays in RAM, and the GPUs work on tiles of it */
    int64_t gpu_memory, memory, disk, scratch; /* the first is on each GPU */
    double seconds;                            /* a rough guess */
    int64_t reserved[4];
} astra_plan;

/* What an automatic choice tried, in rising order, and by what share each missed the views that
 * were held out. */
typedef struct astra_curve {
    int64_t count;
    double *values, *errors;
} astra_curve;

/* The cures that a run may apply by itself; docs/corrections.md says when. A set of them is a mask
 * with the bit 1 << cure for each. */
typedef enum astra_cure {
    ASTRA_CURE_SIGNAL = 0,
    ASTRA_CURE_TRANSLATIONS,
    ASTRA_CURE_DROP_VIEWS,
    ASTRA_CURE_BEAM_DRIFT,
    ASTRA_CURE_PAD,
    ASTRA_CURE_EXTEND_VOLUME,
    ASTRA_CURE_ITERATIONS,
    ASTRA_CURE_ALIGN,
    ASTRA_CURE_REVERSE_ROTATION,
    ASTRA_CURE_TRANSPOSE_FRAMES,
    /* The rest could harm a real sample, so they wait for auto_correct. */
    ASTRA_CURE_ZINGERS,
    ASTRA_CURE_RINGS,
    ASTRA_CURE_BEAM_HARDENING,
    ASTRA_CURE_METAL
} astra_cure;

/* That of the flag which overrides it, such as "beam-drift"; NULL after the last cure. */
ASTRA_API const char *astra_cure_name(astra_cure cure);

/* What a run's alignment found; the settings beside it have the fitted values. */
typedef struct astra_alignment_summary {
    double misfit_before, misfit; /* as in astra_alignment, like the next two */
    double shifts_rms, shifts_uncertainty;
    /* By astra_fit, in the unit of each one's flag; NaN for what was not fitted. */
    double uncertainties[ASTRA_FITTED_NUMBERS];
} astra_alignment_summary;

/* What the scan check measured in the views as they were before any of these was corrected. Each is
 * a share, as docs/scans.md says, or NaN where it could not be measured. */
typedef struct astra_artefacts {
    double cupping, streaks, rings, spots;
    int64_t advised; /* the set of astra_cure that auto_correct would add */
} astra_artefacts;

typedef struct astra_report {
    astra_settings settings; /* as they took effect, with every `auto` resolved */
    astra_kernel kernel;
    /* FBP's: "half-turn", "full-turn", "short-scan", "offset-detector" or "helix"; or NULL */
    const char *weights;
    int64_t shape[3]; /* z, y, x, like the next two */
    double voxel_size[3], origin[3];
    const char *length_unit;  /* "mm", or "pixel" where the pixel's size is not known */
    const char *orientation;  /* where it came from: "file", "flags" or "assumed" */
    double center_confidence; /* as in astra_center; NaN where there was no search */
    astra_repairs repairs;
    double *residuals; /* |b - A x| / |b| after each of settings.iterations; NULL for FBP */
    astra_curve regularization_curve, iterations_curve; /* empty unless they were chosen */
    astra_plan plan;
    /* What a run that was stopped had left: whole slices, and iterations of a slab. */
    int64_t resumed_slices, resumed_iterations;
    int64_t applied; /* a set of astra_cure */
    astra_alignment_summary alignment;
    astra_artefacts artefacts;
    /* With halves: their Fourier shell correlation as the errors, at cycles per length; and the
     * period at which that falls to 1/7. Else it is empty, and 0. */
    astra_curve shell_correlation;
    double resolution;
    int64_t reserved[13];
} astra_report;

/* Something appears at `output` only once it is whole. After a cancel or a failure, the same call
 * goes on from the work that was finished. A dry run reports no kernel, repairs or residuals,
 * and leaves ASTRA_AUTO as it is.
 * `report` may be NULL; a report that was filled needs astra_report_release. */
ASTRA_API astra_status astra_reconstruct(const char *scan, const char *output,
                                         const astra_settings *settings,
                                         const astra_observer *observer, astra_report *report,
                                         astra_error *error);
ASTRA_API void astra_report_release(astra_report *report);

/* Saves the corrected views as a scan of attenuation, with its geometry. It reads the settings of
 * astra_preprocess_options. `shape` gets that of the sinogram, and may be NULL. */
ASTRA_API astra_status astra_preprocess(const char *scan, const char *output,
                                        const astra_settings *settings,
                                        const astra_observer *observer, astra_shape *shape,
                                        astra_error *error);

/* Joins scans that overlap, above or beside each other, into one such scan. One path will
 * do if it holds several. It reads the settings of astra_stitch_options, which apply to each. */
ASTRA_API astra_status astra_stitch(const char *const *scans, int64_t count, const char *output,
                                    const astra_settings *settings, const astra_observer *observer,
                                    astra_shape *shape, astra_error *error);

enum { ASTRA_NAME_SIZE = 512 };

/* The views, the flats or the darks. */
typedef struct astra_stack_info {
    char path[ASTRA_NAME_SIZE]; /* a data set, FILE::PATH, or the files' names */
    int64_t frames;
    char type[16];   /* such as "uint16" */
    double constant; /* that stands in where there are no frames, or NaN */
} astra_stack_info;

typedef struct astra_scan_info {
    const char *layout;
    char entry[ASTRA_NAME_SIZE]; /* the scan's group in an HDF5 file, or "" */
    astra_stack_info views, flats, darks;
    int64_t rows, columns;              /* as stored */
    astra_shape used;                   /* the sinogram, once picked, cropped, binned and padded */
    int64_t flat_sets;                  /* that the views are interpolated between */
    char angle_source[ASTRA_NAME_SIZE]; /* "" for a vector geometry, which has no angles */
    double lowest_angle, highest_angle; /* degrees */
    bool is_angle_unit_assumed;
    const char *orientation; /* this and the next are as in astra_report */
    double center_confidence;
    astra_settings settings; /* with what the file and the scan check resolve */
    int64_t applied;         /* the set of astra_cure that the scan calls for */
    astra_alignment_summary alignment;
    astra_artefacts artefacts;
    int64_t reserved[17];
} astra_scan_info;

/* What astra_reconstruct would find in a scan. It reads only a sample of the frames. */
ASTRA_API astra_status astra_inspect(const char *scan, const astra_settings *settings,
                                     const astra_observer *observer, astra_scan_info *info,
                                     astra_error *error);

ASTRA_END_C
#endif
