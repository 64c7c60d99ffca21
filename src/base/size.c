#include "base/size.h"

#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

int64_t physical_memory(void) {
    const int64_t pages = sysconf(_SC_PHYS_PAGES), page_size = sysconf(_SC_PAGESIZE);
    return pages > 0 && page_size > 0 ? size_product(pages, page_size) : INT64_MAX / 2;
}

size_words size_text(double bytes) {
    size_words words;
    const int64_t mebibytes = (int64_t)ceil(fmin(fmax(bytes, 0), 0x1p70) / (1 << 20)),
                  tenths = ceil_div(10 * mebibytes, 1024);
    if (mebibytes < 1024)
        text_format(words.text, sizeof words.text, "%" PRId64 " MiB", mebibytes);
    else
        text_format(words.text, sizeof words.text, "%" PRId64 ".%d GiB", tenths / 10,
                    (int)(tenths % 10));
    return words;
}

void *host_reserve(int64_t bytes, astra_error *error) {
    /* An overcommitting kernel may grant more than there is, and kill us when we touch it. */
    const bool large = bytes >= 4 * (int64_t)HUGE_PAGE,
               possible = !large || bytes <= physical_memory();
    const int64_t alignment = large ? HUGE_PAGE : CACHE_LINE;
    void *memory =
        possible ? aligned_alloc((size_t)alignment, (size_t)round_up(bytes, alignment)) : NULL;
    if (!memory) {
        error_set(error, ASTRA_OUT_OF_MEMORY, "cannot allocate %s of host memory",
                  size_text((double)bytes).text);
        return NULL;
    }
    /* Kernels stride across slices, and so across small pages. It is only advice, and may fail. */
    if (large)
        (void)madvise(memory, (size_t)bytes, MADV_HUGEPAGE);
    return memory;
}

void *host_allocate(int64_t count, int64_t item_size, astra_error *error) {
    const int64_t bytes = size_product(max64(count, 1), item_size);
    void *memory = host_reserve(bytes, error);
    return memory ? memset(memory, 0, (size_t)bytes) : NULL;
}

void *host_make_room(void *items, int64_t count, int64_t *capacity, int64_t item_size,
                     astra_error *error) {
    if (count < *capacity)
        return items;
    const int64_t bytes = size_product(2 * count + 16, item_size);
    void *moved = realloc(items, (size_t)bytes);
    if (moved)
        *capacity = 2 * count + 16;
    else
        error_set(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
    return moved;
}

astra_status buffer_reserve(byte_buffer *room, int64_t bytes, astra_error *error) {
    if (bytes <= room->size)
        return ASTRA_OK;
    free(room->data);
    room->data = host_reserve(bytes, error);
    room->size = room->data ? bytes : 0;
    return room->data ? ASTRA_OK : ASTRA_OUT_OF_MEMORY;
}
