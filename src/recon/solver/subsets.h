/* An operator's views, dealt into subsets that each span all directions.
 *
 * The views are sorted by angle and dealt in short runs, since a GPU is quickest on close
 * views. Subsets take their turns in golden-ratio order, so each falls in one of the widest
 * gaps so far. They share their parent's kernel and staging memory, so they cost little memory. */
#pragma once

#include "core/core.h"

typedef struct subset {
    astra_operator *op;
    span views; /* as subset_rays has them */
} subset;

/* They are in the order to take them in. A single one is the operator itself. */
typedef struct subset_list {
    int64_t count;
    subset *items;
    astra_array *views;
} subset_list;

/* Even after a failure, `made` needs subsets_release, which accepts a zeroed one. */
astra_status subsets_init(subset_list *made, astra_operator *op, int64_t count, astra_error *error);
void subsets_release(subset_list *self);

/* The views that a solver's residual has room for: all, or else those of any two subsets. */
int64_t residual_lines(int64_t views, int64_t subsets);

/* The views by the direction of their rays about z. Free it. */
astra_status views_by_angle(const astra_geometry *geometry, int64_t **order, astra_error *error);

/* Puts a list of views on a context's device, as subset_rays wants it. */
astra_status views_upload(astra_context *context, const int64_t *views, int64_t count,
                          astra_array **array, astra_error *error);
