/* The flat-field correction of a scan: the means of its flats and darks, and its mask. */
#include "prep/stored/flat_field.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void blank_blind_pixels(const open_scan *scan, const scan_gaps *gaps, int64_t stored_row,
                        float *flat, const float *dark) {
    const int64_t columns = count_of(scan->acquisition.across.kept);
    /* Counting detectors flag their gaps with the highest value of a 32-bit type. */
#pragma omp simd
    for (int64_t c = 0; c < columns; ++c)
        flat[c] = flat[c] == 0x1p32F || flat[c] == 0x1p31F ? NAN : flat[c];
    const float *floors = gaps->floors;
    for (int64_t c = 0; c < columns && floors; ++c)
        if (flat[c] - (dark ? dark[c] : 0) < floors[stored_row * gap_bands(scan) + c / GAP_BAND])
            flat[c] = NAN;
}

/* A flat of zero was never exposed. With --zingers, a lone bright value is left out too. */
static float mean_of(const correction_chain *chain, scan_stack stack, const float *values,
                     int64_t count, int64_t stride) {
    double sum = 0, used = 0, brightest = 0;
    for (int64_t i = 0; i < count; ++i) {
        const float value = values[i * stride];
        if (isfinite(value) && (value != 0 || stack == STACK_DARKS)) {
            sum += value;
            ++used;
            brightest = value > brightest ? value : brightest;
        }
    }
    /* At low counts, noise alone passes the threshold. */
    const double others = (sum - brightest) / (used - 1),
                 limit =
                     others * (1 + chain->request->zinger_threshold) + 5 * sqrt(fabs(others) + 1);
    return (float)(removes_zingers(chain) && used >= 2 && brightest > limit ? others : sum / used);
}

astra_status read_field_means(const correction_chain *chain, scan_stack stack, row_choice rows,
                              float **means, astra_error *error) {
    const open_scan *scan = chain->scan;
    if (scan->kind != ASTRA_INPUT_COUNTS || !scan_has(scan, stack))
        return ASTRA_OK;
    const frame_stack *all = &scan->file.stacks[stack];
    const int64_t columns = count_of(scan->acquisition.across.kept),
                  sets = stack == STACK_FLATS ? scan_flat_sets(scan) : 1;
    ALLOCATE(*means, rows.count * sets * columns, error);
    if (chain->fitted->means[stack]) {
        for (int64_t i = 0; i < rows.count; ++i)
            memcpy(*means + i * sets * columns,
                   chain->fitted->means[stack] + (rows.first + i * rows.step) * sets * columns,
                   sizeof(float) * (size_t)(sets * columns));
        return ASTRA_OK;
    }
    for (int64_t i = 0; i < rows.count * columns && all->count == 0; ++i)
        (*means)[i] = (float)all->constant;
    OWNED(free) float *frames = NULL;
    ALLOCATE(frames, size_product(rows.count * columns, all->count), error);
    TRY(stack_read(all, rows, scan->acquisition.across.kept, chain->io_threads, frames, NULL,
                   error));
    for (int64_t set = 0, first = 0, end; first < all->count; ++set, first = end) {
        end = scan_set_end(scan, stack, first);
#pragma omp parallel for num_threads(chain->io_threads)
        for (int64_t row = 0; row < rows.count; ++row)
            for (int64_t c = 0; c < columns; ++c)
                (*means)[(row * sets + set) * columns + c] =
                    mean_of(chain, stack, frames + (row * all->count + first) * columns + c,
                            end - first, columns);
    }
    return ASTRA_OK;
}

/* A set was taken half a step before the view whose number it has. */
static void place_views(const open_scan *scan, double *places) {
    const frame_stack *flats = &scan->file.stacks[STACK_FLATS],
                      *views = &scan->file.stacks[STACK_VIEWS];
    int64_t set = 0, first = 0, next = scan_set_end(scan, STACK_FLATS, 0);
    for (int64_t view = 0; view < views->count; ++view) {
        const int64_t time = views->frames[view].time;
        for (; next < flats->count && flats->frames[next].time <= time; ++set) {
            first = next;
            next = scan_set_end(scan, STACK_FLATS, first);
        }
        places[view] = (double)set;
        if (next < flats->count && time >= flats->frames[first].time)
            places[view] += ((double)(time - flats->frames[first].time) + 0.5) /
                            (double)(flats->frames[next].time - flats->frames[first].time);
    }
}

