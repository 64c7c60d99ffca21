/* A view from behind is the mirror image, about the axis, of the view from the front. So the axis
 * is where the two ends of a half turn match best.
 *
 * The first and last views are noisy, and a step short of opposite. Better ends come from all the
 * views. At detector frequency w, a sample of radius R has no angular harmonics above R w. A
 * sawtooth with only the higher ones is therefore blind to the sample, but for a jump where a half
 * turn joins its mirror image. Weighting the views by it, from each end, gives two profiles whose
 * difference is that jump.
 *
 * The profiles are slopes, which have no step where a wide sample leaves the detector, and their
 * correlation is taken over the columns that overlap. Where noise keeps it low or its peak broad,
 * the profiles are blurred and tried again. */
#include "calibrate/center/turn.h"

#include <kiss_fft.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

enum { FEWEST_VIEWS = 8, HARMONIC_MARGIN = 2, MOST_HALF_TURNS = 8 };

/* Correlations: enough to stop blurring, and the least that counts. Noise alone reaches 0.4. */
static const double CLEAR_MATCH = 0.8, FAINTEST_MATCH = 0.6;
/* Doubts, in columns: small enough to stop blurring, and the most that is trusted. */
static const double SMALL_DOUBT = 0.5, MOST_DOUBT = 1;
/* The shares of the columns and of the energy that an overlap must have. */
static const double LEAST_OVERLAP = 0.08, LEAST_ENERGY = 0.001;
static const double WIDEST_BLUR = 1.0 / 32; /* of the columns */
static const double BEYOND_CHANCE = 4.5;    /* standard deviations */
static const double SAME_ANGLE = 1e-5;

typedef struct search {
    const turn *scan;
    int steps;  /* even angles over a half turn */
    int slopes; /* in a profile */
    int length; /* of the transform along the detector */
    int frequencies;
    int margin; /* slopes at each end that the blur has mixed with nothing */
    int pairs;  /* of ends: one for each row and half turn */
    kiss_fft_cfg along_detector, along_angle;
    int longest;
    kiss_fft_cpx *in, *out; /* of that length, for each thread */
    kiss_fft_cpx *spectra;  /* [step][frequency], of one half turn */
    kiss_fft_cpx *ends;     /* [pair][first, last][frequency] */
    float *weights;         /* [step][frequency], from either end */
    float *stripes;
    /* Summed over the pairs: by slope, and by the sum of two slopes' places. */
    double *energy_before, *products;
} search;

static kiss_fft_cpx *clear_input(search *s, int thread, int count) {
    return memset(s->in + (int64_t)thread * s->longest, 0, sizeof *s->in * (size_t)count);
}

static void transform_half_turn(search *s, int64_t row, double start) {
    const sorted_view *views = s->scan->views;
    int64_t i = 0;
#pragma omp parallel for schedule(static) firstprivate(i) num_threads(s->scan->means.threads)
    for (int step = 0; step < s->steps; ++step) {
        const double angle = start + M_PI * step / s->steps;
        while (i + 2 < s->scan->shape.lines && views[i + 1].angle < angle)
            ++i;
        const double gap = views[i + 1].angle - views[i].angle;
        const float share = gap > 0 ? (float)fmin(fmax((angle - views[i].angle) / gap, 0), 1) : 0;
        const float *a = turn_line(s->scan, row, i), *b = turn_line(s->scan, row, i + 1);
        kiss_fft_cpx *in = clear_input(s, omp_get_thread_num(), s->length),
                     *out = s->out + (in - s->in);
        for (int c = 0; c < s->slopes; ++c)
            in[c].r = (1 - share) * (a[c + 1] - a[c]) + share * (b[c + 1] - b[c]) -
                      (s->stripes[c + 1] - s->stripes[c]);
        kiss_fft(s->along_detector, in, out);
        memcpy(s->spectra + (int64_t)step * s->frequencies, out,
               sizeof *out * (size_t)s->frequencies);
    }
}

