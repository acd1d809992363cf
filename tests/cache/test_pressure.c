/* Memory that runs out: the budget of an index in memory, and what the system will give. */
#include "graph/corpus.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define MB ((size_t)1 << 20)

/* Adds rows to an index in memory until it refuses one, and returns their number. */
static size_t fill(corpus *set)
{
    size_t added = 0;
    hopvec_status status;
    if (!set->index)
        require_ok(hopvec_create(NULL, &set->options, &set->index));
    while ((status = hopvec_add(set->index, added, row_of(set, added), set->dim)) == HOPVEC_OK) {
        set->present[added++] = true;
        require(added < set->count);
    }
    require_error(status, HOPVEC_FULL, "cannot evict");
    return added;
}

static corpus *make_corpus(size_t count, hopvec_cache *cache)
{
    corpus *set = corpus_make(count, 32, HOPVEC_METRIC_L2, false);
    set->options.ef_construction = 16;
    set->options.cache = cache;
    return set;
}

static hopvec_cache *make_cache(size_t cache_bytes)
{
    hopvec_cache_options options = {sizeof options, .cache_bytes = cache_bytes};
    hopvec_cache *cache = NULL;
    require_ok(hopvec_cache_create(&options, &cache));
    return cache;
}

static void compacting_gives_memory_back(void **state)
{
    (void)state;
    for (size_t kept_in_16 = 0; kept_in_16 <= 2; kept_in_16 += 2) {
        hopvec_cache *cache = make_cache(4 * MB);
        corpus *set = make_corpus(3000, cache);
        size_t count = fill(set);
        hopvec_cache_release(cache);
        hopvec_stats full = stats_of(set->index);
        for (size_t id = 0; id < count; id++)
            if (id % 16 >= kept_in_16)
                drop(set, id);
        require_ok(hopvec_compact(set->index, NULL));
        hopvec_stats after = stats_of(set->index);
        require(after.cache_used_bytes <= full.cache_used_bytes * kept_in_16 / 8);
        require(kept_in_16 || after.overhead_bytes + 40 * count < full.overhead_bytes);
        require_ok(hopvec_check(set->index, NULL));
        require(!kept_in_16 || recall(set) > 0.95);
        require(fill(set) >= count * 98 / 100);
        require_ok(hopvec_check(set->index, NULL));
        corpus_free(set);
    }
}

static void others_get_what_removals_free_without_a_compaction(void **state)
{
    (void)state;
    hopvec_cache *cache = make_cache(4 * MB);
    corpus *first = make_corpus(3000, cache), *second = make_corpus(3000, cache);
    size_t count = fill(first);
    for (size_t id = 0; id < count; id++)
        if (id % 8)
            drop(first, id);
    require(fill(second) > count * 2 / 3);
    require_at_least(recall(first), 0.95);
    for (size_t id = 0; id < count; id += 8) /* It has kept room to replace what it has. */
        require_ok(hopvec_add(first->index, id, row_of(first, id + 1), first->dim));
    require_ok(hopvec_check(first->index, NULL));
    corpus_free(first);
    corpus_free(second);
    hopvec_cache_release(cache);
}

/* Removes one and adds one, or replaces one. Returns the records that this measured. */
static uint64_t churn(corpus *set, size_t count, bool replaces)
{
    uint64_t before = stats_of(set->index).hits;
    for (size_t id = 0; id < count / 2; id++) {
        if (replaces) {
            draw(set, row_of(set, count / 2 + id));
            put(set, count / 2 + id);
        } else {
            drop(set, id);
            put(set, count + id);
        }
    }
    require_ok(hopvec_check(set->index, NULL));
    return stats_of(set->index).hits - before;
}

