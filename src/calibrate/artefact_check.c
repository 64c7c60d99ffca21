/* Measures the artefacts that a run corrects only on request, and fits what their corrections need.
 * The measures do not depend on the flags, so one check serves all the points of a sweep. */
#include "calibrate/artefacts/dense_parts.h"
#include "calibrate/artefacts/eigenflat_fit.h"
#include "calibrate/artefacts/hardening_fit.h"
#include "calibrate/artefacts/metal_fit.h"
#include "calibrate/artefacts/ring_share.h"
#include "calibrate/check.h"
#include "prep/stored/zingers_steps.h"
#include "prep/working/soft_rings.h"

/* From these on, the check names a flag. */
static const double NOTABLE_CUPPING = 0.04, NOTABLE_STREAKS = 0.02, NOTABLE_RINGS = 0.03,
                    NOTABLE_SPOTS = 2e-6;
enum { FEWEST_STRUCK_VIEWS = 5 };
static const float SHALLOWEST_SPOT = 0.2F; /* in attenuation */

/* Whether nothing passes these columns in any view. */
static bool see_only_air(const sampler *self, astra_range columns) {
    const double faintest = 0.02 + 5 * usual_noise(self) / sqrt((double)count_of(columns));
    bool is_air = true;
    for (int64_t row = 0; row < self->rows.count; ++row)
        for (int64_t view = 0; view < self->chain.acquisition.views; ++view)
            is_air &= mean_of_columns(sampled_line(self, row, view), columns) < faintest;
    return is_air;
}

/* Those about the axis that hold the sample, so that a small one gets small voxels. */
static astra_range choose_columns(const sampler *self, double center) {
    enum { FEWEST = 64, RIM = 8 };
    const astra_range shadow = self->calibration->seen.shadow,
                      all = {0, self->chain.acquisition.columns};
    const double reach =
        fmax(1.3 * fmax(center - (double)shadow.first, (double)shadow.end - center), FEWEST / 2.0);
    const astra_range about = {llround(center - reach), llround(center + reach)};
    return count_of(shadow) > 0 && about.first >= 0 && about.end <= all.end &&
                   see_only_air(self, (astra_range){about.first, about.first + RIM}) &&
                   see_only_air(self, (astra_range){about.end - RIM, about.end})
               ? about
               : all;
}

/* The sampled rows with the most sample, and in a cone those of them nearest the source's plane. */
static plane_rows choose_rows(const sampler *self) {
    const acquisition_geometry unbinned = scan_unbinned(self->scan);
    const astra_orbit orbit = acquisition_orbit(&unbinned);
    const double middle = (double)(orbit.rows - 1) / 2 + orbit.row_shift,
                 focal_length = orbit.source_distance + orbit.detector_distance;
    plane_rows rows = {orbit, choose_columns(self, orbit.center)};
    rows.orbit.beam = orbit.beam == ASTRA_BEAM_PARALLEL ? ASTRA_BEAM_PARALLEL : ASTRA_BEAM_FAN;
    double worths[SAMPLE_ROWS] = {0}, heights[SAMPLE_ROWS] = {0}, best = 0;
    for (int64_t row = 0; row < self->rows.count; ++row) {
        heights[row] = (double)(self->rows.first + row * self->rows.step) - middle;
        for (int64_t view = 0; view < orbit.views; view += ceil_div(orbit.views, 32))
            worths[row] +=
                mean_of_columns(sampled_line(self, row, view), (astra_range){0, orbit.columns});
        if (orbit.beam == ASTRA_BEAM_CONE)
            worths[row] /= 1 + pow(heights[row] * orbit.pixel_size / focal_length / 0.1, 2);
    }
    for (; rows.count < TRIAL_SLICES; ++rows.count) {
        int64_t row = 0;
        for (int64_t other = 1; other < self->rows.count; ++other)
            row = worths[other] > worths[row] ? other : row;
        best = fmax(best, worths[row]);
        if (!(worths[row] > best / 3))
            break;
        worths[row] = 0;
        rows.values[rows.count] = sampled_line(self, row, 0);
        rows.centers[rows.count] = orbit.center + heights[row] * tan(orbit.detector_tilt);
    }
    return rows;
}

