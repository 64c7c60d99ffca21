/* Tries the ways to cut a problem, from the fastest to the leanest, until one fits. */
#include "plan/plan.h"

#include "core/projectors/shared.h"
#include "core/projectors/tiled.h"

/* With slices of fewer voxels than this, it takes two groups of them to keep a GPU busy. */
enum { SMALL_SLICE = 1 << 20, SAMPLED_SLABS = 8 };
static const double MOST_IO_SHARE = 0.25;

/* With less, a tiled run would spend its time starting tiny pieces. */
static const double LEAST_TILE_BYTES = 16 << 20;

typedef struct search {
    const recon_problem *problem;
    const plan_budget *budget;
    slab_plan *plan;
    bool fits;
    astra_error *error;
} search;

static int devices_of(const search *s) {
    return (int)max64(s->budget->gpus.count, 1);
}

static bool fits_gpu(const search *s) {
    return !s->budget->gpus.count || s->plan->gpu_bytes <= (double)s->budget->gpus.bytes;
}

/* Sets the slab, and finds how many rows see one. */
static astra_status set_slab(const search *s, int64_t slices) {
    const astra_range all = problem_slices(s->problem);
    slab_plan *plan = s->plan;
    plan->cuts.slices = slices = min64(slices, count_of(all));
    plan->slabs = ceil_div(count_of(all), slices);
    plan->seen_rows = s->problem->box.is_stack ? problem_room(s->problem, slices) : 0;
    const int64_t samples = min64(plan->slabs, SAMPLED_SLABS);
    for (int64_t i = 0; i < samples; ++i) {
        const int64_t first = all.first + (count_of(all) - slices) * i / max64(samples - 1, 1);
        astra_range rows;
        TRY(problem_rows(s->problem, (astra_range){first, first + slices}, &rows, s->error));
        plan->seen_rows = max64(plan->seen_rows, count_of(rows));
    }
    plan->cuts.band_rows = plan->seen_rows;
    return ASTRA_OK;
}

static astra_status try_workers(search *s, int on_each) {
    s->plan->workers = (int)min64((int64_t)on_each * devices_of(s),
                                  ceil_div(s->plan->slabs, 1 + s->budget->other_ranks));
    TRY(plan_estimate_bytes(s->problem, s->plan, s->error));
    s->fits = fits_gpu(s) && s->plan->host_bytes <= (double)s->budget->host_bytes;
    return ASTRA_OK;
}

/* FDK traces a voxel again for each band near it, so bands stay at least half as thick as slabs. A
 * lone worker's may be thinner, since thinner slabs would each read most of the same rows. */
static astra_status try_bands(search *s, int on_each) {
    enum { THIN_BAND = 24 };
    slab_cuts *cuts = &s->plan->cuts;
    const int64_t fewest = min64(ceil_div(cuts->slices, 2),
                                 on_each == 1 && s->budget->gpus.count > 0 ? THIN_BAND : INT64_MAX);
    TRY(try_workers(s, on_each));
    while (!s->fits && !s->problem->box.is_stack && cuts->band_rows > fewest) {
        cuts->band_rows = max64(cuts->band_rows * 7 / 8, fewest);
        TRY(try_workers(s, on_each));
    }
    return ASTRA_OK;
}

/* Only a direct method on a GPU is as quick as the disk, and so worth thinner slabs for the
 * overlap. */
static bool waits_for_disk(const search *s) {
    return s->budget->gpus.count > 0 && !problem_iterates(s->problem);
}

static int most_workers(const search *s) {
    return s->budget->variants.at_once ? 1 : waits_for_disk(s) ? MOST_WORKERS : MOST_WORKERS - 1;
}

