/* A sweep's open scans, and the problems that it makes of them on its one grid. */
#include "commands/sweep/sweep.h"
#include "recon/holdout.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* FDK reconstructs at most this many slices more than were asked for, to score some rays. */
enum { MOST_SCORING_SLICES = 64 };

static astra_settings settings_of(const sweep *of, const sweep_point *point) {
    astra_settings settings = sweep_grid_settings(&of->grid, &of->base, point->row);
    settings.slices = (astra_range){0};
    settings.device.more_cards = 0;
    /* The grid is that of the first point's frames. */
    if (of->is_transposed && settings.transpose_frames == ASTRA_TOGGLE_UNSET)
        settings.transpose_frames = ASTRA_TOGGLE_ON;
    return settings;
}

void sweep_scan_close(sweep_scan *scan) {
    startup_close(&scan->start);
    row_cache_clear(&scan->cache);
    *scan = (sweep_scan){.cache.fills = scan->cache.fills};
}

static astra_status open_for(sweep_scan *scan, sweep *of, const sweep_point *point,
                             astra_error *error) {
    sweep_scan_close(scan);
    scan->is_open = true;
    scan->key = point->keys[SHARES_SCAN];
    const astra_settings settings = settings_of(of, point);
    TRY(startup_open(&scan->start, &settings, (startup_terms){of->scan_path}, &of->log.observer,
                     error));
    const char *folder = of->folder.path;
    scan->start.scratch_home =
        home_of((is_folder(folder) ? of->folder.state : work_folder_for(folder).path).text);
    return ASTRA_OK;
}

/* A merge needs no plan and no GPU. */
static astra_status prepare(job_startup *start, sweep *of, const recon_problem *sketch, bool checks,
                            const astra_progress *progress, astra_error *error) {
    const check_terms terms = {.serves_solvers = true,
                               .shared = &of->alignment,
                               .varies_geometry = sweep_grid_count(&of->grid, ALIGNS) > 0,
                               .scores_geometry = sweep_scores_geometry(&of->grid)};
    TRY(of->options.part.only_merges
            ? startup_check(start, sketch, terms, progress, error)
            : startup_prepare(start, sketch, checks ? &terms : NULL, progress, error));
    scan_warn_of_repairs(&start->calibration->scan, start->calibration->seen.repairs);
    return ASTRA_OK;
}

/* Makes a new problem in place of `problem`, which may be zeroed. */
static astra_status remake_problem(recon_problem *problem, const job_startup *start,
                                   const sweep *of, const astra_settings *request,
                                   astra_error *error) {
    problem_release(problem);
    return problem_make(problem, request, start->calibration,
                        file_in(of->folder.path, VALUES_NAME).text, error);
}

static const sweep_point *first_point(const sweep *self) {
    const sweep_point *first = self->points;
    while (first->row != 0)
        ++first;
    return first;
}

/* Padding depends on the centre and the method, so a scan that needs some has less to share. */
static astra_status order_for_truncation(sweep *self, astra_error *error) {
    self->is_truncated = self->scan.start.calibration->seen.width_ratio > 0;
    if (!self->is_truncated)
        return ASTRA_OK;
    OWNED(free) sweep_point *reordered = NULL;
    TRY(sweep_order(&self->grid, &self->base, true, NULL, &reordered, error));
    memcpy(self->points, reordered, sizeof *reordered * (size_t)self->grid.points);
    self->scan.key = first_point(self)->keys[SHARES_SCAN];
    return ASTRA_OK;
}

/* Unless it is told which, it takes the middle slice. */
static astra_status sketch_first(const sweep *self, astra_settings *request, recon_problem *problem,
                                 astra_error *error) {
    const job_startup *start = &self->scan.start;
    *request = start->request;
    TRY(remake_problem(problem, start, self, request, error));
    const int64_t middle = problem->asked.grid.nz / 2;
    const astra_range asked = self->base.slices;
    request->slices = asked.first || asked.end ? asked : (astra_range){middle, middle + 1};
    problem_release(problem);
    return startup_sketch(start, request, file_in(self->folder.path, VALUES_NAME).text, problem,
                          error);
}

