/* hopvec_salvage(): adds the vectors that remain to a new index. Links are not worth keeping, since
 * any of them may lead to what is lost. */
#include "api/open.h"
#include "api/write.h"
#include "graph/record/vector.h"
#include "persist/remains.h"

#define BATCH_BYTES ((size_t)4 << 20)

typedef struct salvage {
    hopvec_index *source;
    hv_remains remains;
    hopvec_index *target; /* NULL if it only reports. */
    hv_job job;
    hopvec_salvage_stats stats;

    uint32_t *copies; /* For a node of level 0, 1 + the sound node above it; or 0. */
    float *vector;
    uint64_t *ids;
    uint8_t *records;
    size_t count, capacity;
} salvage;

static bool holds_vector(hv_stored_entry entry)
{
    return entry.state == HV_LIVE && entry.level == 0;
}

static hv_record *next_record(const salvage *run)
{
    return (hv_record *)(run->records + run->count * run->source->graph.layout.bytes);
}

static hopvec_status read_vector(salvage *run, uint32_t node)
{
    hopvec_index *source = run->source;
    hv_record *record = next_record(run);
    HV_TRY(hv_remains_get_record(&run->remains, node, record));
    if (record->lost || !hv_record_vector_is_sound(&source->graph.layout, record, run->vector))
        return HV_FAIL(HOPVEC_CORRUPT, "%s: record %u %s", source->graph.name, node,
                       record->lost ? "was found damaged" : "holds an impossible vector");
    return HOPVEC_OK;
}

/* Reads the records that no id leads to, to report on them and to find second copies of vectors. */
static hopvec_status read_other_records(salvage *run)
{
    hv_remains *remains = &run->remains;
    for (uint32_t node = 0; node < remains->meta.node_limit; node++) {
        hv_stored_entry entry = remains->entries[node];
        if (!hv_state_has_record(entry.state) || holds_vector(entry))
            continue;
        HV_TRY(hv_report_progress(&run->job.progress, 0, remains->meta.node_limit));
        hv_record *record = next_record(run);
        hopvec_status status = hv_remains_get_record(remains, node, record);
        if (hv_is_damage(remains, status)) {
            hv_set_message("%s: it held no id's only copy", hopvec_last_error());
            hv_report_finding(remains->findings, NULL);
            continue;
        }
        HV_TRY(status);
        if (entry.state == HV_LIVE && entry.level == 1 && record->down < remains->meta.node_limit)
            run->copies[record->down] = node + 1;
    }
    return HOPVEC_OK;
}

/* Reads the vector of a live node or an alias into the batch. */
static hopvec_status read_vector_of(salvage *run, uint32_t node)
{
    hv_remains *remains = &run->remains;
    uint32_t owner = holds_vector(remains->entries[node]) ? node : remains->entries[node].parent;
    if (owner >= remains->meta.node_limit || !holds_vector(remains->entries[owner]))
        return HV_FAIL(HOPVEC_CORRUPT, "%s: the node table has lost the entry of record %u",
                       run->source->graph.name, owner);
    hopvec_status status = read_vector(run, owner);
    if (!hv_is_damage(remains, status) || !run->copies[owner])
        return status;
    if (owner == node) {
        hv_set_message("%s: an upper level has a copy of its vector", hopvec_last_error());
        hv_report_finding(remains->findings, NULL);
    }
    return read_vector(run, run->copies[owner] - 1);
}

static hopvec_status add_batch(salvage *run)
{
    hv_job job = {.threads = run->job.threads};
    size_t count = run->count;
    run->count = 0;
    run->stats.saved += count;
    return run->target ? hv_add_records(run->target, run->ids, run->records, count, &job)
                       : HOPVEC_OK;
}

