/* --eigenflats, after Van Nieuwenhove et al., Optics Express 23 (2015) 27975. An eigenflat is a mix
 * of the flats, so any rows of it can be made from theirs. */
#include "prep/stored/eigenflats_steps.h"
#include "prep/stored/flat_field.h"

astra_status read_flat_deviations(const correction_chain *chain, row_choice rows,
                                  float **deviations, astra_error *error) {
    const open_scan *scan = chain->scan;
    const frame_stack *flats = &scan->file.stacks[STACK_FLATS];
    const astra_range kept = scan->acquisition.across.kept;
    const int64_t columns = count_of(kept), sets = scan_flat_sets(scan);
    OWNED(free) float *means = NULL;
    OWNED(free) float *dark = NULL;
    TRY(read_field_means(chain, STACK_FLATS, rows, &means, error));
    TRY(read_field_means(chain, STACK_DARKS, rows, &dark, error));
    ALLOCATE(*deviations, size_product(rows.count * columns, flats->count), error);
    TRY(stack_read(flats, rows, kept, chain->io_threads, *deviations, NULL, error));
#pragma omp parallel for num_threads(chain->io_threads)
    for (int64_t row = 0; row < rows.count; ++row)
        for (int64_t flat = 0, set = -1, end = 0; flat < flats->count; ++flat) {
            if (flat == end) {
                end = scan_set_end(scan, STACK_FLATS, flat);
                ++set;
            }
            const float *mean = means + (row * sets + set) * columns;
            float *line = *deviations + (row * flats->count + flat) * columns;
            for (int64_t c = 0; c < columns; ++c) {
                const float beam = mean[c] - (dark ? dark[row * columns + c] : 0),
                            share = (line[c] - mean[c]) / beam;
                line[c] = beam > 0 && fabsf(share) < 0.9F ? share : 0; /* else dead, or a zinger */
            }
        }
    return ASTRA_OK;
}

static astra_status make_eigenflats(prep_workspace *workspace, const correction_chain *chain,
                                    row_choice rows, astra_array **made) {
    const eigenflat_model *model = &chain->fitted->eigenflats;
    const int64_t columns = workspace->x.columns,
                  flats = chain->scan->file.stacks[STACK_FLATS].count;
    OWNED(free) float *deviations = NULL;
    OWNED(free) float *values = NULL;
    TRY(read_flat_deviations(chain, rows, &deviations, workspace->error));
    ALLOCATE(values, rows.count * model->count * columns, workspace->error);
#pragma omp parallel for num_threads(chain->io_threads)
    for (int64_t line = 0; line < rows.count * model->count; ++line) {
        const int64_t row = line / model->count, k = line % model->count;
        float *to = values + line * columns;
        for (int64_t flat = 0; flat < flats; ++flat)
            for (int64_t c = 0; c < columns; ++c)
                to[c] +=
                    model->mixes[k * flats + flat] * deviations[(row * flats + flat) * columns + c];
    }
    return prep_workspace_array(workspace, shape_of(rows.count, model->count, columns), values,
                                made);
}

static astra_status follow(prep_workspace *workspace, const correction_chain *chain,
                           row_choice rows) {
    const eigenflat_model *model = &chain->fitted->eigenflats;
    const frame_stack *views = &chain->scan->file.stacks[STACK_VIEWS];
    astra_array *eigenflats = NULL, *weights = NULL;
    TRY(make_eigenflats(workspace, chain, rows, &eigenflats));
    ALLOCATE(workspace->values, views->count * model->count, workspace->error);
    for (int64_t view = 0; view < views->count; ++view)
        memcpy(workspace->values + view * model->count,
               model->weights + views->frames[view].time * model->count,
               sizeof(float) * (size_t)model->count);
    TRY(prep_workspace_array(workspace, shape_of(1, views->count, model->count), workspace->values,
                             &weights));
    return RUN_STEP(workspace, follow_beam, span_shape(workspace->x),
                    {workspace->x, eigenflats->span, weights->span});
}

static astra_status apply(correction_chain *chain, const correction_pass *pass,
                          astra_error *error) {
    prep_workspace workspace;
    TRY(prep_workspace_open(&workspace, pass->out, NULL, error));
    return prep_workspace_close(&workspace, follow(&workspace, chain, pass->rows));
}

static bool is_on(const correction_chain *chain) {
    return chain->request->eigenflats && chain->fitted->eigenflats.count > 0;
}

static correction_bytes bytes(const correction_chain *chain, astra_shape in, bool on_gpu) {
    const frame_stack *stacks = chain->scan->file.stacks;
    const int64_t lines = max64(stacks[STACK_FLATS].count, stacks[STACK_DARKS].count) +
                          scan_flat_sets(chain->scan) + 1 + MOST_EIGENFLATS;
    const double weights = array_bytes(shape_of(1, in.lines, MOST_EIGENFLATS));
    return (correction_bytes){array_bytes(shape_of(in.slices, MOST_EIGENFLATS, in.columns)) +
                                  weights,
                              array_bytes(shape_of(in.slices, lines, in.columns)) + weights};
}

static astra_status check(const correction_chain *chain, astra_error *error) {
    enum { FEWEST_FLATS = 4 };
    const open_scan *scan = chain->scan;
    const int64_t flats =
        scan->kind == ASTRA_INPUT_COUNTS ? scan->file.stacks[STACK_FLATS].count : 0;
    REQUIRE(!chain->request->eigenflats || flats >= FEWEST_FLATS, error,
            "--eigenflats needs counts with %d flats or more, and %s has %" PRId64, FEWEST_FLATS,
            scan->file.path, flats);
    return ASTRA_OK;
}

const correction EIGENFLATS_CORRECTION = {"eigenflats", is_on, apply, bytes, .check = check};
