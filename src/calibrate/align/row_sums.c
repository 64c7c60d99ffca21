/* In a level parallel beam that sees all of the sample, a row's sum is its slice's mass in every
 * view. Over a half turn that is the best sign of a slow drift in rows, which a volume can nearly
 * absorb, and the ramp filter hides it. Only the sums' steps from row to row are matched, as a
 * change of the beam leaves those alone. */
#include "base/math/quick.h"
#include "calibrate/align/matching.h"

astra_status matcher_use_row_sums(view_matcher *self, double directions, astra_error *error) {
    static const double WEIGHT = 2; /* beside the ramp filter's; more would add noise */
    const binning bins = self->views->bins;
    self->row_sum_weight = WEIGHT / (directions * (double)bins.across.count);
    ALLOCATE(self->row_sum_steps, self->views->count * bins.up.count, error);
    return ASTRA_OK;
}

static double step_of_sums(const float *frame, int64_t row, int64_t columns) {
    double sum = 0;
    for (const float *at = frame + row * columns; at < frame + (row + 1) * columns; ++at)
        sum += at[0] - at[-columns];
    return sum;
}

void row_sums_measure(const view_matcher *self, int64_t index, const float *residual,
                      float *const slopes[MOTIONS]) {
    const int64_t rows = self->views->bins.up.count, columns = self->views->bins.across.count;
    const float *weights = self->row_weights + index * rows;
    for (int64_t row = 1; row < rows; ++row) {
        row_sum_step *step = &self->row_sum_steps[index * rows + row];
        step->weight = self->row_sum_weight * smaller(weights[row - 1], weights[row]);
        step->residual = step_of_sums(residual, row, columns);
        for (int m = 0; m < MOTIONS; ++m)
            step->slopes[m] = step_of_sums(slopes[m], row, columns);
    }
}

/* What all the views miss alike is the volume's own error in a slice's mass. */
void row_sums_add_pulls(view_matcher *self, bool with_curvature) {
    const int64_t rows = self->views->bins.up.count, count = self->views->count;
    for (int64_t row = 1; row < rows; ++row) {
        const row_sum_step *steps = self->row_sum_steps + row;
        double sum = 0, weights = 0;
        for (int64_t i = 0; i < count; ++i) {
            sum += steps[i * rows].weight * steps[i * rows].residual;
            weights += steps[i * rows].weight;
        }
        for (int64_t i = 0; i < count && weights > 0; ++i) {
            const row_sum_step *step = &steps[i * rows];
            for (int m = 0; m < MOTIONS; ++m) {
                const double slope = step->weight * step->slopes[m];
                self->matches[i].pull[m] += slope * (step->residual - sum / weights);
                for (int n = 0; n < MOTIONS && with_curvature; ++n)
                    self->matches[i].curvature[m][n] += slope * step->slopes[n];
            }
        }
    }
}
