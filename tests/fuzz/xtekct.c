/* Nikon's settings. */
#include "io/readers/xtekct.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    xtekct read;
    astra_error error;
    if (xtekct_read(file_of(bytes, size), &read, &error) == ASTRA_OK)
        HOLDS(read.views >= 1 && read.views <= INT32_MAX && read.rows >= 1 && read.columns >= 1 &&
              read.source_to_detector >= read.source_to_object);
    else
        HOLDS(error.status == ASTRA_BAD_INPUT && error.message[0] == '/');
    return 0;
}
