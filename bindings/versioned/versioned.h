/* A hopvec index that follows a transactional host's table. docs/embedding.md teaches it.
 *
 * Each version of a row's vector has an id that is never used again. The index only ever gains ids
 * while anybody could want them, and the host hides those that a snapshot cannot see. So rollbacks
 * need no hook, and the file is a cache of three things that the host keeps in its transactions:
 *
 *   the map     The row of each id.
 *   the queue   Ids that the index may lack. A write enters its id in both.
 *   the stamp   One number from versioned_new_stamp(); at first, 0.
 *
 * The promise: if versioned_covers() the stamp that a snapshot sees, then each id in that
 * snapshot's map is in the index, or is in that snapshot's queue and not versioned_own().
 *
 * Upkeep's writes belong to one server: they must not reach its replicas. The three are restored
 * together: nobody may see a stamp beside a map or queue of another time, or half loaded.
 * Any thread may call anything. All ids and stamps lie between 1 and 2^63 - 1. */
#ifndef HOPVEC_VERSIONED_H
#define HOPVEC_VERSIONED_H

#include "hopvec.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The message of this thread's last failed call to this layer. */
const char *versioned_last_error(void);

/* ---- The folder of all indexes --------------------------------------------------------------- */

typedef struct versioned_folder versioned_folder;
typedef struct versioned_index versioned_index;

#define VERSIONED_MAX_NAME 64
#define VERSIONED_SUFFIX ".versioned"

typedef struct versioned_options {
    const char *path;    /* It must exist. */
    hopvec_cache *cache; /* With NULL, each index is opened with the `cache_bytes` and `pages` of
                            its first acquirer's settings. */
    const hopvec_allocator *allocator; /* NULL for the C library's. It must outlive the folder. */

    /* A thread commits each changed index this often, or less if that would take over a tenth of
     * the time. With 0 there is no thread, and the next two do nothing. */
    uint32_t commit_ms;
    uint32_t close_ms;  /* It closes an index that nobody has acquired for this long. */
    uint32_t orphan_ms; /* Once it has run this long, it removes files unused for as long. */

    /* Optional. Told of failed commits, and of files that are given up. */
    void (*log)(const char *name, const char *message);
} versioned_options;

hopvec_status versioned_folder_open(const versioned_options *options, versioned_folder **folder);

/* No index may be held. Closing without a commit has the effect of a crash. NULL is harmless. */
void versioned_folder_close(versioned_folder *folder, bool commit);

/* Holds the index called `name`, which has only a-z, 0-9, - and _. A file that is missing, damaged
 * or made with other `settings` gives way to an empty index, which covers no stamp. Only the
 * settings that an index stores count. Hold an index from versioned_covers() to the search. */
hopvec_status versioned_acquire(versioned_folder *folder, const char *name,
                                const hopvec_options *settings, versioned_index **index);
void versioned_release(versioned_index *index);

/* For a host that cannot hold an index for so long: an unguessable name for this opening of it.
 * Acquiring by it gives NULL once the index has been closed, dropped or given up. */
uint64_t versioned_token(const versioned_index *index);
versioned_index *versioned_acquire_again(versioned_folder *folder, uint64_t token);

/* Removes the file, if any. It waits for no holder, since those can go on with the old index. */
hopvec_status versioned_drop(versioned_folder *folder, const char *name);

/* Writers go on meanwhile. It only shortens the next repair: nothing depends on it. */
hopvec_status versioned_commit(versioned_index *index);

/* ---- Writing --------------------------------------------------------------------------------- */

/* Adds a row's new vector, and gives the id for the map and the queue. A delete needs no call. */
hopvec_status versioned_add(versioned_index *index, const float *vector, size_t dim, uint64_t *id);

/* The same for a load: the vector may wait, in a buffer of about 1 MB, to be added with others on
 * `threads` threads. A host that calls this must ask versioned_own_run() for its own ids. If a
 * batch fails, its ids are no longer own, so the next repair adds them. */
hopvec_status versioned_add_soon(versioned_index *index, const float *vector, size_t dim,
                                 uint32_t threads, uint64_t *id);

/* Adds the vectors that wait, and frees their buffer. That is quicker than a repair of them. */
hopvec_status versioned_flush(versioned_index *index, uint32_t threads);

/* An id for a row that is already there. Enter it in the queue, or else set the stamp to another
 * such id, on replicas too. That is never covered, and unlike 0 it is sure to stop an upkeep. */
uint64_t versioned_new_id(versioned_index *index);

/* ---- Searching ------------------------------------------------------------------------------- */

bool versioned_covers(versioned_index *index, uint64_t stamp);

