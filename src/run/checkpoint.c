#include "run/checkpoint.h"

#include "base/math/random.h"
#include "base/text/number.h"
#include "io/files/work_folder.h"
#include "io/text/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define HEADING "astra_c checkpoint "

#define HASH_LINE "hash %016" PRIx64 "\n"

enum { VERSION = 2, HASH_LINE_BYTES = 22 };

static const struct field {
    const char *name;
    size_t offset;
    bool is_real;
    int since; /* the version that added it, if not the first */
} FIELDS[] = {
    {"slab_slices", offsetof(checkpoint, cuts.slices)},
    {"band_rows", offsetof(checkpoint, cuts.band_rows)},
    {"tile_bytes", offsetof(checkpoint, cuts.tile_bytes)},
    {"range_low", offsetof(checkpoint, output_range[0]), true},
    {"range_high", offsetof(checkpoint, output_range[1]), true},
    {"slices_written", offsetof(checkpoint, written.slices)},
    {"bytes_appended", offsetof(checkpoint, written.length)},
    {"placing_stamp", offsetof(checkpoint, placing_stamp)},
    {"rows_read", offsetof(checkpoint, sums.repairs.rows)},
    {"dead_pixels", offsetof(checkpoint, sums.repairs.made.dead_pixels)},
    {"bad_samples", offsetof(checkpoint, sums.repairs.made.bad_samples)},
    {"too_low", offsetof(checkpoint, sums.values.too_low)},
    {"too_high", offsetof(checkpoint, sums.values.too_high)},
    {"data_squared", offsetof(checkpoint, sums.data_squared), true},
    {"iterations", offsetof(checkpoint, iterations)},
    {"longest_run", offsetof(checkpoint, sums.longest_run)},
    {"slabs_short_of_tolerance", offsetof(checkpoint, sums.slabs_short_of_tolerance)},
    {"regularization", offsetof(checkpoint, regularization), true},
    {"starved_samples", offsetof(checkpoint, sums.repairs.made.starved_samples), false, 2},
    {"lowest", offsetof(checkpoint, sums.values.extremes.peaks[0]), true, 2},
    {"highest", offsetof(checkpoint, sums.values.extremes.peaks[1]), true, 2},
    {"lowest_solid", offsetof(checkpoint, sums.values.extremes.solid[0]), true, 2},
    {"highest_solid", offsetof(checkpoint, sums.values.extremes.solid[1]), true, 2},
};

/* Before the first slab, all the sums are zero. */
static int64_t listed_residuals(const checkpoint *self) {
    return self->written.slices > 0 ? self->iterations : 0;
}

static bool print_real(FILE *text, const char *name, double value) {
    char number[32];
    number_format(value, number, sizeof number);
    return fprintf(text, "%s %s\n", name, number) > 0;
}

static bool print_curve(FILE *text, const char *name, const astra_curve *curve) {
    bool printed = fprintf(text, "%s %" PRId64 "\n", name, curve->count) > 0;
    for (int64_t i = 0; i < curve->count; ++i)
        printed &= print_real(text, "value", curve->values[i]) &&
                   print_real(text, "error", curve->errors[i]);
    return printed;
}

static bool print(const checkpoint *self, FILE *text) {
    bool printed = fprintf(text, HEADING "%d\n", VERSION) > 0;
    for (const struct field *f = FIELDS; f < FIELDS + COUNT_OF(FIELDS); ++f) {
        const void *value = (const char *)self + f->offset;
        printed &= f->is_real
                       ? print_real(text, f->name, *(const double *)value)
                       : fprintf(text, "%s %" PRId64 "\n", f->name, *(const int64_t *)value) > 0;
    }
    for (int64_t i = 0; i < listed_residuals(self); ++i)
        printed &= print_real(text, "residual_squared", self->sums.residuals_squared[i]);
    return printed && print_curve(text, "regularization_curve", &self->regularization_curve) &&
           print_curve(text, "iterations_curve", &self->iterations_curve) &&
           fputs(self->identity, text) >= 0;
}

static bool replace_file(const char *folder, const char *bytes, int64_t size) {
    const file_path temporary = file_in(folder, CHECKPOINT_NAME ".new");
    const int file = open(temporary.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0)
        return false;
    if (write_at(file, bytes, size, 0))
        return close_as(file, temporary.text, file_in(folder, CHECKPOINT_NAME).text) &&
               flush_to_disk(folder);
    const int cause = errno;
    (void)close(file);
    errno = cause;
    return false;
}

