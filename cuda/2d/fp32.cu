// out[slice][row][column] = sum over lines and taps of hat(position - tap) * in[slice][line][tap],
// with fixed-point positions and plain fp32 multiply-adds. It runs on any card.
//
// A warp takes part of one row of outputs. In a stack, eight threads share an output, with eight of
// 64 slices each, so they read whole cache lines and a weight serves eight sums. For a few slices,
// each thread has outputs of its own. The sums are the same bits either way. The bound is the L1
// cache's bandwidth: eight bytes an update.
#include "2d/staging.cuh"

namespace {

constexpr int ROWS = 8;    // of outputs in a block, one for each warp
constexpr int OUTPUTS = 4; // for each thread
constexpr int64_t FEWEST_STACK_SLICES = 32;

template <int lane_count>
struct Fp32Format : FloatFormat {
    static constexpr int lanes = lane_count, unit_words = lanes;
    static constexpr int zeros_before = 8, zeros_after = 2, unit_alignment = 8;

    static constexpr int sharers = lanes == 1 ? 1 : 8; // threads with the same outputs
    static constexpr int slices_per_thread = lanes / sharers;
    static constexpr int column_step = WARP / sharers, columns_per_warp = OUTPUTS * column_step;

    // A thread's slices come four at a time, one set from each 128 bytes.
    __device__ static int lane_of(int sharer, int i) {
        return 4 * sharer + i % 4 + i / 4 * 32;
    }
};

__device__ void add_tap(float (&sums)[1], const float *in, float weight) {
    sums[0] = fmaf(weight, __ldg(in), sums[0]);
}

__device__ void add_tap(float (&sums)[8], const float *in, float weight) {
#pragma unroll
    for (int set = 0; set < 2; ++set) {
        const float4 four = __ldg(reinterpret_cast<const float4 *>(in + 32 * set));
        const float values[] = {four.x, four.y, four.z, four.w};
#pragma unroll
        for (int i = 0; i < 4; ++i)
            sums[4 * set + i] = fmaf(weight, values[i], sums[4 * set + i]);
    }
}

// The fraction's top 23 bits, made into a float without the slow conversion unit.
__device__ float fraction_of(fixed position) {
    return __uint_as_float(0x3f800000 | uint32_t(position) >> 9) - 1;
}

template <class Format, bool forward, bool wide>
__global__ __launch_bounds__(ROWS *WARP) void gather_fp32(Pass pass, Staged in, BlockGrid grid,
                                                          span_store store) {
    const BlockGrid::Place block = grid.place();
    const int row = block.row * ROWS + threadIdx.x / WARP;
    if (row >= pass.rows)
        return;
    const int sharer = threadIdx.x % Format::sharers;
    const int first_column = block.column * Format::columns_per_warp;
    const int column = first_column + threadIdx.x % WARP / Format::sharers;

    view_map map = pass.maps[forward ? row : 0];
    const LineRange lines =
        forward ? lines_met(map, first_column, first_column + Format::columns_per_warp - 1,
                            in.lines, in.elements)
                : LineRange{0, in.lines};
    const float *values =
        reinterpret_cast<const float *>(in.words) + Format::lane_of(sharer, 0) +
        (in.line_start(block.group, lines.first) + Format::zeros_before) * Format::lanes;
    const int pairs = wide ? pass.tap_pairs : 1;
    float sums[OUTPUTS][Format::slices_per_thread] = {};
    for (int line = lines.first; line < lines.end;
         ++line, values += int64_t(in.units) * Format::lanes) {
        if (!forward)
            map = pass.maps[line];
        const fixed start = view_position(&map, column, forward ? line : row);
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
                *span_at(&store.out, slice, out.line, c) =
                    store_result(&store, slice, out.line, c, out.gain * sums[k][i]);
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

astra_status new_fp32_projector(int64_t slices, StackProjector **made, astra_error *error) {
    return slices >= FEWEST_STACK_SLICES ? create_object<Fp32Projector<Fp32Format<64>>>(made, error)
                                         : create_object<Fp32Projector<Fp32Format<1>>>(made, error);
}
