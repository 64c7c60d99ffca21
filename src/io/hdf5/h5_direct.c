#include "io/hdf5/h5_direct.h"

#include "io/files/files.h"

#include <limits.h>
#include <stdlib.h>

/* HDF5 1.10 walks its whole index to find one address. With more chunks than this, it is faster to
 * let it fetch their bytes. */
enum { MOST_ADDRESSES = 8192 };

typedef struct chunk_place {
    haddr_t address; /* undefined where HDF5 must fetch the bytes */
    hsize_t bytes;   /* 0 until it has been looked up */
    unsigned skipped_filters;
} chunk_place;

typedef struct stored_set {
    h5_direct base;
    hid_t set;
    int skipped_axes;
    plain_array whole; /* for a contiguous data set; and else the model of a chunk */
    bool is_chunked, is_shuffled;
    chunk_filter packing; /* of no id, for none */
    int64_t known;        /* how many places are kept: all or none */
    chunk_place places[];
} stored_set;

static bool has_type(hid_t set, const sample_type *wanted) {
    const hid_t usual[] = {H5T_NATIVE_UINT8,  H5T_NATIVE_UINT16, H5T_NATIVE_UINT32,
                           H5T_NATIVE_UINT64, H5T_NATIVE_INT8,   H5T_NATIVE_INT16,
                           H5T_NATIVE_INT32,  H5T_NATIVE_INT64,  H5T_NATIVE_FLOAT,
                           H5T_NATIVE_DOUBLE};
    const hid_t type = H5Dget_type(set);
    bool found = false;
    for (int i = 0; i < COUNT_OF(usual); ++i)
        found |= H5Tequal(type, usual[i]) > 0;
    h5_close(type);
    char name[16] = "";
    h5_name_type(set, name, sizeof name);
    return found && wanted && strcmp(name, wanted->name) == 0;
}

/* At most a shuffle, and then one packing that we know. */
static bool read_filters(hid_t creation, stored_set *self) {
    const int count = H5Pget_nfilters(creation);
    unsigned options = 0;
    chunk_filter last = {0};
    for (int i = 0; i < count; ++i) {
        last = (chunk_filter){0};
        last.id = H5Pget_filter2(creation, (unsigned)i, NULL, &(size_t){MOST_FILTER_TERMS},
                                 last.terms, 0, NULL, NULL);
        self->is_shuffled |= i == 0 && last.id == H5Z_FILTER_SHUFFLE;
    }
    self->packing = codec_knows(last.id) ? last : (chunk_filter){0};
    return count == self->is_shuffled + (self->packing.id != 0) &&
           H5Pget_chunk_opts(creation, &options) >= 0 && options == 0;
}

/* Versions of HDF5 differ on whether a chunk's address counts a user block. */
static bool find_file(hid_t set, int *descriptor) {
    const hid_t file = H5Iget_file_id(set), creation = H5Fget_create_plist(file);
    hsize_t user_block = 1;
    *descriptor = H5Pget_userblock(creation, &user_block) >= 0 ? h5_descriptor(file) : -1;
    h5_close(creation);
    h5_close(file);
    return *descriptor >= 0 && user_block == 0;
}

static bool find_layout(hid_t creation, stored_set *self) {
    self->is_chunked = H5Pget_layout(creation) == H5D_CHUNKED;
    hsize_t chunk[3] = {1, 1, 1};
    const haddr_t address = self->is_chunked ? 0 : H5Dget_offset(self->set);
    const bool is_known =
        self->is_chunked
            ? H5Pget_chunk(creation, 3 - self->skipped_axes, chunk + self->skipped_axes) > 0 &&
                  read_filters(creation, self)
            : address != HADDR_UNDEF && H5Pget_external_count(creation) == 0;
    self->whole.offset = (int64_t)(address & INT64_MAX / 2);
    for (int axis = 0; axis < 3; ++axis)
        self->whole.sizes[axis] =
            self->is_chunked ? (int64_t)(chunk[axis] & UINT32_MAX) : self->base.sizes[axis];
    return is_known;
}

