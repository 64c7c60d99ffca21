#include "live/borders.h"

#include "geometry/redundancy.h"

astra_status borders_init(borders *made, job *run, astra_error *error) {
    astra_weighting weighting;
    TRY(weighting_or_none(run->problem.geometry, &weighting, error));
    *made = (borders){.is_offset = weighting.redundancy == ASTRA_REDUNDANCY_OFFSET_DETECTOR};
    run->scan.seen.runs_off[0] = run->scan.seen.runs_off[1] = true;
    return job_settle_geometry(run, error);
}

astra_status borders_judge(borders *self, scan some, astra_range *rows, astra_error *error) {
    TRY(scan_survey_borders(&some, &self->cut_sides, error));
    const int64_t last = some.rig.rows - 1;
    if (!some.seen.runs_off[0])
        rows->first = min64(max64(rows->first, 0), rows->end - 1);
    if (!some.seen.runs_off[1])
        rows->end = max64(min64(rows->end, last + 1), rows->first + 1);
    self->repeats_rows = rows->first < 0 || rows->end > last + 1;
    self->is_judged = true;
    return ASTRA_OK;
}

void borders_tell(const borders *self, job *run) {
    if (self->repeats_rows)
        job_tell_of_repeated_rows(run);
    if (self->cut_sides > self->is_offset && run->settings->pad == 1)
        WARN(run->observer, "the sample is truncated, which skews all values; reconstruct the "
                            "saved scan, and give later live runs the --pad that this finds");
}
