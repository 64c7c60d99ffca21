/* Textures: grids of texels that can be read anywhere between them. A GPU keeps them in its
 * texture memory, and the CPU gives the same values from its own.
 *
 * A position is (x, y, z) = (column, line, slice), with the middles of texels on whole numbers.
 * Every type is read as a float of its own value: integers are not normalised. */
#ifndef ASTRA_C_TEXTURE_H
#define ASTRA_C_TEXTURE_H

#include <astra_c/operator.h>

ASTRA_BEGIN_C

typedef struct astra_texture astra_texture;

typedef enum astra_texture_kind {
    ASTRA_TEXTURE_1D,
    ASTRA_TEXTURE_2D,
    ASTRA_TEXTURE_LAYERED, /* z takes the nearest slice */
    ASTRA_TEXTURE_3D
} astra_texture_kind;

typedef enum astra_interpolation {
    ASTRA_INTERPOLATION_LINEAR = 0,
    ASTRA_INTERPOLATION_NEAREST, /* halves round up */
    /* The B-spline that passes through every texel. The texture keeps its coefficients in fp32, and
     * the addressing applies to those. One value that is not finite spoils all that it filters. */
    ASTRA_INTERPOLATION_CUBIC
} astra_interpolation;

typedef enum astra_addressing {
    ASTRA_ADDRESSING_BORDER = 0, /* zeros lie outside */
    ASTRA_ADDRESSING_CLAMP       /* the nearest texel does */
} astra_addressing;

/* All zero is the default. */
typedef struct astra_sampler {
    astra_interpolation interpolation;
    astra_addressing addressing;
    /* MIXED lets a GPU interpolate floats and unsigned 8 and 16-bit integers linearly in hardware,
     * whose weights have 8 fractional bits. All else is computed in fp32. */
    astra_precision precision;
    int64_t reserved[4];
} astra_sampler;

/* Texels in memory, as [slice][line][column][channel]. Pitches are in bytes; 0 means no padding. */
typedef struct astra_texels {
    const void *data;
    astra_shape shape; /* with 1 for the axes that the kind lacks */
    astra_value_type type;
    int channels; /* 1, 2 or 4 */
    int64_t line_pitch, slice_pitch;
    int64_t reserved[4];
} astra_texels;

/* Copies texels from host memory, or from the context's GPU, and blocks. `sampler` may be NULL.
 * ASTRA_UNSUPPORTED, with the limit, where the GPU has no texture so large. */
ASTRA_API astra_status astra_texture_create(astra_context *context, astra_texture_kind kind,
                                            const astra_texels *texels,
                                            const astra_sampler *sampler, astra_texture **texture,
                                            astra_error *error);

/* The same, from an array of the texture's context. */
ASTRA_API astra_status astra_texture_create_from_array(const astra_array *array,
                                                       astra_texture_kind kind,
                                                       const astra_sampler *sampler,
                                                       astra_texture **texture, astra_error *error);

/* A 2D texture on memory of the context's device, with no copy, and so not cubic. It sees later
 * writes, and the memory must outlive it. A GPU wants the address and the pitch aligned, as those
 * of cudaMallocPitch are, and the first slice of an array of two columns or more. */
ASTRA_API astra_status astra_texture_wrap(astra_context *context, const astra_texels *texels,
                                          const astra_sampler *sampler, astra_texture **texture,
                                          astra_error *error);

/* Waits for the work that reads it. */
ASTRA_API void astra_texture_destroy(astra_texture *texture);

/* out = one channel at the positions (x, y, z), which repeat as in process.h. Pass NULL for the
 * axes that the kind lacks. A position that is NaN gives NaN. Queues. */
ASTRA_API astra_status astra_texture_sample(const astra_texture *texture, int channel,
                                            const astra_array *x, const astra_array *y,
                                            const astra_array *z, astra_array *out,
                                            astra_error *error);

/* Takes an output's (column, line, slice, 1) to the position that it is read from. Rows for the
 * axes that the texture lacks are ignored. */
typedef struct astra_affine {
    double x[4], y[4], z[4];
} astra_affine;

/* Turns, scales, shears or shifts one channel of an image or a volume into `out`. It does not blur,
 * so shrinking by much aliases. Queues. */
ASTRA_API astra_status astra_texture_resample(const astra_texture *texture, int channel,
                                              const astra_affine *map, astra_array *out,
                                              astra_error *error);

ASTRA_END_C
#endif
