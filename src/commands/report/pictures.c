/* A report's pictures: three cuts through the volume, and a slice without the cures and with. */
#include "commands/report/report.h"
#include "commands/results/thumbnail.h"

enum { WIDEST_PICTURE = 768 };

/* `size` is a voxel's height and width. */
static astra_status draw(grey_image image, const double size[2], picture *made,
                         astra_error *error) {
    made->height = (double)image.height * size[0];
    made->width = (double)image.width * size[1];
    return thumbnail_whole(image, WIDEST_PICTURE, &made->png, error);
}

/* The slice with the most detail; where a tilt was fitted, among those that feel it. The outermost
 * are often only half measured. */
static int64_t telling_slice(grey_image upright, bool has_tilt) {
    int64_t best = upright.height / 2;
    double most = 0;
    for (int64_t z = upright.height / 8; z < upright.height - upright.height / 8; ++z) {
        const float *line = upright.values + z * upright.pitch;
        double detail = 0;
        for (int64_t x = 1; x < upright.width; ++x)
            detail += pow(line[x] - line[x - 1], 2);
        detail *= has_tilt ? fabs((double)z - (double)(upright.height - 1) / 2) : 1;
        best = detail > most ? z : best;
        most = fmax(most, detail);
    }
    return best;
}

static astra_status draw_level_cut(report_pictures *self, const volume_output *output,
                                   grey_scale upright, astra_error *error) {
    const int64_t *shape = output->volume.shape;
    OWNED(free) float *values = NULL;
    ALLOCATE(values, shape[1] * shape[2], error);
    TRY(output_read_middle(output, values, error));
    TRY(grey_scale_of(values, shape[1] * shape[2], &self->scale, error));
    self->scale = (grey_scale){fmin(self->scale.black, upright.black),
                               fmax(self->scale.white, upright.white)};
    return draw((grey_image){values, shape[1], shape[2], shape[2], self->scale},
                output->volume.voxel_size + 1, &self->cuts[0], error);
}

static astra_status draw_cuts(report_pictures *self, const recon_job *job, astra_error *error) {
    const volume_spec *volume = &job->output.volume;
    const int64_t *shape = volume->shape, pitch = shape[2] + shape[1];
    const double *voxel = volume->voxel_size,
                 *uncertainties = job->problem.calibration->alignment.summary.uncertainties;
    OWNED(free) float *values = NULL;
    grey_scale upright;
    ALLOCATE(values, shape[0] * pitch, error);
    TRY(output_read_cuts(&job->output, values, error));
    TRY(grey_scale_of(values, shape[0] * pitch, &upright, error));
    TRY(draw_level_cut(self, &job->output, upright, error));
    const grey_image across_y = {values, shape[0], shape[2], pitch, self->scale},
                     across_x = {values + shape[2], shape[0], shape[1], pitch, self->scale};
    self->cured_slice = volume->first_slice +
                        telling_slice(across_y, !isnan(uncertainties[ASTRA_FIT_DETECTOR_TILT]));
    TRY(draw(across_y, (double[]){voxel[0], voxel[2]}, &self->cuts[1], error));
    return draw(across_x, voxel, &self->cuts[2], error);
}

/* By FBP, which is quick and stands for any method here. The first one sets the grey scale. */
static astra_status draw_slice(recon_job *job, astra_settings request,
                               const scan_calibration *calibration, int64_t slice,
                               grey_scale *scale, picture *made, astra_error *error) {
    job_startup *start = job->start;
    request.algorithm = ASTRA_ALGORITHM_FBP;
    request.slices = (astra_range){slice, slice + 1};
    TRY(request_resolve_method(&request, NULL, error));
    SCOPED(problem_release) recon_problem problem = {0};
    SCOPED(worker_release) slab_worker worker = {0};
    slab_plan plan;
    TRY(problem_make(&problem, &request, calibration, NULL, error));
    TRY(startup_plan(start, &problem, (variant_load){0}, NULL, &plan, error));
    TRY(worker_init(&worker, (worker_terms){&problem, &plan, &problem.solver, &start->beat}, 0,
                    error));
    const astra_progress *at_end = PROGRESS_BETWEEN(observer_progress(start->observer), 1, 1);
    TRY(worker_load(&worker, (row_choice){problem_slices(&problem).first, 1, 1}, at_end, error));
    TRY(worker_solve(&worker, NULL, at_end, error));

    const astra_array solved = worker_slices(&worker, 0, 1);
    const astra_grid *grid = &problem.asked.grid;
    OWNED(free) float *values = NULL;
    ALLOCATE(values, grid->ny * grid->nx, error);
    TRY(astra_array_download(&solved, values, error));
    if (isnan(scale->black))
        TRY(grey_scale_of(values, grid->ny * grid->nx, scale, error));
    return draw((grey_image){values, grid->ny, grid->nx, grid->nx, *scale},
                (double[]){grid->voxel_y, grid->voxel_x}, made, error);
}

/* The corrections that are fitted need no turning off, as the plain scan has no fits. */
static astra_settings uncorrected(astra_settings request) {
    request.zingers = false;
    request.rings = ASTRA_RINGS_OFF;
    request.beam_hardening[0] = NAN;
    request.scatter = 0;
    return request;
}

static bool changes_slices(const recon_job *job) {
    const astra_settings *s = &job->start->request;
    return s->zingers || s->rings || !isnan(s->beam_hardening[0]) || s->scatter > 0 ||
           s->eigenflats || or_else(s->metal, 0) != 0 ||
           calibration_cures(job->problem.calibration, s) & ~job->start->scan.cures &
               ~cure_bit(ASTRA_CURE_SIGNAL);
}

/* The scan as its files describe it, but about the same centre. */
static astra_status draw_cures(report_pictures *self, recon_job *job, astra_error *error) {
    const scan_calibration *cured = job->problem.calibration;
    SCOPED(calibration_release) scan_calibration plain = {0};
    grey_scale scale = {NAN, NAN};
    TRY(calibration_assume(&plain, &job->start->scan, cured->io_threads, error));
    plain.scan.observer = NULL;
    plain.scan.kind = cured->scan.kind;
    plain.fitted.pedestal = cured->fitted.pedestal;
    plain.pad = 1;
    double *center = &plain.scan.acquisition.setup.center;
    *center = or_else(*center, cured->scan.acquisition.setup.center);
    TRY(draw_slice(job, job->start->request, cured, self->cured_slice, &scale, &self->cured[AFTER],
                   error));
    return draw_slice(job, uncorrected(job->start->request), &plain, self->cured_slice, &scale,
                      &self->cured[BEFORE], error);
}

astra_status report_pictures_draw(report_pictures *made, recon_job *job, astra_error *error) {
    TRY(draw_cuts(made, job, error));
    if (!changes_slices(job))
        return ASTRA_OK;
    /* FBP cannot take every geometry, and the page is of use without these two. */
    astra_error why;
    const astra_status status = draw_cures(made, job, &why);
    return status == ASTRA_OK || status == ASTRA_BAD_INPUT || status == ASTRA_UNSUPPORTED
               ? ASTRA_OK
               : FAIL(error, status, "%s", why.message);
}

void report_pictures_release(report_pictures *self) {
    for (int i = 0; i < COUNT_OF(self->cuts); ++i)
        free(self->cuts[i].png);
    free(self->cured[BEFORE].png);
    free(self->cured[AFTER].png);
}
