#include "backend/fourier.h"

#include "base/math/fft.h"

#include <stdlib.h>

typedef struct accuracy {
    double oversampling;
    int margin; /* pixels between the detector and the nearest periodic copy of a shadow */
    fourier_window window;
} accuracy;

/* Each cubic is the least-squares fit that leaves the weakest aliases within the slice. Their root
 * mean square is 1.4e-3 and 6e-5. */
static const accuracy USUAL = {1.25,
                               FOURIER_REACH,
                               {{0.3729364F, 0.4701345F, 0.1334969F, 0.0234324F}}},
                      PRECISE = {
                          2, 3 * FOURIER_REACH, {{0.2239574F, 0.5127713F, 0.1845005F, 0.0787707F}}};

/* A view's line crosses the periodic grid once for each pixel in a voxel's width. */
enum { LONGEST_FFT = 1 << 18, WIDEST_VOXEL = 256 };

static const accuracy *accuracy_of(const fourier_terms *terms) {
    return terms->is_precise ? &PRECISE : &USUAL;
}

static int64_t least_period(const fourier_terms *terms, int64_t pixels, int64_t first,
                            int64_t count) {
    return max64(pixels, max64(first + count, pixels - first) + accuracy_of(terms)->margin);
}

static int64_t least_column_period(const fourier_terms *terms) {
    return least_period(terms, terms->sinogram.columns, terms->shadow.first_column,
                        terms->shadow.columns);
}

static int64_t least_row_period(const fourier_terms *terms) {
    return terms->is_stack ? 0
                           : least_period(terms, terms->sinogram.slices, terms->shadow.first_row,
                                          terms->shadow.rows);
}

bool fourier_terms_fit(const fourier_terms *terms) {
    const int64_t side = max64(terms->volume.lines, terms->volume.columns);
    return max64(max64(least_column_period(terms), least_row_period(terms)), 2 * side) <=
               LONGEST_FFT &&
           terms->shadow.columns <= WIDEST_VOXEL * side;
}

static int grid_side(const fourier_terms *terms, int64_t voxels) {
    return (int)fft_quick_length(
        max64((int64_t)ceil(accuracy_of(terms)->oversampling * (double)voxels), 16));
}

static int band_of(int period) {
    return (int)ceil(period * (0.5 + ROLL_OFF));
}

fourier_sizes fourier_sizes_of(const fourier_terms *terms) {
    const int x = grid_side(terms, terms->volume.columns),
              y = grid_side(terms, terms->volume.lines),
              period = (int)fft_quick_length(least_column_period(terms)),
              row_period = (int)least_row_period(terms);
    return (fourier_sizes){{x, y},
                           period,
                           band_of(period),
                           row_period,
                           band_of(row_period),
                           (int64_t)(terms->is_stack ? x / 2 + 1 : x) * y,
                           terms->is_stack ? period / 2 + 1 : period};
}

static uint32_t turn_of(double cycles) {
    return (uint32_t)llround((cycles - floor(cycles)) * FIXED_ONE);
}

/* The hats lie along the two axes of the planes that the rays step through. */
static void place_joseph_hats(fourier_view *made, const projection_plan *plan,
                              const view_rays *view, vec3 per_k, vec3 per_m) {
    const int kind = plane_kind_of(view->common);
    const plane_axes k = in_plane_axes(per_k, kind), m = in_plane_axes(per_m, kind);
    made->hat_per_k[0] = (float)k.line;
    made->hat_per_m[0] = (float)m.line;
    made->hat_per_k[1] = (float)k.element;
    made->hat_per_m[1] = (float)m.element;
    /* Of a voxel's shadow, in pixels, and over the periods, as per_k and per_m are. */
    const double area =
        fabs(plan_is_stack(plan) ? k.line : k.line * m.element - k.element * m.line);
    made->gain = (float)(area * ray_step_length(&plan->beam, view->common));
}

