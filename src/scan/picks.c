/* Which pixels and which frames of a scan are used. */
#include "scan/scan.h"

#include <stdlib.h>

static astra_status resolve_range(const char *name, astra_range *range, int64_t count,
                                  astra_error *error) {
    range->end = given_or(range->end, count);
    REQUIRE(range->first < count && range->end <= count, error,
            "--%s goes past the end: the scan has %" PRId64 " %s, so the most is 0:%" PRId64, name,
            count, name, count);
    return ASTRA_OK;
}

static bool is_flipped(astra_toggle flag, bool in_file) {
    return flag == ASTRA_TOGGLE_UNSET ? in_file : flag == ASTRA_TOGGLE_ON;
}

astra_status scan_resolve_framing(open_scan *scan, astra_error *error) {
    const scan_file *file = &scan->file;
    const astra_settings *s = scan->request;
    astra_range rows = s->rows, columns = s->columns;
    TRY(resolve_range("rows", &rows, file->rows, error));
    TRY(resolve_range("columns", &columns, file->columns, error));
    const int64_t bin = given_or(s->bin, 1);
    REQUIRE(bin <= count_of(columns), error,
            "--bin is %" PRId64 ", but there are only %" PRId64 " columns", bin, count_of(columns));

    scan->orientation = s->flip_rows || s->flip_columns || s->reverse_rotation ? "flags"
                        : file->knows_orientation                              ? "file"
                                                                               : "assumed";
    const framing up = {file->rows, rows, min64(bin, count_of(rows)),
                        is_flipped(s->flip_rows, file->flip_rows)},
                  across = {file->columns, columns, bin,
                            is_flipped(s->flip_columns, file->flip_columns)};
    scan->acquisition = acquisition_framed(&scan->acquisition, up, across);
    return ASTRA_OK;
}

void scan_remove_frames(open_scan *scan, scan_stack stack, const bool *marks) {
    frame_stack *frames = &scan->file.stacks[stack];
    const int64_t count = frames->count;
    frames->count = remove_marked(frames->frames, sizeof(frame_ref), marks, count);
    if (stack != STACK_VIEWS)
        return;
    acquisition_geometry *acquisition = &scan->acquisition;
    acquisition->views = frames->count;
    if (acquisition->angles)
        remove_marked(acquisition->angles, sizeof(double), marks, count);
    else
        acquisition->vectors.rows =
            remove_marked(acquisition->vectors.values,
                          sizeof(double) * (size_t)acquisition->vectors.columns, marks, count);
    if (acquisition->heights)
        remove_marked(acquisition->heights, sizeof(double), marks, count);
    if (scan->shifts)
        remove_marked(scan->shifts, 2 * sizeof(double), marks, count);
}

void scan_list_views(const frame_stack *frames, const bool *marks, char *text, size_t size) {
    text[0] = '\0';
    for (int64_t first = 0, end = 0; first < frames->count; first = end + 1) {
        for (end = first; end < frames->count && marks[end];)
            ++end;
        if (end == first)
            continue;
        const size_t used = strlen(text);
        if (used + 32 > size) {
            text_format(text + used, size - used, ",...");
            return;
        }
        text_format(text + used, size - used, "%s%" PRId64, used ? "," : "",
                    frames->frames[first].time);
        if (end > first + 1)
            text_format(text + strlen(text), size - strlen(text), ":%" PRId64,
                        frames->frames[end - 1].time + 1);
    }
}

astra_status scan_drop_frames(open_scan *scan, scan_stack stack, const bool *marks,
                              const char *what, const char *advice, astra_error *error) {
    static const char *const NAMES[STACKS] = {"views", "flats", "darks"};
    const frame_stack *frames = &scan->file.stacks[stack];
    int64_t dropped = 0;
    for (int64_t i = 0; i < frames->count; ++i)
        dropped += marks[i];
    if (dropped == 0)
        return ASTRA_OK;
    const astra_stack_info info = scan_file_describe(&scan->file, stack);
    REQUIRE(dropped < frames->count, error,
            "%s: all the %s in %s %s; check that the scan was saved, and the whole file copied%s",
            scan->file.path, NAMES[stack], info.path, what,
            stack == STACK_VIEWS   ? ""
            : stack == STACK_FLATS ? ", or give --flats"
                                   : ", or give --darks");
    char which[128] = "";
    if (stack == STACK_VIEWS)
        scan_list_views(frames, marks, which, sizeof which);
    WARN(scan->observer, "%" PRId64 " of %" PRId64 " %s in %s %s, and were left out%s%s; %s",
         dropped, frames->count, NAMES[stack], info.path, what, *which ? ": " : "", which, advice);
    scan_remove_frames(scan, stack, marks);
    scan->cures |= stack == STACK_VIEWS ? cure_bit(ASTRA_CURE_DROP_VIEWS) : 0;
    return ASTRA_OK;
}

astra_status scan_pick_views(open_scan *scan, astra_error *error) {
    const frame_stack *stacks = scan->file.stacks;
    OWNED(free) bool *marks = NULL;
    ALLOCATE(marks,
             stacks[STACK_VIEWS].count + stacks[STACK_FLATS].count + stacks[STACK_DARKS].count,
             error);
    const astra_settings *s = scan->request;
    const int64_t views = scan->file.views, step = given_or(s->views.step, 1);
    astra_range range = {s->views.first, s->views.end};
    TRY(resolve_range("views", &range, views, error));
    for (int64_t view = 0; view < views; ++view)
        marks[view] = view < range.first || view >= range.end || (view - range.first) % step != 0;
    if (s->exclude_views)
        TRY(option_mark_list("exclude-views", s->exclude_views, marks, views, error));
    scan_remove_frames(scan, STACK_VIEWS, marks);
    REQUIRE(scan->acquisition.views > 0, error, "--views and --exclude-views leave no view");

    for (scan_stack stack = STACK_VIEWS; stack < STACKS; ++stack) {
        TRY(stack_mark_unwritten(&scan->file.stacks[stack], marks, error));
        if (stack == STACK_VIEWS || scan->kind == ASTRA_INPUT_COUNTS)
            TRY(scan_drop_frames(scan, stack, marks, "were never written", IF_CUT_SHORT, error));
    }
    return ASTRA_OK;
}
