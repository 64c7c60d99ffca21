/* The memory and the time that a plan takes. */
#include "core/tiled.h"
#include "io/stream.h"
#include "io/volume_file.h"
#include "pipeline/slab_plan.h"
#include "recon/fbp.h"
#include "recon/holdout.h"

/* Of the host's memory, for each card after the first. */
static const double CONTEXT_BYTES = 128 << 20;

/* The sums and the stack of a thread that computes; and cuFFT's batch, with its own work space. */
static const double THREAD_BYTES = 1 << 20, FILTER_BYTES = 72 << 20;

typedef struct lane_shape {
    astra_shape volume, sinogram;
    int64_t rays; /* in a pixel */
    bool on_card; /* the arrays are */
} lane_shape;

static lane_shape lane_shape_of(const problem *job, const slab_plan *plan, bool has_cards) {
    const int64_t across = max64(job->settings->supersampling, 1);
    return (lane_shape){{problem_room(job, plan->cuts.slices), job->box.grid.ny, job->box.grid.nx},
                        {plan->cuts.band_rows, job->geometry->views, job->geometry->columns},
                        job->box.is_stack ? across : across * across,
                        has_cards && plan->cuts.tile_bytes == 0};
}

static bool may_use_tensors(const problem *job) {
    return job->settings->precision == ASTRA_PRECISION_MIXED &&
           problem_options(job).total_slices * max64(job->riders.in_family, 1) >=
               FEWEST_TENSOR_SLICES;
}

static double staging_bytes(const problem *job, astra_shape shape, bool on_card) {
    return job->box.is_stack ? stack_staged_bytes(shape, on_card, may_use_tensors(job))
                             : staged_bytes(shape, on_card, on_card);
}

/* Whether the views are of the general kind, as far as the settings tell. */
static bool may_be_general(const problem *job) {
    const rig *stage = &job->source.rig;
    return !job->box.is_stack &&
           (rig_has_vectors(stage) || or_else(stage->setup->lamino_angle, 0) != 0 ||
            (rig_is_tilted(stage) && !job->source.turns_upright));
}

static astra_status weigh_fbp(const problem *job, lane_shape lane, double *bytes,
                              astra_error *error) {
    const astra_grid grid = box_slab(&job->box, job->box.slices);
    detector_window window;
    TRY(fbp_filtered_window(job->geometry, &grid, &window, error));
    const astra_shape wide = {lane.sinogram.slices, lane.sinogram.lines,
                              window.columns + job->riders.spread};
    const bool textured =
        lane.on_card && may_be_general(job) && job->settings->precision == ASTRA_PRECISION_MIXED;
    *bytes = array_bytes(wide) + lane.on_card * FILTER_BYTES +
             staging_bytes(job, wide, lane.on_card) * (1 + textured * TEXTURE_COPIES / PLANE_KINDS);
    return ASTRA_OK;
}

static double counted_bytes(array_counts counts, lane_shape lane) {
    return counts.volumes * array_bytes(lane.volume) +
           counts.sinograms * array_bytes(lane.sinogram);
}

/* In volumes. */
static int field_size(const problem *job) {
    return job->solver.algorithm == ASTRA_ALGORITHM_TV ? solver_prior_axes(&job->solver) : 0;
}

/* FBP's first guess is over before the solver is made. A trial has a copy of its views. */
static astra_status weigh_solver(const problem *job, lane_shape lane, double *bytes,
                                 astra_error *error) {
    const solver_method *method = solver_method_of(job->solver.algorithm);
    const astra_shape voxel_mask = side_volume_mask_shape(&job->side, lane.volume),
                      ray_mask = scan_mask_shape(job->source.from, lane.sinogram);
    const bool are_alike =
        job->box.is_stack && voxel_mask.slices <= 1 && ray_mask.slices <= 1 && !job->riders.spread;
    double guessing = 0;
    if (starts_from_fbp(job->settings))
        TRY(weigh_fbp(job, lane, &guessing, error));
    const double solving =
                     counted_bytes(method->work, lane) +
                     (field_size(job) + (job->solver.tolerance > 0)) * array_bytes(lane.volume) +
                     counted_bytes(method->sums, lane) /
                         (are_alike ? (double)lane.volume.slices : 1),
                 trial = (double)count_of(job->trial_rows) / (double)lane.sinogram.slices *
                         (1.25 * array_bytes(lane.sinogram) + array_bytes(ray_mask));
    *bytes = array_bytes(voxel_mask) + array_bytes(ray_mask) + trial + fmax(guessing, solving);
    return ASTRA_OK;
}

/* Each that is there at once has tables for all views. A subset of one view takes several times as
 * much as a view of many does. */
