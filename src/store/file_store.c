/* The index file's callbacks: blobs, commit and rollback. See docs/format.md. */
#include "store/file_store.h"

#include "base/error.h"
#include "base/invariant.h"
#include "base/relaxed.h"
#include "os/file.h"
#include "store/file_state.h"
#include "store/map_update.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* ---- Blobs ----------------------------------------------------------------------------------- */

static uint64_t entry_of(uint64_t key)
{
    return (key - 1) / 2;
}

static hopvec_status file_get(void *context, void *call, uint64_t key, void *buffer,
                              size_t capacity, size_t *size)
{
    (void)call;
    hv_file *file = context;
    hv_file_view *view = file->view;
    uint32_t block = key ? hv_file_block_of(file, key) : 0;
    if (key ? block == 0 : file->meta_bytes == 0)
        return HV_FAIL(HOPVEC_NOT_FOUND, "%s: has no key %" PRIu64, file->name, key);
    *size = key ? view->blocks.blob_bytes : file->meta_bytes;
    size_t wanted = capacity < *size ? capacity : *size;
    if (wanted == 0)
        return HOPVEC_OK;
    if (key)
        return hv_blocks_read(&view->blocks, block, buffer, wanted);
    memcpy(buffer, file->meta, wanted);
    return HOPVEC_OK;
}

static void file_prefetch(void *context, void *call, uint64_t key)
{
    (void)call;
    hv_file *file = context;
    uint32_t block = key ? hv_file_block_of(file, key) : 0;
    if (block)
        hv_blocks_prefetch(&file->view->blocks, block);
}

uint32_t hv_file_block_of(hv_file *file, uint64_t key)
{
    return hv_map_find(&file->view->maps[key % 2], entry_of(key));
}

hopvec_status hv_file_read_block(hv_file *file, uint32_t block, void *buffer, size_t size)
{
    if (size != file->view->blocks.blob_bytes)
        return HV_FAIL(HOPVEC_CORRUPT, "%s: its blocks are not of its records' size", file->name);
    return hv_blocks_read(&file->view->blocks, block, buffer, size);
}

static void note_change(hv_file *file)
{
    file->changed_since_seal = true;
    if (file->state == HV_FILE_CLEAN)
        file->state = HV_FILE_CHANGED;
}

static hopvec_status put_meta(hv_file *file, const void *data, size_t size)
{
    if (size == 0 || size > HV_FILE_MAX_META)
        return HV_FAIL(HOPVEC_INVALID, "%s: metadata takes 1 to %d bytes, not %zu", file->name,
                       HV_FILE_MAX_META, size);
    if (size != file->meta_bytes || memcmp(file->meta, data, size) != 0) {
        memcpy(file->meta, data, size);
        file->meta_bytes = (uint32_t)size;
        note_change(file);
    }
    return HOPVEC_OK;
}

static hopvec_status put_blob(hv_file *file, uint64_t key, const void *data, size_t size)
{
    hv_blocks *blocks = &file->view->blocks;
    HV_TRY(hv_file_check_writable(file));
    if (key == 0)
        return put_meta(file, data, size);
    if (size != blocks->blob_bytes)
        return HV_FAIL(HOPVEC_INVALID, "%s: holds records of %zu bytes, not %zu", file->name,
                       blocks->blob_bytes, size);
    if (entry_of(key) >= HV_MAX_ENTRIES)
        return HV_FAIL(HOPVEC_FULL, "%s: has no room for key %" PRIu64, file->name, key);
    hv_map *map = &file->view->maps[key % 2];
    uint32_t entry = (uint32_t)entry_of(key);
    uint32_t old = hv_map_find(map, entry);
    uint32_t block;
    HV_TRY(hv_map_reserve(map, blocks, entry + 1));
    HV_TRY(hv_space_choose(&file->space, old, &block));
    HV_ASSERT(F1, hv_space_may_write(&file->space, block));
    HV_TRY(hv_blocks_write(blocks, block, data, size));
    hv_space_move(&file->space, old, block);
    hv_map_set(map, blocks, entry, block);
    file->wrote = true;
    note_change(file);
    return HOPVEC_OK;
}

