#include "commands/stitch/overlap.h"

#include "base/math/cubic.h"
#include "base/math/normal.h"
#include "geometry/geometry.h"

enum { LEAST_OVERLAP = 4, LEAST_OFFSET = 3, MOST_BANDS = 64, LAG = 2 };

static int64_t size_along(span s, int axis) {
    return axis == ALONG_ROWS ? s.slices : s.columns;
}

static float value_at(const span *s, int axis, int64_t along, int64_t view, int64_t across) {
    return axis == ALONG_ROWS ? *span_at(s, along, view, across) : *span_at(s, across, view, along);
}

/* The pixels of a that b has too, along one axis. */
static astra_range shared_along(const frame_pair *f, int axis, int64_t offset) {
    return (astra_range){max64(offset, 0),
                         min64(size_along(f->a, axis), size_along(f->b, axis) + offset)};
}

/* The slopes along an axis, as [place][view][band]. Plain values would match anywhere along a rod.
 */
typedef struct slopes {
    float *values;
    int64_t places, in_place;
} slopes;

static void slopes_release(slopes *self) {
    free(self->values);
}

static astra_status measure_slopes(slopes *made, const span *frames, int axis, astra_range across,
                                   astra_error *error) {
    const int64_t bands = min64(MOST_BANDS, ceil_div(count_of(across), 4));
    *made = (slopes){NULL, size_along(*frames, axis) - LAG, frames->lines * bands};
    ALLOCATE(made->values, made->places * made->in_place, error);
    for (int64_t place = 0; place < made->places; ++place)
        for (int64_t view = 0; view < frames->lines; ++view)
            for (int64_t i = across.first; i < across.end; ++i)
                made->values[(place * frames->lines + view) * bands +
                             (i - across.first) * bands / count_of(across)] +=
                    value_at(frames, axis, place + LAG, view, i) -
                    value_at(frames, axis, place, view, i);
    return ASTRA_OK;
}

/* 1 if they are the same, and about 0 if they have nothing in common. Few values agree by chance.
 */
static double likeness(const slopes *a, const slopes *b, int64_t offset) {
    const int64_t first = max64(offset, 0),
                  count = (min64(a->places, b->places + offset) - first) * a->in_place;
    const float *one = a->values + first * a->in_place,
                *other = b->values + (first - offset) * a->in_place;
    double product = 0, energy = 1e-30;
    for (int64_t i = 0; i < count; ++i) {
        product += 2.0 * one[i] * other[i];
        energy += (double)one[i] * one[i] + (double)other[i] * other[i];
    }
    return product / energy * (1 - 1 / sqrt((double)count));
}

typedef struct peak {
    int64_t offset;
    double likeness, rival; /* the second is that of the next highest peak */
} peak;

/* A likeness that only rises toward the end of the range is no peak: the overlap is less, or none.
 * Offsets below `least` are left out, as the detector's own pattern matches there. */
static astra_status search(const frame_pair *f, int axis, astra_range offsets, int64_t least,
                           int64_t other_offset, peak *best, astra_error *error) {
    const astra_range across = shared_along(f, 1 - axis, other_offset);
    offsets = overlap_of(offsets, (astra_range){LEAST_OVERLAP - 1 - size_along(f->b, axis),
                                                size_along(f->a, axis) - LEAST_OVERLAP + 2});
    *best = (peak){0};
    if (min64(size_along(f->a, axis), size_along(f->b, axis)) <= LEAST_OVERLAP ||
        count_of(offsets) < 3 || count_of(across) < 1)
        return ASTRA_OK;
    SCOPED(slopes_release) slopes a = {0};
    SCOPED(slopes_release) slopes b = {0};
    OWNED(free) double *scores = NULL;
    TRY(measure_slopes(&a, &f->a, axis, across, error));
    TRY(measure_slopes(&b, &f->b, axis,
                       (astra_range){across.first - other_offset, across.end - other_offset},
                       error));
    ALLOCATE(scores, count_of(offsets), error);
#pragma omp parallel for num_threads(f->threads) schedule(dynamic)
    for (int64_t i = 0; i < count_of(offsets); ++i)
        scores[i] = likeness(&a, &b, offsets.first + i);
    for (int64_t i = 1; i + 1 < count_of(offsets); ++i)
        if (scores[i] > scores[i - 1] && scores[i] >= scores[i + 1] &&
            llabs(offsets.first + i) >= least) {
            const double rival = fmax(best->rival, fmin(scores[i], best->likeness));
            *best = scores[i] > best->likeness ? (peak){offsets.first + i, scores[i]} : *best;
            best->rival = rival;
        }
    return ASTRA_OK;
}

