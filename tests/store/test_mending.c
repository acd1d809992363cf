/* Living with damaged records: errors name the id, writes go on, and replacing the id is a cure. */
#include "store/anatomy.h"
#include "store/sample.h"

#include "support/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define IDS 400

static anatomy *make_file(unsigned kind, contents *model)
{
    hopvec_options options = sample_options(kind);
    hopvec_index *index;
    *model = (contents){0};
    unlink("file");
    require_ok(hopvec_create("file", &options, &index));
    change_randomly(index, model, IDS, 3 * IDS, kind);
    require_ok(hopvec_commit(index, NULL, 0));
    hopvec_close(index);
    return dissect("file");
}

static void require_named(hopvec_status status, uint64_t id)
{
    char words[40];
    snprintf(words, sizeof words, "id %u", (unsigned)id);
    require_error(status, HOPVEC_CORRUPT, words);
    require_error(status, HOPVEC_CORRUPT, "hopvec salvage");
}

static void require_every_reader_names(hopvec_index *index, uint64_t id, uint32_t recipe)
{
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    size_t dim = hopvec_dim(index), found;
    float vector[MAX_TEST_DIM], distance;
    uint64_t nearest;
    require_named(hopvec_get(index, id, vector, dim), id);
    make_vector(recipe, dim, vector);
    require_named(hopvec_distance(index, id, vector, dim, &distance), id);
    for (int exact = 0; exact < 2; exact++) {
        options.exact = exact;
        require_named(hopvec_search(index, vector, dim, 1, &options, &nearest, NULL, &found), id);
        require_named(
            hopvec_search_radius(index, vector, dim, 100, 1, &options, &nearest, NULL, &found), id);
    }
    require_named(hopvec_check(index, NULL), id);
    require_named(hopvec_save(index, "saved", NULL), id);
    require(!file_exists("saved"));
}

/* A vector that has one id and one record. */
static uint32_t plain_node(const anatomy *file, const contents *model, uint32_t from)
{
    while (file->nodes[from].owner != from || file->nodes[from].above != HV_NONE ||
           model->recipes[file->nodes[from].id] <= 4)
        from++;
    return from;
}

static void every_error_names_the_id_until_it_is_replaced(void **state)
{
    (void)state;
    for (unsigned kind = 0; kind < SAMPLE_KINDS - 1;
         kind++) { /* Under ip, none is its own nearest. */
        contents model;
        uint64_t seed = kind;
        anatomy *file = make_file(kind, &model);
        const node_place *victim = &file->nodes[plain_node(file, &model, 50)];
        uint32_t recipe = model.recipes[victim->id];
        flip_a_bit("file", file, victim->record_block, &seed);
        hopvec_index *index = open_index("file", false);
        require_every_reader_names(index, victim->id, recipe);
        require_named(hopvec_compact(index, NULL), victim->id);
        require_ok(hopvec_commit(index, NULL, 0));
        hopvec_close(index);

        index = open_index("file", false); /* It has a stand-in now. */
        require_every_reader_names(index, victim->id, recipe);
        require_ok(kind ? add_recipe(index, &model, victim->id, recipe)
                        : remove_id(index, &model, victim->id));
        require_contents(index, &model);
        require_ok(hopvec_save(index, "saved", NULL));
        require(file_contents("saved", &model, NULL) && unlink("saved") == 0);
        hopvec_close(index);
        anatomy_free(file);
    }
}

static void damage_that_costs_no_id_is_compacted_away(void **state)
{
    (void)state;
    contents model;
    uint64_t seed = 1;
    anatomy *file = make_file(1, &model);
    for (uint32_t node = 0; node < file->node_count; node++) {
        const node_place *place = &file->nodes[node];
        if (place->state < HV_LIVE || (place->owner == node && place->above == HV_NONE) ||
            (place->state > HV_LIVE && node % 4))
            continue;
        describe_case("node %u", node);
        write_file("file", file->image, file->size);
        flip_a_bit("file", file, place->record_block, &seed);
        hopvec_index *index = open_index("file", false);
        require_error(hopvec_check(index, NULL), HOPVEC_CORRUPT,
                      place->state == HV_LIVE ? " id " : "removed");
        require_ok(hopvec_compact(index, NULL));
        require_contents(index, &model);
        hopvec_close(index);
    }
    anatomy_free(file);
}

