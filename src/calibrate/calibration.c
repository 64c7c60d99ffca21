#include "calibrate/check.h"

#include <stdlib.h>

astra_status calibration_assume(scan_calibration *made, const open_scan *scan, int io_threads,
                                astra_error *error) {
    *made = (scan_calibration){
        .center_confidence = NAN, .pad = scan->request->pad, .io_threads = io_threads};
    made->alignment =
        (scan_alignment){{NAN, NAN, 0, NAN, {NAN, NAN, NAN, NAN, NAN}}, .held_out_error = NAN};
    made->seen.artefacts = (astra_artefacts){NAN, NAN, NAN, NAN};
    if (scan->kind == ASTRA_INPUT_SIGNAL)
        made->fitted.pedestal = or_else(scan_given_pedestal(scan), 0);
    return scan_derive(&made->scan, scan, error);
}

astra_status calibration_of_fields(scan_calibration *made, const open_scan *scan, int io_threads,
                                   astra_error *error) {
    TRY(calibration_assume(made, scan, io_threads, error));
    TRY(check_fields_alone(made, error));
    made->pad = or_else(made->pad, 1);
    made->seen.runs_off[0] = made->seen.runs_off[1] = true;
    TRY(pad_views(made, error));
    const correction_chain chain = calibration_chain(made, scan->request);
    for (scan_stack stack = STACK_FLATS; stack < STACKS; ++stack) {
        float *means = NULL;
        const astra_status status =
            read_field_means(&chain, stack, (row_choice){0, scan->file.rows, 1}, &means, error);
        made->fitted.means[stack] = means;
        TRY(status);
    }
    return ASTRA_OK;
}

void calibration_release(scan_calibration *calibration) {
    scan_release_derived(&calibration->scan);
    free(calibration->fitted.means[STACK_FLATS]);
    free(calibration->fitted.means[STACK_DARKS]);
    free(calibration->fitted.gaps.floors);
    free(calibration->fitted.beam_levels);
    free(calibration->fitted.eigenflats.mixes);
    free(calibration->fitted.eigenflats.weights);
    free(calibration->fitted.metal.prior.values);
    free(calibration->fitted.metal.parts.values);
    free(calibration->seen.darkened);
    free(calibration->alignment.view_misfits);
    free(calibration->alignment.shifts);
}

void calibration_report(const scan_calibration *calibration, const astra_settings *request,
                        astra_settings *settings) {
    const correction_chain chain = calibration_chain(calibration, request);
    scan_report(&calibration->scan, settings);
    chain_report(&chain, settings);
    settings->pad = calibration->pad;
}

int64_t calibration_cures(const scan_calibration *calibration, const astra_settings *request) {
    const correction_chain chain = calibration_chain(calibration, request);
    return calibration->scan.cures | advice_taken(&chain);
}
