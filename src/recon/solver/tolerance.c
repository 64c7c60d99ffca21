/* Stopping, for each part on its own. The steps go on for a part that has stopped, since they take
 * all slices at once, but its result is put back after each. */
#include "recon/solver/solver.h"

astra_status tolerance_init(astra_solver *self, astra_error *error) {
    ALLOCATE(self->previous_residuals, self->rows, error);
    ALLOCATE(self->norms, 2 * self->parts, error);
    ALLOCATE(self->has_stopped, self->parts, error);
    return solver_new_volume(self, &self->previous, error);
}

astra_status tolerance_remember(astra_solver *self, astra_error *error) {
    memcpy(self->previous_residuals, self->row_residuals, sizeof(double) * (size_t)self->rows);
    return astra_array_copy(self->previous, self->volume, error);
}

static astra_status put_back(astra_solver *self, int64_t slice, astra_error *error) {
    astra_array to = array_part(self->volume, 0, slice, 1);
    const astra_array from = array_part(self->previous, 0, slice, 1);
    self->row_residuals[slice] = self->previous_residuals[slice];
    return astra_array_copy(&to, &from, error);
}

static astra_status measure(const astra_solver *self, const astra_array *array, double *norms,
                            astra_error *error) {
    return (self->parts > 1 ? astra_reduce_slices : astra_reduce)(ASTRA_REDUCE_NORM, array, NULL,
                                                                  norms, error);
}

astra_status tolerance_apply(astra_solver *self, astra_error *error) {
    for (int64_t part = 0; part < self->parts; ++part)
        if (self->has_stopped[part]) /* so there are others, and each is a slice */
            TRY(put_back(self, part, error));
    if (self->iterations <= self->method->slow_passes)
        return ASTRA_OK;
    const astra_array *move = self->method->last_move ? self->method->last_move(self) : NULL;
    if (!move)
        TRY(astra_process_vol(ASTRA_OP_ADD_SCALED, self->previous, self->volume, NULL, -1, error));
    double *moves = self->norms, *sizes = self->norms + self->parts;
    TRY(measure(self, move ? move : self->previous, moves, error));
    TRY(measure(self, self->volume, sizes, error));
    for (int64_t part = 0; part < self->parts; ++part)
        self->has_stopped[part] |= moves[part] <= self->options.tolerance * sizes[part];
    return ASTRA_OK;
}
