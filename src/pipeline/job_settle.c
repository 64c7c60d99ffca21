/* A run's geometry and its box, with what follows from them. */
#include "pipeline/advice.h"
#include "pipeline/job.h"

/* Voxels smaller than this share of a pixel fall between the rays of an iterative run. */
static const double FINEST_PLAIN_VOXEL = 0.7, MOST_SUPERSAMPLING = 8;

/* Padding was not measured, so the volume stays as wide as it was without. */
static astra_status keep_unpadded_width(job *run, astra_error *error) {
    const rig plain = rig_unpadded(&run->scan.rig);
    astra_geometry *geometry = NULL;
    TRY(rig_geometry(&plain, run->problem.source.turns_upright, &geometry, error));
    run->problem.geometry->default_width = geometry->default_width;
    astra_geometry_destroy(geometry);
    return ASTRA_OK;
}

static void settle_supersampling(const job *run) {
    const astra_grid *g = &run->problem.box.grid;
    const double finest = fmin(fmin(g->voxel_x, g->voxel_y) / run->problem.geometry->pixel_width,
                               g->voxel_z / run->problem.geometry->pixel_height);
    if (run->settings->supersampling > 0)
        return;
    run->settings->supersampling =
        (int64_t)fmin(ceil(FINEST_PLAIN_VOXEL / finest), MOST_SUPERSAMPLING);
    if (run->settings->supersampling > 1)
        NOTE(run->observer, "supersampling %" PRId64 ", as the voxels are smaller than the pixels",
             run->settings->supersampling);
}

static astra_status settle_boxes(job *run, astra_error *error) {
    problem *p = &run->problem;
    TRY(box_settle(p->settings, p->geometry, &p->asked, error));
    p->extension = extension_none(p->geometry);
    if (p->settings->extend_volume != ASTRA_TOGGLE_OFF)
        TRY(extension_needed(&run->scan, p->geometry, &p->asked, &p->extension, error));
    p->box = box_extended(&p->asked, &p->extension);
    memcpy(p->side.before, p->extension.before, sizeof p->side.before);
    return ASTRA_OK;
}

/* Tilted frames are turned upright where that makes a stack or allows FBP, and else modelled as
 * they are. */
astra_status job_settle_geometry(job *run, astra_error *error) {
    const astra_settings *s = run->settings;
    const bool is_fbp = s->algorithm == ASTRA_ALGORITHM_FBP;
    const bool would_be_stack =
        s->setup.geometry == ASTRA_GEOMETRY_PARALLEL && or_else(s->setup.lamino_angle, 0) == 0;
    run->problem.settings = s;
    run->problem.beat = &run->beat;
    run->problem.source.from = &run->scan;
    run->problem.source.rig = run->scan.rig;
    run->problem.source.turns_upright = rig_is_tilted(&run->scan.rig) && (is_fbp || would_be_stack);
    REQUIRE(
        !volume_is_open(&run->scan.mask) ||
            !(run->problem.source.turns_upright || run->scan.shifts),
        error,
        "--sinogram-mask cannot follow pixels that are moved for %s; save the moved frames with "
        "astra-c preprocess, and mask those",
        !run->scan.shifts ? "the detector's tilt"
        : s->shifts       ? "--shifts"
                          : "the file's translations, unless with --no-translations");
    astra_geometry_destroy(run->problem.geometry);
    run->problem.geometry = NULL;
    astra_geometry *geometry = NULL;
    TRY(rig_geometry(&run->scan.rig, run->problem.source.turns_upright, &geometry, error));
    run->problem.geometry = geometry;
    if ((is_fbp || run->scan.pads_unasked) && s->pad > 1)
        TRY(keep_unpadded_width(run, error));
    TRY(settle_boxes(run, error));
    if (!is_fbp) {
        settle_supersampling(run);
        TRY(job_settle_solver(run, error));
    }
    box_report_shape(&run->problem.asked, &run->report);
    return ASTRA_OK;
}

void job_tell_of_repeated_rows(job *run) {
    NOTE(run->observer, "the sample runs off the top or the bottom of the view, so the last rows "
                        "are repeated; --no-extend-volume turns that off");
    run->report.applied |= cure_bit(ASTRA_CURE_EXTEND_VOLUME);
}

static astra_status tell_extension(job *run, astra_error *error) {
    const problem *p = &run->problem;
    const astra_grid *g = &p->box.grid;
    if (extension_adds_voxels(&p->extension))
        NOTE(run->observer,
             "the sample reaches past the volume, so it is solved for in %" PRId64 " x %" PRId64
             " x %" PRId64 " voxels (z, y, x); --no-extend-volume turns that off",
             g->nz, g->ny, g->nx);
    if (extension_adds_voxels(&p->extension))
        run->report.applied |= cure_bit(ASTRA_CURE_EXTEND_VOLUME);
    if (extension_repeats_rows(&p->extension, p->geometry))
        job_tell_of_repeated_rows(run);
    extension needed = p->extension;
    if (p->settings->extend_volume == ASTRA_TOGGLE_OFF)
        TRY(extension_needed(&run->scan, p->geometry, &p->asked, &needed, error));
    const bool is_confined = p->side.masks_circle && run->scan.seen.width_ratio > 0;
    if (is_confined || (extension_adds_voxels(&needed) && !extension_adds_voxels(&p->extension)))
        WARN(run->observer,
             "the sample reaches past the volume, and a solver piles what lies outside onto its "
             "border; leave out %s",
             is_confined ? "--volume-mask circle" : "--no-extend-volume");
    return ASTRA_OK;
}

astra_status job_advise(job *run, astra_error *error) {
    astra_report *report = &run->report;
    const problem *p = &run->problem;
    TRY(side_files_place(&run->problem.side, &p->asked, problem_side_slices(p), error));
    box_report(&p->asked, report);
    report->applied = run->scan.cures;
    report->length_unit =
        isnan(run->settings->setup.pixel_size) && !rig_has_vectors(&run->scan.rig) ? "pixel" : "mm";
    TRY(advise_on_arc(&run->scan, error));
    note_magnification(&run->scan, p->geometry, report->length_unit);
    TRY(tell_extension(run, error));
    if (problem_is_fbp(p))
        TRY(advise_on_weights(&run->scan, p->geometry, &report->weights, error));
    report->orientation = run->scan.orientation;
    report->center_confidence = run->scan.center_confidence;
    return ASTRA_OK;
}
