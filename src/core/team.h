/* One volume whose slabs lie with the members of a team, from the lowest rank up, and one sinogram
 * whose rows do. While a context has a team, every member must make the same calls on it, and a
 * reduction of a whole array covers all their parts. Solvers then work as they do alone. */
#pragma once

#include "core/core.h"

/* Replaces each value by the sum of all members'. Without a team these three do nothing. */
astra_status team_sum(const astra_context *context, double *values, int64_t count,
                      astra_error *error);
/* Turns each member's result of a reduction into that of them all. */
astra_status team_merge(const astra_context *context, astra_reduction reduction, double *value,
                        astra_error *error);
/* Sends a slice to the member above, or below, and takes one from the other side, if there is a
 * member. */
astra_status team_pass_slice(astra_context *context, bool upward, span sent, span received,
                             astra_error *error);

static inline bool team_has_neighbour(const astra_context *context, bool above) {
    const astra_team *team = context->team;
    return team && (above ? team->rank + 1 < team->size : team->rank > 0);
}

/* Sends some rows to one member while it takes others from another. Either may have no slices. With
 * `adds`, they are added to what is there. */
astra_status team_exchange(astra_context *context, int to, span sent, int from, span received,
                           bool adds, astra_error *error);

/* The most that such an exchange holds, on the host and on the device, for rows of this size. */
double team_exchange_bytes(astra_shape rows);
