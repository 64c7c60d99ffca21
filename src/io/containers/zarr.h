/* The names in a Zarr 3 store, and its JSON. */
#pragma once

#include "io/files/files.h"

#include <jansson.h>

/* Each group and each array is a folder that has one. */
#define ZARR_METADATA "zarr.json"

DEFINE_OWNED(json_decref, json_t *)

/* A folder's metadata. Even after a failure, release it. */
astra_status zarr_read_metadata(const char *folder, json_t **made, astra_error *error);

/* The member at "a/b/0/c", or NULL. */
json_t *json_at(const json_t *from, const char *path);

/* Its text, or "". */
const char *json_text_at(const json_t *from, const char *path);

/* Its number, or NaN. */
double json_number_at(const json_t *from, const char *path);
