#include "recon/methods/methods.h"

/* A default subset has at least this many views. */
enum { FEWEST_VIEWS_IN_SUBSET = 2 };

/* With more subsets than this, SART shortens its steps, or each would leave its own noise behind.
 */
static const float MOST_FULL_STEPS = 48;

static const astra_prior USUAL_PRIOR = ASTRA_PRIOR_HUBER;
static const double LIGHTEST_WEIGHT = 1e-12, HEAVIEST_WEIGHT = 1e12;

astra_solver_options astra_solver_defaults(astra_algorithm algorithm) {
    return (astra_solver_options){algorithm, .min = -INFINITY, .max = INFINITY};
}

const recon_method *method_of(astra_algorithm algorithm) {
#define ROW(id, names) [ASTRA_ALGORITHM_##id] = &id##_METHOD,
    static const recon_method *const METHODS[] = {FOR_EACH_METHOD(ROW)};
    return (unsigned)algorithm < COUNT_OF(METHODS) ? METHODS[algorithm] : NULL;
}

const prior_info *method_prior(const astra_solver_options *o) {
    const recon_method *method = method_of(o->algorithm);
    if (o->proximal || o->denoiser)
        return o->proximal ? &OWN_PROXIMAL_PRIOR : &OWN_DENOISER_PRIOR;
    if (method->features & TAKES_PRIOR && (o->prior || !method->prior))
        return prior_named(o->prior ? o->prior : USUAL_PRIOR);
    return method->prior ? method->prior : &NO_PRIOR;
}

bool method_takes_prior(const recon_method *method, const prior_info *prior) {
    return method->features & TAKES_PRIOR && prior_is_smooth(prior) == !method->prior;
}

static astra_status check_taken(const astra_solver_options *o, const recon_method *method,
                                astra_error *error) {
    const struct {
        bool is_given;
        method_feature feature;
        const char *name;
    } options[] = {{o->min > -INFINITY || o->max < INFINITY, TAKES_BOUNDS, "bounds"},
                   {o->relaxation != 0, TAKES_RELAXATION, "relaxation"},
                   {o->subsets > 1, TAKES_SUBSETS, "subsets"},
                   {o->regularization != 0, TAKES_REGULARIZATION, "regularization"},
                   {o->prior_dimensions != 0, TAKES_PRIOR_DIMENSIONS, "prior_dimensions"},
                   {o->photon_weights, TAKES_PHOTON_WEIGHTS, "photon_weights"},
                   {o->fit_offsets, TAKES_OFFSETS, "fit_offsets"},
                   {o->prior != 0, TAKES_PRIOR, "prior"},
                   {o->huber_delta != 0, TAKES_HUBER_DELTA, "huber_delta"},
                   {o->level_count != 0 || o->levels, TAKES_LEVELS, "levels"},
                   {o->time_regularization != 0, TAKES_TIME, "time_regularization"}};
    for (int i = 0; i < COUNT_OF(options); ++i)
        REQUIRE(!options[i].is_given || method->features & options[i].feature, error,
                "%s takes no %s", method->name, options[i].name);
    return ASTRA_OK;
}

static astra_status check_weight(double weight, astra_error *error) {
    REQUIRE(weight == 0 || (weight >= LIGHTEST_WEIGHT && weight <= HEAVIEST_WEIGHT), error,
            "the regularization is %g; it must be 0, or from %g to %g", weight, LIGHTEST_WEIGHT,
            HEAVIEST_WEIGHT);
    return ASTRA_OK;
}

/* Where each slice has a weight, `regularization` becomes the heaviest. */
static astra_status take_weights(astra_solver_options *o, int64_t slices, bool is_stack,
                                 astra_error *error) {
    if (!o->slice_regularizations)
        return ASTRA_OK;
    REQUIRE(is_stack && o->prior_dimensions != ASTRA_PRIOR_3D, error,
            "these slices are coupled, so they take one regularization for all");
    o->regularization = 0;
    for (int64_t i = 0; i < slices; ++i) {
        TRY(check_weight(o->slice_regularizations[i], error));
        o->regularization = fmax(o->regularization, o->slice_regularizations[i]);
    }
    return ASTRA_OK;
}

