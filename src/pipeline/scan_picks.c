/* Which pixels and which frames of a scan are used. */
#include "pipeline/scan.h"

#include <stdlib.h>

static astra_status settle_range(const char *name, astra_range *range, int64_t count,
                                 astra_error *error) {
    range->end = given_or(range->end, count);
    REQUIRE(range->first < count && range->end <= count, error,
            "--%s goes past the end: the scan has %" PRId64 " %s, so the most is 0:%" PRId64, name,
            count, name, count);
    return ASTRA_OK;
}

static bool settle_flip(astra_toggle *flip, bool in_file) {
    if (*flip == ASTRA_TOGGLE_UNSET)
        *flip = in_file ? ASTRA_TOGGLE_ON : ASTRA_TOGGLE_OFF;
    return *flip == ASTRA_TOGGLE_ON;
}

astra_status scan_settle_framing(scan *opened, astra_error *error) {
    const scan_file *file = &opened->file;
    astra_settings *s = opened->settings;
    TRY(settle_range("rows", &s->rows, file->rows, error));
    TRY(settle_range("columns", &s->columns, file->columns, error));
    s->bin = given_or(s->bin, 1);
    REQUIRE(s->bin <= count_of(s->columns), error,
            "--bin is %" PRId64 ", but there are only %" PRId64 " columns", s->bin,
            count_of(s->columns));
    opened->orientation = s->flip_rows || s->flip_columns || s->reverse_rotation ? "flags"
                          : file->knows_orientation                              ? "file"
                                                                                 : "assumed";
    const framing up = {file->rows, s->rows, min64(s->bin, count_of(s->rows)),
                        settle_flip(&s->flip_rows, file->flip_rows)},
                  across = {file->columns, s->columns, s->bin,
                            settle_flip(&s->flip_columns, file->flip_columns)};
    opened->rig = rig_framed(&opened->rig, up, across);
    return ASTRA_OK;
}

void scan_remove_frames(scan *from, scan_stack stack, const bool *marks) {
    frame_stack *frames = &from->file.stacks[stack];
    const int64_t count = frames->count;
    frames->count = remove_marked(frames->frames, sizeof(frame_ref), marks, count);
    if (stack != STACK_VIEWS)
        return;
    rig *stage = &from->rig;
    stage->views = frames->count;
    if (stage->angles)
        remove_marked(stage->angles, sizeof(double), marks, count);
    else
        stage->vectors.rows = remove_marked(
            stage->vectors.values, sizeof(double) * (size_t)stage->vectors.columns, marks, count);
    if (from->shifts)
        remove_marked(from->shifts, 2 * sizeof(double), marks, count);
    if (from->beam_levels)
        remove_marked(from->beam_levels, sizeof(float), marks, count);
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

astra_status scan_drop_frames(scan *from, scan_stack stack, const bool *marks, const char *what,
                              const char *advice, astra_error *error) {
    static const char *const NAMES[STACKS] = {"views", "flats", "darks"};
    const frame_stack *frames = &from->file.stacks[stack];
    int64_t dropped = 0;
    for (int64_t i = 0; i < frames->count; ++i)
        dropped += marks[i];
    if (dropped == 0)
        return ASTRA_OK;
    const astra_stack_info info = scan_file_describe(&from->file, stack);
    REQUIRE(dropped < frames->count, error,
            "%s: all the %s in %s %s; check that the scan was saved, and the whole file copied%s",
            from->file.path, NAMES[stack], info.path, what,
            stack == STACK_VIEWS   ? ""
            : stack == STACK_FLATS ? ", or give --flats"
                                   : ", or give --darks");
    char which[128] = "";
    if (stack == STACK_VIEWS)
        scan_list_views(frames, marks, which, sizeof which);
    WARN(from->observer, "%" PRId64 " of %" PRId64 " %s in %s %s, and were left out%s%s; %s",
         dropped, frames->count, NAMES[stack], info.path, what, *which ? ": " : "", which, advice);
    scan_remove_frames(from, stack, marks);
    from->cures |= stack == STACK_VIEWS ? cure_bit(ASTRA_CURE_DROP_VIEWS) : 0;
    return ASTRA_OK;
}

static astra_status pick(scan *opened, bool *marks, astra_error *error) {
    const astra_settings *s = opened->settings;
    const int64_t views = opened->file.views, step = given_or(s->views.step, 1);
    astra_range range = {s->views.first, s->views.end};
    TRY(settle_range("views", &range, views, error));
    for (int64_t view = 0; view < views; ++view)
        marks[view] = view < range.first || view >= range.end || (view - range.first) % step != 0;
    if (s->exclude_views)
        TRY(option_mark_list("exclude-views", s->exclude_views, marks, views, error));
    scan_remove_frames(opened, STACK_VIEWS, marks);
    REQUIRE(opened->rig.views > 0, error, "--views and --exclude-views leave no view");

    for (scan_stack stack = STACK_VIEWS; stack < STACKS; ++stack) {
        TRY(stack_mark_unwritten(&opened->file.stacks[stack], marks, error));
        if (stack == STACK_VIEWS || s->input_kind == ASTRA_INPUT_COUNTS)
            TRY(scan_drop_frames(opened, stack, marks, "were never written", IF_CUT_SHORT, error));
    }
    return ASTRA_OK;
}

astra_status scan_pick_views(scan *opened, astra_error *error) {
    const frame_stack *stacks = opened->file.stacks;
    bool *marks = NULL;
    ALLOCATE(marks,
             stacks[STACK_VIEWS].count + stacks[STACK_FLATS].count + stacks[STACK_DARKS].count,
             error);
    const astra_status status = pick(opened, marks, error);
    free(marks);
    return status;
}
