#include "io/hdf5/h5.h"

#include "base/lock.h"
#include "io/files/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/memfd.h>
#include <string.h>
#include <sys/syscall.h>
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

/* HDF5's plain driver, less its locks; the caller closes it. Asking for no locks would not do:
 * HDF5 1.10 forgets that for linked files and virtual sources, and where it cannot lock a source it
 * reads zeros. A driver is passed on to them. */
static hid_t lockless_driver(const char *path, hid_t access) {
    H5FD_t *sample =
        H5Pset_fapl_sec2(access) >= 0 ? H5FDopen(path, H5F_ACC_RDONLY, access, HADDR_UNDEF) : NULL;
    if (!sample)
        return H5I_INVALID_HID;
    H5FD_class_t methods = *sample->cls;
    methods.lock = NULL;
    methods.unlock = NULL;
    methods.terminate = NULL; /* which would make HDF5 forget the original */
    return H5FDclose(sample) >= 0 ? H5FDregister(&methods) : H5I_INVALID_HID;
}

/* Unbuffered, a data set fails in its write, which HDF5 survives, and not in its close. HDF5 2
 * would choose a later file format, whose groups hold the time, so that runs differ in bytes. */
static bool prepare_to_write(hid_t access) {
    return H5Pset_sieve_buf_size(access, 0) >= 0 &&
           H5Pset_meta_block_size(access, VALUES_OFFSET) >= 0 &&
           H5Pset_libver_bounds(access, H5F_LIBVER_EARLIEST, H5F_LIBVER_V110) >= 0;
}

static hid_t open_or_create(const char *path, bool create) {
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS), driver = lockless_driver(path, access);
    const bool ready = driver >= 0 && H5Pset_driver(access, driver, NULL) >= 0 &&
                       (!create || prepare_to_write(access));
    hid_t file = H5I_INVALID_HID;
    if (ready)
        file = create ? H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access)
                      : H5Fopen(path, H5F_ACC_RDONLY, access);
    h5_close(access);
    h5_close(driver);
    return file;
}

hid_t h5_open(const char *path) {
    return open_or_create(path, false);
}

hid_t h5_create(const char *path) {
    return open_or_create(path, true);
}

/* As HDF5 closes a file, it lets go of the driver and then calls that. Ours would be freed in
 * between, so whatever may be a file's last object holds it through the file's access list. */
void h5_close(hid_t id) {
    if (id <= 0)
        return;
    const H5I_type_t kind = H5Iget_type(id);
    const bool is_in_file =
        kind == H5I_FILE || kind == H5I_GROUP || kind == H5I_DATASET || kind == H5I_ATTR;
    const hid_t file = is_in_file ? H5Iget_file_id(id) : H5I_INVALID_HID,
                access = file > 0 ? H5Fget_access_plist(file) : H5I_INVALID_HID;
    for (const hid_t *held = (hid_t[]){file, id, access, 0}; *held; ++held)
        if (*held > 0)
            (void)H5Idec_ref(*held);
}

int h5_descriptor(hid_t file) {
    void *handle = NULL;
    return H5Fget_vfd_handle(file, H5P_DEFAULT, &handle) >= 0 ? *(int *)handle : -1;
}

herr_t h5_move_into(hid_t file, int descriptor, h5_guard *guard) {
    char start[VALUES_OFFSET] = {0};
    const int own = h5_descriptor(file);
    /* HDF5 may remember where it last wrote. */
    if (pread(own, start, sizeof start, 0) >= 0 && write_at(descriptor, start, sizeof start, 0) &&
        lseek(descriptor, lseek(own, 0, SEEK_CUR), SEEK_SET) >= 0 &&
        dup3(descriptor, own, O_CLOEXEC) >= 0)
        return 0;
    text_format(guard->cause, sizeof guard->cause, "%s", strerror(errno));
    return -1;
}

herr_t h5_save(hid_t file, h5_guard *guard) {
    if (H5Fflush(file, H5F_SCOPE_LOCAL) < 0)
        return -1;
    if (flush_descriptor(h5_descriptor(file)))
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
    const int sink = (int)syscall(SYS_memfd_create, "closing", MFD_CLOEXEC); /* for glibc 2.17 */
    if (sink >= 0) {
        (void)dup3(sink, h5_descriptor(file), O_CLOEXEC);
        (void)close(sink);
    }
    /* After a failed flush the next one fails too, but it puts the metadata cache in order. */
    (void)H5Fflush(file, H5F_SCOPE_LOCAL);
    h5_close(file);
}

void h5_name_type(hid_t set, char *name, size_t size) {
    const hid_t type = H5Dget_type(set);
    const H5T_class_t kind = H5Tget_class(type);
    if (kind == H5T_FLOAT)
        text_format(name, size, "float%zu", 8 * H5Tget_size(type));
    else if (kind == H5T_INTEGER)
        text_format(name, size, "%sint%zu", H5Tget_sign(type) == H5T_SGN_NONE ? "u" : "",
                    8 * H5Tget_size(type));
    else if (kind == H5T_ENUM) /* h5py's booleans */
        text_format(name, size, "enum");
    h5_close(type);
}

bool h5_has_link(hid_t file, const char *path) {
    /* H5Lexists fails, rather than answering no, where a group on the way is missing. */
    return H5Lexists(file, path, H5P_DEFAULT) > 0;
}
