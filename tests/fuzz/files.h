/* For targets whose input is some of the files in a sample, which is the working directory.
 * samples.py writes it, and $FUZZED_FILES has their names, a line each. */
#pragma once

#include "fuzz.h"
#include "io/files/files.h"
#include "io/text/text.h"

#include <fcntl.h>

#define BETWEEN_FILES "\n--next file--\n"

/* A file that the input has nothing for is removed. Gives the first name. */
static inline file_path replace_files(const uint8_t *bytes, size_t size) {
    const char *names = getenv("FUZZED_FILES");
    const uint8_t *end = bytes + size;
    file_path first = {""}, path;
    for (size_t length = 0; names && *names; names += length + (names[length] != '\0')) {
        length = strcspn(names, "\n");
        text_format(path.text, sizeof path.text, "%.*s", (int)length, names);
        first = *first.text ? first : path;
        const uint8_t *next =
            memmem(bytes, (size_t)(end - bytes), BETWEEN_FILES, strlen(BETWEEN_FILES));
        const int64_t own = (next ? next : end) - bytes;
        const int file = open(path.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
        HOLDS(file >= 0 && write_at(file, bytes, own, 0) && close(file) == 0);
        HOLDS(own > 0 || unlink(path.text) == 0);
        bytes = next ? next + strlen(BETWEEN_FILES) : end;
    }
    HOLDS(*first.text);
    return first;
}

static inline void check_outcome(astra_status status, const astra_error *error) {
    HOLDS(status == ASTRA_OK || (status == ASTRA_BAD_INPUT && *error->message));
}
