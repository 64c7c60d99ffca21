#include "commands/live/builder.h"

#include "core/bytes.h"
#include "io/readers/readers.h"

#include <stdlib.h>

/* Each batch reads and writes the whole volume, which a few dozen views make up for. */
enum { MOST_BATCH_VIEWS = 32, MOST_BATCH_BYTES = 256 << 20 };

static astra_status resolve(builder *self, const astra_live_scan *given, const astra_settings *s,
                            astra_error *error) {
    job_startup *start = &self->start;
    const recon_problem *problem = &self->problem;
    TRY(live_check_settings(s, error));
    REQUIRE(!given->angles || (!s->angles && isnan(s->angle_start) && isnan(s->angle_step) &&
                               isnan(s->angle_end)),
            error, "the live scan has its angles, so leave them out of the settings");
    TRY(startup_open(start, s, (startup_terms){.live = given}, &self->observer, error));
    TRY(live_check_scan(start, error));
    TRY(calibration_of_fields(&start->measured, &start->scan, start->io_threads, error));
    start->calibration = &start->measured;
    TRY(problem_make(&self->problem, &start->request, start->calibration, NULL, error));
    TRY(problem_check_seen(problem, error));
    TRY(problem_advise(problem, error));
    return problem_rows(problem, problem->box.slices, &self->rows, error);
}

static astra_status check_beam(const scan_calibration *calibration, astra_error *error) {
    const open_scan *scan = &calibration->scan;
    const float *flats = calibration->fitted.means[STACK_FLATS],
                *dark = calibration->fitted.means[STACK_DARKS];
    const int64_t columns = count_of(scan->acquisition.across.kept),
                  in_row = scan_flat_sets(scan) * columns;
    bool has_beam = !flats;
    for (int64_t i = 0; i < scan->file.rows * in_row && !has_beam; ++i)
        has_beam = flats[i] > (dark ? dark[i / in_row * columns + i % columns] : 0);
    REQUIRE(
        has_beam, error,
        "the live scan's flats show no beam above the dark level; check that the flats and darks "
        "are not swapped");
    return ASTRA_OK;
}

static astra_status make_slots(builder *self, astra_value_type type, astra_error *error) {
    open_scan *scan = &self->start.scan;
    const sample_type *values =
        sample_type_named(scan->file.stacks[STACK_VIEWS].frames[0].store->type);
    self->frame_bytes = scan->file.rows * scan->file.columns * values->bytes;
    self->batch_views = min64(min64(MOST_BATCH_VIEWS, scan->acquisition.views),
                              max64(MOST_BATCH_BYTES / self->frame_bytes, 1));
    ALLOCATE(self->slots, 2 * self->batch_views * self->frame_bytes, error);
    ALLOCATE(self->frames, self->batch_views, error);
    ALLOCATE(self->views, self->batch_views, error);
    ALLOCATE(self->shifts, 2 * self->batch_views, error);
    return scan_file_add_memory(&scan->file, "the stream of frames",
                                (astra_stack){self->slots, 2 * self->batch_views, scan->file.rows,
                                              scan->file.columns, type},
                                &self->slot_store, error);
}

static astra_status open_device(builder *self, astra_error *error) {
    job_startup *start = &self->start;
    TRY(gpus_start(&start->gpus, &self->problem, error));
    const astra_context_options options = gpus_place(&start->gpus, 0, (int)start->request.threads);
    astra_context *context = NULL;
    TRY(astra_context_create(&options, &context, error));
    return staging_open(&self->staging, context, start->io_threads, error);
}

static correction_chain batch_chain(const builder *self, const open_scan *scan, int64_t views) {
    correction_chain chain = problem_chain(&self->problem);
    chain.scan = scan;
    chain.context = self->staging.context;
    chain.staging = &self->staging;
    chain.acquisition.views = views;
    return chain;
}

static astra_status make_arrays(builder *self, astra_error *error) {
    const recon_problem *p = &self->problem;
    astra_context *context = self->staging.context;
    const correction_chain chain =
        batch_chain(self, problem_scan(&self->problem), self->batch_views);
    const astra_shape voxels = {count_of(p->box.slices), p->box.grid.ny, p->box.grid.nx};
    astra_error why;
    if (astra_array_create(context, ASTRA_VOLUME, voxels, &self->volume, &why) != ASTRA_OK)
        return FAIL(error, why.status,
                    "the live volume must fit on %s: %s; take less of it with --slices or --bin",
                    astra_context_name(context), why.message);
    TRY(astra_array_create(context, ASTRA_SINOGRAM, chain_shape(&chain, count_of(self->rows)),
                           &self->sinogram, error));
    OWNED(astra_geometry_destroy) astra_geometry *geometry = NULL;
    astra_grid grid;
    TRY(problem_part(p, p->box.slices, self->rows, &geometry, &grid, error));

    /* The whole scan's projector, so that the volume is the one that `reconstruct` would make. */
    const astra_operator_options options = gpus_options(&self->start.gpus, &p->task);
    TRY(fbp_sum_init(&self->sum, context, geometry, &grid, p->request.filter, &options,
                     self->batch_views, error));
    /* A batch makes and frees many arrays, and each cudaFree would wait for the caller's work. */
    device *dev = context->device;
    const double passing = fmax(chain_bytes(&chain, count_of(self->rows), true).device,
                                2 * array_bytes(astra_array_shape(self->sum.filtered)));
    return dev->backend->set_aside ? dev->backend->set_aside(dev, (int64_t)passing, error)
                                   : ASTRA_OK;
}

