/* The hidden folder in which an output is made, and which outlasts a run that is stopped. One run
 * holds it at a time. */
#pragma once

#include "io/files/files.h"

/* The file without which nothing else in the folder counts. */
#define CHECKPOINT_NAME "checkpoint"

typedef struct work_folder {
    file_path path;
    bool is_held, is_anothers; /* the second, once it has been refused for that */
    int lock;
} work_folder;

/* Names an output's work folder, and touches nothing. An output folder that exists may be a disk of
 * its own, so its work folder lies inside it. */
work_folder work_folder_for(const char *output);
/* The same for a folder that is replaced whole. */
work_folder work_folder_beside(const char *output);

/* Creates it if need be, and refuses if another run has it. */
astra_status work_folder_hold(work_folder *self, const char *output, astra_error *error);

/* Removes all earlier work. */
astra_status work_folder_empty(const work_folder *self, astra_error *error);

/* Lets go of it, and removes it unless its work is to be kept. One that is not held is fine. */
void work_folder_leave(work_folder *self, bool keep);
