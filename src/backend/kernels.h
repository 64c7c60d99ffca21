/* The table of projection kernels. It is plain C, so a dry run needs no GPU, and both devices
 * choose their kernel from it, so a plan is made for the kernel that runs. */
#pragma once

#include "backend/fourier.h"
#include "backend/padded.h"
#include "backend/stack_layout.h"
#include "geometry/rays/plan.h"
#include "geometry/rays/warp.h"

ASTRA_BEGIN_C

/* A volume may be in textures for three kinds of plane, which a GPU pads by up to half. */
#define TEXTURE_COPIES 4.5

/* All that the choice of a kernel depends on. */
typedef struct kernel_task {
    astra_device device;
    int capability; /* a GPU's, as 10 * major + minor */
    astra_operator_options options;
    plan_family family;
    projector_model model;
    double farthest; /* as in projection_plan, like the next three */
    double lean;
    bool is_separable, has_pixel_voxels;
    fourier_terms whole; /* the shapes of the whole job */
    warp_terms warp;     /* zeros, unless kernel_task_add_warp has found them */
    /* What a solver will ask of it, if one is known. */
    int64_t subsets;
    bool needs_positive_weights;
    int threads; /* a CPU's, which only its memory depends on */
} kernel_task;

/* The time of a direct kernel's pass over subsets, in plain iterations. Each adds passes over the
 * volume. */
static inline double subsets_cost(int64_t subsets, int64_t views) {
    return subsets > 1 ? 1.05 + 40 * (double)subsets / (double)views : 1;
}

bool cpu_has_avx2(void);

/* Wider vectors round the sums otherwise, and ranks on two kinds of CPU must agree. */
static inline astra_operator_options same_on_every_cpu(void) {
    astra_operator_options options = {ASTRA_PRECISION_MIXED};
    options.kernel = cpu_has_avx2() ? ASTRA_KERNEL_AVX2 : ASTRA_KERNEL_PORTABLE;
    options.projector = ASTRA_PROJECTOR_DIRECT;
    return options;
}

/* Whether a CPU's direct kernel takes the slices of a stack one by one, rather than in groups. */
bool is_thin_on_cpu(const kernel_task *task);

typedef struct kernel_speed {
    int64_t group; /* a thinner slab takes as long as one of this many slices */
    double gups;   /* 1e9 voxels times views a second, on one core or on an H100 */
} kernel_speed;

typedef struct kernel_info {
    astra_kernel kernel;
    astra_device device; /* AUTO for both */
    const char *name;
    /* Why it cannot do the task, or NULL if it can. */
    const char *(*objection)(const kernel_task *task);
    /* Whether it is the best of those from its row on. NULL for always. */
    bool (*is_preferred)(const kernel_task *task);
    /* The layout of its copy of a stack with this many slices. NULL if it makes none. */
    stack_layout (*layout)(const kernel_task *task, int64_t slices);
    bool reads_textures;
    kernel_speed (*speed)(const kernel_task *task, int64_t slices);
} kernel_info;

/* Parts of the Fourier kernel's row. */
const char *fourier_objection(const kernel_task *task);
bool fourier_pays(const kernel_task *task);
kernel_speed fourier_speed(const kernel_task *task, int64_t slices);

/* In the order in which they are tried; NULL after the last. */
const kernel_info *kernel_at(int index);

kernel_task kernel_task_of(astra_device device, int capability, const projection_plan *plan,
                           const astra_operator_options *options);
/* For the plan's geometry, before any supersampling, and its grid. */
void kernel_task_add_warp(kernel_task *task, const astra_geometry *geometry,
                          const astra_grid *grid);
/* The one that the options name, or else the best. */
const kernel_info *kernel_choose(const kernel_task *task);
/* kernel_choose, but it refuses a kernel that cannot do the task. */
astra_status kernel_require(const kernel_task *task, astra_kernel *kernel, astra_error *error);

/* What kernel_choose takes, as an option that leaves no choice. */
astra_projector projector_choose(const kernel_task *task);

/* The same, for coupled slices that are projected in parts, as the Fourier kernel cannot be. */
astra_projector projector_choose_for_parts(const kernel_task *task);

/* Whether some of a kernel's weights are below zero. */
static inline bool kernel_ripples(astra_kernel kernel) {
    return kernel == ASTRA_KERNEL_FOURIER || kernel == ASTRA_KERNEL_WARP;
}

/* At most what the chosen kernel allocates, beside the plan's tables. */
double kernel_bytes(const kernel_task *task, astra_shape volume, astra_shape sinogram);

ASTRA_END_C