static hopvec_status copy_vectors(salvage *run)
{
    hv_remains *remains = &run->remains;
    uint32_t limit = remains->meta.node_limit;
    for (uint32_t node = 0; node < limit; node++) {
        hv_stored_entry entry = remains->entries[node];
        if (!holds_vector(entry) && entry.state != HV_ALIAS)
            continue;
        HV_TRY(hv_report_progress(&run->job.progress, node, limit));
        hopvec_status status = read_vector_of(run, node);
        if (hv_is_damage(remains, status)) {
            hv_set_message("%s: id %llu is lost", hopvec_last_error(),
                           (unsigned long long)entry.id);
            hv_report_finding(remains->findings, &entry.id);
            run->stats.lost++;
            continue;
        }
        HV_TRY(status);
        run->ids[run->count++] = entry.id;
        if (run->count == run->capacity)
            HV_TRY(add_batch(run));
    }
    HV_TRY(add_batch(run));
    return hv_report_progress(&run->job.progress, limit, limit);
}

static hopvec_status start_target(salvage *run, const char *path, const hopvec_options *given)
{
    hopvec_index *source = run->source;
    const hv_meta *meta = &run->remains.meta;
    hopvec_options options = {.dim = meta->dim,
                              .metric = (hopvec_metric)meta->metric,
                              .vector_type = (hopvec_vector_type)meta->vector_type,
                              .ef_construction = meta->ef_construction,
                              .seed = meta->seed,
                              .cache = source->cache,
                              .kernel = given->kernel,
                              .allocator = given->allocator};
    return hv_start_new(path, &options, meta->bits, source->storage.file, &run->target);
}

static hopvec_status allocate_buffers(salvage *run)
{
    hv_memory *memory = &run->source->memory;
    const hv_layout *layout = &run->source->graph.layout;
    size_t limit = run->remains.meta.node_limit, most = BATCH_BYTES / layout->bytes;
    run->capacity = limit < most ? limit + 1 : most;
    run->copies = hv_allocate_zeroed(memory, limit, sizeof *run->copies);
    run->vector = hv_allocate(memory, layout->dim, sizeof *run->vector);
    run->ids = hv_allocate(memory, run->capacity, sizeof *run->ids);
    run->records = hv_allocate(memory, run->capacity, layout->bytes);
    return run->copies && run->vector && run->ids && run->records ? HOPVEC_OK : HOPVEC_NO_MEMORY;
}

static hopvec_status run_salvage(salvage *run, const char *damaged, const char *path,
                                 const hopvec_options *options)
{
    hv_remains *remains = &run->remains;
    HV_TRY(hv_start_existing(damaged, options, remains->findings, &run->source, &remains->meta));
    remains->source = &run->source->storage;
    if (path)
        HV_TRY(start_target(run, path, options));
    HV_TRY(hv_remains_gather(remains));
    run->stats.unknown = remains->lost_entries;
    HV_TRY(allocate_buffers(run));
    HV_TRY(read_other_records(run));
    HV_TRY(copy_vectors(run));
    const hv_user_data *user_data = &remains->meta.user_data;
    return path ? hopvec_commit(run->target, user_data->bytes, user_data->size) : HOPVEC_OK;
}

static void free_salvage(salvage *run)
{
    hopvec_index *source = run->source;
    void *buffers[] = {run->copies, run->vector, run->ids, run->records};
    for (size_t nth = 0; source && nth < sizeof buffers / sizeof *buffers; nth++)
        hv_release(&source->memory, buffers[nth]);
    hv_remains_free(&run->remains);
    hv_close_quietly(run->target);
    hv_close_quietly(source);
}

hopvec_status hopvec_salvage(const char *damaged, const char *path, const hopvec_options *given,
                             const hopvec_job *given_job, hopvec_salvage_stats *stats)
{
    salvage run = {0};
    hopvec_options options;
    HV_TRY(hv_read_struct(&options, sizeof options, given, "hopvec_options"));
    HV_TRY(hv_read_job_alone(given_job, &run.job));
    if (stats)
        HV_TRY(hv_write_struct(stats, &run.stats, sizeof run.stats, "hopvec_salvage_stats"));
    hv_findings findings = {.report = run.job.damage, .context = run.job.damage_context};
    options.read_only = true;
    run.remains.findings = &findings;
    run.remains.progress = &run.job.progress;
    hopvec_status status = run_salvage(&run, damaged, path, &options);
    free_salvage(&run);
    if (status == HOPVEC_OK && stats)
        status = hv_write_struct(stats, &run.stats, sizeof run.stats, "hopvec_salvage_stats");
    return status;
}