static void changes_at_the_budget_cost_what_they_usually_do(void **state)
{
    (void)state;
    size_t budget = scaled(8, 2) * MB;
    hopvec_cache *cache = make_cache(budget);
    corpus *tight = make_corpus(budget / 1000, cache), *roomy = make_corpus(budget / 1000, NULL);
    size_t count = fill(tight);
    require(count * stats_of(tight->index).record_bytes > budget * 0.9);
    require_ok(hopvec_create(NULL, &roomy->options, &roomy->index));
    for (size_t id = 0; id < count; id++)
        put(roomy, id);
    for (int replaces = 1; replaces >= 0; replaces--) {
        uint64_t cost = churn(tight, count, replaces), usual = churn(roomy, count, replaces);
        print_message("%.2f times the usual\n", (double)cost / (double)usual);
        require(cost < usual * 3 / 2);
    }
    require_at_least(recall(tight), recall(roomy) - 0.01);
    corpus_free(tight);
    corpus_free(roomy);
    hopvec_cache_release(cache);
}

static void the_reported_size_holds_an_index_in_memory(void **state)
{
    (void)state;
    corpus *set = make_corpus(scaled(5000, 1000), NULL);
    build(set, NULL, NULL);
    set->options.cache_bytes = stats_of(set->index).full_cache_bytes;
    build(set, NULL, NULL);
    require(hopvec_count(set->index) == set->count);
    corpus_free(set);
}

/* Builds, changes and searches a file under a budget that the system will not honour. */
static void work_within_less_than_the_budget(corpus *set)
{
    build(set, "file", NULL);
    require_at_least(recall(set), 0.9);
    require_ok(hopvec_commit(set->index, NULL, 0));
    hopvec_close(set->index);
    require_ok(hopvec_open("file", &set->options, &set->index));
    require_ok(hopvec_warm(set->index, NULL));
    require_at_least(recall_at(set, 200, NULL, NULL), 0.9);
    require_ok(hopvec_check(set->index, NULL));
    require(stats_of(set->index).evictions > 0);
}

static void *allocate_within(void *left, size_t size)
{
    if (size > *(size_t *)left)
        return NULL;
    *(size_t *)left -= size;
    return malloc(size);
}

static void release_within(void *left, void *memory, size_t size)
{
    *(size_t *)left += size;
    free(memory);
}

static void a_slab_that_the_allocator_refuses_means_evicting(void **state)
{
    (void)state;
    size_t left = 2 * MB;
    hopvec_allocator allocator = {sizeof allocator, &left, allocate_within, release_within};
    hopvec_cache_options options = {sizeof options, 1024 * MB, .allocator = &allocator};
    corpus *set = make_corpus(2000, NULL);
    require_ok(hopvec_cache_create(&options, &set->options.cache));
    work_within_less_than_the_budget(set);
    hopvec_cache_release(set->options.cache);
    corpus_free(set);
}

static void a_limit_on_address_space_means_evicting(void **state)
{
    (void)state;
    if (scaled(0, 1) || !file_exists("/proc/self/statm"))
        skip(); /* Sanitizers and emulators need address space of their own. */
    for (hopvec_pages pages = HOPVEC_PAGES_AUTO; pages <= HOPVEC_PAGES_OFF; pages += 2) {
        child process;
        if (child_start(&process)) {
            corpus *set = corpus_make(2500, 768, HOPVEC_METRIC_L2, false);
            char text[32] = "";
            FILE *sizes = fopen("/proc/self/statm", "r");
            require(sizes && fgets(text, sizeof text, sizes) && fclose(sizes) == 0);
            rlim_t room = strtoull(text, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE) + 12 * MB;
            require(setrlimit(RLIMIT_AS, &(struct rlimit){room, room}) == 0);
            set->options.ef_construction = 16;
            set->options.pages = pages;
            set->options.cache_bytes = 1024 * MB;
            work_within_less_than_the_budget(set);
            free(allocate(MB, 1)); /* Its host is not starved. */
            require(unlink("file") == 0);
            child_exit();
        }
        child_join(&process);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(compacting_gives_memory_back),
        scratch_test(others_get_what_removals_free_without_a_compaction),
        scratch_test(changes_at_the_budget_cost_what_they_usually_do),
        scratch_test(the_reported_size_holds_an_index_in_memory),
        scratch_test(a_slab_that_the_allocator_refuses_means_evicting),
        scratch_test(a_limit_on_address_space_means_evicting),
    };
    return run_scratch_tests(tests, argc, argv);
}
