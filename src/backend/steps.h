/* The arithmetic of corrections, solvers and analyses, as steps that are written once for every
 * device. A step NAME is its arguments, NAME_step, and a function NAME_at that a device calls once
 * for each place of a shape, in any order. No call of one writes what another reads, except through
 * backend/racing.h.
 *
 * A summed step's function gives a number, and the device adds those up as it does a reduction's.
 *
 * Steps stand beside the code that runs them, in a header named *_steps.h. The build gathers those
 * into every_step.h for the devices, and these lists name them. */
#pragma once

// clang-format off
#define FOR_EACH_CORRECTION_STEP(X)                                                                \
    X(white) X(beam) X(logarithm) X(zinger) X(air_level) X(hardening)                              \
    X(responds) X(starve) X(bridge) X(bridge_across) X(give_up)                                    \
    X(reframe) X(extend)                                                                           \
    X(pad_pair) X(damp) X(crop_pair)                                                               \
    X(average) X(curvature) X(erratic) X(inpaint) X(move_limit) X(sorted_median)                \
    X(fit_response) X(undo_response) X(bin_views) X(sector_mean) X(ring_rise) X(ring_shadow) \
    X(follow_beam) X(undistort) X(bridge_shadow)

#define FOR_EACH_SOLVER_STEP(X)                                                                    \
    X(pick) X(weigh) X(shortfall) X(ratio) X(grow) X(relax) X(descend) X(ascend) X(damped) X(miss) \
    X(column_mean) X(column_offset) X(take_offset)                                                 \
    X(follow_rows) X(flatten) X(bend) X(bend_back) X(show_air) X(carve)                            \
    X(ascend_wedge) X(follow_trend) X(ascend_bends) X(ascend_trend)                                \
    X(pull) X(take_values)         X(settle) X(nearest_level) X(mark_level)

#define FOR_EACH_ANALYSIS_STEP(X)                                                                  \
    X(masked) X(extremes) X(level_sums) X(blur) X(inside) X(envelope) X(distance)                  \
    X(plant) X(plant_gaps) X(join) X(mark_roots) X(count_roots) X(number) X(rename)                \
    X(sizes) X(keep_large) X(measure) X(add_values)                                                \
    X(downhill) X(shore) X(search_plateau)                                                                   \
    X(own_lake) X(sound) X(find_pass) X(spill) X(absorb) X(take_marker)                            \
    X(draw) X(sift) X(weigh_cells)

#define FOR_EACH_SUMMED_STEP(X)                                                                    \
    X(residual) X(misfit) X(tikhonov) X(huber) X(steer) X(trial) X(learn) X(ramp_energy)
// clang-format on

#define FOR_EACH_STEP(X)                                                                           \
    FOR_EACH_CORRECTION_STEP(X) FOR_EACH_SOLVER_STEP(X) FOR_EACH_ANALYSIS_STEP(X)

#define KIND(name) STEP_##name,
typedef enum step_kind { FOR_EACH_STEP(KIND) } step_kind;
typedef enum summed_step_kind { FOR_EACH_SUMMED_STEP(KIND) } summed_step_kind;
#undef KIND
