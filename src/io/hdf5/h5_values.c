#include "io/hdf5/h5_values.h"

#include "base/text/number.h"
#include "base/text/units.h"
#include "io/text/text.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_VALUES = 12 * MOST_FRAMES, MOST_HOPS = 16, LONGEST_TEXT = 1 << 16 };

h5_path path_in(const char *group, const char *rest) {
    h5_path path;
    text_format(path.text, sizeof path.text, "%s%s", group, rest);
    return path;
}

/* Follows `path` to the first link that dangles. Gives the file that it names, if it
 * is external. */
static bool find_missing_file(hid_t file, h5_path path, char *missing, size_t size) {
    size_t end = 0;
    for (int hops = 0; hops < MOST_HOPS && path.text[end];) {
        const size_t start = end + strspn(path.text + end, "/");
        end = start + strcspn(path.text + start, "/");
        h5_path part = path;
        part.text[end] = '\0';
        if (H5Oexists_by_name(file, part.text, H5P_DEFAULT) > 0)
            continue;
        char link[PATH_MAX];
        H5L_info_t info;
        if (H5Lget_info(file, part.text, &info, H5P_DEFAULT) < 0 || info.type == H5L_TYPE_HARD ||
            info.u.val_size > sizeof link ||
            H5Lget_val(file, part.text, link, sizeof link, H5P_DEFAULT) < 0)
            return false;
        const char *target = NULL, *inside = NULL;
        if (info.type == H5L_TYPE_EXTERNAL) {
            if (H5Lunpack_elink_val(link, info.u.val_size, NULL, &target, &inside) < 0)
                return false;
            text_format(missing, size, "%s (at %s)", target, inside);
            return true;
        }
        part.text[link[0] == '/' ? 0 : start] = '\0';
        path = path_in(path_in(part.text, link).text, path.text + end);
        end = 0;
        ++hops;
    }
    return false;
}

astra_status h5_open_set(hid_t file, const char *name, const char *path, hid_t *set,
                         astra_error *error) {
    H5_ENTERED(guard);
    *set = H5Dopen2(file, path, H5P_DEFAULT);
    if (*set >= 0)
        return ASTRA_OK;
    char missing[ASTRA_NAME_SIZE];
    REQUIRE(!find_missing_file(file, path_in("", path), missing, sizeof missing), error,
            "%s: %s links to %s, which is missing or unreadable; put that file beside the scan",
            name, path, missing);
    REQUIRE(h5_has_link(file, path), error, "%s: %s is missing", name, path);
    return FAIL(error, ASTRA_BAD_INPUT, "%s: %s cannot be opened as a data set: %s", name, path,
                guard.cause);
}

/* A data set or an attribute. Its count is 0 or less if it is not there. */
typedef struct item {
    hid_t id, type, space;
    int64_t count;
} item;

static item item_open(hid_t file, const char *path) {
    h5_path object = path_in("", path);
    char *at = strrchr(object.text, '@');
    if (at)
        *at = '\0';
    item it = {at ? H5Aopen_by_name(file, *object.text ? object.text : "/", at + 1, H5P_DEFAULT,
                                    H5P_DEFAULT)
                  : H5Dopen2(file, path, H5P_DEFAULT)};
    if (it.id < 0)
        return it;
    it.type = at ? H5Aget_type(it.id) : H5Dget_type(it.id);
    it.space = at ? H5Aget_space(it.id) : H5Dget_space(it.id);
    it.count = H5Sget_simple_extent_npoints(it.space);
    return it;
}

static void item_close(item it) {
    h5_close(it.space);
    h5_close(it.type);
    h5_close(it.id);
}
DEFINE_OWNED(item_close, item)

static bool item_read(item it, hid_t type, void *out) {
    return (H5Iget_type(it.id) == H5I_ATTR
                ? H5Aread(it.id, type, out)
                : H5Dread(it.id, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, out)) >= 0;
}

/* Booleans are stored as enums. */
static bool holds_numbers(item it) {
    const H5T_class_t kind = H5Tget_class(it.type);
    return kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM;
}

astra_status h5_texts(hid_t file, const char *path, name_list *texts, astra_error *error) {
    OWNED(item_close) const item it = item_open(file, path);
    const size_t size = H5Tget_size(it.type);
    if (it.count < 1 || it.count > MOST_FRAMES || H5Tget_class(it.type) != H5T_STRING ||
        size > LONGEST_TEXT || it.count * (int64_t)size > MOST_TABLE_MIB << 20)
        return ASTRA_OK;
    const bool are_pointers = H5Tis_variable_str(it.type) > 0;
    OWNED(free) char *bytes = NULL;
    ALLOCATE(bytes, it.count * (int64_t)size, error);
    astra_status status = ASTRA_OK;
    const int64_t count = item_read(it, it.type, bytes) ? it.count : 0;
    for (int64_t i = 0; i < count; ++i) {
        char *text = are_pointers ? ((char **)bytes)[i] : bytes + (size_t)i * size;
        h5_path copy;
        text_format(copy.text, sizeof copy.text, "%.*s", are_pointers ? INT_MAX : (int)size,
                    text ? text : "");
        if (are_pointers)
            (void)H5free_memory(text);
        if (status == ASTRA_OK) /* after a failure, the rest must still be freed */
            status = names_add(texts, trimmed(copy.text, " \r\n"), error);
    }
    return status;
}

