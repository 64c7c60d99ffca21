#include "live/borders.h"

#include "geometry/redundancy.h"

astra_status borders_init(borders *made, job *run, astra_error *error) {
    astra_weighting weighting;
    TRY(weighting_or_none(run->problem.geometry, &weighting, error));
    *made = (borders){.is_offset = weighting.redundancy == ASTRA_REDUNDANCY_OFFSET_DETECTOR};
    run->scan.seen.runs_off[0] = run->scan.seen.runs_off[1] = true;
    return job_settle_geometry(run, error);
}

astra_status borders_judge(borders *self, scan some, astra_error *error) {
    if (self->is_judged)
        return ASTRA_OK;
    TRY(scan_survey_borders(&some, &self->cut_sides, error));
    memcpy(self->runs_off, some.seen.runs_off, sizeof self->runs_off);
    self->is_judged = true;
    return ASTRA_OK;
}

static int64_t rows_beyond(astra_range rows, int64_t detector_rows, int end) {
    return min64(max64(end ? rows.end - detector_rows : -rows.first, 0), count_of(rows));
}

astra_status borders_clear(const borders *self, astra_range rows, int64_t detector_rows,
                           astra_array *batch, astra_error *error) {
    for (int end = 0; end < 2; ++end) {
        const int64_t count = rows_beyond(rows, detector_rows, end);
        astra_array repeats = array_part(batch, 0, end ? count_of(rows) - count : 0, count);
        if (count > 0 && !self->runs_off[end])
            TRY(astra_process_sino(ASTRA_OP_SET_SCALAR, &repeats, NULL, NULL, 0, error));
    }
    return ASTRA_OK;
}

void borders_tell(const borders *self, astra_range rows, job *run) {
    if ((self->runs_off[0] && rows_beyond(rows, run->scan.rig.rows, 0) > 0) ||
        (self->runs_off[1] && rows_beyond(rows, run->scan.rig.rows, 1) > 0))
        job_tell_of_repeated_rows(run);
    if (self->cut_sides > self->is_offset && run->settings->pad == 1)
        WARN(run->observer, "the sample is truncated, which skews all values; reconstruct the "
                            "saved scan, and give later live runs the --pad that this finds");
}