static astra_range about(double middle, int64_t size) {
    const int64_t reach = 4 + size / 16;
    return (astra_range){llround(middle) - reach, llround(middle) + reach + 1};
}

/* They may also be a little apart across the axis, if that makes them clearly more alike. */
static astra_status search_from(const frame_pair *f, int axis, const double *expected,
                                int64_t start, int64_t offset[FRAME_AXES], peak *best,
                                astra_error *error) {
    const int other = 1 - axis;
    const astra_range range = expected ? about(expected[axis], size_along(f->a, axis))
                                       : (astra_range){-MAX_AXIS, MAX_AXIS};
    peak aside, moved;
    offset[other] = start;
    TRY(search(f, axis, range, LEAST_OFFSET, offset[other], best, error));
    TRY(search(f, other, about((double)offset[other], size_along(f->a, other)), 0, best->offset,
               &aside, error));
    if (aside.likeness > 0 && aside.offset != offset[other]) {
        TRY(search(f, axis, range, LEAST_OFFSET, aside.offset, &moved, error));
        if (1 - moved.likeness < 0.9 * (1 - best->likeness)) {
            *best = moved;
            offset[other] = aside.offset;
        }
    }
    offset[axis] = best->offset;
    return ASTRA_OK;
}

/* Frames of two sizes may be flush at either side, or centred. */
static astra_status search_along(const frame_pair *f, int axis, const double *expected,
                                 int64_t offset[FRAME_AXES], peak *best, astra_error *error) {
    const int64_t spare = size_along(f->a, 1 - axis) - size_along(f->b, 1 - axis);
    TRY(search_from(f, axis, expected, expected ? llround(expected[1 - axis]) : 0, offset, best,
                    error));
    for (int halves = 1; halves <= 2 && spare != 0 && !expected; ++halves) {
        int64_t other[FRAME_AXES];
        peak found;
        TRY(search_from(f, axis, NULL, halves * spare / 2, other, &found, error));
        if (found.likeness > best->likeness) {
            *best = found;
            memcpy(offset, other, sizeof other);
        }
    }
    return ASTRA_OK;
}

/* Sums over some pixels, for a step of Gauss-Newton. The normal matrix multiplies one scan's slopes
 * by the other's, so that their noise adds nothing to it. */
typedef struct match_sums {
    double count, residual, squared;
    double slopes[FRAME_AXES], energy[FRAME_AXES], pull[FRAME_AXES], matrix[FRAME_AXES][FRAME_AXES];
} match_sums;

static float slope_at(const span *s, int axis, int64_t row, int64_t view, int64_t c) {
    const int64_t up = axis == ALONG_ROWS, right = axis == ALONG_COLUMNS;
    return (*span_at(s, clamped(row + up, s->slices), view, clamped(c + right, s->columns)) -
            *span_at(s, clamped(row - up, s->slices), view, clamped(c - right, s->columns))) /
           2;
}

static match_sums match(const frame_pair *f, const double offset[FRAME_AXES], int64_t view,
                        astra_range rows, astra_range columns) {
    const cubic_taps up = cubic_taps_of((float)-offset[ALONG_ROWS]),
                     across = cubic_taps_of((float)-offset[ALONG_COLUMNS]);
    const int64_t below = llround(offset[ALONG_ROWS]), left = llround(offset[ALONG_COLUMNS]);
    match_sums sums = {0};
    for (int64_t row = rows.first; row < rows.end; ++row)
        for (int64_t c = columns.first; c < columns.end; ++c) {
            const double residual =
                shifted_value(&f->b, row, view, c, &up, &across) - *span_at(&f->a, row, view, c);
            ++sums.count;
            sums.residual += residual;
            sums.squared += residual * residual;
            for (int i = 0; i < FRAME_AXES; ++i) {
                const double slope = slope_at(&f->a, i, row, view, c);
                sums.slopes[i] += slope;
                sums.energy[i] += slope * slope;
                sums.pull[i] += slope * residual;
                for (int k = 0; k < FRAME_AXES; ++k)
                    sums.matrix[i][k] += slope * slope_at(&f->b, k, row - below, view, c - left);
            }
        }
    /* The beam may have been brighter in one scan. */
    const double level = sums.residual / fmax(sums.count, 1);
    sums.squared -= level * sums.residual;
    for (int i = 0; i < FRAME_AXES; ++i) {
        sums.pull[i] -= level * sums.slopes[i];
        for (int k = 0; k < FRAME_AXES; ++k)
            sums.matrix[i][k] -= sums.slopes[i] * sums.slopes[k] / fmax(sums.count, 1);
    }
    return sums;
}

