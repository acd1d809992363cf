/* The distance loops of every vector kernel. The including file first defines:
 *
 *   floats, LANES     a register and the floats in it: 4, 8 or 16
 *   load, store, splat, both (bitwise and), total (the sum of the lanes)
 *   mul_add(a, b, c)  a * b + c, and sub_mul(c, a, b), c - a * b or its negation; both fused
 *   decode(format, at, lower, out)  16 elements at `at` as floats; `lower` is SPLIT's other array
 */
#ifndef HOPVEC_DISTANCE_LOOPS_H
#define HOPVEC_DISTANCE_LOOPS_H

#define GROUP_REGISTERS (16 / LANES)
#define BLOCK 64 /* Elements in one turn of the main loop. */
#define SUMS (LANES == 16 ? 4 : 8)

/* GCC and Clang give every instruction set's registers the arithmetic operators. */
HV_INLINE floats add(floats a, floats b)
{
    return a + b;
}

HV_INLINE floats sub(floats a, floats b)
{
    return a - b;
}

HV_INLINE floats mul(floats a, floats b)
{
    return a * b;
}

typedef union lane_mask {
    uint32_t bits;
    float value;
} lane_mask;

/* Read from entry n on, this keeps the last n lanes of a group. */
static const lane_mask tail_masks[32] = {
    [16] = {~0u}, {~0u}, {~0u}, {~0u}, {~0u}, {~0u}, {~0u}, {~0u},
    {~0u},        {~0u}, {~0u}, {~0u}, {~0u}, {~0u}, {~0u}, {~0u},
};

typedef struct operand {
    hv_format format;
    const uint8_t *first;
    const uint8_t *lower;
    floats scale;
    floats bias;
} operand;

HV_INLINE operand make_operand(hv_format format, const void *data, size_t dim, float scale,
                               float bias)
{
    const uint8_t *first = data;
    return (operand){format, first, format == HV_FORMAT_SPLIT ? first + 2 * dim : first,
                     splat(scale), splat(bias)};
}

HV_INLINE void decode_at(const operand *from, size_t at, floats out[GROUP_REGISTERS])
{
    size_t offset = at * hv_element_bytes(from->format);
    decode(from->format, from->first + offset, from->lower + offset, out);
}

HV_INLINE void advance(operand *from, size_t count)
{
    from->first += count * hv_element_bytes(from->format);
    from->lower += count * hv_element_bytes(from->format);
}

/* Adds the terms of 16 elements to sums[0] and on, keeping only the lanes in `mask`, if any. */
HV_INLINE void add_group(const operand *from, bool squared, const float *query, size_t at,
                         const float *mask, floats *sums)
{
    floats elements[GROUP_REGISTERS];
    decode_at(from, at, elements);
    HV_UNROLLED
    for (size_t i = 0; i < GROUP_REGISTERS; i++) {
        floats left = load(query + at + i * LANES), right = elements[i];
        if (from->format == HV_FORMAT_U8) {
            right = mul_add(right, from->scale, from->bias);
            left = squared ? sub(left, right) : left;
        } else if (squared) {
            left = sub_mul(left, right, from->scale);
        } else {
            /* Scaling the sum instead could overflow or underflow where the components do not. */
            right = mul(right, from->scale);
        }
        if (mask)
            left = both(left, load(mask + i * LANES));
        sums[i] = mul_add(left, squared ? left : right, sums[i]);
    }
}

HV_INLINE void prefetch_block(hv_format format, const void *ahead, size_t dim, size_t at)
{
    size_t width = hv_element_bytes(format);
    HV_UNROLLED
    for (size_t line = 0; line < BLOCK * width; line += HV_LINE_BYTES) {
        hv_prefetch(ahead, at * width + line);
        if (format == HV_FORMAT_SPLIT)
            hv_prefetch(ahead, (dim + at) * width + line);
    }
}

