#include "commands/analyze/labelling.h"

#include <stdlib.h>

astra_tessellation astra_tessellation_defaults(void) {
    return (astra_tessellation){analysis_defaults(), astra_cell_defaults()};
}

#define OPTION(...) OPTION_OF(astra_tessellation, __VA_ARGS__)

const astra_option *astra_tessellation_options(void) {
    static const astra_option OPTIONS[] = {
        OPTION("sites", COUNT, cells.sites, "N", "How many cells"),
        OPTION("threshold", NUMBER, cells.threshold, "VALUE",
               "A density that is not above it counts as 0"),
        OPTION("tolerance", NUMBER, cells.tolerance, "VOXELS",
               "How far a site may end from its cell's centroid"),
        OPTION("max-evaluations", COUNT, cells.max_evaluations, "N", "Of the energy"),
        OPTION("seed", COUNT, cells.seed, "N", "Of the first sites"),
        LABELLING_OPTIONS(astra_tessellation),
        {0},
    };
    return OPTIONS;
}

typedef struct tessellator {
    labelling job;
    astra_tessellation settings;
    double *sites;
} tessellator;

static astra_status warn_of_findings(const tessellator *self) {
    const analysis_job *s = &self->job.analysis;
    const astra_cell_options *o = &self->settings.cells;
    const astra_cell_report *r = &s->found.cells;
    double lowest = 0;
    if (o->threshold == 0)
        TRY(astra_reduce(ASTRA_REDUCE_MIN, self->job.volume, NULL, &lowest, s->error));
    if (lowest < 0)
        WARN(s->observer,
             "the density goes down to %.3g, and counts as 0 wherever it is negative; if that is "
             "noise, a --threshold above it keeps sites out of the air",
             lowest);
    if (isinf(r->offset))
        WARN(s->observer,
             "after %" PRId64 " evaluations some cells hold no density; ask for fewer --sites, or "
             "look for a voxel that outweighs all the rest",
             r->evaluations);
    else if (r->offset > o->tolerance)
        WARN(s->observer,
             "after %" PRId64 " evaluations a site is still %.3g voxels from its cell's centroid; "
             "raise %s",
             r->evaluations, r->offset,
             r->evaluations >= o->max_evaluations ? "--max-evaluations" : "--tolerance");
    return ASTRA_OK;
}

static astra_status tessellate(tessellator *self, const char *volume, const char *path) {
    const astra_cell_options *cells = &self->settings.cells;
    analysis_job *s = &self->job.analysis;
    CHECK_ROOM(&self->settings, astra_tessellation, s->error);
    TRY(cell_options_check(cells, s->error));
    TRY(labelling_open(&self->job, volume, path, self->settings.table, true));
    TRY(labelling_load(&self->job, cells_bytes(s->shape, cells->sites)));
    ALLOCATE(self->sites, 3 * cells->sites, s->error);
    TRY(astra_find_cells(self->job.volume, s->output.volume.voxel_size, cells, NULL, self->sites,
                         self->job.labels, &s->found.cells, labelling_progress(&self->job),
                         s->error));
    TRY(warn_of_findings(self));
    s->sites = self->sites;
    s->found.objects.count = cells->sites;
    return labelling_save(&self->job);
}

astra_status astra_tessellate(const char *volume, const char *path,
                              const astra_tessellation *settings, const astra_observer *observer,
                              astra_analysis_report *report, astra_error *error) {
    tessellator self = {
        {{"tessellate", astra_tessellation_options(), &self.settings.common, observer, error}},
        settings ? *settings : astra_tessellation_defaults()};
    const astra_status status = tessellate(&self, volume, path);
    free(self.sites);
    return labelling_close(&self.job, status, report);
}
