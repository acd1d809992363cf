/* JSON Lines: paths into nested values, guesses that later rows contradict, and the count of lines.
 * The JSON here is written with ' for ". */
#include <string.h>

#include "datasets/splitmix.h"
#include "formats/file_reader.h"
#include "tests/formats/fixture.h"

#define BATCH_PATH "response.body.data.0.embedding"
#define BATCH_LINE "{'id':'r','custom_id':'7','response':{'body':{'data':[{'embedding':[1,2]}]}}}\n"

typedef struct json_case {
    const char *text, *id_column, *columns;
    const char *expected; /* All the rows; or a message, from "line" on. */
} json_case;

static void write_json(const char *text)
{
    char json[4096];
    assert_true(snprintf(json, sizeof json, "%s", text) < (int)sizeof json);
    for (char *at = json; (at = strchr(at, '\''));)
        *at = '"';
    write_text("v.jsonl", json);
}

static void check_cases(const json_case *cases, size_t count)
{
    for (const json_case *at = cases; at < cases + count; at++) {
        write_json(at->text);
        reader_options options = {.id_column = at->id_column, .columns = at->columns};
        const char *got = describe_file("v.jsonl", &options);
        if (strncmp(at->expected, "line", 4) == 0)
            assert_contains(got, at->expected);
        else
            assert_string_equal(got, at->expected);
    }
}

static void a_path_reaches_its_value_and_no_other(void **state)
{
    (void)state;
    static const json_case cases[] = {
        {BATCH_LINE, "custom_id", BATCH_PATH, "7:1,2"},
        {"{'a':{'n':5,'v':[1]},'v':[2]}", "a.n", "a.v", "5:1"},
        {"{'id':3,'a':{'id':5,'v':'[1]'}}", NULL, "a.v", "3:1"},
        {"{'a':{'id':5,'vector':[1]},'v':[2]}", "a.id", NULL, "5:2"},
        {"{'a':{'id':5,'v':[1]}}", NULL, "a.v", "1"},
        {"{'d':[[0],'],',{'x':1},3,4,5,6,7,8,9,[10],[11]]}", "d.3", "d.10", "3:10"},
        {"{'d':{'0':[1]}}", NULL, "d.0", "1"},
        {"{'ab':{'v':[1]},'a':{'vv':[2],'v':[3]}}", NULL, "a.v", "3"},
        {"[7,[1,2]]\n[8,[3,4]]", "0", "1", "7:1,2|8:3,4"},
        {"[\n{ 'a' : [\n{ 'v' : [ 1 ] } ] }\n]", NULL, "a.0.v", "1"},
        /* Keys with dots in them. */
        {"{'a':{'v':[1],'n':1},'a.v':[2],'a.n':2}", "a.n", "a.v", "2:2"},
        {"{'a.v':[2],'a':{'v':[1]}}", NULL, NULL, "2"},
        {"{'a.b':{'c.d':[1]},'a':0}", NULL, "a.b.c.d", "1"},
        {"{'a.v':[1]}\n{'a':{'v':[2]}}", NULL, "a.v", "line 2: lacks the key \"a.v\""},
        {"{'a.b':{'c':[1]},'a':{'b.c':[2]}}", NULL, "a.b.c", "line 1: has the key \"a.b.c\" twice"},
        {"[1,2,3]", NULL, "2-3", "line 1: lacks the key \"2-3\""},
    };
    check_cases(cases, COUNT_OF(cases));
    char path[300] = {0};
    memset(path, 'a', sizeof path - 1);
    assert_contains(describe_file("v.jsonl", &(reader_options){.columns = path}),
                    "at most 255 bytes");
}

static void a_failed_request_is_an_error_naming_its_line(void **state)
{
    (void)state;
    static const char *const responses[] = {"null",
                                            "'text'",
                                            "{}",
                                            "{'body':{'error':{'code':429}}}",
                                            "{'body':{'data':[]}}",
                                            "{'body':{'data':[null]}}",
                                            "{'body':{'data':[{'embedding':null}]}}",
                                            "{'body':{'data':[{'embedding':[]}]}}",
                                            "{'body':{'data':[{'embedding':'AACAPw=='}]}}",
                                            "{'body':{'data':[{'embedding':[1,2]}"};
    for (size_t i = 0; i < COUNT_OF(responses); i++) {
        char text[512];
        (void)snprintf(text, sizeof text, BATCH_LINE "{'custom_id':'8','response':%s}\n" BATCH_LINE,
                       responses[i]);
        check_cases(&(json_case){text, "custom_id", BATCH_PATH, "line 2: "}, 1);
    }
}

static void the_message_says_how_to_reach_the_vector(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {BATCH_LINE, NULL, "--columns " BATCH_PATH " reaches"},
        {BATCH_LINE, "response.embedding", "--columns " BATCH_PATH " reaches"},
        {"{'custom_id':1,'m':{'span':[100,200],'e':[[1,2,3]],'t':['a','b','c','d']}}", NULL,
         "--columns m.e.0 reaches"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_json(cases[i][0]);
        reader_options options = {.id_column = "custom_id", .columns = cases[i][1]};
        assert_contains(describe_file("v.jsonl", &options), cases[i][2]);
    }
}

