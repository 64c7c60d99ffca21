/* Takes a group's points through its slab worker. One run of a solver, or of FBP, serves as many
 * variants as a slab has room for, and each of their points is a snapshot on the way. */
#include "base/clock.h"
#include "base/threads.h"
#include "commands/sweep/sweep.h"
#include "recon/holdout.h"

#include <stdlib.h>

/* The squares of what a volume leaves unexplained, and of what there was to explain. */
typedef struct misfit {
    double missed, whole;
} misfit;

typedef struct snapshot {
    const sweep_point *point;
    int variant;
    int64_t iterations;
    misfit of_all, of_held;
    file_path path;
    temp_file values;
} snapshot;

typedef struct solver_run {
    sweep *of;
    const parameter_group *group;
    const recon_job *job;
    variant_family family;
    variant_list variants;
    snapshot *snapshots;
    int64_t count;

    /* Of the slab in hand */
    volume_spec volume;
    variant_slab slab;
    bool is_last;
    int64_t rows_each;                 /* of a variant */
    astra_range scored;                /* among those */
    double *wholes, *misses;           /* for each row */
    int64_t iterations, first_written; /* so far; and of the slab's slices, in a download */
    double writing_seconds;
} solver_run;

static astra_status write_piece(void *user, staging_piece piece, astra_error *error) {
    const solver_run *self = user;
    const row_choice held = self->slab.worker->held;
    const volume_spec *r = &self->volume;
    const int64_t line_bytes = r->shape[2] * (int64_t)sizeof(float),
                  place = self->first_written + piece.slice,
                  slice = held.first + place % held.count;
    if (!isnan(r->mask_circle))
        output_mask(r, piece);
    for (const snapshot *s = self->snapshots; s < self->snapshots + self->count; ++s) {
        const bool is_due = s->iterations == self->iterations && s->variant == place / held.count;
        for (int64_t i = 0; is_due && i < self->of->volume.shape[0]; ++i)
            if (self->group->own_slices[i] == slice &&
                !write_into(s->values.temporary, piece.values, count_of(piece.lines) * line_bytes,
                            (i * r->shape[1] + piece.lines.first) * line_bytes))
                return cannot_write(s->path.text, error);
    }
    return ASTRA_OK;
}

static json_t *relative(misfit sums) {
    return record_number(sqrt(sums.missed / sums.whole));
}

static astra_status publish(const void *user, int64_t index, int thread, astra_error *error) {
    const solver_run *self = user;
    const recon_problem *p = &self->job->problem;
    snapshot *s = &self->snapshots[index];
    if (s->iterations != self->iterations)
        return ASTRA_OK;
    const double of_trial = p->calibration->alignment.held_out_error;
    // clang-format off
    return store_publish(self->of, s->point->row, &s->values, json_pack(
        "{s:o, s:o, s:o, s:o, s:o, s:s}",
        "residual", relative(s->of_all),
        "holdout_error", isnan(of_trial) ? relative(s->of_held) : record_number(of_trial),
        "chosen_center", record_number(isnan(s->point->center) ? p->acquisition.setup.center : NAN),
        "chosen_iterations", record_number(p->chooses_iterations ? (double)s->iterations : NAN),
        "chosen_regularization", record_number(p->chooses_regularization ? self->job->solver.options.regularization : NAN),
        "kernel", astra_kernel_name(self->slab.op ? astra_operator_kernel(self->slab.op) : self->slab.worker->kernel)), error);
    // clang-format on
}

static astra_status write_due(solver_run *self, const astra_progress *progress,
                              astra_error *error) {
    const slab_worker *worker = self->slab.worker;
    const int64_t *own = self->group->own_slices;
    TRY(astra_context_synchronize(worker->staging.context, error));
    const double started = clock_now();
    const astra_range kept = overlap_of(
        range_of(worker->slices), (astra_range){own[0], own[self->of->volume.shape[0] - 1] + 1});
    self->first_written = kept.first - worker->held.first;
    const astra_array solved = array_part(&self->slab.arrays.volume, 0, self->first_written,
                                          (self->variants.count - 1) * worker->held.count +
                                              count_of(kept)),
                      slices = problem_crop(worker->problem, &solved);
    const astra_progress *pause = PROGRESS_BETWEEN(progress, 1, 1);
    if (count_of(kept) > 0)
        TRY(staging_download(&worker->staging, &slices, (staging_job){write_piece, self}, pause,
                             error));
    if (self->is_last)
        TRY(tasks_run(worker->staging.threads, self->count, publish, self, pause, error));
    self->writing_seconds += clock_now() - started;
    return ASTRA_OK;
}

