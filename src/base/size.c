#include "base/size.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

static int64_t physical_memory(void) {
    const int64_t pages = sysconf(_SC_PHYS_PAGES), page_size = sysconf(_SC_PAGESIZE);
    return pages > 0 && page_size > 0 ? size_product(pages, page_size) : INT64_MAX / 2;
}

void *host_allocate(int64_t count, int64_t item_size, astra_error *error) {
    const int64_t bytes = size_product(max64(count, 1), item_size);
    /* An overcommitting kernel may grant more than there is, and kill us when we touch it. */
    const bool large = bytes >= 4 * (int64_t)HUGE_PAGE,
               possible = !large || bytes <= physical_memory();
    const int64_t alignment = large ? HUGE_PAGE : CACHE_LINE;
    void *memory =
        possible ? aligned_alloc((size_t)alignment, (size_t)round_up(bytes, alignment)) : NULL;
    if (!memory) {
        error_set(error, ASTRA_OUT_OF_MEMORY, "cannot allocate %.3g GiB of host memory",
                  gibibytes(bytes));
        return NULL;
    }
    /* Kernels stride across slices, and so across small pages. It is only advice, and may fail. */
    if (large)
        (void)madvise(memory, (size_t)bytes, MADV_HUGEPAGE);
    return memset(memory, 0, (size_t)bytes);
}

void *host_make_room(void *items, int64_t count, int64_t *capacity, int64_t item_size,
                     astra_error *error) {
    if (count < *capacity)
        return items;
    void *moved = reallocarray(items, 2 * (size_t)count + 16, (size_t)item_size);
    if (moved)
        *capacity = 2 * count + 16;
    else
        error_set(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
    return moved;
}

int64_t host_free_memory(void) {
    static const char key[] = "MemAvailable:";
    int64_t bytes = physical_memory() / 2;
    FILE *file = fopen("/proc/meminfo", "re");
    if (!file)
        return bytes;
    char line[128];
    while (fgets(line, sizeof line, file))
        if (strncmp(line, key, strlen(key)) == 0)
            bytes = size_product(strtoll(line + strlen(key), NULL, 10), 1024);
    (void)fclose(file); /* nothing was written, so nothing can be lost */
    return bytes;
}
