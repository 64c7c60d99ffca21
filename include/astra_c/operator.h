/* The projector A, from a volume to a sinogram of line integrals, and its exact adjoint.
 *
 * The direct kernels follow Joseph's model: a ray steps from one plane of voxels to the next, along
 * the axis that it runs closest to, and interpolates linearly within each. The Fourier kernel, for
 * parallel beams, gives the same views without the frequencies that the pixels cannot hold. Its
 * weights ripple a little below zero. Results repeat bit for bit.
 *
 * In a "stack" each detector row sees one slice alone: a fan, or a level parallel beam whose
 * grid has the default z. Every other geometry couples its slices. */
#ifndef ASTRA_C_OPERATOR_H
#define ASTRA_C_OPERATOR_H

#include <astra_c/geometry.h>

ASTRA_BEGIN_C

typedef struct astra_operator astra_operator;

typedef enum astra_precision {
    ASTRA_PRECISION_MIXED = 0, /* allows the tensor, texture, fp16, Fourier and warp kernels */
    ASTRA_PRECISION_FP32
} astra_precision;

typedef enum astra_projector {
    ASTRA_PROJECTOR_AUTO = 0, /* the faster; in a stack, whatever the number of slices */
    ASTRA_PROJECTOR_DIRECT,
    /* These two give ASTRA_UNSUPPORTED where they cannot run. */
    ASTRA_PROJECTOR_FOURIER,
    ASTRA_PROJECTOR_WARP
} astra_projector;

/* The comments bound each kernel's relative error on white noise. */
typedef enum astra_kernel {
    ASTRA_KERNEL_AUTO = 0,
    ASTRA_KERNEL_PORTABLE, /* CPU, 1e-4 */
    ASTRA_KERNEL_AVX2,     /* CPU, 1e-4 */
    ASTRA_KERNEL_AVX512,   /* CPU, 1e-4 */
    ASTRA_KERNEL_FP32,     /* CUDA, 1e-4 */
    ASTRA_KERNEL_TENSOR,   /* CUDA from compute capability 8.0, stacks only, 1e-3 */
    ASTRA_KERNEL_TEXTURE,  /* CUDA, 5e-3 in a stack, and 1e-2 where it interpolates two ways */
    ASTRA_KERNEL_FP16,     /* CUDA, coupled slices with an upright detector only, 1e-3 */
    ASTRA_KERNEL_FOURIER,  /* any device, 3e-3 from its own model; 1e-4 in ASTRA_PRECISION_FP32 */
    ASTRA_KERNEL_WARP      /* any device, coupled slices only, 1e-3 from its own model */
} astra_kernel;

/* All zero is the default. */
typedef struct astra_operator_options {
    astra_precision precision;
    astra_kernel kernel; /* beats `precision`; ASTRA_UNSUPPORTED where it cannot run */
    /* For work done in slabs: the slices of the whole job. AUTO then chooses from this count, and
     * a slice's values do not depend on the size of its slab. */
    int64_t total_slices;
    /* Makes a pixel the mean of this many rays across, and as many down unless in a stack. Use it
     * where voxels are smaller than pixels. The operator keeps a sinogram for each ray. */
    int supersampling;
    int padding; /* never read */
    /* With FOURIER, a `kernel` of the CPU's only names the instruction set. */
    astra_projector projector;
    int64_t reserved[7];
} astra_operator_options;

/* Arithmetic fused into a projection's last write:
 *
 *     out = clamp(addend + scale * weight * projection, min, max)
 *
 * `weight` and `addend` may be NULL, may be `out`, and repeat as in process.h. */
typedef struct astra_store {
    float scale, min, max;
    const astra_array *weight, *addend;
    int64_t reserved[4];
} astra_store;

/* out = projection: the start for other stores. */
ASTRA_API astra_store astra_store_defaults(void);

/* Checks, chooses the kernel and allocates its buffers. `grid` and `options` may be NULL for their
 * defaults. The operator keeps no pointer to `geometry`. */
