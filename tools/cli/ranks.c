/* The ranks of an MPI job as an astra_team. One that fails raises an alarm, which cancels the rest.
 * Then all learn the cause, so that each tidies up, and only rank 0 reports it. */
#include "ranks.h"

#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ALARM_TAG = 1, EXCHANGE_TAG };

/* A failure of MPI itself ends the whole job, by its default handler. The work folder survives that
 * as it does a kill. */
struct ranks {
    astra_team team;
    MPI_Comm gathers;
    pthread_mutex_t lock; /* MPI takes one thread at a time */
    bool has_heard_alarm;
    astra_progress inner;

    /* Of the last gather, which outlives its caller if it is cancelled */
    MPI_Request request;
    char *room;
    int64_t begun, bytes;

    /* Likewise of the last exchange: the receive and the send, and their bytes */
    MPI_Request halves[2];
    char *parcels;
};

static bool are_over(ranks *self, MPI_Request *requests, int count) {
    int is_done = 0;
    (void)pthread_mutex_lock(&self->lock); /* a plain mutex cannot fail */
    MPI_Testall(count, requests, &is_done, MPI_STATUSES_IGNORE);
    (void)pthread_mutex_unlock(&self->lock);
    return is_done;
}

static bool hears_alarm(ranks *self) {
    int is_there = 0;
    (void)pthread_mutex_lock(&self->lock);
    MPI_Iprobe(MPI_ANY_SOURCE, ALARM_TAG, MPI_COMM_WORLD, &is_there, MPI_STATUS_IGNORE);
    const bool has_heard = self->has_heard_alarm |= is_there;
    (void)pthread_mutex_unlock(&self->lock);
    return has_heard;
}

static bool report_unless_alarmed(void *user, double fraction) {
    ranks *self = user;
    return self->inner.report(self->inner.user, fraction) && !hears_alarm(self);
}

static void *or_abort(const ranks *self, void *memory) {
    if (!memory) {
        complain("rank %d is out of memory", self->team.rank);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
        abort();
    }
    return memory;
}

static void *room_for(const ranks *self, int64_t bytes) {
    return or_abort(self, calloc((size_t)self->team.size + 1, (size_t)bytes));
}

static void begin_gather(ranks *self, const void *own, int64_t bytes) {
    free(self->room);
    self->room = room_for(self, bytes);
    if (own)
        memcpy(self->room, own, (size_t)bytes);
    self->bytes = bytes;
    ++self->begun;
    (void)pthread_mutex_lock(&self->lock);
    MPI_Iallgather(self->room, (int)bytes, MPI_BYTE, self->room + bytes, (int)bytes, MPI_BYTE,
                   self->gathers, &self->request);
    (void)pthread_mutex_unlock(&self->lock);
}

/* MPI's own wait would spin on a core that the slab workers need. But MPI moves a long message only
 * while it is asked, so this asks many times between naps. */
static bool await(ranks *self, MPI_Request *requests, int count, const astra_progress *progress) {
    static const struct timespec NAP = {.tv_nsec = 200000};
    enum { TRIES = 256 };
    for (int tries = 1; !are_over(self, requests, count); ++tries) {
        if (tries % TRIES != 0)
            continue;
        if (progress && !progress->report(progress->user, 0))
            return false;
        (void)nanosleep(&NAP, NULL); /* a signal only makes it shorter */
    }
    return true;
}

static bool gather(void *user, const void *own, void *all, int64_t bytes,
                   const astra_progress *progress) {
    ranks *self = user;
    begin_gather(self, own, bytes);
    if (!await(self, &self->request, 1, progress))
        return false;
    memcpy(all, self->room + bytes, (size_t)(bytes * self->team.size));
    return true;
}

static bool exchange(void *user, int to, const void *sent, int64_t sent_bytes, int from,
                     void *received, int64_t received_bytes, const astra_progress *progress) {
    ranks *self = user;
    self->parcels =
        or_abort(self, realloc(self->parcels, (size_t)(sent_bytes + received_bytes + 1)));
    if (sent_bytes > 0)
        memcpy(self->parcels + received_bytes, sent, (size_t)sent_bytes);
    (void)pthread_mutex_lock(&self->lock);
    MPI_Irecv(self->parcels, (int)received_bytes, MPI_BYTE,
              received_bytes > 0 ? from : MPI_PROC_NULL, EXCHANGE_TAG, self->gathers,
              &self->halves[0]);
    MPI_Isend(self->parcels + received_bytes, (int)sent_bytes, MPI_BYTE,
              sent_bytes > 0 ? to : MPI_PROC_NULL, EXCHANGE_TAG, self->gathers, &self->halves[1]);
    (void)pthread_mutex_unlock(&self->lock);
    if (!await(self, self->halves, 2, progress))
        return false;
    if (received_bytes > 0)
        memcpy(received, self->parcels, (size_t)received_bytes);
    return true;
}

