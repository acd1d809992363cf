/* Text as people save it gives the same vectors as clean text, or a message with line and cause. */
#include <stdlib.h>
#include <string.h>

#include "datasets/splitmix.h"
#include "formats/file_reader.h"
#include "formats/id_reader.h"
#include "formats/stream/text_source.h"
#include "tests/formats/fixture.h"

/* Long inputs are split over several literals. */
/* NOLINTBEGIN(bugprone-suspicious-missing-comma) */

#define WITH_IDS "7:0.5,-1.25|8:2,0.75|9:0.001,3.5"
#define WITHOUT_IDS "0.5,-1.25|2,0.75|0.001,3.5"

static void check_all_give(const char *path, const char *const *texts, size_t count,
                           const char *expected)
{
    text_case *cases = test_calloc(count, sizeof *cases);
    for (size_t i = 0; i < count; i++)
        cases[i] = (text_case){.text = texts[i], .expected = expected};
    check_texts(path, cases, count);
    test_free(cases);
}

static void tables_with_ids_read_alike(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "id,x,y\n7,0.5,-1.25\n8,2,0.75\n9,0.001,3.5\n",
        "7,0.5,-1.25\n8,2,0.75\n9,0.001,3.5",
        "\xef\xbb\xbfid,x,y\r\n7,0.5,-1.25\r\n8,2,0.75\r\n9,0.001,3.5\r\n\x1a",
        "id,x,y\r7,0.5,-1.25\r8,2,0.75\r9,0.001,3.5\r",
        "id,x,y\r\r\n7,0.5,-1.25\r\r\n8,2,0.75\r\r\n9,0.001,3.5\r\r\n",
        "id;x;y\n7;0,5;-1,25\n8;2;0,75\n9;1,0E-03;3,5\n",
        "7;0,5;-1,25\n8;2;0,75\n9;0,001;3,5\n",
        "sep=;\nID;x;y\n7;0.5;-1.25\n8;2;0.75\n9;0.001;3.5\n",
        "id\tx\ty\n7\t0,5\t-1,25\n8\t2\t0,75\n9\t0,001\t3,5\n",
        "\"id\",\"x\",\"y\"\n\"7\",\"0,5\",\"-1,25\"\n\"8\",\"2\",\"0,75\"\n\"9\",\"0,001\",\"3,"
        "5\"\n",
        "Embeddings, March 2024\n\nid,x,y\n\n7,0.5,-1.25\n,,\n8,2,0.75\n  \n9,0.001,3.5\n\n\n",
        "Report,,\nMade 2024-03-01,,\n,,\nid,x,y\n7,0.5,-1.25\n8,2,0.75\n9,0.001,3.5\n",
        "Exported,2024\nid,x,y\n7,0.5,-1.25\n8,2,0.75\n9,0.001,3.5\n",
        "2024\nid,x,y\n7,0.5,-1.25\n8,2,0.75\n9,0.001,3.5\n",
        "\"A title\"\n7,0.5,-1.25\n8,2,0.75\n9,0.001,3.5\n",
        " Id , x , y ,\n 7 , +0.5 , \xe2\x88\x92"
        "1.25 ,\n 8 , 2. ,\xc2\xa0.75,\n 9 , 1e-3 , 3.50 ,\n",
        ",id,x,y\n,7,0.5,-1.25\n,8,2,0.75\n,9,0.001,3.5\n",
        "x,y,doc_id\n0.5,-1.25,7\n2,0.75,8.0\n0.001,3.5,009\n",
        ",0,1\n7,0.5,-1.25\n8,2,0.75\n9,0.001,3.5\n",
        "id,text,0,1\n7,a,0.5,-1.25\n8,b,2,0.75\n9,c,0.001,3.5\n",
        "\t0\t1\n7\t0.5\t-1.25\n8\t2\t0.75\n9\t0.001\t3.5\n",
        "id,v,note\n7,[0.5,-1.25]\n8,[2,0.75]\n9,[0.001,3.5]\n",
        "0,1,id\n0.5,-1.25,7\n2,0.75,8\n0.001,3.5,9\n",
        "id,x,y\n7,0.5,-1.25\n#6,1.5,1.5\n8,2,0.75\n# 5,1.5,1.5\n9,0.001,3.5\n",
        "id,0,1\n7,0.5,-1.25\n8,2,0.75\n9,0.001,3.5\n",
        ",id,x,y\n0,7,0.5,-1.25\n1,8,2,0.75\n2,9,0.001,3.5\n",
        "Unnamed: 0,id,x,y\n0,7,0.5,-1.25\n1,8,2,0.75\n2,9,0.001,3.5\n",
        "id,x,y\n,cm,cm\n7,0.5,-1.25\n8,2,0.75\nid,x,y\n9,0.001,3.5\n",
        "# id x y\n7  0.5 -1.25\n8  2.0  0.75 \n# a remark\n9 0.001 3.5\n",
        "id,embedding\n7,\"[0.5,-1.25]\"\n8,\"[2,0.75]\"\n9,\"[0.001,3.5]\"\n",
        "7,[0.5,-1.25]\n8,[2, 0.75]\n9,[ 1e-3, 3.5 ]\n",
        "7\t[0.5,-1.25]\n8\t[2,0.75]\n9\t[0.001,3.5]\n",
        "7.0\t['0.5','-1.25']\n8.0\t[\"2\",\"0.75\"]\n9.0\t[0.001,3.5]\n",
        "```csv\nid,label,x,y\n7,ant,0.5,-1.25\n8,,2,0.75\n9,cat 3,0.001,3.5\n```\n",
        "7,[0.5\\,-1.25]\n8,[2\\,0.75]\n9,[0.001\\,3.5]\n",
        "id;v\n7;[0,5;-1,25]\n8;[2;0,75]\n9;[0,001;3,5]\n",
        "id,v\n7,\"{0.5,-1.25}\"\n8,\"[2.   0.75]\"\n9,\"[0.001\n 3.5]\"\n",
        "id,text,v,note\n7,\"a, \"\"b\"\"\nc\",\"[0.5,-1.25]\",\n8,[1] Smith,\"[2,0.75]\",x\n"
        "9,\"say \\\"hi\\\"\",\"[0.001,3.5]\",\n",
        "id\ttext\tv\n7\t\"Hi\" she said\t[0.5,-1.25]\n8\t5\" disk\t[2,0.75]\n9\t\t[0.001,3.5]\n",
        "id,tags,vector\n7,\"[1]\",\"[0.5,-1.25]\"\n8,[],\"[2,0.75]\"\n9,[2],\"[0.001,3.5]\"\n",
        " id | v\n----+---\n  7 | [0.5,-1.25]\n  8 | [2,0.75]\n  9 | [0.001,3.5]\n(3 rows)\n",
        "+----+---+\n| id | v |\n+----+---+\n| 7 | [0.5,-1.25] |\n| 8 | [2,0.75] |\n"
        "| 9 | [0.001,3.5] |\n+----+---+\n",
    };
    check_all_give("v.csv", texts, COUNT_OF(texts), WITH_IDS);
}

