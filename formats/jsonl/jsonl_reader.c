/* A streaming reader of JSON rows, which may also be indented or wrapped in one array. The id and
 * the vector are where the user's paths lead, or else at keys that the first row suggests. */
#include "formats/jsonl/jsonl_reader.h"

#include <inttypes.h>
#include <string.h>

#include "formats/jsonl/json_scanner.h"
#include "formats/jsonl/json_search.h"
#include "formats/text/column_name.h"
#include "formats/text/id.h"
#include "formats/text/list.h"

#define MAX_PATH_BYTES 255
#define COLUMNS_ADVICE "; --columns says which key is the vector"

/* How good a reason there is to take a key. The first three are also name_means_id()'s results. */
typedef enum key_strength {
    NO_KEY,
    PLAUSIBLE, /* Named like an id; or any array of numbers. */
    WELL_NAMED,
    CHOSEN_BY_USER
} key_strength;

/* Where the rows have their id, or their vector. */
typedef struct key_choice {
    char path[MAX_PATH_BYTES + 1];
    key_strength strength;
    bool is_tied;
    bool is_own_key; /* Of the row itself, so that any dots in it are part of its name. */
} key_choice;

typedef struct jsonl_reader {
    vector_reader base;
    json_scanner json;
    int wrapper_bracket; /* That comes next of an array around the rows: '[', then ']'; or 0. */
    bool ignores_ids;
    bool walks_arrays; /* A row that is an array holds the vector, rather than being it. */
    key_choice id, vector;
    uint64_t first_line;
    uint64_t last_line; /* Of the latest row. */
} jsonl_reader;

#define fail_row(reader, ...)                                                                      \
    text_fail(&(reader)->json.source, (reader)->json.row_line, __VA_ARGS__)

/* Moves past what lies between rows, and counts the lines that have nothing else. */
static int skip_between_rows(jsonl_reader *reader)
{
    text_source *source = &reader->json.source;
    skip_reason reason = SKIP_BLANK;
    for (bool is_empty = true;; text_get(source)) {
        int next = text_peek(source);
        if (next == '\n' || next == EOF) {
            if (source->line > reader->last_line && (next == '\n' || !is_empty))
                skipped_add(&reader->base.skipped, reason, source->line, 1);
            if (next == EOF)
                return EOF;
            reason = SKIP_BLANK;
        } else if (next == reader->wrapper_bracket) {
            reader->wrapper_bracket = next == '[' ? ']' : 0;
            reason = SKIP_FRAME;
        } else if (next == ',' || next == 0x1e) { /* RFC 7464's record separator. */
            reason = SKIP_FRAME;
        } else if (!strchr(" \t" BYTE_ORDER_MARK, next)) { /* Joined files have marks within. */
            return next;
        }
        is_empty = next == '\n';
    }
}

static read_result find_row(jsonl_reader *reader, data_error *error)
{
    json_scanner *json = &reader->json;
    text_start_row(&json->source);
    int next = skip_between_rows(reader);
    json->row_line = json->source.line;
    if (next == '{' || next == '[')
        return READ_ROW;
    if (next == EOF && !reader->wrapper_bracket)
        return text_check(&json->source, error) ? READ_END : READ_ERROR;
    json_fail_expected(json, next == EOF ? "']'" : "an object or an array", error);
    return READ_ERROR;
}

static bool is_path_of(const key_choice *choice, span path)
{
    return span_drop_prefix(&path, choice->path) && path.length == 0;
}

static bool is_at(const json_scanner *json, const key_choice *choice)
{
    return choice->strength != NO_KEY && is_path_of(choice, json_path(json)) &&
           (json->depth == 1 || !choice->is_own_key);
}

static bool is_above(const json_scanner *json, const key_choice *choice)
{
    span here = json_path(json);
    return !choice->is_own_key && here.length < strlen(choice->path) &&
           choice->path[here.length] == '.' && memcmp(choice->path, here.start, here.length) == 0;
}

/* These two rate one of the row's own members, whose value has just been read. */

static key_strength strength_as_vector(const json_scanner *json)
{
    if (!list_is_meant(json_value(json)))
        return NO_KEY;
    return name_means_vector(json_path(json)) ? WELL_NAMED : PLAUSIBLE;
}

static key_strength strength_as_id(const jsonl_reader *reader)
{
    const json_scanner *json = &reader->json;
    key_strength strength = (key_strength)name_means_id(json_path(json));
    return strength == NO_KEY || reader->ignores_ids || list_is_meant(json_value(json)) ? NO_KEY
                                                                                        : strength;
}

/* The ends of messages about a key that was guessed. */

static const char *id_advice(const jsonl_reader *reader)
{
    return reader->id.strength == CHOSEN_BY_USER
               ? ""
               : "; --id-column says which key is the id, and --id-column none numbers the rows";
}

static const char *vector_advice(const jsonl_reader *reader)
{
    return reader->vector.strength == PLAUSIBLE ? COLUMNS_ADVICE : "";
}

