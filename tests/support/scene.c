#include "scene.h"

enum { SOURCE = 0, MIDDLE = 3, U = 6, V = 9 };

/* From axis a toward axis b. */
static void turn(double *vector, int a, int b, double angle) {
    const double x = vector[a], y = vector[b];
    vector[a] = x * cos(angle) - y * sin(angle);
    vector[b] = x * sin(angle) + y * cos(angle);
}

scene scene_of(astra_orbit o) {
    const bool level = o.detector_tilt == 0 && o.lamino_angle == 0 && o.row_shift == 0;
    scene s = {o.views,
               o.rows,
               o.columns,
               o.beam,
               o.beam != ASTRA_BEAM_CONE && level,
               zeros(o.views, sizeof *s.vectors),
               geometry_of(o)};
    double first[12] = {0, 1, 0, 0, o.detector_distance, 0, o.pixel_size, 0, 0, 0, 0, o.pixel_size};
    if (o.beam != ASTRA_BEAM_PARALLEL) {
        first[SOURCE] = -o.axis_offset;
        first[SOURCE + 1] = -o.source_distance;
        first[MIDDLE] = o.axis_offset * o.detector_distance / o.source_distance;
    }
    turn(first + U, 0, 2, o.detector_tilt);
    turn(first + V, 0, 2, o.detector_tilt);
    for (int axis = 0; axis < 3; ++axis)
        first[MIDDLE + axis] -= (o.center - (double)(o.columns - 1) / 2) * first[U + axis] +
                                o.row_shift * first[V + axis];
    for (int64_t view = 0; view < o.views; ++view) {
        memcpy(s.vectors[view], first, sizeof first);
        for (int part = 0; part < 12; part += 3) {
            turn(s.vectors[view] + part, 1, 2, o.lamino_angle);
            turn(s.vectors[view] + part, 0, 1, o.angles[view]);
        }
    }
    return s;
}

scene scene_as_vectors(scene s) {
    double *values = zeros(12 * s.views, sizeof *values), *next = values;
    for (int64_t view = 0; view < s.views; ++view)
        for (int i = 0; i < 12; ++i)
            if (!s.flat || (i % 3 != 2 && i < V))
                *next++ = s.vectors[view][i];
    s.geometry = geometry_of_vectors(
        (astra_vectors){s.views, values, s.rows, s.columns, s.beam, s.flat ? 6 : 12});
    return s;
}

scene scene_as_helix(scene s, double rise) {
    for (int64_t view = 0; view < s.views; ++view) {
        const double z = rise * ((double)view - (double)(s.views - 1) / 2);
        s.vectors[view][SOURCE + 2] += s.beam == ASTRA_BEAM_CONE ? z : 0;
        s.vectors[view][MIDDLE + 2] += z;
    }
    s.flat = false;
    return scene_as_vectors(s);
}

