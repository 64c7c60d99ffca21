/* Settles the corrections' settings, and refuses what they lack, before any frame is read. */
#include "pipeline/scan.h"

enum { USUAL_RING_WIDTH = 21 };
static const double USUAL_ZINGER_THRESHOLD = 0.1;

static void warn_unused(const scan *opened, bool given, const char *flag, const char *user) {
    if (given)
        WARN(opened->observer, "%s has no effect without %s", flag, user);
}

static void warn_repeated(const scan *opened, bool is_repeated, const char *flag) {
    if (is_repeated)
        WARN(opened->observer,
             "%s was preprocessed with %s, which is now applied a second time; leave it out",
             opened->file.path, flag);
}

static void check_rows_for_paganin(const scan *opened) {
    const astra_propagation beam = scan_propagation(opened);
    const int64_t margin = astra_phase_margin(&beam);
    if (count_of(opened->rig.up.kept) < opened->file.rows && opened->rig.rows < margin)
        WARN(opened->observer,
             "Paganin's filter reaches %" PRId64 " rows up and down, but --rows keeps only %" PRId64
             "; keep more, and choose among them with --slices",
             margin, opened->rig.rows);
}

static astra_status settle_paganin(const scan *opened, astra_error *error) {
    astra_settings *s = opened->settings;
    REQUIRE(!(s->paganin <= 0), error,
            "--paganin is %g; delta over beta must be above 0, such as 100", s->paganin);
    REQUIRE(!(s->energy <= 0 || s->energy >= 1000), error,
            "--energy is %g; it must be in keV, such as 20", s->energy);
    if (isnan(s->paganin)) {
        warn_unused(opened, !isnan(s->energy), "--energy", "--paganin");
        warn_unused(opened, !isnan(s->propagation_distance), "--propagation-distance", "--paganin");
    }
    s->energy = or_else(s->energy, opened->file.energy);
    s->propagation_distance = or_else(s->propagation_distance,
                                      rig_diverges(&opened->rig) && s->setup.detector_distance > 0
                                          ? s->setup.detector_distance
                                          : opened->file.propagation_distance);
    if (isnan(s->paganin))
        return ASTRA_OK;
    REQUIRE(!rig_has_vectors(&opened->rig), error,
            "--paganin needs one pixel size and one magnification, which vectors do not give; run "
            "astra-c preprocess with it on the nearest orbit first");
    REQUIRE(!isnan(s->setup.pixel_size + s->energy + s->propagation_distance), error,
            "--paganin needs the pixel size, the photons' energy and the distance to the detector, "
            "and %s does not give them all; add%s%s%s",
            opened->file.path, isnan(s->setup.pixel_size) ? " --pixel-size" : "",
            isnan(s->energy) ? " --energy" : "",
            isnan(s->propagation_distance) ? " --propagation-distance" : "");
    NOTE(opened->observer,
         "Paganin's filter for %g keV, %g mm to the detector and a pixel of %g mm", s->energy,
         s->propagation_distance, s->setup.pixel_size);
    warn_repeated(opened, opened->file.was_retrieved, "--paganin");
    check_rows_for_paganin(opened);
    return ASTRA_OK;
}

/* A diverging beam gives the picture of a plane wave, with both lengths over the magnification. */
astra_propagation scan_propagation(const scan *from) {
    const astra_settings *s = from->settings;
    const double magnification =
        rig_diverges(&from->rig) ? 1 + s->setup.detector_distance / s->setup.source_distance : 1;
    const double pixel = s->setup.pixel_size / magnification;
    return (astra_propagation){s->paganin, s->energy, s->propagation_distance / magnification,
                               pixel * (double)from->rig.across.bin,
                               pixel * (double)from->rig.up.bin};
}

static astra_status settle_air(scan *opened, astra_error *error) {
    astra_settings *s = opened->settings;
    const astra_range kept = opened->rig.across.kept;
    const bool is_given = s->air_columns.first > 0 || s->air_columns.end > 0;
    warn_unused(opened, is_given && !s->beam_drift, "--air-columns", "--beam-drift");
    if (!is_given || !s->beam_drift)
        return ASTRA_OK;
    s->air_columns.end = given_or(s->air_columns.end, kept.end);
    REQUIRE(s->air_columns.first >= kept.first && s->air_columns.first < kept.end &&
                s->air_columns.end <= kept.end,
            error,
            "--air-columns must lie in the columns that are used, which are %" PRId64 ":%" PRId64,
            kept.first, kept.end);
    opened->air[0] =
        (astra_range){s->air_columns.first - kept.first, s->air_columns.end - kept.first};
    return ASTRA_OK;
}

astra_status scan_settle_corrections(scan *opened, astra_error *error) {
    astra_settings *s = opened->settings;
    warn_unused(opened, !s->zingers && !isnan(s->zinger_threshold), "--zinger-threshold",
                "--zingers");
    s->zinger_threshold = s->zingers ? or_else(s->zinger_threshold, USUAL_ZINGER_THRESHOLD) : NAN;
    REQUIRE(!(s->zinger_threshold <= 0), error, "--zinger-threshold is %g; it must be above 0",
            s->zinger_threshold);

    const bool sorts = s->rings == ASTRA_RINGS_SORT;
    warn_unused(opened, !sorts && s->ring_width > 0, "--ring-width", "--rings sort");
    s->ring_width = sorts ? given_or(s->ring_width, USUAL_RING_WIDTH) : 0;
    REQUIRE(!sorts || (s->ring_width >= 3 && s->ring_width <= ASTRA_WIDEST_RING_WINDOW &&
                       s->ring_width % 2 == 1),
            error, "--ring-width is %" PRId64 "; it must be odd, from 3 to %d", s->ring_width,
            ASTRA_WIDEST_RING_WINDOW);

    REQUIRE(s->pad == ASTRA_AUTO || !(s->pad < 1 || s->pad > WIDEST_PAD), error,
            "--pad is %g; it is the sample's width over the view's, from 1 to %d", s->pad,
            WIDEST_PAD);
    warn_repeated(opened, opened->file.was_linearised && !isnan(s->beam_hardening[0]),
                  "--beam-hardening");
    TRY(settle_air(opened, error));
    TRY(settle_paganin(opened, error));
    return scan_settle_flats(opened, error);
}
