/* A centroidal Voronoi tessellation, as the least of its energy (Liu and others, 2009).
 *
 * L-BFGS has the sites as shares of the box, so that one pair of bounds serves all axes. Its
 * preconditioner makes a plain step Lloyd's, which moves each site to its centroid. The sites are
 * few, so it works on the host, whatever device weighs the cells. */
#include "analysis/stages.h"
#include "analysis/voronoi.h"
#include "recon/solver/lbfgs.h"

#include <stdlib.h>

enum { HISTORY = 7 };

/* Any multiple of Lloyd's step below 2 lowers the energy. Only the first step takes it as it is. */
static const double OVERSHOOT = 1.8;

astra_cell_options astra_cell_defaults(void) {
    return (astra_cell_options){.tolerance = 0.5, .max_evaluations = 1000, .seed = 1};
}

typedef struct relaxation {
    workspace work;
    astra_cell_options options;
    astra_cell_report found;
    voxel_sides sides;
    double extents[3]; /* from the first voxel to the last, in the shortest side */
    voronoi diagram;
    spot *sites;
    cell *cells; /* as they were last weighed */
    ticket *tickets;
    int64_t ticket_count, tickets_used;
    astra_context *host;
    astra_array *shares, *preconditioner; /* [axis][site] */
    astra_lbfgs *lbfgs;
} relaxation;

static float *entry(const astra_array *array, int axis, int64_t site) {
    return span_at(&array->span, 0, axis, site);
}

static void put_site(relaxation *self, int64_t site, const double index[3]) {
    for (int axis = 0; axis < 3; ++axis)
        *entry(self->shares, axis, site) =
            self->extents[axis] > 0
                ? (float)(index[axis] * self->sides.relative[axis] / self->extents[axis])
                : 0;
}

static astra_status put_at_random(relaxation *self, int64_t site) {
    if (!self->tickets)
        TRY(voronoi_draw(&self->diagram, self->options.seed, &self->tickets, &self->ticket_count));
    const voxel_place at = place_of(
        self->work.shape, (voxel_id)self->tickets[self->tickets_used++ % self->ticket_count].voxel);
    put_site(self, site, (double[]){at.z, at.y, at.x});
    return ASTRA_OK;
}

static astra_status put_as_given(relaxation *self, int64_t site, const double index[3]) {
    const int64_t sizes[] = {SHAPE_VALUES(self->work.shape)};
    for (int axis = 0; axis < 3; ++axis)
        REQUIRE(index[axis] >= 0 && index[axis] <= (double)(sizes[axis] - 1), self->work.error,
                "site %" PRId64 " starts at %c = %g; that must be from 0 to %" PRId64, site,
                "zyx"[axis], index[axis], sizes[axis] - 1);
    put_site(self, site, index);
    return ASTRA_OK;
}

static astra_status weigh(relaxation *self, const astra_array *shares, uint32_t *labels,
                          double *energy) {
    for (int64_t site = 0; site < self->options.sites; ++site)
        for (int axis = 0; axis < 3; ++axis)
            self->sites[site].along[axis] =
                (float)(*entry(shares, axis, site) * self->extents[axis]);
    TRY(voronoi_weigh(&self->diagram, self->sites, self->cells, labels));
    *energy = 0;
    for (int64_t site = 0; site < self->options.sites; ++site)
        *energy += self->cells[site].energy;
    return ASTRA_OK;
}

/* The density counts in its highest value, so that any scale of it suits floats. */
static astra_status evaluate(void *user, const astra_array *shares, astra_array *gradient,
                             double *energy, const astra_progress *progress, astra_error *error) {
    relaxation *self = user;
    TRY(weigh(self, shares, NULL, energy));
    ++self->found.evaluations;
    *energy /= self->diagram.highest;
    for (int64_t site = 0; site < self->options.sites; ++site)
        for (int axis = 0; axis < 3; ++axis)
            *entry(gradient, axis, site) = (float)(-2 * self->cells[site].moments[axis] *
                                                   self->extents[axis] / self->diagram.highest);
    return ASTRA_OK;
}

static double furthest_offset(const relaxation *self) {
    double furthest = 0;
    for (const cell *c = self->cells; c < self->cells + self->options.sites; ++c) {
        double squared = 0;
        for (int axis = 0; axis < 3; ++axis)
            squared += pow(c->moments[axis] / self->sides.relative[axis], 2);
        furthest = fmax(furthest, c->mass > 0 ? sqrt(squared) / c->mass : INFINITY);
    }
    return furthest;
}

static void precondition(relaxation *self) {
    for (int64_t site = 0; site < self->options.sites; ++site)
        for (int axis = 0; axis < 3; ++axis) {
            const double curvature =
                2 * self->cells[site].mass / self->diagram.highest * pow(self->extents[axis], 2);
            *entry(self->preconditioner, axis, site) =
                curvature > 0 ? (float)(OVERSHOOT / curvature) : 0;
        }
}

/* Restarts L-BFGS with an empty history, which takes one evaluation. */
static astra_status start_afresh(relaxation *self) {
    astra_lbfgs_destroy(self->lbfgs);
    const astra_lbfgs_options options = {HISTORY, 0, 1, .preconditioner = self->preconditioner};
    TRY(astra_lbfgs_create(self->shares, evaluate, self, &options, &self->lbfgs, self->work.error));
    return astra_lbfgs_run(self->lbfgs, 0, NULL, self->work.error);
}

