#include "calibrate/align/trial.h"

#include "base/math/sort.h"
#include "core/bytes.h"

#include <float.h>

/* The share of the first iteration's best step that the later ones take. */
static const double STEP_SHARE = 0.8;

/* A view whose cost is over this many times the median counts for less. */
static const double OUTLYING_COST = 16;

static astra_status make_operator(astra_context *context, const trial_geometry *geometry,
                                  const astra_grid *grid, astra_operator **op,
                                  astra_array **sinogram, astra_error *error) {
    astra_operator_options options = same_on_every_cpu();
    if (!geometry->geometry->divergent && grid_is_stack(geometry->geometry, grid)) {
        SCOPED(plan_release) projection_plan plan = {0};
        TRY(plan_init(&plan, geometry->geometry, grid, MODEL_JOSEPH, error));
        const kernel_task task =
            kernel_task_of(ASTRA_DEVICE_CPU, 0, &plan, &(astra_operator_options){0});
        options.projector = projector_choose(&task);
    }
    TRY(astra_operator_create(context, geometry->geometry, grid, &options, op, error));
    return astra_array_create(context, ASTRA_SINOGRAM, astra_operator_shape(*op, ASTRA_SINOGRAM),
                              sinogram, error);
}

astra_status trial_plan(trial *made, const trial_views *views, scan_pose *pose, int threads,
                        astra_error *error) {
    *made = (trial){views, .step = 1};
    return matcher_plan(&made->matcher, &views->binned, pose, views->width, threads, error);
}

astra_status trial_allocate(trial *self, astra_context *context, astra_error *error) {
    const trial_views *views = self->views;
    view_matcher *matcher = &self->matcher;
    TRY(matcher_allocate(matcher, views->directions, error));
    TRY(make_operator(context, &matcher->geometry, &matcher->geometry.grid, &self->op,
                      &self->sinogram, error));
    astra_array **const volumes[] = {&self->volume, &self->next, &self->last};
    for (int i = 0; i < COUNT_OF(volumes); ++i)
        TRY(astra_array_create(context, ASTRA_VOLUME, astra_operator_shape(self->op, ASTRA_VOLUME),
                               volumes[i], error));
    ALLOCATE(self->sorted_costs, views->binned.count, error);
    matcher_measure_views(matcher);
    for (int64_t i = 0; i < views->binned.count; ++i) {
        matcher->matches[i].weight = !views->is_held_out[i];
        self->mean_signal += sum_of_bands(matcher->matches[i].signal) / (double)views->binned.count;
    }
    return ASTRA_OK;
}

void trial_release(trial *self) {
    matcher_release(&self->matcher);
    astra_array_destroy(self->sinogram);
    astra_array_destroy(self->volume);
    astra_array_destroy(self->next);
    astra_array_destroy(self->last);
    astra_operator_destroy(self->op);
    free(self->sorted_costs);
    *self = (trial){0};
}

static double weighted_cost(const trial *self) {
    double sum = 0;
    for (int64_t i = 0; i < self->views->binned.count; ++i)
        sum += self->matcher.matches[i].weight * self->matcher.matches[i].descended_cost;
    return sum;
}

double trial_scaled_cost(const trial *self, int64_t index) {
    const view_match *match = &self->matcher.matches[index];
    const double signal = sum_of_bands(match->signal);
    return signal > self->mean_signal ? match->cost * self->mean_signal / signal : match->cost;
}

double trial_trust(const trial *self, int64_t index) {
    const double cost = trial_scaled_cost(self, index), limit = self->outlying_cost;
    return cost > limit && limit > 0 ? limit / cost : 1;
}

/* So that a view which does not belong pulls neither the volume nor the axis. */
static void weigh_views(trial *self) {
    const int64_t count = self->views->binned.count;
    view_match *matches = self->matcher.matches;
    for (int64_t i = 0; i < count; ++i)
        self->sorted_costs[i] = (float)trial_scaled_cost(self, i);
    sort_floats(self->sorted_costs, count);
    self->outlying_cost = OUTLYING_COST * self->sorted_costs[count / 2];
    for (int64_t i = 0; i < count; ++i)
        matches[i].weight =
            self->views->is_held_out[i] && !self->takes_all ? 0 : trial_trust(self, i);
}

/* Leaves `next` in `last`, and in `volume` the point beyond it that the momentum reaches. Both are
 * zero outside the inscribed cylinder. */
