/* A node's record: all that a search needs to expand it. docs/architecture.md has a picture, and
 * docs/records.md the bytes. In the cache it is in the machine's byte order; at rest it is
 * little-endian.
 *
 * A record has HV_LINKS positions for links. A set of positions is a 32-bit mask. */
#ifndef HOPVEC_GRAPH_RECORD_RECORD_H
#define HOPVEC_GRAPH_RECORD_RECORD_H

#include "base/compiler.h"
#include "graph/record/metric.h"
#include "kernels.h"

#define HV_NONE UINT32_MAX      /* No node. */
#define HV_NO_POSITION HV_LINKS /* No link. */
#define HV_MAX_LEVEL 6

/* The parts of a record begin at multiples of this, and its scalar fields fill the first. */
#define HV_RECORD_UNIT 64

/* An occlusion is a ratio of squared distances, stored in 64ths; see update/select.h. */
#define HV_OCCLUSION_ONE 64

/* The header. The parts that hv_layout locates follow it. */
typedef struct hv_record {
    union {
        uint64_t checksum; /* At rest. */
        uint64_t lost;     /* In memory: 1 if it stands in for a damaged record; see damage.h. */
    };
    uint32_t down; /* The same vector's nodes on the levels below and above. */
    uint32_t up;
    uint32_t occupied; /* The positions that hold a link. */
    union {
        float squared_norm; /* Of the vector. */
        float inverse_norm; /* Instead, where vectors count as of unit length: 1 / its norm. */
    };
    union {
        float step;     /* i8: a component is step * byte + least. */
        float rounding; /* f32: the distance from the vector to its upper halves. */
    };
    float least;
    uint8_t occlusion[HV_LINKS];
    uint32_t links[HV_LINKS];
} hv_record;

/* The shape of an index's records. */
typedef struct hv_layout {
    uint32_t dim;
    uint32_t bits;    /* In a sketch; 0 without sketches. */
    uint32_t rotated; /* The components of a rotated vector. A sketch has the first `bits`. */
    hopvec_metric metric;
    hv_metric_rules rules;
    hopvec_vector_type type;
    hv_format format;      /* The whole vector. */
    hv_format walk_format; /* As much of it as a hop reads. */
    size_t vector_bytes;
    size_t walk_vector_bytes;

    /* The offsets of the parts, with those that a hop reads first. Without sketches all but the
     * vector are empty. */
    size_t base, slope;    /* The estimator's two floats for each link; see query.h. */
    size_t neighbor_norms; /* Only with inverted links: each neighbour's squared norm. */
    size_t sketches;
    size_t vector;
    size_t lengths; /* Each link's squared Euclidean length. */
    size_t bytes;
} hv_layout;

/* The longest sketch that may be asked for: one bit a dimension, and at least 256. */
uint32_t hv_full_sketch_bits(uint32_t dim);

/* `bits` is a multiple of HV_SKETCH_STEP. */
hv_layout hv_make_layout(uint32_t dim, hopvec_metric metric, hopvec_vector_type type,
                         uint32_t bits);

static inline bool hv_has_inverted_links(const hv_layout *layout)
{
    return layout->rules.link_geometry == HV_GEOMETRY_INVERTED;
}

static inline const void *hv_part(const void *record, size_t offset)
{
    return (const uint8_t *)record + offset;
}

static inline void *hv_part_to_change(hv_record *record, size_t offset)
{
    return (uint8_t *)record + offset;
}

/* Starts to bring `bytes` of a record into the CPU's cache. `record` may be NULL. */
static inline void hv_prefetch_part(const void *record, size_t offset, size_t bytes)
{
    for (size_t at = 0; record && at < bytes; at += HV_CACHE_LINE)
        HV_PREFETCH(hv_part(record, offset + at));
}

/* Loops over a set of positions. */
#define HV_EACH_POSITION(position, mask)                                                           \
    for (uint32_t hv_left = (mask), position; hv_left && ((position) = HV_LOWEST_BIT(hv_left), 1); \
         hv_left &= hv_left - 1)

/* The position of the link to `node`, or HV_NO_POSITION. */
unsigned hv_position_of(const hv_record *record, uint32_t node);

static inline bool hv_links_to(const hv_record *record, uint32_t node)
{
    return hv_position_of(record, node) != HV_NO_POSITION;
}

/* Those of `positions` whose links are at most so occluded. */
uint32_t hv_occluded_at_most(const hv_record *record, uint32_t positions, uint8_t occlusion);

/* Zeroes all that belongs to a position. */
void hv_record_clear_link(const hv_layout *layout, hv_record *record, unsigned position);

/* Between the machine's byte order and little-endian, in either direction. */
void hv_record_swap(const hv_layout *layout, hv_record *record);

#endif
