#include "backend/kernels.h"

static const char *no_objection(const kernel_task *task) {
    return NULL;
}

static bool is_mixed(const kernel_task *task) {
    return task->options.precision == ASTRA_PRECISION_MIXED;
}

/* Backprojection by interpolation, as in FBP, is faster than a matched pair. */
static kernel_speed speed_of(const kernel_task *task, int64_t group, double matched,
                             double interpolating) {
    return (kernel_speed){group, task->model == MODEL_JOSEPH ? matched : interpolating};
}

#ifdef __x86_64__
#define CPU_HAS(feature) __builtin_cpu_supports(feature)
#else
#define CPU_HAS(feature) false
#endif

static const char *avx512_objection(const kernel_task *task) {
    return CPU_HAS("avx512f") ? NULL : "this CPU cannot run it";
}

bool cpu_has_avx2(void) {
    return CPU_HAS("avx2") && CPU_HAS("fma");
}

static const char *avx2_objection(const kernel_task *task) {
    return cpu_has_avx2() ? NULL : "this CPU cannot run it";
}

/* Other voxels than the pixel's take more taps, or windows that no vector holds. */
bool is_thin_on_cpu(const kernel_task *task) {
    return family_is_stack(task->family) &&
           task->options.total_slices <= (task->has_pixel_voxels ? 4 : 1);
}

static bool fills_avx512(const kernel_task *task) {
    return task->options.total_slices > NARROWEST_CPU_GROUP || is_thin_on_cpu(task);
}

static stack_layout avx512_layout(const kernel_task *task, int64_t slices) {
    return cpu_stack_layout(ASTRA_KERNEL_AVX512, slices, is_thin_on_cpu(task));
}

static stack_layout narrow_layout(const kernel_task *task, int64_t slices) {
    return cpu_stack_layout(ASTRA_KERNEL_AVX2, slices, is_thin_on_cpu(task));
}

static kernel_speed cpu_speed(const kernel_task *task, int64_t slices) {
    return is_thin_on_cpu(task)             ? speed_of(task, 1, 1.5, 3)
           : task->family == FAMILY_GENERAL ? speed_of(task, NARROWEST_CPU_GROUP, 0.04, 0.13)
           : task->family == FAMILY_UPRIGHT ? speed_of(task, NARROWEST_CPU_GROUP, 1, 1.5)
                                            : speed_of(task, NARROWEST_CPU_GROUP, 4.5, 7);
}

static const char *fp16_objection(const kernel_task *task) {
    return task->family == FAMILY_UPRIGHT
               ? NULL
               : "it needs coupled slices, upright detector columns and level rows";
}

static kernel_speed fp16_speed(const kernel_task *task, int64_t slices) {
    return speed_of(task, 64, 850, 1950);
}

static const char *tensor_objection(const kernel_task *task) {
    return !family_is_stack(task->family) ? "it needs a stack, and this geometry couples its slices"
           : task->capability < 80        ? "it needs compute capability 8.0"
                                          : NULL;
}

static bool tensors_pay(const kernel_task *task) {
    return is_mixed(task) && task->options.total_slices >= FEWEST_TENSOR_SLICES;
}

static stack_layout tensor_layout(const kernel_task *task, int64_t slices) {
    return TENSOR_LAYOUT;
}

static kernel_speed tensor_speed(const kernel_task *task, int64_t slices) {
    return speed_of(task, STACK_GROUP, 5500, 10000);
}

/* A texture's coordinates are floats. Farther out, their rounding outweighs that of its weights. */
static const char *texture_objection(const kernel_task *task) {
    return task->farthest > 32768 ? "the slices are too wide for float coordinates" : NULL;
}

/* Plain loads beat a texture in a parallel stack on an H100, and so on the GPUs most like it. A
 * fan's time goes into its weights, which a texture only adds to. */
