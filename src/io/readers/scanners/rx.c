/* An RX Solutions scan: unireconstruction.xml, geom.csv with the scanner's place in each view, and
 * the frames in Proj, top left first.
 *
 * Its axis is y, which becomes our z, and its z our -y. The sign of offsetX is as CIL's reader has
 * it; that of the spot's drift is not known. */
#include "base/text/number.h"
#include "geometry/angles.h"
#include "io/readers/scanners/scanner.h"
#include "io/text/xml_file.h"

#include <fnmatch.h>

#define XML_NAME "unireconstruction.xml"

/* Each view's points in the table. */
enum { SOURCE, MIDDLE, TOP, RIGHT, POINTS };

/* In pixels. A path that strays less from a circle is one, and so can be aligned. */
static const double MOST_STRAY = 0.1;

typedef struct rx_scan {
    frame_counts counts;
    lab_cone cone;
    double voxel, turns, offset;
    table places; /* of no rows, where there is no such file */
} rx_scan;

static void rx_scan_release(rx_scan *self) {
    table_release(&self->places);
}

static astra_status read_settings(const ini_file *file, rx_scan *rx, astra_error *error) {
    const char *geometry = "acquisitioninfo/geometry";
    const ini_key keys[] = {
        {"conebeam/profile", rx->counts.views_name = "images", &rx->counts.views, COUNT},
        {"conebeam/profile", "turns", &rx->turns, POSITIVE},
        {geometry, "sod", &rx->cone.source_to_object, REQUIRED | POSITIVE},
        {geometry, "sdd", &rx->cone.source_to_detector, REQUIRED | POSITIVE},
        {"volume_acquisition/voxelSize", "X", &rx->voxel, REQUIRED | POSITIVE},
        {"conebeam/correction", "offsetX", &rx->offset},
        {0}};
    TRY(ini_numbers(file, keys, error));
    rx->cone.pixel = rx->voxel * rx->cone.source_to_detector / rx->cone.source_to_object;
    return ASTRA_OK;
}

static vec3 point_of(const table *places, int64_t view, int point) {
    const double *v = places->values + (view * POINTS + point) * 3;
    return vec3_of(v[0], -v[2], v[1]);
}

static vec3 from_middle(const table *places, int64_t view, int point) {
    return vec3_step(point_of(places, view, point), -1, point_of(places, view, MIDDLE));
}

/* The table may also list reference views, which are in another folder. */
static void keep_views(table *places) {
    int64_t kept = 0;
    for (int64_t row = 0; row < places->files.count; ++row)
        if (fnmatch("*proj[/\\\\]*", places->files.names[row], FNM_CASEFOLD) == 0)
            memmove(places->values + places->columns * kept++,
                    places->values + places->columns * row,
                    sizeof(double) * (size_t)places->columns);
    places->rows = kept ? kept : places->rows;
}

static astra_status read_places(const char *path, rx_scan *rx, astra_error *error) {
    table *places = &rx->places;
    TRY(table_read(path, places, error));
    keep_views(places);
    REQUIRE(places->columns == 3 * (int64_t)POINTS && (double)places->rows == rx->counts.views,
            error,
            "%s has %" PRId64 " lines of %" PRId64 " numbers, but " XML_NAME
            " has images=%.0f, which need 12 each; copy both again",
            path, places->rows, places->columns, rx->counts.views);
    for (int64_t i = 0; i < places->rows * places->columns; ++i)
        REQUIRE(isfinite(places->values[i]), error, "%s: a place of view %" PRId64 " is %g", path,
                i / places->columns, places->values[i]);
    return ASTRA_OK;
}

/* Without frames, their size is known only from the table. */
static astra_status add_views(scan_file *scan, rx_scan *rx, astra_error *error) {
    SCOPED(names_release) name_list frames = {0};
    TRY(find_numbered_frames(file_beside(scan->path, "Proj").text, NULL, &frames, error));
    TRY(find_numbered_frames(home_of(scan->path).text, "img_", &frames, error));
    const bool measures = frames.count == 0 && rx->places.rows > 0;
    rx->counts.rows =
        measures ? round(2 * vec3_length(from_middle(&rx->places, 0, TOP)) / rx->cone.pixel) : NAN;
    rx->counts.columns =
        measures ? round(2 * vec3_length(from_middle(&rx->places, 0, RIGHT)) / rx->cone.pixel)
                 : NAN;
    TRY(count_frames(scan, rx->counts, &frames, "Proj/img_00000.tif", error));
    return add_frames(scan, &frames, error);
}

static pose pose_of(const scan_file *scan, const rx_scan *rx, int64_t view) {
    const vec3 per_column =
        vec3_scale(2 / (double)scan->columns, from_middle(&rx->places, view, RIGHT));
    return (pose){
        ASTRA_GEOMETRY_CONE,
        point_of(&rx->places, view, SOURCE),
        vec3_step(point_of(&rx->places, view, MIDDLE), -or_else(rx->offset, 0), per_column),
        per_column,
        vec3_scale(-2 / (double)scan->rows, from_middle(&rx->places, view, TOP)),
        .axis = {0, 0, 1}};
}

static double azimuth_of(vec3 ray) {
    return atan2(-ray.x, ray.y);
}

static double turn_since(const table *places, int64_t earlier, int64_t view) {
    return remainder(azimuth_of(from_middle(places, view, SOURCE)) -
                         azimuth_of(from_middle(places, earlier, SOURCE)),
                     2 * M_PI);
}

