#include "device/texture.cuh"

namespace {
// Farther out, the rounding of a float coordinate outweighs that of the hardware's weights.
constexpr int64_t WIDEST_FILTERED = 32768;

cudaChannelFormatDesc format_of(const astra_texels &texels) {
    const int bits = 8 * texel_type_bytes(texels.type), second = texels.channels > 1 ? bits : 0,
              rest = texels.channels > 2 ? bits : 0;
    const cudaChannelFormatKind integer = texel_type_is_signed(texels.type)
                                              ? cudaChannelFormatKindSigned
                                              : cudaChannelFormatKindUnsigned;
    return {bits, second, rest, rest,
            texel_type_is_float(texels.type) ? cudaChannelFormatKindFloat : integer};
}

// The attributes that give a kind of texture's largest size along x, y and z, for the axes it has.
struct Limits {
    cudaDeviceAttr of[3];
};

constexpr Limits ARRAY_LIMITS[] = {
    {{cudaDevAttrMaxTexture1DWidth}},
    {{cudaDevAttrMaxTexture2DWidth, cudaDevAttrMaxTexture2DHeight}},
    {{cudaDevAttrMaxTexture2DLayeredWidth, cudaDevAttrMaxTexture2DLayeredHeight,
      cudaDevAttrMaxTexture2DLayeredLayers}},
    {{cudaDevAttrMaxTexture3DWidth, cudaDevAttrMaxTexture3DHeight, cudaDevAttrMaxTexture3DDepth}},
};
constexpr Limits PITCHED_LIMITS = {
    {cudaDevAttrMaxTexture2DLinearWidth, cudaDevAttrMaxTexture2DLinearHeight}};

astra_status check_size(const Gpu &gpu, const texture_plan &plan, Limits limits,
                        astra_error *error) {
    static const char *const NAMES[] = {"columns", "lines", "slices"};
    for (int axis = 0; axis < texture_axes(plan.kind); ++axis) {
        int most = 0;
        CUDA_TRY(cudaDeviceGetAttribute(&most, limits.of[axis], gpu.index));
        if (texture_size(&plan.texels, axis) > most)
            return FAIL(error, ASTRA_UNSUPPORTED,
                        "a texture of this kind on %s has at most %d %s, not %" PRId64
                        "; split it, or use the CPU",
                        gpu.name, most, NAMES[axis], texture_size(&plan.texels, axis));
    }
    return ASTRA_OK;
}

} // namespace

// Signed integers are left out: as fractions, their two lowest values would be one.
bool filters_in_hardware(const texture_plan &plan) {
    const astra_value_type type = plan.texels.type;
    return plan.sampler.interpolation == ASTRA_INTERPOLATION_LINEAR &&
           plan.sampler.precision == ASTRA_PRECISION_MIXED &&
           (texel_type_is_float(type) || type == ASTRA_VALUE_UINT8 || type == ASTRA_VALUE_UINT16) &&
           max64(plan.texels.shape.columns, plan.texels.shape.lines) <= WIDEST_FILTERED;
}

texture_plan projector_texture(astra_texture_kind kind, astra_shape shape) {
    return {kind,
            {nullptr, shape, ASTRA_VALUE_FLOAT32, 1, 0, 0},
            {ASTRA_INTERPOLATION_LINEAR, ASTRA_ADDRESSING_BORDER, ASTRA_PRECISION_MIXED}};
}

GpuTexture::~GpuTexture() {
    if (handle)
        (void)cudaDestroyTextureObject(handle);
    if (array)
        (void)cudaFreeArray(array);
}

astra_status GpuTexture::bind(const texture_plan &plan, const cudaResourceDesc &memory,
                              astra_error *error) {
    cudaTextureDesc sampling = {};
    for (cudaTextureAddressMode &mode : sampling.addressMode)
        mode = plan.sampler.addressing == ASTRA_ADDRESSING_CLAMP ? cudaAddressModeClamp
                                                                 : cudaAddressModeBorder;
    // The hardware keeps a 1D texture as one line of a 2D one, and reads it at that line's edge.
    if (plan.kind == ASTRA_TEXTURE_1D)
        sampling.addressMode[1] = cudaAddressModeClamp;
    if (filters_in_hardware(plan)) {
        sampling.filterMode = cudaFilterModeLinear;
        sampling.readMode = texel_type_is_float(plan.texels.type) ? cudaReadModeElementType
                                                                  : cudaReadModeNormalizedFloat;
    }
    CUDA_TRY(cudaCreateTextureObject(&handle, &memory, &sampling, nullptr));
    return ASTRA_OK;
}

astra_status GpuTexture::wrap(const Gpu &gpu, const texture_plan &plan, astra_error *error) {
    const astra_texels &texels = plan.texels;
    TRY(check_size(gpu, plan, PITCHED_LIMITS, error));
    int address_unit = 0, pitch_unit = 0, widest_pitch = 0;
    CUDA_TRY(cudaDeviceGetAttribute(&address_unit, cudaDevAttrTextureAlignment, gpu.index));
    CUDA_TRY(cudaDeviceGetAttribute(&pitch_unit, cudaDevAttrTexturePitchAlignment, gpu.index));
    CUDA_TRY(cudaDeviceGetAttribute(&widest_pitch, cudaDevAttrMaxTexture2DLinearPitch, gpu.index));
    REQUIRE(reinterpret_cast<uintptr_t>(texels.data) % address_unit == 0 &&
                texels.line_pitch % pitch_unit == 0 && texels.line_pitch <= widest_pitch,
            error,
            "cannot wrap the texels at %p with a pitch of %" PRId64
            ": %s wants the address aligned to %d "
            "bytes, and the pitch a multiple of %d up to %d; astra_texture_create takes any",
            texels.data, texels.line_pitch, gpu.name, address_unit, pitch_unit, widest_pitch);
    cudaResourceDesc memory = {};
    memory.resType = cudaResourceTypePitch2D;
    memory.res.pitch2D = {const_cast<void *>(texels.data), format_of(texels),
                          size_t(texels.shape.columns), size_t(texels.shape.lines),
                          size_t(texels.line_pitch)};
    return bind(plan, memory, error);
}

astra_status GpuTexture::allocate(const Gpu &gpu, const texture_plan &plan, astra_error *error) {
    TRY(check_size(gpu, plan, ARRAY_LIMITS[plan.kind], error));
    const astra_shape shape = plan.texels.shape;
    const int axes = texture_axes(plan.kind);
    const cudaChannelFormatDesc format = format_of(plan.texels);
    const cudaExtent extent =
        make_cudaExtent(shape.columns, axes > 1 ? shape.lines : 0, axes > 2 ? shape.slices : 0);
    CUDA_TRY(cudaMalloc3DArray(&array, &format, extent,
                               plan.kind == ASTRA_TEXTURE_LAYERED ? cudaArrayLayered : 0));
    cudaResourceDesc memory = {};
    memory.resType = cudaResourceTypeArray;
    memory.res.array.array = array;
    return bind(plan, memory, error);
}

astra_status GpuTexture::fill(const astra_texels &texels, cudaStream_t stream,
                              astra_error *error) const {
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = make_cudaPitchedPtr(const_cast<void *>(texels.data), texels.line_pitch,
                                      texels.shape.columns, texels.slice_pitch / texels.line_pitch);
    copy.dstArray = array;
    copy.extent = make_cudaExtent(texels.shape.columns, texels.shape.lines, texels.shape.slices);
    copy.kind = cudaMemcpyDeviceToDevice;
    CUDA_TRY(cudaMemcpy3DAsync(&copy, stream));
    return ASTRA_OK;
}
