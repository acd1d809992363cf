/* A row is a word and its numbers, between spaces. Nothing is quoted and nothing is a comment,
 * since '"' and '#' are words. A word may hold spaces, so the numbers are taken from the end. */
#include "formats/words/words_reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "formats/stream/text_source.h"
#include "formats/text/number.h"

typedef struct words_reader {
    vector_reader base;
    text_source source;
    text_buffer text;
    span rest; /* Of the current line, without the fields that have been taken off its end. */
    uint64_t line, first_line;
    bool has_count_line;
    uint64_t promised; /* Rows, by the count line. */
} words_reader;

/* Reads the next line that is not blank. */
static read_result read_line(words_reader *reader, data_error *error)
{
    text_source *source = &reader->source;
    for (text_start_row(source); text_peek(source) != EOF; text_start_row(source)) {
        reader->line = source->line;
        reader->text.length = 0;
        for (int next; (next = text_get(source)) != '\n' && next != EOF;)
            text_keep(source, &reader->text, next);
        reader->rest = (span){reader->text.bytes, reader->text.length};
        if (span_trim(reader->rest).length > 0)
            return text_check(source, error) ? READ_ROW : READ_ERROR;
        skipped_add(&reader->base.skipped, SKIP_BLANK, reader->line, 1);
    }
    return text_check(source, error) ? READ_END : READ_ERROR;
}

static span take_last_field(span *text)
{
    while (text->length > 0 && is_space(text->start[text->length - 1]))
        text->length--;
    size_t end = text->length;
    while (text->length > 0 && !is_space(text->start[text->length - 1]))
        text->length--;
    return (span){text->start + text->length, end - text->length};
}

/* Counts the numbers that end the text. The first field is a word, be it "1990" or "nan". */
static size_t count_numbers(span text)
{
    size_t count = 0;
    while (number_is_meant(take_last_field(&text)) && text.length > 0)
        count++;
    return count;
}

static bool read_vector(words_reader *reader, float *values, data_error *error)
{
    size_t dim = reader->base.dim, taken = 0;
    for (; taken < dim; taken++) {
        span field = take_last_field(&reader->rest);
        if (reader->rest.length == 0)
            break;
        const char *cause = number_parse(field, '.', &values[dim - 1 - taken]);
        if (cause)
            return text_fail(&reader->source, reader->line, error, "'%.*s' %s", SPAN_EXCERPT(field),
                             cause);
    }
    size_t count = taken + count_numbers(reader->rest);
    bool may_follow_count_line = !reader->has_count_line && dim == 1;
    return count == dim ||
           text_fail(&reader->source, reader->line, error,
                     "has %zu numbers after its word, but line %" PRIu64 " %s %zu%s", count,
                     reader->first_line, reader->has_count_line ? "promises" : "has", dim,
                     may_follow_count_line ? "; --format word2vec reads that as counts" : "");
}

static read_result next_row(vector_reader *base, vector_row *row, data_error *error)
{
    words_reader *reader = (words_reader *)base;
    bool is_read_already = base->rows_read == 0 && !reader->has_count_line;
    read_result result = is_read_already ? READ_ROW : read_line(reader, error);
    read_result expected = base->rows_read < reader->promised ? READ_ROW : READ_END;
    if (reader->has_count_line && result != READ_ERROR && result != expected) {
        text_error_set(&reader->source, reader->line, error,
                       "%s, but line %" PRIu64 " promises %" PRIu64
                       " words; correct that, or remove it and say --format glove",
                       result == READ_END ? "the file ends early" : "is a word too many",
                       reader->first_line, reader->promised);
        return READ_ERROR;
    }
    row->line = reader->line;
    return result != READ_ROW || read_vector(reader, row->values, error) ? result : READ_ERROR;
}

static bool read_first_line(words_reader *reader, data_error *error)
{
    read_result result = read_line(reader, error);
    if (result != READ_ROW)
        return result == READ_END && data_fail(error, "%s: is empty", reader->base.name);
    reader->first_line = reader->line;
    uint64_t dim = count_numbers(reader->rest);
    if (reader->has_count_line) {
        if (!number_parse_whole(take_last_field(&reader->rest), &dim) ||
            !number_parse_whole(span_trim(reader->rest), &reader->promised))
            return text_fail(&reader->source, reader->line, error,
                             "is not the count of words and the dimension; --format glove reads "
                             "word vectors without those");
        skipped_add(&reader->base.skipped, SKIP_HEADER, reader->line, 1);
    }
    reader->base.dim = (size_t)dim;
    return (dim >= 1 && dim <= READER_MAX_DIM) ||
           text_fail(&reader->source, reader->line, error,
                     "the vector has %" PRIu64 " components; 1 to %d are allowed", dim,
                     READER_MAX_DIM);
}

static void release(vector_reader *base)
{
    words_reader *reader = (words_reader *)base;
    free(reader->text.bytes);
    text_close(&reader->source);
}

vector_reader *words_reader_open(FILE *file, const char *name, const reader_options *options,
                                 data_error *error)
{
    if (options->id_column || options->columns || options->header || options->decimal) {
        data_error_set(
            error, "%s: --id-column, --columns, --header and --decimal are not for word vectors",
            name);
        return NULL;
    }
    words_reader *reader = reader_allocate(sizeof *reader, name, error);
    if (!reader)
        return NULL;
    reader->base.next = next_row;
    reader->base.release = release;
    reader->has_count_line = options->format == FORMAT_WORD2VEC;
    text_open(&reader->source, file, name);
    text_stop_holding(&reader->source);
    if (read_first_line(reader, error))
        return &reader->base;
    reader_close(&reader->base);
    return NULL;
}
