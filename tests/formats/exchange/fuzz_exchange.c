/* A libFuzzer target for the formats of bytes, paths into JSON, and gzip. The first byte picks the
 * format and the options. The rest is read as it is, as if it were gzip, and once compressed, which
 * must make no difference. */
#include <math.h>
#include <stdlib.h>
#include <zlib.h>

#include "formats/file_reader.h"

static const reader_options variants[] = {
    {.format = FORMAT_BVECS},
    {.format = FORMAT_U8BIN},
    {.format = FORMAT_I8BIN},
    {.format = FORMAT_FVECS},
    {.format = FORMAT_JSONL},
    {.format = FORMAT_JSONL, .columns = "a.0.b"},
    {.format = FORMAT_JSONL, .columns = "a.b", .id_column = "a.a"},
    {.format = FORMAT_JSONL, .columns = "1", .id_column = "0"},
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Returns a checksum of the rows, or -1 for an error. */
static int64_t read_all(const void *bytes, size_t size, const char *name,
                        const reader_options *options)
{
    FILE *file = fmemopen((void *)bytes, size, "rb");
    data_error error = {{0}};
    vector_reader *reader = reader_open_stream(file, name, options, &error);
    vector_row row = {.values = reader ? calloc(reader->dim, sizeof(float)) : NULL};
    read_result result = READ_ERROR;
    uLong sum = 0;
    while (row.values && (result = reader_next(reader, &row, &error)) == READ_ROW) {
        for (size_t i = 0; i < reader->dim; i++)
            if (!isfinite(row.values[i]))
                abort();
        sum = crc32(sum, (const Bytef *)row.values, (uInt)(reader->dim * sizeof(float)));
    }
    if (result == READ_ERROR && !error.message[0])
        abort();
    free(row.values);
    reader_close(reader);
    (void)fclose(file);
    return result == READ_END ? (int64_t)sum : -1;
}

static int64_t read_compressed(const uint8_t *bytes, size_t size, const reader_options *options)
{
    z_stream stream = {.next_in = (Bytef *)bytes, .avail_in = (uInt)size};
    if (deflateInit2(&stream, 1, Z_DEFLATED, 16 + 9, 1, Z_DEFAULT_STRATEGY) != Z_OK)
        abort();
    stream.avail_out = (uInt)deflateBound(&stream, size);
    Bytef *compressed = stream.next_out = malloc(stream.avail_out);
    if (deflate(&stream, Z_FINISH) != Z_STREAM_END)
        abort();
    int64_t sum = read_all(compressed, stream.total_out, "v.gz", options);
    (void)deflateEnd(&stream);
    free(compressed);
    return sum;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    const reader_options *options = &variants[data[0] % COUNT_OF(variants)];
    (void)read_all(data + 1, size - 1, "v.gz", options);
    if (read_all(data + 1, size - 1, "v", options) != read_compressed(data + 1, size - 1, options))
        abort();
    return 0;
}
