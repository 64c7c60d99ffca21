/* astra_scan: the start of a reconstruction, kept open for its caller to read from. */
#include "commands/scan/views.h"
#include "core/call.h"

#include <astra_c/scan.h>
#include <stdlib.h>

struct astra_scan {
    astra_observer observer;
    job_startup start;
    recon_problem problem;
    astra_scan_info info;
    astra_scan_rays rays;
};

/* FBP's problem has the views upright, which suits every method. Where FBP is refused, any solver's
 * gives the rays as they lie. */
static astra_status make_problem(astra_scan *self, astra_error *error) {
    astra_settings request = self->start.request;
    bool takes_fbp = false;
    TRY(answer_of(problem_make(&self->problem, &request, self->start.calibration, NULL, NULL),
                  &takes_fbp, error));
    if (takes_fbp)
        return ASTRA_OK;
    problem_release(&self->problem);
    request.algorithm = ASTRA_ALGORITHM_CGLS;
    request.iterations = 1;
    return problem_make(&self->problem, &request, self->start.calibration, NULL, error);
}

static astra_status find_rays(astra_scan *self, astra_error *error) {
    const acquisition_geometry *views = &self->problem.acquisition;
    self->rays.grid = self->problem.asked.grid;
    self->rays.measured = (astra_range){views->across.before, views->columns - views->across.after};
    if (acquisition_has_vectors(views))
        return acquisition_vectors(views, &self->rays.vectors, error);
    self->rays.orbit =
        self->problem.turns_upright ? acquisition_upright_orbit(views) : acquisition_orbit(views);
    return ASTRA_OK;
}

/* Image files are opened again for each read, and by then the caller may be in another folder. */
static astra_status make_names_absolute(const scan_file *file, astra_error *error) {
    for (const frame_store *store = file->stores; store; store = store->next)
        for (int64_t i = 0; i < store->files.count; ++i) {
            char real[PATH_MAX], **name = &store->files.names[i], *copy = NULL;
            if (**name == '/' || !realpath(*name, real))
                continue;
            DUPLICATE(copy, real, (int64_t)strlen(real) + 1, error);
            free(*name);
            *name = copy;
        }
    return ASTRA_OK;
}

static astra_status open_and_check(astra_scan *self, const char *path,
                                   const astra_settings *settings, astra_error *error) {
    job_startup *start = &self->start;
    TRY(startup_open(start, settings, (startup_terms){path, NULL, {astra_preprocess_options()}},
                     &self->observer, error));
    TRY(acquisition_check_geometry(&start->scan.acquisition, error));
    const astra_progress progress = self->observer.progress;
    self->observer.progress = (astra_progress){0}; /* it is only for this call */
    TRY(startup_check(start, NULL, (check_terms){0}, PROGRESS_BETWEEN(&progress, 0, 0), error));
    TRY(make_problem(self, error));
    describe_scan(start, &self->info);
    TRY(find_rays(self, error));
    TRY(make_names_absolute(&start->scan.file, error));
    return progress_finish(&progress);
}

astra_status astra_scan_open(const char *path, const astra_settings *settings,
                             const astra_observer *observer, astra_scan **scan,
                             astra_error *error) {
    REQUIRE_GIVEN(scan, error);
    *scan = NULL;
    REQUIRE_GIVEN(path, error);
    astra_scan *self = NULL;
    ALLOCATE(self, 1, error);
    if (observer)
        self->observer = *observer;
    const astra_status status = open_and_check(self, path, settings, error);
    if (status == ASTRA_OK)
        *scan = self;
    else
        astra_scan_destroy(self);
    return status;
}

void astra_scan_destroy(astra_scan *scan) {
    if (!scan)
        return;
    free((void *)scan->rays.vectors.values);
    problem_release(&scan->problem);
    startup_close(&scan->start);
    free(scan);
}

const astra_scan_info *astra_scan_get_info(const astra_scan *scan) {
    return scan ? &scan->info : NULL;
}

const astra_scan_rays *astra_scan_get_rays(const astra_scan *scan) {
    return scan ? &scan->rays : NULL;
}