/* The lowest angular harmonic that a sample half as wide again as the detector cannot have. Where
 * the views are too few for that, the top fifth of the harmonics still extrapolates from the last
 * few. */
static int lowest_harmonic(const search *s, int frequency) {
    const double of_sample = 1.5 * M_PI * (double)s->scan->shape.columns * frequency / s->length;
    return (int)fmin(of_sample + HARMONIC_MARGIN, 0.8 * s->steps) + 1;
}

/* The sawtooth of each frequency, scaled to add up to 1. */
static void compute_weights(search *s) {
#pragma omp parallel for num_threads(s->scan->means.threads)
    for (int f = 0; f < s->frequencies; ++f) {
        /* The sawtooth: the sum over k of sin(k angle) / k, at angles half a step from the join. */
        kiss_fft_cpx *in = clear_input(s, omp_get_thread_num(), 2 * s->steps),
                     *out = s->out + (in - s->in);
        for (int k = lowest_harmonic(s, f); k < s->steps; ++k) {
            const float half_step = (float)(M_PI_2 * k / s->steps);
            in[k] = (kiss_fft_cpx){sinf(half_step) / (float)k, cosf(half_step) / (float)k};
        }
        kiss_fft(s->along_angle, in, out);
        float total = 0;
        for (int step = 0; step < s->steps; ++step)
            total += out[step].r;
        for (int step = 0; step < s->steps; ++step)
            s->weights[(int64_t)step * s->frequencies + f] = out[step].r / total;
    }
}

static void weigh_ends(const search *s, kiss_fft_cpx *first, kiss_fft_cpx *last) {
    enum { BAND = 128 };
#pragma omp parallel for num_threads(s->scan->means.threads)
    for (int low = 0; low < s->frequencies; low += BAND)
        for (int64_t step = 0; step < s->steps; ++step) {
            const float *weights = s->weights + step * s->frequencies;
            const kiss_fft_cpx *early = s->spectra + step * s->frequencies,
                               *late = s->spectra + (s->steps - 1 - step) * s->frequencies;
            for (int64_t f = low, end = min64(low + BAND, s->frequencies); f < end; ++f) {
                first[f].r += weights[f] * early[f].r;
                first[f].i += weights[f] * early[f].i;
                last[f].r += weights[f] * late[f].r;
                last[f].i += weights[f] * late[f].i;
            }
        }
}

/* Adds one pair's blurred profiles to the energies and the products. */
static void add_pair(search *s, const kiss_fft_cpx *first, const kiss_fft_cpx *last, double blur) {
    /* One transform gives both profiles: the first as its real part, the last as its imaginary. */
    clear_input(s, 0, s->length);
    for (int f = 0; f < s->frequencies; ++f) {
        const float gain = (float)exp(-pow(2 * M_PI * f / s->length * blur, 2) / 2);
        const kiss_fft_cpx a = first[f], b = last[f];
        s->in[(s->length - f) % s->length] = (kiss_fft_cpx){gain * (a.r - b.i), gain * (a.i + b.r)};
        s->in[f] = (kiss_fft_cpx){gain * (a.r + b.i), gain * (b.r - a.i)};
    }
    kiss_fft(s->along_detector, s->in, s->out);
    memset(s->out, 0, sizeof *s->out * (size_t)s->margin);
    memset(s->out + s->slopes - s->margin, 0,
           sizeof *s->out * (size_t)(s->length - s->slopes + s->margin));
    double energy = 0;
    for (int c = 0; c < s->slopes; ++c) {
        energy += pow(s->out[c].r, 2) + pow(s->out[c].i, 2);
        s->energy_before[c + 1] += energy;
    }
    /* Convolved with itself, its imaginary part is twice the profiles' convolution. */

    kiss_fft(s->along_detector, s->out, s->in);
    for (int f = 0; f < s->length; ++f) {
        const kiss_fft_cpx z = s->in[f];
        s->in[f] = (kiss_fft_cpx){z.r * z.r - z.i * z.i, 2 * z.r * z.i};
    }
    kiss_fft(s->along_detector, s->in, s->out);
    for (int sum = 0; sum < s->length; ++sum)
        s->products[sum] += s->out[(s->length - sum) % s->length].i / (float)s->length;
}

