/* The device measures the stripes, the host judges them, and the device removes them. */
#include "prep/stripes.h"
#include "prep/workshop.h"

#include <omp.h>
#include <stdlib.h>

typedef struct ring_job {
    workshop *shop;
    int threads;
    stripe_measures on_device;
    astra_array *measures;
    float *verdicts; /* up to two lines for each row, after the measures in the shop's values */
    double *work;    /* for each thread */
} ring_job;

static astra_status measure(const ring_job *job) {
    workshop *shop = job->shop;
    const astra_shape pixels = {1, shop->x.slices, shop->x.columns};
    TRY(RUN_STEP(shop, average, span_shape(job->on_device.means), job->on_device));
    TRY(RUN_STEP(shop, bend, pixels, job->on_device));
    TRY(RUN_STEP(shop, quirk, pixels, job->on_device));
    return astra_array_download(job->measures, shop->values, shop->error);
}

static double *own_work(const ring_job *job) {
    return job->work + STRIPE_WORK * job->shop->x.columns * omp_get_thread_num();
}

static astra_status mend_dead(const ring_job *job, bool *any) {
    workshop *shop = job->shop;
    const int64_t rows = shop->x.slices, columns = shop->x.columns;
    bool found = false;
#pragma omp parallel for num_threads(job->threads) reduction(|| : found)
    for (int64_t row = 0; row < rows; ++row)
        if (heartbeat_goes_on(shop->device->beat))
            found = stripes_find_dead(shop->values + row * MEASURES * columns, columns,
                                      own_work(job), job->verdicts + row * 2 * columns) ||
                    found;
    TRY(heartbeat_check(shop->device->beat, shop->error));
    *any = found;
    if (!found)
        return ASTRA_OK;
    astra_array *live = NULL;
    TRY(workshop_array(shop, shape_of(rows, 2, columns), job->verdicts, &live));
    return RUN_STEP(shop, mend, span_shape(shop->x), {shop->x, live->span});
}

static astra_status subtract_offsets(const ring_job *job, bool only_wide) {
    workshop *shop = job->shop;
    const int64_t rows = shop->x.slices, columns = shop->x.columns;
#pragma omp parallel for num_threads(job->threads)
    for (int64_t row = 0; row < rows; ++row)
        if (heartbeat_goes_on(shop->device->beat))
            stripes_find_offsets(shop->values + row * MEASURES * columns, columns, only_wide,
                                 own_work(job), job->verdicts + row * columns);
    TRY(heartbeat_check(shop->device->beat, shop->error));
    astra_array *offsets = NULL;
    TRY(workshop_array(shop, shape_of(rows, 1, columns), job->verdicts, &offsets));
    return astra_process_sino(ASTRA_OP_ADD_SCALED, shop->sinogram, offsets, NULL, -1, shop->error);
}

/* After Vo, Atwood and Drakopoulos, Optics Express 26 (2018) 28396. */
static astra_status take_sorted_medians(const ring_job *job, int window) {
    workshop *shop = job->shop;
    const backend *table = shop->device->backend;
    const int64_t batch = workshop_rows(shop, sizeof(uint64_t)), views = shop->x.lines,
                  columns = shop->x.columns;
    TRY(table->allocate(shop->device, batch * views * columns * (int64_t)sizeof(uint64_t),
                        &shop->memory, shop->error));
    for (int64_t first = 0; first < shop->x.slices; first += batch) {
        const span rows = workshop_some_rows(shop, first, batch);
        TRY(table->sort_columns(shop->device, rows, shop->memory, shop->error));
        const sorted_median_step step = {rows, shop->memory, window / 2, job->measures->span};
        TRY(RUN_STEP(shop, move_limit, shape_of(1, rows.slices, columns), step));
        TRY(RUN_STEP(shop, sorted_median,
                     shape_of(rows.slices, ceil_div(columns, MEDIAN_RUN), views), step));
    }
    return ASTRA_OK;
}

static astra_status remove_rings(ring_job *job, astra_rings method, int window) {
    workshop *shop = job->shop;
    const int64_t rows = shop->x.slices, columns = shop->x.columns;
    const astra_shape grouped = {rows, min64(shop->x.lines, MOST_GROUPS), columns};
    astra_array *means = NULL, *changes = NULL;
    TRY(workshop_array(shop, grouped, NULL, &means));
    TRY(workshop_array(shop, grouped, NULL, &changes));
    TRY(workshop_array(shop, shape_of(rows, MEASURES, columns), NULL, &job->measures));
    job->on_device = (stripe_measures){shop->x, means->span, changes->span, job->measures->span};
    ALLOCATE(shop->values, rows * (MEASURES + 2) * columns, shop->error);
    ALLOCATE(job->work, STRIPE_WORK * columns * job->threads, shop->error);
    job->verdicts = shop->values + rows * MEASURES * columns;

    bool had_dead = false;
    TRY(measure(job));
    TRY(mend_dead(job, &had_dead));
    if (method == ASTRA_RINGS_DEAD)
        return ASTRA_OK;
    if (had_dead)
        TRY(measure(job));
    TRY(subtract_offsets(job, method != ASTRA_RINGS_AUTO));
    return method == ASTRA_RINGS_SORT ? take_sorted_medians(job, window) : ASTRA_OK;
}

astra_status astra_remove_rings(astra_array *sinogram, astra_rings method, int window,
                                const astra_progress *progress, astra_error *error) {
    REQUIRE((unsigned)method <= ASTRA_RINGS_SORT, error, "%d is not an astra_rings", (int)method);
    REQUIRE(method != ASTRA_RINGS_SORT ||
                (window >= 3 && window <= ASTRA_WIDEST_RING_WINDOW && window % 2 == 1),
            error, "the ring width is %d; it must be odd, from 3 to %d", window,
            ASTRA_WIDEST_RING_WINDOW);
    workshop shop;
    TRY(workshop_open(&shop, sinogram, progress, error));
    ring_job job = {&shop, sinogram->context->threads};
    const astra_status status =
        method == ASTRA_RINGS_OFF ? ASTRA_OK : remove_rings(&job, method, window);
    free(job.work);
    return workshop_close(&shop, status);
}
