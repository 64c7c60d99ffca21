/* The copy that a kernel for stacks reads: [group of slices][line][unit][word]. The kernels
 * allocate it by these layouts, and the planner estimates their memory by the same. */
#pragma once

#include "base/size.h"

#include <astra_c/operator.h>

/* The slices that share one weight; and the fewest for which a GPU gains by such groups. */
enum { STACK_GROUP = 64, FEWEST_TENSOR_SLICES = 8, FEWEST_GROUPED_FP32_SLICES = 32 };
/* On a CPU: the narrowest group, and the zeros at each end of a line that stand for the outside. */
enum { NARROWEST_CPU_GROUP = 8, CPU_GHOSTS = 2 };
/* For one slice at a time, they hold a window of two vectors. */
enum { THIN_GHOSTS = 40 };

typedef struct stack_layout {
    int lanes;                     /* slices in a group */
    int per_unit, unit_words;      /* a unit has this many elements of each, in 32-bit words */
    int zeros_before, zeros_after; /* elements about each line */
    int unit_alignment, spare_lines;
} stack_layout;

#ifdef __cplusplus
#define STACK_LAYOUT inline constexpr stack_layout
#else
#define STACK_LAYOUT static const stack_layout
#endif

STACK_LAYOUT THIN_CPU_LAYOUT = {1, 1, 1, THIN_GHOSTS, THIN_GHOSTS, 1, 0};
STACK_LAYOUT THIN_FP32_LAYOUT = {1, 1, 1, 8, 3, 8, 0};
STACK_LAYOUT GROUPED_FP32_LAYOUT = {STACK_GROUP, 1, STACK_GROUP, 8, 3, 8, 0};
/* A unit is two fp16 neighbours, as a matrix product wants them in its registers. Half a warp reads
 * the same eight slices of four units, and the eight spare words put those in different L1 banks.
 */
STACK_LAYOUT TENSOR_LAYOUT = {STACK_GROUP, 2, STACK_GROUP + 8, 0, 17, 4, 0};
/* A fetch also touches the next line, with no weight. The spare line keeps another slice's NaN out
 * of it. */
STACK_LAYOUT TEXTURE_LAYOUT = {1, 1, 1, 0, 0, 32, 1};

/* The narrowest group that holds `slices`, or the widest. A CPU stages one group at a time. */
static inline stack_layout cpu_stack_layout(astra_kernel kernel, int64_t slices, bool is_thin) {
    if (is_thin)
        return THIN_CPU_LAYOUT;
    int lanes = kernel == ASTRA_KERNEL_AVX512 ? 2 * NARROWEST_CPU_GROUP : NARROWEST_CPU_GROUP;
    while (lanes < STACK_GROUP && lanes < slices)
        lanes *= 2;
    const stack_layout layout = {lanes, 1, lanes, CPU_GHOSTS, CPU_GHOSTS, 1, 0};
    return layout;
}

static inline int64_t stack_line_units(stack_layout layout, int64_t elements) {
    return round_up(ceil_div(layout.zeros_before + elements + layout.zeros_after, layout.per_unit),
                    layout.unit_alignment);
}

static inline int64_t stack_group_words(stack_layout layout, int64_t lines, int64_t elements) {
    return (lines + layout.spare_lines) * stack_line_units(layout, elements) * layout.unit_words;
}
