#include "ranks.h"

astra_status ranks_join(console *screen, ranks **joined, astra_error *error) {
    *joined = NULL;
    return fail(error, ASTRA_BAD_INPUT,
                "%d ranks were started, but this build has no MPI, so each would do all the work; "
                "build with -DASTRA_C_MPI=ON, or add --no-mpi if each has a scan of its own",
                launched_ranks());
}

const astra_team *ranks_team(const ranks *self) {
    return NULL;
}

int ranks_leave(ranks *self, console *screen, astra_status status, const astra_error *error) {
    return console_close(screen, status, error);
}
