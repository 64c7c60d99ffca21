#include "io/hdf5/h5_direct.h"
#include "io/hdf5/h5_values.h"

#include <stdlib.h>

enum { SHORTEST_RUN = 256, NO_CHANNELS = H5S_MAX_RANK };

/* We open virtual sources to read them directly, and HDF5 may open each again. */
enum { MOST_DIRECT_SOURCES = 256 };

typedef struct h5_store {
    frame_store base;
    hid_t set;
    int skipped;      /* 1 for a single image, which has no first axis */
    int channel_axis; /* among the data set's own, or NO_CHANNELS */
    int64_t channel;
    h5_direct *direct; /* or NULL */
} h5_store;

/* The data set's own number for one of the store's axes. */
static int own_axis(const h5_store *self, int axis) {
    return axis - self->skipped + (axis - self->skipped >= self->channel_axis);
}

static astra_status store_read(frame_store *base, const row_choice box[3], box_target out,
                               read_space *space, astra_error *error) {
    const h5_store *self = (const h5_store *)base;
    const row_choice run = box[base->axes.frame];
    const int64_t last = run.first + (run.count - 1) * run.step;
    space->met_bad_chunk = false;
    if (self->direct && self->direct->read(self->direct, box, out, space))
        return ASTRA_OK;
    REQUIRE_OF(base, !space->met_bad_chunk, error,
               "cannot be read in frames %" PRId64 " to %" PRId64 ": a chunk there is damaged",
               run.first, last);
    /* Where virtual sources overlap, HDF5 may leave a gap between others unwritten. */
    memset(out.data, 0, (size_t)(box[0].count * out.strides[0] * value_bytes(out.takes_words)));
    const hsize_t channel = (hsize_t)self->channel;
    hsize_t first[] = {channel, channel, channel, channel}, step[] = {1, 1, 1, 1},
            count[] = {1, 1, 1, 1};
    for (int axis = self->skipped; axis < 3; ++axis) {
        first[own_axis(self, axis)] = (hsize_t)box[axis].first;
        step[own_axis(self, axis)] = (hsize_t)box[axis].step;
        count[own_axis(self, axis)] = (hsize_t)box[axis].count;
    }
    h5_guard guard;
    h5_enter(&guard);
    const hid_t stored = H5Dget_space(self->set),
                memory = H5Screate_simple(H5Sget_simple_extent_ndims(stored), count, NULL);
    const bool is_read =
        H5Sselect_hyperslab(stored, H5S_SELECT_SET, first, step, count, NULL) >= 0 &&
        H5Dread(self->set, out.takes_words ? H5T_NATIVE_UINT16 : H5T_NATIVE_FLOAT, memory, stored,
                H5P_DEFAULT, out.data) >= 0;
    h5_close(memory);
    h5_close(stored);
    h5_leave(&guard);
    REQUIRE_OF(base, is_read, error,
               "cannot be read in frames %" PRId64 " to %" PRId64 ", and may be damaged: %s",
               run.first, last, guard.cause);
    return ASTRA_OK;
}

/* Counts the stored chunks of the frames from `first` on, up to the first that is missing. */
static int64_t count_chunks(const h5_store *self, const hsize_t chunk[3], int64_t first) {
    const frame_store *s = &self->base;
    hsize_t at[3] = {0}, bytes = 0;
    hsize_t *row = &at[s->axes.row], *column = &at[s->axes.column];
    at[s->axes.frame] = (hsize_t)first;
    int64_t found = 0;
    for (; *row < (hsize_t)s->sizes[s->axes.row]; *row += chunk[s->axes.row])
        for (*column = 0; *column < (hsize_t)s->sizes[s->axes.column];
             *column += chunk[s->axes.column], ++found)
            if (H5Dget_chunk_storage_size(self->set, at + self->skipped, &bytes) < 0 || bytes == 0)
                return found;
    return found;
}

static bool mark_missing_chunks(const h5_store *self, hid_t creation, hid_t space,
                                bool *unwritten) {
    const frame_store *s = &self->base;
    hsize_t chunk[3] = {1, 1, 1}, stored = 0;
    if (H5Pget_chunk(creation, 3 - self->skipped, chunk + self->skipped) < 0 ||
        H5Dget_num_chunks(self->set, space, &stored) < 0)
        return false;
    const int64_t depth = (int64_t)chunk[s->axes.frame],
                  per_frame = ceil_div(s->sizes[s->axes.row], (int64_t)chunk[s->axes.row]) *
                              ceil_div(s->sizes[s->axes.column], (int64_t)chunk[s->axes.column]);
    int64_t left = (int64_t)stored;
    if (left >= per_frame * ceil_div(frames_in(s), depth))
        return true;
    for (int64_t first = 0; first < frames_in(s); first += depth) {
        const int64_t found = left >= per_frame ? count_chunks(self, chunk, first) : 0;
        left -= found;
        memset(unwritten + first, found < per_frame, (size_t)min64(depth, frames_in(s) - first));
    }
    return true;
}

static astra_status mark_unwritten(frame_store *base, bool *unwritten, astra_error *error) {
    const h5_store *self = (const h5_store *)base;
    h5_guard guard;
    h5_enter(&guard);
    const hid_t creation = H5Dget_create_plist(self->set), space = H5Dget_space(self->set);
    const H5D_layout_t layout = H5Pget_layout(creation);
    if (layout == H5D_CONTIGUOUS && H5Pget_external_count(creation) == 0 &&
        H5Dget_storage_size(self->set) == 0)
        memset(unwritten, true, (size_t)frames_in(base));
    const bool is_known =
        layout != H5D_CHUNKED || mark_missing_chunks(self, creation, space, unwritten);
    h5_close(space);
    h5_close(creation);
    h5_leave(&guard);
    REQUIRE_OF(base, is_known, error, "is damaged: %s", guard.cause);
    return ASTRA_OK;
}

