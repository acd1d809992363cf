/* A folder and its indexes. Locks are taken in this order: an index's `reviewing`, its `saving`,
 * and then either its `mutex` or the folder's. The last two are never held across I/O. `loading`
 * comes before those two. */
#ifndef HOPVEC_VERSIONED_STATE_H
#define HOPVEC_VERSIONED_STATE_H

#include "bindings/versioned/stamps.h"
#include "bindings/versioned/support.h"
#include "bindings/versioned/suspects.h"

#include <stdatomic.h>

#define MAX_PATH_BYTES 1024

/* The ids that a reviewer is looking up: the first `ripe` suspects, and then some of a pass. */
typedef struct review_batch {
    bool open;
    uint64_t reviewer;
    size_t ripe, count;
    uint64_t position; /* The pass's, after them. */
    bool ends_pass;
    uint64_t ids[VERSIONED_REVIEW_IDS];
} review_batch;

/* A pass looks once at every id in the index. */
typedef struct review_pass {
    bool running;
    uint64_t position;
    uint64_t began_ms, rest_until_ms;
} review_pass;

/* Vectors that have their ids, and wait to be added together. */
typedef struct waiting_rows {
    uint64_t *ids; /* The vectors follow in the same block. */
    size_t count, bytes;
} waiting_rows;

typedef enum index_phase {
    INDEX_CHANGING, /* One thread is opening, closing or removing the file. Others wait. */
    INDEX_OPEN,
    INDEX_GIVEN_UP /* Its name and its file are gone. The last holder frees it. */
} index_phase;

struct versioned_index {
    versioned_folder *folder;
    char name[VERSIONED_MAX_NAME + 1];
    char path[MAX_PATH_BYTES];
    hopvec_options settings;
    size_t cache_bytes; /* These two are for a cache of its own. */
    hopvec_pages pages;
    hopvec_index *hopvec;
    uint64_t token;

    _Atomic uint64_t next_added_id, next_other_id;
    _Atomic uint64_t own;
    _Atomic uint64_t upkeep_ms;
    atomic_bool stirred; /* There may be dead ids that the running pass will not find. */

    pthread_mutex_t mutex;
    pthread_cond_t repair_ended;
    stamps stamps;
    versioned_status status;
    suspects suspects; /* Only a holder of `reviewing` changes more than an acquittal. */
    uint64_t removing; /* The id that is being removed, or 0. */

    pthread_mutex_t loading;
    waiting_rows waiting;
    _Atomic uint64_t first_waiting; /* Or 0. */

    /* Keeps removals out of a commit, which would store them with stamps that they had retired. */
    pthread_mutex_t saving;

    pthread_mutex_t reviewing;
    uint64_t last_mark;
    review_pass pass;
    review_batch batch;

    /* Under the folder's mutex. */
    versioned_index *next;
    index_phase phase;
    unsigned holders;
    uint64_t used_ms, commit_due_ms;
};

struct versioned_folder {
    versioned_options options;
    char path[MAX_PATH_BYTES];
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    versioned_index *indexes;

    pthread_t keeper;
    pthread_cond_t wake_keeper;
    bool closing;
};

#endif
