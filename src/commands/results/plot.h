/* Plots of numbers against their order, as SVG in a page. */
#pragma once

#include "commands/results/markup.h"

/* The values that a plot's frame spans, over so many places. */
typedef struct plot_frame {
    double low, high;
    int64_t count;
} plot_frame;

/* Opens the svg element, which the caller closes. */
void plot_begin(FILE *page, plot_frame frame, const char *along);
number_words plot_x(plot_frame frame, int64_t place);
number_words plot_y(plot_frame frame, double value);

typedef struct plot_curve {
    const double *values; /* NaN leaves a gap */
    int64_t stride;
    const char *name; /* or NULL */
} plot_curve;

/* A whole plot of one curve or two, which spans `least_range` and all their values. */
void plot_curves(FILE *page, const plot_curve *curves, int curve_count, int64_t count,
                 const double least_range[2], const char *along);
