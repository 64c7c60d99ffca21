/* Paganin's filter divides each view's transmission, in Fourier space, by 1 + l^2 k^2, where
 * l^2 = (delta / beta) wavelength distance / (4 pi). */
#include "prep/workshop.h"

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

/* A thinner slab may fit more images in a batch. */
double paganin_bytes(astra_shape sinogram, const astra_propagation *beam) {
    const astra_shape images = batch_of_images(sinogram, beam);
    const double each = (double)images.lines * (double)images.columns * 2 * sizeof(float);
    return fmin(fmax(each, BATCH_BYTES), each * (double)ceil_div(sinogram.lines, 2));
}

static astra_status filter_batch(workshop *shop, image_transform *transform, damp_step filter,
                                 int64_t views) {
    const view_pairs pairs = filter.pairs;
    const astra_shape images = {ceil_div(views, 2), pairs.height, pairs.width};
    TRY(RUN_STEP(shop, pad_pair, images, pairs));
    TRY(transform->run(transform, pairs.images, false, shop->error));
    TRY(RUN_STEP(shop, damp, images, filter));
    TRY(transform->run(transform, pairs.images, true, shop->error));
    return RUN_STEP(shop, crop_pair, shape_of(shop->x.slices, views, shop->x.columns), pairs);
}

static astra_status filter_views(workshop *shop, const astra_propagation *beam,
                                 image_transform **transform) {
    const backend *table = shop->device->backend;
    const astra_shape images = batch_of_images(span_shape(shop->x), beam);
    const int64_t views = shop->x.lines, batch = images.slices, height = images.lines,
                  width = images.columns;
    TRY(table->allocate(shop->device, batch * height * width * 2 * (int64_t)sizeof(float),
                        &shop->memory, shop->error));
    TRY(table->create_transform(shop->device, images, transform, shop->error));
    const double turn = 2 * M_PI * smoothing_length(beam);
    damp_step filter = {{shop->x, shop->memory, height, width},
                        (float)fmin(turn / beam->pixel_height / (double)height, 1e9),
                        (float)fmin(turn / beam->pixel_width / (double)width, 1e9)};
    for (int64_t first = 0; first < views; first += 2 * batch) {
        filter.pairs.first_view = first;
        TRY(filter_batch(shop, *transform, filter, min64(2 * batch, views - first)));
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
    workshop shop;
    TRY(workshop_open(&shop, sinogram, progress, error));
    image_transform *transform = NULL;
    const astra_status status = workshop_close(&shop, filter_views(&shop, beam, &transform));
    if (transform)
        transform->destroy(transform);
    return status;
}
