#include "io/layout/scan_file.h"

#include "io/files/temp_file.h"
#include "io/text/text.h"

#include <stdlib.h>
#include <string.h>

void scan_file_close(scan_file *file) {
    for (frame_store *next = NULL; file->stores; file->stores = next) {
        next = file->stores->next;
        file->stores->close(file->stores);
    }
    for (int stack = 0; stack < STACKS; ++stack)
        free(file->stacks[stack].frames);
    free(file->angles.list.values);
    free(file->vectors.values);
    free(file->view_numbers.values);
    for (int axis = 0; axis < COUNT_OF(file->motion); ++axis)
        free(file->motion[axis].list.values);
    H5_ENTERED(guard);
    h5_close(file->h5);
}

void scan_file_transpose(scan_file *file) {
    for (frame_store *store = file->stores; store; store = store->next)
        store->axes = (store_axes){store->axes.frame, store->axes.column, store->axes.row};
    const int64_t rows = file->rows;
    file->rows = file->columns;
    file->columns = rows;
    if (file->motion_kind != MOTION_OF_STAGE) {
        const stored_motion across = file->motion[0];
        file->motion[0] = file->motion[1];
        file->motion[1] = across;
    }
    file->setup.center = file->setup.center_row = NAN;
    file->is_center_resolved = false;
}

astra_stack_info scan_file_describe(const scan_file *file, scan_stack stack) {
    const frame_stack *frames = &file->stacks[stack];
    astra_stack_info info = {.frames = stack == STACK_VIEWS ? file->views : frames->count,
                             .constant = frames->constant};
    if (frames->count == 0)
        return info;
    const frame_store *first = frames->frames[0].store,
                      *last = frames->frames[frames->count - 1].store;
    const bool is_elsewhere = strcmp(first->file, file->path) != 0,
               is_named = has_image_suffix(first->place);
    text_format(info.path, sizeof info.path, "%s%s%s%s",
                is_elsewhere && !is_named ? first->file : "", is_elsewhere && !is_named ? "::" : "",
                first->place, last == first ? "" : " and others");
    memcpy(info.type, first->type, sizeof info.type);
    return info;
}

bool scan_file_uses(const scan_file *file, const char *path) {
    for (const frame_store *store = file->stores; store; store = store->next)
        for (int64_t i = 0; i < store->files.count; ++i)
            if (same_file(store->files.names[i], path))
                return true;
    return same_file(file->path, path);
}
