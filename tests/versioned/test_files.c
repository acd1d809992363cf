/* Names, settings, tokens, and files that fail or go missing. */
#include "support/faults.h"
#include "versioned/protocol.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Leaves a file with one id, and gives the stamp that it covers. */
static uint64_t make_file(void)
{
    opening open = open_one(no_keeper);
    add_version(open.index, 1);
    uint64_t stamp = versioned_new_stamp(open.index);
    close_one(open, true);
    return stamp;
}

static bool is_fresh(versioned_index *index, uint64_t stamp)
{
    return !versioned_covers(index, stamp) && hopvec_count(versioned_hopvec(index)) == 0;
}

static bool is_open(versioned_folder *folder, uint64_t token)
{
    versioned_index *index = versioned_acquire_again(folder, token);
    if (index)
        versioned_release(index);
    return index;
}

static void bad_names_touch_no_file(void **state)
{
    (void)state;
    char longest[VERSIONED_MAX_NAME + 2] = "";
    memset(longest, 'x', VERSIONED_MAX_NAME + 1);
    const char *const names[] = {"", "A", "a.b", "a/b", "../t", "a b", "\xc3\xa9", longest};
    versioned_index *index;
    require(mkdir("inner", 0700) == 0);
    write_file(FILE_NAME, "x", 1);
    versioned_folder *folder = open_folder((versioned_options){.path = "inner"});
    for (size_t nth = 0; nth < COUNT_OF(names); nth++) {
        describe_case("\"%s\"", names[nth]);
        require_refusal(versioned_acquire(folder, names[nth], &small_settings, &index),
                        HOPVEC_INVALID, "a name is");
        require(!index);
        require_refusal(versioned_drop(folder, names[nth]), HOPVEC_INVALID, "a name is");
    }
    require(count_files("inner") == 0 && file_size(FILE_NAME) == 1);
    longest[VERSIONED_MAX_NAME] = '\0';
    versioned_release(acquire(folder, longest));
    index = acquire(folder, "az09-_");
    require(strcmp(versioned_get_status(index).path, "inner/az09-_" VERSIONED_SUFFIX) == 0);
    require(count_files("inner") == 2);
    close_one((opening){folder, index}, false);
}

static void bad_folders_are_named(void **state)
{
    (void)state;
    char path[1024] = "";
    versioned_folder *folder;
    versioned_index *index;
    memset(path, 'x', sizeof path - 1);
    require_refusal(versioned_folder_open(&no_keeper, &folder), HOPVEC_INVALID, "needs a path");
    require_refusal(versioned_folder_open(&(versioned_options){.path = path}, &folder),
                    HOPVEC_INVALID, "at most");
    versioned_folder_close(folder, true);
    folder = open_folder((versioned_options){.path = "absent"});
    require(versioned_acquire(folder, NAME, &small_settings, &index) != HOPVEC_OK);
    require(!index && last_error_has("absent"));
    require(mkdir("absent", 0700) == 0);
    close_one((opening){folder, acquire(folder, NAME)}, false);
}

static hopvec_options differing_in(unsigned field)
{
    hopvec_options settings = small_settings;
    settings.dim += field == 0;
    settings.metric = field == 1 ? HOPVEC_METRIC_COSINE : settings.metric;
    settings.vector_type = field == 2 ? HOPVEC_VECTOR_F16 : settings.vector_type;
    settings.no_sketches = field != 3;
    settings.ef_construction += field == 4;
    settings.seed = field == 5 ? 77 : settings.seed;
    return settings;
}

static void other_settings_start_a_new_file(void **state)
{
    (void)state;
    for (unsigned each = 0; each < 12; each++) {
        describe_case("field %u, %s", each / 2, each % 2 ? "held" : "closed");
        hopvec_options settings = differing_in(each / 2);
        uint64_t stamp = make_file();
        versioned_folder *folder = open_folder(no_keeper);
        versioned_index *old = each % 2 ? acquire(folder, NAME) : NULL, *index;
        require_ok(versioned_acquire(folder, NAME, &settings, &index));
        require(is_fresh(index, stamp) &&
                times_logged("t: starting a new file: it has other") == 1);
        if (old) {
            require(versioned_covers(old, stamp) && has_id(old, add_version(old, 2)));
            versioned_release(old);
        }
        stamp = versioned_new_stamp(index);
        close_one((opening){folder, index}, true);
        folder = open_folder(no_keeper);
        require_ok(versioned_acquire(folder, NAME, &settings, &index));
        require(versioned_covers(index, stamp));
        close_one((opening){folder, index}, false);
    }
}

