/* Index files that travel between architectures: one for each metric, vector type and walk.
 *
 *     test_exchange write|update|check FOLDER
 *
 * Each commit stores its writer's answers as user data. A reader must get the same from the file
 * before it changes anything. Without arguments, all three steps run in a temporary folder. */
#include "base/hash.h"
#include "base/little_endian.h"
#include "hopvec.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

enum {
    KINDS = 18,
    DIM = 141, /* Odd, and sketched in a length that is no power of two. */
    RANK = 6,
    FIRST_COUNT = 70,
    CHANGES = 3, /* Of each sort, in each update. */
    QUERIES = 8,
    K = 5,
    RESULTS = QUERIES * K
};

/* Little-endian, since it travels too. A result is an id and then a distance in millionths. */
typedef struct answers {
    uint8_t generation[8];
    uint8_t digest[8];
    uint8_t hops[8];
    uint8_t walked[RESULTS][16];
    uint8_t exact[RESULTS][16];
} answers;

static const char *folder;
static char path[1024];

#define expect_ok(call)                                                                            \
    do {                                                                                           \
        if ((call) != HOPVEC_OK)                                                                   \
            fail_msg("%s: %s", path, hopvec_last_error());                                         \
    } while (0)

#define expect(condition)                                                                          \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("%s: %s", path, #condition);                                                  \
    } while (0)

static int64_t draw(uint64_t key)
{
    return (int64_t)(hv_mix(key) % 2001) - 1000;
}

/* Integer arithmetic, so that it is the same everywhere. Few directions make real neighbours. */
static void make_vector(uint64_t recipe, float vector[DIM])
{
    for (uint64_t i = 0; i < DIM; i++) {
        int64_t sum = 0;
        for (uint64_t direction = 0; direction < RANK; direction++)
            sum += draw(~(recipe * RANK + direction)) * draw(i * RANK + direction);
        vector[i] = (float)sum * 0x1p-23f;
    }
}

/* Ids use all eight bytes. */
static uint64_t id_of(uint64_t number)
{
    return hv_mix(number);
}

static void add(hopvec_index *index, uint64_t number, uint64_t recipe)
{
    float vector[DIM];
    make_vector(recipe, vector);
    expect_ok(hopvec_add(index, id_of(number), vector, DIM));
}

static uint64_t digest_of(hopvec_index *index, uint64_t generation)
{
    uint64_t digest = hopvec_count(index);
    for (uint64_t number = 0; number < FIRST_COUNT + generation * CHANGES; number++) {
        float vector[DIM];
        uint32_t bits[DIM];
        expect(hopvec_contains(index, id_of(number)) == (number >= generation * CHANGES));
        if (number < generation * CHANGES)
            continue;
        expect_ok(hopvec_get(index, id_of(number), vector, DIM));
        memcpy(bits, vector, sizeof bits);
        for (size_t i = 0; i < DIM; i++)
            digest = hv_mix(digest ^ bits[i]);
    }
    return digest;
}

static void search(hopvec_index *index, bool exact, uint8_t results[RESULTS][16])
{
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    options.exact = exact;
    options.ef = K; /* So short a walk goes astray at once if the sketches are misread. */
    for (size_t query = 0; query < QUERIES; query++) {
        float vector[DIM], distances[K];
        uint64_t ids[K];
        size_t found;
        make_vector(100000 + query, vector);
        expect_ok(hopvec_search(index, vector, DIM, K, &options, ids, distances, &found));
        expect(found == K);
        for (size_t i = 0; i < K; i++) {
            hv_store64(results[query * K + i], ids[i]);
            hv_store64(results[query * K + i] + 8, (uint64_t)llround(1e6 * distances[i]));
        }
    }
}

static uint64_t hops_of(hopvec_index *index)
{
    hopvec_stats stats = HOPVEC_STATS_INIT;
    expect_ok(hopvec_get_stats(index, &stats));
    return stats.hops;
}

static answers answer(hopvec_index *index, uint64_t generation)
{
    answers given;
    hv_store64(given.generation, generation);
    hv_store64(given.digest, digest_of(index, generation));
    uint64_t before = hops_of(index);
    search(index, false, given.walked);
    hv_store64(given.hops, hops_of(index) - before);
    search(index, true, given.exact);
    return given;
}

