/* The hidden folder in which an output is made, and which outlasts a run that is stopped. One run
 * holds it at a time.
 *
 * Binary numbers are in the machine's byte order. Its files:
 *     lock             the process and the host of the run that holds it
 *     checkpoint       text: "astra_c checkpoint 2"; a name and a number on each line, for the
 *                      cuts, the output so far, the sums and the automatic choices; the run's
 *                      identity; and last a hash of all that
 *     iterate_N        for the slab from slice N: "astra_c iterate" in 16 bytes; as int64 the
 *                      version (2), N, the slices and the iterations; as float64 the squared
 *                      residuals, for each iteration and then each row; with a tolerance, a byte
 *                      for each slice; L-BFGS's scalars; and as float32 the volume, then the
 *                      arrays that the solver's list_state names
 *     volume, parts/   the output so far; plain HDF5 has its values from byte 4096 on
 *     sums             for MRC, five float64 for each piece of a slice: its count, lowest,
 *                      highest, sum and squares
 *     waiting_LEVEL_N  for Zarr, the plain slices of that level's Nth 32, until all are there
 *     chunks           for compressed HDF5, each chunk after five int64: its z, y and x, its
 *                      bytes, and whether it is packed
 *     middle, cuts     as float32, for the preview and the report
 *
 * Data is flushed before the checkpoint that counts it, and a checkpoint or an iterate replaces the
 * last in one step. A file that is damaged, missing or cut short is not used, but the values
 * themselves have no checksum.
 */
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
