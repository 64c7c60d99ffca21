#include "commands/analyze/analysis.h"

#include "io/writers/volume_file.h"
#include "options/record.h"

#include <math.h>

#define ANALYSIS_PATH "/entry/analysis"
#define SITES_PATH "/exchange/sites"

astra_analysis analysis_defaults(void) {
    return (astra_analysis){.voxel_size = {NAN, NAN, NAN}, .replace_nan = NAN};
}

static void record_analysis(const void *user, const char *input, writer *file) {
    const analysis_job *self = user;
    volume_file_begin_process(file, ANALYSIS_PATH, "volume", input);
    write_text(file, ANALYSIS_PATH "/command", self->command);
    options_record(self->options, self->settings, file, ANALYSIS_PATH "/parameters");
    if (self->sites) {
        write_table(file, SITES_PATH, self->sites, self->found.objects.count, 3);
        label_text(file, SITES_PATH, "long_name", "(z, y, x) in voxel indices");
    }
}

static astra_status list_analysis(const void *user, char **text, astra_error *error) {
    const analysis_job *self = user;
    return options_as_text(self->options, self->settings, "astra_c.", text, error);
}

void analysis_name_beside(const analysis_job *self, const char *given, const char *suffix,
                          char name[ASTRA_PATH_SIZE]) {
    const char *path = self->output.place.path.text, *dot = strrchr(base_name(path), '.');
    const bool has_suffix = dot && format_by_suffix(path);
    if (given)
        text_format(name, ASTRA_PATH_SIZE, "%s", strcmp(given, "none") == 0 ? "" : given);
    else
        text_format(name, ASTRA_PATH_SIZE, "%.*s%s", has_suffix ? (int)(dot - path) : INT_MAX, path,
                    suffix);
}

static astra_status resolve_output(analysis_job *self, const char *path, const char *quantity) {
    astra_analysis *given = self->settings;
    volume_output *out = &self->output;
    volume_spec *volume = &out->volume;
    const bool has_labels = volume->type == ASTRA_OUTPUT_INT32;
    volume->meaning = (volume_meaning){&ANALYSIS_FORMAT, quantity};
    if (!has_labels)
        memcpy(volume->meaning.units, self->input.facts.units, sizeof self->input.facts.units);
    volume->format = given->output_format;
    volume->compression = given->compression;
    volume->overwrite = given->overwrite;
    volume->bounds[0] = volume->bounds[1] = volume->mask_circle = NAN;
    const char *preview =
        given->preview && strcmp(given->preview, "none") != 0 ? given->preview : NULL;
    TRY(output_resolve(volume, preview, path, self->observer, self->error));
    given->output_format = volume->format;

    out->observer = self->observer;
    out->provenance = (volume_provenance){record_analysis, list_analysis, self};
    output_init(out, path);
    if (has_labels || preview)
        analysis_name_beside(self, given->preview, ".png", self->found.preview);
    out->preview = self->found.preview[0] ? self->found.preview : NULL;
    return analysis_check_apart(self, &self->input, "the volume");
}

/* A preview under its default name is not replaced unasked. */
static astra_status check_preview(const analysis_job *self) {
    const char *path = self->output.preview;
    if (!path)
        return ASTRA_OK;
    TRY(output_check_writable(&self->output, self->error));
    REQUIRE(
        self->settings->preview || self->settings->overwrite || size_of_file(path) < 0, self->error,
        "%s exists; add --overwrite to replace it, or give --preview another name, or none", path);
    return ASTRA_OK;
}

astra_status analysis_open(analysis_job *self, const char *source, const char *path,
                           const char *quantity) {
    astra_error *error = self->error;
    REQUIRE(source && path, error, "the name of the %s is NULL", source ? "output" : "volume");
    CHECK_ROOM(self->settings, astra_analysis, error);
    TRY(options_check(self->options, self->settings, error));
    self->source = source;
    self->progress = heartbeat_start(&self->beat, observer_progress(self->observer));
    TRY(analysis_open_input(self));
    TRY(resolve_output(self, path, quantity));
    volume_output *out = &self->output;
    TRY(placement_check(&out->place, error));
    TRY(work_folder_hold(&out->work, path, error));
    self->keeps_work = size_of_file(file_in(out->work.path.text, CHECKPOINT_NAME).text) >= 0;
    REQUIRE(
        !self->keeps_work, error,
        "a stopped reconstruction of %s has its work in %s; choose another name, or remove that",
        path, out->work.path.text);
    TRY(check_preview(self));
    TRY(work_folder_empty(&out->work, error));
    output_advise(out);
    return output_check_room(out, 0, 0, error);
}

astra_status analysis_open_files(analysis_job *self) {
    bool is_lost = false;
    return output_open(&self->output, self->source, (sink_mark){0}, &is_lost, self->error);
}

astra_status analysis_finish_files(analysis_job *self, const astra_progress *progress) {
    TRY(output_finish(&self->output, progress, self->error));
    return heartbeat_check(&self->beat, self->error);
}

astra_status analysis_publish(analysis_job *self) {
    const volume_output *out = &self->output;
    TRY(output_preview(out, self->error));
    TRY(placement_clear(&out->place, out->work.path.text, self->error));
    return placement_move(&out->place, out->work.path.text, self->error);
}

astra_status analysis_close(analysis_job *self, astra_status status,
                            astra_analysis_report *report) {
    astra_analysis_report *found = &self->found;
    memcpy(found->shape, self->output.volume.shape, sizeof found->shape);
    memcpy(found->voxel_size, self->output.volume.voxel_size, sizeof found->voxel_size);
    memcpy(found->origin, self->output.volume.origin, sizeof found->origin);
    memcpy(found->output_range, self->output.volume.range, sizeof found->output_range);
    found->length_unit = self->output.volume.length_unit;
    if (status == ASTRA_OK && report)
        *report = *found;
    staging_close(&self->staging);
    astra_context_destroy(self->context);
    output_release(&self->output, self->keeps_work);
    volume_close(&self->input);
    return status == ASTRA_OK ? progress_finish(self->progress) : status;
}