static astra_status search_slabs(search *s) {
    const voxel_box *b = &s->problem->box;
    const bool doubles = s->budget->gpus.count > 0 && b->grid.nx * b->grid.ny < SMALL_SLICE;
    const int64_t margins = 2 * problem_margin(s->problem),
                  best = min64(b->is_stack ? (STACK_GROUP << (doubles || margins)) - margins
                                           : UPRIGHT_RUN,
                               ceil_div(count_of(b->slices),
                                        (int64_t)devices_of(s) * (1 + s->budget->other_ranks)));
    for (int on_each = most_workers(s); on_each > 0 && !s->fits; --on_each) {
        const int64_t thinnest = on_each == 1                                       ? 1
                                 : on_each == 2 && waits_for_disk(s) && b->is_stack ? best / 4
                                                                                    : best;
        for (int64_t slices = best; slices >= max64(thinnest, 1) && !s->fits; slices /= 2) {
            TRY(set_slab(s, slices));
            TRY(try_bands(s, on_each));
        }
    }
    return ASTRA_OK;
}

/* A stack can always be cut thinner, and its values must not depend on the memory. */
static bool may_avoid_fourier(const search *s) {
    return !s->problem->box.is_stack && s->problem->request.projector == ASTRA_PROJECTOR_AUTO;
}

/* The whole of a solver's coupled slices, or the largest share of a team's. */
static astra_status set_whole(const search *s) {
    const int size = 1 + s->budget->other_ranks;
    TRY(set_slab(s, ceil_div(s->problem->box.grid.nz, size)));
    for (int rank = 0; size > 1 && rank < size; ++rank) {
        team_share share;
        TRY(problem_share(s->problem, rank, size, &share, s->error));
        s->plan->seen_rows = max64(max64(s->plan->seen_rows, count_of(share.seen)),
                                   count_of(s->problem->trial_rows));
    }
    s->plan->slabs = size;
    s->plan->cuts.band_rows = s->plan->seen_rows;
    return ASTRA_OK;
}

/* Arrays on the host that do not fit may do so with the least used ones in scratch files. */
static astra_status try_scratch(search *s) {
    slab_plan *plan = s->plan;
    if (s->fits || !fits_gpu(s) || s->budget->variants.at_once ||
        (s->budget->gpus.count > 0 && plan->cuts.tile_bytes == 0))
        return ASTRA_OK;
    const slab_plan in_ram = *plan;
    plan->uses_scratch = true;
    TRY(try_workers(s, 1));
    if (plan->host_bytes >= in_ram.host_bytes)
        *plan = in_ram;
    return ASTRA_OK;
}

static astra_status find_tile_terms(const search *s, tile_terms *terms) {
    astra_operator_options options = s->problem->task.options;
    options.projector = projector_choose_for_parts(&s->problem->task);
    return tile_terms_of(s->problem->geometry, &s->problem->box.grid, &options, terms, s->error);
}

static void set_tiles(const search *s, tile_terms terms, int64_t bytes) {
    terms.bytes = s->plan->cuts.tile_bytes = bytes;
    s->plan->tile_slab_slices = tile_slab_slices(&terms, s->budget->gpus.count);
}

static astra_status search_tiles(search *s) {
    const gpu_set *gpus = &s->budget->gpus;
    TRY(set_whole(s));
    /* The Fourier projector has no tiles, but on one GPU it outruns the direct ones on several. */
    if (plan_options(s->problem, s->plan).projector == ASTRA_PROJECTOR_FOURIER) {
        TRY(try_workers(s, 1));
        if (s->fits || !may_avoid_fourier(s))
            return ASTRA_OK;
        s->plan->avoids_fourier = true;
    }
    if (gpus->count < 2)
        TRY(try_workers(s, 1));
    if (s->fits || gpus->count == 0 || (gpus->count == 1 && fits_gpu(s)))
        return ASTRA_OK;
    tile_terms terms;
    TRY(find_tile_terms(s, &terms));
    /* Several GPUs need enough tiles to go round. */
    const double least = fmax((double)tile_least_bytes(&terms), LEAST_TILE_BYTES),
                 each = (array_bytes(terms.volume) + array_bytes(terms.sinogram)) / gpus->count,
                 most = gpus->count > 1 ? each : 0x1p60;
    set_tiles(s, terms, (int64_t)fmax(least, fmin(most, (double)gpus->bytes)));
    return try_workers(s, 1);
}

