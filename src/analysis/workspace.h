/* What one analysis needs on its device: steps to run, and memory that lasts until it is done. */
#pragma once

#include "analysis/steps/all_steps.h"
#include "backend/lattice.h"
#include "core/call.h"

#include <astra_c/analysis.h>

/* Labels are made and destroyed as this array. Its bits are int32, and are only ever copied. */
struct astra_labels {
    astra_array bits;
};

static inline uint32_t *words_of(const astra_labels *labels) {
    return labels ? (uint32_t *)labels->bits.span.data : NULL;
}

static inline int64_t voxels_in(astra_shape shape) {
    return size_product(shape.slices * shape.lines, shape.columns);
}

static inline astra_shape list_of(int64_t count) {
    return (astra_shape){1, 1, count};
}

/* Refuses more voxels than a voxel_id can count. */
astra_status lattice_check(astra_shape shape, astra_error *error);

enum { MOST_BLOCKS = 12 };

typedef struct workspace {
    const astra_array *input;
    astra_shape shape;
    int64_t voxels;
    astra_error *error;
    blocking_call call;
    void *blocks[MOST_BLOCKS];
} workspace;

/* Refuses what is not a volume. Only after a success does it need workspace_close. */
astra_status workspace_open(workspace *self, const astra_array *input,
                            const astra_progress *progress, astra_error *error);

/* Waits for the work and frees its memory. It passes on a failed `status`. */
astra_status workspace_close(workspace *self, astra_status status);

/* Each refuses an array that is not like the input. The check of an output also refuses one that
 * overlaps that input, or `other`, which may be NULL. */
astra_status workspace_check(const workspace *self, const char *name, const astra_array *array);
astra_status workspace_check_output(const workspace *self, const char *name,
                                    const astra_array *written, const astra_array *other);

/* These three take the address of a pointer, which starts as NULL, and drop what it held. */
astra_status workspace_reserve(workspace *self, int64_t bytes, void *pointer);
astra_status workspace_zeros(workspace *self, int64_t bytes, void *pointer);
void workspace_drop(workspace *self, void *pointer);

#define RESERVE(self, pointer, count)                                                              \
    TRY(workspace_reserve(self, (count) * (int64_t)sizeof *(pointer), (void *)&(pointer)))
#define RESERVE_ZEROS(self, pointer, count)                                                        \
    TRY(workspace_zeros(self, (count) * (int64_t)sizeof *(pointer), (void *)&(pointer)))
#define DROP(self, pointer) workspace_drop(self, (void *)&(pointer))

/* Whole words, to or from the host. It blocks. */
astra_status workspace_copy(workspace *self, void *to, const void *from, int64_t bytes);

astra_status workspace_report(workspace *self, double fraction);

astra_status workspace_run(workspace *self, step_kind kind, const void *arguments,
                           astra_shape over);

/* Queues the step `name` over a shape. The other arguments initialise its NAME_step. */
#define WORK(self, name, over, ...)                                                                \
    TRY(workspace_run(self, STEP_##name, (name##_step[]){__VA_ARGS__}, over))

/* A voxel's sides, in the shortest along which there is more than one voxel. */
typedef struct voxel_sides {
    double relative[3], shortest;
} voxel_sides;

astra_status workspace_sides(const workspace *self, const double spacing[3], voxel_sides *sides);
