/* One call of astra_sweep, and its parts. */
#ifndef CAMPAIGN_SWEEP_H
#define CAMPAIGN_SWEEP_H

#include "campaign/folder.h"
#include "campaign/journal.h"
#include "campaign/riders.h"
#include "campaign/sweep_order.h"
#include "pipeline/job.h"

#define VALUES_NAME "sweep.h5"
#define CONFIG_NAME "best.cfg"

/* The scan, opened for the points that share it. Its job is settled anew for each cohort: the
 * points that one engine serves. */
typedef struct sweep_site {
    job run;
    bool is_open;
    int64_t key;
    astra_settings surveyed;
    card_set cards;
    row_cache cache;
    int64_t cached_key;
    double cached_center;

    /* Of the cohort */
    astra_range cohort;
    int64_t *own_slices;                    /* of its volume, for each of the sweep's */
    astra_range scored_rows, scored_slices; /* for FDK: some rows, and all that they see */
} sweep_site;

typedef struct sweep {
    const char *scan_path;
    astra_settings base;
    astra_sweep_options options;
    astra_sweep_report report;
    journal log;
    sweep_grid grid;
    sweep_point *points;
    sweep_site site;

    /* The first point's, which all take */
    astra_report volume;
    box box;
    framing up;
    bool is_offset; /* a full turn with the axis near one side */
    bool is_truncated;
    int64_t survey_bytes;
    side_volume truth;

    campaign_folder folder;
    char *request;
    request_stamp stamp;
    file_path store; /* for the points of that request */
    bool is_merged;  /* so their values are in VALUES_NAME */
} sweep;

static inline int64_t sweep_point_bytes(const sweep *self) {
    const int64_t *shape = self->volume.shape;
    return size_product(shape[0] * shape[1], shape[2] * (int64_t)sizeof(float));
}

/* sweep_site.c */

/* Opens the sweep's own site for its first row, and settles the grid of all. */
astra_status site_open_first(sweep *self, const astra_progress *progress, astra_error *error);

/* Gives a point's settings that grid. In a stack, its slices stay its own rows. */
void sweep_impose_grid(const sweep *self, bool is_stack, astra_settings *settings);

/* For the point in this place of the order, unless it is open for that. A site that is not
 * surveyed can only plan. */
astra_status site_open(sweep_site *site, sweep *of, int64_t place, bool surveys,
                       const astra_progress *progress, astra_error *error);
void site_close(sweep_site *site);

/* Unpacks its frames, if the points from this place on make that worthwhile. */
astra_status site_unpack(sweep_site *site, const sweep *of, int64_t place,
                         const astra_progress *progress, astra_error *error);

/* Settles and plans the cohort of the point in this place. */
astra_status site_settle(sweep_site *site, const sweep *of, int64_t place, astra_error *error);

/* Of the cohort, the points from this place on that could ride in one slab. */
astra_range site_family(const sweep_site *site, const sweep *of, int64_t place,
                        rider_family *family);
fbp_rider site_seat(const sweep_site *site, rider_family family, const sweep_point *point);

/* sweep_solve.c: does the points of the site's cohort that are wanted. */
astra_status sweep_solve(sweep *self, const astra_progress *progress, astra_error *error);

/* sweep_store.c */

/* Writes nothing. Refuses a folder that holds another sweep, unless that may be replaced. */
astra_status store_find(sweep *self, astra_error *error);
astra_status store_create(const sweep *self, astra_error *error);

file_path store_values_path(const sweep *self, int64_t row);
file_path store_record_path(const sweep *self, int64_t row);
bool store_has(const sweep *self, int64_t row);

/* Puts a point's values under their name, and then its record, which it releases. */
astra_status store_publish(const sweep *self, int64_t row, draft *values, json_t *record,
                           astra_error *error);
astra_status store_read(const sweep *self, int64_t row, int64_t slice, float *values,
                        astra_error *error);

/* After a merge, removes the points' own values and all other sweeps' work. */
void store_tidy(const sweep *self);

/* sweep_merge.c */

void sweep_plan_merge(sweep *self);
astra_status sweep_merge(sweep *self, const astra_progress *progress, astra_error *error);

#endif
