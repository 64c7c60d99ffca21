/* A header, the residuals so far, and the solver's state: its numbers, then its arrays unpadded. */
#include "run/worker/iterate_file.h"

#include "core/team.h"
#include "io/files/files.h"
#include "io/files/names.h"
#include "recon/solver/solver.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define PREFIX "iterate_"

typedef struct header {
    char format[16];
    int64_t version, first_slice, slices, iterations;
} header;

static header header_for(astra_range slices, int64_t iterations) {
    return (header){"astra_c iterate", 2, slices.first, count_of(slices), iterations};
}

static file_path path_for(const char *folder, astra_range slices, const char *prefix) {
    char name[64];
    text_format(name, sizeof name, "%s%" PRId64, prefix, slices.first);
    return file_in(folder, name);
}

typedef struct place {
    const char *path;
    int file;
    bool saves;
    int64_t offset;
    astra_shape shape;
} place;

static astra_status failure(const place *at, astra_error *error) {
    return FAIL(error, ASTRA_IO_FAILED, "cannot %s %s: %s", at->saves ? "write" : "read", at->path,
                strerror(errno));
}

static astra_status move_bytes(const place *at, void *data, int64_t bytes, int64_t offset,
                               astra_error *error) {
    return (at->saves ? stream_at(at->file, data, bytes, offset)
                      : read_at(at->file, data, bytes, offset))
               ? ASTRA_OK
               : failure(at, error);
}

static astra_status move_piece(void *user, staging_piece piece, astra_error *error) {
    const place *at = user;
    const int64_t line_bytes = at->shape.columns * (int64_t)sizeof(float);
    return move_bytes(at, piece.values, count_of(piece.lines) * line_bytes,
                      at->offset + (piece.slice * at->shape.lines + piece.lines.first) * line_bytes,
                      error);
}

static int64_t bytes_of(astra_shape shape) {
    return shape.slices * shape.lines * shape.columns * (int64_t)sizeof(float);
}

static astra_status move_state(slab_iterate state, place at, int64_t iterations,
                               const astra_progress *progress, astra_error *error) {
    at.offset = (int64_t)sizeof(header) + iterations * (int64_t)sizeof(double);
    TRY(move_bytes(&at, state.residuals_squared, at.offset - (int64_t)sizeof(header),
                   sizeof(header), error));
    const solver_state own = solver_list_state(state.solver);
    astra_array *const *arrays = own.arrays;
    for (int i = 0; i < own.block_count; at.offset += own.blocks[i++].bytes)
        TRY(move_bytes(&at, own.blocks[i].data, own.blocks[i].bytes, at.offset, error));
    for (int i = 0; i < own.array_count; ++i) {
        const staging_job job = {move_piece, &at};
        at.shape = astra_array_shape(arrays[i]);
        TRY(at.saves ? staging_download(state.staging, arrays[i], job, progress, error)
                     : staging_upload(state.staging, arrays[i], job, progress, error));
        at.offset += bytes_of(at.shape);
    }
    return ASTRA_OK;
}

/* The slabs of a team's iterate are of use only together. So none takes the place of the last until
 * all are on the disk. */
static astra_status await_team(const astra_context *context, const place *at, astra_status own,
                               astra_error *error) {
    if (!context->team || (own != ASTRA_OK && own != ASTRA_IO_FAILED))
        return own;
    if (own == ASTRA_OK && fsync(at->file) != 0)
        own = failure(at, error);
    double failures = own != ASTRA_OK;
    TRY(team_sum(context, &failures, 1, error));
    if (own == ASTRA_OK && failures > 0)
        return FAIL(error, ASTRA_IO_FAILED, "another rank cannot write its part");
    return own;
}

astra_status iterate_save(slab_iterate state, const astra_progress *progress, astra_error *error) {
    const file_path path = path_for(state.folder, state.slices, PREFIX),
                    temporary = path_for(state.folder, state.slices, "new_" PREFIX);
    const place at = {path.text,
                      open(temporary.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), true};
    header top = header_for(state.slices, astra_solver_iterations(state.solver));
    astra_status status =
        at.file < 0 ? failure(&at, error) : move_bytes(&at, &top, sizeof top, 0, error);
    if (status == ASTRA_OK)
        status = move_state(state, at, top.iterations, progress, error);
    status = await_team(state.staging->context, &at, status, error);
    if (at.file < 0)
        return status;
    if (status != ASTRA_OK)
        (void)close(at.file);
    else if (!close_as(at.file, temporary.text, path.text))
        status = failure(&at, error);
    if (status != ASTRA_OK)
        (void)unlink(temporary.text); /* or else it goes with the work folder */
    return status;
}

/* How many iterations the file is the result of, or 0 if it is not this solver's. */
static int64_t iterations_in(slab_iterate state, const place *at, int64_t most) {
    header top;
    if (!read_at(at->file, &top, sizeof top, 0) || top.iterations < 1 || top.iterations >= most)
        return 0;
    const header expected = header_for(state.slices, top.iterations);
    int64_t size = (int64_t)sizeof top + top.iterations * (int64_t)sizeof(double);
    const solver_state own = solver_list_state(state.solver);
    for (int i = 0; i < own.block_count; ++i)
        size += own.blocks[i].bytes;
    for (int i = 0; i < own.array_count; ++i)
        size += bytes_of(astra_array_shape(own.arrays[i]));
    return memcmp(&top, &expected, sizeof top) == 0 && size_of_file(at->path) == size
               ? top.iterations
               : 0;
}

static astra_status load(slab_iterate state, const place *at, int64_t most,
                         const astra_progress *progress, astra_error *error) {
    const int64_t iterations = at->file >= 0 ? iterations_in(state, at, most) : 0;
    double least = (double)iterations, largest = least;
    TRY(team_merge(state.staging->context, ASTRA_REDUCE_MIN, &least, error));
    TRY(team_merge(state.staging->context, ASTRA_REDUCE_MAX, &largest, error));
    if (least == 0 || least != largest)
        return ASTRA_OK;
    TRY(move_state(state, *at, iterations, progress, error));
    solver_resume(state.solver, iterations);
    return ASTRA_OK;
}

astra_status iterate_load(slab_iterate state, int64_t most, const astra_progress *progress,
                          astra_error *error) {
    const file_path path = path_for(state.folder, state.slices, PREFIX);
    const place at = {path.text, open(path.text, O_RDONLY | O_CLOEXEC)};
    if (at.file < 0 && errno != ENOENT)
        return failure(&at, error);
    const astra_status status = load(state, &at, most, progress, error);
    if (at.file >= 0)
        (void)close(at.file); /* it was only read */
    return status;
}

void iterate_remove(const char *folder, astra_range slices) {
    (void)unlink(path_for(folder, slices, PREFIX).text); /* there may be none */
}

bool iterates_exist(const char *folder) {
    name_list names = {0};
    bool found = names_in_folder(folder, &names, NULL) != ASTRA_OK; /* in doubt, work is kept */
    for (int64_t i = 0; i < names.count; ++i)
        found |= strncmp(names.names[i], PREFIX, strlen(PREFIX)) == 0;
    names_release(&names);
    return found;
}
