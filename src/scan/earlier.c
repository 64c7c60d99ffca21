/* What an earlier volume, or a preprocessed scan, records of its alignment. */
#include "io/layout/layout.h"
#include "scan/scan.h"

static astra_status find_record(hid_t file, const char *flag, const char *path, h5_path *group,
                                astra_error *error) {
    *group = path_in(h5_has_link(file, PROCESS_PATH) ? PROCESS_PATH : PREPROCESSING_GROUP,
                     ALIGNMENT_NAME);
    REQUIRE(h5_has_link(file, group->text), error,
            "--%s %s records no alignment; give an HDF5 file that reconstruct or preprocess wrote",
            flag, path);
    return ASTRA_OK;
}

static double number_at(hid_t file, h5_path group, const char *name) {
    return h5_measure(file, path_in(path_in(group.text, "/").text, name).text).value;
}

astra_status scan_take_alignment(open_scan *scan, astra_error *error) {
    const char *path = scan->request->alignment;
    scan_file *file = &scan->file;
    REQUIRE(size_of_file(path) >= 0, error, "--alignment %s: there is no such file", path);
    H5_ENTERED(guard);
    OWNED(h5_close) hid_t earlier = -1;
    h5_path group;
    TRY(open_h5_file(path, &earlier, error));
    TRY(find_record(earlier, "alignment", path, &group, error));
    scan->is_reversed = number_at(earlier, group, "reverse_rotation") == 1;
    if (number_at(earlier, group, "transpose_frames") == 1 &&
        scan->request->transpose_frames == ASTRA_TOGGLE_UNSET) {
        scan_file_transpose(file);
        scan->is_transposed = true;
    }
    const double rows = number_at(earlier, group, "rows"),
                 columns = number_at(earlier, group, "columns");
    REQUIRE(rows == (double)file->rows && columns == (double)file->columns, error,
            "--alignment %s is of frames of %g x %g, but these are %" PRId64 " x %" PRId64
            " (rows x columns)",
            path, rows, columns, file->rows, file->columns);
    for (const setup_number *number = SETUP_NUMBERS; number->flag; ++number) {
        double *value = number_in(&file->setup, number);
        *value = or_else(number_at(earlier, group, number->name), *value);
    }
    file->is_center_resolved = !isnan(file->setup.center);
    return ASTRA_OK;
}

astra_status read_earlier_shifts(const char *path, table *shifts, astra_error *error) {
    H5_ENTERED(guard);
    if (size_of_file(path) <= 0 || H5Fis_hdf5(path) <= 0)
        return ASTRA_OK;
    OWNED(h5_close) hid_t earlier = -1;
    h5_path group;
    TRY(open_h5_file(path, &earlier, error));
    TRY(find_record(earlier, "shifts", path, &group, error));
    stored_values read = {0};
    const astra_status status =
        h5_read_values(earlier, path, path_in(group.text, "/shifts").text, &read, error);
    *shifts = (table){.rows = read.count / 2, .columns = 2, .values = read.values};
    TRY(status);
    REQUIRE(read.count > 0 && read.width == 2, error,
            "--shifts %s records no shifts, as its views needed none; leave it out", path);
    return ASTRA_OK;
}
