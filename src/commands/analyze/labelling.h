/* An analysis that holds its whole volume on the device, and ends in labels and a table. */
#pragma once

#include "commands/analyze/analysis.h"
#include "io/files/temp_file.h"

#define LABELLING_OPTIONS(type)                                                                    \
    OPTION_OF(type, "table", TEXT, table, "FILE.csv",                                              \
              "A row for each label, or none (default: OUT with .csv)"),                           \
        ANALYSIS_OPTIONS(type, "The middle slice in colour, or none (default: OUT with .png)")

/* Fill in its analysis_job as that says, and zero the rest. Even after a failure, close it. */
typedef struct labelling {
    analysis_job analysis;
    temp_file table;
    astra_array *volume;
    astra_labels *labels;
    astra_object *objects;
    progress_stage stage;
} labelling;

astra_status labelling_open(labelling *self, const char *source, const char *path,
                            const char *table_name, bool has_sites);

/* Starts a device with room for `more_bytes` as well, and reads the volume onto it. */
astra_status labelling_load(labelling *self, double more_bytes);

/* The progress of the work between labelling_load and labelling_save. */
const astra_progress *labelling_progress(labelling *self);

/* Measures the labels up to found.objects.count, and writes all the outputs. */
astra_status labelling_save(labelling *self);

astra_status labelling_close(labelling *self, astra_status status, astra_analysis_report *report);
