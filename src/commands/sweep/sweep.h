/* One call of astra_sweep, and its parts. */
#pragma once

#include "commands/results/folder.h"
#include "commands/results/journal.h"
#include "commands/sweep/points/order.h"
#include "commands/sweep/variants.h"
#include "options/option.h"
#include "run/job.h"

#define VALUES_NAME "sweep.h5"
#define CONFIG_NAME "best.cfg"

/* The scan, opened and checked for the points that share it. It cannot be moved. */
typedef struct sweep_scan {
    job_startup start;
    bool is_open;
    int64_t key;
    row_cache cache;
    int64_t cached_key;
    double cached_center;
} sweep_scan;

/* The points that one problem and one slab worker serve. It cannot be moved. */
typedef struct parameter_group {
    recon_job job;
    astra_range points;
    int64_t *own_slices;                    /* of its volume, for each of the sweep's */
    astra_range scored_rows, scored_slices; /* for FDK: some rows, and all that they see */
} parameter_group;

typedef struct sweep {
    const char *scan_path;
    astra_settings base;
    astra_sweep_options options;
    astra_sweep_report report;
    journal log;
    sweep_grid grid;
    sweep_point *points;
    sweep_scan scan;
    shared_alignment alignment;

    /* The first point's, which all take */
    volume_spec volume;
    voxel_box box;
    framing up;
    bool has_opposites; /* of its views, as in a full turn */
    bool is_truncated, is_transposed;
    int64_t check_bytes;
    side_volume truth;

    results_folder folder;
    char *request;
    request_stamp stamp;
    file_path store; /* for the points of that request */
    bool is_merged;  /* so their values are in VALUES_NAME */
} sweep;

static inline int64_t sweep_point_bytes(const sweep *self) {
    const int64_t *shape = self->volume.shape;
    return size_product(shape[0] * shape[1], shape[2] * (int64_t)sizeof(float));
}

/* groups.c */

/* Opens the sweep's own scan for its first row, and resolves the grid of all. */
astra_status sweep_open_first(sweep *self, const astra_progress *progress, astra_error *error);
/* Gives a point's settings that grid. In a stack, its slices stay its own rows. */
void sweep_impose_grid(const sweep *self, bool is_stack, astra_settings *settings);

/* Opens the scan for the point in this place of the order, unless it is open for that already. A
 * scan that is not checked can only be planned for. */
astra_status sweep_scan_open(sweep_scan *scan, sweep *of, int64_t place, bool checks,
                             const astra_progress *progress, astra_error *error);
void sweep_scan_close(sweep_scan *scan);
/* Unpacks its frames, if the points from this place on make that worthwhile. */
astra_status sweep_scan_unpack(sweep_scan *scan, const sweep *of, int64_t place,
                               const astra_progress *progress, astra_error *error);

/* Makes the problem and the plan of the point in this place. Even after a failure, release it. */
astra_status group_make(parameter_group *made, sweep_scan *scan, const sweep *of, int64_t place,
                        astra_error *error);
void group_release(parameter_group *group);
/* The group's points, from this place on, that could share one slab. */
astra_range group_family(const parameter_group *group, const sweep *of, int64_t place,
                         variant_family *family);
fbp_variant group_variant(const parameter_group *group, variant_family family,
                          const sweep_point *point);

/* solve.c: does those of a group's points that are wanted, on the sweep's own scan. */
astra_status sweep_solve(sweep *self, parameter_group *group, const astra_progress *progress,
                         astra_error *error);

/* store.c */

/* Writes nothing. Refuses a folder that holds another sweep, unless that may be replaced. */
astra_status store_find(sweep *self, astra_error *error);
astra_status store_create(const sweep *self, astra_error *error);

file_path store_values_path(const sweep *self, int64_t row);
file_path store_record_path(const sweep *self, int64_t row);
bool store_has(const sweep *self, int64_t row);

/* Puts a point's values under their name, and then its record, which it releases. */
astra_status store_publish(const sweep *self, int64_t row, temp_file *values, json_t *record,
                           astra_error *error);
astra_status store_read(const sweep *self, int64_t row, int64_t slice, float *values,
                        astra_error *error);

/* After a merge, removes the points' own values and all other sweeps' work. */
void store_tidy(const sweep *self);

/* merge.c */

void sweep_plan_merge(sweep *self);
astra_status sweep_merge(sweep *self, const astra_progress *progress, astra_error *error);
