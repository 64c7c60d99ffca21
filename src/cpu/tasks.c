#include "base/progress.h"
#include "cpu/cpu.h"

#include <omp.h>
#include <stdatomic.h>

astra_status cpu_run_tasks(int threads, int64_t count, cpu_task *task, const void *job,
                           const astra_progress *progress, astra_error *error) {
    atomic_bool cancelled = false;
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (int64_t i = 0; i < count; ++i) {
        if (cancelled)
            continue;
        const int thread = omp_get_thread_num();
        task(job, i, thread);
        /* Thread 0 is the caller's. */
        if (thread == 0 && progress_report(progress, (double)i / (double)count, error) != ASTRA_OK)
            cancelled = true;
    }
    return cancelled ? ASTRA_CANCELLED : ASTRA_OK;
}
