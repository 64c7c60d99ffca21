// x = op(x, a, b, s). A thread loads all its quads before it stores any, which keeps enough bytes
// in flight to be bound by memory bandwidth.
#include "backend/formulas.h"
#include "device/quads.cuh"

namespace {
constexpr int STEPS = 2;

template <astra_op op, bool reads_x, int arrays>
__global__ __launch_bounds__(QUAD_THREADS) void process(QuadPlan plan, span x, span a, span b,
                                                        float s) {
    QuadWalk walk(plan);
    QuadPlace place[STEPS];
    Quad xs[STEPS] = {}, as[STEPS] = {}, bs[STEPS] = {};
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
        place[step] = walk.next();
        if (reads_x)
            xs[step] = load_quad(x, place[step]);
        if (arrays >= 1)
            as[step] = load_quad(a, place[step]);
        if (arrays == 2)
            bs[step] = load_quad(b, place[step]);
    }
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
#pragma unroll
        for (int i = 0; i < 4; ++i)
            xs[step].value[i] =
                op_apply(op, xs[step].value[i], as[step].value[i], bs[step].value[i], s);
        store_quad(x, place[step], xs[step]);
    }
}

} // namespace

astra_status cuda_process(device *self, astra_op op, span x, span a, span b, float s,
                          astra_error *error) {
#define KERNEL(name, reads_x, arrays, formula)                                                     \
    case ASTRA_OP_##name:                                                                          \
        kernel = process<ASTRA_OP_##name, reads_x, arrays>;                                        \
        break;
    void (*kernel)(QuadPlan, span, span, span, float) = nullptr;
    switch (op) { FOR_EACH_OP(KERNEL) }
#undef KERNEL
    const Gpu &gpu = Gpu::of(self);
    USE_GPU(gpu);
    const QuadPlan plan(x, STEPS);
    return gpu.launch(kernel, x.slices * plan.chunks, QUAD_THREADS, error, plan, x, a, b, s);
}