static void store_close(frame_store *base) {
    const h5_store *self = (h5_store *)base;
    h5_guard guard;
    h5_enter(&guard);
    if (self->direct)
        self->direct->close(self->direct);
    h5_close(self->set);
    h5_leave(&guard);
    names_release(&base->files);
    free(base);
}

typedef struct axis_label {
    char text[32];
} axis_label;

static axis_label label_of(hid_t file, const char *path, int axis) {
    axis_label label;
    text_format(label.text, sizeof label.text, "@dim%d", axis);
    const h5_path attribute = path_in(path, label.text);
    h5_text(file, attribute.text, label.text, sizeof label.text);
    return label;
}

/* Gives the rank. */
static int read_sizes(hid_t file, const char *path, hsize_t sizes[H5S_MAX_RANK],
                      int *channel_axis) {
    OWNED(h5_close) const hid_t set = H5Dopen2(file, path, H5P_DEFAULT), space = H5Dget_space(set);
    const int rank = H5Sget_simple_extent_dims(space, sizes, NULL);
    *channel_axis = NO_CHANNELS;
    for (int axis = 0; axis < rank && rank > 2; ++axis)
        *channel_axis =
            strcmp(label_of(file, path, axis).text, "channel") == 0 ? axis : *channel_axis;
    return rank;
}

int64_t h5_count_channels(hid_t file, const char *path) {
    hsize_t sizes[H5S_MAX_RANK];
    int axis = 0;
    read_sizes(file, path, sizes, &axis);
    return axis == NO_CHANNELS ? 1 : min64((int64_t)(sizes[axis] & INT64_MAX), MOST_FRAMES);
}

/* Data Exchange writes theta:y:x, and CIL dim0 = angle, and so on. Whatever is not named as the
 * rows or the columns is the frames. */
static void read_axes(h5_store *self, hid_t file, const char *path) {
    char list[64];
    h5_text(file, path_in(path, "@axes").text, list, sizeof list);
    int row = -1, column = -1;
    char *rest = list;
    for (int axis = self->skipped; axis < 3; ++axis) {
        const axis_label dim = label_of(file, path, own_axis(self, axis));
        const char *name = rest ? strsep(&rest, ":") : "";
        row = strcmp(name, "y") == 0 || strcmp(dim.text, "vertical") == 0 ? axis : row;
        column = strcmp(name, "x") == 0 || strcmp(dim.text, "horizontal") == 0 ? axis : column;
    }
    row = row < 0 && self->skipped ? 0 : row;
    const store_axes usual = self->skipped ? SINOGRAM_ORDER : FRAME_ORDER;
    self->base.axes = row < 0 || column < 0 || row == column
                          ? usual
                          : (store_axes){3 - row - column, row, column};
}

astra_status h5_store_open(hid_t file, const char *name, const char *path, int64_t channel,
                           frame_store **made, astra_error *error) {
    h5_store *self = NULL;
    ALLOCATE(self, 1, error);
    frame_store *base = *made = &self->base;
    *base = (frame_store){store_read, NULL, store_close, .gain = 1};
    text_format(base->file, sizeof base->file, "%s", name);
    text_format(base->place, sizeof base->place, "%s", path);
    TRY(h5_open_set(file, name, path, &self->set, error));
    h5_name_type(self->set, base->type, sizeof base->type);
    REQUIRE_OF(base, base->type[0], error, "%s", "does not hold numbers");
    h5_storage storage = {&base->files};
    TRY(h5_check_readable(self->set, name, path, &storage, error));

    hsize_t sizes[H5S_MAX_RANK];
    const int all_axes = read_sizes(file, path, sizes, &self->channel_axis);
    const bool has_channels = self->channel_axis != NO_CHANNELS;
    const int rank = all_axes - has_channels;
    const hid_t creation = H5Dget_create_plist(self->set);
    if (H5Pget_fill_value(creation, H5T_NATIVE_FLOAT, &base->fill) < 0)
        base->fill = 0;
    h5_close(creation);
    REQUIRE_OF(base, rank == 2 || rank == 3, error,
               "has %d axes; frames need 3 (frame, row, column), and one sinogram 2", rank);
    self->skipped = 3 - rank;
    for (int axis = 0; axis < 3; ++axis)
        base->sizes[axis] =
            axis < self->skipped ? 1 : (int64_t)(sizes[own_axis(self, axis)] & INT64_MAX);
    self->channel = channel;
    base->mark_unwritten = has_channels ? NULL : mark_unwritten;
    read_axes(self, file, path);
    for (int axis = 0; axis < 3; ++axis)
        base->chunk[axis] = max64(storage.chunk[axis], 1);
    base->is_packed = storage.is_packed;
    base->holds_words = strcmp(base->type, "uint16") == 0;
    if (base->axes.column == 2 && !has_channels && base->files.count <= MOST_DIRECT_SOURCES)
        self->direct = h5_direct_open(self->set, sample_type_named(base->type));
    const int openers = self->direct && base->files.count > 1 ? 2 : 1;
    base->cache_bytes = openers * storage.cache_bytes;
    base->open_sources = openers * max64(base->files.count - 1, 0);
    /* HDF5 reads in runs along the last axis, which a batch must not cut short. */
    if (base->axes.frame == 2)
        base->chunk[2] = round_up(SHORTEST_RUN, base->chunk[2]);
    return ASTRA_OK;
}
