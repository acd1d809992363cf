/* libFuzzer targets for the readers; FUZZ_BINARY, FUZZ_CSV, FUZZ_IDS, FUZZ_JSONL or FUZZ_WORDS
 * chooses which. The first byte picks the format or the options. Any input must give finite rows or
 * a message, and no line of text may go uncounted. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/file_reader.h"
#include "formats/id_reader.h"
#include "formats/text/span.h"

typedef struct variant {
    const char *name;
    reader_options options;
} variant;

static const variant variants[] = {
#if defined(FUZZ_BINARY)
    {"v.npy", {0}}, {"v.fvecs", {0}}, {"v.ivecs", {0}}, {"v.fbin", {0}}, {"v.ibin", {0}},
#elif defined(FUZZ_JSONL)
    {"v.jsonl", {0}},
    {"v.jsonl", {.id_column = "none"}},
    {"v.jsonl", {.id_column = "a", .columns = "b"}},
#elif defined(FUZZ_WORDS)
    {"v.vec", {0}},
    {"v.txt", {.format = FORMAT_GLOVE}},
#elif defined(FUZZ_IDS)
    {"v.txt", {0}},
#else
    {"v.csv", {0}},
    {"v.csv", {.dim = 2}},
    {"v.csv", {.id_column = "none", .header = "no"}},
    {"v.csv", {.id_column = "2", .header = "yes", .decimal = "comma"}},
    {"v.csv", {.columns = "2-"}},
    {"v.csv", {.id_column = "a", .columns = "b"}},
    {"v.csv", {.delimiter = "tab", .quotes = "no"}},
    {"v.csv", {.quotes = "yes"}},
#endif
};

#if defined(FUZZ_IDS)
#define FIRST_BYTE_FOR_IDS 0
#else
#define FIRST_BYTE_FOR_IDS 0xf0
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* For text that is so plain that each row is one line, and each line ends with a line feed. */
static void check_lines(span text, uint64_t rows, const skipped_lines *skipped)
{
#if !defined(FUZZ_BINARY) && !defined(FUZZ_JSONL)
    uint64_t lines = 0;
    for (size_t i = 0; i < text.length; i++) {
        if (strchr("\"\r\x1f\xfe\xff", text.start[i]))
            return;
        lines += text.start[i] == '\n';
    }
    if (text.start[text.length - 1] == '\n' && rows + skipped->total != lines)
        abort();
#else
    (void)text, (void)rows, (void)skipped;
#endif
}

static void read_vectors(FILE *file, span text, const variant *chosen)
{
    data_error error = {{0}};
    vector_reader *reader = reader_open_stream(file, chosen->name, &chosen->options, &error);
    if (reader && (reader->dim < 1 || reader->dim > READER_MAX_DIM))
        abort();
    if (reader)
        reader->checks_ids = true;
    /* Exactly `dim` floats, so that the address sanitizer sees an overrun. */
    vector_row row = {.values = reader ? calloc(reader->dim, sizeof(float)) : NULL};
    read_result result = READ_ERROR;
    while (row.values) {
        row.values[reader->dim - 1] = NAN;
        if ((result = reader_next(reader, &row, &error)) != READ_ROW)
            break;
        for (size_t i = 0; i < reader->dim; i++)
            if (!isfinite(row.values[i]))
                abort();
    }
    if (result == READ_ERROR && !error.message[0])
        abort();
    if (result == READ_END)
        check_lines(text, reader->rows_read, &reader->skipped);
    free(row.values);
    reader_close(reader);
}

static void read_ids(FILE *file, span text, const char *name)
{
    data_error error;
    uint64_t id, count = 0;
    read_result result = READ_ERROR;
    id_reader *reader = id_reader_open_stream(file, name, &error);
    while (reader && (result = id_reader_next(reader, &id, &error)) == READ_ROW)
        count++;
    if (result == READ_END)
        check_lines(text, count, id_reader_skipped(reader));
    id_reader_close(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FILE *file = size > 1 ? fmemopen((void *)(data + 1), size - 1, "rb") : NULL;
    if (!file)
        return 0;
    span text = {(const char *)data + 1, size - 1};
    int first = data[0];
    const variant *chosen = &variants[first % 16 % COUNT_OF(variants)];
    if (first >= FIRST_BYTE_FOR_IDS)
        read_ids(file, text, chosen->name);
    else
        read_vectors(file, text, chosen);
    (void)fclose(file);
    return 0;
}
