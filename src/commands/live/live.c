/* Hands frames from the caller's threads to the one that adds them, and the volume back.
 *
 * The results of locking, waiting and waking are not read: on a plain mutex and condition that we
 * made, none of those can fail. */
#include "base/threads.h"
#include "commands/live/builder.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum { NOT_USED = -1, NO_READER = -1, COPY_BYTES = 256 << 20, NAP_NANOSECONDS = 20000000 };

struct astra_live {
    builder work;
    int64_t *places; /* of each stored view among those in use, or NOT_USED */
    pthread_t worker;
    bool has_worker;
    atomic_bool is_stopping;

    pthread_mutex_t lock; /* over all that follows */
    pthread_cond_t changed;
    bool *is_missing;      /* for each view in use */
    arrival *arrivals;     /* for each slot */
    int64_t first_slot;    /* of the batch that is filling */
    int64_t waiting;       /* in that batch */
    int64_t pushed, added; /* views */
    int64_t awaited;       /* how many a reader of the volume needs to have been added */
    pthread_t reader;
    astra_error failure;
};

static int64_t views_in_use(const astra_live *self) {
    return self->work.start.scan.acquisition.views;
}

static bool is_adding(const astra_live *self) {
    return self->added + self->waiting < self->pushed;
}

/* No batch is added while a caller reads a volume that has all the views that it waited for. */
static bool has_work(const astra_live *self) {
    if (self->waiting == 0 || self->failure.status != ASTRA_OK)
        return false;
    return self->awaited != NO_READER
               ? self->added < self->awaited
               : self->waiting == self->work.batch_views || self->pushed == views_in_use(self);
}

static bool goes_on(void *user, double fraction) {
    return !((astra_live *)user)->is_stopping;
}

static void add_batch(astra_live *self) {
    arrival *batch = self->arrivals + self->first_slot;
    const int64_t count = self->waiting;
    self->first_slot = self->work.batch_views - self->first_slot;
    self->waiting = 0;
    (void)pthread_cond_broadcast(&self->changed);
    (void)pthread_mutex_unlock(&self->lock);
    astra_error why;
    const astra_status status =
        builder_add(&self->work, batch, count, &(astra_progress){goes_on, self}, &why);
    (void)pthread_mutex_lock(&self->lock);
    if (status != ASTRA_OK)
        self->failure = why;
    self->added += count;
    (void)pthread_cond_broadcast(&self->changed);
}

static void *add_batches(void *user) {
    astra_live *self = user;
    (void)pthread_mutex_lock(&self->lock);
    while (!self->is_stopping)
        if (has_work(self))
            add_batch(self);
        else
            (void)pthread_cond_wait(&self->changed, &self->lock);
    (void)pthread_mutex_unlock(&self->lock);
    return NULL;
}

static astra_status start(astra_live *self, astra_error *error) {
    const scan_file *file = &self->work.start.scan.file;
    ALLOCATE(self->places, file->views, error);
    ALLOCATE(self->is_missing, views_in_use(self), error);
    ALLOCATE(self->arrivals, 2 * self->work.batch_views, error);
    for (int64_t view = 0; view < file->views; ++view)
        self->places[view] = NOT_USED;
    for (int64_t i = 0; i < views_in_use(self); ++i) {
        self->places[file->stacks[STACK_VIEWS].frames[i].time] = i;
        self->is_missing[i] = true;
    }
    self->has_worker = pthread_create(&self->worker, NULL, add_batches, self) == 0;
    return self->has_worker ? ASTRA_OK : FAIL(error, ASTRA_OUT_OF_MEMORY, CANNOT_START_THREAD);
}

astra_status astra_live_create(const astra_live_scan *given, const astra_settings *settings,
                               const astra_observer *observer, astra_live **live,
                               astra_error *error) {
    REQUIRE_GIVEN(live, error);
    *live = NULL;
    REQUIRE(given, error, "%s: the scan is NULL", __func__);
    astra_live *made = NULL;
    ALLOCATE(made, 1, error);
    made->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    made->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    made->awaited = NO_READER;
    astra_status status = builder_init(&made->work, given, settings, observer, error);
    if (status == ASTRA_OK)
        status = start(made, error);
    if (status == ASTRA_OK)
        *live = made;
    else
        astra_live_destroy(made);
    return status;
}

