/* The older files of the ALS: a group with a data set for each frame. Its name ends in
 * [bak|drk]_REPEAT_VIEW.tif, and the group's attributes are text. */
#include "io/readers/hdf5/h5_layout.h"
#include "io/text/text.h"

#include <stdlib.h>

static bool is_at(hid_t file, const char *group) {
    return *group && !isnan(h5_measure(file, path_in(group, "@nangles").text).value);
}

/* Reads the number that ends at `*end`, and steps back past the _ before it. Negative for none. */
static int64_t take_last_number(const char *name, const char **end) {
    const char *first = *end;
    while (first > name && is_digit(first[-1]))
        --first;
    if (first == *end || *end - first > 9 || first == name || first[-1] != '_')
        return -1;
    *end = first - 1;
    return strtoll(first, NULL, 10);
}

static astra_status add_member(scan_file *scan, const char *name, scan_stack wanted,
                               astra_error *error) {
    const char *end = name + strlen(name) - (has_suffix(name, ".tif") ? 4 : 0);
    const int64_t view = take_last_number(name, &end);
    if (view < 0)
        return ASTRA_OK;
    take_last_number(name, &end);
    const char *kind = end - name >= 3 ? end - 3 : "";
    const scan_stack stack = strncmp(kind, "bak", 3) == 0   ? STACK_FLATS
                             : strncmp(kind, "drk", 3) == 0 ? STACK_DARKS
                                                            : STACK_VIEWS;
    if (stack != wanted)
        return ASTRA_OK;
    frame_store *store = NULL;
    TRY(open_h5_store(scan, scan->h5, scan->path,
                      path_in(path_in(scan->entry.text, "/").text, name).text, &store, error));
    if (stack != STACK_VIEWS)
        return add_fields(scan, stack, store, view, error);
    store->axes = FRAME_ORDER;
    TRY(orient_views(scan, store, error));
    return stack_add_all(&scan->stacks[stack], store, view, error);
}

static astra_status add_members(scan_file *scan, scan_stack stack, astra_error *error) {
    SCOPED(names_release) name_list names = {0};
    TRY(h5_members(scan->h5, scan->entry.text, &names, error));
    for (int64_t i = 0; i < names.count; ++i)
        TRY(add_member(scan, names.names[i], stack, error));
    return ASTRA_OK;
}

static astra_status locate(scan_file *scan, astra_error *error) {
    return scan->settings->data ? ASTRA_OK : add_members(scan, STACK_VIEWS, error);
}

/* The range includes both its ends. A view's name gives its step, so some may be missing. */
static astra_status take_angles(scan_file *scan, astra_error *error) {
    const double planned = h5_measure(scan->h5, path_in(scan->entry.text, "@nangles").text).value,
                 range = h5_measure(scan->h5, path_in(scan->entry.text, "@arange").text).value;
    if (!(planned > 1) || isnan(range) || scan->settings->data)
        return ASTRA_OK;
    OWNED(free) double *steps = NULL;
    ALLOCATE(steps, scan->views, error);
    for (int64_t view = 0; view < scan->views; ++view)
        steps[view] = (double)scan->stacks[STACK_VIEWS].frames[view].time;
    return set_even_angles(scan, 0, range / (planned - 1), steps,
                           "the attributes arange and nangles", error);
}

static astra_status complete(scan_file *scan, astra_error *error) {
    for (scan_stack stack = STACK_FLATS; stack < STACKS; ++stack)
        if (!flag_for(scan, stack))
            TRY(add_members(scan, stack, error));
    /* Flats that bear the last view's number were taken after it. */
    frame_stack *flats = &scan->stacks[STACK_FLATS];
    const int64_t last = scan->stacks[STACK_VIEWS].frames[scan->views - 1].time;
    for (int64_t i = 0; i < flats->count; ++i)
        flats->frames[i].time =
            flats->frames[i].time < last ? flats->frames[i].time : TIME_AFTER_ALL;
    scan->setup.pixel_size = h5_length(scan->h5, path_in(scan->entry.text, "@pxsize").text, "mm");
    return take_angles(scan, error);
}

const h5_layout OLD_ALS_LAYOUT = {"older ALS", is_at, locate, complete};
