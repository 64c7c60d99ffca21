/* FBP's filter. */
#include "cpu/cpu.h"
#include "cpu/fourier/tasks.h"

#include <stdlib.h>
#include <string.h>

typedef struct cpu_filter {
    row_filter base;
    int threads;
    fft_plan fft;
    float *response, *weight_values;
    cone_slant *slants;
    filter_job job; /* over all the above, and with no arrays yet */
} cpu_filter;

static astra_status filter_load(row_filter *self, const filter_plan *plan, astra_error *error) {
    cpu_filter *filter = (cpu_filter *)self;
    const line_weights *weights = &plan->weights;
    memcpy(filter->response, plan->response, sizeof(float) * (size_t)filter->fft.length);
    free(filter->weight_values);
    free(filter->slants);
    filter->slants = NULL;
    DUPLICATE(filter->weight_values, weights->values, plan->views * weights->columns, error);
    if (weights->slants)
        DUPLICATE(filter->slants, weights->slants, plan->views, error);
    filter->job.plan = (filter_plan){filter->response,
                                     plan->views,
                                     {filter->weight_values, weights->columns, filter->slants},
                                     plan->first_column};
    return ASTRA_OK;
}

static astra_status filter_apply(row_filter *self, span in, span out,
                                 const astra_progress *progress, astra_error *error) {
    const cpu_filter *filter = (const cpu_filter *)self;
    filter_job job = filter->job;
    job.in = in;
    job.out = out;
    return cpu_run_tasks(filter->threads, in.slices * ceil_div(in.lines, VECTOR_FLOATS),
                         fourier_tasks_for(ASTRA_KERNEL_AUTO)->filter, &job, progress, error);
}

static void filter_destroy(row_filter *self) {
    cpu_filter *filter = (cpu_filter *)self;
    fft_plan_release(&filter->fft);
    free(filter->response);
    free(filter->weight_values);
    free(filter->slants);
    free(filter->job.room.values);
    free(filter);
}

astra_status cpu_create_filter(device *self, int64_t length, row_filter **made,
                               astra_error *error) {
    cpu_filter *filter = NULL;
    ALLOCATE(filter, 1, error);
    *filter = (cpu_filter){{filter_load, filter_apply, filter_destroy},
                           self->threads,
                           .job = {&filter->fft, .room.floats = 2 * length * VECTOR_FLOATS}};
    *made = &filter->base;
    ALLOCATE(filter->response, length, error);
    ALLOCATE(filter->job.room.values, filter->threads * filter->job.room.floats, error);
    return fft_plan_init(&filter->fft, length, error);
}
