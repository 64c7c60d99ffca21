/* What the analyses from file to file share: their input, their device and their output. */
#ifndef STUDY_STUDY_H
#define STUDY_STUDY_H

#include "analysis/stages.h"
#include "io/volume_reader.h"
#include "pipeline/option.h"
#include "pipeline/output.h"

#include <astra_c/segment.h>

// clang-format off
#define STUDY_OPTIONS(type, preview_help)                                                          \
    OPTION_OF(type, "slices", RANGE, common.slices, "A:B", "Only slices A to B-1"),                \
    OPTION_OF(type, "voxel-size", SIDES, common.voxel_size, "MM[,MM,MM]",                          \
              "In place of the file's; or x, y and z"),                                            \
    OPTION_OF(type, "replace-nan", NUMBER, common.replace_nan, "VALUE",                            \
              "Read this for a NaN or an infinity, rather than refuse it"),                        \
    PLACE_OPTIONS_AT(type, common.device, common.threads),                                         \
    OPTION_OF(type, "memory-limit", BYTES, common.memory_limit, "SIZE",                            \
              "Of RAM, such as 24G (default: what is free)"),                                      \
    OPTION_OF(type, "gpu-memory-limit", BYTES, common.gpu_memory_limit, "SIZE",                    \
              "The same for the card"),                                                            \
    OPTION_OF(type, "output-format", CHOICE, common.output_format, "auto|h5|tiff|tiff-stack",      \
              "Auto goes by OUT's suffix"),                                                        \
    OPTION_OF(type, "compression", CHOICE, common.compression, "none|gzip|lzf|lz4",                \
              "TIFF takes only gzip"),                                                             \
    OPTION_OF(type, "preview", TEXT, common.preview, "FILE.png", preview_help),                    \
    OPTION_OF(type, "overwrite", SWITCH, common.overwrite, NULL,                                   \
              "Replace an earlier analysis of the same name")
// clang-format on

astra_analysis analysis_defaults(void);

/* Fill in the first five, and zero the rest. Even after a failure, close it. */
typedef struct study {
    const char *command;
    const astra_option *options;
    astra_analysis *settings; /* which those that the options describe begin with */
    const astra_observer *observer;
    astra_error *error;

    heartbeat beat;
    const astra_progress *progress;
    const char *source;
    stored_volume input;
    astra_shape shape; /* of its slices that are taken */
    astra_report grid; /* the output's, with its settings */
    output output;
    bool keeps_work; /* that is another run's */
    astra_analysis_report found;
    const double *sites; /* to be recorded, for each of found.objects.count labels */

    astra_context *context;
    ring way;
    int io_threads;
    int64_t room; /* the bytes that arrays may take on the device */
} study;

/* study.c */

/* Opens the input and begins the output, whose type and range must be in the grid's settings.
 * Labels always get a preview, unless its name is "none". */
astra_status study_open(study *self, const char *source, const char *path, const char *quantity);

/* Between these two, write with output_write. */
astra_status study_open_files(study *self);
astra_status study_finish_files(study *self, const astra_progress *progress);

/* The output gets its name. */
astra_status study_publish(study *self);

/* It passes on `status`, and after a success fills `report`, which may be NULL. */
astra_status study_close(study *self, astra_status status, astra_analysis_report *report);

/* The output's name with another suffix; or as `given`, where "none" is "". */
void study_name_beside(const study *self, const char *given, const char *suffix,
                       char name[ASTRA_PATH_SIZE]);

/* study_device.c */

/* Starts a device that has room for so many bytes, or refuses with the `remedy`. */
astra_status study_start(study *self, double bytes, const char *remedy);

/* study_input.c */

/* Opens the input, and settles the slices and the grid. */
astra_status study_open_input(study *self);

/* Refuses an output that would take the place of a file that is read. */
astra_status study_check_apart(const study *self, const stored_volume *read, const char *role);

/* Fills an array with some slices. With `as_labels` they must be whole numbers, and become int32.
 */
astra_status study_load(const ring *way, const stored_volume *from, int64_t first_slice,
                        bool as_labels, astra_array *to, const astra_progress *progress,
                        astra_error *error);

#endif
