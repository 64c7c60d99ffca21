/* What a TIFF volume's description says, as ImageJ and we write it. */
#include "base/text/number.h"
#include "geometry/setup.h"
#include "io/tiff/tiff.h"
#include "io/volumes/volume_reader.h"

/* A resolution is a float, so the digits after the seventh are only its rounding. */
static double side_by(TIFF *tiff, uint32_t resolution_tag) {
    float resolution = 0;
    const double side = TIFFGetField(tiff, resolution_tag, &resolution) == 1 && resolution > 0
                            ? 1.0 / resolution
                            : NAN;
    return number_rounded(side, side, 7);
}

static volume_facts facts_of(TIFF *tiff) {
    volume_facts facts = {{NAN, NAN, NAN}, {NAN, NAN, NAN}, .factor = 1};
    const char *text = imagej_description(tiff);
    imagej_text(text, "unit", facts.length_unit, sizeof facts.length_unit);
    imagej_text(text, "vunit", facts.units, sizeof facts.units);
    imagej_text(text, "orientation", facts.orientation, sizeof facts.orientation);
    if (strcmp(facts.length_unit, "\\u00B5m") == 0)
        text_format(facts.length_unit, sizeof facts.length_unit, "um");
    const double sides[] = {or_else(imagej_number(text, "spacing"), 1),
                            side_by(tiff, TIFFTAG_YRESOLUTION), side_by(tiff, TIFFTAG_XRESOLUTION)};
    static const char *const ORIGINS[] = {"zorigin", "yorigin", "xorigin"};
    for (int axis = 0; axis < 3 && facts.length_unit[0]; ++axis) {
        facts.voxel_size[axis] = sides[axis];
        facts.origin[axis] = -imagej_number(text, ORIGINS[axis]) * sides[axis];
    }
    if (imagej_number(text, "cf") == 0) { /* a straight line */
        facts.offset = or_else(imagej_number(text, "c0"), 0);
        facts.factor = or_else(imagej_number(text, "c1"), 1);
    }
    return facts;
}

static astra_status read_file(const char *path, volume_facts *facts, astra_error *error) {
    tiff_file file;
    REQUIRE(tiff_open(&file, path, "rm"), error, "%s can no longer be opened: %s", path,
            file.cause);
    *facts = facts_of(file.tiff);
    const char *text = imagej_description(file.tiff);
    const bool is_hyperstack =
        imagej_number(text, "channels") > 1 ||
        (imagej_number(text, "frames") > 1 && imagej_number(text, "slices") > 1);
    tiff_close(&file);
    REQUIRE(!is_hyperstack, error, "%s has several channels or times; save one of them as a stack",
            path);
    return ASTRA_OK;
}

astra_status tiff_read_facts(char *const *paths, int64_t count, volume_facts *facts,
                             astra_error *error) {
    TRY(read_file(paths[0], facts, error));
    for (int64_t i = 1; i < count; ++i) {
        volume_facts own;
        TRY(read_file(paths[i], &own, error));
        REQUIRE(!(fabs(own.voxel_size[2] / facts->voxel_size[2] - 1) > 1e-5), error,
                "%s and %s have voxels of different sizes, so they are not of one volume", paths[0],
                paths[i]);
        REQUIRE(own.factor == facts->factor && own.offset == facts->offset, error,
                "%s and %s scale their integers differently; write all the slices with one "
                "--output-range",
                paths[0], paths[i]);
    }
    return ASTRA_OK;
}