static astra_status check_prior(const astra_solver_options *o, const recon_method *method,
                                astra_error *error) {
    REQUIRE(o->prior == ASTRA_PRIOR_AUTO || prior_named(o->prior), error,
            "%d is not an astra_prior", (int)o->prior);
    REQUIRE(!!o->prior + !!o->proximal + !!o->denoiser <= 1, error,
            "give only one of a prior, a proximal map and a denoiser");
    const prior_info *prior = method_prior(o);
    REQUIRE(!(o->prior || o->proximal || o->denoiser) || method_takes_prior(method, prior), error,
            "%s takes no prior that is %s", method->name, prior->name);
    REQUIRE(!o->prior_mask || prior == &WEDGE_PRIOR, error,
            "only the wedge prior takes a prior_mask");
    return check_weight(o->time_regularization, error);
}

static astra_status check_levels(const astra_solver_options *o, astra_error *error) {
    REQUIRE((o->level_count == 0 && !o->levels) ||
                (o->level_count >= 2 && o->level_count <= ASTRA_MOST_LEVELS),
            error, "there must be from 2 to %d levels, and not %" PRId64, ASTRA_MOST_LEVELS,
            o->level_count);
    for (int64_t i = 1; o->levels && i < o->level_count; ++i)
        REQUIRE(isfinite((float)(o->levels[i] - o->levels[i - 1])) &&
                    o->levels[i] > o->levels[i - 1],
                error, "the levels must rise, but %g follows %g", o->levels[i], o->levels[i - 1]);
    return ASTRA_OK;
}

static astra_status check_values(const astra_solver_options *o, int64_t views, astra_error *error) {
    const recon_method *method = method_of(o->algorithm);
    REQUIRE(!method->is_multiplicative || o->max > 0, error,
            "the upper bound is %g, but %s's voxels are above 0", o->max, method->name);
    REQUIRE(o->relaxation >= 0 && o->relaxation < 2, error,
            "the relaxation is %g; it converges only above 0 and below 2", o->relaxation);
    REQUIRE(o->subsets >= 0 && o->subsets <= views, error,
            "there cannot be %" PRId64 " subsets of %" PRId64 " views; take from 1 to %" PRId64,
            o->subsets, views, views);
    REQUIRE(o->tolerance >= 0 && o->tolerance < 1, error,
            "the tolerance is %g; it must be 0 or more, and below 1", o->tolerance);
    TRY(check_weight(o->regularization, error));
    REQUIRE(o->view_width >= 0 && isfinite(o->view_width), error,
            "the view's width is %g; it must be above 0, or 0 for the detector's", o->view_width);
    REQUIRE(o->huber_delta >= 0 && isfinite(o->huber_delta), error,
            "Huber's delta is %g; it must be above 0", o->huber_delta);
    TRY(check_prior(o, method, error));
    TRY(check_levels(o, error));
    REQUIRE((unsigned)o->prior_dimensions <= ASTRA_PRIOR_3D, error,
            "%d is not an astra_prior_dimensions", (int)o->prior_dimensions);
    return bounds_check(o->min, o->max, error);
}

/* Each subset has offsets of its own, which would take too much from a few views. */
static const int64_t FEWEST_VIEWS_FOR_OFFSETS = 24;

astra_status solver_options_resolve(astra_solver_options *o, int64_t views, bool is_stack,
                                    astra_error *error) {
    const recon_method *method = method_of(o->algorithm);
    REQUIRE(method, error, "%d is not an iterative astra_algorithm", (int)o->algorithm);
    REQUIRE(method_iterates(method), error,
            "%s is not an iterative algorithm, and has calls of its own", method->name);
    TRY(check_taken(o, method, error));
    TRY(check_values(o, views, error));
    if (o->subsets == 0)
        o->subsets =
            max64(min64(method->usual_subsets, views / (o->fit_offsets ? FEWEST_VIEWS_FOR_OFFSETS
                                                                       : FEWEST_VIEWS_IN_SUBSET)),
                  1);
    if (o->relaxation == 0 && method->features & TAKES_RELAXATION)
        o->relaxation = fminf(1, MOST_FULL_STEPS / (float)o->subsets);
    if (o->prior == ASTRA_PRIOR_AUTO && method->features & TAKES_PRIOR && !method->prior)
        o->prior = USUAL_PRIOR;
    if (o->level_count == 0 && method->features & TAKES_LEVELS)
        o->level_count = 2;
    if (o->prior_dimensions == ASTRA_PRIOR_AS_OPERATOR && method->features & TAKES_PRIOR_DIMENSIONS)
        o->prior_dimensions = is_stack ? ASTRA_PRIOR_2D : ASTRA_PRIOR_3D;
    return ASTRA_OK;
}