astra_status astra_geometry_create_scan(const astra_scan *scan, astra_geometry **geometry,
                                        astra_error *error) {
    REQUIRE_GIVEN(scan, error);
    return acquisition_make_geometry(&scan->problem.acquisition, scan->problem.turns_upright,
                                     geometry, error);
}

static astra_status read_rows(astra_scan *self, correction_chain *chain, astra_range rows,
                              const astra_array *sinogram, const astra_progress *progress,
                              astra_error *error) {
    int64_t each = 0;
    startup_measure_memory(&self->start);
    TRY(views_prepare(&self->start, chain, rows, &each, PROGRESS_BETWEEN(progress, 0, 0), error));
    const int64_t slabs = ceil_div(count_of(rows), each);
    for (int64_t slab = 0; slab < slabs; ++slab) {
        const int64_t done = slab * each;
        astra_array part = array_part(sinogram, 0, done, min64(each, count_of(rows) - done));
        TRY(views_fill(chain, rows.first + done, &part, PROGRESS_OF_STEP(progress, slab, slabs),
                       error));
    }
    TRY(scan_check_usable(chain->scan, chain->repairs, error));
    scan_warn_of_repairs(chain->scan, chain->repairs);
    return ASTRA_OK;
}

static astra_status check_within(astra_range range, int64_t count, const char *what,
                                 astra_error *error) {
    REQUIRE(range.first >= 0 && range.first < range.end && range.end <= count, error,
            "the %s %" PRId64 ":%" PRId64 " must be some of the scan's %" PRId64, what, range.first,
            range.end, count);
    return ASTRA_OK;
}

astra_status astra_scan_read(astra_scan *scan, int64_t first_row, astra_array *sinogram,
                             const astra_progress *progress, astra_error *error) {
    REQUIRE_GIVEN(scan, error);
    REQUIRE_GIVEN(sinogram, error);
    const astra_shape given = astra_array_shape(sinogram), used = scan->info.used;
    REQUIRE(given.lines == used.lines && given.columns == used.columns, error,
            "the sinogram has %" PRId64 " views of %" PRId64 " columns, but the scan has %" PRId64
            " of %" PRId64,
            given.lines, given.columns, used.lines, used.columns);
    const astra_range rows = {first_row, min64(first_row, INT32_MAX) + given.slices};
    TRY(check_within(rows, used.slices, "rows", error));

    blocking_call call;
    TRY(call_begin(&call, sinogram->context, progress, error));
    staging_buffers staging = {0};
    correction_chain chain = problem_chain(&scan->problem);
    chain.context = sinogram->context;
    chain.staging = &staging;
    astra_status status = staging_open(&staging, chain.context, chain.io_threads, error);
    if (status == ASTRA_OK)
        status = read_rows(scan, &chain, rows, sinogram, call_progress(&call), error);
    status = call_end(&call, status, error);
    chain_release(&chain);
    staging_close(&staging);
    for (int stack = 0; stack < STACKS; ++stack)
        unpacked_forget(&scan->start.scan.unpacked[stack]);
    return status;
}

astra_status astra_scan_read_raw(astra_scan *scan, astra_frame_kind kind, astra_range frames,
                                 astra_range rows, float *values, const astra_progress *progress,
                                 astra_error *error) {
    _Static_assert((int)ASTRA_FRAMES_FLATS == STACK_FLATS && (int)ASTRA_FRAMES_DARKS == STACK_DARKS,
                   "a kind of frame is the index of its stack");
    REQUIRE_GIVEN(scan, error);
    REQUIRE_GIVEN(values, error);
    REQUIRE((unsigned)kind < STACKS, error, "%d is not an astra_frame_kind", (int)kind);
    const scan_file *file = &problem_scan(&scan->problem)->file;
    const frame_stack *all = &file->stacks[kind];
    frames.end = given_or(frames.end, all->count);
    rows.end = given_or(rows.end, file->rows);
    TRY(check_within(frames, all->count, "frames", error));
    TRY(check_within(rows, file->rows, "rows", error));
    const frame_stack some = {all->frames + frames.first, count_of(frames), .constant = NAN};
    return stack_read(&some, (row_choice){rows.first, count_of(rows), 1},
                      (astra_range){0, file->columns}, scan->start.io_threads, values, progress,
                      error);
}
