/* The steps of FOR_EACH_ANALYSIS_STEP. */
#pragma once

#include "analysis/steps/filter_steps.h"
#include "analysis/steps/object_steps.h"
#include "analysis/steps/voronoi_steps.h"
#include "analysis/steps/watershed_steps.h"
