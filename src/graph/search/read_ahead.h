/* Reading ahead from a cold disk. A search that waits for one record after another leaves the disk
 * idle, so it hints at those that it will probably want next. It changes no result.
 *
 * A hint is wasted on a record that the system has in memory. So a search times some of its misses,
 * and hints only while they are slow. Each workspace learns that for itself, and threads share
 * nothing. */
#ifndef HOPVEC_GRAPH_SEARCH_READ_AHEAD_H
#define HOPVEC_GRAPH_SEARCH_READ_AHEAD_H

#include "graph/nodes/operation.h"

/* Zeroed, and kept from one search to the next. */
typedef struct hv_reader {
    bool cold;        /* Misses are slow, and the store takes hints. */
    unsigned watched; /* It times every one of this many more misses, */
    unsigned untimed; /* and otherwise the one after this many. */

    uint32_t hinted[HV_HINTS_REMEMBERED]; /* A ring of the latest, each plus one. */
    size_t hint_count;
} hv_reader;

hopvec_status hv_reader_pin_missing(hv_reader *reader, hv_operation *op, uint32_t node,
                                    hv_access access, hv_pin *pin);

/* As hv_pin_if_present(). `peeked` is what hv_pool_peek() gave for the node a moment ago. */
static inline hopvec_status hv_reader_pin(hv_reader *reader, hv_operation *op, uint32_t node,
                                          const void *peeked, hv_access access, hv_pin *pin)
{
    return peeked ? hv_pin_if_present(op, node, access, pin)
                  : hv_reader_pin_missing(reader, op, node, access, pin);
}

/* For a reader that is cold, with no pin or lock held. It passes over a record that is cached or
 * was hinted at lately. */
void hv_reader_hint(hv_reader *reader, const hv_operation *op, uint32_t node);

#endif
