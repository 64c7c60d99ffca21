#include "io/layout.h"

#include "io/draft.h"
#include "io/text.h"
#include "io/tiff.h"

#include <stdlib.h>

/* Numbers the views, and adds the flats and darks that flags name. */
static astra_status complete_stacks(scan_file *scan, astra_error *error) {
    for (int64_t view = 0; view < scan->stacks[STACK_VIEWS].count; ++view)
        scan->stacks[STACK_VIEWS].frames[view].time = view;
    for (scan_stack stack = STACK_FLATS; stack < STACKS && !scan->lack.status; ++stack)
        if (flag_for(scan, stack))
            TRY(add_fields_from(scan, stack, flag_for(scan, stack), error));
    scan->flat_gain = scan->settings->flats ? 1 : scan->flat_gain;
    return ASTRA_OK;
}

static astra_status read_scan(scan_file *scan, const name_list *files, astra_error *error) {
    const astra_settings *s = scan->settings;
    const char *first = files->names[0];
    const bool is_nikon = files->count == 1 && has_suffix(first, ".xtekct"),
               is_h5 = !is_nikon && !has_tiff_suffix(first);
    if (!is_h5 && (s->entry || s->data || s->image_key))
        WARN(scan->observer, "--entry, --data and --image-key have no effect: they are for HDF5");
    if (is_h5 || is_nikon)
        text_format(scan->path, sizeof scan->path, "%s", first);
    TRY(is_h5      ? read_h5_scan(scan, files, error)
        : is_nikon ? read_nikon_scan(scan, error)
                   : read_tiff_scan(scan, files, error));
    return complete_stacks(scan, error);
}

static void begin(scan_file *file, const char *name, const astra_settings *settings,
                  const astra_observer *observer) {
    *file = (scan_file){.stacks = {{.constant = NAN}, {.constant = NAN}, {.constant = NAN}},
                        .flat_gain = 1,
                        .setup = setup_defaults(),
                        .bare_pixel = 1,
                        .energy = NAN,
                        .propagation_distance = NAN,
                        .settings = settings,
                        .observer = observer,
                        .angles = {.usual_unit = ASTRA_ANGLES_DEGREES, .sign = 1}};
    text_format(file->path, sizeof file->path, "%s", name);
}

astra_status scan_file_open_live(scan_file *file, const astra_live_scan *given,
                                 const astra_settings *settings, const astra_observer *observer,
                                 astra_error *error) {
    begin(file, "the live scan", settings, observer);
    TRY(read_live_scan(file, given, error));
    h5_guard guard;
    h5_enter(&guard);
    const astra_status status = complete_stacks(file, error);
    h5_leave(&guard);
    return status;
}

astra_status scan_file_open(scan_file *file, const char *name, const astra_settings *settings,
                            const astra_observer *observer, astra_error *error) {
    begin(file, name, settings, observer);
    name_list files = {0};
    astra_status status = names_find_files(name, &files, error);
    h5_guard guard;
    h5_enter(&guard);
    if (status == ASTRA_OK)
        status = read_scan(file, &files, error);
    h5_leave(&guard);
    names_release(&files);
    return status;
}

void scan_file_close(scan_file *file) {
    for (frame_store *next = NULL; file->stores; file->stores = next) {
        next = file->stores->next;
        file->stores->close(file->stores);
    }
    for (int stack = 0; stack < STACKS; ++stack)
        stack_release(&file->stacks[stack]);
    free(file->angles.list.values);
    free(file->vectors.values);
    free(file->view_numbers.values);
    for (int axis = 0; axis < COUNT_OF(file->motion); ++axis)
        free(file->motion[axis].list.values);
    h5_guard guard;
    h5_enter(&guard);
    h5_close(file->h5);
    h5_leave(&guard);
}

astra_stack_info scan_file_describe(const scan_file *file, scan_stack stack) {
    const frame_stack *frames = &file->stacks[stack];
    astra_stack_info info = {.frames = stack == STACK_VIEWS ? file->views : frames->count,
                             .constant = frames->constant};
    if (frames->count == 0)
        return info;
    const frame_store *first = frames->frames[0].store,
                      *last = frames->frames[frames->count - 1].store;
    const bool is_elsewhere = strcmp(first->file, file->path) != 0,
               is_named = has_tiff_suffix(first->place);
    text_format(info.path, sizeof info.path, "%s%s%s%s",
                is_elsewhere && !is_named ? first->file : "", is_elsewhere && !is_named ? "::" : "",
                first->place, last == first ? "" : " and others");
    memcpy(info.type, first->type, sizeof info.type);
    return info;
}

bool scan_file_uses(const scan_file *file, const char *path) {
    for (const frame_store *store = file->stores; store; store = store->next)
        for (int64_t i = 0; i < store->files.count; ++i)
            if (same_file(store->files.names[i], path))
                return true;
    return same_file(file->path, path);
}
