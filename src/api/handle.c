/* Creating, opening and closing an index, and the checks that its calls share. */
#include "api/handle.h"

#include "api/arguments.h"
#include "cache/cache.h"
#include "persist/blobs.h"

#include <string.h>

hopvec_status hv_check_not_abandoned(const hopvec_index *index)
{
    if (!index->abandoned)
        return HOPVEC_OK;
    return HV_FAIL(HOPVEC_UNSUPPORTED,
                   "%s: another thread was changing it when this process was forked; close it, and "
                   "open it again or fork while it is idle",
                   index->name);
}

static hopvec_status refuse_if_broken(const hopvec_index *index)
{
    if (!index->broken)
        return HOPVEC_OK;
    HV_TRY(hv_check_not_abandoned(index));
    return HV_FAIL(HOPVEC_IO, "%s: is unusable until a rollback or refresh succeeds", index->name);
}

hopvec_status hv_enter(hopvec_index *index)
{
    HV_REQUIRE(index);
    hv_gate_enter(&index->gate);
    hopvec_status status = refuse_if_broken(index);
    if (status != HOPVEC_OK)
        hv_gate_leave(&index->gate);
    return status;
}

hopvec_status hv_become_writer(hopvec_index *index)
{
    HV_REQUIRE(index);
    pthread_mutex_lock(&index->writer);
    hopvec_status status = refuse_if_broken(index);
    if (status != HOPVEC_OK)
        pthread_mutex_unlock(&index->writer);
    return status;
}

hopvec_status hv_check_writable(const hopvec_index *index)
{
    HV_REQUIRE(index);
    if (index->read_only)
        return HV_FAIL(HOPVEC_READ_ONLY, "%s: is open read-only", index->name);
    return HOPVEC_OK;
}

hopvec_status hv_check_shape(const hopvec_index *index, const void *data, size_t dim,
                             const char *what)
{
    HV_REQUIRE(index);
    if (dim != index->graph.layout.dim)
        return HV_FAIL(HOPVEC_INVALID, "%s: has %u dimensions, but the %s has %zu", index->name,
                       index->graph.layout.dim, what, dim);
    return data ? HOPVEC_OK : HV_FAIL(HOPVEC_INVALID, "the %s is NULL", what);
}

hopvec_status hv_check_rows(const hopvec_index *index, const float *rows, size_t count,
                            hopvec_status (*check)(const hv_layout *, const float *))
{
    const hv_layout *layout = &index->graph.layout;
    if (count > PTRDIFF_MAX / sizeof(uint64_t) / layout->dim)
        return HV_FAIL(HOPVEC_INVALID, "%zu rows of %u floats exceed the address space", count,
                       layout->dim);
    for (size_t row = 0; row < count; row++)
        if (check(layout, rows + row * layout->dim) != HOPVEC_OK)
            return HV_FAIL(HOPVEC_INVALID, "row %zu: %s", row, hopvec_last_error());
    return HOPVEC_OK;
}

hopvec_status hv_read_job_alone(const hopvec_job *given, hv_job *job)
{
    hopvec_job copy;
    HV_TRY(hv_read_struct(&copy, sizeof copy, given, "hopvec_job"));
    if (copy.threads > HOPVEC_MAX_THREADS)
        return HV_FAIL(HOPVEC_INVALID, "threads is %u, but at most %u are allowed", copy.threads,
                       HOPVEC_MAX_THREADS);
    job->threads = copy.threads ? copy.threads : 1;
    job->progress = (hv_progress){copy.progress, copy.progress_context};
    job->damage = copy.damage;
    job->damage_context = copy.damage_context;
    return HOPVEC_OK;
}

hopvec_status hv_read_job(const hopvec_index *index, const hopvec_job *given, hv_job *job)
{
    HV_REQUIRE(index);
    HV_TRY(hv_read_job_alone(given, job));
    if (index->host_store)
        job->threads = 1;
    return HOPVEC_OK;
}

static hopvec_status find_kernels(const char *name, const hv_kernels **kernels)
{
    for (size_t nth = 0; (*kernels = hv_kernels_at(nth)); nth++)
        if (!name || strcmp(name, (*kernels)->name) == 0)
            return HOPVEC_OK;
    hv_set_message("this CPU cannot run the kernel \"%.40s\"; it has:", name);
    for (size_t nth = 0; hv_kernels_at(nth); nth++)
        hv_set_message("%s %s", hopvec_last_error(), hv_kernels_at(nth)->name);
    return HOPVEC_UNSUPPORTED;
}

static hopvec_status hold_cache(const hopvec_options *options, hopvec_cache **cache)
{
    if (options->cache && (options->cache_bytes || options->pages))
        return HV_FAIL(HOPVEC_INVALID, "a shared cache has its own cache_bytes and pages");
    if (options->cache) {
        hv_cache_hold(*cache = options->cache);
        return HOPVEC_OK;
    }
    if (!options->cache_bytes && !options->pages && !options->allocator)
        return hv_cache_hold_default(cache);
    hopvec_cache_options own = {sizeof own, options->cache_bytes, options->pages,
                                options->allocator};
    return hopvec_cache_create(&own, cache);
}

