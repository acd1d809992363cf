/* Commit, rollback, refresh, save and compact. */
#include "graph/update/change.h"
#include "persist/blobs.h"

hopvec_status hopvec_flush(hopvec_index *index)
{
    HV_TRY(hv_become_writer(index));
    hopvec_status status = hv_flush(index);
    pthread_mutex_unlock(&index->writer);
    return status;
}

static hopvec_status commit(hopvec_index *index, const void *user_data, size_t size)
{
    hv_user_data *pending = &index->pending_user_data;
    hv_nodes *nodes = &index->graph.nodes;
    if (user_data && (size != pending->size || memcmp(user_data, pending->bytes, size) != 0)) {
        memcpy(pending->bytes, user_data, size);
        pending->size = size;
        nodes->changed = true;
    }
    HV_TRY(hv_flush(index));
    if (index->unsynced && index->store.commit)
        HV_TRY(hv_store_outcome(index, index->store.commit(index->store.context, hv_call_context()),
                                "commit"));
    nodes->changed = index->unsynced = false;
    pthread_mutex_lock(&nodes->lock);
    index->user_data = *pending;
    pthread_mutex_unlock(&nodes->lock);
    return HOPVEC_OK;
}

hopvec_status hopvec_commit(hopvec_index *index, const void *user_data, size_t size)
{
    HV_TRY(hv_check_writable(index));
    if (size > HOPVEC_MAX_USER_DATA)
        return HV_FAIL(HOPVEC_INVALID, "the user data has %zu bytes, but at most %u are allowed",
                       size, HOPVEC_MAX_USER_DATA);
    if (size)
        HV_REQUIRE(user_data);
    HV_TRY(hv_become_writer(index));
    hopvec_status status = commit(index, user_data, size);
    pthread_mutex_unlock(&index->writer);
    return status;
}

hopvec_status hopvec_user_data(hopvec_index *index, void *buffer, size_t capacity, size_t *size)
{
    HV_REQUIRE(size);
    if (capacity)
        HV_REQUIRE(buffer);
    HV_TRY(hv_enter(index));
    pthread_mutex_lock(&index->graph.nodes.lock);
    *size = index->user_data.size;
    if (*size && *size <= capacity)
        memcpy(buffer, index->user_data.bytes, *size);
    pthread_mutex_unlock(&index->graph.nodes.lock);
    hv_gate_leave(&index->gate);
    if (*size > capacity)
        return HV_FAIL(HOPVEC_INVALID, "the user data has %zu bytes, but the buffer only %zu",
                       *size, capacity);
    return HOPVEC_OK;
}

/* With the gate closed, after the store has moved: follows it. */
static hopvec_status follow_store(hopvec_index *index, bool *changed)
{
    hv_meta meta;
    bool unsound = index->broken, intact = !unsound && !index->graph.nodes.changed;
    index->broken = true;
    HV_TRY(hv_get_meta(index, &meta));
    *changed = !intact || meta.stamp != index->stored_stamp;
    if (*changed)
        return hv_load(index, &meta, unsound);
    index->user_data = meta.user_data; /* A commit that failed to sync may stand after all. */
    index->broken = false;
    return HOPVEC_OK;
}

static hopvec_status roll_back(hopvec_index *index, bool *changed)
{
    if (index->store.rollback) {
        hopvec_status status = index->store.rollback(index->store.context, hv_call_context());
        /* A handle whose file was overwritten has the only copy of its contents, to be saved. */
        index->broken |= status != HOPVEC_OK && !(index->file && hv_file_overwritten(index->file));
        HV_TRY(hv_store_outcome(index, status, "roll back"));
    }
    HV_TRY(follow_store(index, changed));
    index->unsynced = false;
    return HOPVEC_OK;
}

static hopvec_status refresh(hopvec_index *index, bool *changed)
{
    if (index->file && !index->read_only) /* Nobody else can have committed. */
        return index->broken ? roll_back(index, changed) : HOPVEC_OK;
    if (index->file)
        HV_TRY(hv_file_refresh(index->file));
    return follow_store(index, changed);
}

/* A fork must not wait for a host's callbacks, so there a child abandons the index instead. */
static void begin_reload(hopvec_index *index)
{
    hv_gate_close(&index->gate);
    if (!index->host_store)
        hv_defer_forks();
    index->reloading = true;
}

static void end_reload(hopvec_index *index)
{
    index->reloading = false;
    if (!index->host_store)
        hv_allow_forks();
    hv_gate_open(&index->gate);
}

static hopvec_status run_alone(hopvec_index *index, hopvec_status (*run)(hopvec_index *, bool *),
                               bool *changed)
{
    HV_TRY(hv_check_not_abandoned(index));
    pthread_mutex_lock(&index->writer);
    begin_reload(index);
    hopvec_status status = run(index, changed);
    end_reload(index);
    pthread_mutex_unlock(&index->writer);
    return status;
}

static bool is_in_memory(const hopvec_index *index)
{
    return !index->graph.pool.source.read;
}

