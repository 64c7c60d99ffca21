#include "io/containers/zarr.h"

#include "io/text/text.h"

#include <math.h>

enum { MOST_METADATA_MIB = 16 };

astra_status zarr_read_metadata(const char *folder, json_t **made, astra_error *error) {
    const file_path path = file_in(folder, ZARR_METADATA);
    SCOPED(text_close) text_file file = {0};
    TRY(text_open(path.text, MOST_METADATA_MIB, &file, error));
    json_error_t why = {0};
    *made = json_loads(file.rest, 0, &why);
    if (!*made && (json_error_code(&why) == json_error_out_of_memory || !*why.text))
        return FAIL(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
    REQUIRE(json_is_object(*made), error, "%s, line %d: it is damaged (%s)", path.text, why.line,
            why.text);
    return ASTRA_OK;
}

json_t *json_at(const json_t *from, const char *path) {
    json_t *found = (json_t *)from;
    for (size_t length = 0; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        found = json_is_array(found)
                    ? json_array_get(found, is_digit(*path) ? strtoul(path, NULL, 10) : SIZE_MAX)
                    : json_object_getn(found, path, length);
    }
    return found;
}

const char *json_text_at(const json_t *from, const char *path) {
    const char *text = json_string_value(json_at(from, path));
    return text ? text : "";
}

double json_number_at(const json_t *from, const char *path) {
    const json_t *number = json_at(from, path);
    return json_is_number(number) ? json_number_value(number) : NAN;
}
