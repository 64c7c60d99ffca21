/* Values for the results of --json. */
#include "common/cli.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

json_t *json_text(const char *text) {
    json_t *value = json_string(text);
    char *plain = value ? NULL : strdup(text);
    if (!plain)
        return value;
    for (char *c = plain; *c; ++c)
        if ((unsigned char)*c > 127)
            *c = '?';
    value = json_string(plain);
    free(plain);
    return value;
}

json_t *json_number(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *json_numbers(const double *values, int64_t count) {
    json_t *list = json_array();
    for (int64_t i = 0; i < count; ++i)
        if (json_array_append_new(list, json_real(values[i])) != 0) {
            json_decref(list);
            return NULL;
        }
    return list;
}

json_t *json_setting(const astra_settings *settings, const char *name) {
    char text[256];
    astra_option_format(astra_option_find(astra_settings_options(), name), settings, text,
                        sizeof text);
    return json_string(text);
}

json_t *json_with_alignment(json_t *result, const astra_settings *settings,
                            const astra_alignment_summary *found) {
    const double *uncertainty = found->uncertainties;
    // clang-format off
    json_t *more = json_pack(
        "{s:o, s:o, s:b, s:b, s:o, s:{s:o, s:o, s:o, s:o, s:o, s:o}}",
        "misfit", json_number(found->misfit),
        "misfit_before", json_number(found->misfit_before),
        "reverse_rotation", settings->reverse_rotation,
        "transpose_frames", settings->transpose_frames == ASTRA_TOGGLE_ON,
        "shifts_rms", json_number(found->shifts_rms),
        "uncertainty",
            "center", json_number(uncertainty[ASTRA_FIT_CENTER]),
            "detector_tilt", json_number(uncertainty[ASTRA_FIT_DETECTOR_TILT]),
            "center_row", json_number(uncertainty[ASTRA_FIT_ROW_SHIFT]),
            "axis_offset", json_number(uncertainty[ASTRA_FIT_AXIS_OFFSET]),
            "lamino_angle", json_number(uncertainty[ASTRA_FIT_LAMINO_ANGLE]),
            "shifts", json_number(found->shifts_uncertainty));
    // clang-format on
    if (json_object_update_new(result, more) == 0)
        return result;
    json_decref(result);
    return NULL;
}

json_t *json_with_artefacts(json_t *result, const astra_settings *settings,
                            const astra_artefacts *found) {
    int terms = 0;
    while (terms < ASTRA_MOST_NUMBERS && !isnan(settings->beam_hardening[terms]))
        ++terms;
    // clang-format off
    json_t *more = json_pack(
        "{s:{s:o, s:o, s:o, s:o}, s:o, s:o, s:o, s:f, s:o}",
        "artefacts",
            "cupping", json_number(found->cupping),
            "streaks", json_number(found->streaks),
            "rings", json_number(found->rings),
            "spots", json_number(found->spots),
        "advised", json_cures(found->advised),
        "beam_hardening", terms ? json_numbers(settings->beam_hardening, terms) : json_null(),
        "hardening_limit", settings->hardening_limit > 0 ? json_real(settings->hardening_limit) : json_null(),
        "scatter", settings->scatter,
        "metal", settings->metal > 0 ? json_real(settings->metal) : json_null());
    // clang-format on
    if (json_object_update_new(result, more) == 0)
        return result;
    json_decref(result);
    return NULL;
}

json_t *json_cures(int64_t cures) {
    json_t *names = json_array();
    for (astra_cure cure = 0; astra_cure_name(cure); ++cure)
        if (cures >> cure & 1 &&
            json_array_append_new(names, json_string(astra_cure_name(cure))) != 0) {
            json_decref(names);
            return NULL;
        }
    return names;
}
