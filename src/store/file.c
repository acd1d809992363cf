/* The index file: opening, the store's callbacks, commit and rollback. See docs/format.md.
 *
 * No slot of the last durable commit, or of a commit that a reader holds, is ever written. A
 * header is written only after all that it names is durable. */
#include "store/file.h"

#include "error.h"
#include "os/file.h"
#include "os/file_draft.h"
#include "store/map.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#define OPEN_ATTEMPTS 8

/* One file at one commit, with the writer's changes to it. A refresh swaps it for another. */
typedef struct file_view {
    hv_lock lock;
    hv_slots slots;
    hv_map maps[2];
    hv_header header;
} file_view;

struct hv_file {
    hv_memory *memory;
    file_view *view;
    char *name; /* As the caller gave it, for messages. */
    char *path; /* Absolute. A writer's has no symbolic link at its end; a reader's may. */
    bool read_only;
    uint32_t meta_bytes;
    uint8_t meta[HV_FILE_MAX_META];

    hv_space space;
    hv_draft draft;
    bool published;
    bool changed;
    bool wrote;    /* Ever, so closing may have something to trim. */
    bool in_doubt; /* A sync or a header failed, so we do not know what the disk holds. */
};

/* ---- Views ----------------------------------------------------------------------------------- */

static file_view *new_view(const hv_file *file)
{
    file_view *view = hv_allocate_zeroed(file->memory, 1, sizeof *view);
    if (!view)
        return NULL;
    if (pthread_mutex_init(&view->slots.mutex, NULL) != 0) {
        hv_release(file->memory, view);
        hv_set_message("%s: out of memory for a mutex", file->name);
        return NULL;
    }
    view->lock.fd = -1;
    view->slots.name = file->name;
    view->slots.memory = file->memory;
    return view;
}

static void free_maps(hv_map maps[2], hv_memory *memory)
{
    hv_map_free(&maps[0], memory);
    hv_map_free(&maps[1], memory);
}

static void free_view(file_view *view, hv_memory *memory)
{
    if (!view)
        return;
    hv_lock_close(&view->lock);
    hv_release(memory, view->slots.batch);
    pthread_mutex_destroy(&view->slots.mutex);
    free_maps(view->maps, memory);
    hv_release(memory, view);
}

static uint64_t bytes_for(const file_view *view, uint32_t slots)
{
    return HV_SLOTS_START + (uint64_t)slots * view->header.blob_bytes;
}

/* Reads the header, and checks that the file holds all that it claims. */
static hopvec_status read_header(const hv_file *file, file_view *view, bool *settled)
{
    uint64_t size;
    HV_TRY(hv_header_read(view->lock.fd, file->name, &view->header, settled));
    int error = hv_size_of(view->lock.fd, &size);
    if (error)
        return hv_system_failure(error, file->name, "find its size");
    if (size < bytes_for(view, view->header.slots))
        return HV_FAIL(HOPVEC_CORRUPT, "%s: is truncated: it has %" PRIu64 " of %" PRIu64 " bytes",
                       file->name, size, bytes_for(view, view->header.slots));
    view->slots.fd = view->lock.fd;
    view->slots.blob_bytes = view->header.blob_bytes;
    atomic_store(&view->slots.file_bytes, size);
    return HOPVEC_OK;
}

/* The caller frees `maps` and `used`, also after a failure. */
static hopvec_status load_maps(hv_slots *slots, const hv_header *header, hv_map *previous,
                               hv_map maps[2], hv_slot_set *used)
{
    HV_TRY(hv_slot_set_reserve(used, slots->memory, header->slots));
    for (unsigned parity = 0; parity < 2; parity++)
        HV_TRY(hv_map_load(&maps[parity], slots, header, parity,
                           previous ? &previous[parity] : NULL, used));
    return HOPVEC_OK;
}

static void reset_meta(hv_file *file)
{
    file->meta_bytes = file->view->header.meta_bytes;
    memcpy(file->meta, file->view->header.meta, file->meta_bytes);
}

/* ---- Opening and closing --------------------------------------------------------------------- */

