/* A job that is opened once, and settled again and again on the sweep's grid. */
#include "campaign/sweep.h"

#include "geometry/redundancy.h"
#include "recon/holdout.h"

#include <stdlib.h>

/* FDK reconstructs at most this many slices more than were asked for, to score some rays. */
enum { MOST_SCORING_SLICES = 64 };

static astra_status open_job(sweep_site *site, sweep *of, const sweep_point *point,
                             astra_error *error) {
    site_close(site);
    astra_settings settings = sweep_grid_settings(&of->grid, &of->base, point->row);
    settings.slices = (astra_range){0};
    settings.device.more_cards = 0;
    job *run = &site->run;
    job_init(run, &settings, &of->log.observer);
    site->is_open = true;
    site->key = point->keys[SHARES_SCAN];
    TRY(job_open(run, of->scan_path, NULL, error));
    run->scan.serves_solvers = true;
    /* Scratch space is beside this. */
    run->output.work.path = of->folder.state;
    if (!is_folder(of->folder.path))
        run->output.work.path = work_folder_for(of->folder.path).path;
    return ASTRA_OK;
}

static astra_status take_survey(sweep_site *site, const sweep *of, const astra_progress *progress,
                                astra_error *error) {
    job *run = &site->run;
    TRY((of->options.part.only_merges ? job_survey_alone : job_survey)(run, progress, error));
    scan_warn_of_repairs(&run->scan, run->scan.seen.repairs);
    site->surveyed = *run->settings;
    site->cards = run->cards;
    return ASTRA_OK;
}

static const sweep_point *first_point(const sweep *self) {
    const sweep_point *first = self->points;
    while (first->row != 0)
        ++first;
    return first;
}

/* Padding depends on the centre and the method, so a scan that needs some has less to share. */
static astra_status order_for_truncation(sweep *self, astra_error *error) {
    self->is_truncated = self->site.run.scan.seen.width_ratio > 0;
    if (!self->is_truncated)
        return ASTRA_OK;
    sweep_point *reordered = NULL;
    const astra_status status =
        sweep_order(&self->grid, &self->base, true, NULL, &reordered, error);
    if (status == ASTRA_OK)
        memcpy(self->points, reordered, sizeof *reordered * (size_t)self->grid.points);
    free(reordered);
    TRY(status);
    self->site.key = first_point(self)->keys[SHARES_SCAN];
    return ASTRA_OK;
}

astra_status site_open_first(sweep *self, const astra_progress *progress, astra_error *error) {
    job *run = &self->site.run;
    TRY(open_job(&self->site, self, first_point(self), error));
    const int64_t middle = run->problem.asked.grid.nz / 2;
    const astra_range asked = self->base.slices;
    run->settings->slices = asked.first || asked.end ? asked : (astra_range){middle, middle + 1};
    TRY(job_settle_geometry(run, error));
    TRY(take_survey(&self->site, self, progress, error));
    TRY(job_settle_geometry(run, error));
    TRY(box_check_seen(&run->scan, run->problem.geometry, &run->problem.asked, error));
    TRY(job_advise(run, error));
    TRY(order_for_truncation(self, error));
    self->volume = run->report;
    self->box = run->problem.asked;
    astra_weighting weighting;
    TRY(weighting_or_none(run->problem.geometry, &weighting, error));
    self->is_offset = weighting.redundancy == ASTRA_REDUNDANCY_OFFSET_DETECTOR;
    self->up = run->scan.rig.up;
    self->survey_bytes = (int64_t)(survey_bytes(&run->scan) + scan_lasting_bytes(&run->scan));
    return ASTRA_OK;
}

/* A stack's slices are its rows. With other rows or bins, each of the sweep's slices is the one
 * that has its stored row. */
static astra_status follow_rows(sweep_site *site, const sweep *of, astra_error *error) {
    job *run = &site->run;
    const box *own = &run->problem.box;
    framing up = run->scan.rig.up;
    up.is_flipped = of->up.is_flipped;
    const int64_t count = count_of(of->box.slices);
    for (int64_t i = 0; i < count; ++i) {
        const double stored =
            stored_position(of->up, (double)(of->box.first_row + of->box.slices.first + i));
        const int64_t slice = (int64_t)floor(working_position(up, stored) + 0.5) - own->first_row;
        REQUIRE(slice >= 0 && slice < own->grid.nz, error,
                "the sweep's slices need stored row %.0f, which is left out; choose --slices that "
                "all points have",
                floor(stored));
        site->own_slices[i] = slice;
    }
    run->settings->slices = (astra_range){site->own_slices[0], site->own_slices[count - 1] + 1};
    return job_settle_geometry(run, error);
}

void sweep_impose_grid(const sweep *self, bool is_stack, astra_settings *s) {
    const astra_settings *first = &self->volume.settings;
    for (int axis = 0; axis < 3; ++axis) {
        const astra_settings *from = is_stack && axis == 2 ? &self->base : first;
        s->voxel_size[axis] = (is_stack && axis > 0 ? &self->base : first)->voxel_size[axis];
        s->volume_size[axis] = from->volume_size[axis];
        s->volume_center[axis] = from->volume_center[axis];
    }
}

