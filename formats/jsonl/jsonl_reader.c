/* A streaming reader of JSON rows, which may also be indented or wrapped in one array. It is not a
 * JSON library's job here: ids need all 64 bits, and the driver builds with a compiler alone.
 * Values that are not the id or the vector are only checked for balanced brackets and quotes. */
#include "formats/jsonl/jsonl_reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "formats/stream/text_source.h"
#include "formats/text/column_name.h"
#include "formats/text/id.h"
#include "formats/text/list.h"

#define MAX_KEY_BYTES 128
#define MAX_DEPTH 64 /* One bit of a word for each open bracket. */

/* The best key so far for a role, while the first row is inspected. */
typedef struct key_choice {
    char key[MAX_KEY_BYTES];
    int strength; /* 0 if there is none. */
    bool is_tied;
} key_choice;

typedef struct jsonl_reader {
    vector_reader base;
    text_source source;
    bool is_wrapped; /* In an array that is still open. */
    bool ignores_ids;
    key_choice id, vector;
    uint64_t first_line, row_line;
    text_buffer value; /* The text of the latest value; a string's is without its quotes. */
} jsonl_reader;

/* Handles one member of an object, whose value is in the reader. */
typedef bool member_handler(jsonl_reader *reader, const char *key, void *context,
                            data_error *error);

static int skip_space(text_source *source)
{
    int next;
    while ((next = text_peek(source)) == ' ' || next == '\t' || next == '\n')
        text_get(source);
    return next;
}

static bool fail_expected(jsonl_reader *reader, const char *expected, data_error *error)
{
    text_source *source = &reader->source;
    int found = text_peek(source);
    if (found == EOF)
        return text_fail(source, reader->row_line, error, "the file ends where %s should be",
                         expected);
    return text_fail(source, source->line, error, "is not JSON: expected %s, but found '%c'",
                     expected, found < 0x7f ? found : '?');
}

static void append(jsonl_reader *reader, int character)
{
    text_keep(&reader->source, &reader->value, character);
}

/* Appends the rest of a string, with its escapes as they are. */
static bool read_string(jsonl_reader *reader, data_error *error)
{
    text_source *source = &reader->source;
    uint64_t line = source->line;
    for (int next; (next = text_get(source)) != '"'; append(reader, next)) {
        if (next == '\\') {
            append(reader, next);
            next = text_get(source);
        }
        if (next == EOF || next == '\n')
            return text_fail(source, line, error, "a string is not closed");
    }
    return true;
}

