#include "io/readers/readers.h"
#include "io/writers/formats.h"
#include "options/option.h"
#include "recon/methods/methods.h"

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
                            .mask_circle = NAN,
                            .metal = NAN,
                            .detector_radius = NAN,
                            .levels = {NAN, NAN, NAN, NAN, NAN, NAN}};
}

#define OPTION(...) OPTION_WITH(astra_settings, __VA_ARGS__)

// clang-format off
#define READING_OPTIONS                                                                            \
    OPTION("entry", TEXT, entry, STAGE_SCAN | NEEDS_FILES, "NAME|INDEX",                           \
           "One of several scans, parts or channels, counted from 0"),                             \
    OPTION("data", TEXT, data, STAGE_SCAN | NEEDS_FILES, "PATH",                                   \
           "The frames' data set, in any HDF5 file"),                                              \
    OPTION("flats", TEXT, flats, STAGE_SCAN | CHANGES_VIEWS, "SOURCE",                             \
           "A data set, files, FILE::PATH or a number"),                                           \
    OPTION("darks", TEXT, darks, STAGE_SCAN | CHANGES_VIEWS, "SOURCE", "The same for the darks"),  \
    OPTION("image-key", TEXT, image_key, STAGE_SCAN | NEEDS_FILES, "PATH",                         \
           "For each frame: 0 view, 1 flat, 2 dark"),                                              \
    OPTION("stored-order", CHOICE, stored_order, STAGE_SCAN | NEEDS_FILES,                         \
           "auto|frames|sinograms", "What the first axis, or each TIFF page, is one of"),          \
    OPTION("raw-shape", SIZES, raw_shape, STAGE_SCAN | NEEDS_FILES, "COLUMNS,ROWS",                \
           "Of frames that have no header"),                                                       \
    OPTION("raw-type", CHOICE, raw_type, STAGE_SCAN | NEEDS_FILES, RAW_TYPE_NAMES,                 \
           "Their values; be is big-endian"),                                                      \
    OPTION("raw-offset", WHOLE, raw_offset, STAGE_SCAN | NEEDS_FILES, "BYTES",                     \
           "To skip at the start of each of their files"),                                         \
    OPTION("input-kind", CHOICE, input_kind, STAGE_SCAN | CHANGES_VIEWS,                           \
           "auto|counts|transmission|attenuation|signal", "What the frames hold"),                 \
    OPTION("angles", TEXT, angles, STAGE_SCAN, "SOURCE", "A text file, a data set or FILE::PATH"), \
    OPTION("angle-start", NUMBER, angle_start, STAGE_SCAN, "DEG",                                  \
           "The first view's angle, in place of the file's angles"),                               \
    OPTION("angle-step", NUMBER, angle_step, STAGE_SCAN | ALIGNS, "DEG",                           \
           "From one view to the next"),                                                           \
    OPTION("angle-end", NUMBER, angle_end, STAGE_SCAN | ALIGNS, "DEG",                             \
           "The last view's angle, in place of a step"),                                           \
    OPTION("angle-unit", CHOICE, angle_unit, STAGE_SCAN, "auto|deg|rad",                           \
           "The unit of stored angles"),                                                           \
    {"reverse-rotation", ASTRA_OPTION_SWITCH, offsetof(astra_settings, reverse_rotation), NULL,    \
     "Negate the angles (default: if a fan, a cone or laminography shows a need)",                 \
     offsetof(astra_settings, no_reverse_rotation), {STAGE_SCAN | ALIGNS}},                        \
    OPTION("transpose-frames", TOGGLE, transpose_frames, STAGE_SCAN | NEEDS_FILES, NULL,           \
           "The axis runs along the frames' rows (default: as the scan shows)"),                   \
    OPTION("align", CHOICE, align, STAGE_SCAN, "auto|off/none|axis|views",                         \
           "Fit what all views share, or each view's shift too; auto fits what the misfit needs"), \
    OPTION("alignment", TEXT, alignment, STAGE_SCAN, "FILE.h5",                                    \
           "Start from the axis that an earlier output records"),                                  \
    SETUP_OPTIONS(astra_settings, setup),                                                          \
    OPTION("center", NUMBER_OR_AUTO, setup.center, STAGE_VARIANT | AFFECTS_PADDING | ALIGNS,       \
           "COLUMN|auto", "Where the axis falls, in stored pixels; the middle of N is (N-1)/2")

