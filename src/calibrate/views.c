/* Views that do not belong: flats among them, and those that lost the beam. */
#include "base/math/sort.h"
#include "calibrate/check.h"

#include <stdlib.h>

/* Shares of the beam that a view's neighbours have. Below them it is dim, which levelling can mend;
 * not worth its noise, if such views are few; and of no use. */
static const double DIM = 0.7, FAINT = 0.25, LOST = 0.03;

/* Up to this share of the views can be left out with little harm. */
static const double FEW = 0.1;

typedef struct view_check {
    sampler *of;
    int64_t views;
    float (*blocks)[SAMPLE_ROWS][BLOCKS]; /* for each view, their mean attenuations */
    float *measures;                      /* two for each view */
    bool *marks;
    int64_t *order;
} view_check;

/* Linear values have no known scale, so nothing says how much darker is too dark. */
static bool has_beam(const sampler *self) {
    return !kind_is_linear(self->scan->kind);
}

static astra_status begin_check(view_check *made, sampler *of, astra_error *error) {
    const int64_t views = of->chain.acquisition.views;
    *made = (view_check){of, views};
    ALLOCATE(made->blocks, views, error);
    ALLOCATE(made->measures, 2 * views, error);
    ALLOCATE(made->marks, views, error);
    ALLOCATE(made->order, views, error);
#pragma omp parallel for num_threads(of->scan->request->threads)
    for (int64_t view = 0; view < views; ++view)
        for (int64_t row = 0; row < of->rows.count; ++row)
            for (int block = 0; block < BLOCKS; ++block)
                made->blocks[view][row][block] = (float)mean_of_columns(
                    sampled_line(of, row, view), block_of(of->chain.acquisition.columns, block));
    return ASTRA_OK;
}

static void end_check(view_check *self) {
    free((void *)self->blocks);
    free(self->measures);
    free(self->marks);
    free(self->order);
}

static int64_t mark_below(const view_check *self, double limit) {
    int64_t count = 0;
    for (int64_t view = 0; view < self->views; ++view)
        count += self->marks[view] = self->measures[view] < limit;
    return count;
}

void drop_views(sampler *self, const bool *marks, int64_t count, const char *what, bool may_drop) {
    open_scan *scan = self->scan;
    if (count == 0 || scan->file.was_checked)
        return;
    char list[200];
    scan_list_views(&scan->file.stacks[STACK_VIEWS], marks, list, sizeof list);
    if (!may_drop || scan->request->drop_views == ASTRA_TOGGLE_OFF) {
        WARN(scan->observer,
             "%" PRId64 " of %" PRId64 " views %s, which skews the values; --exclude-views %s "
             "leaves them out",
             count, scan->acquisition.views, what, list);
        return;
    }
    NOTE(scan->observer,
         "%" PRId64 " of %" PRId64 " views %s, and were left out: %s; --no-drop-views keeps them",
         count, scan->acquisition.views, what, list);
    scan->cures |= cure_bit(ASTRA_CURE_DROP_VIEWS);
    scan_remove_frames(scan, STACK_VIEWS, marks);
    self->chain.acquisition = scan_unbinned(scan);
    self->chain.held = (row_choice){0};
    self->is_stale = true;
}

static astra_status drop_marked(const view_check *self, int64_t count, const char *what,
                                bool may_drop, astra_error *error) {
    sampler *s = self->of;
    drop_views(s, self->marks, count, what, may_drop);
    return s->is_stale ? sampler_take(s, s->rows, false, error) : ASTRA_OK;
}

/* The root mean square of a view's blocks, about zero or about their own mean. */
static float strength_of(const view_check *self, int64_t view, bool about_mean) {
    const double count = (double)self->of->rows.count * BLOCKS;
    double sum = 0, squares = 0;
    for (int64_t row = 0; row < self->of->rows.count; ++row)
        for (int block = 0; block < BLOCKS; ++block) {
            sum += self->blocks[view][row][block];
            squares += pow(self->blocks[view][row][block], 2);
        }
    return (float)sqrt(fmax(squares / count - about_mean * pow(sum / count, 2), 0));
}

/* A sample may leave these rows by degrees. It is gone only from views that stand well apart from
 * all the others, each of which has it in full. */
static int64_t mark_empty(const view_check *self, bool about_mean) {
    enum { FEWEST_VIEWS = 16 };
    float *sorted = self->measures + self->views;
    for (int64_t view = 0; view < self->views; ++view)
        sorted[view] = self->measures[view] = strength_of(self, view, about_mean);
    sort_floats(sorted, self->views);
    /* The usual view is the median, unless there are so many flats that it is one. Only raw frames
     * are taken to hold that many. */
    for (int quarters = 2; quarters <= 3 && self->views >= FEWEST_VIEWS; ++quarters) {
        const double usual = sorted[quarters * self->views / 4];
        const int64_t weak = mark_below(self, 0.5 * usual), empty = mark_below(self, 0.2 * usual);
        if (empty > 0 && empty == weak && (has_beam(self->of) || 3 * empty < self->views))
            return empty;
    }
    return 0;
}

static astra_status drop_flats(const view_check *self, astra_error *error) {
    const int64_t clear = mark_empty(self, false);
    /* Once the beam has changed, a flat is level but not at zero. */
    return drop_marked(self, clear ? clear : mark_empty(self, true), "show no sample", true, error);
}

