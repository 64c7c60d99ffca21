/* What becomes of a volume's values on their way out: the mask, and the range of the integers. */
#include "base/math/quick.h"
#include "base/math/sort.h"
#include "output/output.h"

#include <float.h>
#include <stdlib.h>

enum { SAMPLES_IN_SLICE = 1 << 17, TAIL_SHARE = 10000 };

/* An automatic range reaches this much further at each end, for the slices that it did not see. */
static const double HEADROOM = 0.1;

static bool is_masked(const volume_spec *volume, int64_t y, int64_t x) {
    const double height = (double)volume->shape[1], width = (double)volume->shape[2],
                 radius = volume->mask_circle *
                          fmin(height * volume->voxel_size[1], width * volume->voxel_size[2]) / 2,
                 up = ((double)y - (height - 1) / 2) * volume->voxel_size[1],
                 across = ((double)x - (width - 1) / 2) * volume->voxel_size[2];
    return up * up + across * across > radius * radius;
}

bool output_lacks_range(const volume_output *self) {
    return is_scaled(self->volume.type) && isnan(self->volume.range[0]);
}

int64_t output_sample_room(const volume_output *self) {
    return MOST_SAMPLED_SLICES *
           min64(self->volume.shape[1] * self->volume.shape[2], SAMPLES_IN_SLICE);
}

astra_status output_make_sample_room(volume_output *self, astra_error *error) {
    if (!self->sample)
        ALLOCATE(self->sample, output_sample_room(self), error);
    return ASTRA_OK;
}

astra_status output_sample(volume_output *self, const astra_array *slice, astra_error *error) {
    const int64_t width = self->volume.shape[2], count = self->volume.shape[1] * width;
    TRY(output_make_sample_room(self, error));
    OWNED(free) float *values = NULL;
    ALLOCATE(values, count, error);
    TRY(astra_array_download(slice, values, error));
    for (int64_t i = 0; i < count; i += ceil_div(count, SAMPLES_IN_SLICE) | 1)
        self->sample[self->sampled++] =
            is_masked(&self->volume, i / width, i % width) ? 0 : values[i];
    return ASTRA_OK;
}

void output_resolve_range(volume_output *self) {
    sort_floats(self->sample, self->sampled);
    const int64_t tail = self->sampled / TAIL_SHARE;
    const double low = self->sample[tail], high = self->sample[self->sampled - 1 - tail],
                 spare = high > low ? HEADROOM * (high - low) : fmax(fabs(low), 1);
    const double *bounds = self->volume.bounds;
    double *range = self->volume.range;
    /* Nothing lies past a bound, but the mask's zeros may. */
    range[0] = high > low && bounds[0] <= low ? fmax(low - spare, bounds[0]) : low - spare;
    range[1] = high > low && bounds[1] >= high ? fmin(high + spare, bounds[1]) : high + spare;
}

value_extremes output_extremes(const volume_spec *volume, staging_piece piece) {
    const int64_t width = volume->shape[2], lines = count_of(piece.lines);
    float low = INFINITY, high = -INFINITY, solid_low = INFINITY, solid_high = -INFINITY;
    for (int64_t y = 0; y < max64(lines - 1, 1); ++y) {
        const float *a = piece.values + y * width, *b = lines > 1 ? a + width : a;
        const int64_t next = width > 1;
#pragma omp simd reduction(min : low, solid_low) reduction(max : high, solid_high)
        for (int64_t x = 0; x < width - next; ++x) {
            const float least = smaller(smaller(a[x], a[x + next]), smaller(b[x], b[x + next])),
                        most = larger(larger(a[x], a[x + next]), larger(b[x], b[x + next]));
            low = smaller(low, least);
            high = larger(high, most);
            solid_low = smaller(solid_low, most);
            solid_high = larger(solid_high, least);
        }
    }
    return (value_extremes){{low, high}, {solid_low, solid_high}};
}

