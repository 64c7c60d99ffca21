#include "injector.h"

#include <errno.h>
#include <jansson.h>
#include <kiss_fft.h>
#include <libdeflate.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static _Atomic fault_kind planned;
static atomic_llong calls_left;
static atomic_bool has_struck, is_hurried;
static atomic_llong looks;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    const void *thing;
    int64_t bytes;
} held[1 << 14];
static int64_t held_count, added_bytes, most_added_bytes;

bool fault_is_due(fault_kind kind) {
    if (kind != planned || --calls_left != 0)
        return false;
    has_struck = true;
    errno = ENOMEM;
    return true;
}

bool fault_has_struck(void) {
    return has_struck;
}

void *hold(void *thing, size_t bytes) {
    if (pthread_mutex_lock(&lock) || held_count == sizeof held / sizeof *held)
        abort();
    if (thing) {
        held[held_count].thing = thing;
        added_bytes += held[held_count++].bytes = (int64_t)bytes;
        most_added_bytes = added_bytes > most_added_bytes ? added_bytes : most_added_bytes;
    }
    (void)pthread_mutex_unlock(&lock);
    return thing;
}

void let_go(const void *thing) {
    if (pthread_mutex_lock(&lock))
        abort();
    for (int64_t i = held_count - 1; i >= 0 && thing; --i)
        if (held[i].thing == thing) {
            added_bytes -= held[i].bytes;
            held[i] = held[--held_count];
            break;
        }
    (void)pthread_mutex_unlock(&lock);
}

int64_t things_held(void) {
    return held_count;
}

void peak_reset(void) {
    added_bytes = most_added_bytes = 0;
}

double peak_bytes(void) {
    return (double)most_added_bytes;
}

void hurry_clock(bool hurries) {
    is_hurried = hurries;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker names these
#define WRAP_MAKER(name, parameters, call)                                                         \
    void *__wrap_##name parameters;                                                                \
    void *__wrap_##name parameters {                                                               \
        return fault_is_due(FAULT_ALLOCATION) ? NULL : (call);                                     \
    }

#define WRAP_ENDER(name)                                                                           \
    void __wrap_##name(void *thing);                                                               \
    void __wrap_##name(void *thing) {                                                              \
        let_go(thing);                                                                             \
        name(thing);                                                                               \
    }

static void *resized(void *memory, size_t bytes) {
    let_go(memory);
    return hold(realloc(memory, bytes), bytes);
}

WRAP_MAKER(malloc, (size_t bytes), hold(malloc(bytes), bytes))
WRAP_MAKER(calloc, (size_t count, size_t size), hold(calloc(count, size), (count * size)))
WRAP_MAKER(aligned_alloc, (size_t alignment, size_t bytes),
           hold(aligned_alloc(alignment, bytes), bytes))
WRAP_MAKER(realloc, (void *memory, size_t bytes), resized(memory, bytes))
WRAP_MAKER(strdup, (const char *text), hold(strdup(text), 0))
WRAP_MAKER(open_memstream, (char **text, size_t *size), open_memstream(text, size))
WRAP_MAKER(kiss_fft_alloc, (int length, int inverse, void *memory, size_t *size),
           hold(kiss_fft_alloc(length, inverse, memory, size), 0))
WRAP_MAKER(libdeflate_alloc_compressor, (int level), hold(libdeflate_alloc_compressor(level), 0))
WRAP_MAKER(libdeflate_alloc_decompressor, (void), hold(libdeflate_alloc_decompressor(), 0))
WRAP_ENDER(free)
WRAP_ENDER(libdeflate_free_compressor)
WRAP_ENDER(libdeflate_free_decompressor)

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *user);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *user) {
    return fault_is_due(FAULT_ALLOCATION) ? EAGAIN : pthread_create(thread, attributes, run, user);
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_clock_gettime(clockid_t clock, struct timespec *now) {
    if (!is_hurried || clock != CLOCK_MONOTONIC)
        return clock_gettime(clock, now);
    const int64_t look = ++looks;
    *now = (struct timespec){look / 20, look % 20 * 50000000};
    return 0;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

void fault_plan(fault_kind kind, int64_t call) {
    json_set_alloc_funcs(__wrap_malloc, __wrap_free);
    planned = kind;
    calls_left = call;
    has_struck = false;
}