static size_t count_shared(uint8_t ours[RESULTS][16], uint8_t theirs[RESULTS][16])
{
    size_t shared = 0;
    for (size_t i = 0; i < RESULTS; i++) {
        for (size_t j = i / K * K; j < i / K * K + K; j++) {
            if (hv_load64(ours[i]) != hv_load64(theirs[j]))
                continue;
            expect(hv_load64(ours[i] + 8) - hv_load64(theirs[j] + 8) + 10 <= 20);
            shared++;
        }
    }
    return shared;
}

static void commit_and_close(hopvec_index *index, uint64_t generation)
{
    answers given = answer(index, generation);
    expect_ok(hopvec_commit(index, &given, sizeof given));
    hopvec_close(index);
}

/* Every fourth kind still has each metric, vector type and walk. */
static int kind_step(void)
{
    return getenv("HOPVEC_TEST_QUICK") ? 4 : 1;
}

static hopvec_options options_of(int kind)
{
    hopvec_options options = HOPVEC_OPTIONS_INIT;
    options.dim = DIM;
    options.metric = (hopvec_metric)(HOPVEC_METRIC_L2 + kind % 3);
    options.vector_type = (hopvec_vector_type)(kind / 3 % 3);
    options.no_sketches = kind >= 9;
    options.ef_construction = 16;
    options.seed = 0x0123456789abcdefu;
    snprintf(path, sizeof path, "%s/%s-%s-%s.hopvec", folder, hopvec_metric_name(options.metric),
             hopvec_vector_type_name(options.vector_type),
             options.no_sketches ? "classic" : "sketches");
    return options;
}

static hopvec_index *open_and_compare(int kind, uint64_t *generation)
{
    hopvec_options options = options_of(kind);
    hopvec_index *index;
    answers theirs;
    size_t size;
    expect_ok(hopvec_open(path, &options, &index));
    expect_ok(hopvec_check(index, NULL));
    expect_ok(hopvec_user_data(index, &theirs, sizeof theirs, &size));
    expect(size == sizeof theirs);
    *generation = hv_load64(theirs.generation);

    answers ours = answer(index, *generation);
    expect(hv_load64(ours.digest) == hv_load64(theirs.digest));
    expect(count_shared(ours.exact, theirs.exact) == RESULTS);
    expect(count_shared(ours.walked, theirs.walked) >= RESULTS - 1); /* Rounding may turn a walk. */
    expect(fabs((double)hv_load64(ours.hops) / (double)hv_load64(theirs.hops) - 1) <= 0.1);
    expect(count_shared(ours.walked, ours.exact) >= RESULTS * 3 / 4);
    return index;
}

static void write_files(void **state)
{
    (void)state;
    for (int kind = 0; kind < KINDS; kind += kind_step()) {
        hopvec_options options = options_of(kind);
        hopvec_index *index;
        expect_ok(hopvec_create(path, &options, &index));
        for (uint64_t number = 0; number < FIRST_COUNT; number++)
            add(index, number, number);
        commit_and_close(index, 0);
    }
}

static void update_files(void **state)
{
    (void)state;
    for (int kind = 0; kind < KINDS; kind += kind_step()) {
        uint64_t generation;
        hopvec_index *index = open_and_compare(kind, &generation);
        for (uint64_t number = generation * CHANGES; number < (generation + 1) * CHANGES;
             number++) {
            expect_ok(hopvec_remove(index, id_of(number), NULL));
            add(index, number + FIRST_COUNT, number + FIRST_COUNT);
            add(index, number + FIRST_COUNT / 2, number + 1000);
        }
        commit_and_close(index, generation + 1);
    }
}

static void check_files(void **state)
{
    (void)state;
    for (int kind = 0; kind < KINDS; kind += kind_step()) {
        uint64_t generation;
        hopvec_close(open_and_compare(kind, &generation));
        expect(generation > 0);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        {"write", write_files, NULL, NULL, NULL},
        {"update", update_files, NULL, NULL, NULL},
        {"check", check_files, NULL, NULL, NULL},
    };
    char temporary[] = "exchange-XXXXXX";
    folder = argc == 3 ? argv[2] : mkdtemp(temporary);
    if (!folder)
        return 1;
    cmocka_set_test_filter(argc == 3 ? argv[1] : NULL);
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    if (argc != 3) {
        for (int kind = 0; kind < KINDS; kind += kind_step()) {
            options_of(kind);
            remove(path);
        }
        rmdir(folder);
    }
    return failed;
}