void h5_text(hid_t file, const char *path, char *text, size_t size) {
    const item it = item_open(file, path);
    h5_path found = {""};
    if (it.count == 1 && H5Tget_class(it.type) == H5T_STRING) {
        char *pointer = NULL;
        const hid_t cut = H5Tcopy(it.type);
        if (H5Tis_variable_str(it.type) > 0 && item_read(it, it.type, (void *)&pointer) && pointer)
            found = path_in(pointer, "");
        else if (H5Tis_variable_str(it.type) > 0 || H5Tset_size(cut, sizeof found.text - 1) < 0 ||
                 !item_read(it, cut, found.text))
            found.text[0] = '\0';
        (void)H5free_memory(pointer);
        h5_close(cut);
    }
    item_close(it);
    text_format(text, size, "%s", trimmed(found.text, " \r\n"));
}

static void read_unit(hid_t file, const char *path, char *unit, size_t size) {
    static const char *const NAMES[] = {"@units", "@unit", "@angle_unit"};
    unit[0] = '\0';
    for (int i = 0; i < COUNT_OF(NAMES) && !unit[0]; ++i)
        h5_text(file, path_in(path, NAMES[i]).text, unit, size);
}

static astra_status read_values(item it, const char *name, const char *path, stored_values *read,
                                astra_error *error) {
    REQUIRE(holds_numbers(it), error, "%s: %s does not hold numbers", name, path);
    REQUIRE(it.count >= 0 && it.count <= MOST_VALUES, error,
            "%s: %s has %" PRId64 " values; the limit is %d", name, path, it.count, MOST_VALUES);
    ALLOCATE(read->values, it.count, error);
    H5_ENTERED(guard);
    const bool is_read = item_read(it, H5T_NATIVE_DOUBLE, read->values);
    REQUIRE(is_read, error, "%s: %s cannot be read: %s", name, path, guard.cause);
    hsize_t sizes[H5S_MAX_RANK];
    const int rank = H5Sget_simple_extent_dims(it.space, sizes, NULL);
    read->count = it.count;
    read->width = rank > 0 ? (int64_t)sizes[rank - 1] : 1;
    return ASTRA_OK;
}

astra_status h5_read_values(hid_t file, const char *name, const char *path, stored_values *read,
                            astra_error *error) {
    *read = (stored_values){0};
    if (!h5_has_link(file, path))
        return ASTRA_OK;
    OWNED(h5_close) hid_t set = H5I_INVALID_HID;
    TRY(h5_open_set(file, name, path, &set, error));
    TRY(h5_check_readable(set, name, path, NULL, error));
    read_unit(file, path, read->unit, sizeof read->unit);
    OWNED(item_close) const item it = item_open(file, path);
    return read_values(it, name, path, read, error);
}

/* How many numbers it has put in `values`: all of up to `most`, or none. */
static int64_t read_few(item it, double *values, int64_t most) {
    return it.count >= 1 && it.count <= most && holds_numbers(it) &&
                   item_read(it, H5T_NATIVE_DOUBLE, values)
               ? it.count
               : 0;
}

static bool read_middle(item it, double *value) {
    enum { FEW = 1024 };
    double few[FEW];
    if (read_few(it, few, FEW) > 0) {
        *value = few[it.count / 2];
        return true;
    }
    if (it.count <= FEW || H5Iget_type(it.id) != H5I_DATASET || !holds_numbers(it))
        return false;
    hsize_t sizes[H5S_MAX_RANK], place[H5S_MAX_RANK], rest = (hsize_t)it.count / 2;
    for (int axis = H5Sget_simple_extent_dims(it.space, sizes, NULL) - 1; axis >= 0; --axis) {
        place[axis] = rest % sizes[axis];
        rest /= sizes[axis];
    }
    const hid_t one = H5Screate(H5S_SCALAR);
    const bool is_read = H5Sselect_elements(it.space, H5S_SELECT_SET, 1, place) >= 0 &&
                         H5Dread(it.id, H5T_NATIVE_DOUBLE, one, it.space, H5P_DEFAULT, value) >= 0;
    h5_close(one);
    return is_read;
}

measure h5_measure(hid_t file, const char *path) {
    const item it = item_open(file, path);
    measure found = {NAN};
    if (!read_middle(it, &found.value)) {
        char text[64], *end = NULL;
        h5_text(file, path, text, sizeof text);
        const double number = number_read(text, &end);
        found.value = end != text && !*end ? number : NAN;
    }
    item_close(it);
    read_unit(file, path, found.unit, sizeof found.unit);
    found.value = isfinite(found.value) ? found.value : NAN;
    return found;
}

double h5_length(hid_t file, const char *path, const char *usual_unit) {
    const measure found = h5_measure(file, path);
    const double length = found.value * millimetres_in(found.unit[0] ? found.unit : usual_unit);
    return length > 0 ? length : NAN;
}

void h5_triple(hid_t file, const char *path, double values[3]) {
    const item it = item_open(file, path);
    const int64_t count = read_few(it, values, 3);
    item_close(it);
    for (int64_t i = count; i < 3; ++i)
        values[i] = count > 0 ? 0 : NAN;
}

typedef struct listing {
    name_list *names;
    astra_status status;
    astra_error *error;
} listing;

static herr_t list_member(hid_t group, const char *name, const H5L_info_t *info, void *data) {
    listing *so_far = data;
    so_far->status = names_add(so_far->names, name, so_far->error);
    return so_far->status != ASTRA_OK;
}

astra_status h5_members(hid_t file, const char *group, name_list *names, astra_error *error) {
    listing so_far = {names, ASTRA_OK, error};
    /* It fails for what is no group. */
    (void)H5Literate_by_name(file, *group ? group : "/", H5_INDEX_NAME, H5_ITER_NATIVE, NULL,
                             list_member, &so_far, H5P_DEFAULT);
    names_sort(names);
    return so_far.status;
}
