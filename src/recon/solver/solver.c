#include "recon/solver/solver.h"

#include "base/heartbeat.h"
#include "recon/solver/offsets_steps.h"

#include <stdlib.h>

static astra_status new_work_array(astra_solver *self, astra_array_kind kind, astra_shape shape,
                                   astra_array **array, astra_error *error) {
    if (self->work_count == MAX_WORK_ARRAYS)
        return FAIL(error, ASTRA_UNSUPPORTED, "a solver holds at most %d arrays", MAX_WORK_ARRAYS);
    TRY((kind == ASTRA_SINOGRAM ? array_create_cold : astra_array_create)(self->context, kind,
                                                                          shape, array, error));
    self->work[self->work_count++] = *array;
    return ASTRA_OK;
}

astra_status solver_new_stack(astra_solver *self, astra_array_kind kind, int64_t slices,
                              astra_array **array, astra_error *error) {
    astra_shape shape = astra_operator_shape(self->op, kind);
    shape.slices = slices;
    return new_work_array(self, kind, shape, array, error);
}

astra_status solver_new_fields(astra_solver *self, int64_t slices, int64_t count,
                               astra_array **array, astra_error *error) {
    const span *v = &self->volume->span;
    return new_work_array(self, ASTRA_VOLUME, (astra_shape){slices, count * v->lines, v->columns},
                          array, error);
}

astra_status solver_new_scalars(astra_solver *self, int64_t count, astra_array **array,
                                astra_error *error) {
    return new_work_array(self, ASTRA_VOLUME, (astra_shape){count, 1, 1}, array, error);
}

/* An operator chooses its projector before it knows of subsets, or of a method that cannot have
 * negative weights. */
static astra_status reconsider_projector(astra_solver *self, astra_error *error) {
    const astra_operator *op = self->op;
    if (!kernel_ripples(astra_operator_kernel(op)))
        return ASTRA_OK;
    kernel_task task = operator_task(op);
    task.subsets = self->options.subsets;
    task.needs_positive_weights = needs_positive_weights(self->method, &self->options);
    astra_operator_options options = op->options;
    options.projector = projector_choose(&task);
    if (kernel_choose(&task)->kernel == astra_operator_kernel(op)) {
        REQUIRE(self->options.relaxation <= 1 ||
                    !(self->options.volume_mask || self->options.sinogram_mask),
                error,
                "under a mask, a relaxation over 1 may diverge with the %s projector; lower it, or "
                "take the direct projector",
                options.projector == ASTRA_PROJECTOR_WARP ? "warp" : "Fourier");
        return ASTRA_OK;
    }
    TRY(astra_operator_create(op->context, op->geometry, &op->grid, &options, &self->own_op,
                              error));
    self->op = self->own_op;
    return ASTRA_OK;
}

astra_status solver_create(astra_solver model, astra_solver **made, astra_error *error) {
    astra_solver *self = *made = host_allocate(1, (int64_t)model.method->size, error);
    if (!self)
        return ASTRA_OUT_OF_MEMORY;
    *self = model;
    const astra_solver_options *o = &self->options;
    self->rows = self->data->span.slices;
    self->parts = astra_operator_is_stack(self->op) && self->prior_axes < 3 ? self->rows : 1;
    ALLOCATE(self->row_residuals, 3 * self->rows, error);
    self->pass_residuals = self->row_residuals + self->rows;
    self->row_sums = self->pass_residuals + self->rows;
    TRY(reconsider_projector(self, error));
    TRY(subsets_init(&self->subsets, self->op, o->subsets, error));
    const astra_shape rays = {self->rows, residual_lines(self->data->span.lines, o->subsets),
                              self->data->span.columns};
    TRY(new_work_array(self, ASTRA_SINOGRAM, rays, &self->residual, error));
    if (o->fit_offsets)
        TRY(new_work_array(self, ASTRA_SINOGRAM, (astra_shape){rays.slices, 2, rays.columns},
                           &self->offsets, error));
    if (o->tolerance > 0)
        TRY(tolerance_init(self, error));
    return self->method->init(self, error);
}

void astra_solver_destroy(astra_solver *solver) {
    if (!solver)
        return;
    if (solver->method->release)
        solver->method->release(solver);
    for (int i = 0; i < solver->work_count; ++i)
        astra_array_destroy(solver->work[i]);
    subsets_release(&solver->subsets);
    astra_operator_destroy(solver->own_op);
    free(solver->row_residuals);
    free(solver->previous_residuals);
    free(solver->norms);
    free(solver->has_stopped);
    free(solver);
}

