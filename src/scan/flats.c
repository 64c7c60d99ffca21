/* A scan's flats, in sets by when they were taken. */
#include "scan/scan.h"

#include <stdlib.h>

static int compare_times(const void *left, const void *right) {
    const frame_ref *a = left, *b = right;
    const int by_name = strverscmp(a->store->file, b->store->file),
              by_place = strverscmp(a->store->place, b->store->place);
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time)
           : by_name          ? by_name
           : by_place         ? by_place
                              : (a->index > b->index) - (a->index < b->index);
}

/* Before any flat is left out, so that the halves are those that were stored. */
astra_status scan_resolve_flats(open_scan *scan, astra_error *error) {
    frame_stack *flats = &scan->file.stacks[STACK_FLATS];
    const astra_flat_timing timing = scan->request->flat_timing;
    REQUIRE(timing != ASTRA_FLATS_ENDS || flats->count >= 2, error,
            "--flat-timing ends needs two flats or more, and there are %" PRId64, flats->count);
    bool are_timed = timing != ASTRA_FLATS_MEAN;
    for (int64_t i = 0; i < flats->count; ++i)
        are_timed &= flats->frames[i].time != TIME_UNKNOWN;
    for (int64_t i = 0; i < flats->count; ++i) {
        int64_t *time = &flats->frames[i].time;
        if (!are_timed)
            *time = timing == ASTRA_FLATS_ENDS && 2 * i >= flats->count ? TIME_AFTER_ALL : 0;
        *time = min64(*time, scan->file.views);
    }
    if (flats->count > 0)
        qsort(flats->frames, (size_t)flats->count, sizeof(frame_ref), compare_times);
    return ASTRA_OK;
}

int64_t scan_set_end(const open_scan *scan, scan_stack stack, int64_t first) {
    const frame_stack *all = &scan->file.stacks[stack];
    int64_t end = first;
    while (end < all->count &&
           (stack == STACK_DARKS || all->frames[end].time == all->frames[first].time))
        ++end;
    return end;
}

int64_t scan_flat_sets(const open_scan *scan) {
    const frame_stack *flats = &scan->file.stacks[STACK_FLATS];
    int64_t sets = !isnan(flats->constant);
    for (int64_t first = 0; first < flats->count; first = scan_set_end(scan, STACK_FLATS, first))
        ++sets;
    return sets;
}
