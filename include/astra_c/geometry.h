/* Where the rays and the voxels are. Lengths may be in any one unit; attenuation is per that.
 * Angles are radians. docs/geometry.md defines the axes and every sign. */
#ifndef ASTRA_C_GEOMETRY_H
#define ASTRA_C_GEOMETRY_H

#include <astra_c/array.h>

ASTRA_BEGIN_C

typedef struct astra_geometry astra_geometry;

typedef enum astra_beam {
    ASTRA_BEAM_PARALLEL = 0,
    ASTRA_BEAM_FAN, /* each detector row is a fan of its own, through a slice of its own */
    ASTRA_BEAM_CONE
} astra_beam;

/* Views on a circle about the z axis. In a parallel beam at angle a, the point (x, y) lands on
 * column  center + (x cos a + y sin a) / pixel_size.  The fields from `beam` on may all be zero. */
typedef struct astra_orbit {
    int64_t views;
    const double *angles; /* in any order; copied */
    int64_t rows, columns;
    double pixel_size; /* on the detector */
    double center;     /* the column that the axis falls on; the middle is (columns - 1) / 2.0 */

    astra_beam beam;
    /* For fan and cone beams: from the source to the axis, from the axis to the detector, and from
     * the ray that is perpendicular to the detector to the axis. */
    double source_distance, detector_distance, axis_offset;
    /* For parallel and cone beams. The origin falls `row_shift` rows past the middle one, and the
     * detector tilts in its own plane about that point. */
    double row_shift, detector_tilt, lamino_angle;
    /* For a helix, in a parallel beam or a cone: the z by which each view is raised; or NULL. They
     * are copied. */
    const double *heights;
    /* For a fan or a cone, of a detector that is curved toward the source along its rows; 0 is
     * flat. It touches the flat one where the rays meet that squarely. */
    double detector_radius;
    int64_t reserved[6];
} astra_orbit;

/* Any views. Each is the source (or the rays' direction), the detector's middle, the step from one
 * column to the next, and the step from one row to the next, each as x, y, z. In 2D there is no z
 * and no row step, and each detector row has a slice of its own. */
typedef struct astra_vectors {
    int64_t views;
    const double *values; /* [view][per_view]; copied */
    int64_t rows, columns;
    astra_beam beam;
    int per_view;           /* 6 for a fan, 12 for a cone, and either for a parallel beam */
    double detector_radius; /* as in astra_orbit; the vectors are those of the detector's middle */
    int64_t reserved[3];
} astra_vectors;

/* A box of voxels, with the position of its middle. A voxel is at most 256 times larger or smaller
 * than a pixel is at the axis. A source must not be in the box, nor any of the box behind it. */
typedef struct astra_grid {
    int64_t nx, ny;
    double voxel_x, voxel_y;
    double center_x, center_y;
    /* An nz of 0 takes all three from the default grid. A fan needs one slice for each row. */
    int64_t nz;
    double voxel_z, center_z;
} astra_grid;

ASTRA_API astra_status astra_geometry_create_orbit(const astra_orbit *orbit,
                                                   astra_geometry **geometry, astra_error *error);
ASTRA_API astra_status astra_geometry_create_vectors(const astra_vectors *vectors,
                                                     astra_geometry **geometry, astra_error *error);
ASTRA_API void astra_geometry_destroy(astra_geometry *geometry);

/* The shape of its sinograms. */
ASTRA_API astra_shape astra_geometry_shape(const astra_geometry *geometry);

/* Centred on the origin, with a slice for each row and a voxel across for each column, or more
 * where a full turn about an offset axis widens the view. A voxel is a pixel at the axis. For a
 * helix, or circles above each other, it is as long as their path. */
ASTRA_API astra_grid astra_geometry_default_grid(const astra_geometry *geometry);

ASTRA_END_C
#endif
