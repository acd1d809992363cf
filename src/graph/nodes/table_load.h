/* Loading the node table from its pages, over whatever it held. Everything in it that later code
 * relies on for its memory safety is verified, whatever the checksums say. */
#ifndef HOPVEC_GRAPH_NODES_TABLE_LOAD_H
#define HOPVEC_GRAPH_NODES_TABLE_LOAD_H

#include "graph/nodes/table_pages.h"

/* A table at rest. */
typedef struct hv_stored_table {
    const char *name; /* For messages. */
    uint32_t limit;
    uint32_t root;     /* The one owner that has no parent. */
    uint64_t page_sum; /* Of its pages' checksums. */

    void *context;
    /* Gives a verified page, which stays until the next call. Its nodes end before `end`. */
    hopvec_status (*read_page)(void *context, size_t page, uint32_t end, const uint8_t **bytes);
    /* Told before the entry of a node that has a record is replaced. */
    void (*replacing)(void *context, uint32_t node, const hv_stored_entry *entry);
} hv_stored_table;

/* For the writer, with nobody else using the table. It keeps the pages that have not changed,
 * unless the table is `unsound`: new, or left so by a load that failed. */
hopvec_status hv_nodes_load(hv_nodes *nodes, const hv_stored_table *stored, bool unsound);

#endif
