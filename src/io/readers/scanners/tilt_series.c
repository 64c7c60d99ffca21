/* An electron microscope's tilt series: an MRC stack, or the .mdoc that SerialEM saves beside one.
 */
#include "base/text/number.h"
#include "io/containers/mrc.h"
#include "io/readers/scanners/scanner.h"

static const double METRE = 1000;

/* Where a number stands in each frame's record in the extended header. */
typedef struct recorded_number {
    int64_t stride, offset;
    int bytes; /* 2 for an integer, or else a float's; 0 for one that is not there */
    double unit;
} recorded_number;

typedef struct mrc_records {
    recorded_number tilt, pixel;
} mrc_records;

static bool has_type(const mrc_header *h, const char *type) {
    return memcmp(h->extension_type, type, strlen(type)) == 0;
}

/* Its older files do not name their type, but their flags add up to their records' size. */
static bool is_serial_em(const mrc_header *h) {
    static const int BYTES_OF_FLAGS[] = {2, 6, 4, 2, 2, 4};
    int bytes = 0;
    for (int bit = 0; bit < COUNT_OF(BYTES_OF_FLAGS); ++bit)
        bytes += h->reals & 1 << bit ? BYTES_OF_FLAGS[bit] : 0;
    return has_type(h, "SERI") || (bytes > 0 && bytes == h->integers);
}

/* FEI's old form has no MAP, and a cell that is false. */
static mrc_records records_of(const char *path, const mrc_file *mrc) {
    const mrc_header *h = &mrc->header;
    const int64_t share = h->extension_bytes / h->sizes[2];
    int32_t own_size = 0;
    if (has_type(h, "FEI") && read_from(path, &own_size, sizeof own_size, sizeof *h)) {
        const int64_t stride = given_or(own_size, share);
        return (mrc_records){{stride, 100, 8, 1}, {stride, 156, 8, METRE}};
    }
    if (is_serial_em(h))
        return (mrc_records){{given_or(h->integers, share), 0, h->reals & 1 ? 2 : 0, 0.01}};
    if (memcmp(h->map, "MAP", 3) != 0 || (h->integers == 0 && h->reals == 32))
        return (mrc_records){{128, 0, 4, 1}, {128, 44, 4, METRE}};
    return (mrc_records){
        {4L * (h->integers + h->reals), 4L * h->integers, h->reals > 0 ? 4 : 0, 1}};
}

/* NaN where there is none. */
static double read_recorded(const char *path, const mrc_file *mrc, recorded_number at,
                            int64_t frame) {
    const int64_t offset = frame * at.stride + at.offset;
    union {
        int16_t integer;
        float single;
        double full;
    } value;
    if (at.bytes == 0 || at.offset < 0 || at.offset + at.bytes > at.stride ||
        offset + at.bytes > mrc->header.extension_bytes ||
        !read_from(path, &value, at.bytes, (int64_t)sizeof mrc->header + offset))
        return NAN;
    swap_bytes(&value, at.bytes, mrc->is_swapped);
    return at.unit * (at.bytes == 2   ? value.integer
                      : at.bytes == 4 ? number_rounded(value.single, value.single, 7)
                                      : value.full);
}

/* Leaves the scan with no angles unless the header has them all, and they differ. */
static astra_status take_recorded_tilts(scan_file *scan, const mrc_file *mrc, astra_error *error) {
    const recorded_number tilt = records_of(scan->path, mrc).tilt;
    TRY(set_even_angles(scan, 0, 0, NULL, "its extended header", error));
    double *angles = scan->angles.list.values;
    bool differ = false, are_sound = true;
    for (int64_t view = 0; view < scan->views && are_sound; ++view) {
        angles[view] = read_recorded(scan->path, mrc, tilt, view);
        differ |= angles[view] != angles[0];
        are_sound = fabs(angles[view]) <= 360;
    }
    if (!differ || !are_sound) {
        free(angles);
        scan->angles.list = (stored_values){0};
    }
    return ASTRA_OK;
}

/* What an .mdoc says. Its sections are [ZValue = N], for each frame. */
typedef struct mdoc {
    ini_file file;
    int64_t frames;
    double pixel, axis_angle;
} mdoc;

static void mdoc_release(mdoc *self) {
    ini_release(&self->file);
}

/* The frame whose tilt this is; or -1. */
static int64_t frame_of(const ini_entry *entry) {
    const char *equals = strchr(entry->section, '=');
    return equals && strncasecmp(entry->section, "ZValue", 6) == 0 &&
                   strcasecmp(entry->name, "TiltAngle") == 0
               ? strtol(equals + 1, NULL, 10)
               : -1;
}

