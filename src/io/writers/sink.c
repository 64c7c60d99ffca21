#include "io/writers/sink.h"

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
