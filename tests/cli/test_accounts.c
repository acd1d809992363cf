/* Each command accounts for every line of the text that it reads, and for its guesses. */
#include <string.h>

#include "run_cli.h"

#define UNTIDY                                                                                     \
    "Our points\n\ntext,e\n-----\n\"two\nlines\",\"[1,0]\"\n# Install,\"[0,2]\"\n"                 \
    "# a remark\n\ntext,e\nlast,\"[3,4]\"\n(3 rows)\n"
#define UNTIDY_IDS "id\n# chosen\n10\n\n20\n30\n"
#define IDS_SKIPPED                                                                                \
    "\"ids_skipped\":3,\"ids_skipped_as\":[{\"reason\":\"header\",\"lines\":1,\"first_line\":1},"  \
    "{\"reason\":\"blank\",\"lines\":1,\"first_line\":4},"                                         \
    "{\"reason\":\"comment\",\"lines\":1,\"first_line\":2}]}\n"

static void summaries_count_skipped_lines(void **state)
{
    (void)state;
    write_text("v.csv", UNTIDY);
    write_text("ids", UNTIDY_IDS);
    outcome built = run_cli("build v.csv index");
    assert_contains(built.out, "skipped                     8\n"
                               "  reason     lines   first\n"
                               "  header         2       3\n"
                               "  title          1       1\n"
                               "  blank          2       2\n"
                               "  comment        1       8\n"
                               "  frame          2       4\n");
    assert_contains(built.err, "are vectors, not comments; the first is line 7");
    const char *added = output_of("add index v.csv --ids ids --json");
    assert_json(added);
    assert_contains(added, "\"added\":3,\"replaced\":0,\"count\":6,\"dim\":2,\"skipped\":8,");
    assert_contains(added, "{\"reason\":\"frame\",\"lines\":2,\"first_line\":4}]," IDS_SKIPPED);
    assert_contains(output_of("remove index --ids ids --json"), "\"count\":3," IDS_SKIPPED);
}

static void search_and_tune_remark_on_skipped_lines(void **state)
{
    (void)state;
    build_points();
    write_text("v.csv", UNTIDY);
    write_text("ids", UNTIDY_IDS);
    static const char *const lines[] = {"tune index v.csv", "search index v.csv --allow ids"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        outcome result = run_cli(lines[i]);
        assert_int_equal(result.status, 0);
        assert_contains(result.err, "v.csv: skipped 2 header lines, from line 3\n");
        assert_contains(result.err, "v.csv: skipped 1 comment line, at line 8\n");
        assert_contains(result.err, "are vectors, not comments; the first is line 7");
        assert_int_equal(strstr(result.err, "ids: skipped 1 blank line, at line 4") != NULL, i);
    }
    assert_string_equal(run_cli("search index v.csv --allow ids --quiet").err, "");
}

static void blank_lines_count_with_any_line_end(void **state)
{
    (void)state;
    static const char *const texts[] = {"0.5\n\n\n1.5\n", "0.5\r\n\r\n\r\n1.5", "0.5\r\r\r1.5\r",
                                        "0.5\r\r\n\r\r\n\r\r\n1.5\r\r\n"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        write_text("v.csv", texts[i]);
        assert_contains(output_of("build v.csv index --json"),
                        "\"count\":2,\"dim\":1,\"skipped\":2,");
        assert_int_equal(remove("index"), 0);
    }
}

/* The last row repeats the first one's id, far beyond the rows that the layout is guessed from. */
static void write_chunks(const char *header)
{
    FILE *file = fopen("v.csv", "w");
    assert_non_null(file);
    (void)fputs(header, file);
    for (int row = 0; row <= 200; row++)
        (void)fprintf(file, "%d,%d.5,0.5\n", row % 200 * 7 % 200, row);
    assert_int_equal(fclose(file), 0);
}

static void a_guessed_id_must_not_repeat(void **state)
{
    (void)state;
    static const char *const headers[] = {"doc_id,x,y\n", ",0,1\n", "\n"};
    static const char *const lines[] = {"build v.csv new", "add index v.csv", "search index v.csv",
                                        "tune index v.csv"};
    build_points();
    for (size_t i = 0; i < COUNT_OF(headers) * COUNT_OF(lines); i++) {
        write_chunks(headers[i / COUNT_OF(lines)]);
        outcome result = run_cli(lines[i % COUNT_OF(lines)]);
        assert_int_equal(result.status, 1);
        assert_contains(result.err, "v.csv: line 202: 0 is on line 2 too");
        assert_contains(result.err, "--id-column");
    }
    assert_int_equal(json_number(output_of("info index --json"), "count"), 4);
    write_chunks(headers[0]);
    assert_contains(output_of("build v.csv all --id-column none --json"), "\"added\":201,");
    assert_contains(output_of("build v.csv last --id-column doc_id --json"), "\"replaced\":1,");
}

static void options_for_delimited_text_are_honoured_or_refused(void **state)
{
    (void)state;
    write_text("v.tsv", "\"a\t[1,2]\nb\"\t[3,4]\n");
    assert_contains(output_of("build v.tsv index.vec --quotes no --delimiter tab --json"),
                    "\"added\":2,");
    write_text("more", "0.5,1.5\n");
    assert_contains(output_of("add index.vec more --format csv --json"), "\"count\":3,");
    write_text("v.jsonl", "[1,2]\n");
    assert_contains(run_cli("add index.vec v.jsonl --quotes no").err, "are for CSV and TSV");
    assert_contains(run_cli("search index.vec [1,2] --delimiter tab").err, "are for CSV and TSV");
    assert_contains(run_cli("tune index.vec --quotes no").err, "none is given");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        in_scratch_folder(summaries_count_skipped_lines),
        in_scratch_folder(search_and_tune_remark_on_skipped_lines),
        in_scratch_folder(blank_lines_count_with_any_line_end),
        in_scratch_folder(a_guessed_id_must_not_repeat),
        in_scratch_folder(options_for_delimited_text_are_honoured_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