static fourier_view view_of(const fourier_plan *self, const projection_plan *plan, int index) {
    const view_rays *view = &plan->views[index];
    const fourier_sizes *sizes = &self->sizes;
    const astra_shape volume = plan->volume;
    const bool is_stack = plan_is_stack(plan);
    const double along = 1.0 / sizes->period, down = is_stack ? 0 : 1.0 / sizes->row_period;
    const vec3 per_k = vec3_scale(along, view->column.slope),
               per_m = vec3_scale(down, view->row.slope),
               middle = {floor((double)volume.columns / 2), floor((double)volume.lines / 2),
                         is_stack ? 0 : (double)(volume.slices - 1) / 2};
    const double x = sizes->grid[0] * FIXED_ONE, y = sizes->grid[1] * FIXED_ONE,
                 middle_row = (double)(plan->sinogram.slices - 1) / 2;
    fourier_view made = {{llround(per_k.x * x), llround(per_k.y * y)},
                         {llround(per_m.x * x), llround(per_m.y * y)},
                         {(float)along, 0},
                         {0, (float)down},
                         turn_of(along * form_at(&view->column, middle)),
                         turn_of(down * (form_at(&view->row, middle) - middle_row)),
                         (float)(is_stack ? along : along * down),
                         index};
    if (plan->model == MODEL_JOSEPH)
        place_joseph_hats(&made, plan, view, per_k, per_m);
    return made;
}

/* Opposite views have the same line. */
static double direction_of(const fourier_view *view) {
    const double angle = atan2((double)view->per_k[0], (double)view->per_k[1]);
    return angle < 0 ? angle + M_PI : angle;
}

static int compare_directions(const void *left, const void *right) {
    const fourier_view *a = left, *b = right;
    const double first = direction_of(a), second = direction_of(b);
    return first != second ? (first > second) - (first < second) : a->view - b->view;
}

/* One over the window's Fourier transform. With distance = sin(angle) WINDOW_TAPS / 2 the integrand
 * is smooth and periodic, so few points are enough. */
static astra_status make_correction(const fourier_window *window, int64_t voxels, int cells,
                                    float **made, astra_error *error) {
    enum { POINTS = 24 };
    double distance[POINTS], weight[POINTS];
    for (int i = 0; i < POINTS; ++i) {
        const double angle = M_PI_2 * (i + 0.5) / POINTS;
        distance[i] = sin(angle) * WINDOW_TAPS / 2;
        weight[i] =
            window_at(window, (float)distance[i]) * cos(angle) * WINDOW_TAPS * M_PI_2 / POINTS;
    }
    ALLOCATE(*made, voxels, error);
    for (int64_t voxel = 0, middle = voxels / 2; voxel < voxels; ++voxel) {
        double sum = 0;
        for (int i = 0; i < POINTS; ++i)
            sum += weight[i] * cos(2 * M_PI * distance[i] * (double)(voxel - middle) / cells);
        (*made)[voxel] = (float)(1 / sum);
    }
    return ASTRA_OK;
}

astra_status fourier_plan_init(fourier_plan *made, const projection_plan *plan,
                               const fourier_terms *terms, astra_error *error) {
    *made = (fourier_plan){*terms, fourier_sizes_of(terms), accuracy_of(terms)->window, plan->use};
    made->sizes.lift = plan->model == MODEL_JOSEPH ? 0.55F : 0.7F;
    const fourier_sizes *sizes = &made->sizes;
    const int64_t views = made->terms.sinogram.lines = plan->sinogram.lines;
    ALLOCATE(made->views, views, error);
    for (int index = 0; index < views; ++index) {
        const fourier_view *view = &made->views[index];
        made->views[index] = view_of(made, plan, index);
        for (int axis = 0; axis < 2; ++axis)
            made->reach[axis] =
                fmax(made->reach[axis], (fabs((double)view->per_k[axis]) * sizes->band +
                                         fabs((double)view->per_m[axis]) * sizes->frequencies) /
                                            FIXED_ONE);
    }
    qsort(made->views, (size_t)views, sizeof *made->views, compare_directions);
    TRY(make_correction(&made->window, plan->volume.columns, sizes->grid[0], &made->correction[0],
                        error));
    return make_correction(&made->window, plan->volume.lines, sizes->grid[1], &made->correction[1],
                           error);
}

void fourier_plan_release(fourier_plan *self) {
    free(self->views);
    free(self->correction[0]);
    free(self->correction[1]);
}
