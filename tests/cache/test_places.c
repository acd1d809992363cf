/* What threads share: queries keep off each other's cache lines, and that costs little memory. */
#include "api/handle.h"
#include "graph/corpus.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define MANY_THREADS 192
#define MAX_MAPPINGS 1000

/* ---- An allocator whose memory can be made read-only ---- */

static struct {
    void *start;
    size_t size;
} mappings[MAX_MAPPINGS];
static size_t mapping_count;

static void *map(void *context, size_t size)
{
    (void)context;
    int zeros = open("/dev/zero", O_RDWR);
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, zeros, 0);
    close(zeros);
    require(start != MAP_FAILED && mapping_count < MAX_MAPPINGS);
    mappings[mapping_count].start = start;
    mappings[mapping_count++].size = size;
    return start;
}

static void unmap(void *context, void *start, size_t size)
{
    (void)context;
    for (size_t nth = 0; nth < mapping_count; nth++)
        if (mappings[nth].start == start)
            mappings[nth].start = NULL;
    munmap(start, size);
}

static void protect(size_t count, int access)
{
    for (size_t nth = 0; nth < count; nth++)
        require(!mappings[nth].start ||
                mprotect(mappings[nth].start, mappings[nth].size, access) == 0);
}

/* ---- Threads that meet ---- */

typedef struct meeting {
    corpus *set;
    pthread_barrier_t all_inside;
} meeting;

static void *hold_a_workspace_inside(void *argument)
{
    meeting *all = argument;
    hopvec_index *index = all->set->index;
    hv_workspace *work = NULL;
    require_ok(hv_workspace_take(&index->workspaces, HV_FOR_SEARCHING, &work));
    require_ok(hv_enter(index));
    pthread_barrier_wait(&all->all_inside);
    hv_leave(index);
    hv_workspace_return(&index->workspaces, work);
    return NULL;
}

static void meet(corpus *set, unsigned count)
{
    meeting all = {.set = set};
    pthread_t threads[MANY_THREADS];
    require(pthread_barrier_init(&all.all_inside, NULL, count) == 0);
    for (unsigned nth = 0; nth < count; nth++)
        require(pthread_create(&threads[nth], NULL, hold_a_workspace_inside, &all) == 0);
    for (unsigned nth = 0; nth < count; nth++)
        pthread_join(threads[nth], NULL);
    pthread_barrier_destroy(&all.all_inside);
}

/* As if another thread were in this one's place. */
static void meet_another(hopvec_index *index)
{
    hv_place *place =
        hv_gate_enter_by_place(&index->gate, &index->graph.pool.places, &index->memory);
    require_ok(hv_enter(index));
    hv_leave(index);
    hv_gate_leave_by_place(&index->gate, place);
    require(hv_own_place(&index->graph.pool.places) != place);
}

static corpus *make_index(const char *path)
{
    corpus *set = corpus_make(1000, 32, HOPVEC_METRIC_L2, false);
    set->options.ef_construction = 16;
    build(set, path, NULL);
    return set;
}

static void search_in_every_way(corpus *set)
{
    uint64_t ids[K];
    float distances[K], vector[32];
    size_t found = 0;
    for (size_t nth = 0; nth < set->query_count; nth++) {
        const float *query = query_of(set, nth);
        hopvec_cursor *cursor = NULL;
        require_ok(hopvec_search(set->index, query, set->dim, K, NULL, ids, distances, &found));
        require_ok(hopvec_search_radius(set->index, query, set->dim, distances[K / 2], K, NULL, ids,
                                        NULL, &found));
        require_ok(hopvec_cursor_open(set->index, query, set->dim, NULL, &cursor));
        require_ok(hopvec_cursor_next(cursor, K, ids, NULL, &found));
        hopvec_cursor_close(cursor);
        require_ok(hopvec_get(set->index, ids[0], vector, set->dim));
        require_ok(hopvec_distance(set->index, ids[0], query, set->dim, distances));
    }
}

/* All that the index had before its first query is read-only, so any write to it is a crash. */
static void queries_of_hot_records_write_only_to_their_place_and_workspace(void **state)
{
    (void)state;
    hopvec_allocator allocator = {sizeof allocator, NULL, map, unmap};
    corpus *set = make_index("index");
    require_ok(hopvec_commit(set->index, NULL, 0));
    hopvec_close(set->index);
    set->options.allocator = &allocator;
    set->options.cache_bytes = 16 << 20;
    require_ok(hopvec_open("index", &set->options, &set->index));
    require_ok(hopvec_warm(set->index, NULL));
    size_t shared = mapping_count;
    meet_another(set->index);
    search_in_every_way(set);
    for (uint32_t node = 0; node < set->index->graph.nodes.limit; node++)
        hv_slot_make_hot(hv_slot_of(&set->index->graph.pool, node));

    size_t allocations = mapping_count;
    uint64_t searches = stats_of(set->index).searches;
    child process;
    if (child_start(&process)) {
        protect(shared, PROT_READ);
        search_in_every_way(set);
        protect(shared, PROT_READ | PROT_WRITE);
        require(mapping_count == allocations && stats_of(set->index).searches == 2 * searches);
        child_exit();
    }
    child_join(&process);
    corpus_free(set);
}

