/* What ImageJ, tifffile and OME say of a file's pages, in the description of the first. */
#include "io/tiff/tiff.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

static int64_t as_count(double number) {
    return number > 0 ? (int64_t)fmin(number, 0x1p40) : 0;
}

/* The last two axes are a page's. Of several others, one is taken for channels unless it has a
 * name.
 */
static tiff_stack stack_of_shape(const json_t *description) {
    const json_t *shape = json_object_get(description, "shape");
    const char *axes = json_string_value(json_object_get(description, "axes"));
    const size_t rank = json_array_size(shape);
    const bool has_names = axes && strlen(axes) == rank;
    tiff_stack stack = {1};
    for (size_t axis = 0; axis + 2 < rank; ++axis) {
        const int64_t size = as_count(json_number_value(json_array_get(shape, axis)));
        if (size > 1 && (has_names ? axes[axis] == 'C' : stack.pages > 1))
            stack.channels = has_names ? size : min64(size, stack.pages);
        stack.pages = size_product(stack.pages, size);
    }
    /* Other programs copy the description into files that have fewer pages. */
    stack.is_run_on = json_is_true(json_object_get(description, "truncated"));
    return stack;
}

static int64_t ome_size(const char *description, const char *name) {
    const char *found = strstr(description, name);
    return found && found[strlen(name)]
               ? max64(as_count((double)strtoll(found + strlen(name) + 1, NULL, 10)), 1)
               : 1;
}

tiff_stack tiff_stack_of(TIFF *tiff) {
    const char *text = imagej_description(tiff);
    if (*text)
        return (tiff_stack){as_count(imagej_number(text, "images")),
                            as_count(imagej_number(text, "channels")), true};
    if (TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &text) != 1)
        return (tiff_stack){0};
    if (strstr(text, "<OME")) {
        const int64_t channels = ome_size(text, " SizeC=");
        return (tiff_stack){size_product(size_product(channels, ome_size(text, " SizeZ=")),
                                         ome_size(text, " SizeT=")),
                            channels};
    }
    json_t *description = *text == '{' ? json_loads(text, 0, NULL) : NULL;
    const tiff_stack stack = stack_of_shape(description);
    json_decref(description);
    return stack;
}
