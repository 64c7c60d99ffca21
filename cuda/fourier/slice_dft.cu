// A DFT across slices, as two matrix products: one with the cosines, and one with the sines. A
// block makes OUTPUTS pairs of slices for COLUMNS of one line, from TERMS pairs at a time.
#include "device/gpu.cuh"

namespace {
constexpr int OUTPUTS = 32, COLUMNS = 128, TERMS = 8, THREADS = COLUMNS,
              OWN_OUTPUTS = OUTPUTS * WARP / THREADS, OWN_COLUMNS = COLUMNS / WARP,
              FACTORS_A_THREAD = 2 * TERMS * OUTPUTS / THREADS;

struct __align__(16) Stage {
    float terms[2][TERMS][COLUMNS], factors[2][TERMS][OUTPUTS];
};

// What a thread has loaded for the next stage, while it works on this one.
template <bool IS_TRANSPOSED>
struct Loaded {
    float own[TERMS], partner[TERMS], factors[FACTORS_A_THREAD];

    // `table` is [part][output][term].
    __device__ void load(const span &in, const float *column, const span &table, int first_output,
                         int first_term) {
#pragma unroll
        for (int t = 0; t < TERMS; ++t) {
            const int term = first_term + t, slice = IS_TRANSPOSED ? 2 * term : term,
                      other = IS_TRANSPOSED ? slice + 1 : int(in.slices) - 1 - term;
            const bool is_inside = column && term < table.columns;
            own[t] = is_inside ? __ldg(column + slice * in.slice_stride) : 0;
            partner[t] = is_inside && other != slice ? __ldg(column + other * in.slice_stride) : 0;
        }
#pragma unroll
        for (int i = 0; i < FACTORS_A_THREAD; ++i) {
            const int index = i * THREADS + threadIdx.x, output = first_output + index % OUTPUTS,
                      term = first_term + index / OUTPUTS % TERMS;
            factors[i] = output < table.lines && term < table.columns
                             ? __ldg(span_at(&table, index / OUTPUTS / TERMS, output, term))
                             : 0;
        }
    }

    __device__ void put(Stage &stage) const {
#pragma unroll
        for (int t = 0; t < TERMS; ++t) {
            stage.terms[0][t][threadIdx.x] = IS_TRANSPOSED ? own[t] : own[t] + partner[t];
            stage.terms[1][t][threadIdx.x] = IS_TRANSPOSED ? partner[t] : own[t] - partner[t];
        }
#pragma unroll
        for (int i = 0; i < FACTORS_A_THREAD; ++i)
            (&stage.factors[0][0][0])[i * THREADS + threadIdx.x] = factors[i];
    }
};

typedef float Sums[2][OWN_OUTPUTS][OWN_COLUMNS];

__device__ void multiply(const Stage &stage, Sums &sums) {
    const int first_output = threadIdx.x / WARP * OWN_OUTPUTS, lane = threadIdx.x % WARP;
#pragma unroll
    for (int t = 0; t < TERMS; ++t)
#pragma unroll
        for (int part = 0; part < 2; ++part)
#pragma unroll
            for (int o = 0; o < OWN_OUTPUTS; ++o)
#pragma unroll
                for (int c = 0; c < OWN_COLUMNS; ++c)
                    sums[part][o][c] += stage.factors[part][t][first_output + o] *
                                        stage.terms[part][t][c * WARP + lane];
}

template <bool IS_TRANSPOSED>
__device__ void store_sums(const span_store &store, const Sums &sums, int outputs, int first_output,
                           int line, int first_column) {
#pragma unroll
    for (int o = 0; o < OWN_OUTPUTS; ++o) {
        const int output = first_output + threadIdx.x / WARP * OWN_OUTPUTS + o,
                  own = IS_TRANSPOSED ? output : 2 * output,
                  slices[2] = {own, IS_TRANSPOSED ? int(store.out.slices) - 1 - output : own + 1},
                  first = first_column + threadIdx.x % WARP,
                  end = output < outputs ? int(store.out.columns) : 0;
        float values[2][OWN_COLUMNS];
#pragma unroll
        for (int c = 0; c < OWN_COLUMNS; ++c)
            for (int i = 0; i < 2 && first + c * WARP < end; ++i)
                values[i][c] = store_result(&store, slices[i], line, first + c * WARP,
                                            !IS_TRANSPOSED ? sums[i][o][c]
                                            : i == 0       ? sums[0][o][c] + sums[1][o][c]
                                                           : sums[0][o][c] - sums[1][o][c]);
#pragma unroll
        for (int c = 0; c < OWN_COLUMNS; ++c)
            for (int i = 0; i < 2 && first + c * WARP < end; ++i)
                *span_at(&store.out, slices[i], line, first + c * WARP) = values[i][c];
    }
}

// Neighbouring blocks have the same inputs, and find them in the L2 cache.
template <bool IS_TRANSPOSED>
__global__ void __launch_bounds__(THREADS, 4) transform(span in, span table, span_store store) {
    __shared__ Stage stages[2];
    const int bands = int(ceil_div(table.lines, OUTPUTS)),
              stretches = int(ceil_div(in.columns, COLUMNS)),
              first_output = blockIdx.x % bands * OUTPUTS,
              first_column = blockIdx.x / bands % stretches * COLUMNS,
              line = blockIdx.x / bands / stretches, own_column = first_column + threadIdx.x;
    const float *column = own_column < in.columns ? span_at(&in, 0, line, own_column) : nullptr;
    Sums sums = {};
    Loaded<IS_TRANSPOSED> loaded;
    loaded.load(in, column, table, first_output, 0);
    for (int first = 0; first < table.columns; first += TERMS) {
        Stage &stage = stages[first / TERMS % 2];
        loaded.put(stage);
        __syncthreads();
        loaded.load(in, column, table, first_output, first + TERMS);
        multiply(stage, sums);
    }
    store_sums<IS_TRANSPOSED>(store, sums, int(table.lines), first_output, line, first_column);
}

} // namespace

astra_status cuda_slice_dft(device *self, const slice_dft_request *request, const astra_progress *,
                            astra_error *error) {
    const Gpu &gpu = Gpu::of(self);
    USE_GPU(gpu);
    const span in = request->in,
               table = request->is_transposed ? span_transposed(request->table) : request->table;
    return gpu.launch(request->is_transposed ? transform<true> : transform<false>,
                      in.lines * ceil_div(in.columns, COLUMNS) * ceil_div(table.lines, OUTPUTS),
                      THREADS, error, in, table, request->store);
}
