/* Where a volume goes once it is whole, and what it may replace there: only files that we wrote. */
#pragma once

#include "io/files/files.h"
#include "io/writers/volume_spec.h"

#include <astra_c/settings.h>

typedef struct placement {
    file_path path; /* with no slash at its end */
    const volume_spec *volume;
} placement;

placement placement_of(const char *path, const volume_spec *volume);

/* Refuses what is in the way. */
astra_status placement_check(const placement *self, astra_error *error);

/* Once the volume's voxels are resolved: refuses to leave some slices among those of other voxels.
 */
astra_status placement_check_grid(const placement *self, astra_error *error);

/* Checks again, gives the finished files in a work folder the permissions of those that they
 * replace, and removes whatever cannot be replaced in one step. */
astra_status placement_clear(const placement *self, const char *folder, astra_error *error);

/* Follows placement_clear, and moves the finished files out of the work folder. After a stop it can
 * be done again, as long as the stamp is what it was before the first move. */
astra_status placement_move(const placement *self, const char *folder, astra_error *error);

/* A hash of the finished files' sizes and times, wherever each now is. It is above 0. */
astra_status placement_stamp(const placement *self, const char *folder, int64_t *stamp,
                             astra_error *error);
