/* SIRT, written out from the projector and the element-wise operators:
 *
 *     x += C A' R (b - A x),  where R and C invert the sums of A's rows and of its columns. */
#include <astra_c/astra_c.h>
#include <math.h>
#include <stdio.h>

enum { VIEWS = 90, SIDE = 64 };
enum { X, C, STEP, B, R, RESIDUAL, ARRAYS }; /* three volumes, then three sinograms */

/* ASTRA_OK is 0, so each chain stops at its first failure. */
static bool sirt(astra_operator *op, astra_array **a, int iterations, astra_error *e) {
    bool failed = astra_process_vol(ASTRA_OP_SET_SCALAR, a[STEP], NULL, NULL, 1, e) ||
                  astra_operator_forward(op, a[STEP], a[R], NULL, NULL, e) ||
                  astra_process_sino(ASTRA_OP_INVERT, a[R], NULL, NULL, 0, e) ||
                  astra_process_sino(ASTRA_OP_SET_SCALAR, a[RESIDUAL], NULL, NULL, 1, e) ||
                  astra_operator_adjoint(op, a[RESIDUAL], a[C], NULL, NULL, e) ||
                  astra_process_vol(ASTRA_OP_INVERT, a[C], NULL, NULL, 0, e);
    for (int i = 0; i < iterations && !failed; ++i)
        failed = astra_operator_forward(op, a[X], a[RESIDUAL], NULL, NULL, e) ||
                 astra_process_sino(ASTRA_OP_SCALE_AND_ADD, a[RESIDUAL], a[B], NULL, -1, e) ||
                 astra_process_sino(ASTRA_OP_MULTIPLY, a[RESIDUAL], a[R], NULL, 0, e) ||
                 astra_operator_adjoint(op, a[RESIDUAL], a[STEP], NULL, NULL, e) ||
                 astra_process_vol(ASTRA_OP_ADD_PRODUCT, a[X], a[C], a[STEP], 0, e);
    return failed;
}

int main(void) {
    static double angles[VIEWS];
    static float chords[VIEWS][SIDE], image[SIDE][SIDE];
    const astra_orbit beam = {VIEWS, angles, 1, SIDE, .pixel_size = 1, .center = (SIDE - 1) / 2.0};
    for (int view = 0; view < VIEWS; ++view) {
        angles[view] = acos(-1) * view / VIEWS;
        for (int c = 0; c < SIDE; ++c) /* through a disc of radius 20 and attenuation 0.02 */
            chords[view][c] = (float)(0.04 * sqrt(fmax(0, 400 - pow(c - beam.center, 2))));
    }

    astra_context *context = NULL;
    astra_geometry *geometry = NULL;
    astra_operator *op = NULL;
    astra_array *arrays[ARRAYS] = {NULL};
    astra_error error;
    bool failed = astra_context_create(NULL, &context, &error) ||
                  astra_geometry_create_orbit(&beam, &geometry, &error) ||
                  astra_operator_create(context, geometry, NULL, NULL, &op, &error);
    for (int i = 0; i < ARRAYS && !failed; ++i) {
        const astra_array_kind kind = i < B ? ASTRA_VOLUME : ASTRA_SINOGRAM;
        failed =
            astra_array_create(context, kind, astra_operator_shape(op, kind), &arrays[i], &error);
    }
    failed = failed || astra_array_upload(arrays[B], &chords[0][0], &error) ||
             sirt(op, arrays, 100, &error) || astra_array_download(arrays[X], &image[0][0], &error);
    if (failed)
        (void)fprintf(stderr, "%s\n", error.message);
    else
        printf("the middle of the disc is %.3f per pixel\n", image[SIDE / 2][SIDE / 2]);

    for (int i = 0; i < ARRAYS; ++i)
        astra_array_destroy(arrays[i]);
    astra_operator_destroy(op);
    astra_geometry_destroy(geometry);
    astra_context_destroy(context);
    return failed;
}
