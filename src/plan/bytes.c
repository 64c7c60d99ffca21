/* The memory that a plan takes. Corrections, methods and kernels each answer for their own. */
#include "core/projectors/tiled.h"
#include "core/team.h"
#include "plan/plan.h"
#include "recon/holdout.h"

#include <math.h>

/* Of the host's memory, for each GPU after the first. */
static const double CONTEXT_BYTES = 128 << 20;

static bool is_tiled(const slab_plan *plan) {
    return plan->cuts.tile_bytes > 0;
}

astra_operator_options plan_options(const recon_problem *problem, const slab_plan *plan) {
    astra_operator_options options = gpus_options(&plan->budget.gpus, &problem->task);
    if (options.projector == ASTRA_PROJECTOR_FOURIER &&
        (is_tiled(plan) || plan->avoids_fourier || plan_is_shared(problem, plan)))
        options.projector = projector_choose_for_parts(&problem->task);
    return options;
}

method_load plan_load(const recon_problem *problem, const slab_plan *plan) {
    const plan_budget *budget = &plan->budget;
    const astra_grid *grid = &problem->box.grid;
    method_load load = {
        problem->geometry,
        box_slab(&problem->box, problem->box.slices),
        &problem->solver.options,
        problem->task,
        {problem_room(problem, plan->cuts.slices), grid->ny, grid->nx},
        {plan->cuts.band_rows, problem->geometry->views, problem->geometry->columns},
        .extra_columns = budget->variants.spread,
        .slab_slices = plan_is_shared(problem, plan) ? 0 : plan->tile_slab_slices};
    load.task.device = budget->gpus.count ? ASTRA_DEVICE_CUDA : ASTRA_DEVICE_CPU;
    load.task.capability = budget->gpus.capability;
    load.task.threads = budget->threads;
    load.task.options.total_slices *= max64(budget->variants.in_family, 1);
    load.task.options.projector = plan_options(problem, plan).projector;
    load.has_alike_slices = problem->box.is_stack && !budget->variants.spread &&
                            side_volume_mask_shape(&problem->side, load.volume).slices <= 1 &&
                            problem_mask_shape(problem, load.sinogram).slices <= 1;
    return load;
}

/* Masks that differ from slice to slice would have to be copied too. */
static int64_t trial_copies(const recon_problem *problem, const method_load *load) {
    if (!problem->chooses_regularization || !load->has_alike_slices || problem_margin(problem) > 0)
        return 1;
    const int64_t room = load->volume.slices,
                  group = kernel_choose(&load->task)->speed(&load->task, room).group;
    return max64(min64(min64(room, group) / problem->trial_slices.count, MOST_TRIAL_COPIES), 1);
}

int64_t plan_trial_copies(const recon_problem *problem, const slab_plan *plan) {
    const method_load load = plan_load(problem, plan);
    return trial_copies(problem, &load);
}

static double operator_bytes(const recon_problem *problem, method_load load) {
    const int64_t rays = problem_rays_in_a_pixel(problem);
    load.sinogram.lines *= rays;
    load.task.model = MODEL_JOSEPH;
    return (rays > 1) * array_bytes(load.sinogram) +
           kernel_bytes(&load.task, load.volume, load.sinogram);
}

/* A held-out trial has a copy of its views, and of their mask. */
static double trial_bytes(const recon_problem *problem, astra_shape sinogram) {
    return 1.25 * array_bytes(sinogram) + array_bytes(problem_mask_shape(problem, sinogram));
}

/* Without a solver's operator. FBP's first guess is over before the solver is made. */
static astra_status method_bytes(const recon_problem *problem, const slab_plan *plan,
                                 const method_load *load, double *bytes, astra_error *error) {
    if (problem->method->bytes)
        return problem->method->bytes(load, bytes, error);
    double guessing = 0;
    if (starts_from_fbp(&problem->request))
        TRY(FBP_METHOD.bytes(load, &guessing, error));
    if (problem->request.support) /* for the rays of air */
        guessing = fmax(guessing, array_bytes(load->sinogram));
    const double solving =
        (problem->request.support == ASTRA_SUPPORT_DISC) *
            array_bytes((astra_shape){1, load->volume.lines, load->volume.columns}) +
        solver_bytes(load) - plan->uses_scratch * solver_sinogram_bytes(load);
    *bytes = array_bytes(side_volume_mask_shape(&problem->side, load->volume)) +
             array_bytes(problem_mask_shape(problem, load->sinogram)) +
             (double)(count_of(problem->trial_rows) * trial_copies(problem, load)) /
                 (double)load->sinogram.slices * trial_bytes(problem, load->sinogram) +
             fmax(guessing, solving);
    return ASTRA_OK;
}

/* Variants in a stack have a second set of arrays, and a direct method's residual takes an
 * operator. */
