#include "geometry/angles.h"
#include "geometry/geometry.h"
#include "io/scan_file.h"
#include "pipeline/option.h"
#include "pipeline/phantom.h"

#include <stdlib.h>
#include <string.h>

#define TRUTH_PATH "/simulation/volume"

enum { DARK_COUNTS = 100, BEAM_COUNTS = 60000, LINES_PER_VOXEL = 4 };

astra_simulation astra_simulation_defaults(void) {
    return (astra_simulation){
        .columns = 512, .rows = 16, .views = 720, .arc = 180, .center = NAN, .pixel_size = 0.01};
}

#define OPTION(name, type, field, value, help)                                                     \
    { name, ASTRA_OPTION_##type, offsetof(astra_simulation, field), value, help }

const astra_option *astra_simulation_options(void) {
    static const astra_option OPTIONS[] = {
        OPTION("phantom", CHOICE, phantom, "pebble|disc|markers",
               "What to scan; it is scaled to fit the detector"),
        OPTION("columns", COUNT, columns, "N", "The detector's width"),
        OPTION("rows", COUNT, rows, "N", "The detector's height"),
        OPTION("views", COUNT, views, "N", "How many angles"),
        OPTION("arc", NUMBER, arc, "DEG", "The views start at 0 and stop one step short of this"),
        OPTION("center", NUMBER, center, "COLUMN", "Where the axis falls (default: the middle)"),
        OPTION("pixel-size", LENGTH, pixel_size, "MM", "The pixel's size; also as 6.5um"),
        OPTION("overwrite", SWITCH, overwrite, NULL,
               "Replace an earlier simulated scan of the same name"),
        {0},
    };
    return OPTIONS;
}

typedef struct simulator {
    astra_simulation settings;
    writer *file;
    double *degrees, *line;
    float *image; /* a frame, or a slice */
} simulator;

/* Where an index lies between the edges of its axis, from -1 to 1. */
static double across(double index, int64_t count) {
    return (2 * index + 1) / (double)count - 1;
}

static double *cleared_line(const simulator *self) {
    return memset(self->line, 0, (size_t)self->settings.columns * sizeof(double));
}

/* The beam fades toward the sides and the pixels differ, so the flats matter. */
static double beam_at(const astra_simulation *s, int64_t row, int64_t column) {
    const double x = across((double)column, s->columns),
                 gain = (double)((7 * column + 3 * row) % 11) / 200;
    return round(BEAM_COUNTS * (1 - 0.3 * x * x - gain));
}

static void draw_frame(const simulator *self, scan_stack stack, double degrees) {
    const astra_simulation *s = &self->settings;
    const double step = 2 / (double)s->columns;
    for (int64_t row = 0; row < s->rows; ++row) {
        double *integrals = cleared_line(self);
        if (stack == STACK_VIEWS)
            phantom_project(s->phantom, across((double)row, s->rows), degrees * DEGREE,
                            (sampling){-s->center * step, step, s->columns}, integrals);
        for (int64_t c = 0; c < s->columns; ++c) {
            const double light = stack == STACK_DARKS ? 0 : beam_at(s, row, c) * exp(-integrals[c]);
            self->image[row * s->columns + c] = (float)round(DARK_COUNTS + light);
        }
    }
}

static astra_status write_frames(const simulator *self, scan_stack stack, const char *path,
                                 int64_t frames, const astra_progress *progress,
                                 astra_error *error) {
    write_stack(self->file, path, STORED_UINT16,
                (astra_shape){frames, self->settings.rows, self->settings.columns});
    label_text(self->file, path, "axes", "theta:y:x");
    label_text(self->file, path, "units", "counts");
    for (int64_t frame = 0; frame < frames; ++frame) {
        draw_frame(self, stack, self->degrees[frame]);
        write_slices(self->file, path, frame, 1, self->image);
        TRY(writer_status(self->file, error));
        TRY(progress_report(progress, (double)(frame + 1) / (double)frames, error));
    }
    return ASTRA_OK;
}

static astra_status write_truth(const simulator *self, const astra_progress *progress,
                                astra_error *error) {
    const astra_simulation *s = &self->settings;
    const int64_t n = s->columns;
    const double half_width = s->pixel_size * (double)n / 2;
    write_stack(self->file, TRUTH_PATH, STORED_FLOAT32, (astra_shape){s->rows, n, n});
    label_text(self->file, TRUTH_PATH, "units", "1/mm");
    for (int64_t z = 0; z < s->rows; ++z) {
        for (int64_t y = 0; y < n; ++y) {
            double *sums = cleared_line(self);
            for (int k = 0; k < LINES_PER_VOXEL; ++k)
                phantom_sample(s->phantom, across((double)z, s->rows),
                               across((double)(y * LINES_PER_VOXEL + k), n * LINES_PER_VOXEL),
                               (sampling){across(0, n), 2 / (double)n, n}, sums);
            for (int64_t x = 0; x < n; ++x)
                self->image[y * n + x] = (float)(sums[x] / LINES_PER_VOXEL / half_width);
        }
        write_slices(self->file, TRUTH_PATH, z, 1, self->image);
        TRY(writer_status(self->file, error));
        TRY(progress_report(progress, (double)(z + 1) / (double)s->rows, error));
    }
    return ASTRA_OK;
}

static astra_status settle(astra_simulation *s, astra_error *error) {
    TRY(options_check(astra_simulation_options(), s, error));
    REQUIRE(min64(s->columns, min64(s->rows, s->views)) >= 1 &&
                max64(s->columns, max64(s->rows, s->views)) <= MAX_AXIS,
            error, "--columns, --rows and --views must each be from 1 to %d", MAX_AXIS);
    REQUIRE(fabs(s->arc) > 0 && s->pixel_size > 0, error,
            "--arc and --pixel-size must be numbers other than 0");
    if (isnan(s->center))
        s->center = (double)(s->columns - 1) / 2;
    return ASTRA_OK;
}

static astra_status simulate(simulator *self, const char *output, const astra_progress *progress,
                             astra_error *error) {
    const astra_simulation *s = &self->settings;
    TRY(settle(&self->settings, error));
    const int64_t bytes = size_product(s->rows * s->columns, 2 * (s->views + 2) + 4 * s->columns);
    TRY(writer_create(output, &SCAN_FORMAT, bytes, s->overwrite, &self->file, error));
    ALLOCATE(self->degrees, s->views, error);
    ALLOCATE(self->line, s->columns, error);
    ALLOCATE(self->image, max64(s->rows, s->columns) * s->columns, error);
    for (int64_t view = 0; view < s->views; ++view)
        self->degrees[view] = s->arc * (double)view / (double)s->views;

    write_text(self->file, "/implements", "exchange:measurement");
    write_numbers(self->file, ANGLES_PATH, self->degrees, s->views);
    label_text(self->file, ANGLES_PATH, "units", "degrees");
    write_numbers(self->file, PIXEL_SIZE_PATH, &s->pixel_size, 1);
    label_text(self->file, PIXEL_SIZE_PATH, "units", "mm");
    options_record(astra_simulation_options(), s, self->file, "/simulation/parameters");
    progress_stage stage;
    TRY(write_frames(self, STACK_DARKS, DARKS_PATH, 1, NULL, error));
    TRY(write_frames(self, STACK_FLATS, FLATS_PATH, 1, NULL, error));
    TRY(write_frames(self, STACK_VIEWS, VIEWS_PATH, s->views,
                     progress_between(&stage, progress, 0, 0.7), error));
    TRY(write_truth(self, progress_between(&stage, progress, 0.7, 1), error));
    return writer_publish(self->file, error);
}

astra_status astra_simulate(const char *output, const astra_simulation *simulation,
                            const astra_progress *progress, astra_error *error) {
    REQUIRE_GIVEN(output, error);
    simulator self = {.settings = simulation ? *simulation : astra_simulation_defaults()};
    const astra_status status = simulate(&self, output, progress, error);
    writer_destroy(self.file);
    free(self.degrees);
    free(self.line);
    free(self.image);
    return status;
}
