#include "pipeline/option.h"

#include <string.h>

astra_settings astra_settings_defaults(void) {
    return (astra_settings){.angle_start = NAN,
                            .angle_step = NAN,
                            .angle_end = NAN,
                            .setup = setup_defaults(),
                            .zinger_threshold = NAN,
                            .paganin = NAN,
                            .energy = NAN,
                            .propagation_distance = NAN,
                            .beam_hardening = {NAN, NAN, NAN, NAN, NAN, NAN},
                            .pad = NAN,
                            .relaxation = NAN,
                            .min = NAN,
                            .max = NAN,
                            .tolerance = NAN,
                            .regularization = NAN,
                            .huber_delta = NAN,
                            .checkpoint_interval = NAN,
                            .voxel_size = {NAN, NAN, NAN},
                            .volume_center = {NAN, NAN, NAN},
                            .output_range = {NAN, NAN},
                            .mask_circle = NAN};
}

#define OPTION(...) OPTION_OF(astra_settings, __VA_ARGS__)

// clang-format off
#define READING_OPTIONS                                                                            \
    OPTION("entry", TEXT, entry, "NAME|INDEX", "One scan of several in the file, counted from 0"), \
    OPTION("data", TEXT, data, "PATH", "The frames' data set, in any HDF5 file"),                  \
    OPTION("flats", TEXT, flats, "SOURCE", "A data set, files, FILE::PATH or a number"),           \
    OPTION("darks", TEXT, darks, "SOURCE", "The same for the darks"),                              \
    OPTION("image-key", TEXT, image_key, "PATH", "For each frame: 0 view, 1 flat, 2 dark"),        \
    OPTION("stored-order", CHOICE, stored_order, "auto|frames|sinograms",                          \
           "What the first axis, or each TIFF page, is one of"),                                   \
    OPTION("input-kind", CHOICE, input_kind, "auto|counts|transmission|attenuation|signal",        \
           "What the frames hold"),                                                                \
    OPTION("angles", TEXT, angles, "SOURCE", "A text file, a data set or FILE::PATH"),             \
    OPTION("angle-start", NUMBER, angle_start, "DEG",                                              \
           "The first view's angle, in place of the file's angles"),                               \
    OPTION("angle-step", NUMBER, angle_step, "DEG", "From one view to the next"),                  \
    OPTION("angle-end", NUMBER, angle_end, "DEG", "The last view's angle, in place of a step"),    \
    OPTION("angle-unit", CHOICE, angle_unit, "auto|deg|rad", "The unit of stored angles"),         \
    OPTION("reverse-rotation", SWITCH, reverse_rotation, NULL, "Negate the angles"),               \
    SETUP_OPTIONS(astra_settings, setup),                                                          \
    OPTION("center", NUMBER_OR_AUTO, setup.center, "COLUMN|auto",                                  \
           "Where the axis falls, in stored pixels; the middle of N is (N-1)/2")

