// The GPU's part of the Fourier projector. A group of slices is padded, transformed by cuFFT,
// resampled between the grid and the views' spectra, transformed back, and cropped.
//
// Eight slices share each weight. The cells near the origin, which every view crosses, are
// shared among several blocks. The bound is memory: cuFFT's passes, padding and cropping take
// two thirds of a stack's time.
#include "device/fft.cuh"
#include "fourier/interpolate.cuh"
#include "fourier/spread.cuh"

namespace {
constexpr int LINE_THREADS = 256;

// The grids or the views of a group, before their FFTs or after their inverses. Element `middle` of
// the array lies at 0, and those before it wrap around.
struct Padded {
    float2 *values;
    int width, height, pitch; // the last in complex numbers
    int2 middle;
    const float *correction[2]; // or null

    Padded from_slice(int slice) const {
        Padded rest = *this;
        rest.values += int64_t(slice) * height * pitch;
        return rest;
    }

    __device__ float factor(int axis, int index) const {
        return correction[axis] ? __ldg(correction[axis] + index) : 1;
    }
};

// The element that lies at `index`, which is past the array's end in the padding.
__device__ inline int element_at(int index, int middle, int period) {
    return index + middle < period ? index + middle : index + middle - period;
}

// A block fills a line. A thread writes two elements of a real one at a time.
template <bool IS_REAL>
__global__ void pad(span in, int64_t first, Padded to) {
    const int line = element_at(blockIdx.x % to.height, to.middle.y, to.height);
    const int64_t slice = (first + blockIdx.x / to.height) * (IS_REAL ? 1 : 2);
    const int columns = line < in.lines ? int(in.columns) : 0;
    const float *real = span_at(&in, slice, line, 0), *imaginary = real + in.slice_stride;
    const float line_factor = columns ? to.factor(1, line) : 0;
    const auto value_at = [&](const float *from, int index) {
        const int c = element_at(index, to.middle.x, to.width);
        return c < columns ? __ldg(from + c) * (to.factor(0, c) * line_factor) : 0;
    };
    float2 *out = to.values + int64_t(blockIdx.x) * to.pitch;
#pragma unroll 5
    for (int i = threadIdx.x; i < (IS_REAL ? to.width / 2 : to.width); i += LINE_THREADS)
        out[i] = IS_REAL ? float2{value_at(real, 2 * i), value_at(real, 2 * i + 1)}
                         : float2{value_at(real, i), value_at(imaginary, i)};
}

// A block stores a line. All loads come first: the compiler cannot tell that the stores leave them
// alone.
template <bool IS_REAL>
__global__ void crop(Padded from, int64_t first, span_store store) {
    constexpr int PARTS = IS_REAL ? 1 : 2, AT_ONCE = 4;
    const int lines = int(store.out.lines), line = blockIdx.x % lines, own = blockIdx.x / lines,
              columns = int(store.out.columns),
              place = element_at(line, from.height - from.middle.y, from.height);
    const float *in = reinterpret_cast<const float *>(
        from.values + (int64_t(own) * from.height + place) * from.pitch);
    const float line_factor = from.factor(1, line);
    for (int start = threadIdx.x; start < columns; start += AT_ONCE * LINE_THREADS) {
        float values[AT_ONCE][PARTS];
#pragma unroll
        for (int k = 0; k < AT_ONCE; ++k)
            for (int part = 0, c = start + k * LINE_THREADS; part < PARTS && c < columns; ++part)
                values[k][part] = store_result(
                    &store, (first + own) * PARTS + part, line, c,
                    in[element_at(c, from.width - from.middle.x, from.width) * PARTS + part] *
                        (from.factor(0, c) * line_factor));
#pragma unroll
        for (int k = 0; k < AT_ONCE; ++k)
            for (int part = 0, c = start + k * LINE_THREADS; part < PARTS && c < columns; ++part)
                *span_at(&store.out, (first + own) * PARTS + part, line, c) = values[k][part];
    }
}

struct CudaNufft : nufft {
    const Gpu *gpu;
    const fourier_plan *plan;
    gpu_batches batches;
    GpuBuffer<fourier_view> views;
    GpuBuffer<float4> lines;
    GpuBuffer<float> correction[2];
    GpuBuffer<float2> grid, bins;
    GpuBuffer<char> workspace;
    BatchFft own_grid_fft, views_fft;
    const BatchFft *grid_fft; // the lender's, if there is one
};

// Between its two FFTs, cuFFT has no use for its workspace.
template <int SLICES, bool IS_REAL>
astra_status spread_group(const CudaNufft &self, const Spectra &s, int count, astra_error *error) {
    const double *reach = self.plan->reach;
    const Spreading how = {{s.columns<IS_REAL>(), !IS_REAL},
                           {s.sizes.grid[1], true},
                           self.lines.get(),
                           {int(reach[0]) + WINDOW_TAPS, int(reach[1]) + WINDOW_TAPS},
                           count,
                           reinterpret_cast<float2 *>(self.workspace.get())};
    const int64_t blocks = how.dense_blocks() * DENSE_SHARES + int64_t(how.x.count) * how.y.count;
    TRY(self.gpu->launch(spread<SLICES, IS_REAL>, ceil_div(count, SLICES) * blocks,
                         SPREADING_WARPS * WARP, error, s, how));
    return self.gpu->launch(add_shares, how.dense_blocks() * count, BLOCK_SIDE * BLOCK_SIDE, error,
                            s, how, s.columns<IS_REAL>());
}

// SLICES share each weight, which complex slices cannot, as their samples differ.
template <int SLICES, bool IS_REAL>
astra_status project_group(const CudaNufft &self, bool forward, span in, int64_t first, int count,
                           int first_frequency, const span_store &store, astra_error *error) {
    const Gpu &gpu = *self.gpu;
    const fourier_plan &plan = *self.plan;
    const fourier_sizes &sizes = plan.sizes;
    const astra_shape volume = plan.terms.volume;
    const Spectra s = {sizes,
                       plan.window,
                       self.views.get(),
                       int(plan.terms.sinogram.lines),
                       self.grid.get(),
                       self.bins.get(),
                       first_frequency + int(first)};
    const Padded voxels = {s.grid,
                           sizes.grid[0],
                           sizes.grid[1],
                           s.columns<IS_REAL>(),
                           {int(volume.columns / 2), int(volume.lines / 2)},
                           {self.correction[0].get(), self.correction[1].get()}},
                 rays = {s.bins, sizes.period, s.view_count, int(sizes.bins)},
                 &from = forward ? voxels : rays, &to = forward ? rays : voxels;
    const int step = self.batches.transformed;
    for (int done = 0; done < count; done += step) {
        const Padded part = from.from_slice(done);
        TRY(gpu.launch(pad<IS_REAL>, min64(step, count - done) * from.height, LINE_THREADS, error,
                       in, first + done, part));
        TRY((forward ? *self.grid_fft : self.views_fft).run(part.values, CUFFT_FORWARD, error));
    }
    TRY(forward ? gpu.launch(interpolate<SLICES, IS_REAL>,
                             ceil_div(count, SLICES) * interpolating_blocks(s),
                             INTERPOLATING_WARPS * WARP, error, s)
                : (spread_group<SLICES, IS_REAL>(self, s, count, error)));
    for (int done = 0; done < count; done += step) {
        const Padded part = to.from_slice(done);
        TRY((forward ? self.views_fft : *self.grid_fft).run(part.values, CUFFT_INVERSE, error));
        TRY(gpu.launch(crop<IS_REAL>, min64(step, count - done) * store.out.lines, LINE_THREADS,
                       error, part, first + done, store));
    }
    return ASTRA_OK;
}

astra_status project(nufft *base, bool forward, span in, int first_frequency,
                     const span_store *store, const astra_progress *, astra_error *error) {
    const CudaNufft &self = *static_cast<CudaNufft *>(base);
    USE_GPU(*self.gpu);
    const bool is_real = self.plan->terms.is_stack;
    const auto run = !is_real ? project_group<1, false>
                     : self.batches.group == FOURIER_GPU_GROUP
                         ? project_group<FOURIER_GPU_GROUP, true>
                         : project_group<1, true>;
    const int64_t slices = is_real ? in.slices : in.slices / 2;
    for (int64_t first = 0; first < slices; first += self.batches.group)
        TRY(run(self, forward, in, first, int(min64(self.batches.group, slices - first)),
                first_frequency, *store, error));
    return ASTRA_OK;
}

void destroy(nufft *base) {
    CudaNufft *self = static_cast<CudaNufft *>(base);
    const GpuScope scope = self->gpu->make_current();
    delete self;
}

astra_status upload_tables(CudaNufft &self, astra_error *error) {
    const Gpu &gpu = *self.gpu;
    const fourier_plan &plan = *self.plan;
    const int64_t views = plan.terms.sinogram.lines;
    OWNED(free) float4 *lines = nullptr;
    ALLOCATE(lines, views, error);
    for (int64_t view = 0; view < views; ++view)
        lines[view] = line_of(plan.views[view]);
    TRY(self.lines.upload(lines, views, gpu, error));
    TRY(self.views.upload(plan.views, views, gpu, error));
    TRY(self.correction[0].upload(plan.correction[0], plan.terms.volume.columns, gpu, error));
    return self.correction[1].upload(plan.correction[1], plan.terms.volume.lines, gpu, error);
}

astra_status prepare(CudaNufft &self, const CudaNufft *lender, astra_error *error) {
    const Gpu &gpu = *self.gpu;
    const fourier_plan &plan = *self.plan;
    const fourier_sizes &sizes = plan.sizes;
    const int64_t views = plan.terms.sinogram.lines;
    const auto kind = [&](FftOf going_back) {
        return !plan.terms.is_stack   ? FftOf::complexes
               : plan.use == USE_BACK ? going_back
                                      : FftOf::reals;
    };
    if (lender) {
        self.grid.borrow(lender->grid);
        self.bins.borrow(lender->bins);
        self.workspace.borrow(lender->workspace);
    } else {
        TRY(self.own_grid_fft.plan(kind(FftOf::reals_inverse), sizes.grid[1], sizes.grid[0],
                                   self.batches.transformed, gpu.stream, error));
    }
    self.grid_fft = lender ? lender->grid_fft : &self.own_grid_fft;
    TRY(self.views_fft.plan(kind(FftOf::reals_forward), 1, sizes.period,
                            int(self.batches.transformed * views), gpu.stream, error));
    TRY(upload_tables(self, error));
    TRY(self.grid.reserve(self.batches.group * sizes.grid_cells, gpu, error));
    TRY(self.bins.reserve(self.batches.group * views * sizes.bins, gpu, error));
    TRY(self.workspace.reserve(
        max64(max64(self.own_grid_fft.workspace_bytes(), self.views_fft.workspace_bytes()),
              self.batches.group * SHARE_BYTES_A_SLICE),
        gpu, error));
    if (!lender)
        TRY(self.own_grid_fft.work_in(self.workspace.get(), error));
    return self.views_fft.work_in(self.workspace.get(), error);
}

} // namespace

astra_status cuda_create_nufft(device *base, const fourier_plan *plan,
                               const astra_operator_options *options, const nufft *lender,
                               nufft **made, astra_error *error) {
    const Gpu &gpu = Gpu::of(base);
    USE_GPU(gpu);
    TRY(create_object<CudaNufft>(made, error));
    CudaNufft &self = *static_cast<CudaNufft *>(*made);
    self.project = project;
    self.destroy = destroy;
    self.gpu = &gpu;
    self.plan = plan;
    self.batches = fourier_gpu_batches(&plan->terms, options->total_slices);
    return prepare(self, static_cast<const CudaNufft *>(lender), error);
}
