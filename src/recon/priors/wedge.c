/* Total variation that knows which edges the views cannot show. Those face along the rays that were
 * measured. The plain prior would rather smear them away than pay for them, so they cost less. */
#include "geometry/coverage.h"
#include "recon/priors/prior.h"
#include "recon/priors/wedge_steps.h"

/* With less, thin layers across the rays would be free. */
static const double LEAST_EASE = 0.3;

/* The weight falls with the share of directions that were measured. */
static astra_status find_wedge(astra_solver *solver, prior_term *term, astra_error *error) {
    const astra_geometry *g = solver->op->geometry;
    OWNED(free) double *azimuths = NULL;
    coverage seen;
    angle_gaps gaps;
    TRY(coverage_measure(g, &seen, error));
    TRY(coverage_azimuths(g, &azimuths, error));
    TRY(angles_gaps(azimuths, g->views, M_PI, &gaps, error));
    struct wedge widest = {0};
    for (int i = 0; i < gaps.wedge_count; ++i)
        widest = gaps.wedges[i].width > widest.width ? gaps.wedges[i] : widest;
    const double missed = widest.start + widest.width / 2;
    term->hidden = (voxel_slope){(float)cos(missed), (float)sin(missed), 0};
    if (seen.is_laminography && widest.width == 0 && solver->prior_axes == 3) {
        const vec3 ray = geometry_ray(g, 0, g->middle_row, (double)(g->columns - 1) / 2).direction;
        widest.width = 2 * asin(fabs(vec3_unit(ray).z));
        term->hidden = (voxel_slope){0, 0, 1};
    }
    term->ease = (float)fmax(1 - widest.width / M_PI, LEAST_EASE);
    return ASTRA_OK;
}

static astra_status proximal(const astra_solver *solver, const prior_term *term, astra_range slices,
                             span x, span above, span steps, astra_error *error) {
    const astra_shape over = {count_of(slices), x.lines, x.columns};
    return RUN_STEP_ON(solver->context, ascend_wedge, over, error,
                       {{prior_duals(term, slices), x, above, steps},
                        span_from(array_repeating(solver->options.prior_mask), slices.first),
                        term->hidden,
                        term->ease});
}

const prior_info WEDGE_PRIOR = {"wedge",
                                TAKES_REGULARIZATION | TAKES_PRIOR_DIMENSIONS,
                                true,
                                prior_of_variation,
                                .proximal = proximal,
                                .init = find_wedge};
