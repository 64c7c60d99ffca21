/* The layouts of scans in HDF5 files. */
#pragma once

#include "io/layout/layout.h"

/* A layout of HDF5 files. Its scan is in the file's entry, a group, which is "" for the root. */
typedef struct h5_layout {
    const char *name;
    bool (*is_at)(hid_t file, const char *group);
    /* Sets the paths of the views, the keys and the angles. The frames are added from those, unless
     * this adds them itself. */
    astra_status (*locate)(scan_file *scan, astra_error *error);
    /* Comes once the views are known: flats and darks of their own, and the metadata. May
     * be NULL. */
    astra_status (*complete)(scan_file *scan, astra_error *error);
    /* Of energies or times. May be NULL. */
    int64_t (*count_channels)(hid_t file, const char *group);
} h5_layout;

extern const h5_layout EXCHANGE_LAYOUT, FXI_LAYOUT, TDF_LAYOUT, NXTOMO_LAYOUT, DIAD_LAYOUT,
    CIL_LAYOUT, OLD_ALS_LAYOUT;

/* For a file that --flats or --darks names: whether it has a layout, and its stacks if so. */
astra_status look_for_layout(hid_t file, bool *is_found, astra_error *error);
astra_status read_h5_fields(scan_file *scan, const char *name, astra_error *error);

/* Adds the names that --entry takes for an HDF5 file's scans; none for any other file. */
astra_status list_h5_entries(const char *path, name_list *entries, astra_error *error);
