/* Paganin's filter divides each view's transmission, in Fourier space, by 1 + l^2 k^2, where
 * l^2 = (delta / beta) wavelength distance / (4 pi). */
#include "prep/correction/correction.h"
#include "prep/working/paganin_steps.h"

#include <kiss_fft.h>

enum { BATCH_BYTES = 128 << 20, LEAST_MARGIN = 16 };

static const double WAVELENGTH_AT_1_KEV = 1.23984198e-6; /* mm */

static double smoothing_length(const astra_propagation *beam) {
    return sqrt(beam->delta_over_beta * WAVELENGTH_AT_1_KEV / beam->energy * beam->distance /
                (4 * M_PI));
}

/* Along one axis the kernel is exp(-|x| / l) / (2 l). A short one rings for some pixels more. */
static int64_t margin_in(const astra_propagation *beam, double pixel) {
    return (int64_t)fmin(fmax(ceil(9 * smoothing_length(beam) / pixel), LEAST_MARGIN), MAX_AXIS);
}

int64_t astra_phase_margin(const astra_propagation *beam) {
    return margin_in(beam, beam->pixel_height);
}

/* A kernel far wider than the frame sees only its repeated edges, so more padding adds little. */
static int64_t padded_size(int64_t size, int64_t margin) {
    return kiss_fft_next_fast_size((int)(size + 2 * min64(margin, 2 * (size - 1))));
}

/* Each holds a pair of views. */
static astra_shape batch_of_images(astra_shape sinogram, const astra_propagation *beam) {
    const int64_t height = padded_size(sinogram.slices, margin_in(beam, beam->pixel_height)),
                  width = padded_size(sinogram.columns, margin_in(beam, beam->pixel_width)),
                  fitting = BATCH_BYTES / (height * width * 2 * (int64_t)sizeof(float));
    return (astra_shape){min64(max64(fitting, 1), ceil_div(sinogram.lines, 2)), height, width};
}

static astra_status filter_batch(prep_workspace *workspace, image_transform *transform,
                                 damp_step filter, int64_t views) {
    const view_pairs pairs = filter.pairs;
    const astra_shape images = {ceil_div(views, 2), pairs.height, pairs.width};
    TRY(RUN_STEP(workspace, pad_pair, images, pairs));
    TRY(transform->run(transform, pairs.images, false, workspace->error));
    TRY(RUN_STEP(workspace, damp, images, filter));
    TRY(transform->run(transform, pairs.images, true, workspace->error));
    return RUN_STEP(workspace, crop_pair,
                    shape_of(workspace->x.slices, views, workspace->x.columns), pairs);
}

static astra_status filter_views(prep_workspace *workspace, const astra_propagation *beam,
                                 image_transform **transform) {
    const backend *calls = workspace->device->backend;
    const astra_shape images = batch_of_images(span_shape(workspace->x), beam);
    const int64_t views = workspace->x.lines, batch = images.slices, height = images.lines,
                  width = images.columns;
    TRY(calls->allocate(workspace->device, batch * height * width * 2 * (int64_t)sizeof(float),
                        &workspace->memory, workspace->error));
    TRY(calls->create_transform(workspace->device, images, transform, workspace->error));
    const double turn = 2 * M_PI * smoothing_length(beam);
    damp_step filter = {{workspace->x, workspace->memory, height, width},
                        (float)fmin(turn / beam->pixel_height / (double)height, 1e9),
                        (float)fmin(turn / beam->pixel_width / (double)width, 1e9)};
    for (int64_t first = 0; first < views; first += 2 * batch) {
        filter.pairs.first_view = first;
        TRY(filter_batch(workspace, *transform, filter, min64(2 * batch, views - first)));
    }
    return ASTRA_OK;
}

astra_status astra_retrieve_phase(astra_array *sinogram, const astra_propagation *beam,
                                  const astra_progress *progress, astra_error *error) {
    REQUIRE_GIVEN(beam, error);
    CHECK_ROOM(beam, astra_propagation, error);
    REQUIRE(beam->delta_over_beta > 0 && beam->energy > 0 && beam->distance > 0 &&
                beam->pixel_width > 0 && beam->pixel_height > 0 && isfinite(smoothing_length(beam)),
            error,
            "delta over beta (%g), the energy (%g), the distance (%g) and the pixel (%g x %g) must "
            "all be finite and above 0",
            beam->delta_over_beta, beam->energy, beam->distance, beam->pixel_width,
            beam->pixel_height);
    prep_workspace workspace;
    TRY(prep_workspace_open(&workspace, sinogram, progress, error));
    image_transform *transform = NULL;
    const astra_status status =
        prep_workspace_close(&workspace, filter_views(&workspace, beam, &transform));
    if (transform)
        transform->destroy(transform);
    return status;
}

