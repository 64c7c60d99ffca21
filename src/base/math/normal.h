/* Weighted least squares in a few unknowns, by their normal equations. */
#pragma once

enum { MOST_UNKNOWNS = 8 };

typedef struct normal_equations {
    int count;
    double matrix[MOST_UNKNOWNS][MOST_UNKNOWNS], right[MOST_UNKNOWNS];
} normal_equations;

/* Asks that the unknowns, times these terms, add up to `value`. */
static inline void normal_add(normal_equations *self, const double *terms, double value,
                              double weight) {
    for (int row = 0; row < self->count; ++row) {
        for (int k = 0; k < self->count; ++k)
            self->matrix[row][k] += weight * terms[row] * terms[k];
        self->right[row] += weight * terms[row] * value;
    }
}

/* Leaves the solution in `right`. The matrix must be positive definite, as a ridge makes it. */
static inline void normal_solve(normal_equations *self) {
    for (int pivot = 0; pivot < self->count; ++pivot)
        for (int row = 0; row < self->count; ++row) {
            const double factor =
                row == pivot ? 0 : self->matrix[row][pivot] / self->matrix[pivot][pivot];
            for (int k = pivot; k < self->count; ++k)
                self->matrix[row][k] -= factor * self->matrix[pivot][k];
            self->right[row] -= factor * self->right[pivot];
        }
    for (int row = 0; row < self->count; ++row)
        self->right[row] /= self->matrix[row][row];
}
