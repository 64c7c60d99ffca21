/* The table that a device fills in. src/core has checked every argument that arrives here.
 *
 * A device's own structs begin with the one of these that they extend. */
#pragma once

#include "backend/fourier.h"
#include "backend/histogram.h"
#include "backend/kernels.h"
#include "backend/padding.h"
#include "backend/sampling.h"
#include "backend/steps.h"
#include "backend/store.h"
#include "geometry/rays/plan.h"

#include <astra_c/operator.h>
#include <astra_c/process.h>
#include <astra_c/reduce.h>

ASTRA_BEGIN_C

typedef struct device {
    const struct backend *backend;
    astra_device kind;
    int threads;                /* a CPU's */
    int capability;             /* of the code that runs on a GPU, as 10 * major + minor */
    struct CUstream_st *stream; /* a GPU's cudaStream_t */
    /* With one, the CPU's passes over arrays can be cancelled, and leave those arrays half done. */
    struct heartbeat *beat;
    char name[16];
    char description[384];
} device;

typedef struct reduce_request {
    astra_reduction reduction;
    span a, b;
    int64_t results; /* a's slices, or 1 for the whole */
    double *to_host; /* if set, the call blocks and fills this; else it fills `to_device` */
    span to_device;
} reduce_request;

typedef struct projector projector;
typedef astra_status project_function(projector *self, span in, const span_store *store,
                                      const astra_progress *progress, astra_error *error);
struct projector {
    astra_kernel kernel;
    project_function *forward, *back;
    /* May be NULL where the forward kernel reads fp32. */
    astra_status (*round)(projector *self, span volume, astra_error *error);
    void (*destroy)(projector *self);
    /* Only where it works in slabs of this many slices anyway: `back` for the one from `first` on.
     */
    int64_t slab_slices;
    astra_status (*back_slab)(projector *self, span in, int64_t first, const span_store *store,
                              const astra_progress *progress, astra_error *error);
};

/* A circular convolution of every line of a sinogram with one even kernel:
 *
 *     out[c] = (kernel * padded, weighted line)[c + first_column]
 *
 * backend/padding.h defines that line. */
typedef struct filter_plan {
    const float *response; /* a real factor for each point of the FFT, with its 1 / length */
    int64_t views;
    line_weights weights;
    int64_t first_column; /* 0 or less */
} filter_plan;

typedef struct row_filter row_filter;
struct row_filter {
    /* Copies the plan, in place of the last one. */
    astra_status (*load)(row_filter *self, const filter_plan *plan, astra_error *error);
    astra_status (*apply)(row_filter *self, span in, span out, const astra_progress *progress,
                          astra_error *error);
    void (*destroy)(row_filter *self);
};

/* The 2D FFTs of some complex images, in place and unscaled. */
typedef struct image_transform image_transform;
struct image_transform {
    astra_status (*run)(image_transform *self, float *images, bool inverse, astra_error *error);
    void (*destroy)(image_transform *self);
};

/* Between upright views and real ones, as geometry/rays/warp.h defines it. */
typedef struct warp_request {
    span upright;
    const view_warp *warps; /* on the device, as [ray of a pixel][upright view] */
    int64_t rays_per_pixel;
} warp_request;

typedef struct device_texture device_texture;
struct device_texture {
    texture_plan plan; /* of the texels that it keeps */
    astra_status (*sample)(const device_texture *self, const sample_request *request,
                           astra_error *error);
    void (*destroy)(device_texture *self);
};

