#include "commands/analyze/object_table.h"

#include "base/text/number.h"

#include <math.h>
#include <stdio.h>

#define HEADER                                                                                     \
    "label,voxels,volume,equivalent_diameter,centroid_z,centroid_y,centroid_x,"                    \
    "min_z,min_y,min_x,max_z,max_y,max_x,mean,touches_border,length_unit"

enum { DIGITS = 9 };

static bool is_object_table(const char *path, const char *kind) {
    char start[sizeof HEADER - 1];
    return read_from(path, start, sizeof start, 0) && memcmp(start, HEADER, sizeof start) == 0;
}

astra_status object_table_begin(temp_file *file, const char *path, bool overwrite, bool has_sites,
                                astra_error *error) {
    const char *header = has_sites ? HEADER ",site_z,site_y,site_x\n" : HEADER "\n";
    TRY(temp_file_begin(file, path, (replace_rules){0, overwrite, is_object_table}, error));
    return write_into(file->temporary, header, (int64_t)strlen(header), 0)
               ? ASTRA_OK
               : cannot_write(path, error);
}

static bool put_number(FILE *text, double number) {
    char digits[32];
    number_print(number, DIGITS, digits, sizeof digits);
    return fprintf(text, ",%s", digits) > 0;
}

static bool put_place(FILE *text, const volume_spec *grid, const double index[3]) {
    bool is_put = true;
    for (int axis = 0; axis < 3; ++axis)
        is_put &= put_number(text, grid->origin[axis] + index[axis] * grid->voxel_size[axis]);
    return is_put;
}

static bool put_row(FILE *text, const object_rows *all, int64_t label) {
    const volume_spec *grid = all->grid;
    const astra_object *own = &all->objects[label - all->labels.first];
    if (own->voxels == 0)
        return true;
    const bool is_image = grid->shape[0] == 1;
    double size = (double)own->voxels, lows[3], highs[3];
    bool touches = false;
    for (int axis = 0; axis < 3; ++axis) {
        lows[axis] = (double)own->box[axis].first - 0.5;
        highs[axis] = (double)own->box[axis].end - 0.5;
        if (axis == 0 && is_image)
            continue;
        size *= grid->voxel_size[axis];
        touches |= own->box[axis].first == 0 || own->box[axis].end == grid->shape[axis];
    }
    return fprintf(text, "%" PRId64 ",%" PRId64, label, own->voxels) > 0 &&
           put_number(text, size) &&
           put_number(text, is_image ? sqrt(4 * size / M_PI) : cbrt(6 * size / M_PI)) &&
           put_place(text, grid, own->centroid) && put_place(text, grid, lows) &&
           put_place(text, grid, highs) && put_number(text, own->mean) &&
           fprintf(text, ",%d,%s", touches, grid->length_unit) > 0 &&
           (!all->sites || put_place(text, grid, all->sites + 3 * (label - 1))) &&
           fputc('\n', text) > 0;
}

astra_status object_table_add(const temp_file *file, object_rows rows, astra_error *error) {
    FILE *text = fopen(file->temporary, "ae");
    if (!text)
        return cannot_write(file->path, error);
    bool is_put = true;
    for (int64_t label = rows.labels.first; label < rows.labels.end && is_put; ++label)
        is_put = put_row(text, &rows, label);
    return fclose(text) == 0 && is_put ? ASTRA_OK : cannot_write(file->path, error);
}
