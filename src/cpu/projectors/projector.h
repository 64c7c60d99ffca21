/* What the CPU's projectors share. */
#pragma once

#include "backend/backend.h"
#include "backend/padded.h"
#include "base/heartbeat.h"
#include "cpu/projectors/gather.h"
#include "geometry/rays/sheet.h"

astra_status cpu_create_projector(device *cpu, const projection_plan *plan, const kernel_task *task,
                                  const projector *lender, projector **made, astra_error *error);

/* tasks_run, for tasks that cannot fail. */
typedef void cpu_task(const void *job, int64_t index, int thread);
astra_status cpu_run_tasks(int threads, int64_t count, cpu_task *task, const void *job,
                           const astra_progress *progress, astra_error *error);

/* upright_tiles.c, for one instruction set. Each fills one tile of a coupled_job. */
typedef struct upright_kernels {
    cpu_task *project, *spread, *interpolate; /* forward, its adjoint, and FDK's way back */
} upright_kernels;

extern const upright_kernels upright_portable, upright_avx2, upright_avx512;

typedef struct cpu_projector {
    projector base;
    const projection_plan *plan;
    bool is_thin;
    gather_function *gather;
    const upright_kernels *upright;
    int threads;
    float *staging; /* the input, in the layout that the kernel reads */
    float *sums;    /* one tile of outputs for each thread */
    bool borrows;   /* those two */
} cpu_projector;

/* Each fills in the two directions, and allocates their buffers unless it borrows them. */
astra_status stack_projector_init(cpu_projector *self, astra_error *error);
astra_status upright_projector_init(cpu_projector *self, astra_error *error);
astra_status general_projector_init(cpu_projector *self, astra_error *error);

/* coupled.c, for the last two */

enum { TILE_SIDE = 16, TILE_RUN = 512 };

/* One projection's input and output. */
typedef struct coupled_job {
    const cpu_projector *self;
    padded in;
    const span_store *store;
    int kind;
} coupled_job;

astra_status coupled_allocate(cpu_projector *self, astra_error *error);

/* Multiplies some rays of a detector column by their lengths from plane to plane. */
void coupled_weigh(const projection_plan *plan, int view, int column, int first_row, int rows,
                   float *rays);

/* Copies a volume or a sinogram into the staging buffer, upright, or zeros where `in` has no data.
 * If `weighted`, the rays go through coupled_weigh. */
padded coupled_stage(const cpu_projector *self, span in, bool weighted);

/* Up to TILE_SIDE x TILE_SIDE runs of outputs along z or along the rows, with a margin of one. */
typedef struct run_tile {
    float *sums;
    int first_line, first_column, first_slice; /* of the output */
    int lines, columns, slices;
} run_tile;

static inline float *tile_run(const run_tile *t, int line, int column) {
    /* The odd pitch keeps neighbouring runs out of each other's cache sets. */
    return t->sums + (ptrdiff_t)((line + 1) * (TILE_SIDE + 2) + column + 1) * (TILE_RUN + 16);
}

/* How many tiles cover `shape`; and tile `index` of them, zeroed. */
int64_t tile_count(const cpu_projector *self, astra_shape shape);
run_tile tile_begin(const cpu_projector *self, astra_shape shape, int64_t index, int thread);
void tile_store_voxels(const run_tile *t, const span_store *store);

/* The outputs of forward projection through one kind of plane: a line for each sheet. */
static inline astra_shape sheets_shape(const projection_plan *plan, int kind) {
    return (astra_shape){plan->sinogram.slices,
                         plan->sheet_start[kind + 1] - plan->sheet_start[kind],
                         plan->sinogram.columns};
}
