#include "calibrate/artefacts/dense_parts.h"

#include "prep/working/metal_steps.h"

/* Times the level. Enamel and bone stay below it, and steel in aluminium lies above. */
static const double METAL_CONTRAST = 3;

/* The streaks of a very dense part pass the contrast too, but not a third of its own value. */
double dense_threshold(astra_shape shape, const float *slices, double level) {
    double mass = 0, energy = 0, peak = 0;
    for (int64_t i = 0; i < count_values(shape); ++i)
        if (slices[i] > METAL_CONTRAST * level && is_in_view(shape, i)) {
            mass += slices[i];
            energy += (double)slices[i] * slices[i];
            peak = fmax(peak, slices[i]);
        }
    return level > 0 && peak > 1.15 * METAL_CONTRAST * level
               ? fmax(METAL_CONTRAST * level, energy / mass / 3)
               : 0;
}

/* How much of `pattern` the slices lack, judged by the steps between near voxels; or 0 if that
 * explains little of them. Steps far larger than most are the sample's own. */
static double lack_of(const float *pattern, const float *slices, const slice_regions *regions) {
    enum { APART = 3 };
    static const double LEAST_CORRELATION = 0.45;
    double product = 0, of_pattern = 0, of_slices = 0;
    for (voxel_pair pair = {0}; regions_next_pair(regions, APART, &pair);) {
        const double own = slices[pair.to] - slices[pair.from],
                     expected = pattern[pair.to] - pattern[pair.from],
                     weight = 1 / (1 + pow(own / (0.2 * regions->level), 2));
        product += weight * own * expected;
        of_pattern += weight * expected * expected;
        of_slices += weight * own * own;
    }
    return -product > LEAST_CORRELATION * sqrt(of_pattern * of_slices) ? -product / of_pattern : 0;
}

typedef struct part_finder {
    trial_slices *trial;
    bool *is_near;
    float *shadow, *bridged; /* sinograms */
    float *mended, *pattern; /* slices */
    slice_regions clear;
} part_finder;

static void part_finder_release(part_finder *self) {
    free(self->is_near);
    free(self->shadow);
    free(self->bridged);
    free(self->mended);
    free(self->pattern);
    regions_release(&self->clear);
}

static astra_status bridge_shadows(part_finder *self, const float *slices, double threshold,
                                   astra_error *error) {
    const astra_shape rays = self->trial->rays, shape = self->trial->voxels;
    for (int64_t i = 0; i < count_values(shape); ++i)
        self->is_near[i] = slices[i] > threshold;
    TRY(marks_dilate(self->is_near, shape, 1, false, error));
    for (int64_t i = 0; i < count_values(shape); ++i)
        self->mended[i] = self->is_near[i] ? fabsf(slices[i]) : 0;
    TRY(trial_slices_project(self->trial, self->mended, self->shadow, error));
    const bridge_shadow_step step = {dense_span(self->bridged, rays),
                                     dense_span(self->shadow, rays)};
    for (int64_t line = 0; line < rays.slices * rays.lines; ++line)
        bridge_shadow_at(&step, 0, line / rays.lines, line % rays.lines);
    TRY(trial_slices_reconstruct(self->trial, self->bridged, self->mended, error));
    TRY(marks_dilate(self->is_near, shape, 2, false, error));
    return regions_find(&self->clear, shape, self->mended, self->is_near, error);
}

/* A hardened ray loses about its path through the parts times its whole attenuation. The slices of
 * that are where streaks would lie, and a sample that only has dense grains shows none of them. */
static astra_status measure_streaks(const part_finder *self, const float *slices, double *streaks,
                                    astra_error *error) {
    for (int64_t i = 0; i < count_values(self->trial->rays); ++i)
        self->shadow[i] *= self->trial->sinogram[i];
    TRY(trial_slices_reconstruct(self->trial, self->shadow, self->pattern, error));
    double sum = 0;
    for (int64_t i = 0; i < count_values(self->trial->voxels); ++i)
        sum += self->clear.is_even[i] ? pow(self->pattern[i], 2) : 0;
    if (self->clear.count > 0)
        *streaks = lack_of(self->pattern, slices, &self->clear) *
                   sqrt(sum / (double)self->clear.count) / self->clear.level;
    return ASTRA_OK;
}

astra_status dense_parts_bridge(double *streaks, trial_slices *trial, float *slices,
                                slice_regions *regions, astra_error *error) {
    const int64_t voxels = count_values(trial->voxels), rays = count_values(trial->rays);
    const double threshold = dense_threshold(trial->voxels, slices, regions->level);
    if (threshold == 0)
        return ASTRA_OK;
    SCOPED(part_finder_release) part_finder self = {trial};
    ALLOCATE(self.is_near, voxels, error);
    ALLOCATE(self.mended, voxels, error);
    ALLOCATE(self.pattern, voxels, error);
    ALLOCATE(self.shadow, rays, error);
    DUPLICATE(self.bridged, trial->sinogram, rays, error);
    TRY(bridge_shadows(&self, slices, threshold, error));
    TRY(measure_streaks(&self, slices, streaks, error));
    if (*streaks == 0)
        return ASTRA_OK;
    memcpy(trial->sinogram, self.bridged, sizeof *self.bridged * (size_t)rays);
    memcpy(slices, self.mended, sizeof *slices * (size_t)voxels);
    return regions_find(regions, trial->voxels, slices, self.is_near, error);
}
