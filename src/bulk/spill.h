/* The spill: a scratch file beside the index, for what a build cannot keep in memory. It holds
 * items that each begin with a checksum. Any number of threads may use it. */
#ifndef HOPVEC_BULK_SPILL_H
#define HOPVEC_BULK_SPILL_H

#include "graph/nodes/graph.h"

typedef struct hv_spill {
    const hv_graph *graph;
    int fd; /* -1 until it is open. */
    _Atomic uint64_t size;
} hv_spill;

/* Close it also after a failure. */
hopvec_status hv_spill_open(hv_spill *spill, const hv_graph *graph, const char *path);
void hv_spill_close(hv_spill *spill);

/* The offset of so many bytes at its end, which are the caller's to write. */
uint64_t hv_spill_extend(hv_spill *spill, uint64_t bytes);

/* Sets the first eight bytes of each of `count` items, and writes them. */
hopvec_status hv_spill_write(const hv_spill *spill, uint64_t offset, void *items, size_t count,
                             size_t item_bytes);
hopvec_status hv_spill_read(const hv_spill *spill, uint64_t offset, void *item, size_t item_bytes);

#endif
