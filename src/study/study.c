#include "study/study.h"

#include "pipeline/record.h"

#define ANALYSIS_PATH "/entry/analysis"
#define SITES_PATH "/exchange/sites"

astra_analysis analysis_defaults(void) {
    return (astra_analysis){.voxel_size = {NAN, NAN, NAN}, .replace_nan = NAN};
}

static void record_study(const void *teller, const char *input, writer *file) {
    const study *self = teller;
    volume_file_begin_process(file, ANALYSIS_PATH, "volume", input);
    write_text(file, ANALYSIS_PATH "/command", self->command);
    options_record(self->options, self->settings, file, ANALYSIS_PATH "/parameters");
    if (self->sites) {
        write_table(file, SITES_PATH, self->sites, self->found.objects.count, 3);
        label_text(file, SITES_PATH, "long_name", "(z, y, x) in voxel indices");
    }
}

static astra_status list_study(const void *teller, char **text, astra_error *error) {
    const study *self = teller;
    return options_as_text(self->options, self->settings, "astra_c.", text, error);
}

void study_name_beside(const study *self, const char *given, const char *suffix,
                       char name[ASTRA_PATH_SIZE]) {
    const char *path = self->output.place.path.text, *dot = strrchr(base_name(path), '.');
    static const char *const SUFFIXES[] = {".h5", ".hdf5", ".hdf",  ".nxs",
                                           ".nx", ".tif",  ".tiff", NULL};
    const bool has_suffix = dot && is_listed(dot, SUFFIXES);
    if (given)
        text_format(name, ASTRA_PATH_SIZE, "%s", strcmp(given, "none") == 0 ? "" : given);
    else
        text_format(name, ASTRA_PATH_SIZE, "%.*s%s", has_suffix ? (int)(dot - path) : INT_MAX, path,
                    suffix);
}

static astra_status settle_output(study *self, const char *path, const char *quantity) {
    astra_analysis *given = self->settings;
    astra_settings *s = &self->grid.settings;
    const bool has_labels = s->output_type == ASTRA_OUTPUT_INT32;
    s->output_format = given->output_format;
    s->compression = given->compression;
    s->overwrite = given->overwrite;
    s->slices = given->slices;
    s->preview = given->preview && strcmp(given->preview, "none") != 0 ? given->preview : NULL;
    TRY(output_settle(s, path, self->observer, self->error));
    given->output_format = s->output_format;
    output_init(&self->output, path, &self->grid, self->observer);
    if (has_labels || s->preview)
        study_name_beside(self, given->preview, ".png", self->found.preview);
    s->preview = self->found.preview[0] ? self->found.preview : NULL;
    self->output.place.is_analysis = true;
    self->output.story =
        (volume_story){{&ANALYSIS_FORMAT, quantity}, record_study, list_study, self};
    if (!has_labels)
        memcpy(self->output.story.meaning.units, self->input.facts.units,
               sizeof self->input.facts.units);
    return study_check_apart(self, &self->input, "the volume");
}

/* One that the user did not name is not replaced unasked. */
static astra_status check_preview(const study *self) {
    const char *path = self->grid.settings.preview;
    if (!path)
        return ASTRA_OK;
    TRY(output_check_preview(path, self->error));
    REQUIRE(
        self->settings->preview || self->settings->overwrite || size_of_file(path) < 0, self->error,
        "%s exists; add --overwrite to replace it, or give --preview another name, or none", path);
    return ASTRA_OK;
}

astra_status study_open(study *self, const char *source, const char *path, const char *quantity) {
    astra_error *error = self->error;
    REQUIRE(source && path, error, "the name of the %s is NULL", source ? "output" : "volume");
    CHECK_ROOM(self->settings, astra_analysis, error);
    TRY(options_check(self->options, self->settings, error));
    self->source = source;
    self->progress = heartbeat_start(&self->beat, observer_progress(self->observer));
    TRY(study_open_input(self));
    TRY(settle_output(self, path, quantity));
    output *out = &self->output;
    TRY(placement_check(&out->place, error));
    TRY(work_folder_hold(&out->work, path, error));
    self->keeps_work = size_of_file(file_in(out->work.path.text, CHECKPOINT_NAME).text) >= 0;
    REQUIRE(
        !self->keeps_work, error,
        "a stopped reconstruction of %s has its work in %s; choose another name, or remove that",
        path, out->work.path.text);
    TRY(check_preview(self));
    TRY(work_folder_empty(&out->work, error));
    output_warn_of_format(out);
    return output_check_room(out, 0, 0, error);
}

astra_status study_open_files(study *self) {
    bool is_lost = false;
    return output_open(&self->output, self->source, (sink_mark){0}, &is_lost, self->error);
}

astra_status study_finish_files(study *self, const astra_progress *progress) {
    TRY(output_finish(&self->output, progress, self->error));
    return heartbeat_check(&self->beat, self->error);
}

astra_status study_publish(study *self) {
    const output *out = &self->output;
    TRY(output_preview(out, self->error));
    TRY(placement_clear(&out->place, out->work.path.text, self->error));
    return placement_move(&out->place, out->work.path.text, self->error);
}

astra_status study_close(study *self, astra_status status, astra_analysis_report *report) {
    astra_analysis_report *found = &self->found;
    memcpy(found->shape, self->grid.shape, sizeof found->shape);
    memcpy(found->voxel_size, self->grid.voxel_size, sizeof found->voxel_size);
    memcpy(found->origin, self->grid.origin, sizeof found->origin);
    memcpy(found->output_range, self->grid.settings.output_range, sizeof found->output_range);
    found->length_unit = self->grid.length_unit;
    if (status == ASTRA_OK && report)
        *report = *found;
    ring_close(&self->way);
    astra_context_destroy(self->context);
    output_release(&self->output, self->keeps_work);
    volume_close(&self->input);
    return status == ASTRA_OK ? progress_finish(self->progress) : status;
}
