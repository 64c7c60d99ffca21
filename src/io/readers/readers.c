#include "io/readers/readers.h"

#include "geometry/setup.h"

/* Numbers the views, and adds the flats and darks that flags name. */
static astra_status complete_stacks(scan_file *scan, astra_error *error) {
    for (int64_t view = 0; view < scan->stacks[STACK_VIEWS].count; ++view)
        scan->stacks[STACK_VIEWS].frames[view].time = view;
    for (scan_stack stack = STACK_FLATS; stack < STACKS && !scan->lack.status; ++stack)
        if (flag_for(scan, stack))
            TRY(add_fields_from(scan, stack, flag_for(scan, stack), error));
    scan->flat_gain = scan->settings->flats ? 1 : scan->flat_gain;
    return ASTRA_OK;
}

const scan_reader *reader_at(int index) {
#define ROW(name) &name##_READER,
    static const scan_reader *const READERS[] = {FOR_EACH_READER(ROW) NULL};
    return READERS[index];
}

const scan_reader *image_reader_of(const char *path) {
    for (int i = 0; reader_at(i); ++i)
        if (reader_at(i)->open_frames && reader_at(i)->probe(path))
            return reader_at(i);
    return NULL;
}

typedef struct suffix_list {
    char text[256];
} suffix_list;

static suffix_list suffixes_read(bool only_images) {
    suffix_list list = {""};
    for (int i = 0; reader_at(i); ++i)
        if (reader_at(i)->suffixes && (reader_at(i)->open_frames || !only_images))
            text_append(list.text, sizeof list.text, "%s%s", *list.text ? ", " : "",
                        reader_at(i)->suffixes);
    return list;
}

astra_status find_scan_files(const char *name, name_list *files, astra_error *error) {
    enum { MOST_PREVIEWS = 9 };
    if (!is_folder(name))
        return names_find_files(name, files, error);
    const int64_t before = files->count;
    for (int i = 0; reader_at(i); ++i) {
        const int64_t found = files->count - before;
        SCOPED(names_release) name_list others = {0};
        if (reader_at(i)->open_frames)
            TRY(names_find_in_folder(name, reader_at(i)->probe, found ? &others : files, error));
        REQUIRE(others.count <= max64(found, MOST_PREVIEWS), error,
                "%s holds %s, but more files such as %s; pick the frames with a quoted glob", name,
                base_name(files->names[before]), base_name(others.names[0]));
    }
    REQUIRE(files->count > before, error,
            "%s: the folder holds no frames (%s); give one that does, or the scan's own file", name,
            suffixes_read(true).text);
    return ASTRA_OK;
}

static astra_status read_scan(scan_file *scan, const name_list *files, astra_error *error) {
    const astra_settings *s = scan->settings;
    const char *first = files->names[0];
    int row = 0;
    while (reader_at(row) && !reader_at(row)->probe(first))
        ++row;
    const scan_reader *reader = scan->reader = reader_at(row);
    REQUIRE(reader, error,
            "%s is in no format that is read, as it is not an HDF5 file, and its name ends in none "
            "of %s; convert it to HDF5 or TIFF",
            first, suffixes_read(false).text);
    if (!reader->takes_hdf5_flags && (s->entry || s->data || s->image_key))
        WARN(scan->observer, "--entry, --data and --image-key have no effect: they are for HDF5");
    if (!reader->open_frames)
        text_format(scan->path, sizeof scan->path, "%s", first);
    scan->layout = reader->layouts[0];
    TRY(reader->open(scan, files, error));
    return complete_stacks(scan, error);
}

static void begin(scan_file *file, const char *name, const astra_settings *settings,
                  const astra_observer *observer) {
    *file = (scan_file){.stacks = {{.constant = NAN}, {.constant = NAN}, {.constant = NAN}},
                        .flat_gain = 1,
                        .setup = setup_defaults(),
                        .bare_pixel = 1,
                        .energy = NAN,
                        .propagation_distance = NAN,
                        .settings = settings,
                        .observer = observer,
                        .angles = {.usual_unit = ASTRA_ANGLES_DEGREES, .sign = 1}};
    text_format(file->path, sizeof file->path, "%s", name);
}

astra_status scan_file_open_live(scan_file *file, const astra_live_scan *given,
                                 const astra_settings *settings, const astra_observer *observer,
                                 astra_error *error) {
    begin(file, "the live scan", settings, observer);
    TRY(read_live_scan(file, given, error));
    H5_ENTERED(guard);
    return complete_stacks(file, error);
}

astra_status scan_file_open(scan_file *file, const char *name, const astra_settings *settings,
                            const astra_observer *observer, astra_error *error) {
    begin(file, name, settings, observer);
    SCOPED(names_release) name_list files = {0};
    TRY(find_scan_files(name, &files, error));
    H5_ENTERED(guard);
    return read_scan(file, &files, error);
}
