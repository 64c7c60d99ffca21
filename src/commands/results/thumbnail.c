#include "commands/results/thumbnail.h"

#include <stdlib.h>

static const char BASE64_DIGITS[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static astra_status to_base64(const unsigned char *bytes, int64_t count, char **text,
                              astra_error *error) {
    ALLOCATE(*text, 4 * ceil_div(count, 3) + 1, error);
    char *out = *text;
    for (int64_t i = 0; i < count; i += 3) {
        const int64_t taken = min64(count - i, 3);
        unsigned bits = 0;
        for (int k = 0; k < 3; ++k)
            bits = bits << 8 | (k < taken ? bytes[i + k] : 0);
        for (int k = 0; k < 4; ++k)
            *out++ = (char)(k > taken ? '=' : BASE64_DIGITS[bits >> (18 - 6 * k) & 63]);
    }
    return ASTRA_OK;
}

static astra_status encode(grey_image image, char **text, astra_error *error) {
    byte_buffer png = {0};
    astra_status status = preview_encode(image, &png, error);
    if (status == ASTRA_OK)
        status = to_base64((unsigned char *)png.data, png.size, text, error);
    free(png.data);
    return status;
}

astra_status thumbnail_whole(grey_image slice, int64_t side, char **text, astra_error *error) {
    const int64_t bin = ceil_div(max64(slice.height, slice.width), side),
                  height = ceil_div(slice.height, bin), width = ceil_div(slice.width, bin);
    OWNED(free) float *means = NULL;
    ALLOCATE(means, height * width, error);
    for (int64_t y = 0; y < slice.height; ++y) {
        const int64_t lines = min64(bin, slice.height - y / bin * bin);
        for (int64_t x = 0; x < width; ++x) {
            const int64_t columns = min64(bin, slice.width - x * bin);
            float sum = 0;
            for (int64_t i = 0; i < columns; ++i)
                sum += slice.values[y * slice.pitch + x * bin + i];
            means[y / bin * width + x] += sum / (float)(lines * columns);
        }
    }
    return encode((grey_image){means, height, width, width, slice.scale}, text, error);
}

astra_status thumbnail_middle(grey_image slice, int64_t side, char **text, astra_error *error) {
    const int64_t height = min64(side, slice.height), width = min64(side, slice.width);
    const float *corner =
        slice.values + (slice.height - height) / 2 * slice.pitch + (slice.width - width) / 2;
    return encode((grey_image){corner, height, width, slice.pitch, slice.scale}, text, error);
}
