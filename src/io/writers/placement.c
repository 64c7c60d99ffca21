#include "io/writers/placement.h"

#include "base/math/random.h"
#include "io/containers/zarr.h"
#include "io/files/temp_file.h"
#include "io/writers/formats.h"
#include "io/writers/volume_parts.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The files of ours that a folder may hold. */
typedef struct members {
    const char *pattern;
    replace_rules terms;
    file_path folder;
    astra_range replaced; /* by their numbers; all of them if it is empty */
    const char *model;    /* whose permissions a new one takes, if it replaces none */
    const volume_spec *volume;
    uint64_t *stamp;
} members;

typedef astra_status member_action(const members *all, const char *path, astra_error *error);

static astra_status for_each(const members *all, const char *place, member_action *action,
                             astra_error *error) {
    if (!is_folder(place))
        return ASTRA_OK;
    SCOPED(names_release) name_list names = {0};
    TRY(names_in_folder(place, &names, error));
    for (int64_t i = 0; i < names.count; ++i)
        if (fnmatch(all->pattern, names.names[i], FNM_EXTMATCH) == 0)
            TRY(action(all, file_in(place, names.names[i]).text, error));
    return ASTRA_OK;
}

static astra_status check_member(const members *all, const char *path, astra_error *error) {
    return check_replaceable(path, all->terms, error);
}

static astra_status check_slice(const members *all, const char *path, astra_error *error) {
    TRY(check_replaceable(path, (replace_rules){0, true, all->terms.is_ours, all->terms.kind},
                          error));
    REQUIRE(all->terms.overwrite, error,
            "%s exists; add --overwrite to replace %s slice in that folder, or choose another",
            path, count_of(all->replaced) > 0 ? "each such" : "every");
    return ASTRA_OK;
}

static bool stays(const members *all, const char *path) {
    const int64_t number = strtoll(strchr(base_name(path), '_') + 1, NULL, 10);
    return count_of(all->replaced) > 0 &&
           (number < all->replaced.first || number >= all->replaced.end);
}

static astra_status check_grid(const members *all, const char *path, astra_error *error) {
    REQUIRE(!stays(all, path) || format_of(all->volume->format)->has_grid_of(path, all->volume),
            error,
            "%s would stay beside these --slices, but has other voxels; choose another folder, or "
            "replace all of its slices",
            path);
    return ASTRA_OK;
}

static astra_status remove_member(const members *all, const char *path, astra_error *error) {
    return stays(all, path) || unlink(path) == 0 ? ASTRA_OK : cannot_finish(path, error);
}

static astra_status pass_on_access(const members *all, const char *path, astra_error *error) {
    const file_path old = file_in(all->folder.text, base_name(path));
    return take_access(path, size_of_file(old.text) >= 0 ? old.text : all->model) &&
                   hide_like(path, all->model)
               ? ASTRA_OK
               : cannot_finish(old.text, error);
}

static astra_status move_member(const members *all, const char *path, astra_error *error) {
    const file_path place = file_in(all->folder.text, base_name(path));
    return rename(path, place.text) == 0 ? ASTRA_OK : cannot_finish(place.text, error);
}

static bool is_stack(const placement *self) {
    return format_of(self->volume->format)->slice_pattern;
}

static bool is_tree(const placement *self) {
    return format_of(self->volume->format)->is_tree;
}

/* A reconstruction replaces only a reconstruction, and an analysis an analysis. */
static replace_rules terms_of_file(const placement *self) {
    const volume_spec *volume = self->volume;
    return (replace_rules){0, volume->overwrite, format_of(volume->format)->is_ours,
                           volume->meaning.format->name, is_tree(self)};
}

/* A stack's slices, or else the parts that the output has, or an earlier one had. */
static members members_of(const placement *self) {
    const volume_spec *volume = self->volume;
    const astra_range slices = {volume->first_slice, volume->first_slice + volume->shape[0]};
    if (is_stack(self))
        return (members){format_of(volume->format)->slice_pattern, terms_of_file(self), self->path,
                         volume->is_partial ? slices : (astra_range){0}, .volume = self->volume};
    members parts = {"part_+([0-9]).h5",
                     {0, self->volume->overwrite, is_hdf5_of_kind, PART_FORMAT.name}};
    text_format(parts.folder.text, sizeof parts.folder.text, "%s" PARTS_SUFFIX, self->path.text);
    return parts;
}