/* NaN where the text has no such words. */
static double number_after(const char *text, const char *words) {
    const char *found = strstr(text, words);
    return found ? number_read(found + strlen(words), &(char *){NULL}) : NAN;
}

/* SerialEM has it in a title. Thermo Fisher's Tomography means another angle by its title, and the
 * axis' by RotationAngle in those versions where the two add up to -90. */
static double axis_angle_in(const char *text) {
    const double rotation = number_after(text, "RotationAngle ="),
                 excess = remainder(number_after(text, "TiltAxisAngle =") + rotation + 90, 360);
    return or_else(number_after(text, "Tilt axis angle ="), fabs(excess) < 0.2 ? rotation : NAN);
}

static astra_status mdoc_read(const char *path, mdoc *made, astra_error *error) {
    SCOPED(text_close) text_file text = {0};
    TRY(text_open(path, MOST_SETTINGS_MIB, &text, error));
    made->axis_angle = axis_angle_in(text.rest);
    REQUIRE(!(fabs(made->axis_angle) > 360), error, "%s: its Tilt axis angle is %g", path,
            made->axis_angle);
    TRY(ini_read(path, &made->file, error));
    for (int64_t i = 0; i < made->file.count; ++i) {
        const ini_entry *entry = &made->file.entries[i];
        made->frames += frame_of(entry) >= 0;
        if (isnan(made->pixel) && strcasecmp(entry->name, "PixelSpacing") == 0)
            TRY(scanner_number(path, entry, POSITIVE, &made->pixel, error));
    }
    return ASTRA_OK;
}

static astra_status take_listed_tilts(scan_file *scan, const ini_file *file, astra_error *error) {
    TRY(set_even_angles(scan, NAN, 0, NULL, base_name(file->path), error));
    double *angles = scan->angles.list.values;
    for (int64_t i = 0; i < file->count; ++i) {
        const ini_entry *entry = &file->entries[i];
        const int64_t frame = frame_of(entry);
        REQUIRE(frame < 0 || (frame < scan->views && isnan(angles[frame])), error,
                "%s, line %" PRId64 ": ZValue is %" PRId64 ", but each of 0 to %" PRId64
                " must come once",
                file->path, entry->line, frame, scan->views - 1);
        if (frame >= 0)
            TRY(scanner_number(file->path, entry, 0, &angles[frame], error));
    }
    return ASTRA_OK;
}

/* The angle is anticlockwise from the frames' columns, with row 0 at the bottom. Its nearest
 * quarter turn is undone by transposing and flipping, which together keep the sample's hand. */
static void take_axis(scan_file *scan, double degrees) {
    if (isnan(degrees))
        return;
    const long quarters = lround(degrees / 90) & 3;
    scan->lies_on_side = quarters % 2;
    scan->flip_rows = quarters == 1 || quarters == 2;
    scan->flip_columns = quarters >= 2;
    scan->setup.detector_tilt = number_rounded(90 * round(degrees / 90) - degrees, 90, 8) + 0.0;
}

static bool exists(file_path path) {
    return size_of_file(path.text) >= 0;
}

static file_path mdoc_of(const char *stack) {
    file_path path;
    text_format(path.text, sizeof path.text, "%s.mdoc", stack);
    path = companion_of(path.text, ".mdoc");
    return exists(path) ? path : companion_of(stack, ".mdoc");
}

static void take_angles_file(scan_file *scan, file_path path) {
    if (!scan->angles.list.values && !*scan->angles_file && exists(path))
        text_format(scan->angles_file, sizeof scan->angles_file, "%s", path.text);
}

/* IMOD's later stacks, NAME_preali.mrc and NAME_ali.mrc, share the angles of NAME.mrc. */
static file_path angles_of(const char *stack, const char *ending) {
    file_path path = file_like(stack, "");
    if (has_suffix(path.text, "_ali") || has_suffix(path.text, "_preali"))
        *strrchr(path.text, '_') = '\0';
    text_append(path.text, sizeof path.text, "%s", ending);
    return companion_of(path.text, ending);
}

/* IMOD's aligned stack, NAME.ali or NAME_ali.mrc, has refined angles in NAME.tlt, and an upright
 * axis. */
