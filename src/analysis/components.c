/* Connected components, by a union-find that all voxels work on at once. */
#include "analysis/stages.h"
#include "analysis/steps/forest_steps.h"
#include "analysis/steps/object_steps.h"

#include <math.h>
#include <stdlib.h>

/* Turns each group's count into the sum of those before it. */
static astra_status add_up(workspace *work, uint32_t *on_device, uint32_t *on_host, int64_t groups,
                           int64_t *total) {
    const int64_t bytes = groups * (int64_t)sizeof *on_host;
    TRY(workspace_copy(work, on_host, on_device, bytes));
    *total = 0;
    for (int64_t group = 0; group < groups; ++group) {
        const int64_t before = *total;
        *total += on_host[group];
        on_host[group] = (uint32_t)before;
    }
    REQUIRE(*total <= INT32_MAX, work->error,
            "there are %" PRId64 " labels, which int32 cannot hold; smooth the volume", *total);
    return workspace_copy(work, on_device, on_host, bytes);
}

astra_status number_roots(workspace *work, voxel_id *parents, int64_t items, int64_t *count) {
    const int64_t groups = items / ROOTS_IN_WORD / WORDS_IN_GROUP + 1;
    root_count roots = {0};
    roots.parents = parents;
    RESERVE_ZEROS(work, roots.words, groups * WORDS_IN_GROUP);
    RESERVE(work, roots.groups, groups);
    WORK(work, mark_roots, list_of(items), roots);
    WORK(work, count_roots, list_of(groups), roots);
    OWNED(free) uint32_t *on_host = NULL;
    ALLOCATE(on_host, groups, work->error);
    TRY(add_up(work, roots.groups, on_host, groups, count));
    WORK(work, number, list_of(items), roots);
    DROP(work, roots.groups);
    DROP(work, roots.words);
    return ASTRA_OK;
}

astra_status label_connected(workspace *work, voxel_id *parents, bool faces_only, int64_t *count) {
    WORK(work, join, work->shape, {work->shape, parents, NULL, faces_only});
    return number_roots(work, parents, work->voxels, count);
}

astra_status drop_small(workspace *work, uint32_t *labels, int64_t least, int64_t *count) {
    uint32_t *names = NULL;
    RESERVE_ZEROS(work, names, *count);
    WORK(work, sizes, stretches_of(work->shape), {work->shape, labels, names});
    WORK(work, keep_large, list_of(*count), {names, least});
    TRY(number_roots(work, names, *count, count));
    WORK(work, rename, list_of(work->voxels), {labels, names});
    DROP(work, names);
    return ASTRA_OK;
}

astra_status connectivity_check(astra_connectivity connectivity, astra_error *error) {
    REQUIRE((unsigned)connectivity <= ASTRA_CONNECTIVITY_FACES, error,
            "%d is not an astra_connectivity", (int)connectivity);
    return ASTRA_OK;
}

static astra_status label_above(workspace *work, double threshold, bool faces_only,
                                astra_labels *labels, int64_t *count) {
    span no_mask;
    TRY(check_labelling(work, labels, NULL, NULL, &no_mask));
    WORK(work, plant, work->shape, {work->input->span, threshold, .parents = words_of(labels)});
    return label_connected(work, words_of(labels), faces_only, count);
}

astra_status astra_label_components(const astra_array *in, double threshold,
                                    astra_connectivity connectivity, astra_labels *labels,
                                    int64_t *count, const astra_progress *progress,
                                    astra_error *error) {
    REQUIRE(!isnan(threshold), error, "the threshold is NaN; astra_otsu finds one");
    TRY(connectivity_check(connectivity, error));
    workspace work;
    TRY(workspace_open(&work, in, progress, error));
    return workspace_close(&work,
                           label_above(&work, threshold, connectivity == ASTRA_CONNECTIVITY_FACES,
                                       labels, count ? count : &(int64_t){0}));
}