static bool exists(const char *path) {
    struct stat found;
    return lstat(path, &found) == 0;
}

/* Parts that are not those of the volume with this name may be those of one that was renamed. */
static bool replaces_members(const placement *self) {
    return is_stack(self) || self->volume->parts || volume_has_parts(self->path.text);
}

/* The file of a detached header's values; or "". */
static file_path values_of(const placement *self) {
    const char *suffix = format_of(self->volume->format)->values_suffix;
    return suffix ? file_like(self->path.text, suffix) : (file_path){""};
}

/* Raw values have no mark of their own, so only our header beside them makes them ours. */
static astra_status check_values(const placement *self, astra_error *error) {
    const file_path values = values_of(self);
    if (!*values.text || !exists(values.text))
        return ASTRA_OK;
    REQUIRE(size_of_file(self->path.text) > 0, error,
            "%s exists and is not an earlier output's, so even --overwrite keeps it; choose "
            "another name, or remove it",
            values.text);
    return check_replaceable(values.text, (replace_rules){0, self->volume->overwrite, is_any_file},
                             error);
}

placement placement_of(const char *path, const volume_spec *volume) {
    placement place = {.volume = volume};
    char *text = place.path.text;
    text_format(text, sizeof place.path.text, "%s", path);
    for (size_t end = strlen(text);
         (is_stack(&place) || is_tree(&place)) && end > 1 && text[end - 1] == '/'; --end)
        text[end - 1] = '\0';
    return place;
}

astra_status placement_check(const placement *self, astra_error *error) {
    const char *path = self->path.text;
    const volume_spec *volume = self->volume;
    const members all = members_of(self);
    if (!is_stack(self)) {
        REQUIRE(base_name(path)[0], error, "cannot write \"%s\": give the name of a file", path);
        TRY(check_replaceable(path, terms_of_file(self), error));
        TRY(check_values(self, error));
    }
    REQUIRE(!(is_stack(self) || volume->parts) || is_folder(all.folder.text) ||
                !exists(all.folder.text),
            error, "%s exists and is not a folder; choose another name for the %s", all.folder.text,
            volume->parts ? "output" : "TIFF stack");
    struct stat parts, home;
    REQUIRE(!volume->parts || (lstat(all.folder.text, &parts) != 0
                                   ? errno == ENOENT
                                   : stat(home_of(path).text, &home) == 0 &&
                                         S_ISDIR(parts.st_mode) && parts.st_dev == home.st_dev),
            error,
            "%s must be a plain folder on the output's own disk, with a name that is not too long; "
            "choose another name for the output",
            all.folder.text);
    if (!replaces_members(self))
        return ASTRA_OK;
    if (!is_stack(self))
        TRY(parts_check_unclaimed(path, error));
    return for_each(&all, all.folder.text, is_stack(self) ? check_slice : check_member, error);
}

astra_status placement_check_grid(const placement *self, astra_error *error) {
    const members all = members_of(self);
    return is_stack(self) ? for_each(&all, all.folder.text, check_grid, error) : ASTRA_OK;
}

static file_path members_in(const placement *self, const char *folder) {
    return file_in(folder, is_stack(self) ? UNFINISHED_NAME : PARTS_NAME);
}

/* Some of the earlier files go before the new ones come, so their permissions are taken now. */
static astra_status keep_access(const placement *self, members all, const char *folder,
                                astra_error *error) {
    const file_path made = file_in(folder, UNFINISHED_NAME),
                    first = file_in(all.folder.text, "slice_00000.tif");
    if (!is_stack(self) && !take_access(made.text, self->path.text))
        return cannot_finish(self->path.text, error);
    all.model = is_stack(self) ? first.text : self->path.text;
    return for_each(&all, members_in(self, folder).text, pass_on_access, error);
}

/* The values go before their header, which alone marks them as ours. */
static astra_status clear_values(const placement *self, const char *folder, astra_error *error) {
    const file_path values = values_of(self), made = file_in(folder, DETACHED_NAME);
    return take_access(made.text, exists(values.text) ? values.text : self->path.text) &&
                   (unlink(values.text) == 0 || errno == ENOENT) &&
                   (unlink(self->path.text) == 0 || errno == ENOENT)
               ? ASTRA_OK
               : cannot_finish(self->path.text, error);
}

