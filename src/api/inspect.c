/* Calls that look at an index without searching it. */
#include "api/arguments.h"
#include "api/internal.h"
#include "base/hash.h"
#include "cache/cache.h"
#include "persist/blobs.h"

hopvec_status hopvec_get(hopvec_index *index, uint64_t id, float *vector, size_t dim)
{
    uint32_t owner;
    hv_pin pin;
    HV_TRY(hv_check_shape(index, vector, dim, "vector"));
    HV_TRY(hv_enter(index));
    hopvec_status status = hv_graph_pin_id(&index->graph, id, &owner, &pin);
    if (status == HOPVEC_OK) {
        hv_record_get_vector(&index->graph.layout, hv_pinned(&pin), vector);
        hv_pool_unpin(&index->graph.pool, &pin);
    }
    hv_gate_leave(&index->gate);
    return status;
}

hopvec_status hopvec_try_contains(hopvec_index *index, uint64_t id, bool *contained)
{
    HV_REQUIRE(contained);
    *contained = false;
    HV_TRY(hv_enter(index));
    *contained = hv_nodes_find_owner(&index->graph.nodes, id) != HV_NONE;
    hv_gate_leave(&index->gate);
    return HOPVEC_OK;
}

bool hopvec_contains(hopvec_index *index, uint64_t id)
{
    bool contained = false;
    (void)hopvec_try_contains(index, id, &contained);
    return contained;
}

/* Takes the table's lock, as a replace makes the count dip for a moment. */
static uint64_t count_ids(hv_nodes *nodes)
{
    pthread_mutex_lock(&nodes->lock);
    uint64_t count = nodes->id_count;
    pthread_mutex_unlock(&nodes->lock);
    return count;
}

hopvec_status hopvec_try_count(hopvec_index *index, uint64_t *count)
{
    HV_REQUIRE(count);
    *count = 0;
    HV_TRY(hv_enter(index));
    *count = count_ids(&index->graph.nodes);
    hv_gate_leave(&index->gate);
    return HOPVEC_OK;
}

uint64_t hopvec_count(hopvec_index *index)
{
    uint64_t count = 0;
    (void)hopvec_try_count(index, &count);
    return count;
}

uint32_t hopvec_dim(const hopvec_index *index)
{
    return index ? index->graph.layout.dim : 0;
}

hopvec_cache *hopvec_index_cache(hopvec_index *index)
{
    return index ? index->cache : NULL;
}

hopvec_status hopvec_list_ids(hopvec_index *index, uint64_t *position, size_t capacity,
                              uint64_t *ids, size_t *found)
{
    HV_REQUIRE(found);
    *found = 0;
    HV_REQUIRE(position);
    if (capacity)
        HV_REQUIRE(ids);
    HV_TRY(hv_enter(index));
    hv_nodes *nodes = &index->graph.nodes;
    for (; *position < nodes->limit && *found < capacity; ++*position)
        if (hv_owner(nodes, (uint32_t)*position) != HV_NONE)
            ids[(*found)++] = hv_node_at(nodes, (uint32_t)*position)->id;
    hv_gate_leave(&index->gate);
    return HOPVEC_OK;
}

hopvec_status hopvec_check(hopvec_index *index, const hopvec_job *given)
{
    hv_job job;
    HV_TRY(hv_read_job(index, given, &job));
    HV_TRY(hv_become_writer(index));
    hv_findings findings = {.report = job.damage, .context = job.damage_context};
    hopvec_status status = hv_graph_check(&index->graph, &job.progress, &findings);
    pthread_mutex_unlock(&index->writer);
    if (status != HOPVEC_OK || findings.count == 0)
        return status;
    if (findings.count == 1)
        return HV_FAIL(HOPVEC_CORRUPT, "%s", findings.first);
    return HV_FAIL(HOPVEC_CORRUPT, "%.960s (the first of %llu faults)", findings.first,
                   (unsigned long long)findings.count);
}

hopvec_status hopvec_warm(hopvec_index *index, const hopvec_job *given)
{
    hv_job job;
    HV_TRY(hv_read_job(index, given, &job));
    HV_TRY(hv_enter(index));
    hopvec_status status = hv_graph_warm(&index->graph, &job.progress);
    hv_gate_leave(&index->gate);
    return status;
}

hopvec_status hopvec_get_stats(hopvec_index *index, hopvec_stats *stats)
{
    HV_TRY(hv_enter(index));
    hv_graph *graph = &index->graph;
    uint32_t entry = graph->entry, dead = graph->dead_records;
    uint64_t records = (uint64_t)graph->live_records + dead;
    hopvec_stats value = {
        .dim = graph->layout.dim,
        .metric = graph->layout.metric,
        .vector_type = graph->layout.type,
        .no_sketches = graph->layout.bits == 0,
        .read_only = index->read_only,
        .uncommitted = graph->nodes.changed || index->unsynced,
        .ef_construction = graph->ef_construction,
        .format_version = HOPVEC_FORMAT_VERSION,
        .seed = graph->seed,
        .kernel = graph->kernels->name,
        .count = count_ids(&graph->nodes),
        .records = records,
        .removed_records = dead,
        .record_bytes = graph->layout.bytes,
        .levels = entry == HV_NONE ? 0 : hv_node_at(&graph->nodes, entry)->level + 1u,
        .file_bytes = index->file ? hv_file_bytes(index->file) : 0,
        .cache_bytes = index->cache->budget,
        .cache_used_bytes = graph->pool.bytes,
        .full_cache_bytes = hv_pool_bytes_for(&graph->pool, records),
        .overhead_bytes = index->memory.bytes + sizeof(hopvec_cache) + HV_BLOCK_OVERHEAD,
        .page_bytes = hv_pool_page_bytes(&graph->pool),
        .hits = graph->hits,
        .misses = graph->pool.misses,
        .evictions = graph->pool.evictions,
        .searches = graph->searches,
        .hops = graph->hops,
        .bytes_read = graph->bytes_read,
    };
    hv_gate_leave(&index->gate);
    return hv_write_struct(stats, &value, sizeof value, "hopvec_stats");
}

void hv_index_use_exact_visited(hopvec_index *index, bool enabled)
{
    index->graph.exact_visited = enabled;
}

hopvec_status hv_index_digest(hopvec_index *index, uint64_t *digest)
{
    HV_TRY(hv_become_writer(index));
    hv_graph *graph = &index->graph;
    hopvec_status status = HOPVEC_OK;
    *digest = graph->entry;
    for (uint32_t node = 0; node < graph->nodes.limit && status == HOPVEC_OK; node++) {
        if (hv_owner(&graph->nodes, node) != HV_NONE)
            *digest = hv_mix(*digest ^ hv_node_at(&graph->nodes, node)->id);
        if (hv_state(&graph->nodes, node) < HV_LIVE)
            continue;
        status = hv_graph_copy(graph, node, (hv_record *)index->blob, graph->layout.bytes);
        *digest = graph->kernels->checksum(index->blob, graph->layout.bytes, *digest);
    }
    pthread_mutex_unlock(&index->writer);
    return status;
}
