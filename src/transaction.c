/* Commit, rollback, refresh, save and compact. */
#include "blobs.h"
#include "graph/change.h"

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
        index->broken |= status != HOPVEC_OK;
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

static hopvec_status run_alone(hopvec_index *index, hopvec_status (*run)(hopvec_index *, bool *),
                               bool *changed)
{
    pthread_mutex_lock(&index->writer);
    hv_gate_close(&index->gate);
    hopvec_status status = run(index, changed);
    hv_gate_open(&index->gate);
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

/* The caller closes `*copy`, or takes it over. */
static hopvec_status write_file(hopvec_index *index, const char *path, const hv_job *job,
                                hv_file **copy)
{
    HV_TRY(hv_file_create(path, path ? NULL : index->file, index->graph.layout.bytes,
                          &index->memory, copy));
    hopvec_store store = hv_file_store(*copy);
    HV_TRY(hv_write_copy(index, &store, &job->progress));
    return store.commit(store.context, NULL);
}

hopvec_status hopvec_save(hopvec_index *index, const char *path, const hopvec_job *given)
{
    hv_job job;
    hv_file *copy = NULL;
    HV_REQUIRE(path);
    HV_TRY(hv_read_job(index, given, &job));
    HV_TRY(hv_become_writer(index));
    hopvec_status status = write_file(index, path, &job, &copy);
    pthread_mutex_unlock(&index->writer);
    hv_file_close(copy);
    return status;
}

/* Every node has a new number, so nothing cached is worth keeping. */
static hopvec_status move_to(hopvec_index *index, hv_file *file)
{
    bool changed = false;
    hv_gate_close(&index->gate);
    hv_pool_clear(&index->graph.pool);
    hv_nodes_clear(&index->graph.nodes);
    hv_file_close(index->file);
    index->file = file;
    index->store = hv_file_store(file);
    index->broken = true;
    hopvec_status status = follow_store(index, &changed);
    hv_gate_open(&index->gate);
    return status;
}

static hopvec_status compact(hopvec_index *index, const hv_job *job)
{
    hv_workspace *work = NULL;
    hv_file *copy = NULL;
    HV_TRY(hv_workspace_take(&index->graph, &work));
    hopvec_status status = hv_sweep_all(work, &job->progress);
    hv_workspace_return(work);
    HV_TRY(status);
    if (!index->file)
        return hv_flush(index);
    status = write_file(index, NULL, job, &copy);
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
    hopvec_status status = compact(index, &job);
    pthread_mutex_unlock(&index->writer);
    return status;
}
