/* The two-loop recursion on the variables that are free, with each trial projected into the bounds.
 * Scalars are doubles on the host, one for each problem, and all problems use one slot of the
 * history at a time. */
#include "recon/solver/lbfgs.h"

#include "base/heartbeat.h"
#include "core/core.h"
#include "core/team.h"
#include "recon/solver/lbfgs_steps.h"

#include <stdlib.h>

/* Of the decrease that the gradient promises, a trial must bring this share. */
static const double ENOUGH_DECREASE = 1e-4;

/* A problem stops once it is promised no more than this share of its energy. */
static const double LEAST_DECREASE = 1e-12;

typedef struct problem_state {
    double energy;
    double length;                                    /* of the next trial; 1 is the full step */
    double scale;                                     /* of the inverse Hessian */
    double inverse_curvatures[ASTRA_LONGEST_HISTORY]; /* 0 for a step that taught nothing */
    int64_t took_trial;
} problem_state;

typedef struct problem_scratch {
    double alphas[ASTRA_LONGEST_HISTORY], slope, curvature;
} problem_scratch;

struct astra_lbfgs {
    astra_lbfgs_options options;
    astra_energy_function *energy;
    void *user;
    astra_array *x, *gradient, *trial, *trial_gradient, *device_factors;
    astra_array *moves[ASTRA_LONGEST_HISTORY], *changes[ASTRA_LONGEST_HISTORY];
    struct {
        int64_t has_started, has_converged, steps;
    } course;
    int64_t count; /* of problems, and so of each of these */
    problem_state *problems;
    problem_scratch *scratch;
    double *trial_energies;
    float (*factors)[2];
    double *sums; /* with room for one for each slice */
};

astra_lbfgs_options astra_lbfgs_defaults(void) {
    return (astra_lbfgs_options){.history = LBFGS_HISTORY, .min = -INFINITY, .max = INFINITY};
}

static lbfgs_arrays arrays_of(const astra_lbfgs *self) {
    return (lbfgs_arrays){
        self->x->span,
        self->gradient->span,
        self->trial->span,
        self->trial_gradient->span,
        array_repeating(self->device_factors),
        {array_repeating(self->options.mask), self->options.min, self->options.max}};
}

/* The slot of the step that was taken `age` steps before the last. */
static int slot_of(const astra_lbfgs *self, int64_t age) {
    return (int)((self->course.steps + self->options.history - 1 - age) % self->options.history);
}

static void set_factors(astra_lbfgs *self, int64_t problem, double first, double second) {
    self->factors[problem][0] = (float)first;
    self->factors[problem][1] = (float)second;
}

/* Runs a step with the factors, and leaves each problem's sum in `sums`. */
static astra_status sum_step(astra_lbfgs *self, summed_step_kind kind, const void *arguments,
                             astra_error *error) {
    const astra_shape shape = astra_array_shape(self->x);
    device *dev = self->x->context->device;
    TRY(astra_array_upload(self->device_factors, self->factors[0], error));
    TRY(dev->backend->sum_step(dev, kind, arguments, shape, self->sums, error));
    for (int64_t slice = self->count; slice < shape.slices; ++slice)
        self->sums[0] += self->sums[slice];
    return team_sum(self->x->context, self->sums, 1, error);
}

static astra_status steer(astra_lbfgs *self, const astra_array *added, const astra_array *next,
                          bool preconditions, astra_error *error) {
    const steer_step step = {arrays_of(self), array_repeating(added), array_repeating(next),
                             array_repeating(preconditions ? self->options.preconditioner : NULL)};
    return sum_step(self, STEP_steer, &step, error);
}

/* With no curvature to go by, the first step is the one that would bring the energy to zero. */
static astra_status start(astra_lbfgs *self, const astra_progress *progress, astra_error *error) {
    TRY(array_process(ASTRA_OP_CLAMP_MIN_SCALAR, self->x, NULL, NULL, self->options.min, error));
    TRY(array_process(ASTRA_OP_CLAMP_MAX_SCALAR, self->x, NULL, NULL, self->options.max, error));
    TRY(self->energy(self->user, self->x, self->gradient, self->trial_energies, progress, error));
    TRY(steer(self, NULL, NULL, false, error));
    for (int64_t i = 0; i < self->count; ++i) {
        const double energy = self->trial_energies[i], squared = self->sums[i];
        REQUIRE(isfinite(energy) && isfinite(squared), error,
                "the energy or its gradient is not finite at the first guess");
        const double promised = energy != 0 ? fabs(energy) : sqrt(squared);
        self->problems[i] = (problem_state){energy, 1, squared > 0 ? promised / squared : 0};
        if (self->options.preconditioner)
            self->problems[i].scale = 1;
    }
    self->course.has_started = true;
    return ASTRA_OK;
}