static char *copy_text(hv_memory *memory, const char *text)
{
    char *copy = hv_allocate(memory, strlen(text) + 1, 1);
    return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

static hv_file *new_file(const char *name, const char *path, bool read_only, hv_memory *memory)
{
    hv_file *file = hv_allocate_zeroed(memory, 1, sizeof *file);
    if (!file)
        return NULL;
    file->memory = memory;
    file->space.memory = memory;
    file->read_only = read_only;
    file->name = copy_text(memory, name);
    file->path = file->name ? copy_text(memory, path) : NULL;
    file->view = file->path ? new_view(file) : NULL;
    if (!file->view) {
        hv_file_close(file);
        return NULL;
    }
    file->space.lock = read_only ? NULL : &file->view->lock;
    return file;
}

static hopvec_status open_failure(int error, const char *name, const char *action)
{
    if (error == EAGAIN)
        return HV_FAIL(HOPVEC_BUSY, "%s: is busy: another handle has it open for writing", name);
    if (error == ENODEV)
        return HV_FAIL(HOPVEC_IO, "%s: is not a regular file", name);
    if (error == ESTALE)
        return HV_FAIL(HOPVEC_IO, "%s: could not %s: another file is at its path", name, action);
    return hv_system_failure(error, name, action);
}

static hopvec_status check_writable(const hv_file *file)
{
    if (file->read_only)
        return HV_FAIL(HOPVEC_READ_ONLY, "%s: is open read-only", file->name);
    if (hv_lock_inherited(&file->view->lock))
        return HV_FAIL(HOPVEC_READ_ONLY, "%s: only the process that opened it may write to it",
                       file->name);
    return HOPVEC_OK;
}

hopvec_status hv_file_create(const char *path, const hv_file *replaces, size_t blob_bytes,
                             hv_memory *memory, hv_file **file)
{
    char absolute[HV_PATH_BYTES];
    const char *name = replaces ? replaces->name : path;
    *file = NULL;
    if (replaces)
        HV_TRY(check_writable(replaces));
    if (!hv_is_blob_size(blob_bytes))
        return HV_FAIL(HOPVEC_INVALID, "%s: cannot hold records of %zu bytes", name, blob_bytes);
    int error = hv_absolute_path(replaces ? replaces->path : path, false, absolute);
    if (error)
        return open_failure(error, name, "create");
    hv_file *created = new_file(name, absolute, false, memory);
    if (!created)
        return HOPVEC_NO_MEMORY;
    file_view *view = created->view;
    error = hv_draft_open(&created->draft, &view->lock, absolute,
                          replaces ? &replaces->view->lock : NULL);
    if (error) {
        hv_file_close(created);
        return open_failure(error, name, replaces ? "replace" : "create");
    }
    view->header.blob_bytes = (uint32_t)blob_bytes;
    view->slots.blob_bytes = blob_bytes;
    view->slots.fd = view->lock.fd;
    atomic_store(&view->slots.file_bytes, HV_SLOTS_START);
    created->changed = true;
    *file = created;
    return HOPVEC_OK;
}

/* `previous` is the view that this one will replace, or NULL. */
static hopvec_status open_reader(const hv_file *file, file_view *view, file_view *previous)
{
    bool settled;
    int error = hv_lock_open(&view->lock, file->path, O_RDONLY, 0);
    if (error)
        return open_failure(error, file->name, "open");
    if ((error = hv_lock_arrive(&view->lock)) != 0)
        return hv_system_failure(error, file->name, "lock");
    HV_TRY(read_header(file, view, &settled));
    if ((error = hv_lock_hold(&view->lock, view->header.generation)) != 0)
        return hv_system_failure(error, file->name, "lock");
    bool comparable = previous && previous->header.blob_bytes == view->header.blob_bytes;
    hv_slot_set used = {NULL, 0};
    hopvec_status status = load_maps(&view->slots, &view->header,
                                     comparable ? previous->maps : NULL, view->maps, &used);
    hv_slot_set_free(&used, file->memory);
    return status;
}

static hopvec_status become_writer(hv_file *file)
{
    hv_lock *lock = &file->view->lock;
    for (int attempt = 0; attempt < OPEN_ATTEMPTS; attempt++) {
        int error = hv_lock_open(lock, file->path, O_RDWR, 0);
        if (error)
            return open_failure(error, file->name, "open for writing");
        if ((error = hv_lock_writer(lock)) != 0)
            return open_failure(error, file->name, "lock");
        if (hv_lock_check_path(lock, file->path) == 0)
            return HOPVEC_OK;
        hv_lock_close(lock); /* A compaction replaced it between our open and our lock. */
    }
    return open_failure(EAGAIN, file->name, "lock");
}

/* Until an interrupted commit is durable, the slots that it freed are not free. */
static hopvec_status settle(const hv_file *file, const hv_header *header)
{
    int error = hv_sync_folder(file->path);
    if (!error)
        error = hv_header_settle(file->view->lock.fd, header);
    return error ? hv_system_failure(error, file->name, "complete its last commit") : HOPVEC_OK;
}

static hopvec_status open_writer(hv_file *file)
{
    file_view *view = file->view;
    hv_space *space = &file->space;
    bool settled;
    HV_TRY(become_writer(file));
    HV_TRY(read_header(file, view, &settled));
    HV_TRY(load_maps(&view->slots, &view->header, NULL, view->maps, &space->current));
    HV_TRY(hv_space_prepare(space, &space->current, &space->committed));
    if (!settled)
        HV_TRY(settle(file, &view->header));
    hv_draft_sweep(file->path, &view->lock);
    uint64_t slots = (hv_file_bytes(file) - HV_SLOTS_START) / view->header.blob_bytes;
    return hv_space_hold_unknown(space, view->header.generation,
                                 slots < HV_MAX_SLOTS ? (uint32_t)slots : HV_MAX_SLOTS);
}

hopvec_status hv_file_open(const char *path, bool read_only, hv_memory *memory, hv_file **file)
{
    char absolute[HV_PATH_BYTES];
    *file = NULL;
    int error = hv_absolute_path(path, !read_only, absolute);
    if (error)
        return open_failure(error, path, "open");
    hv_file *opened = new_file(path, absolute, read_only, memory);
    if (!opened)
        return HOPVEC_NO_MEMORY;
    opened->published = true;
    hopvec_status status =
        read_only ? open_reader(opened, opened->view, NULL) : open_writer(opened);
    if (status != HOPVEC_OK) {
        hv_file_close(opened);
        return status;
    }
    reset_meta(opened);
    *file = opened;
    return HOPVEC_OK;
}

/* A new commit gets a new descriptor, since forked children may share the old one's lock. */
hopvec_status hv_file_refresh(hv_file *file)
{
    file_view *old = file->view;
    if (!file->read_only)
        return HOPVEC_OK;
    if (!hv_lock_inherited(&old->lock) && hv_lock_check_path(&old->lock, file->path) != ESTALE) {
        hv_header newest;
        bool settled;
        HV_TRY(hv_header_read(old->lock.fd, file->name, &newest, &settled));
        if (newest.checksum == old->header.checksum)
            return HOPVEC_OK;
    }
    file_view *view = new_view(file);
    hopvec_status status = view ? open_reader(file, view, old) : HOPVEC_NO_MEMORY;
    if (status == HOPVEC_OK) {
        file->view = view;
        reset_meta(file);
    }
    free_view(status == HOPVEC_OK ? old : view, file->memory);
    return status;
}

/* Gives back the end of the file if nobody needs it. A failure costs only the space. */
static void trim(hv_file *file)
{
    file_view *view = file->view;
    uint64_t needed = bytes_for(view, hv_space_needed(&file->space));
    if (needed < hv_file_bytes(file) && hv_truncate(view->lock.fd, needed) == 0)
        atomic_store(&view->slots.file_bytes, needed);
}

void hv_file_close(hv_file *file)
{
    if (!file)
        return;
    if (file->view && !file->read_only && !hv_file_inherited(file)) {
        if (file->published && file->wrote && !file->in_doubt)
            trim(file);
        hv_draft_discard(&file->draft, file->path);
    }
    free_view(file->view, file->memory);
    hv_space_free(&file->space);
    hv_release(file->memory, file->name);
    hv_release(file->memory, file->path);
    hv_release(file->memory, file);
}

bool hv_file_published(const hv_file *file)
{
    return file->published;
}

bool hv_file_inherited(const hv_file *file)
{
    return hv_lock_inherited(&file->view->lock);
}

uint64_t hv_file_bytes(const hv_file *file)
{
    return atomic_load(&file->view->slots.file_bytes);
}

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
    file_view *view = file->view;
    uint32_t slot = key ? hv_map_find(&view->maps[key % 2], entry_of(key)) : 0;
    if (key ? slot == 0 : file->meta_bytes == 0)
        return HV_FAIL(HOPVEC_NOT_FOUND, "%s: has no key %" PRIu64, file->name, key);
    *size = key ? view->slots.blob_bytes : file->meta_bytes;
    size_t wanted = capacity < *size ? capacity : *size;
    if (wanted == 0)
        return HOPVEC_OK;
    if (key)
        return hv_slots_read(&view->slots, slot, buffer, wanted);
    memcpy(buffer, file->meta, wanted);
    return HOPVEC_OK;
}

