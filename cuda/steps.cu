// The steps of backend/steps.h, with a thread for each place and columns next to each other. All
// but the sorted median are bound by memory.
#include "card.cuh"

namespace {

constexpr int THREADS = 256;

// Division is several times faster in 32 bits, which nearly every step fits.
template <class Step, void (*at)(const Step *, int64_t, int64_t, int64_t)>
__global__ __launch_bounds__(THREADS) void run(const Step step, astra_shape over) {
    const int64_t place = int64_t(blockIdx.x) * THREADS + threadIdx.x;
    const bool is_small = place <= UINT32_MAX;
    const int64_t lines =
        is_small ? uint32_t(place) / uint32_t(over.columns) : place / over.columns;
    const int64_t slice = is_small ? uint32_t(lines) / uint32_t(over.lines) : lines / over.lines;
    if (slice < over.slices)
        at(&step, slice, lines - slice * over.lines, place - lines * over.columns);
}

} // namespace

astra_status cuda_run_step(device *self, step_kind kind, const void *arguments, astra_shape over,
                           astra_error *error) {
    const Card &card = Card::of(self);
    USE_CARD(card);
    const int64_t blocks = ceil_div(over.slices * over.lines * over.columns, THREADS);
#define LAUNCH(name)                                                                               \
    case STEP_##name:                                                                              \
        return card.launch(run<name##_step, name##_at>, blocks, THREADS, error,                    \
                           *static_cast<const name##_step *>(arguments), over);
    switch (kind) { FOR_EACH_STEP(LAUNCH) }
#undef LAUNCH
    return ASTRA_OK;
}
