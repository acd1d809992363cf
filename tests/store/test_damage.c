/* Damaged files give a corruption error or the same answers: never a crash, never other answers. */
#include "store/blobs.h"
#include "store/sample.h"

#include "base/hash.h"
#include "base/little_endian.h"
#include "graph/nodes/table_pages.h"
#include "store/header.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define K 5

typedef struct answer {
    uint64_t ids[K];
    float distances[K];
} answer;

static hopvec_status ask(hopvec_index *index, answer *result)
{
    float query[MAX_TEST_DIM];
    size_t found;
    make_vector(99, hopvec_dim(index), query);
    *result = (answer){0};
    return hopvec_search(index, query, hopvec_dim(index), K, NULL, result->ids, result->distances,
                         &found);
}

static answer true_answer(void)
{
    answer result;
    hopvec_index *index = open_index("file", true);
    require_ok(ask(index, &result));
    hopvec_close(index);
    return result;
}

/* Returns whether the damage was reported. */
static bool reported_or_harmless(const contents *model, const answer *truth)
{
    hopvec_options options = HOPVEC_OPTIONS_INIT;
    hopvec_index *index;
    options.read_only = true;
    options.cache_bytes = HOPVEC_MIN_CACHE_BYTES;
    hopvec_status status = hopvec_open("file", &options, &index);
    if (status == HOPVEC_OK) {
        answer result;
        hopvec_status asked = ask(index, &result);
        for (size_t nth = 0; nth < K && asked != HOPVEC_CORRUPT; nth++)
            require(result.ids[nth] == truth->ids[nth] &&
                    result.distances[nth] == truth->distances[nth]);
        status = hopvec_check(index, NULL);
        if (status == HOPVEC_OK)
            require(!asked && holds_contents(index, model) && committed_number(index) == 3);
        hopvec_close(index);
    }
    if (status != HOPVEC_OK)
        require_error(status, HOPVEC_CORRUPT, "file: ");
    return status != HOPVEC_OK;
}

static void single_byte_changes(void **state)
{
    (void)state;
    for (unsigned kind = 0; kind < SAMPLE_KINDS; kind++) {
        contents model;
        size_t size;
        make_sample("file", kind, &model);
        uint8_t *image = read_file("file", &size);
        answer truth = true_answer();
        uint64_t seed = kind;
        unsigned changes = scaled(1000, 50), reported = 0;
        for (unsigned nth = 0; nth < changes; nth++) {
            size_t at = random_below(&seed, size);
            uint8_t changed = (uint8_t)(image[at] + 1 + random_below(&seed, 255));
            describe_case("sample %u, byte %zu", kind, at);
            patch_file("file", at, &changed, 1);
            reported += reported_or_harmless(&model, &truth);
            patch_file("file", at, image + at, 1);
        }
        require(reported > changes / 8 && unlink("file") == 0);
        free(image);
    }
}

static void every_truncation(void **state)
{
    (void)state;
    contents model;
    make_sample("file", 0, &model);
    answer truth = true_answer();
    for (off_t size = (off_t)file_size("file") - 1; size >= 0; size -= scaled(1, 61)) {
        describe_case("%ld bytes", (long)size);
        require(truncate("file", size) == 0 && reported_or_harmless(&model, &truth));
    }
}

static void truncation_under_an_open_handle(void **state)
{
    (void)state;
    contents model;
    answer result;
    make_sample("file", 1, &model);
    hopvec_index *index = open_index("file", true);
    require(truncate("file", HV_BLOCKS_START) == 0);
    require_error(ask(index, &result), HOPVEC_CORRUPT, "truncated");
    hopvec_close(index);
}

/* As after a write that the disk lost or put in the wrong place. */
static void stale_and_misplaced_blocks(void **state)
{
    (void)state;
    contents model;
    size_t size;
    make_sample("file", 0, &model);
    uint8_t *image = read_file("file", &size);
    answer truth = true_answer();
    size_t bytes = hv_load32(image + 20);
    for (size_t to = HV_BLOCKS_START; to < size; to += bytes * scaled(1, 11)) {
        for (size_t from = HV_BLOCKS_START; from < size; from += bytes) {
            describe_case("from %zu to %zu", from, to);
            patch_file("file", to, image + from, bytes);
            reported_or_harmless(&model, &truth);
        }
        patch_file("file", to, image + to, bytes);
    }
    free(image);
}

/* ---- Under valid checksums; docs/records.md has the layouts ---------------------------------- */

#define MAX_BLOB 2048
#define AT_PAGE_SUM 72

typedef struct blob {
    uint64_t key;
    size_t size;
    uint8_t bytes[MAX_BLOB];
} blob;

static bool load_blob(hv_file *file, uint64_t key, blob *loaded)
{
    loaded->key = key;
    return hv_file_store(file).get(file, NULL, key, loaded->bytes, MAX_BLOB, &loaded->size) ==
           HOPVEC_OK;
}

static void seal(hv_file *file, blob *changed, uint32_t stamp)
{
    hv_store64(changed->bytes, hv_kernels_at(0)->checksum(changed->bytes + 8, changed->size - 8,
                                                          hv_mix(changed->key) ^ stamp));
    require_ok(hv_file_store(file).put(file, NULL, changed->key, changed->bytes, changed->size));
}

