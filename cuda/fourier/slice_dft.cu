// A DFT across slices, as two matrix products: one with the cosines, and one with the sines. A
// block makes OUTPUTS pairs of slices for COLUMNS of one line, from TERMS pairs at a time.
#include "device/gpu.cuh"

namespace {
// The store from one place on, so that a line's addresses are worked out once.
__device__ inline span_store store_from(span_store store, int slice, int line, int column) {
    const auto moved = [=](const span &s) {
        return s.data ? span_at(&s, slice, line, column) : nullptr;
    };
    store.out.data = span_at(&store.out, slice, line, column);
    store.weight.data = moved(store.weight);
    store.addend.data = moved(store.addend);
    return store;
}

constexpr int OUTPUTS = 32, COLUMNS = 128, TERMS = 8, THREADS = COLUMNS,
              FACTORS_A_THREAD = 2 * TERMS * OUTPUTS / THREADS;

// A warp has all the outputs of its own 32 columns, and a thread some of both. Its columns are
// LANES_ACROSS apart, so that stores coalesce, but lie together in shared memory.
constexpr int OWN_OUTPUTS = 8, OWN_COLUMNS = 4, LANES_ACROSS = WARP / OWN_COLUMNS;

struct __align__(16) Stage {
    float terms[2][TERMS][COLUMNS], factors[2][TERMS][OUTPUTS + 4];
};

// Which of a stage's factors a thread takes. Neighbours take those that are so in the table.
template <bool IS_TRANSPOSED>
struct Factor {
    int part, term, output;

    __device__ explicit Factor(int turn) {
        const int index = turn * THREADS + threadIdx.x;
        part = index / (OUTPUTS * TERMS);
        term = IS_TRANSPOSED ? index / OUTPUTS % TERMS : index % TERMS;
        output = IS_TRANSPOSED ? index % OUTPUTS : index / TERMS % OUTPUTS;
    }
};

// Loads a thread's part of the next stage, while it works on this one.
template <bool IS_TRANSPOSED>
struct Loader {
    const float *next_own, *next_partner, *next_factors[FACTORS_A_THREAD];
    int64_t step;
    int factor_step, terms_left;
    float own[TERMS], partner[TERMS], factors[FACTORS_A_THREAD];

    // `table` is [part][output][term]. Outputs and columns past the last repeat it.
    __device__ Loader(const span &in, const span &table, int line, int column, int first_output)
        : next_own(span_at(&in, 0, line, min(column, int(in.columns) - 1))),
          next_partner(next_own + (IS_TRANSPOSED ? 1 : in.slices - 1) * in.slice_stride),
          step((IS_TRANSPOSED ? 2 : 1) * in.slice_stride),
          factor_step(TERMS * int(table.column_stride)), terms_left(int(table.columns)) {
#pragma unroll
        for (int i = 0; i < FACTORS_A_THREAD; ++i) {
            const Factor<IS_TRANSPOSED> at(i);
            next_factors[i] = span_at(&table, at.part,
                                      min(first_output + at.output, int(table.lines) - 1), at.term);
        }
    }

    __device__ void load() {
#pragma unroll
        for (int t = 0; t < TERMS; ++t) {
            own[t] = t < terms_left ? __ldg(next_own) : 0;
            partner[t] = t < terms_left && next_partner != next_own ? __ldg(next_partner) : 0;
            next_own += step;
            next_partner += IS_TRANSPOSED ? step : -step;
        }
#pragma unroll
        for (int i = 0; i < FACTORS_A_THREAD; ++i) {
            factors[i] = Factor<IS_TRANSPOSED>(i).term < terms_left ? __ldg(next_factors[i]) : 0;
            next_factors[i] += factor_step;
        }
        terms_left -= TERMS;
    }

    __device__ void put(Stage &stage) const {
        const int lane = threadIdx.x % WARP,
                  place =
                      threadIdx.x - lane + lane % LANES_ACROSS * OWN_COLUMNS + lane / LANES_ACROSS;
#pragma unroll
        for (int t = 0; t < TERMS; ++t) {
            stage.terms[0][t][place] = IS_TRANSPOSED ? own[t] : own[t] + partner[t];
            stage.terms[1][t][place] = IS_TRANSPOSED ? partner[t] : own[t] - partner[t];
        }
#pragma unroll
        for (int i = 0; i < FACTORS_A_THREAD; ++i) {
            const Factor<IS_TRANSPOSED> at(i);
            stage.factors[at.part][at.term][at.output] = factors[i];
        }
    }
};

typedef float Sums[2][OWN_OUTPUTS][OWN_COLUMNS];

__device__ void multiply(const Stage &stage, Sums &sums) {
    const int lane = threadIdx.x % WARP, first_output = lane / LANES_ACROSS * OWN_OUTPUTS,
              place = threadIdx.x - lane + lane % LANES_ACROSS * OWN_COLUMNS;
#pragma unroll
    for (int t = 0; t < TERMS; ++t)
#pragma unroll
        for (int part = 0; part < 2; ++part) {
            const float4 *from = reinterpret_cast<const float4 *>(
                             &stage.factors[part][t][first_output]),
                         a = from[0], b = from[1],
                         x = *reinterpret_cast<const float4 *>(&stage.terms[part][t][place]);
            const float factors[] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w},
                        terms[] = {x.x, x.y, x.z, x.w};
#pragma unroll
            for (int o = 0; o < OWN_OUTPUTS; ++o)
#pragma unroll
                for (int c = 0; c < OWN_COLUMNS; ++c)
                    sums[part][o][c] += factors[o] * terms[c];
        }
}

// All of an output's loads come first: the compiler cannot tell that the stores leave them alone.
template <bool IS_TRANSPOSED>
__device__ void store_sums(const span_store &store, const Sums &sums, int outputs, int first_output,
                           int line, int first_column) {
    const int lane = threadIdx.x % WARP,
              first = first_column + threadIdx.x - lane + lane % LANES_ACROSS,
              columns = int(store.out.columns) - first;
#pragma unroll
    for (int o = 0; o < OWN_OUTPUTS; ++o) {
        const int output = first_output + lane / LANES_ACROSS * OWN_OUTPUTS + o,
                  own = IS_TRANSPOSED ? output : 2 * output,
                  slices[2] = {own, IS_TRANSPOSED ? int(store.out.slices) - 1 - output : own + 1};
        if (output >= outputs)
            return;
        const span_store lines[2] = {store_from(store, slices[0], line, first),
                                     store_from(store, slices[1], line, first)};
        float values[2][OWN_COLUMNS];
#pragma unroll
        for (int c = 0; c < OWN_COLUMNS; ++c)
            for (int i = 0; i < 2 && c * LANES_ACROSS < columns; ++i)
                values[i][c] = store_result(&lines[i], 0, 0, c * LANES_ACROSS,
                                            !IS_TRANSPOSED ? sums[i][o][c]
                                            : i == 0       ? sums[0][o][c] + sums[1][o][c]
                                                           : sums[0][o][c] - sums[1][o][c]);
#pragma unroll
        for (int c = 0; c < OWN_COLUMNS; ++c)
            for (int i = 0; i < 2 && c * LANES_ACROSS < columns; ++i)
                lines[i].out.data[c * LANES_ACROSS] = values[i][c];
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
              line = blockIdx.x / bands / stretches;
    Sums sums = {};
    Loader<IS_TRANSPOSED> loader(in, table, line, first_column + threadIdx.x, first_output);
    loader.load();
    for (int first = 0; first < table.columns; first += TERMS) {
        Stage &stage = stages[first / TERMS % 2];
        loader.put(stage);
        __syncthreads();
        loader.load();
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
