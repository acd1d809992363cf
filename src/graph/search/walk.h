/* The walk: the one best-first loop behind top-k, filtered and radius searches, cursors and
 * inserts. They differ only in their hv_goal. walk.c begins with the algorithm. */
#ifndef HOPVEC_GRAPH_SEARCH_WALK_H
#define HOPVEC_GRAPH_SEARCH_WALK_H

#include "graph/record/query.h"
#include "graph/search/filter.h"
#include "graph/search/frontier.h"
#include "graph/search/read_ahead.h"
#include "graph/search/trust.h"
#include "graph/search/visited.h"

/* What a walk is for: the paper's result set W, and with it the rule for stopping. */
typedef struct hv_goal {
    unsigned level; /* The target: the level whose nodes are hits. */
    size_t wanted;  /* About how many hits it needs. */
    bool endless;   /* For a cursor: the visited set and the distances are exact. */
    /* If not NULL, the walk gives up once a scan would find the wanted matches for less. */
    hv_filter *filter;

    void *context;
    /* Takes a hit, with no pin held. It may lower `*bound`. */
    hopvec_status (*collect)(void *context, const hv_hit *hit, float *bound);
    /* Whether to pause before a candidate that seems this near. NULL for never. */
    bool (*has_enough)(void *context, float nearest_candidate);
} hv_goal;

typedef enum hv_walk_state {
    HV_WALK_RUNNING,
    HV_WALK_PAUSED,   /* The goal has enough for now. It can run again. */
    HV_WALK_FINISHED, /* No candidate is left within the bound. */
    HV_WALK_GAVE_UP,  /* A scan is cheaper. */
    HV_WALK_MISLED    /* It has changed its guide, and must begin again. */
} hv_walk_state;

/* Zeroed but for the first two fields, and reusable. */
typedef struct hv_walk {
    hv_operation *op;
    hv_query *query; /* Its tables have been made. */

    hv_goal goal;
    hv_walk_state state;
    hv_trust trust;
    hv_frontier frontier;
    hv_visited visited;
    float bound; /* The walk ends when no candidate is within it. The goal lowers it. */
    size_t steps, hits;
    size_t dead_credit; /* For expanding dead nodes; see may_expand(). */
    bool root_tried;
    uint32_t guess;         /* At the next hop's node. */
    unsigned wrong_guesses; /* In a row. */
    const void *prefetched; /* The record that is on its way to the CPU. */
    hv_reader reader;
    uint8_t *aside; /* Room for a record that the cache does not take in; or NULL. */

    uint32_t passed[HV_MAX_PASSED]; /* The nodes under those that it expanded one level up. */
    size_t passed_count;
} hv_walk;

/* Starts from the graph's entry. `again` means for the same query, so with the same guide. */
hopvec_status hv_walk_begin(hv_walk *walk, const hv_goal *goal, bool again);

/* Goes on until its state is another than HV_WALK_RUNNING. */
hopvec_status hv_walk_run(hv_walk *walk);

/* Running walks take turns until one stops. Each fetches the next one's record as it works, so they
 * wait less for memory. Their results are the same as alone. */
hopvec_status hv_walk_run_together(hv_walk *const *walks, size_t count);

void hv_walk_free(hv_walk *walk);

#endif