static void add_misfits(const solver_run *self, const double *misses, bool are_held) {
    for (snapshot *s = self->snapshots; s < self->snapshots + self->count; ++s) {
        misfit *sums = are_held ? &s->of_held : &s->of_all;
        for (int64_t row = self->scored.first;
             row < self->scored.end && s->iterations == self->iterations; ++row) {
            sums->missed += misses[s->variant * self->rows_each + row];
            sums->whole += self->wholes[s->variant * self->rows_each + row];
        }
    }
}

/* The next number of iterations at which a point is to be saved; or -1. */
static int64_t next_stop(const solver_run *self) {
    int64_t next = -1;
    for (const snapshot *s = self->snapshots; s < self->snapshots + self->count; ++s)
        if (s->iterations > self->iterations && (next < 0 || s->iterations < next))
            next = s->iterations;
    return next;
}

/* `held` is the trial that the solver is of, or NULL for the one of all the views. */
static astra_status run_solver(solver_run *self, astra_solver *solver, holdout *held,
                               const astra_progress *progress, astra_error *error) {
    const double all = (double)self->job->solver.iterations;
    self->iterations = 0;
    for (int64_t next; (next = next_stop(self)) > 0;) {
        const astra_progress *leg =
            PROGRESS_BETWEEN(progress, (double)self->iterations / all, (double)next / all);
        TRY(astra_solver_run(solver, next - self->iterations, leg, error));
        self->iterations = next;
        double unused = 0;
        if (held)
            TRY(holdout_error(held, 0, &unused, PROGRESS_BETWEEN(leg, 1, 1), error));
        else
            TRY(solver_settle_residuals(solver, PROGRESS_BETWEEN(leg, 1, 1), error));
        add_misfits(self, held ? held->row_sums : solver->row_residuals, held);
        if (!held)
            TRY(write_due(self, leg, error));
    }
    return ASTRA_OK;
}

static astra_status predict(solver_run *self, holdout *held, const astra_progress *progress,
                            astra_error *error) {
    const astra_progress *at_start = PROGRESS_BETWEEN(progress, 0, 0);
    memcpy(self->wholes, held->row_sums, sizeof(double) * (size_t)held->misses->span.slices);
    if (!problem_iterates(&self->job->problem)) {
        double unused = 0;
        TRY(variants_start(&self->slab, held->training.op, held->training.data, held->volume,
                           at_start, error));
        TRY(holdout_error(held, 0, &unused, progress, error));
        add_misfits(self, held->row_sums, true);
        return ASTRA_OK;
    }
    variants_set_weights(&self->slab, held->weight_factor, &held->options);
    OWNED(astra_solver_destroy) astra_solver *solver = NULL;
    TRY(holdout_begin(held, 1, &solver, at_start, error));
    return run_solver(self, solver, held, progress, error);
}

static astra_status hold_out(solver_run *self, const astra_progress *progress, astra_error *error) {
    variant_slab *slab = &self->slab;
    SCOPED(holdout_release) holdout held = {0};
    TRY(holdout_init(&held, slab->op, &slab->arrays.sinogram, &slab->arrays.volume, 1,
                     &slab->options, (guesser){variants_start, slab}, error));
    return predict(self, &held, progress, error);
}

/* It zeroes the rays that are masked. */
static astra_status measure_rows(const solver_run *self, astra_array *rays, double *squares,
                                 astra_error *error) {
    TRY(array_mask(rays, self->slab.options.sinogram_mask, error));
    TRY(astra_reduce_slices(ASTRA_REDUCE_NORM, rays, NULL, squares, error));
    for (int64_t row = 0; row < rays->span.slices; ++row)
        squares[row] *= squares[row];
    return ASTRA_OK;
}

/* It leaves the residual in place of the data. */
static astra_status score_fbp(solver_run *self, const astra_progress *progress,
                              astra_error *error) {
    slab_arrays *arrays = &self->slab.arrays;
    astra_store difference = astra_store_defaults();
    difference.scale = -1;
    difference.addend = &arrays->sinogram;
    TRY(measure_rows(self, &arrays->sinogram, self->wholes, error));
    TRY(astra_operator_forward(self->slab.op, &arrays->volume, &arrays->sinogram, &difference,
                               progress, error));
    TRY(measure_rows(self, &arrays->sinogram, self->misses, error));
    add_misfits(self, self->misses, false);
    return ASTRA_OK;
}

