/* x += x C A' (b / A x - 1), for one subset after another. C inverts the largest column sum of any
 * subset, which keeps x positive however uneven they are; with one, this is plain MLEM. */
#include "recon/methods/mlem_steps.h"
#include "recon/solver/sums.h"

/* As shares of the largest datum. Both sides of the ratio are shifted up, so that noise in the air
 * is not divided by nothing. A voxel that reached zero would stay there, so the first guess is
 * raised to one floor, and later iterates to another; those are over the volume's width. */
static const float SHIFT = 1e-3F, FIRST_FLOOR = 1e-2F, LATER_FLOOR = 1e-9F;

typedef struct mlem {
    astra_solver base;
    inverse_sums sums;
    astra_array *next, *growth;
    astra_array *peaks, *own_peaks; /* of the data, and of one subset's */
} mlem;

static astra_status init(astra_solver *solver, astra_error *error) {
    mlem *self = (mlem *)solver;
    solver->options.min = fmaxf(solver->options.min, 0);
    TRY(solver_new_volume(solver, &self->next, error));
    TRY(solver_new_volume(solver, &self->growth, error));
    TRY(solver_new_scalars(solver, solver->parts, &self->peaks, error));
    TRY(solver_new_scalars(solver, solver->parts, &self->own_peaks, error));
    return sums_init(&self->sums, solver, false, error);
}

static astra_status prepare(astra_solver *solver, const astra_progress *progress,
                            astra_error *error) {
    mlem *self = (mlem *)solver;
    for (int64_t i = 0; i < solver->subsets.count; ++i) {
        const subset *views = &solver->subsets.items[i];
        const astra_array room = solver_subset_room(solver, views, solver->rows);
        const subset_rays rays = solver_rays(solver, views, &room);
        TRY(RUN_STEP_ON(solver->context, pick, span_shape(room.span), error, rays));
        TRY(RUN_STEP_ON(solver->context, weigh, span_shape(room.span), error, rays));
        TRY(astra_reduce_into(ASTRA_REDUCE_MAX_ABS, &room, NULL, self->own_peaks, error));
        TRY(astra_process_vol(ASTRA_OP_CLAMP_MIN, self->peaks, self->own_peaks, NULL, 0, error));
    }
    return sums_of_voxels(&self->sums, solver, (astra_range){0, solver->subsets.count}, self->next,
                          progress, error);
}

/* Without `growth` it only raises x to the floor. */
static astra_status grow(const mlem *self, const astra_array *growth, float floor,
                         astra_error *error) {
    const astra_solver *solver = &self->base;
    const double width = (double)solver->op->grid.nx * solver->op->grid.voxel_x;
    return RUN_STEP_ON(solver->context, grow, span_shape(self->next->span), error,
                       {self->next->span, array_repeating(growth), array_repeating(self->peaks),
                        (float)(floor / width), solver_limits(solver)});
}

static astra_status take_turn(mlem *self, int64_t turn, const astra_progress *progress,
                              astra_error *error) {
    astra_solver *solver = &self->base;
    const subset *views = &solver->subsets.items[turn];
    astra_array rays = solver_subset_room(solver, views, solver->rows);
    astra_store scaled = astra_store_defaults();
    scaled.weight = self->sums.of_voxels;
    TRY(solver_project_subset(solver, views, turn, self->next, &rays, progress, error));
    TRY(RUN_STEP_ON(solver->context, ratio, span_shape(rays.span), error,
                    {solver_rays(solver, views, &rays), array_repeating(self->peaks), SHIFT}));
    TRY(astra_operator_adjoint(views->op, &rays, self->growth, &scaled,
                               PROGRESS_OF_TURN(solver, progress, turn, true), error));
    return grow(self, self->growth, LATER_FLOOR, error);
}

static astra_status step(astra_solver *solver, const astra_progress *progress, astra_error *error) {
    mlem *self = (mlem *)solver;
    TRY(astra_array_copy(self->next, solver->volume, error));
    if (solver->iterations == 0)
        TRY(grow(self, NULL, FIRST_FLOOR, error));
    for (int64_t turn = 0; turn < solver->subsets.count; ++turn)
        TRY(take_turn(self, turn, progress, error));
    return solver_accept(solver, self->next, PROGRESS_BETWEEN(progress, subsets_share(solver), 1),
                         error);
}

const recon_method MLEM_METHOD = {.name = "MLEM",
                                  .size = sizeof(mlem),
                                  .features = TAKES_ITERATIONS | TAKES_BOUNDS | TAKES_SUBSETS,
                                  .is_multiplicative = true,
                                  .usual_steps = 64,
                                  .usual_passes = 2,
                                  .work = {2, 0},
                                  .sums = {1, 0},
                                  .init = init,
                                  .prepare = prepare,
                                  .step = step};
