/* The JSON of OME-Zarr 0.5. What it has no field for is under the attribute astra_c. */
#include "io/text/text.h"
#include "io/writers/zarr/pyramid.h"

#include <fcntl.h>
#include <ftw.h>
#include <unistd.h>

/* JSON is UTF-8, which a file's name need not be. */
static json_t *text_of(char *text) {
    json_t *made = json_string(text);
    for (char *c = text; !made && *c; ++c)
        *c = (char)(*c & 0x80 ? '?' : *c);
    return made ? made : json_string(text);
}

static json_t *triple(const double values[3]) {
    return json_pack("[fff]", values[0], values[1], values[2]);
}

static json_t *sizes(const int64_t values[3]) {
    return json_pack("[III]", (json_int_t)values[0], (json_int_t)values[1], (json_int_t)values[2]);
}

static json_t *describe_array(const zarr_level *level, const volume_spec *volume) {
    static const char *const TYPES[] = {[ASTRA_OUTPUT_FLOAT32] = "float32",
                                        [ASTRA_OUTPUT_UINT16] = "uint16",
                                        [ASTRA_OUTPUT_UINT8] = "uint8",
                                        [ASTRA_OUTPUT_INT32] = "int32"};
    // clang-format off
    return json_pack(
        "{s:i, s:s, s:o, s:s, s:{s:s, s:{s:o}}, s:{s:s, s:{s:s}}, s:i,"
        " s:[{s:s, s:{s:s}}, {s:s, s:{s:s, s:i, s:s, s:i, s:i}}], s:[sss]}",
        "zarr_format", 3, "node_type", "array",
        "shape", sizes(level->shape), "data_type", TYPES[volume->type],
        "chunk_grid", "name", "regular", "configuration", "chunk_shape", sizes(level->chunk),
        "chunk_key_encoding", "name", "default", "configuration", "separator", "/",
        "fill_value", 0,
        "codecs",
            "name", "bytes", "configuration", "endian", BYTE_ORDER == LITTLE_ENDIAN ? "little" : "big",
            "name", "blosc", "configuration", "cname", zarr_packer(volume), "clevel", ZARR_PACKING_LEVEL,
                "shuffle", "shuffle", "typesize", bytes_of_type(volume->type), "blocksize", 0,
        "dimension_names", "z", "y", "x");
    // clang-format on
}

/* A level's first voxel lies amid those that it is the mean of. */
static json_t *describe_level(const zarr_pyramid *pyramid, int index) {
    const volume_spec *volume = pyramid->volume;
    double scale[3], origin[3];
    for (int axis = 0; axis < 3; ++axis) {
        scale[axis] = volume->voxel_size[axis] * (double)pyramid->levels[index].factor[axis];
        origin[axis] =
            volume->origin[axis] +
            (volume->type == ASTRA_OUTPUT_INT32 ? 0 : (scale[axis] - volume->voxel_size[axis]) / 2);
    }
    return json_pack("{s:o, s:[{s:s, s:o}, {s:s, s:o}]}", "path", json_sprintf("%d", index),
                     "coordinateTransformations", "type", "scale", "scale", triple(scale), "type",
                     "translation", "translation", triple(origin));
}