static void defaults_and_handle_options_are_no_difference(void **state)
{
    (void)state;
    uint64_t stamp = make_file();
    hopvec_options settings = small_settings;
    settings.metric = HOPVEC_METRIC_L2;
    settings.read_only = true;
    settings.kernel = "none such";
    versioned_folder *folder = open_folder(no_keeper);
    versioned_index *index;
    require_ok(versioned_acquire(folder, NAME, &settings, &index));
    require(versioned_covers(index, stamp) && has_id(index, add_version(index, 2)));
    require(acquire(folder, NAME) == index);
    versioned_release(index);
    close_one((opening){folder, index}, false);
}

static void a_file_in_use_elsewhere_is_left_alone(void **state)
{
    (void)state;
    uint64_t stamp = make_file();
    hopvec_index *other = open_index(FILE_NAME, false);
    versioned_folder *folder = open_folder(no_keeper);
    versioned_index *index;
    require_refusal(versioned_acquire(folder, NAME, &small_settings, &index), HOPVEC_BUSY, NAME);
    hopvec_close(other);
    index = acquire(folder, NAME);
    require(versioned_covers(index, stamp));
    close_one((opening){folder, index}, false);
}

static void a_file_that_is_no_index_gives_way(void **state)
{
    (void)state;
    for (unsigned halves = 0; halves < 3; halves++) {
        size_t size;
        uint64_t stamp = make_file();
        uint8_t *bytes = read_file(FILE_NAME, &size);
        memset(bytes, 'x', size);
        write_file(FILE_NAME, bytes, size * halves / 2);
        free(bytes);
        opening open = open_one(no_keeper);
        require(is_fresh(open.index, stamp) && times_logged("starting a new file") == 1);
        close_one(open, false);
    }
}

static void damage_anywhere_is_harmless_or_costs_the_file(void **state)
{
    (void)state;
    version_set map = {0};
    unsigned at_opening = 0, in_search = 0;
    size_t size;
    opening open = open_one(no_keeper);
    for (size_t version = 0; version < 10; version++) {
        require_ok(write_version(open.index, version));
        set_add(&map, version);
    }
    uint64_t stamp = versioned_new_stamp(open.index);
    close_one(open, true);
    uint8_t *bytes = read_file(FILE_NAME, &size);
    for (size_t at = 0; at < size; at += bytes[at] ? scaled(3, 7) : 29) {
        describe_case("byte %zu", at);
        write_file(FILE_NAME, bytes, size);
        patch_file(FILE_NAME, at, &(uint8_t){bytes[at] ^ 0x10}, 1);
        open = open_one(no_keeper);
        bool covered = versioned_covers(open.index, stamp);
        hopvec_status status = covered ? check_search(open.index, &map) : HOPVEC_OK;
        require(status == HOPVEC_OK || (status == HOPVEC_CORRUPT && !file_exists(FILE_NAME)));
        at_opening += !covered;
        in_search += status == HOPVEC_CORRUPT;
        close_one(open, false);
    }
    require(at_opening > 0 && in_search > 0);
    free(bytes);
}

static void the_stamps_of_the_last_openings_are_covered(void **state)
{
    (void)state;
    uint64_t stamps[12];
    for (size_t nth = 0; nth < COUNT_OF(stamps); nth++) {
        stamps[nth] = make_file();
        close_one(open_one(no_keeper), true); /* An opening with no stamp does not count. */
    }
    opening open = open_one(no_keeper);
    for (size_t nth = 0; nth < COUNT_OF(stamps); nth++) {
        require(stamps[nth] > 0 && stamps[nth] <= INT64_MAX);
        require(versioned_covers(open.index, stamps[nth]) == (nth >= COUNT_OF(stamps) - 7));
        require(!versioned_covers(open.index, stamps[nth] + 1));
    }
    require(!versioned_covers(open.index, 0));
    require(!versioned_covers(open.index, versioned_new_id(open.index)));
    require(!is_own(versioned_own(open.index), versioned_new_id(open.index)));
    require(is_own(versioned_own(open.index), add_version(open.index, 1)));
    uint64_t uncommitted = versioned_new_stamp(open.index);
    close_one(open, false);
    open = open_one(no_keeper);
    require(!versioned_covers(open.index, uncommitted));
    close_one(open, false);
}