static int64_t count_operators(const problem *job) {
    const int64_t subsets = job->solver.subsets;
    return 1 + (subsets > 1) + 8 * subsets / job->geometry->views * (subsets > 1) +
           problem_chooses(job) + starts_from_fbp(job->settings) +
           (job->riders.at_once ? 2 + job->riders.holds_out : 0);
}

static astra_status weigh_operator(const problem *job, lane_shape lane, double *bytes,
                                   astra_error *error) {
    tile_terms terms = {0};
    const astra_operator_options options = problem_options(job);
    if (lane.on_card && !job->box.is_stack)
        TRY(tile_terms_of(job->geometry, &job->box.grid, &options, &terms, error));
    astra_shape rays = lane.sinogram;
    rays.lines *= lane.rays;
    const double volume = staging_bytes(job, lane.volume, lane.on_card);
    *bytes = (lane.rays > 1) * array_bytes(rays) + terms.uses_textures * TEXTURE_COPIES * volume +
             fmax(volume, staging_bytes(job, rays, lane.on_card));
    return ASTRA_OK;
}

/* Riders in a stack have a second set of arrays, and FBP's residual takes a projector. */
static astra_status weigh_riders(const problem *job, lane_shape lane, bool is_tiled, double *bytes,
                                 astra_error *error) {
    const slab_riders riders = job->riders;
    const bool is_stack = job->box.is_stack, is_fbp = problem_is_fbp(job);
    double projecting = 0, method = 0;
    lane.volume.slices *= riders.at_once;
    lane.sinogram.slices *= riders.at_once;
    lane.sinogram.columns += riders.spread;
    if (!is_tiled && (is_stack || is_fbp))
        TRY(weigh_operator(job, lane, &projecting, error));
    if (is_stack || (is_fbp && riders.holds_out))
        TRY((is_fbp ? weigh_fbp : weigh_solver)(job, lane, &method, error));
    const double rays = array_bytes(lane.sinogram),
                 mask = array_bytes(scan_mask_shape(job->source.from, lane.sinogram));
    *bytes = projecting + method + riders.holds_out * (1.25 * rays + mask) +
             is_stack * (array_bytes(lane.volume) + rays * (1 + 1 / (double)lane.sinogram.lines));
    return ASTRA_OK;
}

double io_thread_bytes(const problem *job, const budget *limits) {
    return SLOT_BYTES + fmax(scan_thread_bytes(job->source.from), (double)limits->output_bytes);
}

/* What is there from start to end, beside the lanes. */
static double lasting_bytes(const problem *job, const budget *limits, const slab_plan *plan) {
    const int cards = limits->cards->count;
    const int64_t views = job->geometry->views;
    return PROGRAM_BYTES + (cards ? CUDA_BYTES + (cards - 1) * CONTEXT_BYTES : 0) +
           (double)limits->unpacked_bytes + scan_lasting_bytes(job->source.from) +
           table_bytes(views, 0) + limits->threads * THREAD_BYTES +
           (double)problem_most_iterations(job) * (32 + 8 * plan->lanes);
}

astra_status slab_plan_weigh(const problem *job, const budget *limits, slab_plan *plan,
                             astra_error *error) {
    const int cards = limits->cards->count;
    const lane_shape lane = lane_shape_of(job, plan, cards > 0);
    const bool is_tiled = plan->cuts.tile_bytes > 0;
    double kernel = 0;
    if (!is_tiled)
        TRY((problem_is_fbp(job) ? weigh_fbp : weigh_operator)(job, lane, &kernel, error));
    double solving = 0;
    if (!problem_is_fbp(job))
        TRY(weigh_solver(job, lane, &solving, error));
    double riding = 0;
    if (job->riders.at_once)
        TRY(weigh_riders(job, lane, is_tiled, &riding, error));
    const feed_bytes feeding = feed_weigh(&job->source, lane.sinogram.slices, lane.on_card);
    /* A fan's plan has a gain for each ray, and FBP may have a weight for each. */
    const double tables = table_bytes(lane.sinogram.lines * lane.rays * count_operators(job),
                                      job->box.is_stack || problem_is_fbp(job) ||
                                              starts_from_fbp(job->settings)
                                          ? lane.sinogram.columns
                                          : 0),
                 working = array_bytes(lane.volume) + array_bytes(lane.sinogram) + kernel + tables +
                           solving + riding + feeding.device,
                 io = plan->io_threads * io_thread_bytes(job, limits),
                 host = (lane.on_card ? 0 : working + limits->threads * THREAD_BYTES) + 2 * tables +
                        feeding.host + io,
                 workers = is_tiled * cards * WORKERS_ON_DEVICE *
                           (tables + (double)plan->io_threads * SLOT_BYTES),
                 /* A slice is held for a range or a preview, beside a sample of the values. */
        slice = 1.25 * array_bytes((astra_shape){1, lane.volume.lines, lane.volume.columns}) +
                (8 << 20);
    plan->card_bytes =
        is_tiled ? (double)plan->cuts.tile_bytes
                 : lane.on_card * working * (double)ceil_div(plan->lanes, max64(cards, 1));
    plan->host_bytes =
        lasting_bytes(job, limits, plan) +
        fmax(survey_bytes(job->source.from) + io, plan->lanes * host + workers + slice);
    return ASTRA_OK;
}

