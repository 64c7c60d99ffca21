/* The CPU's twin of a GPU's textures. A copy is kept as floats, whatever type it came in. */
#include "cpu/cpu.h"

#include <stdlib.h>

enum { FILTERED_TOGETHER = 256 };

typedef struct cpu_texture {
    device_texture base;
    const device *cpu;
    float *copy;
} cpu_texture;

static float sample_one(const texture_plan *plan, const sample_request *request, int64_t slice,
                        int64_t line, int64_t column) {
    axis_taps taps[3];
    for (int axis = 0; axis < 3; ++axis) {
        const double position = sample_position(plan, request, axis, slice, line, column);
        if (isnan(position))
            return NAN;
        taps[axis] = axis_taps_at(plan, axis, position);
    }
    float sum = 0;
    for (int k = 0; k < taps[2].count; ++k)
        for (int j = 0; j < taps[1].count; ++j)
            for (int i = 0; i < taps[0].count; ++i) {
                const float weight = taps[2].weight[k] * taps[1].weight[j] * taps[0].weight[i];
                if (weight != 0)
                    sum += weight *
                           texel_value(&plan->texels, taps[2].index[k], taps[1].index[j],
                                       taps[0].index[i] * plan->texels.channels + request->channel);
            }
    return sum;
}

static astra_status texture_sample(const device_texture *base, const sample_request *request,
                                   astra_error *error) {
    const span *out = &request->out;
    const device *cpu = ((const cpu_texture *)base)->cpu;
#pragma omp parallel for collapse(2) num_threads(cpu_threads_for(cpu, *out))
    for (int64_t slice = 0; slice < out->slices; ++slice)
        for (int64_t line = 0; line < out->lines; ++line)
            if (heartbeat_goes_on(cpu->beat))
                for (int64_t column = 0; column < out->columns; ++column)
                    *span_at(out, slice, line, column) =
                        sample_one(&base->plan, request, slice, line, column);
    return heartbeat_check(cpu->beat, error);
}

static void texture_destroy(device_texture *base) {
    free(((cpu_texture *)base)->copy);
    free(base);
}

static void prefilter(const cpu_texture *self, int axis, int threads) {
    const texture_plan *plan = &self->base.plan;
    const spline_lines lines = spline_lines_along(&plan->texels, axis);
#pragma omp parallel for collapse(2) num_threads(threads)
    for (int64_t outer = 0; outer < lines.outers; ++outer)
        for (int64_t inner = 0; inner < lines.stride; inner += FILTERED_TOGETHER)
            if (heartbeat_goes_on(self->cpu->beat))
                spline_prefilter(self->copy + outer * lines.length * lines.stride + inner, lines,
                                 min64(FILTERED_TOGETHER, lines.stride - inner),
                                 plan->sampler.addressing);
}

astra_status cpu_create_texture(device *cpu, const texture_plan *plan, bool in_place,
                                device_texture **made, astra_error *error) {
    cpu_texture *self = NULL;
    ALLOCATE(self, 1, error);
    *self = (cpu_texture){{*plan, texture_sample, texture_destroy}, cpu};
    *made = &self->base;
    if (in_place)
        return ASTRA_OK;

    const astra_shape shape = plan->texels.shape;
    const int64_t width = shape.columns * plan->texels.channels;
    ALLOCATE(self->copy, shape.slices * shape.lines * width, error);
    self->base.plan.texels = texels_packed(plan->texels, ASTRA_VALUE_FLOAT32, self->copy);
    const int threads = cpu_threads_for(cpu, (span){NULL, shape.slices, shape.lines, width});
#pragma omp parallel for num_threads(threads)
    for (int64_t line = 0; line < shape.slices * shape.lines; ++line)
        if (heartbeat_goes_on(cpu->beat))
            for (int64_t i = 0; i < width; ++i)
                self->copy[line * width + i] =
                    texel_value(&plan->texels, line / shape.lines, line % shape.lines, i);
    if (plan->sampler.interpolation == ASTRA_INTERPOLATION_CUBIC)
        for (int axis = 0; axis < texture_smooth_axes(plan->kind); ++axis)
            prefilter(self, axis, threads);
    return heartbeat_check(cpu->beat, error);
}
