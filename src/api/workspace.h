/* The scratch of one running call. A graph keeps a few between calls, so that a search need not
 * allocate. */
#ifndef HOPVEC_GRAPH_WORKSPACE_H
#define HOPVEC_GRAPH_WORKSPACE_H

#include "graph/nodes/damage.h"
#include "graph/record/query.h"
#include "graph/search/frontier.h"
#include "graph/search/visited.h"

#define HV_MAX_PASSED 16

/* A vector that a walk or a scan has measured. */
typedef struct hv_hit {
    uint64_t id;
    uint32_t node;
    float distance;
    float rounding; /* 0 if the distance is exact. */
    bool shared;    /* Aliases give it further ids. */
} hv_hit;

typedef struct hv_hits {
    hv_hit *items;
    size_t count;
    size_t capacity;
} hv_hits;

struct hv_workspace {
    hv_graph *graph;
    hv_memory *memory;
    size_t place; /* Where among the idle ones its thread looks first. */
    hv_probe probe;
    bool answers; /* It answers a query, so it must not pass over a lost vector. */

    /* The walk. */
    hv_frontier frontier;
    hv_visited visited;
    float bound;    /* Nodes beyond it are not worth expanding. */
    unsigned level; /* The level whose nodes it is after. */
    bool exact;     /* Hits need exact distances at once. */
    bool root_tried;
    uint32_t passed[HV_MAX_PASSED]; /* The nodes under those that it expanded one level up. */
    size_t passed_count;
    const void *fetched; /* The record that the last hop prefetched. */

    hv_hits hits;
    hv_keys best;   /* A shortlist of indexes into `hits`. */
    hv_keys ranked; /* Another. */
    hv_keys ids;
    hv_set allowed;
    hv_set seen;
    hv_set kept; /* The ids that a scan has shortlisted. */

    /* Choosing links. */
    hv_record *record;
    uint8_t *signs;

    /* Lets a long search be cancelled. It keeps reporting the same `done` and `total`. */
    const hv_progress *progress;
    uint64_t done, total, unreported;

    uint64_t pins, hops, bytes_read;
};

hopvec_status hv_workspace_take(hv_graph *graph, hv_workspace **work);

/* Adds its counts to the graph's, and keeps or frees it. NULL is harmless. */
void hv_workspace_return(hv_workspace *work);
void hv_workspace_free(hv_workspace *work);

/* As hv_pool_pin(), counting the hit. */
static inline hopvec_status hv_work_pin(hv_workspace *work, uint32_t node, hv_access access,
                                        hv_pin *pin)
{
    hopvec_status status = hv_pool_pin(&work->graph->pool, node, access, pin);
    if (status != HOPVEC_OK)
        return hv_explain_read(work->graph, node, status);
    work->pins += !pin->missed;
    return work->answers ? hv_refuse_lost(work->graph, node, pin) : HOPVEC_OK;
}

/* Call for each record, with no pin held. */
static inline hopvec_status hv_work_tick(hv_workspace *work)
{
    if (!work->progress || ++work->unreported % 4096)
        return HOPVEC_OK;
    return hv_report(work->progress, work->done, work->total);
}

#endif