/* How many slopes have their mirror image on the detector, at places that add up to `sum`. */
static int overlap_at(const search *s, int sum) {
    return s->slopes - 2 * s->margin - abs(sum - (s->slopes - 1));
}

/* 1 for a perfect match; 0 where too little overlaps. A mirrored slope changes sign. */
static double correlation_at(const search *s, int sum) {
    const int first = s->margin + (int)max64(sum - (s->slopes - 1), 0),
              overlap = overlap_at(s, sum);
    if (overlap < fmax(LEAST_OVERLAP * s->slopes, 3))
        return 0;
    const double energy = s->energy_before[first + overlap] - s->energy_before[first];
    return energy > LEAST_ENERGY * s->energy_before[s->slopes] ? -s->products[sum] / energy : 0;
}

/* Short overlaps match by chance more easily, so they count for a little less. */
static double score_at(const search *s, int sum) {
    return correlation_at(s, sum) * pow(fmax(overlap_at(s, sum), 0) / s->slopes, 0.1);
}

/* How far away, in columns, another axis matches as well within the noise. A peak against the end
 * of the search may go on rising beyond it, and a short overlap may match by chance. */
static double doubt_of(const search *s, int best, double blur) {
    if (correlation_at(s, best - 1) == 0 || correlation_at(s, best + 1) == 0)
        return s->slopes;
    const double independent = overlap_at(s, best) / (2 * blur) * sqrt(s->pairs);
    if (atanh(fmin(correlation_at(s, best), 1)) * sqrt(independent) < BEYOND_CHANCE)
        return s->slopes;
    const double rival = 1 - (1 - correlation_at(s, best)) * (1 + 4 / sqrt(independent));
    int farthest = 0;
    for (int sum = 0; sum < 2 * s->slopes; ++sum)
        if (correlation_at(s, sum) > rival)
            farthest = (int)max64(farthest, abs(sum - best));
    return farthest / 2.0;
}

typedef struct match {
    double column, correlation, doubt;
} match;

static match best_match(search *s, double blur) {
    s->margin = (int)fmin(3 * blur, s->slopes / 2.0);
    memset(s->energy_before, 0, sizeof(double) * (size_t)(s->slopes + 1));
    memset(s->products, 0, sizeof(double) * (size_t)s->length);
    for (int64_t pair = 0; pair < s->pairs; ++pair)
        add_pair(s, s->ends + 2 * pair * s->frequencies, s->ends + (2 * pair + 1) * s->frequencies,
                 blur);

    int best = 0;
    for (int sum = 1; sum < 2 * s->slopes; ++sum)
        best = score_at(s, sum) > score_at(s, best) ? sum : best;
    if (correlation_at(s, best) < FAINTEST_MATCH)
        return (match){NAN, 0, INFINITY};
    while (correlation_at(s, best + 1) > correlation_at(s, best))
        ++best;
    while (correlation_at(s, best - 1) > correlation_at(s, best))
        --best;
    const double before = correlation_at(s, best - 1), peak = correlation_at(s, best),
                 after = correlation_at(s, best + 1);
    const double curvature = 2 * peak - before - after,
                 summit = curvature > 0 ? (after - before) / (2 * curvature) : 0;
    /* A slope lies half a column after its index. */
    return (match){(best + summit + 1) / 2, peak, doubt_of(s, best, blur)};
}

