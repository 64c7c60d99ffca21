/* A virtual data set whose sources are plain boxes that do not overlap, as is usual. */
#include "io/hdf5/h5_direct.h"

#include <stdlib.h>

/* The most mappings. Each is compared with all the others, and every read goes through them all. */
enum { MOST_MAPPINGS = 10000 };

typedef struct mapping {
    astra_range place[3], taken[3]; /* in the virtual data set, and in the source */
    h5_direct *source;
    /* Only in the first mapping of each source, which owns it */
    char *name;
    hid_t set;
} mapping;

typedef struct virtual_set {
    h5_direct base;
    int64_t count;
    mapping mappings[];
} virtual_set;

/* It closes `space`. A selection of everything may not know its own sizes. */
static bool is_box(hid_t space, const int64_t sizes[3], astra_range box[3]) {
    hsize_t low[1 + H5S_MAX_RANK] = {0}, high[1 + H5S_MAX_RANK] = {0};
    const int rank = H5Sget_simple_extent_ndims(space);
    const bool is_all = H5Sget_select_type(space) == H5S_SEL_ALL;
    bool is_sound =
        is_all || ((rank == 2 || rank == 3) && H5Sget_select_bounds(space, low + 1, high + 1) >= 0);
    int64_t values = 1;
    for (int axis = 0; axis < 3 && is_sound; ++axis) {
        is_sound = is_all || high[axis + rank - 2] < (hsize_t)sizes[axis];
        box[axis] = is_all || !is_sound ? (astra_range){0, sizes[axis]}
                                        : (astra_range){(int64_t)low[axis + rank - 2],
                                                        (int64_t)high[axis + rank - 2] + 1};
        values = size_product(values, count_of(box[axis]));
    }
    is_sound = is_sound && (is_all || H5Sget_select_npoints(space) == values);
    h5_close(space);
    return is_sound;
}

static bool open_source(virtual_set *self, hid_t set, hid_t creation, const sample_type *type,
                        mapping *own) {
    char patterns[2][PATH_MAX] = {""}, source[PATH_MAX], inside[PATH_MAX], both[2 * PATH_MAX + 2];
    const size_t index = (size_t)(own - self->mappings);
    if (H5Pget_virtual_filename(creation, index, patterns[0], PATH_MAX - 1) < 0 ||
        H5Pget_virtual_dsetname(creation, index, patterns[1], PATH_MAX - 1) < 0 ||
        h5_expand_source(patterns[0], 0, source, sizeof source) ||
        h5_expand_source(patterns[1], 0, inside, sizeof inside))
        return false;
    text_format(both, sizeof both, "%s::%s", source, inside);
    for (const mapping *other = self->mappings; other < own && !own->source; ++other)
        own->source = other->name && strcmp(other->name, both) == 0 ? other->source : NULL;
    if (own->source || !(own->name = strdup(both)))
        return own->source != NULL;
    const hid_t file = h5_open_source(set, source);
    own->set = H5Dopen2(file, inside, H5P_DEFAULT);
    h5_close(file);
    own->source = own->set > 0 ? h5_direct_open(own->set, type) : NULL;
    return own->source != NULL;
}

static bool add_mapping(virtual_set *self, hid_t set, hid_t creation, const sample_type *type) {
    const size_t index = (size_t)self->count;
    mapping *own = &self->mappings[self->count++];
    if (!open_source(self, set, creation, type, own) ||
        !is_box(H5Pget_virtual_vspace(creation, index), self->base.sizes, own->place) ||
        !is_box(H5Pget_virtual_srcspace(creation, index), own->source->sizes, own->taken))
        return false;
    bool fits = true;
    for (int axis = 0; axis < 3; ++axis)
        fits &= count_of(own->place[axis]) == count_of(own->taken[axis]);
    for (const mapping *other = self->mappings; other < own; ++other) {
        bool is_apart = false;
        for (int axis = 0; axis < 3; ++axis)
            is_apart |= count_of(overlap_of(own->place[axis], other->place[axis])) == 0;
        fits &= is_apart;
    }
    return fits;
}

/* What no source covers is the fill value, which HDF5 knows. */
static bool read_box(h5_direct *base, const row_choice box[3], box_target out, read_space *space) {
    const virtual_set *self = (virtual_set *)base;
    int64_t missing = box[0].count * box[1].count * box[2].count;
    for (const mapping *m = self->mappings; m < self->mappings + self->count && missing > 0; ++m) {
        row_choice inside[3];
        box_target part = out;
        if (!box_within(box, m->place, inside, &part))
            continue;
        for (int axis = 0; axis < 3; ++axis)
            inside[axis].first += m->taken[axis].first;
        if (!m->source->read(m->source, inside, part, space))
            return false;
        missing -= inside[0].count * inside[1].count * inside[2].count;
    }
    return missing == 0;
}

static void close_all(h5_direct *base) {
    virtual_set *self = (virtual_set *)base;
    for (mapping *m = self->mappings; m < self->mappings + self->count; ++m) {
        if (m->name && m->source)
            m->source->close(m->source);
        h5_close(m->set);
        free(m->name);
    }
    free(self);
}

h5_direct *h5_virtual_open(hid_t set, hid_t creation, const sample_type *type, h5_direct model) {
    size_t count = 0;
    virtual_set *self = H5Pget_virtual_count(creation, &count) >= 0 && count <= MOST_MAPPINGS
                            ? calloc(1, sizeof *self + count * sizeof(mapping))
                            : NULL;
    if (!self)
        return NULL;
    self->base = model;
    self->base.read = read_box;
    self->base.close = close_all;
    while (self->count < (int64_t)count)
        if (!add_mapping(self, set, creation, type)) {
            close_all(&self->base);
            return NULL;
        }
    return &self->base;
}