ASTRA_API astra_status astra_operator_create(astra_context *context, const astra_geometry *geometry,
                                             const astra_grid *grid,
                                             const astra_operator_options *options,
                                             astra_operator **op, astra_error *error);

/* The devices that share a tiled operator's work. A GPU may be listed more than once. */
typedef struct astra_tiling {
    const astra_context_options *devices;
    int count;
    int64_t bytes; /* the most that it takes on a GPU, for each time that the GPU is listed */
    int64_t reserved[4];
} astra_tiling;

/* An operator for coupled slices that do not fit on a GPU, or that several GPUs should share. Its
 * arrays belong to `host`, a CPU context, and any solver can use it. Its calls block. Its kernels
 * are direct. The last bits of its results depend on `bytes`, but not on how many devices there
 * are. */
ASTRA_API astra_status astra_operator_create_tiled(astra_context *host,
                                                   const astra_geometry *geometry,
                                                   const astra_grid *grid,
                                                   const astra_operator_options *options,
                                                   const astra_tiling *tiling, astra_operator **op,
                                                   astra_error *error);

/* One direction of a caller's operator, which fills all of `out`. The sinogram holds the `views`
 * that are listed, on the host, in that order; or all views for NULL. On a GPU, work may be left
 * queued on the context's stream. Any status but ASTRA_OK ends the outer call with it, and with
 * the message in `error`, which is never NULL. */
typedef astra_status astra_project_function(void *user, const astra_array *in, astra_array *out,
                                            const int64_t *views, const astra_progress *progress,
                                            astra_error *error);

/* A linear map and its exact adjoint. All solvers but CGLS need its entries to be 0 or more. */
typedef struct astra_custom {
    astra_project_function *forward, *adjoint;
    void *user;
    /* Every slice has the same matrix and a row of its own, and the functions take fewer slices. */
    bool is_stack;
    bool takes_subsets; /* without it `views` is always NULL, and solvers take one subset */
    int64_t reserved[8];
} astra_custom;

/* An operator that calls the caller's functions, for any solver. The geometry and the grid give the
 * arrays' shapes, the order of subsets and the scale of the priors, so they need only be close. It
 * keeps a spare volume and a spare sinogram, from when a store first needs one. */
ASTRA_API astra_status astra_operator_create_custom(astra_context *context,
                                                    const astra_geometry *geometry,
                                                    const astra_grid *grid,
                                                    const astra_custom *custom, astra_operator **op,
                                                    astra_error *error);

ASTRA_API void astra_operator_destroy(astra_operator *op);

ASTRA_API astra_shape astra_operator_shape(const astra_operator *op, astra_array_kind kind);
ASTRA_API astra_kernel astra_operator_kernel(const astra_operator *op); /* AUTO for a caller's */
ASTRA_API bool astra_operator_is_stack(const astra_operator *op);

/* "avx2", "tensor" and so on; NULL for a value that names no kernel. */
ASTRA_API const char *astra_kernel_name(astra_kernel kernel);

/* Both queue, and with a `progress` they keep the queue short enough to cancel. In a stack, the two
 * arrays may have fewer slices than the detector has rows, and a value that is not finite spoils no
 * other slice. `store` and `progress` may be NULL. A cancel leaves the output partly written. */
ASTRA_API astra_status astra_operator_forward(astra_operator *op, const astra_array *volume,
                                              astra_array *sinogram, const astra_store *store,
                                              const astra_progress *progress, astra_error *error);
ASTRA_API astra_status astra_operator_adjoint(astra_operator *op, const astra_array *sinogram,
                                              astra_array *volume, const astra_store *store,
                                              const astra_progress *progress, astra_error *error);

/* Rounds a volume, in place, to the values that the forward kernel reads. A solver that keeps
 * b - A x by recurrence stays true if it steps along the rounded direction. Queues. */
ASTRA_API astra_status astra_operator_round(astra_operator *op, astra_array *volume,
                                            astra_error *error);

ASTRA_END_C
#endif
