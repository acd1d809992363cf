/* A node's record: all that a search needs to expand it. docs/records.md has the layout.
 * In the cache a record is in the machine's byte order; at rest it is little-endian. */
#ifndef HOPVEC_GRAPH_RECORD_H
#define HOPVEC_GRAPH_RECORD_H

#include "hopvec.h"
#include "kernels.h"

#define HV_NONE UINT32_MAX /* No node. */
#define HV_MAX_LEVEL 6
#define HV_LINE 64

typedef struct hv_record {
    union {
        uint64_t checksum; /* At rest. */
        uint64_t lost;     /* In memory: 1 if it stands in for a damaged record; see damage.h. */
    };
    uint32_t down; /* The same vector's nodes on the levels below and above. */
    uint32_t up;
    uint32_t lanes; /* Bit n is set if links[n] is in use. */
    float size;     /* The vector's squared length; under cosine, 1 / its length. */
    union {
        float step;     /* i8: a component is step * code + least. */
        float rounding; /* f32: the distance from the vector to its upper halves. */
    };
    float least;
    uint8_t occlusion[HV_LINKS]; /* How well shorter links stand in for each link. */
    uint32_t links[HV_LINKS];
} hv_record;

/* What follows the header, by offset. The parts that a hop reads come first. */
typedef struct hv_layout {
    uint32_t dim;
    uint32_t bits; /* In a sketch; 0 without sketches. */
    hopvec_metric metric;
    hopvec_vector_type type;
    hv_format format;      /* The whole vector. */
    hv_format walk_format; /* As much of it as a hop reads. */
    size_t base, slope;    /* The estimator's two floats for each link. */
    size_t norms;          /* Inner product only: each neighbour's squared length. */
    size_t codes;
    size_t vector;
    size_t lengths; /* Each link's squared length. */
    size_t walk_vector_bytes;
    size_t vector_bytes;
    size_t bytes;
} hv_layout;

uint32_t hv_default_sketch_bits(uint32_t dim);
hv_layout hv_make_layout(uint32_t dim, hopvec_metric metric, hopvec_vector_type type,
                         uint32_t bits);

static inline const void *hv_part(const hv_record *record, size_t offset)
{
    return (const uint8_t *)record + offset;
}

static inline void *hv_part_to_change(hv_record *record, size_t offset)
{
    return (uint8_t *)record + offset;
}

/* The graph sees a vector scaled to unit length under cosine, and as it is otherwise. */
static inline float hv_record_norm(const hv_layout *layout, const hv_record *record)
{
    return layout->metric == HOPVEC_METRIC_COSINE ? 1 : record->size;
}

typedef struct hv_scaling {
    float scale;
    float bias;
} hv_scaling;

static inline hv_scaling hv_record_scaling(const hv_layout *layout, const hv_record *record)
{
    float unit = layout->metric == HOPVEC_METRIC_COSINE ? record->size : 1;
    if (layout->format == HV_FORMAT_U8)
        return (hv_scaling){record->step * unit, record->least * unit};
    return (hv_scaling){unit, 0};
}

/* Refuse what cannot be stored or measured, naming the cause. */
hopvec_status hv_check_vector(const hv_layout *layout, const float *vector);
hopvec_status hv_check_query(const hv_layout *layout, const float *query);

/* Makes a record with no links from a checked vector. */
void hv_record_init(const hv_layout *layout, const float *vector, hv_record *record);

/* The same from another record, whose vector it keeps bit for bit. */
void hv_record_init_from(const hv_layout *layout, const hv_record *source, hv_record *record);

void hv_record_get_vector(const hv_layout *layout, const hv_record *record, float *vector);
bool hv_record_same_vector(const hv_layout *layout, const hv_record *one, const hv_record *other);

/* Whether its numbers are finite and the vector has its recorded length. `scratch` has room for it.
 */
bool hv_record_vector_is_sound(const hv_layout *layout, const hv_record *record, float *scratch);

void hv_record_clear_lane(const hv_layout *layout, hv_record *record, unsigned lane);

/* The lane that links to `node`, or HV_LINKS. */
unsigned hv_record_lane_of(const hv_record *record, uint32_t node);

/* Between the machine's byte order and little-endian, in either direction. */
void hv_record_swap(const hv_layout *layout, hv_record *record);

double hv_squared_length(const float *vector, size_t dim);

#endif
