/* The chain of corrections, and what each row of its table says of itself. */
#include "internal.h"

enum { VIEWS = 48, ROWS = 40, COLUMNS = 64, BEAM = 30000 };
#define KNOWN "center=31.5 pixel-size=1um"
#define FOR_PAGANIN " energy=20 propagation-distance=5"
#define CURVED                                                                                     \
    " geometry=cone source-distance=0.1 detector-distance=0 detector-radius=0.1 align=off"

/* Of a ball that lies off the axis. */
static double integral(int64_t view, int64_t row, int64_t column) {
    const double t = (double)column - 31.5 - 5 * cos(M_PI * (double)view / VIEWS),
                 z = (double)row - 19;
    return 0.04 * sqrt(fmax(17 * 17 - t * t - z * z, 0));
}

typedef enum scan_form { CLEAN, FAULTY, SIGNAL, FORMS } scan_form;

static void write_scan(scan_form kind) {
    const astra_shape shape = {VIEWS, ROWS, COLUMNS};
    uint16_t *counts = zeros(count_in(shape), sizeof *counts);
    for (int64_t i = 0; i < count_in(shape); ++i) {
        const voxel_index at = voxel_of(shape, i);
        const double p = integral(at.z, at.y, at.x), fade = 1 - 0.002 * (double)at.z,
                     stripe = at.x == 27 ? 0.95 : 1, zinger = i % 4999 == 700 ? 2 : 1;
        counts[i] = (uint16_t)lround(kind == SIGNAL   ? 500 + 9000 * p
                                     : kind == FAULTY ? BEAM * exp(-p) * fade * stripe * zinger
                                                      : BEAM * exp(-p));
    }
    write_exchange("scan.h5", shape, counts, kind == SIGNAL ? 0 : BEAM);
    FILE *lens = fopen(LENS_FILE, "w");
    ck_assert(lens && fputs("30\n18\n1\n0\n-5e-5\n", lens) >= 0 && fclose(lens) == 0);
}

static job_startup start;
static recon_problem problem;

static void close_scan(void) {
    problem_release(&problem);
    startup_close(&start);
    problem = (recon_problem){0};
    start = (job_startup){0};
}

static astra_status open_chain(const astra_settings *settings, correction_chain *chain) {
    close_scan();
    TRY(startup_open(&start, settings, (startup_terms){"scan.h5"}, NULL, &error));
    TRY(startup_check(&start, NULL, (check_terms){0}, NULL, &error));
    TRY(problem_make(&problem, &start.request, start.calibration, NULL, &error));
    *chain = problem_chain(&problem);
    chain->context = context;
    return ASTRA_OK;
}

/* Tries the scans, and values for the row's flag, until it runs. */
static correction_chain chain_with(const correction *row) {
    const astra_option *option = astra_option_find(astra_settings_options(), row->flag);
    ck_assert_msg(option, "there is no --%s", row->flag);
    for (scan_form kind = FAULTY; kind < FORMS; ++kind) {
        write_scan(kind);
        astra_settings settings =
            settings_with(row == &FLATTEN_CORRECTION ? KNOWN CURVED : KNOWN FOR_PAGANIN);
        correction_chain chain;
        for (int i = -1; i < 0 || set_example(option, i, &settings); ++i)
            if (open_chain(&settings, &chain) == ASTRA_OK && correction_runs(row, &chain))
                return chain;
        close_scan();
    }
    ck_abort_msg("no example of --%s turns its correction on", row->flag);
    return (correction_chain){0};
}

static float *rows_of(correction_chain chain, row_choice rows) {
    astra_array *out = NULL;
    OK(astra_array_create(chain.context, ASTRA_SINOGRAM, chain_shape(&chain, rows.count), &out,
                          &error));
    OK(chain_fill(&chain, rows, out, NULL, &error));
    float *values = values_of(out);
    astra_array_destroy(out);
    chain_release(&chain);
    return values;
}

static float *all_rows_of(correction_chain chain) {
    return rows_of(chain, (row_choice){0, chain.acquisition.rows, 1});
}

static double farthest(const float *a, const float *b, int64_t count) {
    double most = 0;
    for (int64_t i = 0; i < count; ++i) {
        if (!isfinite(a[i] - b[i]))
            return INFINITY;
        most = fmax(most, fabsf(a[i] - b[i]));
    }
    return most;
}

START_TEST(counts_become_line_integrals_and_rows_beyond_the_detector_repeat_its_edge) {
    write_scan(CLEAN);
    const astra_settings settings = settings_with(KNOWN " rows=10:30 flip-columns=true");
    correction_chain chain;
    OK(open_chain(&settings, &chain));
    const astra_shape shape = chain_shape(&chain, 26);
    const float *values = rows_of(chain, (row_choice){-3, 26, 1});
    double most = 0;
    for (int64_t i = 0; i < count_in(shape); ++i) {
        const voxel_index at = voxel_of(shape, i);
        const int64_t row = min64(max64(7 + at.z, 10), 29);
        most = fmax(most, fabs(values[i] - integral(at.y, row, COLUMNS - 1 - at.x)));
    }
    ck_assert_double_le(most, 1e-4);
    close_scan();
}

START_TEST(binning_comes_before_the_hardening_polynomial) {
    write_scan(CLEAN);
    astra_settings settings = settings_with(KNOWN " bin=2");
    correction_chain chain;
    OK(open_chain(&settings, &chain));
    float *binned = all_rows_of(chain);
    const int64_t count = count_in(chain_shape(&chain, ROWS / 2));
    for (int64_t i = 0; i < count; ++i)
        binned[i] += 0.25F * binned[i] * binned[i];
    settings = settings_with(KNOWN " bin=2 beam-hardening=1,0.25");
    OK(open_chain(&settings, &chain));
    ck_assert_double_le(farthest(all_rows_of(chain), binned, count), 1e-6);
    close_scan();
}

