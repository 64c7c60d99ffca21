/* One volume after another. While one is made, a second thread opens, checks and reads the next
 * scan, in the memory that the first leaves spare. What it has to say waits for that scan's turn.
 */
#include "base/clock.h"
#include "base/threads.h"
#include "commands/batch/batch.h"
#include "commands/halves/halves.h"
#include "commands/report/report.h"

#include <stdlib.h>
#include <unistd.h>

typedef enum turn_state { TURN_IS_DUE, TURN_WAS_DONE, TURN_IS_ANOTHERS } turn_state;

/* It points into itself, so it cannot be moved. */
typedef struct turn {
    batch *of;
    const batch_item *item;
    file_path output;
    job_startup start;
    recon_job job;
    journal heard;
    work_folder claim;
    request_stamp asked, made; /* the second includes the scan's files */
    turn_state state;
    bool had_failed, is_outdated;
    astra_status status;
    astra_error error;
} turn;

/* A volume that was begun and is there may be whole, but has no record. So it is made again. */
static astra_status consult_record(turn *self, astra_error *error) {
    const batch *of = self->of;
    astra_settings settings =
        of->base.dry_run ? batch_settings_alone(self->item) : self->item->settings;
    if (shares_range(&settings) && !isnan(of->shared_range[0]))
        memcpy(settings.output_range, of->shared_range, sizeof of->shared_range);

    self->job.follows = self->item->follows;
    self->job.may_widen_range = shares_range(&self->item->settings);
    TRY(batch_open_job(self->item->scan, &settings, self->output.text, &self->heard.observer,
                       &self->job, error));
    const uint64_t *inputs = self->start.scan_stamps.by;
    request_stamp as_version_1;
    TRY(stamp_request(&settings, STAMP_CURRENT, inputs[STAMP_CURRENT], &self->made, error));
    TRY(stamp_request(&settings, STAMP_VERSION_1, inputs[STAMP_VERSION_1], &as_version_1, error));
    OWNED(json_decref) json_t *record = record_load(record_path(of, self->item).text);
    const char *begun = text_of(record, "begun"),
               *done = text_of(json_object_get(record, "done"), "made");
    const bool is_version_1 = strcmp(begun, as_version_1.text) == 0,
               is_last_begun = is_version_1 || strcmp(begun, self->made.text) == 0,
               is_finished = strcmp(done, begun) == 0 && !(is_version_1 && of->redoes_version_1);
    astra_status status = ASTRA_OK;
    if (is_last_begun && is_finished && access(self->output.text, F_OK) == 0) {
        status = record_check_volume(of, self->item, json_object_get(record, "done"), error);
        self->state = TURN_WAS_DONE;
    }
    self->job.replaces_own |= is_last_begun && self->state != TURN_WAS_DONE;
    /* Its shared range was another, and is part of the stamp. */
    self->job.replaces_own |= of->redoes_version_1 && shares_range(&self->item->settings) && *done;
    self->is_outdated = *done && strcmp(done, self->made.text) != 0;
    self->had_failed = json_object_get(record, "failed");
    return status;
}

astra_status batch_open_job(const char *scan, const astra_settings *settings, const char *output,
                            const astra_observer *observer, recon_job *job, astra_error *error) {
    TRY(startup_open(job->start, settings, (startup_terms){scan, NULL, {NULL, output}, output},
                     observer, error));
    return job_open(job, output, error);
}

static astra_status open_turn(turn *self, astra_error *error) {
    TRY(stamp_item(self->item, STAMP_CURRENT, &self->asked, error));
    self->claim = work_folder_for(record_path(self->of, self->item).text);
    const astra_status status = self->of->base.dry_run
                                    ? ASTRA_OK
                                    : work_folder_hold(&self->claim, self->output.text, error);
    if (self->claim.is_anothers)
        self->state = TURN_IS_ANOTHERS;
    TRY(status);
    return consult_record(self, error);
}

static void begin_turn(turn *self, batch *of, const batch_item *item) {
    *self = (turn){of, item, batch_output(of, item)};
    self->job.start = &self->start;
    journal_init(&self->heard, NULL);
    self->status = open_turn(self, &self->error);
}

static void end_turn(turn *self) {
    if (!self->item)
        return;
    job_release(&self->job, self->status);
    startup_close(&self->start);
    work_folder_leave(&self->claim, false);
    journal_release(&self->heard);
    self->item = NULL;
}

