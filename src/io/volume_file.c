#include "io/volume_file.h"

#include "base/cures.h"
#include "io/h5_values.h"

#include <math.h>
#include <stdlib.h>

#define PLOT_PATH "/entry/data"

static const char *const AXES[] = {"z", "y", "x"};

static astra_status write_axis(writer *file, const astra_report *report, int axis,
                               astra_error *error) {
    double *positions = NULL;
    ALLOCATE(positions, report->shape[axis], error);
    for (int64_t i = 0; i < report->shape[axis]; ++i)
        positions[i] = report->origin[axis] + (double)i * report->voxel_size[axis];
    char path[32];
    text_format(path, sizeof path, PLOT_PATH "/%s", AXES[axis]);
    write_numbers(file, path, positions, report->shape[axis]);
    label_text(file, path, "units", report->length_unit);
    free(positions);
    return ASTRA_OK;
}

volume_meaning attenuation_per(const char *length_unit) {
    volume_meaning meaning = {&VOLUME_FORMAT, "attenuation"};
    text_format(meaning.units, sizeof meaning.units, "1/%s", length_unit);
    return meaning;
}

void volume_file_label(writer *file, const char *path, volume_meaning meaning,
                       const double voxel_size[3], const double origin[3],
                       const char *length_unit) {
    label_text(file, path, "long_name", meaning.quantity);
    if (meaning.units[0])
        label_text(file, path, "units", meaning.units);
    label_text(file, path, "length_units", length_unit);
    label_numbers(file, path, "voxel_size", voxel_size, 3);
    label_numbers(file, path, "origin", origin, 3);
}

void volume_file_plot(writer *file) {
    label_text(file, VOLUME_PATH, "target", VOLUME_PATH);
    label_text(file, "/", "default", "entry");
    write_group(file, "/entry", "NXentry");
    label_text(file, "/entry", "default", "data");
    write_group(file, PLOT_PATH, "NXdata");
    write_link(file, PLOT_PATH "/data", VOLUME_PATH);
    label_text(file, PLOT_PATH, "signal", "data");
}

astra_status volume_file_lay_out(writer *file, volume_meaning meaning, const astra_report *report,
                                 astra_error *error) {
    write_format(file, meaning.format);
    volume_file_label(file, VOLUME_PATH, meaning, report->voxel_size, report->origin,
                      report->length_unit);
    label_text(file, VOLUME_PATH, "orientation", report->orientation);
    volume_file_plot(file);
    label_texts(file, PLOT_PATH, "axes", AXES, 3);
    for (int axis = 0; axis < 3; ++axis)
        TRY(write_axis(file, report, axis, error));
    volume_file_label_scale(file, &report->settings);
    return writer_status(file, error);
}

void volume_file_begin_process(writer *file, const char *group, const char *role,
                               const char *input) {
    write_group(file, group, "NXprocess");
    write_group(file, path_in(group, "/parameters").text, "NXparameters");
    write_text(file, path_in(group, "/program").text, "astra_c");
    write_text(file, path_in(group, "/version").text, astra_version());
    write_text(file, path_in(path_in(group, "/").text, role).text, input);
}

void volume_file_label_scale(writer *file, const astra_settings *settings) {
    if (!is_scaled(settings->output_type))
        return;
    const value_scale scale = scale_of(settings);
    label_numbers(file, VOLUME_PATH, "scale_factor", &scale.factor, 0);
    label_numbers(file, VOLUME_PATH, "add_offset", &scale.offset, 0);
}

static void write_curve(writer *file, const char *name, const astra_curve *curve) {
    if (curve->count == 0)
        return;
    const h5_path group = path_in(PROCESS_PATH "/", name);
    write_group(file, group.text, "NXcollection");
    write_numbers(file, path_in(group.text, "/values").text, curve->values, curve->count);
    write_numbers(file, path_in(group.text, "/errors").text, curve->errors, curve->count);
}

void volume_file_describe(writer *file, const char *scan, const astra_report *report) {
    const double dead_pixels = (double)report->repairs.dead_pixels;
    const double bad_samples = (double)report->repairs.bad_samples;
    volume_file_begin_process(file, PROCESS_PATH, "scan", scan);
    write_text(file, PROCESS_PATH "/kernel", astra_kernel_name(report->kernel));
    write_numbers(file, PROCESS_PATH "/dead_pixels", &dead_pixels, 0);
    write_numbers(file, PROCESS_PATH "/bad_samples", &bad_samples, 0);
    if (report->repairs.starved_samples > 0)
        write_numbers(file, PROCESS_PATH "/starved_samples",
                      &(double){(double)report->repairs.starved_samples}, 0);
    if (report->applied)
        write_text(file, PROCESS_PATH "/applied", cures_listed(report->applied).text);
    if (!isnan(report->center_confidence))
        write_numbers(file, PROCESS_PATH "/center_confidence", &report->center_confidence, 0);
    if (report->weights)
        write_text(file, PROCESS_PATH "/weights", report->weights);
    if (report->residuals)
        write_numbers(file, PROCESS_PATH "/residuals", report->residuals,
                      report->settings.iterations);
    write_curve(file, "regularization_curve", &report->regularization_curve);
    write_curve(file, "iterations_curve", &report->iterations_curve);
}
