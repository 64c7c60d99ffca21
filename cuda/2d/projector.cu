#include "2d/projector.cuh"

astra_status StackProjector::init(Card &on, const stack_plan &of, astra_error *error) {
    card = &on;
    plan = &of;
    forward = run_forward;
    back = run_back;
    destroy = run_destroy;
    USE_CARD(on);

    const int64_t views = of.sinogram.lines;
    TRY(gain.upload(of.gain, views, on.stream, error));
    TRY(back_maps.upload(of.back, views, on.stream, error));
    if (of.forward)
        TRY(forward_maps.upload(of.forward, views, on.stream, error));
    for (int kind = 0; kind < PLANE_KINDS; ++kind)
        passes[kind] = {forward_maps.get() + of.forward_start[kind],
                        of.forward_start[kind + 1] - of.forward_start[kind],
                        int(of.sinogram.columns),
                        1,
                        gain.get(),
                        of.top_gain};
    passes[BACK_PASS] = {back_maps.get(), int(of.volume.lines), int(of.volume.columns),
                         of.tap_pairs,    gain.get(),           of.top_gain};
    return prepare(error);
}

bool StackProjector::has_pass(int index) const {
    return passes[index].rows > 0;
}

astra_shape StackProjector::input_shape(int index) const {
    const astra_shape volume = plan->volume;
    if (index == PLANES_ARE_COLUMNS)
        return {volume.slices, volume.columns, volume.lines};
    return index == BACK_PASS ? plan->sinogram : volume;
}

astra_status StackProjector::run_forward(projector *base, span volume, const span_store *store,
                                         const astra_progress *, astra_error *error) {
    StackProjector &self = *static_cast<StackProjector *>(base);
    USE_CARD(*self.card);
    TRY(self.measure(volume, error));
    if (self.has_pass(PLANES_ARE_ROWS))
        TRY(self.gather(PLANES_ARE_ROWS, volume, *store, error));
    if (self.has_pass(PLANES_ARE_COLUMNS))
        TRY(self.gather(PLANES_ARE_COLUMNS, span_transposed(volume), *store, error));
    return ASTRA_OK;
}

astra_status StackProjector::run_back(projector *base, span sinogram, const span_store *store,
                                      const astra_progress *, astra_error *error) {
    StackProjector &self = *static_cast<StackProjector *>(base);
    USE_CARD(*self.card);
    TRY(self.measure(sinogram, error));
    return self.gather(BACK_PASS, sinogram, *store, error);
}

void StackProjector::run_destroy(projector *base) {
    StackProjector *self = static_cast<StackProjector *>(base);
    const CardScope scope = self->card->make_current();
    delete self;
}

namespace {

// The tensor kernel always does the work of 64 slices, which pays from about here.
constexpr int64_t FEWEST_TENSOR_SLICES = 8;
// A texture's coordinates are floats. Farther out, their rounding outweighs that of its weights.
constexpr double FARTHEST_TEXTURE_POSITION = 32768;

// Why a kernel declines a problem, or null if it accepts.
const char *objection(astra_kernel kernel, const Card &card, const stack_plan &plan) {
    switch (kernel) {
    case ASTRA_KERNEL_TENSOR:
        return card.code_capability < 80 ? "it needs compute capability 8.0" : nullptr;
    case ASTRA_KERNEL_TEXTURE:
        return plan.farthest > FARTHEST_TEXTURE_POSITION
                   ? "the slices are too wide for float coordinates"
                   : nullptr;
    case ASTRA_KERNEL_FP32:
        return nullptr;
    default:
        return "it runs on the CPU";
    }
}

astra_kernel choose_kernel(const Card &card, const stack_plan &plan,
                           const astra_operator_options &options) {
    if (options.kernel != ASTRA_KERNEL_AUTO)
        return options.kernel;
    if (options.precision == ASTRA_PRECISION_FP32)
        return ASTRA_KERNEL_FP32;
    if (options.total_slices >= FEWEST_TENSOR_SLICES && !objection(ASTRA_KERNEL_TENSOR, card, plan))
        return ASTRA_KERNEL_TENSOR;
    return objection(ASTRA_KERNEL_TEXTURE, card, plan) ? ASTRA_KERNEL_FP32 : ASTRA_KERNEL_TEXTURE;
}

} // namespace

astra_status cuda_create_projector(device *self, const stack_plan *plan,
                                   const astra_operator_options *options, projector **made,
                                   astra_error *error) {
    Card &card = Card::of(self);
    const astra_kernel kernel = choose_kernel(card, *plan, *options);
    if (const char *why = objection(kernel, card, *plan))
        return FAIL(error, ASTRA_UNSUPPORTED, "cannot use the %s kernel on %s: %s",
                    astra_kernel_name(kernel), card.name, why);
    StackProjector *chosen = nullptr;
    if (kernel == ASTRA_KERNEL_TENSOR)
        TRY(new_tensor_projector(&chosen, error));
    else if (kernel == ASTRA_KERNEL_TEXTURE)
        TRY(new_texture_projector(&chosen, error));
    else
        TRY(new_fp32_projector(plan->volume.slices, &chosen, error));
    chosen->kernel = kernel;
    *made = chosen;
    return chosen->init(card, *plan, error);
}