static void tables_without_ids_read_alike(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "0.5,-1.25\n2,0.75\n0.001,3.5\n",
        "x,y\n0.5,-1.25\n2,0.75\n0.001,3.5\n",
        "0,5;-1,25\n2;0,75\n0,001;3,5\n",
        "text,e\na,\"[np.float32(0.5), np.float32(-1.25)]\"\nb,\"[np.int64(2), "
        "np.float16(0.75)]\"\n"
        "c,\"[np.float64(1e-3), np.float64(3.5)]\"\n",
        "# label,0,1\nant,0.5,-1.25\nbee,2,0.75\ncat,0.001,3.5\n",
        "x,y\n0.5,-1.25\n# rows,3\n2,0.75\n#9.5,9.5\n0.001,3.5\n",
        "0,5 -1,25\n2 0,75\n0,001 3,5\n",
        "My 3 vectors\n5.0e-01 -1.25e+00\n2.0e+00 7.5e-01\n1.0e-03 3.5e+00\n",
        "[0.5,-1.25]\n[2,0.75]\n[0.001,3.5]\n",
        "embedding\n\"[0.5, -1.25]\"\n\"[2, 0.75]\"\n\"[0.001, 3.5]\"\n",
        "name,v\nant,\"[0.5,-1.25]\"\nbee,\"[2,0.75]\"\ncat,\"[0.001,3.5]\"\n",
    };
    check_all_give("v.csv", texts, COUNT_OF(texts), WITHOUT_IDS);
}

