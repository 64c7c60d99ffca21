/* Segmentation: smooth, then either threshold, clean and perhaps split, or flood the gradient.
 *
 * Smoothing would pull Otsu's threshold toward the larger class, and swell small objects. So
 * the threshold is then moved to where its two classes fit the unsmoothed values best. */
#include "analysis/stages.h"
#include "analysis/steps/filter_steps.h"
#include "analysis/steps/forest_steps.h"

/* Automatic smoothing goes through these until the margin is wide enough. */
static const double SIGMAS[] = {0, 0.5, 0.7, 1, 1.4, 2, 2.8, 4};

/* A reconstruction's noise is uneven, so it leaves some specks unless the margin is this wide. */
static const double SPECKLESS_DEVIATIONS = 12;

/* A basin leaks through the weakest spot of its edges, and those may be far fainter than the one
 * between the two classes. So a gradient needs more smoothing, at some loss of separation. */
static const double DEVIATIONS_FOR_GRADIENT = 48, LOSS_FOR_GRADIENT = 0.05;

/* A digital ball's distances ripple by less than this, in voxels. */
static const double SPLIT_DEPTH = 0.7;

/* A basin of the gradient must be deeper than its noise, which is about its median, and than the
 * ripples along its edges. In an image, noise has fewer ways round, and so makes deeper basins. */
static const double DEPTH_IN_MEDIANS = 1, DEPTH_IN_IMAGE_MEDIANS = 1.5, DEPTH_IN_HIGHEST = 0.02;

astra_object_options astra_object_defaults(void) {
    return (astra_object_options){ASTRA_AUTO, NAN, .min_size = ASTRA_AUTO, .min_depth = ASTRA_AUTO};
}

typedef struct search {
    workspace work;
    astra_object_report found;
    span mask;
    const astra_labels *markers;
    uint32_t *labels;
    voxel_sides sides;
    float *kept, *field; /* the values with NaN outside the mask, and smoothed; where they are */
    extremes range;      /* of the first */
    histogram counts;
    parting parts;
} search;

static span unsmoothed(const search *self) {
    return self->kept ? dense_span(self->kept, self->work.shape) : self->work.input->span;
}

static span values_of(const search *self) {
    return self->field ? dense_span(self->field, self->work.shape) : unsmoothed(self);
}

typedef struct sigmas {
    double along[3];
} sigmas;

static sigmas sigmas_of(const search *self, double sigma) {
    const double *side = self->sides.relative;
    return (sigmas){{sigma / side[0], sigma / side[1], sigma / side[2]}};
}

static double contrast_of(const search *self) {
    const double left =
        self->found.noise *
        smoothing_gain(self->work.shape, sigmas_of(self, self->found.options.smooth).along);
    return left > 0 ? self->parts.margin / left : INFINITY;
}

/* Smooths, and sees how the threshold then parts the values. */
static astra_status try_sigma(search *self, double sigma, double given_threshold) {
    workspace *work = &self->work;
    astra_object_options *o = &self->found.options;
    o->smooth = sigma;
    DROP(work, self->field);
    if (sigma > 0) {
        RESERVE(work, self->field, work->voxels);
        TRY(smooth(work, unsmoothed(self), values_of(self), sigmas_of(self, sigma).along));
        TRY(histogram_of(work, values_of(self), &self->counts));
    } else {
        TRY(histogram_between(work, values_of(self), self->range.low, self->range.high,
                              &self->counts));
    }
    TRY(drop_outliers(work, values_of(self), given_threshold, &self->counts));
    o->threshold = isnan(given_threshold) ? histogram_otsu(&self->counts) : given_threshold;
    self->parts = histogram_part(&self->counts, o->threshold);
    return ASTRA_OK;
}

/* Fine structure zigzags as noise does. But it does not widen the classes, and smoothing it brings
 * them closer together. */
static astra_status choose_sigma(search *self, double threshold) {
    const bool gradient = self->found.options.gradient;
    if (self->parts.separation >= CLEAR_SEPARATION)
        self->found.noise = fmin(self->found.noise, self->parts.spread / self->parts.separation);
    double best = self->parts.separation;
    for (int next = 1; next < COUNT_OF(SIGMAS) && self->parts.margin > 0 &&
                       contrast_of(self) < (gradient ? DEVIATIONS_FOR_GRADIENT : ENOUGH_DEVIATIONS);
         ++next) {
        TRY(try_sigma(self, SIGMAS[next], threshold));
        if (best >= CLEAR_SEPARATION &&
            self->parts.separation < best - (gradient ? LOSS_FOR_GRADIENT : 0))
            return try_sigma(self, SIGMAS[next - 1], threshold);
        best = fmax(best, self->parts.separation);
    }
    return ASTRA_OK;
}

