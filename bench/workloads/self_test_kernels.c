/* Every function of a kernel table, on random input of many lengths and alignments. */
#include "bench/workloads/self_test_kernels.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "datasets/splitmix.h"

#define MOST 16384
#define SLACK 16 /* Elements by which a pointer is moved off its alignment. */
#define TOLERANCE 1e-4

/* Arrays with two rows take the tested and the scalar output. */
typedef struct trial {
    const hv_kernels *kernels[2];
    uint64_t random;
    float first[MOST + SLACK], second[MOST + SLACK];
    float out[2][MOST];
    uint16_t elements[2 * MOST + SLACK];
    uint8_t codes[4 * MOST + SLACK];
    uint8_t bytes[2][4 * MOST];
    int16_t integers[2][MOST];
} trial;

static void fill(trial *self)
{
    for (size_t i = 0; i < COUNT_OF(self->first); i++) {
        self->first[i] = (float)(2 * splitmix_uniform(&self->random) - 1);
        self->second[i] = (float)(2 * splitmix_uniform(&self->random) - 1);
    }
    /* As a half and as the top of a float alike, these have a magnitude below 2. */
    for (size_t i = 0; i < COUNT_OF(self->elements); i++)
        self->elements[i] = (uint16_t)((splitmix_next(&self->random) & 0x83ff) | 0x3c00);
    for (size_t i = 0; i < COUNT_OF(self->codes); i++)
        self->codes[i] = (uint8_t)splitmix_next(&self->random);
}

/* `scale` is the size of the terms that made the values. */
static bool are_close(const float *tested, const float *scalar, size_t count, double scale)
{
    for (size_t i = 0; i < count; i++)
        if (!(fabs((double)tested[i] - scalar[i]) <= TOLERANCE * (scale + fabs((double)scalar[i]))))
            return false;
    return true;
}

static const char *compare_distances(trial *self, hv_format format, size_t dim)
{
    const float *query = self->first + dim % SLACK;
    const void *vector = self->elements + dim / 2 % SLACK;
    float scale = format == HV_FORMAT_U8 ? 1.0f / 128 : 0.75f;
    float bias = format == HV_FORMAT_U8 ? -1 : 0;
    float l2[2], dot[2];
    for (size_t i = 0; i < 2; i++) {
        l2[i] = self->kernels[i]->l2[format](query, vector, dim, scale, bias, vector);
        dot[i] = self->kernels[i]->dot[format](query, vector, dim, scale, bias, vector);
        self->kernels[i]->subtract[format](vector, dim, scale, bias, query, self->out[i]);
    }
    if (!are_close(&l2[0], &l2[1], 1, 1))
        return "l2";
    if (!are_close(&dot[0], &dot[1], 1, sqrt((double)dim)))
        return "dot";
    return are_close(self->out[0], self->out[1], dim, 1) ? NULL : "subtract";
}

static const char *compare_integers(trial *self, size_t dim)
{
    const float *vector = self->first + dim % SLACK;
    const uint8_t *elements = self->codes + dim / 2 % SLACK;
    float factor = HV_INTEGER_LENGTH / sqrtf((float)dim);
    hv_integer_sums sums[2];
    int32_t products[2];
    for (size_t i = 0; i < 2; i++) {
        sums[i] = self->kernels[i]->to_integers(vector, dim, factor, self->integers[i]);
        products[i] = self->kernels[i]->dot_integers(self->integers[i], elements, dim, elements);
    }
    if (memcmp(self->integers[0], self->integers[1], dim * sizeof(int16_t)) != 0 ||
        memcmp(&sums[0], &sums[1], sizeof *sums) != 0)
        return "to_integers";
    return products[0] == products[1] ? NULL : "dot_integers";
}

static const char *compare_rotation(trial *self, size_t count)
{
    for (size_t i = 0; i < 2; i++) {
        memcpy(self->out[i], self->first, count * sizeof(float));
        self->kernels[i]->hadamard(self->out[i], self->second, count);
    }
    if (!are_close(self->out[0], self->out[1], count, sqrt((double)count)))
        return "hadamard";
    for (size_t i = 0; i < 2; i++) {
        memcpy(self->out[i], self->first, count * sizeof(float));
        self->kernels[i]->butterfly(self->out[i], self->out[i] + count / 2, count / 2 - 16);
    }
    return are_close(self->out[0], self->out[1], count, 1) ? NULL : "butterfly";
}

