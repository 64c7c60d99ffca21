/* Tests that call the library's own functions. A suite for a table walks over its rows, so a new
 * row is tested with no change here. */
#pragma once

#include "injector.h"
#include "io/files/files.h"
#include "run/startup/startup.h"
#include "support.h"

void add_chain_tests(Suite *suite);
void add_format_tests(Suite *suite);
void add_kernel_tests(Suite *suite);
void add_method_tests(Suite *suite);
void add_option_tests(Suite *suite);
void add_plan_tests(Suite *suite);
void add_prior_tests(Suite *suite);
void add_reader_tests(Suite *suite);

/* add_case, for tests that each run in an empty folder of their own, and must leak nothing. */
TCase *add_case_with_files(Suite *suite, const char *name);

/* The defaults, changed by words such as "algorithm=sirt bin=2". */
astra_settings settings_with(const char *words);

/* Sets an option to the `index`th of some values that suit its type. False after the last. */
bool set_example(const astra_option *option, int index, astra_settings *settings);

/* Collects warnings in `warnings`, which starts each test empty. */
extern const astra_observer LISTENER;
extern char warnings[4096];

/* `counts` is [view][row][column] over half a turn. Without a `flat` level it has no flats. */
#define LENS_FILE "lens.txt"
void write_exchange(const char *path, astra_shape shape, const uint16_t *counts, uint16_t flat);

/* A parallel beam, a fan, a cone and laminography: one for each plan_family. */
enum { FAMILIES = FAMILY_GENERAL + 1 };
astra_orbit orbit_of_family(plan_family family, int64_t rows, int64_t columns, int64_t views);

/* What the planner adds for an operator's tables and for the threads' sums. */
double overhead_of(const astra_geometry *geometry);

/* ole.c. A storage's children follow those of the storages before it, after the root. */
typedef struct ole_member {
    const char *name;
    const void *data;
    int bytes, children;
} ole_member;
void write_ole(const char *path, const ole_member *members, int count);
