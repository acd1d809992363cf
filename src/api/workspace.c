/* Making, keeping and freeing workspaces. */
#include "api/workspace.h"

#include "base/hash.h"

#define MAX_IDLE_GROWTH ((size_t)768 << 10) /* One that has grown by more bytes is not kept. */

static void free_workspace(hv_workspace *work)
{
    if (!work)
        return;
    hv_updater_free(work->updater);
    hv_set_free(&work->allowed, &work->memory);
    hv_cursor_free(&work->cursor);
    hv_top_k_free(&work->top_k);
    hv_scan_free(&work->scan);
    hv_nearest_free(&work->nearest);
    hv_walk_free(&work->walk);
    hv_query_free(&work->query, &work->memory);
    hv_release(work->memory.whole, work);
}

static hv_workspace *make_workspace(hv_graph *graph)
{
    hv_workspace *work = hv_allocate_zeroed(graph->memory, 1, sizeof *work);
    if (!work)
        return NULL;
    hv_operation *op = &work->op;
    hv_query *query = &work->query;
    hv_memory_init_part(&work->memory, graph->memory);
    *op = hv_operation_on(graph, &work->memory);
    work->walk.op = op;
    work->walk.query = query;
    work->nearest.walk = &work->walk;
    work->scan = (hv_scan){.op = op, .query = &query->point};
    work->top_k =
        (hv_top_k){.op = op, .query = query, .nearest = &work->nearest, .scan = &work->scan};
    work->cursor = (hv_cursor){.op = op,
                               .query = query,
                               .walk = &work->walk,
                               .scan = &work->scan,
                               .crowd_member = &work->nearest.crowd_member};
    if (hv_query_init(query, &graph->layout, graph->kernels, &graph->rotation, op->memory) !=
            HOPVEC_OK ||
        hv_nearest_init(&work->nearest, &work->walk) != HOPVEC_OK) {
        free_workspace(work);
        return NULL;
    }
    work->fixed_bytes = work->memory.bytes;
    return work;
}

static hopvec_status add_updater(hv_workspace *work)
{
    size_t before = work->memory.bytes;
    HV_TRY(hv_updater_create(&work->nearest, &work->updater));
    work->fixed_bytes += work->memory.bytes - before;
    return HOPVEC_OK;
}

/* Threads begin at different places, so each tends to get back the one in its own CPU's cache. */
static size_t first_place(void)
{
    static _Thread_local char here;
    return hv_mix((uintptr_t)&here / HV_CACHE_LINE) % HV_IDLE_WORKSPACES;
}

static hv_workspace *take_idle(hv_workspaces *all)
{
    hv_workspace *work = NULL;
    for (size_t first = first_place(), nth = 0; nth < HV_IDLE_WORKSPACES && !work; nth++) {
        _Atomic(hv_workspace *) *place = &all->idle[(first + nth) % HV_IDLE_WORKSPACES];
        if (atomic_load_explicit(place, memory_order_relaxed))
            work = atomic_exchange(place, NULL);
    }
    return work;
}

static bool keep_idle(hv_workspaces *all, hv_workspace *work)
{
    for (size_t first = first_place(), nth = 0; nth < HV_IDLE_WORKSPACES; nth++) {
        hv_workspace *none = NULL;
        if (atomic_compare_exchange_strong(&all->idle[(first + nth) % HV_IDLE_WORKSPACES], &none,
                                           work))
            return true;
    }
    return false;
}

hopvec_status hv_workspace_take(hv_workspaces *all, hv_purpose purpose, hv_workspace **result)
{
    hv_workspace *work = take_idle(all);
    *result = NULL;
    if (!work && !(work = make_workspace(all->graph)))
        return HOPVEC_NO_MEMORY;
    if (purpose == HV_FOR_UPDATING && !work->updater && add_updater(work) != HOPVEC_OK) {
        hv_workspace_return(all, work);
        return HOPVEC_NO_MEMORY;
    }
    *result = work;
    return HOPVEC_OK;
}

void hv_workspace_return(hv_workspaces *all, hv_workspace *work)
{
    if (!work)
        return;
    hv_operation_end(&work->op);
    work->op = hv_operation_on(all->graph, &work->memory);
    size_t bytes = atomic_load_explicit(&work->memory.bytes, memory_order_relaxed);
    if (bytes - work->fixed_bytes > MAX_IDLE_GROWTH || !keep_idle(all, work))
        free_workspace(work);
}

void hv_workspaces_free(hv_workspaces *all)
{
    for (size_t nth = 0; nth < HV_IDLE_WORKSPACES; nth++)
        free_workspace(all->idle[nth]);
}
