/* Salvage never gives a wrong, removed or replaced vector, and loses only what damage has cost. The
 * files have a history, so their free blocks are full of stale pages and records. */
#include "store/anatomy.h"
#include "store/sample.h"

#include "base/hash.h"
#include "base/little_endian.h"
#include "store/header.h"
#include "support/host.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define IDS 200
#define LAST_COMMIT 5

typedef struct patient {
    contents model;
    anatomy *file;
    hopvec_index *sound;
    bool *ruined; /* By block. */
} patient;

/* Commits of all sizes, one that only removes, and changes that were written but never committed.
 */
static patient *make_patient(unsigned kind, uint64_t seed)
{
    static const unsigned changes[LAST_COMMIT] = {2 * IDS, IDS / 2, 0, 10, 2};
    patient *made = allocate(1, sizeof *made);
    hopvec_options options = sample_options(kind);
    hopvec_index *index;
    unlink("sound");
    require_ok(hopvec_create("sound", &options, &index));
    for (unsigned commit = 1; commit <= LAST_COMMIT; commit++) {
        change_randomly(index, &made->model, IDS, changes[commit - 1], seed + commit);
        for (int nth = 0; nth < 6 && !changes[commit - 1]; nth++)
            require_ok(remove_id(index, &made->model, random_below(&seed, IDS)));
        require_ok(commit_number(index, commit));
    }
    contents discarded = made->model;
    change_randomly(index, &discarded, IDS, (unsigned)(seed % 2) * 3, seed);
    require_ok(hopvec_flush(index));
    hopvec_close(index);
    made->file = dissect("sound");
    made->sound = open_index("sound", true);
    made->ruined = allocate(made->file->blocks + 1, sizeof *made->ruined);
    return made;
}

static void free_patient(patient *sick)
{
    hopvec_close(sick->sound);
    anatomy_free(sick->file);
    free(sick->ruined);
    free(sick);
}

static void start_again(patient *sick)
{
    write_file("damaged", sick->file->image, sick->file->size);
    memset(sick->ruined, 0, (sick->file->blocks + 1) * sizeof *sick->ruined);
}

static void ruin(patient *sick, uint32_t block, uint64_t *seed)
{
    size_t bytes = sick->file->blob_bytes;
    if (sick->ruined[block])
        return;
    sick->ruined[block] = true;
    if (random_below(seed, 2)) {
        flip_a_bit("damaged", sick->file, block, seed);
        return;
    }
    uint8_t *filling = memset(allocate(bytes, 1), random_below(seed, 2) ? 0xff : 0, bytes);
    patch_file("damaged", block_offset(sick->file, block), filling, bytes);
    free(filling);
}

/* Whether the damage has spared an id's entry, its owner's, and some record of its vector. */
static bool is_spared(const patient *sick, uint32_t node)
{
    const node_place *nodes = sick->file->nodes, *owner = &nodes[nodes[node].owner];
    const bool *ruined = sick->ruined;
    bool has_copy = owner->above != HV_NONE && !ruined[nodes[owner->above].record_block] &&
                    !ruined[nodes[owner->above].page_block];
    return !ruined[nodes[node].page_block] && !ruined[owner->page_block] &&
           (!ruined[owner->record_block] || has_copy);
}

