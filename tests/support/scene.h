/* Scans of any geometry, as the tests see them: in physical coordinates and in double, one ray at a
 * time, with no code or formulation of the library's. All results are released when the
 * test ends. */
#pragma once

#include "support.h"

typedef struct scene {
    int64_t views, rows, columns;
    astra_beam beam;
    bool flat;             /* each row has a slice of its own */
    double (*vectors)[12]; /* for each view */
    astra_geometry *geometry;
} scene;

/* The library makes its geometry from the orbit, and the scene its vectors by turning one view. */
scene scene_of(astra_orbit orbit);

/* The same vectors, or changed ones, given to the library as vectors. */
scene scene_as_vectors(scene s);

/* Each view `rise` higher than the last, about the middle one. */
scene scene_as_helix(scene s, double rise);

/* Every coordinate moved by up to `amount` times its vector's length. */
scene scene_shaken(scene s, double amount);

astra_shape scene_shape(scene s);
astra_shape grid_shape(astra_grid grid);
astra_grid cube(int64_t side, double voxel);

/* Joseph's method, with each pixel the mean of `across` rays by as many down, or by one if flat. */
double *scene_forward(scene s, astra_grid grid, int across, const float *volume);
double *scene_adjoint(scene s, astra_grid grid, int across, const float *sinogram);

/* Feldkamp's formula by direct convolution, for a plain full turn of a fan or a cone whose views
 * are evenly spaced and end in zeros. */
double *scene_fdk(astra_orbit orbit, astra_grid grid, const float *sinogram);

typedef struct ball {
    double x, y, z, radius, attenuation;
} ball;

/* From the formula for a chord. A flat scene sees the balls' equators in every row. */
float *ball_sinogram(scene s, const ball *balls, int count);

/* Over the voxels that lie between two distances from a ball's middle, given in radii. */
typedef struct shell {
    double mean, x, y, z; /* the last three are the centroid */
} shell;
shell measure_shell(const float *volume, astra_grid grid, ball around, double inner, double outer);

/* The target's, as operator.h states it for this kind of scene. */
double scene_tolerance(scene s);

/* Both directions match the reference on noise, and each other. */
void assert_projects_scene(astra_operator *op, scene s, astra_grid grid, int supersampling);

/* From test_tiled.c: what a tiled operator says that it needs. */
int64_t least_tile_bytes(scene s, astra_grid grid, int supersampling);

/* These run the target's kernel, and give NULL where that rightly declines the scene. */
astra_operator *scene_operator(scene s, astra_grid grid, int supersampling);
float *scene_reconstruct(scene s, astra_grid grid, astra_algorithm algorithm, int64_t iterations,
                         const float *sinogram);
