/* astra_c: tomographic reconstruction on CPUs and CUDA GPUs. docs/geometry.md defines the
 * coordinates, units and axis orders that these headers use, and docs/api.md the rules that all
 * calls keep.
 *
 * A struct that ends in `reserved` may gain fields there, and keeps its size. Leave that room zero,
 * as an initialiser or the struct's _defaults function does. */
#ifndef ASTRA_C_H
#define ASTRA_C_H

#include <astra_c/accuracy.h>
#include <astra_c/align.h>
#include <astra_c/analysis.h>
#include <astra_c/array.h>
#include <astra_c/batch.h>
#include <astra_c/campaign.h>
#include <astra_c/center.h>
#include <astra_c/context.h>
#include <astra_c/fbp.h>
#include <astra_c/geometry.h>
#include <astra_c/labels.h>
#include <astra_c/lbfgs.h>
#include <astra_c/live.h>
#include <astra_c/operator.h>
#include <astra_c/option.h>
#include <astra_c/prep.h>
#include <astra_c/process.h>
#include <astra_c/reconstruct.h>
#include <astra_c/reduce.h>
#include <astra_c/scan.h>
#include <astra_c/segment.h>
#include <astra_c/settings.h>
#include <astra_c/setup.h>
#include <astra_c/simulate.h>
#include <astra_c/solver.h>
#include <astra_c/status.h>
#include <astra_c/sweep.h>
#include <astra_c/team.h>
#include <astra_c/texture.h>

#endif