/* What one pass allocates. */
typedef struct scan_fields {
    int64_t sets;
    float *flats, *dark;
    double *places;
    astra_array *mask;
} scan_fields;

static astra_status read_fields(const correction_chain *chain, row_choice rows, scan_fields *fields,
                                astra_error *error) {
    const open_scan *scan = chain->scan;
    TRY(read_field_means(chain, STACK_DARKS, rows, &fields->dark, error));
    TRY(read_field_means(chain, STACK_FLATS, rows, &fields->flats, error));
    if (!fields->flats)
        return ASTRA_OK;
    const int64_t columns = count_of(scan->acquisition.across.kept);
    for (int64_t line = 0; line < rows.count * fields->sets; ++line) {
        const int64_t row = line / fields->sets;
        const float *dark = fields->dark ? fields->dark + row * columns : NULL;
        float *flat = fields->flats + line * columns;
        blank_blind_pixels(scan, &chain->fitted->gaps, rows.first + row * rows.step, flat, dark);
        for (int64_t c = 0; c < columns && scan->file.flat_gain != 1; ++c) {
            const float level = dark ? dark[c] : 0;
            flat[c] = level + (float)scan->file.flat_gain * (flat[c] - level);
        }
    }
    ALLOCATE(fields->places, scan->acquisition.views, error);
    place_views(scan, fields->places);
    return ASTRA_OK;
}

static astra_status load_mask(const correction_chain *chain, const correction_pass *pass,
                              astra_array **mask, astra_error *error) {
    const astra_shape shape =
        scan_mask_shape(chain->scan, (mask_motion){0}, astra_array_shape(pass->out));
    if (shape.slices == 0)
        return ASTRA_OK;
    const framing across = chain->acquisition.across;
    const acquisition_geometry as_stored =
        acquisition_framed(&chain->acquisition, framing_plain(chain->acquisition.up.stored),
                           (framing){across.stored, across.kept, 1});
    TRY(astra_array_create(chain->context, ASTRA_SINOGRAM, shape, mask, error));
    return scan_read_mask(chain->scan, &as_stored, (mask_motion){0}, pass->rows, chain->staging,
                          *mask, PROGRESS_BETWEEN(pass->progress, 1, 1), error);
}

/* The scan check can do without a blind row, and each halo would be one more pass over the frames.
 */
static int64_t halo(const correction_chain *chain) {
    return chain->purpose & (FOR_VOLUME | FOR_METAL) ? chain->fitted->gaps.reach : 0;
}

static astra_status apply(correction_chain *chain, const correction_pass *pass,
                          astra_error *error) {
    const open_scan *scan = chain->scan;
    scan_fields fields = {scan_flat_sets(scan)};
    astra_status status = read_fields(chain, pass->rows, &fields, error);
    if (status == ASTRA_OK)
        status = load_mask(chain, pass, &fields.mask, error);
    const flat_field how = {scan->kind,
                            {fields.flats, fields.sets, fields.places, fields.dark},
                            fields.mask,
                            scan->file.stacks[STACK_FLATS].count > 0,
                            halo(chain)};
    if (status == ASTRA_OK)
        status = flat_field_correct(pass->out, how, &chain->repairs.made, NULL, error);
    chain->repairs.rows += pass->rows.count;
    astra_array_destroy(fields.mask);
    free(fields.flats);
    free(fields.dark);
    free(fields.places);
    return status;
}

/* Beside the means: a few lines for each row, and a few numbers for each line. */
static correction_bytes bytes(const correction_chain *chain, astra_shape in, bool on_gpu) {
    const frame_stack *stacks = chain->scan->file.stacks;
    const int64_t lines = 2 * scan_flat_sets(chain->scan) + 17,
                  frames = max64(stacks[STACK_FLATS].count, stacks[STACK_DARKS].count);
    return (correction_bytes){array_bytes(scan_mask_shape(chain->scan, (mask_motion){0}, in)) +
                                  array_bytes(shape_of(in.slices, lines, in.columns)) +
                                  array_bytes(shape_of(in.slices, 5, in.lines)) +
                                  array_bytes(shape_of(1, in.lines, 1)),
                              array_bytes(shape_of(in.slices, frames + lines, in.columns))};
}

static bool is_on(const correction_chain *chain) {
    return true;
}

const correction FLAT_FIELD_CORRECTION = {"flats", is_on, apply,
                                          bytes,   halo,  .works_by_view = true};
