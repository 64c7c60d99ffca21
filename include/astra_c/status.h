/* How calls report failure and progress. The library never prints and never exits. */
#ifndef ASTRA_C_STATUS_H
#define ASTRA_C_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ASTRA_VERSION_MAJOR 1
#define ASTRA_VERSION_MINOR 0
#define ASTRA_VERSION_PATCH 0

#define ASTRA_API __attribute__((visibility("default")))
#ifdef __cplusplus
#define ASTRA_BEGIN_C extern "C" {
#define ASTRA_END_C }
#else
#define ASTRA_BEGIN_C
#define ASTRA_END_C
#endif

ASTRA_BEGIN_C

typedef enum astra_status {
    ASTRA_OK = 0,
    ASTRA_BAD_INPUT,     /* an argument, a setting or a file's content is wrong */
    ASTRA_UNSUPPORTED,   /* valid, but the chosen device or kernel cannot do it */
    ASTRA_NO_DEVICE,     /* no usable CUDA GPU, driver or cuFFT */
    ASTRA_OUT_OF_MEMORY, /* on the host or on the device */
    ASTRA_IO_FAILED,
    ASTRA_DEVICE_FAILED,
    ASTRA_CANCELLED /* the progress callback asked to stop */
} astra_status;

enum { ASTRA_MESSAGE_SIZE = 1024 };

/* The last argument of every call that can fail. It may be NULL; only a failure writes to it. */
typedef struct astra_error {
    astra_status status;
    char message[ASTRA_MESSAGE_SIZE];
} astra_error;

/* `report` runs on the calling thread, with a fraction that rises from 0 to 1, and returns false to
 * cancel. It may be called hundreds of times a second, in the middle of the work, so it must not
 * work with the call's context or objects. A NULL astra_progress means no reports. */
typedef struct astra_progress {
    bool (*report)(void *user, double fraction);
    void *user;
} astra_progress;

/* Hears from a run on the calling thread. It, and any of its functions, may be NULL. */
typedef struct astra_observer {
    astra_progress progress;
    void (*note)(void *user, const char *text);    /* what was chosen */
    void (*warning)(void *user, const char *text); /* what looks wrong, and its fix */
    void *user;
    int64_t reserved[4];
} astra_observer;

/* "ok", "bad input" and so on; NULL for a value that names no status. */
ASTRA_API const char *astra_status_name(astra_status status);

/* "MAJOR.MINOR.PATCH" of the library that is running, which may be later than its headers. */
ASTRA_API const char *astra_version(void);

ASTRA_END_C
#endif
