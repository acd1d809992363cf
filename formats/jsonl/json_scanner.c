/* It is not a JSON library's job here: rows stream, ids need all 64 bits, and the driver builds
 * with a compiler alone. */
#include "formats/jsonl/json_scanner.h"

#include <stdlib.h>
#include <string.h>

#define MAX_DEPTH 64 /* One bit of a word for each open bracket. */

bool json_open(json_scanner *scanner, FILE *file, const char *name, data_error *error)
{
    *scanner = (json_scanner){0};
    text_source *source = &scanner->source;
    text_open(source, file, name);
    /* So that an empty path or value has an address too. */
    return (text_grow(source, &scanner->path) && text_grow(source, &scanner->value)) ||
           text_check(source, error);
}

void json_close(json_scanner *scanner)
{
    free(scanner->path.bytes);
    free(scanner->value.bytes);
    text_close(&scanner->source);
}

int json_peek(json_scanner *scanner)
{
    text_source *source = &scanner->source;
    int next;
    while ((next = text_peek(source)) == ' ' || next == '\t' || next == '\n')
        text_get(source);
    return next;
}

bool json_at_container(json_scanner *scanner)
{
    int next = json_peek(scanner);
    return next == '[' || next == '{';
}

bool json_fail_expected(json_scanner *scanner, const char *expected, data_error *error)
{
    text_source *source = &scanner->source;
    int found = text_peek(source);
    if (found == EOF)
        return text_fail(source, scanner->row_line, error, "the file ends where %s should be",
                         expected);
    return text_fail(source, source->line, error, "is not JSON: expected %s, but found '%c'",
                     expected, found < 0x7f ? found : '?');
}

static void append(json_scanner *scanner, int character)
{
    text_keep(&scanner->source, &scanner->value, character);
}

/* Appends the rest of a string, with its escapes as they are. */
static bool read_string(json_scanner *scanner, data_error *error)
{
    text_source *source = &scanner->source;
    uint64_t line = source->line;
    for (int next; (next = text_get(source)) != '"'; append(scanner, next)) {
        if (next == '\\') {
            append(scanner, next);
            next = text_get(source);
        }
        if (next == EOF || next == '\n')
            return text_fail(source, line, error, "a string is not closed");
    }
    return true;
}

static bool read_nested(json_scanner *scanner, data_error *error)
{
    text_source *source = &scanner->source;
    uint64_t line = source->line;
    uint64_t is_object = 0;
    unsigned depth = 0;
    do {
        int next = text_get(source);
        append(scanner, next);
        if (next == '"' && !read_string(scanner, error))
            return false;
        if (next == '[' || next == '{') {
            if (++depth > MAX_DEPTH)
                return text_fail(source, line, error,
                                 "a bracket is not closed, or more than %d are nested", MAX_DEPTH);
            is_object = is_object << 1 | (next == '{');
        } else if (next == ']' || next == '}' || next == EOF) {
            if (next != (is_object & 1 ? '}' : ']'))
                return text_fail(source, line, error, "a bracket is not closed");
            is_object >>= 1;
            depth--;
        }
    } while (depth > 0);
    return true;
}

bool json_read_value(json_scanner *scanner, data_error *error)
{
    text_source *source = &scanner->source;
    scanner->value.length = 0;
    if (json_at_container(scanner))
        return read_nested(scanner, error);
    int next = text_peek(source);
    if (next == '"') {
        text_get(source);
        return read_string(scanner, error);
    }
    while ((next = text_peek(source)) != EOF && !strchr(",:]} \t\n", next))
        append(scanner, text_get(source));
    return scanner->value.length > 0 || json_fail_expected(scanner, "a value", error);
}

span json_value(const json_scanner *scanner)
{
    return span_trim((span){scanner->value.bytes, scanner->value.length});
}

span json_path(const json_scanner *scanner)
{
    return (span){scanner->path.bytes, scanner->path.length};
}

static void extend_path(json_scanner *scanner, span step)
{
    if (scanner->depth > 1)
        text_keep(&scanner->source, &scanner->path, '.');
    for (size_t i = 0; i < step.length; i++)
        text_keep(&scanner->source, &scanner->path, step.start[i]);
}

static bool enter_member(json_scanner *scanner, data_error *error)
{
    if (json_peek(scanner) != '"')
        return json_fail_expected(scanner, "a key in double quotes", error);
    if (!json_read_value(scanner, error))
        return false;
    extend_path(scanner, (span){scanner->value.bytes, scanner->value.length});
    if (json_peek(scanner) != ':')
        return json_fail_expected(scanner, "':'", error);
    text_get(&scanner->source);
    return true;
}

static void enter_element(json_scanner *scanner, size_t position)
{
    char digits[24];
    (void)snprintf(digits, sizeof digits, "%zu", position);
    extend_path(scanner, span_of(digits));
}

static bool visit_members(json_scanner *scanner, json_visitor *visit, void *context,
                          data_error *error)
{
    text_source *source = &scanner->source;
    size_t path_length = scanner->path.length;
    bool is_object = text_get(source) == '{';
    int closing = is_object ? '}' : ']';
    for (size_t position = 0; json_peek(scanner) != closing; position++) {
        if (!is_object)
            enter_element(scanner, position);
        bool ok = (!is_object || enter_member(scanner, error)) && visit(context, error);
        scanner->path.length = path_length;
        if (!ok)
            return false;
        if (json_peek(scanner) == ',')
            text_get(source);
        else if (text_peek(source) != closing)
            return json_fail_expected(scanner, is_object ? "',' or '}'" : "',' or ']'", error);
    }
    text_get(source);
    return true;
}

bool json_walk(json_scanner *scanner, json_visitor *visit, void *context, data_error *error)
{
    if (scanner->depth > MAX_DEPTH)
        return text_fail(&scanner->source, scanner->row_line, error,
                         "more than %d brackets are nested", MAX_DEPTH);
    scanner->depth++;
    bool ok = visit_members(scanner, visit, context, error);
    scanner->depth--;
    return ok;
}
