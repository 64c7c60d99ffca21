#include "base/host.h"
#include "cpu/cpu.h"
#include "cpu/projectors/projector.h"

#include <stdlib.h>
#include <string.h>

static void cpu_close(device *self) {
    free(self);
}

static astra_status cpu_synchronize(device *self, astra_error *error) {
    return ASTRA_OK;
}

static astra_status cpu_free_memory(device *self, int64_t *bytes, astra_error *error) {
    *bytes = host_free_memory();
    return ASTRA_OK;
}

static astra_status cpu_reserve(device *self, int64_t bytes, void **memory, astra_error *error) {
    *memory = host_reserve(max64(bytes, 1), error);
    return *memory ? ASTRA_OK : ASTRA_OUT_OF_MEMORY;
}

/* The first touch of a page is slow, and unevenly so. The threads share it as they come free. */
static astra_status cpu_allocate(device *self, int64_t bytes, void **memory, astra_error *error) {
    enum { STRETCH = 4 << 20 };
    TRY(cpu_reserve(self, bytes, memory, error));
#pragma omp parallel for schedule(dynamic) num_threads(self->threads) if (bytes > STRETCH)
    for (int64_t first = 0; first < bytes; first += STRETCH)
        if (heartbeat_goes_on(self->beat))
            memset((char *)*memory + first, 0, (size_t)min64(STRETCH, bytes - first));
    const astra_status status = heartbeat_check(self->beat, error);
    if (status != ASTRA_OK) {
        free(*memory);
        *memory = NULL;
    }
    return status;
}

static void cpu_release(device *self, void *memory) {
    free(memory);
}

static astra_status cpu_copy(device *self, span to, span from, astra_error *error) {
#pragma omp parallel for collapse(2) num_threads(cpu_threads_for(self, to))
    for (int64_t slice = 0; slice < to.slices; ++slice)
        for (int64_t line = 0; line < to.lines; ++line)
            if (heartbeat_goes_on(self->beat))
                memmove(span_at(&to, slice, line, 0), span_at(&from, slice, line, 0),
                        (size_t)to.columns * sizeof(float));
    return heartbeat_check(self->beat, error);
}

static astra_status cpu_transfer(device *self, pitched to, pitched from, astra_shape bytes,
                                 astra_error *error) {
    for (int64_t slice = 0; slice < bytes.slices; ++slice)
        for (int64_t line = 0; line < bytes.lines; ++line)
            memcpy(pitched_at(to, slice, line), pitched_at(from, slice, line),
                   (size_t)bytes.columns);
    return ASTRA_OK;
}

/* From the end, so that no value is overwritten before it is read. */
static void widen_line(float *line, int64_t columns) {
    enum { STRETCH = 256 };
    for (int64_t end = columns; end > 0; end -= STRETCH) {
        const int64_t first = max64(end - STRETCH, 0);
        uint16_t words[STRETCH];
        memcpy(words, (char *)line + first * (int64_t)sizeof *words,
               sizeof *words * (size_t)(end - first));
        for (int64_t c = first; c < end; ++c)
            line[c] = words[c - first];
    }
}

static astra_status cpu_widen(device *self, span x, astra_error *error) {
#pragma omp parallel for collapse(2) num_threads(cpu_threads_for(self, x))
    for (int64_t slice = 0; slice < x.slices; ++slice)
        for (int64_t line = 0; line < x.lines; ++line)
            if (heartbeat_goes_on(self->beat))
                widen_line(span_at(&x, slice, line, 0), x.columns);
    return heartbeat_check(self->beat, error);
}

static const backend CPU_BACKEND = {
    .close = cpu_close,
    .synchronize = cpu_synchronize,
    .free_memory = cpu_free_memory,
    .allocate = cpu_allocate,
    .reserve = cpu_reserve,
    .release = cpu_release,
    .allocate_pinned = cpu_reserve,
    .release_pinned = cpu_release,
    .copy = cpu_copy,
    .transfer = cpu_transfer,
    .widen = cpu_widen,
    .process = cpu_process,
    .reduce = cpu_reduce,
    .run_step = cpu_run_step,
    .sum_step = cpu_sum_step,
    .sort_columns = cpu_sort_columns,
    .sobel = cpu_sobel,
    .histogram = cpu_histogram,
    .slice_dft = cpu_slice_dft,
    .warp = cpu_warp,
    .warp_back = cpu_warp_back,
    .create_projector = cpu_create_projector,
    .create_filter = cpu_create_filter,
    .create_texture = cpu_create_texture,
    .create_transform = cpu_create_transform,
    .create_nufft = cpu_create_nufft,
};

astra_status cpu_open(int threads, device **made, astra_error *error) {
    ALLOCATE(*made, 1, error);
    **made = (device){&CPU_BACKEND, ASTRA_DEVICE_CPU, threads, .name = "cpu"};
    text_format((*made)->description, sizeof(*made)->description, "%d thread%s", threads,
                threads == 1 ? "" : "s");
    return ASTRA_OK;
}
