#include "projector.cuh"

astra_status CardProjector::init(Card &on, const projection_plan &of, const projector *of_all_views,
                                 astra_error *error) {
    card = &on;
    plan = &of;
    lender = of_all_views;
    forward = run_forward;
    back = run_back;
    round = run_round;
    destroy = run_destroy;
    USE_CARD(on);
    if (of.family != FAMILY_PARALLEL_STACK)
        TRY(views.upload(of.views, of.sinogram.lines, on, error));
    if (of.sheets)
        TRY(sheets.upload(of.sheets, of.sheet_start[UPRIGHT_KINDS], on, error));
    return prepare(error);
}

astra_status CardProjector::run_forward(projector *base, span volume, const span_store *store,
                                        const astra_progress *progress, astra_error *error) {
    CardProjector &self = *static_cast<CardProjector *>(base);
    USE_CARD(*self.card);
    return self.project(volume, *store, progress, error);
}

astra_status CardProjector::run_back(projector *base, span sinogram, const span_store *store,
                                     const astra_progress *progress, astra_error *error) {
    CardProjector &self = *static_cast<CardProjector *>(base);
    USE_CARD(*self.card);
    return self.project_back(sinogram, *store, progress, error);
}

astra_status CardProjector::run_round(projector *base, span volume, astra_error *error) {
    CardProjector &self = *static_cast<CardProjector *>(base);
    USE_CARD(*self.card);
    return self.round_volume(volume, error);
}

void CardProjector::run_destroy(projector *base) {
    CardProjector *self = static_cast<CardProjector *>(base);
    const CardScope scope = self->card->make_current();
    (void)cudaStreamSynchronize(self->card->stream); // queued kernels still read its textures
    delete self;
}

namespace {

// A texture's coordinates are floats. Farther out, their rounding outweighs that of its weights.
constexpr double FARTHEST_TEXTURE_POSITION = 32768;

// Why a kernel declines a problem, or null if it accepts.
const char *objection(astra_kernel kernel, const Card &card, const projection_plan &plan) {
    switch (kernel) {
    case ASTRA_KERNEL_TENSOR:
        if (!plan_is_stack(&plan))
            return "it needs a stack, and this geometry couples its slices";
        return card.code_capability < 80 ? "it needs compute capability 8.0" : nullptr;
    case ASTRA_KERNEL_TEXTURE:
        return plan.farthest > FARTHEST_TEXTURE_POSITION
                   ? "the slices are too wide for float coordinates"
                   : nullptr;
    case ASTRA_KERNEL_FP16:
        return plan.family == FAMILY_UPRIGHT
                   ? nullptr
                   : "it needs coupled slices, upright detector columns and level rows";
    case ASTRA_KERNEL_FP32:
        return nullptr;
    default:
        return "it runs on the CPU";
    }
}

astra_kernel choose_kernel(const Card &card, const projection_plan &plan,
                           const astra_operator_options &options) {
    if (options.kernel != ASTRA_KERNEL_AUTO)
        return options.kernel;
    if (options.precision == ASTRA_PRECISION_FP32)
        return ASTRA_KERNEL_FP32;
    if (plan.family == FAMILY_UPRIGHT)
        return ASTRA_KERNEL_FP16;
    if (options.total_slices >= FEWEST_TENSOR_SLICES && !objection(ASTRA_KERNEL_TENSOR, card, plan))
        return ASTRA_KERNEL_TENSOR;
    // Plain loads beat a texture in a parallel stack on an H100, and so on the cards most like it.
    // A fan's time goes into its weights, which a texture only adds to.
    const bool plain = plan.family == FAMILY_FAN_STACK ||
                       (plan.family == FAMILY_PARALLEL_STACK && card.code_capability >= 80);
    return plain || objection(ASTRA_KERNEL_TEXTURE, card, plan) ? ASTRA_KERNEL_FP32
                                                                : ASTRA_KERNEL_TEXTURE;
}

astra_status new_projector(const projection_plan &plan, astra_kernel kernel, CardProjector **made,
                           astra_error *error) {
    const bool texture = kernel == ASTRA_KERNEL_TEXTURE, tensor = kernel == ASTRA_KERNEL_TENSOR;
    const bool fan = plan.family == FAMILY_FAN_STACK;
    if (tensor)
        return (fan ? new_tensor_fan_projector : new_tensor_projector)(made, error);
    if (plan_is_stack(&plan) && texture)
        return (fan ? new_texture_fan_projector : new_texture_projector)(made, error);
    if (plan_is_stack(&plan))
        return new_fp32_projector(plan.volume.slices, made, error);
    return plan.family == FAMILY_UPRIGHT && !texture ? new_upright_projector(made, error)
                                                     : new_general_projector(made, error);
}

} // namespace

astra_status cuda_create_projector(device *self, const projection_plan *plan,
                                   const astra_operator_options *options, const projector *lender,
                                   projector **made, astra_error *error) {
    Card &card = Card::of(self);
    const astra_kernel kernel = choose_kernel(card, *plan, *options);
    if (const char *why = objection(kernel, card, *plan))
        return FAIL(error, ASTRA_UNSUPPORTED, "cannot use the %s kernel on %s: %s",
                    astra_kernel_name(kernel), card.name, why);
    CardProjector *chosen = nullptr;
    TRY(new_projector(*plan, kernel, &chosen, error));
    chosen->kernel = kernel;
    *made = chosen;
    return chosen->init(card, *plan, lender, error);
}