solver_state solver_list_state(astra_solver *self) {
    solver_state state = {0};
    state_add_block(&state, self->row_residuals, self->rows, sizeof *self->row_residuals);
    if (self->has_stopped)
        state_add_block(&state, self->has_stopped, self->parts, sizeof *self->has_stopped);
    state_add_array(&state, self->volume);
    if (self->method->list_state)
        self->method->list_state(self, &state);
    return state;
}

void solver_resume(astra_solver *self, int64_t iterations) {
    const solver_state state = solver_list_state(self);
    for (int i = 0; i < state.array_count; ++i)
        self->residual_is_current |= state.arrays[i] == self->residual;
    self->iterations = iterations;
}

astra_status solver_subtract(astra_solver *self, const astra_array *x,
                             const astra_progress *progress, astra_error *error) {
    /* The usual first guess is zero, which is not worth a projection. */
    double peak = 1;
    if (self->iterations == 0)
        TRY(astra_reduce(ASTRA_REDUCE_MAX_ABS, x, NULL, &peak, error));
    astra_store difference = astra_store_defaults();
    difference.scale = -1;
    difference.addend = self->data;
    return peak == 0
               ? astra_array_copy(self->residual, self->data, error)
               : astra_operator_forward(self->op, x, self->residual, &difference, progress, error);
}

astra_status solver_compute_residual(astra_solver *self, const astra_array *x,
                                     const astra_progress *progress, astra_error *error) {
    TRY(solver_subtract(self, x, progress, error));
    return array_mask(self->residual, self->options.sinogram_mask, error);
}

astra_status solver_measure_residual(astra_solver *self, astra_error *error) {
    TRY(astra_reduce_slices(ASTRA_REDUCE_NORM, self->residual, NULL, self->row_residuals, error));
    for (int64_t row = 0; row < self->rows; ++row)
        self->row_residuals[row] *= self->row_residuals[row];
    return ASTRA_OK;
}

static astra_status add_residuals(astra_solver *self, const subset *views, const astra_array *rays,
                                  bool is_first, double *sums, astra_error *error) {
    TRY(SUM_STEP_ON(self->context, residual, span_shape(rays->span), self->row_sums, error,
                    solver_rays(self, views, rays)));
    for (int64_t row = 0; row < self->rows; ++row)
        sums[row] = (is_first ? 0 : sums[row]) + self->row_sums[row];
    return ASTRA_OK;
}

astra_status solver_project_subset(astra_solver *self, const subset *views, int64_t turn,
                                   const astra_array *x, astra_array *rays,
                                   const astra_progress *pass, astra_error *error) {
    TRY(astra_operator_forward(views->op, x, rays, NULL, PROGRESS_OF_TURN(self, pass, turn, false),
                               error));
    return add_residuals(self, views, rays, turn == 0, self->pass_residuals, error);
}

/* It takes the residual's last lines, since a pass that was cancelled may have left rays in the
 * first. */
static astra_status measure_by_subsets(astra_solver *self, const astra_array *x,
                                       const astra_progress *progress, astra_error *error) {
    OWNED(free) double *sums = NULL;
    ALLOCATE(sums, self->rows, error);
    for (int64_t i = 0; i < self->subsets.count; ++i) {
        const subset *views = &self->subsets.items[i];
        const int64_t count = views->op->geometry->views;
        astra_array rays = array_part(self->residual, 1, self->residual->span.lines - count, count);
        TRY(astra_operator_forward(views->op, x, &rays, NULL,
                                   PROGRESS_OF_STEP(progress, i, self->subsets.count), error));
        TRY(add_residuals(self, views, &rays, i == 0, sums, error));
    }
    memcpy(self->row_residuals, sums, sizeof *sums * (size_t)self->rows);
    self->unmeasured = NULL;
    return ASTRA_OK;
}

astra_status solver_settle_residuals(astra_solver *self, const astra_progress *progress,
                                     astra_error *error) {
    return self->unmeasured ? measure_by_subsets(self, self->unmeasured, progress, error)
                            : ASTRA_OK;
}

