/* TIFF files: a page for each frame, or one page that is a sinogram. */
#include "io/draft.h"
#include "io/layout.h"
#include "io/text.h"
#include "io/tiff.h"

#include <stdlib.h>
#include <unistd.h>

/* The last number in a file's name, or -1. */
static int64_t number_of(const char *path) {
    const char *name = base_name(path), *end = name + strlen(name);
    while (end > name && !is_digit(end[-1]))
        --end;
    const char *first = end;
    while (first > name && is_digit(first[-1]))
        --first;
    return first < end && end - first < 10 ? strtoll(first, NULL, 10) : -1;
}

/* A lost file would move every later view to another's angle. */
static void check_numbering(const scan_file *scan, const name_list *views) {
    int64_t breaks = 0, first = 0;
    for (int64_t i = views->count - 1; i > 0; --i)
        if (number_of(views->names[i]) != number_of(views->names[i - 1]) + 1) {
            ++breaks;
            first = i;
        }
    if (breaks > 0 && 2 * breaks < views->count)
        WARN(scan->observer,
             "the files' numbers skip from %s to %s; if one is lost or is no view, later views get "
             "the wrong angles, so check the files, or give --angles",
             base_name(views->names[first - 1]), base_name(views->names[first]));
}

astra_status add_tiff_views(scan_file *scan, const name_list *views, astra_error *error) {
    frame_store *store = NULL;
    TRY(open_tiff_store(scan, scan->path, views->names, views->count, &store, error));
    if (store->sizes[0] == 1)
        store->axes = SINOGRAM_ORDER;
    TRY(orient_views(scan, store, error));
    TRY(stack_add_all(&scan->stacks[STACK_VIEWS], store, 0, error));
    scan->views = frames_in(store);
    check_numbering(scan, views);
    return ASTRA_OK;
}

/* What is wrong with those flags is reported when their frames are added. */
static astra_status list_flagged(const scan_file *scan, name_list *flagged, astra_error *error) {
    for (scan_stack stack = STACK_FLATS; stack < STACKS; ++stack) {
        const char *source = flag_for(scan, stack);
        bool names_files = false;
        if (source && !is_folder(source))
            TRY(answer_of(names_find_files(source, flagged, NULL), &names_files, error));
    }
    return ASTRA_OK;
}

static bool is_among(const char *path, const name_list *files) {
    for (int64_t i = 0; i < files->count; ++i)
        if (strcmp(base_name(path), base_name(files->names[i])) == 0 &&
            same_file(path, files->names[i]))
            return true;
    return false;
}

static astra_status list_views(const scan_file *scan, const name_list *files, name_list *views,
                               astra_error *error) {
    name_list flagged = {0};
    astra_status status = list_flagged(scan, &flagged, error);
    for (int64_t i = 0; i < files->count && status == ASTRA_OK; ++i)
        if (files->count == 1 ||
            (stack_by_name(files, i) == STACK_VIEWS && !is_among(files->names[i], &flagged)))
            status = names_add(views, files->names[i], error);
    names_release(&flagged);
    return status;
}

static astra_status add_files(scan_file *scan, const name_list *files, name_list *views,
                              astra_error *error) {
    TRY(list_views(scan, files, views, error));
    REQUIRE(views->count > 0, error,
            "%s holds only flats and darks; give it as --flats and --darks, with the views",
            scan->path);
    TRY(add_tiff_views(scan, views, error));
    for (int64_t i = 0; i < files->count && files->count > 1; ++i) {
        const scan_stack stack = stack_by_name(files, i);
        frame_store *store = NULL;
        if (stack == STACK_VIEWS || flag_for(scan, stack))
            continue;
        TRY(open_tiff_store(scan, scan->path, &files->names[i], 1, &store, error));
        TRY(add_fields(scan, stack, store, time_by_name(files->names[i]), error));
    }
    return ASTRA_OK;
}

astra_status read_tiff_scan(scan_file *scan, const name_list *files, astra_error *error) {
    name_list views = {0};
    const astra_status status = add_files(scan, files, &views, error);
    names_release(&views);
    TRY(status);
    scan->layout = scan->stacks[STACK_VIEWS].frames[0].store->axes.frame == 0 ? "TIFF frames"
                                                                              : "TIFF sinograms";
    text_format(scan->angles_file, sizeof scan->angles_file, "%.*sangles.txt",
                folder_length(files->names[0]), files->names[0]);
    if (files->count == 1 || access(scan->angles_file, F_OK) != 0)
        scan->angles_file[0] = '\0';
    return ASTRA_OK;
}
