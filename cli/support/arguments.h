/* Command-line options from a table, which also makes the help. AIX has no getopt_long(). */
#ifndef CLI_SUPPORT_ARGUMENTS_H
#define CLI_SUPPORT_ARGUMENTS_H

#include <stdint.h>
#include <stdio.h>

#include "formats/support/data_error.h"

#define EXIT_USAGE 2

/* Each kind names the type of its field. */
typedef enum option_kind {
    OPTION_FLAG,   /* bool */
    OPTION_TEXT,   /* const char * */
    OPTION_CHOICE, /* const char *, one of the words in `value_name`, as in "l2|ip" */
    OPTION_NUMBER, /* uint64_t, from `least` to `most` */
    OPTION_SIZE,   /* The same, in bytes, as formats/text/size.h reads them */
    OPTION_REAL    /* double, finite */
} option_kind;

typedef struct option {
    const char *name; /* With its dashes. NULL makes the entry a heading in the help. */
    const char *value_name;
    option_kind kind;
    size_t offset; /* Of the field in the caller's settings. */
    uint64_t least, most;
    unsigned commands; /* A bit for each command that takes it. */
    const char *help;
} option;

typedef struct option_table {
    const option *options;
    size_t count;
    unsigned command; /* The bit of the command at hand. */
} option_table;

/* Takes "--name value", "--name=value" and "-k10", anywhere before a "--". Moves the other
 * arguments to the front of `arguments`, and sets `*count` to their number. */
bool arguments_parse(const option_table *table, char **arguments, size_t *count, void *settings,
                     data_error *error);

/* Whether -h or --help is among them. */
bool arguments_ask_for_help(char *const *arguments, size_t count);

void arguments_print_help(const option_table *table, FILE *out);

#endif
