/* What the solver that is built on L-BFGS may know of it. */
#pragma once

#include "recon/solver/state.h"

enum { LBFGS_HISTORY = 5 }; /* by default */

/* Lists all of its state but x. */
void lbfgs_list_state(astra_lbfgs *self, solver_state *state);

/* The last iteration's trial: whether a problem took it, and how far it was from x. */
bool lbfgs_took_trial(const astra_lbfgs *self, int64_t problem);
const astra_array *lbfgs_last_move(const astra_lbfgs *self);
