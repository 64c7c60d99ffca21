/* What each row of the table of kernels says of itself. tests/library has their accuracy. */
#include "internal.h"

static const int64_t THICKNESSES[] = {1, 9, 70};

START_TEST(any_task_gets_a_kernel_of_its_device_that_can_do_it) {
    static const int CAPABILITIES[] = {0, 75, 80, 90}; /* the first is the CPU */
    for (int i = 0; i < COUNT_OF(CAPABILITIES) * FAMILIES * COUNT_OF(THICKNESSES) * 8; ++i) {
        const int capability = CAPABILITIES[i / 8 % 4];
        const kernel_task task = {capability ? ASTRA_DEVICE_CUDA : ASTRA_DEVICE_CPU,
                                  capability,
                                  {i & 1 ? ASTRA_PRECISION_FP32 : ASTRA_PRECISION_MIXED,
                                   .total_slices = THICKNESSES[i / 32 / FAMILIES]},
                                  (plan_family)(i / 32 % FAMILIES),
                                  i & 2 ? MODEL_JOSEPH : MODEL_INTERPOLATING,
                                  i & 4 ? 1e5 : 100};
        const kernel_info *row = kernel_choose(&task);
        const kernel_speed speed = row->speed(&task, task.options.total_slices);
        ck_assert(row->device == task.device && !row->objection(&task));
        ck_assert(speed.group >= 1 && speed.gups > 0);
        ck_assert(!capability || !(i & 1) || row->kernel == ASTRA_KERNEL_FP32);
    }
}

/* The Fourier and warp kernels have models of their own, which their two precisions share. */
static void check_on(const kernel_info *row, plan_family family, int64_t slices) {
    const astra_geometry *geometry = geometry_of(orbit_of_family(family, slices, 128, 12));
    astra_operator *usual = operator_for(geometry, NULL, 1), *op = NULL;
    const astra_shape volume = astra_operator_shape(usual, ASTRA_VOLUME),
                      rays = astra_operator_shape(usual, ASTRA_SINOGRAM);
    const float *x = noise(count_in(volume)), *y = noise(count_in(rays));
    kernel_task task = operator_task(usual);
    task.options.kernel = row->kernel;
    task.options.projector = ASTRA_PROJECTOR_AUTO;
    task.threads = context->threads;
    kernel_task_add_warp(&task, geometry, &usual->grid);

    peak_reset();
    const astra_status status =
        astra_operator_create(context, geometry, NULL, &task.options, &op, &error);
    if ((row->device && row->device != task.device) || row->objection(&task)) {
        FAILS(ASTRA_UNSUPPORTED, status, row->name);
        return;
    }
    OK(status);
    ck_assert_double_le(peak_bytes(), kernel_bytes(&task, volume, rays) + overhead_of(geometry));
    ck_assert_str_eq(astra_kernel_name(astra_operator_kernel(op)), row->name);

    if (kernel_ripples(row->kernel))
        usual = operator_with(geometry, NULL,
                              (astra_operator_options){ASTRA_PRECISION_FP32, row->kernel});
    const float *forward = forward_of(op, x), *back = adjoint_of(op, y);
    const double scale = sqrt(dot(forward, forward, count_in(rays)) * dot(y, y, count_in(rays)));
    ck_assert_double_eq_tol(dot(forward, y, count_in(rays)), dot(x, back, count_in(volume)),
                            1e-4 * scale);
    ck_assert_double_le(
        relative_error(forward, widened(forward_of(usual, x), count_in(rays)), count_in(rays)),
        1e-2);
    ck_assert(same_bits(forward, forward_of(op, x), count_in(rays) * (int64_t)sizeof(float)));
    astra_operator_destroy(op);
}

START_TEST(it_objects_or_else_projects_within_its_bytes) {
    for (plan_family family = 0; family < (int)FAMILIES; ++family)
        for (int i = 0; i < COUNT_OF(THICKNESSES); ++i)
            check_on(kernel_at(_i), family, THICKNESSES[i]);
}

void add_kernel_tests(Suite *suite) {
    int rows = 0;
    while (kernel_at(rows))
        ++rows;
    TCase *tests = add_case(suite, "kernels");
    tcase_add_test(tests, any_task_gets_a_kernel_of_its_device_that_can_do_it);
    tcase_add_loop_test(tests, it_objects_or_else_projects_within_its_bytes, 0, rows);
}
