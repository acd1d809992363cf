/* A command that fails says why, exits with a non-zero status, and leaves the index as it was. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "hopvec.h"
#include "os/file.h"
#include "run_cli.h"

static void assert_fails(const char *arguments, int status, const char *message)
{
    outcome result = run_cli(arguments);
    if (result.status != status || !strstr(result.err, message) || *result.out)
        fail_msg("hopvec %s: status %d, output '%s', message '%s'", arguments, result.status,
                 result.out, result.err);
}

static void assert_points_are_intact(void)
{
    assert_string_equal(output_of("export index -"),
                        "id,v0,v1\n10,1,0\n20,0,2\n30,3,4\n18446744073709551615,5,12\n");
    output_of("check index");
}

static void wrong_usage_is_explained(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "Usage: hopvec COMMAND"},
        {"serch", "unknown command 'serch'"},
        {"build v.csv", "build takes VECTORS INDEX, but got 1 argument\n"},
        {"info a b", "info takes INDEX, but got 2 arguments"},
        {"info a --fast", "unknown option --fast"},
        {"info a --ef 3", "this command does not take --ef"},
        {"info a --json=1", "--json takes no value"},
        {"search a b -k", "-k needs a value"},
        {"search a b -k 0", "-k takes a whole number from 1 to"},
        {"search a b -k -1", "not '-1'"},
        {"search a b --ef 10x", "not '10x'"},
        {"search a b --radius nan", "--radius takes a number"},
        {"build a b --seed 18446744073709551616", "--seed takes a whole number"},
        {"build a b --metric l1", "--metric takes l2|cosine|ip, not 'l1'"},
        {"build a b --cache 64", "--cache takes a size such as 64M or 2G, at least 1M"},
        {"build a b --cache 64Q", "not '64Q'"},
        {"build a b --cache 99999999999T", "--cache takes a size"},
        {"build a b --ids x --first-id 1", "not both"},
        {"remove a", "remove needs ids"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(cases[i][0], 2, cases[i][1]);
    assert_int_equal(count_files(), 0);
}

static void a_failed_build_leaves_no_file(void **state)
{
    (void)state;
    write_text("v.csv", "x,y\n1.5,2\n\n0,0\n1e30,1\n");
    assert_fails("build v.csv index", 1, "v.csv: line 5: ");
    assert_fails("build v.csv index --metric cosine", 1, "v.csv: line 4: ");
    assert_fails("build v.csv index --kernel abacus", 1, "abacus");
    assert_fails("build v.csv absent/index", 1, "absent/index: ");
    assert_fails("build absent.csv index", 1, "absent.csv: No such file");
    assert_fails("build - index", 1, "give --format");
    write_text("good.csv", "x,y\n1.5,2\n3,4\n");
    write_text("one.txt", "10\n");
    write_text("three.txt", "10\n20\n30\n");
    assert_fails("build good.csv index --ids one.txt", 1, "one.txt: has 1 ids, but good.csv has");
    assert_fails("build good.csv index --ids three.txt", 1, "three.txt: has more ids than the 2");
    assert_fails("build good.csv index --first-id 18446744073709551615", 1, "above 2^64 - 1");
    assert_int_equal(count_files(), 4);
}

static void a_failed_change_leaves_the_index_as_it_was(void **state)
{
    (void)state;
    build_points();
    write_text("bare.csv", "0.5,1\n1.5,1\n");
    write_text("wide.csv", "0.5,1,2\n");
    write_text("one.txt", "10\n");
    write_text("three.txt", "10\n20\n30\n");
    write_text("bad.txt", "10\nten\n");
    static const char *const cases[][2] = {
        {"build bare.csv index", "index: exists, and build never overwrites"},
        {"add index wide.csv", "wide.csv: has 3 dimensions, but 2 are expected"},
        {"add index points.csv --metric ip", "ip"},
        {"add index points.csv --first-id 1", "has ids of its own"},
        {"add index bare.csv", "give --first-id"},
        {"add index bare.csv --first-id 18446744073709551615", "would be above 2^64 - 1"},
        {"add index bare.csv --ids one.txt", "one.txt: has 1 ids, but bare.csv has more"},
        {"add index bare.csv --ids three.txt", "three.txt: has more ids than the 2 vectors"},
        {"remove index --ids bad.txt", "bad.txt: line 2: 'ten' is not an id"},
        {"remove index 10 one.txt", "--ids takes a file of them"},
        {"search index [1,2,3]", "the query: has 3 dimensions, but 2 are expected"},
        {"search index [1e30,1]", "the query: line 1: "},
        {"export index bare.csv", "bare.csv: exists; --force overwrites it"},
        {"export index ./index --force --format csv", "is the index itself"},
        {"export index v.fbin --ids v.ibin", "needs 64 bits"},
        {"info points.csv", "points.csv"},
        {"add absent points.csv", "absent"},
    };
    size_t files = count_files();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(cases[i][0], 1, cases[i][1]);
    assert_int_equal(count_files(), files);
    assert_points_are_intact();
}

/* More rows than a batch holds, so that some are in the index when the fault comes. */
static void write_long_file(const char *last_line)
{
    FILE *file = fopen("long.csv", "w");
    assert_non_null(file);
    (void)fputs("id,x,y\n", file);
    for (int row = 0; row < 4200; row++)
        (void)fprintf(file, "%d,%d.5,%d\n", row % 150, row % 150 % 13, row % 150 / 13);
    (void)fputs(last_line, file);
    assert_int_equal(fclose(file), 0);
}

