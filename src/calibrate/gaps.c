/* Blind rows and wide dead patches, such as lie between a detector's chips. They are repaired from
 * the rows above and below, so a slab must know beforehand how many of those to read. */
#include "calibrate/check.h"
#include "prep/stored/repair_steps.h"

#include <stdlib.h>

enum { DEEPEST_CHUNK = 64 };

/* The pixels that are kept, as [row][column]. */
typedef struct frames {
    int64_t rows, columns;
    float *flat, *other;
    bool *is_blind;
} frames;

double gaps_bytes(const open_scan *scan) {
    return 10 * (double)count_of(scan->acquisition.up.kept) *
           (double)count_of(scan->acquisition.across.kept);
}

static astra_status read_middle(const open_scan *scan, scan_stack stack, float *frame,
                                astra_error *error) {
    const frame_stack *all = &scan->file.stacks[stack];
    const astra_range rows = scan->acquisition.up.kept;
    return stack_read(&(frame_stack){all->frames + all->count / 2, 1},
                      (row_choice){rows.first, count_of(rows), 1}, scan->acquisition.across.kept, 1,
                      frame, NULL, error);
}

/* The most beam in a band, over some rows on one side of a row; or infinity if there are none. */
static float brightest_beside(const float *means, frames f, int64_t row, int way, int64_t reach) {
    const int64_t bands = ceil_div(f.columns, GAP_BAND);
    float most = -INFINITY;
    for (int64_t r = row + way; r >= 0 && r < f.rows && llabs(r - row) <= reach; r += way)
        most = larger(most, means[r * bands]);
    return most == -INFINITY ? INFINITY : most;
}

/* Noise lifts half of a blind row above its dark. But no beam is ten times brighter on both sides
 * of a row, or falls so fast at the detector's edge. Gives whether any band is that dark. */
static bool find_floors(frames f, float *means, float *floors) {
    const int64_t bands = ceil_div(f.columns, GAP_BAND);
    for (int64_t row = 0; row < f.rows; ++row)
        for (int64_t c = 0; c < f.columns; ++c) {
            const float flat = f.flat[row * f.columns + c],
                        signal = flat - f.other[row * f.columns + c];
            if (isfinite(signal) && flat < 0x1p31F)
                means[row * bands + c / GAP_BAND] +=
                    signal / (float)min64(GAP_BAND, f.columns - c / GAP_BAND * GAP_BAND);
        }
    bool any = false;
    for (int64_t i = 0; i < f.rows * bands && f.rows > 1; ++i) {
        const int64_t row = i / bands, reach = row == 0 || row == f.rows - 1 ? 1 : TALLEST_GAP;
        floors[i] = 0.1F * smaller(brightest_beside(means + i % bands, f, row, -1, reach),
                                   brightest_beside(means + i % bands, f, row, 1, reach));
        any |= means[i] < floors[i];
    }
    return any;
}

static astra_status mark_by_flat(const open_scan *scan, scan_gaps *gaps, frames f,
                                 astra_error *error) {
    const frame_stack *darks = &scan->file.stacks[STACK_DARKS];
    const int64_t bands = gap_bands(scan), first_row = scan->acquisition.up.kept.first;
    TRY(read_middle(scan, STACK_FLATS, f.flat, error));
    if (darks->count > 0)
        TRY(read_middle(scan, STACK_DARKS, f.other, error));
    for (int64_t i = 0; i < f.rows * f.columns && !isnan(darks->constant); ++i)
        f.other[i] = (float)darks->constant;
    float *means = NULL;
    ALLOCATE(gaps->floors, scan->file.rows * bands, error);
    ALLOCATE(means, f.rows * bands, error);
    if (!find_floors(f, means, gaps->floors + first_row * bands)) {
        free(gaps->floors);
        gaps->floors = NULL;
    }
    free(means);
    for (int64_t row = 0; row < f.rows; ++row)
        blank_blind_pixels(scan, gaps, first_row + row, f.flat + row * f.columns,
                           f.other + row * f.columns);
    for (int64_t i = 0; i < f.rows * f.columns; ++i)
        f.is_blind[i] = !(f.flat[i] > f.other[i]);
    return ASTRA_OK;
}