/* The check may transpose the frames, which moves their middle. */
static astra_status make_first_problem(sweep *self, recon_problem *problem,
                                       const astra_progress *progress, astra_error *error) {
    job_startup *start = &self->scan.start;
    astra_settings request;
    TRY(sketch_first(self, &request, problem, error));
    TRY(prepare(start, self, problem, true, progress, error));
    TRY(sketch_first(self, &request, problem, error));
    TRY(remake_problem(problem, start, self, &request, error));
    self->is_transposed = start->scan.is_transposed;
    TRY(problem_check_seen(problem, error));

    self->volume = problem_volume(problem);
    self->box = problem->asked;
    self->has_opposites = problem->weighting.redundancy == ASTRA_REDUNDANCY_OFFSET_DETECTOR ||
                          problem->weighting.redundancy == ASTRA_REDUNDANCY_FULL_TURN;
    self->up = problem->acquisition.up;
    self->check_bytes =
        (int64_t)(check_bytes(start->calibration) + scan_lasting_bytes(&start->scan));
    TRY(problem_advise(problem, error));
    return problem_tell_extension(problem, error);
}

astra_status sweep_open_first(sweep *self, const astra_progress *progress, astra_error *error) {
    TRY(open_for(&self->scan, self, first_point(self), error));
    SCOPED(problem_release) recon_problem problem = {0};
    TRY(make_first_problem(self, &problem, progress, error));
    return order_for_truncation(self, error);
}

void sweep_impose_grid(const sweep *self, bool is_stack, astra_settings *s) {
    astra_settings first = self->base;
    box_report(&self->box, &first);
    for (int axis = 0; axis < 3; ++axis) {
        const astra_settings *from = is_stack && axis == 2 ? &self->base : &first;
        s->voxel_size[axis] = (is_stack && axis > 0 ? &self->base : &first)->voxel_size[axis];
        s->volume_size[axis] = from->volume_size[axis];
        s->volume_center[axis] = from->volume_center[axis];
    }
}

/* A stack's slices are its rows. With other rows or bins, each of the sweep's slices is the one
 * that has its stored row. */
static astra_status follow_rows(const recon_problem *stack, const sweep *of, int64_t *own_slices,
                                astra_error *error) {
    framing up = stack->acquisition.up;
    up.is_flipped = of->up.is_flipped;
    for (int64_t i = 0; i < count_of(of->box.slices); ++i) {
        const double stored =
            stored_position(of->up, (double)(of->box.first_row + of->box.slices.first + i));
        own_slices[i] = (int64_t)floor(working_position(up, stored) + 0.5) - stack->box.first_row;
        REQUIRE(own_slices[i] >= 0 && own_slices[i] < stack->box.grid.nz, error,
                "the sweep's slices need stored row %.0f, which is left out; choose --slices that "
                "all points have",
                floor(stored));
    }
    return ASTRA_OK;
}

/* Gives the group the problem of a request on the sweep's grid. */
static astra_status make_on_grid(parameter_group *group, const sweep *of, astra_settings request,
                                 astra_error *error) {
    recon_problem *problem = &group->job.problem;
    const job_startup *start = group->job.start;
    const int64_t count = count_of(of->box.slices);
    if (!group->own_slices)
        ALLOCATE(group->own_slices, count, error);
    int64_t *own = group->own_slices;

    sweep_impose_grid(of, true, &request);
    bool fits = false;
    if (of->box.is_stack)
        TRY(answer_of(remake_problem(problem, start, of, &request, NULL), &fits, error));
    if (fits && problem->box.is_stack) {
        TRY(follow_rows(problem, of, own, error));
        request.slices = (astra_range){own[0], own[count - 1] + 1};
        return remake_problem(problem, start, of, &request, error);
    }
    sweep_impose_grid(of, false, &request);
    request.slices = of->box.slices;
    TRY(remake_problem(problem, start, of, &request, error));
    for (int64_t i = 0; i < count; ++i)
        own[i] = problem->box.slices.first + i;
    return ASTRA_OK;
}

void group_release(parameter_group *group) {
    job_release(&group->job, ASTRA_OK);
    free(group->own_slices);
}

/* Adds the failing point's flags to an error. */
static astra_status blame(const sweep *of, int64_t place, astra_status status,
                          const astra_error *why, astra_error *error) {
    if (status == ASTRA_OK)
        return ASTRA_OK;
    char flags[ASTRA_MESSAGE_SIZE / 4];
    sweep_grid_flags(&of->grid, of->points[place].row, flags, sizeof flags);
    return FAIL(error, status, "with %s: %s", flags, why->message);
}

