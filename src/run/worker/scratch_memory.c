/* The kernel moves the pages to and from the disk, as RAM runs short. But those that have been
 * touched stay mapped until then, and count as the process's own. So a thread unmaps them whenever
 * there are many. That loses nothing: they stay in the page cache, or go to the file. */
#include "run/worker/scratch_memory.h"

#include "base/host.h"
#include "base/threads.h"
#include "core/bytes.h"
#include "io/files/files.h"
#include "io/files/temp_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

enum { MOST_MAPPINGS = 16 };

typedef struct mapping {
    void *memory;
    size_t bytes;
} mapping;

struct scratch_memory {
    cold_memory base;
    file_path folder;
    int statm; /* /proc/self/statm */
    pthread_t thread;
    atomic_bool is_running;
    pthread_mutex_t lock;
    mapping mappings[MOST_MAPPINGS];
};

/* The process's resident memory that belongs to files; 0 if there is no telling. */
static int64_t mapped_bytes(const scratch_memory *self) {
    char line[128] = "", *next = line;
    int64_t pages = 0;
    if (pread(self->statm, line, sizeof line - 1, 0) > 0)
        for (int field = 0; field < 3; ++field)
            pages = strtoll(next, &next, 10);
    return pages * sysconf(_SC_PAGESIZE);
}

static void *unmap_pages(void *data) {
    static const struct timespec NAP = {.tv_nsec = 250000};
    scratch_memory *self = data;
    for (int64_t others = mapped_bytes(self); self->is_running;) {
        const int64_t now = mapped_bytes(self);
        others = min64(others, now);
        if ((double)(now - others) < COLD_RESIDENT_BYTES / 2) {
            (void)nanosleep(&NAP, NULL); /* a signal only makes it shorter */
            continue;
        }
        (void)pthread_mutex_lock(&self->lock); /* a plain mutex cannot fail */
        for (const mapping *m = self->mappings; m < self->mappings + MOST_MAPPINGS; ++m)
            if (m->memory)
                (void)madvise(m->memory, m->bytes, MADV_DONTNEED); /* or they stay, as is safe */
        (void)pthread_mutex_unlock(&self->lock);
        /* If that freed little, the pages are a library's, as when CUDA starts. */
        if (mapped_bytes(self) == now)
            others = now;
    }
    return NULL;
}

/* Puts `made` in place of the mapping of `memory`, which may be NULL. Gives what was there. */
static mapping replace(scratch_memory *self, const void *memory, mapping made, bool *is_found) {
    (void)pthread_mutex_lock(&self->lock);
    mapping *m = self->mappings, old = {0};
    while (m < self->mappings + MOST_MAPPINGS && m->memory != memory)
        ++m;
    *is_found = m < self->mappings + MOST_MAPPINGS;
    if (*is_found) {
        old = *m;
        *m = made;
    }
    (void)pthread_mutex_unlock(&self->lock);
    return old;
}

/* The file's blocks are taken at once, since a full disk would later be a SIGBUS. */
static astra_status map_file(cold_memory *base, int64_t bytes, void **memory, astra_error *error) {
    scratch_memory *self = (scratch_memory *)base;
    const int file = nameless_file_in(self->folder.text);
    int cause = file < 0 ? errno : posix_fallocate(file, 0, bytes);
    if (!cause) {
        *memory = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        cause = *memory == MAP_FAILED ? errno : 0;
    }
    if (file >= 0)
        (void)close(file); /* nothing was written through it */
    if (cause)
        return FAIL(error, ASTRA_IO_FAILED, "cannot keep %s in %s (see --scratch): %s",
                    size_text((double)bytes).text, self->folder.text, strerror(cause));
    bool has_room = false;
    (void)replace(self, NULL, (mapping){*memory, (size_t)bytes}, &has_room);
    if (has_room)
        return ASTRA_OK;
    (void)munmap(*memory, (size_t)bytes); /* it was just mapped */
    return FAIL(error, ASTRA_UNSUPPORTED, "at most %d arrays can lie in scratch files",
                MOST_MAPPINGS);
}

static void unmap_file(cold_memory *base, void *memory) {
    bool is_ours = false;
    const mapping old = replace((scratch_memory *)base, memory, (mapping){0}, &is_ours);
    if (is_ours)
        (void)munmap(old.memory, old.bytes); /* it fails only for bad arguments */
}

static astra_status check_folder(const char *folder, int64_t bytes, int64_t resident,
                                 astra_error *error) {
    char what[PATH_MAX + 64];
    text_format(what, sizeof what, "what does not fit into RAM, in %s (see --scratch)", folder);
    TRY(check_disk_room(what, folder, bytes, error));
    struct statfs disk;
    if (statfs(folder, &disk) == 0 && disk.f_type == TMPFS_MAGIC &&
        bytes + resident > host_free_memory())
        return FAIL(
            error, ASTRA_OUT_OF_MEMORY,
            "%s do not fit into RAM, and %s is in RAM too; name a folder on a disk with --scratch",
            size_text((double)bytes).text, folder);
    return ASTRA_OK;
}

astra_status scratch_memory_open(astra_context *context, const char *folder, int64_t bytes,
                                 int64_t resident, scratch_memory **made, astra_error *error) {
    TRY(check_folder(folder, bytes, resident, error));
    ALLOCATE(*made, 1, error);
    scratch_memory *self = *made;
    *self = (scratch_memory){{map_file, unmap_file},
                             .statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC),
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    if (self->statm < 0)
        return FAIL(error, ASTRA_IO_FAILED, "cannot read /proc/self/statm: %s", strerror(errno));
    text_format(self->folder.text, sizeof self->folder.text, "%s", folder);
    self->is_running = true;
    if (pthread_create(&self->thread, NULL, unmap_pages, self) != 0) {
        self->is_running = false;
        return FAIL(error, ASTRA_OUT_OF_MEMORY, CANNOT_START_THREAD);
    }
    context->cold = &self->base;
    return ASTRA_OK;
}

void scratch_memory_close(scratch_memory *self) {
    if (!self)
        return;
    if (atomic_exchange(&self->is_running, false))
        (void)pthread_join(self->thread, NULL); /* it is ours, and joinable */
    if (self->statm >= 0)
        (void)close(self->statm); /* it was only read */
    free(self);
}
