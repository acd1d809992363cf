/* Postponed links. A build that outgrows its cache changes only the records of one *window* at a
 * time; the others are *closed*. The links that closed records are to be offered wait here, in a
 * bucket for each run of nodes, so that one pass in the end makes them all. */
#ifndef HOPVEC_BULK_POSTPONED_H
#define HOPVEC_BULK_POSTPONED_H

#include "bulk/spill.h"
#include "graph/update/link.h"

#define HV_NODES_PER_BUCKET 128

/* The nodes from `first_node` on; and those before `toured` whose stops lie in a range. */
typedef struct hv_window {
    uint32_t first_node;
    uint32_t toured;
    const uint32_t *stops; /* By node. */
    uint32_t first_stop, last_stop;
    uint32_t unwritten; /* The closed records before this node have been written since it began. */
} hv_window;

typedef struct hv_postponed {
    hv_window window; /* The caller's. */
    hv_spill *spill;
    struct hv_bucket *buckets;
    size_t bucket_count;
} hv_postponed;

/* For a graph of up to `nodes`. Free it also after a failure. */
hopvec_status hv_postponed_init(hv_postponed *postponed, hv_spill *spill, size_t nodes);
void hv_postponed_free(hv_postponed *postponed);

static inline bool hv_is_closed(const hv_postponed *postponed, uint32_t node)
{
    const hv_window *window = &postponed->window;
    if (node >= window->toured)
        return node < window->first_node;
    return window->stops[node] < window->first_stop || window->stops[node] > window->last_stop;
}

static inline uint32_t hv_bucket_of(uint32_t node)
{
    return node / HV_NODES_PER_BUCKET;
}

/* For the writer: writes back up to `most` records that the window has closed. */
hopvec_status hv_write_closed(hv_postponed *postponed, hv_pool *pool, size_t most);

/* For both, one thread at a time uses a bucket. The second offers its links, and empties it. */
hopvec_status hv_postpone(hv_postponed *postponed, uint32_t from, uint32_t to);
hopvec_status hv_make_postponed_links(hv_postponed *postponed, size_t bucket, hv_pair *scratch);

#endif
