#include "io/sink.h"

#include <fcntl.h>
#include <unistd.h>

enum { PAGE_OVERHEAD = 4096, FILE_OVERHEAD = 128 << 10 };

int64_t sink_piece_lines(const astra_report *report, int64_t preferred) {
    const astra_settings *s = &report->settings;
    return s->output_format != ASTRA_FORMAT_HDF5 ? report->shape[1]
           : s->compression                      ? min64(CHUNK_LINES, report->shape[1])
                                                 : min64(preferred, part_lines(report));
}

int64_t sink_bytes(const astra_report *report) {
    const astra_shape shape = volume_shape(report);
    const int64_t doubles =
                      shape.slices + shape.lines + shape.columns + report->settings.iterations,
                  slice = shape.lines * volume_line_bytes(report);
    if (report->settings.output_format != ASTRA_FORMAT_HDF5)
        return size_product(slice + PAGE_OVERHEAD, shape.slices);
    return min64(size_product(slice, shape.slices), INT64_MAX / 2) + 8 * doubles + FILE_OVERHEAD;
}

astra_status sink_open(sink_terms terms, sink_mark from, sink **made, astra_error *error) {
    const astra_settings *s = &terms.report->settings;
    sink_opener *open_kind = s->output_format == ASTRA_FORMAT_TIFF         ? pages_sink_open
                             : s->output_format == ASTRA_FORMAT_TIFF_STACK ? folder_sink_open
                             : s->compression                              ? packed_sink_open
                                                                           : plain_sink_open;
    return open_kind(terms, from, made, error);
}

astra_status sink_open_log(sink *self, const char *name, sink_mark from, int *descriptor,
                           astra_error *error) {
    const file_path path = file_in(self->terms.folder, name);
    self->has_lost_work = from.length > max64(size_of_file(path.text), 0);
    *descriptor = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    return *descriptor >= 0 && (self->has_lost_work || ftruncate(*descriptor, from.length) == 0)
               ? ASTRA_OK
               : cannot_write(self->terms.output, error);
}

astra_status sink_save_volume(const sink *self, writer *file, astra_error *error) {
    const volume_story *story = &self->terms.story;
    TRY(volume_file_lay_out(file, story->meaning, self->terms.report, error));
    story->record(story->teller, self->terms.input, file);
    return writer_save(file, error);
}