static hopvec_status put_meta(hv_file *file, const void *data, size_t size)
{
    if (size == 0 || size > HV_FILE_MAX_META)
        return HV_FAIL(HOPVEC_INVALID, "%s: metadata takes 1 to %d bytes, not %zu", file->name,
                       HV_FILE_MAX_META, size);
    if (size != file->meta_bytes || memcmp(file->meta, data, size) != 0) {
        memcpy(file->meta, data, size);
        file->meta_bytes = (uint32_t)size;
        file->changed = true;
    }
    return HOPVEC_OK;
}

static hopvec_status file_put(void *context, void *call, uint64_t key, const void *data,
                              size_t size)
{
    (void)call;
    hv_file *file = context;
    hv_slots *slots = &file->view->slots;
    HV_TRY(check_writable(file));
    if (key == 0)
        return put_meta(file, data, size);
    if (size != slots->blob_bytes)
        return HV_FAIL(HOPVEC_INVALID, "%s: holds records of %zu bytes, not %zu", file->name,
                       slots->blob_bytes, size);
    if (entry_of(key) >= HV_MAX_ENTRIES)
        return HV_FAIL(HOPVEC_FULL, "%s: has no room for key %" PRIu64, file->name, key);
    hv_map *map = &file->view->maps[key % 2];
    uint32_t entry = (uint32_t)entry_of(key);
    uint32_t old = hv_map_find(map, entry);
    uint32_t slot;
    HV_TRY(hv_map_reserve(map, slots, entry + 1));
    HV_TRY(hv_space_choose(&file->space, old, &slot));
    HV_TRY(hv_slots_write(slots, slot, data, size));
    hv_space_move(&file->space, old, slot);
    hv_map_set(map, slots, entry, slot);
    file->changed = file->wrote = true;
    return HOPVEC_OK;
}

