/* The commands and their options: parsing, help, and the exit status. */
#include "cli/cli.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/build.h"
#include "cli/change.h"
#include "cli/command.h"
#include "cli/damage.h"
#include "cli/export.h"
#include "cli/inspect.h"
#include "cli/search.h"
#include "cli/tune.h"

#define DEFAULT_K 10
#define DEFAULT_RECALL 0.95
#define EXIT_SIGNAL_BASE 128

enum {
    BUILD = 1,
    ADD = 2,
    REMOVE = 4,
    SEARCH = 8,
    EXPORT = 16,
    TUNE = 32,
    OTHER = 64,
    READS_VECTORS = BUILD | ADD | SEARCH | TUNE,
    ALL = 127
};

typedef struct command_entry {
    const char *name, *operands;
    size_t least_operands, most_operands;
    unsigned bit;
    bool (*run)(command *self);
    const char *summary, *details;
} command_entry;

#define VECTOR_FILES                                                                               \
    "The format goes by the extension, which .gz may follow for reading:\n" FORMAT_NAMES ".\n"     \
    "'-' is standard input or output, with --format.\n"

static const command_entry commands[] = {
    {"build", "VECTORS INDEX", 2, 2, BUILD, command_build,
     "make a new index from a file of vectors",
     "Rows without ids are numbered from 0. An existing INDEX is never "
     "overwritten.\n" VECTOR_FILES},
    {"add", "INDEX VECTORS", 2, 2, ADD, command_add, "add vectors, or replace those of known ids",
     "Rows without ids are numbered on from the index's largest id.\n" VECTOR_FILES},
    {"remove", "INDEX [ID...]", 1, SIZE_MAX, REMOVE, command_remove, "remove vectors by id",
     "An id that is absent is counted, and is no error.\n"},
    {"search", "INDEX QUERIES", 2, 2, SEARCH, command_search, "print each query's nearest vectors",
     "QUERIES is a file, or one vector such as '[0.1,0.2,0.3]'. The output has the\n"
     "tab-separated columns query, rank, id and distance; --json prints a line a "
     "query.\n" VECTOR_FILES},
    {"tune", "INDEX [QUERIES]", 1, 2, TUNE, command_tune,
     "find the least ef for a recall, or the recall of an ef",
     "It measures against exact search. Without QUERIES it uses stored vectors, each hidden\n"
     "from its own search; they say nothing about queries of another kind.\n" VECTOR_FILES},
    {"export", "INDEX VECTORS", 2, 2, EXPORT, command_export, "write the vectors to a file",
     "Rows are in the order of their ids. Only the text formats hold the ids too.\n" VECTOR_FILES},
    {"info", "INDEX", 1, 1, OTHER, command_info, "print an index's options and sizes", ""},
    {"check", "INDEX", 1, 1, OTHER, command_check, "read every record and validate the graph",
     "It lists all damage, with the id that each piece costs.\n"},
    {"salvage", "DAMAGED NEW", 2, 2, OTHER, command_salvage,
     "copy all that is intact to a new index",
     "It lists what was lost, by id where it can, and never changes DAMAGED.\n"},
    {"compact", "INDEX", 1, 1, OTHER, command_compact, "rewrite the file at its smallest size",
     "It needs room for a copy beside the file, and leaves no removed vector's bytes.\n"},
    {"save", "INDEX COPY", 2, 2, OTHER, command_save, "copy the last commit to a new file",
     "This is the backup: it is safe while another process writes.\n"},
};

#define FIELD(name) offsetof(command, name)

