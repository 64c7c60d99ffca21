/* A label for each voxel of a volume: int32 on a context's device, [z][y][x] with no padding.
 * 0 is the background. */
#ifndef ASTRA_C_LABELS_H
#define ASTRA_C_LABELS_H

#include <astra_c/array.h>
#include <astra_c/option.h>

ASTRA_BEGIN_C

typedef struct astra_labels astra_labels;

/* New zeros; or the caller's memory, as for astra_array_wrap. At most 2^32 - 1 voxels. */
ASTRA_API astra_status astra_labels_create(astra_context *context, astra_shape shape,
                                           astra_labels **labels, astra_error *error);
ASTRA_API astra_status astra_labels_wrap(astra_context *context, astra_shape shape, int32_t *memory,
                                         astra_labels **labels, astra_error *error);
ASTRA_API void astra_labels_destroy(astra_labels *labels);

/* Copy from and to host memory. Both block. */
ASTRA_API astra_status astra_labels_upload(astra_labels *labels, const int32_t *values,
                                           astra_error *error);
ASTRA_API astra_status astra_labels_download(const astra_labels *labels, int32_t *values,
                                             astra_error *error);

/* In voxel indices, as (z, y, x). A label that no voxel has gets an empty box and NaNs. */
typedef struct astra_object {
    int64_t voxels;
    double centroid[3];
    astra_range box[3];
    double mean;
    int64_t reserved[7];
} astra_object;

/* Fills `objects`, on the host, for the labels 1 to `count`, and passes over all others. The means
 * are of `values`, and are NaN where that is NULL or not finite. Blocks. */
ASTRA_API astra_status astra_measure_objects(const astra_labels *labels, const astra_array *values,
                                             int64_t count, astra_object *objects,
                                             const astra_progress *progress, astra_error *error);

ASTRA_END_C
#endif
