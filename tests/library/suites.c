/* Which tests astra_c_tests runs for each target. */
#include "support.h"

void add_tests(Suite *suite) {
    if (target->kernel != ASTRA_KERNEL_AUTO && target->kernel != ASTRA_KERNEL_FP16) {
        add_projector_tests(suite);
        add_fbp_tests(suite);
        add_solver_tests(suite);
    }
    if (target->kernel != ASTRA_KERNEL_AUTO) {
        add_geometry_tests(suite);
        add_fdk_tests(suite);
        add_tiled_tests(suite);
        add_subset_tests(suite);
    } else {
        add_array_tests(suite);
        add_process_tests(suite);
        add_reduce_tests(suite);
        add_lbfgs_tests(suite);
        add_texture_tests(suite);
        add_correct_tests(suite);
        add_ring_tests(suite);
        add_center_tests(suite);
        add_filter_tests(suite);
        add_label_tests(suite);
        add_fourier_tests(suite);
        add_warp_tests(suite);
        add_embedding_tests(suite);
        add_custom_tests(suite);
        add_live_tests(suite);
        add_scan_tests(suite);
        add_thread_tests(suite);
    }
#ifdef WITH_CUDA
    if (target->device == ASTRA_DEVICE_CUDA && target->kernel == ASTRA_KERNEL_AUTO)
        add_cuda_caller_tests(suite);
#endif
    add_large_tests(suite);
}
