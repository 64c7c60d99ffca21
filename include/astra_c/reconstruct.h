/* From a scan file to a volume file in one call. docs/files.md describes both formats. */
#ifndef ASTRA_C_RECONSTRUCT_H
#define ASTRA_C_RECONSTRUCT_H

#include <astra_c/fbp.h>
#include <astra_c/option.h>
#include <astra_c/prep.h>
#include <astra_c/setup.h>

ASTRA_BEGIN_C

typedef enum astra_algorithm {
    ASTRA_ALGORITHM_FBP = 0,
    ASTRA_ALGORITHM_SIRT,
    ASTRA_ALGORITHM_CGLS
} astra_algorithm;

typedef enum astra_angle_unit {
    ASTRA_ANGLES_AUTO = 0,
    ASTRA_ANGLES_DEGREES,
    ASTRA_ANGLES_RADIANS
} astra_angle_unit;

/* Start from astra_settings_defaults. Each field is the flag of the same name, and option.h says
 * which value leaves it unset. Lengths are mm; angles here are degrees. */
typedef struct astra_settings {
    astra_algorithm algorithm;
    astra_filter filter;
    int64_t iterations, supersampling;
    double relaxation, min, max;

    astra_device_choice device;
    int64_t threads;
    astra_precision precision;

    astra_setup setup;
    double voxel_size[3], volume_center[3]; /* x, y, z */
    int64_t volume_size[3];
    astra_range slices;

    astra_input_kind input_kind;
    double angle_start, angle_step, angle_end;
    astra_angle_unit angle_unit; /* of the file's angles */
    bool reverse_rotation;

    const char *preview;
    bool overwrite;
} astra_settings;

ASTRA_API astra_settings astra_settings_defaults(void);
ASTRA_API const astra_option *astra_settings_options(void);

typedef struct astra_report {
    astra_settings settings; /* as they took effect, with every `auto` settled */
    astra_kernel kernel;
    const char
        *weights; /* FBP's: "half-turn", "full-turn", "short-scan" or "offset-detector"; or NULL */
    int64_t shape[3]; /* z, y, x, like the next two */
    double voxel_size[3], origin[3];
    const char *length_unit; /* "mm", or "pixel" where the pixel's size is not known */
    astra_repairs repairs;
    double *residuals; /* |b - A x| / |b| after each of settings.iterations; NULL for FBP */
} astra_report;

/* Blocks. A file appears at `output` only once it is whole. `report` may be NULL; a report that
 * was filled needs astra_report_release. */
ASTRA_API astra_status astra_reconstruct(const char *scan, const char *output,
                                         const astra_settings *settings,
                                         const astra_observer *observer, astra_report *report,
                                         astra_error *error);
ASTRA_API void astra_report_release(astra_report *report);

/* One data set of frames. `frames` is 0 where the file has none. */
typedef struct astra_stack_info {
    const char *path;
    int64_t frames;
    char type[16]; /* such as "uint16" */
} astra_stack_info;

typedef struct astra_scan_info {
    const char *layout;
    astra_stack_info views, flats, darks;
    int64_t rows, columns;
    const char *angle_source;           /* NULL for a vector geometry, which has no angles */
    double lowest_angle, highest_angle; /* degrees */
    astra_settings settings;            /* with the input kind and the setup settled */
} astra_scan_info;

/* What astra_reconstruct would find in a scan. It reads only a few rows of the frames. */
ASTRA_API astra_status astra_inspect(const char *scan, const astra_settings *settings,
                                     const astra_observer *observer, astra_scan_info *info,
                                     astra_error *error);

ASTRA_END_C
#endif