static astra_status take_grid(sweep_site *site, const sweep *of, astra_error *error) {
    job *run = &site->run;
    astra_settings *s = run->settings;
    const int64_t count = count_of(of->box.slices);
    if (!site->own_slices)
        ALLOCATE(site->own_slices, count, error);
    sweep_impose_grid(of, true, s);
    s->slices = (astra_range){0};
    bool fits = false;
    if (of->box.is_stack)
        TRY(answer_of(job_settle_geometry(run, NULL), &fits, error));
    if (fits && run->problem.box.is_stack)
        return follow_rows(site, of, error);
    sweep_impose_grid(of, false, s);
    s->slices = of->box.slices;
    TRY(job_settle_geometry(run, error));
    for (int64_t i = 0; i < count; ++i)
        site->own_slices[i] = run->problem.box.slices.first + i;
    return ASTRA_OK;
}

/* Says which point it was. */
static astra_status blame(const sweep *of, int64_t place, astra_status status,
                          const astra_error *why, astra_error *error) {
    if (status == ASTRA_OK)
        return ASTRA_OK;
    char flags[ASTRA_MESSAGE_SIZE / 4];
    sweep_grid_flags(&of->grid, of->points[place].row, flags, sizeof flags);
    return FAIL(error, status, "with %s: %s", flags, why->message);
}

astra_status site_open(sweep_site *site, sweep *of, int64_t place, bool surveys,
                       const astra_progress *progress, astra_error *error) {
    if (site->is_open && site->key == of->points[place].keys[SHARES_SCAN])
        return ASTRA_OK;
    astra_error why;
    astra_status status = open_job(site, of, &of->points[place], &why);
    if (status == ASTRA_OK)
        status = take_grid(site, of, &why);
    site->run.is_surveyed = !surveys;
    if (status == ASTRA_OK)
        status = take_survey(site, of, progress, &why);
    return blame(of, place, status, &why, error);
}

void site_close(sweep_site *site) {
    if (site->is_open)
        job_release(&site->run, ASTRA_OK);
    row_cache_clear(&site->cache);
    free(site->own_slices);
    *site = (sweep_site){.cache.fills = site->cache.fills};
}

/* The job gets the most iterations and the heaviest weight of these points. */
static astra_status settle_points(sweep_site *site, const sweep *of, astra_range points,
                                  astra_error *error) {
    job *run = &site->run;
    astra_settings asked = sweep_grid_settings(&of->grid, &of->base, of->points[points.first].row);
    for (int64_t i = points.first; i < points.end; ++i) {
        asked.iterations = of->points[i].iterations > max64(asked.iterations, 0)
                               ? of->points[i].iterations
                               : asked.iterations;
        asked.regularization = fmax(asked.regularization, of->points[i].regularization);
    }
    site->cohort = points;
    *run->settings = site->surveyed;
    sweep_take_unshared(run->settings, &asked, of->is_truncated);
    job_release_engines(run);
    side_files_close(&run->problem.side);
    run->problem = (problem){.geometry = run->problem.geometry, .cache = &site->cache};
    run->cards = site->cards;
    TRY(job_settle_algorithm(run, error));
    TRY(rig_check(&run->scan.rig, NULL, error));
    TRY(scan_settle_corrections(&run->scan, error));
    TRY(side_files_open(&run->problem.side, &run->scan, file_in(of->folder.path, VALUES_NAME).text,
                        error));
    TRY(take_grid(site, of, error));
    REQUIRE(!of->options.holdout || run->scan.rig.views >= HOLDOUT_STRIDE, error,
            "%" PRId64 " views are too few to hold some out; leave out --holdout",
            run->scan.rig.views);
    return job_advise(run, error);
}

static astra_status check_rider(const job *run, const sweep_point *point, astra_error *error) {
    astra_setup setup = run->settings->setup;
    rig moved = run->scan.rig;
    moved.setup = &setup;
    setup.center = point->center;
    TRY(rig_check(&moved, NULL, error));
    astra_solver_options options = run->problem.solver;
    options.regularization = fmax(point->regularization, 0);
    return problem_is_fbp(&run->problem)
               ? ASTRA_OK
               : solver_options_settle(&options, moved.views, run->problem.box.is_stack, error);
}

static double column_of_axis(const sweep_site *site, double center) {
    const rig *stage = &site->run.scan.rig;
    return rig_has_vectors(stage) || isnan(center) ? 0 : working_position(stage->across, center);
}

astra_range site_family(const sweep_site *site, const sweep *of, int64_t place,
                        rider_family *family) {
    const astra_range points = sweep_sharers(of->points, place, site->cohort, SHARES_MATRIX);
    double lowest = INFINITY, highest = -INFINITY;
    *family = (rider_family){0};
    for (int64_t i = place; i < points.end;
         i = sweep_sharers(of->points, i, points, SHARES_RUN).end) {
        const double center = or_else(of->points[i].center, site->run.settings->setup.center),
                     column = column_of_axis(site, center);
        family->center = column > highest ? center : family->center;
        highest = fmax(highest, column);
        lowest = fmin(lowest, column);
        ++family->count;
    }
    family->spread = llround(highest - lowest);
    return points;
}

