/* The best-first walk behind searches, cursors and inserts.
 *
 * One frontier serves all levels: going down is a link like any other, so a descent that ends in
 * the wrong cluster can still turn back. With sketches, a hop measures one node and estimates its
 * neighbours, and a node is visited once expanded. Without, a hop measures the neighbours, and a
 * node is visited once measured. */
#ifndef HOPVEC_GRAPH_WALK_H
#define HOPVEC_GRAPH_WALK_H

#include "api/workspace.h"

typedef enum hv_walk_kind {
    HV_WALK_NARROW, /* Keeps only a few times `ef` candidates. */
    HV_WALK_WIDE,   /* Keeps them all. */
    HV_WALK_STREAM  /* Also has an exact visited set and exact distances. */
} hv_walk_kind;

/* A multiple of ef, as a node is often in the frontier several times. HV_MAX_WIDTH is the most. */
static inline size_t hv_narrow_width(size_t ef)
{
    return 2 * ef + 32 + (ef < 32 ? ef : 32);
}

/* Starts a walk to `level` from the workspace's probe. */
hopvec_status hv_walk_begin(hv_workspace *work, unsigned level, size_t ef, hv_walk_kind kind);

/* Whether a node within the bound is left; it is then on top of the frontier. */
bool hv_walk_has_next(hv_workspace *work);

/* Expands that node. Sets hit->node to HV_NONE unless it is live and on the level sought. */
hopvec_status hv_walk_step(hv_workspace *work, hv_hit *hit);

/* Starts to bring `bytes` of a record into the CPU's cache. `record` may be NULL. */
static inline void hv_prefetch_record(const void *record, size_t offset, size_t bytes)
{
    for (size_t at = 0; record && at < bytes; at += HV_LINE)
        HV_PREFETCH((const uint8_t *)record + offset + at);
}

#endif
