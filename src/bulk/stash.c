/* Between records and stashed rows. */
#include "bulk/stash.h"

#include "base/error.h"

#include <string.h>

/* The vector follows. */
typedef struct row_header {
    uint64_t checksum;
    uint64_t id;
    float squared_norm, step, least; /* Or the other members of the record's unions. */
    uint32_t unused;
} row_header;

_Static_assert(sizeof(row_header) <= sizeof(hv_record), "a row is read in place");

static size_t padded_vector_bytes(const hv_layout *layout)
{
    return hv_round_up(layout->vector_bytes, sizeof(uint64_t));
}

size_t hv_stashed_bytes(const hv_layout *layout)
{
    return sizeof(row_header) + padded_vector_bytes(layout);
}

void hv_stash_pack(const hv_layout *layout, uint64_t id, const hv_record *record, void *item)
{
    row_header header = {.id = id,
                         .squared_norm = record->squared_norm,
                         .step = record->step,
                         .least = record->least};
    memcpy(item, &header, sizeof header);
    memcpy((uint8_t *)item + sizeof header, hv_part(record, layout->vector),
           padded_vector_bytes(layout));
}

hopvec_status hv_stash_load(const hv_spill *spill, size_t row, uint64_t *id, hv_record *record)
{
    const hv_layout *layout = &spill->graph->layout;
    size_t bytes = hv_stashed_bytes(layout), end = layout->vector + padded_vector_bytes(layout);
    row_header header;
    void *item = hv_part_to_change(record, layout->vector - sizeof header);
    HV_TRY(hv_spill_read(spill, (uint64_t)row * bytes, item, bytes));
    memcpy(&header, item, sizeof header);
    memset(record, 0, layout->vector);
    memset(hv_part_to_change(record, end), 0, layout->bytes - end);
    record->down = record->up = HV_NONE;
    record->squared_norm = header.squared_norm;
    record->step = header.step;
    record->least = header.least;
    *id = header.id;
    return HOPVEC_OK;
}