static bool is_hot(hv_graph *graph, uint32_t node)
{
    return hv_slot_state(hv_slot_of(&graph->pool, node)) & HV_SLOT_HOT;
}

static void upper_levels_become_hot_once_calls_have_met(void **state)
{
    (void)state;
    corpus *set = make_index(NULL);
    hv_graph *graph = &set->index->graph;
    for (unsigned met = 0; met < 2; met++) {
        for (size_t done = 0; done < 300; done += set->query_count)
            search_in_every_way(set);
        require(is_hot(graph, graph->entry) == met);
        for (uint32_t node = 0; node < graph->nodes.limit; node++)
            require(!is_hot(graph, node) || hv_level(&graph->nodes, node) > 0);
        meet_another(set->index);
    }
    corpus_free(set);
}

static void places_and_workspaces_follow_the_calls_that_run_at_once(void **state)
{
    (void)state;
    corpus *set = make_index(NULL);
    hv_places *places = &set->index->graph.pool.places;
    for (unsigned round = 0; round < 50; round++)
        meet(set, 1);
    require(hv_places_count(places) == 1);
    for (unsigned round = 0; round < 50; round++)
        meet(set, 3);
    require(hv_places_count(places) <= 1 + HV_PLACES_PER_CHUNK);

    size_t idle = 0, threads = scaled(MANY_THREADS, 48);
    meet(set, (unsigned)threads);
    meet(set, (unsigned)threads);
    for (size_t nth = 0; nth < hv_places_count(places) * HV_IDLE_PER_PLACE; nth++)
        idle += hv_place_at(places, nth / HV_IDLE_PER_PLACE)->idle[nth % HV_IDLE_PER_PLACE] != NULL;
    require(idle == threads && hv_places_count(places) >= threads / 2);
    corpus_free(set);
}

/* ---- A thread that stays inside, with an announced pin ---- */

typedef struct visitor {
    hopvec_index *index;
    pthread_t thread;
    atomic_bool arrived, may_go, going;
} visitor;

static void *stay(void *argument)
{
    visitor *self = argument;
    hv_graph *graph = &self->index->graph;
    hv_pin pin;
    meet_another(self->index);
    require_ok(hv_enter(self->index));
    hv_slot_make_hot(hv_slot_of(&graph->pool, graph->entry));
    require_ok(hv_pool_pin(&graph->pool, graph->entry, HV_ACCESS_NORMAL, &pin));
    require(pin.place);
    self->arrived = true;
    while (!self->may_go && !hv_gate_is_closed(&self->index->gate))
        sleep_microseconds(100);
    sleep_microseconds(2000); /* A closer that does not wait would be through by now. */
    hv_pool_unpin(&graph->pool, &pin);
    self->going = true;
    hv_leave(self->index);
    return NULL;
}

static void start_visit(visitor *other)
{
    require(pthread_create(&other->thread, NULL, stay, other) == 0);
    while (!other->arrived)
        sleep_microseconds(100);
}

static void a_reload_waits_for_a_thread_in_any_place(void **state)
{
    (void)state;
    corpus *set = make_index(NULL);
    visitor other = {.index = set->index};
    start_visit(&other);
    require_ok(hv_become_writer(set->index));
    hv_handle_state before = hv_begin_reload(set->index);
    require(other.going);
    hv_end_reload(set->index, before);
    hv_cease_writing(set->index);
    pthread_join(other.thread, NULL);
    search_in_every_way(set);
    corpus_free(set);
}

/* The child latches every record and closes the gate, and would wait for ever. */
static void a_child_inherits_nobody_in_the_places(void **state)
{
    (void)state;
    corpus *set = make_index(NULL);
    visitor other = {.index = set->index};
    child process;
    start_visit(&other);
    if (child_start(&process)) {
        for (size_t id = 0; id < set->count; id++)
            drop(set, id);
        require_ok(hopvec_compact(set->index, NULL));
        child_exit();
    }
    child_join(&process);
    other.may_go = true;
    pthread_join(other.thread, NULL);
    corpus_free(set);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(queries_of_hot_records_write_only_to_their_place_and_workspace),
        scratch_test(upper_levels_become_hot_once_calls_have_met),
        scratch_test(places_and_workspaces_follow_the_calls_that_run_at_once),
        scratch_test(a_reload_waits_for_a_thread_in_any_place),
        scratch_test(a_child_inherits_nobody_in_the_places),
    };
    return run_scratch_tests(tests, argc, argv);
}
