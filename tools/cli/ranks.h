/* `reconstruct` under mpirun. A build without MPI has no_ranks.c in place of ranks.c. */
#pragma once

#include "common/cli.h"

typedef struct ranks ranks;

/* Has the console heed the other ranks. Even after a failure, `joined` needs ranks_leave. */
astra_status ranks_join(console *screen, ranks **joined, astra_error *error);

/* Both accept NULL, for a process that is on its own. */
const astra_team *ranks_team(const ranks *self);

/* console_close, for the outcome of all the ranks. It waits for them. */
int ranks_leave(ranks *self, console *screen, astra_status status, const astra_error *error);