/* Why no row can be reconstructed on its own, or NULL. */
static const char *obstacle_to_slices(const sampler *self) {
    const acquisition_geometry *acquisition = &self->chain.acquisition;
    return acquisition_has_vectors(acquisition)               ? "the geometry is of vectors"
           : acquisition->heights                             ? "it is a helix"
           : or_else(acquisition->setup.lamino_angle, 0) != 0 ? "it is laminography"
           : self->calibration->seen.width_ratio > 0 || self->scan->file.was_padded
               ? "the sample is wider than the view"
               : NULL;
}

static astra_status look_at_slices(const sampler *self, const plane_rows *rows,
                                   hardening_fit *hardening, double *streaks, astra_error *error) {
    SCOPED(trial_slices_release) trial_slices small = {0};
    SCOPED(regions_release) slice_regions regions = {0};
    OWNED(free) float *slices = NULL;
    TRY(trial_slices_open(&small, self->chain.context, rows, error));
    if (!small.fbp)
        return ASTRA_OK;
    ALLOCATE(slices, count_values(small.voxels), error);
    TRY(trial_slices_reconstruct(&small, small.sinogram, slices, error));
    TRY(regions_find(&regions, small.voxels, slices, NULL, error));
    TRY(dense_parts_bridge(streaks, &small, slices, &regions, error));
    return hardening_fit_to(hardening, &small, slices, &regions, error);
}

static void tell_of_hardening(const sampler *self, const hardening_fit *fit) {
    const astra_observer *observer = self->scan->observer;
    const double percent = round(100 * fit->cupping);
    switch (fit->verdict) {
    case HARDENING_UNKNOWN:
        WARN(observer,
             "--beam-hardening auto changes nothing, as %s; give the values that it finds for "
             "another scan of the same material",
             obstacle_to_slices(self) ? obstacle_to_slices(self)
                                      : "the views give no clear slice with an even part");
        break;
    case HARDENING_ABSENT:
        NOTE(observer, "the slices show no beam hardening, so none is corrected");
        break;
    case HARDENING_REFUTED:
        NOTE(
            observer,
            "the slices are cupped by %g%%, but the views show that the sample is, so that is kept",
            percent);
        break;
    case HARDENING_PLAUSIBLE:
        WARN(observer,
             "cupping of %g%% is taken for beam hardening, and corrected; these views cannot tell "
             "it from a density that rises smoothly toward the sample's surface",
             percent);
        break;
    case HARDENING_CONFIRMED:
        NOTE(observer, "beam hardening that cups the slices by %g%% is corrected", percent);
        break;
    }
}

/* A gap between two dense parts may be open for one view, but is near by in the views about it. */
static bool is_brightest_near(const float *line, int64_t columns, int64_t c, float margin) {
    enum { REACH = 12 };
    bool is_brightest = true;
    for (int64_t k = max64(c - REACH, 0); k <= min64(c + REACH, columns - 1); ++k)
        is_brightest &= smaller(line[k - columns], line[k + columns]) - line[c] > margin;
    return is_brightest;
}

/* A view that was jolted, or that looks along a lattice, is darker than both its neighbours in some
 * places as well as brighter in others. A spot only adds light. */
static float darkest_spike(const float *line, int64_t columns) {
    float darkest = 0;
    for (int64_t c = 0; c < columns; ++c)
        darkest = larger(darkest, line[c] - larger(line[c - columns], line[c + columns]));
    return darkest;
}

/* In spots that are far deeper than noise, which grows with attenuation. */
static int64_t count_in_spots(const span *x, int64_t row, int64_t view, float noise) {
    const int64_t columns = x->columns;
    const float *line = span_at(x, row, view, 0), *before = line - columns, *after = line + columns,
                least = larger(SHALLOWEST_SPOT, 8 * noise),
                depth = larger(least, 3 * darkest_spike(line, columns));
    int64_t count = 0;
    for (int64_t c = 0; c < columns; ++c)
        count += smaller(before[c], after[c]) - line[c] > depth &&
                 is_brightest_near(line, columns, c, depth / 2) &&
                 is_in_spot(x, row, view, c, larger(least, 8 * noise * expf(before[c] / 2)));
    return count;
}

/* As a share of the samples. */
static double measure_spots(const sampler *self) {
    const span x = dense_span(self->sinogram, chain_shape(&self->chain, self->rows.count));
    const float noise = (float)usual_noise(self);
    int64_t count = 0, struck = 0;
#pragma omp parallel for num_threads(self->scan->request->threads) reduction(+ : count, struck)
    for (int64_t view = 2; view < x.lines - 2; ++view) {
        int64_t found = 0;
        for (int64_t row = 0; row < x.slices; ++row)
            found += count_in_spots(&x, row, view, noise);
        count += found;
        struck += found > 0;
    }
    return struck < FEWEST_STRUCK_VIEWS ? 0 : (double)count / shape_values(span_shape(x));
}

