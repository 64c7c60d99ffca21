/* Work on several threads. A caller's progress is only ever reported on the caller's own. */
#pragma once

#include "base/progress.h"

#include <stdatomic.h>

#define CANNOT_START_THREAD "cannot start a thread; see ulimit -u and ulimit -v"

/* OpenMP ends the process if it cannot start a thread. This sees beforehand that a team could. */
astra_status threads_check_room(int team, astra_error *error);

/* Shares `count` short tasks among the threads, until all are done, or one fails. */
typedef astra_status task_function(const void *job, int64_t index, int thread, astra_error *error);
astra_status tasks_run(int threads, int64_t count, task_function *task, const void *job,
                       const astra_progress *progress, astra_error *error);

/* Runs a long job on each member of a group at once, with member 0 on the calling thread. Each
 * reports the share of the whole that it has done, and is cancelled if another fails. */
typedef astra_status member_function(void *job, int member, const astra_progress *progress,
                                     astra_error *error);
astra_status threads_run(int members, member_function *work, void *job,
                         const astra_progress *progress, astra_error *error);

/* Waits, as a member of a group, until `turn` has reached `ticket`. */
astra_status threads_await(const atomic_llong *turn, int64_t ticket, const astra_progress *progress,
                           astra_error *error);
