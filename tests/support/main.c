/* astra_c_tests TARGET runs the tests of one device or one kernel. Where that cannot run it says so
 * and exits with 77, unless ASTRA_C_REQUIRE_GPU is set and it is on a GPU. */
#include "support.h"

#include <stdio.h>
#include <stdlib.h>

enum { EXIT_SKIPPED = 77 };

static const test_target TARGETS[] = {
    {"cpu", ASTRA_DEVICE_CPU, ASTRA_KERNEL_AUTO},
    {"portable", ASTRA_DEVICE_CPU, ASTRA_KERNEL_PORTABLE, 1e-4, 1e-5},
    {"avx2", ASTRA_DEVICE_CPU, ASTRA_KERNEL_AVX2, 1e-4, 1e-5},
    {"avx512", ASTRA_DEVICE_CPU, ASTRA_KERNEL_AVX512, 1e-4, 1e-5},
    {"cuda", ASTRA_DEVICE_CUDA, ASTRA_KERNEL_AUTO},
    {"fp32", ASTRA_DEVICE_CUDA, ASTRA_KERNEL_FP32, 1e-4, 1e-5},
    {"tensor", ASTRA_DEVICE_CUDA, ASTRA_KERNEL_TENSOR, 1e-3, 1e-3},
    {"texture", ASTRA_DEVICE_CUDA, ASTRA_KERNEL_TEXTURE, 5e-3, 1e-3},
    {"fp16", ASTRA_DEVICE_CUDA, ASTRA_KERNEL_FP16, 1e-3, 1e-3},
};

static astra_status try_target(void) {
    const double angle = 0;
    astra_context *probe = NULL;
    astra_geometry *geometry = NULL;
    astra_operator *op = NULL;
    astra_status status =
        astra_context_create(&(astra_context_options){.device = target->device}, &probe, &error);
    const astra_beam beam = target->kernel == ASTRA_KERNEL_FP16 ? ASTRA_BEAM_CONE : ASTRA_BEAM_FAN;
    if (status == ASTRA_OK)
        status = astra_geometry_create_orbit(&(astra_orbit){1, &angle, 1, 1, 1, 0, beam, 10},
                                             &geometry, &error);
    if (status == ASTRA_OK)
        status =
            astra_operator_create(probe, geometry, NULL,
                                  &(astra_operator_options){.kernel = target->kernel}, &op, &error);
    astra_operator_destroy(op);
    astra_geometry_destroy(geometry);
    astra_context_destroy(probe);
    return status;
}

int main(int argc, char **argv) {
    for (int i = 0; argc == 2 && i < COUNT_OF(TARGETS); ++i)
        if (strcmp(argv[1], TARGETS[i].name) == 0)
            target = &TARGETS[i];
    if (!target) {
        printf("usage: %s cpu|portable|avx2|avx512|cuda|fp32|tensor|texture|fp16\n", argv[0]);
        return EXIT_FAILURE;
    }
    const bool on_gpu = target->device == ASTRA_DEVICE_CUDA;
    const astra_status status = try_target();
    if (status != ASTRA_OK) {
        const bool skip = (status == ASTRA_NO_DEVICE || status == ASTRA_UNSUPPORTED) &&
                          !(on_gpu && getenv("ASTRA_C_REQUIRE_GPU"));
        printf("%s the %s tests: %s\n", skip ? "Skipped" : "Cannot run", target->name,
               error.message);
        return skip ? EXIT_SKIPPED : EXIT_FAILURE;
    }

    Suite *suite = suite_create(target->name);
    add_tests(suite);
    SRunner *runner = srunner_create(suite);
    /* CUDA has started in this process, and does not survive a fork. */
    if (on_gpu)
        srunner_set_fork_status(runner, CK_NOFORK);
    srunner_run_all(runner, CK_ENV);
    const bool passed = srunner_ntests_failed(runner) == 0 && srunner_ntests_run(runner) > 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
