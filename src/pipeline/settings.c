#include "pipeline/rig.h"

astra_settings astra_settings_defaults(void) {
    return (astra_settings){.relaxation = NAN,
                            .min = NAN,
                            .max = NAN,
                            .setup = setup_defaults(),
                            .voxel_size = {NAN, NAN, NAN},
                            .volume_center = {NAN, NAN, NAN},
                            .angle_start = NAN,
                            .angle_step = NAN,
                            .angle_end = NAN};
}

#define OPTION(...) OPTION_OF(astra_settings, __VA_ARGS__)

const astra_option *astra_settings_options(void) {
    static const astra_option OPTIONS[] = {
        OPTION("algorithm", CHOICE, algorithm, "fbp/fdk|sirt|cgls",
               "How to reconstruct; in a cone, fbp is FDK"),
        OPTION("filter", CHOICE, filter, "ramp|shepp-logan|cosine|hamming|hann|parzen",
               "FBP's filter, from the sharpest to the smoothest"),
        OPTION("iterations", COUNT, iterations, "N",
               "Passes over the data (default: 300 for sirt, 30 for cgls)"),
        OPTION("relaxation", NUMBER, relaxation, "FACTOR",
               "SIRT's step, above 0 and below 2 (default: 1)"),
        OPTION("min", NUMBER, min, "VALUE", "Lower bound on the voxels, for fbp and sirt"),
        OPTION("max", NUMBER, max, "VALUE", "Upper bound on the voxels, for fbp and sirt"),
        OPTION("supersampling", COUNT, supersampling, "N",
               "Rays across a pixel, for sirt and cgls (default: enough for the voxels)"),
        DEVICE_OPTIONS(astra_settings),
        SETUP_OPTIONS(astra_settings, setup),
        OPTION("center", NUMBER_OR_AUTO, setup.center, "COLUMN|auto",
               "Where the axis falls; the middle of N columns is (N-1)/2"),
        OPTION("voxel-size", LENGTHS, voxel_size, "MM[,MM,MM]",
               "Or x, y and z; one size leaves a stack's slices a row apart (default: the pixel)"),
        OPTION("volume-size", SIZES, volume_size, "NX,NY[,NZ]",
               "In voxels (default: enough to span the detector)"),
        OPTION("volume-center", POINT, volume_center, "X,Y[,Z]",
               "The volume's middle (default: 0,0,0)"),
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