#define FRAME_OPTIONS                                                                              \
    OPTION("rows", RANGE, rows, STAGE_SCAN, "A:B", "Only stored rows A to B-1"),                   \
    OPTION("columns", RANGE, columns, STAGE_SCAN, "A:B", "Only stored columns A to B-1"),          \
    OPTION("views", STRIDE, views, STAGE_SCAN, "A:B[:STEP]",                                       \
           "Only these views, counted without the flats"),                                         \
    OPTION("exclude-views", TEXT, exclude_views, STAGE_SCAN, "LIST",                               \
           "Leave out views, such as 3,17,40:46"),                                                 \
    OPTION("flip-rows", TOGGLE, flip_rows, STAGE_SCAN, NULL,                                       \
           "The frames are stored top row first"),                                                 \
    OPTION("flip-columns", TOGGLE, flip_columns, STAGE_SCAN, NULL,                                 \
           "They are stored right column first"),                                                  \
    OPTION("shifts", TEXT, shifts, STAGE_SCAN, "FILE",                                             \
           "Each view's drift: stored columns, then rows; or an earlier output's"),                \
    OPTION("translations", TOGGLE, translations, STAGE_SCAN, NULL,                                 \
           "Undo the motion that the file records (default: on)"),                                 \
    OPTION("drop-views", TOGGLE, drop_views, STAGE_SCAN, NULL,                                     \
           "Leave out views that lack the beam or the sample (default: on)"),                      \
    OPTION("bin", COUNT, bin, STAGE_SCAN | CHANGES_VIEWS, "N", "Average N x N pixels into one"),   \
    OPTION("flat-timing", CHOICE, flat_timing, STAGE_SCAN | CHANGES_VIEWS, "auto|mean|ends",       \
           "Interpolate as the file says, not at all, or from the flats' first half to the rest"), \
    OPTION("eigenflats", SWITCH, eigenflats, STAGE_SCAN | CHANGES_VIEWS, NULL,                     \
           "Follow a beam whose pattern moves, by the ways in which the flats differ"),            \
    OPTION("distortion", TEXT, distortion, STAGE_SCAN | CHANGES_VIEWS, "FILE",                     \
           "Undo a lens, by the coefficients that Discorpy saves")

