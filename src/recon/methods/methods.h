/* The table of methods, and what follows from a row and its options. */
#pragma once

#include "recon/priors/prior.h"

/* In the order of astra_algorithm, each with the names that --algorithm takes. */
// clang-format off
#define FOR_EACH_METHOD(X)                                                                         \
    X(FBP, "fbp/fdk") X(SIRT, "|sirt") X(CGLS, "|cgls") X(SART, "|sart") X(MLEM, "|mlem")          \
    X(TV, "|tv") X(LBFGS, "|lbfgs") X(DISCRETE, "|discrete")
// clang-format on

#define DECLARE(id, names) extern const recon_method id##_METHOD;
FOR_EACH_METHOD(DECLARE)
#undef DECLARE
#define METHOD_NAME(id, names) names
#define METHOD_NAMES FOR_EACH_METHOD(METHOD_NAME)

/* After so many passes, the discrete method keeps the levels that it has fitted. */
enum { LEVEL_FITTING_PASSES = 90 };

/* NULL for what is no astra_algorithm. */
const recon_method *method_of(astra_algorithm algorithm);
/* The prior that these options get; never NULL. */
const prior_info *method_prior(const astra_solver_options *options);
bool method_takes_prior(const recon_method *method, const prior_info *prior);

/* Checks all but the masks, and fills in the defaults for a scan with this many views. */
astra_status solver_options_resolve(astra_solver_options *options, int64_t views, bool is_stack,
                                    astra_error *error);

/* The same for a caller's operator and arrays, which it checks too. */
astra_status solver_resolve_for(const astra_operator *op, const astra_array *sinogram,
                                const astra_array *volume, astra_solver_options *options,
                                astra_error *error);

/* The rest are for options that are resolved. */

/* How many directions the prior takes differences along: 0, 2 or 3. */
int solver_prior_axes(const astra_solver_options *options);
int64_t solver_usual_iterations(const astra_solver_options *options);
/* At most what a solver allocates beside its operator; and what a saved iterate of it takes. */
double solver_bytes(const method_load *load);
double solver_sinogram_bytes(const method_load *load); /* those of them that are in sinograms */
double solver_iterate_bytes(const method_load *load);
/* The time of a pass over the data, in plain iterations. */
double solver_cost(const method_load *load);
