/* A geometry as flags and files give it, for the calls that work from file to file. */
#ifndef ASTRA_C_SETUP_H
#define ASTRA_C_SETUP_H

#include <astra_c/geometry.h>
#include <astra_c/option.h>

ASTRA_BEGIN_C

typedef enum astra_geometry_kind {
    ASTRA_GEOMETRY_AUTO = 0, /* the file's, or else parallel */
    ASTRA_GEOMETRY_PARALLEL,
    ASTRA_GEOMETRY_FAN,
    ASTRA_GEOMETRY_CONE,
    ASTRA_GEOMETRY_PARALLEL_VEC,
    ASTRA_GEOMETRY_CONE_VEC /* with 6 numbers a view, a fan */
} astra_geometry_kind;

/* Each field is the flag of the same name, and option.h says which value leaves it unset. Lengths
 * are mm, or pixels where no pixel size is known; angles are degrees. */
typedef struct astra_setup {
    astra_geometry_kind geometry;
    double pixel_size, center, center_row;
    double source_distance, detector_distance, axis_offset;
    double detector_tilt, lamino_angle;
    const char *vectors; /* a text file, with one view on each line */

    /* Not flags: astra_option_parse notes how lengths were typed. One with a unit is refused where
     * no pixel size is known, and a bare pixel size that is large for a parallel beam draws a
     * warning. */
    bool has_units, has_bare_pixel_size;
    int64_t reserved[16];
} astra_setup;

/* A scan that has not been taken. What is not set comes from the scan file `like`, if there is one,
 * and else has a default. */
typedef struct astra_acquisition {
    astra_setup setup;
    int64_t columns, rows, views;
    double arc;
    const char *like;
    int64_t reserved[8];
} astra_acquisition;

/* Nothing is set. */
ASTRA_API astra_acquisition astra_acquisition_defaults(void);
ASTRA_API const astra_option *astra_acquisition_options(void);

/* Its geometry, with the defaults of astra_simulate. `observer` may be NULL. */
ASTRA_API astra_status astra_geometry_create_acquisition(const astra_acquisition *acquisition,
                                                         const astra_observer *observer,
                                                         astra_geometry **geometry,
                                                         astra_error *error);

ASTRA_END_C
#endif