static void extrapolate(const trial *self, float momentum) {
    const span volume = self->volume->span;
    const double radius = (double)volume.columns / 2;
#pragma omp parallel for collapse(2) num_threads(self->matcher.threads)
    for (int64_t z = 0; z < volume.slices; ++z)
        for (int64_t y = 0; y < volume.lines; ++y) {
            const int64_t first =
                (int64_t)(radius - sqrt(pow(radius, 2) - pow((double)y + 0.5 - radius, 2)));
            const float *next = span_at(&self->next->span, z, y, 0);
            float *last = span_at(&self->last->span, z, y, 0), *ahead = span_at(&volume, z, y, 0);
            for (int64_t x = first; x < volume.columns - first; ++x) {
                ahead[x] = next[x] + momentum * (next[x] - last[x]);
                last[x] = next[x];
            }
        }
}

/* In the middle of a slice, which all the views see. */
static float usual_step(const span *volume, int64_t z) {
    const int64_t first = volume->columns / 4, end = volume->columns - first - 1;
    double sum = 0;
    for (int64_t y = first; y < end; ++y) {
        const float *line = span_at(volume, z, y, 0);
        for (int64_t x = first; x < end; ++x)
            sum += fabsf(line[x + 1] - line[x]);
    }
    return (float)(sum / pow((double)max64(end - first, 1), 2));
}

/* A step down the total variation of each slice of `next`, which smooths all but its edges.
 * Without it, a blurred volume would explain any slow drift of a wide sample as well as a sharp
 * one. It takes the lines of `volume` for what flows along x and along y, and leaves them zero. */
static void favour_edges(const trial *self) {
    static const float DIFFUSION = 0.1F;
    const span next = self->next->span;
    const int64_t last = next.columns - 1;
#pragma omp parallel for num_threads(self->matcher.threads)
    for (int64_t z = 0; z < next.slices; ++z) {
        const float usual = usual_step(&next, z) + FLT_MIN;
        float *flows = span_at(&self->volume->span, z, 0, 0),
              *rises = span_at(&self->volume->span, z, 1, 0),
              *from_below = span_at(&self->volume->span, z, 2, 0);
        memset(from_below, 0, sizeof(float) * (size_t)next.columns);
        for (int64_t y = 0; y < last; ++y) {
            float *line = span_at(&next, z, y, 0);
            const float *above = span_at(&next, z, y + 1, 0);
            flows[0] = 0;
#pragma omp simd
            for (int64_t x = 0; x < last; ++x) {
                const float across = line[x + 1] - line[x], up = above[x] - line[x],
                            share =
                                DIFFUSION * (usual / (usual + sqrtf(across * across + up * up)));
                flows[x + 1] = share * across;
                rises[x] = share * up;
            }
#pragma omp simd
            for (int64_t x = 0; x < last; ++x) {
                line[x] += flows[x + 1] - flows[x] + rises[x] - from_below[x];
                from_below[x] = rises[x];
            }
        }
        for (int y = 0; y < 3; ++y)
            memset(span_at(&self->volume->span, z, y, 0), 0, sizeof(float) * (size_t)next.columns);
    }
}

static astra_status descend(trial *self, astra_error *error) {
    const astra_store store = {(float)-self->step, self->views->is_signed ? -INFINITY : 0, INFINITY,
                               .addend = self->volume};
    TRY(astra_operator_adjoint(self->op, self->sinogram, self->next, &store, NULL, error));
    if (self->iterations > 1 && self->next->span.lines > 2)
        favour_edges(self);
    const float k = (float)self->momentum_steps++;
    extrapolate(self, k / (k + 3));
    return astra_operator_forward(self->op, self->volume, self->sinogram, NULL, NULL, error);
}

/* The first iterate is nearly FBP's. Its best scale, from a parabola, is also the best step. */
static astra_status start(trial *self, astra_error *error) {
    const span sinogram = self->sinogram->span;
    matcher_measure_costs(&self->matcher, sinogram);
    const double at_zero = weighted_cost(self);
    TRY(descend(self, error));
    double norm = 0;
    TRY(astra_reduce(ASTRA_REDUCE_NORM, self->volume, NULL, &norm, error));
    OWNED(astra_array_destroy) astra_array *gradient = NULL;
    TRY(astra_array_create(self->op->context, ASTRA_SINOGRAM, span_shape(sinogram), &gradient,
                           error));
    TRY(astra_array_copy(gradient, self->sinogram, error));
    matcher_measure_costs(&self->matcher, gradient->span);
    const double curvature = weighted_cost(self) - at_zero + 2 * norm * norm,
                 scale = curvature > 0 ? norm * norm / curvature : 1;
    self->step = STEP_SHARE * scale;
    self->cost = at_zero;
    astra_array *const scaled[] = {self->volume, self->last, self->sinogram};
    for (int i = 0; i < COUNT_OF(scaled); ++i)
        TRY(array_process(ASTRA_OP_MULTIPLY_SCALAR, scaled[i], NULL, NULL, (float)scale, error));
    return ASTRA_OK;
}

