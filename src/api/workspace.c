/* Making, keeping and freeing workspaces. */
#include "api/workspace.h"

#define MAX_IDLE_BYTES ((size_t)256 << 10) /* One that has grown beyond this is not kept. */

static void *carve(uint8_t **next, size_t bytes)
{
    void *part = *next;
    *next += hv_round_up(bytes, HV_ALIGNMENT);
    return part;
}

static hv_workspace *make_workspace(hv_graph *graph)
{
    const hv_layout *layout = &graph->layout;
    size_t length = layout->bits > layout->dim ? layout->bits : layout->dim;
    size_t part = hv_round_up(length * sizeof(float), HV_ALIGNMENT); /* Tables are this size too. */
    size_t record = hv_round_up(layout->bytes, HV_ALIGNMENT);
    size_t own = hv_round_up(sizeof(hv_workspace), HV_ALIGNMENT);
    uint8_t *next = hv_allocate_zeroed(graph->memory, 1, own + 6 * part + record + length / 8);
    if (!next)
        return NULL;
    hv_workspace *work = carve(&next, own);
    work->graph = work->probe.graph = graph;
    work->memory = graph->memory;
    work->probe.point = carve(&next, part);
    work->probe.tables = carve(&next, part);
    work->probe.rotated = carve(&next, part);
    work->probe.residual = carve(&next, part);
    work->probe.residual_tables = carve(&next, part);
    work->probe.zeros = carve(&next, part);
    work->record = carve(&next, record);
    work->signs = next;
    return work;
}

hopvec_status hv_workspace_take(hv_graph *graph, hv_workspace **work)
{
    /* Threads begin at different places, so each tends to get back the one in its own CPU cache. */
    static _Thread_local char here;
    size_t first = (size_t)((uintptr_t)&here * 0x9e3779b97f4a7c15u >> 32);
    *work = NULL;
    for (size_t nth = 0; nth < HV_WORKSPACES && !*work; nth++) {
        _Atomic(hv_workspace *) *place = &graph->idle[(first + nth) % HV_WORKSPACES];
        if (atomic_load_explicit(place, memory_order_relaxed))
            *work = atomic_exchange(place, NULL);
    }
    if (!*work && !(*work = make_workspace(graph)))
        return HOPVEC_NO_MEMORY;
    (*work)->place = first;
    return HOPVEC_OK;
}

static size_t grown_bytes(const hv_workspace *work)
{
    size_t words = work->frontier.heap.capacity + work->best.capacity + work->ranked.capacity +
                   work->ids.capacity + work->allowed.capacity + work->seen.capacity +
                   work->kept.capacity + work->visited.word_capacity + work->visited.set.capacity;
    return words * sizeof(uint64_t) + work->hits.capacity * sizeof(hv_hit);
}

void hv_workspace_return(hv_workspace *work)
{
    if (!work)
        return;
    hv_graph *graph = work->graph;
    atomic_fetch_add_explicit(&graph->hits, work->pins, memory_order_relaxed);
    work->progress = NULL;
    work->answers = false;
    work->pins = work->hops = work->bytes_read = 0;
    for (size_t nth = 0; nth < HV_WORKSPACES && grown_bytes(work) <= MAX_IDLE_BYTES; nth++) {
        hv_workspace *none = NULL;
        if (atomic_compare_exchange_strong(&graph->idle[(work->place + nth) % HV_WORKSPACES], &none,
                                           work))
            return;
    }
    hv_workspace_free(work);
}

void hv_workspace_free(hv_workspace *work)
{
    if (!work)
        return;
    void *blocks[] = {work->frontier.heap.items, work->hits.items,  work->best.items,
                      work->ranked.items,        work->ids.items,   work->allowed.buckets,
                      work->seen.buckets,        work->kept.buckets};
    for (size_t nth = 0; nth < sizeof blocks / sizeof *blocks; nth++)
        hv_release(work->memory, blocks[nth]);
    hv_visited_free(&work->visited, work->memory);
    hv_release(work->memory, work);
}
