/* A volume in a Zarr 3 array, or in the finest level of an OME-Zarr group. */
#include "geometry/setup.h"
#include "io/containers/codec.h"
#include "io/containers/zarr.h"
#include "io/files/temp_file.h"
#include "io/volumes/volume_reader.h"

#include <errno.h>
#include <strings.h>

#define SCALES "attributes/ome/multiscales/0"

enum { LARGEST_CHUNK = 1 << 30, MOST_AXES = 5 };

typedef struct zarr_store {
    frame_store base;
    file_path prefix; /* of its chunks' paths, before their last three numbers */
    char separator;
    const sample_type *type;
    chunk_filter packing; /* of no id, for none */
    bool has_every_chunk; /* as ours do. Others leave out those that hold only the fill value */
} zarr_store;

static astra_status load_chunk(const zarr_store *self, const char *path, int64_t stored,
                               read_space *space, plain_array *chunk, astra_error *error) {
    const int64_t *sides = self->base.chunk,
                  size = sides[0] * sides[1] * sides[2] * self->type->bytes;
    byte_buffer *packed = &space->buffers[0], *values = &space->buffers[self->packing.id != 0];
    REQUIRE(stored >= 0, error, "%s is missing; copy the volume again", path);
    REQUIRE(self->packing.id ? stored <= 2 * size + 1024 : stored == size, error,
            "%s is damaged; copy it again", path);
    TRY(buffer_reserve(packed, stored, error));
    TRY(buffer_reserve(values, size, error));
    REQUIRE(read_from(path, packed->data, stored, 0), error, "cannot read %s: %s", path,
            strerror(errno));
    REQUIRE(!self->packing.id ||
                codec_unpack(&self->packing, packed->data, stored, values->data, size),
            error, "%s is damaged; copy it again", path);
    *chunk = (plain_array){self->type, {sides[0], sides[1], sides[2]}, values->data};
    return ASTRA_OK;
}

static astra_status read_chunk(const zarr_store *self, const int64_t index[3],
                               const row_choice box[3], box_target out, read_space *space,
                               astra_error *error) {
    astra_range bounds[3];
    file_path path = self->prefix;
    for (int axis = 0; axis < 3; ++axis) {
        bounds[axis] = (astra_range){index[axis] * self->base.chunk[axis],
                                     (index[axis] + 1) * self->base.chunk[axis]};
        text_append(path.text, sizeof path.text, "%c%" PRId64, self->separator, index[axis]);
    }
    row_choice inside[3];
    if (!box_within(box, bounds, inside, &out))
        return ASTRA_OK;
    const int64_t stored = size_of_file(path.text);
    if (stored < 0 && errno == ENOENT && !self->has_every_chunk) {
        for (int64_t line = 0; line < inside[0].count * inside[1].count; ++line)
            for (int64_t c = 0; c < inside[2].count; ++c)
                *(float *)target_at(out, line / inside[1].count, line % inside[1].count, c) =
                    self->base.fill;
        return ASTRA_OK;
    }
    plain_array chunk;
    TRY(load_chunk(self, path.text, stored, space, &chunk, error));
    (void)plain_read(&chunk, inside, out, NULL); /* in memory */
    return ASTRA_OK;
}

static astra_status store_read(frame_store *base, const row_choice box[3], box_target out,
                               read_space *space, astra_error *error) {
    astra_range chunks[3];
    for (int axis = 0; axis < 3; ++axis)
        chunks[axis] = (astra_range){
            box[axis].first / base->chunk[axis],
            (box[axis].first + (box[axis].count - 1) * box[axis].step) / base->chunk[axis] + 1};
    for (int64_t z = chunks[0].first; z < chunks[0].end; ++z)
        for (int64_t y = chunks[1].first; y < chunks[1].end; ++y)
            for (int64_t x = chunks[2].first; x < chunks[2].end; ++x)
                TRY(read_chunk((zarr_store *)base, (int64_t[]){z, y, x}, box, out, space, error));
    return ASTRA_OK;
}

static void store_close(frame_store *base) {
    names_release(&base->files);
    free(base);
}

