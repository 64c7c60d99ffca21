/* The values of flags. Whatever parses must come back the same from its own text. */
#include "fuzz.h"
#include "options/option.h"

#include <astra_c/settings.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    char *text = strndup((const char *)bytes, size);
    HOLDS(text);
    for (const astra_option *option = astra_settings_options(); option->name; ++option) {
        astra_settings settings = astra_settings_defaults(), again = settings;
        char first[OPTION_TEXT_SIZE], second[OPTION_TEXT_SIZE];
        if (astra_option_parse(option, text, &settings, NULL) != ASTRA_OK)
            continue;
        astra_option_format(option, &settings, first, sizeof first);
        HOLDS(!first[0] || astra_option_parse(option, first, &again, NULL) == ASTRA_OK);
        astra_option_format(option, &again, second, sizeof second);
        HOLDS(strcmp(first, second) == 0);
    }
    bool listed[100];
    astra_error error;
    HOLDS(option_mark_list("list", text, listed, COUNT_OF(listed), &error) == ASTRA_OK ||
          error.status == ASTRA_BAD_INPUT);
    free(text);
    return 0;
}