fbp_rider site_seat(const sweep_site *site, rider_family family, const sweep_point *point) {
    const int64_t first = llround(column_of_axis(site, family.center) -
                                  column_of_axis(site, or_else(point->center, family.center)));
    return (fbp_rider){{first, first + site->run.scan.rig.columns}, point->filter};
}

static astra_status sees(const problem *p, int64_t slice, astra_range rows, bool *is_seen,
                         astra_error *error) {
    astra_range own = {0};
    if (slice >= 0 && slice < p->box.grid.nz)
        TRY(problem_rows(p, (astra_range){slice, slice + 1}, &own, error));
    *is_seen = count_of(overlap_of(own, rows)) > 0;
    return ASTRA_OK;
}

/* A ray is only explained by all the slices that it crosses, so FDK makes those too. */
static astra_status place_scores(sweep_site *site, astra_error *error) {
    problem *p = &site->run.problem;
    const astra_range asked = p->box.slices;
    const int64_t middle = asked.first + min64(count_of(asked) / 2, MOST_SCORING_SLICES);
    astra_range *seen = &site->scored_slices;
    *seen = (astra_range){middle, middle + 1};
    TRY(problem_rows(p, *seen, &site->scored_rows, error));
    for (bool below = true, above = true;
         (below || above) && count_of(*seen) <= MOST_SCORING_SLICES;) {
        TRY(sees(p, seen->first - 1, site->scored_rows, &below, error));
        TRY(sees(p, seen->end, site->scored_rows, &above, error));
        *seen = (astra_range){seen->first - below, seen->end + above};
    }
    if (count_of(*seen) > MOST_SCORING_SLICES)
        site->scored_rows = (astra_range){0};
    else
        p->box.slices = (astra_range){min64(asked.first, seen->first), max64(asked.end, seen->end)};
    return ASTRA_OK;
}

/* The slab is cut for one rider, and then takes as many as fit. */
static astra_status plan_riders(sweep_site *site, const sweep *of, astra_error *error) {
    job *run = &site->run;
    slab_riders *riders = &run->problem.riders;
    *riders = (slab_riders){.at_once = 1, .holds_out = of->options.holdout};
    rider_family family;
    for (int64_t i = site->cohort.first; i < site->cohort.end;) {
        i = site_family(site, of, i, &family).end;
        riders->in_family = max64(riders->in_family, family.count);
        riders->spread = max64(riders->spread, family.spread);
    }
    if (problem_is_fbp(&run->problem) && !run->problem.box.is_stack)
        TRY(place_scores(site, error));
    TRY(job_plan(run, NULL, error));
    const slab_cuts cuts = run->plan.cuts;
    riders->at_once = max64(min64(MOST_RIDERS / cuts.slices, riders->in_family), 1);
    while (riders->at_once > 1 && !job_fits(run, &cuts))
        riders->at_once /= 2;
    return job_plan(run, &cuts, error);
}

astra_status site_settle(sweep_site *site, const sweep *of, int64_t place, astra_error *error) {
    const astra_range all = {0, of->grid.points},
                      run = sweep_sharers(of->points, place, all, SHARES_RUN),
                      cohort = sweep_sharers(of->points, place, all, SHARES_ENGINE);
    astra_error why;
    TRY(blame(of, place, settle_points(site, of, run, &why), &why, error));
    if (problem_takes_riders(&site->run.problem) && count_of(cohort) > count_of(run)) {
        for (int64_t i = cohort.first; i < cohort.end; ++i)
            TRY(blame(of, i, check_rider(&site->run, &of->points[i], &why), &why, error));
        TRY(blame(of, place, settle_points(site, of, cohort, &why), &why, error));
    }
    return blame(of, place, plan_riders(site, of, &why), &why, error);
}

/* Each set of corrections reads the frames again, and Paganin's filter sets how many of their rows.
 */
astra_status site_unpack(sweep_site *site, const sweep *of, int64_t place,
                         const astra_progress *progress, astra_error *error) {
    const astra_range points =
        sweep_sharers(of->points, place, (astra_range){place, of->grid.points}, SHARES_SCAN);
    scan_reads all = {{INT64_MAX, 0}};
    for (astra_range same = {0, place}; same.end < points.end;) {
        same = sweep_sharers(of->points, same.end, points, SHARES_ROWS);
        scan_reads own;
        if (sweep_count_wanted(of->points, same) == 0)
            continue;
        TRY(site_settle(site, of, same.first, error));
        TRY(job_reads(&site->run, &own, error));
        all =
            (scan_reads){{min64(all.rows.first, own.rows.first), max64(all.rows.end, own.rows.end)},
                         all.count + own.count,
                         max64(all.rows_each, own.rows_each)};
    }
    return job_unpack_for(&site->run, all, 2, progress, error);
}