static astra_status take_tilts(scan_file *scan, const mrc_file *mrc, const mdoc *notes,
                               astra_error *error) {
    const bool is_aligned =
        has_suffix(stem_of_file(scan->path).text, "_ali") || has_suffix(scan->path, ".ali");
    const file_path refined = angles_of(scan->path, ".tlt");
    if (is_aligned)
        take_angles_file(scan, refined);
    else if (notes->frames > 0)
        take_axis(scan, notes->axis_angle);
    if (!*scan->angles_file)
        TRY(take_recorded_tilts(scan, mrc, error));
    if (!*scan->angles_file && !scan->angles.list.values && notes->file.path &&
        notes->frames == scan->views)
        TRY(take_listed_tilts(scan, &notes->file, error));
    take_angles_file(scan, angles_of(scan->path, ".rawtlt"));
    take_angles_file(scan, refined);
    const astra_settings *s = scan->settings;
    REQUIRE(*scan->angles_file || scan->angles.list.values || notes->frames == 0 || s->angles ||
                !isnan(s->angle_step) || !isnan(s->angle_end),
            error,
            "%s has %" PRId64 " frames, but %s has a TiltAngle for %" PRId64 "; " ANGLE_FLAGS,
            scan->path, scan->views, notes->file.path, notes->frames);
    return ASTRA_OK;
}

static bool is_our_volume(const mrc_header *header) {
    return *mrc_find_label(header, "format").text;
}

static astra_status open_stack(scan_file *scan, const mdoc *notes, astra_error *error) {
    mrc_file mrc;
    TRY(mrc_read(scan->path, &mrc, error));
    REQUIRE(!is_our_volume(&mrc.header), error,
            "%s: this is a reconstructed volume; give the scan that it came from", scan->path);
    frame_store *store = NULL;
    const astra_status status =
        raw_store_open(scan->path, (char *[]){scan->path}, 1, mrc.frames, &store, error);
    TRY(adopt_store(scan, store, status));
    TRY(add_store_of_views(scan, store, error));
    scan->holds_readings = true;
    const double recorded = read_recorded(scan->path, &mrc, records_of(scan->path, &mrc).pixel, 0),
                 by_cell =
                     memcmp(mrc.header.map, "MAP", 3) == 0 ? mrc_spacing(&mrc.header, 0) : NAN;
    scan->setup.pixel_size =
        or_else(by_cell, recorded > 0 && recorded < 1 ? recorded : ANGSTROM * notes->pixel);
    return take_tilts(scan, &mrc, notes, error);
}

static astra_status describe_without_frames(scan_file *scan, const mdoc *notes,
                                            astra_error *error) {
    const char *sizes = ini_text(&notes->file, NULL, "ImageSize"),
               *name = ini_text(&notes->file, NULL, "ImageFile");
    char *rest = NULL;
    frame_counts counts = {(double)notes->frames, .columns = number_read(sizes, &rest)};
    counts.rows = number_read(rest, &rest);
    REQUIRE(notes->frames > 0, error,
            "%s has no TiltAngle; give the whole file that SerialEM saved", scan->path);
    TRY(count_frames(scan, counts, &(name_list){0}, name, error));
    error_set(&scan->lack, ASTRA_BAD_INPUT, "%s: its stack, %s, is not there; put it beside it",
              scan->path, name);
    scan->setup.pixel_size = ANGSTROM * notes->pixel;
    take_axis(scan, notes->axis_angle);
    return take_listed_tilts(scan, &notes->file, error);
}

static astra_status open_scan(scan_file *scan, const name_list *files, astra_error *error) {
    const bool is_mdoc = has_suffix(scan->path, ".mdoc");
    const file_path path = is_mdoc ? file_beside(scan->path, scan->path) : mdoc_of(scan->path);
    SCOPED(mdoc_release) mdoc notes = {.pixel = NAN};
    if (exists(path))
        TRY(mdoc_read(path.text, &notes, error));
    if (!is_mdoc)
        return open_stack(scan, &notes, error);
    file_path stack = file_like(path.text, "");
    if (!exists(stack) || is_folder(stack.text))
        stack = file_beside(path.text, ini_text(&notes.file, NULL, "ImageFile"));
    if (!exists(stack) || is_folder(stack.text))
        return describe_without_frames(scan, &notes, error);
    text_format(scan->path, sizeof scan->path, "%s", stack.text);
    return open_stack(scan, &notes, error);
}

static bool probe(const char *path) {
    return has_mrc_suffix(path) || has_suffix(path, ".mdoc");
}

static bool stands_for_folder(const char *path) {
    mrc_file mrc;
    return has_mrc_suffix(path) && !has_suffix(path, ".rec") && !has_suffix(path, "_rec.mrc") &&
           mrc_read(path, &mrc, NULL) == ASTRA_OK && mrc.frames.shape.slices > 1 &&
           !is_our_volume(&mrc.header);
}

static bool may_be_volume(const char *path) {
    return !exists(mdoc_of(path)) && !exists(angles_of(path, ".rawtlt")) &&
           !exists(angles_of(path, ".tlt"));
}

const scan_reader MRC_READER = {{"MRC"},
                                ".mrc, .st, .ali, .mdoc",
                                probe,
                                open_scan,
                                .stands_for_folder = stands_for_folder,
                                .may_be_volume = may_be_volume};
