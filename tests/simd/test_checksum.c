/* The checksum: its pinned values, and the kinds of damage that it must catch. */
#include "fixtures.h"

#include "base/hash.h"
#include "checksum.h"

#include <stdlib.h>
#include <string.h>

#define RECORD_BYTES 6800
#define SECTOR_BYTES 512

static uint8_t record[RECORD_BYTES];

static uint64_t checksum(const void *data, size_t size)
{
    return hv_kernels_at(0)->checksum(data, size, 7);
}

/* Files depend on these values. They come from a separate program written from docs/kernels.md. */
static void values_never_change(void **state)
{
    (void)state;
    const struct {
        size_t size;
        uint64_t seed, value;
    } pinned[] = {
        {0, 0, 0xe8660f055a5ff061u},
        {1, 0, 0xfa8f35fdee83f7d2u},
        {128, 1, 0xc990370d37b7b040u},
        {6800, 42, 0xcfaa008e33db5c73u},
    };
    for (size_t i = 0; i < RECORD_BYTES; i++)
        record[i] = (uint8_t)(i % 251);
    const hv_kernels *kernels;
    FOR_EACH_KERNEL (kernels) {
        for (size_t i = 0; i < COUNT_OF(pinned); i++)
            assert_int_equal(kernels->checksum(record, pinned[i].size, pinned[i].seed),
                             pinned[i].value);
        assert_int_equal(kernels->checksum(NULL, 0, 0), pinned[0].value);
    }
}

static void kernels_agree_at_every_size_and_alignment(void **state)
{
    (void)state;
    fill_bytes(record, RECORD_BYTES);
    for (size_t size = 0; size <= 400; size++) {
        uint64_t wanted = scalar_kernels()->checksum(record, size, size);
        for (size_t placement = 0; placement <= 32; placement++) {
            const void *copy = memcpy(fenced(0, size, gap_for(placement, 1)), record, size);
            const hv_kernels *kernels;
            FOR_EACH_KERNEL (kernels) {
                assert_int_equal(kernels->checksum(copy, size, size), wanted);
            }
        }
    }
}

static void check_byte_changes(size_t size, unsigned stride)
{
    uint64_t whole = checksum(record, size);
    for (size_t at = 0; at < size; at++) {
        for (unsigned change = 1 + at % stride; change < 256; change += stride) {
            record[at] ^= (uint8_t)change;
            assert_int_not_equal(checksum(record, size), whole);
            record[at] ^= (uint8_t)change;
        }
    }
}

static void every_changed_byte_shows(void **state)
{
    (void)state;
    fill_bytes(record, RECORD_BYTES);
    check_byte_changes(quick() ? 140 : 700, 1);
    check_byte_changes(quick() ? 1000 : RECORD_BYTES, 37);
}

static int compare_values(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static void expect_distinct(uint64_t *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_values);
    for (size_t i = 1; i < count; i++)
        assert_int_not_equal(values[i - 1], values[i]);
}

/* Flips in one lane could cancel. If all pairs differ, no set of two or four flips does. */
static void flips_in_one_lane_do_not_cancel(void **state)
{
    (void)state;
    enum {
        STRIPES = 4,
        BITS = 64 * STRIPES,
        SIZE = 128 * STRIPES
    };
    static uint64_t values[BITS * BITS / 2 + 1];
    for (int zeros = 0; zeros < 2; zeros++) {
        fill_bytes(record, SIZE);
        memset(record, 0, zeros ? SIZE : 0);
        size_t count = 0;
        values[count++] = checksum(record, SIZE);
        for (size_t first = 0; first < BITS; first++) {
            record[first / 64 * 128 + first % 64 / 8] ^= (uint8_t)(1 << first % 8);
            for (size_t second = 0; second < first; second++) {
                uint8_t *byte = &record[second / 64 * 128 + second % 64 / 8];
                *byte ^= (uint8_t)(1 << second % 8);
                values[count++] = checksum(record, SIZE);
                *byte ^= (uint8_t)(1 << second % 8);
            }
            record[first / 64 * 128 + first % 64 / 8] ^= (uint8_t)(1 << first % 8);
        }
        expect_distinct(values, count);
    }
}

static void moved_and_zeroed_pieces_show(void **state)
{
    (void)state;
    const size_t pieces[] = {4, 8, 128, SECTOR_BYTES};
    uint8_t damaged[RECORD_BYTES];
    fill_bytes(record, RECORD_BYTES);
    uint64_t whole = checksum(record, RECORD_BYTES);
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        size_t piece = pieces[i], end = piece < 128 ? 256 : RECORD_BYTES - piece;
        for (size_t first = 0; first < end; first += piece) {
            memcpy(damaged, record, RECORD_BYTES);
            memset(damaged + first, 0, piece);
            assert_int_not_equal(checksum(damaged, RECORD_BYTES), whole);
            for (size_t second = 0; second < first; second += piece) {
                memcpy(damaged, record, RECORD_BYTES);
                memcpy(damaged + first, record + second, piece);
                memcpy(damaged + second, record + first, piece);
                assert_int_not_equal(checksum(damaged, RECORD_BYTES), whole);
            }
        }
    }
}

static void zeros_differ_by_seed_and_size(void **state)
{
    (void)state;
    static uint64_t values[300 * 65 + 1]; /* The last stays 0, as in a zeroed checksum field. */
    memset(record, 0, RECORD_BYTES);
    for (size_t size = 0; size < 300; size++)
        for (size_t bit = 0; bit <= 64; bit++)
            values[size * 65 + bit] =
                hv_kernels_at(0)->checksum(record, size, bit < 64 ? (uint64_t)1 << bit : 0);
    expect_distinct(values, COUNT_OF(values));
}

static void the_seed_follows_from_the_checksum(void **state)
{
    (void)state;
    const hv_kernels *kernels = hv_kernels_at(0);
    fill_bytes(record, RECORD_BYTES);
    for (size_t size = 0; size < RECORD_BYTES; size += 37) {
        uint64_t seed = hv_mix(size), unseeded = kernels->checksum(record, size, 0);
        assert_int_equal(hv_checksum_seed(kernels->checksum(record, size, seed), unseeded, size),
                         seed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_never_change),
        cmocka_unit_test(kernels_agree_at_every_size_and_alignment),
        cmocka_unit_test(every_changed_byte_shows),
        cmocka_unit_test(flips_in_one_lane_do_not_cancel),
        cmocka_unit_test(moved_and_zeroed_pieces_show),
        cmocka_unit_test(zeros_differ_by_seed_and_size),
        cmocka_unit_test(the_seed_follows_from_the_checksum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
