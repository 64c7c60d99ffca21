#include "base/threads.h"

#include "base/size.h"

#include <omp.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

/* The first failure among several threads. Read its error only once they have all stopped. */
typedef struct outcome {
    atomic_int status;
    astra_error *error;
} outcome;

static void outcome_note(outcome *result, astra_status status, const astra_error *why) {
    int none = ASTRA_OK;
    if (status != ASTRA_OK && atomic_compare_exchange_strong(&result->status, &none, (int)status) &&
        result->error)
        *result->error = *why;
}

static void *await_start(void *start) {
    (void)pthread_mutex_lock(start); /* a plain mutex cannot fail */
    (void)pthread_mutex_unlock(start);
    return NULL;
}

astra_status threads_check_room(int team, astra_error *error) {
    pthread_t *threads = NULL;
    ALLOCATE(threads, team, error);
    pthread_mutex_t start = PTHREAD_MUTEX_INITIALIZER;
    (void)pthread_mutex_lock(&start);
    int running = 1;
    while (running < team && pthread_create(&threads[running], NULL, await_start, &start) == 0)
        ++running;
    (void)pthread_mutex_unlock(&start);
    for (int i = 1; i < running; ++i)
        (void)pthread_join(threads[i], NULL); /* it is ours, and joinable */
    free(threads);
    return running >= team ? ASTRA_OK
                           : FAIL(error, ASTRA_OUT_OF_MEMORY,
                                  CANNOT_START_THREAD ", or ask for fewer than %d threads", team);
}

astra_status tasks_run(int threads, int64_t count, task_function *task, const void *job,
                       const astra_progress *progress, astra_error *error) {
    outcome result = {ASTRA_OK, error};
#pragma omp parallel for schedule(dynamic) num_threads(threads) if (count > 1)
    for (int64_t i = 0; i < count; ++i) {
        if (result.status != ASTRA_OK)
            continue;
        const int thread = omp_get_thread_num();
        astra_error why;
        outcome_note(&result, task(job, i, thread, &why), &why);
        if (thread == 0) /* the caller's */
            outcome_note(&result, progress_report(progress, (double)i / (double)count, &why), &why);
    }
    return (astra_status)result.status;
}

typedef struct member {
    struct thread_group *thread_group;
    pthread_t thread;
    _Atomic double done;
} member;

typedef struct thread_group {
    member_function *work;
    void *job;
    const astra_progress *progress;
    member *members;
    int count;
    atomic_llong finished;
    outcome result;
} thread_group;

static bool member_reports(void *user, double fraction) {
    member *self = user;
    thread_group *all = self->thread_group;
    if (fraction > self->done)
        self->done = fraction;
    if (self == all->members) {
        double sum = 0;
        for (int i = 0; i < all->count; ++i)
            sum += all->members[i].done;
        astra_error why;
        outcome_note(&all->result, progress_report(all->progress, sum < 1 ? sum : 1, &why), &why);
    }
    return all->result.status == ASTRA_OK;
}

static void *member_runs(void *user) {
    member *self = user;
    thread_group *all = self->thread_group;
    const astra_progress own = {member_reports, self};
    astra_error why;
    outcome_note(&all->result, all->work(all->job, (int)(self - all->members), &own, &why), &why);
    ++all->finished;
    return NULL;
}

/* A wait has to keep reporting, so it polls. Turns last far longer than a nap. */
astra_status threads_await(const atomic_llong *turn, int64_t ticket, const astra_progress *progress,
                           astra_error *error) {
    static const struct timespec NAP = {.tv_nsec = 1000000};
    while (*turn < ticket) {
        TRY(progress_report(progress, 0, error));
        (void)nanosleep(&NAP, NULL); /* a signal only makes it shorter */
    }
    return ASTRA_OK;
}

astra_status threads_run(int members, member_function *work, void *job,
                         const astra_progress *progress, astra_error *error) {
    thread_group all = {work, job, progress, .count = members, .result = {ASTRA_OK, error}};
    ALLOCATE(all.members, members, error);
    for (int i = 0; i < members; ++i)
        all.members[i].thread_group = &all;
    int started = 1;
    while (started < members &&
           !pthread_create(&all.members[started].thread, NULL, member_runs, &all.members[started]))
        ++started;
    static const astra_error NO_THREAD = {ASTRA_OUT_OF_MEMORY, CANNOT_START_THREAD};
    if (started < members)
        outcome_note(&all.result, NO_THREAD.status, &NO_THREAD);
    else
        member_runs(all.members);
    /* Its failure is the group's, and is noted already. */
    (void)threads_await(&all.finished, members, &(astra_progress){member_reports, all.members},
                        NULL);
    for (int i = 1; i < started; ++i)
        (void)pthread_join(all.members[i].thread, NULL); /* it is ours, and joinable */
    free(all.members);
    return (astra_status)all.result.status;
}
