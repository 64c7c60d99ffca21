#include "3d/upright/strip_rays.cuh"

#include <stdlib.h>

namespace {
constexpr int STAGE_ACROSS = 32, STAGE_SLICES = 8;
// What the kernels declare themselves, and what the GPU keeps for each block.
constexpr int OTHER_SHARED_BYTES = 5 << 10;
constexpr double UPDATES_IN_A_PART = 4e11;

// A thread makes one slice of a strip. A block's threads lie along the input's contiguous axis,
// which may be the planes, and along the slices. Memory bandwidth is the bound.
__global__ __launch_bounds__(STAGE_ACROSS *STAGE_SLICES) void stage_strips(BlockGrid grid, span in,
                                                                           bool along_planes,
                                                                           const float *peak,
                                                                           Strips out) {
    const BlockGrid::Place block = grid.place();
    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP,
              along = block.row * STAGE_ACROSS + warp % 4 * 8 + lane % 8,
              slice = block.group * STAGE_SLICES + warp / 4 * 4 + lane / 8,
              plane = along_planes ? along : block.column,
              strip = along_planes ? block.column : along;
    if (plane >= out.planes || strip >= out.strips || slice >= out.slices)
        return;
    const float scale = strip_scale_for(*peak);
    float values[STRIP_LINES + 1];
#pragma unroll
    for (int i = 0; i <= STRIP_LINES; ++i) {
        const int line = strip * STRIP_LINES + i - 1;
        values[i] = line >= 0 && line < in.lines ? __ldg(span_at(&in, plane, line, slice)) : 0;
    }
    const auto word = [&](int i) {
        return bits_of(__floats2half2_rn(values[i] * scale, values[i + 1] * scale));
    };
    uint4 *to = reinterpret_cast<uint4 *>(out.at(plane, strip, slice));
    to[0] = {word(0), word(1), word(2), word(3)};
    to[1] = {word(4), word(5), word(6), word(7)};
}

Strips strips_of(astra_shape in, float *memory) {
    return {reinterpret_cast<uint32_t *>(memory), int(in.slices), int(in.lines / STRIP_LINES + 1),
            int(in.columns)};
}

} // namespace

// Cuts the sheets into the bundles that take the least time. It leaves `needed` infinite where the
// views lie so far apart that most threads would be idle.
astra_status StripProjector::plan_bundles(double most_bytes, double &needed, astra_error *error) {
    // In the time of a full block's sums: that of copying a word for each of them, and the most
    // that beats blend.cuh.
    constexpr double COPYING = 0.6, MOST_TIME = 2.2;
    const int all = plan->sheet_start[UPRIGHT_KINDS];
    SheetBundle *planned = nullptr;
    ALLOCATE(planned, all, error);
    int count = 0;
    double time = 0;
    for (int kind = 0; kind < UPRIGHT_KINDS; bundle_start[++kind] = count) {
        const int planes = int(shape_in_planes(plan->volume, kind).slices),
                  end = plan->sheet_start[kind + 1];
        for (int first = plan->sheet_start[kind]; first < end && isfinite(time);) {
            double least = INFINITY, its_bytes = 0;
            planned[count] = {first, 1};
            for (int most = MOST_SHEETS; most > 0; --most) {
                const int sheets = min(most, end - first);
                const SheetBundle bundle = {first, sheets, int(round_up(sheets, WARP_SHEETS))};
                if (double(bundle.room) / sheets >= least)
                    continue;
                const double2 extent = bundle_extent(*plan, bundle, planes);
                const double bytes = StripPatch::most_bytes(extent.x, extent.y),
                             each =
                                 (1 + COPYING * bytes / sizeof(uint32_t) / (STRIP_THREADS * RUN)) *
                                 bundle.room / sheets;
                if (bytes <= most_bytes && each < least)
                    planned[count] = bundle, least = each, its_bytes = bytes;
            }
            needed = fmax(needed, its_bytes);
            time += least * planned[count].count;
            first += planned[count++].count;
        }
    }
    if (time > MOST_TIME * all)
        needed = INFINITY;
    const astra_status status =
        isfinite(needed) ? bundles.upload(planned, count, *gpu, error) : ASTRA_OK;
    free(planned);
    return status;
}

astra_status StripProjector::prepare(const Gpu &on, const projection_plan &of, astra_error *error) {
    gpu = &on;
    plan = &of;
    if (!has_bulk_copies(on)) // with copies by each thread, blend.cuh is faster
        return ASTRA_OK;
    // Two blocks share a multiprocessor, unless a patch needs more than half of its memory.
    const int most = on.most_shared_bytes - OTHER_SHARED_BYTES,
              half = on.most_shared_bytes / 2 - OTHER_SHARED_BYTES;
    double needed = 0;
    TRY(plan_bundles(most, needed, error));
    if (needed > most)
        return ASTRA_OK;
    TRY(allow_shared_bytes(project_strips, most, error));
    patch_bytes = needed > half ? most : half;
    return ASTRA_OK;
}

int64_t StripProjector::staging_words() const {
    int64_t most = 0;
    for (int kind = 0; kind < UPRIGHT_KINDS && accepts(); ++kind) {
        const Strips s = strips_of(shape_in_planes(plan->volume, kind), nullptr);
        most = max64(most, size_product(int64_t(s.planes) * s.strips, s.slices * STRIP_LINES));
    }
    return most;
}

astra_status StripProjector::stage(span in, const float *peak, float *staging, Strips &staged,
                                   astra_error *error) const {
    staged = strips_of(span_shape(in), staging);
    const bool along_planes = in.slice_stride < in.line_stride;
    const BlockGrid grid(ceil_div(along_planes ? staged.planes : staged.strips, STAGE_ACROSS),
                         along_planes ? staged.strips : staged.planes);
    return gpu->launch(stage_strips, grid.blocks(ceil_div(staged.slices, STAGE_SLICES)),
                       STAGE_ACROSS * STAGE_SLICES, error, grid, in, along_planes, peak, staged);
}

astra_status StripProjector::run(span volume, const float *peak, float *staging,
                                 const view_rays *views, const sheet *sheets,
                                 const span_store &store, const astra_progress *progress,
                                 astra_error *error) const {
    const span &out = store.out;
    const BlockSize block = {STRIP_THREADS, patch_bytes};
    const double part_count = updates_of(*plan) / UPDATES_IN_A_PART,
                 all = bundle_start[UPRIGHT_KINDS];
    Strips staged;
    for (int kind = 0; kind < UPRIGHT_KINDS; ++kind) {
        const int first = bundle_start[kind], end = bundle_start[kind + 1];
        if (first == end)
            continue;
        TRY(stage(span_in_planes(volume, kind), peak, staging, staged, error));
        // The grid suits the largest bundles. Smaller ones leave its last columns idle.
        const Parts parts = {
            BlockGrid(end - first, ceil_div(out.columns, STRIP_THREADS / MOST_SHEETS)),
            ceil_div(out.slices, RUN), block, part_count * (end - first) / all};
        progress_stage pass;
        TRY(parts.launch(*gpu, project_strips,
                         progress_stage_init(&pass, progress, first / all, end / all), error,
                         staged, peak, patch_bytes, bundles.get() + first, sheets, views,
                         plan->beam, store));
    }
    return ASTRA_OK;
}
