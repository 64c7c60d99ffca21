// Sorts each column of a sinogram along its views, with a block and a bitonic network for each.
// Every comparison puts the lower key first, so places past the end act as infinities and need no
// memory. It is bound by shared memory; a column too long for that is sorted where it will lie.
#include "backend/order.h"
#include "device/gpu.cuh"

namespace {
constexpr int THREADS = 256;

// Pairs each place whose bit `half` is clear with the one that differs from it by `mask`.
__device__ void compare_pairs(uint64_t *keys, int count, int half, int mask) {
    for (int pair = threadIdx.x;; pair += THREADS) {
        const int low = 2 * pair - (pair & (half - 1)), high = low ^ mask;
        if (low >= count)
            break;
        if (high >= count)
            continue;
        const uint64_t a = keys[low], b = keys[high];
        if (b < a) {
            keys[low] = b;
            keys[high] = a;
        }
    }
    __syncthreads();
}

// ROOM is the keys that a block sorts in shared memory; 0 is for columns too long for that.
template <int ROOM>
__global__ __launch_bounds__(THREADS) void sort_column(span x, uint64_t *all_keys) {
    __shared__ uint64_t shared[ROOM ? ROOM : 1];
    const int count = int(x.lines);
    uint64_t *out = all_keys + int64_t(blockIdx.x) * count, *keys = ROOM ? shared : out;
    const float *column = span_at(&x, blockIdx.x / x.columns, 0, blockIdx.x % x.columns);
    for (int view = threadIdx.x; view < count; view += THREADS)
        keys[view] = sort_key(column[view * x.line_stride], view);
    __syncthreads();
    for (int run = 1; run < count; run *= 2) {
        compare_pairs(keys, count, run, 2 * run - 1);
        for (int half = run / 2; half > 0; half /= 2)
            compare_pairs(keys, count, half, half);
    }
    for (int rank = threadIdx.x; rank < count && ROOM; rank += THREADS)
        out[rank] = keys[rank];
}

} // namespace

astra_status cuda_sort_columns(device *self, span x, uint64_t *keys, astra_error *error) {
    const Gpu &gpu = Gpu::of(self);
    USE_GPU(gpu);
    const auto kernel = x.lines <= 2048   ? sort_column<2048>
                        : x.lines <= 6144 ? sort_column<6144>
                                          : sort_column<0>;
    return gpu.launch(kernel, x.slices * x.columns, THREADS, error, x, keys);
}
