/* Reconstructs a disc from its line integrals with CGLS, on a GPU if there is one. */
#include <astra_c/astra_c.h>
#include <math.h>
#include <stdio.h>

enum { VIEWS = 180, SIDE = 128 };

int main(void) {
    static double angles[VIEWS];
    static float integrals[VIEWS][SIDE], image[SIDE][SIDE];
    const double radius = 40, attenuation = 0.02, center = (SIDE - 1) / 2.0;
    for (int view = 0; view < VIEWS; ++view) {
        angles[view] = acos(-1) * view / VIEWS;
        for (int c = 0; c < SIDE; ++c)
            integrals[view][c] =
                (float)(2 * attenuation * sqrt(fmax(0, pow(radius, 2) - pow(c - center, 2))));
    }

    const astra_orbit beam = {.views = VIEWS,
                              .angles = angles,
                              .rows = 1,
                              .columns = SIDE,
                              .pixel_size = 1,
                              .center = center};
    astra_context *context = NULL;
    astra_geometry *geometry = NULL;
    astra_operator *op = NULL;
    astra_array *sinogram = NULL, *volume = NULL;
    astra_solver *solver = NULL;
    const astra_solver_options cgls = astra_solver_defaults(ASTRA_ALGORITHM_CGLS);
    astra_error error;
    /* ASTRA_OK is 0, so the chain stops at the first failure. */
    const bool failed =
        astra_context_create(NULL, &context, &error) ||
        astra_geometry_create_orbit(&beam, &geometry, &error) ||
        astra_operator_create(context, geometry, NULL, NULL, &op, &error) ||
        astra_array_create(context, ASTRA_SINOGRAM, (astra_shape){1, VIEWS, SIDE}, &sinogram,
                           &error) ||
        astra_array_create(context, ASTRA_VOLUME, (astra_shape){1, SIDE, SIDE}, &volume, &error) ||
        astra_array_upload(sinogram, &integrals[0][0], &error) ||
        astra_solver_create(op, sinogram, volume, &cgls, &solver, &error) ||
        astra_solver_run(solver, 15, NULL, &error) ||
        astra_array_download(volume, &image[0][0], &error);
    if (failed)
        (void)fprintf(stderr, "%s\n", error.message);
    else
        printf("on %s, the middle of the disc is %.3f per pixel\n", astra_context_name(context),
               image[SIDE / 2][SIDE / 2]);

    astra_solver_destroy(solver);
    astra_array_destroy(volume);
    astra_array_destroy(sinogram);
    astra_operator_destroy(op);
    astra_geometry_destroy(geometry);
    astra_context_destroy(context);
    return failed;
}
