/* What the readers of all layouts do alike. */
#include "io/layout/layout.h"

#include "base/text/units.h"
#include "io/files/files.h"

astra_status refuse_as_h5(const char *path, const char *cause, astra_error *error) {
    char why[ASTRA_MESSAGE_SIZE];
    text_format(why, sizeof why, "%s", cause); /* the next call to HDF5 may replace it */
    REQUIRE(size_of_file(path) != 0, error, "%s is empty; copy it again", path);
    REQUIRE(H5Fis_hdf5(path) != 0, error,
            "%s is in no format that is read here, as it is not an HDF5 file; convert it to HDF5 "
            "or TIFF",
            path);
    return FAIL(error, ASTRA_BAD_INPUT,
                "%s is a damaged HDF5 file, or one that is still being written (%s)", path, why);
}

astra_status open_h5_file(const char *path, hid_t *file, astra_error *error) {
    H5_ENTERED(guard);
    *file = h5_open(path);
    return *file >= 0 ? ASTRA_OK : refuse_as_h5(path, guard.cause, error);
}

astra_status adopt_store(scan_file *scan, frame_store *store, astra_status status) {
    if (store) {
        store->next = scan->stores;
        scan->stores = store;
    }
    return status;
}

astra_status open_h5_store(scan_file *scan, hid_t file, const char *name, const char *path,
                           frame_store **store, astra_error *error) {
    *store = NULL;
    const astra_status status = h5_store_open(file, name, path, scan->channel, store, error);
    return adopt_store(scan, *store, status);
}

astra_status open_image_store(scan_file *scan, const scan_reader *format, const char *name,
                              char *const *paths, int64_t count, frame_store **store,
                              astra_error *error) {
    *store = NULL;
    const astra_status status =
        format->open_frames(name, paths, count, scan->settings, store, error);
    return adopt_store(scan, *store, status);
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

astra_status add_store_of_views(scan_file *scan, frame_store *store, astra_error *error) {
    TRY(orient_views(scan, store, error));
    scan->views = frames_in(store);
    return stack_add_all(&scan->stacks[STACK_VIEWS], store, 0, error);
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

astra_status begin_motion(scan_file *scan, motion_kind kind, const char *source,
                          astra_error *error) {
    scan->motion_kind = kind;
    for (stored_motion *motion = scan->motion; motion < scan->motion + 2; ++motion) {
        motion->list = (stored_values){scan->views, 1, .unit = "pixels"};
        ALLOCATE(motion->list.values, scan->views, error);
        text_format(motion->source.text, sizeof motion->source.text, "%s", source);
    }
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
