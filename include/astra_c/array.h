/* Pitched float32 arrays on a context's device, indexed [slice][line][column]:
 *
 *     a volume is    [z][y][x]
 *     a sinogram is  [detector row][view][detector column]
 *
 * A 2D array has one slice. There is no ghost border: projectors read zero outside an array, and
 * no call reads or writes the padding between its lines. */
#ifndef ASTRA_C_ARRAY_H
#define ASTRA_C_ARRAY_H

#include <astra_c/context.h>

ASTRA_BEGIN_C

typedef struct astra_array astra_array;

typedef enum astra_array_kind { ASTRA_VOLUME, ASTRA_SINOGRAM } astra_array_kind;

typedef struct astra_shape {
    int64_t slices, lines, columns;
} astra_shape;

/* Pitches are in bytes, and multiples of four. A pitch of 0 means no padding. */
typedef struct astra_memory {
    float *data;
    int64_t line_pitch, slice_pitch;
} astra_memory;

/* Of the texels and the frames that a caller gives. Arrays are always float32. */
typedef enum astra_value_type {
    ASTRA_VALUE_FLOAT32 = 0,
    ASTRA_VALUE_FLOAT16,
    ASTRA_VALUE_INT8,
    ASTRA_VALUE_UINT8,
    ASTRA_VALUE_INT16,
    ASTRA_VALUE_UINT16,
    ASTRA_VALUE_INT32,
    ASTRA_VALUE_UINT32
} astra_value_type;

/* A new array of zeros. */
ASTRA_API astra_status astra_array_create(astra_context *context, astra_array_kind kind,
                                          astra_shape shape, astra_array **array,
                                          astra_error *error);

/* An array over the caller's memory, which must outlive it: host or managed memory for a CPU
 * context, and device, managed or pinned host memory for a CUDA one. */
ASTRA_API astra_status astra_array_wrap(astra_context *context, astra_array_kind kind,
                                        astra_shape shape, astra_memory memory, astra_array **array,
                                        astra_error *error);

/* An array over `count` slices of `whole`, which must outlive it. */
ASTRA_API astra_status astra_array_wrap_slices(astra_array *whole, int64_t first, int64_t count,
                                               astra_array **array, astra_error *error);

ASTRA_API void astra_array_destroy(astra_array *array);

ASTRA_API astra_context *astra_array_context(const astra_array *array);
ASTRA_API astra_shape astra_array_shape(const astra_array *array);

/* Where the array lies on its device. Synchronize the context before touching it. */
ASTRA_API astra_memory astra_array_memory(const astra_array *array);

/* Copy from and to unpadded host memory. Both block. */
ASTRA_API astra_status astra_array_upload(astra_array *array, const float *values,
                                          astra_error *error);
ASTRA_API astra_status astra_array_download(const astra_array *array, float *values,
                                            astra_error *error);

/* Copies between arrays of one context and shape, which must not overlap, by the device's own
 * memory copy. Queues. */
ASTRA_API astra_status astra_array_copy(astra_array *to, const astra_array *from,
                                        astra_error *error);

ASTRA_END_C
#endif
