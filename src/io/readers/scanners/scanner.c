#include "io/readers/scanners/scanner.h"

#include "base/text/number.h"

#include <ctype.h>

static bool is_numbered(const char *name, const char *stem, int64_t digits) {
    if (stem && strncmp(name, stem, strlen(stem)) != 0)
        return false;
    const char *number = name + (stem ? strlen(stem) : strcspn(name, "0123456789")),
               *end = number + strspn(number, "0123456789");
    return end > number && (!digits || end - number == digits) && end == strrchr(name, '.');
}

astra_status find_padded_frames(const char *folder, const char *stem, int64_t digits,
                                name_list *frames, astra_error *error) {
    SCOPED(names_release) name_list names = {0};
    if (frames->count == 0 && is_folder(folder))
        TRY(names_in_folder(folder, &names, error));
    for (int i = 0; reader_at(i) && frames->count == 0; ++i)
        for (int64_t k = 0; k < names.count && reader_at(i)->open_frames; ++k)
            if (is_numbered(names.names[k], stem, digits) && reader_at(i)->probe(names.names[k]))
                TRY(names_add(frames, file_in(folder, names.names[k]).text, error));
    names_sort(frames);
    return ASTRA_OK;
}

astra_status find_numbered_frames(const char *folder, const char *stem, name_list *frames,
                                  astra_error *error) {
    return find_padded_frames(folder, stem, 0, frames, error);
}

file_path companion_of(const char *path, const char *ending) {
    const file_path usual = file_like(path, ending);
    file_path other = usual;
    for (char *c = strrchr(other.text, '.'); c && *c; ++c)
        *c = (char)toupper((unsigned char)*c);
    return size_of_file(usual.text) < 0 && size_of_file(other.text) >= 0 ? other : usual;
}

/* The count cannot show that a frame is lost, as a last one that repeats the first makes up for it.
 */
static astra_status check_numbers(const scan_file *scan, name_list *frames, astra_error *error) {
    name_numbers numbers = {0};
    const astra_status status = names_sort_by_number(frames, &numbers, error);
    OWNED(free) double *values = numbers.values;
    TRY(status);
    const int64_t skip = numbers_find_skip(&numbers, frames->count);
    REQUIRE(skip == 0, error,
            "%s: its frames' numbers go from %s to %s; copy them all, and no others", scan->path,
            base_name(frames->names[skip - 1]), base_name(frames->names[skip]));
    /* The scan's own name may end in digits, which then lead the number. */
    REQUIRE(!values || fmod(values[0], 100) <= 1, error,
            "%s: the frames before %s are missing; copy them all", scan->path,
            base_name(frames->names[0]));
    return ASTRA_OK;
}

astra_status count_frames(scan_file *scan, frame_counts said, name_list *frames,
                          const char *example, astra_error *error) {
    REQUIRE(!(said.views > MOST_FRAMES || fmax(said.rows, said.columns) > MOST_PIXELS_ACROSS),
            error,
            "%s has %.0f frames of %.0f x %.0f; the limits are %d frames, and %d pixels a side",
            scan->path, or_else(said.views, 0), said.rows, said.columns, MOST_FRAMES,
            MOST_PIXELS_ACROSS);
    const bool has_size = said.rows >= 1 && said.columns >= 1;
    scan->views = (int64_t)or_else(said.views, (double)frames->count);
    scan->rows = has_size ? (int64_t)said.rows : 0;
    scan->columns = has_size ? (int64_t)said.columns : 0;
    if (frames->count == 0) {
        char count[32] = "";
        if (scan->views > 0)
            text_format(count, sizeof count, "%" PRId64 " ", scan->views);
        error_set(&scan->lack, ASTRA_BAD_INPUT,
                  "%s: its %sframes, %s and so on, are not there; put them beside it", scan->path,
                  count, example);
        return has_size ? ASTRA_OK : FAIL(error, ASTRA_BAD_INPUT, "%s", scan->lack.message);
    }
    TRY(check_numbers(scan, frames, error));
    REQUIRE(frames->count == scan->views || frames->count == scan->views + 1, error,
            "%s has %s=%.0f, but there are %" PRId64 " frames; copy them all, and no others",
            scan->path, said.views_name, said.views, frames->count);
    if (frames->count > scan->views)
        free(frames->names[--frames->count]);
    return ASTRA_OK;
}

astra_status add_frames(scan_file *scan, name_list *frames, astra_error *error) {
    return frames->count ? add_image_views(scan, image_reader_of(frames->names[0]), frames, error)
                         : ASTRA_OK;
}

/* Frames that were scaled down since leave all three places in the old pixels. */
static void set_aside_places(const scan_file *scan, lab_cone *cone) {
    if (!(cone->center < -0.5 || cone->center > (double)scan->columns - 0.5))
        return;
    NOTE(scan->observer,
         "the recorded centre, column %g, is not among the frames' %" PRId64
         " columns, as if they were binned or cropped later; so it is set aside, and the source is "
         "taken to face their middle",
         cone->center, scan->columns);
    cone->center = cone->foot_column = cone->foot_row = NAN;
}

astra_status take_rounded_pose(scan_file *scan, pose scanner, astra_error *error) {
    enum { DIGITS = 10 };
    TRY(take_pose(scan, scanner, error));
    astra_setup *setup = &scan->setup;
    for (const setup_number *number = SETUP_NUMBERS; number->flag; ++number) {
        double *value = number_in(setup, number);
        *value = fabs(*value) > 0 ? number_rounded(*value, *value, DIGITS) : *value;
    }
    setup->pixel_size = number_rounded(setup->pixel_size, setup->pixel_size, DIGITS);
    return ASTRA_OK;
}

astra_status take_cone(scan_file *scan, lab_cone cone, astra_error *error) {
    set_aside_places(scan, &cone);
    const double middle = (double)(scan->columns - 1) / 2,
                 middle_row = (double)(scan->rows - 1) / 2, center = or_else(cone.center, middle),
                 foot = or_else(cone.foot_column, center), pixel = cone.pixel;
    TRY(take_rounded_pose(
        scan,
        (pose){.kind = ASTRA_GEOMETRY_CONE,
               .detector = {(middle - foot) * pixel, cone.source_to_detector,
                            (or_else(cone.foot_row, middle_row) - middle_row) * pixel},
               .per_column = {pixel, 0, 0},
               .per_row = {0, 0, -pixel},
               .axis_point = {(center - foot) * pixel * cone.source_to_object /
                                  cone.source_to_detector,
                              cone.source_to_object, 0},
               .axis = {0, 0, 1}},
        error));
    scan->setup.center = isnan(cone.center) ? NAN : scan->setup.center;
    return ASTRA_OK;
}

astra_status check_distances(const scan_file *scan, double source_to_object,
                             const char *object_name, double source_to_detector,
                             const char *detector_name, astra_error *error) {
    REQUIRE(source_to_detector >= source_to_object, error,
            "%s: %s (%g) is less than %s (%g); check both", scan->path, detector_name,
            source_to_detector, object_name, source_to_object);
    return ASTRA_OK;
}

void require_vectors(scan_file *scan, const char *evidence) {
    if (!scan->settings->setup.vectors)
        error_set(&scan->lack, ASTRA_BAD_INPUT,
                  "%s: by %s the scan is not one circle, and its path is not recorded; give "
                  "--geometry cone-vec with --vectors",
                  scan->path, evidence);
}