/* Leaves the inverse Hessian times the free gradient in `trial`. */
static astra_status find_direction(astra_lbfgs *self, int64_t known, const astra_progress *progress,
                                   astra_error *error) {
    TRY(steer(self, NULL, self->moves[slot_of(self, 0)], known == 0, error));
    for (int64_t age = 0; age < known; ++age) {
        TRY(progress_report(progress, 0, error));
        const int slot = slot_of(self, age);
        const bool is_oldest = age + 1 == known;
        for (int64_t i = 0; i < self->count; ++i) {
            const problem_state *p = &self->problems[i];
            const double alpha = p->inverse_curvatures[slot] * self->sums[i],
                         scale = is_oldest ? p->scale : 1;
            self->scratch[i].alphas[slot] = alpha;
            set_factors(self, i, scale, -scale * alpha);
        }
        TRY(steer(self, self->changes[slot],
                  is_oldest ? self->changes[slot] : self->moves[slot_of(self, age + 1)], is_oldest,
                  error));
    }
    for (int64_t age = known - 1; age >= 0; --age) {
        TRY(progress_report(progress, 0, error));
        const int slot = slot_of(self, age);
        for (int64_t i = 0; i < self->count; ++i)
            set_factors(self, i, 1,
                        self->scratch[i].alphas[slot] -
                            self->problems[i].inverse_curvatures[slot] * self->sums[i]);
        TRY(steer(self, self->moves[slot], age > 0 ? self->changes[slot_of(self, age - 1)] : NULL,
                  false, error));
    }
    return ASTRA_OK;
}

/* Sets `moves` if any problem's trial promises something. */
static astra_status make_trial(astra_lbfgs *self, bool *moves, const astra_progress *progress,
                               astra_error *error) {
    const int64_t known = min64(self->course.steps, self->options.history);
    TRY(find_direction(self, known, progress, error));
    for (int64_t i = 0; i < self->count; ++i)
        set_factors(self, i, self->problems[i].length * (known ? 1 : self->problems[i].scale), 0);
    const trial_step step = arrays_of(self);
    TRY(sum_step(self, STEP_trial, &step, error));
    for (int64_t i = 0; i < self->count; ++i) {
        const bool is_nothing =
            fabs(self->sums[i]) <= LEAST_DECREASE * fabs(self->problems[i].energy);
        self->scratch[i].slope = is_nothing ? 0 : self->sums[i];
        self->problems[i].took_trial = false;
        *moves |= !is_nothing;
    }
    return ASTRA_OK;
}

static void judge_trial(astra_lbfgs *self, int64_t problem) {
    problem_state *p = &self->problems[problem];
    const double energy = self->trial_energies[problem], slope = self->scratch[problem].slope;
    const bool is_sound = slope != 0 && isfinite(energy) && isfinite(slope);
    p->took_trial = is_sound && energy < p->energy + ENOUGH_DECREASE * fmin(slope, 0);
    p->energy = p->took_trial ? energy : p->energy;
    /* One that has stopped stays so, however long the others go on. */
    p->length = slope == 0      ? 0
                : p->took_trial ? fmin(2 * p->length, 1)
                                : p->length / (is_sound ? 2 : 8);
    set_factors(self, problem, is_sound, (double)p->took_trial);
}

/* The squared norm of each problem's change in the gradient, weighted by the preconditioner. */
static astra_status measure_change(astra_lbfgs *self, const astra_array *change, double *norms,
                                   astra_error *error) {
    if (!self->options.preconditioner)
        return (self->options.per_slice ? astra_reduce_slices : astra_reduce)(
            ASTRA_REDUCE_NORM, change, NULL, norms, error);
    for (int64_t i = 0; i < self->count; ++i)
        set_factors(self, i, 0, 1);
    TRY(steer(self, change, change, true, error));
    for (int64_t i = 0; i < self->count; ++i)
        norms[i] = sqrt(self->sums[i]);
    return ASTRA_OK;
}

static astra_status learn(astra_lbfgs *self, astra_error *error) {
    const int slot = slot_of(self, -1);
    for (int64_t i = 0; i < self->count; ++i)
        judge_trial(self, i);
    const learn_step step = {arrays_of(self), self->moves[slot]->span, self->changes[slot]->span};
    TRY(sum_step(self, STEP_learn, &step, error));
    for (int64_t i = 0; i < self->count; ++i)
        self->scratch[i].curvature = self->sums[i];
    double *norms = self->trial_energies;
    TRY(measure_change(self, self->changes[slot], norms, error));
    for (int64_t i = 0; i < self->count; ++i) {
        problem_state *p = &self->problems[i];
        const double curvature = self->scratch[i].curvature;
        REQUIRE(isfinite(curvature), error, "the gradient is not finite, though the energy is");
        p->inverse_curvatures[slot] = curvature > 0 ? 1 / curvature : 0;
        if (curvature > 0 && norms[i] > 0)
            p->scale = curvature / norms[i] / norms[i];
        else if (p->took_trial) /* the energy bends down, so there is room for a longer step */
            p->scale *= 2;
    }
    ++self->course.steps;
    return ASTRA_OK;
}

