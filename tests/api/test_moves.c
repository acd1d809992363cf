/* An id that moves to another node during a search is still found, once. A filter stops the search
 * at each point in turn, while another thread makes the change. */
#include "support/contents.h"

#include <pthread.h>
#include <string.h>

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

static void prepare(race *run)
{
    contents model = {0};
    run->index = create_index(NULL, DIM);
    make_vector(9999, DIM, run->query);
    add_near(run, TWIN, run->what == REMOVE_OWNER ? 0.01f : 0.02f);
    require_ok(add_recipes(run->index, &model, 1, NEAREST - 1, 1, NULL));
    add_near(run, NEAREST, 0.01f);
    require_ok(add_recipes(run->index, &model, NEAREST + 1, IDS - NEAREST - 1, 200, NULL));
    for (uint64_t id = 1; id < 8; id++)
        require_ok(remove_id(run->index, &model, id));
    require_ok(hopvec_compact(run->index, NULL));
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
            for (unsigned calls = 1; run.calls_left == 0; calls += stride) {
                describe_case("way %d, change %d, at call %u", how, what, calls);
                prepare(&run);
                run.calls_left = calls;
                search_and_verify(&run, how);
                hopvec_close(run.index);
            }
        }
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {scratch_test(a_search_finds_an_id_wherever_it_moves)};
    return run_scratch_tests(tests, argc, argv);
}
