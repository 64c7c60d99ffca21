/* A context is one device and one queue of work on it. Contexts share nothing, so threads may each
 * use their own at once; one context, with all that was made from it, serves one thread at a time.
 *
 * On CUDA, a call that "queues" returns before its work is done, and a call that "blocks" waits for
 * all queued work. On the CPU every call finishes before it returns. */
#ifndef ASTRA_C_CONTEXT_H
#define ASTRA_C_CONTEXT_H

#include <astra_c/status.h>

ASTRA_BEGIN_C

typedef struct astra_context astra_context;

typedef enum astra_device {
    ASTRA_DEVICE_AUTO = 0, /* CUDA where it works, else the CPU */
    ASTRA_DEVICE_CPU,
    ASTRA_DEVICE_CUDA
} astra_device;

/* That one job may use. */
enum { ASTRA_MOST_CARDS = 16 };

/* All zero is the default. */
typedef struct astra_context_options {
    astra_device device;
    int cuda_index;
    /* A cudaStream_t to queue on, or NULL for a stream of the context's own. CUDA's default stream
     * is cudaStreamLegacy. */
    void *cuda_stream;
    int threads; /* for work on the CPU; 0 is one for each core that we may use */
    int64_t reserved[8];
} astra_context_options;

/* `options` may be NULL. No call changes the caller's current CUDA device. */
ASTRA_API astra_status astra_context_create(const astra_context_options *options,
                                            astra_context **context, astra_error *error);

/* Destroy what was made from the context first. Like every destroy function, it accepts NULL. */
ASTRA_API void astra_context_destroy(astra_context *context);

/* ASTRA_DEVICE_CPU or ASTRA_DEVICE_CUDA. */
ASTRA_API astra_device astra_context_device(const astra_context *context);

ASTRA_API int astra_context_threads(const astra_context *context);

/* The cudaStream_t that it queues on, for the caller's own work; NULL on the CPU. */
ASTRA_API void *astra_context_stream(const astra_context *context);

/* "cpu" or "cuda:N". */
ASTRA_API const char *astra_context_name(const astra_context *context);

/* For people: the GPU's model, or the CPU's thread count and why AUTO took no GPU. */
ASTRA_API const char *astra_context_description(const astra_context *context);

/* Blocks. */
ASTRA_API astra_status astra_context_synchronize(astra_context *context, astra_error *error);

/* The bytes that the device could still give. */
ASTRA_API astra_status astra_context_free_memory(astra_context *context, int64_t *bytes,
                                                 astra_error *error);

ASTRA_END_C
#endif