static void a_token_ends_with_its_opening(void **state)
{
    (void)state;
    uint64_t token = 0;
    for (unsigned way = 0; way < 3; way++) {
        opening open = open_one(no_keeper);
        require(!is_open(open.folder, token));
        token = versioned_token(open.index);
        require(versioned_acquire_again(open.folder, token) == open.index);
        versioned_release(open.index);
        require(versioned_check(open.index, HOPVEC_IO) == HOPVEC_IO && is_open(open.folder, token));
        if (way == 1)
            require_ok(versioned_drop(open.folder, NAME));
        if (way == 2)
            require(versioned_check(open.index, HOPVEC_CORRUPT) == HOPVEC_CORRUPT);
        require(is_open(open.folder, token) == (way == 0) && file_exists(FILE_NAME) == (way == 0));
        require(times_logged("giving up") == (way == 2));
        close_one(open, true);
    }
}

static void a_dropped_index_cannot_harm_its_successor(void **state)
{
    (void)state;
    opening open = open_one(no_keeper);
    versioned_index *old = open.index;
    require_ok(versioned_drop(open.folder, NAME));
    require_ok(versioned_drop(open.folder, NAME));
    open.index = acquire(open.folder, NAME);
    uint64_t id = add_version(old, 1), old_stamp = versioned_new_stamp(old);
    uint64_t stamp = versioned_new_stamp(open.index);
    require(has_id(old, id) && !is_own(versioned_own(open.index), id));
    require(versioned_commit(old) == HOPVEC_IO);
    require(versioned_check(old, HOPVEC_CORRUPT) == HOPVEC_CORRUPT);
    versioned_release(old);
    close_one(open, true);
    open = open_one(no_keeper);
    require(versioned_covers(open.index, stamp) && is_fresh(open.index, old_stamp));
    close_one(open, false);
}

static void a_commit_gives_up_a_removed_file(void **state)
{
    (void)state;
    uint64_t stamp = make_file();
    opening open = open_one(no_keeper);
    add_version(open.index, 2);
    require(unlink(FILE_NAME) == 0);
    require_refusal(versioned_commit(open.index), HOPVEC_IO, FILE_NAME);
    require(!is_open(open.folder, versioned_token(open.index)));
    versioned_release(open.index);
    open.index = acquire(open.folder, NAME);
    require(is_fresh(open.index, stamp));
    require_ok(versioned_commit(open.index));
    close_one(open, false);
}

static void an_overwritten_file_is_given_up_by_whichever_call_notices(void **state)
{
    (void)state;
    for (unsigned way = 0; way < 4; way++) {
        uint64_t stamp = make_file();
        opening open = open_one(no_keeper);
        add_version(open.index, 2);
        require(truncate(FILE_NAME, 0) == 0 && truncate(FILE_NAME, way % 2 ? 1 << 20 : 0) == 0);
        hopvec_index *graph = versioned_hopvec(open.index);
        require_refusal(way / 2 ? versioned_check(open.index, hopvec_commit(graph, NULL, 0))
                                : versioned_commit(open.index),
                        HOPVEC_CORRUPT, "overwritten");
        require(!is_open(open.folder, versioned_token(open.index)));
        versioned_release(open.index);
        open.index = acquire(open.folder, NAME);
        require(is_fresh(open.index, stamp));
        close_one(open, true);
    }
}

static void a_full_disk_only_delays_a_commit(void **state)
{
    (void)state;
    opening open = open_one(no_keeper);
    uint64_t id = add_version(open.index, 1), stamp = versioned_new_stamp(open.index);
    fault_arm(FAULT_WRITE, 1, true);
    require_refusal(versioned_commit(open.index), HOPVEC_IO, "space");
    require(fault_disarm() && is_open(open.folder, versioned_token(open.index)));
    require_ok(versioned_commit(open.index));
    add_version(open.index, 2);
    fault_arm(FAULT_WRITE, 1, true);
    close_one(open, true);
    require(fault_disarm() && times_logged("cannot commit") == 1);
    open = open_one(no_keeper);
    require(versioned_covers(open.index, stamp) && has_id(open.index, id));
    close_one(open, false);
}

/* ---- Every failure in turn ------------------------------------------------------------------- */

