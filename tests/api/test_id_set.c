/* Prepared sets of ids: what they hold, and that every search treats one as it does the list. */
#include "graph/corpus.h"
#include "support/faults.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define QUERIES 4
#define THREADS 3

/* Ids that lie close together are kept in another form than others. */
static const uint64_t steps[] = {1, 7, 64, 1000, UINT64_MAX / 5000, UINT64_MAX};

static hopvec_id_set *prepare(const uint64_t *ids, size_t count)
{
    hopvec_id_set *prepared = NULL;
    require_ok(hopvec_id_set_create(ids, count, NULL, &prepared));
    return prepared;
}

static void a_set_holds_exactly_its_ids(void **state)
{
    (void)state;
    const uint64_t firsts[] = {0, 1, 1u << 31, UINT64_MAX - 100, UINT64_MAX};
    for (uint64_t seed = 0; seed < scaled(600, 120); seed++) {
        uint64_t random = seed, ids[600], distinct = 0;
        uint64_t step = steps[seed % COUNT_OF(steps)], first = firsts[seed % COUNT_OF(firsts)];
        bool chosen[400] = {false};
        size_t range = 1 + random_below(&random, COUNT_OF(chosen) - 2);
        size_t count = random_below(&random, seed % 7 ? COUNT_OF(ids) : 6);
        describe_case("seed %llu", (unsigned long long)seed);
        for (size_t nth = 0; nth < count; nth++) {
            size_t place = random_below(&random, range);
            distinct += !chosen[place + 1];
            chosen[place + 1] = true;
            ids[nth] = first + place * step;
        }
        hopvec_id_set *prepared = prepare(ids, count);
        memset(ids, 0xa5, sizeof ids); /* It has its own copy. */
        require(hopvec_id_set_count(prepared) == distinct);
        for (size_t place = 0; place < COUNT_OF(chosen); place++)
            require(hopvec_id_set_has(prepared, first + place * step - step) == chosen[place]);
        hopvec_id_set_free(prepared);
    }
}

typedef enum search_kind {
    TOP_K,
    BATCH,
    RADIUS,
    CURSOR,
    SEARCH_KINDS
} search_kind;

typedef struct answers {
    uint64_t ids[QUERIES][K];
    float distances[QUERIES][K];
    size_t found[QUERIES];
} answers;

static hopvec_status ask(const corpus *set, search_kind kind, const hopvec_search_options *options,
                         answers *got)
{
    hopvec_status status = HOPVEC_OK;
    hopvec_job job = HOPVEC_JOB_INIT;
    job.threads = 2;
    memset(got, 0, sizeof *got);
    if (kind == BATCH)
        return hopvec_search_batch(set->index, set->queries, QUERIES, set->dim, K, options, &job,
                                   (uint64_t *)got->ids, (float *)got->distances, got->found);
    for (size_t nth = 0; nth < QUERIES && status == HOPVEC_OK; nth++) {
        const float *query = query_of(set, nth);
        uint64_t *ids = got->ids[nth];
        float *distances = got->distances[nth];
        size_t *found = &got->found[nth];
        hopvec_cursor *cursor = NULL;
        if (kind == TOP_K)
            status = hopvec_search(set->index, query, set->dim, K, options, ids, distances, found);
        else if (kind == RADIUS)
            status = hopvec_search_radius(set->index, query, set->dim, 3, K, options, ids,
                                          distances, found);
        else
            status = hopvec_cursor_open(set->index, query, set->dim, options, &cursor);
        if (cursor)
            status = hopvec_cursor_next(cursor, K, ids, distances, found);
        hopvec_cursor_close(cursor);
    }
    return status;
}

static void require_same(const answers *one, const answers *other)
{
    for (size_t nth = 0; nth < QUERIES; nth++) {
        require(one->found[nth] == other->found[nth]);
        for (size_t at = 0; at < one->found[nth]; at++)
            require(one->ids[nth][at] == other->ids[nth][at] &&
                    one->distances[nth][at] == other->distances[nth][at]);
    }
}

