#include "calibrate/artefacts/trial_slices.h"

#include "backend/kernels.h"
#include "base/heartbeat.h"
#include "core/bytes.h"
#include "geometry/weights/redundancy.h"

enum { FEWEST_BINS = 32, FEWEST_VIEWS = 40 };

/* With fewer views than this to a bin, streaks would pass for unevenness. */
static const double VIEWS_TO_A_BIN = 0.75;

static int64_t most_bins(int64_t views) {
    return max64(min64(TRIAL_BINS, (int64_t)((double)views / VIEWS_TO_A_BIN)), 1);
}

/* A detector that is well off the axis widens the slice, by as much again at most. */
static int64_t count_bins(const plane_rows *rows) {
    const int64_t columns = count_of(rows->columns),
                  offset = llround(fmin(fabs(2 * rows->orbit.center -
                                             (double)(rows->columns.first + rows->columns.end - 1)),
                                        (double)columns));
    return columns /
           ceil_div(columns + (6 * offset > columns ? offset : 0), most_bins(rows->orbit.views));
}

/* Each view of the trial is one of the scan's, since a mean of several would need their order. */
static int64_t view_taken(const trial_slices *self, const plane_rows *rows, int64_t view) {
    return view * rows->orbit.views / self->rays.lines;
}

static astra_status make_geometry(trial_slices *self, const plane_rows *rows, int64_t bin,
                                  astra_error *error) {
    astra_orbit orbit = rows->orbit;
    double angles[TRIAL_VIEWS];
    for (int64_t view = 0; view < self->rays.lines; ++view)
        angles[view] = orbit.angles[view_taken(self, rows, view)];
    const double magnification =
        orbit.beam == ASTRA_BEAM_FAN ? 1 + orbit.detector_distance / orbit.source_distance : 1;
    const double voxel = orbit.pixel_size * (double)bin / magnification;
    return astra_geometry_create_orbit(
        &(astra_orbit){self->rays.lines, angles, self->rays.slices, self->rays.columns,
                       magnification,
                       (orbit.center - (double)rows->columns.first + 0.5) / (double)bin - 0.5,
                       orbit.beam, orbit.source_distance / voxel, orbit.detector_distance / voxel,
                       orbit.axis_offset / voxel},
        &self->geometry, error);
}

static void bin_rows(const trial_slices *self, const plane_rows *rows, int64_t bin) {
    const int64_t columns = rows->orbit.columns;
    float *out = self->sinogram;
    for (int row = 0; row < rows->count; ++row) {
        const int64_t moved =
            rows->columns.first + llround(rows->centers[row] - rows->orbit.center);
        for (int64_t view = 0; view < self->rays.lines; ++view) {
            const float *line = rows->values[row] + view_taken(self, rows, view) * columns;
            for (int64_t c = 0; c < self->rays.columns; ++c, ++out)
                for (int64_t i = 0; i < bin; ++i)
                    *out += line[clamped(c * bin + i + moved, columns)] / (float)bin;
        }
    }
}

astra_status trial_slices_open(trial_slices *made, astra_context *context, const plane_rows *rows,
                               astra_error *error) {
    const astra_orbit *orbit = &rows->orbit;
    const int64_t bins = count_bins(rows);
    *made = (trial_slices){context, {rows->count, min64(orbit->views, TRIAL_VIEWS), bins}};
    if (bins < FEWEST_BINS || orbit->views < FEWEST_VIEWS)
        return ASTRA_OK;
    TRY(make_geometry(made, rows, count_of(rows->columns) / bins, error));
    astra_weighting weighting;
    TRY(weighting_or_none(made->geometry, &weighting, error));
    if (weighting.arc == 0 || weighting.arc < 0.97 * weighting.needed_arc)
        return ASTRA_OK;
    const astra_grid grid = astra_geometry_default_grid(made->geometry);
    made->voxels = (astra_shape){rows->count, grid.ny, grid.nx};
    ALLOCATE(made->sinogram, count_values(made->rays), error);
    bin_rows(made, rows, count_of(rows->columns) / bins);
    const astra_operator_options options = same_on_every_cpu();
    bool is_possible = false; /* not, for one, if the source passes through the slice's corners */
    return answer_of(astra_fbp_create(context, made->geometry, NULL, ASTRA_FILTER_PARZEN, &options,
                                      &made->fbp, NULL),
                     &is_possible, error);
}

void trial_slices_release(trial_slices *self) {
    astra_operator_destroy(self->op);
    astra_fbp_destroy(self->fbp);
    astra_geometry_destroy(self->geometry);
    free(self->sinogram);
    *self = (trial_slices){0};
}

static astra_status wrap(const trial_slices *self, astra_array_kind kind, const float *values,
                         astra_array **array, astra_error *error) {
    return astra_array_wrap(self->context, kind, kind == ASTRA_VOLUME ? self->voxels : self->rays,
                            (astra_memory){(float *)values}, array, error);
}

astra_status trial_slices_reconstruct(const trial_slices *self, const float *sinogram,
                                      float *slices, astra_error *error) {
    OWNED(astra_array_destroy) astra_array *in = NULL;
    OWNED(astra_array_destroy) astra_array *out = NULL;
    TRY(heartbeat_check(self->context->device->beat, error));
    TRY(wrap(self, ASTRA_SINOGRAM, sinogram, &in, error));
    TRY(wrap(self, ASTRA_VOLUME, slices, &out, error));
    return astra_fbp_run(self->fbp, in, out, NULL, NULL, error);
}

astra_status trial_slices_project(trial_slices *self, const float *slices, float *sinogram,
                                  astra_error *error) {
    const astra_operator_options options = same_on_every_cpu();
    if (!self->op)
        TRY(astra_operator_create(self->context, self->geometry, NULL, &options, &self->op, error));
    OWNED(astra_array_destroy) astra_array *in = NULL;
    OWNED(astra_array_destroy) astra_array *out = NULL;
    TRY(wrap(self, ASTRA_VOLUME, slices, &in, error));
    TRY(wrap(self, ASTRA_SINOGRAM, sinogram, &out, error));
    return astra_operator_forward(self->op, in, out, NULL, NULL, error);
}

/* The fits hold three sinograms and eight sets of slices. FBP and the operator add padded copies.
 */
double trial_slices_bytes(astra_shape scan) {
    const int64_t bins = min64(scan.columns, most_bins(scan.lines)),
                  side = min64(2 * scan.columns, most_bins(scan.lines)) + 2,
                  views = min64(scan.lines, TRIAL_VIEWS);
    return 8 * array_bytes((astra_shape){TRIAL_SLICES, views, bins}) +
           10 * array_bytes((astra_shape){TRIAL_SLICES, side, side}) +
           3 * table_bytes(views, 4 * bins);
}