static double inner(const double *a, const double *b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

scene scene_shaken(scene s, double amount) {
    for (int64_t view = 0; view < s.views; ++view)
        for (double *vector = s.vectors[view]; vector < s.vectors[view] + 12; vector += 3) {
            const double length = sqrt(inner(vector, vector));
            for (int axis = 0; axis < (s.flat ? 2 : 3); ++axis)
                vector[axis] += amount * length * random_signed();
        }
    return scene_as_vectors(s);
}

astra_shape scene_shape(scene s) {
    return (astra_shape){s.rows, s.views, s.columns};
}

astra_shape grid_shape(astra_grid grid) {
    return (astra_shape){grid.nz, grid.ny, grid.nx};
}

astra_grid cube(int64_t side, double voxel) {
    return (astra_grid){side, side, voxel, voxel, 0, 0, side, voxel, 0};
}

typedef struct ray {
    double point[3], direction[3]; /* of length 1 */
} ray;

static ray ray_to(scene s, int64_t view, double row, double column) {
    const double *n = s.vectors[view], down = s.flat ? 0 : row - (double)(s.rows - 1) / 2;
    ray r;
    for (int axis = 0; axis < 3; ++axis) {
        r.point[axis] = n[MIDDLE + axis] + (column - (double)(s.columns - 1) / 2) * n[U + axis] +
                        down * n[V + axis];
        r.direction[axis] = s.beam == ASTRA_BEAM_PARALLEL ? n[axis] : r.point[axis] - n[axis];
    }
    const double length = sqrt(inner(r.direction, r.direction));
    for (int axis = 0; axis < 3; ++axis)
        r.direction[axis] /= length;
    return r;
}

/* Visits the four voxels around each crossing of a plane, and either adds them to the ray's sum or
 * adds its value to them. */
static void trace(ray r, astra_grid grid, const float *volume, double *sum, double value,
                  double *spread) {
    const double voxel[] = {grid.voxel_x, grid.voxel_y, grid.voxel_z},
                 center[] = {grid.center_x, grid.center_y, grid.center_z};
    const int64_t size[] = {grid.nx, grid.ny, grid.nz}, stride[] = {1, grid.nx, grid.nx * grid.ny};
    int along = 1; /* y wins a tie, then x */
    for (int axis = 0; axis < 3; axis += 2)
        if (fabs(r.direction[axis]) / voxel[axis] >
            (1 + 1e-9) * fabs(r.direction[along]) / voxel[along])
            along = axis;
    const int across[] = {(along + 1) % 3, (along + 2) % 3};
    for (int64_t plane = 0; plane < size[along]; ++plane) {
        const double height =
            center[along] + ((double)plane - (double)(size[along] - 1) / 2) * voxel[along];
        const double travelled = (height - r.point[along]) / r.direction[along];
        for (int corner = 0; corner < 4; ++corner) {
            double weight = voxel[along] / fabs(r.direction[along]);
            int64_t cell = plane * stride[along];
            for (int k = 0; k < 2; ++k) {
                const int axis = across[k];
                const double index =
                    (r.point[axis] + travelled * r.direction[axis] - center[axis]) / voxel[axis] +
                    (double)(size[axis] - 1) / 2;
                const double node = floor(index) + (corner >> k & 1);
                weight *= node >= 0 && node < (double)size[axis] ? 1 - fabs(index - node) : 0;
                cell += weight != 0 ? (int64_t)node * stride[axis] : 0;
            }
            if (weight != 0 && volume)
                *sum += weight * volume[cell];
            else if (weight != 0)
                spread[cell] += weight * value;
        }
    }
}

static double *trace_all(scene s, astra_grid grid, int across, const float *from, bool forward) {
    double *to = zeros(count_in(forward ? scene_shape(s) : grid_shape(grid)), sizeof *to);
    const int down = s.flat ? 1 : across;
    if (s.flat) {
        ck_assert(grid.nz == 0 || grid.nz == s.rows);
        grid.nz = 1;
        grid.center_z = 0;
    }
    for (int64_t i = 0; i < count_in(scene_shape(s)); ++i) {
        const int64_t row = i / s.columns / s.views, slice = s.flat ? row * grid.nx * grid.ny : 0;
        for (int j = 0; j < down; ++j)
            for (int k = 0; k < across; ++k) {
                const ray r =
                    ray_to(s, i / s.columns % s.views, (double)row + (j + 0.5) / down - 0.5,
                           (double)(i % s.columns) + (k + 0.5) / across - 0.5);
                double sum = 0;
                if (forward) {
                    trace(r, grid, from + slice, &sum, 0, NULL);
                    to[i] += sum / (across * down);
                } else {
                    trace(r, grid, NULL, NULL, (double)from[i] / (across * down), to + slice);
                }
            }
    }
    return to;
}

double *scene_forward(scene s, astra_grid grid, int across, const float *volume) {
    return trace_all(s, grid, across, volume, true);
}

double *scene_adjoint(scene s, astra_grid grid, int across, const float *sinogram) {
    return trace_all(s, grid, across, sinogram, false);
}

static void voxel_position(astra_grid grid, int64_t index, double at[3]) {
    const int64_t i = index % grid.nx, j = index / grid.nx % grid.ny, k = index / grid.nx / grid.ny;
    at[0] = grid.center_x + ((double)i - (double)(grid.nx - 1) / 2) * grid.voxel_x;
    at[1] = grid.center_y + ((double)j - (double)(grid.ny - 1) / 2) * grid.voxel_y;
    at[2] = grid.center_z + ((double)k - (double)(grid.nz - 1) / 2) * grid.voxel_z;
}

/* At any whole column, on a detector that has been moved to the axis. */
static double filtered_at(astra_orbit o, double pixel, const float *sinogram, int64_t view,
                          int64_t row, int64_t column) {
    const double v = o.beam == ASTRA_BEAM_CONE
                         ? ((double)row - (double)(o.rows - 1) / 2 - o.row_shift) * pixel
                         : 0;
    double sum = 0;
    for (int64_t c = 0; c < o.columns && row >= 0 && row < o.rows; ++c) {
        const double lag = (double)(column - c), u = ((double)c - o.center) * pixel;
        if (column == c || (column - c) % 2)
            sum += sinogram[(row * o.views + view) * o.columns + c] *
                   (lag == 0 ? 0.25 : -1 / pow(M_PI * lag, 2)) * o.source_distance /
                   sqrt(pow(o.source_distance, 2) + u * u + v * v);
    }
    return sum / pixel;
}

double *scene_fdk(astra_orbit o, astra_grid grid, const float *sinogram) {
    const double pixel =
        o.pixel_size * o.source_distance / (o.source_distance + o.detector_distance);
    double *volume = zeros(count_in(grid_shape(grid)), sizeof *volume);
    for (int64_t i = 0; i < count_in(grid_shape(grid)); ++i)
        for (int64_t view = 0; view < o.views; ++view) {
            double at[3];
            voxel_position(grid, i, at);
            turn(at, 0, 1, -o.angles[view]);
            const int64_t slice = i / grid.nx / grid.ny;
            const double zoom = o.source_distance / (o.source_distance + at[1]),
                         column = o.center + zoom * at[0] / pixel;
            const double row = o.beam == ASTRA_BEAM_CONE
                                   ? (double)(o.rows - 1) / 2 + o.row_shift + zoom * at[2] / pixel
                                   : (double)slice;
            for (int corner = 0; corner < 4; ++corner) {
                const double r = floor(row) + (corner >> 1), c = floor(column) + (corner & 1);
                volume[i] += (1 - fabs(row - r)) * (1 - fabs(column - c)) * zoom * zoom * M_PI /
                             (double)o.views *
                             filtered_at(o, pixel, sinogram, view, (int64_t)r, (int64_t)c);
            }
        }
    return volume;
}

float *ball_sinogram(scene s, const ball *balls, int count) {
    float *sinogram = filled(count_in(scene_shape(s)), 0);
    for (int64_t i = 0; i < count_in(scene_shape(s)); ++i) {
        const int64_t row = i / s.columns / s.views;
        const ray r = ray_to(s, i / s.columns % s.views, (double)row, (double)(i % s.columns));
        for (const ball *b = balls; b < balls + count; ++b) {
            const double to[] = {b->x - r.point[0], b->y - r.point[1],
                                 s.flat ? 0 : b->z - r.point[2]};
            const double ahead = inner(to, r.direction),
                         half = b->radius * b->radius - inner(to, to) + ahead * ahead;
            sinogram[i] += half > 0 ? (float)(2 * b->attenuation * sqrt(half)) : 0;
        }
    }
    return sinogram;
}

shell measure_shell(const float *volume, astra_grid grid, ball around, double inner_radii,
                    double outer_radii) {
    double count = 0, sum = 0, moment[3] = {0};
    for (int64_t i = 0; i < count_in(grid_shape(grid)); ++i) {
        double at[3];
        voxel_position(grid, i, at);
        const double from[] = {at[0] - around.x, at[1] - around.y, at[2] - around.z};
        const double distance = sqrt(inner(from, from)) / around.radius;
        if (distance < inner_radii || distance > outer_radii)
            continue;
        ++count;
        sum += volume[i];
        for (int axis = 0; axis < 3; ++axis)
            moment[axis] += volume[i] * at[axis];
    }
    return (shell){sum / count, moment[0] / sum, moment[1] / sum, moment[2] / sum};
}

double scene_tolerance(scene s) {
    return target->kernel == ASTRA_KERNEL_TEXTURE && !s.flat ? 1e-2 : target->tolerance;
}

/* Whether rows and slices are so unlike in size, or the rays so steep, that no kernel is bound to
 * take the views for upright. */
static bool is_extreme(scene s, astra_grid grid) {
    const double ratio = grid.voxel_z / astra_geometry_default_grid(s.geometry).voxel_z;
    const ray top = ray_to(s, 0, 0, (double)(s.columns - 1) / 2);
    return ratio > 16 || ratio < 0.1 || fabs(top.direction[2]) / grid.voxel_z > 0.3 / grid.voxel_x;
}

static bool is_upright(scene s) {
    bool upright = !s.flat;
    for (const double *n = s.vectors[0]; n < s.vectors[0] + 12 * s.views; n += 12)
        upright &=
            n[U + 2] == 0 && n[V] == 0 && n[V + 1] == 0 && (s.beam == ASTRA_BEAM_CONE || n[2] == 0);
    return upright;
}

/* Checks that a kernel declines only what it may. */
static bool declines(scene s, astra_grid grid) {
    astra_operator *op = NULL;
    if (target->kernel != ASTRA_KERNEL_TENSOR && target->kernel != ASTRA_KERNEL_FP16)
        return false;
    const astra_status status =
        astra_operator_create(context, s.geometry, &grid,
                              &(astra_operator_options){.kernel = target->kernel}, &op, &error);
    astra_operator_destroy(op);
    if (status == ASTRA_OK)
        return false;
    ck_assert_msg(status == ASTRA_UNSUPPORTED && (target->kernel == ASTRA_KERNEL_TENSOR
                                                      ? !s.flat
                                                      : !is_upright(s) || is_extreme(s, grid)),
                  "%s", error.message);
    return true;
}

astra_operator *scene_operator(scene s, astra_grid grid, int supersampling) {
    return declines(s, grid) ? NULL : operator_for(s.geometry, &grid, supersampling);
}

float *scene_reconstruct(scene s, astra_grid grid, astra_algorithm algorithm, int64_t iterations,
                         const float *sinogram) {
    if (declines(s, grid))
        return NULL;
    if (algorithm == ASTRA_ALGORITHM_FBP)
        return fbp_for(s.geometry, grid, ASTRA_FILTER_RAMP, sinogram);
    astra_array *volume = array_of(ASTRA_VOLUME, grid_shape(grid), NULL);
    astra_solver *solver =
        solver_of(algorithm, scene_operator(s, grid, 1),
                  array_of(ASTRA_SINOGRAM, scene_shape(s), sinogram), volume, NULL);
    OK(astra_solver_run(solver, iterations, NULL, &error));
    return values_of(volume);
}

void assert_projects_scene(astra_operator *op, scene s, astra_grid grid, int supersampling) {
    const int64_t voxels = count_in(grid_shape(grid)), rays = count_in(scene_shape(s));
    const float *x = noise(voxels), *y = noise(rays), *ax = forward_of(op, x);
    ck_assert_double_lt(relative_error(ax, scene_forward(s, grid, supersampling, x), rays),
                        scene_tolerance(s));
    ck_assert_double_lt(
        relative_error(adjoint_of(op, y), scene_adjoint(s, grid, supersampling, y), voxels),
        scene_tolerance(s));
    const double energy = dot(ax, ax, rays);
    ck_assert_double_lt(fabs(energy - dot(x, adjoint_of(op, ax), voxels)) / energy,
                        target->adjoint_gap);
}