astra_status sweep_scan_open(sweep_scan *scan, sweep *of, int64_t place, bool checks,
                             const astra_progress *progress, astra_error *error) {
    if (scan->is_open && scan->key == of->points[place].keys[SHARES_SCAN])
        return ASTRA_OK;
    astra_error why;
    parameter_group sketch = {{&scan->start}};
    astra_status status = open_for(scan, of, &of->points[place], &why);
    if (status == ASTRA_OK)
        status = make_on_grid(&sketch, of, scan->start.request, &why);
    if (status == ASTRA_OK)
        status = prepare(&scan->start, of, &sketch.job.problem, checks, progress, &why);
    group_release(&sketch);
    return blame(of, place, status, &why, error);
}

/* The problem gets the most iterations and the heaviest weight of these points. */
static astra_status make_for_points(parameter_group *group, const sweep *of, astra_range points,
                                    astra_error *error) {
    astra_settings asked = settings_of(of, &of->points[points.first]), request;
    for (const sweep_point *point = of->points + points.first; point < of->points + points.end;
         ++point) {
        asked.iterations =
            point->iterations > max64(asked.iterations, 0) ? point->iterations : asked.iterations;
        asked.regularization = fmax(asked.regularization, point->regularization);
    }
    group->points = points;
    const job_startup *start = group->job.start;
    TRY(request_make(&asked, (request_terms){0}, start->observer, &request, error));
    const correction_chain chain = calibration_chain(start->calibration, &request);
    TRY(chain_check(&chain, error));
    TRY(make_on_grid(group, of, request, error));
    REQUIRE(!of->options.holdout || chain.acquisition.views >= HOLDOUT_STRIDE, error,
            "%" PRId64 " views are too few to hold some out; leave out --holdout",
            chain.acquisition.views);
    TRY(problem_advise(&group->job.problem, error));
    return problem_tell_extension(&group->job.problem, error);
}

static astra_status check_variant(const recon_problem *problem, const sweep_point *point,
                                  astra_error *error) {
    acquisition_geometry moved = problem->acquisition;
    moved.setup.center = point->center;
    TRY(acquisition_check(&moved, NULL, error));
    astra_solver_options options = problem->solver.options;
    options.regularization = fmax(point->regularization, 0);
    return problem_iterates(problem)
               ? solver_options_resolve(&options, moved.views, problem->box.is_stack, error)
               : ASTRA_OK;
}

static double column_of_axis(const parameter_group *group, double center) {
    const acquisition_geometry *acquisition = &group->job.problem.acquisition;
    return acquisition_has_vectors(acquisition) || isnan(center)
               ? 0
               : working_position(acquisition->across, center);
}

astra_range group_family(const parameter_group *group, const sweep *of, int64_t place,
                         variant_family *family) {
    const astra_range points = sweep_sharers(of->points, place, group->points, SHARES_MATRIX);
    double lowest = INFINITY, highest = -INFINITY;
    *family = (variant_family){0};
    for (int64_t i = place; i < points.end;
         i = sweep_sharers(of->points, i, points, SHARES_RUN).end) {
        const double center =
                         or_else(of->points[i].center, group->job.problem.acquisition.setup.center),
                     column = column_of_axis(group, center);
        family->center = column > highest ? center : family->center;
        highest = fmax(highest, column);
        lowest = fmin(lowest, column);
        ++family->count;
    }
    family->spread = llround(highest - lowest);
    return points;
}

fbp_variant group_variant(const parameter_group *group, variant_family family,
                          const sweep_point *point) {
    const int64_t first = llround(column_of_axis(group, family.center) -
                                  column_of_axis(group, or_else(point->center, family.center)));
    return (fbp_variant){{first, first + group->job.problem.acquisition.columns}, point->filter};
}

static astra_status sees(const recon_problem *p, int64_t slice, astra_range rows, bool *is_seen,
                         astra_error *error) {
    astra_range own = {0};
    if (slice >= 0 && slice < p->box.grid.nz)
        TRY(problem_rows(p, (astra_range){slice, slice + 1}, &own, error));
    *is_seen = count_of(overlap_of(own, rows)) > 0;
    return ASTRA_OK;
}