static astra_status prepare(search *s, int views, int half_turns, astra_error *error) {
    const int columns = (int)s->scan->shape.columns;
    for (s->steps = views; kiss_fft_next_fast_size(s->steps) != s->steps;)
        --s->steps;
    s->slopes = columns - 1;
    s->length = kiss_fft_next_fast_size(2 * columns);
    s->frequencies = s->length / 2;
    s->pairs = half_turns * (int)s->scan->shape.slices;
    s->along_detector = kiss_fft_alloc(s->length, 0, NULL, NULL);
    s->along_angle = kiss_fft_alloc(2 * s->steps, 0, NULL, NULL);
    if (!s->along_detector || !s->along_angle)
        return FAIL(error, ASTRA_OUT_OF_MEMORY, "no memory for the FFTs that find the centre");
    s->longest = (int)max64(s->length, 2 * (int64_t)s->steps);
    ALLOCATE(s->in, (int64_t)s->longest * s->scan->means.threads, error);
    ALLOCATE(s->out, (int64_t)s->longest * s->scan->means.threads, error);
    /* These two are large, so they are first touched by all the threads. */
    s->spectra = host_reserve((int64_t)sizeof *s->spectra * s->frequencies * s->steps, error);
    s->weights = host_reserve((int64_t)sizeof *s->weights * s->frequencies * s->steps, error);
    if (!s->spectra || !s->weights)
        return ASTRA_OUT_OF_MEMORY;
    ALLOCATE(s->ends, (int64_t)s->frequencies * 2 * s->pairs, error);
    ALLOCATE(s->stripes, 2 * (int64_t)columns, error);
    ALLOCATE(s->energy_before, columns, error);
    ALLOCATE(s->products, s->length, error);
    return ASTRA_OK;
}

/* The half turns are spread evenly over the arc. */
static match find_match(search *s, double arc, int half_turns) {
    const double spare = arc - M_PI * (s->steps - 1) / s->steps;
    compute_weights(s);
    kiss_fft_cpx *ends = s->ends;
    for (int64_t row = 0; row < s->scan->shape.slices; ++row) {
        turn_stripes(s->scan, row, s->stripes);
        for (int k = 0; k < half_turns; ++k, ends += 2 * (int64_t)s->frequencies) {
            if (!heartbeat_goes_on(s->scan->means.beat))
                return (match){NAN};
            transform_half_turn(s, row, spare * (k + 0.5) / half_turns);
            weigh_ends(s, ends, ends + s->frequencies);
        }
    }
    /* Finer detail than this moves too far from one view to the next. */
    double blur = fmax(1, 0.5 * s->slopes / s->steps);
    match best = best_match(s, blur);
    while ((best.correlation < CLEAR_MATCH || best.doubt > SMALL_DOUBT) &&
           2 * blur <= WIDEST_BLUR * (s->slopes + 1)) {
        blur *= 2;
        const match blurred = best_match(s, blur);
        best = blurred.doubt <= best.doubt ? blurred : best;
    }
    return best;
}

astra_status center_by_mirror(const turn *scan, astra_center *center, astra_error *error) {
    const double arc = scan->views[scan->shape.lines - 1].angle;
    int views = 0; /* in the first half turn, where exposures at one angle count once */
    for (int64_t i = 0; i < scan->shape.lines && scan->views[i].angle < M_PI - SAME_ANGLE; ++i)
        views += i == 0 || scan->views[i].angle > scan->views[i - 1].angle + SAME_ANGLE;
    if (views < FEWEST_VIEWS || M_PI - arc > 1.5 * M_PI / views + DEGREE)
        return ASTRA_OK;

    const int half_turns = (int)fmax(1, ceil(MOST_HALF_TURNS * (arc / M_PI - 1)));
    search s = {.scan = scan};
    const astra_status status = prepare(&s, views, half_turns, error);
    const match found = status == ASTRA_OK ? find_match(&s, arc, half_turns) : (match){NAN, 0};
    *center = (astra_center){found.column,
                             found.doubt <= MOST_DOUBT ? ASTRA_CENTER_MIRROR : ASTRA_CENTER_VAGUE,
                             center_confidence(found.doubt, fmin(found.correlation, 1))};
    kiss_fft_free(s.along_detector);
    kiss_fft_free(s.along_angle);
    free(s.in);
    free(s.out);
    free(s.spectra);
    free(s.weights);
    free(s.ends);
    free(s.stripes);
    free(s.energy_before);
    free(s.products);
    return status == ASTRA_OK ? heartbeat_check(scan->means.beat, error) : status;
}
