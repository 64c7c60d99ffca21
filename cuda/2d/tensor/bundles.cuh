// The rays of a forward pass, which the tensor kernels take in bundles of neighbouring rows.
#pragma once

#include "device/gpu.cuh"

constexpr int STEP = 16; // elements in one product

// Neighbouring rows of a forward pass, whose rays run close together.
struct Bundle {
    int first_row, rows;
};

// A pass's rows, which are a parallel beam's maps or else a fan's sheets.
struct PassRays {
    const view_map *maps;
    const sheet *sheets;
    int columns;

    static PassRays of(const projection_plan &plan, int kind) {
        const int first = plan_forward_start(&plan)[kind];
        return {plan.sheets ? nullptr : plan.parallel.forward + first,
                plan.sheets ? plan.sheets + first : nullptr, int(plan.sinogram.columns)};
    }

    // Where the ray of a column crosses the planes.
    __host__ __device__ track at(int row, int column) const {
        return sheets ? sheet_column_at(&sheets[row], column).line
                      : track{view_position(&maps[row], column, 0) / FIXED_ONE,
                              maps[row].per_plane / FIXED_ONE};
    }

    // The columns that any of a bundle's rows have.
    __host__ __device__ int_range columns_of(Bundle bundle) const {
        if (!sheets)
            return {0, columns};
        int_range all = {columns, 0};
        for (const sheet *s = sheets + bundle.first_row; bundle.rows-- > 0; ++s)
            all = {int(min64(all.first, s->columns.first)), int(max64(all.end, s->columns.end))};
        return all;
    }

    // About how many products a line takes, for `across` columns of each of a bundle's rows. Their
    // window also holds how far the first and last rows drift apart, which is taken a quarter of
    // the way in from each end.
    double typical_steps(Bundle bundle, int across, int planes) const {
        const int first = bundle.first_row, last = first + bundle.rows - 1;
        const int_range own = columns_of({first, 1});
        const int middle = (own.first + own.end) / 2;
        const auto spacing = [&](int row) {
            return track_at(at(row, middle + 1), planes / 2) -
                   track_at(at(row, middle), planes / 2);
        };
        if ((spacing(first) < 0) != (spacing(last) < 0))
            return INFINITY;
        const auto drift = [&](int plane) {
            return fabs(track_at(at(first, middle), plane) - track_at(at(last, middle), plane));
        };
        const double width = fmax(drift(planes / 4), drift(planes - 1 - planes / 4)) +
                             fabs(spacing(first)) * (across - 1) + 2;
        return width / STEP + 0.5;
    }
};