static void ambiguous_tables_ask_and_options_answer(void **state)
{
    (void)state;
    static const text_case cases[] = {
        {"1,2,3\n4,5,6\n", "!line 1: column 1 has whole numbers, which may or may not be", {0}},
        {"1,2,3\n4,5,6\n", "1:2,3|4:5,6", {.id_column = "1"}},
        {"1,2,3\n4,5,6\n", "1,2,3|4,5,6", {.id_column = "none"}},
        {"1,2,3\n4,5,6\n", "1:2,3|4:5,6", {.dim = 2}},
        {"1,2,3\n4,5,6\n", "1,2,3|4,5,6", {.dim = 3}},
        {"1,2,3\n4,5,6\n", "!has 3 dimensions, but 5 are expected", {.dim = 5}},
        {"0,9,3\n0,5,6\n7,1,1\n", "0,9,3|0,5,6|7,1,1", {0}},
        {"7.0,0.5\n8.0,0.25\n9.0,1.5\n", "!may or may not be ids", {0}},
        {"7e0,0.5\n8e0,0.25\n9e0,1.5\n", "!may or may not be ids", {0}},
        {"7.0,0.5\n8.0,0.25\n", "7:0.5|8:0.25", {.dim = 1}},
        {"1.0,0.0\n0.0,1.0\n", "1,0|0,1", {0}},
        {"7e0\t[1]\n1.200e+01\t[2]\n", "7:1|12:2", {0}},
        {"7e0\t[1]\n1.2e+03\t[2]\n", "!line 2: column 1: '1.2e+03' is an id with an exponent", {0}},
        {"x,y,z\n0.5,1,oops\n0.5,1,2\n", "!line 2: column 3: 'oops' is not a number", {0}},
        {"x,y,z\n0.5,1,5%\n0.5,1,6%\n", "!line 2: column 3: '5%' is not a number", {0}},
        {"1,0.5,0.25\n", "!--id-column 1 or --id-column none", {0}},
        {"1,0.5,0.5\n1,0.25,0.5\n0,0.5,0.1\n", "!may or may not be ids", {0}},
        {"doc,x,y\n1,0.5,0.5\n2,0.25,0.5\n", "!may or may not be ids", {0}},
        {"doc,x,y\n1,0.5,0.5\n2,0.25,0.5\n", "1:0.5,0.5|2:0.25,0.5", {.id_column = "doc"}},
        {"x0,x1\n1,0.5\n2,0.25\n", "1,0.5|2,0.25", {0}},
        {"id,x\n1,0.5\n", "0.5", {.id_column = "none"}},
        {"id,x\n1,0.5\n", "!--id-column key: there is no such column", {.id_column = "key"}},
        {"a_id,b_id,x\n1,2,0.5\n", "!line 1: 2 columns are named like ids", {0}},
        {"a_id,b_id,x\n1,2,0.5\n", "2:0.5", {.id_column = "b_id"}},
        {"0,1,2\n0.5,0.25,1\n", "!line 1: its numbers may be column names or a vector", {0}},
        {"0,1,2\n0.5,0.25,1\n", "0.5,0.25,1", {.header = "yes"}},
        {"0,1,2\n0.5,0.25,1\n", "0,1,2|0.5,0.25,1", {.header = "no"}},
        {"0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n.5,1,1,1,1,1,1,1,1,1,1,1,1,1,1,2\n",
         "0.5,1,1,1,1,1,1,1,1,1,1,1,1,1,1,2",
         {0}},
        {"x;y\n1,234;5\n", "!line 2: column 1: '1,234' may have a decimal mark or a thou", {0}},
        {"x;y\n1.234;5\n", "!say --decimal point or --decimal comma", {0}},
        {"x;y\n1,234;5\n", "1.234,5", {.decimal = "comma"}},
        {"x;y\n1,234;0,5\n", "1.234,0.5", {0}},
        {"x,y\n1.234,5\n", "1.234,5", {0}},
        {"Vectors, final\n0.5,1,2\n", "!line 1: has 2 columns, but line 2 has 3", {0}},
        {"Vectors, final\n0.5,1,2\n", "0.5,1,2", {.header = "no"}},
        {"id,label,x,y,z\n1,cat,0.5,2,3\n", "!column 2: 'cat' is not a number; --columns", {0}},
        {"id,label,x,y,z\n1,cat,0.5,2,3\n", "1:0.5,2,3", {.columns = "x-z"}},
        {"id,a,b,c,x\n1,cat,dog,eel,0.5\n", "1:0.5", {.columns = "x"}},
        {"the 0.5 1\nof 2 3\n", "0.5,1|2,3", {.columns = "2-"}},
        {"a,b\n[1],[2]\n", "!2 columns hold lists", {0}},
        {"a,b\n[1],[2]\n", "2", {.columns = "b"}},
        {"id,v\nab-1,[1]\n", "!'ab-1' is not an id, a whole number from 0 to 2^64 - 1; --id", {0}},
        {"id,v\nab-1,[1]\n", "1", {.id_column = "none"}},
    };
    check_texts("v.csv", cases, COUNT_OF(cases));
}

