/* A host that keeps blobs in memory, with savepoints, and checks how it is called. */
#ifndef HOPVEC_TESTS_HOST_H
#define HOPVEC_TESTS_HOST_H

#include "hopvec.h"

#include <pthread.h>

#define HOST_KEYS 16384

typedef struct host_blob {
    size_t holders;
    size_t size;
    uint8_t bytes[];
} host_blob;

/* Also a savepoint. Tables share the blobs that they have in common. */
typedef struct host_table {
    host_blob *blobs[HOST_KEYS];
} host_table;

typedef struct host {
    pthread_mutex_t lock;
    host_table table;
    host_table committed;
    hopvec_store store;
    size_t blob_bytes;

    unsigned record_gets; /* Of keys other than 0. */
    unsigned writes;      /* Puts and removes. */
    bool forbids_writes;
    void *expected_call; /* If set, every callback must bring it. */
} host;

/* With `commits` the index drives the transactions; without, the test does. */
host *host_create(bool commits);
void host_destroy(host *server);

host_table *host_savepoint(host *server);
void host_return_to(host *server, const host_table *savepoint);
void host_release(host_table *savepoint);

/* Behind the index's back. NULL removes. */
void host_set(host *server, uint64_t key, const void *data, size_t size);

#endif
