#include "io/scan_file.h"

#include "geometry/geometry.h"
#include "io/h5.h"
#include "io/writer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BATCH_FLOATS = 8 << 20 };

struct scan_file {
    scan_contents contents;
    hid_t file, sets[STACKS];
    bool rows_first[STACKS]; /* stored as [row][frame][column] */
    h5_guard guard;
};

/* Refuses the scan for something about one of its data sets. */
#define REQUIRE_OF(scan, set_path, condition, error, format, ...)                                  \
    REQUIRE(condition, error, "%s: %s " format, (scan)->contents.path, set_path, __VA_ARGS__)

static astra_status open_set(scan_file *scan, const char *path, hid_t *set, astra_error *error) {
    *set = H5Dopen2(scan->file, path, H5P_DEFAULT);
    if (*set >= 0)
        return ASTRA_OK;
    char link[512];
    const char *target = NULL;
    H5L_info_t info;
    REQUIRE_OF(scan, path,
               !(H5Lget_info(scan->file, path, &info, H5P_DEFAULT) >= 0 &&
                 info.type == H5L_TYPE_EXTERNAL && info.u.val_size <= sizeof link &&
                 H5Lget_val(scan->file, path, link, sizeof link, H5P_DEFAULT) >= 0 &&
                 H5Lunpack_elink_val(link, info.u.val_size, NULL, &target, NULL) >= 0),
               error, "links to %s, which is missing or unreadable; put it beside the scan",
               target);
    return FAIL(error, ASTRA_BAD_INPUT, "%s: %s cannot be opened as a data set: %s",
                scan->contents.path, path, scan->guard.cause);
}

/* Such as "uint16", or "" for what is not a number. */
static void name_type(hid_t set, char *name, size_t size) {
    const hid_t type = H5Dget_type(set);
    const H5T_class_t kind = H5Tget_class(type);
    name[0] = '\0';
    if (kind == H5T_FLOAT)
        text_format(name, size, "float%zu", 8 * H5Tget_size(type));
    else if (kind == H5T_INTEGER)
        text_format(name, size, "%sint%zu", H5Tget_sign(type) == H5T_SGN_NONE ? "u" : "",
                    8 * H5Tget_size(type));
    h5_close(type);
}

/* The rank, or a negative number. */
static int read_sizes(hid_t set, hsize_t sizes[H5S_MAX_RANK]) {
    const hid_t space = H5Dget_space(set);
    const int rank = H5Sget_simple_extent_dims(space, sizes, NULL);
    h5_close(space);
    return rank;
}

/* The id of a filter that the data set needs and HDF5 lacks, or 0. */
static H5Z_filter_t missing_filter(hid_t set) {
    const hid_t creation = H5Dget_create_plist(set);
    H5Z_filter_t missing = 0;
    for (int i = 0; i < H5Pget_nfilters(creation); ++i) {
        const H5Z_filter_t id =
            H5Pget_filter2(creation, (unsigned)i, NULL, NULL, NULL, 0, NULL, NULL);
        if (id > 0 && H5Zfilter_avail(id) <= 0)
            missing = id;
    }
    h5_close(creation);
    return missing;
}

static astra_status measure_stack(scan_file *scan, scan_stack stack, astra_error *error) {
    scan_contents *contents = &scan->contents;
    astra_stack_info *info = &contents->stacks[stack];
    hsize_t sizes[H5S_MAX_RANK] = {0};
    const int rank = read_sizes(scan->sets[stack], sizes);
    const bool lone_frame = rank == 2 && stack != STACK_VIEWS;
    REQUIRE_OF(scan, info->path, rank == 3 || lone_frame, error,
               "has %d axes; frames need 3 (frame, row, column)", rank);
    char axes[32];
    h5_read_text(scan->sets[stack], "axes", axes, sizeof axes);
    const char *last_axis = strrchr(axes, ':');
    REQUIRE_OF(scan, info->path, !strstr(axes, "x:") || strcmp(last_axis, ":x") == 0, error,
               "has the axes %s; the columns, x, must come last", axes);
    const bool rows_first = scan->rows_first[stack] = !lone_frame && strncmp(axes, "y:", 2) == 0;
    const int64_t frames = lone_frame ? 1 : (int64_t)sizes[rows_first];
    const int64_t rows = (int64_t)sizes[lone_frame || rows_first ? 0 : 1],
                  columns = (int64_t)sizes[rank - 1];
    if (frames == 0 && stack != STACK_VIEWS)
        return ASTRA_OK;
    REQUIRE_OF(
        scan, info->path,
        min64(frames, min64(rows, columns)) >= 1 && max64(frames, max64(rows, columns)) <= MAX_AXIS,
        error, "has %" PRId64 " frames of %" PRId64 " x %" PRId64 "; each must be from 1 to %d",
        frames, rows, columns, MAX_AXIS);
    if (stack == STACK_VIEWS) {
        contents->rows = rows;
        contents->columns = columns;
    }
    REQUIRE_OF(scan, info->path, rows == contents->rows && columns == contents->columns, error,
               "has frames of %" PRId64 " x %" PRId64 ", but the views are %" PRId64 " x %" PRId64
               " (rows x columns); they must come from the same scan",
               rows, columns, contents->rows, contents->columns);
    info->frames = frames;
    return ASTRA_OK;
}