static void a_late_fault_undoes_the_earlier_batches(void **state)
{
    (void)state;
    if (must_be_quick())
        skip();
    build_points();
    write_long_file("1,1e30,0\n");
    assert_fails("add index long.csv --cache 1M", 1, "long.csv: line 4202: ");
    assert_points_are_intact();
}

static void a_build_names_the_line_of_a_fault_in_any_batch(void **state)
{
    (void)state;
    if (must_be_quick())
        skip();
    static const char *const faults[] = {"1,1e30,0\n", "1,2,three\n"};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        write_long_file(faults[i]);
        assert_fails("build long.csv index --cache 1M", 1, "long.csv: line 4202");
        FILE *file = fopen("long.csv", "a");
        assert_non_null(file);
        for (int row = 0; row < 9000; row++)
            (void)fputs("2,0.5,1\n", file);
        assert_int_equal(fclose(file), 0);
        assert_fails("build long.csv index --threads 3", 1, "long.csv: line 4202");
        assert_int_equal(count_files(), 1);
    }
}

/* Rows so wide that the library asks for more at once than add would read. */
static void a_build_names_the_line_of_a_fault_among_wide_rows(void **state)
{
    (void)state;
    if (must_be_quick())
        skip();
    FILE *file = fopen("wide.jsonl", "w");
    assert_non_null(file);
    for (int row = 0; row < 140; row++) {
        (void)fputs(row == 2 ? "[1e30" : "[1", file);
        for (unsigned column = 1; column < HOPVEC_MAX_DIM; column++)
            (void)fputs(",1", file);
        (void)fputs("]\n", file);
    }
    assert_int_equal(fclose(file), 0);
    assert_fails("build wide.jsonl index", 1, "wide.jsonl: line 3: ");
}

static void ids_that_repeat_across_batches_are_counted(void **state)
{
    (void)state;
    if (must_be_quick())
        skip();
    write_long_file("7,100,200\n");
    outcome result = run_cli("build long.csv index --json");
    assert_contains(result.out, "{\"added\":150,\"replaced\":4051,\"count\":150,\"dim\":2,");
    assert_contains(result.err, "ids repeat in 4051 of the rows");
    assert_contains(output_of("export index -"), "\n7,100,200\n");
}

static int run_with_small_files(int argc, char **argv)
{
    struct rlimit limit = {.rlim_cur = 100000, .rlim_max = 100000};
    return setrlimit(RLIMIT_FSIZE, &limit) == 0 ? cli_main(argc, argv) : 99;
}

static void a_full_disk_is_an_error_and_changes_nothing(void **state)
{
    (void)state;
    if (must_be_quick())
        skip();
    build_points();
    write_long_file("");
    static const char *const lines[] = {"hopvec add index long.csv --cache 1M",
                                        "hopvec build long.csv second --cache 1M"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        outcome result = finish_program(start_program(run_with_small_files, lines[i], -1));
        assert_int_equal(result.status, 1);
        assert_contains(result.err, "File too large");
    }
    assert_int_equal(count_files(), 3);
    assert_points_are_intact();
}

