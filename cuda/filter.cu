// FBP's filter. The response is real and even, so one complex transform filters two views of a
// slice: one as its real part, one as its imaginary part. A block serves one such pair, and pairs
// go in batches that stay in the L2 cache from their padding to their cropping.
#include "backend/padding.h"
#include "device/fft.cuh"

namespace {
constexpr int64_t BATCH_BYTES = 24 << 20;

// A thread takes about a dozen values, which spreads the cost of finding its pair of views.
int threads_for(int length) {
    return int(min64(round_up(ceil_div(length, 12), WARP), 512));
}

// The last view of an odd count is its own partner.
struct ViewPair {
    int64_t slice, view, partner;

    __device__ ViewPair(int64_t pair, int64_t views)
        : slice(pair / ceil_div(views, 2)), view(pair % ceil_div(views, 2) * 2),
          partner(min64(view + 1, views - 1)) {}
};

__global__ void pad(span in, line_weights weights, int64_t first_pair, float2 *lines, int length) {
    const ViewPair pair(first_pair + blockIdx.x, in.lines);
    const weighted_line real = weighted_line_of(&in, &weights, pair.slice, pair.view),
                        imaginary = weighted_line_of(&in, &weights, pair.slice, pair.partner);
    float2 *line = lines + int64_t(blockIdx.x) * length;
    // All loads come first: the compiler cannot tell that the stores leave them alone.
    constexpr int AT_ONCE = 4;
    for (int first = threadIdx.x; first < length; first += AT_ONCE * blockDim.x) {
        float2 values[AT_ONCE];
#pragma unroll
        for (int k = 0; k < AT_ONCE; ++k)
            if (const int i = first + k * blockDim.x; i < length)
                values[k] = {padded_value(&real, length, i), padded_value(&imaginary, length, i)};
#pragma unroll
        for (int k = 0; k < AT_ONCE; ++k)
            if (const int i = first + k * blockDim.x; i < length)
                line[i] = values[k];
    }
}

__global__ void multiply(float2 *lines, int length, const float *__restrict__ response) {
    float2 *line = lines + int64_t(blockIdx.x) * length;
#pragma unroll 4
    for (int i = threadIdx.x; i < length; i += blockDim.x)
        line[i] = {line[i].x * response[i], line[i].y * response[i]};
}

__global__ void crop(const float2 *__restrict__ lines, int length, int64_t first_pair,
                     int64_t first_column, span out) {
    const ViewPair pair(first_pair + blockIdx.x, out.lines);
    const float2 *line = lines + int64_t(blockIdx.x) * length;
#pragma unroll 4
    for (int c = threadIdx.x; c < out.columns; c += blockDim.x) {
        const float2 value = line[padded_index(c + first_column, length)];
        *span_at(&out, pair.slice, pair.partner, c) = value.y;
        *span_at(&out, pair.slice, pair.view, c) = value.x;
    }
}

struct CudaFilter : row_filter {
    const Gpu *gpu;
    int length, batch;
    int64_t first_column;
    GpuBuffer<float> response, weight_values;
    GpuBuffer<cone_slant> slants;
    line_weights weights; // over the two above
    GpuBuffer<float2> lines;
    BatchFft fft;
};

astra_status filter_load(row_filter *base, const filter_plan *plan, astra_error *error) {
    CudaFilter &self = *static_cast<CudaFilter *>(base);
    const Gpu &gpu = *self.gpu;
    USE_GPU(gpu);
    const line_weights &weights = plan->weights;
    TRY(self.response.upload(plan->response, self.length, gpu, error));
    TRY(self.weight_values.upload(weights.values, plan->views * weights.columns, gpu, error));
    if (weights.slants)
        TRY(self.slants.upload(weights.slants, plan->views, gpu, error));
    self.weights = {self.weight_values.get(), weights.columns,
                    weights.slants ? self.slants.get() : nullptr};
    self.first_column = plan->first_column;
    return ASTRA_OK;
}

astra_status filter_apply(row_filter *base, span in, span out, const astra_progress *,
                          astra_error *error) {
    const CudaFilter &self = *static_cast<CudaFilter *>(base);
    const Gpu &gpu = *self.gpu;
    USE_GPU(gpu);
    float2 *lines = self.lines.get();
    const int threads = threads_for(self.length);
    const int64_t pairs = in.slices * ceil_div(in.lines, 2);
    for (int64_t first = 0; first < pairs; first += self.batch) {
        const int64_t count = min64(self.batch, pairs - first);
        TRY(gpu.launch(pad, count, threads, error, in, self.weights, first, lines, self.length));
        TRY(self.fft.run(lines, CUFFT_FORWARD, error));
        TRY(gpu.launch(multiply, count, threads, error, lines, self.length, self.response.get()));
        TRY(self.fft.run(lines, CUFFT_INVERSE, error));
        TRY(gpu.launch(crop, count, threads, error, lines, self.length, first, self.first_column,
                       out));
    }
    return ASTRA_OK;
}

void filter_destroy(row_filter *base) {
    CudaFilter *self = static_cast<CudaFilter *>(base);
    const GpuScope scope = self->gpu->make_current();
    delete self;
}

} // namespace

astra_status cuda_create_filter(device *base, int64_t length, row_filter **made,
                                astra_error *error) {
    const Gpu &gpu = Gpu::of(base);
    USE_GPU(gpu);
    TRY(create_object<CudaFilter>(made, error));
    CudaFilter &self = *static_cast<CudaFilter *>(*made);
    self.load = filter_load;
    self.apply = filter_apply;
    self.destroy = filter_destroy;
    self.gpu = &gpu;
    self.length = int(length);
    // The batch does not follow the slab's size, which could change cuFFT's method and so the bits.
    self.batch = int(max64(1, BATCH_BYTES / (length * int64_t(sizeof(float2)))));
    TRY(self.lines.reserve(length * self.batch, gpu, error));
    return self.fft.plan(1, self.length, self.batch, gpu, error);
}
