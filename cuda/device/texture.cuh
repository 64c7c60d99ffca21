// A GPU's texture objects, for the public textures and for the projectors.
#pragma once

#include "device/gpu.cuh"

// Whether fetches interpolate. Integers then come as fractions of their largest value. Otherwise a
// fetch gives one texel as it is stored.
bool filters_in_hardware(const texture_plan &plan);

// Linear and border-mode, of single floats.
texture_plan projector_texture(astra_texture_kind kind, astra_shape shape);

// Queued kernels may still read a texture, so its owner waits for them before destroying it.
class GpuTexture {
public:
    GpuTexture() = default;
    GpuTexture(const GpuTexture &) = delete;
    ~GpuTexture();

    // A 2D texture on the plan's own memory.
    astra_status wrap(const Gpu &gpu, const texture_plan &plan, astra_error *error);

    // A texture with memory of its own, which `fill` queues a copy into. The slice pitch of those
    // texels must be a whole number of lines.
    astra_status allocate(const Gpu &gpu, const texture_plan &plan, astra_error *error);
    astra_status fill(const astra_texels &texels, cudaStream_t stream, astra_error *error) const;

    cudaTextureObject_t handle = 0;

private:
    astra_status bind(const texture_plan &plan, const cudaResourceDesc &memory, astra_error *error);

    cudaArray_t array = nullptr;
};

// Data that is too large for one texture, in pages whose handles a kernel looks up.
class TexturePages {
public:
    TexturePages() = default;
    TexturePages(const TexturePages &) = delete;
    ~TexturePages() {
        delete[] pages;
    }

    // `make(index, texture)` wraps or allocates each.
    template <class Make>
    astra_status create(const Gpu &gpu, int64_t count, Make make, astra_error *error) {
        pages = new (std::nothrow) GpuTexture[count];
        if (!pages)
            return FAIL(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
        TRY(on_gpu.reserve(count, gpu, error));
        for (int64_t i = 0; i < count; ++i) {
            TRY(make(i, pages[i]));
            CUDA_TRY(cudaMemcpyAsync(on_gpu.get() + i, &pages[i].handle, sizeof pages[i].handle,
                                     cudaMemcpyHostToDevice, gpu.stream));
        }
        return ASTRA_OK;
    }

    const GpuTexture &operator[](int64_t index) const {
        return pages[index];
    }

    const cudaTextureObject_t *handles() const {
        return on_gpu.get();
    }

private:
    GpuTexture *pages = nullptr;
    GpuBuffer<cudaTextureObject_t> on_gpu;
};