astra_status builder_init(builder *made, const astra_live_scan *given,
                          const astra_settings *settings, const astra_observer *observer,
                          astra_error *error) {
    if (observer)
        made->observer = *observer;
    const astra_settings defaults = astra_settings_defaults();
    CHECK_ROOM(given, astra_live_scan, error);
    TRY(resolve(made, given, settings ? settings : &defaults, error));

    TRY(check_beam(made->start.calibration, error));
    TRY(make_slots(made, given->type, error));
    TRY(open_device(made, error));
    TRY(make_arrays(made, error));
    made->report = problem_report(&made->problem);
    made->report.applied = problem_scan(&made->problem)->cures;
    made->report.kernel = made->sum.kernel;
    gpus_report(&made->start.gpus, made->sum.kernel, &made->report.settings);
    gpus_tell(&made->start.gpus, &made->start.request, made->sum.kernel, &made->observer);
    return astra_context_synchronize(made->staging.context, error);
}

void builder_release(builder *self) {
    astra_context *context = self->staging.context;
    fbp_sum_release(&self->sum);
    astra_array_destroy(self->volume);
    astra_array_destroy(self->sinogram);
    staging_close(&self->staging);
    astra_context_destroy(context);
    problem_release(&self->problem);
    startup_close(&self->start);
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
static open_scan scan_of_batch(builder *self, const arrival *arrivals, int64_t count) {
    const open_scan *whole = problem_scan(&self->problem);
    for (int64_t i = 0; i < count; ++i) {
        const int64_t view = self->views[i] = arrivals[i].view;
        self->frames[i] = (frame_ref){self->slot_store, arrivals[i].slot,
                                      whole->file.stacks[STACK_VIEWS].frames[view].time};
        if (whole->shifts)
            memcpy(self->shifts + 2 * i, whole->shifts + 2 * view, 2 * sizeof(double));
    }
    open_scan some = *whole;
    some.file.stacks[STACK_VIEWS] = (frame_stack){self->frames, count, .constant = NAN};
    some.acquisition.views = count;
    some.shifts = whole->shifts ? self->shifts : NULL;
    return some;
}

/* Takes out of `rows` those beyond the detector that no sample needs. */
static astra_status resolve_rows(builder *self, const open_scan *some, astra_error *error) {
    const recon_problem *p = &self->problem;
    bool runs_off[2];
    TRY(check_borders(p->calibration, some, runs_off, &self->cut_sides, error));
    astra_range *rows = &self->rows;
    if (!runs_off[0])
        rows->first = min64(max64(rows->first, 0), rows->end - 1);
    if (!runs_off[1])
        rows->end = max64(min64(rows->end, p->acquisition.rows), rows->first + 1);
    self->repeats_rows = rows->first < 0 || rows->end > p->acquisition.rows;
    self->knows_borders = true;

    OWNED(astra_geometry_destroy) astra_geometry *geometry = NULL;
    astra_grid grid;
    TRY(problem_part(p, p->box.slices, self->rows, &geometry, &grid, error));
    return fbp_sum_take_rows(&self->sum, self->staging.context, geometry, self->batch_views, error);
}

astra_status builder_add(builder *self, arrival *arrivals, int64_t count,
                         const astra_progress *progress, astra_error *error) {
    qsort(arrivals, (size_t)count, sizeof *arrivals, compare_views); /* as flats are interpolated */
    const open_scan some = scan_of_batch(self, arrivals, count);
    SCOPED(chain_release) correction_chain chain = batch_chain(self, &some, count);
    if (!self->knows_borders)
        TRY(resolve_rows(self, &some, error));
    const astra_array rows = array_part(self->sinogram, 0, 0, count_of(self->rows));
    astra_array sinogram = array_part(&rows, 1, 0, count);
    TRY(chain_fill(&chain, (row_choice){self->rows.first, count_of(self->rows), 1}, &sinogram,
                   progress, error));
    self->repairs.rows = chain.repairs.rows;
    self->repairs.made.dead_pixels = chain.repairs.made.dead_pixels;
    self->repairs.made.bad_samples += chain.repairs.made.bad_samples;
    self->repairs.made.starved_samples += chain.repairs.made.starved_samples;
    return fbp_sum_add(&self->sum, self->views, &sinogram, self->volume, progress, error);
}

astra_status builder_finish(builder *self, astra_error *error) {
    const recon_problem *problem = &self->problem;
    TRY(scan_check_usable(problem_scan(problem), self->repairs, error));
    scan_warn_of_repairs(problem_scan(problem), self->repairs);
    if (self->repeats_rows) {
        tell_of_repeated_rows(&self->observer);
        self->report.applied |= cure_bit(ASTRA_CURE_EXTEND_VOLUME);
    }
    /* One side of an offset detector is meant to lie in the sample. */
    const bool is_offset = problem->weighting.redundancy == ASTRA_REDUNDANCY_OFFSET_DETECTOR;
    if (self->cut_sides > is_offset && problem->calibration->pad == 1)
        WARN(&self->observer, "the sample is truncated, which skews all values; reconstruct the "
                              "saved scan, and give later live runs the --pad that this finds");
    return ASTRA_OK;
}