/* With `all_spared`, it must save exactly what is spared. Returns the number saved. */
static uint64_t salvage_and_verify(const patient *sick, bool all_spared)
{
    hopvec_salvage_stats stats = HOPVEC_SALVAGE_STATS_INIT;
    damage_log log;
    hopvec_job job = logging_job(&log);
    size_t size, size_after, dim = hopvec_dim(sick->sound), saved = 0, unreported = 0;
    uint8_t *before = read_file("damaged", &size);
    require_ok(hopvec_salvage("damaged", "new", NULL, &job, &stats));
    uint8_t *after = read_file("damaged", &size_after);
    require(size == size_after && memcmp(before, after, size) == 0);
    free(before);
    free(after);

    hopvec_index *index = open_index("new", true);
    require_ok(hopvec_check(index, NULL));
    for (uint32_t node = 0; node < sick->file->node_count; node++) {
        const node_place *place = &sick->file->nodes[node];
        float expected[MAX_TEST_DIM], vector[MAX_TEST_DIM];
        if (place->owner == HV_NONE)
            continue;
        bool is_saved = hopvec_get(index, place->id, vector, dim) == HOPVEC_OK;
        require_ok(hopvec_get(sick->sound, place->id, expected, dim));
        require(!is_saved ||
                (memcmp(vector, expected, dim * sizeof *vector) == 0 && !log.lost[place->id]));
        require(!all_spared || is_saved == is_spared(sick, node));
        require(!all_spared || is_saved || log.lost[place->id] || sick->ruined[place->page_block]);
        saved += is_saved;
        unreported += !is_saved && !log.lost[place->id];
    }
    require(hopvec_count(index) == saved && stats.saved == saved && stats.lost == log.ids);
    require(saved + log.ids + unreported == count_ids(&sick->model) && unreported <= stats.unknown);
    hopvec_stats made = stats_of(index), original = stats_of(sick->sound);
    require(made.metric == original.metric && made.vector_type == original.vector_type);
    require(made.record_bytes == original.record_bytes && made.seed == original.seed);
    require(made.ef_construction == original.ef_construction &&
            committed_number(index) == LAST_COMMIT);
    hopvec_close(index);
    require(unlink("new") == 0);
    return saved;
}

static void for_each_patient(unsigned trials, void (*trial)(patient *, uint64_t *seed))
{
    for (unsigned kind = 0; kind < SAMPLE_KINDS; kind++) {
        for (uint64_t history = 0; history < scaled(4, 1); history++) {
            patient *sick = make_patient(kind, 100 * history + kind);
            for (unsigned nth = 0; nth < trials; nth++) {
                uint64_t seed = nth * 1000 + history;
                describe_case("kind %u, history %u, trial %u", kind, (unsigned)history, nth);
                start_again(sick);
                trial(sick, &seed);
            }
            free_patient(sick);
        }
    }
}

static const node_place *random_node(const patient *sick, uint64_t *seed)
{
    return &sick->file->nodes[random_below(seed, sick->file->node_count)];
}

static void ruin_some_records(patient *sick, uint64_t *seed)
{
    for (uint32_t count = random_below(seed, 20); count; count--) {
        uint32_t block = random_node(sick, seed)->record_block;
        if (block)
            ruin(sick, block, seed);
    }
}

static void ruin_records_and_pages(patient *sick, uint64_t *seed)
{
    ruin_some_records(sick, seed);
    for (uint32_t count = random_below(seed, 3); count; count--)
        ruin(sick, random_node(sick, seed)->page_block, seed);
    if (random_below(seed, 2))
        ruin(sick, sick->file->map_roots[0], seed);
    salvage_and_verify(sick, true);
}

static void damaged_records_and_pages_cost_only_their_own_ids(void **state)
{
    (void)state;
    for_each_patient(scaled(20, 4), ruin_records_and_pages);
}

static void ruin_the_maps(patient *sick, uint64_t *seed)
{
    ruin_some_records(sick, seed);
    ruin(sick, sick->file->map_roots[1], seed);
    if (random_below(seed, 2))
        ruin(sick, sick->file->map_roots[0], seed);
    salvage_and_verify(sick, true);
}

static void damaged_maps_cost_nothing(void **state)
{
    (void)state;
    for_each_patient(scaled(10, 2), ruin_the_maps);
}

static void ruin_anything(patient *sick, uint64_t *seed)
{
    uint32_t blocks = sick->file->blocks;
    for (uint32_t count = random_below(seed, blocks / 8); count; count--)
        ruin(sick, 1 + random_below(seed, blocks), seed);
    if (random_below(seed, 2))
        ruin(sick, sick->file->map_roots[1], seed);
    if (random_below(seed, 2))
        require(truncate("damaged",
                         (off_t)(HV_BLOCKS_START +
                                 random_below(seed, sick->file->size - HV_BLOCKS_START))) == 0);
    salvage_and_verify(sick, false);
}

static void no_damage_gives_a_wrong_vector(void **state)
{
    (void)state;
    for_each_patient(scaled(30, 5), ruin_anything);
}