static hopvec_status take_host_store(hopvec_index *index, const char *path,
                                     const hopvec_options *options)
{
    hopvec_store *store = &index->store;
    HV_TRY(hv_read_struct(store, sizeof *store, options->store, "hopvec_store"));
    index->host_store = options->store != NULL;
    if (options->store && path)
        return HV_FAIL(HOPVEC_INVALID, "give a path or a store, not both");
    if (options->store && (!store->get || (!options->read_only && (!store->put || !store->remove))))
        return HV_FAIL(HOPVEC_INVALID, "a store needs get, put and remove");
    return HOPVEC_OK;
}

/* A handle with a name, kernels and a cache, but no graph yet. */
static hopvec_status start_handle(const char *path, const hopvec_options *options,
                                  hopvec_index **result)
{
    const char *name = path ? path : options->store ? "the host's store" : "the index";
    hv_memory memory;
    HV_TRY(hv_check_allocator(options->allocator));
    hv_memory_init(&memory, options->allocator);
    hopvec_index *index = *result =
        hv_allocate_zeroed(&memory, 1, sizeof *index + strlen(name) + 1);
    if (!index)
        return HOPVEC_NO_MEMORY;
    index->memory = memory;
    index->graph.memory = &index->memory;
    index->graph.name = index->name = memcpy(index + 1, name, strlen(name) + 1);
    index->read_only = options->read_only;
    hv_gate_init(&index->gate);
    pthread_mutex_init(&index->writer, NULL);
    HV_TRY(take_host_store(index, path, options));
    HV_TRY(find_kernels(options->kernel, &index->graph.kernels));
    return hold_cache(options, &index->cache);
}

/* In a forked child. Readers change nothing that lasts, and reloads from a file defer forks, so
 * what the parent's other threads left of those is only their locks. */
static void take_over_in_child(void *context)
{
    hopvec_index *index = context;
    bool had_writer = pthread_mutex_trylock(&index->writer) != 0;
    bool had_readers = index->gate.state != 0;
    if (had_writer)
        pthread_mutex_init(&index->writer, NULL);
    else
        pthread_mutex_unlock(&index->writer);
    hv_gate_init(&index->gate);
    pthread_mutex_init(&index->graph.nodes.lock, NULL);
    if (index->file)
        hv_file_after_fork(index->file);
    if (index->reloading || (had_writer && !index->read_only)) {
        index->broken = index->abandoned = true;
        hv_pool_abandon(&index->graph.pool);
    } else {
        hv_pool_after_fork(&index->graph.pool, had_writer || had_readers);
    }
}

static hopvec_status start_graph(hopvec_index *index)
{
    if (index->file)
        index->store = hv_file_store(index->file);
    hv_source source = hv_index_source(index);
    index->blob = hv_allocate(&index->memory, 1, index->graph.layout.bytes);
    if (!index->blob)
        return HOPVEC_NO_MEMORY;
    HV_TRY(hv_graph_init(&index->graph, index->cache, &source));
    index->fork_watcher = (hv_fork_watcher){.in_child = take_over_in_child, .context = index};
    hv_watch_forks(&index->fork_watcher);
    return HOPVEC_OK;
}

static hopvec_status check_new_options(const hopvec_options *options)
{
    if (options->dim < 1 || options->dim > HOPVEC_MAX_DIM)
        return HV_FAIL(HOPVEC_INVALID, "dim is %u, but must be from 1 to %d", options->dim,
                       HOPVEC_MAX_DIM);
    if (options->metric && !hopvec_metric_name(options->metric))
        return HV_FAIL(HOPVEC_INVALID, "metric is %d, which is no hopvec_metric", options->metric);
    if (!hopvec_vector_type_name(options->vector_type))
        return HV_FAIL(HOPVEC_INVALID, "vector_type is %d, which is no hopvec_vector_type",
                       options->vector_type);
    if (options->ef_construction > HOPVEC_MAX_EF_CONSTRUCTION)
        return HV_FAIL(HOPVEC_INVALID, "ef_construction is %u, but must be at most %u",
                       options->ef_construction, HOPVEC_MAX_EF_CONSTRUCTION);
    if (options->read_only)
        return HV_FAIL(HOPVEC_INVALID, "a new index cannot be read-only");
    return HOPVEC_OK;
}

static hopvec_status check_store_is_empty(hopvec_index *index)
{
    uint8_t byte;
    size_t size = 0;
    hopvec_status status =
        index->store.get(index->store.context, hv_call_context(), HV_META_KEY, &byte, 1, &size);
    if (status == HOPVEC_OK)
        return HV_FAIL(HOPVEC_EXISTS, "%s: already holds an index", index->name);
    return status == HOPVEC_NOT_FOUND ? HOPVEC_OK : hv_store_outcome(index, status, "read");
}