/* Stores a changed blob, and mends every checksum that depends on it. */
static void forge(hv_file *file, blob *changed)
{
    blob other;
    uint32_t stamp = 0;
    if (changed->key && changed->key % 2 == 0) {
        size_t node = changed->key / 2 - 1, per_page = (changed->size - 8) / HV_ENTRY_BYTES;
        require(load_blob(file, node / per_page * 2 + 1, &other));
        stamp = hv_load32(other.bytes + 8 + node % per_page * HV_ENTRY_BYTES + 16);
    }
    seal(file, changed, stamp);
    uint64_t sum = 0;
    for (uint64_t key = 1; load_blob(file, key, &other); key += 2)
        sum += hv_load64(other.bytes);
    require(load_blob(file, 0, &other));
    hv_store64(other.bytes + AT_PAGE_SUM, sum);
    seal(file, &other, 0);
}

/* Returns whether hopvec_check() passes with one word changed. */
static bool forge_word(const uint8_t *image, size_t size, uint64_t key, size_t at, uint32_t value)
{
    blob changed;
    describe_case("key %u, offset %zu, value %u", (unsigned)key, at, value);
    write_file("forged", image, size);
    hv_file *file = open_blobs("forged", false);
    if (load_blob(file, key, &changed)) {
        hv_store32(changed.bytes + at % changed.size, value);
        forge(file, &changed);
    }
    require_ok(commit_blobs(file));
    hv_file_close(file);
    return exercise_file("forged");
}

static void impossible_links(void **state)
{
    (void)state;
    size_t size, links = offsetof(hv_record, links);
    hopvec_index *index = create_index("file", 8);
    contents model = {0};
    require_ok(add_recipes(index, &model, 0, 20, 1, NULL));
    require_ok(hopvec_commit(index, NULL, 0));
    uint32_t nodes = (uint32_t)stats_of(index).records;
    hopvec_close(index);
    uint8_t *image = read_file("file", &size);
    blob first;
    hv_file *file = open_blobs("file", true);
    require(load_blob(file, 2, &first));
    hv_file_close(file);
    require(forge_word(image, size, 2, links, hv_load32(first.bytes + links))); /* The control. */

    uint32_t twice = hv_load32(first.bytes + links + 4);
    const uint32_t targets[] = {0, twice, nodes, 1u << 31, UINT32_MAX};
    for (size_t nth = 0; nth < COUNT_OF(targets); nth++) {
        require(!forge_word(image, size, 2, links, targets[nth]));
        require(!forge_word(image, size, 2, offsetof(hv_record, down), targets[nth] & ~1u));
        require(!forge_word(image, size, 2, offsetof(hv_record, up), targets[nth] & ~1u));
    }
    require(!forge_word(image, size, 2, offsetof(hv_record, occupied), 0));
    free(image);
}

static void numbers_that_are_not_finite(void **state)
{
    (void)state;
    for (unsigned kind = 0; kind < SAMPLE_KINDS; kind++) {
        contents model;
        size_t size;
        make_sample("file", kind, &model);
        uint8_t *image = read_file("file", &size);
        blob record;
        uint64_t key = 2;
        hv_file *file = open_blobs("file", true);
        while (!load_blob(file, key, &record))
            key += 2;
        hv_file_close(file);
        for (size_t at = offsetof(hv_record, squared_norm); at <= offsetof(hv_record, least);
             at += 4)
            require(!forge_word(image, size, key, at, 0x7fc00000) &&
                    !forge_word(image, size, key, at, 0x7f800000));
        require(unlink("file") == 0);
        free(image);
    }
}

static void any_word_under_a_valid_checksum(void **state)
{
    (void)state;
    static const uint32_t awkward[] = {UINT32_MAX, 1u << 31, 0x7f800000, 0x7fc00000, 0x7f7fffff};
    for (unsigned kind = 0; kind < SAMPLE_KINDS; kind++) {
        contents model;
        size_t size;
        make_sample("file", kind, &model);
        uint8_t *image = read_file("file", &size);
        uint64_t seed = kind;
        unsigned forgeries = scaled(150, 10), sound = 0;
        for (unsigned nth = 0; nth < forgeries; nth++) {
            uint64_t key = nth % 3 ? 2 + 2 * random_below(&seed, 30) : random_below(&seed, 2);
            size_t at = 8 + 4 * random_below(&seed, nth % 2 ? 18 : MAX_BLOB / 4);
            uint32_t value = random_below(&seed, 64);
            sound += forge_word(image, size, key, at, value < 48 ? value : awkward[value % 5]);
        }
        require(sound < forgeries && unlink("file") == 0);
        free(image);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(single_byte_changes),
        scratch_test(every_truncation),
        scratch_test(truncation_under_an_open_handle),
        scratch_test(stale_and_misplaced_blocks),
        scratch_test(impossible_links),
        scratch_test(numbers_that_are_not_finite),
        scratch_test(any_word_under_a_valid_checksum),
    };
    return run_scratch_tests(tests, argc, argv);
}