static hopvec_status file_remove(void *context, void *call, uint64_t key)
{
    (void)call;
    hv_file *file = context;
    HV_TRY(check_writable(file));
    if (key == 0) {
        file->changed |= file->meta_bytes != 0;
        file->meta_bytes = 0;
        return HOPVEC_OK;
    }
    hv_map *map = &file->view->maps[key % 2];
    uint32_t old = hv_map_find(map, entry_of(key));
    if (old) {
        hv_map_set(map, &file->view->slots, (uint32_t)entry_of(key), 0);
        hv_space_move(&file->space, old, 0);
        file->changed = file->wrote = true;
    }
    return HOPVEC_OK;
}

/* ---- Transactions ---------------------------------------------------------------------------- */

/* A system that reports a failed sync may drop the data and let the next sync succeed. */
static hopvec_status doubt(hv_file *file, int error, const char *action)
{
    if (!error)
        return HOPVEC_OK;
    file->in_doubt = true;
    hv_system_failure(error, file->name, action);
    if (file->view->header.generation) /* A new file's first commit is part of some other call. */
        hv_set_message("%s; roll back before the next commit", hopvec_last_error());
    return HOPVEC_IO;
}

static hopvec_status switch_header(hv_file *file, const hv_header *header)
{
    int fd = file->view->lock.fd;
    HV_TRY(doubt(file, hv_sync(fd), "sync"));
    HV_TRY(doubt(file, hv_header_write_pair(fd, header), "write the header"));
    return doubt(file, hv_sync(fd), "sync");
}

/* Nobody can see a draft, so one sync covers its header too. The other is the folder's. */
static hopvec_status publish(hv_file *file, const hv_header *header)
{
    static const uint8_t zero = 0;
    const hv_lock *lock = &file->view->lock;
    int error = hv_header_write_pair(lock->fd, header);
    if (!error && header->slots == 0)
        error = hv_write_at(lock->fd, &zero, 1, HV_SLOTS_START - 1);
    if (error)
        return hv_system_failure(error, file->name, "write the header");
    HV_TRY(doubt(file, hv_sync(lock->fd), "sync"));
    if ((error = hv_draft_publish(&file->draft, lock, file->path)) != 0)
        return open_failure(error, file->name, file->draft.replaces ? "replace" : "create");
    file->published = true;
    return doubt(file, hv_sync_folder(file->path), "sync its folder");
}

