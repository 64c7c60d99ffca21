/* The settings of the calls that start from a scan file. docs/command-line.md describes each. */
#ifndef ASTRA_C_SETTINGS_H
#define ASTRA_C_SETTINGS_H

#include <astra_c/align.h>
#include <astra_c/fbp.h>
#include <astra_c/option.h>
#include <astra_c/prep.h>
#include <astra_c/setup.h>
#include <astra_c/solver.h>

ASTRA_BEGIN_C

typedef enum astra_angle_unit {
    ASTRA_ANGLES_AUTO = 0,
    ASTRA_ANGLES_DEGREES,
    ASTRA_ANGLES_RADIANS
} astra_angle_unit;

typedef enum astra_stored_order {
    ASTRA_ORDER_AUTO = 0,
    ASTRA_ORDER_FRAMES,   /* [frame][row][column] */
    ASTRA_ORDER_SINOGRAMS /* [row][frame][column] */
} astra_stored_order;

/* Those that end in BE have their high byte first. */
typedef enum astra_raw_type {
    ASTRA_RAW_UINT16 = 0,
    ASTRA_RAW_UINT8,
    ASTRA_RAW_UINT32,
    ASTRA_RAW_INT8,
    ASTRA_RAW_INT16,
    ASTRA_RAW_INT32,
    ASTRA_RAW_FLOAT32,
    ASTRA_RAW_FLOAT64,
    ASTRA_RAW_UINT16_BE,
    ASTRA_RAW_UINT32_BE,
    ASTRA_RAW_INT16_BE,
    ASTRA_RAW_INT32_BE,
    ASTRA_RAW_FLOAT32_BE
} astra_raw_type;

typedef enum astra_flat_timing {
    ASTRA_FLATS_AUTO = 0, /* interpolated, where the scan says when they were taken */
    ASTRA_FLATS_MEAN,
    ASTRA_FLATS_ENDS /* the first half before the views, and the rest after them */
} astra_flat_timing;

typedef enum astra_support {
    ASTRA_SUPPORT_OFF = 0,
    ASTRA_SUPPORT_AUTO, /* all that no view shows to be air */
    ASTRA_SUPPORT_DISC  /* the same in every slice */
} astra_support;

typedef enum astra_output_format {
    ASTRA_FORMAT_AUTO = 0, /* by the output's suffix */
    ASTRA_FORMAT_HDF5,
    ASTRA_FORMAT_TIFF,       /* one file, with a page for each slice */
    ASTRA_FORMAT_TIFF_STACK, /* a folder, with a file for each slice */
    ASTRA_FORMAT_NRRD,
    ASTRA_FORMAT_NHDR, /* NRRD's header, and a .raw file beside it */
    ASTRA_FORMAT_MRC,
    ASTRA_FORMAT_ZARR
} astra_output_format;

typedef enum astra_output_type {
    ASTRA_OUTPUT_FLOAT32 = 0,
    ASTRA_OUTPUT_UINT16,
    ASTRA_OUTPUT_UINT8,
    ASTRA_OUTPUT_INT32 /* of labels; it is no setting */
} astra_output_type;

typedef enum astra_compression {
    ASTRA_COMPRESSION_NONE = 0,
    ASTRA_COMPRESSION_GZIP,
    ASTRA_COMPRESSION_LZF, /* this and the next are for HDF5; LZ4 needs its plug-in */
    ASTRA_COMPRESSION_LZ4
} astra_compression;

/* Frames in unpadded host memory, as [frame][row][column]. All zero is none. */
typedef struct astra_stack {
    const void *data;
    int64_t frames, rows, columns;
    astra_value_type type; /* any but FLOAT16 */
    int64_t reserved[3];
} astra_stack;

/* Parts of a scan that lie in memory, in place of those in its files. With `views`, no file is
 * read, and the scan's path is only its name. A setting of the same name comes before a part. */