/* An index for one unlimited axis puts that axis first. Unless it is first anyway, HDF5 1.10 then
 * gives the address of another chunk than the one asked for. */
static bool has_sure_addresses(hid_t set) {
    hsize_t limits[H5S_MAX_RANK] = {0};
    const hid_t space = H5Dget_space(set);
    const bool is_known = H5Sget_simple_extent_dims(space, NULL, limits) >= 0;
    h5_close(space);
    return is_known && (limits[0] == H5S_UNLIMITED ||
                        (limits[1] == H5S_UNLIMITED) == (limits[2] == H5S_UNLIMITED));
}

static int64_t chunks_along(const stored_set *self, int axis) {
    return ceil_div(self->base.sizes[axis], self->whole.sizes[axis]);
}

/* HDF5 2 also takes the size of the buffer. */
static herr_t fetch_chunk(hid_t set, const hsize_t *at, chunk_place *place, void *bytes) {
#if H5_VERSION_GE(2, 0, 0)
    size_t size = (size_t)place->bytes;
    const herr_t status =
        H5Dread_chunk2(set, H5P_DEFAULT, at, &place->skipped_filters, bytes, &size);
    return size == place->bytes ? status : -1;
#else
    return H5Dread_chunk(set, H5P_DEFAULT, at, &place->skipped_filters, bytes);
#endif
}

/* Without an address, it also fetches the bytes into `fetched`. */
static chunk_place find_chunk(stored_set *self, const int64_t index[3], byte_buffer *fetched) {
    hsize_t corner[3];
    for (int axis = 0; axis < 3; ++axis)
        corner[axis] = (hsize_t)index[axis] * (hsize_t)self->whole.sizes[axis];
    const hsize_t *at = corner + self->skipped_axes;
    chunk_place place = {HADDR_UNDEF};
    h5_guard guard;
    h5_enter(&guard);
    if (self->known) {
        chunk_place *kept =
            &self->places[(index[0] * chunks_along(self, 1) + index[1]) * chunks_along(self, 2) +
                          index[2]];
        if (!kept->bytes && (H5Dget_chunk_info_by_coord(self->set, at, &kept->skipped_filters,
                                                        &kept->address, &kept->bytes) < 0 ||
                             kept->address > INT64_MAX / 2))
            kept->bytes = 0;
        place = *kept;
    } else if (H5Dget_chunk_storage_size(self->set, at, &place.bytes) < 0 || place.bytes == 0 ||
               buffer_reserve(fetched, (int64_t)place.bytes, NULL) != ASTRA_OK ||
               fetch_chunk(self->set, at, &place, fetched->data) < 0) {
        place.bytes = 0;
    }
    h5_leave(&guard);
    return place;
}

/* Leaves a chunk's values in memory, or where they are stored if they need no unpacking. */
static bool open_chunk(stored_set *self, const int64_t index[3], read_space *space,
                       plain_array *chunk) {
    byte_buffer *held = &space->buffers[0], *spare = &space->buffers[1];
    const chunk_place place = find_chunk(self, index, held);
    *chunk = self->whole;
    const int64_t values = chunk->sizes[0] * chunk->sizes[1] * chunk->sizes[2],
                  size = size_product(values, chunk->type->bytes), bytes = (int64_t)place.bytes;
    const bool unshuffles = self->is_shuffled && !(place.skipped_filters & 1),
               unpacks = self->packing.id && !(place.skipped_filters >> self->is_shuffled & 1);
    if (bytes <= 0 || (!unpacks && bytes != size))
        return false;
    if (place.address != HADDR_UNDEF && !unshuffles && !unpacks) {
        chunk->offset = (int64_t)place.address;
        return true;
    }
    if (buffer_reserve(spare, size, NULL) != ASTRA_OK ||
        (place.address != HADDR_UNDEF &&
         (buffer_reserve(held, max64(bytes, size), NULL) != ASTRA_OK ||
          !read_at(chunk->descriptor, held->data, bytes, (int64_t)place.address))))
        return false;
    chunk->memory = held->data;
    if (unpacks &&
        !codec_unpack(&self->packing, held->data, bytes, chunk->memory = spare->data, size)) {
        space->met_bad_chunk = self->packing.id != FILTER_ZLIB && size <= INT_MAX;
        return false;
    }
    byte_buffer *other = unpacks ? held : spare;
    if (unshuffles && buffer_reserve(other, size, NULL) != ASTRA_OK)
        return false;
    if (unshuffles) {
        codec_shuffle(chunk->memory, values, chunk->type->bytes, true, other->data);
        chunk->memory = other->data;
    }
    return true;
}

