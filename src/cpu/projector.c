/* Chooses an instruction set, and the projector for the plan's family. */
#include "cpu/projector.h"

#include <stdlib.h>

typedef struct instruction_set {
    gather_function *gather; /* NULL where this processor cannot run the kernel */
    const upright_kernels *upright;
} instruction_set;

static instruction_set instructions_for(astra_kernel kernel) {
#ifdef __x86_64__
    if (kernel == ASTRA_KERNEL_AVX512 && __builtin_cpu_supports("avx512f"))
        return (instruction_set){gather_avx512, &upright_avx512};
    if (kernel == ASTRA_KERNEL_AVX2 && __builtin_cpu_supports("avx2") &&
        __builtin_cpu_supports("fma"))
        return (instruction_set){gather_avx2, &upright_avx2};
#endif
    return (instruction_set){kernel == ASTRA_KERNEL_PORTABLE ? gather_portable : NULL,
                             &upright_portable};
}

static astra_kernel choose_kernel(const astra_operator_options *options) {
    if (options->kernel != ASTRA_KERNEL_AUTO)
        return options->kernel;
    if (options->total_slices > MIN_LANES && instructions_for(ASTRA_KERNEL_AVX512).gather)
        return ASTRA_KERNEL_AVX512;
    return instructions_for(ASTRA_KERNEL_AVX2).gather ? ASTRA_KERNEL_AVX2 : ASTRA_KERNEL_PORTABLE;
}

static void projector_destroy(projector *base) {
    cpu_projector *self = (cpu_projector *)base;
    if (!self->borrows) {
        free(self->staging);
        free(self->sums);
    }
    free(self);
}

astra_status cpu_create_projector(device *cpu, const projection_plan *plan,
                                  const astra_operator_options *options, const projector *lender,
                                  projector **made, astra_error *error) {
    const astra_kernel kernel = choose_kernel(options);
    const instruction_set code = instructions_for(kernel);
    if (!code.gather)
        return FAIL(error, ASTRA_UNSUPPORTED, "this CPU cannot run the %s kernel",
                    astra_kernel_name(kernel));
    cpu_projector *self = NULL;
    ALLOCATE(self, 1, error);
    *self = (cpu_projector){.base = {.kernel = kernel, .destroy = projector_destroy},
                            .plan = plan,
                            .gather = code.gather,
                            .upright = code.upright,
                            .threads = cpu_threads(cpu)};
    if (lender) {
        self->staging = ((const cpu_projector *)lender)->staging;
        self->sums = ((const cpu_projector *)lender)->sums;
        self->borrows = true;
    }
    *made = &self->base;
    if (plan_is_stack(plan))
        return stack_projector_init(self, error);
    return plan->family == FAMILY_UPRIGHT ? upright_projector_init(self, error)
                                          : general_projector_init(self, error);
}
