#include "io/readers/readers.h"

#include "geometry/setup.h"
#include "io/text/text.h"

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

const scan_reader *reader_of(const char *path) {
    int row = 0;
    while (reader_at(row) && !reader_at(row)->probe(path))
        ++row;
    return reader_at(row);
}

const scan_reader *image_reader_of(const char *path) {
    for (int i = 0; reader_at(i); ++i)
        if (reader_at(i)->open_frames && reader_at(i)->probe(path))
            return reader_at(i);
    return NULL;
}

suffix_list suffixes_read(bool only_images) {
    suffix_list list = {""};
    for (int i = 0; reader_at(i); ++i)
        if (reader_at(i)->suffixes && (reader_at(i)->open_frames || !only_images))
            text_append(list.text, sizeof list.text, "%s%s", *list.text ? ", " : "",
                        reader_at(i)->suffixes);
    return list;
}

/* With --raw-shape, a file's name says nothing of it. */
static astra_status read_scan(scan_file *scan, const name_list *files, astra_error *error) {
    const astra_settings *s = scan->settings;
    const char *first = files->names[0];
    const scan_reader *reader = scan->reader = s->raw_shape[0] ? &RAW_READER : reader_of(first);
    REQUIRE(reader || !(has_suffix(first, ".nrrd") || has_suffix(first, ".nhdr")), error,
            IS_A_VOLUME, first);
    REQUIRE(reader, error,
            "%s is in no format that is read, as it is not an HDF5 file, and its name ends in none "
            "of %s; convert it to HDF5 or TIFF, or give --raw-shape",
            first, suffixes_read(false).text);
    if (!reader->takes_hdf5_flags && ((s->entry && !*scan->entry.text) || s->data || s->image_key))
        WARN(scan->observer, "--entry, --data and --image-key have no effect: they are for HDF5");
    if (reader != &RAW_READER && (s->raw_type || s->raw_offset))
        WARN(scan->observer, "--raw-type and --raw-offset have no effect without --raw-shape");
    REQUIRE(files->count == 1 || !reader->stands_for_folder, error,
            "%s is a whole scan, and %s another; give one", first, files->names[1]);
    if (!reader->open_frames)
        text_format(scan->path, sizeof scan->path, "%s", first);
    scan->layout = reader->layouts[0];
    TRY(reader->open(scan, files, error));
    return complete_stacks(scan, error);
}

/* Where none is chosen, the first still shows their geometry. */
static astra_status read_listed_scan(scan_file *scan, const char *name, const scan_list *scans,
                                     astra_error *error) {
    int64_t chosen = 0;
    if (scan->settings->entry)
        TRY(find_wanted_entry(scan, &scans->names, &chosen, error));
    if (scan->settings->entry)
        text_format(scan->entry.text, sizeof scan->entry.text, "%s", scans->names.names[chosen]);
    TRY(read_scan(scan, &(name_list){scans->paths.names + chosen, 1}, error));
    if (!scan->settings->entry && scans->paths.count > 1)
        error_set(&scan->lack, ASTRA_BAD_INPUT,
                  "%s %s %" PRId64 " %s; choose one with --entry, by its number or its name: %s%s",
                  name, scans->is_multi_scan ? "is a multi-scan of" : "holds", scans->paths.count,
                  scans->is_multi_scan ? "parts" : "scans", entries_in_words(&scans->names).text,
                  scans->is_multi_scan ? "; or join them with astra-c stitch" : "");
    return ASTRA_OK;
}

static void begin(scan_file *file, const char *name, const astra_settings *settings,
                  const astra_observer *observer) {
    *file = (scan_file){.stacks = {{.constant = NAN}, {.constant = NAN}, {.constant = NAN}},
                        .flat_gain = 1,
                        .setup = setup_defaults(),
                        .bare_pixel = 1,
                        .energy = NAN,
                        .stage_height = NAN,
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
    if (settings->arrays && settings->arrays->views.data) {
        TRY(read_views_in_memory(file, error));
        H5_ENTERED(for_fields);
        return complete_stacks(file, error);
    }
    SCOPED(scan_list_release) scan_list scans = {0};
    if (!settings->raw_shape[0])
        TRY(scan_list_find(name, &scans, error));
    H5_ENTERED(guard);
    if (scans.paths.count > 0) {
        TRY(read_listed_scan(file, name, &scans, error));
        bool has_other_frames = false;
        if (file->lack.status && !file->stores && scans.paths.count == 1 && is_folder(name))
            TRY(folder_has_frames(name, &has_other_frames, error));
        if (!has_other_frames)
            return ASTRA_OK;
        WARN(observer, "%s is passed over, as the folder's images are not named as its frames are",
             file->path);
        scan_file_close(file);
        begin(file, name, settings, observer);
    }
    SCOPED(names_release) name_list files = {0};
    TRY(find_scan_files(name, &files, error));
    return read_scan(file, &files, error);
}
