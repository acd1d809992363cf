/* The binary formats. A header is checked against the limits, and against the file's size where
 * it has one, before anything is allocated for it. */
#include "formats/binary/binary_reader.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/float_bits.h"
#include "base/little_endian.h"
#include "formats/binary/flat_layout.h"
#include "formats/binary/npy_header.h"
#include "formats/stream/byte_source.h"

#define COLUMN_MAJOR_BLOCK_BYTES ((size_t)16 << 20)
#define DIM_PREFIX_BYTES 4

typedef struct binary_reader {
    vector_reader base;
    byte_source source;
    element_type element;
    uint64_t file_rows;   /* Unlike base.count, not cut by reader_limit(). */
    bool rows_repeat_dim; /* As in .fvecs. */
    bool column_major;
    bool may_have_distances; /* After the ids, as ground truth of the Big ANN Benchmarks has. */
    bool is_length_checked;
    off_t data_start;
    unsigned char *block; /* One row; or, when column-major, `block_rows` of each column. */
    size_t block_rows;
} binary_reader;

/* A row in the block. */
typedef struct raw_row {
    const unsigned char *first;
    size_t stride;
} raw_row;

static uint64_t load_bits(const unsigned char *bytes, element_type element)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < element.size; i++)
        bits = bits << 8 | bytes[element.big_endian ? i : element.size - 1 - i];
    return bits;
}

static bool is_negative(const unsigned char *bytes, element_type element)
{
    return element.kind == 'i' && (bytes[element.big_endian ? 0 : element.size - 1] & 0x80);
}

static double half_to_double(uint64_t bits)
{
    int exponent = (int)(bits >> 10 & 31);
    double fraction = (double)(bits & 1023);
    double magnitude = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31)
        magnitude = bits & 1023 ? NAN : INFINITY;
    return bits & 0x8000 ? -magnitude : magnitude;
}

/* The file does not say which extended format it holds. Like NumPy, take this machine's. */
static double extended_to_double(const unsigned char *bytes, element_type element)
{
    bool is_reversed = element.big_endian == HV_IS_LITTLE_ENDIAN;
    unsigned char ordered[sizeof(long double)];
    for (size_t i = 0; i < sizeof ordered; i++)
        ordered[i] = bytes[is_reversed ? sizeof ordered - 1 - i : i];
    long double value;
    memcpy(&value, ordered, sizeof value);
    return (double)value;
}

