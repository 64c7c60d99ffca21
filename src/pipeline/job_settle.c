/* A run's geometry and its box, with what follows from them. */
#include "pipeline/advice.h"
#include "pipeline/job.h"

/* Voxels smaller than this share of a pixel fall between the rays of an iterative run. */
static const double FINEST_PLAIN_VOXEL = 0.7, MOST_SUPERSAMPLING = 8;

/* FBP needs no room for what lies outside the view, so padding leaves its volume as it was. */
static astra_status keep_unpadded_width(job *run, astra_error *error) {
    const rig *padded = &run->scan.rig,
              plain = rig_framed(padded, padded->up, framing_unpadded(padded->across));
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
    REQUIRE(!volume_is_open(&run->scan.mask) ||
                !(run->problem.source.turns_upright || run->scan.shifts),
            error,
            "--sinogram-mask cannot follow pixels that %s moves; save the moved frames with "
            "astra-c preprocess, and mask those",
            run->scan.shifts ? "--shifts" : "the detector's tilt");
    astra_geometry_destroy(run->problem.geometry);
    run->problem.geometry = NULL;
    astra_geometry *geometry = NULL;
    TRY(rig_geometry(&run->scan.rig, run->problem.source.turns_upright, &geometry, error));
    run->problem.geometry = geometry;
    if (is_fbp && s->pad > 1)
        TRY(keep_unpadded_width(run, error));
    TRY(box_settle(s, geometry, &run->problem.box, error));
    if (!is_fbp) {
        settle_supersampling(run);
        TRY(job_settle_solver(run, error));
    }
    box_report_shape(&run->problem.box, &run->report);
    return ASTRA_OK;
}

astra_status job_advise(job *run, astra_error *error) {
    astra_report *report = &run->report;
    const problem *p = &run->problem;
    TRY(side_files_place(&run->problem.side, &p->box, problem_solved_slices(p), error));
    box_report(&p->box, report);
    report->length_unit =
        isnan(run->settings->setup.pixel_size) && !rig_has_vectors(&run->scan.rig) ? "pixel" : "mm";
    TRY(advise_on_arc(&run->scan, p->geometry, error));
    advise_on_box(&run->scan, p->geometry, &p->box, report->length_unit);
    if (problem_is_fbp(p))
        TRY(advise_on_weights(&run->scan, p->geometry, &report->weights, error));
    report->orientation = run->scan.orientation;
    report->center_confidence = run->scan.center_confidence;
    return ASTRA_OK;
}