static hopvec_status remove_blob(hv_file *file, uint64_t key)
{
    HV_TRY(hv_file_check_writable(file));
    if (key == 0) {
        if (file->meta_bytes)
            note_change(file);
        file->meta_bytes = 0;
        return HOPVEC_OK;
    }
    hv_map *map = &file->view->maps[key % 2];
    uint32_t old = hv_map_find(map, entry_of(key));
    if (old) {
        hv_map_set(map, &file->view->blocks, (uint32_t)entry_of(key), 0);
        hv_space_move(&file->space, old, 0);
        file->wrote = true;
        note_change(file);
    }
    return HOPVEC_OK;
}

static hopvec_status file_put(void *context, void *call, uint64_t key, const void *data,
                              size_t size)
{
    (void)call;
    hv_file *file = context;
    pthread_mutex_lock(&file->mutex);
    hopvec_status status = put_blob(file, key, data, size);
    pthread_mutex_unlock(&file->mutex);
    return status;
}

static hopvec_status file_remove(void *context, void *call, uint64_t key)
{
    (void)call;
    hv_file *file = context;
    pthread_mutex_lock(&file->mutex);
    hopvec_status status = remove_blob(file, key);
    pthread_mutex_unlock(&file->mutex);
    return status;
}

/* ---- Transactions ---------------------------------------------------------------------------- */

hopvec_status hv_file_check_ours(hv_file *file)
{
    HV_TRY(hv_file_check_writable(file));
    pthread_mutex_lock(&file->mutex);
    hopvec_status status = hv_blocks_check_ours(&file->view->blocks);
    pthread_mutex_unlock(&file->mutex);
    return status;
}

bool hv_file_found_overwritten(const hv_file *file)
{
    return HV_LOAD_RELAXED(&file->view->blocks.overwritten);
}

bool hv_file_overwritten(hv_file *file)
{
    hv_blocks *blocks = &file->view->blocks;
    pthread_mutex_lock(&file->mutex);
    bool overwritten = !hv_file_inherited(file) && hv_blocks_check_ours(blocks) != HOPVEC_OK &&
                       hv_file_found_overwritten(file);
    pthread_mutex_unlock(&file->mutex);
    return overwritten;
}

/* A commit to a file that nobody can open again would be lost with no error. */
static hopvec_status check_kept(hv_file *file)
{
    int error = hv_file_published(file) ? hv_lock_check_kept(&file->view->lock, file->path) : 0;
    if (error == ENOENT || error == ESTALE)
        return HV_FAIL(HOPVEC_IO, "%s: was %s while open for writing; " HV_SAVE_ADVICE, file->name,
                       error == ENOENT ? "removed" : "replaced by another file");
    return error ? hv_system_failure(error, file->name, "find its links") : HOPVEC_OK;
}

/* For a step that decides whether a commit is durable. A system that reports a failed sync may drop
 * the data and let the next sync succeed, so a failure leaves the file in doubt. */
static hopvec_status check_durable(hv_file *file, int error, const char *action)
{
    if (!error)
        return HOPVEC_OK;
    file->state = hv_file_published(file) ? HV_FILE_IN_DOUBT : HV_FILE_DRAFT_IN_DOUBT;
    file->view->blocks.commit = (hv_witness){0};
    hv_system_failure(error, file->name, action);
    if (file->view->header.generation) /* A new file's first commit is part of some other call. */
        hv_set_message("%s; roll back before the next commit", hopvec_last_error());
    return HOPVEC_IO;
}

/* Lets go of the mutex meanwhile. */
static hopvec_status sync_beside_changes(hv_file *file)
{
    pthread_mutex_unlock(&file->mutex);
    int error = hv_sync(file->view->lock.fd);
    pthread_mutex_lock(&file->mutex);
    return check_durable(file, error, "sync");
}