/* Gives whether the user should hear of it, as the run will not take the advice. */
static bool advise_if(const sampler *self, bool is_notable, astra_cure cure) {
    scan_calibration *calibration = self->calibration;
    const correction_chain chain = calibration_chain(calibration, self->scan->request);
    calibration->fitted.advised |= is_notable ? cure_bit(cure) : 0;
    calibration->seen.artefacts.advised = advice_open(&chain) & ~advice_taken(&chain);
    if (advice_taken(&chain) & cure_bit(cure))
        NOTE(self->scan->observer, "--auto-correct adds --%s", astra_cure_name(cure));
    return calibration->seen.artefacts.advised & cure_bit(cure);
}

astra_status find_eigenflats(sampler *self, astra_error *error) {
    eigenflat_model *model = &self->calibration->fitted.eigenflats;
    if (!self->scan->request->eigenflats)
        return ASTRA_OK;
    TRY(eigenflat_fit(model, &self->chain, self->sinogram, self->progress, error));
    if (model->count > 0)
        NOTE(self->scan->observer, "the beam is followed with %d eigenflat%s", model->count,
             model->count > 1 ? "s" : "");
    else
        NOTE(self->scan->observer,
             "the flats differ only by noise, so --eigenflats changes nothing");
    return ASTRA_OK;
}

void check_spots(const sampler *self) {
    /* A signal's bright spots are no dips, and a spot is told by the views next to it in angle. */
    const acquisition_geometry *views = &self->scan->acquisition;
    if (self->scan->kind == ASTRA_INPUT_SIGNAL ||
        (views->angles && !angles_run_in_order(views->angles, views->views)))
        return;
    scan_calibration *calibration = self->calibration;
    const int64_t cure = cure_bit(ASTRA_CURE_ZINGERS);
    calibration->seen.artefacts.spots = measure_spots(self);
    calibration->fitted.advised &= ~cure;
    calibration->fitted.advised |= calibration->seen.artefacts.spots >= NOTABLE_SPOTS ? cure : 0;
}

/* A jolt that took a grain out of a row for one view may since have been undone. */
static void tell_of_spots(const sampler *self) {
    const double *spots = &self->calibration->seen.artefacts.spots;
    if (*spots > 0 && self->scan->shifts)
        check_spots(self);
    if (advise_if(self, *spots >= NOTABLE_SPOTS, ASTRA_CURE_ZINGERS))
        WARN(self->scan->observer, "%.1g%% of the samples lie in bright spots; add --zingers",
             100 * *spots);
}

static astra_status check_rings(const sampler *self, const plane_rows *rows, astra_error *error) {
    double *rings = &self->calibration->seen.artefacts.rings;
    /* Where the flats are many, their noise is not worth a word. */
    const double flats = (double)self->scan->file.stacks[STACK_FLATS].count,
                 noise = usual_noise(self) *
                         sqrt(2 / (double)rows->orbit.views + (flats >= 10 ? 1 / flats : 0));
    TRY(ring_share_of(self->chain.context, rows, noise, rings, error));
    if (advise_if(self, *rings >= NOTABLE_RINGS, ASTRA_CURE_RINGS))
        WARN(self->scan->observer, "rings change the slices by about %.0f%%; add --rings auto",
             100 * *rings);
    return ASTRA_OK;
}

