/* The steps of FOR_EACH_ANALYSIS_STEP, for the devices that run them. */
#ifndef BACKEND_STEPS_ANALYSIS_H
#define BACKEND_STEPS_ANALYSIS_H

#include "backend/steps_filter.h"
#include "backend/steps_object.h"
#include "backend/steps_voronoi.h"
#include "backend/steps_watershed.h"

#endif