/* Row n has the id n * step. Some rows share a vector, so there are ties. */
static corpus *make_index(uint64_t step)
{
    corpus *set = corpus_make(scaled(3000, 600), 8, HOPVEC_METRIC_L2, step % 2 == 0);
    set->options.ef_construction = 16;
    require_ok(hopvec_create(NULL, &set->options, &set->index));
    for (size_t row = 0; row < set->count; row++)
        require_ok(hopvec_add(set->index, row * step, row_of(set, row % 5 ? row : row / 2), 8));
    return set;
}

/* With repeats, and some that are not in the index. */
static uint64_t *draw_ids(corpus *set, size_t count, uint64_t step)
{
    uint64_t *ids = allocate(count + 1, sizeof *ids);
    for (size_t nth = 0; nth < count; nth++)
        ids[nth] = random_below(&set->random, set->count + set->count / 8) * step;
    return ids;
}

static bool is_no_multiple_of_11(void *context, uint64_t id)
{
    (void)context;
    return id % 11 != 0;
}

static void require_as_list(corpus *set, const uint64_t *ids, size_t count)
{
    hopvec_id_set *prepared = prepare(ids, count);
    for (unsigned way = 0; way < 4 * SEARCH_KINDS; way++) {
        hopvec_search_options by_list = HOPVEC_SEARCH_OPTIONS_INIT;
        search_kind kind = (search_kind)(way / 4);
        answers expected, got;
        by_list.ef = 12;
        by_list.exact = way & 1;
        by_list.filter = way & 2 ? is_no_multiple_of_11 : NULL;
        hopvec_search_options by_set = by_list;
        by_list.allow = ids;
        by_list.allow_count = count;
        by_set.allow_set = prepared;
        require_ok(ask(set, kind, &by_list, &expected));
        require_ok(ask(set, kind, &by_set, &got));
        require_same(&expected, &got);
        require(count < 100 || kind == RADIUS || got.found[0] == K);
        for (size_t nth = 0; nth < QUERIES; nth++)
            for (size_t at = 0; at < got.found[nth]; at++)
                require(hopvec_id_set_has(prepared, got.ids[nth][at]) &&
                        (!by_set.filter || is_no_multiple_of_11(NULL, got.ids[nth][at])));
    }
    hopvec_id_set_free(prepared);
}

static void every_search_treats_a_set_as_its_list(void **state)
{
    (void)state;
    for (size_t nth = 0; nth < COUNT_OF(steps); nth++) {
        corpus *set = make_index(steps[nth]);
        const size_t counts[] = {0, 1, K, 100, set->count / 3, 4 * set->count};
        for (size_t at = 0; at < COUNT_OF(counts); at++) {
            uint64_t *ids = draw_ids(set, counts[at], steps[nth]);
            describe_case("step %zu, %zu ids", nth, counts[at]);
            require_as_list(set, ids, counts[at]);
            free(ids);
        }
        corpus_free(set);
    }
}

static void bad_arguments_are_refused(void **state)
{
    (void)state;
    const uint64_t ids[] = {1, 2};
    hopvec_allocator half = counting_allocator;
    hopvec_id_set *empty = prepare(NULL, 0), *prepared = empty;
    half.release = NULL;
    require_error(hopvec_id_set_create(ids, 2, NULL, NULL), HOPVEC_INVALID, "NULL");
    require_error(hopvec_id_set_create(NULL, 2, NULL, &prepared), HOPVEC_INVALID, "count is 2");
    require(!prepared);
    require_error(hopvec_id_set_create(ids, 2, &half, &prepared), HOPVEC_INVALID, "release");
    require_error(hopvec_id_set_create(ids, SIZE_MAX, NULL, &prepared), HOPVEC_NO_MEMORY,
                  "address space");
    require(hopvec_id_set_count(NULL) == 0 && !hopvec_id_set_has(NULL, 0));
    hopvec_id_set_free(NULL);

    corpus *set = make_index(1);
    for (search_kind kind = TOP_K; kind < SEARCH_KINDS; kind++) {
        hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
        answers expected, got;
        options.allow_set = empty;
        options.allow = ids;
        require_error(ask(set, kind, &options, &got), HOPVEC_INVALID, "allow_set");
        /* In a program from before the field, those bytes are something else. */
        options.allow = NULL;
        options.struct_size = offsetof(hopvec_search_options, allow_set);
        require_ok(ask(set, kind, NULL, &expected));
        require_ok(ask(set, kind, &options, &got));
        require_same(&expected, &got);
    }
    hopvec_id_set_free(empty);
    corpus_free(set);
}