static astra_status filter_back(solver_run *self, const astra_progress *progress,
                                astra_error *error) {
    variant_slab *slab = &self->slab;
    const astra_progress *half = PROGRESS_BETWEEN(progress, 0, 0.5);
    TRY(self->job->problem.box.is_stack ? variants_start(slab, slab->op, &slab->arrays.sinogram,
                                                         &slab->arrays.volume, half, error)
                                        : worker_solve(slab->worker, NULL, half, error));
    if (count_of(self->scored) > 0)
        TRY(score_fbp(self, PROGRESS_BETWEEN(progress, 0.5, 1), error));
    return write_due(self, progress, error);
}

static astra_status iterate(solver_run *self, const astra_progress *progress, astra_error *error) {
    variant_slab *slab = &self->slab;
    slab_arrays *arrays = &slab->arrays;
    const astra_progress *at_start = PROGRESS_BETWEEN(progress, 0, 0);
    TRY(self->job->problem.box.is_stack
            ? variants_start(slab, slab->op, &arrays->sinogram, &arrays->volume, at_start, error)
            : worker_first_guess(slab->worker, at_start, error));
    slab->op =
        slab->own_op ? slab->own_op : slab->worker->op; /* a tiled one may have been made anew */
    TRY(measure_rows(self, &arrays->sinogram, self->wholes, error));
    astra_solver_options options = slab->options;
    variants_set_weights(slab, 1, &options);
    OWNED(astra_solver_destroy) astra_solver *solver = NULL;
    TRY(astra_solver_create(slab->op, &arrays->sinogram, &arrays->volume, &options, &solver,
                            error));
    return run_solver(self, solver, NULL, progress, error);
}

static astra_range scored_rows(const solver_run *self) {
    const slab_worker *worker = self->slab.worker;
    const parameter_group *group = self->group;
    if (worker->problem->box.is_stack || problem_iterates(worker->problem))
        return worker_own_rows(worker);
    const astra_range rows = overlap_of(group->scored_rows, worker->rows);
    const bool are_explained =
        self->slab.op && count_of(overlap_of(group->scored_slices, range_of(worker->slices))) ==
                             count_of(group->scored_slices);
    return are_explained
               ? (astra_range){rows.first - worker->rows.first, rows.end - worker->rows.first}
               : (astra_range){0};
}

static astra_status solve_variants(solver_run *self, slab_worker *worker,
                                   const astra_progress *progress, astra_error *error) {
    TRY(variants_init(&self->slab, worker, self->family, &self->variants, error));
    self->rows_each = count_of(worker->rows);
    self->scored = scored_rows(self);
    ALLOCATE(self->wholes, 2 * self->rows_each * self->variants.count, error);
    self->misses = self->wholes + self->rows_each * self->variants.count;
    const bool holds_out = self->of->options.holdout && count_of(self->scored) > 0;
    if (holds_out)
        TRY(hold_out(self, PROGRESS_BETWEEN(progress, 0, 0.5), error));
    return (!problem_iterates(worker->problem) ? filter_back : iterate)(
        self, PROGRESS_BETWEEN(progress, holds_out ? 0.5 : 0, 1), error);
}

static astra_status take_slab(solver_run *self, row_choice slices, const astra_progress *progress,
                              astra_error *error) {
    slab_worker *worker = self->job->workers;
    TRY(worker_load(worker, slices, PROGRESS_BETWEEN(progress, 0, 0), error));
    const double started = clock_now();
    self->writing_seconds = 0;
    const astra_status status = solve_variants(self, worker, progress, error);
    variants_release(&self->slab);
    free(self->wholes);
    self->wholes = NULL;
    self->of->report.compute_seconds += clock_now() - started - self->writing_seconds;
    return status;
}

