#include "base/heartbeat.h"
#include "base/host.h"
#include "base/math/random.h"
#include "base/observer.h"
#include "io/writers/volume_file.h"
#include "options/record.h"
#include "simulate/phantom.h"
#include "simulate/virtual_scan.h"

#include <stdlib.h>

enum { DARK_COUNTS = 100, BEAM_COUNTS = 60000, LINES_PER_VOXEL = 4, USUAL_OBJECTS = 200 };

astra_simulation astra_simulation_defaults(void) {
    return (astra_simulation){.acquisition = astra_acquisition_defaults()};
}

#define OPTION(...) OPTION_OF(astra_simulation, __VA_ARGS__)

const astra_option *astra_simulation_options(void) {
    static const astra_option OPTIONS[] = {
        OPTION("phantom", CHOICE, phantom, "pebble|disc|markers|ball|balls|grains",
               "What to scan; it is scaled to fit the detector"),
        OPTION("objects", COUNT, objects, "N",
               "How many balls or grains, up to 1000 (default: 200)"),
        ACQUISITION_OPTIONS(astra_simulation, acquisition.),
        OPTION("photons", COUNT, photons, "N",
               "Add the noise of this many in the open beam, up to 60000 (default: no noise)"),
        OPTION("seed", COUNT, seed, "N", "Of the noise (default: 1)"),
        OPTION("overwrite", SWITCH, overwrite, NULL,
               "Replace an earlier computed scan of the same name"),
        {0},
    };
    return OPTIONS;
}

typedef struct simulator {
    astra_simulation settings;
    acquisition_geometry acquisition;
    astra_geometry *geometry;
    astra_grid grid;
    phantom phantom;
    writer *file;
    double *line;
    float *image; /* a frame, or a slice */
    int threads;
} simulator;

/* The beam fades toward the sides and the pixels differ, so the flats matter. */
static double beam_at(const simulator *self, int64_t row, int64_t column) {
    const double x = (double)(2 * column + 1) / (double)self->acquisition.columns - 1,
                 gain = (double)((7 * column + 3 * row) % 11) / 200;
    const double brightest = self->settings.photons ? (double)self->settings.photons : BEAM_COUNTS;
    return fmax(round(brightest * (1 - 0.3 * x * x - gain)), 1);
}

/* By inversion for small means. For others, a normal deviate with the right skew. */
static double poisson(double mean, uint64_t key) {
    const double share = random_share(key);
    if (mean > 50) {
        const double normal = sqrt(-2 * log(share)) * cos(2 * M_PI * random_share(key + 1));
        return fmax(round(mean + sqrt(mean) * normal + (normal * normal - 1) / 6), 0);
    }
    int count = 0;
    double term = exp(-mean), below = term;
    while (below < share && term > 0) {
        term *= mean / ++count;
        below += term;
    }
    return count;
}

static double counts_at(const simulator *self, scan_stack stack, int64_t view, int64_t row,
                        int64_t column) {
    if (stack != STACK_VIEWS)
        return stack == STACK_FLATS ? beam_at(self, row, column) : 0;
    ray_line ray = geometry_ray(self->geometry, view, (double)row, (double)column);
    if (self->geometry->planar)
        ray.point.z = slice_height(&self->grid, row);
    const double mean = beam_at(self, row, column) * exp(-phantom_integral(&self->phantom, ray));
    const uint64_t index =
        (uint64_t)((view * self->acquisition.rows + row) * self->acquisition.columns + column);
    return self->settings.photons
               ? poisson(mean, random_bits((uint64_t)self->settings.seed) + 2 * index)
               : round(mean);
}

static astra_status write_frames(const simulator *self, scan_stack stack, const char *path,
                                 int64_t frames, const astra_progress *progress,
                                 astra_error *error) {
    const int64_t rows = self->acquisition.rows, columns = self->acquisition.columns;
    write_stack(self->file, path, ASTRA_OUTPUT_UINT16, (astra_shape){frames, rows, columns});
    label_text(self->file, path, "axes", "theta:y:x");
    label_text(self->file, path, "units", "counts");
    for (int64_t frame = 0; frame < frames; ++frame) {
#pragma omp parallel for num_threads(self->threads) if (rows * columns > 4096)
        for (int64_t i = 0; i < rows * columns; ++i)
            self->image[i] =
                (float)(DARK_COUNTS + counts_at(self, stack, frame, i / columns, i % columns));
        write_slice(self->file, path, frame, self->image);
        TRY(writer_status(self->file, error));
        TRY(progress_report(progress, (double)(frame + 1) / (double)frames, error));
    }
    return ASTRA_OK;
}

