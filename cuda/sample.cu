// The public textures. A thread gives one output: from one filtered fetch where the hardware
// interpolates, and else from up to 64 plain ones. The bound is the texture units' rate.
#include "device/texture.cuh"

namespace {
constexpr int THREADS = 256;

template <class Four>
__device__ float fetch_as(cudaTextureObject_t handle, astra_texture_kind kind, int channel, float x,
                          float y, float z) {
    const Four texel = kind == ASTRA_TEXTURE_1D   ? tex1D<Four>(handle, x + 0.5f)
                       : kind == ASTRA_TEXTURE_2D ? tex2D<Four>(handle, x + 0.5f, y + 0.5f)
                       : kind == ASTRA_TEXTURE_LAYERED
                           ? tex2DLayered<Four>(handle, x + 0.5f, y + 0.5f, int(z))
                           : tex3D<Four>(handle, x + 0.5f, y + 0.5f, z + 0.5f);
    return float(channel == 0   ? texel.x
                 : channel == 1 ? texel.y
                 : channel == 2 ? texel.z
                                : texel.w);
}

__device__ float sample_filtered(const texture_plan &plan, cudaTextureObject_t handle, int channel,
                                 const double (&at)[3]) {
    const auto near = [&](int axis) {
        return fminf(fmaxf(float(at[axis]), -2), texture_size(&plan.texels, axis) + 1);
    };
    const axis_taps layer = axis_taps_at(&plan, 2, at[2]);
    const bool layered = plan.kind == ASTRA_TEXTURE_LAYERED;
    if (layered && layer.weight[0] == 0)
        return 0;
    const astra_value_type type = plan.texels.type;
    const float largest = type == ASTRA_VALUE_UINT8    ? UINT8_MAX
                          : type == ASTRA_VALUE_UINT16 ? UINT16_MAX
                                                       : 1;
    return largest * fetch_as<float4>(handle, plan.kind, channel, near(0), near(1),
                                      layered ? layer.index[0] : near(2));
}

template <class Four>
__device__ float sample_taps(const texture_plan &plan, cudaTextureObject_t handle, int channel,
                             const double (&at)[3]) {
    const axis_taps x = axis_taps_at(&plan, 0, at[0]), y = axis_taps_at(&plan, 1, at[1]),
                    z = axis_taps_at(&plan, 2, at[2]);
    float sum = 0;
    for (int k = 0; k < z.count; ++k)
        for (int j = 0; j < y.count; ++j)
#pragma unroll
            for (int i = 0; i < 4; ++i)
                if (const float weight = z.weight[k] * y.weight[j] * x.weight[i]; weight != 0)
                    sum += weight * fetch_as<Four>(handle, plan.kind, channel, x.index[i],
                                                   y.index[j], z.index[k]);
    return sum;
}

template <class Four, bool filtered>
__global__ __launch_bounds__(THREADS) void sample(texture_plan plan, cudaTextureObject_t handle,
                                                  sample_request request) {
    const span &out = request.out;
    const int64_t index = int64_t(blockIdx.x) * THREADS + threadIdx.x, column = index % out.columns,
                  line = index / out.columns % out.lines, slice = index / out.columns / out.lines;
    if (slice >= out.slices)
        return;
    double at[3];
#pragma unroll
    for (int axis = 0; axis < 3; ++axis)
        at[axis] = sample_position(&plan, &request, axis, slice, line, column);
    float value = NAN;
    if (!isnan(at[0]) && !isnan(at[1]) && !isnan(at[2]))
        value = filtered ? sample_filtered(plan, handle, request.channel, at)
                         : sample_taps<Four>(plan, handle, request.channel, at);
    *span_at(&out, slice, line, column) = value;
}

__global__ void widen_texels(astra_texels packed, int64_t count, float *out) {
    const int64_t index = int64_t(blockIdx.x) * THREADS + threadIdx.x;
    if (index < count)
        out[index] = texel_value(&packed, 0, 0, index);
}

__global__ void prefilter(float *values, spline_lines lines, astra_addressing addressing) {
    const int64_t index = int64_t(blockIdx.x) * THREADS + threadIdx.x, outer = index / lines.stride;
    if (outer < lines.outers)
        spline_prefilter(values + outer * lines.length * lines.stride + index % lines.stride, lines,
                         1, addressing);
}

struct CudaTexture : device_texture {
    const Gpu *gpu;
    GpuTexture object;
};

astra_status texture_sample(const device_texture *base, const sample_request *request,
                            astra_error *error) {
    const CudaTexture &self = *static_cast<const CudaTexture *>(base);
    USE_GPU(*self.gpu);
    const astra_value_type type = self.plan.texels.type;
    auto kernel = texel_type_is_signed(type) ? sample<int4, false> : sample<uint4, false>;
    if (filters_in_hardware(self.plan))
        kernel = sample<float4, true>;
    else if (texel_type_is_float(type))
        kernel = sample<float4, false>;
    const span &out = request->out;
    return self.gpu->launch(kernel, ceil_div(out.slices * out.lines * out.columns, THREADS),
                            THREADS, error, self.plan, self.object.handle, *request);
}

void texture_destroy(device_texture *base) {
    CudaTexture *self = static_cast<CudaTexture *>(base);
    const GpuScope scope = self->gpu->make_current();
    (void)cudaStreamSynchronize(self->gpu->stream);
    delete self;
}

// Brings texels with any pitches, from the host or the GPU, into `memory`.
astra_status pack(const Gpu &gpu, astra_texels &texels, GpuBuffer<char> &memory,
                  astra_error *error) {
    const astra_texels from = texels;
    TRY(memory.reserve(texels_packed(from, from.type, nullptr).slice_pitch * from.shape.slices, gpu,
                       error));
    texels = texels_packed(from, from.type, memory.get());
    for (int64_t slice = 0; slice < from.shape.slices; ++slice)
        CUDA_TRY(cudaMemcpy2DAsync(memory.get() + slice * texels.slice_pitch, texels.line_pitch,
                                   static_cast<const char *>(from.data) + slice * from.slice_pitch,
                                   from.line_pitch, texels.line_pitch, from.shape.lines,
                                   cudaMemcpyDefault, gpu.stream));
    return ASTRA_OK;
}

// Replaces a plan's packed texels with their spline's coefficients, in `memory`.
astra_status fit_spline(const Gpu &gpu, texture_plan &plan, GpuBuffer<float> &memory,
                        astra_error *error) {
    const astra_shape shape = plan.texels.shape;
    const int64_t count = shape.slices * shape.lines * shape.columns * plan.texels.channels;
    TRY(memory.reserve(count, gpu, error));
    TRY(gpu.launch(widen_texels, ceil_div(count, THREADS), THREADS, error, plan.texels, count,
                   memory.get()));
    plan.texels = texels_packed(plan.texels, ASTRA_VALUE_FLOAT32, memory.get());
    for (int axis = 0; axis < texture_smooth_axes(plan.kind); ++axis) {
        const spline_lines lines = spline_lines_along(&plan.texels, axis);
        TRY(gpu.launch(prefilter, ceil_div(lines.outers * lines.stride, THREADS), THREADS, error,
                       memory.get(), lines, plan.sampler.addressing));
    }
    return ASTRA_OK;
}

} // namespace

astra_status cuda_create_texture(device *base, const texture_plan *plan, bool in_place,
                                 device_texture **made, astra_error *error) {
    const Gpu &gpu = Gpu::of(base);
    USE_GPU(gpu);
    TRY(create_object<CudaTexture>(made, error));
    CudaTexture &self = *static_cast<CudaTexture *>(*made);
    **made = {*plan, texture_sample, texture_destroy};
    self.gpu = &gpu;
    if (in_place)
        return self.object.wrap(gpu, *plan, error);

    GpuBuffer<char> packed;
    GpuBuffer<float> coefficients;
    TRY(pack(gpu, self.plan.texels, packed, error));
    if (plan->sampler.interpolation == ASTRA_INTERPOLATION_CUBIC)
        TRY(fit_spline(gpu, self.plan, coefficients, error));
    TRY(self.object.allocate(gpu, self.plan, error));
    TRY(self.object.fill(self.plan.texels, gpu.stream, error));
    CUDA_TRY(cudaStreamSynchronize(gpu.stream));
    return ASTRA_OK;
}
