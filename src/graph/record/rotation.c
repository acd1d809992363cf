/* When the length is no power of two, the transform alternates between a window at the front and
 * one at the back, and a butterfly across the halves carries energy between them. Padding instead
 * would waste up to half of every sketch. */
#include "graph/record/rotation.h"

#include "base/hash.h"

#include <math.h>
#include <string.h>

#define ROUNDS 3 /* Part of the file format. */

hopvec_status hv_rotation_init(hv_rotation *rotation, hv_memory *memory, size_t size, uint64_t seed)
{
    size_t window = 1;
    while (2 * window <= size)
        window *= 2;
    float *factors = hv_allocate(memory, ROUNDS * window, sizeof *factors);
    if (!factors)
        return HOPVEC_NO_MEMORY;
    float magnitude = (float)(1 / sqrt((double)window));
    for (size_t i = 0; i < ROUNDS * window; i++)
        factors[i] = hv_mix(hv_mix(seed) + i) & 1 ? magnitude : -magnitude;
    *rotation = (hv_rotation){size, window, factors};
    return HOPVEC_OK;
}

void hv_rotate(const hv_rotation *rotation, const hv_kernels *kernels, float *data, size_t dim)
{
    size_t size = rotation->size, window = rotation->window;
    memset(data + dim, 0, (size - dim) * sizeof *data);
    for (size_t round = 0; round < ROUNDS; round++) {
        kernels->hadamard(data + round % 2 * (size - window), rotation->factors + round * window,
                          window);
        if (window < size && round + 1 < ROUNDS)
            kernels->butterfly(data, data + size / 2, size / 2);
    }
}
