/* The analyses from file to file. A `volume` is an HDF5 file, FILE::PATH, a TIFF file, or a folder
 * or a glob of those. docs/analysis.md describes the settings, and docs/files.md what is written.
 * All three calls block, and their settings, `observer` and `report` may be NULL. */
#ifndef ASTRA_C_SEGMENT_H
#define ASTRA_C_SEGMENT_H

#include <astra_c/analysis.h>
#include <astra_c/settings.h>

ASTRA_BEGIN_C

/* What the settings of all three begin with. Here and there, each field is the flag of the same
 * name, and each struct starts from its _defaults function. */
typedef struct astra_analysis {
    astra_range slices;
    double voxel_size[3]; /* x, y, z */
    double replace_nan;
    astra_device_choice device;
    int64_t threads, memory_limit, gpu_memory_limit;
    astra_output_format output_format;
    astra_compression compression;
    const char *preview;
    bool overwrite;
    int64_t reserved[16];
} astra_analysis;

enum { ASTRA_PATH_SIZE = 4096 };

typedef struct astra_analysis_report {
    int64_t shape[3]; /* z, y, x, like the next two */
    double voxel_size[3], origin[3];
    const char *length_unit; /* "mm", or "pixel" */
    char device[16];
    char preview[ASTRA_PATH_SIZE], table[ASTRA_PATH_SIZE]; /* "" where none was written */
    int64_t slabs;
    double output_range[2]; /* NaN for floats and labels */
    int64_t object_count;   /* the labels that some voxel has */
    astra_object_report objects;
    astra_cell_report cells;
    int64_t reserved[16];
} astra_analysis_report;

typedef struct astra_edge_detection {
    astra_analysis common;
    bool per_slice;
    astra_output_type output_type;
    double output_range[2];
    int64_t reserved[16];
} astra_edge_detection;

ASTRA_API astra_edge_detection astra_edge_detection_defaults(void);
ASTRA_API const astra_option *astra_edge_detection_options(void);

/* astra_sobel, a few slices at a time, so the volume may be larger than any memory. */
ASTRA_API astra_status astra_edges(const char *volume, const char *output,
                                   const astra_edge_detection *settings,
                                   const astra_observer *observer, astra_analysis_report *report,
                                   astra_error *error);

typedef struct astra_segmentation {
    astra_analysis common;
    astra_object_options objects;
    const char *mask, *markers, *table;
    int64_t reserved[16];
} astra_segmentation;

ASTRA_API astra_segmentation astra_segmentation_defaults(void);
ASTRA_API const astra_option *astra_segmentation_options(void);

/* astra_find_objects. It writes the labels, a table of the objects and a preview. */
ASTRA_API astra_status astra_segment(const char *volume, const char *output,
                                     const astra_segmentation *settings,
                                     const astra_observer *observer, astra_analysis_report *report,
                                     astra_error *error);

typedef struct astra_tessellation {
    astra_analysis common;
    astra_cell_options cells;
    const char *table;
    int64_t reserved[16];
} astra_tessellation;

ASTRA_API astra_tessellation astra_tessellation_defaults(void);
ASTRA_API const astra_option *astra_tessellation_options(void);

/* astra_find_cells, which needs `cells.sites`. It writes the same three, and the sites. */
ASTRA_API astra_status astra_tessellate(const char *volume, const char *output,
                                        const astra_tessellation *settings,
                                        const astra_observer *observer,
                                        astra_analysis_report *report, astra_error *error);

ASTRA_END_C
#endif
