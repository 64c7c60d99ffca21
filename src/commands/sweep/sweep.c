/* The whole sweep: refuses any point that would fail, does those that are missing, and merges. */
#include "commands/sweep/sweep.h"

#include <stdlib.h>

/* The share of the progress that a merge is given. */
static const double MERGE_SHARE = 0.1;

static astra_status check_request(sweep *self, astra_error *error) {
    const astra_sweep_options *o = &self->options;

    CHECK_ROOM(o, astra_sweep_options, error);
    TRY(settings_check(&self->base, error));
    TRY(part_check(o->part, error));
    REQUIRE((unsigned)o->best_by <= ASTRA_SCORE_RESIDUAL, error, "%d is not an astra_score",
            (int)o->best_by);
    REQUIRE(o->best_by != ASTRA_SCORE_TRUTH || o->truth, error,
            "--best-by truth needs --truth FILE");
    self->options.holdout |= o->best_by == ASTRA_SCORE_HOLDOUT;
    TRY(sweep_grid_parse(o->varied, o->varied_count, &self->grid, error));
    const astra_settings defaults = astra_settings_defaults();
    for (const astra_option *option = astra_settings_options(); option->name; ++option)
        if (option_stage_of(option) == STAGE_FILES && option_reset(option, &self->base, &defaults))
            WARN(&self->log.observer, "--%s has no effect: a sweep writes plain float32",
                 option->name);
    if (self->base.device.more_cards)
        WARN(&self->log.observer, "a sweep uses only the first GPU; run a --shard on each");
    return sweep_order(&self->grid, &self->base, false, &self->log.observer, &self->points, error);
}

static astra_status open_truth(sweep *self, const astra_progress *progress, astra_error *error) {
    if (!self->options.truth)
        return ASTRA_OK;
    bool is_empty = false;
    TRY(side_volume_open("--truth", self->options.truth,
                         file_in(self->folder.path, VALUES_NAME).text, &self->truth, error));
    side_volume_place(&self->truth, &self->box, self->box.slices);
    TRY(side_volume_fit("--truth", &self->truth, &self->box, self->box.slices, error));
    TRY(side_volume_check(&self->truth, self->box.slices, &is_empty, progress, error));
    REQUIRE(!is_empty, error, "--truth %s is 0 all over these slices; choose other --slices",
            self->options.truth);
    return ASTRA_OK;
}

/* Marks the points that are still to do, and gives how many there are. */
static int64_t want_missing(sweep *self, int64_t shard, int64_t shards) {
    const int64_t count = self->grid.points;
    const astra_range own = sweep_shard(self->points, count, shard, max64(shards, 1));
    for (int64_t i = 0; i < count; ++i)
        self->points[i].is_wanted =
            i >= own.first && i < own.end && !store_has(self, self->points[i].row);
    return sweep_count_wanted(self->points, own);
}

static int64_t next_wanted(const sweep *self, int64_t place) {
    int64_t first = place;
    while (first < self->grid.points && !self->points[first].is_wanted)
        ++first;
    return first;
}

static void add_to_plan(const sweep *self, const parameter_group *group, astra_plan *sum) {
    const recon_job *job = &group->job;
    const stage_seconds seconds = plan_seconds(&job->problem, &job->plan);
    const int64_t at_once = job->plan.budget.variants.at_once;
    double solving = 0;
    variant_family family;
    for (astra_range points = {0, group->points.first}; points.end < group->points.end;) {
        points = group_family(group, self, points.end, &family);
        int64_t variants = 0;
        for (astra_range one = {0, points.first}; one.end < points.end;) {
            one = sweep_sharers(self->points, one.end, points, SHARES_RUN);
            variants += sweep_count_wanted(self->points, one) > 0;
        }
        const int64_t full_runs = variants / at_once;
        slab_plan last = job->plan;
        last.budget.variants.at_once = variants % at_once;
        solving += (double)full_runs * seconds.solving +
                   (variants % at_once > 0) * plan_seconds(&job->problem, &last).solving;
    }
    const int passes = (1 + self->options.holdout) * (1 + !problem_iterates(&job->problem));
    sum->seconds += seconds.reading + passes * solving +
                    (double)sweep_count_wanted(self->points, group->points) * seconds.writing;
    const astra_plan own = plan_summary(&job->problem, &job->plan, &job->start->unpacked);
    sum->memory = max64(sum->memory, own.memory);
    sum->gpu_memory = max64(sum->gpu_memory, own.gpu_memory);
}

/* It has a spare scan for the points that the sweep's own is not open for. */
static astra_status plan_wanted(sweep *self, sweep_scan *spare, astra_plan *sum,
                                const astra_progress *progress, astra_error *error) {
    for (int64_t place = 0; (place = next_wanted(self, place)) < self->grid.points;) {
        sweep_scan *scan =
            self->points[place].keys[SHARES_SCAN] == self->scan.key ? &self->scan : spare;
        TRY(sweep_scan_open(scan, self, place, false, progress, error));
        SCOPED(group_release) parameter_group group = {0};
        TRY(group_make(&group, scan, self, place, error));
        add_to_plan(self, &group, sum);
        place = group.points.end;
        TRY(progress_report(progress, 0, error));
    }
    return ASTRA_OK;
}