astra_status astra_lbfgs_run(astra_lbfgs *lbfgs, int64_t iterations, const astra_progress *progress,
                             astra_error *error) {
    REQUIRE_GIVEN(lbfgs, error);
    REQUIRE(iterations >= 0, error, "cannot run %" PRId64 " iterations", iterations);
    heartbeat beat;
    progress = heartbeat_start(&beat, progress);
    if (!lbfgs->course.has_started)
        TRY(start(lbfgs, PROGRESS_BETWEEN(progress, 0, 0), error));
    for (int64_t i = 0; i < iterations && !lbfgs->course.has_converged; ++i) {
        const astra_progress *own = PROGRESS_OF_STEP(progress, i, iterations);
        TRY(progress_report(own, 0, error));
        bool moves = false;
        TRY(make_trial(lbfgs, &moves, own, error));
        lbfgs->course.has_converged = !moves;
        if (moves)
            TRY(lbfgs->energy(lbfgs->user, lbfgs->trial, lbfgs->trial_gradient,
                              lbfgs->trial_energies, own, error));
        TRY(learn(lbfgs, error));
    }
    return progress_finish(progress);
}

static astra_status lbfgs_init(astra_lbfgs *self, astra_error *error) {
    const astra_lbfgs_options *o = &self->options;
    const astra_array *x = self->x;
    const astra_shape shape = astra_array_shape(x);
    CHECK_ROOM(o, astra_lbfgs_options, error);
    REQUIRE(o->history >= 1 && o->history <= ASTRA_LONGEST_HISTORY, error,
            "the history is %d; it must be from 1 to %d", o->history, ASTRA_LONGEST_HISTORY);
    TRY(bounds_check(o->min, o->max, error));
    TRY(array_check_operand(o->mask, x, "the mask", error));
    TRY(array_check_operand(o->preconditioner, x, "the preconditioner", error));
    self->count = o->per_slice ? shape.slices : 1;
    ALLOCATE(self->problems, self->count, error);
    ALLOCATE(self->scratch, self->count, error);
    ALLOCATE(self->trial_energies, self->count, error);
    ALLOCATE(self->factors, self->count, error);
    ALLOCATE(self->sums, shape.slices, error);
    TRY(astra_array_create(x->context, x->kind, shape, &self->gradient, error));
    TRY(astra_array_create(x->context, x->kind, shape, &self->trial, error));
    TRY(astra_array_create(x->context, x->kind, shape, &self->trial_gradient, error));
    for (int slot = 0; slot < o->history; ++slot) {
        TRY(astra_array_create(x->context, x->kind, shape, &self->moves[slot], error));
        TRY(astra_array_create(x->context, x->kind, shape, &self->changes[slot], error));
    }
    return astra_array_create(x->context, x->kind, (astra_shape){self->count, 1, 2},
                              &self->device_factors, error);
}

astra_status astra_lbfgs_create(astra_array *x, astra_energy_function *energy, void *user,
                                const astra_lbfgs_options *options, astra_lbfgs **lbfgs,
                                astra_error *error) {
    REQUIRE_GIVEN(lbfgs, error);
    *lbfgs = NULL;
    REQUIRE_GIVEN(x, error);
    REQUIRE_GIVEN(energy, error);
    astra_lbfgs *made = NULL;
    ALLOCATE(made, 1, error);
    *made = (astra_lbfgs){options ? *options : astra_lbfgs_defaults(), energy, user, x};
    const astra_status status = lbfgs_init(made, error);
    if (status == ASTRA_OK)
        *lbfgs = made;
    else
        astra_lbfgs_destroy(made);
    return status;
}

void astra_lbfgs_destroy(astra_lbfgs *lbfgs) {
    if (!lbfgs)
        return;
    for (int slot = 0; slot < ASTRA_LONGEST_HISTORY; ++slot) {
        astra_array_destroy(lbfgs->moves[slot]);
        astra_array_destroy(lbfgs->changes[slot]);
    }
    astra_array_destroy(lbfgs->gradient);
    astra_array_destroy(lbfgs->trial);
    astra_array_destroy(lbfgs->trial_gradient);
    astra_array_destroy(lbfgs->device_factors);
    free(lbfgs->problems);
    free(lbfgs->scratch);
    free(lbfgs->trial_energies);
    free(lbfgs->factors);
    free(lbfgs->sums);
    free(lbfgs);
}

double astra_lbfgs_energy(const astra_lbfgs *lbfgs, int64_t problem) {
    return lbfgs->course.has_started && problem >= 0 && problem < lbfgs->count
               ? lbfgs->problems[problem].energy
               : NAN;
}

bool astra_lbfgs_has_converged(const astra_lbfgs *lbfgs) {
    return lbfgs->course.has_converged;
}

void lbfgs_list_state(astra_lbfgs *self, solver_state *state) {
    state_add_block(state, &self->course, 1, sizeof self->course);
    state_add_block(state, self->problems, self->count, sizeof *self->problems);
    state_add_array(state, self->gradient);
    for (int slot = 0; slot < self->options.history; ++slot) {
        state_add_array(state, self->moves[slot]);
        state_add_array(state, self->changes[slot]);
    }
}

bool lbfgs_took_trial(const astra_lbfgs *self, int64_t problem) {
    return self->problems[problem].took_trial;
}

const astra_array *lbfgs_last_move(const astra_lbfgs *self) {
    return self->moves[slot_of(self, 0)];
}
