/* The centre that gives the sharpest picture, for arcs whose ends say too little: those of an
 * interior scan, of a noisy one, and of one that stops short of a half turn.
 *
 * Over a half turn a wrong centre only turns the phase of the picture's spectrum. That keeps the
 * 2-norm of its gradient, noise and all, but spreads each edge, which raises the 1-norm. So the
 * centre is where their ratio is least. It is sought in ever finer bins, and at last in the middle
 * of the picture alone. How the picture's patches disagree gives the doubt. */
#include "base/math/quick.h"
#include "calibrate/center/turn.h"
#include "core/bytes.h"
#include "core/core.h"
#include "geometry/geometry.h"

#include <astra_c/fbp.h>

enum {
    COARSEST_PIXELS = 48, /* across a picture */
    MOST_PIXELS = 192,
    MOST_VIEWS = 256,
    MOST_ROWS = 4,
    AT_ONCE = 16, /* candidates, as the slices of a stack */
    MOST_CANDIDATES = 3 * AT_ONCE,
    OVERSAMPLING = 4,
    PATCHES_ACROSS = 8,
    PATCHES = PATCHES_ACROSS * PATCHES_ACROSS,
    FEWEST_COLUMNS = 32,
    FEWEST_VIEWS = 24
};

static const double SHORTEST_ARC = 90 * DEGREE;
static const double SEARCHED_SHARE = 0.3; /* of the detector, to each side of its middle */
static const double BLUR = 1.3;           /* a standard deviation, in bins */
static const double WIDEST_DOUBT = 5;     /* in columns; beyond it, centres of mass say more */
static const double REJECTED = 3.5;       /* standard deviations, by which a candidate is worse */

typedef struct estimate {
    double column, doubt;
} estimate;

/* A picture's gradient in each patch: the sum of its size, and of its square. */
typedef struct gradient_sums {
    double sizes[PATCHES], squares[PATCHES];
} gradient_sums;

/* The candidates in one size of bin. Lengths are in columns. */
typedef struct focus_level {
    const turn *scan;
    double bin, middle, step;
    int candidates;
    int64_t views, group; /* each of its views is the mean of that many */
    int64_t pixels;
    double angles[MOST_VIEWS], drifts[MOST_VIEWS];
    float *mean, *stripes, *lines; /* the last is [view][pixels * OVERSAMPLING] */
    astra_fbp *fbp;
    astra_array *sinogram, *pictures;
    gradient_sums *sums;
} focus_level;

static void focus_level_release(focus_level *self) {
    free(self->mean);
    free(self->stripes);
    free(self->lines);
    astra_fbp_destroy(self->fbp);
    astra_array_destroy(self->sinogram);
    astra_array_destroy(self->pictures);
    free(self->sums);
}

static int64_t views_in_half_turn(const turn *scan) {
    int64_t count = 0;
    while (count < scan->shape.lines && scan->views[count].angle < M_PI - 1e-5)
        ++count;
    return count;
}

/* A view's drift is how far it moves when the centre moves by one, less the part that would only
 * move the picture. So all the candidates' patches hold the same things. */
static void group_views(focus_level *self) {
    const int64_t all = views_in_half_turn(self->scan);
    self->group = ceil_div(all, min64(2 * self->pixels, MOST_VIEWS));
    self->views = all / self->group;
    const double halfway = self->scan->views[self->views * self->group - 1].angle / 2;
    double sum = 0, squares = 0;
    for (int64_t view = 0; view < self->views; ++view) {
        for (int64_t i = view * self->group; i < (view + 1) * self->group; ++i)
            self->angles[view] += (self->scan->views[i].angle - halfway) / (double)self->group;
        sum += cos(self->angles[view]);
        squares += pow(cos(self->angles[view]), 2);
    }
    for (int64_t view = 0; view < self->views; ++view)
        self->drifts[view] = 1 - sum / squares * cos(self->angles[view]);
}

static astra_status allocate(focus_level *self, astra_context *context, astra_error *error) {
    const int64_t columns = self->scan->shape.columns, pixels = self->pixels;
    ALLOCATE(self->mean, self->views * columns, error);
    ALLOCATE(self->stripes, 2 * columns, error);
    ALLOCATE(self->lines, self->views * pixels * OVERSAMPLING, error);
    ALLOCATE(self->sums, self->candidates, error);
    const astra_orbit orbit = {
        self->views, self->angles, AT_ONCE, pixels, 1, (double)(pixels - 1) / 2};
    OWNED(astra_geometry_destroy) astra_geometry *geometry = NULL;
    TRY(astra_geometry_create_orbit(&orbit, &geometry, error));
    TRY(astra_fbp_create(context, geometry, NULL, ASTRA_FILTER_RAMP, NULL, &self->fbp, error));
    TRY(astra_array_create(context, ASTRA_SINOGRAM, astra_geometry_shape(geometry), &self->sinogram,
                           error));
    return astra_array_create(context, ASTRA_VOLUME, (astra_shape){AT_ONCE, pixels, pixels},
                              &self->pictures, error);
}

