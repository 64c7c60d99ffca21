/* The device that an analysis runs on, and how much of its memory and the host's it may take. */
#include "base/host.h"
#include "base/threads.h"
#include "commands/analyze/analysis.h"
#include "core/bytes.h"

/* Of what is free, for tables, and for what others take meanwhile. */
static const double SPARE_SHARE = 0.05;

/* What the host takes beside arrays, with one slice for a preview or a sample. */
static double host_bytes(const analysis_job *self, bool has_gpu, int io_threads) {
    const double slice = array_bytes((astra_shape){1, self->shape.lines, self->shape.columns}),
                 thread = SLOT_BYTES + (double)max64(volume_thread_bytes(&self->input),
                                                     output_thread_bytes(&self->output.volume));
    return PROGRAM_BYTES + has_gpu * CUDA_BYTES + self->input.store->cache_bytes + slice +
           io_threads * thread;
}

/* Threads that read and write may take half of the RAM that the arrays leave. */
static astra_status try_device(analysis_job *self, astra_device kind, double bytes,
                               const char *remedy, astra_error *error) {
    const astra_analysis *s = self->settings;
    const astra_context_options place = {kind, s->device.cuda_index, .threads = (int)s->threads};
    astra_context_destroy(self->context);
    TRY(astra_context_create(&place, &self->context, error));
    const bool has_gpu = astra_context_device(self->context) == ASTRA_DEVICE_CUDA;
    const double ram = s->memory_limit
                           ? (double)s->memory_limit
                           : PROGRAM_BYTES + (1 - SPARE_SHARE) * (double)host_free_memory(),
                 least = host_bytes(self, has_gpu, 1) + (has_gpu ? 0 : bytes);
    if (least > ram)
        return FAIL(error, s->memory_limit ? ASTRA_BAD_INPUT : ASTRA_OUT_OF_MEMORY,
                    "%s needs %s of RAM for " SHAPE_FORMAT " voxels, but %s %s; %s", self->command,
                    size_text(least).text, SHAPE_VALUES(self->shape),
                    s->memory_limit ? "--memory-limit is" : "it can have only", size_text(ram).text,
                    remedy);
    const double each = host_bytes(self, has_gpu, 2) - host_bytes(self, has_gpu, 1);
    self->io_threads = (int)fmin(1 + (ram - least) / 2 / each,
                                 fmin(astra_context_threads(self->context), MOST_IO_THREADS));
    self->room = (int64_t)(ram - host_bytes(self, has_gpu, self->io_threads));
    if (!has_gpu)
        return ASTRA_OK;
    TRY(astra_context_free_memory(self->context, &self->room, error));
    self->room = min64((int64_t)((1 - SPARE_SHARE) * (double)self->room),
                       given_or(s->gpu_memory_limit, INT64_MAX) - GPU_OVERHEAD);
    if (bytes > (double)self->room)
        return FAIL(error, s->gpu_memory_limit ? ASTRA_BAD_INPUT : ASTRA_OUT_OF_MEMORY,
                    "%s needs %s on the GPU for " SHAPE_FORMAT
                    " voxels, but can have only %s; use --device cpu, or %s",
                    self->command, size_text(bytes + GPU_OVERHEAD).text, SHAPE_VALUES(self->shape),
                    size_text((double)(self->room + GPU_OVERHEAD)).text, remedy);
    return ASTRA_OK;
}

astra_status analysis_start(analysis_job *self, double bytes, const char *remedy) {
    astra_device_choice *choice = &self->settings->device;
    astra_error why;
    astra_status status = try_device(self, choice->device, bytes, remedy, &why);
    if (status != ASTRA_OK && choice->device == ASTRA_DEVICE_AUTO && self->context &&
        astra_context_device(self->context) == ASTRA_DEVICE_CUDA) {
        NOTE(self->observer, "there is too little memory to use the GPU");
        status = try_device(self, ASTRA_DEVICE_CPU, bytes, remedy, &why);
    }
    if (status != ASTRA_OK)
        return FAIL(self->error, status, "%s", why.message);
    choice->device = astra_context_device(self->context);
    self->context->device->beat = &self->beat;
    text_format(self->found.device, sizeof self->found.device, "%s",
                astra_context_name(self->context));
    NOTE(self->observer, "device %s (%s)", self->found.device,
         astra_context_description(self->context));
    return threads_check_room(self->io_threads, self->error);
}