static void a_set_that_runs_out_of_memory_leaks_nothing(void **state)
{
    (void)state;
    for (size_t step = 0; step < COUNT_OF(steps); step++) {
        uint64_t ids[500];
        hopvec_id_set *prepared = NULL;
        for (size_t nth = 0; nth < COUNT_OF(ids); nth++)
            ids[nth] = nth * steps[step];
        for (unsigned nth = 1; !prepared; nth++) {
            hopvec_allocator allocator = counting_allocator;
            fault_arm(FAULT_ALLOCATE, nth, false);
            hopvec_status status = hopvec_id_set_create(ids, COUNT_OF(ids), &allocator, &prepared);
            require_error(status, fault_disarm() ? HOPVEC_NO_MEMORY : HOPVEC_OK, NULL);
            require((allocated_bytes() > 0) == (status == HOPVEC_OK));
        }
        require(hopvec_id_set_count(prepared) == COUNT_OF(ids));
        require(allocated_bytes() <= 32 * COUNT_OF(ids) + 1024);
        hopvec_id_set_free(prepared);
        require(allocated_bytes() == 0);
    }
}

typedef struct sharer {
    corpus *set;
    const hopvec_search_options *options;
    answers expected[SEARCH_KINDS];
} sharer;

static void *search_again(void *context)
{
    const sharer *self = context;
    for (unsigned nth = 0; nth < scaled(20, 5) * SEARCH_KINDS; nth++) {
        answers got;
        require_ok(ask(self->set, (search_kind)(nth % SEARCH_KINDS), self->options, &got));
        require_same(&self->expected[nth % SEARCH_KINDS], &got);
    }
    return NULL;
}

static void threads_and_indexes_share_a_set(void **state)
{
    (void)state;
    for (uint64_t step = 1; step <= 1000; step *= 1000) {
        corpus *sets[] = {make_index(step), make_index(2 * step)};
        uint64_t *ids = draw_ids(sets[0], sets[0]->count, step);
        hopvec_id_set *prepared = prepare(ids, sets[0]->count);
        hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
        sharer sharers[THREADS];
        pthread_t threads[THREADS];
        options.allow_set = prepared;
        for (size_t nth = 0; nth < THREADS; nth++) {
            sharers[nth] = (sharer){.set = sets[nth % 2], .options = &options};
            for (search_kind kind = TOP_K; kind < SEARCH_KINDS; kind++)
                require_ok(ask(sets[nth % 2], kind, &options, &sharers[nth].expected[kind]));
        }
        for (size_t nth = 0; nth < THREADS; nth++)
            require(pthread_create(&threads[nth], NULL, search_again, &sharers[nth]) == 0);
        for (size_t nth = 0; nth < THREADS; nth++)
            require(pthread_join(threads[nth], NULL) == 0);
        corpus_free(sets[0]);
        corpus_free(sets[1]);
        require(hopvec_id_set_has(prepared, ids[0])); /* It outlives them. */
        hopvec_id_set_free(prepared);
        free(ids);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_set_holds_exactly_its_ids),
        cmocka_unit_test(every_search_treats_a_set_as_its_list),
        cmocka_unit_test(bad_arguments_are_refused),
        cmocka_unit_test(a_set_that_runs_out_of_memory_leaks_nothing),
        cmocka_unit_test(threads_and_indexes_share_a_set),
    };
    return run_scratch_tests(tests, argc, argv);
}
