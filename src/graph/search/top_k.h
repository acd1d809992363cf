/* Nearest-neighbour queries: the k best at once, or a stream. The query has been checked. */
#ifndef HOPVEC_GRAPH_SEARCH_H
#define HOPVEC_GRAPH_SEARCH_H

#include "graph/search/nearest.h"

typedef struct hv_results {
    uint64_t *ids;
    float *distances; /* May be NULL. */
    size_t capacity;
    size_t count;
} hv_results;

hopvec_status hv_search(hv_workspace *work, const float *query, size_t ef, bool exact,
                        hv_filter filter, hv_results *results);

/* Adds a workspace's hops and bytes to the graph's counts. */
void hv_count_search(hv_workspace *work);

typedef struct hv_stream {
    hv_workspace *work;
    hv_filter filter;
    hopvec_search_options options;
    uint64_t reloads;
    uint64_t mark; /* Of the moves that it has seen to. */
    bool started;
    bool ended;
    size_t vectors_passed;
    bool scanned; /* Every id left has been measured. */
    size_t hops;
    hv_keys unsettled; /* Hits that the frontier may still beat, */
    hv_keys settled;   /* and those that it seems unable to. */
    size_t lookahead;  /* Distinct vectors among the settled. */
    float last_distance;
} hv_stream;

/* `stream` is zeroed, and must be closed even if this fails. */
hopvec_status hv_stream_open(hv_stream *stream, hv_graph *graph, const float *query,
                             const hopvec_search_options *options);
hopvec_status hv_stream_next(hv_stream *stream, hv_results *results);
void hv_stream_close(hv_stream *stream);

static inline void hv_results_add(hv_results *results, uint64_t id, float distance)
{
    if (results->distances)
        results->distances[results->count] = distance;
    results->ids[results->count++] = id;
}

#endif
