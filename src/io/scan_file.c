#include "io/layout.h"

#include "base/units.h"
#include "io/draft.h"
#include "io/text.h"
#include "io/tiff.h"
#include "io/writer.h"

#include <stdlib.h>
#include <strings.h>

astra_status open_h5_file(const char *path, hid_t *file, astra_error *error) {
    h5_guard guard;
    h5_enter(&guard);
    *file = h5_open(path);
    h5_leave(&guard);
    REQUIRE(*file >= 0, error, "%s: not an HDF5 file, or a damaged one (%s)", path, guard.cause);
    return ASTRA_OK;
}

static astra_status adopt(scan_file *scan, frame_store *store, astra_status status) {
    if (store) {
        store->next = scan->stores;
        scan->stores = store;
    }
    return status;
}

astra_status open_h5_store(scan_file *scan, hid_t file, const char *name, const char *path,
                           frame_store **store, astra_error *error) {
    *store = NULL;
    const astra_status status = h5_store_open(file, name, path, store, error);
    return adopt(scan, *store, status);
}

astra_status open_tiff_store(scan_file *scan, const char *name, char *const *paths, int64_t count,
                             frame_store **store, astra_error *error) {
    *store = NULL;
    const astra_status status = tiff_store_open(name, paths, count, false, store, error);
    return adopt(scan, *store, status);
}

static bool fits(const scan_file *scan, const frame_store *store, store_axes axes) {
    return store->sizes[axes.row] == scan->rows && store->sizes[axes.column] == scan->columns;
}

static astra_status check_fit(const scan_file *scan, const frame_store *store, astra_error *error) {
    REQUIRE_OF(store, frames_in(store) == 0 || fits(scan, store, store->axes), error,
               "has frames of %" PRId64 " x %" PRId64 ", but the views are %" PRId64 " x %" PRId64
               " (rows x columns); they must come from the same scan",
               store->sizes[store->axes.row], store->sizes[store->axes.column], scan->rows,
               scan->columns);
    return ASTRA_OK;
}

astra_status orient_views(scan_file *scan, frame_store *store, astra_error *error) {
    if (scan->settings->stored_order != ASTRA_ORDER_AUTO)
        store->axes =
            scan->settings->stored_order == ASTRA_ORDER_FRAMES ? FRAME_ORDER : SINOGRAM_ORDER;
    TRY(store_check(store, error));
    REQUIRE_OF(store, frames_in(store) > 0, error, "%s", "has 0 frames; the scan never started");
    if (scan->rows == 0) {
        scan->rows = store->sizes[store->axes.row];
        scan->columns = store->sizes[store->axes.column];
    }
    return check_fit(scan, store, error);
}

/* Flats often lack the views' label, or are a single image, so their sizes tell their order. */
astra_status orient_fields(const scan_file *scan, frame_store *store, astra_error *error) {
    const store_axes like_views = scan->stacks[STACK_VIEWS].frames[0].store->axes;
    if (store->sizes[0] == 1 && fits(scan, store, FRAME_ORDER))
        store->axes = FRAME_ORDER;
    else if (store->sizes[0] == 1 && fits(scan, store, SINOGRAM_ORDER))
        store->axes = SINOGRAM_ORDER;
    else if (!fits(scan, store, store->axes) && fits(scan, store, like_views))
        store->axes = like_views;
    return check_fit(scan, store, error);
}

astra_status add_fields(scan_file *scan, scan_stack stack, frame_store *store, int64_t time,
                        astra_error *error) {
    TRY(orient_fields(scan, store, error));
    return stack_add_all(&scan->stacks[stack], store, time, error);
}

const char *flag_for(const scan_file *scan, scan_stack stack) {
    return stack == STACK_FLATS   ? scan->settings->flats
           : stack == STACK_DARKS ? scan->settings->darks
                                  : NULL;
}

astra_status add_own_fields(scan_file *scan, scan_stack stack, const char *path, int64_t time,
                            astra_error *error) {
    if (flag_for(scan, stack) || !h5_has_link(scan->h5, path))
        return ASTRA_OK;
    frame_store *store = NULL;
    TRY(open_h5_store(scan, scan->h5, scan->path, path, &store, error));
    return add_fields(scan, stack, store, time, error);
}

astra_status set_even_angles(scan_file *scan, double start, double step, const double *steps,
                             const char *source, astra_error *error) {
    stored_values *list = &scan->angles.list;
    *list = (stored_values){scan->views, 1, .unit = "degrees"};
    ALLOCATE(list->values, list->count, error);
    for (int64_t view = 0; view < list->count; ++view)
        list->values[view] = start + step * (steps ? steps[view] : (double)view);
    text_format(scan->angles.source, sizeof scan->angles.source, "%s", source);
    return ASTRA_OK;
}

/* A pixel size that cannot be used costs the scale of the result, but not the picture. */
void take_pixel_size(scan_file *scan, const char *group, const char *const *paths,
                     const char *usual_unit) {
    h5_path unusable = {""};
    for (; *paths && isnan(scan->setup.pixel_size); ++paths) {
        const h5_path path = path_in(group, *paths);
        scan->setup.pixel_size = h5_length(scan->h5, path.text, usual_unit);
        unusable = h5_has_link(scan->h5, path.text) ? path : unusable;
    }
    if (isnan(scan->setup.pixel_size) && isnan(scan->settings->setup.pixel_size) && *unusable.text)
        WARN(scan->observer,
             "%s is not one length with a known unit, so lengths are in pixels; give --pixel-size",
             unusable.text);
}

double read_energy(const scan_file *scan, const char *path, const char *usual_unit) {
    const measure found = h5_measure(scan->h5, path);
    const double energy = found.value * kiloelectronvolts_in(*found.unit ? found.unit : usual_unit);
    return energy > 0 ? energy : NAN;
}

astra_status take_pose(scan_file *scan, pose scanner, astra_error *error) {
    scanner.rows = scan->rows;
    scanner.columns = scan->columns;
    astra_error why;
    scan->knows_orientation = setup_of_pose(scanner, &scan->setup, &scan->flip_rows,
                                            &scan->flip_columns, &why) == ASTRA_OK;
    REQUIRE(scan->knows_orientation || scan->settings->setup.geometry != ASTRA_GEOMETRY_AUTO, error,
            "%s: its geometry is no orbit, as %s; give --geometry, with --vectors if need be",
            scan->path, why.message);
    if (!scan->knows_orientation)
        scan->flip_rows = scan->flip_columns = false;
    return ASTRA_OK;
}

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
