/* The memory that reading a scan takes, and the unpacking that trades memory for time. */
#include "base/host.h"
#include "io/files/temp_file.h"
#include "io/frames/stream.h"
#include "scan/scan.h"

#include <sys/resource.h>
#include <unistd.h>

static const double MOST_READING_SHARE = 0.1;

/* A plain copy pays once the scan's chunks would be unpacked this many times over. */
static const double WORTH_MEMORY = 2, WORTH_SCRATCH = 3;

astra_status scan_check_resources(const open_scan *scan, astra_error *error) {
    const astra_settings *s = scan->request;
    /* A dry run may be planning for another machine. */
    REQUIRE(!s->scratch || s->dry_run || (is_folder(s->scratch) && access(s->scratch, W_OK) == 0),
            error, "--scratch must be a folder that can be written to, and %s is not", s->scratch);

    /* HDF5 keeps every virtual source open, and reads one that it cannot open as blank. */
    enum { SPARE_FILES = 128 };
    int64_t files = 0;
    for (const frame_store *store = scan->file.stores; store; store = store->next)
        files += store->open_sources;
    struct rlimit limit;
    const int64_t needed = files + scan->request->parts + SPARE_FILES;
    REQUIRE(files == 0 || getrlimit(RLIMIT_NOFILE, &limit) != 0 || (rlim_t)needed <= limit.rlim_cur,
            error,
            "%s has virtual sources, which must all be open at once; allow that with ulimit -n "
            "%" PRId64,
            scan->file.path, needed);
    return ASTRA_OK;
}

int scan_io_threads(const open_scan *scan, int64_t memory) {
    return (int)fmax(fmin((double)min64(scan->request->threads, MOST_IO_THREADS),
                          MOST_READING_SHARE * (double)memory / scan_thread_bytes(scan)),
                     1);
}

double scan_thread_bytes(const open_scan *scan) {
    int64_t most = 0;
    for (int stack = 0; stack < STACKS; ++stack)
        most = max64(most, stream_thread_bytes(&scan->file.stacks[stack],
                                               count_of(scan->acquisition.across.kept)));
    return (double)most;
}

double scan_lasting_bytes(const open_scan *scan) {
    enum { FRAME_BYTES = 512 }; /* with a file's name */
    double bytes = 0;
    for (int stack = 0; stack < STACKS; ++stack)
        bytes += (double)scan->file.stacks[stack].count * FRAME_BYTES;
    for (const frame_store *store = scan->file.stores; store; store = store->next)
        bytes += store->cache_bytes;
    const int64_t marked_rows = min64(count_of(scan->acquisition.up.kept), SAMPLE_ROWS);
    return bytes + (double)(marked_rows * scan->acquisition.views *
                            count_of(scan->acquisition.across.kept));
}

static double times_unpacked(const frame_stack *stack, scan_reads reads) {
    const stack_storage storage = stack_storage_of(stack);
    const int64_t chunk = storage.chunk_rows, all = round_up(count_of(reads.rows), chunk),
                  each = min64(round_up(reads.rows_each + chunk - 1, chunk), all);
    return storage.is_packed
               ? (double)(reads.count * each + min64(SAMPLE_ROWS * chunk, all)) / (double)all
               : 0;
}

static int64_t bytes_worth(const open_scan *scan, scan_stack stack, scan_reads reads,
                           double worth) {
    const frame_stack *frames = &scan->file.stacks[stack];
    const bool is_read = stack == STACK_VIEWS || scan->kind == ASTRA_INPUT_COUNTS;
    return is_read && times_unpacked(frames, reads) >= worth
               ? unpacked_bytes(frames, count_of(reads.rows),
                                count_of(scan->acquisition.across.kept))
               : 0;
}

unpacking scan_plan_unpacking(const open_scan *scan, scan_reads reads, int64_t spare_memory) {
    unpacking in_memory = {reads.rows}, in_scratch = {reads.rows, true};
    for (scan_stack stack = 0; stack < STACKS; ++stack) {
        const int64_t few = bytes_worth(scan, stack, reads, WORTH_MEMORY),
                      many = bytes_worth(scan, stack, reads, WORTH_SCRATCH);
        in_memory.takes[stack] = few > 0;
        in_memory.bytes += few;
        in_scratch.takes[stack] = many > 0;
        in_scratch.bytes += many;
    }
    return in_memory.bytes <= spare_memory ? in_memory : in_scratch;
}

astra_status scan_unpack(const open_scan *scan, const unpacking *how, int threads,
                         const char *folder, const astra_progress *progress, astra_error *error) {
    if (how->bytes == 0)
        return ASTRA_OK;
    folder = scan->request->scratch ? scan->request->scratch : folder;
    if (how->uses_scratch) {
        char what[PATH_MAX + 64];
        text_format(what, sizeof what, "the copy of the frames in %s (see --scratch)", folder);
        TRY(check_file_size(what, how->bytes, error));
        TRY(check_disk_room(what, folder, how->bytes, error));
        NOTE(scan->observer, "unpacking %s of frames into %s", size_text((double)how->bytes).text,
             folder);
    }
    for (scan_stack stack = 0; stack < STACKS; ++stack)
        if (how->takes[stack])
            TRY(stack_unpack(&scan->file.stacks[stack], how->rows, scan->acquisition.across.kept,
                             threads, how->uses_scratch ? folder : NULL, progress, error));
    return ASTRA_OK;
}

static astra_status drop_batch(void *is_due, const frame_batch *batch, astra_error *error) {
    return *(const atomic_bool *)is_due ? FAIL(error, ASTRA_CANCELLED, "cancelled") : ASTRA_OK;
}

/* More than the cache can spare would push out the scan that is being reconstructed. A failure will
 * come again when the frames are wanted. */
astra_status scan_warm_cache(const open_scan *scan, astra_range rows, int threads,
                             const atomic_bool *is_due, const astra_progress *progress,
                             astra_error *error) {
    enum { FEW_THREADS = 4 };
    const frame_stack *views = &scan->file.stacks[STACK_VIEWS];
    const stack_storage storage = stack_storage_of(views);
    const astra_range columns = scan->acquisition.across.kept;
    const int64_t count =
        min64(count_of(rows), host_free_memory() / 3 / unpacked_bytes(views, 1, count_of(columns)));
    const frame_taker taker = {drop_batch, (void *)is_due, storage.holds_words,
                               (int)min64(threads, FEW_THREADS)};
    if (!storage.is_packed && count > 0)
        (void)stack_stream(views, (row_choice){rows.first, count, 1}, columns, &taker, progress,
                           NULL);
    return progress_report(progress, 0, error);
}
