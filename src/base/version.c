#include "base/error.h"

#define TEXT_OF(number) #number
#define DOTTED(major, minor, patch) TEXT_OF(major) "." TEXT_OF(minor) "." TEXT_OF(patch)

const char *astra_version(void) {
    return DOTTED(ASTRA_VERSION_MAJOR, ASTRA_VERSION_MINOR, ASTRA_VERSION_PATCH);
}

astra_status room_check(const int64_t *reserved, int count, const char *type, astra_error *error) {
    for (int i = 0; i < count; ++i)
        if (reserved[i] != 0)
            return FAIL(error, ASTRA_UNSUPPORTED,
                        "the %s has a field set that astra_c %s does not know; start the struct "
                        "from zeros or its defaults, or run with the later astra_c that the "
                        "program was built for",
                        type, astra_version());
    return ASTRA_OK;
}