static astra_status plan(sweep *self, const astra_progress *progress, astra_error *error) {
    const astra_part part = self->options.part;
    astra_plan *largest = &self->report.plan;
    const astra_range shards =
        self->base.dry_run ? (astra_range){0, max64(min64(part.shards, self->grid.points), 1)}
                           : (astra_range){part.shard, part.shard + 1};
    OWNED(free) sweep_scan *spare = NULL;
    ALLOCATE(spare, 1, error);
    astra_status status = ASTRA_OK;
    int64_t missing = 0;
    for (int64_t shard = shards.first; shard < shards.end && status == ASTRA_OK; ++shard) {
        const double longest = largest->seconds;
        missing += want_missing(self, shard, self->base.dry_run ? shards.end : part.shards);
        largest->seconds = 1;
        status = plan_wanted(self, spare, largest, progress, error);
        largest->seconds = fmax(largest->seconds, longest);
    }
    sweep_scan_close(spare);
    const int64_t merged =
        self->is_merged || (part.shards && !self->base.dry_run) ? 0 : self->grid.points;
    largest->disk = size_product(missing + merged, sweep_point_bytes(self));
    sweep_plan_merge(self);
    return status;
}

static astra_status check_room(const sweep *self, astra_error *error) {
    const char *path = self->folder.path;
    astra_error why;
    if (check_disk_room(path, is_folder(path) ? path : home_of(path).text, self->report.plan.disk,
                        &why) == ASTRA_OK)
        return ASTRA_OK;
    if (!self->base.dry_run)
        return FAIL(error, why.status, "%s; take fewer points or --slices", why.message);
    WARN(&self->log.observer, "%s", why.message);
    return ASTRA_OK;
}

static astra_status do_wanted(sweep *self, const astra_progress *progress, astra_error *error) {
    const double all =
        (double)sweep_count_wanted(self->points, (astra_range){0, self->grid.points});
    sweep_scan *scan = &self->scan;
    int64_t unpacked_for = -1;
    for (int64_t place = 0; (place = next_wanted(self, place)) < self->grid.points;) {
        const double done = (double)self->report.computed / all;
        const astra_progress *pause = PROGRESS_BETWEEN(progress, done, done);
        TRY(sweep_scan_open(scan, self, place, true, pause, error));
        if (unpacked_for != scan->key) {
            TRY(sweep_scan_unpack(scan, self, place, pause, error));
            ++self->report.openings;
        }
        unpacked_for = scan->key;
        SCOPED(group_release) parameter_group group = {0};
        TRY(group_make(&group, scan, self, place, error));
        const double own = (double)sweep_count_wanted(self->points, group.points) / all;
        TRY(sweep_solve(self, &group, PROGRESS_BETWEEN(progress, done, done + own), error));
        place = group.points.end;
        self->report.corrections = scan->cache.fills;
    }
    return ASTRA_OK;
}

static astra_status run_sweep(sweep *self, const char *path, const astra_progress *progress,
                              astra_error *error) {
    static const char *const NAMES[] = {VALUES_NAME, TABLE_NAME, PAGE_NAME, CONFIG_NAME, NULL};
    const astra_part part = self->options.part;
    const astra_progress *at_start = PROGRESS_BETWEEN(progress, 0, 0);
    TRY(check_request(self, error));
    TRY(folder_check(&self->folder, path, "sweep", NAMES, error));
    TRY(sweep_open_first(self, at_start, error));
    self->report.points = self->grid.points;
    self->report.slices = self->box.slices;
    memcpy(self->report.shape, self->volume.shape, sizeof self->report.shape);
    TRY(open_truth(self, at_start, error));
    TRY(store_find(self, error));
    const int64_t missing = part.only_merges ? want_missing(self, 0, 1) : 0;
    if (missing > 0)
        return FAIL(error, ASTRA_IO_FAILED,
                    "%" PRId64 " of the %" PRId64
                    " points in %s are not done; run their shards again, "
                    "or this command without --merge",
                    missing, self->grid.points, path);
    TRY(plan(self, at_start, error));
    TRY(check_room(self, error));
    if (self->base.dry_run)
        return ASTRA_OK;
    TRY(store_create(self, error));
    const double merging = part.shards ? 0 : part.only_merges ? 1 : MERGE_SHARE;
    TRY(do_wanted(self, PROGRESS_BETWEEN(progress, 0, 1 - merging), error));
    sweep_scan_close(&self->scan);
    return part.shards ? ASTRA_OK
                       : sweep_merge(self, PROGRESS_BETWEEN(progress, 1 - merging, 1), error);
}

astra_status astra_sweep(const char *scan_path, const char *folder, const astra_settings *settings,
                         const astra_sweep_options *options, const astra_observer *observer,
                         astra_sweep_report *report, astra_error *error) {
    REQUIRE_GIVEN(scan_path, error);
    REQUIRE_GIVEN(folder, error);
    REQUIRE_GIVEN(options, error);
    OWNED(free) sweep *self = NULL;
    ALLOCATE(self, 1, error);
    self->scan_path = scan_path;
    self->base = settings ? *settings : astra_settings_defaults();
    self->options = *options;
    self->report.best = -1;
    journal_init(&self->log, observer);
    const astra_status status = run_sweep(self, folder, observer_progress(observer), error);
    astra_alignment_release(&self->alignment.fit);
    if (report)
        *report = self->report;
    sweep_scan_close(&self->scan);
    volume_close(&self->truth.stored);
    free(self->request);
    free(self->points);
    sweep_grid_release(&self->grid);
    journal_release(&self->log);
    return status;
}
