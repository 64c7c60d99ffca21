/* What a user is told of an alignment, and what an output keeps of it. */
#include "calibrate/check.h"
#include "io/hdf5/h5_values.h"

#define MISFIT_SCALE " (noise alone gives about 1, and a real scan is often under 3)"

#define NUMBER(flag, field, words, unit)                                                           \
    { flag, #field, words, unit, offsetof(astra_setup, field) }
const fitted_number FITTED_NUMBERS[] = {
    NUMBER("center", center, "The centre", "columns"),
    NUMBER("detector-tilt", detector_tilt, "The detector's tilt", "degrees"),
    NUMBER("center-row", center_row, "The centre row", "rows"),
    NUMBER("axis-offset", axis_offset, "The axis' offset", "in the unit of the distances"),
    NUMBER("lamino-angle", lamino_angle, "The laminography angle", "degrees")};
#undef NUMBER

/* Hardening, metal and rings stay below this share of the views, or within their noise. */
static const double GROSS_ERROR = 0.2, GROSS_MISFIT = 4;

void tell_fitted(const open_scan *scan, const astra_alignment *found, const astra_setup *values,
                 const double *uncertainties) {
    char list[ASTRA_MESSAGE_SIZE] = "";
    for (astra_fit which = 0; which < ASTRA_FIT_SHIFTS; ++which)
        if (found->fitted & fit_bit(which))
            text_append(list, sizeof list, ", --%s %g (+- %.1g)", FITTED_NUMBERS[which].flag,
                        *fitted_in(values, which), uncertainties[which]);
    if (found->fitted & fit_bit(ASTRA_FIT_SHIFTS))
        text_append(list, sizeof list, ", shifts of %.2g pixels rms (+- %.1g)", found->shifts_rms,
                    found->shifts_uncertainty);
    if (found->fitted & fit_bit(ASTRA_FIT_REVERSE_ROTATION))
        NOTE(scan->observer, "the stage turned against its angles, so they are negated; "
                             "--no-reverse-rotation turns that off");
    if (*list)
        NOTE(scan->observer, "fitted %s; --align off turns that off", list + strlen(", "));
    if (found->fitted)
        NOTE(scan->observer, "misfit %.2g, from %.2g before" MISFIT_SCALE, found->misfit,
             found->misfit_before);
    else if (!isnan(found->misfit))
        NOTE(scan->observer, "misfit %.2g" MISFIT_SCALE, found->misfit);
}

static void tell_pinned(const open_scan *scan, const astra_alignment *found,
                        const astra_setup *values, const double *uncertainties) {
    const astra_settings *s = scan->request;
    for (astra_fit which = 0; which < ASTRA_FIT_SHIFTS; ++which)
        if (found->advised & fit_bit(which))
            WARN(scan->observer, "%s--%s %g is kept, but the views fit %g (+- %.1g) better; %s",
                 isnan(*fitted_in(&s->setup, which)) ? "the file's " : "",
                 FITTED_NUMBERS[which].flag, *fitted_in(&scan->acquisition.setup, which),
                 *fitted_in(values, which), uncertainties[which],
                 isnan(*fitted_in(&s->setup, which)) ? "give that instead"
                                                     : "leave it out to have it fitted");
    if (found->advised & fit_bit(ASTRA_FIT_SHIFTS))
        WARN(scan->observer, "the views seem to be shifted by %.2g pixels rms; leave out %s",
             found->shifts_rms, s->shifts ? "--shifts to have that fitted" : "--no-translations");
    if (found->advised & fit_bit(ASTRA_FIT_REVERSE_ROTATION))
        WARN(scan->observer, "the scan seems to turn the other way; leave out --%sreverse-rotation",
             s->reverse_rotation ? "" : "no-");
    if (found->advised & fit_bit(ASTRA_FIT_TRANSPOSE_FRAMES))
        WARN(scan->observer, "the axis seems to run along the frames' rows; %s",
             s->transpose_frames == ASTRA_TOGGLE_OFF ? "leave out --no-transpose-frames"
             : scan->is_transposed
                 ? "give --no-transpose-frames in place of --transpose-frames"
                 : "give --transpose-frames, after which all flags count the transposed pixels");
}

void tell_advised(const open_scan *scan, const align_result *result, const astra_setup *values,
                  const double *uncertainties) {
    const astra_alignment *found = &result->summary;
    tell_pinned(scan, found, values, uncertainties);
    if (result->lacked_memory && found->fitted)
        WARN(scan->observer,
             "the fit is coarser than it could be, for lack of memory; raise --memory-limit");
    if (!found->advised && result->cone_focal_length == 0 && found->misfit > GROSS_MISFIT &&
        result->error > GROSS_ERROR && !acquisition_has_vectors(&scan->acquisition))
        WARN(scan->observer,
             "no volume explains the views: a trial misses them by %.0f%%; check the angles and "
             "the geometry, and whether the sample moved%s",
             100 * result->error,
             scan->request->align == ASTRA_ALIGN_OFF ? ", or leave out --align off" : "");
}

static void write_known(writer *file, h5_path group, const char *name, const char *suffix,
                        double value) {
    text_append(group.text, sizeof group.text, "/%s%s", name, suffix);
    if (!isnan(value))
        write_numbers(file, group.text, &value, 0);
}

void calibration_record(const scan_calibration *calibration, writer *file, const char *parent) {
    const open_scan *scan = &calibration->scan;
    const scan_alignment *alignment = &calibration->alignment;
    const astra_alignment_summary *summary = &alignment->summary;
    if (!alignment->view_misfits)
        return;
    const h5_path group = path_in(parent, ALIGNMENT_NAME);
    write_group(file, group.text, "NXcollection");
    write_known(file, group, "rows", "", (double)scan->file.rows);
    write_known(file, group, "columns", "", (double)scan->file.columns);
    write_known(file, group, "reverse_rotation", "", scan->is_reversed);
    write_known(file, group, "transpose_frames", "", scan->is_transposed);
    for (astra_fit which = 0; which < ASTRA_FIT_SHIFTS; ++which) {
        const char *name = FITTED_NUMBERS[which].name;
        write_known(file, group, name, "", *fitted_in(&scan->acquisition.setup, which));
        write_known(file, group, name, "_uncertainty", summary->uncertainties[which]);
    }
    if (alignment->shifts)
        write_table(file, path_in(group.text, "/shifts").text, alignment->shifts, scan->file.views,
                    2);
    write_known(file, group, "shifts", "_uncertainty", summary->shifts_uncertainty);
    if (isnan(summary->misfit))
        return;
    write_known(file, group, "misfit", "", summary->misfit);
    write_known(file, group, "misfit", "_before", summary->misfit_before);
    write_numbers(file, path_in(group.text, "/view_misfits").text, alignment->view_misfits,
                  scan->file.views);
    write_numbers(file, path_in(group.text, "/band_misfits").text, alignment->band_misfits,
                  ASTRA_MISFIT_BANDS);
}