static bool is_power_of_two(int n) {
    return (n & (n - 1)) == 0;
}

static astra_status improve_volume(trial *self, astra_error *error) {
    TRY(heartbeat_check(self->op->context->device->beat, error));
    return (self->iterations++ ? descend : start)(self, error);
}

static void measure_costs(trial *self) {
    matcher_measure_costs(&self->matcher, self->sinogram->span);
    if (weighted_cost(self) > 1.1 * self->cost) { /* the step is too long for some pattern */
        self->step *= 0.6;
        self->momentum_steps = 0;
    }
    weigh_views(self);
    self->cost = weighted_cost(self);
}

astra_status trial_iterate(trial *self, int count, freedom allowed, astra_error *error) {
    enum { STILL_ITERATIONS = 2 }; /* until the volume is worth matching */
    for (int i = 0; i < count; ++i) {
        TRY(improve_volume(self, error));
        if (allowed && self->iterations > STILL_ITERATIONS) {
            matcher_measure_pulls(&self->matcher, self->sinogram->span,
                                  is_power_of_two(self->iterations - STILL_ITERATIONS));
            self->motion = matcher_step(&self->matcher, allowed);
        }
        measure_costs(self);
    }
    return ASTRA_OK;
}

astra_status trial_solve(trial *self, int count, astra_error *error) {
    TRY(trial_iterate(self, count - 1, 0, error));
    TRY(improve_volume(self, error));
    matcher_measure_pulls(&self->matcher, self->sinogram->span, true);
    measure_costs(self);
    return ASTRA_OK;
}

astra_status trial_match_others(trial *self, const binned_views *others, freedom allowed,
                                astra_error *error) {
    enum { MOST_STEPS = 16 };
    static const double SETTLED = 0.001;
    const view_matcher *own = &self->matcher;
    /* The volume stands about the centre that the trial began with. */
    scan_pose begun = *own->pose;
    begun.orbit.center = own->geometry.center;
    SCOPED(matcher_release) view_matcher matcher = {0};
    TRY(matcher_plan(&matcher, others, &begun, self->views->width, own->threads, error));
    matcher.pose = own->pose;
    TRY(matcher_allocate(&matcher, self->views->directions, error));
    if (own->row_sum_steps)
        TRY(matcher_use_row_sums(&matcher, self->views->directions, error));
    OWNED(astra_operator_destroy) astra_operator *op = NULL;
    OWNED(astra_array_destroy) astra_array *sinogram = NULL;
    TRY(make_operator(self->op->context, &matcher.geometry, &own->geometry.grid, &op, &sinogram,
                      error));
    TRY(astra_operator_forward(op, self->last, sinogram, NULL, NULL, error));
    double motion = INFINITY;
    for (int step = 0; step < MOST_STEPS && motion > SETTLED; ++step) {
        TRY(heartbeat_check(op->context->device->beat, error));
        matcher_measure_pulls(&matcher, sinogram->span, step == 0);
        motion = matcher_step(&matcher, allowed & FREE_SHIFTS);
    }
    return ASTRA_OK;
}

/* The operator keeps padded copies of both kinds of array, and other views may be matched
 * meanwhile, half as many at a time. */
static double trial_bytes_of(binning bins, int64_t views, astra_shape volume, int threads) {
    const astra_shape sinogram = {round_up(bins.up.count, 16), views, bins.across.count};
    volume.slices = round_up(volume.slices, 16);
    return 4.5 * array_bytes(volume) + 6.5 * array_bytes(sinogram) +
           1.5 * (table_bytes(views, bins.across.count) + matcher_bytes(bins, views, threads));
}

double trial_bytes(const trial *self) {
    const binned_views *binned = &self->views->binned;
    const astra_grid *grid = &self->matcher.geometry.grid;
    return trial_bytes_of(
        binned->bins, binned->count,
        (astra_shape){grid->nz ? grid->nz : binned->bins.up.count, grid->ny, grid->nx},
        self->matcher.threads);
}

double trial_size_bytes(trial_size size, astra_shape scan, double width, int threads) {
    const binning bins = trial_bins(size, INT32_MAX, scan.columns, (astra_range){0, scan.slices});
    const int64_t across = (int64_t)(fmax(width, WIDE_SAMPLE) * (double)bins.across.count) + 2;
    return trial_bytes_of(bins, min64(scan.lines, size.views + MOST_HELD_OUT + 1),
                          (astra_shape){3 * bins.up.count / 2, across, across}, threads);
}
