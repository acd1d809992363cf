/* The nodes that a walk has visited, the paper's v: a bloom filter, or an exact set for cursors.
 *
 * A false positive hides a node, so the filter is kept sparse: at most one node for each two
 * 64-bit words, with five bits in one word, errs about once in 50,000 look-ups. It remembers its
 * nodes in a list, and so can grow. It hashes node numbers, so results never depend on the cache.
 * Scalar on purpose: POWER9 has no 64-bit vector multiply, so a VSX version is slower. */
#ifndef HOPVEC_GRAPH_SEARCH_VISITED_H
#define HOPVEC_GRAPH_SEARCH_VISITED_H

#include "base/set.h"

typedef struct hv_visited {
    uint64_t *words;
    unsigned shift; /* From a hash to its word. */
    size_t word_capacity;
    uint32_t *nodes;
    size_t count;
    size_t room; /* The count at which it must grow. */
    bool exact;
    hv_set set;
} hv_visited;

hopvec_status hv_visited_reset(hv_visited *visited, hv_memory *memory, size_t expected, bool exact);
hopvec_status hv_visited_grow(hv_visited *visited, hv_memory *memory, size_t more);
void hv_visited_free(hv_visited *visited, hv_memory *memory);

/* Makes room for `more` calls of hv_visited_add(). */
static inline hopvec_status hv_visited_reserve(hv_visited *visited, hv_memory *memory, size_t more)
{
    return visited->count + more <= visited->room ? HOPVEC_OK
                                                  : hv_visited_grow(visited, memory, more);
}

static inline uint64_t hv_bloom_hash(uint32_t node)
{
    uint64_t hash = (node + UINT64_C(1)) * 0x9e3779b97f4a7c15u;
    return (hash ^ hash >> 32) * 0xd6e8feb86659fd93u;
}

static inline uint64_t hv_bloom_bits(uint64_t hash)
{
    const uint64_t one = 1;
    return one << (hash >> 8 & 63) | one << (hash >> 14 & 63) | one << (hash >> 20 & 63) |
           one << (hash >> 26 & 63) | one << (hash >> 32 & 63);
}

static inline bool hv_visited_has(const hv_visited *visited, uint32_t node)
{
    if (visited->exact)
        return hv_set_has(&visited->set, node);
    uint64_t hash = hv_bloom_hash(node), bits = hv_bloom_bits(hash);
    return (visited->words[hash >> visited->shift] & bits) == bits;
}

static inline void hv_visited_add(hv_visited *visited, uint32_t node)
{
    if (visited->exact) {
        hv_set_add(&visited->set, node);
        return;
    }
    uint64_t hash = hv_bloom_hash(node);
    visited->words[hash >> visited->shift] |= hv_bloom_bits(hash);
    visited->nodes[visited->count++] = node;
}

#endif
