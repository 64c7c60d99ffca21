/* Tries the ways to cut a problem, from the fastest to the leanest, until one fits. */
#include "pipeline/slab_plan.h"

#include "core/tiled.h"

/* Kernels take a stack's slices in groups of 64, and two groups keep a card busy even with small
 * slices. FDK's kernels are fastest on runs of 256. */
enum { STACK_SLAB = 64, SMALL_SLICE = 1 << 20, CONE_SLAB = 256, SAMPLED_SLABS = 8 };

static const double MOST_IO_SHARE = 0.25;

/* With less, a tiled run would spend its time starting tiny pieces. */
static const double LEAST_TILE_BYTES = 16 << 20;

typedef struct search {
    const problem *job;
    const budget *limits;
    slab_plan *plan;
    bool fits;
    astra_error *error;
} search;

static int devices_of(const search *s) {
    return (int)max64(s->limits->cards->count, 1);
}

static bool fits_card(const search *s) {
    return !s->limits->cards->count || s->plan->card_bytes <= (double)s->limits->cards->bytes;
}

/* Sets the slab, and finds how many rows see one. */
static astra_status set_slab(const search *s, int64_t slices) {
    const astra_range all = problem_slices(s->job);
    slab_plan *plan = s->plan;
    plan->cuts.slices = slices = min64(slices, count_of(all));
    plan->slabs = ceil_div(count_of(all), slices);
    plan->seen_rows = s->job->box.is_stack ? problem_room(s->job, slices) : 0;
    const int64_t samples = min64(plan->slabs, SAMPLED_SLABS);
    for (int64_t i = 0; i < samples; ++i) {
        const int64_t first = all.first + (count_of(all) - slices) * i / max64(samples - 1, 1);
        astra_range rows;
        TRY(problem_rows(s->job, (astra_range){first, first + slices}, &rows, s->error));
        plan->seen_rows = max64(plan->seen_rows, count_of(rows));
    }
    plan->cuts.band_rows = plan->seen_rows;
    return ASTRA_OK;
}

static astra_status try_lanes(search *s, int on_each) {
    s->plan->lanes = (int)min64((int64_t)on_each * devices_of(s),
                                ceil_div(s->plan->slabs, 1 + s->limits->other_ranks));
    TRY(slab_plan_weigh(s->job, s->limits, s->plan, s->error));
    s->fits = fits_card(s) && s->plan->host_bytes <= (double)s->limits->host_bytes;
    return ASTRA_OK;
}

/* FDK traces a voxel again for each band near it, so bands stay at least half as thick as slabs. */
static astra_status try_bands(search *s, int on_each) {
    slab_cuts *cuts = &s->plan->cuts;
    TRY(try_lanes(s, on_each));
    while (!s->fits && !s->job->box.is_stack && cuts->band_rows > ceil_div(cuts->slices, 2)) {
        cuts->band_rows = max64(cuts->band_rows * 3 / 4, ceil_div(cuts->slices, 2));
        TRY(try_lanes(s, on_each));
    }
    return ASTRA_OK;
}

/* Only FBP on a card is as quick as the disk, and so worth thinner slabs for the overlap. */
static bool waits_for_disk(const search *s) {
    return s->limits->cards->count > 0 && problem_is_fbp(s->job);
}

static int most_lanes(const search *s) {
    return s->job->riders.at_once ? 1 : waits_for_disk(s) ? MOST_LANES : MOST_LANES - 1;
}

static astra_status search_slabs(search *s) {
    const box *b = &s->job->box;
    const bool doubles = s->limits->cards->count > 0 && b->grid.nx * b->grid.ny < SMALL_SLICE;
    const int64_t margins = 2 * problem_margin(s->job),
                  best = min64(b->is_stack ? (STACK_SLAB << (doubles || margins)) - margins
                                           : CONE_SLAB,
                               ceil_div(count_of(b->slices),
                                        (int64_t)devices_of(s) * (1 + s->limits->other_ranks)));
    for (int on_each = most_lanes(s); on_each > 0 && !s->fits; --on_each) {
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

static astra_status search_tiles(search *s) {
    const card_set *cards = s->limits->cards;
    const box *b = &s->job->box;
    TRY(set_slab(s, b->grid.nz));
    if (cards->count < 2)
        TRY(try_lanes(s, 1));
    if (s->fits || cards->count == 0 || (cards->count == 1 && fits_card(s)))
        return ASTRA_OK;
    const astra_operator_options options = problem_options(s->job);
    tile_terms terms;
    TRY(tile_terms_of(s->job->geometry, &b->grid, &options, &terms, s->error));
    /* Several cards need enough tiles to go round. */
    const double least = fmax((double)tile_least_bytes(&terms), LEAST_TILE_BYTES),
                 each = (array_bytes(terms.volume) + array_bytes(terms.sinogram)) / cards->count,
                 most = cards->count > 1 ? each : 0x1p60;
    s->plan->cuts.tile_bytes = (int64_t)fmax(least, fmin(most, (double)cards->bytes));
    return try_lanes(s, 1);
}

static astra_status keep_cuts(search *s, const slab_cuts *cuts) {
    TRY(set_slab(s, cuts->slices));
    s->plan->cuts = *cuts;
    for (int on_each = most_lanes(s); on_each > 0 && !s->fits; --on_each)
        TRY(try_lanes(s, on_each));
    return ASTRA_OK;
}

/* The search has ended on the leanest plan. */
static astra_status refuse(const search *s) {
    const card_set *cards = s->limits->cards;
    const bool is_card = !fits_card(s);
    const double need = is_card ? CARD_OVERHEAD + s->plan->card_bytes * cards->most_named
                                : s->plan->host_bytes,
                 room = (double)(is_card ? CARD_OVERHEAD + cards->bytes * cards->most_named
                                         : s->limits->host_bytes);
    const bool is_flag =
        is_card ? cards->is_limited : s->job->settings->memory_limit == s->limits->host_bytes;
    return FAIL(s->error, ASTRA_OUT_OF_MEMORY,
                "this run needs at least %s of %s, and %s %s; %s --bin or %s%s",
                size_text(need).text, is_card ? "GPU memory" : "RAM",
                !is_flag  ? "the most that can be had is"
                : is_card ? "--gpu-memory-limit is"
                          : "--memory-limit is",
                size_text(room).text, is_flag ? "raise that, or need less with" : "need less with",
                extension_adds_voxels(&s->job->extension) ? "--no-extend-volume" : "--volume-size",
                problem_is_one_slab(s->job) && !is_card
                    ? ", or use fbp, since these slices can only iterate all at once"
                    : "");
}

astra_status slab_plan_make(const problem *job, const budget *limits, const slab_cuts *cuts,
                            slab_plan *plan, astra_error *error) {
    search s = {job, limits, plan, false, error};
    const double affordable =
        MOST_IO_SHARE * (double)limits->host_bytes / MOST_LANES / io_thread_bytes(job, limits);
    for (int threads = (int)fmax(fmin(fmin(limits->threads, MOST_IO_THREADS), affordable), 1);
         threads > 0 && !s.fits; threads /= 2) {
        *plan = (slab_plan){.io_threads = threads};
        TRY(cuts                       ? keep_cuts(&s, cuts)
            : problem_is_one_slab(job) ? search_tiles(&s)
                                       : search_slabs(&s));
    }
    return s.fits ? ASTRA_OK : refuse(&s);
}