typedef struct row_state {
    jsonl_reader *reader;
    vector_row *row;
    size_t capacity, count;
    bool has_id, has_vector;
    bool lacks_vector; /* The row has been read to its end without one. */
} row_state;

static bool take_vector(row_state *state, data_error *error)
{
    jsonl_reader *reader = state->reader;
    span value = json_value(&reader->json);
    state->has_vector = true;
    return list_parse(value, LIST_PRINTED, state->row->values, state->capacity, &state->count,
                      error) ||
           fail_row(reader, error, "%s%s", error->message, vector_advice(reader));
}

static bool take_id(row_state *state, data_error *error)
{
    jsonl_reader *reader = state->reader;
    span value = json_value(&reader->json);
    state->has_id = true;
    const char *cause = id_parse(value, &state->row->id);
    return !cause || fail_row(reader, error, "\"%s\": '%.*s' %s%s", reader->id.path,
                              SPAN_EXCERPT(value), cause, id_advice(reader));
}

/* Fails at a key that is better named than the one which the first row suggested. */
static bool check_guesses(jsonl_reader *reader, data_error *error)
{
    const json_scanner *json = &reader->json;
    if (reader->vector.strength < WELL_NAMED && strength_as_vector(json) == WELL_NAMED)
        return fail_row(reader, error,
                        "has a vector at \"%.*s\", but line %" PRIu64
                        " has none there" COLUMNS_ADVICE,
                        SPAN_EXCERPT(json_path(json)), reader->first_line);
    if (reader->id.strength < WELL_NAMED && strength_as_id(reader) == WELL_NAMED)
        return fail_row(reader, error, "has an id, but line %" PRIu64 " has none named \"id\"%s",
                        reader->first_line, id_advice(reader));
    return true;
}

static bool take_member(void *context, data_error *error)
{
    row_state *state = context;
    jsonl_reader *reader = state->reader;
    json_scanner *json = &reader->json;
    bool is_vector = is_at(json, &reader->vector), is_id = is_at(json, &reader->id);
    if ((is_vector && state->has_vector) || (is_id && state->has_id))
        return fail_row(reader, error, "has the key \"%s\" twice",
                        is_vector ? reader->vector.path : reader->id.path);
    if (!is_vector && (is_above(json, &reader->vector) || is_above(json, &reader->id)) &&
        json_at_container(json))
        return json_walk(json, take_member, state, error);
    if (!json_read_value(json, error))
        return false;
    if (is_vector)
        return take_vector(state, error);
    if (is_id)
        return take_id(state, error);
    return json->depth > 1 || check_guesses(reader, error);
}

static bool fail_no_vector(const jsonl_reader *reader, data_error *error)
{
    if (reader->vector.strength == NO_KEY)
        return fail_row(reader, error,
                        "has no array of numbers at its top level, such as \"vector\": [1,2,3]");
    return fail_row(reader, error, "lacks the key \"%s\"%s", reader->vector.path,
                    reader->vector.strength == CHOSEN_BY_USER ? "" : COLUMNS_ADVICE);
}

static bool read_row(row_state *state, data_error *error)
{
    jsonl_reader *reader = state->reader;
    json_scanner *json = &reader->json;
    state->row->line = json->row_line;
    bool ok = json_peek(json) == '{' || reader->walks_arrays
                  ? json_walk(json, take_member, state, error)
                  : json_read_value(json, error) && take_vector(state, error);
    if (!ok)
        return false;
    reader->last_line = json->source.line;
    state->lacks_vector = !state->has_vector;
    if (state->lacks_vector)
        return fail_no_vector(reader, error);
    if (!state->has_id && reader->id.strength != NO_KEY)
        return fail_row(reader, error, "lacks the key \"%s\"%s", reader->id.path,
                        id_advice(reader));
    return text_check(&json->source, error);
}

static read_result next_row(vector_reader *base, vector_row *row, data_error *error)
{
    jsonl_reader *reader = (jsonl_reader *)base;
    read_result result = find_row(reader, error);
    if (result != READ_ROW)
        return result;
    row_state state = {.reader = reader, .row = row, .capacity = base->dim};
    if (!read_row(&state, error))
        return READ_ERROR;
    if (state.count == base->dim)
        return READ_ROW;
    text_error_set(&reader->json.source, row->line, error,
                   "the vector has %zu components, but that on line %" PRIu64 " has %zu%s",
                   state.count, reader->first_line, base->dim, vector_advice(reader));
    return READ_ERROR;
}

static void offer_key(key_choice *choice, span path, key_strength strength)
{
    if (strength > choice->strength) {
        *choice = (key_choice){.strength = strength, .is_own_key = strength != CHOSEN_BY_USER};
        memcpy(choice->path, path.start, path.length);
    } else if (strength != NO_KEY && strength == choice->strength) {
        choice->is_tied |= !is_path_of(choice, path);
    }
}