/* A site whose cell holds nothing has no gradient, so it is put somewhere else. */
static astra_status rescue_sites(relaxation *self) {
    for (int64_t site = 0; site < self->options.sites; ++site)
        if (self->cells[site].mass == 0)
            TRY(put_at_random(self, site));
    return start_afresh(self);
}

/* Iterates until a line-search trial is accepted, so that the cells belong to the sites; or sets
 * `stuck`. */
static astra_status descend(relaxation *self, bool *is_stuck) {
    precondition(self);
    do {
        TRY(astra_lbfgs_run(self->lbfgs, 1, NULL, self->work.error));
        *is_stuck = !lbfgs_took_trial(self->lbfgs, 0);
    } while (*is_stuck && !astra_lbfgs_has_converged(self->lbfgs) &&
             self->found.evaluations < self->options.max_evaluations);
    return ASTRA_OK;
}

static astra_status relax(relaxation *self) {
    const astra_cell_options *o = &self->options;
    TRY(start_afresh(self));
    double first = INFINITY, done = 0;
    for (bool is_stuck = false; !is_stuck && self->found.evaluations < o->max_evaluations;) {
        const double offset = furthest_offset(self);
        if (offset <= o->tolerance)
            break;
        first = isinf(first) ? offset : first;
        done = fmax(done, log(first / offset) / log(first / o->tolerance));
        TRY(workspace_report(&self->work, fmin(done, 0.99)));
        TRY(isinf(offset) ? rescue_sites(self) : descend(self, &is_stuck));
    }
    return ASTRA_OK;
}

static astra_status prepare(relaxation *self, const double spacing[3]) {
    workspace *work = &self->work;
    const int64_t count = self->options.sites, sizes[] = {SHAPE_VALUES(work->shape)};
    TRY(lattice_check(work->shape, work->error));
    REQUIRE(count <= work->voxels, work->error,
            "--sites is %" PRId64 ", but there are only %" PRId64 " voxels", count, work->voxels);
    TRY(workspace_sides(work, spacing, &self->sides));
    for (int axis = 0; axis < 3; ++axis)
        self->extents[axis] = (double)(sizes[axis] - 1) * self->sides.relative[axis];
    TRY(voronoi_init(&self->diagram, work, &self->sides, count, self->options.threshold));
    ALLOCATE(self->sites, count, work->error);
    ALLOCATE(self->cells, count, work->error);
    TRY(astra_context_create(&(astra_context_options){ASTRA_DEVICE_CPU, .threads = 1}, &self->host,
                             work->error));
    const astra_shape shape = {1, 3, count};
    TRY(astra_array_create(self->host, ASTRA_VOLUME, shape, &self->shares, work->error));
    return astra_array_create(self->host, ASTRA_VOLUME, shape, &self->preconditioner, work->error);
}

static astra_status tessellate(relaxation *self, const double spacing[3], const double *first_sites,
                               double *sites, astra_labels *labels) {
    if (labels)
        TRY(workspace_check_output(&self->work, "the labels", &labels->bits, NULL));
    TRY(prepare(self, spacing));
    for (int64_t site = 0; site < self->options.sites; ++site)
        TRY(first_sites ? put_as_given(self, site, first_sites + 3 * site)
                        : put_at_random(self, site));
    TRY(relax(self));
    TRY(weigh(self, self->shares, words_of(labels), &self->found.energy));
    self->found.energy *= pow(self->sides.shortest, 2);
    self->found.offset = furthest_offset(self);
    for (int64_t site = 0; site < self->options.sites; ++site)
        for (int axis = 0; axis < 3; ++axis)
            sites[3 * site + axis] = *entry(self->shares, axis, site) *
                                     round(self->extents[axis] / self->sides.relative[axis]);
    return ASTRA_OK;
}

astra_status cell_options_check(const astra_cell_options *o, astra_error *error) {
    CHECK_ROOM(o, astra_cell_options, error);
    REQUIRE(o->sites != 0, error, "give the number of cells, such as --sites 100");
    REQUIRE(o->sites >= 1 && o->sites <= MAX_AXIS, error,
            "--sites is %" PRId64 "; it must be from 1 to %d", o->sites, MAX_AXIS);
    REQUIRE(o->threshold >= 0, error,
            "--threshold is %g, but no density is below 0; give 0 or more", o->threshold);
    REQUIRE(o->tolerance > 0, error, "--tolerance is %g; it must be above 0, such as 0.5 voxels",
            o->tolerance);
    REQUIRE(o->max_evaluations >= 1, error,
            "--max-evaluations is %" PRId64 "; it must be 1 or more", o->max_evaluations);
    return ASTRA_OK;
}

astra_status astra_find_cells(const astra_array *density, const double spacing[3],
                              const astra_cell_options *options, const double *first_sites,
                              double *sites, astra_labels *labels, astra_cell_report *report,
                              const astra_progress *progress, astra_error *error) {
    REQUIRE_GIVEN(options, error);
    REQUIRE_GIVEN(sites, error);
    TRY(cell_options_check(options, error));
    relaxation self = {.options = *options};
    TRY(workspace_open(&self.work, density, progress, error));
    const astra_status status =
        workspace_close(&self.work, tessellate(&self, spacing, first_sites, sites, labels));
    if (status == ASTRA_OK && report)
        *report = self.found;
    astra_lbfgs_destroy(self.lbfgs);
    astra_array_destroy(self.preconditioner);
    astra_array_destroy(self.shares);
    astra_context_destroy(self.host);
    voronoi_release(&self.diagram);
    free(self.tickets);
    free(self.cells);
    free(self.sites);
    return status;
}