/* The last three of a list. */
static void take_triple(const json_t *list, double values[3]) {
    for (size_t axis = 0, count = json_array_size(list); axis < 3; ++axis)
        values[axis] = json_number_at(json_array_get(list, count + axis - 3), "");
}

/* Any axes before z, such as a channel's, must have one element. */
static astra_status read_shape(const json_t *array, const char *path, zarr_store *self,
                               astra_error *error) {
    const json_t *shape = json_at(array, "shape"),
                 *chunk = json_at(array, "chunk_grid/configuration/chunk_shape");
    const size_t axes = json_array_size(shape);
    bool is_sound = axes >= 3 && axes <= MOST_AXES && json_array_size(chunk) == axes;
    for (size_t axis = 0; axis + 3 < axes && is_sound; ++axis) {
        is_sound = json_integer_value(json_array_get(shape, axis)) == 1 &&
                   json_integer_value(json_array_get(chunk, axis)) == 1;
        text_append(self->prefix.text, sizeof self->prefix.text, "%c0", self->separator);
    }
    double sizes[3], sides[3];
    take_triple(shape, sizes);
    take_triple(chunk, sides);
    for (int axis = 0; axis < 3 && is_sound; ++axis) {
        is_sound = sizes[axis] >= 1 && sizes[axis] <= INT32_MAX && sides[axis] >= 1 &&
                   sides[axis] <= INT32_MAX;
        self->base.sizes[axis] = is_sound ? (int64_t)sizes[axis] : 0;
        self->base.chunk[axis] = is_sound ? (int64_t)sides[axis] : 0;
    }
    REQUIRE(is_sound && sides[0] * sides[1] * sides[2] * self->type->bytes <= LARGEST_CHUNK, error,
            "%s: its shape or its chunk_shape is not of one volume of z, y and x, in chunks of up "
            "to 1 GiB",
            path);
    return ASTRA_OK;
}

static astra_status read_codecs(const json_t *array, const char *path, zarr_store *self,
                                astra_error *error) {
    const char *first = json_text_at(array, "codecs/0/name"),
               *packing = json_text_at(array, "codecs/1/name"),
               *order = json_text_at(array, "codecs/0/configuration/endian");
    self->packing.id = strcmp(packing, "blosc") == 0  ? FILTER_BLOSC
                       : strcmp(packing, "zstd") == 0 ? FILTER_ZSTD
                       : strcmp(packing, "gzip") == 0 ? FILTER_GZIP_FILE
                                                      : 0;
    REQUIRE(strcmp(first, "bytes") == 0 &&
                json_array_size(json_at(array, "codecs")) == 1U + (self->packing.id != 0),
            error,
            "%s: its codecs are \"%.40s\", \"%.40s\" and so on; only bytes, and then blosc, zstd "
            "or gzip, are read",
            path, first, packing);
    self->type =
        sample_type_in_order(json_text_at(array, "data_type"),
                             strcmp(order, BYTE_ORDER == LITTLE_ENDIAN ? "big" : "little") == 0);
    REQUIRE(self->type, error, "%s: its data_type, \"%.40s\", is no number that is read", path,
            json_text_at(array, "data_type"));
    return ASTRA_OK;
}

static astra_status open_array(const char *folder, bool is_ours, frame_store **made,
                               astra_error *error) {
    OWNED(json_decref) json_t *array = NULL;
    TRY(zarr_read_metadata(folder, &array, error));
    zarr_store *self = NULL;
    ALLOCATE(self, 1, error);
    *made = &self->base;
    *self = (zarr_store){
        {store_read, NULL, store_close, .is_packed = true, .gain = 1,
         .fill = (float)json_number_at(array, "fill_value")},
        file_in(folder, "c"),
        *json_text_at(array, "chunk_key_encoding/configuration/separator") == '.' ? '.' : '/',
        .has_every_chunk = is_ours};
    file_path path = file_in(folder, ZARR_METADATA);
    store_name_files(*made, folder, (char *[]){path.text}, 1);
    TRY(names_add(&self->base.files, path.text, error));
    REQUIRE(strcmp(json_text_at(array, "chunk_key_encoding/name"), "default") == 0, error,
            "%s is no array of Zarr 3 with the default chunk_key_encoding", path.text);
    TRY(read_codecs(array, path.text, self, error));
    text_format(self->base.type, sizeof self->base.type, "%s", self->type->name);
    return read_shape(array, path.text, self, error);
}

