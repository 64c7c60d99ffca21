/* The CPU's part of the Fourier projector: shares the stages of tasks.h among the threads. */
#include "base/progress.h"
#include "cpu/cpu.h"
#include "cpu/fourier/tasks.h"

#include <stdlib.h>

const fourier_tasks *fourier_tasks_for(astra_kernel kernel) {
#ifdef __x86_64__
    if (kernel != ASTRA_KERNEL_PORTABLE && cpu_has_avx2())
        return &fourier_avx2;
#endif
    return &fourier_portable;
}

typedef struct cpu_nufft {
    nufft base;
    const fourier_tasks *tasks;
    int threads;
    int64_t group;
    fft_plan along_x, along_y, along_view;
    nufft_job job; /* with no arrays yet */
    bool borrows;  /* the job's FFTs and buffers */
} cpu_nufft;

static astra_status project(nufft *base, bool forward, span in, int first_frequency,
                            const span_store *store, const astra_progress *progress,
                            astra_error *error) {
    const cpu_nufft *self = (const cpu_nufft *)base;
    nufft_job job = self->job;
    job.in = in;
    job.store = store;
    job.first_frequency = first_frequency;
    const nufft_layout layout = nufft_layout_of(&job.plan->terms, &job.plan->sizes);
    const int counts[] = {layout.lines / layout.lines_at_once, layout.strips,
                          layout.views / layout.lines_at_once};
    const int stages = COUNT_OF(counts);
    const int64_t planes = job.plan->terms.is_stack ? in.slices : in.slices / 2,
                  groups = ceil_div(planes, self->group);
    for (int64_t step = 0; step < groups * stages; ++step) {
        const int stage = (int)(step % stages);
        job.first = step / stages * self->group;
        job.count = min64(self->group, planes - job.first);
        TRY(cpu_run_tasks(self->threads, job.count * counts[forward ? stage : stages - 1 - stage],
                          (forward ? self->tasks->forward : self->tasks->back)[stage], &job,
                          PROGRESS_OF_STEP(progress, step, groups * stages), error));
    }
    return ASTRA_OK;
}

static void destroy(nufft *base) {
    cpu_nufft *self = (cpu_nufft *)base;
    if (!self->borrows) {
        fft_plan_release(&self->along_x);
        fft_plan_release(&self->along_y);
        fft_plan_release(&self->along_view);
        free(self->job.grid);
        free(self->job.samples);
        free(self->job.room.values);
    }
    free(self);
}

static astra_status allocate(cpu_nufft *self, astra_error *error) {
    nufft_job *job = &self->job;
    const fourier_sizes *sizes = &job->plan->sizes;
    const nufft_layout layout = nufft_layout_of(&job->plan->terms, sizes);
    TRY(fft_plan_init(&self->along_x, sizes->grid[0], error));
    TRY(fft_plan_init(&self->along_y, sizes->grid[1], error));
    TRY(fft_plan_init(&self->along_view, sizes->period, error));
    job->room.floats = layout.scratch_floats;
    ALLOCATE(job->grid, size_product(self->group, layout.grid_floats), error);
    ALLOCATE(job->samples, size_product(self->group, layout.sample_floats), error);
    ALLOCATE(job->room.values, self->threads * job->room.floats, error);
    return ASTRA_OK;
}

astra_status cpu_create_nufft(device *cpu, const fourier_plan *plan,
                              const astra_operator_options *options, const nufft *lender,
                              nufft **made, astra_error *error) {
    cpu_nufft *self = NULL;
    ALLOCATE(self, 1, error);
    *made = &self->base;
    if (lender) {
        *self = *(const cpu_nufft *)lender;
        self->job.plan = plan;
        self->borrows = true;
        return ASTRA_OK;
    }
    *self = (cpu_nufft){{project, destroy},
                        fourier_tasks_for(options->kernel),
                        cpu->threads,
                        fourier_cpu_group(&plan->terms, cpu->threads),
                        .job = {plan, &self->along_x, &self->along_y, &self->along_view}};
    return allocate(self, error);
}

astra_status cpu_slice_dft(device *cpu, const slice_dft_request *request,
                           const astra_progress *progress, astra_error *error) {
    const int64_t floats = (request->in.slices + 1) * DFT_COLUMNS;
    OWNED(free) float *room = NULL;
    ALLOCATE(room, cpu->threads * floats, error);
    return cpu_run_tasks(cpu->threads,
                         request->in.lines * ceil_div(request->in.columns, DFT_COLUMNS),
                         fourier_tasks_for(ASTRA_KERNEL_AUTO)->dft,
                         &(dft_job){*request, {room, floats}}, progress, error);
}
