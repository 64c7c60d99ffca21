#include <astra_c/reconstruct.h>
#include <math.h>

astra_settings astra_settings_defaults(void) {
    return (astra_settings){.relaxation = NAN,
                            .min = NAN,
                            .max = NAN,
                            .center = NAN,
                            .pixel_size = NAN,
                            .voxel_size = NAN,
                            .angle_start = NAN,
                            .angle_step = NAN,
                            .angle_end = NAN};
}

#define OPTION(name, type, field, value, help)                                                     \
    { name, ASTRA_OPTION_##type, offsetof(astra_settings, field), value, help }

const astra_option *astra_settings_options(void) {
    static const astra_option OPTIONS[] = {
        OPTION("algorithm", CHOICE, algorithm, "fbp|sirt|cgls", "How to reconstruct"),
        OPTION("filter", CHOICE, filter, "ramp|shepp-logan|cosine|hamming|hann|parzen",
               "FBP's filter, from the sharpest to the smoothest"),
        OPTION("iterations", COUNT, iterations, "N",
               "Passes over the data (default: 300 for sirt, 30 for cgls)"),
        OPTION("relaxation", NUMBER, relaxation, "FACTOR",
               "SIRT's step, above 0 and below 2 (default: 1)"),
        OPTION("min", NUMBER, min, "VALUE", "Lower bound on the voxels, for fbp and sirt"),
        OPTION("max", NUMBER, max, "VALUE", "Upper bound on the voxels, for fbp and sirt"),
        OPTION("device", DEVICE, device, "auto|cpu|cuda|cuda:N", "Where to compute"),
        OPTION("threads", COUNT, threads, "N", "CPU threads (default: one for each core)"),
        OPTION("precision", CHOICE, precision, "mixed|fp32",
               "On a card, mixed allows fp16 operands and textures; the CPU is always fp32"),
        OPTION("geometry", CHOICE, geometry, "parallel", "The shape of the beam"),
        OPTION("center", NUMBER_OR_AUTO, center, "COLUMN|auto",
               "Where the axis falls; the middle of N columns is (N-1)/2"),
        OPTION("pixel-size", LENGTH, pixel_size, "MM",
               "At the sample; also as 6.5um (default: the file's, else lengths are in pixels)"),
        OPTION("voxel-size", LENGTH, voxel_size, "MM",
               "In x and y; slices stay one row apart (default: the pixel)"),
        OPTION("volume-size", SIZES, volume_size, "NX,NY[,NZ]",
               "Voxels in a slice (default: enough to span the detector)"),
        OPTION("slices", RANGE, slices, "A:B", "Only slices A to B-1; either end may be left out"),
        OPTION("input-kind", CHOICE, input_kind, "auto|counts|transmission|attenuation",
               "What the frames hold"),
        OPTION("angle-start", NUMBER, angle_start, "DEG",
               "The first view's angle, in place of the file's angles"),
        OPTION("angle-step", NUMBER, angle_step, "DEG", "From one view to the next"),
        OPTION("angle-end", NUMBER, angle_end, "DEG", "The last view's angle, in place of a step"),
        OPTION("angle-unit", CHOICE, angle_unit, "auto|deg|rad", "The unit of the file's angles"),
        OPTION("reverse-rotation", SWITCH, reverse_rotation, NULL, "Negate the angles"),
        OPTION("preview", TEXT, preview, "FILE.png", "Also save the middle slice as a picture"),
        OPTION("overwrite", SWITCH, overwrite, NULL, "Replace an earlier volume of the same name"),
        {0},
    };
    return OPTIONS;
}