static astra_status take_slabs(solver_run *self, const astra_progress *progress,
                               astra_error *error) {
    for (snapshot *s = self->snapshots; s < self->snapshots + self->count; ++s) {
        s->path = store_values_path(self->of, s->point->row);
        TRY(temp_file_begin(&s->values, s->path.text,
                            (replace_rules){sweep_point_bytes(self->of), true, is_any_file},
                            error));
    }
    const astra_range all = problem_slices(&self->job->problem);
    const slab_plan *plan = &self->job->plan;
    for (int64_t i = 0; i < plan->slabs; ++i) {
        const int64_t first = all.first + i * plan->cuts.slices;
        self->is_last = i + 1 == plan->slabs;
        TRY(take_slab(self, (row_choice){first, min64(plan->cuts.slices, all.end - first), 1},
                      PROGRESS_OF_STEP(progress, i, plan->slabs), error));
    }
    ++self->of->report.runs;
    self->of->report.computed += self->count;
    return ASTRA_OK;
}

/* Takes the runs from `place` on that have points to do, until the slab is full. Gives their end.
 */
static int64_t take_variants(solver_run *self, int64_t place, astra_range family) {
    const sweep_point *points = self->of->points;
    const int64_t most = self->job->solver.iterations;
    while (place < family.end && self->variants.count < self->job->plan.budget.variants.at_once) {
        const int64_t before = self->count,
                      end = sweep_sharers(points, place, family, SHARES_RUN).end;
        const int variant = self->variants.count;
        self->variants.places[variant] = group_variant(self->group, self->family, &points[place]);
        self->variants.regularizations[variant] = fmax(points[place].regularization, 0);
        for (const sweep_point *point = points + place; point < points + end; ++point)
            if (point->is_wanted)
                self->snapshots[self->count++] =
                    (snapshot){point, variant, min64(given_or(point->iterations, most), most)};
        self->variants.count += self->count > before;
        place = end;
    }
    return place;
}

static astra_status take_family(sweep *self, const parameter_group *group, astra_range points,
                                variant_family family, snapshot *room,
                                const astra_progress *progress, astra_error *error) {
    const double all = (double)sweep_count_wanted(self->points, group->points);
    for (int64_t place = points.first; place < points.end;) {
        const double done =
            (double)sweep_count_wanted(self->points, (astra_range){group->points.first, place});
        solver_run next = {self,
                           group,
                           &group->job,
                           family,
                           .snapshots = room,
                           .volume = problem_volume(&group->job.problem)};
        place = take_variants(&next, place, points);
        const astra_status status =
            next.count ? take_slabs(&next,
                                    PROGRESS_BETWEEN(progress, done / all,
                                                     (done + (double)next.count) / all),
                                    error)
                       : ASTRA_OK;
        for (int64_t i = 0; i < next.count; ++i)
            temp_file_discard(&room[i].values);
        TRY(status);
    }
    return ASTRA_OK;
}

/* Frames that are turned upright turn about the centre. */
static void ready_cache(sweep_scan *scan, const recon_job *job, const sweep_point *first) {
    const recon_problem *problem = &job->problem;
    const double center = problem->turns_upright ? problem->acquisition.setup.center : INFINITY;
    scan->cache.room =
        scan->start.memory - plan_summary(problem, &job->plan, &scan->start.unpacked).memory;
    if (scan->cached_key != first->keys[SHARES_ROWS] || scan->cached_center != center ||
        scan->cache.bytes > scan->cache.room)
        row_cache_clear(&scan->cache);
    scan->cached_key = first->keys[SHARES_ROWS];
    scan->cached_center = center;
}

astra_status sweep_solve(sweep *self, parameter_group *group, const astra_progress *progress,
                         astra_error *error) {
    recon_job *job = &group->job;
    progress = heartbeat_start(&job->start->beat, progress);
    const astra_progress *at_start = PROGRESS_BETWEEN(progress, 0, 0);
    ready_cache(&self->scan, job, &self->points[group->points.first]);
    TRY(side_files_check(&job->problem.side, problem_side_slices(&job->problem), at_start, error));
    TRY(job_start_first_worker(job, error));
    gpus_tell(&job->plan.budget.gpus, &job->problem.request, ASTRA_KERNEL_AUTO,
              job->start->observer);
    TRY(job_choose(job, at_start, error));

    OWNED(free) snapshot *room = NULL;
    if (!(room = host_reserve(size_product(count_of(group->points), sizeof *room), error)))
        return ASTRA_OUT_OF_MEMORY;
    for (astra_range points = {0, group->points.first}; points.end < group->points.end;) {
        variant_family family;
        points = group_family(group, self, points.end, &family);
        TRY(take_family(self, group, points, family, room, progress, error));
    }
    return ASTRA_OK;
}