/* A small feature's peak stands above its solid part, but a speck may stand anywhere. Sixteen bits
 * can spare four for one that stands far out of the noise. */
bool output_widen_range(volume_output *self, value_extremes found) {
    double *range = self->volume.range;
    const double middle = (range[0] + range[1]) / 2;
    const bool is_low = range[0] > found.solid[0], is_high = found.solid[1] > range[1];
    found.peaks[0] = fmax(found.peaks[0], -FLT_MAX);
    found.peaks[1] = fmin(found.peaks[1], FLT_MAX);
    if (is_low)
        range[0] = fmax(found.peaks[0], middle + 2 * (found.solid[0] - middle));
    if (is_high)
        range[1] = fmin(found.peaks[1], middle + 2 * (found.solid[1] - middle));
    const double width = range[1] - range[0];
    const bool has_speck =
        self->volume.type == ASTRA_OUTPUT_UINT16 && found.peaks[1] > range[1] + width / 2;
    if (has_speck)
        range[1] = fmin(found.peaks[1], range[0] + 16 * width);
    return is_low || is_high || has_speck;
}

void output_resolve_magnitudes(volume_output *self) {
    sort_floats(self->sample, self->sampled);
    const float *last = self->sample + self->sampled - 1;
    const double high =
        last[-self->sampled / TAIL_SHARE] > 0 ? last[-self->sampled / TAIL_SHARE] : *last;
    double *range = self->volume.range;
    range[0] = 0;
    range[1] = high > 0 ? fmin((1 + HEADROOM) * high, FLT_MAX) : 1;
}

void output_mask(const volume_spec *volume, staging_piece piece) {
    for (int64_t y = piece.lines.first; y < piece.lines.end; ++y)
        for (int64_t x = 0; x < volume->shape[2]; ++x, ++piece.values)
            *piece.values = is_masked(volume, y, x) ? 0 : *piece.values;
}

void output_narrow(const volume_spec *volume, float *values, int64_t count, int64_t beyond[2]) {
    enum { STRETCH = 1024 };
    const value_scale scale = scale_of(volume);
    unsigned char *out = (unsigned char *)values;
    for (int64_t first = 0; first < count; first += STRETCH) {
        const int length = (int)min64(STRETCH, count - first);
        uint16_t words[STRETCH];
        int too_low = 0, too_high = 0;
        for (int i = 0; i < length; ++i) {
            const double level = (values[first + i] - scale.offset) / scale.factor + 0.5;
            too_low += level < 0;
            too_high += level >= scale.top + 1;
            words[i] = (uint16_t)(level > 0 ? (level < scale.top ? level : scale.top) : 0);
        }
        beyond[0] += too_low;
        beyond[1] += too_high;
        if (volume->type == ASTRA_OUTPUT_UINT16)
            memcpy(out + 2 * first, words, sizeof *words * (size_t)length);
        else
            for (int i = 0; i < length; ++i)
                out[first + i] = (unsigned char)words[i];
    }
}

/* A stated range often starts at zero, to cut off the air's noise, so only its top counts. An
 * automatic one cuts off only specks and streaks. */
void output_tell_saturation(const volume_output *self, const value_tally *sums) {
    const volume_spec *volume = &self->volume;
    const double *range = volume->range;
    const double share = (double)sums->too_high / (double)volume->shape[0] /
                         (double)volume->shape[1] / (double)volume->shape[2];
    if (!self->is_range_automatic &&
        (share > 10.0 / TAIL_SHARE || sums->extremes.solid[1] > range[1]))
        WARN(self->observer,
             "%.3g%% of the voxels lie above the range, %.4g to %.4g, and are saturated; widen "
             "--output-range, or leave it out",
             100 * share, range[0], range[1]);
    else if (sums->too_low + sums->too_high > 0)
        NOTE(self->observer, "%" PRId64 " voxels lie beyond the range, and are saturated",
             sums->too_low + sums->too_high);
}