void astra_live_destroy(astra_live *live) {
    if (!live)
        return;
    if (live->has_worker) {
        (void)pthread_mutex_lock(&live->lock);
        live->is_stopping = true;
        (void)pthread_cond_broadcast(&live->changed);
        (void)pthread_mutex_unlock(&live->lock);
        (void)pthread_join(live->worker, NULL); /* it is ours, and joinable */
    }
    builder_release(&live->work);
    (void)pthread_cond_destroy(&live->changed);
    (void)pthread_mutex_destroy(&live->lock);
    free(live->arrivals);
    free(live->is_missing);
    free(live->places);
    free(live);
}

const astra_report *astra_live_report(const astra_live *live) {
    return &live->work.report;
}

static astra_status pass_on_failure(const astra_live *self, astra_error *error) {
    const astra_error *why = &self->failure;
    return why->status == ASTRA_OK ? ASTRA_OK : FAIL(error, why->status, "%s", why->message);
}

static astra_status refuse_callback(const astra_live *self, astra_error *error) {
    REQUIRE(
        self->awaited == NO_READER || !pthread_equal(self->reader, pthread_self()), error,
        "a live reconstruction cannot be used from its own progress function, which it waits for");
    return ASTRA_OK;
}

static astra_status take_frame(astra_live *self, int64_t view, const void *frame,
                               astra_error *error) {
    const builder *work = &self->work;
    TRY(refuse_callback(self, error));
    while (self->waiting == work->batch_views && self->failure.status == ASTRA_OK)
        (void)pthread_cond_wait(&self->changed, &self->lock);
    TRY(pass_on_failure(self, error));
    const int64_t place = self->places[view], slot = self->first_slot + self->waiting;
    if (place == NOT_USED)
        return ASTRA_OK;
    REQUIRE(self->is_missing[place], error,
            "view %" PRId64 " was pushed before, and cannot be replaced", view);
    memcpy(work->slots + slot * work->frame_bytes, frame, (size_t)work->frame_bytes);
    self->arrivals[slot] = (arrival){place, slot};
    self->is_missing[place] = false;
    ++self->waiting;
    ++self->pushed;
    (void)pthread_cond_broadcast(&self->changed);
    return ASTRA_OK;
}

astra_status astra_live_push(astra_live *live, int64_t view, const void *frame,
                             astra_error *error) {
    REQUIRE_GIVEN(live, error);
    REQUIRE_GIVEN(frame, error);
    const int64_t views = live->work.start.scan.file.views;
    REQUIRE(view >= 0 && view < views, error,
            "there is no view %" PRId64 "; the live scan's are numbered 0 to %" PRId64, view,
            views - 1);
    (void)pthread_mutex_lock(&live->lock);
    const astra_status status = take_frame(live, view, frame, error);
    (void)pthread_mutex_unlock(&live->lock);
    return status;
}

/* Waits a little for a change, and then lets the caller cancel, without the lock. */
static astra_status nap(astra_live *self, const astra_progress *progress, astra_error *error) {
    struct timespec until = {0};
    (void)clock_gettime(CLOCK_REALTIME, &until); /* without it, the nap is only shorter */
    until.tv_sec += (until.tv_nsec + NAP_NANOSECONDS) / 1000000000;
    until.tv_nsec = (until.tv_nsec + NAP_NANOSECONDS) % 1000000000;
    (void)pthread_cond_timedwait(&self->changed, &self->lock, &until);
    (void)pthread_mutex_unlock(&self->lock);
    const astra_status status = progress_report(progress, 0, error);
    (void)pthread_mutex_lock(&self->lock);
    return status;
}

static void let_go(astra_live *self) {
    self->awaited = NO_READER;
    (void)pthread_cond_broadcast(&self->changed);
}

/* Once all that was pushed has been added, it keeps the volume still until let_go. */
static astra_status hold_volume(astra_live *self, const astra_progress *progress,
                                astra_error *error) {
    TRY(refuse_callback(self, error));
    while (self->awaited != NO_READER)
        TRY(nap(self, progress, error));
    self->awaited = self->pushed;
    self->reader = pthread_self();
    (void)pthread_cond_broadcast(&self->changed);
    astra_status status = pass_on_failure(self, error);
    while (status == ASTRA_OK && (self->added < self->awaited || is_adding(self)))
        if ((status = nap(self, progress, error)) == ASTRA_OK)
            status = pass_on_failure(self, error);
    if (status != ASTRA_OK)
        let_go(self);
    return status;
}

