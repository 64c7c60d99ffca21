#include "calibrate/artefacts/regions.h"

#include "backend/order.h"
#include "base/math/sort.h"

/* Medians are taken of about this many values. */
enum { MOST_SORTED = 2048 };

/* As shares of the level. Hardening alone seldom makes a slope of 3% a voxel. */
static const double FAINTEST_MATTER = 0.4, STEEPEST_SLOPE = 0.04;

bool is_in_view(astra_shape shape, int64_t voxel) {
    const double radius = (double)shape.columns / 2,
                 x = (double)(voxel % shape.columns) + 0.5 - radius,
                 y = (double)(voxel / shape.columns % shape.lines) + 0.5 - radius;
    return x * x + y * y < (radius - 1.5) * (radius - 1.5);
}

static float signed_root(float value) {
    return copysignf(sqrtf(fabsf(value)), value);
}

/* A median in which a voxel counts by its root: air then counts for nothing, as its noise cancels,
 * and a few screws do not outweigh the plastic about them. */
double level_of_matter(astra_shape shape, const float *slices) {
    const int64_t count = count_values(shape);
    float sorted[4 * MOST_SORTED];
    int64_t taken = 0;
    double total = 0;
    for (int64_t k = 0; k < COUNT_OF(sorted); ++k) {
        const int64_t i = (int64_t)(fmod((double)k * M_SQRT2, 1) * (double)count);
        if (is_in_view(shape, i))
            total += signed_root(sorted[taken++] = slices[i]);
    }
    sort_floats(sorted, taken);
    for (double denser = 0; total > 0 && taken-- > 0;)
        if ((denser += signed_root(sorted[taken])) >= total / 2)
            return sorted[taken];
    return 0;
}

static float slope_at(astra_shape shape, const float *slices, int64_t i) {
    const float x = slices[i + 1] - slices[i - 1],
                y = slices[i + shape.columns] - slices[i - shape.columns];
    return sqrtf(x * x + y * y) / 2;
}

static double usual_slope(const slice_regions *self, const float *slices) {
    const int64_t count = count_values(self->shape);
    float sorted[MOST_SORTED] = {0};
    int64_t taken = 0;
    for (int64_t i = 0; i < count; i += ceil_div(count, MOST_SORTED) | 1)
        if (is_in_view(self->shape, i) && slices[i] > FAINTEST_MATTER * self->level)
            sorted[taken++] = slope_at(self->shape, slices, i);
    sort_floats(sorted, taken);
    return sorted[taken / 4];
}

astra_status regions_find(slice_regions *made, astra_shape shape, const float *slices,
                          const bool *left_out, astra_error *error) {
    const int64_t count = count_values(shape);
    regions_release(made);
    *made = (slice_regions){shape, level_of_matter(shape, slices)};
    ALLOCATE(made->is_even, count, error);
    if (!(made->level > 0))
        return ASTRA_OK;
    const double steepest = fmax(STEEPEST_SLOPE * made->level, 6 * usual_slope(made, slices));
    bool *is_edge = made->is_even;
    for (int64_t i = 0; i < count; ++i)
        is_edge[i] = !is_in_view(shape, i) || slices[i] < FAINTEST_MATTER * made->level ||
                     slope_at(shape, slices, i) > steepest || (left_out && left_out[i]);
    TRY(marks_dilate(is_edge, shape, 1, false, error));
    for (int64_t i = 0; i < count; ++i)
        made->count += made->is_even[i] = !is_edge[i];
    return ASTRA_OK;
}

void regions_release(slice_regions *self) {
    free(self->is_even);
    *self = (slice_regions){0};
}

astra_status marks_dilate(bool *marks, astra_shape shape, int reach, bool across_slices,
                          astra_error *error) {
    const int64_t count = count_values(shape);
    OWNED(free) bool *before = NULL;
    ALLOCATE(before, count, error);
    const int64_t sides[3] = {shape.columns, shape.lines, shape.slices};
    for (int64_t axis = 0, stride = 1; axis < 2 + across_slices; stride *= sides[axis++]) {
        memcpy(before, marks, (size_t)count * sizeof *marks);
        for (int64_t i = 0; i < count; ++i)
            for (int64_t k = -reach; before[i] && k <= reach; ++k) {
                const int64_t at = i / stride % sides[axis];
                marks[i + (clamped(at + k, sides[axis]) - at) * stride] = true;
            }
    }
    return ASTRA_OK;
}

/* The rim of the view is never even, so no run of even voxels leaves its line or its slice. */
static void smooth_along(const slice_regions *self, int64_t stride, const float *in, float *out) {
    enum { REACH = 3 };
    for (int64_t i = 0; i < count_values(self->shape); ++i) {
        float sum = in[i];
        int64_t k = 1;
        for (; k <= REACH && self->is_even[i] && self->is_even[i - k * stride] &&
               self->is_even[i + k * stride];
             ++k)
            sum += in[i - k * stride] + in[i + k * stride];
        out[i] = sum / (float)(2 * k - 1);
    }
}

void regions_smooth(const slice_regions *self, float *slices, float *work) {
    smooth_along(self, 1, slices, work);
    smooth_along(self, self->shape.columns, work, slices);
}

/* Every other voxel of every other line will do, as the slices are smooth. */
bool regions_next_pair(const slice_regions *self, int64_t apart, voxel_pair *pair) {
    const int64_t side = self->shape.columns, half = side / 2;
    while (pair->visited < 2 * self->shape.slices * half * half) {
        const int64_t is_along_y = pair->visited % 2, place = pair->visited++ / 2,
                      x = 2 * (place % half), y = 2 * (place / half % half);
        pair->from = (place / half / half * side + y) * side + x;
        pair->to = pair->from + apart * (is_along_y ? side : 1);
        if ((is_along_y ? y : x) + apart < side && self->is_even[pair->from] &&
            self->is_even[pair->to])
            return true;
    }
    return false;
}

double regions_usual_step(const slice_regions *self, const float *slices, int64_t apart) {
    const int64_t stride = ceil_div(self->count, MOST_SORTED) | 1;
    float sorted[MOST_SORTED] = {0};
    int64_t seen = 0, taken = 0;
    for (voxel_pair pair = {0}; taken < MOST_SORTED && regions_next_pair(self, apart, &pair);)
        if (seen++ % stride == 0)
            sorted[taken++] = fabsf(slices[pair.to] - slices[pair.from]);
    sort_floats(sorted, taken);
    return sorted[taken / 2];
}

int64_t regions_long_way(const slice_regions *self) {
    return max64(llround(sqrt((double)self->count / (double)self->shape.slices) / 4), 2);
}
