/* A watershed with no priority queue, so that all voxels work at once (after Yeghiazaryan and
 * Voiculescu, 2018). Each gets a parent that lies further down, and the trees are the basins. */
#include "analysis/stages.h"
#include "analysis/steps/watershed_steps.h"

/* Points each voxel of a plateau toward its nearest way down. */
static astra_status drain_plateaus(workspace *work, drainage *ground) {
    RESERVE(work, ground->queue, work->voxels);
    RESERVE_ZEROS(work, ground->queued, 1);
    WORK(work, shore, work->shape, *ground);
    for (uint32_t end = 0;; ground->first = end) {
        TRY(workspace_copy(work, &end, ground->queued, sizeof end));
        if (end == ground->first)
            break;
        WORK(work, search_plateau, list_of(end - ground->first), *ground);
    }
    DROP(work, ground->queued);
    DROP(work, ground->queue);
    return ASTRA_OK;
}

static astra_status find_basins(workspace *work, relief land, uint32_t *labels, int64_t *count) {
    drainage ground = {land, labels};
    RESERVE(work, ground.strides, work->voxels);
    WORK(work, downhill, work->shape, ground);
    TRY(drain_plateaus(work, &ground));
    WORK(work, join, work->shape, {work->shape, labels, ground.strides});
    DROP(work, ground.strides);
    return number_roots(work, labels, work->voxels, count);
}

static astra_status spill_until_settled(workspace *work, lakes *water, astra_shape basins) {
    for (uint32_t spills = 1; spills;) {
        RESERVE_ZEROS(work, water->spills, 1);
        WORK(work, find_pass, work->shape, *water);
        WORK(work, spill, basins, *water);
        WORK(work, absorb, basins, *water);
        TRY(workspace_copy(work, &spills, water->spills, sizeof spills));
    }
    DROP(work, water->spills);
    return ASTRA_OK;
}

static astra_status merge_basins(workspace *work, relief land, double min_depth, uint32_t *labels,
                                 int64_t *count) {
    const astra_shape basins = list_of(*count);
    lakes water = {land, labels, .min_depth = min_depth};
    RESERVE_ZEROS(work, water.basins, *count);
    RESERVE(work, water.parents, *count);
    RESERVE_ZEROS(work, water.highest_marker, 1);
    WORK(work, own_lake, basins, water);
    WORK(work, sound, list_of(work->voxels), water);
    TRY(spill_until_settled(work, &water, basins));
    if (land.markers) {
        uint32_t highest = 0;
        WORK(work, take_marker, basins, water);
        TRY(workspace_copy(work, &highest, water.highest_marker, sizeof highest));
        *count = highest;
    } else {
        TRY(number_roots(work, water.parents, *count, count));
    }
    WORK(work, rename, list_of(work->voxels), {labels, water.parents});
    DROP(work, water.highest_marker);
    DROP(work, water.parents);
    DROP(work, water.basins);
    return ASTRA_OK;
}

astra_status flood(workspace *work, const float *heights, const astra_labels *markers,
                   double min_depth, uint32_t *labels, int64_t *count) {
    const relief land = {work->shape, heights, (const int32_t *)words_of(markers)};
    TRY(find_basins(work, land, labels, count));
    return markers || min_depth > 0 ? merge_basins(work, land, min_depth, labels, count) : ASTRA_OK;
}

static bool is_dense(const span *s) {
    return s->line_stride == s->columns && s->slice_stride == s->lines * s->columns;
}

static astra_status flood_input(workspace *work, const astra_watershed_options *options,
                                astra_labels *labels, int64_t *count) {
    span mask;
    TRY(check_labelling(work, labels, options->markers, options->mask, &mask));
    const span *in = &work->input->span;
    float *copy = NULL;
    if (options->mask || !is_dense(in))
        TRY(copy_masked(work, mask, &copy));
    return flood(work, copy ? copy : in->data, options->markers, options->min_depth,
                 words_of(labels), count);
}

astra_status astra_watershed(const astra_array *heights, const astra_watershed_options *options,
                             astra_labels *labels, int64_t *count, const astra_progress *progress,
                             astra_error *error) {
    const astra_watershed_options chosen = options ? *options : (astra_watershed_options){0};
    CHECK_ROOM(&chosen, astra_watershed_options, error);
    REQUIRE(chosen.min_depth >= 0, error, "the least depth is %g; it must be 0 or more",
            chosen.min_depth);
    REQUIRE(chosen.min_depth == 0 || !chosen.markers, error,
            "markers say which basins there are, so give them or a least depth, but not both");
    workspace work;
    TRY(workspace_open(&work, heights, progress, error));
    return workspace_close(&work,
                           flood_input(&work, &chosen, labels, count ? count : &(int64_t){0}));
}