#define NUMBERED "title,0,1\na,0.5,0.25\nb,1.5,2\n"
#define YEARS "id,year,emb_0,emb_1\n1,2019,0.5,-2\n2,2024,1.5,-4\n"
#define UNQUOTED "id\tbody\te\n1\t\"We begin\t[1]\n2\tgo on\t[2]\n3\tand end.\"\t[3]\n"

static void no_row_is_lost_or_made_up(void **state)
{
    (void)state;
    static const text_case cases[] = {
        /* A '#' in text is text. */
        {"text,e\nintro,[1]\n# Install,[2]\n# a remark\noutro,[3]\n", "1|2|3", {0}},
        {"# One,[1]\n# Two,[2]\n", "1|2", {0}},
        {"text,x,y\n#a,0.5,1\n#b,1.5,1\nc,2.5,1\n", "0.5,1|1.5,1|2.5,1", {0}},
        {"text,e\nintro,[1]\n# Install,\n", "!line 3: '' is not a vector", {0}},
        {"text,e\nintro,[1]\n# Install,[1 2]\n", "!line 3: the vector has 2 components", {0}},
        {"text,e\n42,[1]\n# Install,[2]\n", "!line 3: column 1: '# Install' is not an id", {0}},
        {"6.5\n#\n9.5\n", "6.5|9.5", {0}},
        {"#0.5,1,2\n#1.5,1,2\n", "!line 1: only comments follow", {0}},
        /* A first row without a vector is no title. */
        {"text,embedding\nintro,\noutro,[3]\n", "!line 2: '' is not a vector", {0}},
        {"text,embedding\nintro,failed\noutro,[3]\n", "!line 2: 'failed' is not a vector", {0}},
        {"Exported,2024\nlabel,x\nant,0.5\n,1.5\nbee,2\n", "!line 1: has the table's shape", {0}},
        /* Numbers as names. */
        {NUMBERED, "!line 1: its numbers may be column names or a vector: say --header", {0}},
        {NUMBERED, "0.5,0.25|1.5,2", {.header = "yes"}},
        {NUMBERED, "0,1|0.5,0.25|1.5,2", {.header = "no"}},
        {"0,1,title\n5,3,a\n2,4,b\n", "!line 1: its numbers may be column names", {0}},
        {"name,2019,2021\na,0.5,1\nb,1.5,1\n", "!line 1: its numbers may be column names", {0}},
        {"0,1\nhello,[1]\nworld,[2]\n", "!line 1: its numbers may be column names", {0}},
        /* Numbers beside the vector. */
        {YEARS, "!line 1: 'emb_0' to 'emb_1' may be all of the vector: say --columns 3-4", {0}},
        {YEARS, "1:0.5,-2|2:1.5,-4", {.columns = "3-4"}},
        {YEARS, "1:2019,0.5,-2|2:2024,1.5,-4", {.columns = "year-"}},
        {YEARS, "1:2019,0.5,-2|2:2024,1.5,-4", {.dim = 3}},
        {"x[9],x[10],score\n0.5,1,0.25\n", "!say --columns 1-2", {0}},
        {"tags,e0,e1\n[4],0.5,1.5\n[5],1.5,2.5\n", "!say --columns 2-3", {0}},
        {"c0,c1,c2,year\n7,0.5,1.5,2019\n", "!say --columns 2-3", {.id_column = "c0"}},
        {"v0,v1,id,v2\n0.5,1.5,7,2.5\n", "7:0.5,1.5,2.5", {0}},
        {"x0,x1,x2\n0.5,1,2\n0.5,1,oops\n", "!line 3: column 3: 'oops' is not a number", {0}},
        {"sentence1,sentence2,e\n3 men,4 men,[1]\nA man,0.5,[2]\n", "1|2", {0}},
        {"x1,y1,x2,y2\n0.5,1,2,3\n", "0.5,1,2,3", {0}},
        /* Quotes that are text, and those that only seem so. */
        {UNQUOTED,
         "!line 2: a quote or bracket joins what may be separate rows: say --quotes",
         {0}},
        {UNQUOTED, "1:1|2:2|3:3", {.quotes = "no"}},
        {UNQUOTED, "1:3", {.quotes = "yes"}},
        {"id\te\tbody\n1\t[1]\t\"a\n2\t[2]\tb\"\n", "!line 2: a quote or bracket joins", {0}},
        {"id\te\tbody\n1\t[1]\t\"a\n2\tb\"\n", "1:1", {0}},
        {"a\tb\tx\ty\tz\nc\td\t0.5\t1.5\t2.5\n\"e\tf\"\t1.5\t2.5\t3.5\n",
         "!line 3: a quote or br",
         {.columns = "x"}},
        {"id,t,e\n1,\"a\\\"\", b\",[1]\n2,\"5\\\"\",[2]\n", "1:1|2:2", {0}},
        /* mariadb -B escapes a line feed, but not a carriage return. */
        {"id\tt\te\n1\ta\r\\nb\t[1]\n2\tc\t[2]\n", "1:1|2:2", {0}},
        {"id\tt\te\n1\tc\t[1]\n2\ta\rb\t[2]\n", "!--quotes", {0}},
        {"id\tt\te\n1\tc\t[1]\n2\ta\rb\t[2]\n", "1:1|2:2", {.quotes = "no"}},
        /* Text with other delimiters. */
        {"t,x,y\n| 1 | 2 | 3 |,0.5,1\nb,1.5,1\n", "0.5,1|1.5,1", {.columns = "x-y"}},
        {"\"\n\"\n\"a\nb\"\n0.5 1.5\n", "0.5,1.5", {.delimiter = "space"}},
        {"1,5\n2,5\n", "1.5|2.5", {.delimiter = "semicolon"}},
        /* A citation in prose is no vector. */
        {"t,u,x,y\na,b,0.5,1\nc,see [1] below,1.5,1\n", "!has no vectors", {0}},
        {"t\tu\tx\ty\n[1] Smith\tb\t0.5\t1\n", "!has no vectors", {0}},
        {"t,u,x,y\na,b,0.5,1\nc,see [1] below,1.5,1\n", "0.5,1|1.5,1", {.columns = "x-y"}},
        {"Data of [2] again\n0.5,1\n", "0.5,1", {0}},
        {"cat [1,2]\ndog [3,4]\n", "1,2|3,4", {0}},
        {"[0.5,2] cat\n[3,4] dog\n", "0.5,2|3,4", {0}},
        {"[10,20,30,40,50] cat\n", "10,20,30,40,50", {0}},
        {"[1,2] cat\n[3,4] dog\n", "!--delimiter", {0}},
        {"[1,2] cat\n[3,4] dog\n", "1,2|3,4", {.delimiter = "space"}},
    };
    check_texts("v.csv", cases, COUNT_OF(cases));
}