static double load_number(const unsigned char *bytes, element_type element)
{
    if (element.size > 8)
        return extended_to_double(bytes, element);
    uint64_t bits = load_bits(bytes, element);
    if (is_negative(bytes, element))
        return -(double)(~bits & UINT64_MAX >> (64 - 8 * element.size) % 64) - 1;
    if (element.kind != 'f')
        return (double)bits;
    if (element.size == 2)
        return half_to_double(bits);
    if (element.size == 4)
        return hv_float_of((uint32_t)bits);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static bool check_source(const binary_reader *reader, data_error *error)
{
    const char *failure = reader->source.failure;
    return !failure || data_fail(error, "%s: %s", reader->base.name, failure);
}

static size_t row_bytes_of(const binary_reader *reader)
{
    return reader->base.dim * reader->element.size;
}

static bool fail_short_read(const binary_reader *reader, data_error *error)
{
    return check_source(reader, error) && data_fail(error, "%s: is cut short in row %" PRIu64,
                                                    reader->base.name, reader->base.rows_read);
}

static bool read_column_block(binary_reader *reader, data_error *error)
{
    uint64_t first = reader->base.rows_read;
    uint64_t left = reader->file_rows - first;
    size_t rows = left < reader->block_rows ? (size_t)left : reader->block_rows;
    size_t size = reader->element.size;
    for (size_t column = 0; column < reader->base.dim; column++) {
        off_t offset = reader->data_start + (off_t)((column * reader->file_rows + first) * size);
        unsigned char *target = reader->block + column * reader->block_rows * size;
        if (fseeko(reader->source.file, offset, SEEK_SET) != 0 ||
            bytes_read(&reader->source, target, size * rows) != size * rows)
            return fail_short_read(reader, error);
    }
    return true;
}

static read_result read_dim_prefix(binary_reader *reader, data_error *error)
{
    unsigned char prefix[DIM_PREFIX_BYTES];
    size_t count = bytes_read(&reader->source, prefix, sizeof prefix);
    if (count == 0 && !reader->source.failure)
        return READ_END;
    if (count < sizeof prefix)
        fail_short_read(reader, error);
    else if (hv_load32(prefix) != reader->base.dim)
        data_error_set(error, "%s: row %" PRIu64 " has %" PRIu32 " dimensions, but row 0 has %zu",
                       reader->base.name, reader->base.rows_read, hv_load32(prefix),
                       reader->base.dim);
    else
        return READ_ROW;
    return READ_ERROR;
}

static read_result next_raw_row(binary_reader *reader, raw_row *row, data_error *error)
{
    uint64_t number = reader->base.rows_read;
    size_t size = reader->element.size;
    if (number == reader->file_rows) {
        if (reader->column_major || bytes_read(&reader->source, reader->block, 1) == 0)
            return check_source(reader, error) ? READ_END : READ_ERROR;
        data_error_set(error, "%s: has more than the %" PRIu64 " rows that its header claims",
                       reader->base.name, number);
        return READ_ERROR;
    }
    if (reader->column_major) {
        size_t in_block = (size_t)(number % reader->block_rows);
        *row = (raw_row){reader->block + in_block * size, reader->block_rows * size};
        return in_block > 0 || read_column_block(reader, error) ? READ_ROW : READ_ERROR;
    }
    /* Opening consumed the first row's prefix. */
    if (reader->rows_repeat_dim && number > 0) {
        read_result result = read_dim_prefix(reader, error);
        if (result != READ_ROW)
            return result;
    }
    *row = (raw_row){reader->block, size};
    if (bytes_read(&reader->source, reader->block, row_bytes_of(reader)) == row_bytes_of(reader))
        return READ_ROW;
    fail_short_read(reader, error);
    return READ_ERROR;
}

static read_result next_vector(vector_reader *base, vector_row *row, data_error *error)
{
    binary_reader *reader = (binary_reader *)base;
    raw_row raw;
    read_result result = next_raw_row(reader, &raw, error);
    if (result != READ_ROW)
        return result;
    element_type element = reader->element;
    bool is_plain = element.kind == 'f' && element.size == 4 && !element.big_endian;
    for (size_t i = 0; i < base->dim; i++) {
        const unsigned char *bytes = raw.first + i * raw.stride;
        double value = is_plain ? hv_float_of(hv_load32(bytes)) : load_number(bytes, element);
        if (!(fabs(value) <= FLT_MAX)) {
            const char *cause = isinf(value) ? "infinite" : "too large for a 32-bit float";
            data_error_set(error, "%s: row %" PRIu64 ": component %zu is %s", base->name,
                           base->rows_read, i, isnan(value) ? "NaN" : cause);
            return READ_ERROR;
        }
        row->values[i] = (float)value;
    }
    return READ_ROW;
}

read_result binary_reader_next_ids(vector_reader *base, uint64_t *ids, data_error *error)
{
    binary_reader *reader = (binary_reader *)base;
    raw_row raw;
    read_result result = next_raw_row(reader, &raw, error);
    if (result != READ_ROW)
        return result;
    for (size_t i = 0; i < base->dim; i++) {
        const unsigned char *bytes = raw.first + i * raw.stride;
        if (is_negative(bytes, reader->element)) {
            data_error_set(error, "%s: row %" PRIu64 ": the id %.0f is negative", base->name,
                           base->rows_read, load_number(bytes, reader->element));
            return READ_ERROR;
        }
        ids[i] = load_bits(bytes, reader->element);
    }
    base->rows_read++;
    return READ_ROW;
}

static bool read_header(binary_reader *reader, data_format format, bool as_ids, uint64_t *dim,
                        data_error *error)
{
    if (format == FORMAT_NPY) {
        npy_header header;
        if (!npy_header_read(&reader->source, reader->base.name, &header, error))
            return false;
        if (header.axis_count == 1) {
            header.shape[1] = as_ids ? 1 : header.shape[0];
            header.shape[0] = as_ids ? header.shape[0] : 1;
        }
        reader->element = header.element;
        reader->column_major = header.column_major && header.shape[0] > 1 && header.shape[1] > 1;
        reader->file_rows = header.shape[0];
        *dim = header.shape[1];
        return true;
    }
    const flat_layout *layout = flat_layout_of(format);
    reader->element = layout->component;
    if (as_ids && !layout->max_id && reader->element.kind != 'f')
        return data_fail(error, "%s: holds vectors of bytes, not ids", reader->base.name);
    if (as_ids && layout->max_id == UINT32_MAX)
        reader->element.kind = 'u';
    reader->may_have_distances = as_ids && format == FORMAT_IBIN;
    reader->rows_repeat_dim = layout->rows_repeat_dim;
    unsigned char header[8];
    size_t size = reader->rows_repeat_dim ? DIM_PREFIX_BYTES : sizeof header;
    if (bytes_read(&reader->source, header, size) != size)
        return data_fail(error, "%s: is empty, or ends inside its header", reader->base.name);
    reader->file_rows = reader->rows_repeat_dim ? READER_UNKNOWN_COUNT : hv_load32(header);
    *dim = hv_load32(header + size - 4);
    return true;
}

/* Compares the header with the number of bytes that follow it. */
static bool check_length(binary_reader *reader, uint64_t bytes, data_error *error)
{
    const char *name = reader->base.name;
    reader->is_length_checked = true;
    uint64_t row_bytes = row_bytes_of(reader);
    if (reader->rows_repeat_dim) {
        bytes += DIM_PREFIX_BYTES;
        row_bytes += DIM_PREFIX_BYTES;
        reader->base.count = bytes / row_bytes;
        if (bytes % row_bytes == 0)
            return true;
        return data_fail(error,
                         "%s: is cut short or has rows of several sizes: %" PRIu64
                         " bytes are not whole rows of %zu dimensions",
                         name, bytes, reader->base.dim);
    }
    uint64_t rows = bytes / row_bytes;
    bool has_distances = reader->may_have_distances && rows == 2 * reader->file_rows;
    if (bytes % row_bytes == 0 && (rows == reader->file_rows || has_distances))
        return true;
    return data_fail(error,
                     "%s: the header claims %" PRIu64 " rows of %" PRIu64 " bytes, but %" PRIu64
                     " bytes follow it",
                     name, reader->file_rows, row_bytes, bytes);
}

/* A pipe or a compressed file has no length to go by, and is checked as it is read. */
static bool measure_file(binary_reader *reader, data_error *error)
{
    const char *name = reader->base.name;
    FILE *file = reader->source.file;
    reader->data_start = reader->source.is_compressed ? -1 : ftello(file);
    if (reader->data_start < 0 || fseeko(file, 0, SEEK_END) != 0)
        return !reader->column_major ||
               data_fail(error,
                         "%s: a Fortran-order array cannot be read from a pipe or a .gz file",
                         name);
    uint64_t bytes = (uint64_t)(ftello(file) - reader->data_start);
    if (fseeko(file, reader->data_start, SEEK_SET) != 0)
        return data_fail(error, "%s: %s", name, strerror(errno));
    return check_length(reader, bytes, error);
}

bool binary_reader_check_rest(vector_reader *base, data_error *error)
{
    binary_reader *reader = (binary_reader *)base;
    if (reader->is_length_checked)
        return true;
    uint64_t bytes = base->rows_read * row_bytes_of(reader) + bytes_drain(&reader->source);
    if (reader->rows_repeat_dim && base->rows_read > 0)
        bytes += (base->rows_read - 1) * DIM_PREFIX_BYTES;
    return check_source(reader, error) && check_length(reader, bytes, error);
}

static bool prepare(binary_reader *reader, data_format format, bool as_ids, data_error *error)
{
    const char *name = reader->base.name;
    uint64_t dim = 0;
    if (!format_check_supported(format, name, error))
        return false;
    bool has_header = read_header(reader, format, as_ids, &dim, error);
    /* Where the source has failed, that is the cause. */
    if (!check_source(reader, error) || !has_header)
        return false;
    if (dim < 1 || dim > READER_MAX_DIM)
        return data_fail(error, "%s: the header claims %" PRIu64 " dimensions; 1 to %d are allowed",
                         name, dim, READER_MAX_DIM);
    if (as_ids && reader->element.kind == 'f')
        return data_fail(error, "%s: holds floats, but ids must be integers", name);
    reader->base.dim = (size_t)dim;
    reader->base.count = reader->file_rows;
    if (!measure_file(reader, error))
        return false;
    size_t row_bytes = row_bytes_of(reader);
    reader->block_rows = reader->column_major ? COLUMN_MAJOR_BLOCK_BYTES / row_bytes : 1;
    if (reader->column_major && reader->block_rows > reader->file_rows)
        reader->block_rows = (size_t)reader->file_rows;
    reader->block = data_allocate(reader->block_rows, row_bytes, error);
    return reader->block != NULL;
}

static void release(vector_reader *base)
{
    binary_reader *reader = (binary_reader *)base;
    free(reader->block);
    bytes_close(&reader->source);
}

static vector_reader *open_binary(FILE *file, const char *name, data_format format, bool as_ids,
                                  data_error *error)
{
    binary_reader *reader = reader_allocate(sizeof *reader, name, error);
    if (!reader)
        return NULL;
    reader->source = bytes_open(file, name);
    reader->base.next = next_vector;
    reader->base.release = release;
    if (prepare(reader, format, as_ids, error))
        return &reader->base;
    reader_close(&reader->base);
    return NULL;
}

vector_reader *binary_reader_open(FILE *file, const char *name, data_format format,
                                  data_error *error)
{
    return open_binary(file, name, format, false, error);
}

vector_reader *binary_reader_open_ids(FILE *file, const char *name, data_format format,
                                      data_error *error)
{
    return open_binary(file, name, format, true, error);
}
