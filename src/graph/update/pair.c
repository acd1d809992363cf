/* Measuring a pair. */
#include "graph/update/pair.h"

#include "graph/record/vector.h"

hopvec_status hv_pair_init(hv_pair *pair, hv_operation *op, hv_query *query)
{
    const hv_layout *layout = &op->graph->layout;
    pair->op = op;
    pair->query = query;
    if (!layout->bits)
        return hv_point_init_like(&pair->other, &query->point, op->memory);
    HV_TRY(hv_tables_init(&pair->difference, layout, op->memory));
    pair->sketch = hv_allocate(op->memory, layout->bits / 8, 1);
    return pair->sketch ? HOPVEC_OK : HOPVEC_NO_MEMORY;
}

void hv_pair_free(hv_pair *pair)
{
    hv_memory *memory = pair->op->memory;
    hv_tables_free(&pair->difference, memory);
    hv_release(memory, pair->sketch);
    hv_point_free(&pair->other, memory);
}

void hv_pair_make_sketch(hv_pair *pair)
{
    const hv_graph *graph = pair->op->graph;
    float products[2];
    if (!graph->layout.bits)
        return;
    graph->kernels->sign(pair->difference.rotated, pair->query->tables.rotated, graph->layout.bits,
                         pair->sketch, products);
    pair->difference_product = products[0];
    pair->query_product = products[1];
}

hopvec_status hv_pair_measure(hv_pair *pair, uint32_t node, const hv_record *own, const void *next)
{
    const hv_layout *layout = &pair->op->graph->layout;
    hv_pin pin;
    HV_TRY(hv_pin_node_or_peer(pair->op, pair->peers, node, &pin));
    const hv_record *record = hv_pinned(&pin);
    pair->node = node;
    pair->present = record != NULL;
    if (!record)
        return HOPVEC_OK;
    next = next ? next : record;
    hv_prefetch_part(next, 0, 1);
    hv_prefetch_part(next, layout->lengths, layout->bytes - layout->lengths);
    hv_measure measure =
        hv_measure_quickly(&pair->query->point, record, hv_vector_of(layout, next));
    pair->lost = record->lost;
    pair->same_vector = own && hv_record_same_vector(layout, own, record);
    pair->length = measure.raw;
    pair->squared_norm = hv_record_squared_norm(layout, record);
    if (layout->bits)
        hv_tables_of_difference(pair->query, record, measure.format, 1, &pair->difference);
    else
        hv_point_set_record(&pair->other, record);
    hv_unpin_node_or_peer(pair->op, node, &pin);
    return HOPVEC_OK;
}
