/* An id that moves to another node during a search is still found, once. A filter stops the search
 * at each point in turn, while another thread makes the change. And looking up an id needs no
 * lock, whatever a writer does to the others. */
#include "api/handle.h"
#include "support/contents.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

#define DIM 8
#define IDS 120
#define K 5
#define NEAREST 100 /* The id that every search must find. */
#define TWIN 0      /* One with a low node number. */

typedef enum change {
    REPLACE,       /* Its new vector goes to a freed, lower node. */
    REPLACE_OFTEN, /* The same, and then more moves than the index remembers at first. */
    MAKE_ALIAS,    /* Its new vector is another id's. */
    REMOVE_OWNER,  /* It is untouched, and inherits the node of an id with the same vector. */
    CHANGES
} change;

typedef enum way {
    EXACT,
    LISTED,
    WALK,
    EXACT_RADIUS,
    RADIUS,
    WAYS
} way;

typedef struct race {
    hopvec_index *index;
    change what;
    unsigned calls_left;
    float query[DIM];
} race;

static void add_near(const race *run, uint64_t id, float offset)
{
    float vector[DIM];
    memcpy(vector, run->query, sizeof vector);
    vector[0] += offset;
    require_ok(hopvec_add(run->index, id, vector, DIM));
}

static void *make_change(void *argument)
{
    race *run = argument;
    contents ignored = {0};
    if (run->what == REMOVE_OWNER)
        require_ok(hopvec_remove(run->index, TWIN, NULL));
    else
        add_near(run, NEAREST, run->what == MAKE_ALIAS ? 0.02f : 0.03f);
    for (uint32_t nth = 0; nth < 300 && run->what == REPLACE_OFTEN; nth++)
        require_ok(add_recipe(run->index, &ignored, 50 + nth % 7, 5000 + nth));
    return NULL;
}

static bool pass_and_change(void *context, uint64_t id)
{
    (void)id;
    race *run = context;
    pthread_t writer;
    if (run->calls_left && --run->calls_left == 0)
        require(pthread_create(&writer, NULL, make_change, run) == 0 &&
                !pthread_join(writer, NULL));
    return true;
}

/* Each trial opens this file, and commits nothing. */
static void prepare(race *run)
{
    contents model = {0};
    require(!file_exists("index") || unlink("index") == 0);
    run->index = create_index("index", DIM);
    make_vector(9999, DIM, run->query);
    add_near(run, TWIN, run->what == REMOVE_OWNER ? 0.01f : 0.02f);
    require_ok(add_recipes(run->index, &model, 1, NEAREST - 1, 1, NULL));
    add_near(run, NEAREST, 0.01f);
    require_ok(add_recipes(run->index, &model, NEAREST + 1, IDS - NEAREST - 1, 200, NULL));
    for (uint64_t id = 1; id < 8; id++)
        require_ok(remove_id(run->index, &model, id));
    require_ok(hopvec_compact(run->index, NULL));
    hopvec_close(run->index);
}

static void search_and_verify(race *run, way how)
{
    hopvec_search_options options = {sizeof options, .filter = pass_and_change,
                                     .filter_context = run};
    uint64_t ids[K], listed[IDS];
    size_t found = 0, times = 0;
    for (uint64_t id = 0; id < IDS; id++)
        listed[id] = id;
    options.ef = how == LISTED ? 1000 : K;
    options.exact = how == EXACT || how == EXACT_RADIUS;
    options.allow = how == LISTED ? listed : NULL;
    options.allow_count = how == LISTED ? IDS : 0;
    require_ok(
        how >= EXACT_RADIUS
            ? hopvec_search_radius(run->index, run->query, DIM, 100, K, &options, ids, NULL, &found)
            : hopvec_search(run->index, run->query, DIM, K, &options, ids, NULL, &found));
    for (size_t nth = 0; nth < found; nth++)
        times += ids[nth] == NEAREST;
    require(found == K && times == 1);
}

static void a_search_finds_an_id_wherever_it_moves(void **state)
{
    (void)state;
    for (way how = 0; how < WAYS; how++) {
        for (change what = 0; what < CHANGES; what++) {
            unsigned stride = what == REPLACE_OFTEN ? scaled(7, 41) : scaled(1, 13);
            race run = {.what = what};
            prepare(&run);
            for (unsigned calls = 1; run.calls_left == 0; calls += stride) {
                describe_case("way %d, change %d, at call %u", how, what, calls);
                run.index = open_index("index", false);
                run.calls_left = calls;
                search_and_verify(&run, how);
                hopvec_close(run.index);
            }
        }
    }
}