static float blurred_at(const float *line, int64_t columns, double column, double sigma) {
    const int64_t first = max64((int64_t)ceil(column - 3 * sigma), 0),
                  last = min64((int64_t)(column + 3 * sigma), columns - 1);
    float sum = 0, weights = 0;
    for (int64_t c = first; c <= last; ++c) {
        const float u = (float)(((double)c - column) / (3 * sigma)), near = 1 - u * u,
                    weight = near * near * near; /* as good as a Gaussian, and ends at zero */
        sum += weight * line[c];
        weights += weight;
    }
    return sum / weights;
}

/* A ramp filter is blind to the straight line between a view's ends. Without that line, the view
 * has no step where it is cut off. */
static void smooth_views(focus_level *self, int64_t row) {
    const int64_t columns = self->scan->shape.columns, count = self->pixels * OVERSAMPLING;
    turn_stripes(self->scan, row, self->stripes);
#pragma omp parallel for num_threads(self->scan->means.threads)
    for (int64_t view = 0; view < self->views; ++view) {
        float *mean = memset(self->mean + view * columns, 0, sizeof(float) * (size_t)columns),
              *line = self->lines + view * count;
        for (int64_t i = view * self->group; i < (view + 1) * self->group; ++i)
            for (int64_t c = 0; c < columns; ++c)
                mean[c] += turn_line(self->scan, row, i)[c] - self->stripes[c];
        for (int64_t i = 0; i < count; ++i)
            line[i] = blurred_at(mean, columns,
                                 self->middle + ((double)i - (double)(count - 1) / 2) * self->bin /
                                                    OVERSAMPLING,
                                 BLUR * self->bin);
        const float first = line[0], slope = (line[count - 1] - first) / (float)(count - 1);
        for (int64_t i = 0; i < count; ++i)
            line[i] -= first + slope * (float)i;
    }
}

static double offset_of(const focus_level *self, double candidate) {
    return (candidate - (self->candidates - 1) / 2.0) * self->step;
}

static void shift_views(const focus_level *self, int first) {
    const int64_t count = self->pixels * OVERSAMPLING;
#pragma omp parallel for num_threads(self->scan->means.threads)
    for (int slice = 0; slice < AT_ONCE; ++slice)
        for (int64_t view = 0; view < self->views; ++view) {
            const double start =
                (offset_of(self, first + slice) * self->drifts[view] / self->bin + 0.5) *
                    OVERSAMPLING -
                0.5;
            const float *line = self->lines + view * count, share = (float)(start - floor(start));
            float *out = span_at(&self->sinogram->span, slice, view, 0);
            for (int64_t c = 0, at = (int64_t)floor(start); c < self->pixels;
                 ++c, at += OVERSAMPLING)
                out[c] =
                    at >= 0 && at + 1 < count ? line[at] + share * (line[at + 1] - line[at]) : 0;
        }
}

/* The picture fades out before the circle where the views are cut off. */
static void add_gradients(const span *pictures, int slice, gradient_sums *sums) {
    const int64_t pixels = pictures->columns;
    const float radius = (float)pixels / 2;
    for (int64_t y = 0; y + 1 < pixels; ++y) {
        const float *line = span_at(pictures, slice, y, 0),
                    *next = span_at(pictures, slice, y + 1, 0),
                    height = (float)(y + 1) / radius - 1;
        for (int64_t x = 0; x + 1 < pixels; ++x) {
            const float width = (float)(x + 1) / radius - 1,
                        weight = smaller(6 * (0.85F - width * width - height * height), 1),
                        rising = next[x + 1] - line[x], falling = next[x] - line[x + 1],
                        square = rising * rising + falling * falling;
            const int64_t patch =
                y * PATCHES_ACROSS / pixels * PATCHES_ACROSS + x * PATCHES_ACROSS / pixels;
            sums->sizes[patch] += larger(weight, 0) * sqrtf(square);
            sums->squares[patch] += larger(weight, 0) * square;
        }
    }
}

static astra_status score_candidates(focus_level *self, astra_error *error) {
    const int64_t all = self->scan->shape.slices, rows = min64(all, MOST_ROWS);
    for (int64_t i = 0; i < rows; ++i) {
        smooth_views(self, (2 * i + 1) * all / (2 * rows));
        for (int first = 0; first < self->candidates; first += AT_ONCE) {
            TRY(heartbeat_check(self->scan->means.beat, error));
            shift_views(self, first);
            TRY(astra_fbp_run(self->fbp, self->sinogram, self->pictures, NULL, NULL, error));
#pragma omp parallel for num_threads(self->scan->means.threads)
            for (int slice = 0; slice < AT_ONCE; ++slice)
                add_gradients(&self->pictures->span, slice, &self->sums[first + slice]);
        }
    }
    return ASTRA_OK;
}