/* Where a member cannot be made, each of these gives NULL, and has released the rest. */
static json_t *with_item(json_t *array, json_t *item) {
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *with_member(json_t *object, const char *name, json_t *value) {
    if (json_object_set_new(object, name, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *describe_scales(const zarr_pyramid *pyramid) {
    const volume_spec *volume = pyramid->volume;
    const char *unit = strcmp(volume->length_unit, "mm") == 0 ? "millimeter" : NULL;
    json_t *axes = json_array(), *levels = json_array();
    for (int axis = 0; axis < 3; ++axis)
        axes = with_item(axes, json_pack("{s:s#, s:s, s:s*}", "name", &"zyx"[axis], 1, "type",
                                         "space", "unit", unit));
    for (int level = 0; level < pyramid->count; ++level)
        levels = with_item(levels, describe_level(pyramid, level));
    return json_pack("{s:s, s:s, s:o, s:o}", "name", volume->meaning.quantity, "type",
                     volume->type == ASTRA_OUTPUT_INT32 ? "nearest" : "mean", "axes", axes,
                     "datasets", levels);
}

static json_t *describe_settings(char *lines) {
    json_t *settings = json_object();
    for (char *name = NULL, *value = NULL; settings_take_line(&lines, &name, &value);)
        settings = with_member(settings, name, text_of(value));
    return settings;
}

static json_t *describe_group(const zarr_pyramid *pyramid, char *settings) {
    const volume_spec *volume = pyramid->volume;
    char units[sizeof volume->meaning.units];
    memcpy(units, volume->meaning.units, sizeof units);
    json_t *own =
        json_pack("{s:s, s:i, s:s, s:o, s:s, s:o}", "format", volume->meaning.format->name,
                  "format_version", volume->meaning.format->version, "length_units",
                  volume->length_unit, "units_of_values", text_of(units), "orientation",
                  volume->orientation, "settings", describe_settings(settings));
    if (is_scaled(volume->type)) {
        own = with_member(own, "scale_factor", json_real(scale_of(volume).factor));
        own = with_member(own, "add_offset", json_real(scale_of(volume).offset));
    }
    return json_pack("{s:i, s:s, s:{s:{s:s, s:[o]}, s:o}}", "zarr_format", 3, "node_type", "group",
                     "attributes", "ome", "version", "0.5", "multiscales", describe_scales(pyramid),
                     "astra_c", own);
}

/* It releases the JSON. */
static astra_status save(json_t *made, const char *folder, const char *output, astra_error *error) {
    OWNED(json_decref) json_t *json = made;
    const size_t size = json ? json_dumpb(json, NULL, 0, JSON_INDENT(2)) : 0;
    OWNED(free) char *text = NULL;
    ALLOCATE(text, (int64_t)size, error);
    if (size == 0 || json_dumpb(json, text, size, JSON_INDENT(2)) != size)
        return FAIL(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
    const int file =
        open(file_in(folder, ZARR_METADATA).text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    const bool is_written = file >= 0 && write_at(file, text, (int64_t)size, 0);
    return file >= 0 && flush_and_close(file) && is_written && flush_to_disk(folder)
               ? ASTRA_OK
               : cannot_write(output, error);
}

astra_status zarr_write_metadata(const zarr_pyramid *pyramid, const sink_terms *terms,
                                 const char *root, astra_error *error) {
    for (int level = 0; level < pyramid->count; ++level)
        TRY(save(describe_array(&pyramid->levels[level], pyramid->volume),
                 level_folder(root, level, -1).text, terms->output, error));
    OWNED(free) char *settings = NULL;
    TRY(terms->provenance.list(terms->provenance.user, &settings, error));
    return save(describe_group(pyramid, settings), root, terms->output, error);
}

/* Levels and chunks are numbered. macOS leaves a file of no worth in any folder that it shows. */
static int visit(const char *path, const struct stat *found, int kind, struct FTW *at) {
    const char *name = path + at->base;
    return at->level > 0 && name[strspn(name, "0123456789")] &&
           !is_listed(name, (const char *[]){ZARR_METADATA, "c", ".DS_Store", NULL});
}

/* One to which anything was added, as napari may add labels, is no longer ours to replace. */
bool zarr_is_of_kind(const char *path, const char *kind) {
    enum { OPEN_FOLDERS = 8 };
    OWNED(json_decref) json_t *group = NULL;
    SCOPED(names_release) name_list names = {0};
    if (names_in_folder(path, &names, NULL) == ASTRA_OK && names.count == 0)
        return true;
    return zarr_read_metadata(path, &group, NULL) == ASTRA_OK &&
           strcmp(json_text_at(group, "attributes/astra_c/format"), kind) == 0 &&
           nftw(path, visit, OPEN_FOLDERS, FTW_PHYS) == 0;
}
