/* The folder of a sweep or a batch. Its hidden part keeps a record of each finished piece of work.
 * Every file appears whole, by a rename, so processes that share the folder need not talk.
 *
 * Its files, under DIR/.astra_c:
 *     format.json          the folder's `kind`, and its `version`
 *     STAMP/request.json   a sweep's request, as text
 *     STAMP/NNNNN.json     the residuals and choices of the point in that row
 *     STAMP/NNNNN.f32      its voxels, until the merge
 *     STAMP/merged.json    what the best point was chosen by
 *     volumes/NAME.json    for a batch's volume: the `owner` of the name, the stamp that was
 *                          `begun`, and what was `done` or why it `failed`
 *     range-STAMP.json     a batch's shared range
 *     written/HASH         an empty mark for each table, page and config file that we wrote
 *
 * A stamp hashes the settings that are not defaults, and each input file's real path, size, and
 * times of last write and of last status change. One of version 1 lacks the second time, and files
 * such as angles.txt, and is still judged that way.
 */
#pragma once

#include "io/files/temp_file.h"

#include <astra_c/campaign.h>
#include <jansson.h>
#include <stdio.h>

#define TABLE_NAME "results.csv"
#define PAGE_NAME "index.html"

typedef struct results_folder {
    const char *path, *kind; /* "sweep" or "batch" */
    file_path state;
} results_folder;

DEFINE_OWNED(json_decref, json_t *)

/* Touches nothing. Refuses another kind's folder, and one that has any of `names` but is not ours.
 * That list ends with NULL. */
astra_status folder_check(results_folder *made, const char *path, const char *kind,
                          const char *const *names, astra_error *error);
astra_status folder_create(const results_folder *self, astra_error *error);

astra_status part_check(astra_part part, astra_error *error);

/* A hash of the text of a request. */
typedef struct request_stamp {
    char text[17];
} request_stamp;
request_stamp stamp_of(const char *request);

/* A folder that exists already is fine. */
astra_status make_folder(const char *path, astra_error *error);

/* Writes whatever `print` does, in place of any earlier file. It need not check its writes. */
typedef astra_status text_printer(const void *user, FILE *text, astra_error *error);
astra_status publish_text(const char *path, text_printer *print, const void *user,
                          astra_error *error);

/* The same, in place of only what these rules allow. */
astra_status publish_text_by(replace_rules rules, const char *path, text_printer *print,
                             const void *user, astra_error *error);

/* user_files.c: publish_text for a file of the folder that its user may have edited, or replaced.
 * One that we did not write is first moved aside. */
astra_status folder_publish(const results_folder *self, const char *name, text_printer *print,
                            const void *user, const astra_observer *observer, astra_error *error);

/* Leaves a failure in the stream, for publish_text to find. */
void put(FILE *text, const char *format, ...) PRINTF_LIKE(2, 3);

/* It releases the record, and takes NULL for a lack of memory. */
astra_status record_save(const char *path, json_t *record, astra_error *error);

/* record_save, but it fails if the record exists. */
astra_status record_save_first(const char *path, json_t *record, astra_error *error);

/* NULL for a record that is missing or damaged. */
json_t *record_load(const char *path);

/* A number that is not finite is null in a record, and NaN out of it. */
json_t *record_number(double number);
double number_of(const json_t *record, const char *key);

/* Bytes that are not UTF-8 become question marks. Text that a record lacks is "". */
json_t *record_text(const char *text);
const char *text_of(const json_t *record, const char *key);
