/* MRC2014, as IMOD and ChimeraX read it. Its labels say what the header's fields cannot. */
#include "io/containers/mrc.h"
#include "base/text/number.h"
#include "io/writers/flat_file.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

/* Viewers set their grey scale by the header's statistics. Those of each piece are kept in the work
 * folder, so that they outlast a stop, and add up alike in whatever order the pieces came. */
#define SUMS_NAME "sums"

typedef struct value_sums {
    double count, lowest, highest, sum, squares; /* the last about the piece's own mean */
} value_sums;

enum { PIECE_VALUES = 1 << 19, BYTE_SHIFT = 128 };

static int64_t piece_lines(const volume_spec *volume) {
    return min64(max64(PIECE_VALUES / volume->shape[2], 1), volume->shape[1]);
}

static int64_t pieces_before(const volume_spec *volume, int64_t slice, int64_t line) {
    return slice * ceil_div(volume->shape[1], piece_lines(volume)) + line / piece_lines(volume);
}

static inline double value_at(astra_output_type type, const void *values, int64_t i) {
    return type == ASTRA_OUTPUT_UINT8    ? (double)((const int8_t *)values)[i]
           : type == ASTRA_OUTPUT_UINT16 ? (double)((const uint16_t *)values)[i]
                                         : (double)((const float *)values)[i];
}

static value_sums sums_of(astra_output_type type, const void *values, int64_t count) {
    const double first = value_at(type, values, 0);
    double lowest = first, highest = first, sum = 0, squares = 0;
#pragma omp simd reduction(min : lowest) reduction(max : highest) reduction(+ : sum, squares)
    for (int64_t i = 0; i < count; ++i) {
        const double value = value_at(type, values, i);
        lowest = value < lowest ? value : lowest;
        highest = value > highest ? value : highest;
        sum += value - first;
        squares += (value - first) * (value - first);
    }
    return (value_sums){(double)count, lowest, highest, sum + first * (double)count,
                        squares - sum * sum / (double)count};
}

/* MRC's bytes have a sign. */
static astra_status put(sink *base, int64_t slice, astra_range lines, void *values,
                        astra_error *error) {
    const volume_spec *volume = base->terms.volume;
    const int64_t count = count_of(lines) * volume->shape[2];
    for (int64_t i = 0; i < count && volume->type == ASTRA_OUTPUT_UINT8; ++i)
        ((uint8_t *)values)[i] -= BYTE_SHIFT;
    const value_sums sums = sums_of(volume->type, values, count);
    if (!write_into(file_in(base->terms.folder, SUMS_NAME).text, &sums, sizeof sums,
                    pieces_before(volume, slice, lines.first) * (int64_t)sizeof sums))
        return cannot_write(base->terms.output, error);
    return flat_sink_put(base, slice, lines, values, error);
}

static astra_status commit(sink *base, int64_t *length, astra_error *error) {
    *length = 0;
    return flush_descriptor(((flat_sink *)base)->file) &&
                   flush_to_disk(file_in(base->terms.folder, SUMS_NAME).text)
               ? ASTRA_OK
               : cannot_write(base->terms.output, error);
}

static astra_status add_statistics(const sink_terms *terms, mrc_header *header,
                                   astra_error *error) {
    const int64_t count = pieces_before(terms->volume, terms->volume->shape[0], 0);
    OWNED(free) value_sums *pieces = NULL;
    ALLOCATE(pieces, count, error);
    if (!read_from(file_in(terms->folder, SUMS_NAME).text, pieces, count * (int64_t)sizeof *pieces,
                   0))
        return cannot_write(terms->output, error);
    value_sums all = {0, INFINITY, -INFINITY};
    for (const value_sums *p = pieces; p < pieces + count; ++p)
        all = (value_sums){all.count + p->count, fmin(all.lowest, p->lowest),
                           fmax(all.highest, p->highest), all.sum + p->sum};
    for (const value_sums *p = pieces; p < pieces + count; ++p)
        all.squares += p->squares + p->count * pow(p->sum / p->count - all.sum / all.count, 2);
    header->lowest = (float)all.lowest;
    header->highest = (float)all.highest;
    header->mean = (float)(all.sum / all.count);
    header->rms = (float)sqrt(fmax(all.squares, 0) / all.count);
    return ASTRA_OK;
}

