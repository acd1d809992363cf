/* The fixed random rotation behind the sketches: three rounds of sign flips and a Hadamard
 * transform. A seed gives the same rotation on every architecture. */
#ifndef HOPVEC_GRAPH_RECORD_ROTATION_H
#define HOPVEC_GRAPH_RECORD_ROTATION_H

#include "base/memory.h"
#include "kernels.h"

#define HV_LEAST_ROTATED 128 /* The shortest transform that the kernels make. */

typedef struct hv_rotation {
    size_t size;
    size_t window;  /* The largest power of two that fits. */
    float *factors; /* For each round, +-1/sqrt(window). */
} hv_rotation;

hopvec_status hv_rotation_init(hv_rotation *rotation, hv_memory *memory, size_t size,
                               uint64_t seed);

/* Pads the first `dim` floats with zeros to `size`, and rotates them in place. */
void hv_rotate(const hv_rotation *rotation, const hv_kernels *kernels, float *data, size_t dim);

#endif
