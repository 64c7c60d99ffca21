#include "io/h5.h"

#include "base/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static herr_t keep_deepest(unsigned depth, const H5E_error2_t *entry, void *data) {
    h5_guard *guard = data;
    if (depth > 0 || !entry->desc)
        return 0;
    /* For a failed system call HDF5 lists buffers and offsets, around the one part that helps. */
    static const char key[] = "error message = '";
    const char *system = strstr(entry->desc, key);
    const char *cause = system ? system + strlen(key) : entry->desc;
    text_format(guard->cause, sizeof guard->cause, "%.*s", (int)strcspn(cause, system ? "'" : "\n"),
                cause);
    return 0;
}

static herr_t on_failure(hid_t stack, void *guard) {
    return H5Ewalk2(stack, H5E_WALK_UPWARD, keep_deepest, guard);
}

void h5_enter(h5_guard *guard) {
    library_lock();
    *guard = (h5_guard){.cause = "HDF5 gave no reason"};
    guard->replaced_handler =
        H5Eget_auto2(H5E_DEFAULT, &guard->callers_handler, &guard->callers_data) >= 0 &&
        H5Eset_auto2(H5E_DEFAULT, on_failure, guard) >= 0;
}

void h5_leave(h5_guard *guard) {
    if (guard->replaced_handler)
        (void)H5Eset_auto2(H5E_DEFAULT, guard->callers_handler, guard->callers_data);
    library_unlock();
}

static hid_t open_or_create(const char *path, bool create) {
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    bool ready = access >= 0;
#if H5_VERSION_GE(1, 12, 1) || (H5_VERS_MINOR == 10 && H5_VERS_RELEASE >= 7)
    ready = ready && H5Pset_file_locking(access, false, true) >= 0;
#endif
    /* descriptor_of needs the plain POSIX driver. Unbuffered, a data set fails in its write, which
     * HDF5 survives, and not in its close. */
    ready = ready &&
            (!create || (H5Pset_fapl_sec2(access) >= 0 && H5Pset_sieve_buf_size(access, 0) >= 0));
    hid_t file = H5I_INVALID_HID;
    if (ready)
        file = create ? H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access)
                      : H5Fopen(path, H5F_ACC_RDONLY, access);
    h5_close(access);
    return file;
}

hid_t h5_open(const char *path) {
    /* HDF5 refuses a file that this process already has open with other terms for locking. */
    const hid_t file = open_or_create(path, false);
    return file >= 0 ? file : H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
}

hid_t h5_create(const char *path) {
    return open_or_create(path, true);
}

void h5_close(hid_t id) {
    if (id > 0)
        (void)H5Idec_ref(id);
}

static int descriptor_of(hid_t file) {
    void *handle = NULL;
    return H5Fget_vfd_handle(file, H5P_DEFAULT, &handle) >= 0 ? *(int *)handle : -1;
}

herr_t h5_save(hid_t file, h5_guard *guard) {
    if (H5Fflush(file, H5F_SCOPE_LOCAL) < 0)
        return -1;
    if (fsync(descriptor_of(file)) == 0 || errno == EINVAL)
        return 0;
    text_format(guard->cause, sizeof guard->cause, "%s", strerror(errno));
    return -1;
}

/* A close that fails leaves HDF5 with a half-freed file, on which it crashes when the program
 * exits. So its last writes go to a file in memory, which cannot be full. A saved file needs none
 * of them. */
void h5_close_created(hid_t file) {
    if (file <= 0)
        return;
    const int sink = memfd_create("closing", MFD_CLOEXEC);
    if (sink >= 0) {
        (void)dup3(sink, descriptor_of(file), O_CLOEXEC);
        (void)close(sink);
    }
    /* After a failed flush the next one fails too, but it puts the metadata cache in order. */
    (void)H5Fflush(file, H5F_SCOPE_LOCAL);
    h5_close(file);
}

bool h5_has_link(hid_t file, const char *path) {
    /* H5Lexists fails, rather than answering no, where a group on the way is missing. */
    return H5Lexists(file, path, H5P_DEFAULT) > 0;
}

static void read_text_value(hid_t attribute, hid_t type, char *text, size_t size) {
    if (H5Tis_variable_str(type) > 0) {
        char *value = NULL;
        if (H5Aread(attribute, type, (void *)&value) >= 0 && value)
            text_format(text, size, "%s", value);
        (void)H5free_memory(value);
    } else if (H5Tset_size(type, size) < 0 || H5Tset_strpad(type, H5T_STR_NULLTERM) < 0 ||
               H5Aread(attribute, type, text) < 0) {
        text[0] = '\0';
    }
    for (size_t end = strlen(text); end > 0 && strchr(" \r\n", text[end - 1]); --end)
        text[end - 1] = '\0';
}

void h5_read_text(hid_t object, const char *name, char *text, size_t size) {
    text[0] = '\0';
    if (H5Aexists(object, name) <= 0)
        return;
    const hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    const hid_t stored = H5Aget_type(attribute), space = H5Aget_space(attribute);
    const hid_t type = H5Tcopy(stored); /* the stored type is read-only */
    if (H5Tget_class(type) == H5T_STRING && H5Sget_simple_extent_npoints(space) == 1)
        read_text_value(attribute, type, text, size);
    h5_close(space);
    h5_close(type);
    h5_close(stored);
    h5_close(attribute);
}