static void add_label(mrc_header *header, const char *name, const char *value) {
    char text[MRC_LABEL_SIZE + 1];
    text_format(text, sizeof text, "%s=%-*s", name, MRC_LABEL_SIZE, value);
    memcpy(header->labels[header->label_count++], text, MRC_LABEL_SIZE);
}

static void add_labels(mrc_header *header, const volume_spec *volume) {
    add_label(header, "format", volume->meaning.format->name);
    add_label(header, "format_version", exactly(volume->meaning.format->version).text);
    add_label(header, "length_units", volume->length_unit);
    add_label(header, "units_of_values", volume->meaning.units);
    add_label(header, "orientation", volume->orientation);
    if (!is_scaled(volume->type))
        return;
    const value_scale scale = scale_of(volume);
    add_label(header, "scale_factor", exactly(scale.factor).text);
    add_label(
        header, "add_offset",
        exactly(scale.offset + (volume->type == ASTRA_OUTPUT_UINT8 ? BYTE_SHIFT * scale.factor : 0))
            .text);
}

/* Where lengths are in pixels, each is called an angstrom, as is the custom. */
static astra_status finish(sink *base, const astra_progress *progress, astra_error *error) {
    static const int32_t MODES[] = {[ASTRA_OUTPUT_FLOAT32] = MRC_FLOAT32,
                                    [ASTRA_OUTPUT_UINT16] = MRC_UINT16,
                                    [ASTRA_OUTPUT_UINT8] = MRC_INT8};
    const volume_spec *volume = base->terms.volume;
    const double unit = strcmp(volume->length_unit, "mm") == 0 ? ANGSTROM : 1;
    const uint8_t order = BYTE_ORDER == LITTLE_ENDIAN ? 0x44 : 0x11;
    mrc_header header = {.mode = MODES[volume->type],
                         .cell_angles = {90, 90, 90},
                         .axes = {1, 2, 3},
                         .space_group = 1,
                         .version = MRC_VERSION,
                         .map = {'M', 'A', 'P', ' '},
                         .machine = {order, order}};
    for (int axis = 0; axis < 3; ++axis) {
        header.sizes[axis] = header.grid[axis] = (int32_t)volume->shape[2 - axis];
        header.cell[axis] = (float)(volume->voxel_size[2 - axis] * header.grid[axis] / unit);
        header.origin[axis] = (float)(volume->origin[2 - axis] / unit);
    }
    add_labels(&header, volume);
    TRY(add_statistics(&base->terms, &header, error));
    return flat_sink_write_header(base, &header, error);
}

static astra_status open_sink(sink_terms terms, sink_mark from, sink **made, astra_error *error) {
    TRY(flat_sink_open(terms, from, UNFINISHED_NAME, sizeof(mrc_header), made, error));
    sink *self = *made;
    self->put = put;
    self->commit = commit;
    self->finish = finish;
    const file_path sums = file_in(terms.folder, SUMS_NAME);
    self->has_lost_work |=
        max64(size_of_file(sums.text), 0) <
        pieces_before(terms.volume, from.slices, 0) * (int64_t)sizeof(value_sums);
    const int file = open(sums.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    return file >= 0 && close(file) == 0 ? ASTRA_OK : cannot_write(terms.output, error);
}

static volume_layout lay_out(const volume_spec *volume, int64_t preferred_lines) {
    return flat_layout(volume, sizeof(mrc_header), piece_lines(volume));
}

static bool is_of_kind(const char *path, const char *kind) {
    mrc_file file;
    return mrc_read(path, &file, NULL) == ASTRA_OK &&
           strcmp(mrc_find_label(&file.header, "format").text, kind) == 0;
}

static astra_status check(const volume_spec *volume, const char *path, astra_error *error) {
    REQUIRE(volume->type != ASTRA_OUTPUT_INT32, error,
            "%s: MRC has no integers of 32 bits, which labels need; write .nrrd, .zarr or .h5",
            path);
    return ASTRA_OK;
}

const volume_format MRC_FORMAT = {"MRC",     {".mrc"},   .lay_out = lay_out,
                                  open_sink, is_of_kind, check};
