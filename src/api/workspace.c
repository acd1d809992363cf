/* Making, keeping and freeing workspaces. */
#include "api/workspace.h"

#define MAX_IDLE_GROWTH ((size_t)768 << 10) /* One that has grown by more bytes is not kept. */

static void free_workspace(hv_workspace *work)
{
    if (!work)
        return;
    hv_updater_free(work->updater);
    hv_set_free(&work->allowed, &work->memory);
    hv_release(&work->memory, work->distances.items);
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
    work->fixed_bytes = HV_LOAD_RELAXED(&work->memory.bytes);
    return work;
}

static hopvec_status add_updater(hv_workspace *work)
{
    size_t before = HV_LOAD_RELAXED(&work->memory.bytes);
    HV_TRY(hv_updater_create(&work->nearest, &work->updater));
    work->fixed_bytes += HV_LOAD_RELAXED(&work->memory.bytes) - before;
    return HOPVEC_OK;
}

static hv_workspace *take_from(hv_place *place)
{
    hv_workspace *work = NULL;
    for (size_t nth = 0; nth < HV_IDLE_PER_PLACE && !work; nth++)
        if (HV_LOAD_RELAXED(&place->idle[nth]))
            work = atomic_exchange_explicit(&place->idle[nth], NULL, memory_order_acquire);
    return work;
}

static bool keep_in(hv_place *place, hv_workspace *work)
{
    for (size_t nth = 0; nth < HV_IDLE_PER_PLACE; nth++) {
        void *none = NULL;
        if (!HV_LOAD_RELAXED(&place->idle[nth]) &&
            atomic_compare_exchange_strong_explicit(&place->idle[nth], &none, work,
                                                    memory_order_release, memory_order_relaxed))
            return true;
    }
    return false;
}

/* A thread gets back the one in its own CPU's cache. It rather takes another's than makes one, so
 * there are no more than have been in use at once. */
static hv_workspace *take_idle(hv_places *places)
{
    hv_workspace *work = take_from(hv_own_place(places));
    for (size_t nth = work ? 0 : hv_places_count(places); nth && !work; nth--)
        work = take_from(hv_place_at(places, nth - 1));
    return work;
}

static bool keep_idle(hv_places *places, hv_workspace *work)
{
    bool kept = keep_in(hv_own_place(places), work);
    for (size_t nth = kept ? 0 : hv_places_count(places); nth && !kept; nth--)
        kept = keep_in(hv_place_at(places, nth - 1), work);
    return kept;
}

hopvec_status hv_workspace_take(hv_workspaces *all, hv_purpose purpose, hv_workspace **result)
{
    hv_workspace *work = take_idle(&all->graph->pool.places);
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
    size_t bytes = HV_LOAD_RELAXED(&work->memory.bytes);
    if (bytes - work->fixed_bytes > MAX_IDLE_GROWTH || !keep_idle(&all->graph->pool.places, work))
        free_workspace(work);
}

void hv_workspaces_free(hv_workspaces *all)
{
    hv_places *places = &all->graph->pool.places;
    for (hv_workspace *work; (work = take_idle(places));)
        free_workspace(work);
    hv_places_free(places, all->graph->memory);
}
