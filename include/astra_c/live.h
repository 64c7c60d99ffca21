/* FBP or FDK while the scan is being taken. Frames come in any order, and a thread of the library's
 * corrects them and adds them to a volume on the device. docs/live.md says more.
 *
 * Unlike the other objects, this one may be used from several threads at once. */
#ifndef ASTRA_C_LIVE_H
#define ASTRA_C_LIVE_H

#include <astra_c/reconstruct.h>

ASTRA_BEGIN_C

typedef struct astra_live astra_live;

/* Whole frames in unpadded host memory, as [frame][row][column]. All zero is none. */
typedef struct astra_frames {
    const void *data;
    int64_t count;
    astra_value_type type; /* any but FLOAT16 */
    int64_t reserved[4];
} astra_frames;

/* What a scan's file would hold, but for its views. All of it is copied. */
typedef struct astra_live_scan {
    int64_t views, rows, columns;
    astra_value_type type; /* of the frames that will be pushed */
    const double *angles;  /* radians, or the settings' angle_unit; NULL if those give the views */
    astra_frames flats, darks;
    int64_t reserved[16];
} astra_live_scan;

/* The settings are those of astra_reconstruct, and must give the centre. Those that need the whole
 * scan, or an output file, are refused. The observer may be NULL. It is copied, and hears only from
 * this call and from astra_live_finish. */
ASTRA_API astra_status astra_live_create(const astra_live_scan *scan,
                                         const astra_settings *settings,
                                         const astra_observer *observer, astra_live **live,
                                         astra_error *error);

/* Drops what has not been added yet. No other call on it may be under way. */
ASTRA_API void astra_live_destroy(astra_live *live);

/* The volume's shape and place, and the settings as they took effect, which keep the caller's
 * texts. It belongs to `live`. Its repairs are counted by astra_live_finish. */
ASTRA_API const astra_report *astra_live_report(const astra_live *live);

/* Copies the raw frame of one view from unpadded host memory. It waits only when a batch of frames
 * is waiting, because the device has fallen behind or a preview is being copied. A failure of the
 * work on earlier frames is returned by this and all later calls. */
ASTRA_API astra_status astra_live_push(astra_live *live, int64_t view, const void *frame,
                                       astra_error *error);

/* Fills `slices`, an array of any context, with the volume's from `first_slice` on. They hold every
 * frame that was pushed before the call, and are scaled up for those that are missing. Blocks. */
ASTRA_API astra_status astra_live_preview(astra_live *live, int64_t first_slice,
                                          astra_array *slices, const astra_progress *progress,
                                          astra_error *error);

/* The same for the whole volume, but it refuses while any view is missing, and names those. */
ASTRA_API astra_status astra_live_finish(astra_live *live, astra_array *volume,
                                         const astra_progress *progress, astra_error *error);

ASTRA_END_C
#endif
