/* Masking, Sobel's gradient, and Gaussian smoothing. */
#include "analysis/stages.h"
#include "analysis/steps/filter_steps.h"

astra_status copy_masked(workspace *work, span mask, float **copy) {
    RESERVE(work, *copy, work->voxels);
    WORK(work, masked, work->shape, {work->input->span, mask, dense_span(*copy, work->shape), NAN});
    return ASTRA_OK;
}

astra_status sobel(workspace *work, span in, span out, bool per_slice) {
    device *dev = work->input->context->device;
    return dev->backend->sobel(dev, in, out, per_slice || in.slices == 1, work->error);
}

astra_status astra_sobel(const astra_array *in, astra_array *out, bool per_slice,
                         const astra_progress *progress, astra_error *error) {
    workspace work;
    TRY(workspace_open(&work, in, progress, error));
    const astra_status status = workspace_check_output(&work, "the output", out, NULL);
    return workspace_close(&work, status ? status : sobel(&work, in->span, out->span, per_slice));
}

enum { SIGMAS_KEPT = 4, MOST_WEIGHTS = SIGMAS_KEPT * WIDEST_SIGMA + 1 };

typedef struct gaussian {
    int radius;
    float weights[MOST_WEIGHTS];
} gaussian;

static gaussian gaussian_of(double sigma, int64_t size) {
    gaussian bell = {size > 1 ? (int)(SIGMAS_KEPT * sigma + 0.5) : 0, {1}};
    double sum = 1;
    for (int k = 1; k <= bell.radius; ++k)
        sum += 2 * exp(-0.5 * k * k / sigma / sigma);
    for (int k = 0; k <= bell.radius && bell.radius > 0; ++k)
        bell.weights[k] = (float)(exp(-0.5 * k * k / sigma / sigma) / sum);
    return bell;
}

double smoothing_gain(astra_shape shape, const double sigma[3]) {
    const int64_t sizes[] = {SHAPE_VALUES(shape)};
    double variance = 1;
    for (int axis = 0; axis < 3; ++axis) {
        const gaussian bell = gaussian_of(sigma[axis], sizes[axis]);
        double squares = 0;
        for (int k = 0; k <= bell.radius; ++k)
            squares += (k ? 2.0 : 1.0) * bell.weights[k] * bell.weights[k];
        variance *= fmax(squares, 1 / (double)sizes[axis]);
    }
    return sqrt(variance);
}

astra_status smooth(workspace *work, span in, span out, const double sigma[3]) {
    const int64_t sizes[] = {SHAPE_VALUES(work->shape)};
    float *spare = NULL, *weights = NULL;
    RESERVE(work, spare, work->voxels);
    RESERVE(work, weights, MOST_WEIGHTS);
    const span turns[] = {in, out, dense_span(spare, work->shape), out};
    for (int axis = 0; axis < 3; ++axis) {
        const gaussian bell = gaussian_of(sigma[axis], sizes[axis]);
        TRY(workspace_copy(work, weights, bell.weights, sizeof bell.weights));
        WORK(work, blur, work->shape, {turns[axis], turns[axis + 1], axis, bell.radius, weights});
    }
    DROP(work, weights);
    DROP(work, spare);
    return ASTRA_OK;
}

astra_status astra_smooth(const astra_array *in, astra_array *out, const double sigma[3],
                          const astra_progress *progress, astra_error *error) {
    REQUIRE_GIVEN(sigma, error);
    for (int axis = 0; axis < 3; ++axis)
        REQUIRE(sigma[axis] >= 0 && sigma[axis] <= WIDEST_SIGMA, error,
                "a sigma is %g; it must be from 0 to %d voxels", sigma[axis], WIDEST_SIGMA);
    workspace work;
    TRY(workspace_open(&work, in, progress, error));
    const astra_status status = workspace_check_output(&work, "the output", out, NULL);
    return workspace_close(&work, status ? status : smooth(&work, in->span, out->span, sigma));
}
