#include <astra_c/status.h>

const char *astra_version(void) {
    return ASTRA_VERSION;
}
