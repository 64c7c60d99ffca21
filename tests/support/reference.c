#include "reference.h"

/* Joseph's method for one ray: visits the two voxels around each crossing of a plane, and either
 * adds them to the ray or adds the ray to them. */
static void trace(astra_orbit beam, astra_grid grid, int64_t view, int64_t column,
                  const double *from, double *to, bool forward) {
    const double a = beam.angles[view], offset = ((double)column - beam.center) * beam.pixel_size;
    const double point[] = {offset * cos(a) - grid.center_x, offset * sin(a) - grid.center_y};
    const double direction[] = {-sin(a), cos(a)}, voxel[] = {grid.voxel_x, grid.voxel_y};
    const int64_t size[] = {grid.nx, grid.ny}, stride[] = {1, grid.nx};
    const int along = fabs(direction[1]) / voxel[1] >= fabs(direction[0]) / voxel[0],
              across = !along;
    const double length = voxel[along] / fabs(direction[along]);
    const int64_t ray = view * beam.columns + column;

    for (int64_t plane = 0; plane < size[along]; ++plane) {
        const double height = ((double)plane - (double)(size[along] - 1) / 2) * voxel[along];
        const double travelled = (height - point[along]) / direction[along];
        const double index = (point[across] + travelled * direction[across]) / voxel[across] +
                             (double)(size[across] - 1) / 2;
        const int64_t below = (int64_t)floor(index);
        for (int64_t k = below; k <= below + 1; ++k) {
            if (k < 0 || k >= size[across])
                continue;
            const double weight = length * (1 - fabs(index - (double)k));
            const int64_t cell = plane * stride[along] + k * stride[across];
            to[forward ? ray : cell] += weight * from[forward ? cell : ray];
        }
    }
}

static double *trace_all(astra_orbit beam, astra_grid grid, const double *from, bool forward) {
    const int64_t voxels = grid.nx * grid.ny, rays = beam.views * beam.columns;
    const int64_t from_size = forward ? voxels : rays, to_size = forward ? rays : voxels;
    double *to = zeros(beam.rows * to_size, sizeof *to);
    for (int64_t row = 0; row < beam.rows; ++row)
        for (int64_t ray = 0; ray < rays; ++ray)
            trace(beam, grid, ray / beam.columns, ray % beam.columns, from + row * from_size,
                  to + row * to_size, forward);
    return to;
}

double *reference_forward(astra_orbit beam, astra_grid grid, const double *volume) {
    return trace_all(beam, grid, volume, true);
}

double *reference_adjoint(astra_orbit beam, astra_grid grid, const double *sinogram) {
    return trace_all(beam, grid, sinogram, false);
}

/* At any whole column, on the detector or off it. */
static double filtered_at(const double *view, int64_t columns, int64_t column) {
    double sum = 0;
    for (int64_t c = 0; c < columns; ++c) {
        const int64_t lag = column - c;
        if (lag == 0)
            sum += view[c] / 4;
        else if (lag % 2)
            sum -= view[c] / (M_PI * M_PI * (double)(lag * lag));
    }
    return sum;
}

double *reference_fbp(astra_orbit beam, astra_grid grid, const double *sinogram) {
    const int64_t voxels = grid.nx * grid.ny;
    double *volume = zeros(beam.rows * voxels, sizeof *volume);
    for (int64_t line = 0; line < beam.rows * beam.views; ++line) {
        const double *view = sinogram + line * beam.columns, a = beam.angles[line % beam.views];
        for (int64_t j = 0; j < grid.ny; ++j)
            for (int64_t i = 0; i < grid.nx; ++i) {
                const double x =
                    grid.center_x + ((double)i - (double)(grid.nx - 1) / 2) * grid.voxel_x;
                const double y =
                    grid.center_y + ((double)j - (double)(grid.ny - 1) / 2) * grid.voxel_y;
                const double t = beam.center + (x * cos(a) + y * sin(a)) / beam.pixel_size,
                             f = t - floor(t);
                const double value = (1 - f) * filtered_at(view, beam.columns, (int64_t)floor(t)) +
                                     f * filtered_at(view, beam.columns, (int64_t)floor(t) + 1);
                volume[line / beam.views * voxels + j * grid.nx + i] +=
                    value * M_PI / (double)beam.views / beam.pixel_size;
            }
    }
    return volume;
}