astra_status solver_resolve_for(const astra_operator *op, const astra_array *sinogram,
                                const astra_array *volume, astra_solver_options *o,
                                astra_error *error) {
    CHECK_ROOM(o, astra_solver_options, error);
    TRY(operator_check_pair(op, volume, sinogram, error));
    TRY(array_check_operand(o->volume_mask, volume, "the volume mask", error));
    TRY(array_check_operand(o->sinogram_mask, sinogram, "the sinogram mask", error));
    TRY(array_check_operand(o->prior_mask, volume, "the prior's mask", error));
    REQUIRE(o->subsets <= 1 || !op->takes_no_subsets, error,
            "this operator cannot project some of its views; set its takes_subsets, or take one "
            "subset");
    if (op->takes_no_subsets && o->subsets == 0)
        o->subsets = 1;
    TRY(take_weights(o, volume->span.slices, astra_operator_is_stack(op), error));
    return solver_options_resolve(o, op->geometry->views, astra_operator_is_stack(op), error);
}

astra_status astra_solver_create(astra_operator *op, const astra_array *sinogram,
                                 astra_array *volume, const astra_solver_options *options,
                                 astra_solver **solver, astra_error *error) {
    REQUIRE_GIVEN(solver, error);
    *solver = NULL;
    REQUIRE_GIVEN(options, error);
    astra_solver_options resolved = *options;
    TRY(solver_resolve_for(op, sinogram, volume, &resolved, error));
    const astra_status status =
        solver_create((astra_solver){method_of(resolved.algorithm), method_prior(&resolved),
                                     solver_prior_axes(&resolved), resolved, op, op->context,
                                     .data = sinogram, .volume = volume},
                      solver, error);
    if (status != ASTRA_OK) {
        astra_solver_destroy(*solver);
        *solver = NULL;
    }
    return status;
}

int solver_prior_axes(const astra_solver_options *o) {
    return !prior_keeps_edges(method_prior(o)) || o->regularization == 0 ? 0
           : o->prior_dimensions == ASTRA_PRIOR_3D                       ? 3
                                                                         : 2;
}

int64_t solver_usual_iterations(const astra_solver_options *o) {
    const recon_method *method = method_of(o->algorithm);
    const double in_pass = (double)o->subsets * (o->relaxation > 0 ? fmax(o->relaxation, 0.01) : 1);
    return (int64_t)fmax(round((double)method->usual_steps / in_pass),
                         (double)method->usual_passes);
}

static double counted_bytes(array_counts counts, const method_load *load) {
    return counts.volumes * array_bytes(load->volume) +
           counts.sinograms * array_bytes(load->sinogram);
}

static double prior_bytes(const method_load *load) {
    return prior_count_volumes(method_prior(load->options), solver_prior_axes(load->options)) *
           array_bytes(load->volume);
}

static double alike_share(const method_load *load) {
    return load->has_alike_slices ? 1 / (double)load->volume.slices : 1;
}

double solver_sinogram_bytes(const method_load *load) {
    const recon_method *method = method_of(load->options->algorithm);
    astra_shape residual = load->sinogram;
    residual.lines = residual_lines(residual.lines, load->options->subsets);
    return array_bytes(residual) +
           (method->work.sinograms + method->sums.sinograms * alike_share(load)) *
               array_bytes(load->sinogram);
}

double solver_bytes(const method_load *load) {
    enum { SPARE_SLICES = 3 }; /* beside a slab of coupled ones */
    const recon_method *method = method_of(load->options->algorithm);
    astra_shape slab = load->volume;
    slab.slices = method->works_in_slabs *
                      (load->slab_slices ? min64(load->slab_slices, slab.slices) : slab.slices) +
                  (family_is_stack(load->task.family) ? 0 : SPARE_SLICES);
    return solver_sinogram_bytes(load) + prior_bytes(load) + array_bytes(slab) +
           (method->work.volumes + (load->options->tolerance > 0) +
            (load->options->time_regularization > 0) + method->sums.volumes * alike_share(load)) *
               array_bytes(load->volume);
}

double solver_iterate_bytes(const method_load *load) {
    return array_bytes(load->volume) + prior_bytes(load) +
           counted_bytes(method_of(load->options->algorithm)->state, load);
}

double solver_cost(const method_load *load) {
    return subsets_cost(load->options->subsets, load->geometry->views);
}
