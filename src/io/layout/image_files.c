/* Plain images: one for each frame, or a single one that is a sinogram. */
#include "io/files/temp_file.h"
#include "io/layout/layout.h"

#include <stdlib.h>
#include <unistd.h>

astra_status add_image_views(scan_file *scan, const scan_reader *format, name_list *views,
                             astra_error *error) {
    TRY(names_sort_by_number(views, &scan->view_numbers, error));
    frame_store *store = NULL;
    TRY(open_image_store(scan, format, scan->path, views->names, views->count, &store, error));
    if (store->sizes[0] == 1)
        store->axes = SINOGRAM_ORDER;
    TRY(add_store_of_views(scan, store, error));
    if (store->axes.frame == 0 && scan->views == views->count)
        scan->view_files = &store->files;
    const int64_t skip = numbers_find_skip(&scan->view_numbers, views->count);
    if (skip > 0 && !scan->view_files)
        WARN(scan->observer, "the files' numbers skip from %s to %s; check that none is lost",
             base_name(views->names[skip - 1]), base_name(views->names[skip]));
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

static astra_status list_views(const scan_file *scan, const name_list *files,
                               const scan_stack *stacks, name_list *views, astra_error *error) {
    SCOPED(names_release) name_list flagged = {0};
    TRY(list_flagged(scan, &flagged, error));
    for (int64_t i = 0; i < files->count; ++i)
        if (files->count == 1 || (stacks[i] == STACK_VIEWS && !is_among(files->names[i], &flagged)))
            TRY(names_add(views, files->names[i], error));
    return ASTRA_OK;
}

static astra_status add_files(scan_file *scan, const name_list *files, const scan_stack *stacks,
                              name_list *views, astra_error *error) {
    TRY(list_views(scan, files, stacks, views, error));
    REQUIRE(views->count > 0, error,
            "%s holds only flats and darks; give it as --flats and --darks, with the views",
            scan->path);
    TRY(add_image_views(scan, scan->reader, views, error));
    for (int64_t i = 0; i < files->count && files->count > 1; ++i) {
        const scan_stack stack = stacks[i];
        frame_store *store = NULL;
        if (stack == STACK_VIEWS || flag_for(scan, stack))
            continue;
        TRY(open_image_store(scan, scan->reader, scan->path, &files->names[i], 1, &store, error));
        TRY(add_fields(scan, stack, store, time_by_name(files->names[i]), error));
    }
    return ASTRA_OK;
}

astra_status read_image_files(scan_file *scan, const name_list *files, astra_error *error) {
    SCOPED(names_release) name_list views = {0};
    OWNED(free) scan_stack *stacks = NULL;
    TRY(stacks_by_names(files, &stacks, error));
    TRY(add_files(scan, files, stacks, &views, error));
    scan->layout =
        scan->reader->layouts[scan->stacks[STACK_VIEWS].frames[0].store->axes.frame != 0];
    text_format(scan->angles_file, sizeof scan->angles_file, "%.*sangles.txt",
                folder_length(files->names[0]), files->names[0]);
    if (files->count == 1 || access(scan->angles_file, F_OK) != 0)
        scan->angles_file[0] = '\0';
    return ASTRA_OK;
}
