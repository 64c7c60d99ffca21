/* A request is the user's settings once they are checked, with those that have no effect put back
 * to their defaults, and the defaults that need no scan filled in. Nothing changes it afterwards.
 */
#pragma once

#include "base/error.h"

#include <astra_c/settings.h>
#include <astra_c/team.h>
#include <string.h>

typedef struct request_terms {
    const astra_option *options; /* the only ones that are read; NULL for all */
    const char *volume_path;     /* or NULL, if it writes no volume */
    const astra_team *team;      /* or NULL */
} request_terms;

/* `given` may be NULL for the defaults. */
astra_status request_make(const astra_settings *given, request_terms terms,
                          const astra_observer *observer, astra_settings *request,
                          astra_error *error);

/* Just the part of request_make that concerns the method. */
astra_status request_resolve_method(astra_settings *settings, const astra_observer *observer,
                                    astra_error *error);

static inline bool starts_from_fbp(const astra_settings *s) {
    return s->init && (strcmp(s->init, "fbp") == 0 || strcmp(s->init, "fdk") == 0);
}

/* How many members of the team use the GPU that this one gets from those settings. */
int request_gpu_sharers(const astra_settings *given, const astra_team *team);