static const option options[] = {
    {.help = "The new index"},
    STORED_INDEX_OPTIONS(BUILD),
    {.help = "Searching"},
    {"-k", "N", OPTION_NUMBER, FIELD(k), 1, HOPVEC_MAX_VECTORS, SEARCH,
     "results a query (default 10, or all within --radius)"},
    {"--ef", "N", OPTION_NUMBER, FIELD(ef), 1, HOPVEC_MAX_EF, SEARCH,
     "effort: more is slower and more accurate"},
    {"--exact", NULL, OPTION_FLAG, FIELD(exact), 0, 0, SEARCH, "measure every vector"},
    {"--radius", "DISTANCE", OPTION_REAL, FIELD(radius), 0, 0, SEARCH, "only results this near"},
    {"--allow", "FILE", OPTION_TEXT, FIELD(allow), 0, 0, SEARCH, "only these ids, one a line"},
    {.help = "Measuring"},
    {"--recall", "SHARE", OPTION_REAL, FIELD(recall), 0, 0, TUNE,
     "the recall to reach (default 0.95)"},
    {"--max-ef", "N", OPTION_NUMBER, FIELD(max_ef), 1, HOPVEC_MAX_EF, TUNE, "try no greater ef"},
    {"--ef", "N", OPTION_NUMBER, FIELD(ef), 1, HOPVEC_MAX_EF, TUNE,
     "only measure the recall of this ef"},
    {"-k", "N", OPTION_NUMBER, FIELD(k), 1, HOPVEC_MAX_VECTORS, TUNE,
     "results a query (default 10)"},
    {"--samples", "N", OPTION_NUMBER, FIELD(samples), 1, HOPVEC_MAX_VECTORS, TUNE,
     "stored vectors to use without QUERIES (default 1000)"},
    {"--seed", "N", OPTION_NUMBER, FIELD(sample_seed), 0, UINT64_MAX, TUNE, "chooses them"},
    {.help = "Ids"},
    {"--ids", "FILE", OPTION_TEXT, FIELD(ids), 0, 0, BUILD | ADD,
     "each row's id: text with one a line, .npy or .ibin"},
    {"--ids", "FILE", OPTION_TEXT, FIELD(ids), 0, 0, REMOVE,
     "ids to remove: text with one a line, .npy or .ibin"},
    {"--ids", "FILE", OPTION_TEXT, FIELD(ids), 0, 0, EXPORT,
     "also write the ids, to a .txt, .npy or .ibin file"},
    {"--first-id", "ID", OPTION_TEXT, FIELD(first_id), 0, 0, BUILD | ADD,
     "number the rows from here"},
    {.help = "The file of vectors"},
    {"--format", "NAME", OPTION_TEXT, FIELD(format), 0, 0, READS_VECTORS | EXPORT,
     "if the extension does not say"},
    {"--force", NULL, OPTION_FLAG, FIELD(force), 0, 0, EXPORT, "overwrite it if it exists"},
    {"--id-column", "COLUMN", OPTION_TEXT, FIELD(id_column), 0, 0, READS_VECTORS,
     "a name, a number from 1, a JSON path, or none"},
    {"--columns", "COLUMNS", OPTION_TEXT, FIELD(columns), 0, 0, READS_VECTORS,
     "the vector: a name, a number, FIRST-LAST, or a JSON path"},
    {"--header", "yes|no", OPTION_CHOICE, FIELD(header), 0, 0, READS_VECTORS,
     "whether a row of names is above the data"},
    {"--decimal", "point|comma", OPTION_CHOICE, FIELD(decimal), 0, 0, READS_VECTORS,
     "the decimal mark"},
    {"--delimiter", "comma|semicolon|tab|bar|space", OPTION_CHOICE, FIELD(delimiter), 0, 0,
     READS_VECTORS, "what ends a cell"},
    {"--quotes", "yes|no", OPTION_CHOICE, FIELD(quotes), 0, 0, READS_VECTORS,
     "whether cells are quoted; from mariadb -B they are not"},
    {.help = "General"},
    {"--metric", "l2|cosine|ip", OPTION_CHOICE, INDEX_FIELD(metric), 0, 0, ADD | SEARCH | TUNE,
     "refuse an index with another metric"},
    {"--user-data", "TEXT", OPTION_TEXT, FIELD(user_data), 0, 0, BUILD | ADD | REMOVE,
     "stored with the commit, such as the model's name"},
    {"--threads", "N", OPTION_NUMBER, INDEX_FIELD(threads), 1, HOPVEC_MAX_THREADS, ALL,
     "for build, add, search, tune, salvage (default one a processor)"},
    HANDLE_OPTIONS(ALL),
    {"--json", NULL, OPTION_FLAG, FIELD(json), 0, 0, ALL, "print the results as JSON"},
    {"--quiet", NULL, OPTION_FLAG, FIELD(quiet), 0, 0, ALL, "no progress and no remarks"},
};

static void print_overview(FILE *out)
{
    (void)fputs("Usage: hopvec COMMAND [OPTION...]\n"
                "Builds, changes and searches a nearest-neighbour index in one file.\n\n",
                out);
    for (const command_entry *entry = commands; entry < commands + COUNT_OF(commands); entry++)
        (void)fprintf(out, "  %-7s %-15s %s\n", entry->name, entry->operands, entry->summary);
    (void)fputs("\nFor example:\n"
                "  hopvec build vectors.npy docs.hopvec --metric cosine\n"
                "  hopvec search docs.hopvec queries.csv -k 5 --cache 64M --json\n\n"
                "A command that fails leaves the index as it was.\n"
                "'hopvec COMMAND --help' lists its options; 'hopvec --version' the version.\n",
                out);
}