START_TEST(its_halo_makes_any_rows_equal_the_whole_detector_s) {
    const correction_chain chain = chain_with(correction_at(_i));
    const int64_t rows = chain.acquisition.rows, each = count_in(chain_shape(&chain, 1));
    const float *whole = all_rows_of(chain);
    const row_choice CHOICES[] = {{0, 1, 1}, {rows / 2, 3, 1}, {rows - 2, 2, 1}, {1, 3, rows / 3}};
    for (int i = 0; i < COUNT_OF(CHOICES); ++i) {
        const float *some = rows_of(chain, CHOICES[i]);
        for (int64_t j = 0; j < CHOICES[i].count; ++j)
            ck_assert_double_le(farthest(some + j * each,
                                         whole + (CHOICES[i].first + j * CHOICES[i].step) * each,
                                         each),
                                chain_filters_rows(&chain) ? 1e-3 : 0);
    }
    close_scan();
}

/* The planner counts this apart from the corrections. */
static double bytes_to_read(correction_chain chain, int64_t rows) {
    peak_reset();
    OK(chain_read_raw(&chain, (row_choice){0, rows, 1}, NULL, &error));
    chain_release(&chain);
    return peak_bytes();
}

START_TEST(it_takes_no_more_memory_than_it_says) {
    enum { HEADERS = 1024 }; /* of the arrays */
    correction_chain chain = chain_with(correction_at(_i));
    const bool on_gpu = target->device == ASTRA_DEVICE_CUDA;
    for (int64_t rows = 1; rows <= chain.acquisition.rows; rows *= 4) {
        const row_choice middle = {(chain.acquisition.rows - rows) / 2, rows, 1};
        const correction_bytes said = chain_bytes(&chain, rows, on_gpu);
        const int64_t stored = chain_reads(&chain, (astra_range){0, 1}, 1, rows).rows_each;
        const double beside = bytes_to_read(chain, stored) + array_bytes(chain_shape(&chain, rows));
        peak_reset();
        rows_of(chain, middle);
        ck_assert_double_le(peak_bytes(), said.device + said.host + beside + HEADERS);
    }
    close_scan();
}

/* The chain's bound is a sum, in which one row's slack could hide another's excess. */
START_TEST(alone_it_takes_no_more_memory_than_it_says) {
    const correction *row = correction_at(_i);
    correction_chain chain = chain_with(row);
    if (!row->source) {
        const row_choice rows = {0, ROWS, 1};
        const astra_shape shape = {ROWS, VIEWS, COLUMNS};
        OWNED(astra_array_destroy) astra_array *x = NULL;
        OK(astra_array_create(context, ASTRA_SINOGRAM, shape, &x, &error));
        OK(astra_array_upload(x, filled(count_in(shape), 1), &error));
        const correction_bytes said =
            row->bytes ? row->bytes(&chain, shape, target->device == ASTRA_DEVICE_CUDA)
                       : (correction_bytes){0};
        peak_reset();
        OK(row->apply(&chain, &(correction_pass){x, rows, x, rows}, &error));
        ck_assert_double_le(peak_bytes(), said.device + said.host + (64 << 10));
    }
    close_scan();
}

START_TEST(if_it_works_by_view_then_a_view_needs_no_other) {
    correction_chain chain = chain_with(correction_at(_i));
    const float *whole = all_rows_of(chain);
    open_scan first;
    OK(scan_derive(&first, chain.scan, &error));
    chain.scan = &first;
    chain.acquisition.views = first.acquisition.views = first.file.stacks[STACK_VIEWS].count = 1;
    const float *alone = all_rows_of(chain);
    const int64_t columns = chain.acquisition.columns;
    for (int64_t row = 0; row < chain.acquisition.rows && correction_at(_i)->works_by_view; ++row)
        ck_assert_double_le(farthest(alone + row * columns, whole + row * VIEWS * columns, columns),
                            1e-5);
    scan_release_derived(&first);
    close_scan();
}

START_TEST(a_gpu_gives_the_cpu_s_values) {
    correction_chain chain = chain_with(correction_at(_i));
    const float *values = all_rows_of(chain);
    move_to_host();
    chain.context = context;
    const int64_t count = count_in(chain_shape(&chain, chain.acquisition.rows));
    ck_assert_double_le(relative_error(values, widened(all_rows_of(chain), count), count), 1e-4);
    close_scan();
}

void add_chain_tests(Suite *suite) {
    int rows = 0;
    while (correction_at(rows))
        ++rows;
    TCase *tests = add_case_with_files(suite, "chain");
    tcase_add_test(tests,
                   counts_become_line_integrals_and_rows_beyond_the_detector_repeat_its_edge);
    tcase_add_test(tests, binning_comes_before_the_hardening_polynomial);
    tests = add_case_with_files(suite, "corrections");
    tcase_add_loop_test(tests, its_halo_makes_any_rows_equal_the_whole_detector_s, 0, rows);
    tcase_add_loop_test(tests, it_takes_no_more_memory_than_it_says, 0, rows);
    tcase_add_loop_test(tests, alone_it_takes_no_more_memory_than_it_says, 0, rows);
    tcase_add_loop_test(tests, if_it_works_by_view_then_a_view_needs_no_other, 0, rows);
    if (target->device == ASTRA_DEVICE_CUDA)
        tcase_add_loop_test(tests, a_gpu_gives_the_cpu_s_values, 0, rows);
}