astra_status solver_accept(astra_solver *self, const astra_array *next,
                           const astra_progress *progress, astra_error *error) {
    if (self->subsets.count == 1) {
        TRY(solver_compute_residual(self, next, progress, error));
        TRY(solver_measure_residual(self, error));
    } else if (self->has_stopped) { /* any iteration may be a slice's last */
        TRY(measure_by_subsets(self, next, progress, error));
    } else {
        memcpy(self->row_residuals, self->pass_residuals, sizeof(double) * (size_t)self->rows);
        self->unmeasured = next;
    }
    return astra_array_copy(self->volume, next, error);
}

astra_array solver_subset_room(const astra_solver *self, const subset *views, int64_t rows) {
    const astra_array lines = array_part(self->residual, 1, 0, views->op->geometry->views);
    return array_part(&lines, 0, 0, rows);
}

subset_rays solver_rays(const astra_solver *self, const subset *views, const astra_array *room) {
    return (subset_rays){room->span, views->views, self->data->span,
                         array_repeating(self->options.sinogram_mask),
                         self->options.photon_weights};
}

astra_status solver_take_offsets(astra_solver *self, const subset *views, astra_array *rays,
                                 bool is_projection, astra_error *error) {
    if (!self->offsets)
        return ASTRA_OK;
    const offset_terms terms = {solver_rays(self, views, rays), self->offsets->span, is_projection};
    const astra_shape columns = {1, rays->span.slices, rays->span.columns};
    TRY(RUN_STEP_ON(self->context, column_mean, columns, error, terms));
    TRY(RUN_STEP_ON(self->context, column_offset, columns, error, terms));
    return RUN_STEP_ON(self->context, take_offset, span_shape(rays->span), error, terms);
}

static astra_status iterate(astra_solver *self, const astra_progress *progress,
                            astra_error *error) {
    if (!self->is_prepared && self->method->prepare)
        TRY(self->method->prepare(self, PROGRESS_BETWEEN(progress, 0, 0), error));
    self->is_prepared = true;
    if (self->unmeasured) /* the step is about to change the solver's own copy */
        self->unmeasured = self->volume;
    if (self->has_stopped)
        TRY(tolerance_remember(self, error));
    TRY(self->method->step(self, progress, error));
    ++self->iterations;
    return self->has_stopped ? tolerance_apply(self, error) : ASTRA_OK;
}

astra_status astra_solver_run(astra_solver *solver, int64_t iterations,
                              const astra_progress *progress, astra_error *error) {
    REQUIRE_GIVEN(solver, error);
    REQUIRE(iterations >= 0, error, "cannot run %" PRId64 " iterations", iterations);
    const astra_solver_options *o = &solver->options;
    heartbeat beat;
    progress = heartbeat_start(&beat, progress);
    bool goes_on = !astra_solver_has_converged(solver);
    for (int64_t i = 0; i < iterations && goes_on; ++i) {
        solver->is_stepping = true;
        const astra_status status =
            iterate(solver, PROGRESS_OF_STEP(progress, i, iterations), error);
        solver->is_stepping = false;
        TRY(status);
        goes_on = (!o->on_iteration || o->on_iteration(o->user, solver)) &&
                  !astra_solver_has_converged(solver);
        TRY(progress_report(progress, goes_on ? (double)(i + 1) / (double)iterations : 1, error));
    }
    return ASTRA_OK;
}

int64_t astra_solver_iterations(const astra_solver *solver) {
    return solver->iterations;
}

double astra_solver_residual(const astra_solver *solver) {
    /* No solver is const but in this signature, and measuring changes nothing that a caller sees.
     * A progress function may ask in the middle of a projection, whose memory a second would need.
     */
    const astra_status status = solver->is_stepping
                                    ? ASTRA_OK
                                    : solver_settle_residuals((astra_solver *)solver, NULL, NULL);
    double squared = solver->iterations > 0 && status == ASTRA_OK ? 0 : NAN;
    for (int64_t row = 0; row < solver->rows; ++row)
        squared += solver->row_residuals[row];
    return sqrt(squared);
}

int64_t astra_solver_levels(const astra_solver *solver, double levels[ASTRA_MOST_LEVELS]) {
    memcpy(levels, solver->levels, sizeof solver->levels);
    return solver->options.level_count;
}

bool astra_solver_has_converged(const astra_solver *solver) {
    return solver->has_stopped && !memchr(solver->has_stopped, false, (size_t)solver->parts);
}
