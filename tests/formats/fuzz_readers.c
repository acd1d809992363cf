/* libFuzzer targets for the readers; FUZZ_BINARY, FUZZ_CSV or FUZZ_JSONL chooses which.
 * The first byte picks the format or the options. Any input must give finite rows or a message. */
#include <math.h>
#include <stdlib.h>

#include "formats/file_reader.h"
#include "formats/id_reader.h"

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
#else
    {"v.csv", {0}},
    {"v.csv", {.dim = 2}},
    {"v.csv", {.id_column = "none", .header = "no"}},
    {"v.csv", {.id_column = "2", .header = "yes", .decimal = "comma"}},
    {"v.csv", {.columns = "2-"}},
    {"v.csv", {.id_column = "a", .columns = "b"}},
#endif
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_vectors(FILE *file, const variant *chosen)
{
    data_error error = {{0}};
    vector_reader *reader = reader_open_stream(file, chosen->name, &chosen->options, &error);
    if (reader && (reader->dim < 1 || reader->dim > READER_MAX_DIM))
        abort();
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
    free(row.values);
    reader_close(reader);
}

static void read_ids(FILE *file, const char *name)
{
    data_error error;
    uint64_t id;
    id_reader *reader = id_reader_open_stream(file, name, &error);
    while (reader && id_reader_next(reader, &id, &error) == READ_ROW)
        continue;
    id_reader_close(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FILE *file = size > 1 ? fmemopen((void *)(data + 1), size - 1, "rb") : NULL;
    if (!file)
        return 0;
    const variant *chosen = &variants[data[0] % 16 % COUNT_OF(variants)];
    if (data[0] >= 0xf0)
        read_ids(file, chosen->name);
    else
        read_vectors(file, chosen);
    (void)fclose(file);
    return 0;
}
