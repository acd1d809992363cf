/* The walk for a fixed number of nearest nodes, behind top-k searches and inserts. Their stopping
 * rule is here. */
#ifndef HOPVEC_GRAPH_SEARCH_NEAREST_H
#define HOPVEC_GRAPH_SEARCH_NEAREST_H

#include "graph/search/walk.h"

typedef struct hv_target {
    unsigned level;
    size_t count;      /* The hits to find. */
    size_t ef;         /* At most `count`. Less ends the walk sooner, once it has that many hits. */
    hv_filter *filter; /* If not NULL, only hits with an id that passes count. */
    /* The distances of vectors outside the graph, which count as hits but are not ranked. They are
     * at most half of `count`, so that the walk gets near first. */
    const float *rivals;
    size_t rival_count;
} hv_target;

/* Reusable. */
typedef struct hv_nearest {
    hv_walk *walk;
    hv_target target;
    hv_ranking *found;
    hv_shortlist best;     /* The best `count` hits, as indexes. */
    hv_shortlist first_ef; /* The best `ef`, where that is fewer. */
    hv_ids passing_ids;
    hv_point crowd_member;
} hv_nearest;

/* `nearest` is zeroed, and must be freed also after a failure. */
hopvec_status hv_nearest_init(hv_nearest *nearest, hv_walk *walk);
void hv_nearest_free(hv_nearest *nearest);

/* Begins the walk, which the caller may then take some or all of the way. */
hopvec_status hv_nearest_begin(hv_nearest *nearest, hv_target target, hv_ranking *found);

/* Ranks `count` hits or more, less the rivals among them, or all that the level has. `found` also
 * keeps, unranked, those that nearer ones displaced. With a filter the walk may instead give up for
 * a scan; see its state. */
hopvec_status hv_nearest_finish(hv_nearest *nearest);

/* Both of those. */
hopvec_status hv_find_nearest(hv_nearest *nearest, hv_target target, hv_ranking *found);

#endif
