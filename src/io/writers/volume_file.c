#include "io/writers/volume_file.h"

#include "io/hdf5/h5_values.h"

#include <stdlib.h>

#define PLOT_PATH "/entry/data"

static const char *const AXES[] = {"z", "y", "x"};

static astra_status write_axis(writer *file, const volume_spec *volume, int axis,
                               astra_error *error) {
    double *positions = NULL;
    ALLOCATE(positions, volume->shape[axis], error);
    for (int64_t i = 0; i < volume->shape[axis]; ++i)
        positions[i] = volume->origin[axis] + (double)i * volume->voxel_size[axis];
    char path[32];
    text_format(path, sizeof path, PLOT_PATH "/%s", AXES[axis]);
    write_numbers(file, path, positions, volume->shape[axis]);
    label_text(file, path, "units", volume->length_unit);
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

astra_status volume_file_lay_out(writer *file, const volume_spec *volume, astra_error *error) {
    write_format(file, volume->meaning.format);
    volume_file_label(file, VOLUME_PATH, volume->meaning, volume->voxel_size, volume->origin,
                      volume->length_unit);
    label_text(file, VOLUME_PATH, "orientation", volume->orientation);
    volume_file_plot(file);
    label_texts(file, PLOT_PATH, "axes", AXES, 3);
    for (int axis = 0; axis < 3; ++axis)
        TRY(write_axis(file, volume, axis, error));
    volume_file_label_scale(file, volume);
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

void volume_file_label_scale(writer *file, const volume_spec *volume) {
    if (!is_scaled(volume->type))
        return;
    const value_scale scale = scale_of(volume);
    label_numbers(file, VOLUME_PATH, "scale_factor", &scale.factor, 0);
    label_numbers(file, VOLUME_PATH, "add_offset", &scale.offset, 0);
}
