#include "cpu/fourier/slice_dft.h"
#include "cpu/fourier/strips.h"

/* Gives `stage` a constant for whether the slices are real. */
#define END_TASK(name, stage, ...)                                                                 \
    static void name(const void *job, int64_t task, int thread) {                                  \
        const plane p = plane_of(job, task, thread);                                               \
        if (p.job->plan->terms.is_stack)                                                           \
            stage(__VA_ARGS__, true);                                                              \
        else                                                                                       \
            stage(__VA_ARGS__, false);                                                             \
    }

END_TASK(lines_forward, voxels_to_grid, &p)
END_TASK(views_forward, samples_with_rays, &p, true)
END_TASK(views_back, samples_with_rays, &p, false)
END_TASK(lines_back, grid_to_voxels, &p)

static void strip_forward(const void *job, int64_t task, int thread) {
    const plane p = plane_of(job, task, thread);
    grid_to_samples(&p);
}

static void strip_back(const void *job, int64_t task, int thread) {
    const plane p = plane_of(job, task, thread);
    samples_to_grid(&p);
}

/* The response is real and even, so it filters the real and the imaginary parts alike. The last
 * view stands in for those past it. */
static void filter_task(const void *work, int64_t task, int thread) {
    const filter_job *job = work;
    const fft_plan *fft = job->fft;
    const int length = fft->length;
    const int64_t tasks = ceil_div(job->in.lines, FLOATS), slice = task / tasks;
    vector *x = scratch_of(job->room, thread), *spare = x + length;
    const float *lines[FLOATS];
    float *out[FLOATS];
    for (int i = 0; i < FLOATS; ++i) {
        const int64_t view = min64(task % tasks * FLOATS + i, job->in.lines - 1);
        const weighted_line line = weighted_line_of(&job->in, &job->plan.weights, slice, view);
        float *to = (float *)spare + (ptrdiff_t)i * length;
        padded_line_fill(line, length, to);
        lines[i] = to;
        out[i] = span_at(&job->out, slice, view, 0);
    }
    lines_load(x, lines, 0, length, NULL);
    fft_run(fft, x);
    for (int k = 0; k < length; ++k)
        spare[k] = x[fft->place[k]] * job->plan.response[k];
    fft_run(fft, spare);
    const int first = (int)job->plan.first_column, columns = (int)job->out.columns,
              before = (int)min64(-first, columns);
    lines_unload(out, 0, before, fft, spare, length + first, NULL);
    lines_unload(out, before, columns, fft, spare, 0, NULL);
}

/* The last sequence stands in for those past it. */
static void strided_task(const void *work, int64_t task, int thread) {
    const strided_job *job = work;
    const int length = job->fft->length;
    const int64_t tasks = ceil_div(job->sequences, COMPLEXES), step = 2 * job->element_step;
    float *x = (float *)scratch_of(job->room, thread), *sequences[COMPLEXES],
          *image = job->values + 2 * (task / tasks) * job->sequences * length;
    for (int i = 0; i < COMPLEXES; ++i)
        sequences[i] = image + 2 * min64(task % tasks * COMPLEXES + i, job->sequences - 1) *
                                   job->sequence_step;
    for (ptrdiff_t e = 0; e < length; ++e)
        for (ptrdiff_t i = 0; i < COMPLEXES; ++i)
            memcpy(x + e * FLOATS + 2 * i, sequences[i] + e * step, 2 * sizeof *x);
    fft_run(job->fft, (vector *)x);
    for (ptrdiff_t k = 0; k < length; ++k) {
        const float *from =
            x + (ptrdiff_t)job->fft->place[job->is_inverse ? length - k : k] * FLOATS;
        for (ptrdiff_t i = 0; i < COMPLEXES; ++i)
            memcpy(sequences[i] + k * step, from + 2 * i, 2 * sizeof *x);
    }
}

const fourier_tasks FOURIER = {{lines_forward, strip_forward, views_forward},
                               {views_back, strip_back, lines_back},
                               filter_task,
                               strided_task,
                               dft_task};
