/* --halves: the volumes of the even and the odd views. */
#pragma once

#include "run/job.h"

/* NAME.h5 gives NAME_even.h5 for 0, and NAME_odd.h5 for 1. */
file_path halves_name(const char *whole, int half);
bool halves_include(const char *whole, const char *name);

/* These two do nothing without that flag. The first follows job_open, and refuses what is in their
 * way. */
astra_status halves_check(const recon_job *whole, const char *output, astra_error *error);

/* Follows job_run. They share its geometry and all that it chose, and it gets their correlation. */
astra_status halves_run(recon_job *whole, const char *output, astra_error *error);