static astra_status open_stack(scan_file *scan, scan_stack stack, astra_error *error) {
    astra_stack_info *info = &scan->contents.stacks[stack];
    if (!h5_has_link(scan->file, info->path)) {
        REQUIRE_OF(scan, info->path, stack != STACK_VIEWS, error, "is missing; %s",
                   "only Data Exchange scans can be read");
        return ASTRA_OK;
    }
    TRY(open_set(scan, info->path, &scan->sets[stack], error));
    name_type(scan->sets[stack], info->type, sizeof info->type);
    REQUIRE_OF(scan, info->path, info->type[0], error, "%s", "does not hold numbers");
    const H5Z_filter_t filter = missing_filter(scan->sets[stack]);
    REQUIRE_OF(scan, info->path, !filter, error,
               "needs HDF5 filter %d; install its plug-in, and name its folder in HDF5_PLUGIN_PATH",
               filter);
    return measure_stack(scan, stack, error);
}

static astra_status open_stacks(scan_file *scan, astra_error *error) {
    scan_contents *contents = &scan->contents;
    scan->file = h5_open(contents->path);
    REQUIRE(scan->file >= 0, error, "%s: not an HDF5 file, or a damaged one (%s)", contents->path,
            scan->guard.cause);
    char format[32];
    h5_read_text(scan->file, "format", format, sizeof format);
    REQUIRE(strcmp(format, VOLUME_FORMAT.name) != 0, error,
            "%s: this is a reconstructed volume; give the scan that it came from", contents->path);
    for (int stack = 0; stack < STACKS; ++stack)
        TRY(open_stack(scan, (scan_stack)stack, error));
    contents->integer_views = strstr(contents->stacks[STACK_VIEWS].type, "int") != NULL;
    h5_read_text(scan->sets[STACK_VIEWS], "units", contents->view_unit, sizeof contents->view_unit);
    const hid_t group = H5Gopen2(scan->file, GEOMETRY_PATH, H5P_DEFAULT);
    if (group >= 0)
        h5_read_text(group, "geometry", contents->geometry, sizeof contents->geometry);
    h5_close(group);
    return ASTRA_OK;
}

astra_status scan_file_open(const char *path, scan_file **file, astra_error *error) {
    struct stat found;
    REQUIRE(stat(path, &found) == 0 && access(path, R_OK) == 0, error, "%s: %s", path,
            strerror(errno));
    REQUIRE(S_ISREG(found.st_mode), error, "%s: not a file; give an HDF5 scan", path);
    ALLOCATE(*file, 1, error);
    scan_file *scan = *file;
    scan->contents = (scan_contents){
        .path = path, .stacks = {{.path = VIEWS_PATH}, {.path = FLATS_PATH}, {.path = DARKS_PATH}}};
    h5_enter(&scan->guard);
    const astra_status status = open_stacks(scan, error);
    h5_leave(&scan->guard);
    return status;
}

void scan_file_close(scan_file *file) {
    if (!file)
        return;
    h5_enter(&file->guard);
    for (int stack = 0; stack < STACKS; ++stack)
        h5_close(file->sets[stack]);
    h5_close(file->file);
    h5_leave(&file->guard);
    free(file);
}

const scan_contents *scan_file_contents(const scan_file *file) {
    return &file->contents;
}

