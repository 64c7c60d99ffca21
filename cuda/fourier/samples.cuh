// Where a view's samples lie on the grid, and what they are multiplied by.
#pragma once

#include "device/gpu.cuh"

// A group of slices' grids, as [slice][y][x], and their views' spectra, as [slice][view][bin].
struct Spectra {
    fourier_sizes sizes;
    fourier_window window;
    const fourier_view *views;
    int view_count;
    float2 *grid, *bins;
    int first_frequency; // in laminography, that of the group's first slice

    // Real slices keep only the columns of the grid up to its middle.
    template <bool IS_REAL>
    __host__ __device__ int columns() const {
        return IS_REAL ? sizes.grid[0] / 2 + 1 : sizes.grid[0];
    }

    __device__ float2 *spectrum(int slice, const fourier_view &view) const {
        return bins + (int64_t(slice) * view_count + view.view) * sizes.bins;
    }
};

constexpr fixed ONE_CELL = fixed(1) << 32;

__device__ inline fixed position_of(const fourier_view &view, int axis, int k, int m) {
    return view.per_k[axis] * k + view.per_m[axis] * m;
}

// For distances of under 128 cells.
__device__ inline float cells_in(fixed distance) {
    return float(int(distance >> 8)) * 0x1p-24f;
}

// What turns the grid's sample into the view's spectrum.
__device__ inline float2 response_at(const fourier_sizes &sizes, const fourier_view &view, int k,
                                     int m, bool is_real) {
    float hats = 1;
    for (int hat = 0; hat < 2; ++hat) {
        // The quick sine's error is absolute, so small angles take the series.
        const float angle = float(M_PI) * (view.hat_per_k[hat] * k + view.hat_per_m[hat] * m);
        hats *= fabsf(angle) > 0.1f ? quick_divide(__sinf(angle), angle)
                                    : 1 - angle * angle * (1.f / 6);
    }
    const float size = view.gain * hats * hats *
                       band_weight(&sizes, quick_divide(k, sizes.period)) *
                       (is_real ? 1 : frequency_weight(&sizes, m));
    const int lag = int(view.turn_per_k * uint32_t(k) + view.turn_per_m * uint32_t(m));
    float sine, cosine;
    __sincosf(float(lag) * float(-M_PI * 0x1p-31), &sine, &cosine);
    return {size * cosine, size * sine};
}

__device__ inline float2 conjugate(float2 z) {
    return {z.x, -z.y};
}

__device__ inline void add_product(float2 &sum, float2 a, float2 b) {
    sum = {fmaf(a.x, b.x, fmaf(-a.y, b.y, sum.x)), fmaf(a.x, b.y, fmaf(a.y, b.x, sum.y))};
}

__device__ inline void add_scaled(float2 &sum, float weight, float2 z) {
    sum = {fmaf(weight, z.x, sum.x), fmaf(weight, z.y, sum.y)};
}