static bool is_circle(const rx_scan *rx) {
    const table *places = &rx->places;
    bool is_near = true;
    for (int64_t view = 1; view < places->rows && is_near; ++view) {
        const double turn = turn_since(places, 0, view), c = cos(turn), s = sin(turn);
        for (int point = 0; point < POINTS; ++point) {
            const vec3 first = point_of(places, 0, point),
                       turned = {c * first.x - s * first.y, s * first.x + c * first.y, first.z};
            is_near &= vec3_length(vec3_step(point_of(places, view, point), -1, turned)) <
                       MOST_STRAY * (point == SOURCE ? rx->voxel + 0.01 : rx->cone.pixel);
        }
    }
    return is_near;
}

/* The table's digits leave the pixel not quite square. */
static bool make_square(pose *p) {
    const double ratio = vec3_length(p->per_column) / vec3_length(p->per_row);
    p->per_row = vec3_scale(ratio, p->per_row);
    return fabs(ratio - 1) < 1e-4;
}

static astra_status take_orbit(scan_file *scan, const rx_scan *rx, pose first, astra_error *error) {
    const double start = azimuth_of(vec3_cross(first.per_column, first.per_row));
    TRY(set_even_angles(scan, start / DEGREE, 0, NULL, "its table of places", error));
    double *degrees = scan->angles.list.values;
    for (int64_t view = 1; view < scan->views; ++view)
        degrees[view] = degrees[view - 1] + turn_since(&rx->places, view - 1, view) / DEGREE;
    return take_rounded_pose(scan, first, error);
}

/* The volume is centred on the origin, so that is put at the source's mean height. */
static astra_status take_vectors(scan_file *scan, const rx_scan *rx, astra_error *error) {
    scan->vectors = (table){scan->views, 12};
    ALLOCATE(scan->vectors.values, 12 * scan->views, error);
    double height = 0;
    for (int64_t view = 0; view < scan->views; ++view)
        height += point_of(&rx->places, view, SOURCE).z / (double)scan->views;
    for (int64_t view = 0; view < scan->views; ++view) {
        pose p = pose_of(scan, rx, view);
        p.source.z -= height;
        p.detector.z -= height;
        const vec3 vectors[] = {p.source, p.detector, p.per_column, p.per_row};
        memcpy(scan->vectors.values + 12 * view, vectors, sizeof vectors);
    }
    scan->setup.geometry = ASTRA_GEOMETRY_CONE_VEC;
    scan->knows_orientation = true;
    return ASTRA_OK;
}

static astra_status take_geometry(scan_file *scan, rx_scan *rx, astra_error *error) {
    if (rx->places.rows > 0) {
        pose first = pose_of(scan, rx, 0);
        return is_circle(rx) && make_square(&first) ? take_orbit(scan, rx, first, error)
                                                    : take_vectors(scan, rx, error);
    }
    if (rx->turns > 1)
        require_vectors(scan, "its turns, and no geom.csv beside it,");
    rx->cone.center = (double)(scan->columns - 1) / 2 + rx->offset;
    rx->cone.foot_column = rx->cone.foot_row = NAN;
    TRY(set_even_angles(scan, 0, 360 * or_else(rx->turns, 1) / rx->counts.views, NULL,
                        "its profile", error));
    return take_cone(scan, rx->cone, error);
}

/* It is measured a few dozen times, evenly over the scan. */
static astra_status take_spot_drift(scan_file *scan, const ini_file *file, astra_error *error) {
    enum { MOST_SAMPLES = 1024 };
    static const char *const NAMES[] = {"horizontal", "vertical"};
    TRY(begin_motion(scan, MOTION_OF_UNKNOWN_SIGN, "the spot's drift", error));
    for (int axis = 0; axis < 2; ++axis) {
        const char *text = ini_text(file, "conebeam/spot", NAMES[axis]);
        double samples[MOST_SAMPLES + 1] = {0};
        int count = 0;
        for (; *text; text += strspn(text, " "))
            REQUIRE(count < MOST_SAMPLES && take_number(&text, &samples[count++]), error,
                    "%s: the spot's %s drift must be up to %d numbers", file->path, NAMES[axis],
                    MOST_SAMPLES);
        for (int64_t view = 0; view < scan->views && count > 0; ++view) {
            const double place = (double)(view * (count - 1)) / (double)max64(scan->views - 1, 1),
                         *near = samples + (int)place;
            scan->motion[axis].list.values[view] = near[0] + fmod(place, 1) * (near[1] - near[0]);
        }
    }
    return ASTRA_OK;
}

static astra_status open_scan(scan_file *scan, const name_list *files, astra_error *error) {
    const bool is_xml = has_suffix(scan->path, ".xml");
    const file_path xml = file_beside(scan->path, is_xml ? scan->path : XML_NAME);
    file_path csv = file_beside(scan->path, is_xml ? "geom.csv" : scan->path);
    if (size_of_file(csv.text) < 0)
        csv = file_beside(scan->path, "geometry.csv");
    SCOPED(ini_release) ini_file file = {0};
    SCOPED(rx_scan_release) rx_scan rx = {0};
    TRY(xml_read_attributes(xml.text, &file, error));
    TRY(read_settings(&file, &rx, error));
    TRY(check_distances(scan, rx.cone.source_to_object, "sod", rx.cone.source_to_detector, "sdd",
                        error));
    if (size_of_file(csv.text) >= 0)
        TRY(read_places(csv.text, &rx, error));
    TRY(add_views(scan, &rx, error));
    TRY(take_geometry(scan, &rx, error));
    return take_spot_drift(scan, &file, error);
}

static bool probe(const char *path) {
    return fnmatch("@(unireconstruction*.xml|geom.csv|geometry.csv)", base_name(path),
                   FNM_CASEFOLD | FNM_EXTMATCH) == 0;
}

static bool stands_for_folder(const char *path) {
    return strcasecmp(base_name(path), XML_NAME) == 0;
}

const scan_reader RX_READER = {
    {"RX Solutions"}, XML_NAME, probe, open_scan, .stands_for_folder = stands_for_folder};