static astra_status copy_out(const astra_live *self, int64_t first_slice, int64_t views,
                             astra_array *out, const astra_progress *progress, astra_error *error) {
    const astra_array *volume = self->work.volume;
    device *own = volume->context->device, *theirs = out->context->device,
           *mover = own->kind == ASTRA_DEVICE_CUDA ? own : theirs;
    const astra_store bounds = problem_bounds(&self->work.problem);
    const int64_t line_bytes = out->span.columns * (int64_t)sizeof(float),
                  at_once = max64(COPY_BYTES / (line_bytes * out->span.lines), 1);
    TRY(astra_context_synchronize(out->context, error));
    for (int64_t first = 0; first < out->span.slices; first += at_once) {
        TRY(progress_report(progress, (double)first / (double)out->span.slices, error));
        const int64_t count = min64(at_once, out->span.slices - first);
        astra_array to = array_part(out, 0, first, count);
        TRY(mover->backend->transfer(
            mover, span_pitched(to.span),
            span_pitched(array_part(volume, 0, first_slice + first, count).span),
            (astra_shape){count, to.span.lines, line_bytes}, error));
        if (views > 0 && views < views_in_use(self))
            TRY(array_process(ASTRA_OP_MULTIPLY_SCALAR, &to, NULL, NULL,
                              (float)views_in_use(self) / (float)views, error));
        TRY(store_in_steps(theirs, to.span,
                           &(span_store){.out = to.span, .min = bounds.min, .max = bounds.max},
                           error));
    }
    TRY(astra_context_synchronize(out->context, error));
    return progress_finish(progress);
}

static astra_status read_volume(astra_live *self, int64_t first_slice, astra_array *out,
                                bool is_final, const astra_progress *progress, astra_error *error) {
    const span all = self->work.volume->span, some = out->span;
    REQUIRE(out->kind == ASTRA_VOLUME && some.lines == all.lines && some.columns == all.columns &&
                first_slice >= 0 && some.slices <= all.slices - first_slice &&
                (!is_final || some.slices == all.slices),
            error,
            "the live volume is %" PRId64 " x %" PRId64 " x %" PRId64 " (z, y, x), so it cannot "
            "fill a %s of %" PRId64 " x %" PRId64 " x %" PRId64 " from slice %" PRId64,
            all.slices, all.lines, all.columns, out->kind == ASTRA_VOLUME ? "volume" : "sinogram",
            some.slices, some.lines, some.columns, first_slice);
    (void)pthread_mutex_lock(&self->lock);
    astra_status status = hold_volume(self, progress, error);
    const int64_t views = self->added;
    (void)pthread_mutex_unlock(&self->lock);
    TRY(status);
    if (is_final)
        self->work.report.repairs = self->work.repairs.made;
    status = copy_out(self, first_slice, views, out, progress, error);
    (void)pthread_mutex_lock(&self->lock);
    let_go(self);
    (void)pthread_mutex_unlock(&self->lock);
    return status;
}

astra_status astra_live_preview(astra_live *live, int64_t first_slice, astra_array *slices,
                                const astra_progress *progress, astra_error *error) {
    REQUIRE_GIVEN(live, error);
    REQUIRE_GIVEN(slices, error);
    return read_volume(live, first_slice, slices, false, progress, error);
}

static astra_status require_all_views(const astra_live *self, astra_error *error) {
    TRY(pass_on_failure(self, error));
    char which[128];
    scan_list_views(&self->work.start.scan.file.stacks[STACK_VIEWS], self->is_missing, which,
                    sizeof which);
    REQUIRE(self->pushed == views_in_use(self), error,
            "%" PRId64 " of %" PRId64 " views have not been pushed: %s; push them, or if they are "
            "lost, take a preview of all the slices",
            views_in_use(self) - self->pushed, views_in_use(self), which);
    return ASTRA_OK;
}

astra_status astra_live_finish(astra_live *live, astra_array *volume,
                               const astra_progress *progress, astra_error *error) {
    REQUIRE_GIVEN(live, error);
    REQUIRE_GIVEN(volume, error);
    (void)pthread_mutex_lock(&live->lock);
    const astra_status status = require_all_views(live, error);
    (void)pthread_mutex_unlock(&live->lock);
    TRY(status);
    TRY(read_volume(live, 0, volume, true, progress, error));
    return builder_finish(&live->work, error); /* which has nothing left to add */
}
