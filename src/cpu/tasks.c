#include "base/threads.h"
#include "cpu/cpu.h"

typedef struct sure_job {
    cpu_task *task;
    const void *job;
} sure_job;

static astra_status run_surely(const void *data, int64_t index, int thread, astra_error *error) {
    const sure_job *sure = data;
    sure->task(sure->job, index, thread);
    return ASTRA_OK;
}

astra_status cpu_run_tasks(int threads, int64_t count, cpu_task *task, const void *job,
                           const astra_progress *progress, astra_error *error) {
    return tasks_run(threads, count, run_surely, &(sure_job){task, job}, progress, error);
}