/* Otsu's method cuts through the noise if the objects are very few, or if there are none. They then
 * show as values that stand far out of it, even for the volume's corners, which are smoothed less.
 */
static astra_status look_beyond_noise(search *self) {
    static const double FAR_OUT = 12;
    astra_object_options *o = &self->found.options;
    const double chosen = o->smooth;
    for (int i = 0; i < COUNT_OF(SIGMAS); ++i) {
        TRY(try_sigma(self, SIGMAS[i], NAN));
        const double usual = histogram_median(&self->counts),
                     far = o->invert ? self->counts.low : self->counts.high;
        if (i > 0 && fabs(far - usual) > FAR_OUT * histogram_deviation(&self->counts)) {
            o->threshold = (usual + far) / 2;
            self->parts = histogram_part(&self->counts, o->threshold);
            return ASTRA_OK;
        }
    }
    TRY(try_sigma(self, chosen, NAN));
    const double spare = self->range.high - self->range.low;
    o->threshold = o->invert ? self->range.low - spare : self->range.high + spare;
    self->parts.upper_share = o->invert;
    return ASTRA_OK;
}

static astra_status resolve_smoothing(search *self) {
    astra_object_report *found = &self->found;
    astra_object_options *o = &found->options;
    const bool is_automatic = o->smooth == ASTRA_AUTO;
    const double threshold = o->gradient ? NAN : o->threshold;
    TRY(estimate_noise(&self->work, unsmoothed(self), &found->noise));
    TRY(try_sigma(self, is_automatic ? 0 : o->smooth, threshold));
    if (is_automatic)
        TRY(choose_sigma(self, threshold));
    const bool places_cut = is_automatic && !o->gradient && isnan(threshold);
    if (places_cut && self->parts.margin > 0 && contrast_of(self) < DEVIATIONS_OF_NOISE)
        TRY(look_beyond_noise(self));
    found->separation = self->parts.separation;
    found->share_above = self->parts.upper_share;
    found->contrast = contrast_of(self);
    if (places_cut && o->smooth > 0) {
        TRY(fit_outline(&self->work, unsmoothed(self), values_of(self), &self->counts, self->range,
                        &o->threshold));
        found->share_above = o->threshold < self->counts.low
                                 ? 1
                                 : histogram_part(&self->counts, o->threshold).upper_share;
    }
    const bool has_specks =
        o->smooth > 0 || (is_automatic && found->contrast < SPECKLESS_DEVIATIONS);
    if (o->min_size == ASTRA_AUTO && !o->gradient)
        o->min_size = !has_specks ? 1 : self->work.shape.slices > 1 ? 27 : 9;
    return ASTRA_OK;
}

static astra_status drop_specks(search *self, int64_t *dropped) {
    int64_t *count = &self->found.count;
    const int64_t all = *count;
    if (self->found.options.min_size > 1)
        TRY(drop_small(&self->work, self->labels, self->found.options.min_size, count));
    *dropped += all - *count;
    return ASTRA_OK;
}

static astra_status label_large(search *self, bool faces_only, int64_t *dropped) {
    TRY(label_connected(&self->work, self->labels, faces_only, &self->found.count));
    return drop_specks(self, dropped);
}

/* Holes are filled by dropping the background's own small parts. Where the foreground passes
 * through a corner, the background cannot. */
static astra_status label_foreground(search *self) {
    workspace *work = &self->work;
    const astra_object_options *o = &self->found.options;
    const bool faces_only = o->connectivity == ASTRA_CONNECTIVITY_FACES, fills = o->min_size > 1;
    WORK(work, plant, work->shape, {values_of(self), o->threshold, o->invert, fills, self->labels});
    if (fills) {
        TRY(label_large(self, !faces_only, &self->found.filled));
        WORK(work, plant_gaps, work->shape, {work->shape, self->mask, self->labels});
    }
    return label_large(self, faces_only, &self->found.dropped);
}

static astra_status flood_field(search *self, double usual_depth) {
    astra_object_options *o = &self->found.options;
    if (o->min_depth == ASTRA_AUTO && !self->markers)
        o->min_depth = usual_depth;
    TRY(workspace_report(&self->work, 0.6));
    return flood(&self->work, self->field, self->markers, o->min_depth, self->labels,
                 &self->found.count);
}

