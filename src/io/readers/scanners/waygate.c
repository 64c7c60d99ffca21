/* A Waygate phoenix scanner's .pca, with its frames and its .pcp table beside it.
 *
 * The frames are flat-corrected already. The sense of rotation, the pixel's size and the sign of
 * CalibValue are as Tomviz found them on real scans. Whether the frames have been moved back by the
 * detector's shifts is not known. */
#include "io/files/temp_file.h"
#include "io/readers/scanners/scanner.h"

enum { MULTI_SCAN = 4, DIGITS = 5 };

typedef struct pca {
    frame_counts counts;
    lab_cone cone;
    double voxel, calibration, sector, white_level, type, parts, is_helix, height;
} pca;

static astra_status read_settings(const ini_file *file, pca *p, astra_error *error) {
    const ini_key keys[] = {{"CT", p->counts.views_name = "NumberImages", &p->counts.views, COUNT},
                            {"Image", "DimY", &p->counts.rows, COUNT},
                            {"Image", "DimX", &p->counts.columns, COUNT},
                            {"Image", "FreeRay", &p->white_level},
                            {"Geometry", "FOD", &p->cone.source_to_object, REQUIRED | POSITIVE},
                            {"Geometry", "FDD", &p->cone.source_to_detector, REQUIRED | POSITIVE},
                            {"Geometry", "VoxelSizeX", &p->voxel, REQUIRED | POSITIVE},
                            {"Geometry", "cx", &p->cone.center},
                            {"Geometry", "cy", &p->cone.foot_row},
                            {"Geometry", "CalibValue", &p->calibration},
                            {"CT", "RotationSector", &p->sector},
                            {"CT", "Type", &p->type},
                            {"Multiscan", "NrScans", &p->parts},
                            {"Axis", "YSample", &p->height},
                            {"Helixscan", "Active", &p->is_helix},
                            {0}};
    return ini_numbers(file, keys, error);
}

/* The columns of a .pcp that are read. The last two may be missing. */
enum { NUMBER, ANGLE, USE, SHIFT, FIELDS };
static const char *const FIELD_NAMES[FIELDS] = {"ImgNr", "RotPos", "Use", "XDShift"};

typedef struct image_table {
    text_file file;
    int columns[FIELDS]; /* counted from 1; 0 for one that is missing */
    bool *is_listed, *is_used;
} image_table;

static void image_table_release(image_table *self) {
    text_close(&self->file);
    free(self->is_listed);
    free(self->is_used);
}

static void read_heading(image_table *self, char *line) {
    for (int column = 1; line; ++column) {
        const char *name = trimmed(strsep(&line, "\t"), " \"");
        for (int field = 0; field < FIELDS; ++field)
            self->columns[field] =
                strcasecmp(name, FIELD_NAMES[field]) == 0 ? column : self->columns[field];
    }
}

static astra_status read_line(image_table *self, char *line, scan_file *scan, astra_error *error) {
    double values[FIELDS] = {NAN, NAN, 1, 0};
    for (int column = 1; line; ++column) {
        char *text = trimmed(strsep(&line, "\t"), " \"");
        for (int field = 0; field < FIELDS; ++field)
            if (self->columns[field] == column)
                TRY(scanner_number(
                    self->file.path,
                    &(ini_entry){NULL, (char *)FIELD_NAMES[field], text, self->file.line},
                    field == NUMBER ? POSITIVE | WHOLE : 0, &values[field], error));
    }
    REQUIRE(!isnan(values[NUMBER] + values[ANGLE]), error,
            "%s, line %" PRId64 ": it has no RotPos; copy the file again", self->file.path,
            self->file.line);
    const int64_t view = (int64_t)values[NUMBER] - 1;
    if (view >= scan->views)
        return ASTRA_OK;
    self->is_listed[view] = true;
    if (values[USE] != 0) {
        self->is_used[view] = true;
        scan->angles.list.values[view] = values[ANGLE];
        scan->motion[0].list.values[view] = values[SHIFT];
    }
    return ASTRA_OK;
}

static void drop_unused(scan_file *scan, name_list *frames, const bool *is_used) {
    double *angles = scan->angles.list.values, *shifts = scan->motion[0].list.values;
    int64_t kept = 0;
    for (int64_t view = 0; view < scan->views; ++view) {
        angles[kept] = angles[view];
        shifts[kept] = shifts[view];
        if (is_used[view])
            frames->names[kept++] = frames->names[view];
        else
            free(frames->names[view]);
    }
    if (kept < scan->views)
        NOTE(scan->observer, "left out %" PRId64 " frames that %s says not to use",
             scan->views - kept, scan->motion[0].source.text);
    frames->count = scan->views = scan->angles.list.count = kept;
}