typedef struct astra_scan_arrays {
    astra_stack views, flats, darks;
    const double *angles; /* for each stored view; their span shows their unit, or angle_unit */
    int64_t angle_count;
    int64_t reserved[14];
} astra_scan_arrays;

/* Start from astra_settings_defaults. Each field is the flag of the same name, and option.h says
 * which value leaves it unset. Lengths are mm, angles degrees, and energies keV. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): released members keep their places
typedef struct astra_settings {
    astra_setup setup;

    /* Where the scan's parts are, and what they hold */
    const char *entry, *data, *flats, *darks, *image_key, *angles;
    astra_stored_order stored_order;
    astra_input_kind input_kind;
    double angle_start, angle_step, angle_end;
    astra_angle_unit angle_unit; /* of stored angles */
    bool reverse_rotation;

    /* Which pixels and views to take, and how */
    astra_range rows, columns;
    astra_stride views;
    const char *exclude_views, *shifts;
    astra_toggle flip_rows, flip_columns;
    int64_t bin;

    /* Corrections */
    astra_flat_timing flat_timing;
    bool zingers, beam_drift;
    double zinger_threshold;
    astra_range air_columns;
    astra_rings rings;
    int64_t ring_width;
    double paganin, energy, propagation_distance;
    double beam_hardening[ASTRA_MOST_NUMBERS]; /* or ASTRA_AUTO, and then NaN */
    double pad; /* a ratio or ASTRA_AUTO; NaN pads where the scan shows a need */

    astra_algorithm algorithm;
    astra_filter filter;
    int64_t iterations, subsets, supersampling;
    double relaxation, min, max, tolerance;
    double regularization, huber_delta;
    astra_prior prior;
    astra_prior_dimensions prior_dimensions;
    bool photon_weights;
    const char *init, *volume_mask, *sinogram_mask;

    astra_device_choice device;
    int64_t threads;
    astra_precision precision;
    bool dry_run;
    int64_t memory_limit, gpu_memory_limit; /* in bytes */
    const char *scratch;
    double checkpoint_interval; /* in seconds */

    double voxel_size[3], volume_center[3]; /* x, y, z */
    int64_t volume_size[3];
    astra_range slices;

    astra_output_format output_format;
    astra_output_type output_type;
    double output_range[2], mask_circle;
    astra_compression compression;
    bool overwrite;
    int64_t parts;
    const char *preview;

    /* Cures that a run applies where the scan shows a need, unless they are turned off */
    astra_toggle extend_volume, drop_views, translations;
    bool no_beam_drift, no_reverse_rotation;
    astra_toggle transpose_frames;
    astra_align align;
    const char *alignment, *report;

    /* Frames with no header. The shape is columns, then rows */
    int64_t raw_shape[3], raw_offset;
    astra_raw_type raw_type;

    astra_projector projector;

    /* More corrections. With auto_correct, a run applies those that its scan check would only
     * advise, unless they are given or turned off. */
    bool auto_correct, no_zingers, no_rings, eigenflats, fit_offsets;
    double scatter, hardening_limit;
    double metal; /* a threshold or ASTRA_AUTO; 0 turns it off, and NaN leaves it to auto_correct */
    const char *distortion;

    double detector_radius;

    /* For too few views. The levels are their values, or their count and then NaN. */
    double levels[ASTRA_MOST_NUMBERS], time_regularization;
    astra_support support;
    bool halves;

    const astra_scan_arrays *arrays; /* not a flag; it is borrowed, and may be NULL */
    int64_t reserved[103];
} astra_settings;

ASTRA_API astra_settings astra_settings_defaults(void);

/* All the options, and those that astra_preprocess and astra_stitch read. */
ASTRA_API const astra_option *astra_settings_options(void);
ASTRA_API const astra_option *astra_preprocess_options(void);
ASTRA_API const astra_option *astra_stitch_options(void);

ASTRA_END_C
#endif
