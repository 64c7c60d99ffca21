/* Eight lines of floats as the lanes of an FFT: four complex lines, or eight real ones, of which
 * the first four are the real parts and the rest the imaginary. */
#pragma once

#include "cpu/fourier/butterflies.h"

/* The lane of line `i`, of those eight. */
INLINE int lane_of(int i) {
    return i % COMPLEXES * 2 + i / COMPLEXES;
}

/* Takes the columns from `first` to `end`, each times its factor if there are any. */
INLINE void lines_load(vector *to, const float *const lines[FLOATS], int first, int end,
                       const float *factors) {
    int c = first;
    for (; c + FLOATS <= end; c += FLOATS, to += FLOATS) {
        vector v[FLOATS];
        for (int i = 0; i < FLOATS; ++i)
            v[lane_of(i)] = vector_load(lines[i] + c);
        transpose_floats(v);
        for (int i = 0; i < FLOATS; ++i)
            to[i] = factors ? v[i] * factors[c + i] : v[i];
    }
    for (; c < end; ++c, ++to)
        for (int i = 0; i < FLOATS; ++i)
            (*to)[lane_of(i)] = factors ? lines[i][c] * factors[c] : lines[i][c];
}

INLINE void vectors_clear(vector *x, int count) {
    memset(x, 0, sizeof *x * (size_t)count);
}

/* Fills the columns from `first` to `end` with the inverse transform of what went into the FFT,
 * from its element `element` on. */
INLINE void lines_unload(float *const lines[FLOATS], int first, int end, const fft_plan *plan,
                         const vector *transformed, int element, const float *factors) {
    const int *place = plan->place + plan->length - element;
    int c = first;
    for (; c + FLOATS <= end; c += FLOATS, place -= FLOATS) {
        vector v[FLOATS];
        for (int i = 0; i < FLOATS; ++i)
            v[i] = factors ? transformed[place[-i]] * factors[c + i] : transformed[place[-i]];
        transpose_floats(v);
        for (int i = 0; i < FLOATS; ++i)
            vector_store(lines[i] + c, v[lane_of(i)]);
    }
    for (; c < end; ++c, --place)
        for (int i = 0; i < FLOATS; ++i)
            lines[i][c] = transformed[*place][lane_of(i)] * (factors ? factors[c] : 1);
}

/* The spectra of the lines at one frequency: of four complex ones, or of the two fours of real. */
typedef struct spectra {
    vector of[2];
} spectra;

/* `k` is from -length to twice that. */
INLINE int bin_of(const fft_plan *plan, int k) {
    return k < 0 ? k + plan->length : k >= plan->length ? k - plan->length : k;
}

INLINE spectra spectra_at(const fft_plan *plan, const vector *transformed, int k,
                          const bool is_real) {
    const int bin = bin_of(plan, k);
    const vector own = transformed[plan->place[bin]];
    if (!is_real)
        return (spectra){{own}};
    const vector mirror = conjugate(transformed[plan->place[plan->length - bin]]);
    return (spectra){{0.5F * (own + mirror), 0.5F * times_i(mirror - own)}};
}

/* Adds to the input of an inverse FFT. Real lines get the conjugates at -k too, if `mirrored`. */
INLINE void spectra_add(const fft_plan *plan, vector *x, int k, spectra s, bool mirrored,
                        const bool is_real) {
    x[bin_of(plan, k)] += is_real ? s.of[0] + times_i(s.of[1]) : s.of[0];
    if (is_real && mirrored)
        x[plan->length - k] += conjugate(s.of[0]) + swap_parts(s.of[1]);
}
