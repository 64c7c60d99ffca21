#include "commands/analyze/labelling.h"
#include "core/bytes.h"
#include "problem/side_files.h"

astra_segmentation astra_segmentation_defaults(void) {
    return (astra_segmentation){analysis_defaults(), astra_object_defaults()};
}

#define OPTION(...) OPTION_OF(astra_segmentation, __VA_ARGS__)

const astra_option *astra_segmentation_options(void) {
    static const astra_option OPTIONS[] = {
        OPTION("threshold", NUMBER_OR_WORD, objects.threshold, "otsu|VALUE",
               "Objects are the voxels above it"),
        OPTION("invert", SWITCH, objects.invert, NULL, "They are the others, such as pores"),
        OPTION("smooth", WEIGHT, objects.smooth, "SIGMA|auto",
               "A Gaussian, in voxels; auto is as little as the noise allows"),
        OPTION(
            "min-size", COUNT_OR_AUTO, objects.min_size, "N|auto",
            "Drop objects and fill holes of fewer voxels; auto does so only where there is noise"),
        OPTION("connectivity", CHOICE, objects.connectivity, "full|faces",
               "Whether voxels that meet at an edge or a corner are joined"),
        OPTION("split", SWITCH, objects.split, NULL, "Part objects that touch, at their necks"),
        OPTION("gradient", SWITCH, objects.gradient, NULL,
               "With no threshold, part all of the volume along its edges"),
        OPTION("min-depth", WEIGHT, objects.min_depth, "DEPTH|auto",
               "Merge shallower basins; for --split, by how many voxels a neck must be thinner"),
        OPTION("markers", TEXT, markers, "VOLUME", "Labels to grow from, in place of the minima"),
        OPTION("mask", TEXT, mask, "VOLUME|circle", "Where it is 0, the label is 0"),
        LABELLING_OPTIONS(astra_segmentation),
        {0},
    };
    return OPTIONS;
}

typedef struct segmenter {
    labelling job;
    astra_segmentation settings;
    side_files masking;
    side_volume marking;
    astra_array *mask;
    astra_labels *markers;
} segmenter;

/* It has all the volume's slices or just those that are taken; or if it `may_repeat`, one. */
static astra_status open_side(const analysis_job *s, const char *flag, const char *source,
                              bool may_repeat, side_volume *file) {
    TRY(side_volume_open(flag, source, NULL, file, s->error));
    const astra_shape own = file->stored.shape, whole = s->input.shape;
    REQUIRE(own.lines == whole.lines && own.columns == whole.columns &&
                (own.slices == whole.slices || own.slices == s->shape.slices ||
                 (may_repeat && own.slices == 1)),
            s->error,
            "%s %s is " SHAPE_FORMAT " (z, y, x); it must be " SHAPE_FORMAT " like the volume%s",
            flag, source, SHAPE_VALUES(own), SHAPE_VALUES(whole),
            may_repeat ? ", or one slice of that" : "");
    file->first_slice = own.slices == whole.slices ? 0 : s->settings->slices.first;
    return analysis_check_apart(s, &file->stored, flag);
}

static astra_status load_sides(segmenter *self, astra_shape mask_shape) {
    analysis_job *s = &self->job.analysis;
    const int64_t first = s->settings->slices.first;
    const astra_progress *waiting = PROGRESS_BETWEEN(labelling_progress(&self->job), 0, 0);
    if (self->settings.mask) {
        TRY(array_reserve(s->context, ASTRA_VOLUME, mask_shape, &self->mask, s->error));
        TRY(side_read_volume_mask(&self->masking, &s->staging,
                                  (row_choice){first, mask_shape.slices, 1}, self->mask, waiting,
                                  s->error));
    }
    if (!self->settings.markers)
        return ASTRA_OK;
    TRY(astra_labels_create(s->context, s->shape, &self->markers, s->error));
    return analysis_load(&s->staging, &self->marking.stored, first - self->marking.first_slice,
                         true, &self->markers->bits, waiting, s->error);
}

static void warn_of_idle_flags(const astra_object_options *o, const astra_observer *observer) {
    if (o->min_depth != ASTRA_AUTO && !o->split && !o->gradient)
        WARN(observer, "--min-depth has no effect: it is for --split or --gradient");
    const char *idle = !isnan(o->threshold)        ? "threshold"
                       : o->invert                 ? "invert"
                       : o->min_size != ASTRA_AUTO ? "min-size"
                       : o->connectivity           ? "connectivity"
                                                   : NULL;
    if (o->gradient && idle)
        WARN(observer, "--%s has no effect: --gradient takes no threshold", idle);
}

