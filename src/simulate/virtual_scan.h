/* The acquisition of a scan that is to be computed. */
#pragma once

#include "scan/acquisition.h"

/* What an acquisition's defaults are made to fit: a volume, or for NULL a phantom. Its voxel then
 * is a pixel at the axis. Even after a failure, `made` needs acquisition_release. */
astra_status virtual_scan_resolve(astra_acquisition *acquisition, const astra_grid *volume,
                                  const astra_observer *observer, acquisition_geometry *made,
                                  astra_error *error);

/* Starts the scan's file, of about `bytes`, with its geometry. `file` is as from writer_create. */
astra_status virtual_scan_begin_file(const astra_acquisition *acquisition,
                                     const acquisition_geometry *resolved, const char *output,
                                     int64_t bytes, bool overwrite, writer **file,
                                     astra_error *error);

// NOLINTBEGIN(bugprone-macro-parentheses): a member's name takes none
// clang-format off
#define ACQUISITION_OPTIONS(type, field)                                                           \
    SETUP_OPTIONS(type, field setup),                                                              \
    OPTION_OF(type, "center", NUMBER, field setup.center, "COLUMN",                                \
              "Where the axis falls (default: the middle)"),                                       \
    OPTION_OF(type, "columns", COUNT, field columns, "N", "The detector's width"),                 \
    OPTION_OF(type, "rows", COUNT, field rows, "N", "The detector's height"),                      \
    OPTION_OF(type, "views", COUNT, field views, "N", "How many angles (default: 720)"),           \
    OPTION_OF(type, "arc", NUMBER, field arc, "DEG",                                               \
              "From 0 to one step short of this (default: 180 if that is enough, else 360)"),      \
    OPTION_OF(type, "like", TEXT, field like, "SCAN",                                              \
              "Take whatever is not given from this scan")
// clang-format on
// NOLINTEND(bugprone-macro-parentheses)