/* Queued ids from this one up to VERSIONED_OWN_IDS more came from versioned_add() here, and so need
 * no look. Any others have come by replication, date from before a restart, or have seemed dead.
 * Ask this and versioned_covers() after taking the snapshot. */
#define VERSIONED_OWN_IDS ((uint64_t)1 << 32)
uint64_t versioned_own(versioned_index *index);

/* The same run, but ending before the first id that waits. `end` may lie below `first`. */
typedef struct versioned_run {
    uint64_t first, end;
} versioned_run;
versioned_run versioned_own_run(versioned_index *index);

/* For searches, cursors and statistics. Never change it. Pass each status to versioned_check(). */
hopvec_index *versioned_hopvec(const versioned_index *index);

/* Returns `status`, or HOPVEC_CORRUPT if the file was overwritten. At that status it gives the file
 * up: acquire the index anew and start again. The layer's own calls do the same. */
hopvec_status versioned_check(versioned_index *index, hopvec_status status);

/* Tells that a search had to skip an id, so a review is worth its cost. */
void versioned_note_skip(versioned_index *index);

/* ---- Repairing ------------------------------------------------------------------------------- */

/* Before a search, add what the index lacks of the snapshot's map: of its queued ids if the stamp
 * is covered, and otherwise of all. That is right under any snapshot, and writes nothing to the
 * host. A repair that is cancelled keeps what it added. Asking about an id, or adding it, makes
 * reviews start again on it, and results depend on that. */
hopvec_status versioned_lacks(versioned_index *index, uint64_t id, bool *lacks);

/* Waits for any other repair of this index, asking `job` whether to go on. `total` is for progress.
 * After success, end it. */
hopvec_status versioned_repair_begin(versioned_index *index, uint64_t total, const hopvec_job *job);
void versioned_repair_end(versioned_index *index);

/* Skips a vector that hopvec refuses, after passing its id and the cause to `job->damage`. */
hopvec_status versioned_repair_add(versioned_index *index, const uint64_t *ids,
                                   const float *vectors, size_t count, size_t dim,
                                   const hopvec_job *job);

/* ---- Upkeep ---------------------------------------------------------------------------------- */

/* Upkeep reads committed data alone, in snapshots taken after it began. In this order, it:
 *
 *   1. Reads the stamp, and any part of the queue.
 *   2. Asks once whether the stamp is covered, and repairs.
 *   3. Reviews, if it was.
 *   4. If it was not, or the review wants it, or the queue had ids: replaces the stamp that it
 *      read with a new one, and commits. If the stamp has changed meanwhile, it stops.
 *   5. Deletes the ids of step 1 from the queue.
 *
 * It may stop or crash anywhere, and several may run at once. It must stop if a step fails, or if
 * the tables have been restored since step 1. */

/* True for one caller, if there is no repair and no upkeep has been due for `ms`. */
bool versioned_upkeep_is_due(versioned_index *index, uint32_t ms);

uint64_t versioned_new_stamp(versioned_index *index);

/* A review removes an id that it has found missing from the map three times. Before the second look
 * every transaction that could have inserted it has ended, and before the third every one that
 * could still see it. A wrong `oldest`, or a restore, costs somebody a repair. Only a search that
 * is already past its repair when the id is removed can miss it. */
#define VERSIONED_REVIEW_IDS 4096

typedef struct versioned_review {
    uint64_t reviewer; /* Tells this review from others that run at once. The last one counts. */
    uint64_t stamp;    /* From step 1. */
    uint64_t now;      /* On any clock, read after the stamp. */
    uint64_t oldest;   /* When the oldest open or prepared transaction began; 0 if unknown. */
    bool eager;        /* Look for dead ids even if nothing suggests any. */
} versioned_review;

/* Gives ids to look up in the map, in a snapshot taken after this call. */
hopvec_status versioned_review_begin(versioned_index *index, const versioned_review *review,
                                     uint64_t ids[VERSIONED_REVIEW_IDS], size_t *count);

/* Takes those that were there, and sorts them. */
hopvec_status versioned_review_end(versioned_index *index, const versioned_review *review,
                                   uint64_t *present, size_t count, bool *wants_stamp);

/* ---- Status ---------------------------------------------------------------------------------- */

typedef struct versioned_status {
    const char *path; /* Valid while the index is held. */
    bool repairing;
    uint64_t repair_done, repair_total; /* Of the running repair, or the last. */
    /* Since the index was opened: */
    uint64_t repaired; /* Ids that repairs have added. */
    uint64_t removed;  /* Dead ids that reviews have removed. */
    uint64_t suspects; /* Ids that seem dead, and are waiting for their next look. */
} versioned_status;

versioned_status versioned_get_status(versioned_index *index);

#ifdef __cplusplus
}
#endif

#endif