/* As they were taken, unless that jumps about the circle, where neighbours need not look alike. */
static astra_status order_views(const view_check *self, astra_error *error) {
    OWNED(free) double *azimuths = NULL;
    OWNED(free) sorted_view *sorted = NULL;
    TRY(sampled_azimuths(self->of, &azimuths, error));
    TRY(angles_sort(azimuths, self->views, 2 * M_PI, &sorted, error));
    int64_t jumps = 0;
    for (int64_t view = 1; view < self->views; ++view)
        jumps += fabs(remainder(azimuths[view] - azimuths[view - 1], 2 * M_PI)) > 20 * DEGREE;
    const int64_t first = angles_after_widest_gap(sorted, self->views, 2 * M_PI);
    for (int64_t i = 0; i < self->views; ++i)
        self->order[i] = 2 * jumps > self->views ? sorted[(first + i) % self->views].view : i;
    return ASTRA_OK;
}

/* Gives the mean of all. */
static double transmissions_of(const view_check *self, int64_t view, double of_blocks[BLOCKS]) {
    double mean = 0;
    for (int block = 0; block < BLOCKS; ++block) {
        of_blocks[block] = 0;
        for (int64_t row = 0; row < self->of->rows.count; ++row)
            of_blocks[block] += expf(-self->blocks[view][row][block]);
        mean += of_blocks[block] / BLOCKS;
    }
    return mean;
}

/* A turning sample brightens some part of a view, or at least leaves it as it was. */
static float share_of_beam(const view_check *self, int64_t view, int64_t good) {
    double own[BLOCKS], other[BLOCKS], share = 0;
    (void)transmissions_of(self, view, own);
    const double noisy = transmissions_of(self, good, other) / 4;
    for (int block = 0; block < BLOCKS; ++block)
        share = other[block] > noisy ? fmax(share, own[block] / other[block]) : share;
    return noisy > 0 ? (float)share : 1;
}

/* Each view is held against the last one that was not dim, outward from the brightest. */
static astra_status measure_beam(const view_check *self, astra_error *error) {
    TRY(order_views(self, error));
    int64_t brightest = 0;
    double most = 0, unused[BLOCKS];
    for (int64_t i = 0; i < self->views; ++i) {
        const double mean = transmissions_of(self, self->order[i], unused);
        brightest = mean > most ? i : brightest;
        most = fmax(most, mean);
    }
    self->measures[self->order[brightest]] = 1;
    for (int way = -1; way <= 1; way += 2)
        for (int64_t good = brightest, i = good + way; i >= 0 && i < self->views; i += way) {
            const float share = share_of_beam(self, self->order[i], self->order[good]);
            self->measures[self->order[i]] = share;
            good = share < DIM ? good : i;
        }
    return ASTRA_OK;
}

static bool are_few(const view_check *self, int64_t count) {
    return (double)count <= FEW * (double)self->views;
}

/* The repairs have filled such a view in from its neighbours, so only the stored values tell. */
static astra_status mark_unlit(const view_check *self, astra_error *error) {
    sampler *s = self->of;
    TRY(chain_read_raw(&s->chain, stored_choice(s->chain.acquisition.up, s->rows), s->progress,
                       error));
    const raw_rows raw = {chain_raw(&s->chain), s->rows.count, self->views,
                          s->chain.acquisition.columns};
    for (int64_t view = 0; view < self->views; ++view) {
        int64_t row = 0;
        while (row < raw.rows &&
               mean_of_columns(line_of(raw, row, view), (astra_range){0, raw.columns}) <=
                   (1 + 1e-6) * s->dark)
            ++row;
        self->measures[view] = row == raw.rows ? 0 : self->measures[view];
    }
    return ASTRA_OK;
}

static astra_status drop_lost(const view_check *self, astra_error *error) {
    TRY(measure_beam(self, error));
    TRY(mark_unlit(self, error));
    const int64_t faint = mark_below(self, FAINT),
                  lost = are_few(self, faint) ? faint : mark_below(self, LOST);
    return drop_marked(self, lost, "lost the beam", 2 * lost < self->views, error);
}

static astra_status drop_dim(const view_check *self, astra_error *error) {
    TRY(measure_beam(self, error));
    const int64_t dim = mark_below(self, DIM);
    return drop_marked(self, dim, "are much dimmer than their neighbours", are_few(self, dim),
                       error);
}

static astra_status check_views(sampler *of,
                                astra_status (*drop)(const view_check *, astra_error *),
                                astra_error *error) {
    view_check check;
    astra_status status = begin_check(&check, of, error);
    if (status == ASTRA_OK)
        status = drop(&check, error);
    end_check(&check);
    return status;
}

/* Flats go first, or a wide sample's views would all look dim beside them. */
astra_status drop_stray_views(sampler *self, astra_error *error) {
    TRY(check_views(self, drop_flats, error));
    return has_beam(self) ? check_views(self, drop_lost, error) : ASTRA_OK;
}

astra_status drop_dim_views(sampler *self, astra_error *error) {
    if (self->calibration->fitted.beam_levels &&
        self->scan->request->drop_views != ASTRA_TOGGLE_OFF)
        TRY(check_views(self, drop_flats, error)); /* which the drift may have hidden */
    return has_beam(self) ? check_views(self, drop_dim, error) : ASTRA_OK;
}
