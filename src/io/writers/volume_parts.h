/* Which volume some parts belong to. A volume finds its parts by the name that it was written
 * with, so one that has been renamed looks for them where a later volume may put its own. */
#pragma once

#include "io/files/files.h"
#include "io/hdf5/h5_values.h"

/* What the name of their folder has after the output's. */
#define PARTS_SUFFIX ".parts"

/* A second name for the values in one volume's parts, by which no other volume will find them. */
h5_path parts_new_link(void);

bool volume_has_parts(const char *path);

/* Refuses to write the parts of `output` if another volume beside it would lose its own, or show
 * the new ones. */
astra_status parts_check_unclaimed(const char *output, astra_error *error);
