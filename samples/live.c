/* FDK of a ball, from raw frames that are pushed as a detector would deliver them. */
#include <astra_c/astra_c.h>
#include <math.h>
#include <stdio.h>

enum { VIEWS = 120, SIDE = 64, WHITE = 40000 };

static const double SOURCE = 100, DETECTOR = 100, PIXEL = 0.2, RADIUS = 2,
                    ATTENUATION = 0.2; /* mm */

/* The ball is on the axis, so every view of it is the same. */
static void expose(uint16_t frame[SIDE][SIDE]) {
    for (int row = 0; row < SIDE; ++row)
        for (int c = 0; c < SIDE; ++c) {
            const double off = PIXEL * hypot(row - (SIDE - 1) / 2.0, c - (SIDE - 1) / 2.0),
                         miss = SOURCE * off / hypot(SOURCE + DETECTOR, off),
                         chord = 2 * sqrt(fmax(0, RADIUS * RADIUS - miss * miss));
            frame[row][c] = (uint16_t)(WHITE * exp(-ATTENUATION * chord));
        }
}

int main(void) {
    static uint16_t frame[SIDE][SIDE];
    static float voxels[SIDE][SIDE][SIDE];
    const astra_live_scan scan = {VIEWS, SIDE, SIDE, ASTRA_VALUE_UINT16};
    astra_settings settings = astra_settings_defaults();
    settings.setup.geometry = ASTRA_GEOMETRY_CONE;
    settings.setup.source_distance = SOURCE;
    settings.setup.detector_distance = DETECTOR;
    settings.setup.pixel_size = PIXEL;
    settings.setup.center = (SIDE - 1) / 2.0;
    settings.angle_step = 360.0 / VIEWS;
    settings.flats = "40000"; /* a real scan gives frames, in scan.flats and scan.darks */

    astra_live *live = NULL;
    astra_context *host = NULL;
    astra_array *volume = NULL, *slice = NULL;
    astra_error error;
    bool failed = astra_live_create(&scan, &settings, NULL, &live, &error) ||
                  astra_context_create(&(astra_context_options){ASTRA_DEVICE_CPU}, &host, &error) ||
                  astra_array_wrap(host, ASTRA_VOLUME, (astra_shape){SIDE, SIDE, SIDE},
                                   (astra_memory){&voxels[0][0][0]}, &volume, &error) ||
                  astra_array_wrap_slices(volume, SIDE / 2, 1, &slice, &error);
    for (int view = 0; view < VIEWS && !failed; ++view) {
        expose(frame);
        failed = astra_live_push(live, view, frame, &error) ||
                 (view == VIEWS / 2 && astra_live_preview(live, SIDE / 2, slice, NULL, &error));
    }
    const float halfway = voxels[SIDE / 2][SIDE / 2][SIDE / 2];
    failed = failed || astra_live_finish(live, volume, NULL, &error);
    if (failed)
        (void)fprintf(stderr, "%s\n", error.message);
    else
        printf("the ball is %.2f per mm halfway, and %.2f in the end\n", halfway,
               voxels[SIDE / 2][SIDE / 2][SIDE / 2]);

    astra_array_destroy(slice);
    astra_array_destroy(volume);
    astra_context_destroy(host);
    astra_live_destroy(live);
    return failed;
}
