// Two ways to interpolate within a plane of a staged input, with zeros outside it.
#pragma once

#include "3d/coupled.cuh"
#include "device/texture.cuh"

// A position as a whole number and a small float, which keeps its precision at any size.
struct Place {
    int whole;
    float rest;
};

struct PlainReader {
    padded in;

    __device__ float between(int plane, int line, float across, int element, float along) const {
        const float *low = padded_line(&in, plane, int(clamp_taps<2>(line + 2, in.lines)) - 2) - 2 +
                           clamp_taps<2>(element + 2, in.elements),
                    *high = low + in.line_stride;
        const float a = fmaf(along, __ldg(low + 1) - __ldg(low), __ldg(low)),
                    b = fmaf(along, __ldg(high + 1) - __ldg(high), __ldg(high));
        return fmaf(across, b - a, a);
    }

    __device__ float at(int plane, Place line, Place element) const {
        const Floor l(line.rest), e(element.rest);
        return between(plane, line.whole + l.biased - FLOOR_BIAS, l.fraction,
                       element.whole + e.biased - FLOOR_BIAS, e.fraction);
    }

    __device__ float along(ray_path path, int_range planes) const {
        const fixed line_step = fixed_of(path.line.per_plane),
                    element_step = fixed_of(path.element.per_plane);
        fixed line = fixed_of(track_at(path.line, planes.first)),
              element = fixed_of(track_at(path.element, planes.first));
        float sum = 0;
#pragma unroll 4
        for (int plane = planes.first; plane < planes.end;
             ++plane, line += line_step, element += element_step)
            sum += between(plane, fixed_floor(line), fraction_of(line), fixed_floor(element),
                           fraction_of(element));
        return sum;
    }
};

// The most layers that any GPU's layered textures have.
constexpr int PAGE_LAYERS = 2048;

struct TextureReader {
    padded in; // for its sizes
    const cudaTextureObject_t *pages;

    __device__ float at(int plane, Place line, Place element) const {
        return tex2DLayered<float>(pages[plane / PAGE_LAYERS], element.whole + 0.5f + element.rest,
                                   line.whole + 0.5f + line.rest, plane % PAGE_LAYERS);
    }

    __device__ float along(ray_path path, int_range planes) const {
        const float line = track_at(path.line, planes.first) + 0.5, line_step = path.line.per_plane,
                    element = track_at(path.element, planes.first) + 0.5,
                    element_step = path.element.per_plane;
        float sum = 0, steps = 0;
        // Every thread goes through every page, so that a warp's handle is always one and the same.
        for (int top = 0; top < in.planes; top += PAGE_LAYERS) {
            const cudaTextureObject_t page = pages[top / PAGE_LAYERS];
            const int end = min(planes.end - top, PAGE_LAYERS);
#pragma unroll 8
            for (int layer = max(planes.first - top, 0); layer < end; ++layer, ++steps)
                sum += tex2DLayered<float>(page, fmaf(steps, element_step, element),
                                           fmaf(steps, line_step, line), layer);
        }
        return sum;
    }
};

// A staged input, copied into layered textures.
class Layers {
public:
    astra_status create(const Gpu &gpu, astra_shape shape, astra_error *error) {
        const auto allocate = [&](int64_t page, GpuTexture &texture) {
            return texture.allocate(
                gpu, projector_texture(ASTRA_TEXTURE_LAYERED, page_shape(shape, page)), error);
        };
        return pages.create(gpu, ceil_div(shape.slices, PAGE_LAYERS), allocate, error);
    }

    astra_status fill(const Gpu &gpu, const padded &in, TextureReader &reader,
                      astra_error *error) const {
        reader = {in, pages.handles()};
        for (int page = 0; page * PAGE_LAYERS < in.planes; ++page)
            TRY(pages[page].fill({padded_line(&in, page * PAGE_LAYERS, 0),
                                  page_shape({in.planes, in.lines, in.elements}, page),
                                  ASTRA_VALUE_FLOAT32, 1, in.line_stride * int64_t(sizeof(float)),
                                  in.plane_stride * int64_t(sizeof(float))},
                                 gpu.stream, error));
        return ASTRA_OK;
    }

private:
    static astra_shape page_shape(astra_shape all, int64_t page) {
        return {min64(PAGE_LAYERS, all.slices - page * PAGE_LAYERS), all.lines, all.columns};
    }

    TexturePages pages;
};
