/* A scanner's or a microscope's files. */
#include "files.h"
#include "io/frames/stream.h"
#include "io/readers/readers.h"

static astra_status read_scan(scan_file *scan, const char *name, astra_error *error) {
    static astra_settings settings;
    static float row[1 << 16];
    settings = astra_settings_defaults();
    TRY(scan_file_open(scan, name, &settings, NULL, error));
    HOLDS(scan->views >= 0 && scan->views <= MOST_FRAMES && scan->rows >= 1 && scan->columns >= 1);
    for (int64_t i = 0; i < scan->angles.list.count; ++i)
        HOLDS(isfinite(scan->angles.list.values[i]));
    if (scan->lack.status || scan->views > COUNT_OF(row) / scan->columns)
        return ASTRA_OK;
    frame_stack last = scan->stacks[STACK_VIEWS];
    last.frames += last.count - 1;
    last.count = 1;
    return stack_read(&last, (row_choice){scan->rows - 1, 1, 1}, (astra_range){0, scan->columns}, 1,
                      row, NULL, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static scan_file scan;
    astra_error error;
    check_outcome(read_scan(&scan, replace_files(bytes, size).text, &error), &error);
    scan_file_close(&scan);
    return 0;
}