#define CORRECTING_OPTIONS                                                                         \
    FRAME_OPTIONS,                                                                                 \
    OPTION("detector-radius", LENGTH, detector_radius, STAGE_SCAN | CHANGES_VIEWS, "MM",           \
           "Of a detector that is curved toward the source, along its rows"),                      \
    OPTION("auto-correct", SWITCH, auto_correct, STAGE_CORRECTION | CHANGES_VIEWS, NULL,           \
           "Also apply the corrections that the scan check only advises"),                         \
    {"zingers", ASTRA_OPTION_SWITCH, offsetof(astra_settings, zingers), NULL,                      \
     "Remove bright spots that last one view", offsetof(astra_settings, no_zingers),               \
     {STAGE_CLEANING | CHANGES_VIEWS}},                                                            \
    OPTION("zinger-threshold", NUMBER, zinger_threshold, STAGE_CLEANING | CHANGES_VIEWS, "SHARE",  \
           "How much brighter a zinger is (default: 0.1)"),                                        \
    {"beam-drift", ASTRA_OPTION_SWITCH, offsetof(astra_settings, beam_drift), NULL,                \
     "Take the edges as air, and level each row by them (default: only undo a change)",            \
     offsetof(astra_settings, no_beam_drift), {STAGE_SCAN | CHANGES_VIEWS}},                       \
    OPTION("air-columns", RANGE, air_columns, STAGE_SCAN | CHANGES_VIEWS, "A:B",                   \
           "Where that air is (default: the edges)"),                                              \
    {"rings", ASTRA_OPTION_CHOICE, offsetof(astra_settings, rings), "off/none|auto|dead|wide|sort",\
     "Remove the stripes that become rings; auto is recommended",                                  \
     offsetof(astra_settings, no_rings), {STAGE_CLEANING | CHANGES_VIEWS}},                        \
    OPTION("ring-width", COUNT, ring_width, STAGE_CLEANING | CHANGES_VIEWS, "COLUMNS",             \
           "The window of --rings sort (default: 21)"),                                            \
    OPTION("paganin", NUMBER, paganin, STAGE_CORRECTION | CHANGES_VIEWS, "DELTA_OVER_BETA",        \
           "Retrieve phase for one material"),                                                     \
    OPTION("energy", NUMBER, energy, STAGE_CORRECTION | CHANGES_VIEWS, "KEV",                      \
           "Of the photons, for --paganin"),                                                       \
    OPTION("propagation-distance", LENGTH, propagation_distance, STAGE_CORRECTION | CHANGES_VIEWS, \
           "MM", "From the sample to the detector, for --paganin"),                                \
    OPTION("beam-hardening", NUMBERS, beam_hardening, STAGE_CORRECTION | CHANGES_VIEWS,            \
           "auto|A1,A2[,...]", "Replace each attenuation p by A1 p + A2 p^2 + ..., or fit that"),  \
    OPTION("hardening-limit", AMOUNT, hardening_limit, STAGE_CORRECTION | CHANGES_VIEWS, "P",      \
           "Beyond this attenuation, that polynomial goes on straight"),                           \
    OPTION("scatter", AMOUNT, scatter, STAGE_CORRECTION | CHANGES_VIEWS, "SHARE",                  \
           "The share of the open beam that every pixel gets as scatter"),                         \
    OPTION("metal", WEIGHT, metal, STAGE_SCAN | CHANGES_VIEWS, "THRESHOLD|auto",                   \
           "Remove the streaks of parts that are denser than this; 0 turns that off"),             \
    OPTION("pad", WEIGHT, pad, STAGE_SCAN, "RATIO|auto",                                           \
           "Extend the views, for a sample this many times as wide (default: if it is cut off)")

#define SAVING_OPTIONS                                                                             \
    OPTION("scratch", TEXT, scratch, STAGE_SCAN | KEEPS_RESULT | NEEDS_FILES, "DIR",               \
           "For unpacked frames that RAM cannot hold (default: beside the output)"),               \
    OPTION("compression", CHOICE, compression, STAGE_FILES | NEEDS_FILES,                          \
           "none|gzip/deflate|lzf|lz4", "The last two are for HDF5, and lz4 needs its plug-in"),   \
    OPTION("overwrite", SWITCH, overwrite, STAGE_SCAN | KEEPS_RESULT | NEEDS_FILES | OF_COMMAND,   \
           NULL, "Replace an earlier output of the same name")

