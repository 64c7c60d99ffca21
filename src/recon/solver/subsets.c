#include "recon/solver/subsets.h"

#include <stdlib.h>

/* A GPU is quickest on views that have close neighbours. So they are dealt in runs, as long as each
 * subset still gets a few of those. */
enum { LONGEST_RUN = 16, FEWEST_RUNS = 4 };

static const double GOLDEN_RATIO = 0.6180339887498949;

typedef struct keyed {
    double key;
    int64_t index;
} keyed;

static int compare_keyed(const void *left, const void *right) {
    const keyed *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key)
                            : (a->index > b->index) - (a->index < b->index);
}

/* The numbers below `count`, by rising key. Free them. */
static astra_status sort_by(double (*key_of)(const void *data, int64_t index), const void *data,
                            int64_t count, int64_t **order, astra_error *error) {
    keyed *items = NULL;
    ALLOCATE(items, count, error);
    for (int64_t i = 0; i < count; ++i)
        items[i] = (keyed){key_of(data, i), i};
    qsort(items, (size_t)count, sizeof *items, compare_keyed);
    *order = host_allocate(count, sizeof **order, error);
    for (int64_t i = 0; i < count && *order; ++i)
        (*order)[i] = items[i].index;
    free(items);
    return *order ? ASTRA_OK : ASTRA_OUT_OF_MEMORY;
}

/* From just before the first view, so that an arc is not cut in two. */
static double angle_of_view(const void *geometry, int64_t view) {
    const view_vectors *all = ((const astra_geometry *)geometry)->vectors;
    const vec3 first = all->source, own = all[view].source;
    const double angle =
        atan2(first.x * own.y - first.y * own.x, first.x * own.x + first.y * own.y);
    return angle < -1e-9 ? angle + 2 * M_PI : angle;
}

astra_status views_by_angle(const astra_geometry *geometry, int64_t **order, astra_error *error) {
    return sort_by(angle_of_view, geometry, geometry->views, order, error);
}

astra_status views_upload(astra_context *context, const int64_t *views, int64_t count,
                          astra_array **array, astra_error *error) {
    TRY(astra_array_create(context, ASTRA_SINOGRAM, (astra_shape){1, 1, count}, array, error));
    OWNED(free) float *numbers = NULL;
    ALLOCATE(numbers, count, error);
    for (int64_t i = 0; i < count; ++i)
        numbers[i] = (float)views[i]; /* exact, up to MAX_AXIS */
    return astra_array_upload(*array, numbers, error);
}

/* Each turn falls in one of the widest gaps that the earlier ones have left. */
static double place_of_turn(const void *nothing, int64_t turn) {
    return fmod((double)turn * GOLDEN_RATIO, 1);
}

static int64_t run_for(int64_t views, int64_t subsets) {
    int64_t run = LONGEST_RUN;
    while (run > 1 && run * FEWEST_RUNS * subsets > views)
        run /= 2;
    return run;
}

int64_t residual_lines(int64_t views, int64_t subsets) {
    const int64_t run = run_for(views, subsets);
    return subsets > 1 ? 2 * run * ceil_div(views, run * subsets) : views;
}

/* Deals the views round the subsets, as cards are. `turns` says when each subset is taken, and
 * `dealt` gets the views, one subset after another. */
static astra_status deal(subset_list *self, astra_operator *op, const int64_t *by_angle,
                         const int64_t *turns, int64_t *dealt, astra_error *error) {
    const int64_t views = op->geometry->views;
    const int64_t run = run_for(views, self->count);
    int64_t used = 0;
    for (int64_t hand = 0; hand < self->count; ++hand) {
        const int64_t first = used;
        for (int64_t start = hand * run; start < views; start += self->count * run)
            for (int64_t i = start; i < min64(start + run, views); ++i)
                dealt[used++] = by_angle[i];
        TRY(operator_subset(op, dealt + first, used - first, &self->items[turns[hand]].op, error));
    }
    TRY(views_upload(op->context, dealt, views, &self->views, error));
    for (int64_t hand = 0, first = 0; hand < self->count; ++hand) {
        subset *own = &self->items[turns[hand]];
        own->views = array_part(self->views, 2, first, own->op->geometry->views).span;
        first += own->op->geometry->views;
    }
    return ASTRA_OK;
}

astra_status subsets_init(subset_list *made, astra_operator *op, int64_t count,
                          astra_error *error) {
    *made = (subset_list){count};
    ALLOCATE(made->items, count, error);
    if (count == 1) {
        made->items->op = op;
        return ASTRA_OK;
    }
    OWNED(free) int64_t *by_angle = NULL, *turns = NULL, *dealt = NULL;
    ALLOCATE(dealt, op->geometry->views, error);
    TRY(views_by_angle(op->geometry, &by_angle, error));
    TRY(sort_by(place_of_turn, NULL, count, &turns, error));
    return deal(made, op, by_angle, turns, dealt, error);
}

void subsets_release(subset_list *self) {
    for (int64_t i = 0; self->items && self->count > 1 && i < self->count; ++i)
        astra_operator_destroy(self->items[i].op);
    free(self->items);
    astra_array_destroy(self->views);
    *self = (subset_list){0};
}
