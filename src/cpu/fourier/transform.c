/* 2D FFTs: along the lines, and then down the columns. */
#include "cpu/cpu.h"
#include "cpu/fourier/tasks.h"

#include <omp.h>
#include <stdlib.h>

typedef struct cpu_transform {
    image_transform base;
    const device *cpu;
    astra_shape shape;
    fft_plan along, down;
    scratch room;
} cpu_transform;

static astra_status transform_run(image_transform *base, float *images, bool inverse,
                                  astra_error *error) {
    const cpu_transform *self = (const cpu_transform *)base;
    const int64_t count = self->shape.slices, height = self->shape.lines,
                  width = self->shape.columns;
    const strided_job passes[] = {
        {&self->along, self->room, images, 1, count * height, width, 1, inverse},
        {&self->down, self->room, images, count, width, 1, width, inverse}};
    cpu_task *task = fourier_tasks_for(ASTRA_KERNEL_AUTO)->strided;
    for (const strided_job *job = passes; job < passes + COUNT_OF(passes); ++job)
#pragma omp parallel for num_threads(self->cpu->threads)
        for (int64_t i = 0; i < job->images * ceil_div(job->sequences, IN_VECTOR); ++i)
            if (heartbeat_goes_on(self->cpu->beat))
                task(job, i, omp_get_thread_num());
    return heartbeat_check(self->cpu->beat, error);
}

static void transform_destroy(image_transform *base) {
    cpu_transform *self = (cpu_transform *)base;
    fft_plan_release(&self->along);
    fft_plan_release(&self->down);
    free(self->room.values);
    free(self);
}

astra_status cpu_create_transform(device *cpu, astra_shape shape, image_transform **made,
                                  astra_error *error) {
    cpu_transform *self = NULL;
    ALLOCATE(self, 1, error);
    *self = (cpu_transform){{transform_run, transform_destroy},
                            cpu,
                            shape,
                            .room.floats = VECTOR_FLOATS * max64(shape.lines, shape.columns)};
    *made = &self->base;
    ALLOCATE(self->room.values, cpu->threads * self->room.floats, error);
    TRY(fft_plan_init(&self->along, shape.columns, error));
    return fft_plan_init(&self->down, shape.lines, error);
}