#define CORRECTING_OPTIONS                                                                         \
    OPTION("rows", RANGE, rows, "A:B", "Only stored rows A to B-1"),                               \
    OPTION("columns", RANGE, columns, "A:B", "Only stored columns A to B-1"),                      \
    OPTION("views", STRIDE, views, "A:B[:STEP]", "Only these views, counted without the flats"),   \
    OPTION("exclude-views", TEXT, exclude_views, "LIST", "Leave out views, such as 3,17,40:46"),   \
    OPTION("flip-rows", TOGGLE, flip_rows, NULL, "The frames are stored top row first"),           \
    OPTION("flip-columns", TOGGLE, flip_columns, NULL, "They are stored right column first"),      \
    OPTION("shifts", TEXT, shifts, "FILE", "Each view's drift: stored columns, then rows"),        \
    OPTION("translations", TOGGLE, translations, NULL,                                             \
           "Undo the motion that the file records (default: on)"),                                 \
    OPTION("drop-views", TOGGLE, drop_views, NULL,                                                 \
           "Leave out views that lack the beam or the sample (default: on)"),                      \
    OPTION("bin", COUNT, bin, "N", "Average N x N pixels into one"),                               \
    OPTION("flat-timing", CHOICE, flat_timing, "auto|mean|ends",                                   \
           "Interpolate as the file says, not at all, or from the flats' first half to the rest"), \
    OPTION("zingers", SWITCH, zingers, NULL, "Remove bright specks that last one view"),           \
    OPTION("zinger-threshold", NUMBER, zinger_threshold, "SHARE",                                  \
           "How much brighter a zinger is (default: 0.1)"),                                        \
    {"beam-drift", ASTRA_OPTION_SWITCH, offsetof(astra_settings, beam_drift), NULL,                \
     "Take the edges as air, and level each row by them (default: only undo a change)",            \
     offsetof(astra_settings, no_beam_drift)},                                                     \
    OPTION("air-columns", RANGE, air_columns, "A:B", "Where that air is (default: the edges)"),    \
    OPTION("rings", CHOICE, rings, "off/none|auto|dead|wide|sort",                                 \
           "Remove the stripes that become rings; auto is recommended"),                           \
    OPTION("ring-width", COUNT, ring_width, "COLUMNS", "The window of --rings sort (default: 21)"),\
    OPTION("paganin", NUMBER, paganin, "DELTA_OVER_BETA", "Retrieve phase for one material"),      \
    OPTION("energy", NUMBER, energy, "KEV", "Of the photons, for --paganin"),                      \
    OPTION("propagation-distance", LENGTH, propagation_distance, "MM",                             \
           "From the sample to the detector, for --paganin"),                                      \
    OPTION("beam-hardening", NUMBERS, beam_hardening, "A1,A2[,...]",                               \
           "Replace each attenuation p by A1 p + A2 p^2 + ..."),                                   \
    OPTION("pad", WEIGHT, pad, "RATIO|auto",                                                       \
           "Extend the views, for a sample this many times as wide (default: if it is cut off)")

#define SAVING_OPTIONS                                                                             \
    OPTION("scratch", TEXT, scratch, "DIR",                                                        \
           "For unpacked frames that RAM cannot hold (default: beside the output)"),               \
    OPTION("compression", CHOICE, compression, "none|gzip/deflate|lzf|lz4",                        \
           "The last two are for HDF5, and lz4 needs its plug-in"),                                \
    OPTION("overwrite", SWITCH, overwrite, NULL, "Replace an earlier output of the same name")
// clang-format on