static astra_status check_slices(const sampler *self, const plane_rows *rows, astra_error *error) {
    astra_artefacts *measures = &self->calibration->seen.artefacts;
    hardening_fit hardening = {0};
    double streaks = 0;
    if (rows->count > 0 && !obstacle_to_slices(self))
        TRY(look_at_slices(self, rows, &hardening, &streaks, error));
    if (hardening.verdict != HARDENING_UNKNOWN) {
        measures->cupping = hardening.verdict == HARDENING_REFUTED ? 0 : hardening.cupping;
        measures->streaks = streaks;
    }
    self->calibration->fitted.hardening = hardening.curve;
    if (advise_if(self, measures->cupping >= NOTABLE_CUPPING, ASTRA_CURE_BEAM_HARDENING))
        WARN(self->scan->observer, "the slices are cupped by %.0f%%%s; add --beam-hardening auto",
             100 * hardening.cupping,
             hardening.verdict == HARDENING_PLAUSIBLE
                 ? ", which is beam hardening unless the sample is denser toward its surface"
                 : "");
    if (advise_if(self, measures->streaks >= NOTABLE_STREAKS, ASTRA_CURE_METAL))
        WARN(self->scan->observer,
             "dense parts streak the slices by about %.0f%%; add --metal auto", 100 * streaks);
    const correction_chain chain = calibration_chain(self->calibration, self->scan->request);
    if (!fits_hardening(&chain))
        return ASTRA_OK;
    hardening_curve *curve = &self->calibration->fitted.hardening;
    if (hardening.verdict == HARDENING_UNKNOWN && self->calibration->seen.disc.radius > 0) {
        TRY(fit_hardening_to_disc(self, curve, error));
        NOTE(self->scan->observer, "the rays through the disc's solid parts show %s",
             curve->factors[0] != 0 ? "beam hardening, which is corrected" : "no beam hardening");
    } else {
        tell_of_hardening(self, &hardening);
    }
    return ASTRA_OK;
}

/* Their streaks would pass for rings or for cupping. */
static astra_status remove_spots(const sampler *self, astra_error *error) {
    for (int64_t row = 0; row < self->rows.count; ++row) {
        OWNED(astra_array_destroy) astra_array *array = NULL;
        TRY(astra_array_wrap(self->chain.context, ASTRA_SINOGRAM, chain_shape(&self->chain, 1),
                             (astra_memory){(float *)sampled_line(self, row, 0)}, &array, error));
        TRY(astra_remove_zingers(array, SHALLOWEST_SPOT / 2, NULL, error));
    }
    return ASTRA_OK;
}

static astra_status find_metal(const sampler *self, astra_error *error) {
    correction_chain chain = calibration_chain(self->calibration, self->scan->request);
    metal_model *model = &self->calibration->fitted.metal;
    chain.context = self->chain.context;
    if (!removes_metal(&chain))
        return ASTRA_OK;
    const double needed = sampler_bytes(self->calibration) + metal_fit_bytes(&chain);
    if (needed > (double)self->terms->memory)
        return FAIL(error, ASTRA_OUT_OF_MEMORY,
                    "finding the dense parts needs %s of RAM, and the most that can be had is %s; "
                    "give --metal 0, or --bin",
                    size_text(needed).text, size_text((double)self->terms->memory).text);
    TRY(metal_fit(model, &chain, self->progress, error));
    if (model->parts.values)
        NOTE(self->scan->observer, "the streaks of parts that are denser than %g are removed",
             model->threshold);
    else if (model->threshold > 0)
        WARN(self->scan->observer,
             "--metal changes nothing, as no part is denser than %g; give a value of the volume",
             model->threshold);
    else
        NOTE(self->scan->observer,
             "no part is far denser than the rest, so --metal changes nothing");
    return ASTRA_OK;
}

astra_status check_artefacts(const sampler *self, astra_error *error) {
    tell_of_spots(self);
    if (self->calibration->seen.artefacts.spots > 0)
        TRY(remove_spots(self, error));
    const acquisition_geometry *acquisition = &self->chain.acquisition;
    const plane_rows rows =
        acquisition_is_circle(acquisition) ? choose_rows(self) : (plane_rows){0};
    if (rows.count > 0 && soft_rings_apply_to(acquisition))
        TRY(check_rings(self, &rows, error));
    TRY(check_slices(self, &rows, error));
    return find_metal(self, error);
}

static double measuring_bytes(const scan_calibration *calibration) {
    const acquisition_geometry unbinned = scan_unbinned(&calibration->scan);
    if (!acquisition_is_circle(&unbinned))
        return array_bytes((astra_shape){1, unbinned.views, unbinned.columns});
    const astra_orbit orbit = acquisition_orbit(&unbinned);
    return fmax(trial_slices_bytes((astra_shape){1, orbit.views, orbit.columns}),
                soft_rings_apply_to(&unbinned)
                    ? ring_share_bytes(&orbit, (int)calibration->scan.request->threads)
                    : 0);
}

double artefacts_bytes(const scan_calibration *calibration) {
    const correction_chain chain = calibration_chain(calibration, calibration->scan.request);
    return fmax(fmax(measuring_bytes(calibration), eigenflat_fit_bytes(&calibration->scan)),
                removes_metal(&chain) ? metal_fit_bytes(&chain) : 0);
}