HV_INLINE float distance(hv_format format, bool squared, const float *query, const void *data,
                         size_t dim, float scale, float bias, const void *ahead)
{
    if (dim < 16)
        return (squared ? hv_scalar_kernels.l2 : hv_scalar_kernels.dot)[format](query, data, dim,
                                                                                scale, bias, ahead);
    operand from = make_operand(format, data, dim, scale, bias);
    floats sums[SUMS];
    HV_UNROLLED
    for (size_t i = 0; i < SUMS; i++)
        sums[i] = splat(0.0f);

    size_t whole = dim - dim % BLOCK, width = hv_element_bytes(format);
    HV_ROLLED
    for (size_t at = 0; at < whole; at += BLOCK, query += BLOCK, advance(&from, BLOCK)) {
        prefetch_block(format, ahead, dim, at);
        HV_UNROLLED
        for (size_t i = 0; i < BLOCK; i += 16)
            add_group(&from, squared, query, i, NULL, sums + i / LANES % SUMS);
    }
    hv_prefetch_rest(ahead, whole * width, dim * width);
    if (format == HV_FORMAT_SPLIT)
        hv_prefetch_rest(ahead, (dim + whole) * width, 2 * dim * width);

    HV_ROLLED
    for (size_t rest = dim % BLOCK; rest >= 16; rest -= 16, query += 16, advance(&from, 16))
        add_group(&from, squared, query, 0, NULL, sums);
    if (dim % 16 != 0) { /* The last 16 elements, less those already counted. */
        from = make_operand(format, data, dim, scale, bias);
        advance(&from, dim - 16);
        add_group(&from, squared, query + dim % 16 - 16, 0, &tail_masks[dim % 16].value,
                  sums + GROUP_REGISTERS);
    }

    HV_UNROLLED
    for (size_t i = 0; i < SUMS / 2; i++)
        sums[i] = add(sums[i], sums[i + SUMS / 2]);
    if (SUMS == 8)
        return total(add(add(sums[0], sums[2]), add(sums[1], sums[3])));
    return total(add(sums[0], sums[1]));
}

/* Nothing is fused here, so every kernel gives the same bits. */
HV_INLINE void subtract_group(const operand *from, const float *origin, size_t at,
                              floats out[GROUP_REGISTERS])
{
    decode_at(from, at, out);
    HV_UNROLLED
    for (size_t i = 0; i < GROUP_REGISTERS; i++) {
        floats value = mul(out[i], from->scale);
        if (from->format == HV_FORMAT_U8)
            value = add(value, from->bias);
        out[i] = sub(value, load(origin + at + i * LANES));
    }
}

HV_INLINE void store_group(float *out, const floats values[GROUP_REGISTERS])
{
    HV_UNROLLED
    for (size_t i = 0; i < GROUP_REGISTERS; i++)
        store(out + i * LANES, values[i]);
}

HV_INLINE void subtract(hv_format format, const void *data, size_t dim, float scale, float bias,
                        const float *origin, float *out)
{
    if (dim < 16) {
        hv_scalar_kernels.subtract[format](data, dim, scale, bias, origin, out);
        return;
    }
    operand from = make_operand(format, data, dim, scale, bias);
    /* The last group may overlap the one before, so it is read first: `out` may be `origin`. */
    floats last[GROUP_REGISTERS], values[GROUP_REGISTERS];
    subtract_group(&from, origin, dim - 16, last);
    HV_ROLLED
    for (size_t at = 0; at < dim - 16; at += 16) {
        subtract_group(&from, origin, at, values);
        store_group(out + at, values);
    }
    store_group(out + dim - 16, last);
}

HV_DEFINE_FORMAT(split, HV_FORMAT_SPLIT)
HV_DEFINE_FORMAT(upper, HV_FORMAT_UPPER)
HV_DEFINE_FORMAT(f16, HV_FORMAT_F16)
HV_DEFINE_FORMAT(u8, HV_FORMAT_U8)

#endif
