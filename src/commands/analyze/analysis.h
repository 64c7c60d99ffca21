/* What the analyses from file to file share: their input, their device and their output. */
#pragma once

#include "analysis/stages.h"
#include "base/heartbeat.h"
#include "io/volumes/volume_reader.h"
#include "options/option.h"
#include "output/output.h"

#include <astra_c/segment.h>

// clang-format off
#define ANALYSIS_OPTIONS(type, preview_help)                                                          \
    OPTION_OF(type, "slices", RANGE, common.slices, "A:B", "Only slices A to B-1"),                \
    OPTION_OF(type, "voxel-size", SIDES, common.voxel_size, "MM[,MM,MM]",                          \
              "In place of the file's; or x, y and z"),                                            \
    OPTION_OF(type, "replace-nan", NUMBER, common.replace_nan, "VALUE",                            \
              "Read this for a NaN or an infinity, rather than refuse it"),                        \
    PLACE_OPTIONS_AT(type, common.device, common.threads),                                         \
    OPTION_OF(type, "memory-limit", BYTES, common.memory_limit, "SIZE",                            \
              "Of RAM, such as 24G (default: what is free)"),                                      \
    OPTION_OF(type, "gpu-memory-limit", BYTES, common.gpu_memory_limit, "SIZE",                    \
              "The same for the GPU"),                                                            \
    OPTION_OF(type, "output-format", CHOICE, common.output_format, FORMAT_NAMES,      \
              "Auto goes by OUT's suffix"),                                                        \
    OPTION_OF(type, "compression", CHOICE, common.compression, "none|gzip|lzf|lz4",                \
              "TIFF takes only gzip"),                                                             \
    OPTION_OF(type, "preview", TEXT, common.preview, "FILE.png", preview_help),                    \
    OPTION_OF(type, "overwrite", SWITCH, common.overwrite, NULL,                                   \
              "Replace an earlier analysis of the same name")
// clang-format on

astra_analysis analysis_defaults(void);

/* Fill in the first five, and zero the rest. Even after a failure, close it. */
typedef struct analysis_job {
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

    volume_output output;
    bool keeps_work; /* that is another run's */
    astra_analysis_report found;
    const double *sites; /* to be recorded, for each of found.objects.count labels */

    astra_context *context;
    staging_buffers staging;
    int io_threads;
    int64_t room; /* the bytes that arrays may take on the device */
} analysis_job;

/* analysis.c */

/* Opens the input and begins the output, whose type and range must be in its volume.
 * Labels always get a preview, unless its name is "none". */
astra_status analysis_open(analysis_job *self, const char *source, const char *path,
                           const char *quantity);

/* Write the volume with output_write between these two calls. */
astra_status analysis_open_files(analysis_job *self);
astra_status analysis_finish_files(analysis_job *self, const astra_progress *progress);

/* The output gets its name. */
astra_status analysis_publish(analysis_job *self);

/* It passes on `status`, and after a success fills `report`, which may be NULL. */
astra_status analysis_close(analysis_job *self, astra_status status, astra_analysis_report *report);

/* The output's name with another suffix; or as `given`, where "none" is "". */
void analysis_name_beside(const analysis_job *self, const char *given, const char *suffix,
                          char name[ASTRA_PATH_SIZE]);

/* device.c */

/* Starts a device that has room for so many bytes, or refuses with the `remedy`. */
astra_status analysis_start(analysis_job *self, double bytes, const char *remedy);

/* input.c */

/* Opens the input, and resolves the slices and the grid. */
astra_status analysis_open_input(analysis_job *self);

/* Refuses an output that would take the place of a file that is read. */
astra_status analysis_check_apart(const analysis_job *self, const stored_volume *read,
                                  const char *role);

/* Fills an array with some slices. With `as_labels` they must be whole numbers, and become int32.
 */
astra_status analysis_load(const staging_buffers *staging, const stored_volume *from,
                           int64_t first_slice, bool as_labels, astra_array *to,
                           const astra_progress *progress, astra_error *error);