static int pipe_writer;

/* A forked child that kept the pipe's other end open would never see the end of its input. */
static int run_without_pipe_writer(int argc, char **argv)
{
    close(pipe_writer);
    return cli_main(argc, argv);
}

/* Returns once the build has read from the pipe. The header promises two rows and the pipe has
 * one, so the build cannot end before the caller writes the second. */
static pid_t start_waiting_build(int ends[2])
{
    assert_int_equal(pipe(ends), 0);
    static const char start[] = "\2\0\0\0\1\0\0\0\0\0\x80\x3f";
    assert_int_equal(write(ends[1], start, sizeof start - 1), sizeof start - 1);
    pipe_writer = ends[1];
    pid_t child =
        start_program(run_without_pipe_writer, "hopvec build - index --format fbin", ends[0]);
    struct pollfd unread = {.fd = ends[0], .events = POLLIN};
    for (int waited = 0; poll(&unread, 1, 0) != 0 && waited < 6000; waited++)
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    return child;
}

static void an_interrupted_build_cleans_up(void **state)
{
    (void)state;
    int ends[2];
    pid_t child = start_waiting_build(ends);
    assert_int_equal(kill(child, SIGINT), 0);
    /* In case the signal came before the read began. */
    assert_int_equal(write(ends[1], "\0\0\0\0more", 8), 8);
    outcome result = finish_program(child);
    close(ends[0]);
    close(ends[1]);
    assert_int_equal(result.status, 128 + SIGINT);
    assert_contains(result.err, "interrupted");
    assert_int_equal(count_files(), 0);
}

static void a_build_keeps_a_file_that_appears_meanwhile(void **state)
{
    (void)state;
    int ends[2];
    pid_t child = start_waiting_build(ends);
    write_text("index", "somebody else's");
    assert_int_equal(write(ends[1], "\0\0\0\0", 4), 4);
    close(ends[1]);
    outcome result = finish_program(child);
    close(ends[0]);
    assert_int_equal(result.status, 1);
    assert_contains(result.err, "index: exists, and build never overwrites");
    char *contents = read_bytes("index", NULL);
    assert_string_equal(contents, "somebody else's");
    free(contents);
    assert_int_equal(count_files(), 1);
}

static int syncs_until_failure;

static int sync_or_fail(int descriptor)
{
    (void)descriptor;
    errno = EIO;
    return --syncs_until_failure == 0 ? -1 : 0;
}

static int run_with_failing_sync(int argc, char **argv)
{
    static const hv_io io = {pread, pwrite, sync_or_fail, ftruncate, sync_or_fail};
    hv_io_replace(&io);
    int status = cli_main(argc, argv);
    bool has_failed = syncs_until_failure <= 0;
    return has_failed && status == 0 ? 99 : status;
}

static void a_build_leaves_nothing_whichever_sync_fails(void **state)
{
    (void)state;
    write_text("one.jsonl", "[1,2]\n");
    for (syncs_until_failure = 1;; syncs_until_failure++) {
        outcome result = finish_program(
            start_program(run_with_failing_sync, "hopvec build one.jsonl index", -1));
        if (result.status == 0)
            break;
        assert_int_equal(result.status, 1);
        assert_contains(result.err, "index: ");
        assert_contains(result.err, strerror(EIO));
        assert_int_equal(count_files(), 1);
    }
    assert_true(syncs_until_failure > 1);
    assert_int_equal(count_files(), 2);
}

static void a_second_writer_is_refused_but_readers_are_not(void **state)
{
    (void)state;
    build_points();
    hopvec_index *index;
    assert_int_equal(hopvec_open("index", NULL, &index), HOPVEC_OK);
    assert_fails("remove index 10", 1, "writ");
    assert_points_are_intact();
    hopvec_close(index);
}

