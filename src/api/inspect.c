/* Calls that look at an index without searching it. */
#include "api/arguments.h"
#include "graph/nodes/check.h"
#include "graph/record/vector.h"
#include "store/file_store.h"

hopvec_status hopvec_get(hopvec_index *index, uint64_t id, float *vector, size_t dim)
{
    hv_pin pin;
    HV_TRY(hv_check_shape(index, vector, dim, "vector"));
    HV_TRY(hv_enter(index));
    hv_operation op = hv_operation_on(&index->graph, &index->memory);
    hopvec_status status = hv_pin_present_id(&op, id, &pin);
    if (status == HOPVEC_OK) {
        hv_record_get_vector(&index->graph.layout, hv_pinned(&pin), vector);
        hv_unpin(&op, &pin);
    }
    hv_leave(index);
    return status;
}

hopvec_status hopvec_try_contains(hopvec_index *index, uint64_t id, bool *contained)
{
    HV_REQUIRE(contained);
    *contained = false;
    HV_TRY(hv_enter(index));
    *contained = hv_nodes_find_owner(&index->graph.nodes, id) != HV_NONE;
    hv_leave(index);
    return HOPVEC_OK;
}

bool hopvec_contains(hopvec_index *index, uint64_t id)
{
    bool contained = false;
    (void)hopvec_try_contains(index, id, &contained);
    return contained;
}

hopvec_status hopvec_try_count(hopvec_index *index, uint64_t *count)
{
    HV_REQUIRE(count);
    *count = 0;
    HV_TRY(hv_enter(index));
    *count = hv_nodes_count_ids(&index->graph.nodes);
    hv_leave(index);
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
    for (; *position < hv_node_limit(nodes) && *found < capacity; ++*position)
        if (hv_owner(nodes, (uint32_t)*position) != HV_NONE)
            ids[(*found)++] = hv_id(nodes, (uint32_t)*position);
    hv_leave(index);
    return HOPVEC_OK;
}

hopvec_status hopvec_check(hopvec_index *index, const hopvec_job *given)
{
    hv_job job;
    HV_TRY(hv_read_job(index, given, &job));
    HV_TRY(hv_become_sole_writer(index));
    hv_findings findings = {.report = job.damage, .context = job.damage_context};
    hv_operation op = hv_operation_on(&index->graph, &index->memory);
    hopvec_status status = hv_graph_check(&op, &job.progress, &findings);
    hv_cease_sole_writing(index);
    if (status != HOPVEC_OK || findings.count == 0)
        return status;
    if (findings.count == 1)
        return HV_FAIL(HOPVEC_CORRUPT, "%s", findings.first);
    return HV_FAIL(HOPVEC_CORRUPT, "%.960s (the first of %llu faults)", findings.first,
                   (unsigned long long)findings.count);
}

hopvec_status hopvec_get_stats(hopvec_index *index, hopvec_stats *stats)
{
    HV_TRY(hv_enter(index));
    hv_graph *graph = &index->graph;
    uint32_t entry = HV_LOAD_RELAXED(&graph->entry),
             dead = HV_LOAD_RELAXED(&graph->nodes.dead_records);
    uint64_t records = (uint64_t)HV_LOAD_RELAXED(&graph->nodes.live_records) + dead;
    hv_counts totals = hv_totals(graph);
    hopvec_stats value = {
        .dim = graph->layout.dim,
        .metric = graph->layout.metric,
        .vector_type = graph->layout.type,
        .no_sketches = graph->layout.bits == 0,
        .read_only = index->read_only,
        .uncommitted = hv_handle_has_changes(index),
        .ef_construction = graph->ef_construction,
        .format_version = HOPVEC_FORMAT_VERSION,
        .seed = graph->seed,
        .kernel = graph->kernels->name,
        .count = hv_nodes_count_ids(&graph->nodes),
        .records = records,
        .removed_records = dead,
        .record_bytes = graph->layout.bytes,
        .levels = entry == HV_NONE ? 0 : hv_level(&graph->nodes, entry) + 1,
        .file_bytes = index->storage.file ? hv_file_bytes(index->storage.file) : 0,
        .cache_bytes = HV_LOAD_RELAXED(&index->cache->budget),
        .cache_used_bytes = HV_LOAD_RELAXED(&graph->pool.bytes),
        .full_cache_bytes = hv_pool_budget_for(&graph->pool, records),
        .overhead_bytes =
            HV_LOAD_RELAXED(&index->memory.bytes) + sizeof(hopvec_cache) + HV_ALLOCATION_OVERHEAD,
        .page_bytes = hv_pool_page_bytes(&graph->pool),
        .hits = totals.cache_hits,
        .misses = HV_LOAD_RELAXED(&graph->pool.misses),
        .evictions = HV_LOAD_RELAXED(&graph->pool.evictions),
        .searches = totals.searches,
        .hops = totals.hops,
        .bytes_read = totals.bytes_read,
        .sketch_bits = graph->layout.bits,
        .file_overwritten = index->storage.file && hv_file_found_overwritten(index->storage.file),
    };
    hv_leave(index);
    return hv_write_struct(stats, &value, sizeof value, "hopvec_stats");
}
