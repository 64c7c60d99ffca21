/* Files of vectors, shifts and angles. */
#include "io/text/table.h"
#include "fuzz.h"

static const char *const NAMES[] = {"x", NULL};

static void check(astra_status status, const astra_error *error, table *read, size_t size) {
    if (status == ASTRA_OK)
        HOLDS(read->rows > 0 && read->columns > 0 && read->rows * read->columns <= (int64_t)size);
    else
        HOLDS(status == ASTRA_BAD_INPUT && error->message[0] == '/');
    HOLDS(table_find_column(read, NAMES) < (int64_t)size);
    if (status == ASTRA_OK)
        table_drop_running_numbers(read, 2);
    table_release(read);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const char *path = file_of(bytes, size);
    table read;
    astra_error error;
    check(table_read(path, &read, &error), &error, &read, size);
    const astra_status status = table_read_list(path, NAMES, &read, &error);
    HOLDS(status != ASTRA_OK || read.columns == 1);
    check(status, &error, &read, size);
    return 0;
}