static void tell_findings(const segmenter *self) {
    const astra_observer *observer = self->job.analysis.observer;
    const astra_object_report *r = &self->job.analysis.found.objects;
    const astra_object_options *given = &self->settings.objects, *o = &r->options;
    if (given->smooth == ASTRA_AUTO)
        NOTE(observer, "the noise is about %.3g, so --smooth is %g", r->noise, o->smooth);
    if (given->min_depth == ASTRA_AUTO && o->min_depth != ASTRA_AUTO)
        NOTE(observer, "--min-depth is %.4g", o->min_depth);
    if (!o->gradient && isnan(given->threshold) && r->share_above > 0 && r->share_above < 1)
        NOTE(observer, "Otsu's threshold is %.6g", o->threshold);
    if (r->dropped || r->filled)
        NOTE(observer,
             "--min-size is %" PRId64 "; objects dropped: %" PRId64 ", holes filled: %" PRId64,
             o->min_size, r->dropped, r->filled);
    if (self->markers && r->count == 0)
        WARN(observer, "no marker lies on a voxel that it could label; check --markers");
    if (o->gradient)
        return;
    const double lesser = fmin(r->share_above, 1 - r->share_above);
    if (r->separation == 0)
        WARN(observer, "all the voxels lie on one side of %.6g; %s", o->threshold,
             isnan(given->threshold) ? "the volume is constant, or masked out"
                                     : "check --threshold");
    else if (isnan(given->threshold) && lesser == 0)
        WARN(observer, "nothing stands out of the noise, so there are no objects; if there should "
                       "be, give --threshold and --smooth");
    else if (isnan(given->threshold) && r->separation < CLEAR_SEPARATION &&
             r->contrast < ENOUGH_DEVIATIONS)
        WARN(observer,
             "the values do not fall into two clear classes, so the objects may be noise; look at "
             "the preview, and try --threshold or --smooth");
    else if (isnan(given->threshold) && lesser < FEW_VOXELS)
        NOTE(observer,
             "it cuts off only %.2g%% of the voxels; if those are outliers, give --threshold",
             100 * lesser);
}

static astra_status segment(segmenter *self, const char *volume, const char *path) {
    astra_segmentation *given = &self->settings;
    analysis_job *s = &self->job.analysis;
    CHECK_ROOM(given, astra_segmentation, s->error);
    TRY(object_options_check(&given->objects, given->markers != NULL, s->error));
    TRY(labelling_open(&self->job, volume, path, given->table, false));
    warn_of_idle_flags(&given->objects, s->observer);
    self->masking.masks_circle = given->mask && strcmp(given->mask, "circle") == 0;
    if (given->mask && !self->masking.masks_circle)
        TRY(open_side(s, "--mask", given->mask, true, &self->masking.volume_mask));
    if (given->markers)
        TRY(open_side(s, "--markers", given->markers, false, &self->marking));
    const astra_shape mask_shape = side_volume_mask_shape(&self->masking, s->shape);
    TRY(labelling_load(&self->job, objects_bytes(s->shape, &given->objects, given->mask != NULL) +
                                       array_bytes(mask_shape) +
                                       (given->markers ? array_bytes(s->shape) : 0)));
    TRY(load_sides(self, mask_shape));
    TRY(astra_find_objects(self->job.volume, self->mask, self->markers, s->output.volume.voxel_size,
                           &given->objects, self->job.labels, &s->found.objects,
                           labelling_progress(&self->job), s->error));
    tell_findings(self);
    given->objects = s->found.objects.options;
    return labelling_save(&self->job);
}

astra_status astra_segment(const char *volume, const char *path, const astra_segmentation *settings,
                           const astra_observer *observer, astra_analysis_report *report,
                           astra_error *error) {
    segmenter self = {
        {{"segment", astra_segmentation_options(), &self.settings.common, observer, error}},
        settings ? *settings : astra_segmentation_defaults()};
    const astra_status status = segment(&self, volume, path);
    astra_array_destroy(self.mask);
    astra_labels_destroy(self.markers);
    side_files_close(&self.masking);
    volume_close(&self.marking.stored);
    return labelling_close(&self.job, status, report);
}
