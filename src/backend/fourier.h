/* Parallel projection through the Fourier slice theorem, as both devices compute it.
 *
 * A view's spectrum is the volume's along a line through the origin, times the response of Joseph's
 * linear interpolation. It ends in a short, smooth step about the detector's Nyquist frequency. So
 * this is Joseph's model without its aliases, and a voxel's weights die out a few pixels from its
 * shadow, whatever the lengths of the FFTs.
 *
 * The line's samples come from a non-uniform FFT: a slice is divided by the transform of a small
 * window, padded and transformed, and that grid is interpolated with the window.
 *
 * In laminography a view's spectrum is a plane. Its line for frequency m down the detector lies in
 * one level plane of the volume's spectrum, off the origin. So a DFT along z gives a complex
 * "slice" for each m, which is projected as above, and a DFT along the rows ends the work.
 *
 * The response is raised a little toward the Nyquist frequency, so that edges are as sharp as
 * the direct kernels'. Each slice has a real transform of its own: two in a complex one would
 * be no faster, and would round, and spread a NaN, into each other. Going back, both devices
 * gather, so bits repeat. */
#pragma once

#include "backend/store.h"
#include "base/math/quick.h"
#include "geometry/rays/plan.h"

ASTRA_BEGIN_C

enum { WINDOW_TAPS = 5 };

/* Half the width of the step that ends the band, in cycles a pixel. */
#define ROLL_OFF (1.0 / 32)

/* The pixels past a voxel's shadow at which that step has brought its weights down to 3e-4. */
enum { FOURIER_REACH = 32 };

/* What the sizes follow from. */
typedef struct fourier_terms {
    astra_shape volume, sinogram;
    detector_window shadow;
    bool is_stack, is_precise;
} fourier_terms;

typedef struct fourier_sizes {
    int grid[2];        /* x, y */
    int period, band;   /* of a view's line; it has samples at the frequencies |k| < band */
    int row_period;     /* down the detector; like `frequencies`, 0 in a stack */
    int frequencies;    /* m from 0 up; the rest are their conjugates */
    int64_t grid_cells; /* complex ones. Real slices keep only those up to half of x */
    int64_t bins;       /* of one view's spectrum, likewise */
    /* The aliases that the band leaves out carry some of an edge's sharpness, and some of its
     * noise. Raising f cycles a pixel by  1 + lift f^2  gives back the first, and less of the
     * second. */
    float lift;
} fourier_sizes;

/* Whether their numbers stay in range. Only then are there sizes. */
bool fourier_terms_fit(const fourier_terms *terms);
fourier_sizes fourier_sizes_of(const fourier_terms *terms);

/* Each field is linear in the frequencies k, along the detector, and m, down it. */
typedef struct __attribute__((aligned(16))) fourier_view {
    fixed per_k[2], per_m[2];         /* the sample's place, in cells of the grid */
    float hat_per_k[2], hat_per_m[2]; /* cycles in the half width of each of the two hats */
    uint32_t turn_per_k, turn_per_m;  /* the phase lag of the middle voxel's shadow, in 2^-32 */
    float gain;
    int32_t view;
} fourier_view;

/* With s = 1 - (2 distance / WINDOW_TAPS)^2, the window is s times a cubic in s to the fourth. */
typedef struct fourier_window {
    float cubic[4]; /* by rising power */
} fourier_window;

typedef struct fourier_plan {
    fourier_terms terms;
    fourier_sizes sizes;
    fourier_window window;
    projector_use use;
    fourier_view *views;  /* by direction, so that neighbours have close lines */
    float *correction[2]; /* for each column, and each line, of a slice */
    double reach[2];      /* no sample is farther from the origin, in cells */
} fourier_plan;

/* Even after a failure, `made` needs fourier_plan_release. */
astra_status fourier_plan_init(fourier_plan *made, const projection_plan *plan,
                               const fourier_terms *terms, astra_error *error);
void fourier_plan_release(fourier_plan *self);

SHARED_INLINE float window_at(const fourier_window *window, float distance) {
    const float *c = window->cubic;
    const float s = larger(1 - distance * distance * (4.0F / (WINDOW_TAPS * WINDOW_TAPS)), 0),
                root = c[0] + s * (c[1] + s * (c[2] + s * c[3])), square = root * root;
    return s * square * square;
}

/* At `f` cycles a pixel. The step is such that it and its alias add up to 1. */
SHARED_INLINE float band_weight(const fourier_sizes *sizes, float f) {
    const float t = smaller(larger(0.5F + (0.5F - fabsf(f)) * (float)(0.5 / ROLL_OFF), 0.0F), 1.0F);
    return t * t * (3 - 2 * t) * (1 + sizes->lift * f * f);
}

/* What all samples of one frequency down the detector share. Each m > 0 also stands for -m. */
SHARED_INLINE float frequency_weight(const fourier_sizes *sizes, int m) {
    return m == 0 ? 1 : 2 * band_weight(sizes, (float)m / (float)sizes->row_period);
}

/* The non-uniform FFTs of slices, and the FFTs of their views. In laminography, slices and rows
 * come in pairs, of a real and an imaginary part, and the first pair has `first_frequency`. */
typedef struct nufft nufft;
struct nufft {
    astra_status (*project)(nufft *self, bool forward, span in, int first_frequency,
                            const span_store *store, const astra_progress *progress,
                            astra_error *error);
    void (*destroy)(nufft *self);
};

/* A DFT from slices to pairs of a real and an imaginary part, or its transpose. It is taken about
 * the middle slice, so that the cosines need only the sums of opposite slices, and the sines only
 * their differences. */
typedef struct slice_dft_request {
    span in;
    span_store store;
    span table; /* [cosine, minus sine][frequency][slice of the first half] */
    bool is_transposed;
} slice_dft_request;

/* How many slices, or pairs of them, a device takes together; and on a GPU, cuFFT. */
int64_t fourier_cpu_group(const fourier_terms *terms, int threads);
enum { FOURIER_GPU_GROUP = 8 };
typedef struct gpu_batches {
    int group, transformed;
} gpu_batches;
gpu_batches fourier_gpu_batches(const fourier_terms *terms, int64_t total_slices);

/* In laminography, the volume's spectrum is made this many frequencies at a time. */
enum { FREQUENCY_BATCH = 32 };

/* On a CPU, a strip of the grid is this many columns wide, which about fills an L2 cache. */
enum { STRIP_COLUMNS = 32 };

/* At most what a projector allocates. */
double fourier_cpu_bytes(const fourier_terms *terms, int threads);
double fourier_gpu_bytes(const fourier_terms *terms, int64_t total_slices);

/* Roughly, for one slice in one direction, on one core or on an H100: the work that is the same for
 * any number of views, and the rest. */
typedef struct fourier_seconds {
    double volume, views;
} fourier_seconds;
fourier_seconds fourier_seconds_of(const fourier_terms *terms, bool on_gpu);

ASTRA_END_C
