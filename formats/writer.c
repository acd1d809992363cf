/* Writes each format so that its reader gets the same bits back. Binary output is little-endian. */
#include "formats/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/little_endian.h"
#include "formats/binary/flat_layout.h"
#include "formats/binary/npy_header.h"

struct data_writer {
    FILE *file;
    data_format format;
    const flat_layout *flat; /* NULL for .npy and text. */
    bool holds_ids;
    size_t width;
    uint64_t rows_left;
    char path[DATA_PATH_MAX];
    char partial_path[DATA_PATH_MAX]; /* Empty when writing to a stream. */
    unsigned char row[];              /* Room for `width` 64-bit elements. */
};

static bool fail_write(const data_writer *writer, data_error *error)
{
    return data_fail(error, "%s: %s", writer->path, strerror(errno));
}

static bool check_stream(const data_writer *writer, data_error *error)
{
    return !ferror(writer->file) || fail_write(writer, error);
}

static void put_word(data_writer *writer, uint64_t value)
{
    unsigned char bytes[4];
    hv_store32(bytes, (uint32_t)value);
    (void)fwrite(bytes, sizeof bytes, 1, writer->file);
}

static char separator(const data_writer *writer)
{
    return writer->format == FORMAT_TSV ? '\t' : ',';
}

static void put_header(data_writer *writer)
{
    if (writer->flat && !writer->flat->rows_repeat_dim) {
        put_word(writer, writer->rows_left);
        put_word(writer, writer->width);
    } else if (writer->format == FORMAT_NPY) {
        size_t columns = writer->holds_ids && writer->width == 1 ? 0 : writer->width;
        npy_header_write(writer->file, writer->holds_ids ? "<u8" : "<f4", writer->rows_left,
                         columns);
    } else if (!writer->holds_ids &&
               (writer->format == FORMAT_CSV || writer->format == FORMAT_TSV)) {
        (void)fputs("id", writer->file);
        for (size_t i = 0; i < writer->width; i++)
            (void)fprintf(writer->file, "%cv%zu", separator(writer), i);
        (void)fputc('\n', writer->file);
    }
}

static bool check_format(const data_writer *writer, data_error *error)
{
    data_format format = writer->format;
    const flat_layout *flat = writer->flat;
    if (!format_check_supported(format, writer->path, error))
        return false;
    if (path_is_gzipped(writer->path))
        return data_fail(error,
                         "%s: .gz is only read: leave it out of the name, and run gzip after",
                         writer->path);
    if (format_holds_words(format))
        return data_fail(error, "%s: word2vec and glove are only read: an index holds no words",
                         writer->path);
    if (writer->holds_ids && ((flat && !flat->max_id) || format == FORMAT_JSONL))
        return data_fail(error, "%s: ids go in a .txt, .npy, .ibin or .ivecs file", writer->path);
    if (!writer->holds_ids && flat && flat->max_id)
        return data_fail(error, "%s: .ivecs and .ibin hold integers, not vectors", writer->path);
    if (flat && !flat->rows_repeat_dim && writer->rows_left > UINT32_MAX)
        return data_fail(error, "%s: this format holds at most 2^32 - 1 rows", writer->path);
    return true;
}

static bool open_file(data_writer *writer, const char *path, data_error *error)
{
    struct stat status;
    if (strcmp(path, "-") == 0) {
        writer->file = stdout;
    } else if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        /* A device or a named pipe must be written to, never replaced. */
        writer->file = fopen(path, "wb");
    } else {
        char partial[DATA_PATH_MAX];
        if (!data_path(partial, error, "%s.%ld.partial", path, (long)getpid()))
            return false;
        writer->file = fopen(partial, "wbx");
        if (writer->file)
            memcpy(writer->partial_path, partial, strlen(partial) + 1);
    }
    return writer->file || fail_write(writer, error);
}

static data_writer *open_writer(const char *path, data_format format, bool holds_ids,
                                uint64_t count, size_t width, data_error *error)
{
    if (format == FORMAT_UNKNOWN && !format_of_path(path, &format, error))
        return NULL;
    data_writer *writer = data_allocate(1, sizeof *writer + width * sizeof(uint64_t), error);
    if (!writer)
        return NULL;
    writer->format = format;
    writer->flat = flat_layout_of(format);
    writer->holds_ids = holds_ids;
    writer->width = width;
    writer->rows_left = count;
    if (!data_path(writer->path, error, "%s", strcmp(path, "-") != 0 ? path : "standard output") ||
        !check_format(writer, error) || !open_file(writer, path, error)) {
        writer_discard(writer);
        return NULL;
    }
    put_header(writer);
    return writer;
}

