#include "commands/results/plot.h"

#include <math.h>

enum { LEFT = 60, TOP = 10, WIDTH = 820, HEIGHT = 150, MARGIN = 24, BELOW = TOP + HEIGHT + 18 };

static void print_label(FILE *page, int x, int y, const char *anchor, const char *text) {
    put(page, "<text x=\"%d\" y=\"%d\" text-anchor=\"%s\">%s</text>\n", x, y, anchor, text);
}

void plot_begin(FILE *page, plot_frame frame, const char *along) {
    put(page,
        "<svg role=\"img\" viewBox=\"0 0 %d %d\" style=\"max-width: %dpx\">\n"
        "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" opacity=\"0.3\"/>\n",
        LEFT + WIDTH + MARGIN, TOP + HEIGHT + MARGIN, LEFT + WIDTH + MARGIN, LEFT, TOP, WIDTH,
        HEIGHT);
    print_label(page, LEFT - 8, TOP + 4, "end", figure(frame.high, 6).text);
    print_label(page, LEFT - 8, TOP + HEIGHT + 4, "end", figure(frame.low, 6).text);
    print_label(page, LEFT + WIDTH / 2, BELOW, "middle", along);
}

number_words plot_x(plot_frame frame, int64_t place) {
    return figure(LEFT + WIDTH * (double)place / (double)max64(frame.count - 1, 1), 4);
}

number_words plot_y(plot_frame frame, double value) {
    return figure(TOP + HEIGHT * (frame.high - value) / (frame.high - frame.low), 4);
}

static void print_curve(FILE *page, plot_frame frame, const plot_curve *curve, int index) {
    put(page, "<path class=\"curve-%d\" d=\"", index);
    bool goes_on = false;
    for (int64_t i = 0; i < frame.count; ++i) {
        const double value = curve->values[i * curve->stride];
        if (isfinite(value))
            put(page, goes_on ? "L%s %s" : "M%s %sh0", plot_x(frame, i).text,
                plot_y(frame, value).text);
        goes_on = isfinite(value);
    }
    put(page, "\"/>\n");
    if (curve->name)
        put(page, "<text class=\"curve-%d\" x=\"%d\" y=\"%d\">%s</text>\n", index,
            LEFT + 40 + 70 * index, BELOW, curve->name);
}

void plot_curves(FILE *page, const plot_curve *curves, int curve_count, int64_t count,
                 const double least_range[2], const char *along) {
    plot_frame frame = {least_range[0], least_range[1], count};
    for (const plot_curve *curve = curves; curve < curves + curve_count; ++curve)
        for (int64_t i = 0; i < count; ++i) {
            frame.low = fmin(frame.low, floor(2 * curve->values[i * curve->stride]) / 2);
            frame.high = fmax(frame.high, ceil(2 * curve->values[i * curve->stride]) / 2);
        }
    plot_begin(page, frame, along);
    print_label(page, LEFT, BELOW, "middle", "0");
    print_label(page, LEFT + WIDTH, BELOW, "middle", figure((double)(count - 1), 9).text);
    for (int i = 0; i < curve_count; ++i)
        print_curve(page, frame, &curves[i], i);
    put(page, "</svg>\n");
}