static astra_status keep_cuts(search *s, const slab_cuts *cuts) {
    TRY(problem_is_one_slab(s->problem) ? set_whole(s) : set_slab(s, cuts->slices));
    s->plan->cuts = *cuts;
    if (cuts->tile_bytes > 0 && s->budget->gpus.count > 0) {
        tile_terms terms;
        TRY(find_tile_terms(s, &terms));
        set_tiles(s, terms, cuts->tile_bytes);
    }
    for (int on_each = most_workers(s); on_each > 0 && !s->fits; --on_each)
        TRY(try_workers(s, on_each));
    s->plan->avoids_fourier = !s->fits && may_avoid_fourier(s);
    return s->plan->avoids_fourier ? try_workers(s, 1) : ASTRA_OK;
}

/* The search has ended on the leanest plan. */
static astra_status refuse(const search *s) {
    const gpu_set *gpus = &s->budget->gpus;
    const bool is_gpu = !fits_gpu(s);
    const double need = is_gpu ? GPU_OVERHEAD + s->plan->gpu_bytes * gpus->most_named
                               : s->plan->host_bytes,
                 room = (double)(is_gpu ? GPU_OVERHEAD + gpus->bytes * gpus->most_named
                                        : s->budget->host_bytes);
    const bool is_flag =
        is_gpu ? gpus->is_limited : s->problem->request.memory_limit == s->budget->host_bytes;
    return FAIL(s->error, ASTRA_OUT_OF_MEMORY,
                "this run needs at least %s of %s, and %s %s; %s --bin or %s%s",
                size_text(need).text, is_gpu ? "GPU memory" : "RAM",
                !is_flag ? "the most that can be had is"
                : is_gpu ? "--gpu-memory-limit is"
                         : "--memory-limit is",
                size_text(room).text, is_flag ? "raise that, or need less with" : "need less with",
                extension_adds_voxels(&s->problem->extension) ? "--no-extend-volume"
                                                              : "--volume-size",
                problem_is_one_slab(s->problem) && !is_gpu
                    ? ", or use fbp, since these slices can only iterate all at once"
                    : "");
}

astra_status plan_make(const recon_problem *problem, const plan_budget *budget,
                       const slab_cuts *cuts, slab_plan *plan, astra_error *error) {
    search s = {problem, budget, plan, false, error};
    const double affordable =
        MOST_IO_SHARE * (double)budget->host_bytes / MOST_WORKERS / io_thread_bytes(problem);
    for (int with_scratch = 0; with_scratch <= problem_is_one_slab(problem); ++with_scratch)
        for (int threads = (int)fmax(fmin(fmin(budget->threads, MOST_IO_THREADS), affordable), 1);
             threads > 0 && !s.fits; threads /= 2) {
            *plan = (slab_plan){*budget, .io_threads = threads};
            TRY(cuts                           ? keep_cuts(&s, cuts)
                : problem_is_one_slab(problem) ? search_tiles(&s)
                                               : search_slabs(&s));
            if (with_scratch)
                TRY(try_scratch(&s));
        }
    return s.fits ? ASTRA_OK : refuse(&s);
}

astra_status plan_reads(const recon_problem *problem, const slab_plan *plan, scan_reads *reads,
                        astra_error *error) {
    astra_range rows;
    TRY(problem_rows(problem, problem_slices(problem), &rows, error));
    const correction_chain chain = problem_chain(problem);
    const int64_t slabs = ceil_div(plan->slabs, 1 + plan->budget.other_ranks);
    *reads = chain_reads(&chain, rows, slabs * ceil_div(plan->seen_rows, plan->cuts.band_rows),
                         plan->cuts.band_rows);
    return ASTRA_OK;
}
