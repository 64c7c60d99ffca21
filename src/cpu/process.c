#include "backend/formulas.h"
#include "cpu/cpu.h"

/* An operand's line. It steps by 1, or by 0 where it repeats. */
typedef struct operand {
    const float *values;
    int64_t step;
} operand;

static operand operand_line(const span *s, int64_t slice, int64_t line) {
    static const float absent = 0;
    return s->data ? (operand){span_at(s, slice, line, 0), s->column_stride}
                   : (operand){&absent, 0};
}

/* The steps are constants at each call, which lets the loop vectorise. */
static inline __attribute__((always_inline)) void sweep(astra_op op, float *x, int64_t count,
                                                        const float *a, int a_step, const float *b,
                                                        int b_step, float s) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i)
        x[i] = op_apply(op, x[i], a[i * a_step], b[i * b_step], s);
}

static inline __attribute__((always_inline)) void sweep_any(astra_op op, float *x, int64_t count,
                                                            operand a, operand b, float s) {
    if (a.step && b.step)
        sweep(op, x, count, a.values, 1, b.values, 1, s);
    else if (a.step)
        sweep(op, x, count, a.values, 1, b.values, 0, s);
    else if (b.step)
        sweep(op, x, count, a.values, 0, b.values, 1, s);
    else
        sweep(op, x, count, a.values, 0, b.values, 0, s);
}

static void process_line(astra_op op, float *x, int64_t count, operand a, operand b, float s) {
    switch (op) {
#define SWEEP(name, reads_x, arrays, formula)                                                      \
    case ASTRA_OP_##name:                                                                          \
        sweep_any(ASTRA_OP_##name, x, count, a, b, s);                                             \
        break;
        FOR_EACH_OP(SWEEP)
#undef SWEEP
    }
}

astra_status cpu_process(device *self, astra_op op, span x, span a, span b, float s,
                         astra_error *error) {
#pragma omp parallel for collapse(2) num_threads(cpu_threads_for(self, x))
    for (int64_t slice = 0; slice < x.slices; ++slice)
        for (int64_t line = 0; line < x.lines; ++line)
            if (heartbeat_goes_on(self->beat))
                process_line(op, span_at(&x, slice, line, 0), x.columns,
                             operand_line(&a, slice, line), operand_line(&b, slice, line), s);
    return heartbeat_check(self->beat, error);
}