data_writer *writer_open_vectors(const char *path, data_format format, uint64_t count, size_t dim,
                                 data_error *error)
{
    return open_writer(path, format, false, count, dim, error);
}

data_writer *writer_open_ids(const char *path, data_format format, uint64_t count, size_t width,
                             data_error *error)
{
    return open_writer(path, format, true, count, width, error);
}

static bool start_row(data_writer *writer, data_error *error)
{
    if (writer->rows_left == 0)
        return data_fail(error, "%s: got more rows than were announced", writer->path);
    writer->rows_left--;
    if (writer->flat && writer->flat->rows_repeat_dim)
        put_word(writer, writer->width);
    return true;
}

static void put_text_vector(data_writer *writer, uint64_t id, const float *values)
{
    bool is_json = writer->format == FORMAT_JSONL;
    if (is_json)
        (void)fprintf(writer->file, "{\"id\":%" PRIu64 ",\"vector\":[", id);
    else
        (void)fprintf(writer->file, "%" PRIu64 "%c", id, separator(writer));
    for (size_t i = 0; i < writer->width; i++) {
        if (i > 0)
            (void)fputc(separator(writer), writer->file);
        /* Nine digits tell any two floats apart. */
        (void)fprintf(writer->file, "%.9g", (double)values[i]);
    }
    (void)fputs(is_json ? "]}\n" : "\n", writer->file);
}

static bool put_byte_vector(data_writer *writer, uint64_t id, const float *values,
                            data_error *error)
{
    int low = writer->flat->component.kind == 'i' ? INT8_MIN : 0, high = low + UINT8_MAX;
    for (size_t i = 0; i < writer->width; i++) {
        double value = values[i];
        if (!(value >= low && value <= high) || value != (int)value)
            return data_fail(error,
                             "%s: component %zu of id %" PRIu64
                             " is %.9g, but this format holds only whole numbers from %d to %d; "
                             "use .fbin or .fvecs",
                             writer->path, i, id, value, low, high);
        writer->row[i] = (unsigned char)(int)value;
    }
    (void)fwrite(writer->row, 1, writer->width, writer->file);
    return check_stream(writer, error);
}

bool writer_put_vector(data_writer *writer, uint64_t id, const float *values, data_error *error)
{
    if (!start_row(writer, error))
        return false;
    if (format_is_text(writer->format)) {
        put_text_vector(writer, id, values);
        return check_stream(writer, error);
    }
    if (writer->flat && writer->flat->component.size == 1)
        return put_byte_vector(writer, id, values, error);
    for (size_t i = 0; i < writer->width; i++) {
        uint32_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        hv_store32(writer->row + i * sizeof bits, bits);
    }
    (void)fwrite(writer->row, sizeof(float), writer->width, writer->file);
    return check_stream(writer, error);
}

bool writer_put_ids(data_writer *writer, const uint64_t *ids, data_error *error)
{
    if (!start_row(writer, error))
        return false;
    if (format_is_text(writer->format)) {
        for (size_t i = 0; i < writer->width; i++)
            (void)fprintf(writer->file, "%" PRIu64 "%c", ids[i],
                          i + 1 < writer->width ? separator(writer) : '\n');
        return check_stream(writer, error);
    }
    size_t size = writer->flat ? 4 : 8;
    for (size_t i = 0; i < writer->width; i++) {
        if (writer->flat && ids[i] > writer->flat->max_id)
            return data_fail(error, "%s: the id %" PRIu64 " needs 64 bits; use .npy or .txt",
                             writer->path, ids[i]);
        if (size == 4)
            hv_store32(writer->row + i * size, (uint32_t)ids[i]);
        else
            hv_store64(writer->row + i * size, ids[i]);
    }
    (void)fwrite(writer->row, size, writer->width, writer->file);
    return check_stream(writer, error);
}

static bool publish(data_writer *writer, data_error *error)
{
    if (writer->rows_left > 0)
        return data_fail(error, "%s: %" PRIu64 " of the announced rows are missing", writer->path,
                         writer->rows_left);
    if (fflush(writer->file) != 0 || ferror(writer->file))
        return fail_write(writer, error);
    if (!writer->partial_path[0])
        return true;
    if (fsync(fileno(writer->file)) != 0 || rename(writer->partial_path, writer->path) != 0)
        return fail_write(writer, error);
    writer->partial_path[0] = '\0';
    return true;
}

bool writer_finish(data_writer *writer, data_error *error)
{
    bool ok = publish(writer, error);
    writer_discard(writer);
    return ok;
}

void writer_discard(data_writer *writer)
{
    if (!writer)
        return;
    if (writer->file && writer->file != stdout)
        (void)fclose(writer->file);
    if (writer->partial_path[0])
        (void)remove(writer->partial_path);
    free(writer);
}
