/* Laying out records, and their links. */
#include "graph/record/record.h"

#include "base/little_endian.h"
#include "base/memory.h"
#include "graph/record/rotation.h"
#include "graph/tuning.h"

#define FLOAT_PER_LINK (HV_LINKS * sizeof(float))

_Static_assert(sizeof(hv_record) == 3 * (size_t)HV_RECORD_UNIT, "it is part of the file format");

uint32_t hv_full_sketch_bits(uint32_t dim)
{
    return (uint32_t)hv_round_up(hv_max(dim, HV_MIN_SKETCH_BITS), HV_SKETCH_STEP);
}

static uint32_t rotated_components(uint32_t dim, uint32_t bits)
{
    size_t least = hv_max(hv_max(dim, bits), HV_LEAST_ROTATED);
    return bits ? (uint32_t)hv_round_up(least, HV_SKETCH_STEP) : 0;
}

hv_layout hv_make_layout(uint32_t dim, hopvec_metric metric, hopvec_vector_type type, uint32_t bits)
{
    static const struct {
        hv_format whole, walked;
        size_t whole_bytes, walked_bytes;
    } types[] = {
        [HOPVEC_VECTOR_F32] = {HV_FORMAT_SPLIT, HV_FORMAT_UPPER, 4, 2},
        [HOPVEC_VECTOR_F16] = {HV_FORMAT_F16, HV_FORMAT_F16, 2, 2},
        [HOPVEC_VECTOR_I8] = {HV_FORMAT_U8, HV_FORMAT_U8, 1, 1},
    };
    hv_layout layout = {
        .dim = dim,
        .bits = bits,
        .rotated = rotated_components(dim, bits),
        .metric = metric,
        .rules = *hv_rules_of(metric),
        .type = type,
        .format = types[type].whole,
        .walk_format = types[type].walked,
        .vector_bytes = dim * types[type].whole_bytes,
        .walk_vector_bytes = dim * types[type].walked_bytes,
    };
    size_t floats = bits ? FLOAT_PER_LINK : 0;
    layout.base = sizeof(hv_record);
    layout.slope = layout.base + floats;
    layout.neighbor_norms = layout.slope + floats;
    layout.sketches = layout.neighbor_norms + (hv_has_inverted_links(&layout) ? floats : 0);
    layout.vector = layout.sketches + (size_t)bits * HV_LINKS / 8;
    layout.lengths = layout.vector + hv_round_up(layout.vector_bytes, HV_RECORD_UNIT);
    layout.bytes = layout.lengths + floats;
    return layout;
}

unsigned hv_position_of(const hv_record *record, uint32_t node)
{
    unsigned position = 0;
    while (position < HV_LINKS &&
           !(record->links[position] == node && record->occupied >> position & 1))
        position++;
    return position;
}

uint32_t hv_occluded_at_most(const hv_record *record, uint32_t positions, uint8_t occlusion)
{
    uint32_t chosen = 0;
    HV_EACH_POSITION (position, positions)
        chosen |= (uint32_t)(record->occlusion[position] <= occlusion) << position;
    return chosen;
}

void hv_record_clear_link(const hv_layout *layout, hv_record *record, unsigned position)
{
    record->occupied &= ~(1u << position);
    record->links[position] = 0;
    record->occlusion[position] = 0;
    if (!layout->bits)
        return;
    for (size_t part = layout->base; part < layout->sketches; part += FLOAT_PER_LINK)
        ((float *)hv_part_to_change(record, part))[position] = 0;
    ((float *)hv_part_to_change(record, layout->lengths))[position] = 0;
    /* Each run of 16 bytes has four bits of every sketch: positions n and n + 16 share byte n. */
    uint8_t *sketches = hv_part_to_change(record, layout->sketches);
    for (size_t at = position % 16; at < layout->vector - layout->sketches; at += 16)
        sketches[at] &= position < 16 ? 0xf0 : 0x0f;
}

static void swap_words(hv_record *record, size_t from, size_t to)
{
    uint32_t *words = hv_part_to_change(record, from);
    for (size_t i = 0; i < (to - from) / sizeof *words; i++)
        words[i] = hv_little32(words[i]);
}

void hv_record_swap(const hv_layout *layout, hv_record *record)
{
    if (HV_IS_LITTLE_ENDIAN)
        return;
    swap_words(record, offsetof(hv_record, down), offsetof(hv_record, occlusion));
    swap_words(record, offsetof(hv_record, links), layout->sketches);
    swap_words(record, layout->lengths, layout->bytes);
    uint16_t *halves = hv_part_to_change(record, layout->vector);
    for (size_t i = 0; layout->type != HOPVEC_VECTOR_I8 && i < layout->vector_bytes / 2; i++)
        halves[i] = hv_little16(halves[i]);
}
