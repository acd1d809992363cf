/* The tests' host store. */
#include "support/host.h"

#include "support/faults.h"
#include "support/support.h"

#include <stdlib.h>
#include <string.h>

static void set_blob(host_table *table, uint64_t key, host_blob *blob)
{
    host_blob *old = table->blobs[key];
    if (blob)
        blob->holders++;
    table->blobs[key] = blob;
    if (old && --old->holders == 0)
        free(old);
}

/* NULL empties it. */
static void copy_table(host_table *to, const host_table *from)
{
    for (uint64_t key = 0; key < HOST_KEYS; key++)
        if (to->blobs[key] != (from ? from->blobs[key] : NULL))
            set_blob(to, key, from ? from->blobs[key] : NULL);
}

void host_set(host *server, uint64_t key, const void *data, size_t size)
{
    host_blob *blob = NULL;
    if (data) {
        blob = allocate(1, sizeof *blob + size);
        blob->size = size;
        memcpy(blob->bytes, data, size);
    }
    set_blob(&server->table, key, blob);
}

/* Takes the lock, unless the callback is to fail. */
static bool admit(host *server, void *call, uint64_t key, bool writes)
{
    require(key < HOST_KEYS);
    require(!server->expected_call || call == server->expected_call);
    require(!writes || !server->forbids_writes);
    if (fault_strikes(FAULT_HOST))
        return false;
    pthread_mutex_lock(&server->lock);
    return true;
}

static hopvec_status dismiss(host *server, hopvec_status status)
{
    pthread_mutex_unlock(&server->lock);
    return status;
}

static hopvec_status host_get(void *context, void *call, uint64_t key, void *buffer,
                              size_t capacity, size_t *size)
{
    host *server = context;
    if (!admit(server, call, key, false))
        return HOPVEC_IO;
    const host_blob *blob = server->table.blobs[key];
    server->record_gets += key != 0;
    if (!blob)
        return dismiss(server, HOPVEC_NOT_FOUND);
    *size = blob->size;
    if (capacity)
        memcpy(buffer, blob->bytes, capacity < blob->size ? capacity : blob->size);
    return dismiss(server, HOPVEC_OK);
}

static hopvec_status host_put(void *context, void *call, uint64_t key, const void *data,
                              size_t size)
{
    host *server = context;
    if (!admit(server, call, key, true))
        return HOPVEC_IO;
    if (key && !server->blob_bytes)
        server->blob_bytes = size;
    require(key ? size == server->blob_bytes : size <= 4096);
    server->writes++;
    host_set(server, key, data, size);
    return dismiss(server, HOPVEC_OK);
}

static hopvec_status host_remove(void *context, void *call, uint64_t key)
{
    host *server = context;
    if (!admit(server, call, key, true))
        return HOPVEC_IO;
    server->writes++;
    host_set(server, key, NULL, 0);
    return dismiss(server, HOPVEC_OK);
}

static hopvec_status host_commit(void *context, void *call)
{
    host *server = context;
    if (!admit(server, call, 0, true))
        return HOPVEC_IO;
    copy_table(&server->committed, &server->table);
    return dismiss(server, HOPVEC_OK);
}

static hopvec_status host_rollback(void *context, void *call)
{
    host *server = context;
    if (!admit(server, call, 0, false))
        return HOPVEC_IO;
    copy_table(&server->table, &server->committed);
    return dismiss(server, HOPVEC_OK);
}

host *host_create(bool commits)
{
    host *server = allocate(1, sizeof *server);
    pthread_mutex_init(&server->lock, NULL);
    server->store = (hopvec_store){.struct_size = sizeof(hopvec_store),
                                   .context = server,
                                   .get = host_get,
                                   .put = host_put,
                                   .remove = host_remove,
                                   .commit = commits ? host_commit : NULL,
                                   .rollback = commits ? host_rollback : NULL};
    return server;
}

void host_destroy(host *server)
{
    if (!server)
        return;
    copy_table(&server->table, NULL);
    copy_table(&server->committed, NULL);
    pthread_mutex_destroy(&server->lock);
    free(server);
}

host_table *host_savepoint(host *server)
{
    host_table *savepoint = allocate(1, sizeof *savepoint);
    copy_table(savepoint, &server->table);
    return savepoint;
}

void host_return_to(host *server, const host_table *savepoint)
{
    copy_table(&server->table, savepoint);
}

void host_release(host_table *savepoint)
{
    if (savepoint)
        copy_table(savepoint, NULL);
    free(savepoint);
}
