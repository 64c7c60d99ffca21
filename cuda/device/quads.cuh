// Walking a pitched array in quads: four neighbours on a line, which are one 16-byte access where
// the alignment allows. A thread gets the same elements whatever the pitch, and never any padding.
#pragma once

#include "device/gpu.cuh"

constexpr int QUAD_THREADS = 256;

struct Quad {
    float value[4];
};

// How a slice is cut into chunks, one for each block, of `steps` quads a thread.
struct QuadPlan {
    int lines, columns, quads_per_line;
    unsigned chunks;
    int steps;
    int lines_per_step, quads_per_step;

    QuadPlan(const span &s, int steps_per_thread)
        : lines(int(s.lines)), columns(int(s.columns)), quads_per_line(int(ceil_div(s.columns, 4))),
          chunks(unsigned(ceil_div(s.lines * quads_per_line, QUAD_THREADS * steps_per_thread))),
          steps(steps_per_thread), lines_per_step(QUAD_THREADS / quads_per_line),
          quads_per_step(QUAD_THREADS % quads_per_line) {}
};

// Where a quad begins, and how many of its elements are in the array.
struct QuadPlace {
    int slice, line, column, count;
};

class QuadWalk {
public:
    __device__ explicit QuadWalk(const QuadPlan &plan)
        : plan(plan), slice(blockIdx.x / plan.chunks) {
        const int64_t first =
            int64_t(blockIdx.x % plan.chunks) * plan.steps * QUAD_THREADS + threadIdx.x;
        line = int(first / plan.quads_per_line);
        quad = int(first - int64_t(line) * plan.quads_per_line);
    }

    __device__ QuadPlace next() {
        const int count = line < plan.lines ? min(4, plan.columns - 4 * quad) : 0;
        const QuadPlace place = {slice, line, 4 * quad, count};
        line += plan.lines_per_step;
        quad += plan.quads_per_step;
        if (quad >= plan.quads_per_line) {
            quad -= plan.quads_per_line;
            ++line;
        }
        return place;
    }

private:
    const QuadPlan &plan;
    int slice, line, quad;
};

__device__ inline bool is_one_access(const span &s, const float *at, int count) {
    return count == 4 && s.column_stride == 1 &&
           reinterpret_cast<uintptr_t>(at) % sizeof(float4) == 0;
}

__device__ inline Quad load_quad(const span &s, QuadPlace place) {
    const float *at = span_at(&s, place.slice, place.line, place.column);
    if (is_one_access(s, at, place.count)) {
        const float4 v = *reinterpret_cast<const float4 *>(at);
        return {{v.x, v.y, v.z, v.w}};
    }
    Quad quad = {};
#pragma unroll
    for (int i = 0; i < 4; ++i)
        if (i < place.count)
            quad.value[i] = at[i * s.column_stride];
    return quad;
}

__device__ inline void store_quad(const span &s, QuadPlace place, Quad quad) {
    float *at = span_at(&s, place.slice, place.line, place.column);
    if (is_one_access(s, at, place.count)) {
        *reinterpret_cast<float4 *>(at) = {quad.value[0], quad.value[1], quad.value[2],
                                           quad.value[3]};
        return;
    }
#pragma unroll
    for (int i = 0; i < 4; ++i)
        if (i < place.count)
            at[i] = quad.value[i];
}
