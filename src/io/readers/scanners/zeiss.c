/* Zeiss Xradia files: a .txrm with a whole scan, or an .xrm for each frame.
 *
 * CIL, Tomviz and mbirjax agree that the angles run against ours, and that the recorded shifts are
 * what moves each view back. CIL and mbirjax take the rows from the bottom up. The sign of the
 * centre's shift is mbirjax's alone. */
#include "io/containers/ole_store.h"
#include "io/readers/scanners/scanner.h"

#include <endian.h>

#define INFO "ImageInfo/"

enum { FRAMES_IN_STORAGE = 100, UINT16_TYPE = 5, FLOAT32_TYPE = 10, CONE_GEOMETRY = 1 };
static const double MICRON = 1e-3;

/* The first `count` values of a stream, which may have more. */
static bool read_words(ole_file *file, const char *name, int64_t count, uint32_t *words) {
    OWNED(ole_stream_close) ole_stream *stream = ole_find(file, name);
    return ole_read(stream, words, count * (int64_t)sizeof *words, 0);
}

static double float_of(uint32_t word) {
    float value = 0;
    memcpy(&value, &(uint32_t){le32toh(word)}, sizeof value);
    return value;
}

/* Each gives NaN for a stream that is not there. */
static double whole_number(ole_file *file, const char *name) {
    uint32_t word = 0;
    return read_words(file, name, 1, &word) ? (double)le32toh(word) : NAN;
}

static double real_number(ole_file *file, const char *name) {
    uint32_t word = 0;
    return read_words(file, name, 1, &word) ? float_of(word) : NAN;
}

/* A number for each of the file's views, times `factor`. */
static astra_status read_list(const char *path, ole_file *file, const char *name, int64_t count,
                              double factor, double *values, astra_error *error) {
    OWNED(free) uint32_t *words = NULL;
    ALLOCATE(words, count, error);
    bool is_sound = read_words(file, name, count, words);
    for (int64_t i = 0; i < count; ++i)
        is_sound &= isfinite(values[i] = factor * float_of(words[i]));
    REQUIRE(is_sound, error, "%s: %s does not have a number for each of its %" PRId64 " images",
            path, name, count);
    return ASTRA_OK;
}

static int64_t size_of_stream(ole_file *file, const char *name) {
    OWNED(ole_stream_close) ole_stream *stream = ole_find(file, name);
    return ole_size(stream);
}

typedef struct stream_name {
    char text[64];
} stream_name;

/* They count from 1. */
static stream_name image_stream(int64_t image) {
    stream_name name;
    text_format(name.text, sizeof name.text, "ImageData%" PRId64 "/Image%" PRId64,
                ceil_div(image, FRAMES_IN_STORAGE), image);
    return name;
}

/* A scan that was stopped has taken fewer images than it was to. */
static astra_status describe_frames(const char *path, ole_file *file, name_list *streams,
                                    ole_frames *frames, astra_error *error) {
    static const char *const NAMES[] = {INFO "NoOfImages", INFO "ImageHeight", INFO "ImageWidth"};
    double sizes[3];
    for (int i = 0; i < 3; ++i) {
        const int most = i ? MOST_PIXELS_ACROSS : MOST_FRAMES;
        sizes[i] = whole_number(file, NAMES[i]);
        REQUIRE(sizes[i] >= 1 && sizes[i] <= most, error,
                "%s: %s is missing, or is not from 1 to %d", path, NAMES[i], most);
    }
    const double type = whole_number(file, INFO "DataType"),
                 taken = whole_number(file, INFO "ImagesTaken");
    REQUIRE(type == UINT16_TYPE || type == FLOAT32_TYPE, error,
            "%s: " INFO "DataType is %g; only 5, for uint16, and 10, for float32, are read", path,
            type);
    *frames = (ole_frames){streams, sample_type_named(type == UINT16_TYPE ? "uint16" : "float32"),
                           (int64_t)sizes[1], (int64_t)sizes[2]};
    const int64_t count = (int64_t)(taken >= 1 ? fmin(taken, sizes[0]) : sizes[0]);
    REQUIRE(size_of_stream(file, image_stream(count).text) >= 0, error,
            "%s: %s is %" PRId64 ", but there is no %s", path, NAMES[0], count,
            image_stream(count).text);
    for (int64_t image = 1; image <= count; ++image)
        TRY(names_add(streams, image_stream(image).text, error));
    return ASTRA_OK;
}

static astra_status open_frames(const char *name, char *const *paths, int64_t count,
                                const astra_settings *settings, frame_store **made,
                                astra_error *error) {
    OWNED(ole_close) ole_file *file = NULL;
    SCOPED(names_release) name_list streams = {0};
    ole_frames frames;
    TRY(ole_open(paths[0], &file, error));
    TRY(describe_frames(paths[0], file, &streams, &frames, error));
    return ole_store_open(name, paths, count, frames, made, error);
}

/* The reference has a type and an exposure of its own. There may be several in place of one. */
static astra_status add_references(scan_file *scan, char *const *path, ole_file *file,
                                   astra_error *error) {
    SCOPED(names_release) name_list streams = {0};
    char name[64] = "ReferenceData/Image";
    const bool has_one = size_of_stream(file, name) > 0;
    if (has_one)
        TRY(names_add(&streams, name, error));
    while (!has_one) {
        text_format(name, sizeof name, "MultiReferenceData/Image%" PRId64, streams.count + 1);
        if (size_of_stream(file, name) <= 0)
            break;
        TRY(names_add(&streams, name, error));
    }
    if (streams.count == 0 || scan->settings->flats || scan->stacks[STACK_FLATS].count > 0 ||
        whole_number(file, INFO "OriginalDataRefCorrected") == 1)
        return ASTRA_OK;
    const bool holds_words =
        size_of_stream(file, streams.names[0]) == 2 * scan->rows * scan->columns;
    const ole_frames frames = {&streams, sample_type_named(holds_words ? "uint16" : "float32"),
                               scan->rows, scan->columns};
    frame_store *store = NULL;
    const astra_status status = ole_store_open(scan->path, path, 1, frames, &store, error);
    TRY(adopt_store(scan, store, status));
    const double gain =
        real_number(file, INFO "ExpTimes") / real_number(file, "ReferenceData/ExpTime");
    scan->flat_gain = has_one && gain > 0 && isfinite(gain) ? gain : 1;
    return add_fields(scan, STACK_FLATS, store, TIME_UNKNOWN, error);
}

