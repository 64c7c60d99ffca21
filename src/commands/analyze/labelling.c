#include "commands/analyze/labelling.h"

#include "commands/analyze/object_table.h"
#include "core/bytes.h"

#include <stdlib.h>

static const double LOADED = 0.15, LABELLED = 0.8, MEASURED = 0.85, WRITTEN = 0.98;

static const astra_progress *stage_of(labelling *self, double from, double to) {
    return progress_stage_init(&self->stage, self->analysis.progress, from, to);
}

astra_status labelling_open(labelling *self, const char *source, const char *path,
                            const char *table_name, bool has_sites) {
    analysis_job *s = &self->analysis;
    s->output.volume.range[0] = s->output.volume.range[1] = NAN;
    s->output.volume.type = ASTRA_OUTPUT_INT32;
    TRY(analysis_open(s, source, path, "label"));
    const char *name = s->found.table;
    analysis_name_beside(s, table_name, ".csv", s->found.table);
    if (!*name)
        return ASTRA_OK;
    REQUIRE(!same_file(name, s->output.place.path.text) && !same_file(name, s->found.preview),
            s->error, "%s cannot be the table as well; give --table another name", name);
    return object_table_begin(&self->table, name, s->settings->overwrite, has_sites, s->error);
}

astra_status labelling_load(labelling *self, double more_bytes) {
    analysis_job *s = &self->analysis;
    TRY(lattice_check(s->shape, s->error));
    TRY(analysis_start(s, 2 * array_bytes(s->shape) + more_bytes,
                       "take some --slices at a time, or reconstruct with --bin"));
    s->found.slabs = 1;
    TRY(staging_open(&s->staging, s->context, s->io_threads, s->error));
    TRY(array_reserve(s->context, ASTRA_VOLUME, s->shape, &self->volume, s->error));
    TRY(astra_labels_create(s->context, s->shape, &self->labels, s->error));
    return analysis_load(&s->staging, &s->input, s->settings->slices.first, false, self->volume,
                         stage_of(self, 0, LOADED), s->error);
}

const astra_progress *labelling_progress(labelling *self) {
    return stage_of(self, LOADED, LABELLED);
}

/* In batches, which fit in the memory that the labelling has given back. */
static astra_status write_objects(labelling *self) {
    enum { FEWEST = 1 << 14, MOST = 1 << 18, VOXELS_FOR_EACH = 80 };
    analysis_job *s = &self->analysis;
    const int64_t count = s->found.objects.count,
                  batch = min64(max64(voxels_in(s->shape) / VOXELS_FOR_EACH, FEWEST), MOST);
    const astra_progress *progress = stage_of(self, LABELLED, MEASURED);
    ALLOCATE(self->objects, min64(batch, count), s->error);
    for (int64_t done = 0; done < count; done += batch) {
        const object_rows rows = {
            &s->output.volume, {done + 1, min64(done + batch, count) + 1}, self->objects, s->sites};
        const int64_t step = done / batch;
        TRY(measure_some(self->labels, self->volume, rows.labels, self->objects,
                         PROGRESS_OF_STEP(progress, step, ceil_div(count, batch)), s->error));
        for (int64_t i = 0; i < count_of(rows.labels); ++i)
            s->found.object_count += self->objects[i].voxels > 0;
        if (self->table.path)
            TRY(object_table_add(&self->table, rows, s->error));
    }
    return ASTRA_OK;
}

astra_status labelling_save(labelling *self) {
    analysis_job *s = &self->analysis;
    TRY(write_objects(self));
    TRY(analysis_open_files(s));
    TRY(output_write(&s->output, &s->staging, &self->labels->bits, &(sink_mark){0},
                     &(value_tally){0}, stage_of(self, MEASURED, WRITTEN), s->error));
    TRY(analysis_finish_files(s, stage_of(self, WRITTEN, WRITTEN)));
    TRY(analysis_publish(s));
    return self->table.path ? temp_file_publish(&self->table, s->error) : ASTRA_OK;
}

astra_status labelling_close(labelling *self, astra_status status, astra_analysis_report *report) {
    temp_file_discard(&self->table);
    free(self->objects);
    astra_labels_destroy(self->labels);
    astra_array_destroy(self->volume);
    return analysis_close(&self->analysis, status, report);
}
