/* A file is only a cache, so one that does not serve is replaced. */
#include "bindings/versioned/file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <utime.h>

void versioned_log(const versioned_index *index, const char *event, const char *cause)
{
    char message[640];
    snprintf(message, sizeof message, "%s: %s", event, cause);
    if (index->folder->options.log)
        index->folder->options.log(index->name, message);
}

hopvec_status versioned_make(versioned_folder *folder, const char *name, versioned_index **index)
{
    size_t length = strlen(name);
    if (length == 0 || length > VERSIONED_MAX_NAME ||
        strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_") != length)
        return versioned_fail(HOPVEC_INVALID, "a name is 1 to %d of a-z, 0-9, - and _",
                              VERSIONED_MAX_NAME);
    versioned_index *made = versioned_allocate(folder->options.allocator, sizeof *made);
    if (!made)
        return HOPVEC_NO_MEMORY;
    memset(made, 0, sizeof *made);
    made->folder = folder;
    memcpy(made->name, name, length);
    /* The folder's path leaves room. */
    if (snprintf(made->path, MAX_PATH_BYTES, "%s/%s" VERSIONED_SUFFIX, folder->path, name) < 0)
        made->path[0] = '\0';
    made->status.path = made->path;
    pthread_mutex_init(&made->mutex, NULL);
    pthread_mutex_init(&made->loading, NULL);
    pthread_mutex_init(&made->saving, NULL);
    pthread_mutex_init(&made->reviewing, NULL);
    pthread_cond_init(&made->repair_ended, NULL);
    *index = made;
    return HOPVEC_OK;
}

void versioned_destroy(versioned_index *index)
{
    const hopvec_allocator *allocator = index->folder->options.allocator;
    hopvec_close(index->hopvec);
    pthread_mutex_destroy(&index->mutex);
    pthread_mutex_destroy(&index->loading);
    pthread_mutex_destroy(&index->saving);
    pthread_mutex_destroy(&index->reviewing);
    pthread_cond_destroy(&index->repair_ended);
    suspects_free(&index->suspects, allocator);
    versioned_free(allocator, index->waiting.ids, index->waiting.bytes);
    versioned_free(allocator, index, sizeof *index);
}

hopvec_status versioned_remove_file(const versioned_index *index)
{
    return unlink(index->path) == 0 || errno == ENOENT
               ? HOPVEC_OK
               : versioned_fail_as_system("remove", index->path);
}

/* ---- Settings -------------------------------------------------------------------------------- */

static hopvec_options stored_part(const hopvec_options *given)
{
    hopvec_options settings = HOPVEC_OPTIONS_INIT;
    settings.dim = given->dim;
    settings.metric = given->metric ? given->metric : HOPVEC_METRIC_L2;
    settings.vector_type = given->vector_type;
    settings.no_sketches = given->no_sketches;
    settings.ef_construction =
        given->ef_construction ? given->ef_construction : HOPVEC_DEFAULT_EF_CONSTRUCTION;
    settings.seed = given->seed;
    settings.sketch_bits = given->sketch_bits;
    return settings;
}

/* A seed or a sketch length of 0 leaves the choice to the library. */
static bool satisfies(const hopvec_options *has, const hopvec_options *wanted)
{
    return has->dim == wanted->dim && has->metric == wanted->metric &&
           has->vector_type == wanted->vector_type && has->no_sketches == wanted->no_sketches &&
           has->ef_construction == wanted->ef_construction &&
           (!wanted->seed || has->seed == wanted->seed) &&
           (!wanted->sketch_bits || has->sketch_bits == wanted->sketch_bits);
}

bool versioned_has_settings(const versioned_index *index, const hopvec_options *settings)
{
    hopvec_options wanted = stored_part(settings);
    return satisfies(&index->settings, &wanted);
}

/* ---- Opening --------------------------------------------------------------------------------- */

static hopvec_options with_memory(const versioned_index *index, hopvec_options options)
{
    options.cache = index->folder->options.cache;
    options.allocator = index->folder->options.allocator;
    if (!options.cache) {
        options.cache_bytes = index->cache_bytes;
        options.pages = index->pages;
    }
    return options;
}

/* Gives HOPVEC_CORRUPT for any file that has to go. */
static hopvec_status open_old_file(versioned_index *index)
{
    hopvec_options options = with_memory(index, (hopvec_options)HOPVEC_OPTIONS_INIT);
    hopvec_stats stats = HOPVEC_STATS_INIT;
    hopvec_status status = hopvec_open(index->path, &options, &index->hopvec);
    if (status == HOPVEC_OK)
        status = hopvec_get_stats(index->hopvec, &stats);
    if (status != HOPVEC_OK)
        return versioned_pass_on(status == HOPVEC_NEWER_FORMAT ? HOPVEC_CORRUPT : status);
    hopvec_options has = {.dim = stats.dim,
                          .metric = stats.metric,
                          .vector_type = stats.vector_type,
                          .no_sketches = stats.no_sketches,
                          .ef_construction = stats.ef_construction,
                          .seed = stats.seed,
                          .sketch_bits = stats.sketch_bits};
    if (!satisfies(&has, &index->settings))
        return versioned_fail(HOPVEC_CORRUPT, "it has other settings");
    (void)utime(index->path, NULL); /* So that it is not taken for an orphan. */
    return HOPVEC_OK;
}

static hopvec_status open_or_create(versioned_index *index)
{
    hopvec_status status = open_old_file(index);
    if (status == HOPVEC_CORRUPT) {
        versioned_log(index, "starting a new file", versioned_last_error());
        hopvec_close(index->hopvec);
        index->hopvec = NULL;
        status = versioned_remove_file(index);
    } else if (status == HOPVEC_NOT_FOUND) {
        status = HOPVEC_OK;
    }
    if (status != HOPVEC_OK || index->hopvec)
        return status;
    hopvec_options options = with_memory(index, index->settings);
    return versioned_pass_on(hopvec_create(index->path, &options, &index->hopvec));
}

hopvec_status versioned_open_file(versioned_index *index, const hopvec_options *settings)
{
    enum {
        TOKEN,
        ADDED_ID,
        OTHER_ID,
        STAMP,
        NUMBERS
    };
    uint64_t drawn[NUMBERS];
    uint8_t stored[HOPVEC_MAX_USER_DATA];
    size_t size = 0;
    index->settings = stored_part(settings);
    index->cache_bytes = settings->cache_bytes;
    index->pages = settings->pages;
    hopvec_status status = versioned_draw(drawn, NUMBERS);
    if (status == HOPVEC_OK)
        status = open_or_create(index);
    if (status == HOPVEC_OK)
        status = versioned_pass_on(hopvec_user_data(index->hopvec, stored, sizeof stored, &size));
    if (status != HOPVEC_OK)
        return status;
    index->token = drawn[TOKEN];
    atomic_init(&index->next_added_id, drawn[ADDED_ID]);
    atomic_init(&index->own, drawn[ADDED_ID]);
    atomic_init(&index->next_other_id, drawn[OTHER_ID]);
    stamps_load(&index->stamps, drawn[STAMP], stored, size);
    return HOPVEC_OK;
}

/* ---- Committing ------------------------------------------------------------------------------ */

/* The stamps are read first, so the commit holds every id that they stand for. */
hopvec_status versioned_save(versioned_index *index)
{
    uint8_t stored[STAMPS_BYTES];
    pthread_mutex_lock(&index->saving);
    pthread_mutex_lock(&index->mutex);
    stamps_store(&index->stamps, stored);
    pthread_mutex_unlock(&index->mutex);
    hopvec_status status = versioned_pass_on(hopvec_commit(index->hopvec, stored, sizeof stored));
    pthread_mutex_unlock(&index->saving);
    return status;
}
