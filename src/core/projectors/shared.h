/* The operator of a volume that a team shares. Each member projects its own slab, between that and
 * all the rows that see it. Going forward, it then sends the rows that others own to be added up
 * there; going back, it first fetches them. */
#pragma once

#include "core/team.h"

/* What one member has of a problem. */
typedef struct team_share {
    astra_range slices, rows;
    astra_range seen; /* its own rows, and all that see its slices */
} team_share;

/* For a resolved grid, with at least as many slices and rows as the team has members. */
astra_status team_share_of(const astra_geometry *geometry, const astra_grid *grid, int rank,
                           int size, team_share *share, astra_error *error);

/* Makes the operator between a member's slices and the rows that see them. */
typedef astra_status operator_maker(void *user, const astra_geometry *geometry,
                                    const astra_grid *grid, astra_operator **op,
                                    astra_error *error);

/* The operator between one member's slices and its rows, for the whole problem's geometry and grid.
 * It can be applied only while the context has that team. */
astra_status operator_create_shared(astra_context *context, const astra_geometry *geometry,
                                    const astra_grid *grid, int rank, int size,
                                    operator_maker *make, void *user, astra_operator **op,
                                    astra_error *error);
