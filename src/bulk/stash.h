/* The stash: a build's rows, at the start of its spill and in the order in which they came. Each
 * has its id, and its vector as a record holds it. */
#ifndef HOPVEC_BULK_STASH_H
#define HOPVEC_BULK_STASH_H

#include "bulk/spill.h"

size_t hv_stashed_bytes(const hv_layout *layout);

/* Makes an item of that size, for hv_spill_write(). */
void hv_stash_pack(const hv_layout *layout, uint64_t id, const hv_record *record, void *item);

/* Reads a row into a record with no links. */
hopvec_status hv_stash_load(const hv_spill *spill, size_t row, uint64_t *id, hv_record *record);

#endif