static hopvec_status remove_all_but(versioned_index *index, uint64_t live)
{
    static uint64_t ids[VERSIONED_REVIEW_IDS];
    hopvec_status status = HOPVEC_OK;
    for (unsigned look = 0; look < 3 && status == HOPVEC_OK; look++) {
        versioned_review review = {.stamp = versioned_new_stamp(index), .oldest = 1, .eager = true};
        size_t count;
        bool wants_stamp;
        status = versioned_review_begin(index, &review, ids, &count);
        if (status == HOPVEC_OK)
            status = versioned_review_end(index, &review, &live, 1, &wants_stamp);
    }
    return status;
}

static hopvec_status use(versioned_index *index)
{
    static const float vectors[2 * DIM] = {1, 2, 3, 4, 5, 6, 7, 8};
    static const uint64_t ids[2] = {1, 2};
    uint64_t id;
    hopvec_status status = versioned_add(index, vectors + 1, DIM, &id);
    if (status != HOPVEC_OK)
        return status;
    require_ok(versioned_repair_begin(index, 2, NULL));
    status = versioned_repair_add(index, ids, vectors, 2, DIM, NULL);
    versioned_repair_end(index);
    if (status == HOPVEC_OK)
        status = remove_all_but(index, id);
    require(has_id(index, id));
    if (status != HOPVEC_OK)
        return status;
    require(hopvec_count(versioned_hopvec(index)) == 1);
    return versioned_commit(index);
}

static hopvec_status live_a_life(void)
{
    versioned_options options = {.path = ".", .allocator = &counting_allocator};
    versioned_folder *folder;
    hopvec_status status = versioned_folder_open(&options, &folder);
    for (unsigned round = 0; round < 2 && status == HOPVEC_OK; round++) {
        versioned_index *index;
        status = versioned_acquire(folder, round ? "new" : NAME, &small_settings, &index);
        if (status == HOPVEC_OK) {
            status = use(index);
            versioned_release(index);
        }
    }
    if (status == HOPVEC_OK)
        status = versioned_drop(folder, "closed");
    versioned_folder_close(folder, false);
    return status;
}

static void any_failure_is_reported_and_costs_neither_memory_nor_the_file(void **state)
{
    (void)state;
    size_t size;
    uint64_t stamp = make_file();
    uint8_t *bytes = read_file(FILE_NAME, &size);
    for (fault_kind kind = FAULT_ALLOCATE; kind <= FAULT_SYNC; kind++) {
        unsigned failures = 0;
        bool struck = true;
        for (unsigned turn = 0; struck; turn++) {
            describe_case("%s %u, %s", fault_names[kind], turn / 2 + 1, turn % 2 ? "on" : "alone");
            write_file(FILE_NAME, bytes, size);
            unlink("new" VERSIONED_SUFFIX);
            fault_arm(kind, turn / 2 + 1, turn % 2);
            hopvec_status status = live_a_life();
            struck = fault_disarm();
            require(allocated_bytes() == 0);
            if (status == HOPVEC_OK)
                continue;
            failures++;
            require(struck);
            require_refusal(status, kind == FAULT_ALLOCATE ? HOPVEC_NO_MEMORY : HOPVEC_IO,
                            kind == FAULT_ALLOCATE ? "memory" : "");
            opening open = open_one(no_keeper);
            require(versioned_covers(open.index, stamp) ||
                    hopvec_count(versioned_hopvec(open.index)) == 1);
            close_one(open, false);
        }
        require(failures > 0);
    }
    free(bytes);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(bad_names_touch_no_file),
        scratch_test(bad_folders_are_named),
        scratch_test(other_settings_start_a_new_file),
        scratch_test(defaults_and_handle_options_are_no_difference),
        in_both_ways(a_file_in_use_elsewhere_is_left_alone),
        scratch_test(a_file_that_is_no_index_gives_way),
        scratch_test(damage_anywhere_is_harmless_or_costs_the_file),
        scratch_test(the_stamps_of_the_last_openings_are_covered),
        scratch_test(a_token_ends_with_its_opening),
        in_both_ways(a_dropped_index_cannot_harm_its_successor),
        in_both_ways(a_commit_gives_up_a_removed_file),
        scratch_test(an_overwritten_file_is_given_up_by_whichever_call_notices),
        scratch_test(a_full_disk_only_delays_a_commit),
        scratch_test(any_failure_is_reported_and_costs_neither_memory_nor_the_file),
    };
    return run_scratch_tests(tests, argc, argv);
}
