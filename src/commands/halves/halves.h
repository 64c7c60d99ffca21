/* --halves: the volumes of the even and the odd views. Both do nothing without that flag. */
#pragma once

#include "run/job.h"

/* Follows job_open, and refuses what is in their way. */
astra_status halves_check(const recon_job *whole, const char *output, astra_error *error);

/* Follows job_run. They share its geometry and all that it chose, and it gets their correlation. */
astra_status halves_run(recon_job *whole, const char *output, astra_error *error);