static hopvec_status switch_header(hv_file *file, const hv_header *header)
{
    hv_blocks *blocks = &file->view->blocks;
    HV_TRY(sync_beside_changes(file));
    HV_TRY(hv_blocks_check_ours(blocks));
    HV_TRY(check_durable(file, hv_header_write_pair(blocks->fd, header), "write the header"));
    blocks->commit = (hv_witness){HV_HEADER_CHECKSUM_OFFSET, header->checksum};
    return sync_beside_changes(file);
}

/* Nobody can see a draft, so one sync covers its header too. */
static hopvec_status publish(hv_file *file, const hv_header *header)
{
    static const uint8_t zero = 0;
    const hv_lock *lock = &file->view->lock;
    int error = hv_header_write_pair(lock->fd, header);
    if (!error && header->blocks == 0)
        error = hv_write_at(lock->fd, &zero, 1, HV_BLOCKS_START - 1);
    if (error)
        return hv_system_failure(error, file->name, "write the header");
    HV_TRY(check_durable(file, hv_sync(lock->fd), "sync"));
    error = hv_draft_publish(&file->draft, lock, file->path);
    if (file->draft.published) {
        file->state = HV_FILE_CHANGED;
        return check_durable(file, error, "sync its folder");
    }
    file->state = HV_FILE_DRAFT_IN_DOUBT;
    return hv_file_failure(error, file->name, file->draft.replaces ? "replace" : "create");
}

/* The last commit, as the next will list it. */
static hv_older last_commit(const hv_file *file)
{
    const hv_header *header = &file->view->header;
    return (hv_older){header->generation,
                      header->generation,
                      header->blocks,
                      true,
                      {header->maps[0], header->maps[1]}};
}

/* Writes all of a commit but its header, which it fills. */
static hopvec_status write_changes(hv_file *file, hv_header *header)
{
    hv_file_view *view = file->view;
    if (view->header.generation == HV_MAX_GENERATION)
        return HV_FAIL(HOPVEC_FULL, "%s: has no commit numbers left; compact it", file->name);
    for (unsigned parity = 0; parity < 2; parity++)
        HV_TRY(hv_map_save(&view->maps[parity], &view->blocks, &file->space, parity,
                           &header->maps[parity]));
    header->generation = view->header.generation + 1;
    header->blob_bytes = view->header.blob_bytes;
    header->blocks = hv_block_set_highest(&file->space.current);
    header->meta_bytes = file->meta_bytes;
    memcpy(header->meta, file->meta, file->meta_bytes);
    /* The last commit is listed even without readers, as one may come before this one is made. */
    header->lists_older = true;
    header->older_count = hv_space_list_holds(&file->space, header->older);
    if (view->header.generation)
        header->older[header->older_count++] = last_commit(file);
    hv_header_seal(header);
    file->attempted = header->checksum;
    return hv_blocks_flush(&view->blocks);
}

/* With nothing to commit, the header's generation stays 0. */
static hopvec_status seal(hv_file *file, hv_header *header)
{
    HV_TRY(hv_file_check_writable(file));
    if (hv_file_is_in_doubt(file))
        return HV_FAIL(HOPVEC_IO, "%s: a commit failed to reach the disk; roll back first",
                       file->name);
    if (file->state == HV_FILE_CLEAN)
        return HOPVEC_OK;
    HV_TRY(check_kept(file));
    HV_TRY(write_changes(file, header));
    HV_ASSERT(F2, hv_blocks_all_written(&file->view->blocks));
    file->changed_since_seal = false;
    return hv_space_prepare(&file->space, &file->space.current, &file->space.sealed);
}

hopvec_status hv_file_seal(hv_file *file, hv_header *header)
{
    *header = (hv_header){0};
    pthread_mutex_lock(&file->mutex);
    hopvec_status status = seal(file, header);
    pthread_mutex_unlock(&file->mutex);
    return status;
}

/* Changes since the seal are the start of the next transaction, and may be waiting in the batch. */
static void advance(hv_file *file, const hv_header *header)
{
    hv_file_view *view = file->view;
    hv_older former = last_commit(file);
    hv_space_advance(&file->space, &file->space.sealed, former.first ? &former : NULL);
    view->header = *header;
    view->blocks.committed_bytes = hv_bytes_for_blocks(view, header->blocks);
    if (file->changed_since_seal)
        return;
    hv_blocks_discard(&view->blocks);
    hv_file_begin(file);
    file->state = HV_FILE_CLEAN;
}