static astra_status split(search *self) {
    workspace *work = &self->work;
    DROP(work, self->kept);
    if (!self->field)
        RESERVE(work, self->field, work->voxels);
    const span field = values_of(self);
    WORK(work, inside, work->shape, {.labels = self->labels, .out = field});
    TRY(spread_distances(work, &self->sides, self->field, self->labels));
    WORK(work, distance, work->shape, {field, field, -1, NAN});
    TRY(flood_field(self, SPLIT_DEPTH));
    return self->markers ? ASTRA_OK : drop_specks(self, &self->found.dropped);
}

static astra_status flood_gradient(search *self) {
    workspace *work = &self->work;
    float *gradient = NULL;
    RESERVE(work, gradient, work->voxels);
    TRY(sobel(work, values_of(self), dense_span(gradient, work->shape), false));
    DROP(work, self->kept);
    DROP(work, self->field);
    self->field = gradient;
    self->found.options.threshold = NAN;
    const span field = values_of(self);
    TRY(histogram_of(work, field, &self->counts));
    TRY(drop_outliers(work, field, NAN, &self->counts));
    /* Beside what is masked there is no gradient. Those voxels are flooded last. */
    WORK(work, masked, work->shape, {field, self->mask, field, INFINITY});
    const double medians = work->shape.slices > 1 ? DEPTH_IN_MEDIANS : DEPTH_IN_IMAGE_MEDIANS;
    return flood_field(self, fmax(medians * histogram_median(&self->counts),
                                  DEPTH_IN_HIGHEST * self->counts.high));
}

static astra_status find(search *self, const astra_array *mask, const double spacing[3],
                         astra_labels *labels) {
    TRY(check_labelling(&self->work, labels, self->markers, mask, &self->mask));
    TRY(workspace_sides(&self->work, spacing, &self->sides));
    TRY(check_finite(&self->work, self->mask, &self->range));
    if (mask)
        TRY(copy_masked(&self->work, self->mask, &self->kept));
    TRY(resolve_smoothing(self));
    TRY(workspace_report(&self->work, 0.3));
    if (self->found.options.gradient)
        return flood_gradient(self);
    TRY(label_foreground(self));
    return self->found.options.split ? split(self) : ASTRA_OK;
}

/* Smoothing takes two copies, and a mask one. A watershed takes three, once those are gone. The
 * rest is for the bits and the counts of the roots. */
double objects_bytes(astra_shape shape, const astra_object_options *o, bool has_mask) {
    const int copies = o->split || o->gradient ? 3 : 1 + (o->smooth != 0) + has_mask;
    return (double)voxels_in(shape) * (copies * (double)sizeof(float) + 0.5);
}

astra_status object_options_check(const astra_object_options *o, bool has_markers,
                                  astra_error *error) {
    CHECK_ROOM(o, astra_object_options, error);
    TRY(connectivity_check(o->connectivity, error));
    REQUIRE(o->smooth == ASTRA_AUTO || (o->smooth >= 0 && o->smooth <= WIDEST_SIGMA), error,
            "--smooth is %g; it must be auto, or from 0 to %d voxels", o->smooth, WIDEST_SIGMA);
    REQUIRE(o->min_size == ASTRA_AUTO || o->min_size >= 1, error,
            "--min-size is %" PRId64 "; it must be auto, or 1 or more", o->min_size);
    REQUIRE(o->min_depth == ASTRA_AUTO || o->min_depth >= 0, error,
            "--min-depth is %g; it must be auto, or 0 or more", o->min_depth);
    REQUIRE(!(o->split && o->gradient), error,
            "--split and --gradient are two kinds of watershed; give one");
    REQUIRE(!has_markers || o->split || o->gradient, error,
            "--markers are for a watershed; add --split or --gradient");
    REQUIRE(!has_markers || o->min_depth <= 0, error,
            "--markers say which objects there are, so leave out --min-depth");
    return ASTRA_OK;
}

astra_status astra_find_objects(const astra_array *volume, const astra_array *mask,
                                const astra_labels *markers, const double spacing[3],
                                const astra_object_options *options, astra_labels *labels,
                                astra_object_report *report, const astra_progress *progress,
                                astra_error *error) {
    search self = {.found.options = options ? *options : astra_object_defaults(),
                   .markers = markers,
                   .labels = words_of(labels)};
    TRY(object_options_check(&self.found.options, markers != NULL, error));
    TRY(workspace_open(&self.work, volume, progress, error));
    TRY(workspace_close(&self.work, find(&self, mask, spacing, labels)));
    if (report)
        *report = self.found;
    return ASTRA_OK;
}
