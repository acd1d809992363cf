/* Sizing the bloom filter. Its size follows from the walk alone, so a walk can be repeated. */
#include "graph/search/visited.h"

#include "graph/tuning.h"

#include <string.h>

hopvec_status hv_visited_grow(hv_visited *visited, hv_memory *memory, size_t more)
{
    if (visited->exact)
        return hv_set_reserve(&visited->set, memory, more);
    size_t count = visited->count;
    unsigned order = HV_LEAST_BLOOM_ORDER;
    while (((size_t)1 << order) < HV_BLOOM_WORDS_PER_NODE * (2 * count + more))
        order++;
    size_t words = (size_t)1 << order;
    if (words > visited->word_capacity) {
        /* One allocation: the words, then the list. */
        uint64_t *both =
            hv_allocate(memory, words, sizeof *both + sizeof(uint32_t) / HV_BLOOM_WORDS_PER_NODE);
        if (!both)
            return HOPVEC_NO_MEMORY;
        if (count)
            memcpy(both + words, visited->nodes, count * sizeof(uint32_t));
        hv_release(memory, visited->words);
        visited->words = both;
        visited->nodes = (uint32_t *)(both + words);
        visited->word_capacity = words;
    }
    memset(visited->words, 0, words * sizeof *visited->words);
    visited->shift = 64 - order;
    visited->room = words / HV_BLOOM_WORDS_PER_NODE;
    visited->count = 0;
    while (visited->count < count)
        hv_visited_add(visited, visited->nodes[visited->count]);
    return HOPVEC_OK;
}

hopvec_status hv_visited_reset(hv_visited *visited, hv_memory *memory, size_t expected, bool exact)
{
    visited->exact = exact;
    visited->count = visited->room = 0;
    hv_set_clear(&visited->set);
    return hv_visited_grow(visited, memory, expected);
}

void hv_visited_free(hv_visited *visited, hv_memory *memory)
{
    hv_release(memory, visited->words);
    hv_set_free(&visited->set, memory);
}