static void print_command_help(const command_entry *entry)
{
    printf("Usage: hopvec %s %s [OPTION...]\n%c%s.\n%s", entry->name, entry->operands,
           entry->summary[0] - 'a' + 'A', entry->summary + 1, entry->details);
    arguments_print_help(&(option_table){options, COUNT_OF(options), entry->bit}, stdout);
}

static const command_entry *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(name, commands[i].name) == 0)
            return &commands[i];
    return NULL;
}

static bool check_tune_options(command *self)
{
    bool has_queries = self->operand_count > 1;
    if (self->ef && (!isnan(self->recall) || self->max_ef))
        return data_fail(&self->error, "--ef measures one ef, so it takes no --recall or --max-ef");
    if (isnan(self->recall))
        self->recall = DEFAULT_RECALL;
    if (self->recall <= 0 || self->recall > 1)
        return data_fail(&self->error, "--recall takes a number above 0 and at most 1, not %g",
                         self->recall);
    if (has_queries && (self->samples || self->sample_seed))
        return data_fail(&self->error, "give QUERIES, or --samples and --seed, not both");
    if (!has_queries && (self->format || self->id_column || self->columns || self->header ||
                         self->decimal || self->delimiter || self->quotes))
        return data_fail(&self->error, "an option describes a file of vectors, but none is given");
    return true;
}

static bool parse_command(const command_entry *entry, command *self)
{
    option_table table = {options, COUNT_OF(options), entry->bit};
    if (!arguments_parse(&table, self->operands, &self->operand_count, self, &self->error))
        return false;
    if (self->operand_count < entry->least_operands || self->operand_count > entry->most_operands)
        return data_fail(&self->error, "%s takes %s, but got %zu argument%s", entry->name,
                         entry->operands, self->operand_count, self->operand_count == 1 ? "" : "s");
    if (self->ids && self->first_id)
        return data_fail(&self->error, "give --ids or --first-id, not both");
    if (self->user_data && strlen(self->user_data) > HOPVEC_MAX_USER_DATA)
        return data_fail(&self->error, "--user-data takes at most %u bytes", HOPVEC_MAX_USER_DATA);
    if (entry->bit == REMOVE && self->operand_count == 1 && !self->ids)
        return data_fail(&self->error, "remove needs ids: as arguments, or with --ids FILE");
    if (entry->bit == TUNE && !check_tune_options(self))
        return false;
    if (self->k == 0)
        self->k = isnan(self->radius) ? DEFAULT_K : HOPVEC_MAX_VECTORS;
    self->out.is_json = self->json;
    return true;
}

static int run_command(const command_entry *entry, char **arguments, size_t count)
{
    if (arguments_ask_for_help(arguments, count)) {
        print_command_help(entry);
        return EXIT_SUCCESS;
    }
    command self = {.operands = arguments, .operand_count = count, .radius = NAN, .recall = NAN};
    if (!parse_command(entry, &self)) {
        (void)fprintf(stderr, "hopvec: %s\nTry 'hopvec %s --help'.\n", self.error.message,
                      entry->name);
        return EXIT_USAGE;
    }
    interrupts_install();
    bool ok = entry->run(&self);
    progress_end(&self.line);
    report_finish(&self.out);
    if (ok)
        return EXIT_SUCCESS;
    (void)fprintf(stderr, "hopvec: %s\n", interrupts_signal() ? "interrupted" : self.error.message);
    return interrupts_signal() ? EXIT_SIGNAL_BASE + interrupts_signal() : EXIT_FAILURE;
}

static int dispatch(char **arguments, size_t count)
{
    if (count == 0) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(arguments[0], "--version") == 0) {
        printf("hopvec %s\n", hopvec_version());
        return EXIT_SUCCESS;
    }
    if (strcmp(arguments[0], "help") == 0 || arguments_ask_for_help(arguments, 1)) {
        const command_entry *topic = count > 1 ? find_command(arguments[1]) : NULL;
        if (topic)
            print_command_help(topic);
        else
            print_overview(stdout);
        return EXIT_SUCCESS;
    }
    const command_entry *entry = find_command(arguments[0]);
    if (entry)
        return run_command(entry, arguments + 1, count - 1);
    data_error error;
    data_error_set(&error, "unknown command '%s'", arguments[0]);
    (void)fprintf(stderr, "hopvec: %s\nTry 'hopvec --help'.\n", error.message);
    return EXIT_USAGE;
}

int cli_main(int argc, char **argv)
{
    int status = dispatch(argv + 1, argc > 0 ? (size_t)argc - 1 : 0);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_SUCCESS) {
        (void)fprintf(stderr, "hopvec: standard output: %s\n", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
