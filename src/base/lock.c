#include "base/lock.h"

#include <pthread.h>

/* A static recursive mutex has no failure to report, short of 2^32 nested locks. */
static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void library_lock(void) {
    (void)pthread_mutex_lock(&mutex);
}

void library_unlock(void) {
    (void)pthread_mutex_unlock(&mutex);
}
