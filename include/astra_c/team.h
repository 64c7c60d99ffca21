/* One reconstruction, shared among processes such as the ranks of an MPI job. The library does not
 * link MPI: the caller lends it the two ways to talk that it needs. docs/clusters.md says more. */
#ifndef ASTRA_C_TEAM_H
#define ASTRA_C_TEAM_H

#include <astra_c/reconstruct.h>

ASTRA_BEGIN_C

typedef struct astra_team {
    int rank, size;
    int rank_on_host, size_on_host; /* among those that share its cores, its RAM and its GPUs */

    /* Fills `all` with every member's `bytes`, in the order of their ranks. One thread calls it at
     * a time, but not always the same one. While it waits it should report 0 to `progress`, which
     * may be NULL. It gives false if that cancels, or if another member has failed. */
    bool (*gather)(void *user, const void *own, void *all, int64_t bytes,
                   const astra_progress *progress);
    void *user;
    /* Sends some bytes to one member while it receives some from another, and otherwise behaves as
     * `gather` does. A size may be 0, and that rank is then not used. Only solvers on coupled
     * slices need it, and they are refused if it is NULL. */
    bool (*exchange)(void *user, int to, const void *sent, int64_t sent_bytes, int from,
                     void *received, int64_t received_bytes, const astra_progress *progress);
    int64_t reserved[7];
} astra_team;

/* astra_reconstruct, which every member calls with the same arguments. All must see the scan and
 * the output's folder. It refuses a 3D prior in a stack.
 *
 * The output is whole once rank 0 returns, and only its report is. If one member fails, the caller
 * must cancel the others. With a NULL team, or a team of one, this is astra_reconstruct. */
ASTRA_API astra_status astra_reconstruct_together(const astra_team *team, const char *scan,
                                                  const char *output,
                                                  const astra_settings *settings,
                                                  const astra_observer *observer,
                                                  astra_report *report, astra_error *error);

ASTRA_END_C
#endif