static bool textures_pay(const kernel_task *task) {
    return is_mixed(task) && task->family != FAMILY_FAN_STACK &&
           (task->family != FAMILY_PARALLEL_STACK || task->capability < 80);
}

static stack_layout texture_layout(const kernel_task *task, int64_t slices) {
    return TEXTURE_LAYOUT;
}

static kernel_speed texture_speed(const kernel_task *task, int64_t slices) {
    return family_is_stack(task->family) ? speed_of(task, 1, 750, 1100)
                                         : speed_of(task, 64, 150, 750);
}

static stack_layout fp32_layout(const kernel_task *task, int64_t slices) {
    return slices >= FEWEST_GROUPED_FP32_SLICES ? GROUPED_FP32_LAYOUT : THIN_FP32_LAYOUT;
}

static kernel_speed fp32_speed(const kernel_task *task, int64_t slices) {
    return task->family == FAMILY_UPRIGHT ? speed_of(task, 64, 680, 1850)
           : family_is_stack(task->family) && fp32_layout(task, slices).lanes > 1
               ? speed_of(task, STACK_GROUP, 1800, 3500)
               : texture_speed(task, slices);
}

/* The task of the operator that a warp's upright views have. */
static kernel_task upright_task(const kernel_task *task) {
    kernel_task upright = *task;
    upright.family = FAMILY_UPRIGHT;
    upright.options = (astra_operator_options){.precision = task->options.precision,
                                               .projector = ASTRA_PROJECTOR_DIRECT,
                                               .total_slices = task->options.total_slices};
    return upright;
}

static const char *warp_objection(const kernel_task *task) {
    return family_is_stack(task->family) ? "it needs a beam that couples the slices"
           : task->model != MODEL_JOSEPH ? "it is for solvers, and not for FBP"
                                         : task->warp.objection;
}

/* A small problem keeps Joseph's model, which costs it little. So does one whose pixels are so
 * coarse that its upright views would outgrow the volume, or whose volume is too thin for its
 * shadow to be resampled. */
static bool warp_pays(const kernel_task *task) {
    static const double LEAST_UPDATES = 0x1p25, MOST_GROWTH = 4;
    enum { THINNEST = 8 };
    const astra_shape volume = task->whole.volume, rays = task->whole.sinogram;
    double upright = 0;
    for (int axis = 0; axis < WARP_AXES; ++axis)
        upright += shape_values(task->warp.upright[axis]);
    return task->family == FAMILY_GENERAL && !task->options.projector && is_mixed(task) &&
           !task->needs_positive_weights &&
           min64(volume.slices, min64(volume.lines, volume.columns)) >= THINNEST &&
           shape_values(volume) * (double)rays.lines >= LEAST_UPDATES && upright > 0 &&
           upright <= MOST_GROWTH * fmax(shape_values(rays), shape_values(volume));
}

static kernel_speed warp_speed(const kernel_task *task, int64_t slices) {
    const kernel_task upright = upright_task(task);
    kernel_speed speed = kernel_choose(&upright)->speed(&upright, slices);
    speed.gups *= 0.8;
    return speed;
}

// clang-format off
static const kernel_info KERNELS[] = {
    {ASTRA_KERNEL_FOURIER,  ASTRA_DEVICE_AUTO, "fourier",  fourier_objection, fourier_pays, NULL,           false, fourier_speed},
    {ASTRA_KERNEL_WARP,     ASTRA_DEVICE_AUTO, "warp",     warp_objection,    warp_pays,    NULL,           false, warp_speed},
    {ASTRA_KERNEL_AVX512,   ASTRA_DEVICE_CPU,  "avx512",   avx512_objection,  fills_avx512, avx512_layout,  false, cpu_speed},
    {ASTRA_KERNEL_AVX2,     ASTRA_DEVICE_CPU,  "avx2",     avx2_objection,    NULL,         narrow_layout,  false, cpu_speed},
    {ASTRA_KERNEL_PORTABLE, ASTRA_DEVICE_CPU,  "portable", no_objection,      NULL,         narrow_layout,  false, cpu_speed},
    {ASTRA_KERNEL_FP16,     ASTRA_DEVICE_CUDA, "fp16",     fp16_objection,    is_mixed,     NULL,           false, fp16_speed},
    {ASTRA_KERNEL_TENSOR,   ASTRA_DEVICE_CUDA, "tensor",   tensor_objection,  tensors_pay,  tensor_layout,  false, tensor_speed},
    {ASTRA_KERNEL_TEXTURE,  ASTRA_DEVICE_CUDA, "texture",  texture_objection, textures_pay, texture_layout, true,  texture_speed},
    {ASTRA_KERNEL_FP32,     ASTRA_DEVICE_CUDA, "fp32",     no_objection,      NULL,         fp32_layout,    false, fp32_speed},
};
// clang-format on