/* Writes all of a commit but its header, which it fills. */
static hopvec_status write_changes(hv_file *file, hv_header *header)
{
    file_view *view = file->view;
    if (view->header.generation == HV_MAX_GENERATION)
        return HV_FAIL(HOPVEC_FULL, "%s: has no commit numbers left; compact it", file->name);
    for (unsigned parity = 0; parity < 2; parity++)
        HV_TRY(hv_map_save(&view->maps[parity], &view->slots, &file->space, parity,
                           &header->maps[parity]));
    header->generation = view->header.generation + 1;
    header->blob_bytes = view->header.blob_bytes;
    header->slots = hv_slot_set_highest(&file->space.current);
    header->meta_bytes = file->meta_bytes;
    memcpy(header->meta, file->meta, file->meta_bytes);
    return hv_slots_flush(&view->slots);
}

static hopvec_status file_commit(void *context, void *call)
{
    (void)call;
    hv_file *file = context;
    file_view *view = file->view;
    HV_TRY(check_writable(file));
    if (file->in_doubt)
        return HV_FAIL(HOPVEC_IO, "%s: a commit failed to reach the disk; roll back first",
                       file->name);
    if (!file->changed)
        return HOPVEC_OK;
    hv_header header = {0};
    hv_slot_set next;
    HV_TRY(write_changes(file, &header));
    HV_TRY(hv_space_prepare(&file->space, &file->space.current, &next));
    hopvec_status status = file->published ? switch_header(file, &header) : publish(file, &header);
    if (status != HOPVEC_OK) {
        hv_space_freeze(&file->space, &next);
        return status;
    }
    (void)hv_header_write_third(view->lock.fd, &header); /* Or the next writer settles. */
    hv_space_advance(&file->space, &next, view->header.generation, view->header.generation);
    hv_slots_discard(&view->slots);
    view->header = header;
    file->changed = false;
    return HOPVEC_OK;
}

/* Returns to `header`, or on failure changes nothing. */
static hopvec_status restore(hv_file *file, const hv_header *header, bool was_in_doubt)
{
    file_view *view = file->view;
    hv_space *space = &file->space;
    hv_map maps[2];
    hv_slot_set used = {NULL, 0};
    hv_slot_set next;
    memset(maps, 0, sizeof maps);
    hopvec_status status = load_maps(&view->slots, header, view->maps, maps, &used);
    if (status == HOPVEC_OK)
        status = hv_space_prepare(space, &used, &next);
    if (status != HOPVEC_OK) {
        free_maps(maps, file->memory);
        hv_slot_set_free(&used, file->memory);
        return status;
    }
    uint64_t generation = view->header.generation; /* Readers may have either outcome. */
    hv_space_advance(space, &next, was_in_doubt ? generation : 0, generation + 1);
    hv_slot_set_free(&space->current, file->memory);
    space->current = used;
    free_maps(view->maps, file->memory);
    memcpy(view->maps, maps, sizeof maps);
    hv_slots_discard(&view->slots);
    view->header = *header;
    reset_meta(file);
    return HOPVEC_OK;
}

static hopvec_status file_rollback(void *context, void *call)
{
    (void)call;
    hv_file *file = context;
    if (file->read_only || !file->changed)
        return HOPVEC_OK;
    HV_TRY(check_writable(file));
    hv_header header = file->view->header;
    if (file->in_doubt && file->published) { /* The failed commit stands if anyone can see it. */
        bool settled;
        HV_TRY(hv_header_read(file->view->lock.fd, file->name, &header, &settled));
        if (header.blob_bytes != file->view->header.blob_bytes ||
            bytes_for(file->view, header.slots) > hv_file_bytes(file))
            return HV_FAIL(HOPVEC_CORRUPT, "%s: was overwritten while open", file->name);
        HV_TRY(settle(file, &header));
    }
    HV_TRY(restore(file, &header, file->in_doubt));
    file->in_doubt = false;
    file->changed = !file->published;
    trim(file);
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
                          .rollback = file_rollback};
}