static void faulty_tables_name_line_and_cause(void **state)
{
    (void)state;
    static const text_case cases[] = {
        {"", "!v.csv: is empty", {0}},
        {"\n\n", "!is empty", {0}},
        {"id,x,y\n", "!has no vectors", {0}},
        {"0.5,1\n\n0.5\n", "!line 3: the row that starts with '0.5' has 1 column, but line 1", {0}},
        {"0.5,1\r\n0.5,1,2\r\n", "!line 2: the row that starts with '0.5' has 3 columns", {0}},
        {"0.5,1,2\n0.5,,2\n", "!line 2: column 2: '' is empty", {0}},
        {"0.5,,2\n0.5,1,2\n", "!line 1: column 2: '' is empty", {0}},
        {"x,y\n0.5,NaN\n", "!line 2: column 2: 'NaN' is not a finite number", {0}},
        {"0.5,1\n#N/A,1\n", "!line 2: column 1: '#N/A' is not a finite number", {0}},
        {"0.5,1\n0x10,1\n", "!line 2: column 1: '0x10' is not a number", {0}},
        {"0.5,1\n1e39,1\n", "!too large for a 32-bit float", {0}},
        {"0.5,oops\n0.5,1\n", "!line 1: column 2: 'oops' is not a number", {0}},
        {"x,y\n0.5,oops\n0.5,1\n", "!line 2: column 2: 'oops' is not a number", {0}},
        {"x,y\n0,5,0,25\n", "!line 1: has 2 columns, but line 2 has 4", {0}},
        {"x;y\n0,5;1\n0.5;1\n", "!line 3: column 1: '0.5' has a point, but the decimal", {0}},
        {"x;y\n0,5;1\n1.234,5;1\n", "!line 3: column 1: '1.234,5' has a thousands separ", {0}},
        {"id,x\n1,0.5\nTotal,0.5\n", "!line 3: column 1: 'Total' is not an id", {0}},
        {"id,x\n-1,0.5\n", "!line 2: column 1: '-1' is not an id", {0}},
        {"id,x\n1.5,0.5\n", "!'1.5' is not an id", {0}},
        {"id,x\n1.000,0.5\n", "!'1.000' is not an id", {0}},
        {"id,x\n1.23457E+18,0.5\n", "!may have been rounded", {0}},
        {"id,x\n18446744073709551616,0.5\n", "!above the largest id", {0}},
        {"id,x\n18446744073709551615,0.5\n", "18446744073709551615:0.5", {0}},
        {"1\t[1,2]\n2\t[1,2,3]\n", "!line 2: the vector has 3 components, but that on line 1", {0}},
        {"1\t[1,2]\n2\t[1,2\n", "!line 2: '[1,2' lacks its closing bracket", {0}},
        {"1\t[1,2]\n2\t\\N\n", "!line 2: '\\N' is not a vector", {0}},
        {"1\tNULL\n2\t[1,2]\n3\t[1,2]\n", "!line 1:", {0}},
        {"id\tv\n1\t[1,,2]\n", "!line 2: component 1, '', is empty", {0}},
        {"id\tv\n1\t[0.1 ... 0.2]\n", "!was shortened when it was printed", {0}},
        {"id\tv\n1\t[0,5, 1,5]\n", "!may have decimal commas", {0}},
        {"id\tv\n1\t[]\n", "!the vector has 0 components", {0}},
        {"id,v\n1,\"[1]\"\n2,\"[1]\n", "!line 3: the quote in column 2 is never closed", {0}},
    };
    check_texts("v.csv", cases, COUNT_OF(cases));
}