const astra_option *astra_settings_options(void) {
    static const astra_option OPTIONS[] = {
        OPTION("algorithm", CHOICE, algorithm, STAGE_METHOD | AFFECTS_PADDING,
               METHOD_NAMES,
               "How to reconstruct; in a cone, fbp is FDK"),
        OPTION("filter", CHOICE, filter, STAGE_VARIANT | NEEDS(TAKES_FILTER),
               "ramp|shepp-logan|cosine|hamming|hann|parzen",
               "FBP's filter, from the sharpest to the smoothest"),
        OPTION("iterations", COUNT_OR_AUTO, iterations,
               STAGE_ITERATIONS | NEEDS(TAKES_ITERATIONS), "N|auto",
               "Passes over the data (default: auto without a prior; else as the solver needs)"),
        OPTION("tolerance", NUMBER, tolerance, STAGE_METHOD | NEEDS(TAKES_ITERATIONS), "SHARE",
               "Stop sooner, once a pass changes a slice by no more than this"),
        OPTION("subsets", COUNT, subsets, STAGE_METHOD | NEEDS(TAKES_SUBSETS), "N",
               "Steps in a pass, up to one a view (default: sart 32, mlem 1, tv 16)"),
        OPTION("relaxation", NUMBER, relaxation, STAGE_METHOD | NEEDS(TAKES_RELAXATION),
               "FACTOR",
               "The step of sirt and sart, below 2 (default: 1, or less with many subsets)"),
        OPTION("regularization", WEIGHT, regularization,
               STAGE_VARIANT | NEEDS(TAKES_REGULARIZATION), "VALUE|auto",
               "The prior's weight (default: auto for tv and lbfgs, 0 for cgls)"),
        OPTION("prior", CHOICE, prior, STAGE_METHOD | NEEDS(TAKES_PRIOR),
               "auto|huber|tikhonov|none|tv|wedge|tgv",
               "The first three are for lbfgs, and the last three for tv and discrete"),
        OPTION("levels", LEVELS, levels, STAGE_METHOD | NEEDS(TAKES_LEVELS), "N|V1,V2[,...]",
               "For discrete: how many materials, air included, or their values (default: 2)"),
        OPTION("support", CHOICE, support, STAGE_SCAN | NEEDS(TAKES_ITERATIONS), "off/none|auto|disc",
               "Solve only within the sample's outline, which is fitted to the views"),
        OPTION("time-regularization", AMOUNT, time_regularization, STAGE_METHOD | NEEDS(TAKES_TIME),
               "VALUE", "For tv: holds the volume to --init, or to a series' last; try 1"),
        OPTION("prior-dimensions", CHOICE, prior_dimensions,
               STAGE_METHOD | NEEDS(TAKES_PRIOR_DIMENSIONS), "auto|2d/2D/2|3d/3D/3",
               "For tv and huber; auto is 3d only where the beam couples the slices"),
        OPTION("huber-delta", NUMBER, huber_delta, STAGE_METHOD | NEEDS(TAKES_HUBER_DELTA),
               "VALUE",
               "Smaller steps between voxels are smoothed (default: 2 voxels / width^2)"),
        OPTION("photon-weights", SWITCH, photon_weights,
               STAGE_METHOD | NEEDS(TAKES_PHOTON_WEIGHTS), NULL,
               "For tv and lbfgs: trust each ray by the photons that got through"),
        OPTION("fit-offsets", SWITCH, fit_offsets, STAGE_METHOD | NEEDS(TAKES_OFFSETS) | CHANGES_VIEWS,
               NULL, "For tv and lbfgs: solve for each column's offset too, against rings"),
        OPTION("min", NUMBER, min, STAGE_METHOD | NEEDS(TAKES_BOUNDS), "VALUE",
               "Lower bound on the voxels, for all but cgls"),
        OPTION("max", NUMBER, max, STAGE_METHOD | NEEDS(TAKES_BOUNDS), "VALUE",
               "Upper bound on the voxels, for all but cgls"),
        OPTION("init", TEXT, init, STAGE_METHOD | NEEDS(TAKES_ITERATIONS), "zero|fbp|FILE",
               "The first guess of an iterative run"),
        OPTION("volume-mask", TEXT, volume_mask,
               STAGE_METHOD | AFFECTS_PADDING | NEEDS(TAKES_ITERATIONS), "circle|FILE",
               "Voxels at 0 keep their first guess, within the bounds"),
        OPTION("sinogram-mask", TEXT, sinogram_mask, STAGE_SCAN | NEEDS(TAKES_ITERATIONS),
               "FILE", "Stored pixels at 0 are ignored; one frame, or one for each view"),
        OPTION("supersampling", COUNT, supersampling, STAGE_METHOD | NEEDS(TAKES_ITERATIONS),
               "N", "Rays across a pixel, for iterative runs (default: enough for the voxels)"),
        OPTION("device", DEVICES, device, STAGE_SCAN | KEEPS_RESULT,
               "auto|cpu|cuda|cuda:N[,N...]", "Where to compute"),
        THREADS_OPTION(astra_settings),
        PRECISION_OPTION(astra_settings),
        PROJECTOR_OPTION(astra_settings),
        OPTION("memory-limit", BYTES, memory_limit, STAGE_SCAN | KEEPS_RESULT | CUTS_SLABS,
               "SIZE",
               "Of RAM for the whole process, such as 24G (default: most of what is free)"),
        OPTION("gpu-memory-limit", BYTES, gpu_memory_limit,
               STAGE_SCAN | KEEPS_RESULT | CUTS_SLABS, "SIZE", "The same on each GPU"),
        OPTION("checkpoint-interval", NUMBER, checkpoint_interval,
               STAGE_FILES | KEEPS_RESULT | NEEDS(TAKES_ITERATIONS), "SECONDS",
               "Between saved iterates (default: 60, or more if saving is slow)"),
        OPTION("dry-run", SWITCH, dry_run, STAGE_SCAN | KEEPS_RESULT | NEEDS_FILES | OF_COMMAND,
               NULL, "Show the plan, and write nothing"),
        READING_OPTIONS,
        CORRECTING_OPTIONS,
        OPTION("voxel-size", LENGTHS, voxel_size, STAGE_GRID, "MM[,MM,MM]",
               "Or x, y and z; one size leaves a stack's slices a row apart (default: the pixel)"),
        OPTION("volume-size", SIZES, volume_size, STAGE_GRID, "NX,NY[,NZ]",
               "In voxels (default: enough to span the detector)"),
        OPTION("volume-center", POINT, volume_center, STAGE_GRID, "X,Y[,Z]",
               "The volume's middle (default: on the axis, at the height that is seen)"),
        OPTION("extend-volume", TOGGLE, extend_volume, STAGE_SCAN, NULL,
               "Account for matter outside the volume, which keeps its size (default: on)"),
        OPTION("slices", RANGE, slices, STAGE_GRID, "A:B",
               "Only slices A to B-1; either end may be left out"),
        OPTION("mask-circle", NUMBER, mask_circle, STAGE_METHOD | NEEDS_FILES, "RATIO",
               "Zero each slice outside this share of its inscribed circle"),
        OPTION("output-format", CHOICE, output_format, STAGE_FILES | NEEDS_FILES,
               FORMAT_NAMES,
               "For auto, the suffix decides, and a name without one is a folder of TIFF slices"),
        OPTION("output-type", CHOICE, output_type, STAGE_FILES | NEEDS_FILES,
               "float32|uint16|uint8", "Integers saturate"),
        OPTION("output-range", INTERVAL, output_range, STAGE_FILES | NEEDS_FILES,
               "LO,HI|auto|shared",
               "The values that integers span; shared is one auto for a whole batch"),
        OPTION("parts", COUNT, parts, STAGE_FILES | NEEDS_FILES, "[N=16]",
               "Spread an HDF5 volume over N files, in OUT.parts"),
        OPTION("halves", SWITCH, halves, STAGE_FILES | NEEDS_FILES, NULL,
               "Also write the volumes of the even and the odd views, and find the resolution"),
        OPTION("preview", TEXT, preview, STAGE_FILES | KEEPS_RESULT | NEEDS_FILES, "FILE.png",
               "Also save the middle slice as a picture"),
        OPTION("report", TEXT, report, STAGE_FILES | KEEPS_RESULT | NEEDS_FILES, "FILE.html",
               "Also save a page with three cuts, the misfit, and what was fitted and cured"),
        SAVING_OPTIONS,
        {0},
    };
    return OPTIONS;
}
// clang-format on

const astra_option *astra_preprocess_options(void) {
    static const astra_option OPTIONS[] = {
        PLACE_OPTIONS(astra_settings), READING_OPTIONS, CORRECTING_OPTIONS, SAVING_OPTIONS, {0}};
    return OPTIONS;
}

const astra_option *astra_stitch_options(void) {
    static const astra_option OPTIONS[] = {
        THREADS_OPTION(astra_settings), READING_OPTIONS, FRAME_OPTIONS, SAVING_OPTIONS, {0}};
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
