// 2D FFTs with cuFFT.
#include "device/fft.cuh"

namespace {
struct CudaTransform : image_transform {
    const Gpu *gpu;
    BatchFft fft;
};

astra_status transform_run(image_transform *base, float *images, bool inverse, astra_error *error) {
    const CudaTransform &self = *static_cast<CudaTransform *>(base);
    USE_GPU(*self.gpu);
    return self.fft.run(reinterpret_cast<float2 *>(images), inverse ? CUFFT_INVERSE : CUFFT_FORWARD,
                        error);
}

void transform_destroy(image_transform *base) {
    CudaTransform *self = static_cast<CudaTransform *>(base);
    const GpuScope scope = self->gpu->make_current();
    delete self;
}

} // namespace

astra_status cuda_create_transform(device *base, astra_shape shape, image_transform **made,
                                   astra_error *error) {
    const Gpu &gpu = Gpu::of(base);
    USE_GPU(gpu);
    TRY(create_object<CudaTransform>(made, error));
    CudaTransform &self = *static_cast<CudaTransform *>(*made);
    self.run = transform_run;
    self.destroy = transform_destroy;
    self.gpu = &gpu;
    return self.fft.plan(int(shape.lines), int(shape.columns), int(shape.slices), gpu, error);
}