static void json_rows_read_alike(void **state)
{
    (void)state;
    static const char *const with_ids[] = {
        "{\"id\":7,\"vector\":[0.5,-1.25]}\n{\"id\":8,\"vector\":[2,0.75]}\n"
        "{\"id\":9,\"vector\":[1e-3,3.5]}\n",
        "\xef\xbb\xbf{\"e\": [0.5, -1.25], \"id\": \"7\", \"t\": \"a \\\" ] {\"}\r\n\r\n"
        "{\"m\": {\"id\": 1, \"e\": [[1], \"]\"]}, \"id\": 8.0, \"e\": \"[2, 0.75]\"}\r\n"
        "{\"id\": 9, \"e\": [0.001, 3.5], \"x\": null}",
        "[\n {\n  \"doc_id\": 7, \"span\": [1, 2],\n  \"embedding\": [\n   0.5,\n   -1.25\n  ]\n "
        "},\n"
        " {\"doc_id\": 8, \"embedding\": [2, 0.75]},\n {\"doc_id\": 9, \"embedding\": [0.001, "
        "3.5]}\n]",
    };
    static const char *const without_ids[] = {
        "[0.5,-1.25]\n[2,0.75]\n[0.001,3.5]\n",
        "[[0.5,-1.25],[2,0.75],[0.001,3.5]]",
        "{\"v\":[0.5,-1.25]}\n{\"v\":[2,0.75]}\n{\"v\":[0.001,3.5]}\n",
    };
    check_all_give("v.jsonl", with_ids, COUNT_OF(with_ids), WITH_IDS);
    check_all_give("v.jsonl", without_ids, COUNT_OF(without_ids), WITHOUT_IDS);
}

static void faulty_json_names_line_and_cause(void **state)
{
    (void)state;
    static const text_case cases[] = {
        {" \n", "!is empty", {0}},
        {"[1]\n[1,2]\n", "!line 2: the vector has 2 components, but that on line 1 has 1", {0}},
        {"[1]\n[NaN]\n", "!line 2: component 0, 'NaN', is not a finite number", {0}},
        {"[1]\n[1\n[2]\n", "!line 2: a bracket is not closed", {0}},
        {"[[1],[2]", "!the file ends where ']' should be", {0}},
        {"[1]\nhello\n", "!line 2: is not JSON: expected an object or an array", {0}},
        {"{'v':[1]}", "!line 1: is not JSON: expected a key in double quotes", {0}},
        {"{\"v\":[1]\n{\"v\":[2]}", "!line 2: is not JSON: expected ',' or '}'", {0}},
        {"{\"v\":[1],\"t\":\"open}\n", "!line 1: a string is not closed", {0}},
        {"{\"id\":1}", "!line 1: has no array of numbers", {0}},
        {"{\"id\":1,\"v\":[1]}\n{\"v\":[1]}", "!line 2: lacks the key \"id\"", {0}},
        {"{\"id\":1,\"v\":[1]}\n{\"id\":2}", "!line 2: lacks the key \"v\"", {0}},
        {"{\"id\":1,\"v\":[1]}\n{\"id\":2,\"v\":null}", "!line 2: 'null' is not a vector", {0}},
        {"{\"v\":[1]}\n{\"id\":2,\"v\":[1]}", "!line 2: has an id, but line 1 has none", {0}},
        {"{\"v\":[1],\"v\":[2]}", "!has the key \"v\" twice", {0}},
        {"{\"id\":\"a\",\"v\":[1]}", "!'a' is not an id", {0}},
        {"{\"id\":\"a\",\"v\":[1]}", "1", {.id_column = "none"}},
        {"{\"id\":18446744073709551615,\"v\":[1]}", "18446744073709551615:1", {0}},
        {"{\"a\":[1],\"b\":[2],\"n\":5}", "!say which is the vector with --columns", {0}},
        {"{\"a\":[1],\"b\":[2],\"n\":5}", "5:2", {.columns = "b", .id_column = "n"}},
    };
    check_texts("v.jsonl", cases, COUNT_OF(cases));
}