const kernel_info *kernel_at(int index) {
    return index < COUNT_OF(KERNELS) ? &KERNELS[index] : NULL;
}

const char *astra_kernel_name(astra_kernel kernel) {
    for (const kernel_info *row = KERNELS; row < KERNELS + COUNT_OF(KERNELS); ++row)
        if (row->kernel == kernel)
            return row->name;
    return kernel == ASTRA_KERNEL_AUTO ? "auto" : NULL;
}

kernel_task kernel_task_of(astra_device device, int capability, const projection_plan *plan,
                           const astra_operator_options *options) {
    const fourier_terms whole = {plan->volume, plan->sinogram, plan->shadow, plan_is_stack(plan),
                                 options->precision == ASTRA_PRECISION_FP32};
    return (kernel_task){
        device,         capability, *options,           plan->family,           plan->model,
        plan->farthest, plan->lean, plan->is_separable, plan->has_pixel_voxels, whole};
}

void kernel_task_add_warp(kernel_task *task, const astra_geometry *geometry,
                          const astra_grid *grid) {
    const bool is_named = task->options.projector == ASTRA_PROJECTOR_WARP ||
                          task->options.kernel == ASTRA_KERNEL_WARP;
    if (!warp_objection(task) &&
        (is_named || (task->family == FAMILY_GENERAL && !task->options.projector)))
        task->warp = warp_terms_of(geometry, grid);
}

static bool runs_on(const kernel_info *row, astra_device device) {
    return row->device == device || row->device == ASTRA_DEVICE_AUTO;
}

static bool is_choice(const kernel_info *row, const kernel_task *task) {
    const astra_kernel named =
        task->options.projector == ASTRA_PROJECTOR_FOURIER ? ASTRA_KERNEL_FOURIER
        : task->options.projector == ASTRA_PROJECTOR_WARP  ? ASTRA_KERNEL_WARP
                                                           : task->options.kernel;
    return named ? row->kernel == named
                 : runs_on(row, task->device) && !row->objection(task) &&
                       (!row->is_preferred || row->is_preferred(task));
}

/* Each device's last row takes any task. */
const kernel_info *kernel_choose(const kernel_task *task) {
    const kernel_info *row = KERNELS;
    while (row + 1 < KERNELS + COUNT_OF(KERNELS) && !is_choice(row, task))
        ++row;
    return row;
}

astra_status kernel_require(const kernel_task *task, astra_kernel *kernel, astra_error *error) {
    const kernel_info *row = kernel_choose(task);
    const char *why = runs_on(row, task->device)        ? row->objection(task)
                      : row->device == ASTRA_DEVICE_CPU ? "it runs on the CPU"
                                                        : "it runs on a GPU, and this is the CPU";
    *kernel = row->kernel;
    return why ? FAIL(error, ASTRA_UNSUPPORTED, "cannot use the %s kernel: %s", row->name, why)
               : ASTRA_OK;
}