hopvec_status hv_start_new(const char *path, const hopvec_options *options, uint32_t sketch_bits,
                           const hv_file *original, hopvec_index **result)
{
    HV_TRY(check_new_options(options));
    HV_TRY(start_handle(path, options, result));
    hopvec_index *index = *result;
    hv_graph *graph = &index->graph;
    graph->layout =
        hv_make_layout(options->dim, options->metric ? options->metric : HOPVEC_METRIC_L2,
                       options->vector_type, sketch_bits);
    graph->seed = options->seed;
    graph->ef_construction =
        options->ef_construction ? options->ef_construction : HOPVEC_DEFAULT_EF_CONSTRUCTION;
    if (path)
        HV_TRY(hv_file_create(path, original, graph->layout.bytes, &index->memory, &index->file));
    else if (options->store)
        HV_TRY(check_store_is_empty(index));
    HV_TRY(start_graph(index));
    graph->nodes.changed = true;
    return HOPVEC_OK;
}

static hopvec_status create(const char *path, const hopvec_options *options, hopvec_index **result)
{
    uint32_t sketch_bits = options->no_sketches ? 0 : hv_default_sketch_bits(options->dim);
    HV_TRY(hv_start_new(path, options, sketch_bits, NULL, result));
    return hopvec_commit(*result, NULL, 0);
}

static hopvec_status check_expected(const hopvec_index *index, const hopvec_options *options,
                                    const hv_meta *meta)
{
    const char *wanted = hopvec_metric_name(options->metric);
    if (options->dim && options->dim != meta->dim)
        return HV_FAIL(HOPVEC_INVALID, "%s: has %u dimensions, but %u were asked for", index->name,
                       meta->dim, options->dim);
    if (options->metric && options->metric != meta->metric)
        return HV_FAIL(HOPVEC_INVALID, "%s: has the metric %s, but %s was asked for", index->name,
                       hopvec_metric_name((hopvec_metric)meta->metric),
                       wanted ? wanted : "another");
    return HOPVEC_OK;
}

hopvec_status hv_start_existing(const char *path, const hopvec_options *options,
                                hv_findings *findings, hopvec_index **result, hv_meta *meta)
{
    if (!path && !options->store)
        return HV_FAIL(HOPVEC_INVALID, "there is nothing to open: give a path or a store");
    HV_TRY(start_handle(path, options, result));
    hopvec_index *index = *result;
    hv_graph *graph = &index->graph;
    if (path) {
        HV_TRY(findings ? hv_file_open_damaged(path, findings, &index->memory, &index->file)
                        : hv_file_open(path, options->read_only, &index->memory, &index->file));
        index->store = hv_file_store(index->file);
    }
    HV_TRY(hv_get_meta(index, meta));
    HV_TRY(check_expected(index, options, meta));
    graph->layout = hv_make_layout(meta->dim, (hopvec_metric)meta->metric,
                                   (hopvec_vector_type)meta->vector_type, meta->bits);
    graph->seed = meta->seed;
    graph->ef_construction = meta->ef_construction;
    return HOPVEC_OK;
}

static hopvec_status open_existing(const char *path, const hopvec_options *options,
                                   hopvec_index **result)
{
    hv_meta meta;
    HV_TRY(hv_start_existing(path, options, NULL, result, &meta));
    HV_TRY(start_graph(*result));
    return hv_load(*result, &meta, true);
}

void hv_close_quietly(hopvec_index *index)
{
    char message[HV_MESSAGE_BYTES];
    memcpy(message, hopvec_last_error(), strlen(hopvec_last_error()) + 1);
    hopvec_close(index);
    hv_set_message("%s", message);
}

static hopvec_status make_index(hopvec_status (*make)(const char *, const hopvec_options *,
                                                      hopvec_index **),
                                const char *path, const hopvec_options *given, hopvec_index **index)
{
    hopvec_options options;
    HV_REQUIRE(index);
    *index = NULL;
    HV_TRY(hv_read_struct(&options, sizeof options, given, "hopvec_options"));
    hopvec_status status = make(path, &options, index);
    if (status != HOPVEC_OK) {
        hv_close_quietly(*index);
        *index = NULL;
    }
    return status;
}

hopvec_status hopvec_create(const char *path, const hopvec_options *options, hopvec_index **index)
{
    return make_index(create, path, options, index);
}

hopvec_status hopvec_open(const char *path, const hopvec_options *options, hopvec_index **index)
{
    return make_index(open_existing, path, options, index);
}

void hopvec_close(hopvec_index *index)
{
    if (!index)
        return;
    hv_defer_forks();
    hv_unwatch_forks(&index->fork_watcher);
    if (index->abandoned) { /* Its tables may be half changed, so they cannot be freed. */
        hv_pool_detach(&index->graph.pool);
        if (index->file)
            hv_file_abandon(index->file);
    } else {
        hv_graph_destroy(&index->graph); /* First, so that no other index writes back for it. */
        hv_file_close(index->file);
    }
    hv_allow_forks();
    hopvec_cache_release(index->cache);
    hv_release(&index->memory, index->blob);
    pthread_mutex_destroy(&index->writer);
    hv_gate_destroy(&index->gate);
    hv_release(&index->memory, index);
}
