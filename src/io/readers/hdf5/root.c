/* Layouts with everything at the root: NSLS-II's FXI, and the plain form of Elettra's TDF. */
#include "base/text/units.h"
#include "io/readers/hdf5/h5_layout.h"

static bool is_fxi(hid_t file, const char *group) {
    return !*group && h5_has_link(file, "/img_tomo");
}

static astra_status locate_fxi(scan_file *scan, astra_error *error) {
    scan->views_path = path_in("/img_tomo", "");
    scan->angles_path = path_in("/angle", "");
    return ASTRA_OK;
}

static astra_status complete_fxi(scan_file *scan, astra_error *error) {
    static const char *const FIELDS[STACKS] = {NULL, "/img_bkg", "/img_dark"};
    for (scan_stack stack = STACK_FLATS; stack < STACKS; ++stack) {
        const bool has_all = h5_has_link(scan->h5, FIELDS[stack]);
        TRY(add_own_fields(scan, stack, path_in(FIELDS[stack], has_all ? "" : "_avg").text,
                           TIME_UNKNOWN, error));
    }
    /* The pixel may be text, such as "20.3nm". */
    char text[32];
    h5_text(scan->h5, "/Pixel Size", text, sizeof text);
    const char *rest = text;
    double pixel = 0;
    if (strchr(text, 'm') && take_length(&rest, &pixel) && !*rest && pixel > 0)
        scan->setup.pixel_size = pixel;
    else
        take_pixel_size(scan, "", (const char *const[]){"/Pixel Size", NULL}, "nm");
    scan->energy = read_energy(scan, "/X_eng", "keV");
    return ASTRA_OK;
}

const h5_layout FXI_LAYOUT = {"FXI", is_fxi, locate_fxi, complete_fxi};

static bool is_tdf(hid_t file, const char *group) {
    return !*group && h5_has_link(file, "/tomo") && h5_has_link(file, "/flat");
}

static astra_status locate_tdf(scan_file *scan, astra_error *error) {
    scan->views_path = path_in("/tomo", "");
    return ASTRA_OK;
}

static astra_status complete_tdf(scan_file *scan, astra_error *error) {
    TRY(add_own_fields(scan, STACK_FLATS, "/flat", TIME_UNKNOWN, error));
    return add_own_fields(scan, STACK_DARKS, "/dark", TIME_UNKNOWN, error);
}

const h5_layout TDF_LAYOUT = {"TDF", is_tdf, locate_tdf, complete_tdf};
