#include "live/builder.h"

#include "core/footprint.h"

#include <stdlib.h>

/* Each batch reads and writes the whole volume, which a few dozen views make up for. */
enum { MOST_BATCH_VIEWS = 32, MOST_BATCH_BYTES = 256 << 20 };

static astra_status settle(builder *self, const astra_live_scan *given, astra_error *error) {
    job *run = &self->run;
    astra_settings *s = run->settings;
    TRY(live_check_settings(s, error));
    REQUIRE(!given->angles || (!s->angles && isnan(s->angle_start) && isnan(s->angle_step) &&
                               isnan(s->angle_end)),
            error, "the live scan has its angles, so leave them out of the settings");
    TRY(job_settle_algorithm(run, error));
    TRY(scan_open_live(&run->scan, given, s, run->observer, error));
    TRY(live_check_scan(&run->scan, error));
    TRY(scan_check_fields(&run->scan, error));
    s->pad = or_else(s->pad, 1);
    TRY(scan_pad(&run->scan, error));
    TRY(job_settle_geometry(run, error));
    TRY(box_check_seen(&run->scan, run->problem.geometry, &run->problem.asked, error));
    TRY(job_advise(run, error));
    TRY(borders_init(&self->borders, run, error));
    return problem_rows(&run->problem, run->problem.box.slices, &self->rows, error);
}

static astra_status check_beam(const scan *from, astra_error *error) {
    const float *flats = from->means[STACK_FLATS], *dark = from->means[STACK_DARKS];
    const int64_t columns = count_of(from->rig.across.kept),
                  in_row = scan_flat_sets(from) * columns;
    bool has_beam = !flats;
    for (int64_t i = 0; i < from->file.rows * in_row && !has_beam; ++i)
        has_beam = flats[i] > (dark ? dark[i / in_row * columns + i % columns] : 0);
    REQUIRE(
        has_beam, error,
        "the live scan's flats show no beam above the dark level; check that the flats and darks "
        "are not swapped");
    return ASTRA_OK;
}

static astra_status make_slots(builder *self, astra_value_type type, astra_error *error) {
    scan *from = &self->run.scan;
    const sample_type *values =
        sample_type_named(from->file.stacks[STACK_VIEWS].frames[0].store->type);
    self->frame_bytes = from->file.rows * from->file.columns * values->bytes;
    self->batch_views = min64(min64(MOST_BATCH_VIEWS, from->rig.views),
                              max64(MOST_BATCH_BYTES / self->frame_bytes, 1));
    ALLOCATE(self->slots, 2 * self->batch_views * self->frame_bytes, error);
    ALLOCATE(self->frames, self->batch_views, error);
    ALLOCATE(self->views, self->batch_views, error);
    ALLOCATE(self->shifts, 2 * self->batch_views, error);
    return scan_file_add_memory(&from->file, "the stream of frames",
                                (astra_frames){self->slots, 2 * self->batch_views, type},
                                &self->slot_store, error);
}

static astra_status open_device(builder *self, astra_error *error) {
    job *run = &self->run;
    run->cards = cards_asked(run->settings);
    TRY(cards_start(&run->cards, &run->problem, error));
    const astra_context_options options = cards_place(&run->cards, 0, (int)run->settings->threads);
    run->settings->device.device = options.device;
    astra_context *context = NULL;
    TRY(astra_context_create(&options, &context, error));
    return ring_open(&self->way, context, run->scan.io_threads, error);
}

static feed batch_feed(const builder *self, const scan *from, int64_t views) {
    feed source = self->run.problem.source;
    source.from = from;
    source.context = self->way.context;
    source.way = &self->way;
    source.rig.views = views;
    return source;
}

static astra_status make_arrays(builder *self, astra_error *error) {
    const problem *p = &self->run.problem;
    astra_context *context = self->way.context;
    const feed source = batch_feed(self, &self->run.scan, self->batch_views);
    const astra_shape voxels = {count_of(p->box.slices), p->box.grid.ny, p->box.grid.nx};
    astra_error why;
    if (astra_array_create(context, ASTRA_VOLUME, voxels, &self->volume, &why) != ASTRA_OK)
        return FAIL(error, why.status,
                    "the live volume must fit on %s: %s; take less of it with --slices or --bin",
                    astra_context_name(context), why.message);
    TRY(astra_array_create(context, ASTRA_SINOGRAM, feed_shape(&source, count_of(self->rows)),
                           &self->sinogram, error));
    astra_geometry *geometry = NULL;
    astra_grid grid;
    TRY(problem_part(p, p->box.slices, self->rows, &geometry, &grid, error));
    const astra_operator_options options = problem_options(p);
    const astra_status status =
        fbp_sum_init(&self->sum, context, geometry, &grid, p->settings->filter, &options,
                     self->batch_views, error);
    astra_geometry_destroy(geometry);
    TRY(status);
    /* A batch makes and frees many arrays, and each cudaFree would wait for the caller's work. */
    device *dev = context->device;
    const double passing = fmax(feed_weigh(&source, count_of(self->rows), true).device,
                                2 * array_bytes(astra_array_shape(self->sum.filtered)));
    return dev->backend->set_aside ? dev->backend->set_aside(dev, (int64_t)passing, error)
                                   : ASTRA_OK;
}