static astra_status check_place(const turn *self, astra_error *error) {
    volume_spec volume = problem_volume(&self->job.sketch);
    volume.overwrite |= self->job.replaces_own;
    const placement place = placement_of(self->output.text, &volume);
    return placement_check(&place, error);
}

/* A file of the user's that is in the way must not cost the volume. */
static astra_status save_report(turn *self, astra_error *error) {
    const file_path path = batch_report_path(self->of, self->item->name);
    astra_error why;
    astra_status status = make_folder(home_of(path.text).text, &why);
    if (status == ASTRA_OK)
        status = report_publish(&self->job, &self->heard, path.text, &why);
    if (status == ASTRA_CANCELLED || status == ASTRA_OUT_OF_MEMORY)
        return FAIL(error, status, "%s", why.message);
    if (status != ASTRA_OK)
        WARN(self->start.observer, "it has no page: %s", why.message);
    return ASTRA_OK;
}

static astra_status make_volume(turn *self, astra_error *error) {
    recon_job *job = &self->job;
    const double started = clock_now();
    astra_error why;
    const astra_status status = check_place(self, &why);
    if (status != ASTRA_OK)
        return FAIL(error, status, "%s%s",
                    self->is_outdated ? "its scan or its settings have changed, and " : "",
                    why.message);
    TRY(record_update(self->of, self->item, "begun", json_string(self->made.text), error));
    startup_measure_memory(&self->start); /* the last scan has given its memory back */
    TRY(halves_check(job, self->output.text, error));
    TRY(job_run(job, self->output.text, error));
    TRY(halves_run(job, self->output.text, error));
    const double *own = job->output.volume.range, *shared = self->of->shared_range;
    if (job->may_widen_range && (own[0] < shared[0] || own[1] > shared[1]))
        WARN(
            self->start.observer,
            "the shared range would cut off part of it, so its integers span %.4g to %.4g; to have "
            "one scale for all, give that as --output-range",
            own[0], own[1]);
    TRY(save_report(self, error));
    json_t *done = NULL;
    TRY(record_describe(self->of, self->item, job, &self->heard, &done, error));
    if (json_object_update_new(done,
                               json_pack("{s:s, s:s, s:f}", "asked", self->asked.text, "made",
                                         self->made.text, "seconds", clock_now() - started)) != 0) {
        json_decref(done);
        return FAIL(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
    }
    return record_update(self->of, self->item, "done", done, error);
}

static void pass_on_warning(void *user, const char *text) {
    const turn *self = user;
    WARN(self->of->log.listener, "%s: %s", self->item->name, text);
}

/* Only what would fail every other scan too ends the batch. */
static astra_status tell_outcome(turn *self, astra_error *error) {
    batch *of = self->of;
    const astra_observer *observer = of->log.listener;
    if (self->status == ASTRA_CANCELLED || self->status == ASTRA_NO_DEVICE)
        return FAIL(error, self->status, "%s", self->error.message);
    if (self->state == TURN_IS_ANOTHERS) {
        WARN(observer, "%s", self->error.message);
        ++of->report.missing;
    } else if (self->status != ASTRA_OK) {
        WARN(observer, "%s failed: %s", self->item->name, self->error.message);
        ++of->report.failed;
        astra_error why;
        if (self->claim.is_held &&
            record_update(of, self->item, "failed",
                          json_pack("{s:s, s:o}", "asked", self->asked.text, "error",
                                    record_text(self->error.message)),
                          &why) != ASTRA_OK)
            WARN(observer, "%s", why.message);
    } else if (self->state == TURN_IS_DUE && !of->base.dry_run) {
        NOTE(observer, "wrote %s, %" PRId64 " of %" PRId64, self->output.text,
             (int64_t)(self->item - of->items) + 1, of->count);
        ++of->report.computed;
    }
    return ASTRA_OK;
}

typedef struct handover {
    turn *current, *next;
    const batch_item *next_item; /* or NULL */
    atomic_bool is_due;
} handover;

static astra_status take_turn(handover *both, const astra_progress *progress, astra_error *error) {
    turn *self = both->current;
    const astra_observer relay = {.warning = pass_on_warning, .user = self};
    self->heard.observer.progress = *progress;
    if (self->status == ASTRA_OK && self->state == TURN_IS_DUE) {
        journal_replay(&self->heard, &relay);
        self->status = make_volume(self, &self->error);
        self->heard.listener = NULL;
    } else if (self->status == ASTRA_OK && self->had_failed) {
        self->status = record_update(self->of, self->item, NULL, NULL, &self->error);
    }
    if (self->job.kernel)
        gpus_tell(&self->job.plan.budget.gpus, &self->start.request, ASTRA_KERNEL_AUTO,
                  &self->of->log.observer);
    both->is_due = true;
    self->job.is_planned = 1;
    return tell_outcome(self, error);
}

static astra_status look_ahead(handover *both, const astra_progress *progress, astra_error *error) {
    const recon_job *before = &both->current->job;
    turn *self = both->next;
    progress = PROGRESS_BETWEEN(progress, 0, 0);
    TRY(threads_await(&before->is_planned, 1, progress, error));
    begin_turn(self, both->current->of, both->next_item);
    if (self->status == ASTRA_OK && self->state == TURN_IS_DUE && !both->is_due)
        self->status = startup_read_ahead(&self->start, &self->job.sketch,
                                          min64(before->spare_memory, self->start.memory / 3),
                                          &both->is_due, progress, &self->error);
    return ASTRA_OK;
}

static astra_status work(void *both, int member, const astra_progress *progress,
                         astra_error *error) {
    return (member == 0 ? take_turn : look_ahead)(both, progress, error);
}

/* The first item from this one on that is the shard's; or NULL. */
static const batch_item *next_item(const batch *self, const batch_item *item, int64_t first,
                                   int64_t step) {
    while (item < self->items + self->count && item->chain % step != first)
        ++item;
    return item < self->items + self->count ? item : NULL;
}

astra_status batch_run(batch *self, int64_t first, int64_t step, const astra_progress *progress,
                       astra_error *error) {
    int64_t count = 0;
    for (int64_t i = 0; i < self->count; ++i)
        count += self->items[i].chain % step == first;
    OWNED(free) turn *turns = NULL;
    ALLOCATE(turns, 2, error);
    astra_status status = ASTRA_OK;
    const batch_item *item = next_item(self, self->items, first, step);
    for (int64_t i = 0; item && status == ASTRA_OK; ++i) {
        handover both = {&turns[i % 2], &turns[1 - i % 2], next_item(self, item + 1, first, step)};
        if (!both.current->item)
            begin_turn(both.current, self, item);
        item = both.next_item;
        status = threads_run(item && !item->follows ? 2 : 1, work, &both,
                             PROGRESS_OF_STEP(progress, i, count), error);
        end_turn(both.current);
    }
    end_turn(&turns[0]);
    end_turn(&turns[1]);
    self->report.volumes = count;
    return status;
}

/* Plans without a scan check, which for hundreds of scans would take minutes. */
static astra_status plan_volume(turn *self, astra_plan *sum, const astra_progress *progress,
                                astra_error *error) {
    recon_job *job = &self->job;
    TRY(check_place(self, error));
    TRY(job_prepare(job, self->output.text, false, progress, error));
    TRY(job_unpack(job, progress, error));
    const astra_plan own = job_report(job).plan;
    *sum = (astra_plan){.gpu_memory = max64(sum->gpu_memory, own.gpu_memory),
                        .memory = max64(sum->memory, own.memory),
                        .disk = sum->disk + volume_disk_bytes(&job->output.volume),
                        .scratch = max64(sum->scratch, own.scratch),
                        .seconds = sum->seconds + own.seconds};
    return ASTRA_OK;
}

astra_status batch_plan(batch *self, int64_t first, int64_t step, const astra_progress *progress,
                        astra_error *error) {
    OWNED(free) turn *one = NULL;
    ALLOCATE(one, 1, error);
    astra_status status = ASTRA_OK;
    for (const batch_item *item = next_item(self, self->items, first, step);
         item && status == ASTRA_OK; item = next_item(self, item + 1, first, step)) {
        begin_turn(one, self, item);
        if (one->status == ASTRA_OK && one->state == TURN_IS_DUE)
            one->status = plan_volume(one, &self->report.plan, progress, &one->error);
        status = tell_outcome(one, error);
        end_turn(one);
    }
    return status;
}