astra_status ranks_join(console *screen, ranks **joined, astra_error *error) {
    ranks *self = *joined = calloc(1, sizeof *self);
    if (!self)
        return fail(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
    *self = (ranks){{.gather = gather, .user = self, .exchange = exchange},
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .inner = screen->observer.progress,
                    .request = MPI_REQUEST_NULL,
                    .halves = {MPI_REQUEST_NULL, MPI_REQUEST_NULL}};
    astra_team *team = &self->team;
    int threading = MPI_THREAD_SINGLE;
    MPI_Comm host = MPI_COMM_NULL;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &threading);
    MPI_Comm_dup(MPI_COMM_WORLD, &self->gathers);
    MPI_Comm_rank(MPI_COMM_WORLD, &team->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &team->size);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &team->rank_on_host);
    MPI_Comm_size(host, &team->size_on_host);
    MPI_Comm_free(&host);
    screen->observer.progress = (astra_progress){report_unless_alarmed, self};
    if (team->rank > 0)
        console_mute(screen);
    if (team->size != launched_ranks())
        return fail(
            error, ASTRA_BAD_INPUT,
            "%d ranks were started, but they cannot find each other; use srun --mpi=pmix, or the "
            "mpirun of the MPI that astra_c was built with, or add --no-mpi if each has a scan of "
            "its own",
            launched_ranks());
    return threading >= MPI_THREAD_SERIALIZED
               ? ASTRA_OK
               : fail(error, ASTRA_UNSUPPORTED, "this MPI was built without support for threads");
}

const astra_team *ranks_team(const ranks *self) {
    return self ? &self->team : NULL;
}

typedef struct verdict {
    astra_error error;
    int exit_status;
    bool raised_alarm;
    int64_t gathers_begun, gather_bytes;
} verdict;

/* MPI wants every message received, and every gather joined by all. */
static void resolve_messages(ranks *self, const verdict *all) {
    for (int rank = 0; rank < self->team.size; ++rank) {
        if (all[rank].raised_alarm && rank != self->team.rank)
            MPI_Recv(NULL, 0, MPI_BYTE, rank, ALARM_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (all[rank].gathers_begun > self->begun) {
            MPI_Wait(&self->request, MPI_STATUS_IGNORE);
            begin_gather(self, NULL, all[rank].gather_bytes);
        }
    }
    MPI_Wait(&self->request, MPI_STATUS_IGNORE);
}

/* An exchange that was cancelled may never be answered. Its parcels stay until MPI has ended. */
static void abandon_exchange(ranks *self) {
    for (MPI_Request *half = self->halves; half < self->halves + 2; ++half)
        if (*half != MPI_REQUEST_NULL) {
            MPI_Cancel(half);
            MPI_Request_free(half);
        }
}

static void raise_alarm(const ranks *self) {
    for (int rank = 0; rank < self->team.size; ++rank) {
        MPI_Request request = MPI_REQUEST_NULL;
        if (rank == self->team.rank)
            continue;
        MPI_Isend(NULL, 0, MPI_BYTE, rank, ALARM_TAG, MPI_COMM_WORLD, &request);
        MPI_Request_free(&request);
    }
}

int ranks_leave(ranks *self, console *screen, astra_status status, const astra_error *error) {
    if (!self)
        return console_close(screen, status, error);
    const bool is_cause =
        status != ASTRA_OK && !(status == ASTRA_CANCELLED && self->has_heard_alarm);
    const verdict own = {is_cause ? *error : (astra_error){ASTRA_OK}, console_exit_status(status),
                         is_cause, self->begun, self->bytes};
    if (is_cause)
        raise_alarm(self);
    verdict *all = room_for(self, sizeof own);
    MPI_Allgather(&own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, MPI_COMM_WORLD);
    abandon_exchange(self);
    resolve_messages(self, all);
    int cause = 0;
    while (cause + 1 < self->team.size && !all[cause].raised_alarm)
        ++cause;
    const verdict first = all[cause];
    (void)console_close(screen, ASTRA_OK, NULL);
    if (self->team.rank == 0 && first.raised_alarm)
        complain("rank %d: %s", cause,
                 first.error.status == ASTRA_CANCELLED
                     ? "stopped by a signal; the output was not made"
                     : first.error.message);
    MPI_Comm_free(&self->gathers);
    MPI_Finalize();
    free(all);
    free(self->room);
    free(self->parcels);
    free(self);
    return first.exit_status;
}
