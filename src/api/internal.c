/* The switches and counts of the tests and the benchmark driver. */
#include "api/internal.h"

#include "api/handle.h"
#include "base/hash.h"
#include "cache/cache.h"

void hv_cache_use_discard_all(hopvec_cache *cache, bool enabled)
{
    hv_cache_set_discard_all(cache, enabled);
}

void hv_index_use_exact_visited(hopvec_index *index, bool enabled)
{
    index->graph.exact_visited = enabled;
}

hv_repeats hv_index_repeats(hopvec_index *index)
{
    hv_counts totals = hv_totals(&index->graph);
    const uint64_t *repeats = totals.repeats;
    return (hv_repeats){.noise = repeats[HV_REPEAT_NOISE],
                        .crowd = repeats[HV_REPEAT_CROWD],
                        .writer = repeats[HV_REPEAT_WRITER],
                        .scan = repeats[HV_REPEAT_SCAN]};
}

static hopvec_status digest_nodes(hopvec_index *index, uint64_t *digest)
{
    hv_graph *graph = &index->graph;
    hv_operation op = hv_operation_on(graph, &index->memory);
    hv_record *record = (hv_record *)index->storage.buffer;
    *digest = HV_LOAD_RELAXED(&graph->entry);
    for (uint32_t node = 0; node < hv_node_limit(&graph->nodes); node++) {
        if (hv_owner(&graph->nodes, node) != HV_NONE)
            *digest = hv_mix(*digest ^ hv_id(&graph->nodes, node));
        if (!hv_has_record(&graph->nodes, node))
            continue;
        HV_TRY(hv_copy_record(&op, node, record));
        *digest = graph->kernels->checksum(record, graph->layout.bytes, *digest);
    }
    return HOPVEC_OK;
}

hopvec_status hv_index_digest(hopvec_index *index, uint64_t *digest)
{
    HV_TRY(hv_become_sole_writer(index));
    hopvec_status status = digest_nodes(index, digest);
    hv_cease_sole_writing(index);
    return status;
}