typedef struct backend {
    void (*close)(device *self);
    astra_status (*synchronize)(device *self, astra_error *error);
    astra_status (*free_memory)(device *self, int64_t *bytes, astra_error *error);

    /* Zeroed, and aligned for any vector load. */
    astra_status (*allocate)(device *self, int64_t bytes, void **memory, astra_error *error);
    /* Aligned for any vector load, and not zeroed. */
    astra_status (*reserve)(device *self, int64_t bytes, void **memory, astra_error *error);
    void (*release)(device *self, void *memory);
    /* Takes memory once, for later allocations to come from while they fit and are freed in about
     * the reverse order. They then wait for no other context's work. May be NULL. */
    astra_status (*set_aside)(device *self, int64_t bytes, astra_error *error);
    /* Host memory that the device reads and writes at its full speed. It is not zeroed. */
    astra_status (*allocate_pinned)(device *self, int64_t bytes, void **memory, astra_error *error);
    void (*release_pinned)(device *self, void *memory);
    /* Refuses a caller's memory that the device cannot reach. NULL where it cannot tell. */
    astra_status (*check_memory)(device *self, const void *memory, astra_error *error);
    /* Queues. Either side may be host memory. */
    astra_status (*copy)(device *self, span to, span from, astra_error *error);
    /* A copy, whose columns are bytes, that bypasses the queue. It blocks, and unlike every other
     * call it may come from several threads at once. */
    astra_status (*transfer)(device *self, pitched to, pitched from, astra_shape bytes,
                             astra_error *error);
    /* Queues. Each line begins with its values as uint16, which become its floats. */
    astra_status (*widen)(device *self, span x, astra_error *error);

    astra_status (*process)(device *self, astra_op op, span x, span a, span b, float s,
                            astra_error *error);
    astra_status (*reduce)(device *self, const reduce_request *request, astra_error *error);
    /* `arguments` are the step's NAME_step, on the host. */
    astra_status (*run_step)(device *self, step_kind kind, const void *arguments, astra_shape over,
                             astra_error *error);
    /* Runs a summed step, and fills `sums`, on the host, with each slice's. Blocks. */
    astra_status (*sum_step)(device *self, summed_step_kind kind, const void *arguments,
                             astra_shape over, double *sums, astra_error *error);
    /* Fills `keys` as [row][column][rank] with each column's sort_key, in rising order. */
    astra_status (*sort_columns)(device *self, span x, uint64_t *keys, astra_error *error);
    astra_status (*sobel)(device *self, span in, span out, bool per_slice, astra_error *error);
    /* Fills `counts`, which are zeros on the host. Blocks. */
    astra_status (*histogram)(device *self, const histogram_request *request, int64_t *counts,
                              astra_error *error);

    astra_status (*slice_dft)(device *self, const slice_dft_request *request,
                              const astra_progress *progress, astra_error *error);
    /* The first stores the real views that the warps name, and the second fills the upright ones.
     */
    astra_status (*warp)(device *self, const warp_request *request, const span_store *store,
                         const astra_progress *progress, astra_error *error);
    astra_status (*warp_back)(device *self, const warp_request *request, span real,
                              const astra_progress *progress, astra_error *error);

    /* These set `made` as soon as there is something to destroy. A projector and a NUFFT borrow
     * their plans; a filter copies its own. A `lender`, if there is one, is the same kernel's
     * projector for all of the views, whose large buffers serve for these as well. */
    astra_status (*create_projector)(device *self, const projection_plan *plan,
                                     const kernel_task *task, const projector *lender,
                                     projector **made, astra_error *error);
    astra_status (*create_filter)(device *self, int64_t length, row_filter **made,
                                  astra_error *error);
    astra_status (*create_texture)(device *self, const texture_plan *plan, bool in_place,
                                   device_texture **made, astra_error *error);
    astra_status (*create_transform)(device *self, astra_shape images, image_transform **made,
                                     astra_error *error);
    astra_status (*create_nufft)(device *self, const fourier_plan *plan,
                                 const astra_operator_options *options, const nufft *lender,
                                 nufft **made, astra_error *error);
} backend;

astra_status cpu_open(int threads, device **made, astra_error *error);
astra_status cuda_open(int index, void *stream, device **made, astra_error *error);
int cuda_count(void);

ASTRA_END_C