/* As if the disk had lost a write. Every block is tried, so every stale version of the page is. */
static void bring_back_stale_pages(patient *sick, uint64_t *seed)
{
    const anatomy *file = sick->file;
    uint32_t node = random_below(seed, file->node_count);
    uint64_t page_seed = hv_mix(node / file->per_page * 2 + 1);
    for (uint32_t block = 1; block <= file->blocks; block++) {
        const uint8_t *blob = file->image + block_offset(file, block);
        if (hv_load64(blob) !=
            hv_kernels_at(0)->checksum(blob + 8, file->blob_bytes - 8, page_seed))
            continue;
        patch_file("damaged", block_offset(file, file->nodes[node].page_block), blob,
                   file->blob_bytes);
        salvage_and_verify(sick, block == file->nodes[node].page_block);
    }
}

static void a_stale_page_brings_nothing_back(void **state)
{
    (void)state;
    for_each_patient(scaled(6, 2), bring_back_stale_pages);
}

/* A copy has its node table first, and its maps at the end. */
static void a_truncated_copy_keeps_the_records_before_the_cut(void **state)
{
    (void)state;
    for (unsigned kind = 0; kind < SAMPLE_KINDS; kind++) {
        patient *sick = make_patient(kind, kind);
        require_ok(hopvec_save(sick->sound, "copy", NULL));
        anatomy_free(sick->file);
        sick->file = dissect("copy");
        start_again(sick);
        for (uint32_t block = sick->file->blocks; block; block--) {
            describe_case("kind %u, cut in block %u", kind, block);
            require(truncate("damaged", (off_t)block_offset(sick->file, block) + 100) == 0);
            memset(sick->ruined + block, true, sick->file->blocks + 1 - block);
            if (block % scaled(5, 17) == 1)
                salvage_and_verify(sick, true);
        }
        free_patient(sick);
        require(unlink("copy") == 0);
    }
}

static bool cancel(void *context, uint64_t done, uint64_t total)
{
    (void)context;
    return done < total / 2;
}

static void a_salvage_that_fails_leaves_nothing(void **state)
{
    (void)state;
    contents model;
    hopvec_job job = {sizeof job, .progress = cancel};
    hopvec_options other = {sizeof other, .dim = 3};
    make_sample("file", 1, &model);
    write_file("text", "not an index", 12);
    require_error(hopvec_salvage("file", "new", NULL, &job, NULL), HOPVEC_CANCELLED, NULL);
    require_error(hopvec_salvage("file", "file", NULL, NULL, NULL), HOPVEC_EXISTS, "file");
    require_error(hopvec_salvage("file", "new", &other, NULL, NULL), HOPVEC_INVALID, "dimensions");
    require_error(hopvec_salvage("text", "new", NULL, NULL, NULL), HOPVEC_CORRUPT, "not a hopvec");
    require_error(hopvec_salvage("none", "new", NULL, NULL, NULL), HOPVEC_NOT_FOUND, "none");
    require_error(hopvec_salvage(NULL, "new", NULL, NULL, NULL), HOPVEC_INVALID, "path");
    require_ok(hopvec_salvage("file", NULL, NULL, NULL, NULL));
    require(count_files(".") == 2 && file_contents("file", &model, NULL));
}

static void a_hosts_store_is_salvaged_into_a_file(void **state)
{
    (void)state;
    host *server = host_create(true);
    hopvec_options options = {sizeof options, .dim = 8, .store = &server->store};
    hopvec_index *index;
    contents model = {0};
    damage_log log;
    hopvec_job job = logging_job(&log);
    require_ok(hopvec_create(NULL, &options, &index));
    require_ok(add_recipes(index, &model, 0, 100, 1, NULL));
    require_ok(hopvec_commit(index, NULL, 0));
    hopvec_close(index);
    host_set(server, 2, NULL, 0);
    server->forbids_writes = true;
    job.threads = 2;
    require_ok(hopvec_salvage(NULL, "new", &options, &job, NULL));
    model.recipes[0] = 0;
    require(log.count == 1 && log.lost[0] && file_contents("new", &model, NULL));
    host_destroy(server);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(damaged_records_and_pages_cost_only_their_own_ids),
        scratch_test(damaged_maps_cost_nothing),
        scratch_test(no_damage_gives_a_wrong_vector),
        scratch_test(a_stale_page_brings_nothing_back),
        scratch_test(a_truncated_copy_keeps_the_records_before_the_cut),
        scratch_test(a_salvage_that_fails_leaves_nothing),
        scratch_test(a_hosts_store_is_salvaged_into_a_file),
    };
    return run_scratch_tests(tests, argc, argv);
}