/* Returns the message of reading all rows as `hopvec build` does, or "". */
static const char *failure_of(const reader_options *options, uint64_t *rows, skipped_lines *skipped)
{
    static data_error error;
    vector_reader *reader = reader_open("v.jsonl", options, &error);
    assert_non_null(reader);
    reader->checks_ids = true;
    vector_row row = {.values = (float[2]){0}};
    read_result result;
    while ((result = reader_next(reader, &row, &error)) == READ_ROW)
        continue;
    *rows = reader->rows_read;
    *skipped = reader->skipped;
    reader_close(reader);
    return result == READ_END ? "" : error.message;
}

static void a_contradicted_guess_names_the_line_and_the_option_that_settles_it(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        reader_options remedy;
    } cases[] = {
        {"{'doc_id':1,'v':[1]}\n{'doc_id':1,'v':[2]}", {.id_column = "doc_id"}},
        {"{'doc_id':1,'v':[1]}\n{'v':[2]}", {.id_column = "none"}},
        {"{'doc_id':1,'v':[1]}\n{'doc_id':null,'v':[2]}", {.id_column = "none"}},
        {"{'doc_id':1,'v':[1]}\n{'doc_id':2,'id':5,'v':[2]}", {.id_column = "doc_id"}},
        {"{'v':[1]}\n{'id':5,'v':[2]}", {.id_column = "none"}},
        {"{'span':[1],'embedding':null}\n{'span':[2],'embedding':[3]}", {.columns = "span"}},
        {"{'tags':[1],'m':{'e':[1]}}\n{'m':{'e':[2]}}", {.columns = "m.e"}},
        {"{'tags':[1],'m':{'e':[1]}}\n{'tags':[1,2],'m':{'e':[2]}}", {.columns = "m.e"}},
        {"{'tags':[1],'m':{'e':[1]}}\n{'tags':['a'],'m':{'e':[2]}}", {.columns = "m.e"}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t rows;
        skipped_lines skipped;
        write_json(cases[i].text);
        const char *message = failure_of(NULL, &rows, &skipped);
        assert_contains(message, "line 2");
        assert_contains(message, cases[i].remedy.columns ? "--columns" : "--id-column");
        assert_string_equal(failure_of(&cases[i].remedy, &rows, &skipped), "");
        assert_int_equal(rows, 2);
    }
}

typedef struct document {
    FILE *text;
    uint64_t random;
    uint64_t blanks, frames;
} document;

static bool toss(document *self)
{
    return splitmix_next(&self->random) % 2;
}

static void end_line(document *self)
{
    (void)fputs(toss(self) ? "\n" : "\r\n", self->text);
    for (; toss(self); self->blanks++)
        (void)fputs(toss(self) ? "\n" : " \t\n", self->text);
}

/* Writes a bracket or a comma, perhaps on a line of its own. */
static void put_mark(document *self, char mark)
{
    bool stands_alone = toss(self);
    if (stands_alone && mark != '[')
        end_line(self);
    (void)fputc(mark, self->text);
    if (stands_alone && mark != ']')
        end_line(self);
    self->frames += stands_alone;
}

static void every_line_is_part_of_a_row_or_counted(void **state)
{
    (void)state;
    static const char *const rows[] = {"{'v':[1,2],'t':'\\n]'}", "{\n\n 'v': [\n1,\n2\n]\n}",
                                       "[1,2]"};
    for (uint64_t seed = 0; seed < 200; seed++) {
        char text[4096] = {0};
        document self = {.text = fmemopen(text, sizeof text - 1, "w"), .random = seed};
        bool is_wrapped = toss(&self);
        uint64_t count = 1 + seed % 5, got;
        for (; toss(&self); self.blanks++)
            (void)fputc('\n', self.text);
        for (uint64_t i = 0; i < count; i++) {
            if (is_wrapped)
                put_mark(&self, i ? ',' : '[');
            else if (i)
                end_line(&self);
            (void)fputs(rows[splitmix_next(&self.random) % (i ? 3 : 2)], self.text);
        }
        if (is_wrapped)
            put_mark(&self, ']');
        if (toss(&self))
            end_line(&self);
        assert_int_equal(fclose(self.text), 0);
        write_json(text);
        skipped_lines skipped;
        assert_string_equal(failure_of(NULL, &got, &skipped), "");
        assert_int_equal(got, count);
        assert_int_equal(skipped.count[SKIP_BLANK], self.blanks);
        assert_int_equal(skipped.count[SKIP_FRAME], self.frames);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        in_scratch_folder(a_path_reaches_its_value_and_no_other),
        in_scratch_folder(a_failed_request_is_an_error_naming_its_line),
        in_scratch_folder(the_message_says_how_to_reach_the_vector),
        in_scratch_folder(a_contradicted_guess_names_the_line_and_the_option_that_settles_it),
        in_scratch_folder(every_line_is_part_of_a_row_or_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