static astra_status variant_bytes(const recon_problem *problem, const slab_plan *plan,
                                  method_load load, double *bytes, astra_error *error) {
    const variant_load variants = plan->budget.variants;
    const bool is_stack = problem->box.is_stack, is_direct = !problem_iterates(problem);
    load.volume.slices *= variants.at_once;
    load.sinogram.slices *= variants.at_once;
    load.sinogram.columns += variants.spread;
    if (is_stack || (is_direct && variants.holds_out))
        TRY(method_bytes(problem, plan, &load, bytes, error));
    *bytes += (is_stack || is_direct) * operator_bytes(problem, load) +
              variants.holds_out * trial_bytes(problem, load.sinogram) +
              is_stack * (array_bytes(load.volume) +
                          array_bytes(load.sinogram) * (1 + 1 / (double)load.sinogram.lines));
    return ASTRA_OK;
}

/* Each operator that is there at once has tables for all views. A subset of one view takes several
 * times as much as a view of many does. A fan has a gain for each ray, and a filter a weight. */
static double operator_tables_bytes(const recon_problem *problem, const slab_plan *plan) {
    const variant_load variants = plan->budget.variants;
    const astra_geometry *geometry = problem->geometry;
    const int64_t subsets = problem->solver.options.subsets,
                  operators = 1 + (subsets > 1) * (1 + 8 * subsets / geometry->views) +
                              problem_chooses(problem) + starts_from_fbp(&problem->request) +
                              (variants.at_once ? 2 + variants.holds_out : 0);
    const bool weighs_rays = problem->box.is_stack || problem->method->features & TAKES_FILTER ||
                             starts_from_fbp(&problem->request);
    return table_bytes(geometry->views * problem_rays_in_a_pixel(problem) * operators *
                           (1 + (plan_options(problem, plan).projector == ASTRA_PROJECTOR_WARP)),
                       weighs_rays ? geometry->columns : 0);
}

double io_thread_bytes(const recon_problem *problem) {
    const volume_spec volume = problem_volume(problem);
    return SLOT_BYTES +
           fmax(scan_thread_bytes(problem_scan(problem)), (double)output_thread_bytes(&volume));
}

double gpus_host_bytes(int gpus) {
    return gpus ? CUDA_BYTES + (gpus - 1) * CONTEXT_BYTES : 0;
}

/* What is there from start to end, beside the workers. */
static double lasting_bytes(const recon_problem *problem, const slab_plan *plan) {
    const plan_budget *budget = &plan->budget;
    return PROGRAM_BYTES + gpus_host_bytes(budget->gpus.count) + (double)budget->unpacked_bytes +
           scan_lasting_bytes(problem_scan(problem)) + table_bytes(problem->geometry->views, 0) +
           budget->threads * THREAD_BYTES +
           (double)problem_most_iterations(problem) * (32 + 8 * plan->workers);
}

astra_status plan_estimate_bytes(const recon_problem *problem, slab_plan *plan,
                                 astra_error *error) {
    const int gpus = plan->budget.gpus.count;
    const bool on_gpu = gpus > 0 && !is_tiled(plan); /* the arrays are */
    method_load load = plan_load(problem, plan);
    load.task.device = on_gpu ? ASTRA_DEVICE_CUDA : ASTRA_DEVICE_CPU;
    double method = 0, variants = 0;
    TRY(method_bytes(problem, plan, &load, &method, error));
    if (problem_iterates(problem) && !is_tiled(plan))
        method += operator_bytes(problem, load);
    const double exchange = plan_is_shared(problem, plan) ? team_exchange_bytes(load.sinogram) : 0;
    if (plan_is_shared(problem, plan))
        method += array_bytes(load.sinogram) + exchange;
    plan->scratch_bytes =
        plan->uses_scratch
            ? array_bytes(load.volume) + array_bytes(load.sinogram) + solver_sinogram_bytes(&load)
            : 0;
    if (plan->uses_scratch)
        method += COLD_RESIDENT_BYTES + plan->budget.threads * COLD_THREAD_BYTES -
                  array_bytes(load.volume) - array_bytes(load.sinogram);
    if (plan->budget.variants.at_once)
        TRY(variant_bytes(problem, plan, load, &variants, error));

    const correction_chain chain = problem_chain(problem);
    const correction_bytes correcting = chain_bytes(&chain, load.sinogram.slices, on_gpu);
    const double tables = operator_tables_bytes(problem, plan),
                 working = array_bytes(load.volume) + array_bytes(load.sinogram) + method + tables +
                           variants + correcting.device,
                 io = plan->io_threads * io_thread_bytes(problem),
                 host = (on_gpu ? 0 : working + plan->budget.threads * THREAD_BYTES) + 2 * tables +
                        correcting.host + io + on_gpu * exchange,
                 tiling = is_tiled(plan) * gpus * WORKERS_ON_DEVICE *
                          (tables + (double)plan->io_threads * SLOT_BYTES);
    /* A slice is held for a range or a preview, beside a sample of the values and a slab's cuts. */
    const double slice =
        1.25 * array_bytes((astra_shape){1, load.volume.lines, load.volume.columns}) + (8 << 20) +
        array_bytes((astra_shape){1, load.volume.slices, load.volume.lines + load.volume.columns});
    plan->gpu_bytes = is_tiled(plan)
                          ? (double)plan->cuts.tile_bytes
                          : on_gpu * working * (double)ceil_div(plan->workers, max64(gpus, 1));
    plan->host_bytes = lasting_bytes(problem, plan) + fmax(check_bytes(problem->calibration) + io,
                                                           plan->workers * host + tiling + slice);
    return ASTRA_OK;
}
