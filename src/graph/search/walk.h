/* The walk: the one best-first loop behind top-k, filtered and radius searches, cursors and
 * inserts. They differ only in their hv_goal. walk.c begins with the algorithm. */
#ifndef HOPVEC_GRAPH_SEARCH_WALK_H
#define HOPVEC_GRAPH_SEARCH_WALK_H

#include "graph/record/query.h"
#include "graph/search/filter.h"
#include "graph/search/frontier.h"
#include "graph/search/visited.h"

typedef enum hv_walk_kind {
    HV_WALK_NARROW, /* Keeps only a few times ef candidates, which is faster. */
    HV_WALK_WIDE,   /* Keeps them all. */
    HV_WALK_ENDLESS /* For a cursor: also has an exact visited set, and exact distances. */
} hv_walk_kind;

/* Zeroed but for the first two fields, and reusable. */
typedef struct hv_walk {
    hv_operation *op;
    hv_query *query; /* Its tables have been made. */

    unsigned level; /* The target: the level whose nodes are hits. */
    bool exact;     /* Hits need exact distances at once. */
    hv_frontier frontier;
    hv_visited visited;
    float bound; /* The walk ends when no candidate is within it. The goal lowers it. */
    size_t steps;
    bool root_tried;
    const void *prefetched; /* The record that the last hop foresaw. */

    uint32_t passed[HV_MAX_PASSED]; /* The nodes under those that it expanded one level up. */
    size_t passed_count;
} hv_walk;

/* What a walk is for: the paper's result set W, and with it the rule for stopping. */
typedef struct hv_goal {
    void *context;
    /* Takes a hit, with no pin held. It may lower `*bound`. */
    hopvec_status (*collect)(void *context, const hv_hit *hit, float *bound);
    /* Whether to pause before a candidate that seems this near. NULL for never. */
    bool (*has_enough)(void *context, float nearest_candidate);
    /* If not NULL, the walk gives up once a scan would find `wanted` matches for less. */
    hv_filter *filter;
    size_t wanted;
} hv_goal;

typedef enum hv_walk_end {
    HV_WALK_FINISHED, /* No candidate is left within the bound. */
    HV_WALK_PAUSED,   /* The goal has enough for now. It can run again. */
    HV_WALK_GAVE_UP   /* A scan is cheaper. */
} hv_walk_end;

/* Starts from the graph's entry. `ef` sizes a narrow frontier and the bloom filter. */
hopvec_status hv_walk_begin(hv_walk *walk, unsigned level, size_t ef, hv_walk_kind kind);
hopvec_status hv_walk_run(hv_walk *walk, const hv_goal *goal, hv_walk_end *end);
void hv_walk_free(hv_walk *walk);

#endif
