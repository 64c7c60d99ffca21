/* Which views and pixels a trial takes. */
#include "base/math/quick.h"
#include "calibrate/align/trial.h"
#include "geometry/coverage.h"

enum { HELD_OUT_STRIDE = 8 };

/* That are read. A bin as tall as that is as wide too, so its noise is already slight. */
enum { MOST_ROWS_IN_BIN = 8 };

/* A sample is wider than the view if an edge shows this share of its deepest shadow. */
static const double CUT_OFF = 0.1;

/* The share of its deepest shadow by which a view may be brighter than air, through its flats. */
static const double BELOW_ZERO = 0.03;

typedef enum view_role { LEFT_OUT, SOLVED_FROM, HELD_OUT } view_role;

/* The views in order round the axis. */
typedef struct view_order {
    sorted_view *sorted;
    int64_t count, first;
    bool is_full_turn;
    double arc;
} view_order;

static void view_order_release(view_order *self) {
    free(self->sorted);
}

static astra_status order_views(view_order *made, const scan_pose *pose, astra_error *error) {
    const int64_t count = made->count = pose->orbit.views;
    OWNED(astra_geometry_destroy) astra_geometry *geometry = NULL;
    OWNED(free) double *azimuths = NULL;
    TRY(pose_geometry(pose, NULL, count, &geometry, error));
    TRY(coverage_azimuths(geometry, &azimuths, error));
    TRY(angles_sort(azimuths, count, 2 * M_PI, &made->sorted, error));
    angle_gaps gaps;
    TRY(angles_gaps(azimuths, count, 2 * M_PI, &gaps, error));
    made->first = angles_after_widest_gap(made->sorted, count, 2 * M_PI);
    made->is_full_turn = angles_are_full_turn(&gaps);
    made->arc = 2 * M_PI;
    for (int i = 0; i < gaps.wedge_count; ++i)
        made->arc -= gaps.wedges[i].width;
    return ASTRA_OK;
}

static int64_t view_at(const view_order *order, int64_t place) {
    return order->sorted[(order->first + place) % order->count].view;
}

/* An arc keeps its two ends, which say the most about the centre. Gives how many are solved from.
 */
static int64_t assign_roles(const view_order *order, int64_t most, view_role *roles) {
    const int64_t open = !order->is_full_turn, count = order->count - open,
                  held = min64(MOST_HELD_OUT, max64(count / HELD_OUT_STRIDE, count - most)),
                  solved = min64(most, count - held);
    roles[view_at(order, 0)] = HELD_OUT;
    for (int64_t i = 0; i < solved; ++i)
        roles[view_at(order, open + (2 * i * (count - open) + solved - open) /
                                        (2 * (solved - open)))] = SOLVED_FROM;
    for (int64_t place = open, passed = 0, taken = 0; place < order->count; ++place) {
        view_role *role = &roles[view_at(order, place)];
        if (*role == LEFT_OUT && 2 * held * ++passed > (2 * taken + 1) * (count - solved)) {
            *role = HELD_OUT;
            ++taken;
        }
    }
    return solved;
}

binning trial_bins(trial_size size, double directions, int64_t columns, astra_range rows) {
    const int64_t supported = max64((int64_t)directions, FEWEST_BINS),
                  across = min64(min64(size.columns, supported), columns), height = count_of(rows),
                  up = min64(max64(ceil_div(height * across, columns), FEWEST_BINS),
                             min64(size.rows, height));
    const int64_t step = max64(ceil_div(height, size.rows_read), height / up / MOST_ROWS_IN_BIN);
    return (binning){bins_over(rows, up), bins_over((astra_range){0, columns}, across),
                     min64(step, height / up)};
}