static astra_status resolve(astra_settings *s, const astra_observer *observer, astra_error *error) {
    REQUIRE(!(s->paganin <= 0), error,
            "--paganin is %g; delta over beta must be above 0, such as 100", s->paganin);
    REQUIRE(!(s->energy <= 0 || s->energy >= 1000), error,
            "--energy is %g; it must be in keV, such as 20", s->energy);
    const bool is_off = isnan(s->paganin);
    warn_unused(observer, is_off && !isnan(s->energy), "--energy", "--paganin");
    warn_unused(observer, is_off && !isnan(s->propagation_distance), "--propagation-distance",
                "--paganin");
    return ASTRA_OK;
}

static bool is_on(const correction_chain *chain) {
    return !isnan(chain->request->paganin);
}

static double energy_of(const correction_chain *chain) {
    return or_else(chain->request->energy, chain->scan->file.energy);
}

static double distance_of(const correction_chain *chain) {
    const double to_detector = chain->acquisition.setup.detector_distance;
    return or_else(chain->request->propagation_distance,
                   acquisition_diverges(&chain->acquisition) && to_detector > 0
                       ? to_detector
                       : chain->scan->file.propagation_distance);
}

/* A diverging beam gives the picture of a plane wave, with both lengths over the magnification. */
static astra_propagation beam_of(const correction_chain *chain) {
    const acquisition_geometry *acquisition = &chain->acquisition;
    const double magnification = acquisition_magnification(acquisition),
                 pixel = acquisition->setup.pixel_size / magnification;
    return (astra_propagation){
        chain->request->paganin, energy_of(chain), distance_of(chain) / magnification,
        pixel * (double)acquisition->across.bin, pixel * (double)acquisition->up.bin};
}

static int64_t halo(const correction_chain *chain) {
    const astra_propagation beam = beam_of(chain);
    return astra_phase_margin(&beam);
}

static astra_status check(const correction_chain *chain, astra_error *error) {
    if (!is_on(chain))
        return ASTRA_OK;
    const open_scan *scan = chain->scan;
    const acquisition_geometry *acquisition = &chain->acquisition;
    const double pixel = acquisition->setup.pixel_size, energy = energy_of(chain),
                 distance = distance_of(chain);
    REQUIRE(!acquisition_has_vectors(acquisition), error,
            "--paganin needs one pixel size and one magnification, which vectors do not give; run "
            "astra-c preprocess with it on the nearest orbit first");
    REQUIRE(!isnan(pixel + energy + distance), error,
            "--paganin needs the pixel size, the photons' energy and the distance to the detector, "
            "and %s does not give them all; add%s%s%s",
            scan->file.path, isnan(pixel) ? " --pixel-size" : "", isnan(energy) ? " --energy" : "",
            isnan(distance) ? " --propagation-distance" : "");
    NOTE(scan->observer, "Paganin's filter for %g keV, %g mm to the detector and a pixel of %g mm",
         energy, distance, pixel);
    warn_repeated(scan, scan->file.was_retrieved, "--paganin");
    if (count_of(acquisition->up.kept) < scan->file.rows && acquisition->rows < halo(chain))
        WARN(scan->observer,
             "Paganin's filter reaches %" PRId64 " rows up and down, but --rows keeps only %" PRId64
             "; keep more, and choose among them with --slices",
             halo(chain), acquisition->rows);
    return ASTRA_OK;
}

static void report(const correction_chain *chain, astra_settings *settings) {
    settings->energy = energy_of(chain);
    settings->propagation_distance = distance_of(chain);
}

static astra_status apply(correction_chain *chain, const correction_pass *pass,
                          astra_error *error) {
    const astra_propagation beam = beam_of(chain);
    return astra_retrieve_phase(pass->out, &beam, NULL, error);
}

/* A thinner slab may fit more images in a batch. cuFFT's workspace is as large again. */
static correction_bytes bytes(const correction_chain *chain, astra_shape in, bool on_gpu) {
    const astra_propagation beam = beam_of(chain);
    const astra_shape images = batch_of_images(in, &beam);
    const double each = (double)images.lines * (double)images.columns * 2 * sizeof(float);
    return (correction_bytes){(1 + on_gpu) *
                              fmin(fmax(each, BATCH_BYTES), each * (double)ceil_div(in.lines, 2))};
}

const correction PAGANIN_CORRECTION = {"paganin",
                                       is_on,
                                       apply,
                                       bytes,
                                       halo,
                                       .works_by_view = true,
                                       .filters_rows = true,
                                       .left_out = FOR_CENTER | FOR_CHECK,
                                       resolve,
                                       check,
                                       report};