astra_status placement_clear(const placement *self, const char *folder, astra_error *error) {
    TRY(placement_check(self, error));
    const members all = members_of(self);
    TRY(keep_access(self, all, folder, error));
    if (*values_of(self).text)
        return clear_values(self, folder, error);
    if (!replaces_members(self) || !is_folder(all.folder.text))
        return ASTRA_OK;
    /* An earlier volume must never be seen with other parts, or with none. */
    if (!is_stack(self) && unlink(self->path.text) != 0 && errno != ENOENT)
        return cannot_finish(self->path.text, error);
    TRY(for_each(&all, all.folder.text, remove_member, error));
    if (!is_stack(self) && !self->volume->parts)
        (void)rmdir(all.folder.text); /* it stays if it holds something of the user's */
    return ASTRA_OK;
}

static astra_status move_members(const members *all, const char *from, astra_error *error) {
    if (!exists(from))
        return ASTRA_OK;
    if (!is_folder(all->folder.text))
        return rename(from, all->folder.text) == 0 ? ASTRA_OK
                                                   : cannot_finish(all->folder.text, error);
    TRY(for_each(all, from, move_member, error));
    return flush_to_disk(all->folder.text) ? ASTRA_OK : cannot_finish(all->folder.text, error);
}

/* An earlier tree goes into the work folder, and is removed with that. */
static bool move_tree(const char *made, const char *path, const char *folder) {
    return (!exists(path) || rename(path, file_in(folder, "replaced").text) == 0) &&
           rename(made, path) == 0;
}

astra_status placement_move(const placement *self, const char *folder, astra_error *error) {
    const char *path = self->path.text;
    const members all = members_of(self);
    const file_path made = file_in(folder, UNFINISHED_NAME);
    const bool moves_file = !is_stack(self) && exists(made.text) && !same_file(made.text, path);
    if (moves_file) /* something may have come there since a stop */
        TRY(check_replaceable(path, terms_of_file(self), error));
    TRY(move_members(&all, members_in(self, folder).text, error));
    const file_path values = file_in(folder, DETACHED_NAME), place = values_of(self);
    if (*place.text && exists(values.text) && !same_file(values.text, place.text) &&
        !take_name(values.text, place.text, false))
        return cannot_finish(place.text, error);
    if (moves_file && !(is_tree(self) ? move_tree(made.text, path, folder)
                                      : take_name(made.text, path, self->volume->overwrite)))
        return cannot_finish(path, error);
    /* A folder may be one that we can write to, but not open. */
    return flush_to_disk(home_of(path).text) || errno == EACCES ? ASTRA_OK
                                                                : cannot_finish(path, error);
}

// NOLINTNEXTLINE(misc-no-recursion): once, for a tree
static astra_status stamp_member(const members *all, const char *path, astra_error *error) {
    struct stat found;
    if (stat(path, &found) != 0)
        return errno == ENOENT ? ASTRA_OK : cannot_finish(path, error);
    if (S_ISDIR(found.st_mode)) /* whose own time may change as it moves */
        return stamp_member(all, file_in(path, ZARR_METADATA).text, error);
    const int64_t facts[] = {found.st_size, found.st_mtim.tv_sec, found.st_mtim.tv_nsec};
    *all->stamp += hash_more(0, facts, sizeof facts);
    return ASTRA_OK;
}

astra_status placement_stamp(const placement *self, const char *folder, int64_t *stamp,
                             astra_error *error) {
    uint64_t sum = 0;
    members all = members_of(self);
    all.stamp = &sum;
    const file_path made = file_in(folder, UNFINISHED_NAME);
    if (!is_stack(self))
        TRY(stamp_member(&all, exists(made.text) ? made.text : self->path.text, error));
    const file_path values = file_in(folder, DETACHED_NAME), place = values_of(self);
    if (*place.text)
        TRY(stamp_member(&all, exists(values.text) ? values.text : place.text, error));
    if (is_stack(self) || self->volume->parts) {
        TRY(for_each(&all, members_in(self, folder).text, stamp_member, error));
        TRY(for_each(&all, all.folder.text, stamp_member, error));
    }
    *stamp = (int64_t)(sum >> 4 | 1);
    return ASTRA_OK;
}