/* An offset detector always cuts the sample on its near side, which opposite views make up for. */
static void measure_sample(trial_views *self, double center, bool is_full_turn) {
    const binned_views *binned = &self->binned;
    const bin_axis across = binned->bins.across;
    const int64_t lines = binned->count * binned->bins.up.count;
    double edges[2] = {0}, highest = 0, lowest = 0;
    for (const float *line = binned->values; line < binned->values + lines * across.count;
         line += across.count) {
        float high = 0, low = 0;
        for (int64_t c = 0; c < across.count; ++c) {
            high = larger(high, line[c]);
            low = smaller(low, line[c]);
        }
        highest += high;
        lowest -= low;
        edges[0] += fabsf(line[0]);
        edges[1] += fabsf(line[across.count - 1]);
    }
    const double off_middle = (center - across.middle) / (across.width * (double)across.count),
                 noise = 2 * binned->noise * (double)lines;
    const bool is_offset = is_full_turn && fabs(off_middle) > 0.1;
    const double edge = is_offset ? edges[off_middle < 0] : fmax(edges[0], edges[1]);
    self->width = edge > CUT_OFF * fmax(highest, lowest) + noise / 4 ? WIDE_SAMPLE : 1;
    self->is_signed = lowest > BELOW_ZERO * highest + noise;
    self->has_opposites = is_full_turn && !is_offset;
}

static astra_status read_views(trial_views *made, const view_source *source, const scan_pose *pose,
                               trial_size size, astra_range rows, bool takes_all,
                               astra_error *error) {
    SCOPED(view_order_release) view_order order = {0};
    OWNED(free) view_role *roles = NULL;
    OWNED(free) int64_t *views = NULL;
    TRY(order_views(&order, pose, error));
    ALLOCATE(roles, order.count, error);
    ALLOCATE(views, order.count, error);
    ALLOCATE(made->is_held_out, order.count, error);
    const int64_t solved = takes_all ? order.count : assign_roles(&order, size.views, roles);
    int64_t count = 0;
    for (int64_t view = 0; view < order.count; ++view)
        if (takes_all || roles[view] != LEFT_OUT) {
            made->is_held_out[count] = roles[view] == HELD_OUT;
            views[count++] = view;
        }
    made->directions = (double)solved * M_PI / fmax(order.arc, DEGREE);
    TRY(binned_read(
        &made->binned, source, (view_list){views, count},
        trial_bins(size, fmin(fmax(made->directions, 0.7 * (double)solved), 1.5 * (double)solved),
                   source->shape.columns, rows),
        error));
    measure_sample(made, pose->orbit.center, order.is_full_turn);
    /* A half turn has opposite rays at its ends alone. */
    made->unabsorbed = made->has_opposites ? 1 : order.arc > 1.1 * M_PI ? 0.2 : 0.03;
    return ASTRA_OK;
}

astra_status trial_views_read(trial_views *made, const view_source *source, const scan_pose *pose,
                              trial_size size, astra_range rows, astra_error *error) {
    return read_views(made, source, pose, size, rows, false, error);
}

astra_status trial_views_read_all(trial_views *made, const view_source *source,
                                  const scan_pose *pose, trial_size size, astra_range rows,
                                  astra_error *error) {
    return read_views(made, source, pose, size, rows, true, error);
}

static astra_status copy_roles(trial_views *made, const trial_views *from, astra_error *error) {
    *made = *from;
    made->binned = (binned_views){0};
    DUPLICATE(made->is_held_out, from->is_held_out, from->binned.count, error);
    return ASTRA_OK;
}

astra_status trial_views_halve(trial_views *made, const trial_views *from, int threads,
                               astra_error *error) {
    TRY(copy_roles(made, from, error));
    return binned_halve(&made->binned, &from->binned, threads, error);
}

astra_status trial_views_transpose(trial_views *made, const trial_views *from, astra_error *error) {
    TRY(copy_roles(made, from, error));
    TRY(binned_transpose(&made->binned, &from->binned, error));
    measure_sample(made, made->binned.bins.across.middle, from->has_opposites);
    return ASTRA_OK;
}

void trial_views_release(trial_views *self) {
    binned_release(&self->binned);
    free(self->is_held_out);
    *self = (trial_views){0};
}
