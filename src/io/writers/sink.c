#include "io/writers/sink.h"

#include "io/text/text.h"

#include <fcntl.h>
#include <unistd.h>

astra_status sink_open_log(sink *self, const char *name, sink_mark from, int *descriptor,
                           astra_error *error) {
    const file_path path = file_in(self->terms.folder, name);
    self->has_lost_work = from.length > max64(size_of_file(path.text), 0);
    *descriptor = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    return *descriptor >= 0 && (self->has_lost_work || ftruncate(*descriptor, from.length) == 0)
               ? ASTRA_OK
               : cannot_write(self->terms.output, error);
}

/* A value may hold line breaks, so only one before a name ends it. */
bool settings_take_line(char **lines, char **name, char **value) {
    char *equals = strchr(*lines, '=');
    if (!equals)
        return false;
    char *end = strstr(equals, "\n" SETTING_PREFIX);
    end = end ? end : equals + strlen(equals) - has_suffix(equals, "\n");
    *name = *lines + strlen(SETTING_PREFIX);
    *value = equals + 1;
    *lines = end + (*end != '\0');
    *equals = *end = '\0';
    return true;
}