/* The logarithm of the ratio of the two norms, and each patch's part in it. */
typedef struct blurriness {
    double value, parts[PATCHES];
} blurriness;

static blurriness blurriness_of(const gradient_sums *sums) {
    double sizes = 0, squares = 0;
    for (int patch = 0; patch < PATCHES; ++patch) {
        sizes += sums->sizes[patch];
        squares += sums->squares[patch];
    }
    blurriness found = {log(sizes) - log(squares) / 2};
    for (int patch = 0; patch < PATCHES; ++patch)
        found.parts[patch] = sums->sizes[patch] / sizes - sums->squares[patch] / squares / 2;
    return found;
}

/* The standard deviation of their difference. */
static double scatter_between(const blurriness *a, const blurriness *b) {
    double squares = 0;
    for (int patch = 0; patch < PATCHES; ++patch)
        squares += pow(a->parts[patch] - b->parts[patch], 2);
    return sqrt(squares);
}

/* A parabola's doubt holds only if the candidates beyond its own valley are rejected. */
static estimate sharpest(const focus_level *self) {
    blurriness all[MOST_CANDIDATES];
    int best = 0, farthest = 0;
    for (int i = 0; i < self->candidates; ++i) {
        all[i] = blurriness_of(&self->sums[i]);
        best = all[i].value < all[best].value ? i : best;
    }
    if (best == 0 || best == self->candidates - 1)
        return (estimate){NAN, INFINITY};
    for (int i = 0; i < self->candidates; ++i)
        if (!(all[i].value - all[best].value > REJECTED * scatter_between(&all[i], &all[best])))
            farthest = (int)max64(farthest, abs(i - best));
    const blurriness *before = &all[best - 1], *after = &all[best + 1];
    const double curvature = before->value - 2 * all[best].value + after->value,
                 summit = (before->value - after->value) / (2 * curvature),
                 scatter = scatter_between(before, after) / (2 * curvature);
    return (estimate){self->middle + offset_of(self, best + summit),
                      self->step * fmax(REJECTED * scatter, farthest > 1 ? farthest : 0.25)};
}

/* Gives a doubt of INFINITY where these bins settle nothing. */
static astra_status search_in_bins(const turn *scan, astra_context *context, double bin,
                                   estimate so_far, estimate *found, astra_error *error) {
    const double room =
        fmin(so_far.column + 0.5, (double)scan->shape.columns - 0.5 - so_far.column);
    SCOPED(focus_level_release) focus_level self = {scan, bin, so_far.column};
    self.candidates = AT_ONCE * (int)fmin(ceil((2 * so_far.doubt / bin + 4) / AT_ONCE),
                                          (double)MOST_CANDIDATES / AT_ONCE);
    self.step = fmax(2 * so_far.doubt / (self.candidates - 4), bin);
    self.pixels = min64((int64_t)(2 * room / bin), MOST_PIXELS);
    *found = (estimate){NAN, INFINITY};
    if (self.step > 4 * bin || self.pixels < FEWEST_COLUMNS / 2)
        return ASTRA_OK;
    group_views(&self);
    TRY(allocate(&self, context, error));
    TRY(score_candidates(&self, error));
    *found = sharpest(&self);
    return ASTRA_OK;
}

astra_status center_by_focus(const turn *scan, astra_center *center, astra_error *error) {
    const int64_t views = views_in_half_turn(scan), columns = scan->shape.columns;
    if (views < FEWEST_VIEWS || columns < FEWEST_COLUMNS ||
        scan->views[views - 1].angle < SHORTEST_ARC)
        return ASTRA_OK;
    OWNED(astra_context_destroy) astra_context *cpu = NULL;
    TRY(astra_context_create(
        &(astra_context_options){ASTRA_DEVICE_CPU, .threads = scan->means.threads}, &cpu, error));
    const double whole = SEARCHED_SHARE * (double)columns;
    estimate best = {(double)(columns - 1) / 2, whole};
    for (int halvings = (int)fmax(log2((double)columns / COARSEST_PIXELS), 0); halvings >= 0;
         --halvings) {
        estimate found;
        TRY(search_in_bins(scan, cpu, exp2(halvings), best, &found, error));
        best = found.doubt < fmin(best.doubt, whole / 2) ? found : best;
    }
    if (best.doubt <= fmin(WIDEST_DOUBT, whole / 2))
        *center = (astra_center){best.column, ASTRA_CENTER_FOCUS, center_confidence(best.doubt, 1)};
    return ASTRA_OK;
}

double focus_bytes(astra_shape shape) {
    const int64_t pixels = min64(shape.columns, MOST_PIXELS),
                  views = min64(shape.lines, MOST_VIEWS);
    return 4 * array_bytes((astra_shape){AT_ONCE, views, pixels}) +
           2 * array_bytes((astra_shape){AT_ONCE, pixels, pixels}) +
           array_bytes((astra_shape){1, views, shape.columns});
}
