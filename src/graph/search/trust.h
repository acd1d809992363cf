/* Whether a walk can trust its estimates, and what it does if not.
 *
 * A sketch's error grows with the length of the query, seen from the node. A *loud* query has most
 * of that length in directions in which the vectors hardly differ, so its estimates are noise. If
 * those directions are a few components, as in the hidden states of a language model, the walk
 * estimates with a copy of the query in which they are *muted*. Otherwise it measures. */
#ifndef HOPVEC_GRAPH_SEARCH_TRUST_H
#define HOPVEC_GRAPH_SEARCH_TRUST_H

#include "graph/nodes/operation.h"
#include "graph/record/query.h"

/* What tells a walk how near a node's neighbours are. */
typedef enum hv_guide {
    HV_GUIDE_ESTIMATES,
    HV_GUIDE_MUTED_ESTIMATES,
    HV_GUIDE_MEASURES /* It reads each of them, as the paper does. */
} hv_guide;

/* Zeroed, and reusable. */
typedef struct hv_trust {
    hv_guide guide;
    float suspicion;
    float last_distance;
    bool may_mute;                     /* It has yet to try. */
    uint32_t sample[HV_MUTING_SAMPLE]; /* Of the nodes that the walk has expanded. */
    size_t sample_count;

    /* These have memory once a walk has tried to mute. */
    hv_query muted;
    float *moments;
    float muted_scale; /* From differences of its distances to those of the query's. */
    float muted_error; /* What the muted components may add to a neighbour's distance. */
} hv_trust;

/* For a new query. */
void hv_trust_reset(hv_trust *trust, const hv_operation *op);
void hv_trust_free(hv_trust *trust, hv_memory *memory);

/* Notes a hop: its node's true distance, and the standard error of the key that had led to it.
 *
 * Successive hops have about equal keys, so their distances should differ by about that error. If
 * they keep differing by far less, the error dwarfs all that there is to tell apart. Suspicion is
 * the cumulative sum test (Page, 1954) for that. */
static inline void hv_trust_note(hv_trust *trust, uint32_t node, float distance, float error)
{
    float change = distance - trust->last_distance;
    float suspicion =
        trust->suspicion + HV_SUSPICIOUS_CHANGE - (change < 0 ? -change : change) / error;
    trust->suspicion = suspicion > 0 ? suspicion : 0;
    trust->last_distance = distance;
    trust->sample[trust->sample_count++ % HV_MUTING_SAMPLE] = node;
}

static inline bool hv_trust_is_shaken(const hv_trust *trust)
{
    return trust->suspicion > (trust->may_mute ? HV_SUSPICION_TO_MUTE : HV_SUSPICION_TO_MEASURE) &&
           trust->sample_count >= HV_LEAST_MUTING_SAMPLE;
}

/* For a trust that is shaken, with no pin held. It may change the guide. */
hopvec_status hv_trust_reconsider(hv_trust *trust, hv_operation *op, const hv_query *query);

/* Improves the query's own estimates of a record's neighbours by those of the muted query.
 * `measure` is the record's. */
void hv_trust_mend_estimates(hv_trust *trust, const hv_record *record, hv_measure measure,
                             hv_estimates *estimates);

#endif