/* Voxels times views a second, as docs/performance.md has them: on an H100, and on one core. */
static double update_rate(const problem *job, const budget *limits) {
    enum { STACK_MIXED, STACK_FP32, UPRIGHT, GENERAL };
    static const double GUPS[2][2][4] = {{{4.5, 4.5, 1, 0.04}, {7, 7, 1.5, 0.13}},
                                         {{5500, 1800, 680, 150}, {10000, 3500, 1850, 750}}};
    const int kind = job->box.is_stack ? (may_use_tensors(job) ? STACK_MIXED : STACK_FP32)
                                       : (may_be_general(job) ? GENERAL : UPRIGHT),
              cards = limits->cards->count;
    return 1e9 * GUPS[cards > 0][problem_is_fbp(job)][kind] * (cards ? cards : limits->threads);
}

/* In plain iterations. Subsets add a projection for the residual, and a pass over the volume each.
 */
static double pass_cost(const problem *job) {
    const int64_t subsets = job->solver.subsets;
    return subsets > 1 ? 1.5 + 150 * (double)subsets / (double)job->geometry->views : 1;
}

/* As many as would take as long as the runs that choose the automatic settings. */
static double trial_slices(const problem *job, int64_t group) {
    return (double)round_up(job->trial_slices.count, group) *
           (5 * job->chooses_regularization + 2 * job->chooses_iterations);
}

stage_seconds slab_plan_seconds(const problem *job, const budget *limits, const slab_plan *plan) {
    static const double DISK_RATE = 1e9, TILED_SLOWDOWN = 1.4, BAND_SECONDS = 0.015;
    const box *b = &job->box;
    const bool on_card = limits->cards->count > 0;
    /* A thinner slab costs as much as the fewest slices that a kernel takes at once. */
    const bool in_bricks = problem_is_fbp(job) && !may_be_general(job) &&
                           job->settings->precision == ASTRA_PRECISION_MIXED;
    const int64_t in_stack = may_use_tensors(job) ? 64 : 1, in_cone = in_bricks ? 128 : 64,
                  group = !on_card      ? 8
                          : b->is_stack ? in_stack
                                        : in_cone;
    const double area = (double)b->grid.nx * (double)b->grid.ny,
                 views = (double)job->geometry->views,
                 slices =
                     (double)(plan->slabs * round_up((plan->cuts.slices + 2 * problem_margin(job)) *
                                                         max64(job->riders.at_once, 1),
                                                     group)),
                 passes = fmax((double)job->settings->iterations, 1) * pass_cost(job) *
                          (double)lane_shape_of(job, plan, on_card).rays *
                          (plan->cuts.tile_bytes ? TILED_SLOWDOWN : 1),
                 rows = (double)(plan->slabs * plan->seen_rows * job->source.rig.up.bin);
    const int64_t bands = ceil_div(plan->seen_rows, plan->cuts.band_rows);
    const double retraced =
        bands > 1 ? 1 + (double)min64(group, plan->cuts.slices) / (double)plan->cuts.band_rows : 1;
    const frame_stack *frames = &job->source.from->file.stacks[STACK_VIEWS];
    return (stage_seconds){
        rows * (double)unpacked_bytes(frames, 1, count_of(job->source.rig.across.kept)) / DISK_RATE,
        passes * (slices + trial_slices(job, group)) * area * views / update_rate(job, limits) *
                retraced +
            (double)(plan->slabs * (bands - 1)) * BAND_SECONDS,
        (double)count_of(b->slices) * area * bytes_of_type(job->settings->output_type) / DISK_RATE};
}

/* An iterate is replaced only once the next is whole. */
double slab_plan_iterate_bytes(const problem *job, const slab_plan *plan) {
    if (problem_is_fbp(job))
        return 0;
    const lane_shape lane = lane_shape_of(job, plan, false);
    return 2 * plan->lanes *
           ((1 + field_size(job)) * array_bytes(lane.volume) +
            counted_bytes(solver_method_of(job->solver.algorithm)->state, lane));
}