/* NOLINTEND(bugprone-suspicious-missing-comma) */

static void utf16_reads_in_both_orders_with_or_without_a_mark(void **state)
{
    (void)state;
    const char *text = "id\tx\ty\r\n7\t0.5\t-1.25\r\n8\t2\t0.75\r\n9\t0.001\t3.5\r\n";
    for (size_t variant = 0; variant < 4; variant++) {
        unsigned char bytes[256] = {0};
        size_t low = variant % 2, length = 0;
        for (size_t i = variant / 2; i <= strlen(text); i++, length += 2) {
            unsigned unit = i == 0 ? 0xfeff : text[i - 1] == '-' ? 0x2212 : (unsigned)text[i - 1];
            bytes[length + low] = (unsigned char)unit;
            bytes[length + 1 - low] = (unsigned char)(unit >> 8);
        }
        write_bytes("v.txt", bytes, length);
        assert_string_equal(describe_file("v.txt", NULL), WITH_IDS);
    }
    write_bytes("v.csv", "1.5,2\n\0\0\1", 9);
    assert_contains(describe_file("v.csv", NULL), "line 2: has a zero byte");
}

static void write_repeated(const char *path, const char *start, const char *piece, size_t count)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    (void)fputs(start, file);
    for (size_t i = 0; i < count; i++)
        (void)fputs(piece, file);
    assert_int_equal(fclose(file), 0);
}

static void sizes_have_limits(void **state)
{
    (void)state;
    size_t endless = TEXT_MAX_ROW_BYTES / 8 + 10000;
    write_repeated("v.csv", "0.5\n0.5\n", "11111111", endless);
    assert_contains(describe_file("v.csv", NULL), "line 3: the row is longer than 4 MB");
    write_repeated("v.csv", "id,v\n1,\"[1]\"\n2,\"", "abcdefg\n", endless);
    assert_contains(
        describe_file("v.csv", NULL),
        "line 3: the quote in column 2 is never closed, or the row is longer than 4 MB");
    write_repeated("v.jsonl", "[1]\n[", "1,1,1,1,", endless);
    assert_contains(describe_file("v.jsonl", NULL), "longer than 4 MB");
    write_repeated("v.jsonl", "{\"a\":", "[", 100000);
    assert_contains(describe_file("v.jsonl", NULL), "more than 64 are nested");
    write_repeated("v.csv", "", "words\n", 1000);
    assert_contains(describe_file("v.csv", NULL), "has no vectors: no line from 1 to 100 ");
    write_repeated("v.csv", "0.5", ",1", 30000);
    assert_contains(describe_file("v.csv", NULL), "has more than 20000 columns");
    write_repeated("v.csv", "0.5", ",1", READER_MAX_DIM);
    assert_contains(describe_file("v.csv", NULL), "has 16384 components; 1 to 16383 are allowed");
    write_repeated("v.csv", "0.5", ",1", READER_MAX_DIM - 1);
    assert_int_equal(strlen(describe_file("v.csv", NULL)), 3 + 2 * (READER_MAX_DIM - 1));
}

/* These rows are read twice, and their odd length puts each of their bytes at a chunk's end. */
static void rows_that_span_lines_span_chunks_too(void **state)
{
    (void)state;
    const size_t rows = 9000;
    write_repeated("v.csv", "text,note,e\n", "\"a\r\n\\\"b\\\" c\",{4th,[0.5]\r\n", rows);
    assert_int_equal(strlen(describe_file("v.csv", NULL)), rows * strlen("0.5|") - 1);
}

static const char *pick(uint64_t *random, const char *const *choices, size_t count)
{
    return choices[splitmix_next(random) % count];
}