static astra_status write_truth(const simulator *self, const astra_progress *progress,
                                astra_error *error) {
    const astra_grid *g = &self->grid;
    const vec3 origin = grid_origin(g);
    write_stack(self->file, TRUTH_PATH, ASTRA_OUTPUT_FLOAT32, (astra_shape){g->nz, g->ny, g->nx});
    volume_file_label(self->file, TRUTH_PATH, attenuation_per("mm"),
                      (double[]){g->voxel_z, g->voxel_y, g->voxel_x},
                      (double[]){origin.z, origin.y, origin.x}, "mm");
    for (int64_t z = 0; z < g->nz; ++z) {
        for (int64_t y = 0; y < g->ny; ++y) {
            double *sums = memset(self->line, 0, (size_t)g->nx * sizeof(double));
            for (int k = 0; k < LINES_PER_VOXEL; ++k) {
                const double within = (k + 0.5) / LINES_PER_VOXEL - 0.5;
                const vec3 first = {origin.x, origin.y + ((double)y + within) * g->voxel_y,
                                    origin.z + (double)z * g->voxel_z};
                phantom_sample(&self->phantom, first, g->voxel_x, g->nx, sums);
            }
            for (int64_t x = 0; x < g->nx; ++x)
                self->image[y * g->nx + x] = (float)(sums[x] / LINES_PER_VOXEL);
        }
        write_slice(self->file, TRUTH_PATH, z, self->image);
        TRY(writer_status(self->file, error));
        TRY(progress_report(progress, (double)(z + 1) / (double)g->nz, error));
    }
    return ASTRA_OK;
}

static void write_particles(const simulator *self) {
    enum { COLUMNS = 5 };
    static const char PATH[] = "/simulation/objects";
    if (!self->phantom.particles)
        return;
    double rows[MOST_OBJECTS][COLUMNS];
    for (int i = 0; i < self->phantom.count; ++i) {
        const particle *p = &self->phantom.particles[i];
        memcpy(rows[i],
               (double[]){p->middle.z, p->middle.y, p->middle.x,
                          p->radius > 0 ? 2 * p->radius : NAN, p->attenuation},
               sizeof rows[i]);
    }
    write_table(self->file, PATH, rows[0], self->phantom.count, COLUMNS);
    label_text(self->file, PATH, "columns", "z,y,x,diameter,attenuation");
}

static astra_status simulate(simulator *self, const char *output, const astra_observer *observer,
                             astra_error *error) {
    astra_simulation *s = &self->settings;
    CHECK_ROOM(s, astra_simulation, error);
    TRY(options_check(astra_simulation_options(), s, error));
    REQUIRE(s->photons <= BEAM_COUNTS, error,
            "--photons is %" PRId64 "; 16-bit counts have room for %d", s->photons, BEAM_COUNTS);
    if (s->seed && !s->photons)
        WARN(observer, "--seed has no effect: there is no noise without --photons");
    s->seed = s->photons ? max64(s->seed, 1) : 0;
    REQUIRE(s->objects <= MOST_OBJECTS, error, "--objects is %" PRId64 "; the limit is %d",
            s->objects, MOST_OBJECTS);
    if (s->objects && !has_particles(s->phantom))
        WARN(observer, "--objects has no effect: it is for --phantom balls or grains");
    s->objects = has_particles(s->phantom) ? given_or(s->objects, USUAL_OBJECTS) : 0;
    TRY(virtual_scan_resolve(&s->acquisition, NULL, observer, &self->acquisition, error));
    TRY(acquisition_make_geometry(&self->acquisition, false, &self->geometry, error));
    TRY(grid_check_seen(self->geometry, NULL, error));
    self->grid = astra_geometry_default_grid(self->geometry);
    const astra_grid *g = &self->grid;
    const int64_t bytes =
        size_product(g->nz * g->nx, 2 * (self->acquisition.views + 2) + 4 * g->ny);
    TRY(virtual_scan_begin_file(&s->acquisition, &self->acquisition, output, bytes, s->overwrite,
                                &self->file, error));
    self->threads = host_cores();
    ALLOCATE(self->line, g->nx, error);
    ALLOCATE(self->image, max64(g->nz, g->ny) * g->nx, error);
    options_record(astra_simulation_options(), s, self->file, "/simulation/parameters");
    heartbeat beat;
    const astra_progress *progress = heartbeat_start(&beat, observer_progress(observer));
    TRY(phantom_fit(&self->phantom, s->phantom, (int)s->objects, g, self->geometry->planar,
                    PROGRESS_BETWEEN(progress, 0, 0), error));
    write_particles(self);
    TRY(write_frames(self, STACK_DARKS, DARKS_PATH, 1, NULL, error));
    TRY(write_frames(self, STACK_FLATS, FLATS_PATH, 1, NULL, error));
    TRY(write_frames(self, STACK_VIEWS, VIEWS_PATH, self->acquisition.views,
                     PROGRESS_BETWEEN(progress, 0, 0.8), error));
    TRY(write_truth(self, PROGRESS_BETWEEN(progress, 0.8, 1), error));
    return writer_publish(self->file, error);
}

astra_status astra_simulate(const char *output, const astra_simulation *simulation,
                            const astra_observer *observer, astra_shape *shape,
                            astra_error *error) {
    REQUIRE_GIVEN(output, error);
    simulator self = {.settings = simulation ? *simulation : astra_simulation_defaults()};
    const astra_status status = simulate(&self, output, observer, error);
    if (status == ASTRA_OK && shape)
        *shape = astra_geometry_shape(self.geometry);
    writer_destroy(self.file);
    astra_geometry_destroy(self.geometry);
    acquisition_release(&self.acquisition);
    phantom_release(&self.phantom);
    free(self.line);
    free(self.image);
    return status;
}
