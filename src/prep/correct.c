#include "core/core.h"

#include <astra_c/prep.h>
#include <math.h>

enum { EDGE_COLUMNS = 4 };

/* The mean signal in a few columns of one detector row, over all views. */
static double edge_mean(astra_shape shape, const float *row, const float *dark, int64_t first,
                        int64_t end) {
    double sum = 0, count = 0;
    for (int64_t view = 0; view < shape.lines; ++view)
        for (int64_t c = first; c < end; ++c) {
            const float signal = row[view * shape.columns + c] - (dark ? dark[c] : 0);
            if (isfinite(signal)) {
                sum += signal;
                ++count;
            }
        }
    return count > 0 ? sum / count : 0;
}

static float open_beam(astra_shape shape, const float *row, const float *dark) {
    const int64_t width = min64(EDGE_COLUMNS, shape.columns);
    return (float)fmax(edge_mean(shape, row, dark, 0, width),
                       edge_mean(shape, row, dark, shape.columns - width, shape.columns));
}

/* Bridges each run of values that are not finite with a straight line between its neighbours. */
static void bridge_gaps(float *line, int64_t columns) {
    for (int64_t first = 0; first < columns; ++first) {
        int64_t end = first;
        while (end < columns && !isfinite(line[end]))
            ++end;
        if (end == first)
            continue;
        const bool has_left = first > 0, has_right = end < columns;
        const float only = has_left ? line[first - 1] : has_right ? line[end] : 0;
        const float rise = has_left && has_right ? line[end] - only : 0;
        for (int64_t c = first; c < end; ++c)
            line[c] = only + rise * (float)(c - first + 1) / (float)(end - first + 1);
        first = end;
    }
}

static astra_repairs correct_row(astra_input_kind kind, astra_shape shape, float *row,
                                 const float *flat, const float *dark) {
    const float white = kind == ASTRA_INPUT_COUNTS && !flat ? open_beam(shape, row, dark) : 1;
    astra_repairs repairs = {0};
    for (int64_t view = 0; view < shape.lines; ++view) {
        float *line = row + view * shape.columns;
        for (int64_t c = 0; c < shape.columns; ++c) {
            const float black = dark ? dark[c] : 0, beam = flat ? flat[c] - black : white;
            const bool dead = !(beam > 0 && isfinite(beam));
            if (kind != ASTRA_INPUT_ATTENUATION)
                line[c] = dead ? NAN : -logf((line[c] - black) / beam);
            repairs.dead_pixels += dead && view == 0;
            repairs.bad_samples += !dead && !isfinite(line[c]);
        }
        bridge_gaps(line, shape.columns);
    }
    return repairs;
}

astra_status astra_correct(astra_context *context, astra_input_kind kind, astra_shape shape,
                           float *sinogram, const float *flat, const float *dark,
                           astra_repairs *repairs, astra_error *error) {
    REQUIRE_GIVEN(context, error);
    REQUIRE_GIVEN(sinogram, error);
    REQUIRE_GIVEN(repairs, error);
    REQUIRE(kind >= ASTRA_INPUT_COUNTS && kind <= ASTRA_INPUT_ATTENUATION, error,
            "the input kind must be counts, transmission or attenuation");
    TRY(shape_check(ASTRA_SINOGRAM, shape, error));
    if (kind != ASTRA_INPUT_COUNTS)
        flat = dark = NULL;

    int64_t dead_pixels = 0, bad_samples = 0;
#pragma omp parallel for num_threads(context->threads) reduction(+ : dead_pixels, bad_samples)
    for (int64_t row = 0; row < shape.slices; ++row) {
        const int64_t pixel = row * shape.columns;
        const astra_repairs found =
            correct_row(kind, shape, sinogram + pixel * shape.lines, flat ? flat + pixel : NULL,
                        dark ? dark + pixel : NULL);
        dead_pixels += found.dead_pixels;
        bad_samples += found.bad_samples;
    }
    repairs->dead_pixels += dead_pixels;
    repairs->bad_samples += bad_samples;
    return ASTRA_OK;
}