/* Microscopes at synchrotrons write distances too. Files that do not name their beam are told by
 * placeholders there, or by having one energy. */
static astra_status take_geometry(scan_file *scan, ole_file *file, astra_error *error) {
    const double source = fabs(real_number(file, INFO "StoRADistance")),
                 detector = fabs(real_number(file, INFO "DtoRADistance")),
                 voxel = MICRON * real_number(file, INFO "PixelSize"),
                 beam = whole_number(file, INFO "XrayGeometry"),
                 energy = real_number(file, INFO "Energy"),
                 shift = real_number(file, "ReconSettings/CenterShift");
    const bool is_cone = isnan(beam)
                             ? source > 0 && !(source == 1 && detector == 1) && !(energy > 0)
                             : beam == CONE_GEOMETRY;
    astra_setup *setup = &scan->setup;
    REQUIRE(!is_cone || (source > 0 && voxel > 0 && isfinite(source + detector + voxel)), error,
            "%s: a cone needs " INFO
            "StoRADistance, DtoRADistance and PixelSize, which are %g, %g and %g",
            scan->path, source, detector, voxel / MICRON);
    setup->geometry = is_cone ? ASTRA_GEOMETRY_CONE : ASTRA_GEOMETRY_PARALLEL;
    setup->source_distance = is_cone ? source : NAN;
    setup->detector_distance = is_cone ? detector : NAN;
    setup->pixel_size = is_cone                        ? voxel * (source + detector) / source
                        : voxel > 0 && isfinite(voxel) ? voxel
                                                       : NAN;
    if (shift != 0 && fabs(shift) < (double)scan->columns / 2)
        setup->center = (double)(scan->columns - 1) / 2 - shift;
    else if (fabs(shift) > 0)
        NOTE(scan->observer, "the recorded CenterShift, %g, leaves the frames, so it is set aside",
             shift);
    if (!is_cone && energy > 0 && isfinite(energy))
        scan->energy = energy / 1000;
    scan->knows_orientation = true;
    return ASTRA_OK;
}

static astra_status take_views_numbers(scan_file *scan, const name_list *files,
                                       astra_error *error) {
    static const char *const SHIFTS[] = {"Alignment/X-Shifts", "Alignment/Y-Shifts"};
    const int64_t each = scan->views / files->count;
    TRY(set_even_angles(scan, 0, 0, NULL, INFO "Angles", error));
    TRY(begin_motion(scan, MOTION_IN_FRAMES, "its Alignment", error));
    scan->angles.sign = -1;
    for (int64_t i = 0; i < files->count; ++i) {
        const char *path = files->names[i];
        OWNED(ole_close) ole_file *file = NULL;
        TRY(ole_open(path, &file, error));
        TRY(read_list(path, file, INFO "Angles", each, 1, scan->angles.list.values + i * each,
                      error));
        for (int axis = 0; axis < 2; ++axis)
            if (size_of_stream(file, SHIFTS[axis]) > 0)
                TRY(read_list(path, file, SHIFTS[axis], each, -1,
                              scan->motion[axis].list.values + i * each, error));
    }
    return ASTRA_OK;
}

static astra_status open_scan(scan_file *scan, const name_list *files, astra_error *error) {
    REQUIRE(!has_suffix(files->names[0], ".txm"), error,
            "%s: this is a reconstructed volume; give the .txrm that it came from", scan->path);
    frame_store *views = NULL;
    if (files->count > 1) {
        TRY(read_image_files(scan, files, error));
        views = scan->stacks[STACK_VIEWS].frames[0].store;
    } else {
        TRY(open_image_store(scan, &XRM_READER, scan->path, files->names, 1, &views, error));
        TRY(add_store_of_views(scan, views, error));
    }
    OWNED(ole_close) ole_file *file = NULL;
    TRY(ole_open(views->files.names[0], &file, error));
    const double planned = whole_number(file, INFO "NoOfImages");
    if (files->count == 1 && planned > (double)scan->views)
        WARN(scan->observer, "%s has %" PRId64 " of its %g images, so the scan was stopped early",
             scan->path, scan->views, planned);
    scan->holds_readings = true;
    TRY(add_references(scan, views->files.names, file, error));
    TRY(take_geometry(scan, file, error));
    return take_views_numbers(scan, &views->files, error);
}

static bool is_scan(const char *path) {
    return has_suffix(path, ".txrm") || has_suffix(path, ".txm");
}

/* The few views that measure the drift have a file of their own. */
static bool stands_for_folder(const char *path) {
    return has_suffix(path, ".txrm") && !has_suffix(path, "_drift.txrm");
}

static bool is_frame(const char *path) {
    return has_suffix(path, ".xrm");
}

const scan_reader TXRM_READER = {
    {"Zeiss"}, ".txrm", is_scan, open_scan, .stands_for_folder = stands_for_folder};
const scan_reader XRM_READER = {{"Zeiss", "Zeiss"}, ".xrm", is_frame, open_scan, open_frames};
