/* The commands that start from a volume. */
#include "common/cli.h"

#include <inttypes.h>
#include <math.h>

#define VOLUME_HELP                                                                                \
    "\nVOLUME is an HDF5, TIFF, NRRD or MRC file, FILE::PATH, a Zarr folder, or a folder or\n"     \
    "quoted glob of TIFF slices."

static json_t *json_name(const char *path) {
    return *path ? json_text(path) : json_null();
}

/* It releases `more`. */
static astra_status tell_result(const arguments *given, const astra_analysis_report *report,
                                json_t *more, console *screen, astra_error *error) {
    // clang-format off
    json_t *result = json_pack(
        "{s:o, s:s, s:[III], s:o, s:o, s:s, s:o}",
        "output", json_text(given->output),
        "device", report->device,
        "shape", (json_int_t)report->shape[0], (json_int_t)report->shape[1], (json_int_t)report->shape[2],
        "voxel_size", json_numbers(report->voxel_size, 3),
        "origin", json_numbers(report->origin, 3),
        "length_unit", report->length_unit,
        "preview", json_name(report->preview));
    // clang-format on
    const bool is_whole = json_object_update_new(result, more) == 0;
    if (is_whole && given->json)
        return console_print_json(screen, result, error);
    json_decref(result);
    return is_whole ? ASTRA_OK : fail(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
}

static astra_status edges(const arguments *given, void *settings, console *screen,
                          astra_error *error) {
    astra_analysis_report r;
    TRY(astra_edges(given->input, given->output, settings, &screen->observer, &r, error));
    console_note(screen, "wrote %s: %" PRId64 " x %" PRId64 " x %" PRId64, given->output,
                 r.shape[0], r.shape[1], r.shape[2]);
    return tell_result(
        given, &r,
        json_pack("{s:I, s:o}", "slabs", (json_int_t)r.slabs, "output_range",
                  isnan(r.output_range[0]) ? json_null() : json_numbers(r.output_range, 2)),
        screen, error);
}

int command_edges(int argc, char **argv) {
    const command_syntax syntax = {
        "edges",
        "VOLUME -o OUT ",
        "Writes the magnitude of the Sobel gradient, with unnormalised 1-2-1 weights." VOLUME_HELP,
        astra_edge_detection_options(),
        "the volume",
        true};
    astra_edge_detection settings = astra_edge_detection_defaults();
    return run_command(&syntax, argc, argv, &settings, edges);
}

static void note_labels(const arguments *given, const astra_analysis_report *r, const char *kind,
                        console *screen) {
    console_note(screen, "wrote %s%s%s%s%s: %" PRId64 " %s%s", given->output, *r->table ? ", " : "",
                 r->table, *r->preview ? ", " : "", r->preview, r->object_count, kind,
                 r->object_count == 1 ? "" : "s");
}

static astra_status segment(const arguments *given, void *settings, console *screen,
                            astra_error *error) {
    astra_analysis_report r;
    TRY(astra_segment(given->input, given->output, settings, &screen->observer, &r, error));
    note_labels(given, &r, "object", screen);
    const astra_object_options *o = &r.objects.options;
    // clang-format off
    return tell_result(given, &r, json_pack(
        "{s:o, s:I, s:o, s:f, s:f, s:o, s:o, s:I, s:I}",
        "table", json_name(r.table),
        "objects", (json_int_t)r.object_count,
        "threshold", json_number(o->threshold),
        "smooth", o->smooth,
        "noise", r.objects.noise,
        "min_size", o->gradient ? json_null() : json_integer(o->min_size),
        "min_depth", o->min_depth == ASTRA_AUTO ? json_null() : json_number(o->min_depth),
        "dropped", (json_int_t)r.objects.dropped,
        "filled", (json_int_t)r.objects.filled), screen, error);
    // clang-format on
}

int command_segment(int argc, char **argv) {
    const command_syntax syntax = {
        "segment",
        "VOLUME -o OUT ",
        "Labels the objects in a volume, and writes a table of them and a "
        "preview." VOLUME_HELP,
        astra_segmentation_options(),
        "the volume",
        true};
    astra_segmentation settings = astra_segmentation_defaults();
    return run_command(&syntax, argc, argv, &settings, segment);
}

static astra_status tessellate(const arguments *given, void *settings, console *screen,
                               astra_error *error) {
    astra_analysis_report r;
    TRY(astra_tessellate(given->input, given->output, settings, &screen->observer, &r, error));
    if (isfinite(r.cells.offset))
        console_note(screen,
                     "after %" PRId64 " evaluations, each site is within %.3g voxels of its "
                     "cell's centroid",
                     r.cells.evaluations, r.cells.offset);
    note_labels(given, &r, "cell", screen);
    // clang-format off
    return tell_result(given, &r, json_pack(
        "{s:o, s:I, s:I, s:o, s:o}",
        "table", json_name(r.table),
        "sites", (json_int_t)r.objects.count,
        "evaluations", (json_int_t)r.cells.evaluations,
        "energy", json_number(r.cells.energy),
        "offset", json_number(r.cells.offset)), screen, error);
    // clang-format on
}

int command_tessellate(int argc, char **argv) {
    const command_syntax syntax = {
        "tessellate",
        "VOLUME -o OUT --sites N ",
        "Writes a centroidal Voronoi tessellation, with the volume as its "
        "density." VOLUME_HELP,
        astra_tessellation_options(),
        "the volume",
        true};
    astra_tessellation settings = astra_tessellation_defaults();
    return run_command(&syntax, argc, argv, &settings, tessellate);
}