/* Enough for several sweeps, which pass over every record. It leaves the ids in `lost` alone. */
static void churn_around(hopvec_index *index, contents *model, const bool *lost, uint64_t *seed)
{
    hopvec_job threads = {sizeof threads, .threads = 2};
    require_ok(add_recipes(index, model, IDS, 20, 7000, &threads));
    for (unsigned step = 0; step < scaled(500, 150); step++) {
        uint64_t id = random_below(seed, IDS);
        if (!lost[id])
            require_ok(step % 3 ? add_recipe(index, model, id, 5 + random_below(seed, 1 << 30))
                                : remove_id(index, model, id));
        if (step % 50 == 0)
            require_ok(hopvec_commit(index, NULL, 0));
    }
    require_ok(hopvec_commit(index, NULL, 0));
}

static void writes_go_on_around_any_damaged_records(void **state)
{
    (void)state;
    for (unsigned kind = 0; kind < SAMPLE_KINDS; kind++) {
        contents original;
        anatomy *file = make_file(kind, &original);
        for (uint64_t trial = 0; trial < scaled(12, 3); trial++) {
            describe_case("kind %u, trial %u", kind, (unsigned)trial);
            contents model = original;
            uint64_t seed = trial;
            bool ruined[MAX_NODES] = {false};
            unsigned faults = 0;
            write_file("file", file->image, file->size);
            ruined[trial % 2 ? file->root : file->entry] = true;
            for (uint32_t count = trial % 3 == 2 ? IDS / 2 : (uint32_t)trial; count; count--)
                ruined[random_below(&seed, file->node_count)] = true;
            for (uint32_t node = 0; node < file->node_count; node++) {
                const node_place *place = &file->nodes[node];
                if (ruined[node] && place->record_block)
                    flip_a_bit("file", file, place->record_block, &seed);
                faults += place->state == HV_ALIAS ? ruined[place->owner]
                                                   : ruined[node] && place->record_block;
            }

            damage_log first, later;
            hopvec_job job = logging_job(&first);
            hopvec_index *index = open_index("file", false);
            require_error(hopvec_check(index, &job), HOPVEC_CORRUPT, "salvage");
            require(first.count == faults);
            churn_around(index, &model, first.lost, &seed);
            hopvec_close(index);

            index = open_index("file", false);
            job = logging_job(&later);
            (void)hopvec_check(index, &job);
            for (uint64_t id = 0; id < IDS; id++) {
                require(first.lost[id] || !later.lost[id]);
                if (later.lost[id])
                    require_ok(id % 2 ? remove_id(index, &model, id)
                                      : add_recipe(index, &model, id, model.recipes[id]));
            }
            require_ok(hopvec_compact(index, NULL));
            require_contents(index, &model);
            hopvec_close(index);
        }
        anatomy_free(file);
    }
}

static void a_handle_that_missed_a_commit_mends_nothing(void **state)
{
    (void)state;
    host *server = host_create(true);
    hopvec_options options = {sizeof options, .dim = 8, .store = &server->store};
    hopvec_index *current, *stale;
    contents model = {0}, ignored = {0};
    require_ok(hopvec_create(NULL, &options, &current));
    require_ok(add_recipes(current, &model, 0, 50, 1, NULL));
    require_ok(hopvec_commit(current, NULL, 0));
    require_ok(hopvec_open(NULL, &options, &stale));
    require_ok(add_recipes(current, &model, 0, 5, 100, NULL));
    require_ok(hopvec_commit(current, NULL, 0));
    require_error(add_recipe(stale, &ignored, 60, 200), HOPVEC_CORRUPT, "refresh");
    require_ok(hopvec_refresh(stale, NULL));
    require_contents(stale, &model);
    hopvec_close(stale);
    hopvec_close(current);
    host_destroy(server);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(every_error_names_the_id_until_it_is_replaced),
        scratch_test(damage_that_costs_no_id_is_compacted_away),
        scratch_test(writes_go_on_around_any_damaged_records),
        scratch_test(a_handle_that_missed_a_commit_mends_nothing),
    };
    return run_scratch_tests(tests, argc, argv);
}
