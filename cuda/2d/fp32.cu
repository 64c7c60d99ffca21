// out[slice][row][column] = sum over lines and taps of hat(position - tap) * in[slice][line][tap],
// with fixed-point positions and plain fp32 multiply-adds. It runs on any card.
//
// A warp takes part of one row of outputs. In a stack, eight threads share an output, with eight of
// 64 slices each, so they read whole cache lines and a weight serves eight sums. For a few slices,
// each thread has outputs of its own. The sums are the same bits either way. The bound is the L1
// cache's bandwidth: eight bytes an update.
#include "2d/fp32.cuh"

namespace {

constexpr int ROWS = 8; // of outputs in a block, one for each warp

// On a multiprocessor, for a few slices. With more, too few registers keep the loads in flight.
#if __CUDA_ARCH__ == 750
constexpr int THIN_BLOCKS = 4; // all that it holds
#else
constexpr int THIN_BLOCKS = 6;
#endif

template <class Format, bool forward, bool wide>
__global__ __launch_bounds__(ROWS *WARP, Format::lanes == 1 ? THIN_BLOCKS : 3) void gather_fp32(
    Pass pass, Staged in, BlockGrid grid, span_store store) {
    const BlockGrid::Place block = grid.place();
    const int row = block.row * ROWS + threadIdx.x / WARP;
    if (row >= pass.rows)
        return;
    const int sharer = threadIdx.x % Format::sharers;
    const int first_column = block.column * Format::columns_per_warp;
    const int column = first_column + threadIdx.x % WARP / Format::sharers;

    view_map map = pass.maps[forward ? row : 0];
    const int_range lines =
        forward ? lines_met(map, first_column, first_column + Format::columns_per_warp - 1,
                            in.lines, in.elements)
                : int_range{0, in.lines};
    const float *values =
        reinterpret_cast<const float *>(in.words) + Format::lane_of(sharer, 0) +
        (in.line_start(block.group, lines.first) + Format::zeros_before) * Format::lanes;
    const int pairs = wide ? pass.tap_pairs : 1;
    float sums[OUTPUTS][Format::slices_per_thread] = {};
    fixed start = view_position(&map, column, lines.first - 1);
    for (int line = lines.first; line < lines.end;
         ++line, values += int64_t(in.units) * Format::lanes) {
        if (!forward)
            map = pass.maps[line];
        start = forward ? start + map.per_plane : view_position(&map, column, row);
        for (int shift = 1 - pairs; shift < pairs; shift += 2) {
#pragma unroll
            for (int k = 0; k < OUTPUTS; ++k) {
                const fixed position = start + k * Format::column_step * map.per_column;
                const int tap = min(max(fixed_floor(position) + shift, -2), in.elements);
                const float distance = fraction_of(position) - shift;
                const float *left = values + tap * Format::lanes;
                add_tap(sums[k], left, __saturatef(fmaf(-fabsf(distance), map.sharpness, 1)));
                add_tap(sums[k], left + Format::lanes,
                        __saturatef(fmaf(-fabsf(distance - 1), map.sharpness, 1)));
            }
        }
    }

    const OutputLine out = output_line<forward>(pass, row);
#pragma unroll
    for (int i = 0; i < Format::slices_per_thread; ++i) {
        const int slice = block.group * Format::lanes + Format::lane_of(sharer, i);
#pragma unroll
        for (int k = 0; k < OUTPUTS; ++k) {
            const int c = column + k * Format::column_step;
            if (slice < store.out.slices && c < pass.columns)
                store_put(&store, slice, out.line, c, out.gain * sums[k][i]);
        }
    }
}

template <class Format>
class Fp32Projector : public StagingProjector<Format> {
    astra_status gather(int index, span in, const span_store &store, astra_error *error) override {
        TRY(this->stage(index, in, nullptr, error));
        const Pass &pass = this->passes[index];
        const auto back = pass.tap_pairs > 1 ? gather_fp32<Format, false, true>
                                             : gather_fp32<Format, false, false>;
        const BlockGrid grid(ceil_div(pass.rows, ROWS),
                             ceil_div(pass.columns, Format::columns_per_warp));
        return this->card->launch(index == BACK_PASS ? back : gather_fp32<Format, true, false>,
                                  grid.blocks(this->groups_of(in.slices)), ROWS * WARP, error, pass,
                                  this->layout(index), grid, store);
    }
};

} // namespace

astra_status new_fp32_projector(int64_t slices, CardProjector **made, astra_error *error) {
    return slices >= FEWEST_STACK_SLICES ? create_object<Fp32Projector<Fp32Format<64>>>(made, error)
                                         : create_object<Fp32Projector<Fp32Format<1>>>(made, error);
}
