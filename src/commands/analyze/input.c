/* A stored volume, from its files onto a device. */
#include "commands/analyze/analysis.h"
#include "io/files/temp_file.h"
#include "io/frames/stream.h"
#include "io/tiff/tiff.h"

#include <float.h>
#include <fnmatch.h>

static const char *orientation_of(const volume_facts *facts) {
    return strcmp(facts->orientation, "file") == 0    ? "file"
           : strcmp(facts->orientation, "flags") == 0 ? "flags"
                                                      : "assumed";
}

/* Without a size, lengths are in voxels from the first. */
static void place_grid(analysis_job *self) {
    const volume_facts *facts = &self->input.facts;
    const double *given = self->settings->voxel_size;
    const bool is_given = !isnan(given[0]), is_stored = !isnan(facts->voxel_size[0]);
    if (!is_given && is_stored && !facts->is_in_mm && strcmp(facts->length_unit, "pixel") != 0)
        WARN(self->observer,
             "%s gives its voxel's size in no known unit, so lengths are that size's, called "
             "pixel; give --voxel-size",
             self->input.path.text);
    volume_spec *grid = &self->output.volume;
    grid->first_slice = self->settings->slices.first;
    grid->is_partial = grid->first_slice > 0;
    grid->length_unit = is_given || facts->is_in_mm ? "mm" : "pixel";
    grid->orientation = orientation_of(facts);
    for (int axis = 0; axis < 3; ++axis) {
        const double own = or_else(facts->voxel_size[axis], 1),
                     first = or_else(facts->origin[axis], 0) / own;
        grid->voxel_size[axis] = is_given ? or_else(given[2 - axis], given[0]) : own;
        grid->origin[axis] = grid->voxel_size[axis] *
                             (first + (axis == 0 ? (double)self->settings->slices.first : 0));
    }
}

astra_status analysis_open_input(analysis_job *self) {
    astra_analysis *s = self->settings;
    REQUIRE(!(fabs(s->replace_nan) > FLT_MAX), self->error,
            "--replace-nan is %g, which float32 cannot hold", s->replace_nan);
    TRY(volume_open(self->source, false, &self->input, self->error));
    if (strcmp(self->input.store->place, TRUTH_PATH) == 0)
        NOTE(self->observer,
             "%s is a simulated scan, so this takes its true volume, and no reconstruction",
             self->input.path.text);
    self->input.stand_in = s->replace_nan;
    self->input.remedy = ", so give --replace-nan VALUE";
    self->shape = self->input.shape;
    s->slices.end = s->slices.end ? s->slices.end : self->shape.slices;
    REQUIRE(s->slices.first < s->slices.end && s->slices.end <= self->shape.slices, self->error,
            "--slices goes past the end: %s has %" PRId64, self->input.path.text,
            self->shape.slices);
    self->shape.slices = count_of(s->slices);
    memcpy(self->output.volume.shape, (int64_t[]){SHAPE_VALUES(self->shape)},
           sizeof self->output.volume.shape);
    place_grid(self);
    return ASTRA_OK;
}

astra_status analysis_check_apart(const analysis_job *self, const stored_volume *read,
                                  const char *role) {
    const char *path = self->output.place.path.text;
    bool is_in_way = volume_lies_in(read, path);
    for (int64_t i = 0; i < read->store->files.count && is_folder(path); ++i)
        is_in_way |= same_file(home_of(read->store->files.names[i]).text, path);
    const char *source = read->path.text;
    const bool would_join =
        has_tiff_suffix(path) &&
        (is_folder(source) ||
         (is_pattern(source) && fnmatch(base_name(source), base_name(path), 0) == 0)) &&
        same_file(home_of(path).text, home_of(read->store->files.names[0]).text);
    REQUIRE(!would_join, self->error,
            "%s would then be read as more slices of %s; write it to another folder", path, source);
    REQUIRE(!is_in_way, self->error, "%s holds %s itself; choose another name for the output", path,
            role);
    return ASTRA_OK;
}

typedef struct loading {
    const stored_volume *from;
    bool as_labels;
    astra_array *to;
} loading;

static astra_status make_labels(const stored_volume *from, float *values, int64_t count,
                                astra_error *error) {
    enum { EXACT_IN_FLOAT = 1 << 24 };
    for (int64_t i = 0; i < count; ++i) {
        REQUIRE(values[i] >= 0 && values[i] < EXACT_IN_FLOAT && values[i] == truncf(values[i]),
                error, "%s holds %.9g; markers must be whole numbers from 0 to %d", from->path.text,
                values[i], EXACT_IN_FLOAT - 1);
        memcpy(values + i, &(int32_t){(int32_t)values[i]}, sizeof(int32_t));
    }
    return ASTRA_OK;
}

static astra_status send_batch(void *user, const frame_batch *batch, astra_error *error) {
    const loading *job = user;
    device *dev = job->to->context->device;
    span place = job->to->span;
    const astra_shape bytes = {count_of(batch->frames), count_of(batch->rows),
                               place.columns * (int64_t)sizeof(float)};
    if (job->as_labels)
        TRY(make_labels(job->from, batch->values.data, bytes.slices * bytes.lines * place.columns,
                        error));
    place.data = span_at(&place, batch->frames.first, batch->rows.first, 0);
    return dev->backend->transfer(dev, span_pitched(place), batch->values, bytes, error);
}

astra_status analysis_load(const staging_buffers *staging, const stored_volume *from,
                           int64_t first_slice, bool as_labels, astra_array *to,
                           const astra_progress *progress, astra_error *error) {
    TRY(astra_context_synchronize(staging->context, error));
    const frame_taker taker = {send_batch,     &(loading){from, as_labels, to},
                               false,          staging->threads,
                               staging->slots, SLOT_BYTES};
    return volume_stream(from, (astra_range){first_slice, first_slice + to->span.slices}, &taker,
                         progress, error);
}