astra_status builder_init(builder *made, const astra_live_scan *given,
                          const astra_settings *settings, const astra_observer *observer,
                          astra_error *error) {
    if (observer)
        made->observer = *observer;
    job_init(&made->run, settings, &made->observer);
    CHECK_ROOM(given, astra_live_scan, error);
    TRY(settle(made, given, error));
    TRY(scan_keep_fields(&made->run.scan, error)); /* the caller's frames are not ours to keep */
    TRY(check_beam(&made->run.scan, error));
    TRY(make_slots(made, given->type, error));
    TRY(open_device(made, error));
    TRY(make_arrays(made, error));
    made->run.report.kernel = made->sum.kernel;
    job_tell_device(&made->run, true);
    return astra_context_synchronize(made->way.context, error);
}

void builder_release(builder *self) {
    astra_context *context = self->way.context;
    fbp_sum_release(&self->sum);
    astra_array_destroy(self->volume);
    astra_array_destroy(self->sinogram);
    ring_close(&self->way);
    astra_context_destroy(context);
    job_release(&self->run, ASTRA_OK);
    free(self->shifts);
    free(self->views);
    free(self->frames);
    free(self->slots);
}

static int compare_views(const void *left, const void *right) {
    const arrival *a = left, *b = right;
    return (a->view > b->view) - (a->view < b->view);
}

/* The scan as if these were all its views. It borrows everything. */
static scan scan_of_batch(builder *self, const arrival *arrivals, int64_t count) {
    const scan *whole = &self->run.scan;
    for (int64_t i = 0; i < count; ++i) {
        const int64_t view = self->views[i] = arrivals[i].view;
        self->frames[i] = (frame_ref){self->slot_store, arrivals[i].slot,
                                      whole->file.stacks[STACK_VIEWS].frames[view].time};
        if (whole->shifts)
            memcpy(self->shifts + 2 * i, whole->shifts + 2 * view, 2 * sizeof(double));
    }
    scan some = *whole;
    some.file.stacks[STACK_VIEWS] = (frame_stack){self->frames, count, .constant = NAN};
    some.rig.views = count;
    some.shifts = whole->shifts ? self->shifts : NULL;
    return some;
}

static astra_status settle_rows(builder *self, const scan *some, astra_error *error) {
    const problem *p = &self->run.problem;
    TRY(borders_judge(&self->borders, *some, &self->rows, error));
    astra_geometry *geometry = NULL;
    astra_grid grid;
    TRY(problem_part(p, p->box.slices, self->rows, &geometry, &grid, error));
    const astra_status status =
        fbp_sum_take_rows(&self->sum, self->way.context, geometry, self->batch_views, error);
    astra_geometry_destroy(geometry);
    return status;
}

astra_status builder_add(builder *self, arrival *arrivals, int64_t count,
                         const astra_progress *progress, astra_error *error) {
    qsort(arrivals, (size_t)count, sizeof *arrivals, compare_views); /* as flats are interpolated */
    const scan some = scan_of_batch(self, arrivals, count);
    feed source = batch_feed(self, &some, count);
    if (!self->borders.is_judged)
        TRY(settle_rows(self, &some, error));
    const astra_array rows = array_part(self->sinogram, 0, 0, count_of(self->rows));
    astra_array sinogram = array_part(&rows, 1, 0, count);
    const astra_status status =
        feed_fill(&source, (row_choice){self->rows.first, count_of(self->rows), 1}, &sinogram,
                  progress, error);
    feed_release(&source);
    TRY(status);
    self->repairs.rows = source.repairs.rows;
    self->repairs.made.dead_pixels = source.repairs.made.dead_pixels;
    self->repairs.made.bad_samples += source.repairs.made.bad_samples;
    self->repairs.made.starved_samples += source.repairs.made.starved_samples;
    return fbp_sum_add(&self->sum, self->views, &sinogram, self->volume, progress, error);
}
