/* An operation: one running call's access to the graph's records. Every read and change of a
 * record goes through one, which explains damage, counts the work, and can be cancelled. */
#ifndef HOPVEC_GRAPH_NODES_OPERATION_H
#define HOPVEC_GRAPH_NODES_OPERATION_H

#include "base/report.h"
#include "graph/nodes/damage.h"

typedef struct hv_counts {
    uint64_t cache_hits, searches, hops, bytes_read, repeats[HV_REPEAT_KINDS];
} hv_counts;

typedef struct hv_operation {
    hv_graph *graph;
    hv_memory *memory;     /* For its scratch. */
    bool answers_query;    /* So it must not pass over a lost vector, as an insert may. */
    uint32_t damaged_node; /* The last whose record it could not read, or HV_NONE. */
    uint32_t hidden;       /* An owner whose vector its searches must not see, or HV_NONE. */
    hv_counts counts;

    /* Lets a long search be cancelled. It keeps reporting the same `done` and `total`. */
    const hv_progress *progress;
    uint64_t done, total, unreported;
} hv_operation;

static inline hv_operation hv_operation_on(hv_graph *graph, hv_memory *memory)
{
    return (hv_operation){
        .graph = graph, .memory = memory, .damaged_node = HV_NONE, .hidden = HV_NONE};
}

/* Each adds counts to the graph's totals: those of one search, and at the end the cache's hits. */
void hv_count_search(hv_operation *op);
void hv_operation_end(hv_operation *op);

/* Each thread adds to those in its own place, and this sums them. */
hv_counts hv_totals(hv_graph *graph);

/* Call for each record, with no pin held. */
static inline hopvec_status hv_tick(hv_operation *op)
{
    if (!op->progress || ++op->unreported % HV_RECORDS_PER_REPORT)
        return HOPVEC_OK;
    return hv_report_progress(op->progress, op->done, op->total);
}

/* ---- Reading ---- */

/* NULL if the pin found no record. */
static inline const hv_record *hv_pinned(const hv_pin *pin)
{
    return (const hv_record *)pin->frame;
}

static inline void hv_unpin(hv_operation *op, const hv_pin *pin)
{
    hv_pool_unpin(&op->graph->pool, pin);
}

/* Returns `status`, that of reading a node's record. If it is damage, notes and names the node. */
hopvec_status hv_explain_read(hv_operation *op, uint32_t node, hopvec_status status);

/* Unpins and fails if the pinned record stands in for a lost vector. */
static inline hopvec_status hv_refuse_lost(hv_operation *op, uint32_t node, const hv_pin *pin)
{
    if (!hv_is_lost(op->graph, node, hv_pinned(pin)))
        return HOPVEC_OK;
    hv_unpin(op, pin);
    return hv_fail_lost(op->graph, node);
}

/* Pins a node's record, if it has one: the writer may have freed the node since it was seen. */
static inline hopvec_status hv_pin_if_present(hv_operation *op, uint32_t node, hv_access access,
                                              hv_pin *pin)
{
    hopvec_status status = hv_pool_pin(&op->graph->pool, node, access, pin);
    if (status != HOPVEC_OK)
        return hv_explain_read(op, node, status);
    if (!hv_pinned(pin))
        return HOPVEC_OK;
    op->counts.cache_hits += !pin->missed;
    if (!op->answers_query)
        return HOPVEC_OK;
    /* All queries pass through the few records of the upper levels, and few adds change one. */
    if (access == HV_ACCESS_NORMAL)
        hv_pool_note_demand(&op->graph->pool, pin, hv_pinned(pin)->down != HV_NONE);
    return hv_refuse_lost(op, node, pin);
}

/* Pins the record that has the vector of `id`, if that is present. */
hopvec_status hv_pin_id(hv_operation *op, uint64_t id, uint32_t *owner, hv_pin *pin);

/* The same, but HOPVEC_NOT_FOUND if it is not. */
hopvec_status hv_pin_present_id(hv_operation *op, uint64_t id, hv_pin *pin);

/* Loads records, upper levels first, until all are in or the cache is full. */
hopvec_status hv_warm(hv_operation *op, const hv_progress *progress);

/* ---- For the writer, to whom a missing record is a fault ---- */

hopvec_status hv_fail_no_record(uint32_t node);

hopvec_status hv_pin_record(hv_operation *op, uint32_t node, hv_access access, hv_pin *pin);
hopvec_status hv_copy_header(hv_operation *op, uint32_t node, hv_record *header);
hopvec_status hv_copy_record(hv_operation *op, uint32_t node, hv_record *copy);

hopvec_status hv_begin_change(hv_operation *op, uint32_t node, hv_change change,
                              hv_record **record);
void hv_end_change(hv_operation *op, uint32_t node);

/* Both of those, around copying a whole record in. */
hopvec_status hv_overwrite_record(hv_operation *op, uint32_t node, const hv_record *record);

#endif
