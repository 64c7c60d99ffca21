/* The CPU's work on FFTs, in tasks that threads share. tasks.c is compiled once for each
 * instruction set. */
#pragma once

#include "backend/backend.h"
#include "base/math/fft.h"
#include "cpu/projectors/projector.h"

/* A vector of the grid holds this many columns, and one of the samples this many views. */
enum { VECTOR_FLOATS = 8, IN_VECTOR = 4, STRIP_VECTORS = STRIP_COLUMNS / IN_VECTOR };

/* Room for each thread. */
typedef struct scratch {
    float *values;
    int64_t floats; /* for one */
} scratch;

/* A few slices, or in laminography pairs of them, between their voxels and their views:
 *
 *     voxels  <- lines ->  grid  <- strips ->  samples  <- views ->  rays
 *
 * The grid is kept only as transformed along x. Its strips are transformed along y as they are
 * needed, and stay in the cache for their samples. */
typedef struct nufft_job {
    const fourier_plan *plan;
    const fft_plan *along_x, *along_y, *along_view;
    float *grid;    /* [slice][1 + vector of columns][line] */
    float *samples; /* [slice][vector of views][k]; in laminography from 1 - band */
    scratch room;
    span in;
    const span_store *store;
    int64_t first, count; /* of the slices or pairs in `in` */
    int first_frequency;  /* that of the pair at the start of `in` */
} nufft_job;

/* How the job's buffers and stages are cut. The sizes in floats are for one slice, or one thread.
 */
typedef struct nufft_layout {
    int lines_at_once;    /* of voxels or of rays */
    int last_column;      /* of the grid; real slices keep only half */
    int column_vectors;   /* up to that column; the grid has one more at each end */
    int lines, views;     /* rounded up to whole tasks */
    int strips;           /* they begin at that first extra vector */
    int first_k, samples; /* of a view */
    int64_t grid_floats, sample_floats, scratch_floats;
} nufft_layout;

static inline nufft_layout nufft_layout_of(const fourier_terms *terms, const fourier_sizes *sizes) {
    nufft_layout l = {terms->is_stack ? 2 * IN_VECTOR : IN_VECTOR,
                      terms->is_stack ? sizes->grid[0] / 2 : sizes->grid[0] - 1};
    l.column_vectors = l.last_column / IN_VECTOR + 1;
    l.lines = (int)round_up(terms->volume.lines, l.lines_at_once);
    l.views = (int)round_up(terms->sinogram.lines, l.lines_at_once);
    l.strips = (int)ceil_div(1 + l.column_vectors, STRIP_VECTORS);
    l.first_k = terms->is_stack ? 0 : 1 - sizes->band;
    l.samples = sizes->band - l.first_k;
    l.grid_floats = (int64_t)(l.column_vectors + 2) * l.lines * VECTOR_FLOATS;
    l.sample_floats = (int64_t)l.views / IN_VECTOR * l.samples * VECTOR_FLOATS;
    l.scratch_floats =
        VECTOR_FLOATS * max64(2 * max64(sizes->grid[0], sizes->period),
                              (int64_t)(STRIP_VECTORS + 3) * (sizes->grid[1] + WINDOW_TAPS));
    return l;
}

/* A task is eight views of one slice. Each thread has room for two arrays of vectors. */
typedef struct filter_job {
    const fft_plan *fft;
    filter_plan plan;
    scratch room;
    span in, out;
} filter_job;

/* FFTs in place, of the lines or the columns of complex images. A task is four of those sequences,
 * and each thread has room for them. */
typedef struct strided_job {
    const fft_plan *fft;
    scratch room;
    float *values;
    int64_t images, sequences;           /* in each image */
    int64_t sequence_step, element_step; /* in complex numbers */
    bool is_inverse;
} strided_job;

/* A task is DFT_COLUMNS of one line. Each thread has room for that many of every input slice, and
 * of one more. */
enum { DFT_COLUMNS = 64 };
typedef struct dft_job {
    slice_dft_request request;
    scratch room;
} dft_job;

typedef struct fourier_tasks {
    cpu_task *forward[3], *back[3]; /* the stages of a nufft_job, in their order */
    cpu_task *filter, *strided, *dft;
} fourier_tasks;

extern const fourier_tasks fourier_portable, fourier_avx2;

/* The quickest that this CPU has, unless `kernel` is the portable one. */
const fourier_tasks *fourier_tasks_for(astra_kernel kernel);