hopvec_status hv_file_finish_commit(hv_file *file, const hv_header *header)
{
    if (header->generation == 0)
        return HOPVEC_OK;
    pthread_mutex_lock(&file->mutex);
    hopvec_status status =
        hv_file_published(file) ? switch_header(file, header) : publish(file, header);
    if (status == HOPVEC_OK)
        advance(file, header);
    else
        hv_space_freeze(&file->space, &file->space.sealed);
    pthread_mutex_unlock(&file->mutex);
    if (status == HOPVEC_OK)
        (void)hv_header_write_third(file->view->lock.fd, header); /* Or the next writer will. */
    return status;
}

static hopvec_status file_commit(void *context, void *call)
{
    (void)call;
    hv_header header;
    HV_TRY(hv_file_seal(context, &header));
    return hv_file_finish_commit(context, &header);
}

/* After a failed commit it is not known which blocks are committed until the maps have moved. */
static hopvec_status thaw(hv_file *file, const hv_map_target *target)
{
    hv_file_view *view = file->view;
    hv_space *space = &file->space;
    hv_block_set next = {0};
    hopvec_status status = hv_block_set_reserve(&next, file->memory, target->header->blocks);
    if (status == HOPVEC_OK)
        status = hv_maps_update(view->maps, &space->current, target);
    if (status != HOPVEC_OK) {
        hv_block_set_free(&next, file->memory);
        return status;
    }
    memcpy(next.items, space->current.items, next.count * sizeof *next.items);
    hv_older outcomes = {.first = view->header.generation, /* Readers may have either. */
                         .last = view->header.generation + 1,
                         .blocks = hv_block_set_highest(&space->committed)};
    hv_space_advance(space, &next, hv_file_is_in_doubt(file) && outcomes.first ? &outcomes : NULL);
    return HOPVEC_OK;
}

/* Returns to `header`, or on failure changes nothing. */
static hopvec_status restore(hv_file *file, const hv_header *header)
{
    hv_file_view *view = file->view;
    hv_map_target target = {.blocks = &view->blocks, .header = header};
    HV_TRY(file->space.frozen ? thaw(file, &target)
                              : hv_maps_update(view->maps, &file->space.current, &target));
    hv_space_rewind(&file->space);
    hv_blocks_discard(&view->blocks);
    view->header = *header;
    hv_file_begin(file);
    return HOPVEC_OK;
}

static hopvec_status file_rollback(void *context, void *call)
{
    (void)call;
    hv_file *file = context;
    if (file->read_only || (file->state == HV_FILE_CLEAN && hv_file_inherited(file)))
        return HOPVEC_OK;
    HV_TRY(hv_file_check_ours(file));
    if (file->state == HV_FILE_CLEAN)
        return HOPVEC_OK;
    hv_header header = file->view->header;
    if (file->state == HV_FILE_IN_DOUBT) { /* The failed commit stands if anyone can see it. */
        bool complete;
        HV_TRY(hv_header_read(file->view->lock.fd, file->name, &header, &complete));
        HV_STORE_RELAXED(&file->view->blocks.overwritten,
                         header.checksum != file->view->header.checksum &&
                             header.checksum != file->attempted);
        HV_TRY(hv_file_check_ours(file));
        HV_TRY(hv_file_complete_commit(file, &header));
    }
    HV_TRY(restore(file, &header));
    file->state = hv_file_published(file) ? HV_FILE_CLEAN : HV_FILE_DRAFT;
    hv_file_trim(file);
    return HOPVEC_OK;
}

hopvec_store hv_file_store(hv_file *file)
{
    return (hopvec_store){.struct_size = sizeof(hopvec_store),
                          .context = file,
                          .get = file_get,
                          .put = file_put,
                          .remove = file_remove,
                          .commit = file_commit,
                          .rollback = file_rollback,
                          .prefetch = file_prefetch};
}
