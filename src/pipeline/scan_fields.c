/* A scan's flats, in sets by when they were taken, and the means of those and of its darks. */
#include "pipeline/scan.h"

#include "io/stream.h"

#include <stdlib.h>

static int compare_times(const void *left, const void *right) {
    const frame_ref *a = left, *b = right;
    const int by_name = strverscmp(a->store->file, b->store->file),
              by_place = strverscmp(a->store->place, b->store->place);
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time)
           : by_name          ? by_name
           : by_place         ? by_place
                              : (a->index > b->index) - (a->index < b->index);
}

/* Before any flat is left out, so that the halves are those that were stored. */
astra_status scan_settle_flats(scan *from, astra_error *error) {
    frame_stack *flats = &from->file.stacks[STACK_FLATS];
    const astra_flat_timing timing = from->settings->flat_timing;
    REQUIRE(timing != ASTRA_FLATS_ENDS || flats->count >= 2, error,
            "--flat-timing ends needs two flats or more, and there are %" PRId64, flats->count);
    bool are_timed = timing != ASTRA_FLATS_MEAN;
    for (int64_t i = 0; i < flats->count; ++i)
        are_timed &= flats->frames[i].time != TIME_UNKNOWN;
    for (int64_t i = 0; i < flats->count; ++i) {
        int64_t *time = &flats->frames[i].time;
        if (!are_timed)
            *time = timing == ASTRA_FLATS_ENDS && 2 * i >= flats->count ? TIME_AFTER_ALL : 0;
        *time = min64(*time, from->file.views);
    }
    if (flats->count > 0)
        qsort(flats->frames, (size_t)flats->count, sizeof(frame_ref), compare_times);
    return ASTRA_OK;
}

int64_t scan_set_end(const scan *from, scan_stack stack, int64_t first) {
    const frame_stack *all = &from->file.stacks[stack];
    int64_t end = first;
    while (end < all->count &&
           (stack == STACK_DARKS || all->frames[end].time == all->frames[first].time))
        ++end;
    return end;
}

int64_t scan_flat_sets(const scan *from) {
    const frame_stack *flats = &from->file.stacks[STACK_FLATS];
    int64_t sets = !isnan(flats->constant);
    for (int64_t first = 0; first < flats->count; first = scan_set_end(from, STACK_FLATS, first))
        ++sets;
    return sets;
}

/* A flat of zero was never exposed. With --zingers, a lone bright value is left out too. */
static float mean_of(const scan *from, scan_stack stack, const float *values, int64_t count,
                     int64_t stride) {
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
                     others * (1 + from->settings->zinger_threshold) + 5 * sqrt(fabs(others) + 1);
    return (float)(from->settings->zingers && used >= 2 && brightest > limit ? others : sum / used);
}

/* As [row][set][column]. */
static astra_status read_means(const scan *from, scan_stack stack, row_choice rows, float **means,
                               astra_error *error) {
    if (from->settings->input_kind != ASTRA_INPUT_COUNTS || !scan_has(from, stack))
        return ASTRA_OK;
    const frame_stack *all = &from->file.stacks[stack];
    const int64_t columns = count_of(from->rig.across.kept),
                  sets = stack == STACK_FLATS ? scan_flat_sets(from) : 1;
    ALLOCATE(*means, rows.count * sets * columns, error);
    if (from->means[stack]) {
        for (int64_t i = 0; i < rows.count; ++i)
            memcpy(*means + i * sets * columns,
                   from->means[stack] + (rows.first + i * rows.step) * sets * columns,
                   sizeof(float) * (size_t)(sets * columns));
        return ASTRA_OK;
    }
    for (int64_t i = 0; i < rows.count * columns && all->count == 0; ++i)
        (*means)[i] = (float)all->constant;
    float *frames = NULL;
    ALLOCATE(frames, size_product(rows.count * columns, all->count), error);
    const astra_status status =
        stack_read(all, rows, from->rig.across.kept, from->io_threads, frames, NULL, error);
    for (int64_t set = 0, first = 0, end; first < all->count && status == ASTRA_OK;
         ++set, first = end) {
        end = scan_set_end(from, stack, first);
#pragma omp parallel for num_threads(from->io_threads)
        for (int64_t row = 0; row < rows.count; ++row)
            for (int64_t c = 0; c < columns; ++c)
                (*means)[(row * sets + set) * columns + c] =
                    mean_of(from, stack, frames + (row * all->count + first) * columns + c,
                            end - first, columns);
    }
    free(frames);
    return status;
}

/* A set was taken half a step before the view whose number it has. */
static void place_views(const scan *from, double *places) {
    const frame_stack *flats = &from->file.stacks[STACK_FLATS],
                      *views = &from->file.stacks[STACK_VIEWS];
    int64_t set = 0, first = 0, next = scan_set_end(from, STACK_FLATS, 0);
    for (int64_t view = 0; view < views->count; ++view) {
        const int64_t time = views->frames[view].time;
        for (; next < flats->count && flats->frames[next].time <= time; ++set) {
            first = next;
            next = scan_set_end(from, STACK_FLATS, first);
        }
        places[view] = (double)set;
        if (next < flats->count && time >= flats->frames[first].time)
            places[view] += ((double)(time - flats->frames[first].time) + 0.5) /
                            (double)(flats->frames[next].time - flats->frames[first].time);
    }
}

astra_status scan_read_fields(const scan *from, row_choice rows, scan_fields *fields,
                              astra_error *error) {
    *fields = (scan_fields){.sets = scan_flat_sets(from)};
    TRY(read_means(from, STACK_DARKS, rows, &fields->dark, error));
    TRY(read_means(from, STACK_FLATS, rows, &fields->flats, error));
    if (!fields->flats)
        return ASTRA_OK;
    const int64_t columns = count_of(from->rig.across.kept);
    for (int64_t line = 0; line < rows.count * fields->sets; ++line) {
        const int64_t row = line / fields->sets;
        const float *dark = fields->dark ? fields->dark + row * columns : NULL;
        float *flat = fields->flats + line * columns;
        scan_blank_blind(from, rows.first + row * rows.step, flat, dark);
        for (int64_t c = 0; c < columns && from->file.flat_gain != 1; ++c) {
            const float level = dark ? dark[c] : 0;
            flat[c] = level + (float)from->file.flat_gain * (flat[c] - level);
        }
    }
    ALLOCATE(fields->places, from->rig.views, error);
    place_views(from, fields->places);
    return ASTRA_OK;
}

void scan_fields_release(scan_fields *fields) {
    free(fields->flats);
    free(fields->dark);
    free(fields->places);
}

astra_status scan_keep_fields(scan *from, astra_error *error) {
    for (scan_stack stack = STACK_FLATS; stack <= STACK_DARKS; ++stack) {
        float *means = NULL;
        const astra_status status =
            read_means(from, stack, (row_choice){0, from->file.rows, 1}, &means, error);
        from->means[stack] = means;
        TRY(status);
    }
    return ASTRA_OK;
}
