/* Telling a cold disk, and hinting. */
#include "graph/search/read_ahead.h"

#include "os/thread.h"

/* One slow miss may be a thread that was preempted, so it takes a second soon after. Hints that
 * work make most misses fast, so it then takes a long run of those to warm up again. */
static void note_miss(hv_reader *reader, bool slow)
{
    if (slow) {
        reader->cold = reader->watched > 0;
        reader->watched = reader->cold ? HV_FAST_MISSES_TO_WARM : HV_MISSES_TO_CONFIRM;
    } else if (reader->watched && --reader->watched == 0) {
        reader->cold = false;
    }
}

hopvec_status hv_reader_pin_missing(hv_reader *reader, hv_operation *op, uint32_t node,
                                    hv_access access, hv_pin *pin)
{
    const hv_graph *graph = op->graph;
    if (!hv_pool_can_read_ahead(&graph->pool) || (!reader->watched && reader->untimed--))
        return hv_pin_if_present(op, node, access, pin);
    reader->untimed = HV_MISSES_PER_TIMING - 1;
    uint64_t began = hv_nanoseconds();
    HV_TRY(hv_pin_if_present(op, node, access, pin));
    if (hv_pinned(pin) && pin->missed)
        note_miss(reader, hv_nanoseconds() - began >
                              HV_SLOW_MISS + graph->layout.bytes * HV_SLOW_MISS_PER_BYTE);
    return HOPVEC_OK;
}

static bool was_hinted(const hv_reader *reader, uint32_t node)
{
    unsigned times = 0;
    for (size_t nth = 0; nth < HV_HINTS_REMEMBERED; nth++)
        times += reader->hinted[nth] == node + 1;
    return times > 0;
}

void hv_reader_hint(hv_reader *reader, const hv_operation *op, uint32_t node)
{
    HV_ASSERT(C1, hv_pool_count_held(0) == 0);
    const hv_pool *pool = &op->graph->pool;
    if (hv_pool_peek(pool, node) || was_hinted(reader, node))
        return;
    reader->hinted[reader->hint_count++ % HV_HINTS_REMEMBERED] = node + 1;
    hv_pool_read_ahead(pool, node);
}