static bool read_chunk(stored_set *self, const int64_t index[3], const row_choice box[3],
                       box_target out, read_space *space) {
    astra_range bounds[3];
    for (int axis = 0; axis < 3; ++axis)
        bounds[axis] = (astra_range){index[axis] * self->whole.sizes[axis],
                                     (index[axis] + 1) * self->whole.sizes[axis]};
    row_choice inside[3];
    if (!box_within(box, bounds, inside, &out))
        return true;
    plain_array chunk;
    return open_chunk(self, index, space, &chunk) &&
           plain_read(&chunk, inside, out, &space->buffers[0]);
}

static bool read_box(h5_direct *base, const row_choice box[3], box_target out, read_space *space) {
    stored_set *self = (stored_set *)base;
    if (!self->is_chunked)
        return plain_read(&self->whole, box, out, &space->buffers[0]);
    int64_t first[3], last[3], at[3];
    for (int axis = 0; axis < 3; ++axis) {
        first[axis] = box[axis].first / self->whole.sizes[axis];
        last[axis] =
            (box[axis].first + (box[axis].count - 1) * box[axis].step) / self->whole.sizes[axis];
    }
    for (at[0] = first[0]; at[0] <= last[0]; ++at[0])
        for (at[1] = first[1]; at[1] <= last[1]; ++at[1])
            for (at[2] = first[2]; at[2] <= last[2]; ++at[2])
                if (!read_chunk(self, at, box, out, space))
                    return false;
    return true;
}

static void close_set(h5_direct *base) {
    free(base);
}

static h5_direct *open_stored(hid_t creation, stored_set model) {
    if (!find_file(model.set, &model.whole.descriptor) || !find_layout(creation, &model))
        return NULL;
    const int64_t chunks =
        chunks_along(&model, 0) * chunks_along(&model, 1) * chunks_along(&model, 2);
    model.known = chunks <= MOST_ADDRESSES && has_sure_addresses(model.set) ? chunks : 0;
    /* HDF5 fetches only whole chunks, but can itself read a part of one that is not packed. */
    if (!model.known && !model.packing.id && !model.is_shuffled)
        return NULL;
    stored_set *self = calloc(1, sizeof model + sizeof(chunk_place) * (size_t)model.known);
    if (self)
        *self = model;
    return (h5_direct *)self;
}

h5_direct *h5_direct_open(hid_t set, const sample_type *type) {
    hsize_t sizes[1 + H5S_MAX_RANK] = {1};
    const hid_t space = H5Dget_space(set), creation = H5Dget_create_plist(set);
    const int rank = H5Sget_simple_extent_dims(space, sizes + 1, NULL);
    h5_direct base = {read_box, close_set};
    bool is_usable = (rank == 2 || rank == 3) && has_type(set, type);
    for (int axis = 0; axis < 3 && is_usable; ++axis) {
        is_usable = sizes[axis + rank - 2] - 1 < MOST_FRAMES;
        base.sizes[axis] = (int64_t)(sizes[axis + rank - 2] & UINT32_MAX);
    }
    h5_direct *made = !is_usable ? NULL
                      : H5Pget_layout(creation) == H5D_VIRTUAL
                          ? h5_virtual_open(set, creation, type, base)
                          : open_stored(creation, (stored_set){base, set, 3 - rank, {type}});
    h5_close(creation);
    h5_close(space);
    return made;
}