static bool offer_member(void *context, data_error *error)
{
    jsonl_reader *reader = context;
    json_scanner *json = &reader->json;
    if (!json_read_value(json, error))
        return false;
    reader->id.is_own_key |= is_at(json, &reader->id);
    reader->vector.is_own_key |= is_at(json, &reader->vector);
    if (json_path(json).length <= MAX_PATH_BYTES) {
        offer_key(&reader->id, json_path(json), strength_as_id(reader));
        offer_key(&reader->vector, json_path(json), strength_as_vector(json));
    }
    return true;
}

static bool take_path(key_choice *choice, const char *path, const char *option, data_error *error)
{
    if (path && strlen(path) > MAX_PATH_BYTES)
        return data_fail(error, "%s takes a path of at most %d bytes", option, MAX_PATH_BYTES);
    if (path)
        offer_key(choice, span_of(path), CHOSEN_BY_USER);
    return true;
}

static bool choose_keys(jsonl_reader *reader, const reader_options *options, data_error *error)
{
    json_scanner *json = &reader->json;
    reader->ignores_ids = options->id_column && strcmp(options->id_column, "none") == 0;
    if (!take_path(&reader->vector, options->columns, "--columns", error) ||
        (!reader->ignores_ids && !take_path(&reader->id, options->id_column, "--id-column", error)))
        return false;
    if (json_peek(json) == '[') {
        reader->walks_arrays = options->columns != NULL;
        return true;
    }
    if (!json_walk(json, offer_member, reader, error))
        return false;
    if (reader->vector.is_tied)
        return fail_row(reader, error,
                        "several keys hold arrays: say which is the vector with --columns");
    if (reader->id.is_tied)
        return fail_row(reader, error,
                        "several keys are named like ids: say which with --id-column");
    return true;
}

/* Adds to the message the path of a vector in the row at `start`, if it has one. Returns false. */
static bool suggest_path(jsonl_reader *reader, text_position start, data_error *error)
{
    char path[MAX_PATH_BYTES + 1];
    text_seek(&reader->json.source, start);
    if (json_find_longest_list(&reader->json, path, sizeof path))
        data_error_set(error, "%s; --columns %s reaches an array of numbers", error->message, path);
    return false;
}

/* Notes whether an array wraps all the rows. */
static void look_for_wrapper(jsonl_reader *reader)
{
    json_scanner *json = &reader->json;
    text_position start = text_tell(&json->source);
    if (json_peek(json) == '[') {
        text_get(&json->source);
        reader->wrapper_bracket = json_at_container(json) ? '[' : 0;
    }
    text_seek(&json->source, start);
}

static void describe_guesses(jsonl_reader *reader)
{
    vector_reader *base = &reader->base;
    base->has_ids = reader->id.strength != NO_KEY;
    base->ids_are_guessed = reader->id.strength == PLAUSIBLE;
    if (reader->vector.strength == PLAUSIBLE)
        reader_remark(base, "took \"%.40s\" for the vector; --columns names another key or a path",
                      reader->vector.path);
}

static bool inspect_first_row(jsonl_reader *reader, const reader_options *options,
                              data_error *error)
{
    text_source *source = &reader->json.source;
    if (options->header || options->decimal)
        return data_fail(error, "%s: --header and --decimal are for CSV, not JSON", source->name);
    look_for_wrapper(reader);
    read_result result = find_row(reader, error);
    if (result != READ_ROW)
        return result == READ_END && data_fail(error, "%s: is empty", source->name);
    text_position start = text_tell(source);
    reader->first_line = start.line;
    if (!choose_keys(reader, options, error))
        return false;
    text_seek(source, start);
    vector_row unused = {0};
    row_state state = {.reader = reader, .row = &unused};
    if (text_peek(source) == '{' && reader->vector.strength == NO_KEY)
        return fail_no_vector(reader, error) || suggest_path(reader, start, error);
    if (!read_row(&state, error))
        return state.lacks_vector && suggest_path(reader, start, error);
    if (state.count < 1 || state.count > READER_MAX_DIM)
        return fail_row(reader, error, "the vector has %zu components; 1 to %d are allowed%s",
                        state.count, READER_MAX_DIM, vector_advice(reader));
    reader->base.dim = state.count;
    describe_guesses(reader);
    text_seek(source, start);
    text_stop_holding(source);
    return true;
}

static void release(vector_reader *base)
{
    json_close(&((jsonl_reader *)base)->json);
}

vector_reader *jsonl_reader_open(FILE *file, const char *name, const reader_options *options,
                                 data_error *error)
{
    jsonl_reader *reader = reader_allocate(sizeof *reader, name, error);
    if (!reader)
        return NULL;
    reader->base.next = next_row;
    reader->base.release = release;
    if (json_open(&reader->json, file, name, error) && inspect_first_row(reader, options, error))
        return &reader->base;
    reader_close(&reader->base);
    return NULL;
}
