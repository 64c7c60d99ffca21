/* Chooses an instruction set, and the projector for the plan's family. */
#include "cpu/projectors/projector.h"

#include "base/threads.h"

#include <stdlib.h>

typedef struct instruction_set {
    gather_function *gather, *gather_thin;
    const upright_kernels *upright;
} instruction_set;

static instruction_set instructions_for(astra_kernel kernel) {
#ifdef __x86_64__
    if (kernel == ASTRA_KERNEL_AVX512)
        return (instruction_set){gather_avx512, gather_thin_avx512, &upright_avx512};
    if (kernel == ASTRA_KERNEL_AVX2)
        return (instruction_set){gather_avx2, gather_thin_avx2, &upright_avx2};
#endif
    return (instruction_set){gather_portable, gather_thin_portable, &upright_portable};
}

typedef struct infallible_job {
    cpu_task *task;
    const void *job;
} infallible_job;

static astra_status run_task(const void *user, int64_t index, int thread, astra_error *error) {
    const infallible_job *work = user;
    work->task(work->job, index, thread);
    return ASTRA_OK;
}

astra_status cpu_run_tasks(int threads, int64_t count, cpu_task *task, const void *job,
                           const astra_progress *progress, astra_error *error) {
    return tasks_run(threads, count, run_task, &(infallible_job){task, job}, progress, error);
}

static void projector_destroy(projector *base) {
    cpu_projector *self = (cpu_projector *)base;
    if (!self->borrows) {
        free(self->staging);
        free(self->sums);
    }
    free(self);
}

astra_status cpu_create_projector(device *cpu, const projection_plan *plan, const kernel_task *task,
                                  const projector *lender, projector **made, astra_error *error) {
    const astra_kernel kernel = kernel_choose(task)->kernel;
    const instruction_set code = instructions_for(kernel);

    cpu_projector *self = NULL;
    ALLOCATE(self, 1, error);
    *self = (cpu_projector){.base = {.kernel = kernel, .destroy = projector_destroy},
                            .plan = plan,
                            .is_thin = is_thin_on_cpu(task),
                            .gather = is_thin_on_cpu(task) ? code.gather_thin : code.gather,
                            .upright = code.upright,
                            .threads = cpu->threads};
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