/* ---- Looking up ------------------------------------------------------------------------------ */

#define STEADY 32 /* The ids below this are always there, in pairs that share a vector. */

typedef struct watch {
    hopvec_index *index;
    atomic_bool done;
} watch;

/* Every other one is absent. Those in the lower half never move. */
static void look_up_many(hv_nodes *nodes)
{
    uint64_t ids[HV_LOOK_UPS_AT_ONCE];
    uint32_t owners[HV_LOOK_UPS_AT_ONCE];
    for (uint64_t nth = 0; nth < COUNT_OF(ids); nth++)
        ids[nth] = nth % 2 ? ~nth : nth % STEADY;
    hv_nodes_find_owners(nodes, ids, COUNT_OF(ids), owners);
    for (size_t nth = 0; nth < COUNT_OF(ids); nth++) {
        require((owners[nth] == HV_NONE) == (nth % 2 == 1));
        require(ids[nth] >= STEADY / 2 || owners[nth] == hv_nodes_find_owner(nodes, ids[nth]));
    }
}

static void *look_up_until_done(void *argument)
{
    watch *run = argument;
    hv_nodes *nodes = &run->index->graph.nodes;
    hv_ids ids = {0};
    do {
        look_up_many(nodes);
        for (uint64_t id = 0; id < STEADY; id++) {
            require(hopvec_contains(run->index, id) && !hopvec_contains(run->index, ~id));
            require(hopvec_count(run->index) >= STEADY);
            if (id >= STEADY / 2) /* These are replaced all the time. */
                continue;
            uint32_t owner = hv_nodes_find_owner(nodes, id);
            require_ok(hv_nodes_ids_of(nodes, owner, id & ~1u, SIZE_MAX, nodes->memory, &ids));
            require(ids.count >= 2 && ids.items[0] == (id & ~1u));
            require(ids.items[ids.count - 1] == (id | 1));
        }
    } while (!run->done);
    hv_release(nodes->memory, ids.items);
    return NULL;
}

static hopvec_index *create_with_steady_ids(void)
{
    hopvec_options options = HOPVEC_OPTIONS_INIT;
    hopvec_index *index = NULL;
    contents model = {0};
    options.dim = DIM;
    options.ef_construction = 4;
    options.cache_bytes = 64 << 20;
    require_ok(hopvec_create(NULL, &options, &index));
    for (uint32_t id = 0; id < STEADY; id++)
        require_ok(add_recipe(index, &model, id, 1 + id / 2));
    return index;
}

/* Aliases are quick to add and remove, so the writer spends its time in changing ids. */
static void ids_are_found_while_buckets_split_and_chains_change(void **state)
{
    (void)state;
    for (unsigned round = 0; round < scaled(60, 6); round++) {
        watch run = {create_with_steady_ids(), false};
        pthread_t reader;
        contents model = {0};
        uint64_t seed = round;
        require(pthread_create(&reader, NULL, look_up_until_done, &run) == 0);
        for (unsigned step = 0; step < 2000; step++) {
            uint32_t id = STEADY / 2 + random_below(&seed, step % 4 ? 1000 : STEADY / 2);
            if (id >= STEADY && step % 3 == 0)
                require_ok(remove_id(run.index, &model, id));
            else
                require_ok(add_recipe(run.index, &model, id, 1 + random_below(&seed, STEADY)));
        }
        run.done = true;
        require(pthread_join(reader, NULL) == 0);
        require_ok(hopvec_check(run.index, NULL));
        hopvec_close(run.index);
    }
}

/* If one took the table's lock it would wait for ever; the alarm ends that. */
static void look_ups_take_no_lock(void **state)
{
    (void)state;
    watch run = {create_with_steady_ids(), true};
    pthread_t reader;
    alarm(120);
    pthread_mutex_lock(&run.index->graph.nodes.lock);
    require(!pthread_create(&reader, NULL, look_up_until_done, &run) &&
            !pthread_join(reader, NULL));
    pthread_mutex_unlock(&run.index->graph.nodes.lock);
    alarm(0);
    hopvec_close(run.index);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_search_finds_an_id_wherever_it_moves),
        scratch_test(ids_are_found_while_buckets_split_and_chains_change),
        scratch_test(look_ups_take_no_lock),
    };
    return run_scratch_tests(tests, argc, argv);
}
