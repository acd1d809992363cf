/* What searches find, on its way from the walk to the caller. */
#ifndef HOPVEC_GRAPH_SEARCH_HIT_H
#define HOPVEC_GRAPH_SEARCH_HIT_H

#include "base/heap.h"

/* A live node that a walk or a scan has measured. */
typedef struct hv_hit {
    uint64_t id;
    uint32_t node;
    float distance;   /* In the query's geometry. */
    float rounding;   /* See hv_measure; 0 if the distance is exact. */
    bool has_aliases; /* Its vector has further ids, which are yet to be looked up. */
    bool is_further;  /* It is one of those, beside a hit for the first. */

    /* Taken during the hop if the record was not kept, to spare reading it again. */
    bool has_exact_distance;
    float exact_distance;
} hv_hit;

typedef HV_ARRAY(hv_hit) hv_hits;

/* Hits in the order in which they were found, and the best of them in order of distance. */
typedef struct hv_ranking {
    hv_hits hits;
    hv_keys order; /* Each key's value is an index into `hits`. */
} hv_ranking;

static inline hv_hit *hv_ranked(const hv_ranking *ranking, size_t nth)
{
    return &ranking->hits.items[hv_key_value(ranking->order.items[nth])];
}

static inline uint64_t hv_key_of_hit(const hv_hits *hits, size_t nth)
{
    return hv_key(hits->items[nth].distance, (uint32_t)nth);
}

static inline void hv_ranking_free(hv_ranking *ranking, hv_memory *memory)
{
    hv_release(memory, ranking->hits.items);
    hv_release(memory, ranking->order.items);
}

/* The caller's arrays. */
typedef struct hv_results {
    uint64_t *ids;
    float *distances; /* May be NULL. */
    size_t capacity;
    size_t count;
} hv_results;

static inline void hv_results_add(hv_results *results, uint64_t id, float distance)
{
    if (results->distances)
        results->distances[results->count] = distance;
    results->ids[results->count++] = id;
}

#endif
