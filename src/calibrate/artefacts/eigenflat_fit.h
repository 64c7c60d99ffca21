/* Finds the ways in which a scan's flats differ, and how much of each every view has: the amount
 * that leaves it smoothest. Both are judged on small copies of the frames. */
#pragma once

#include "prep/chain.h"

/* `chain` is the scan check's. `room` is for SAMPLE_ROWS of its rows. */
astra_status eigenflat_fit(eigenflat_model *made, correction_chain *chain, float *room,
                           const astra_progress *progress, astra_error *error);
double eigenflat_fit_bytes(const open_scan *scan);