/* It has a title, a heading, and a line for each frame, with tabs between the fields. */
static astra_status read_image_table(scan_file *scan, name_list *frames, astra_error *error) {
    const file_path path = companion_of(scan->path, ".pcp");
    if (size_of_file(path.text) < 0)
        return ASTRA_OK;
    SCOPED(image_table_release) image_table self = {0};
    TRY(text_open(path.text, MOST_TABLE_MIB, &self.file, error));
    TRY(begin_motion(scan, MOTION_OF_UNKNOWN_SIGN, base_name(path.text), error));
    ALLOCATE(self.is_listed, scan->views, error);
    ALLOCATE(self.is_used, scan->views, error);
    for (char *line; (line = text_next_line(&self.file));)
        if (!self.columns[NUMBER] || !self.columns[ANGLE])
            read_heading(&self, line);
        else if (line[strspn(line, " \t")])
            TRY(read_line(&self, line, scan, error));
    const bool *missing = memchr(self.is_listed, false, (size_t)scan->views);
    REQUIRE(!missing, error,
            "%s has no line for frame %td, under a heading of ImgNr and RotPos with tabs between; "
            "copy it again, or move it away for even angles",
            path.text, missing - self.is_listed + 1);
    REQUIRE(memchr(self.is_used, true, (size_t)scan->views), error, "%s: Use is 0 for every frame",
            path.text);
    text_format(scan->angles.source, sizeof scan->angles.source, "%s", base_name(path.text));
    if (frames->count > 0)
        drop_unused(scan, frames, self.is_used);
    return ASTRA_OK;
}

static astra_status find_frames(const char *path, int digits, name_list *frames,
                                astra_error *error) {
    return find_padded_frames(home_of(path).text, stem_of_file(path).text, digits, frames, error);
}

static astra_status open_scan(scan_file *scan, const name_list *files, astra_error *error) {
    SCOPED(ini_release) ini_file file = {0};
    SCOPED(names_release) name_list frames = {0};
    pca p;
    TRY(ini_read(scan->path, &file, error));
    TRY(read_settings(&file, &p, error));
    TRY(check_distances(scan, p.cone.source_to_object, "FOD", p.cone.source_to_detector, "FDD",
                        error));
    TRY(find_frames(scan->path, DIGITS, &frames, error));
    TRY(find_frames(scan->path, 0, &frames, error));
    TRY(count_frames(scan, p.counts, &frames, base_name(file_like(scan->path, "00001.tif").text),
                     error));
    TRY(set_even_angles(scan, 0, or_else(p.sector, 360) / p.counts.views, NULL, "RotationSector",
                        error));
    TRY(read_image_table(scan, &frames, error));
    TRY(add_frames(scan, &frames, error));
    if (p.type == MULTI_SCAN && frames.count == 0)
        error_set(&scan->lack, ASTRA_BAD_INPUT,
                  "%s is a multi-scan of %g parts, whose own .pca files and frames are not there; "
                  "put them beside it, or in folders there",
                  scan->path, p.parts);
    if (p.is_helix > 0)
        require_vectors(scan, "[Helixscan]");
    scan->stacks[STACK_FLATS].constant = p.white_level > 0 ? p.white_level : NAN;
    p.cone.pixel = p.voxel * p.cone.source_to_detector / p.cone.source_to_object;
    p.cone.center += or_else(p.calibration, 0);
    scan->stage_height = p.height;
    p.cone.foot_column = NAN;
    return take_cone(scan, p.cone, error);
}

static bool probe(const char *path) {
    return has_suffix(path, ".pca");
}

/* A multi-scan has no frames of its own. Its parts are the other scans in its folder, or one folder
 * down, whose names begin as its does. */
static astra_status list_parts(const char *path, name_list *parts, astra_error *error) {
    SCOPED(ini_release) ini_file file = {0};
    SCOPED(names_release) name_list frames = {0}, others = {0};
    bool is_read = false;
    TRY(answer_of(ini_read(path, &file, NULL), &is_read, error));
    if (!is_read || strtol(ini_text(&file, "CT", "Type"), NULL, 10) != MULTI_SCAN)
        return ASTRA_OK;
    TRY(find_frames(path, DIGITS, &frames, error));
    if (frames.count > 0)
        return ASTRA_OK;
    TRY(names_find_in_folder(home_of(path).text, probe, &others, error));
    TRY(names_find_in_subfolders(home_of(path).text, probe, &others, error));
    const file_path stem = stem_of_file(path);
    for (int64_t i = 0; i < others.count; ++i)
        if (strncmp(base_name(others.names[i]), stem.text, strlen(stem.text)) == 0 &&
            !same_file(others.names[i], path))
            TRY(names_add(parts, others.names[i], error));
    return ASTRA_OK;
}

const scan_reader WAYGATE_READER = {
    {"Waygate"}, ".pca", probe, open_scan, .stands_for_folder = probe, list_parts};
