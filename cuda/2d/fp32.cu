// Parallel and fan stacks with plain fp32 multiply-adds. It runs on any GPU.
#include "2d/fp32_rays.cuh"
#include "2d/fp32_squares.cuh"

namespace {
template <class Format>
class Fp32Projector : public StagingProjector<Format> {
    astra_status gather(int index, span in, const span_store &store, astra_error *error) override {
        TRY(this->stage(index, in, nullptr, error));
        const bool fan = this->plan->family == FAMILY_FAN_STACK;
        if (index != BACK_PASS)
            return launch<RayShape<Format>>(fan ? follow_rays<Format, FanRays>
                                                : follow_rays<Format, ParallelRays>,
                                            index, store, error);
        const auto fan_kernel = this->plan->model == MODEL_JOSEPH
                                    ? gather_squares<Format, FanShadow<true>>
                                    : gather_squares<Format, FanShadow<false>>;
        return launch<SquareShape<Format>>(
            fan ? fan_kernel : gather_squares<Format, ParallelShadow>, index, store, error);
    }

    template <class Shape, class Kernel>
    astra_status launch(Kernel kernel, int index, const span_store &store, astra_error *error) {
        const Pass &pass = this->passes[index];
        const BlockGrid grid(ceil_div(pass.rows, Shape::rows),
                             ceil_div(pass.columns, Shape::columns));
        return this->gpu->launch(kernel, grid.blocks(this->groups_of(store.out.slices)),
                                 FP32_THREADS, error, pass, this->layout(index), grid, store);
    }
};

} // namespace

astra_status new_fp32_projector(int64_t slices, GpuProjector **made, astra_error *error) {
    return slices >= FEWEST_GROUPED_FP32_SLICES
               ? create_object<Fp32Projector<Fp32Format<GROUPED_FP32_LAYOUT>>>(made, error)
               : create_object<Fp32Projector<Fp32Format<THIN_FP32_LAYOUT>>>(made, error);
}