static const char *compare_tables(trial *self, size_t bits, hv_table_scale *scale)
{
    float sums[2][2];
    for (size_t i = 0; i < 2; i++)
        self->kernels[i]->sign(self->first + 1, self->second, bits, self->bytes[i], sums[i]);
    if (memcmp(self->bytes[0], self->bytes[1], bits / 8) != 0 ||
        !are_close(sums[0], sums[1], 2, sqrt((double)bits)))
        return "sign";
    hv_table_scale tested = self->kernels[0]->make_tables(self->first + 1, bits, self->bytes[0]);
    *scale = self->kernels[1]->make_tables(self->first + 1, bits, self->bytes[1]);
    bool ok = are_close(&tested.step, &scale->step, 1, 0) &&
              are_close(&tested.offset, &scale->offset, 1, 0);
    for (size_t i = 0; i < 4 * bits; i++)
        ok &= abs(self->bytes[0][i] - self->bytes[1][i]) <= 1;
    return ok ? NULL : "make_tables";
}

static const char *compare_sketches(trial *self, size_t bits)
{
    hv_table_scale scale;
    const char *fault = compare_tables(self, bits, &scale);
    if (fault)
        return fault;
    float products[2][HV_LINKS], estimates[2][HV_LINKS];
    const uint8_t *codes = self->codes + bits / HV_SKETCH_STEP % SLACK;
    for (size_t i = 0; i < 2; i++)
        self->kernels[i]->scan(codes, self->bytes[1], bits, scale, codes, products[i]);
    if (!are_close(products[0], products[1], HV_LINKS, fabs((double)scale.offset) / 100))
        return "scan";
    uint32_t below = 0;
    for (size_t i = 2; i-- > 0;)
        below =
            self->kernels[i]->estimate(products[1], self->first, self->second, 1, 1, estimates[i]);
    bool ok = are_close(estimates[0], estimates[1], HV_LINKS, 1);
    for (size_t lane = 0; lane < HV_LINKS; lane++)
        ok &= (below >> lane & 1) == (estimates[0][lane] < 1);
    return ok ? NULL : "estimate";
}

static const char *compare_frontier(trial *self, size_t from)
{
    float new_errors[HV_LINKS], keys[2][HV_LINKS], errors[2][HV_LINKS];
    for (size_t lane = 0; lane < HV_LINKS; lane++) {
        bool seen = (lane + from) % 3 == 0;
        new_errors[lane] = 2 + self->first[from + lane];
        keys[0][lane] = keys[1][lane] = seen ? self->first[lane] : 0;
        errors[0][lane] = errors[1][lane] = seen ? 2 + self->second[lane] : INFINITY;
    }
    for (size_t i = 0; i < 2; i++)
        self->kernels[i]->merge(self->second + from, new_errors, 1, keys[i], errors[i]);
    if (!are_close(keys[0], keys[1], HV_LINKS, 1) || !are_close(errors[0], errors[1], HV_LINKS, 1))
        return "merge";
    return self->kernels[0]->least(keys[1]) == self->kernels[1]->least(keys[1]) ? NULL : "least";
}

/* Returns the function that differs, or NULL. */
static const char *compare_at_size(trial *self, size_t size)
{
    const char *fault = compare_integers(self, size);
    for (hv_format format = 0; !fault && format < HV_FORMAT_COUNT; format++)
        fault = compare_distances(self, format, size);
    if (!fault && size >= 128 && (size & (size - 1)) == 0)
        fault = compare_rotation(self, size);
    if (!fault && size % HV_SKETCH_STEP == 0)
        fault = compare_sketches(self, size);
    if (!fault)
        fault = compare_frontier(self, size % (MOST - HV_LINKS));
    const uint8_t *bytes = self->codes + size % SLACK;
    if (!fault && self->kernels[0]->checksum(bytes, size, size) !=
                      self->kernels[1]->checksum(bytes, size, size))
        fault = "checksum";
    return fault;
}

bool kernels_agree(const hv_kernels *tested, const hv_kernels *scalar, data_error *error)
{
    static const size_t large[] = {512, 768, 784, 800, 1024, 1056, 1536, 4096, MOST - 1, MOST};
    enum {
        EVERY_SIZE_UP_TO = 300
    };
    trial *self = data_allocate(1, sizeof *self, error);
    if (!self)
        return false;
    self->kernels[0] = tested;
    self->kernels[1] = scalar;
    fill(self);
    bool ok = true;
    for (size_t i = 0; ok && i < EVERY_SIZE_UP_TO + COUNT_OF(large); i++) {
        size_t size = i < EVERY_SIZE_UP_TO ? i + 1 : large[i - EVERY_SIZE_UP_TO];
        const char *fault = compare_at_size(self, size);
        if (fault)
            ok = data_fail(error, "the %s kernel's %s differs from scalar at size %zu",
                           tested->name, fault, size);
    }
    free(self);
    return ok;
}
