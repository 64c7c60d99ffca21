/* The CPU's part of the backend table. */
#pragma once

#include "backend/backend.h"
#include "base/heartbeat.h"

/* Waking the other threads costs more than a small array does. */
static inline int cpu_threads_for(const device *self, span s) {
    return s.slices * s.lines * s.columns < 32768 ? 1 : self->threads;
}

astra_status cpu_process(device *self, astra_op op, span x, span a, span b, float s,
                         astra_error *error);
astra_status cpu_reduce(device *self, const reduce_request *request, astra_error *error);
astra_status cpu_run_step(device *self, step_kind kind, const void *arguments, astra_shape over,
                          astra_error *error);
astra_status cpu_sum_step(device *self, summed_step_kind kind, const void *arguments,
                          astra_shape over, double *sums, astra_error *error);
astra_status cpu_sort_columns(device *self, span x, uint64_t *keys, astra_error *error);
astra_status cpu_sobel(device *self, span in, span out, bool per_slice, astra_error *error);
astra_status cpu_histogram(device *self, const histogram_request *request, int64_t *counts,
                           astra_error *error);
astra_status cpu_create_transform(device *cpu, astra_shape shape, image_transform **made,
                                  astra_error *error);
astra_status cpu_create_filter(device *self, int64_t length, row_filter **made, astra_error *error);

astra_status cpu_create_nufft(device *cpu, const fourier_plan *plan,
                              const astra_operator_options *options, const nufft *lender,
                              nufft **made, astra_error *error);
astra_status cpu_slice_dft(device *cpu, const slice_dft_request *request,
                           const astra_progress *progress, astra_error *error);
astra_status cpu_create_texture(device *cpu, const texture_plan *plan, bool in_place,
                                device_texture **made, astra_error *error);
astra_status cpu_warp(device *cpu, const warp_request *request, const span_store *store,
                      const astra_progress *progress, astra_error *error);
astra_status cpu_warp_back(device *cpu, const warp_request *request, span real,
                           const astra_progress *progress, astra_error *error);