static bool read_nested(jsonl_reader *reader, data_error *error)
{
    text_source *source = &reader->source;
    uint64_t line = source->line;
    uint64_t is_object = 0;
    unsigned depth = 0;
    do {
        int next = text_get(source);
        append(reader, next);
        if (next == '"' && !read_string(reader, error))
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

static bool read_value(jsonl_reader *reader, data_error *error)
{
    text_source *source = &reader->source;
    reader->value.length = 0;
    int next = skip_space(source);
    if (next == '[' || next == '{')
        return read_nested(reader, error);
    if (next == '"') {
        text_get(source);
        return read_string(reader, error);
    }
    while ((next = text_peek(source)) != EOF && !strchr(",:]} \t\n", next))
        append(reader, text_get(source));
    return reader->value.length > 0 || fail_expected(reader, "a value", error);
}

static span value_of(const jsonl_reader *reader)
{
    return span_trim((span){reader->value.bytes, reader->value.length});
}

static bool read_object(jsonl_reader *reader, member_handler *handle, void *context,
                        data_error *error)
{
    text_source *source = &reader->source;
    text_get(source);
    while (skip_space(source) != '}') {
        if (text_peek(source) != '"')
            return fail_expected(reader, "a key in double quotes", error);
        if (!read_value(reader, error))
            return false;
        char key[MAX_KEY_BYTES];
        size_t length = reader->value.length < sizeof key ? reader->value.length : sizeof key - 1;
        memcpy(key, reader->value.bytes, length);
        key[length] = '\0';
        if (skip_space(source) != ':')
            return fail_expected(reader, "':'", error);
        text_get(source);
        if (!read_value(reader, error) || !handle(reader, key, context, error))
            return false;
        if (skip_space(source) == ',')
            text_get(source);
        else if (text_peek(source) != '}')
            return fail_expected(reader, "',' or '}'", error);
    }
    text_get(source);
    return true;
}

/* Moves to the next row, past commas and the end of a wrapping array. */
static read_result find_row(jsonl_reader *reader, data_error *error)
{
    text_source *source = &reader->source;
    text_start_row(source);
    int next;
    /* Also the byte order marks of files that were joined, and RFC 7464's record separator. */
    while ((next = skip_space(source)) != EOF &&
           (strchr(",\x1e\xef\xbb\xbf", next) || (next == ']' && reader->is_wrapped))) {
        reader->is_wrapped &= next != ']';
        text_get(source);
    }
    reader->row_line = source->line;
    if (next == '{' || next == '[')
        return READ_ROW;
    if (next == EOF && !reader->is_wrapped)
        return text_check(source, error) ? READ_END : READ_ERROR;
    fail_expected(reader, next == EOF ? "']'" : "an object or an array", error);
    return READ_ERROR;
}

typedef struct row_state {
    vector_row *row;
    size_t capacity, count;
    bool has_id, has_vector;
} row_state;

static bool take_vector(jsonl_reader *reader, row_state *state, data_error *error)
{
    state->has_vector = true;
    return list_parse(value_of(reader), LIST_PRINTED, state->row->values, state->capacity,
                      &state->count, error) ||
           text_fail(&reader->source, reader->row_line, error, "%s", error->message);
}

static bool take_member(jsonl_reader *reader, const char *key, void *context, data_error *error)
{
    row_state *state = context;
    const text_source *source = &reader->source;
    bool is_vector = reader->vector.strength && strcmp(key, reader->vector.key) == 0;
    bool is_id = reader->id.strength && strcmp(key, reader->id.key) == 0;
    if ((is_vector && state->has_vector) || (is_id && state->has_id))
        return text_fail(source, reader->row_line, error, "has the key \"%s\" twice", key);
    if (is_vector)
        return take_vector(reader, state, error);
    if (!reader->id.strength && !reader->ignores_ids && span_equals(span_of(key), "id"))
        return text_fail(source, reader->row_line, error,
                         "has an id, but line %" PRIu64 " has none", reader->first_line);
    if (!is_id)
        return true;
    state->has_id = true;
    span value = value_of(reader);
    const char *cause = id_parse(value, &state->row->id);
    return !cause || text_fail(source, reader->row_line, error, "\"%s\": '%.*s' %s%s", key,
                               SPAN_EXCERPT(value), cause,
                               reader->base.rows_read ? "" : "; --id-column none numbers the rows");
}

static bool read_row(jsonl_reader *reader, row_state *state, data_error *error)
{
    state->row->line = reader->row_line;
    bool ok = text_peek(&reader->source) == '{'
                  ? read_object(reader, take_member, state, error)
                  : read_value(reader, error) && take_vector(reader, state, error);
    if (!ok)
        return false;
    if (!state->has_vector && !reader->vector.strength)
        return text_fail(&reader->source, reader->row_line, error,
                         "has no array of numbers, such as \"vector\": [1,2,3]");
    if (!state->has_vector || (reader->id.strength && !state->has_id))
        return text_fail(&reader->source, reader->row_line, error, "lacks the key \"%s\"",
                         state->has_vector ? reader->id.key : reader->vector.key);
    return text_check(&reader->source, error);
}

static read_result next_row(vector_reader *base, vector_row *row, data_error *error)
{
    jsonl_reader *reader = (jsonl_reader *)base;
    read_result result = find_row(reader, error);
    if (result != READ_ROW)
        return result;
    row_state state = {.row = row, .capacity = base->dim};
    if (!read_row(reader, &state, error))
        return READ_ERROR;
    if (state.count == base->dim)
        return READ_ROW;
    text_error_set(&reader->source, reader->row_line, error,
                   "the vector has %zu components, but that on line %" PRIu64 " has %zu",
                   state.count, reader->first_line, base->dim);
    return READ_ERROR;
}

static void offer_key(key_choice *choice, const char *key, int strength)
{
    if (strength > choice->strength) {
        *choice = (key_choice){.strength = strength};
        (void)snprintf(choice->key, sizeof choice->key, "%s", key);
    } else if (strength > 0 && strength == choice->strength && strcmp(key, choice->key) != 0) {
        choice->is_tied = true;
    }
}

static bool offer_member(jsonl_reader *reader, const char *key, void *context, data_error *error)
{
    (void)context;
    (void)error;
    if (list_is_meant(value_of(reader)))
        offer_key(&reader->vector, key, 1 + name_means_vector(span_of(key)));
    else if (!reader->ignores_ids)
        offer_key(&reader->id, key, name_means_id(span_of(key)));
    return true;
}

static bool choose_keys(jsonl_reader *reader, const reader_options *options, data_error *error)
{
    enum {
        CHOSEN_BY_USER = 3
    };
    reader->ignores_ids = options->id_column && strcmp(options->id_column, "none") == 0;
    if (options->id_column && !reader->ignores_ids)
        offer_key(&reader->id, options->id_column, CHOSEN_BY_USER);
    if (options->columns)
        offer_key(&reader->vector, options->columns, CHOSEN_BY_USER);
    if (text_peek(&reader->source) == '{' && !read_object(reader, offer_member, NULL, error))
        return false;
    if (reader->vector.is_tied)
        return text_fail(&reader->source, reader->row_line, error,
                         "several keys hold arrays: say which is the vector with --columns");
    if (reader->id.is_tied)
        return text_fail(&reader->source, reader->row_line, error,
                         "several keys are named like ids: say which with --id-column");
    return true;
}

/* Steps into an array that wraps all the rows, if there is one. */
static void unwrap(jsonl_reader *reader)
{
    text_source *source = &reader->source;
    if (skip_space(source) != '[')
        return;
    text_position start = text_tell(source);
    text_get(source);
    int next = skip_space(source);
    reader->is_wrapped = next == '[' || next == '{';
    if (!reader->is_wrapped)
        text_seek(source, start);
}

static bool inspect_first_row(jsonl_reader *reader, const reader_options *options,
                              data_error *error)
{
    text_source *source = &reader->source;
    if (options->header || options->decimal)
        return data_fail(error, "%s: --header and --decimal are for CSV, not JSON", source->name);
    if (!text_grow(source, &reader->value))
        return text_check(source, error);
    unwrap(reader);
    read_result result = find_row(reader, error);
    if (result != READ_ROW)
        return result == READ_END && data_fail(error, "%s: is empty", source->name);
    text_position start = text_tell(source);
    reader->first_line = start.line;
    if (!choose_keys(reader, options, error))
        return false;
    text_seek(source, start);
    vector_row unused = {0};
    row_state state = {.row = &unused};
    if (!read_row(reader, &state, error))
        return false;
    if (state.count < 1 || state.count > READER_MAX_DIM)
        return text_fail(source, start.line, error,
                         "the vector has %zu components; 1 to %d are allowed", state.count,
                         READER_MAX_DIM);
    reader->base.dim = state.count;
    reader->base.has_ids = reader->id.strength > 0;
    text_seek(source, start);
    text_stop_holding(source);
    return true;
}

static void release(vector_reader *base)
{
    jsonl_reader *reader = (jsonl_reader *)base;
    free(reader->value.bytes);
    text_close(&reader->source);
}

vector_reader *jsonl_reader_open(FILE *file, const char *name, const reader_options *options,
                                 data_error *error)
{
    jsonl_reader *reader = reader_allocate(sizeof *reader, name, error);
    if (!reader)
        return NULL;
    reader->base.next = next_row;
    reader->base.release = release;
    text_open(&reader->source, file, name);
    if (inspect_first_row(reader, options, error))
        return &reader->base;
    reader_close(&reader->base);
    return NULL;
}
