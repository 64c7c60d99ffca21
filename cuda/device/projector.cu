#include "device/projector.cuh"

astra_status GpuProjector::init(Gpu &on, const projection_plan &of, const projector *of_all_views,
                                astra_error *error) {
    gpu = &on;
    plan = &of;
    lender = of_all_views;
    forward = run_forward;
    back = run_back;
    round = run_round;
    destroy = run_destroy;
    USE_GPU(on);
    if (of.family != FAMILY_PARALLEL_STACK)
        TRY(views.upload(of.views, of.sinogram.lines, on, error));
    if (of.sheets)
        TRY(sheets.upload(of.sheets, of.sheet_start[UPRIGHT_KINDS], on, error));
    return prepare(error);
}

astra_status GpuProjector::run_forward(projector *base, span volume, const span_store *store,
                                       const astra_progress *progress, astra_error *error) {
    GpuProjector &self = *static_cast<GpuProjector *>(base);
    USE_GPU(*self.gpu);
    return self.project(volume, *store, progress, error);
}

astra_status GpuProjector::run_back(projector *base, span sinogram, const span_store *store,
                                    const astra_progress *progress, astra_error *error) {
    GpuProjector &self = *static_cast<GpuProjector *>(base);
    USE_GPU(*self.gpu);
    return self.project_back(sinogram, *store, progress, error);
}

astra_status GpuProjector::run_round(projector *base, span volume, astra_error *error) {
    GpuProjector &self = *static_cast<GpuProjector *>(base);
    USE_GPU(*self.gpu);
    return self.round_volume(volume, error);
}

void GpuProjector::run_destroy(projector *base) {
    GpuProjector *self = static_cast<GpuProjector *>(base);
    const GpuScope scope = self->gpu->make_current();
    (void)cudaStreamSynchronize(self->gpu->stream); // queued kernels still read its textures
    delete self;
}
