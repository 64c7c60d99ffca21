/* The time that a plan takes, roughly, and its summary. */
#include "plan/plan.h"

#include <math.h>

static const double DISK_RATE = 1e9;

/* As many slices as would take as long as the runs that choose the automatic settings. */
static double trial_slices(const recon_problem *problem, const slab_plan *plan, int64_t group) {
    const int64_t weights = ceil_div(5, plan_trial_copies(problem, plan));
    return (double)round_up(problem->trial_slices.count, group) *
               (double)(weights * problem->chooses_regularization +
                        INT64_C(2) * problem->chooses_iterations) /
               (problem->method->features & TAKES_LEVELS ? 10 : 1) +
           (double)round_up(problem->trial_slices.count, group) * problem_fits_levels(problem) / 3;
}

/* An iteration reads and writes about all that lies there. */
double plan_scratch_seconds(const recon_problem *problem, const slab_plan *plan) {
    return (double)problem->solver.iterations * 2 * plan->scratch_bytes / DISK_RATE;
}

/* Each subset of a tiled solver has the host go through the volume several times. */
static double moving_seconds(const recon_problem *problem, const slab_plan *plan,
                             const method_load *load) {
    static const double VOLUME_RATE = 4e9;
    const int64_t subsets = plan->cuts.tile_bytes ? problem->solver.options.subsets : 0;
    return (double)(problem->solver.iterations * subsets) * array_bytes(load->volume) /
               VOLUME_RATE +
           plan_scratch_seconds(problem, plan);
}

stage_seconds plan_seconds(const recon_problem *problem, const slab_plan *plan) {
    static const double TILED_SLOWDOWN = 1.4, BAND_SECONDS = 0.015;
    const plan_budget *budget = &plan->budget;
    const method_load load = plan_load(problem, plan);
    const int64_t at_once = (plan->cuts.slices + 2 * problem_margin(problem)) *
                            max64(budget->variants.at_once, 1),
                  bands = ceil_div(plan->seen_rows, plan->cuts.band_rows);
    const kernel_speed speed = kernel_choose(&load.task)->speed(&load.task, at_once);

    const double slices = (double)(plan->slabs * round_up(at_once, speed.group)) +
                          trial_slices(problem, plan, speed.group),
                 passes = fmax((double)problem->solver.iterations, 1) *
                          (problem->method->cost ? problem->method->cost : solver_cost)(&load) *
                          (double)problem_rays_in_a_pixel(problem) *
                          (plan->cuts.tile_bytes ? TILED_SLOWDOWN : 1),
                 updates = passes * slices * (double)(load.volume.lines * load.volume.columns) *
                           (double)load.sinogram.lines,
                 rate =
                     1e9 * speed.gups * (budget->gpus.count ? budget->gpus.count : budget->threads);
    /* Each band traces the voxels near it again. */
    const double retraced = bands > 1 ? 1 + (double)min64(speed.group, plan->cuts.slices) /
                                                (double)plan->cuts.band_rows
                                      : 1,
                 share =
                     (double)ceil_div(plan->slabs, 1 + budget->other_ranks) / (double)plan->slabs;

    const frame_stack *frames = &problem_scan(problem)->file.stacks[STACK_VIEWS];
    const double rows = (double)(plan->slabs * plan->seen_rows * problem->acquisition.up.bin);
    const volume_spec volume = problem_volume(problem);
    return (stage_seconds){
        rows * (double)unpacked_bytes(frames, 1, count_of(problem->acquisition.across.kept)) /
            DISK_RATE,
        share * (updates / rate * retraced + (double)(plan->slabs * (bands - 1)) * BAND_SECONDS) +
            moving_seconds(problem, plan, &load),
        (double)(volume.shape[0] * volume.shape[1]) * (double)volume_line_bytes(&volume) /
            DISK_RATE};
}

static int64_t whole_bytes(double bytes) {
    return (int64_t)fmin(ceil(bytes), 0x1p62);
}

/* The work folder also keeps the middle slice. An iterate is replaced only once the next is whole.
 */
static double disk_bytes(const recon_problem *problem, const slab_plan *plan) {
    const volume_spec volume = problem_volume(problem);
    const volume_layout layout = volume_layout_of(&volume, 1);
    const method_load load = plan_load(problem, plan);
    return (double)layout.bytes + (double)layout.spare_bytes +
           4.0 * (double)(volume.shape[1] * volume.shape[2]) +
           (problem_iterates(problem)
                ? 2 * (plan_is_shared(problem, plan) ? (double)plan->slabs : plan->workers) *
                      solver_iterate_bytes(&load)
                : 0);
}

astra_plan plan_summary(const recon_problem *problem, const slab_plan *plan,
                        const unpacking *unpacked) {
    const gpu_set *gpus = &plan->budget.gpus;
    const stage_seconds seconds = plan_seconds(problem, plan);
    const double disk = seconds.reading + seconds.writing;
    return (astra_plan){
        .slabs = plan->slabs,
        .slab_slices = plan->cuts.slices,
        .lanes = plan->workers,
        .is_tiled = plan->cuts.tile_bytes > 0,
        .gpu_memory =
            gpus->count ? GPU_OVERHEAD + whole_bytes(plan->gpu_bytes) * gpus->most_named : 0,
        .memory = whole_bytes(plan->host_bytes) - plan->budget.unpacked_bytes +
                  unpacked_in_memory(unpacked),
        .disk = whole_bytes(disk_bytes(problem, plan)),
        .scratch =
            unpacked->bytes - unpacked_in_memory(unpacked) + whole_bytes(plan->scratch_bytes),
        .seconds = 1 + (plan->workers > 1 ? fmax(disk, seconds.solving) : disk + seconds.solving)};
}
