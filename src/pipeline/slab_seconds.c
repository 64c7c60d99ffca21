/* The time that a plan takes, roughly. */
#include "io/stream.h"
#include "pipeline/slab_plan.h"
#include "recon/fbp.h"

/* The kinds of kernel that differ in speed. */
typedef enum kernel_class { TENSOR, GROUPED_FP32, SINGLE_FP32, UPRIGHT, GENERAL } kernel_class;

static kernel_class kernel_class_of(const problem *job, int64_t slices_at_once) {
    if (!job->box.is_stack)
        return problem_may_be_general(job) ? GENERAL : UPRIGHT;
    if (problem_may_use_tensors(job))
        return TENSOR;
    return slices_at_once >= FEWEST_GROUPED_FP32_SLICES ? GROUPED_FP32 : SINGLE_FP32;
}

/* A thinner slab costs as much as this many slices. */
static int64_t slices_in_a_group(const problem *job, kernel_class kernel, bool on_card) {
    if (!on_card)
        return 8;
    const bool in_bricks = kernel == UPRIGHT && problem_is_fbp(job) &&
                           job->settings->precision == ASTRA_PRECISION_MIXED;
    return in_bricks ? 128 : kernel == SINGLE_FP32 ? 1 : 64;
}

/* Voxels times views a second, as docs/performance.md has them: on one core, and on an H100. */
static double update_rate(const problem *job, kernel_class kernel, const budget *limits) {
    static const double GUPS[2][2][GENERAL + 1] = {
        {{4.5, 4.5, 4.5, 1, 0.04}, {7, 7, 7, 1.5, 0.13}},
        {{5500, 1800, 750, 680, 150}, {10000, 3500, 1100, 1850, 750}}};
    const int cards = limits->cards->count;
    return 1e9 * GUPS[cards > 0][problem_is_fbp(job)][kernel] * (cards ? cards : limits->threads);
}

/* In plain iterations. Subsets add a projection for the residual, and a pass over the volume each.
 */
static double pass_cost(const problem *job) {
    if (problem_is_fbp(job))
        return job->box.is_stack ? 1 : fbp_count_layers(job->geometry, &job->box.grid);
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
    const int64_t at_once =
        (plan->cuts.slices + 2 * problem_margin(job)) * max64(job->riders.at_once, 1);
    const kernel_class kernel = kernel_class_of(job, at_once);
    const int64_t group = slices_in_a_group(job, kernel, on_card);
    const double area = (double)b->grid.nx * (double)b->grid.ny,
                 views = (double)job->geometry->views,
                 slices = (double)(plan->slabs * round_up(at_once, group)),
                 passes = fmax((double)job->settings->iterations, 1) * pass_cost(job) *
                          (double)problem_rays_in_a_pixel(job) *
                          (plan->cuts.tile_bytes ? TILED_SLOWDOWN : 1),
                 rows = (double)(plan->slabs * plan->seen_rows * job->source.rig.up.bin);
    const int64_t bands = ceil_div(plan->seen_rows, plan->cuts.band_rows);
    const double retraced =
        bands > 1 ? 1 + (double)min64(group, plan->cuts.slices) / (double)plan->cuts.band_rows : 1;
    const frame_stack *frames = &job->source.from->file.stacks[STACK_VIEWS];
    return (stage_seconds){
        rows * (double)unpacked_bytes(frames, 1, count_of(job->source.rig.across.kept)) / DISK_RATE,
        passes * (slices + trial_slices(job, group)) * area * views /
                update_rate(job, kernel, limits) * retraced +
            (double)(plan->slabs * (bands - 1)) * BAND_SECONDS,
        (double)count_of(b->slices) * (double)(job->asked.grid.nx * job->asked.grid.ny) *
            bytes_of_type(job->settings->output_type) / DISK_RATE};
}
