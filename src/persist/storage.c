/* Calling a store. */
#include "persist/storage.h"

static _Thread_local void *call_context;

void *hv_set_call_context(void *call)
{
    void *previous = call_context;
    call_context = call;
    return previous;
}

hopvec_status hv_storage_use_host(hv_storage *storage, const hopvec_store *store, bool read_only)
{
    if (!store->get || (!read_only && (!store->put || !store->remove)))
        return HV_FAIL(HOPVEC_INVALID, "a store needs get, put and remove");
    storage->kind = HV_STORAGE_HOST;
    storage->store = *store;
    return HOPVEC_OK;
}

void hv_storage_use_file(hv_storage *storage, hv_file *file)
{
    storage->kind = HV_STORAGE_FILE;
    hv_storage_replace_file(storage, file);
}

void hv_storage_replace_file(hv_storage *storage, hv_file *file)
{
    hv_file_close(storage->file);
    storage->file = file;
    storage->store = hv_file_store(file);
}

/* A file says for itself what went wrong, but a host's callback gives only a status. */
static hopvec_status explain(const hv_storage *storage, hopvec_status status, const char *action)
{
    if (status == HOPVEC_OK || storage->kind != HV_STORAGE_HOST)
        return status;
    return HV_FAIL(status == HOPVEC_NOT_FOUND ? HOPVEC_IO : status, "%s failed to %s: %s",
                   storage->graph->name, action, hopvec_status_name(status));
}

hopvec_status hv_storage_get(hv_storage *storage, uint64_t key, void *buffer, size_t capacity,
                             size_t *size, bool *found)
{
    const hopvec_store *store = &storage->store;
    *size = 0;
    hopvec_status status = store->get(store->context, call_context, key, buffer, capacity, size);
    *found = status == HOPVEC_OK;
    return status == HOPVEC_NOT_FOUND ? HOPVEC_OK : explain(storage, status, "read");
}

void hv_storage_prefetch(hv_storage *storage, uint64_t key)
{
    storage->store.prefetch(storage->store.context, call_context, key);
}

hopvec_status hv_storage_put(hv_storage *storage, uint64_t key, const void *data, size_t size)
{
    const hopvec_store *store = &storage->store;
    return explain(storage, store->put(store->context, call_context, key, data, size), "write");
}

hopvec_status hv_storage_remove(hv_storage *storage, uint64_t key)
{
    const hopvec_store *store = &storage->store;
    return explain(storage, store->remove(store->context, call_context, key), "remove");
}

hopvec_status hv_storage_commit(hv_storage *storage)
{
    const hopvec_store *store = &storage->store;
    if (!store->commit)
        return HOPVEC_OK;
    return explain(storage, store->commit(store->context, call_context), "commit");
}

hopvec_status hv_storage_rollback(hv_storage *storage)
{
    const hopvec_store *store = &storage->store;
    if (!store->rollback)
        return HOPVEC_OK;
    return explain(storage, store->rollback(store->context, call_context), "roll back");
}