/* Without the outermost, which have no neighbours to give a slope or a value between pixels. */
static astra_range inner_shared(const frame_pair *f, int axis, double offset) {
    const astra_range all = shared_along(f, axis, llround(offset));
    const int64_t rim = min64((count_of(all) - 1) / 3, 2);
    return (astra_range){all.first + rim, all.end - rim};
}

static astra_range band_of(astra_range all, int band, int bands) {
    return (astra_range){all.first + band * count_of(all) / bands,
                         all.first + (band + 1) * count_of(all) / bands};
}

static void refine(const frame_pair *f, int axis, frame_overlap *found) {
    enum { BANDS = 4 };
    const astra_range rows = inner_shared(f, ALONG_ROWS, found->offset[ALONG_ROWS]),
                      columns = inner_shared(f, ALONG_COLUMNS, found->offset[ALONG_COLUMNS]);
    normal_equations equations = {FRAME_AXES};
    double squared_shifts = 0, weights = 1e-30, energy[FRAME_AXES] = {0}, count = 1;
    for (int64_t view = 0; view < f->a.lines; ++view)
        for (int band = 0; band < BANDS; ++band) {
            const match_sums s =
                axis == ALONG_ROWS
                    ? match(f, found->offset, view, rows, band_of(columns, band, BANDS))
                    : match(f, found->offset, view, band_of(rows, band, BANDS), columns);
            for (int i = 0; i < FRAME_AXES; ++i) {
                equations.right[i] += s.pull[i];
                for (int k = 0; k < FRAME_AXES; ++k)
                    equations.matrix[i][k] += s.matrix[i][k];
                energy[i] += s.energy[i];
            }
            count += s.count;
            squared_shifts += pow(s.pull[axis], 2) - s.energy[axis] * s.squared / fmax(s.count, 1);
            weights += pow(s.matrix[axis][axis], 2);
        }
    /* Along a rod the slopes agree only by chance, and nothing moves. */
    for (int i = 0; i < FRAME_AXES; ++i) {
        const bool is_fixed = equations.matrix[i][i] > 6 * energy[i] / sqrt(count);
        equations.matrix[i][i] += 0.01 * (energy[ALONG_ROWS] + energy[ALONG_COLUMNS]);
        equations.matrix[i][i] = is_fixed ? equations.matrix[i][i] : 1e30;
    }
    normal_solve(&equations);
    for (int i = 0; i < FRAME_AXES; ++i)
        found->offset[i] += fmin(fmax(0.7 * equations.right[i], -0.3), 0.3);
    found->parallax = sqrt(fmax(squared_shifts, 0) / weights);
}

/* Noise alone leaves two thirds of what is allowed. */
bool overlap_agrees(const frame_pair *frames, const double offset[FRAME_AXES]) {
    double squared = 0, allowed = 0;
    for (int64_t view = 0; view < frames->a.lines; ++view) {
        const match_sums s =
            match(frames, offset, view, inner_shared(frames, ALONG_ROWS, offset[ALONG_ROWS]),
                  inner_shared(frames, ALONG_COLUMNS, offset[ALONG_COLUMNS]));
        squared += s.squared;
        allowed += 3 * (s.energy[ALONG_ROWS] + s.energy[ALONG_COLUMNS]);
    }
    return squared <= allowed;
}

astra_status overlap_find(const frame_pair *frames, const double *expected, frame_overlap *found,
                          astra_error *error) {
    enum { ROUNDS = 8 };
    static const double LEAST_LIKENESS = 0.4, WHOLE_WITHIN = 0.04;
    int64_t offsets[FRAME_AXES][FRAME_AXES];
    peak peaks[FRAME_AXES];
    for (int axis = 0; axis < FRAME_AXES; ++axis)
        TRY(search_along(frames, axis, expected, offsets[axis], &peaks[axis], error));
    const int axis = peaks[ALONG_COLUMNS].likeness > peaks[ALONG_ROWS].likeness;
    const peak best = peaks[axis];
    *found = (frame_overlap){
        best.likeness > LEAST_LIKENESS && 1 - best.likeness < 0.6 * (1 - best.rival),
        {(double)offsets[axis][ALONG_ROWS], (double)offsets[axis][ALONG_COLUMNS]}};
    for (int round = 0; round < ROUNDS && found->is_found; ++round)
        refine(frames, axis, found);
    for (double *offset = found->offset; offset < found->offset + FRAME_AXES; ++offset)
        *offset = fabs(*offset - round(*offset)) < WHOLE_WITHIN ? round(*offset) : *offset;
    return ASTRA_OK;
}