static void check_finds_damage(void **state)
{
    (void)state;
    build_points();
    size_t size;
    char *contents = read_bytes("index", &size);
    size_t changes = 0;
    for (size_t i = 0; i + 8 <= size; i++) {
        /* Wherever the largest id is stored. */
        if (memcmp(contents + i, "\xff\xff\xff\xff\xff\xff\xff\xff", 8) == 0) {
            contents[i] = 1;
            changes++;
        }
    }
    assert_true(changes > 0);
    write_bytes("index", contents, size);
    free(contents);
    assert_fails("check index --json", 1, "index");
}

/* Flips a bit in the record of the point whose two floats have these upper halves. */
static void damage_points(const char *upper_halves)
{
    size_t size;
    char *contents = read_bytes("index", &size);
    size_t at = 0;
    while (memcmp(contents + at, upper_halves, 4) != 0)
        assert_true((at += 64) + 4 <= size);
    contents[at + 8] ^= 1;
    write_bytes("index", contents, size);
    free(contents);
}

static void check_lists_all_damage_and_salvage_keeps_the_rest(void **state)
{
    (void)state;
    build_points();
    damage_points("\x40\x40\x80\x40"); /* 3, 4 */
    damage_points("\xa0\x40\x40\x41"); /* 5, 12 */
    assert_fails("check index", 1, "id 30.");
    assert_fails("check index", 1, "id 18446744073709551615.");
    assert_fails("check index", 1, "2 faults");
    assert_fails("export index out.csv", 1, "id 30. Remove or replace that; or 'hopvec salvage'");
    assert_fails("salvage index index", 1, "exists");

    const char *report = output_of("salvage index new --json");
    assert_json(report);
    assert_contains(report, "{\"id\":30,\"message\":");
    assert_contains(report, "{\"id\":18446744073709551615,\"message\":");
    assert_contains(report, "\"saved\":2,\"lost\":2,\"unknown\":0");
    assert_string_equal(output_of("export new -"), "id,v0,v1\n10,1,0\n20,0,2\n");
    assert_contains(output_of("salvage index newer"), "id 30 is lost");

    output_of("add index points.csv");
    assert_points_are_intact();
}

static void check_goes_on_where_opening_stops(void **state)
{
    (void)state;
    size_t size;
    build_points();
    damage_points("\x40\x40\x80\x40");
    free(read_bytes("index", &size));
    assert_int_equal(truncate("index", (off_t)size - 1), 0);
    assert_fails("info index", 1, "hopvec salvage");
    assert_fails("check index", 1, "truncated");
    assert_fails("check index", 1, "id 30 is lost");
    assert_contains(output_of("salvage index new --json"), "\"saved\":3,\"lost\":1,");
}

static void an_export_is_no_wider_than_the_index(void **state)
{
    (void)state;
    struct stat status;
    build_points();
    assert_int_equal(chmod("index", 0600), 0);
    output_of("export index out.npy --ids ids.txt");
    assert_true(stat("out.npy", &status) == 0 && (status.st_mode & 077) == 0);
    assert_true(stat("ids.txt", &status) == 0 && (status.st_mode & 077) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        in_scratch_folder(wrong_usage_is_explained),
        in_scratch_folder(a_failed_build_leaves_no_file),
        in_scratch_folder(a_failed_change_leaves_the_index_as_it_was),
        in_scratch_folder(a_late_fault_undoes_the_earlier_batches),
        in_scratch_folder(a_build_names_the_line_of_a_fault_in_any_batch),
        in_scratch_folder(a_build_names_the_line_of_a_fault_among_wide_rows),
        in_scratch_folder(ids_that_repeat_across_batches_are_counted),
        in_scratch_folder(a_full_disk_is_an_error_and_changes_nothing),
        in_scratch_folder(an_interrupted_build_cleans_up),
        in_scratch_folder(a_build_keeps_a_file_that_appears_meanwhile),
        in_scratch_folder(a_build_leaves_nothing_whichever_sync_fails),
        in_scratch_folder(a_second_writer_is_refused_but_readers_are_not),
        in_scratch_folder(check_finds_damage),
        in_scratch_folder(check_lists_all_damage_and_salvage_keeps_the_rest),
        in_scratch_folder(check_goes_on_where_opening_stops),
        in_scratch_folder(an_export_is_no_wider_than_the_index),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
