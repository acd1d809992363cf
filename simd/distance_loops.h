/* The distance loops of every vector kernel. The including file first defines:
 *
 *   floats, LANES     a register and the floats in it: 4, 8 or 16
 *   load, store, splat, both (bitwise and), total (the sum of the lanes)
 *   mul_add(a, b, c)  a * b + c, and sub_mul(c, a, b), c - a * b or its negation; both fused
 *   decode(format, at, lower, out)  spreads the 16 elements at `at` over lanes; `lower` is the same
 *                     place in SPLIT's other array
 *   convert(format, x)  turns those lanes into floats
 *
 * The loops take each step on a whole wave of registers before the next step. A file whose CPU
 * looks only a short way ahead may also define WAVE, the registers in one, and HOLD(x), which keeps
 * the compiler from moving work on x across it.
 */
#ifndef HOPVEC_DISTANCE_LOOPS_H
#define HOPVEC_DISTANCE_LOOPS_H

#define GROUP_REGISTERS (16 / LANES)
#define BLOCK 64 /* Elements in one turn of the main loop. */
#ifndef WAVE
#define WAVE GROUP_REGISTERS
#define HOLD(value) ((void)(value))
#endif
#define WAVE_ELEMENTS ((size_t)WAVE * LANES)
#define SUMS (LANES == 16 ? 4 : WAVE > 8 ? WAVE : 8)

#define EACH(i, count) HV_UNROLLED for (size_t i = 0; (i) < (count); (i)++)

/* Ends a step. The first round waits for every value, and the second releases them. */
HV_INLINE void hold_in_registers(floats *values, size_t count)
{
    EACH (i, count)
        HOLD(values[i]);
    EACH (i, count)
        HOLD(values[i]);
}

/* One step of a wave: sets values[i] to an expression in i. */
#define STEP(values, count, expression)                                                            \
    do {                                                                                           \
        EACH (i, count)                                                                            \
            (values)[i] = (expression);                                                            \
        hold_in_registers(values, count);                                                          \
    } while (0)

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

HV_INLINE void decode_wave(const operand *from, size_t at, size_t count, floats *out)
{
    size_t groups = count / GROUP_REGISTERS;
    EACH (group, groups) {
        size_t offset = (at + 16 * group) * hv_element_bytes(from->format);
        decode(from->format, from->first + offset, from->lower + offset,
               out + group * GROUP_REGISTERS);
    }
}

HV_INLINE void convert_wave(const operand *from, size_t count, floats *out)
{
    hold_in_registers(out, count);
    if (from->format == HV_FORMAT_F16 || from->format == HV_FORMAT_U8)
        STEP(out, count, convert(from->format, out[i]));
}

HV_INLINE void store_wave(float *out, size_t count, const floats *values)
{
    EACH (i, count)
        store(out + i * LANES, values[i]);
}

HV_INLINE void advance(operand *from, size_t count)
{
    from->first += count * hv_element_bytes(from->format);
    from->lower += count * hv_element_bytes(from->format);
}

/* Adds the terms of `count` registers to as many sums, keeping only the lanes in `mask`, if any. */
HV_INLINE void add_wave(const operand *from, bool squared, const float *query, size_t at,
                        size_t count, const float *mask, floats *sums)
{
    floats values[WAVE], queries[WAVE];
    decode_wave(from, at, count, values);
    EACH (i, count)
        queries[i] = load(query + at + i * LANES);
    convert_wave(from, count, values);
    hold_in_registers(queries, count);
    if (from->format == HV_FORMAT_U8) {
        STEP(values, count, mul_add(values[i], from->scale, from->bias));
        if (squared)
            STEP(values, count, sub(queries[i], values[i]));
    } else if (squared) {
        STEP(values, count, sub_mul(queries[i], values[i], from->scale));
    } else {
        /* Scaling the sum instead could overflow or underflow where the components do not. */
        STEP(values, count, mul(values[i], from->scale));
    }
    if (mask)
        STEP(values, count, both(values[i], load(mask + i * LANES)));
    STEP(sums, count, mul_add(values[i], squared ? values[i] : queries[i], sums[i]));
}

HV_INLINE void prefetch_block(hv_format format, const void *ahead, size_t dim, size_t at)
{
    size_t width = hv_element_bytes(format);
    HV_UNROLLED
    for (size_t line = 0; line < BLOCK * width; line += HV_CACHE_LINE) {
        hv_prefetch(ahead, at * width + line);
        if (format == HV_FORMAT_SPLIT)
            hv_prefetch(ahead, (dim + at) * width + line);
    }
}

