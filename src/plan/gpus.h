/* The GPUs that a run may use, and how much of each. */
#pragma once

#include "problem/problem.h"

/* One that is named twice counts as two, which share its memory. With none, a run is on the CPU. */
typedef struct gpu_set {
    int count, most_named;
    int indices[ASTRA_MOST_CARDS];
    int64_t bytes;      /* for each of them, beyond the overhead */
    bool is_limited;    /* by the flag, rather than by what is free */
    int capability;     /* the lowest, as in a device; an H100's until they have started */
    char model[128];    /* of the first */
    int other_users;    /* processes that are about to take as much of each */
    astra_error absent; /* why there are none, where none were ruled out */
    bool lacks_fft;     /* cuFFT was wanted only for speed, and is not installed */
} gpu_set;

/* Those that the settings ask for, as if they had all the memory that is allowed. */
gpu_set gpus_asked(const astra_settings *settings);

/* Starts them and measures them, and loads cuFFT if the problem needs it. This takes most of a
 * second, so do something else meanwhile. Where there are none to be had, it leaves none. */
astra_status gpus_start(gpu_set *gpus, const recon_problem *problem, astra_error *error);

/* For work on the GPU in this place of the set, or on the CPU if there are none. */
astra_context_options gpus_place(const gpu_set *gpus, int place, int threads);

/* The task's options, with the projector that is the faster on these devices. */
astra_operator_options gpus_options(const gpu_set *gpus, const kernel_task *task);

/* Writes the device and the precision that take effect into a report's settings. */
void gpus_report(const gpu_set *gpus, astra_kernel kernel, astra_settings *settings);
/* Says which device a run uses; and which kernel, unless that is ASTRA_KERNEL_AUTO. */
void gpus_tell(const gpu_set *gpus, const astra_settings *request, astra_kernel kernel,
               const astra_observer *observer);
