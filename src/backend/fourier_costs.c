/* The Fourier projector's memory and time. */
#include "backend/fourier.h"

/* Enough for every thread to have work, but no more than the caches have use for. */
int64_t fourier_cpu_group(const fourier_terms *terms, int threads) {
    static const int64_t CELLS_FOR_THREAD = 1 << 20;
    const int64_t cells = fourier_sizes_of(terms).grid_cells;
    return min64(min64(ceil_div(threads * CELLS_FOR_THREAD, cells), threads),
                 terms->is_stack ? terms->volume.slices : FREQUENCY_BATCH);
}

/* cuFFT's method, and so its bits, may follow its batch. Large slices go through it one by one, so
 * their groups can be as thin as the slab. Small ones would leave the GPU idle that way. */
gpu_batches fourier_gpu_batches(const fourier_terms *terms, int64_t total_slices) {
    const bool is_large = terms->is_stack && fourier_sizes_of(terms).grid_cells > 2 << 20;
    const int64_t slices = is_large ? terms->volume.slices : total_slices;
    const int group = terms->is_stack && slices < FOURIER_GPU_GROUP / 2 ? 1 : FOURIER_GPU_GROUP;
    return (gpu_batches){group, is_large ? 1 : group};
}

static double lines_bytes(int64_t slices, astra_shape shape) {
    return (double)slices * (double)shape.lines * (double)(shape.columns + 32) * sizeof(float);
}

/* The arrays and the tables of core/projectors/fourier.c. */
static double coupling_bytes(const fourier_terms *terms, const fourier_sizes *sizes) {
    const int64_t parts = 2 * (int64_t)sizes->frequencies;
    const astra_shape tables = {1, parts, (terms->volume.slices + terms->sinogram.slices) / 2 + 33};
    return terms->is_stack
               ? 0
               : lines_bytes(terms->volume.slices + min64(parts, 2 * (int64_t)FREQUENCY_BATCH),
                             terms->volume) +
                     lines_bytes(parts, terms->sinogram) + lines_bytes(1, tables);
}

static const double COMPLEX_BYTES = 2 * sizeof(float);

/* As nufft_layout_of lays it out, with its rounding up. */
double fourier_cpu_bytes(const fourier_terms *terms, int threads) {
    const fourier_sizes s = fourier_sizes_of(terms);
    const double sides = terms->is_stack ? 1 : 2, longest = fmax(s.grid[0], s.period),
                 grid = (sides * s.grid[0] / 2 + 12) * (double)(terms->volume.lines + 8),
                 samples = sides * s.band * (double)(terms->sinogram.lines + 8),
                 strip = fmax((STRIP_COLUMNS + 12) * (s.grid[1] + WINDOW_TAPS), 8 * longest),
                 terms_of_dft = 32 * fmax(2 * s.frequencies, (double)terms->volume.slices),
                 tables = 3.0 * (s.grid[0] + s.grid[1] + s.period);
    return coupling_bytes(terms, &s) +
           COMPLEX_BYTES * ((double)fourier_cpu_group(terms, threads) * (grid + samples) +
                            threads * (strip + !terms->is_stack * terms_of_dft) + tables);
}

/* cuFFT's workspace may be as large as its data, and also holds partial sums of the grid. */
double fourier_gpu_bytes(const fourier_terms *terms, int64_t total_slices) {
    const fourier_sizes s = fourier_sizes_of(terms);
    const gpu_batches batches = fourier_gpu_batches(terms, total_slices);
    return coupling_bytes(terms, &s) +
           COMPLEX_BYTES * (batches.group + batches.transformed) *
               (double)(max64(s.grid_cells, 1 << 17) + s.bins * terms->sinogram.lines);
}

/* FBP widens its detector to the shadow. Widening all of them makes a job's cost the same before
 * that and after. */
static fourier_terms widened(fourier_terms terms) {
    detector_window *shadow = &terms.shadow;
    const int64_t first = min64(shadow->first_column, 0);
    terms.sinogram.columns =
        max64(shadow->first_column + shadow->columns, terms.sinogram.columns) - first;
    shadow->first_column -= first;
    return terms;
}

/* Nanoseconds for a cell, a sample, a view and a slice of any size, and a DFT's multiply-add. */
typedef struct unit_costs {
    double cell, sample, view, transform, product;
} unit_costs;
static const unit_costs CPU_COSTS = {4, 10, 700, 2e4, 0.03},
                        GPU_COSTS = {0.033, 0.03, 0, 7e3, 9e-5};

fourier_seconds fourier_seconds_of(const fourier_terms *terms, bool on_gpu) {
    const unit_costs *cost = on_gpu ? &GPU_COSTS : &CPU_COSTS;
    const fourier_terms wide = widened(*terms);
    const fourier_sizes s = fourier_sizes_of(&wide);
    const astra_shape volume = terms->volume, rays = terms->sinogram;
    const double slices = (double)volume.slices,
                 transforms = terms->is_stack ? 1 : s.frequencies / slices,
                 products = terms->is_stack ? 0 : cost->product,
                 samples = (double)rays.lines * s.band * (terms->is_stack ? 1 : 2);
    return (fourier_seconds){
        1e-9 * transforms *
            (cost->transform + cost->cell * (double)s.grid_cells +
             products * slices * (double)(volume.lines * volume.columns)),
        1e-9 * transforms *
            (cost->sample * samples + cost->view * (double)rays.lines +
             products * (double)rays.slices * (double)(rays.lines * rays.columns))};
}