/* Adds up 2, 4, 8 or 16 registers, pairwise. */
HV_INLINE float total_of(floats *sums, size_t count)
{
    size_t half = count / 2, quarter = count / 4, eighth = count / 8;
    EACH (i, half)
        sums[i] = add(sums[2 * i], sums[2 * i + 1]);
    EACH (i, quarter)
        sums[i] = add(sums[2 * i], sums[2 * i + 1]);
    EACH (i, eighth)
        sums[i] = add(sums[2 * i], sums[2 * i + 1]);
    return total(count == 16 ? add(sums[0], sums[1]) : sums[0]);
}

HV_INLINE float distance(hv_format format, bool squared, const float *query, const void *data,
                         size_t dim, float scale, float bias, const void *ahead)
{
    if (dim < 16)
        return (squared ? hv_scalar_kernels.l2 : hv_scalar_kernels.dot)[format](query, data, dim,
                                                                                scale, bias, ahead);
    operand from = make_operand(format, data, dim, scale, bias);
    floats sums[SUMS];
    EACH (i, SUMS)
        sums[i] = splat(0.0f);

    size_t whole = dim - dim % BLOCK, width = hv_element_bytes(format);
    HV_ROLLED
    for (size_t turns = dim / BLOCK, at = 0; turns > 0;
         turns--, at += BLOCK, query += BLOCK, advance(&from, BLOCK)) {
        prefetch_block(format, ahead, dim, at);
        HV_UNROLLED
        for (size_t i = 0; i < BLOCK; i += WAVE_ELEMENTS)
            add_wave(&from, squared, query, i, WAVE, NULL, sums + i / LANES % SUMS);
    }
    hv_prefetch_rest(ahead, whole * width, dim * width);
    if (format == HV_FORMAT_SPLIT)
        hv_prefetch_rest(ahead, (dim + whole) * width, 2 * dim * width);

    HV_ROLLED
    for (size_t rest = dim % BLOCK; rest >= 16; rest -= 16, query += 16, advance(&from, 16))
        add_wave(&from, squared, query, 0, GROUP_REGISTERS, NULL, sums);
    if (dim % 16 != 0) { /* The last 16 elements, less those already counted. */
        from = make_operand(format, data, dim, scale, bias);
        advance(&from, dim - 16);
        add_wave(&from, squared, query + dim % 16 - 16, 0, GROUP_REGISTERS,
                 &tail_masks[dim % 16].value, sums + GROUP_REGISTERS);
    }

    return total_of(sums, SUMS);
}

/* Nothing is fused here, so every kernel gives the same bits. */
HV_INLINE void subtract_wave(const operand *from, const float *origin, size_t at, size_t count,
                             floats *out)
{
    decode_wave(from, at, count, out);
    convert_wave(from, count, out);
    STEP(out, count, mul(out[i], from->scale));
    if (from->format == HV_FORMAT_U8)
        STEP(out, count, add(out[i], from->bias));
    STEP(out, count, sub(out[i], load(origin + at + i * LANES)));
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
    floats last[GROUP_REGISTERS], values[WAVE];
    subtract_wave(&from, origin, dim - 16, GROUP_REGISTERS, last);
    float *end = out + dim;
    HV_ROLLED
    for (size_t waves = dim / WAVE_ELEMENTS; waves > 0;
         waves--, origin += WAVE_ELEMENTS, out += WAVE_ELEMENTS) {
        subtract_wave(&from, origin, 0, WAVE, values);
        store_wave(out, WAVE, values);
        advance(&from, WAVE_ELEMENTS);
    }
    HV_ROLLED
    for (size_t at = 0; at + 16 < dim % WAVE_ELEMENTS; at += 16) {
        subtract_wave(&from, origin, at, GROUP_REGISTERS, values);
        store_wave(out + at, GROUP_REGISTERS, values);
    }
    store_wave(end - 16, GROUP_REGISTERS, last);
}

HV_DEFINE_FORMAT(split, HV_FORMAT_SPLIT)
HV_DEFINE_FORMAT(upper, HV_FORMAT_UPPER)
HV_DEFINE_FORMAT(f16, HV_FORMAT_F16)
HV_DEFINE_FORMAT(u8, HV_FORMAT_U8)

#endif
