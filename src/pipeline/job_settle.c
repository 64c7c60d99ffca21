/* The settings that a run leaves to us, and the ones that it has no use for. */
#include "pipeline/advice.h"
#include "pipeline/job.h"

enum { SIRT_ITERATIONS = 300, CGLS_ITERATIONS = 30, MOST_ITERATIONS = 10000000 };

/* Voxels smaller than this share of a pixel fall between the rays of an iterative run. */
static const double FINEST_PLAIN_VOXEL = 0.7, MOST_SUPERSAMPLING = 8;

static void warn_unused(const job *run, bool given, const char *flag, const char *user) {
    if (given)
        WARN(run->observer, "%s has no effect: it is for --algorithm %s", flag, user);
}

astra_status job_settle_algorithm(const job *run, astra_error *error) {
    astra_settings *s = run->settings;
    REQUIRE(!(s->min > s->max), error, "--min (%g) is above --max (%g)", s->min, s->max);
    REQUIRE(!(s->relaxation <= 0 || s->relaxation >= 2), error,
            "--relaxation is %g; SIRT converges only above 0 and below 2", s->relaxation);
    REQUIRE(s->iterations <= MOST_ITERATIONS, error, "--iterations is %" PRId64 "; the limit is %d",
            s->iterations, MOST_ITERATIONS);
    REQUIRE(!(s->checkpoint_interval < 0), error,
            "--checkpoint-interval is %g; it must be 0 or more seconds", s->checkpoint_interval);
    if (s->device.device == ASTRA_DEVICE_CPU && s->gpu_memory_limit)
        WARN(run->observer, "--gpu-memory-limit has no effect: it is for --device cuda");
    if (s->algorithm == ASTRA_ALGORITHM_FBP) {
        warn_unused(run, s->iterations > 0, "--iterations", "sirt or cgls");
        warn_unused(run, s->supersampling > 0, "--supersampling", "sirt or cgls");
        warn_unused(run, !isnan(s->checkpoint_interval), "--checkpoint-interval", "sirt or cgls");
        s->iterations = s->supersampling = 0;
        s->checkpoint_interval = NAN;
    } else {
        warn_unused(run, s->filter != ASTRA_FILTER_RAMP, "--filter", "fbp");
        s->filter = ASTRA_FILTER_RAMP;
        if (s->iterations == 0)
            s->iterations =
                s->algorithm == ASTRA_ALGORITHM_SIRT ? SIRT_ITERATIONS : CGLS_ITERATIONS;
    }
    if (s->algorithm != ASTRA_ALGORITHM_SIRT) {
        warn_unused(run, !isnan(s->relaxation), "--relaxation", "sirt");
        s->relaxation = NAN;
    } else if (isnan(s->relaxation)) {
        s->relaxation = 1;
    }
    if (s->algorithm == ASTRA_ALGORITHM_CGLS) {
        warn_unused(run, !isnan(s->min), "--min", "fbp or sirt");
        warn_unused(run, !isnan(s->max), "--max", "fbp or sirt");
        s->min = s->max = NAN;
    }
    return ASTRA_OK;
}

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
    run->problem.source.from = &run->scan;
    run->problem.source.rig = run->scan.rig;
    run->problem.source.turns_upright = rig_is_tilted(&run->scan.rig) && (is_fbp || would_be_stack);
    astra_geometry_destroy(run->problem.geometry);
    run->problem.geometry = NULL;
    astra_geometry *geometry = NULL;
    TRY(rig_geometry(&run->scan.rig, run->problem.source.turns_upright, &geometry, error));
    run->problem.geometry = geometry;
    if (is_fbp && s->pad > 1)
        TRY(keep_unpadded_width(run, error));
    TRY(box_settle(s, geometry, &run->problem.box, error));
    if (!is_fbp)
        settle_supersampling(run);
    box_report_shape(&run->problem.box, &run->report);
    return ASTRA_OK;
}

astra_status job_advise(job *run, astra_error *error) {
    astra_report *report = &run->report;
    const problem *p = &run->problem;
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
