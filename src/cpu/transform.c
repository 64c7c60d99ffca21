/* 2D FFTs with KISS FFT: along the lines, and then down the columns. */
#include "cpu/cpu.h"

#include <kiss_fft.h>
#include <omp.h>
#include <stdlib.h>

typedef struct cpu_transform {
    image_transform base;
    const device *cpu;
    astra_shape shape;
    kiss_fft_cfg along[2], down[2]; /* forward, inverse */
    kiss_fft_cpx *work;             /* a line or a column for each thread */
} cpu_transform;

static void transform_one(const cpu_transform *self, kiss_fft_cfg plan, kiss_fft_cpx *values,
                          int64_t count, int64_t stride) {
    if (!heartbeat_goes_on(self->cpu->beat))
        return;
    kiss_fft_cpx *out =
        self->work + omp_get_thread_num() * max64(self->shape.lines, self->shape.columns);
    kiss_fft_stride(plan, values, out, (int)stride);
    for (int64_t i = 0; i < count; ++i)
        values[i * stride] = out[i];
}

static astra_status transform_run(image_transform *base, float *images, bool inverse,
                                  astra_error *error) {
    const cpu_transform *self = (const cpu_transform *)base;
    const int64_t count = self->shape.slices, height = self->shape.lines,
                  width = self->shape.columns;
    kiss_fft_cpx *values = (kiss_fft_cpx *)images;
#pragma omp parallel for num_threads(self->cpu->threads)
    for (int64_t line = 0; line < count * height; ++line)
        transform_one(self, self->along[inverse], values + line * width, width, 1);
#pragma omp parallel for collapse(2) num_threads(self->cpu->threads)
    for (int64_t image = 0; image < count; ++image)
        for (int64_t c = 0; c < width; ++c)
            transform_one(self, self->down[inverse], values + image * height * width + c, height,
                          width);
    return heartbeat_check(self->cpu->beat, error);
}

static void transform_destroy(image_transform *base) {
    cpu_transform *self = (cpu_transform *)base;
    for (int inverse = 0; inverse < 2; ++inverse) {
        kiss_fft_free(self->along[inverse]);
        kiss_fft_free(self->down[inverse]);
    }
    free(self->work);
    free(self);
}

astra_status cpu_create_transform(device *cpu, astra_shape shape, image_transform **made,
                                  astra_error *error) {
    cpu_transform *self = NULL;
    ALLOCATE(self, 1, error);
    *self = (cpu_transform){{transform_run, transform_destroy}, cpu, shape};
    *made = &self->base;
    ALLOCATE(self->work, cpu->threads * max64(shape.lines, shape.columns), error);
    for (int inverse = 0; inverse < 2; ++inverse) {
        self->along[inverse] = kiss_fft_alloc((int)shape.columns, inverse, NULL, NULL);
        self->down[inverse] = kiss_fft_alloc((int)shape.lines, inverse, NULL, NULL);
        if (!self->along[inverse] || !self->down[inverse])
            return FAIL(error, ASTRA_OUT_OF_MEMORY,
                        "no memory for an FFT of %" PRId64 " x %" PRId64, shape.lines,
                        shape.columns);
    }
    return ASTRA_OK;
}
