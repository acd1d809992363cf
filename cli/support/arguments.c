/* Parses options strictly: no abbreviations, no trailing text, and every number within limits. */
#include "cli/support/arguments.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/text/number.h"
#include "formats/text/size.h"

#define HELP_COLUMN 29

static bool is_choice(const char *choices, const char *text)
{
    for (const char *at = choices; *at; at += *at == '|') {
        size_t length = strcspn(at, "|");
        if (length == strlen(text) && strncmp(at, text, length) == 0)
            return true;
        at += length;
    }
    return false;
}

static bool store_value(const option *entry, const char *text, void *field, data_error *error)
{
    uint64_t *number = field;
    char *end;
    switch (entry->kind) {
    case OPTION_NUMBER:
        return (number_parse_whole(span_of(text), number) && *number >= entry->least &&
                *number <= entry->most) ||
               data_fail(error, "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                         entry->name, entry->least, entry->most, text);
    case OPTION_SIZE:
        return (size_parse(span_of(text), number) && *number >= entry->least &&
                *number <= entry->most) ||
               data_fail(error,
                         "%s takes a size such as 64M or 2G, at least %" PRIu64 "M, not '%s'",
                         entry->name, entry->least >> 20, text);
    case OPTION_REAL:
        *(double *)field = strtod(text, &end);
        return (end != text && !*end && isfinite(*(double *)field)) ||
               data_fail(error, "%s takes a number, not '%s'", entry->name, text);
    default:
        *(const char **)field = text;
        return entry->kind != OPTION_CHOICE || is_choice(entry->value_name, text) ||
               data_fail(error, "%s takes %s, not '%s'", entry->name, entry->value_name, text);
    }
}

/* Also finds a value that is part of the same argument. */
static const option *find_option(const option_table *table, const char *argument,
                                 const char **value, data_error *error)
{
    size_t length = argument[1] == '-' ? strcspn(argument, "=") : 2;
    *value = argument[length] ? argument + length + (argument[length] == '=') : NULL;
    bool is_known = false;
    for (const option *entry = table->options; entry < table->options + table->count; entry++) {
        if (!entry->name || strlen(entry->name) != length ||
            strncmp(entry->name, argument, length) != 0)
            continue;
        if (entry->commands & table->command)
            return entry;
        is_known = true;
    }
    data_error_set(error, is_known ? "this command does not take %s" : "unknown option %s",
                   argument);
    return NULL;
}

bool arguments_parse(const option_table *table, char **arguments, size_t *count, void *settings,
                     data_error *error)
{
    size_t total = *count;
    bool options_ended = false;
    *count = 0;
    for (size_t i = 0; i < total; i++) {
        char *argument = arguments[i];
        if (options_ended || argument[0] != '-' || !argument[1]) {
            arguments[(*count)++] = argument;
            continue;
        }
        options_ended = strcmp(argument, "--") == 0;
        if (options_ended)
            continue;
        const char *value;
        const option *entry = find_option(table, argument, &value, error);
        if (!entry)
            return false;
        void *field = (char *)settings + entry->offset;
        if (entry->kind == OPTION_FLAG) {
            if (value)
                return data_fail(error, "%s takes no value", entry->name);
            *(bool *)field = true;
            continue;
        }
        if (!value && ++i == total)
            return data_fail(error, "%s needs a value: %s", entry->name, entry->value_name);
        if (!store_value(entry, value ? value : arguments[i], field, error))
            return false;
    }
    return true;
}

bool arguments_ask_for_help(char *const *arguments, size_t count)
{
    for (size_t i = 0; i < count && strcmp(arguments[i], "--") != 0; i++)
        if (strcmp(arguments[i], "--help") == 0 || strcmp(arguments[i], "-h") == 0)
            return true;
    return false;
}

void arguments_print_help(const option_table *table, FILE *out)
{
    const char *heading = NULL;
    for (const option *entry = table->options; entry < table->options + table->count; entry++) {
        if (!entry->name)
            heading = entry->help;
        if (!entry->name || !(entry->commands & table->command))
            continue;
        if (heading)
            (void)fprintf(out, "\n%s:\n", heading);
        heading = NULL;
        int used = fprintf(out, "  %s %s", entry->name, entry->value_name ? entry->value_name : "");
        (void)fprintf(out, "%*s%s\n", used < HELP_COLUMN ? HELP_COLUMN - used : 1, "", entry->help);
    }
}