const astra_option *astra_settings_options(void) {
    static const astra_option OPTIONS[] = {
        OPTION("algorithm", CHOICE, algorithm, "fbp/fdk|sirt|cgls|sart|mlem|tv|lbfgs",
               "How to reconstruct; in a cone, fbp is FDK"),
        OPTION("filter", CHOICE, filter, "ramp|shepp-logan|cosine|hamming|hann|parzen",
               "FBP's filter, from the sharpest to the smoothest"),
        OPTION(
            "iterations", COUNT_OR_AUTO, iterations, "N|auto",
            "Passes over the data (default: auto without a prior; else cgls 30, tv 30, lbfgs 60)"),
        OPTION("tolerance", NUMBER, tolerance, "SHARE",
               "Stop sooner, once a pass changes a slice by no more than this"),
        OPTION("subsets", COUNT, subsets, "N",
               "Steps in a pass, up to one a view (default: sart 32, mlem 1, tv 16)"),
        OPTION("relaxation", NUMBER, relaxation, "FACTOR",
               "The step of sirt and sart, below 2 (default: 1, or less with many subsets)"),
        OPTION("regularization", WEIGHT, regularization, "VALUE|auto",
               "The prior's weight (default: auto for tv and lbfgs, 0 for cgls)"),
        OPTION("prior", CHOICE, prior, "auto|huber|tikhonov|none", "For lbfgs; auto is huber"),
        OPTION("prior-dimensions", CHOICE, prior_dimensions, "auto|2d/2D/2|3d/3D/3",
               "For tv and huber; auto is 3d only where the beam couples the slices"),
        OPTION("huber-delta", NUMBER, huber_delta, "VALUE",
               "Smaller steps between voxels are smoothed (default: 2 voxels / width^2)"),
        OPTION("photon-weights", SWITCH, photon_weights, NULL,
               "For tv and lbfgs: trust each ray by the photons that got through"),
        OPTION("min", NUMBER, min, "VALUE", "Lower bound on the voxels, for all but cgls"),
        OPTION("max", NUMBER, max, "VALUE", "Upper bound on the voxels, for all but cgls"),
        OPTION("init", TEXT, init, "zero|fbp|FILE", "The first guess of an iterative run"),
        OPTION("volume-mask", TEXT, volume_mask, "circle|FILE",
               "Voxels at 0 keep their first guess, within the bounds"),
        OPTION("sinogram-mask", TEXT, sinogram_mask, "FILE",
               "Stored pixels at 0 are ignored; one frame, or one for each view"),
        OPTION("supersampling", COUNT, supersampling, "N",
               "Rays across a pixel, for iterative runs (default: enough for the voxels)"),
        OPTION("device", DEVICES, device, "auto|cpu|cuda|cuda:N[,N...]", "Where to compute"),
        THREADS_OPTION(astra_settings),
        PRECISION_OPTION(astra_settings),
        OPTION("memory-limit", BYTES, memory_limit, "SIZE",
               "Of RAM for the whole process, such as 24G (default: most of what is free)"),
        OPTION("gpu-memory-limit", BYTES, gpu_memory_limit, "SIZE", "The same on each card"),
        OPTION("checkpoint-interval", NUMBER, checkpoint_interval, "SECONDS",
               "Between saved iterates (default: 60, or more if saving is slow)"),
        OPTION("dry-run", SWITCH, dry_run, NULL, "Show the plan, and write nothing"),
        READING_OPTIONS,
        CORRECTING_OPTIONS,
        OPTION("voxel-size", LENGTHS, voxel_size, "MM[,MM,MM]",
               "Or x, y and z; one size leaves a stack's slices a row apart (default: the pixel)"),
        OPTION("volume-size", SIZES, volume_size, "NX,NY[,NZ]",
               "In voxels (default: enough to span the detector)"),
        OPTION("volume-center", POINT, volume_center, "X,Y[,Z]",
               "The volume's middle (default: on the axis, at the height that is seen)"),
        OPTION("extend-volume", TOGGLE, extend_volume, NULL,
               "Account for matter outside the volume, which keeps its size (default: on)"),
        OPTION("slices", RANGE, slices, "A:B", "Only slices A to B-1; either end may be left out"),
        OPTION("mask-circle", NUMBER, mask_circle, "RATIO",
               "Zero each slice outside this share of its inscribed circle"),
        OPTION("output-format", CHOICE, output_format, "auto|h5|tiff|tiff-stack",
               "For auto, .tif is one TIFF file, and a name without a suffix a folder of them"),
        OPTION("output-type", CHOICE, output_type, "float32|uint16|uint8", "Integers saturate"),
        OPTION("output-range", INTERVAL, output_range, "LO,HI|auto|shared",
               "The values that integers span; shared is one auto for a whole batch"),
        OPTION("parts", COUNT, parts, "[N=16]", "Spread an HDF5 volume over N files, in OUT.parts"),
        OPTION("preview", TEXT, preview, "FILE.png", "Also save the middle slice as a picture"),
        SAVING_OPTIONS,
        {0},
    };
    return OPTIONS;
}

const astra_option *astra_preprocess_options(void) {
    static const astra_option OPTIONS[] = {
        PLACE_OPTIONS(astra_settings), READING_OPTIONS, CORRECTING_OPTIONS, SAVING_OPTIONS, {0}};
    return OPTIONS;
}

bool option_is_set(const astra_option *option, const astra_settings *settings) {
    const astra_settings defaults = astra_settings_defaults();
    return !option_is_same(option, settings, &defaults);
}

astra_status settings_check(const astra_settings *settings, astra_error *error) {
    CHECK_ROOM(settings, astra_settings, error);
    CHECK_ROOM(&settings->setup, astra_setup, error);
    REQUIRE(settings->pad != 0 || settings->setup.pixel_size != 0, error,
            "the settings must start from astra_settings_defaults, and not from zeros");
    return options_check(astra_settings_options(), settings, error);
}
