/* Flush, commit, rollback and refresh. */
#include "api/handle.h"

#include <string.h>

void *hopvec_set_call_context(void *call)
{
    return hv_set_call_context(call);
}

hopvec_status hopvec_flush(hopvec_index *index)
{
    HV_TRY(hv_become_writer(index));
    hopvec_status status = hv_handle_flush(index);
    hv_cease_writing(index);
    return status;
}

static hopvec_status commit(hopvec_index *index, const void *user_data, size_t size)
{
    hv_user_data *next = &index->next_user_data;
    hv_nodes *nodes = &index->graph.nodes;
    if (user_data && (size != next->size || memcmp(user_data, next->bytes, size) != 0)) {
        memcpy(next->bytes, user_data, size);
        next->size = size;
        hv_nodes_mark_changed(nodes);
    }
    HV_TRY(hv_handle_flush(index));
    if (index->state == HV_FLUSHED)
        HV_TRY(hv_storage_commit(&index->storage));
    hv_nodes_mark_stored(nodes); /* An index in memory has had no flush to do that. */
    index->state = HV_COMMITTED;
    pthread_mutex_lock(&index->user_data_lock);
    index->user_data = *next;
    pthread_mutex_unlock(&index->user_data_lock);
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
    hv_cease_writing(index);
    return status;
}

hopvec_status hopvec_user_data(hopvec_index *index, void *buffer, size_t capacity, size_t *size)
{
    HV_REQUIRE(size);
    if (capacity)
        HV_REQUIRE(buffer);
    HV_TRY(hv_enter(index));
    pthread_mutex_lock(&index->user_data_lock);
    *size = index->user_data.size;
    if (*size && *size <= capacity)
        memcpy(buffer, index->user_data.bytes, *size);
    pthread_mutex_unlock(&index->user_data_lock);
    hv_leave(index);
    if (*size > capacity)
        return HV_FAIL(HOPVEC_INVALID, "the user data has %zu bytes, but the buffer only %zu",
                       *size, capacity);
    return HOPVEC_OK;
}

/* ---- Reloads, each of which updates `*state` ------------------------------------------------- */

static hopvec_status roll_back(hopvec_index *index, hv_handle_state *state, bool *changed)
{
    hv_file *file = index->storage.file;
    hopvec_status status = hv_storage_rollback(&index->storage);
    /* A handle whose file was overwritten has the only copy of its contents, to be saved. */
    if (status != HOPVEC_OK && !(file && hv_file_overwritten(file)))
        *state = HV_BROKEN;
    HV_TRY(status);
    HV_TRY(hv_follow_store(index, state, changed));
    *state = HV_COMMITTED;
    return HOPVEC_OK;
}

static hopvec_status refresh(hopvec_index *index, hv_handle_state *state, bool *changed)
{
    hv_file *file = index->storage.file;
    if (file && !index->read_only) /* Nobody else can have committed. */
        return *state == HV_BROKEN ? roll_back(index, state, changed) : HOPVEC_OK;
    if (file)
        HV_TRY(hv_file_refresh(file));
    return hv_follow_store(index, state, changed);
}

static hopvec_status reload(hopvec_index *index,
                            hopvec_status (*run)(hopvec_index *, hv_handle_state *, bool *),
                            bool *changed)
{
    HV_TRY(hv_become_writer_even_if_broken(index));
    hv_handle_state state = hv_begin_reload(index);
    hopvec_status status = run(index, &state, changed);
    hv_end_reload(index, state);
    hv_cease_writing(index);
    return status;
}

hopvec_status hopvec_rollback(hopvec_index *index)
{
    bool changed = false;
    HV_REQUIRE(index);
    if (index->storage.kind == HV_STORAGE_NONE)
        return HV_FAIL(HOPVEC_UNSUPPORTED, "an index with no file has no commit to return to");
    if (index->storage.kind == HV_STORAGE_HOST && !index->storage.store.rollback)
        return HV_FAIL(HOPVEC_UNSUPPORTED, "the host's store has no rollback callback: roll back "
                                           "in the host, then call hopvec_refresh()");
    return reload(index, roll_back, &changed);
}

hopvec_status hopvec_refresh(hopvec_index *index, bool *changed)
{
    bool unwanted = false;
    changed = changed ? changed : &unwanted;
    *changed = false;
    HV_REQUIRE(index);
    return index->storage.kind == HV_STORAGE_NONE ? HOPVEC_OK : reload(index, refresh, changed);
}