#define COPY_TEXT(to, from, path) text_format(to, sizeof(to), "%s", json_text_at(from, path))

/* A level's own scale and translation are followed by any that all the levels share. */
static void read_grid(const json_t *scales, const json_t *level, volume_facts *facts) {
    double scale[3], shift[3];
    take_triple(json_at(level, "coordinateTransformations/0/scale"), facts->voxel_size);
    take_triple(json_at(level, "coordinateTransformations/1/translation"), facts->origin);
    take_triple(json_at(scales, "coordinateTransformations/0/scale"), scale);
    take_triple(json_at(scales, "coordinateTransformations/1/translation"), shift);
    for (int axis = 0; axis < 3; ++axis) {
        facts->voxel_size[axis] *= or_else(scale[axis], 1);
        facts->origin[axis] =
            facts->origin[axis] * or_else(scale[axis], 1) + or_else(shift[axis], 0);
    }
}

static void read_facts(const json_t *scales, const json_t *own, volume_facts *facts) {
    const json_t *axes = json_at(scales, "axes");
    if (own)
        COPY_TEXT(facts->length_unit, own, "length_units");
    else
        COPY_TEXT(facts->length_unit, json_array_get(axes, json_array_size(axes) - 1), "unit");
    COPY_TEXT(facts->units, own, "units_of_values");
    COPY_TEXT(facts->orientation, own, "orientation");
    facts->factor = or_else(json_number_at(own, "scale_factor"), 1);
    facts->offset = or_else(json_number_at(own, "add_offset"), 0);
}

static astra_status check_axes(const char *path, const json_t *axes, astra_error *error) {
    for (size_t axis = 0, count = json_array_size(axes); axis < 3 && count > 0; ++axis) {
        const char *name = json_text_at(json_array_get(axes, count + axis - 3), "name");
        REQUIRE(strcasecmp(name, (char[]){"zyx"[axis], '\0'}) == 0, error,
                "%s: its last three axes must be z, y and x, but one is \"%.20s\"", path, name);
    }
    return ASTRA_OK;
}

/* An array that is a level of the group around it has its grid and its values' scale there. */
static astra_status find_level(const char *path, json_t **group, const json_t **level,
                               astra_error *error) {
    const file_path parent = file_in(path, "..");
    if (size_of_file(file_in(parent.text, ZARR_METADATA).text) < 0)
        return ASTRA_OK;
    json_decref(*group);
    *group = NULL;
    TRY(zarr_read_metadata(parent.text, group, error));
    const json_t *levels = json_at(*group, SCALES "/datasets");
    for (size_t i = 0; i < json_array_size(levels); ++i)
        if (same_file(file_in(parent.text, json_text_at(json_array_get(levels, i), "path")).text,
                      path))
            *level = json_array_get(levels, i);
    return ASTRA_OK;
}

astra_status zarr_open_volume(stored_volume *volume, astra_error *error) {
    const char *path = volume->path.text;
    REQUIRE(size_of_file(file_in(path, ".zattrs").text) < 0, error,
            "%s is of Zarr 2, and only Zarr 3 is read; convert it to OME-Zarr 0.5", path);
    OWNED(json_decref) json_t *group = NULL;
    TRY(zarr_read_metadata(path, &group, error));
    const json_t *level = json_at(group, SCALES "/datasets/0");
    const char *inner = level ? json_text_at(level, "path") : "";
    REQUIRE(!strstr(inner, ".."), error, "%s: the path of its first level leads out of it", path);
    if (!level)
        TRY(find_level(path, &group, &level, error));
    const json_t *scales = level ? json_at(group, SCALES) : NULL,
                 *own = level ? json_at(group, "attributes/astra_c") : NULL;
    TRY(check_volume_version(volume, json_number_at(own, "format_version"), error));
    TRY(check_axes(path, json_at(scales, "axes"), error));
    read_grid(scales, level, &volume->facts);
    read_facts(scales, own, &volume->facts);
    return open_array(file_in(path, inner).text, own, &volume->store, error);
}