astra_status checkpoint_write(const checkpoint *self, const char *folder, const char *output,
                              astra_error *error) {
    OWNED(free) char *bytes = NULL;
    size_t size = 0;
    FILE *text = open_memstream(&bytes, &size);
    const bool printed = text && print(self, text) && fflush(text) == 0 &&
                         fprintf(text, HASH_LINE, hash_more(0, bytes, (int64_t)size)) > 0;
    return text && fclose(text) == 0 && printed && replace_file(folder, bytes, (int64_t)size)
               ? ASTRA_OK
               : cannot_write(output, error);
}

/* The next line must be `name` and one number. */
static bool take_line(text_file *file, const char *name, bool is_real, void *value) {
    char *line = text_next_line(file), *end = NULL;
    if (!line || strncmp(line, name, strlen(name)) != 0)
        return false;
    line += strlen(name);
    if (is_real)
        *(double *)value = number_read(line, &end);
    else
        *(int64_t *)value = strtoll(line, &end, 10);
    return end != line && !*end;
}

static astra_status take_curve(text_file *file, const char *name, astra_curve *curve,
                               bool *is_sound, astra_error *error) {
    int64_t count = 0;
    *is_sound = *is_sound && take_line(file, name, false, &count);
    for (int64_t i = 0; i < count && *is_sound; ++i) {
        double value = 0, its_error = 0;
        *is_sound =
            take_line(file, "value", true, &value) && take_line(file, "error", true, &its_error);
        TRY(curve_add(curve, value, its_error, error));
    }
    return ASTRA_OK;
}

/* It also cuts the hash's line off. */
static bool ends_in_its_hash(text_file *file) {
    const int64_t length = file->size - HASH_LINE_BYTES;
    char expected[HASH_LINE_BYTES + 1];
    text_format(expected, sizeof expected, HASH_LINE, hash_more(0, file->bytes, length));
    if (length < 0 || strcmp(file->bytes + length, expected) != 0)
        return false;
    file->bytes[length] = '\0';
    return true;
}

static astra_status parse(text_file *file, checkpoint *found, astra_error *error) {
    bool is_sound = ends_in_its_hash(file);
    int64_t version = 0;
    is_sound &= take_line(file, HEADING, false, &version);
    REQUIRE(version <= VERSION, error,
            "%s was saved by a later astra_c; go on with that one, or remove its folder",
            file->path);
    for (const struct field *f = FIELDS; f < FIELDS + COUNT_OF(FIELDS) && is_sound; ++f)
        is_sound =
            f->since > version || take_line(file, f->name, f->is_real, (char *)found + f->offset);
    found->is_outdated = version < VERSION;
    if (is_sound)
        ALLOCATE(found->sums.residuals_squared, found->iterations, error);
    for (int64_t i = 0; i < listed_residuals(found) && is_sound; ++i)
        is_sound = take_line(file, "residual_squared", true, &found->sums.residuals_squared[i]);
    TRY(take_curve(file, "regularization_curve", &found->regularization_curve, &is_sound, error));
    TRY(take_curve(file, "iterations_curve", &found->iterations_curve, &is_sound, error));
    if (is_sound)
        DUPLICATE(found->identity, file->rest, (int64_t)strlen(file->rest) + 1, error);
    return ASTRA_OK;
}

astra_status checkpoint_read(const char *folder, checkpoint *found, astra_error *error) {
    *found = (checkpoint){0};
    const file_path path = file_in(folder, CHECKPOINT_NAME);
    if (access(path.text, F_OK) != 0)
        return ASTRA_OK;
    text_file file;
    astra_status status = text_open(path.text, MOST_TABLE_MIB, &file, error);
    if (status == ASTRA_OK)
        status = parse(&file, found, error);
    else if (status == ASTRA_BAD_INPUT && access(path.text, R_OK) == 0)
        status = ASTRA_OK; /* it is not text */
    text_close(&file);
    if (!found->identity)
        checkpoint_release(found);
    return status;
}

void checkpoint_release(checkpoint *self) {
    free(self->identity);
    free(self->sums.residuals_squared);
    curve_release(&self->regularization_curve);
    curve_release(&self->iterations_curve);
    *self = (checkpoint){0};
}

void checkpoint_add(checkpoint *self, const tally *slab) {
    tally *sums = &self->sums;
    sums->repairs.rows += slab->repairs.rows;
    sums->repairs.made.dead_pixels += slab->repairs.made.dead_pixels;
    sums->repairs.made.bad_samples += slab->repairs.made.bad_samples;
    sums->repairs.made.starved_samples += slab->repairs.made.starved_samples;
    sums->values = tallies_joined(sums->values, slab->values);
    sums->data_squared += slab->data_squared;
    sums->longest_run = max64(sums->longest_run, slab->longest_run);
    sums->slabs_short_of_tolerance += slab->slabs_short_of_tolerance;
    for (int64_t i = 0; i < self->iterations; ++i)
        sums->residuals_squared[i] += slab->residuals_squared[i];
}