astra_projector projector_choose(const kernel_task *task) {
    const astra_kernel kernel = kernel_choose(task)->kernel;
    return kernel == ASTRA_KERNEL_FOURIER ? ASTRA_PROJECTOR_FOURIER
           : kernel == ASTRA_KERNEL_WARP  ? ASTRA_PROJECTOR_WARP
                                          : ASTRA_PROJECTOR_DIRECT;
}

astra_projector projector_choose_for_parts(const kernel_task *task) {
    kernel_task in_parts = *task;
    in_parts.is_separable = false;
    return projector_choose(&in_parts);
}

/* A detector that is wider than the job's, as FBP's and a sweep's are, may be so at either end. */
static double fourier_slab_bytes(const kernel_task *task, astra_shape volume,
                                 astra_shape sinogram) {
    fourier_terms slab = task->whole;
    slab.shadow.columns += max64(sinogram.columns - slab.sinogram.columns, 0);
    if (sinogram.slices != slab.sinogram.slices) { /* a band may lie at either end of the shadow */
        slab.shadow.first_row = 0;
        slab.shadow.rows += FOURIER_REACH;
    }
    slab.volume = volume;
    slab.sinogram = sinogram;
    return task->device == ASTRA_DEVICE_CUDA ? fourier_gpu_bytes(&slab, task->options.total_slices)
                                             : fourier_cpu_bytes(&slab, task->threads);
}

static double staged_bytes(const kernel_info *row, const kernel_task *task, astra_shape input) {
    const bool on_gpu = row->device == ASTRA_DEVICE_CUDA;
    if (!family_is_stack(task->family))
        return padded_most_bytes(on_gpu ? GPU_LINE_GAP : CPU_LINE_GAP, input, on_gpu);
    const stack_layout layout = row->layout(task, input.slices);
    const int64_t groups = on_gpu ? ceil_div(input.slices, layout.lanes) : 1;
    return (double)groups * (double)stack_group_words(layout, input.lines, input.columns) * 4;
}

/* The two directions take turns with one copy. A stack's textures lie over that copy. */
static double direct_bytes(const kernel_task *task, astra_shape volume, astra_shape sinogram) {
    const kernel_info *row = kernel_choose(task);
    const bool is_stack = family_is_stack(task->family);
    const double textures = row->reads_textures && !is_stack ? TEXTURE_COPIES : 0,
                 rays = staged_bytes(row, task, sinogram);
    if (task->model == MODEL_INTERPOLATING)
        return rays * (1 + textures / PLANE_KINDS);
    const astra_shape transposed = {volume.slices, volume.columns, volume.lines};
    const double voxels =
        fmax(staged_bytes(row, task, volume), is_stack * staged_bytes(row, task, transposed));
    return textures * voxels + fmax(voxels, rays);
}

/* The groups of views take turns with one upright sinogram, but each has its own copy. */
static double warp_bytes(const kernel_task *task, astra_shape volume, astra_shape sinogram) {
    const kernel_task upright = upright_task(task);
    const astra_shape most = warp_part_shape(&task->warp, sinogram);
    double copies = 0, largest = 0;
    for (int axis = 0; axis < WARP_AXES; ++axis) {
        astra_shape own = task->warp.upright[axis];
        own = (astra_shape){min64(own.slices, most.slices), min64(own.lines, most.lines),
                            own.columns};
        if (own.lines > 0)
            copies += direct_bytes(&upright, shape_along(volume, axis), own);
        own.columns = round_up(own.columns, INT64_C(2) * PADDED_ALIGNMENT);
        largest = fmax(largest, shape_values(own) * sizeof(float));
    }
    return copies + largest;
}

double kernel_bytes(const kernel_task *task, astra_shape volume, astra_shape sinogram) {
    const astra_kernel kernel = kernel_choose(task)->kernel;
    return kernel == ASTRA_KERNEL_FOURIER ? fourier_slab_bytes(task, volume, sinogram)
           : kernel == ASTRA_KERNEL_WARP  ? warp_bytes(task, volume, sinogram)
                                          : direct_bytes(task, volume, sinogram);
}