/* Saves a table in a random mixture of habits. */
static void write_dialect(uint64_t random, const float *values, size_t rows, size_t dim)
{
    const char *delimiter = pick(&random, (const char *[]){",", ";", "\t", "|", ", "}, 5);
    const char *line_end = pick(&random, (const char *[]){"\n", "\r\n", "\r", "\n\n"}, 4);
    const char *quote = pick(&random, (const char *[]){"", "\""}, 2);
    const char *tail = pick(&random, (const char *[]){"", delimiter}, 2);
    bool has_commas = (delimiter[0] != ',' || *quote) && splitmix_next(&random) % 2;
    FILE *file = fopen("v.csv", "wb");
    assert_non_null(file);
    (void)fputs(pick(&random, (const char *[]){"", "\xef\xbb\xbf"}, 2), file);
    if (splitmix_next(&random) % 2)
        (void)fprintf(file, "Results of run 12%s", line_end);
    for (size_t row = splitmix_next(&random) % 2; row <= rows; row++) {
        (void)fprintf(file, row ? "%s%zu%s" : "%sid%.0zu%s", quote, row * 3, quote);
        for (size_t i = 0; i < dim; i++) {
            char cell[32] = "name";
            if (row > 0)
                (void)snprintf(cell, sizeof cell, "%#.9g", (double)values[(row - 1) * dim + i]);
            if (row > 0 && has_commas)
                *strchr(cell, '.') = ',';
            (void)fprintf(file, "%s%s%s%s", delimiter, quote, cell, quote);
        }
        (void)fprintf(file, "%s%s", tail, line_end);
    }
    assert_int_equal(fclose(file), 0);
}

static void any_mixture_of_habits_gives_the_same_bits(void **state)
{
    (void)state;
    enum {
        MAX_ROWS = 150,
        MAX_DIM = 12
    };
    static float values[MAX_ROWS * MAX_DIM], got[(MAX_ROWS + 1) * MAX_DIM];
    uint64_t random = 1, ids[MAX_ROWS + 1];
    for (int trial = 0; trial < 200; trial++) {
        size_t rows = 3 + splitmix_next(&random) % (MAX_ROWS - 3), count = 0;
        size_t dim = 2 + splitmix_next(&random) % (MAX_DIM - 1);
        for (size_t i = 0; i < rows * dim; i++)
            values[i] = (float)((splitmix_uniform(&random) - 0.5) * (i % 2 ? 1e-6 : 1e3));
        write_dialect(splitmix_next(&random), values, rows, dim);
        data_error error;
        vector_reader *reader = reader_open("v.csv", &(reader_options){0}, &error);
        if (!reader || reader->dim != dim ||
            !reader_read(reader, rows + 1, got, ids, NULL, &count, &error))
            fail_msg("trial %d: %.300s", trial, describe_file("v.csv", NULL));
        assert_int_equal(count, rows);
        assert_int_equal(ids[rows - 1], rows * 3);
        assert_memory_equal(got, values, rows * dim * sizeof(float));
        reader_close(reader);
    }
}

static void ids_come_one_a_line(void **state)
{
    (void)state;
    data_error error;
    uint64_t id = 0;
    write_text("ids", "\xef\xbb\xbfid,\r\n 5, \r\n\r\n\"18446744073709551615\"\r\n6,7\r\n");
    id_reader *reader = id_reader_open("ids", &error);
    assert_int_equal(id_reader_next(reader, &id, &error), READ_ROW);
    assert_int_equal(id, 5);
    assert_int_equal(id_reader_next(reader, &id, &error), READ_ROW);
    assert_true(id == UINT64_MAX);
    assert_int_equal(id_reader_next(reader, &id, &error), READ_ERROR);
    assert_contains(error.message, "ids: line 5: '6,7' is not an id");
    id_reader_close(reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        in_scratch_folder(tables_with_ids_read_alike),
        in_scratch_folder(tables_without_ids_read_alike),
        in_scratch_folder(ambiguous_tables_ask_and_options_answer),
        in_scratch_folder(no_row_is_lost_or_made_up),
        in_scratch_folder(faulty_tables_name_line_and_cause),
        in_scratch_folder(json_rows_read_alike),
        in_scratch_folder(faulty_json_names_line_and_cause),
        in_scratch_folder(utf16_reads_in_both_orders_with_or_without_a_mark),
        in_scratch_folder(sizes_have_limits),
        in_scratch_folder(rows_that_span_lines_span_chunks_too),
        in_scratch_folder(any_mixture_of_habits_gives_the_same_bits),
        in_scratch_folder(ids_come_one_a_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