static astra_status read_values(scan_file *scan, const char *path, hid_t set, scan_values *out,
                                astra_error *error) {
    static const char *const UNIT_NAMES[] = {"units", "unit", "angle_unit"};
    char type[16];
    name_type(set, type, sizeof type);
    REQUIRE_OF(scan, path, type[0], error, "%s", "does not hold numbers");
    const hid_t space = H5Dget_space(set);
    const int64_t count = H5Sget_simple_extent_npoints(space);
    h5_close(space);
    REQUIRE_OF(scan, path, count >= 0 && count <= MAX_AXIS, error,
               "has %" PRId64 " values; the limit is %d", count, MAX_AXIS);
    ALLOCATE(out->values, count, error);
    REQUIRE_OF(scan, path,
               H5Dread(set, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, out->values) >= 0,
               error, "cannot be read: %s", scan->guard.cause);
    hsize_t sizes[H5S_MAX_RANK];
    const int rank = read_sizes(set, sizes);
    out->count = count;
    out->width = rank > 0 ? (int64_t)sizes[rank - 1] : 1;
    for (int i = 0; i < COUNT_OF(UNIT_NAMES) && !out->unit[0]; ++i)
        h5_read_text(set, UNIT_NAMES[i], out->unit, sizeof out->unit);
    return ASTRA_OK;
}

astra_status scan_file_read_values(scan_file *file, const char *path, scan_values *values,
                                   astra_error *error) {
    *values = (scan_values){0};
    astra_status status = ASTRA_OK;
    h5_enter(&file->guard);
    if (h5_has_link(file->file, path)) {
        hid_t set = H5I_INVALID_HID;
        status = open_set(file, path, &set, error);
        if (status == ASTRA_OK)
            status = read_values(file, path, set, values, error);
        h5_close(set);
    }
    h5_leave(&file->guard);
    return status;
}

/* Reads some frames' rows in the order that they are stored in. */
static astra_status read_batch(scan_file *scan, scan_stack stack, row_choice rows,
                               int64_t first_frame, int64_t frames, float *batch,
                               astra_error *error) {
    const int frame_axis = scan->rows_first[stack], row_axis = 1 - frame_axis;
    hsize_t start[3] = {0}, step[3] = {1, 1, 1}, count[3] = {0, 0, (hsize_t)scan->contents.columns};
    start[frame_axis] = (hsize_t)first_frame;
    count[frame_axis] = (hsize_t)frames;
    start[row_axis] = (hsize_t)rows.first;
    step[row_axis] = (hsize_t)rows.step;
    count[row_axis] = (hsize_t)rows.count;

    h5_enter(&scan->guard);
    const hid_t stored = H5Dget_space(scan->sets[stack]);
    const int skip = H5Sget_simple_extent_ndims(stored) == 2; /* a lone frame has no frame axis */
    const hid_t memory = H5Screate_simple(3 - skip, count + skip, NULL);
    const bool read =
        H5Sselect_hyperslab(stored, H5S_SELECT_SET, start + skip, step + skip, count + skip,
                            NULL) >= 0 &&
        H5Dread(scan->sets[stack], H5T_NATIVE_FLOAT, memory, stored, H5P_DEFAULT, batch) >= 0;
    h5_close(memory);
    h5_close(stored);
    h5_leave(&scan->guard);
    REQUIRE_OF(scan, scan->contents.stacks[stack].path, read, error,
               "cannot be read in frames %" PRId64 " to %" PRId64 ", and may be damaged: %s",
               first_frame, first_frame + frames - 1, scan->guard.cause);
    return ASTRA_OK;
}

astra_status scan_file_read_rows(scan_file *file, scan_stack stack, row_choice rows, float *out,
                                 const astra_progress *progress, astra_error *error) {
    const int64_t frames = file->contents.stacks[stack].frames, columns = file->contents.columns;
    const int64_t per_batch = min64(frames, max64(1, BATCH_FLOATS / (rows.count * columns)));
    float *batch = NULL;
    ALLOCATE(batch, per_batch * rows.count * columns, error);
    astra_status status = ASTRA_OK;
    for (int64_t first = 0; first < frames && status == ASTRA_OK; first += per_batch) {
        const int64_t count = min64(per_batch, frames - first);
        status = read_batch(file, stack, rows, first, count, batch, error);
        if (status != ASTRA_OK)
            break;
        for (int64_t frame = 0; frame < count; ++frame)
            for (int64_t row = 0; row < rows.count; ++row) {
                const int64_t line =
                    file->rows_first[stack] ? row * count + frame : frame * rows.count + row;
                memcpy(out + (row * frames + first + frame) * columns, batch + line * columns,
                       (size_t)columns * sizeof(float));
            }
        status = progress_report(progress, (double)(first + count) / (double)frames, error);
    }
    free(batch);
    return status;
}
