/* A volume in an MRC file. Only in ours do labels say more than the header. */
#include "base/text/number.h"
#include "io/containers/mrc.h"
#include "io/volumes/volume_reader.h"

#include <math.h>

static double labelled_number(const mrc_header *header, const char *name, double usual) {
    const mrc_label label = mrc_find_label(header, name);
    const char *text = label.text;
    double value = 0;
    return take_number(&text, &value) ? value : usual;
}

#define COPY_LABEL(to, name) text_format(to, sizeof(to), "%s", mrc_find_label(header, name).text)

astra_status mrc_open_volume(stored_volume *volume, astra_error *error) {
    mrc_file file;
    TRY(mrc_read(volume->path.text, &file, error));
    const mrc_header *header = &file.header;
    volume_facts *facts = &volume->facts;
    COPY_LABEL(facts->length_unit, "length_units");
    COPY_LABEL(facts->units, "units_of_values");
    COPY_LABEL(facts->orientation, "orientation");
    facts->factor = labelled_number(header, "scale_factor", 1);
    facts->offset = labelled_number(header, "add_offset", 0);
    const bool is_ours = *facts->length_unit;
    if (!is_ours && !isnan(mrc_spacing(header, 0)))
        text_format(facts->length_unit, sizeof facts->length_unit, "mm");
    const double unit = strcmp(facts->length_unit, "mm") == 0 ? ANGSTROM : 1;
    for (int axis = 0; axis < 3 && *facts->length_unit; ++axis) {
        const double side = unit * header->cell[axis] / header->grid[axis];
        facts->voxel_size[2 - axis] = number_rounded(side, side, 7);
        facts->origin[2 - axis] =
            is_ours ? unit * header->origin[axis] : NAN; /* programs differ on its sign */
    }
    TRY(check_volume_version(volume, labelled_number(header, "format_version", NAN), error));
    return raw_store_open(volume->path.text, (char *[]){volume->path.text}, 1, file.frames,
                          &volume->store, error);
}
