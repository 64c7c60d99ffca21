/* What sweeps and batches share. Each works in a folder, in which any number of processes may do
 * parts of it, at once or one after another. A call does only what the folder still lacks.
 * docs/clusters.md says more. */
#ifndef ASTRA_C_CAMPAIGN_H
#define ASTRA_C_CAMPAIGN_H

#include <astra_c/reconstruct.h>

ASTRA_BEGIN_C

/* The part of the work that one call does. All zero is the whole, and then the merge, which writes
 * the table and the page. A dry run plans for the largest of the shards. */
typedef struct astra_part {
    int64_t shard, shards; /* one of so many, counted from 0, and no merge */
    bool only_merges;
    int64_t reserved[4];
} astra_part;

ASTRA_END_C
#endif