hopvec_status hopvec_rollback(hopvec_index *index)
{
    bool changed = false;
    HV_REQUIRE(index);
    if (is_in_memory(index))
        return HV_FAIL(HOPVEC_UNSUPPORTED, "an index with no file has no commit to return to");
    if (index->host_store && !index->store.rollback)
        return HV_FAIL(HOPVEC_UNSUPPORTED, "the host's store has no rollback callback: roll back "
                                           "in the host, then call hopvec_refresh()");
    return run_alone(index, roll_back, &changed);
}

hopvec_status hopvec_refresh(hopvec_index *index, bool *changed)
{
    bool unwanted = false;
    changed = changed ? changed : &unwanted;
    *changed = false;
    HV_REQUIRE(index);
    return is_in_memory(index) ? HOPVEC_OK : run_alone(index, refresh, changed);
}

/* With no path it replaces the index's file. The caller closes `*copy`, or takes it over. */
static hopvec_status write_file(hopvec_index *index, const char *path, const hv_job *job,
                                uint64_t *omitted, hv_file **copy)
{
    HV_TRY(hv_file_create(path, index->file, index->graph.layout.bytes, &index->memory, copy));
    hopvec_store store = hv_file_store(*copy);
    HV_TRY(hv_write_copy(index, &store, &job->progress, omitted));
    if (!path)
        HV_TRY(hv_file_check_ours(index->file));
    return store.commit(store.context, NULL);
}

static hopvec_status save(hopvec_index *index, const char *path, const hv_job *job,
                          uint64_t *omitted)
{
    hv_file *copy = NULL;
    hopvec_status status = write_file(index, path, job, omitted, &copy);
    hv_file_close(copy);
    return status;
}

/* Once this handle closes, what it holds of an overwritten file is gone. So a part is worth saving.
 */
static hopvec_status rescue(hopvec_index *index, const char *path, const hv_job *job)
{
    uint64_t omitted = 0;
    HV_TRY(save(index, path, job, &omitted));
    return HV_FAIL(HOPVEC_CORRUPT,
                   "%.400s: was overwritten while open, which cost %llu records that were not "
                   "cached. %.400s has the rest; from there " HV_SALVAGE_ADVICE,
                   index->name, (unsigned long long)omitted, path);
}

hopvec_status hopvec_save(hopvec_index *index, const char *path, const hopvec_job *given)
{
    hv_job job;
    HV_REQUIRE(path);
    HV_TRY(hv_read_job(index, given, &job));
    HV_TRY(hv_become_writer(index));
    hopvec_status status = save(index, path, &job, NULL);
    if (status == HOPVEC_CORRUPT && index->file && hv_file_overwritten(index->file))
        status = rescue(index, path, &job);
    pthread_mutex_unlock(&index->writer);
    return status;
}

/* Every node has a new number, so nothing cached is worth keeping. */
static hopvec_status move_to(hopvec_index *index, hv_file *file)
{
    bool changed = false;
    begin_reload(index);
    hv_pool_clear(&index->graph.pool);
    hv_nodes_clear(&index->graph.nodes);
    hv_file_close(index->file);
    index->file = file;
    index->store = hv_file_store(file);
    index->broken = true;
    hopvec_status status = follow_store(index, &changed);
    end_reload(index);
    return status;
}

/* Nodes keep their numbers, so the table shrinks only as far as the highest in use. */
static void give_back_memory(hopvec_index *index)
{
    hv_graph *graph = &index->graph;
    hv_pool_shrink(&graph->pool);
    begin_reload(index);
    graph->reloads++;
    graph->reuses++;
    hv_nodes_trim(&graph->nodes);
    hv_pool_trim(&graph->pool, graph->nodes.limit);
    end_reload(index);
}

static hopvec_status compact(hopvec_index *index, const hv_job *job)
{
    hv_workspace *work = NULL;
    hv_file *copy = NULL;
    HV_TRY(hv_workspace_take(&index->graph, &work));
    hopvec_status status = hv_sweep_all(work, &job->progress);
    hv_workspace_return(work);
    HV_TRY(status);
    if (is_in_memory(index))
        give_back_memory(index);
    if (!index->file)
        return hv_flush(index);
    status = write_file(index, NULL, job, NULL, &copy);
    if (!copy || !hv_file_published(copy)) {
        hv_file_close(copy);
        return status;
    }
    HV_TRY(move_to(index, copy));
    index->unsynced = status != HOPVEC_OK;
    return status;
}

hopvec_status hopvec_compact(hopvec_index *index, const hopvec_job *given)
{
    hv_job job;
    HV_TRY(hv_check_writable(index));
    HV_TRY(hv_read_job(index, given, &job));
    HV_TRY(hv_become_writer(index));
    hopvec_status status;
    unsigned mends = 0;
    do
        status = compact(index, &job);
    while (hv_mend_after(index, &status, &mends));
    pthread_mutex_unlock(&index->writer);
    return status;
}
