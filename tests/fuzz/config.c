/* Config files. Whatever one yields must parse as a flag. */
#include "fuzz.h"

#include <astra_c/settings.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    astra_config config;
    astra_error error;
    const astra_status status =
        astra_config_read(file_of(bytes, size), astra_settings_options(), &config, &error);
    HOLDS(status == ASTRA_OK || (status == ASTRA_BAD_INPUT && error.message[0] == '/'));
    astra_settings settings = astra_settings_defaults();
    for (int64_t i = 0; i < config.count; ++i)
        HOLDS(astra_option_parse(config.entries[i].option, config.entries[i].value, &settings,
                                 NULL) == ASTRA_OK);
    astra_config_release(&config);
    return 0;
}