/* Where flats show that a pixel works, only a whole row of zeros counts. */
static astra_status mark_by_view(const open_scan *scan, frames f, bool has_flats,
                                 astra_error *error) {
    const frame_stack *views = &scan->file.stacks[STACK_VIEWS];
    const frame_store *store = views->frames[views->count / 2].store;
    if (store->is_packed && store->chunk[store->axes.frame] > DEEPEST_CHUNK)
        return ASTRA_OK; /* one view would cost as much as the scan */
    TRY(read_middle(scan, STACK_VIEWS, f.other, error));
    for (int64_t row = 0; row < f.rows; ++row) {
        const float *line = f.other + row * f.columns;
        bool zeros_count = !kind_is_linear(scan->kind);
        for (int64_t c = 0; c < f.columns && has_flats && zeros_count; ++c)
            zeros_count = !(line[c] > 0);
        for (int64_t c = 0; c < f.columns; ++c)
            f.is_blind[row * f.columns + c] |= !isfinite(line[c]) || (zeros_count && line[c] <= 0);
    }
    return ASTRA_OK;
}

/* The height of the run of blind pixels through this one; at most one more than TALLEST_GAP. */
static int64_t height_at(frames f, int64_t row, int64_t c) {
    int64_t height = 1;
    for (int way = -1; way <= 1; way += 2)
        for (int64_t r = row + way;
             r >= 0 && r < f.rows && height <= TALLEST_GAP && f.is_blind[r * f.columns + c];
             r += way)
            ++height;
    return height;
}

static void measure_gaps(const open_scan *scan, scan_gaps *gaps, frames f) {
    astra_range sound = {f.rows, 0};
    for (int64_t row = 0; row < f.rows; ++row) {
        const bool *line = f.is_blind + row * f.columns;
        for (int64_t first = 0, end = 0; first < f.columns; first = end + 1) {
            for (end = first; end < f.columns && line[end];)
                ++end;
            const int64_t width = end - first == f.columns ? INT64_MAX : end - first;
            for (int64_t c = first; c < end && width > NARROW_GAP; ++c) {
                const int64_t height = height_at(f, row, c);
                if (height < min64(width, f.rows) && height <= TALLEST_GAP)
                    gaps->reach = max64(gaps->reach, height);
            }
        }
        if (memchr(line, false, (size_t)f.columns))
            sound = (astra_range){min64(sound.first, row), row + 1};
    }
    const int64_t first = scan->acquisition.up.kept.first;
    if (count_of(sound) > 0)
        gaps->sound_rows = (astra_range){first + sound.first, first + sound.end};
}

static astra_status mark_gaps(const open_scan *scan, scan_gaps *gaps, frames *f, bool has_views,
                              astra_error *error) {
    ALLOCATE(f->flat, 2 * f->rows * f->columns, error);
    ALLOCATE(f->is_blind, f->rows * f->columns, error);
    f->other = f->flat + f->rows * f->columns;
    const bool has_flats =
        scan->kind == ASTRA_INPUT_COUNTS && scan->file.stacks[STACK_FLATS].count > 0;
    if (has_flats)
        TRY(mark_by_flat(scan, gaps, *f, error));
    if (has_views)
        TRY(mark_by_view(scan, *f, has_flats, error));
    measure_gaps(scan, gaps, *f);
    return ASTRA_OK;
}

astra_status find_gaps(scan_calibration *calibration, bool has_views, astra_error *error) {
    const open_scan *scan = &calibration->scan;
    scan_gaps *gaps = &calibration->fitted.gaps;
    frames f = {count_of(scan->acquisition.up.kept), count_of(scan->acquisition.across.kept)};
    gaps->sound_rows = scan->acquisition.up.kept;
    const astra_status status = f.rows > 1 ? mark_gaps(scan, gaps, &f, has_views, error) : ASTRA_OK;
    free(f.flat);
    free(f.is_blind);
    return status;
}
