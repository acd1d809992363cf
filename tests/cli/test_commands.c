/* Each command does what its help says. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "datasets/dataset.h"
#include "formats/writer.h"
#include "run_cli.h"

static void write_reference(const char *path, size_t count)
{
    data_error error;
    float values[24];
    vector_row row = {.values = values};
    vector_reader *reader = ref768_open(PART_BASE, count, COUNT_OF(values), &error);
    data_writer *writer = writer_open_vectors(path, FORMAT_UNKNOWN, count, reader->dim, &error);
    while (reader_next(reader, &row, &error) == READ_ROW)
        assert_true(writer_put_vector(writer, row.id, values, &error));
    assert_true(writer_finish(writer, &error));
    reader_close(reader);
}

static void assert_same_files(const char *left_path, const char *right_path)
{
    size_t left_size, right_size;
    char *left = read_bytes(left_path, &left_size), *right = read_bytes(right_path, &right_size);
    assert_int_equal(left_size, right_size);
    assert_memory_equal(left, right, left_size);
    free(left);
    free(right);
}

static void search_prints_the_nearest_first(void **state)
{
    (void)state;
    build_points();
    assert_string_equal(output_of("search index [0,0] -k 2"),
                        "query\trank\tid\tdistance\n0\t1\t10\t1\n0\t2\t20\t2\n");
    assert_string_equal(
        output_of("search --json index [0,0]"),
        "{\"query\":0,\"ids\":[10,20,30,18446744073709551615],\"distances\":[1,2,5,13]}\n");
    write_text("q.jsonl", "{\"id\":7,\"v\":[3,4]}\n{\"id\":8,\"v\":[1,0]}\n");
    assert_string_equal(output_of("search index q.jsonl -k1 --json --exact --threads=2"),
                        "{\"query\":7,\"ids\":[30],\"distances\":[0]}\n"
                        "{\"query\":8,\"ids\":[10],\"distances\":[0]}\n");
    assert_contains(output_of("search index [0,0] --radius 2.5 --json"), "\"ids\":[10,20],");
    write_text("allowed.txt", "30\n20\n99\n");
    assert_contains(output_of("search index [0,0] --allow allowed.txt --json"), "\"ids\":[20,30],");
    write_text("allowed.txt", "");
    assert_contains(output_of("search index [0,0] --allow allowed.txt --json"), "\"ids\":[],");
}

static void build_stores_its_options(void **state)
{
    (void)state;
    write_text("points.csv", POINTS);
    assert_string_equal(output_of("build points.csv index --json --metric ip --vector-type f16 "
                                  "--no-sketches --ef-construction 99 --seed 5 --cache 1.5M "
                                  "--pages off --kernel scalar --user-data a\"\\\t\xc3\xa9\xff"),
                        "{\"added\":4,\"replaced\":0,\"count\":4,\"dim\":2,\"skipped\":1,"
                        "\"skipped_as\":[{\"reason\":\"header\",\"lines\":1,\"first_line\":1}]}\n");
    const char *info = output_of("info index --json");
    assert_json(info);
    assert_contains(info, "\"metric\":\"ip\",\"vector_type\":\"f16\",\"sketches\":false,"
                          "\"sketch_bits\":0,\"ef_construction\":99,\"seed\":5,");
    assert_contains(info, "\"user_data\":\"a\\\"\\\\\\u0009\xc3\xa9\\ufffd\"");
    assert_contains(output_of("info index"), "vector type                 f16\n");
    assert_contains(output_of("search index [1,1] -k 1"), "\t18446744073709551615\t-17\n");
    assert_int_equal(count_files(), 2);

    assert_contains(run_cli("build points.csv short --sketch-bits 100").err, "multiple of 32");
    assert_contains(run_cli("build points.csv short --sketch-bits 96 --no-sketches").err,
                    "sketches are off");
    assert_int_equal(count_files(), 2);
    output_of("build points.csv short --sketch-bits 96");
    assert_contains(output_of("info short --json"), "\"sketches\":true,\"sketch_bits\":96,");
}

static double number_in(const char *json, const char *key)
{
    assert_contains(json, key);
    return strtod(strchr(strstr(json, key), ':') + 1, NULL);
}

static void tune_finds_an_ef_and_measures_one(void **state)
{
    (void)state;
    char line[128];
    write_reference("base.fbin", 400);
    output_of("build base.fbin index --sketch-bits 64 --threads 1");
    const char *tuned = output_of("tune index --recall 0.99 -k 5 --samples 50 --seed 3 --json");
    assert_json(tuned);
    assert_contains(tuned, "\"k\":5,\"queries\":50}");
    double recall = number_in(tuned, "\"recall\"");
    int ef = (int)number_in(tuned, "\"ef\"");
    assert_true(recall >= 0.99 && ef > 3);
    for (int less = 0; less < 2; less++) {
        (void)snprintf(line, sizeof line, "tune index --ef %d -k5 --samples 50 --seed 3 --json",
                       ef - less);
        double measured = number_in(output_of(line), "\"recall\"");
        assert_true(less ? measured < 0.99 : measured == recall);
    }
    write_reference("queries.npy", 7);
    assert_contains(output_of("tune index queries.npy --json"), "\"k\":10,\"queries\":7}");
    assert_contains(run_cli("tune index --samples 9").err, "of another kind");
    outcome short_of_it = run_cli("tune index --recall 1 --max-ef 5");
    assert_int_equal(short_of_it.status, 1);
    assert_contains(short_of_it.err, "does not reach a recall of 1: ef 5");
}

static void tune_refuses_what_it_cannot_honour(void **state)
{
    (void)state;
    static const struct {
        const char *line, *words;
        int status;
    } cases[] = {
        {"tune index --recall 95", "at most 1, not 95", 2},
        {"tune index --recall 0", "above 0", 2},
        {"tune index --ef 9 --recall 0.9", "takes no --recall", 2},
        {"tune index --ef 9 --max-ef 9", "or --max-ef", 2},
        {"tune index points.csv --samples 2", "not both", 2},
        {"tune index --format csv", "none is given", 2},
        {"tune index --metric ip", "has the metric l2", 1},
        {"tune index huge.jsonl", "huge.jsonl: row 1", 1},
    };
    build_points();
    write_text("huge.jsonl", "[1,2]\n[1e30,0]\n");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        outcome result = run_cli(cases[i].line);
        assert_contains(result.err, cases[i].words);
        assert_int_equal(result.status, cases[i].status);
    }
}

static void add_replaces_and_remove_counts(void **state)
{
    (void)state;
    build_points();
    write_text("more.csv", "20,7,7\n40,8,8\n");
    assert_contains(output_of("add index more.csv --json"),
                    "\"added\":1,\"replaced\":1,\"count\":5");
    write_text("gone.txt", "18446744073709551615\n77\n");
    assert_string_equal(
        output_of("remove index 10 --ids gone.txt --json"),
        "{\"removed\":2,\"absent\":1,\"count\":3,\"ids_skipped\":0,\"ids_skipped_as\":[]}\n");
    write_text("bare.jsonl", "[9,9]\n");
    assert_contains(run_cli("add bare.jsonl index").err, "the rows got the ids 41 to 41");
    output_of("add index bare.jsonl --first-id 5");
    assert_string_equal(output_of("export index -"),
                        "id,v0,v1\n5,9,9\n20,7,7\n30,3,4\n40,8,8\n41,9,9\n");
    output_of("remove index 5 20 30 40 41");
    assert_string_equal(output_of("search index [0,0] --json"),
                        "{\"query\":0,\"ids\":[],\"distances\":[]}\n");
    assert_string_equal(output_of("export index - --json"), "");
}

static void every_format_exports_and_builds_the_same_vectors(void **state)
{
    (void)state;
    static const char *const formats[] = {"fvecs", "npy", "csv", "tsv", "jsonl"};
    write_reference("base.fbin", 30);
    output_of("build base.fbin index --metric cosine");
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        char line[128];
        (void)snprintf(line, sizeof line, "export index copy.%s", formats[i]);
        output_of(line);
        (void)snprintf(line, sizeof line, "build copy.%s second", formats[i]);
        output_of(line);
        output_of("export second again.fbin --force");
        assert_same_files("again.fbin", "base.fbin");
        assert_int_equal(remove("second"), 0);
    }
}

static void ids_travel_beside_a_binary_file(void **state)
{
    (void)state;
    build_points();
    assert_contains(run_cli("export index v.npy").err, "--ids FILE writes them too");
    output_of("export index v.npy --ids ids.npy --force");
    output_of("build v.npy second --ids ids.npy");
    assert_string_equal(output_of("export second - --format tsv"),
                        "id\tv0\tv1\n10\t1\t0\n20\t0\t2\n30\t3\t4\n18446744073709551615\t5\t12\n");
}

static void untidy_text_gives_the_same_index(void **state)
{
    (void)state;
    build_points();
    write_text("untidy.csv", "\xef\xbb\xbf"
                             "Our points\r\n\r\n\"ID\";x;y\r\n10;1,0;0\r\n;;\r\n"
                             "20;0;\"2,0\"\r\n30;3;4\r\n18446744073709551615;5;1,2e1\r\n");
    output_of("build untidy.csv second");
    output_of("export index first.csv");
    output_of("export second second.csv");
    assert_same_files("first.csv", "second.csv");
}

static void repeated_ids_keep_the_last_row_and_say_so(void **state)
{
    (void)state;
    write_text("v.csv", "id,x\n1,0.5\n1,2.5\n");
    assert_contains(run_cli("build v.csv index").err, "ids repeat in 1 of the rows");
    assert_string_equal(output_of("export index -"), "id,v0\n1,2.5\n");
}

static void input_streams_through_a_small_cache(void **state)
{
    (void)state;
    if (must_be_quick())
        skip();
    write_reference("base.fvecs", 3000);
    int input = open("base.fvecs", O_RDONLY);
    outcome built =
        finish_program(start_cli("build - index --format fvecs --cache 1M --threads 2", input));
    close(input);
    assert_int_equal(built.status, 0);
    assert_string_equal(built.err, "");
    assert_string_equal(output_of("check index --json --cache 1M"),
                        "{\"ok\":true,\"count\":3000}\n");
    write_reference("q.npy", 40);
    char *small = strdup(output_of("search index q.npy --cache 1M --ef 100"));
    assert_string_equal(output_of("search index q.npy --ef 100"), small);
    assert_contains(small, "\n39\t1\t39\t0\n");
    free(small);
}

static void compact_shrinks_and_save_copies(void **state)
{
    (void)state;
    if (must_be_quick())
        skip();
    write_reference("base.fbin", 600);
    output_of("build base.fbin index");
    FILE *ids = fopen("ids", "w");
    for (int id = 100; id < 600; id++)
        (void)fprintf(ids, "%d\n", id);
    assert_int_equal(fclose(ids), 0);
    output_of("remove index --ids ids");
    const char *sizes = output_of("compact index --json");
    assert_true(json_number(sizes, "file_bytes") < json_number(sizes, "file_bytes_before") / 2);
    output_of("save index copy");
    assert_int_equal(json_number(output_of("check copy --json"), "count"), 100);
    assert_int_equal(run_cli("save index copy").status, 1);
}

static void help_lists_each_commands_own_options(void **state)
{
    (void)state;
    assert_contains(output_of("--help"), "  build   VECTORS INDEX");
    assert_contains(output_of("--version"), "hopvec 1.");
    assert_contains(output_of("help build"), "--vector-type f32|f16|i8");
    const char *help = output_of("search index -h");
    assert_contains(help, "Usage: hopvec search INDEX QUERIES");
    assert_contains(help, "--ef N");
    assert_null(strstr(help, "--vector-type"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        in_scratch_folder(search_prints_the_nearest_first),
        in_scratch_folder(build_stores_its_options),
        in_scratch_folder(tune_finds_an_ef_and_measures_one),
        in_scratch_folder(tune_refuses_what_it_cannot_honour),
        in_scratch_folder(add_replaces_and_remove_counts),
        in_scratch_folder(every_format_exports_and_builds_the_same_vectors),
        in_scratch_folder(ids_travel_beside_a_binary_file),
        in_scratch_folder(untidy_text_gives_the_same_index),
        in_scratch_folder(repeated_ids_keep_the_last_row_and_say_so),
        in_scratch_folder(input_streams_through_a_small_cache),
        in_scratch_folder(compact_shrinks_and_save_copies),
        in_scratch_folder(help_lists_each_commands_own_options),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
