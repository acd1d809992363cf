/* An index handle: a graph, its store, and the locks between calls.
 *
 * Whoever holds `writer` may change the graph. Everything else that reads the graph passes through
 * `gate`, which a holder of `writer` closes to replace the graph wholesale. Nobody waits for
 * `writer` while inside the gate. */
#ifndef HOPVEC_INDEX_H
#define HOPVEC_INDEX_H

#include "base/error.h"
#include "graph/nodes/graph.h"
#include "os/fork.h"
#include "os/gate.h"
#include "store/file.h"

typedef struct hv_user_data {
    size_t size;
    uint8_t bytes[HOPVEC_MAX_USER_DATA];
} hv_user_data;

struct hopvec_index {
    hv_graph graph;
    _Alignas(HV_ALIGNMENT) hv_gate gate;
    _Alignas(HV_ALIGNMENT) pthread_mutex_t writer;
    hv_memory memory;
    hopvec_cache *cache;
    hv_file *file;      /* NULL unless the store is a file. */
    hopvec_store store; /* `get` is NULL for an index in memory. */
    char *name;         /* For messages. */
    bool host_store;
    bool read_only;
    bool broken;           /* A reload failed half-way. Changes only while the gate is closed. */
    atomic_bool reloading; /* One is under way. */
    bool abandoned;        /* In a forked child: a thread of the parent was changing it. */
    hv_fork_watcher fork_watcher;
    atomic_bool unsynced;  /* Flushed, but not committed. */
    uint64_t stored_stamp; /* Of the metadata last read or written. */
    uint8_t *blob;         /* The writer's buffer for one record or page. */
    hv_user_data pending_user_data;
    hv_user_data user_data; /* Under the node table's lock. */
};

/* Refuse a NULL or broken index. On success the caller leaves the gate, or unlocks `writer`. */
hopvec_status hv_enter(hopvec_index *index);
hopvec_status hv_become_writer(hopvec_index *index);

/* Refuses an abandoned index, which no reload can mend. */
hopvec_status hv_check_not_abandoned(const hopvec_index *index);

hopvec_status hv_check_writable(const hopvec_index *index);

/* Refuses NULL, and a `dim` that is not the index's. `what` is "vector" or "query". */
hopvec_status hv_check_shape(const hopvec_index *index, const void *data, size_t dim,
                             const char *what);

/* Checks each row of a batch, and names the first bad one. */
hopvec_status hv_check_rows(const hopvec_index *index, const float *rows, size_t count,
                            hopvec_status (*check)(const hv_layout *, const float *));

typedef struct hv_job {
    unsigned threads;
    hv_progress progress;
    hopvec_damage_fn damage;
    void *damage_context;
} hv_job;

hopvec_status hv_read_job_alone(const hopvec_job *given, hv_job *job);

/* The same, with no more threads than the index can use. */
hopvec_status hv_read_job(const hopvec_index *index, const hopvec_job *given, hv_job *job);

/* write.c: as hopvec_add_batch(), from the vectors of sound records that lie one after another. */
hopvec_status hv_add_records(hopvec_index *index, const uint64_t *ids, const uint8_t *records,
                             size_t count, const hv_job *job);

/* write.c, for the writer: if `*status` is the failure of a change that met a damaged record, mends
 * that and returns true, for the change to be tried again. `*mends` starts at 0. */
bool hv_mend_after(hopvec_index *index, hopvec_status *status, unsigned *mends);

#define HV_REQUIRE(pointer)                                                                        \
    do {                                                                                           \
        if (!(pointer))                                                                            \
            return HV_FAIL(HOPVEC_INVALID, "%s is NULL", #pointer);                                \
    } while (0)

#endif
