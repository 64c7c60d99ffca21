#include "pipeline/advice.h"

#include "geometry/angles.h"
#include "pipeline/observer.h"

/* An arc may fall this far short before it shows. */
static const double ARC_SLACK = 1 * M_PI / 180;

astra_status advise_on_arc(const scan *from, const astra_geometry *geometry, astra_error *error) {
    astra_weighting w;
    if (astra_fbp_weighting(geometry, &w, NULL) != ASTRA_OK)
        w = (astra_weighting){0};
    if (from->rig.angles && !geometry->divergent && !w.is_laminography) {
        angle_gaps gaps;
        TRY(angles_gaps(from->rig.angles, from->rig.views, M_PI, &gaps, error));
        if (angles_gap_is_wedge(gaps.widest, M_PI / (double)from->rig.views))
            WARN(from->observer,
                 "the views leave a gap of %.1f in the 180 degrees that a slice needs, so some "
                 "edges "
                 "will blur; check the angles, or try --algorithm sirt --min 0",
                 gaps.widest / DEGREE);
    } else if (w.redundancy != ASTRA_REDUNDANCY_FULL_TURN && w.arc < w.needed_arc - ARC_SLACK) {
        WARN(from->observer,
             "the arc is too short: the views cover %.1f degrees, and this geometry needs %.1f, so "
             "some edges will blur; check the angles, or try --algorithm sirt --min 0",
             w.arc / DEGREE, w.needed_arc / DEGREE);
    }
    return ASTRA_OK;
}

astra_status advise_on_weights(const scan *from, const astra_geometry *geometry, const char **name,
                               astra_error *error) {
    static const char *const WORDS[][2] = {
        [ASTRA_REDUNDANCY_HALF_TURN] = {"half-turn", "a half turn"},
        [ASTRA_REDUNDANCY_FULL_TURN] = {"full-turn", "a full turn"},
        [ASTRA_REDUNDANCY_SHORT_SCAN] = {"short-scan", "a short scan (Parker's)"},
        [ASTRA_REDUNDANCY_OFFSET_DETECTOR] = {"offset-detector",
                                              "a full turn with an offset detector"},
    };
    astra_weighting w;
    TRY(astra_fbp_weighting(geometry, &w, error));
    *name = WORDS[w.redundancy][0];
    char repeats[64] = "";
    if (w.repeated_views > 0)
        text_format(repeats, sizeof repeats, "; views that repeat an angle: %" PRId64,
                    w.repeated_views);
    NOTE(from->observer, "weights for %s%s, over %.4g degrees%s%s", WORDS[w.redundancy][1],
         w.is_laminography ? " of laminography" : "", w.arc / DEGREE,
         w.is_uneven ? " of uneven steps" : "", repeats);
    return ASTRA_OK;
}

void advise_on_box(const scan *from, const astra_geometry *geometry, const box *voxels,
                   const char *length_unit) {
    const astra_settings *s = from->settings;
    const astra_grid *g = &voxels->grid;
    if (rig_diverges(&from->rig))
        NOTE(from->observer, "magnification %.6g, so a pixel is %.6g %s at the axis",
             1 + s->setup.detector_distance / s->setup.source_distance, geometry->pixel_width,
             length_unit);
    if (s->algorithm == ASTRA_ALGORITHM_FBP || rig_has_vectors(&from->rig))
        return;
    const astra_range shadow = from->shadow;
    const double room = fmin((double)g->nx * g->voxel_x / 2 - fabs(g->center_x),
                             (double)g->ny * g->voxel_y / 2 - fabs(g->center_y));
    const double reach =
        fmax(s->setup.center - (double)shadow.first, (double)shadow.end - 1 - s->setup.center);
    const bool cut_off = shadow.first == 0 || shadow.end == from->rig.columns;
    if (shadow.first < shadow.end && (reach + cut_off) * geometry->pixel_width > room)
        WARN(from->observer, "the sample reaches past the volume, and an iterative run piles what "
                             "lies outside onto its border; raise --volume-size, or use fbp");
}