/* A ray is only explained by all the slices that it crosses, so FDK makes those too. */
static astra_status add_scoring_slices(parameter_group *group, const sweep *of,
                                       astra_error *error) {
    recon_problem *p = &group->job.problem;
    const astra_range asked = p->box.slices;
    const int64_t middle = asked.first + min64(count_of(asked) / 2, MOST_SCORING_SLICES);
    astra_range *seen = &group->scored_slices;
    *seen = (astra_range){middle, middle + 1};
    TRY(problem_rows(p, *seen, &group->scored_rows, error));
    for (bool below = true, above = true;
         (below || above) && count_of(*seen) <= MOST_SCORING_SLICES;) {
        TRY(sees(p, seen->first - 1, group->scored_rows, &below, error));
        TRY(sees(p, seen->end, group->scored_rows, &above, error));
        *seen = (astra_range){seen->first - below, seen->end + above};
    }
    if (count_of(*seen) > MOST_SCORING_SLICES) {
        group->scored_rows = (astra_range){0};
        return ASTRA_OK;
    }
    astra_settings request = p->request;
    request.slices = (astra_range){min64(asked.first, seen->first), max64(asked.end, seen->end)};
    return remake_problem(p, group->job.start, of, &request, error);
}

/* The slab is cut for one variant, and then takes as many as fit. */
static astra_status plan_variants(parameter_group *group, const sweep *of, astra_error *error) {
    recon_job *job = &group->job;
    variant_load load = {.at_once = 1, .holds_out = of->options.holdout};
    variant_family family;
    for (int64_t i = group->points.first; i < group->points.end;) {
        i = group_family(group, of, i, &family).end;
        load.in_family = max64(load.in_family, family.count);
        load.spread = max64(load.spread, family.spread);
    }
    if (!problem_iterates(&job->problem) && !job->problem.box.is_stack)
        TRY(add_scoring_slices(group, of, error));
    job->solver = job->problem.solver;
    TRY(startup_plan(job->start, &job->problem, load, NULL, &job->plan, error));

    plan_budget budget = job->plan.budget;
    int64_t *at_once = &budget.variants.at_once;
    slab_plan fuller;
    for (*at_once = min64(MOST_VARIANTS / job->plan.cuts.slices, load.in_family); *at_once > 1;
         *at_once /= 2)
        if (plan_make(&job->problem, &budget, &job->plan.cuts, &fuller, NULL) == ASTRA_OK) {
            job->plan = fuller;
            break;
        }
    return ASTRA_OK;
}

astra_status group_make(parameter_group *made, sweep_scan *scan, const sweep *of, int64_t place,
                        astra_error *error) {
    *made = (parameter_group){{&scan->start, .cache = &scan->cache}};
    const astra_range all = {0, of->grid.points},
                      run = sweep_sharers(of->points, place, all, SHARES_RUN),
                      group = sweep_sharers(of->points, place, all, SHARES_WORKER);
    astra_error why;
    TRY(blame(of, place, make_for_points(made, of, run, &why), &why, error));
    if (problem_takes_variants(&made->job.problem) && count_of(group) > count_of(run)) {
        for (int64_t i = group.first; i < group.end; ++i)
            TRY(blame(of, i, check_variant(&made->job.problem, &of->points[i], &why), &why, error));
        TRY(blame(of, place, make_for_points(made, of, group, &why), &why, error));
    }
    return blame(of, place, plan_variants(made, of, &why), &why, error);
}

/* Each set of corrections reads the frames again, and its halo sets how many of their rows. */
astra_status sweep_scan_unpack(sweep_scan *scan, const sweep *of, int64_t place,
                               const astra_progress *progress, astra_error *error) {
    const astra_range points =
        sweep_sharers(of->points, place, (astra_range){place, of->grid.points}, SHARES_SCAN);
    scan_reads all = {{INT64_MAX, 0}}, own;
    slab_plan plan = {0};
    for (astra_range same = {0, place}; same.end < points.end;) {
        same = sweep_sharers(of->points, same.end, points, SHARES_ROWS);
        if (sweep_count_wanted(of->points, same) == 0)
            continue;
        SCOPED(group_release) parameter_group group = {0};
        TRY(group_make(&group, scan, of, same.first, error));
        TRY(plan_reads(&group.job.problem, &group.job.plan, &own, error));
        plan = group.job.plan;
        all =
            (scan_reads){{min64(all.rows.first, own.rows.first), max64(all.rows.end, own.rows.end)},
                         all.count + own.count,
                         max64(all.rows_each, own.rows_each)};
    }
    return startup_unpack(&scan->start, &plan, all, 2, progress, error);
}
