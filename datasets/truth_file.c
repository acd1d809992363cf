/* Loads, saves and caches ground truth. A cache file is a .npy column of 64-bit integers:
 * the width, the ids, the ranks, and a checksum that is seeded with the file's key. */
#include "datasets/truth_file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "datasets/dataset.h"
#include "datasets/hdf5_set.h"
#include "datasets/splitmix.h"
#include "formats/binary/binary_reader.h"
#include "formats/id_reader.h"
#include "formats/stream/input.h"
#include "formats/writer.h"

#define CACHE_VERSION 1

static uint64_t fold(uint64_t hash, uint64_t value)
{
    return splitmix_scramble(hash + value + 1);
}

uint64_t hash_vectors(uint64_t hash, const float *values, size_t count, size_t dim)
{
    for (size_t row = 0; row < count; row++) {
        /* A sum, unlike a chain, lets the multiplications overlap. */
        uint64_t sum = 0;
        for (size_t i = 0; i < dim; i++) {
            uint32_t bits;
            memcpy(&bits, &values[row * dim + i], sizeof bits);
            sum += splitmix_scramble((uint64_t)(i + 1) << 32 | bits);
        }
        hash = fold(hash, sum);
    }
    return hash;
}

bool hash_reader(vector_reader *reader, uint64_t *hash, data_error *error)
{
    vector_row row = {.values = data_allocate(reader->dim, sizeof(float), error)};
    if (!row.values)
        return false;
    *hash = 0;
    read_result result;
    while ((result = reader_next(reader, &row, error)) == READ_ROW)
        *hash = hash_vectors(*hash, row.values, 1, reader->dim);
    free(row.values);
    return result == READ_END;
}

static bool allocate_truth(ground_truth *truth, size_t query_count, size_t width, data_error *error)
{
    *truth = (ground_truth){.query_count = query_count, .width = width};
    truth->ids = data_allocate(query_count, width * sizeof(uint64_t), error);
    truth->ranks = data_allocate(query_count, width * sizeof(uint64_t), error);
    return truth->ids && truth->ranks;
}

static bool check_row_count(const char *name, uint64_t rows, size_t query_count, data_error *error)
{
    return rows >= query_count ||
           data_fail(error, "%s: has %" PRIu64 " rows, but there are %zu queries", name, rows,
                     query_count);
}

/* Checks the ids of a row that has been read, and ranks them as if none tied. */
static bool accept_row(const char *name, uint64_t base_count, ground_truth *truth, size_t query,
                       data_error *error)
{
    for (size_t i = 0; i < truth->width; i++) {
        uint64_t id = truth->ids[query * truth->width + i];
        if (id >= base_count)
            return data_fail(error,
                             "%s: row %zu names the neighbour %" PRId64
                             ", but the base has only %" PRIu64 " vectors",
                             name, query, (int64_t)id, base_count);
        truth->ranks[query * truth->width + i] = i;
    }
    return true;
}

static bool read_rows(vector_reader *reader, uint64_t base_count, ground_truth *truth,
                      data_error *error)
{
    if (!check_row_count(reader->name, reader->count, truth->query_count, error))
        return false;
    for (size_t query = 0; query < truth->query_count; query++) {
        read_result result =
            binary_reader_next_ids(reader, truth->ids + query * truth->width, error);
        if (result == READ_END)
            return data_fail(error, "%s: has fewer rows than there are queries", reader->name);
        if (result == READ_ERROR || !accept_row(reader->name, base_count, truth, query, error))
            return false;
    }
    return binary_reader_check_rest(reader, error);
}

/* A row of nothing but ties is taken for one that was never filled in, and shows none. */
static void rank_ties(const double *distances, uint64_t *ranks, size_t width)
{
    for (size_t i = 1; i < width && distances[0] != distances[width - 1]; i++)
        if (distances[i] == distances[i - 1])
            ranks[i] = ranks[i - 1];
}

bool truth_load_hdf5(const char *path, size_t query_count, uint64_t base_count, ground_truth *truth,
                     data_error *error)
{
    *truth = (ground_truth){0};
    hdf5_set set;
    if (!hdf5_set_describe(path, &set, error))
        return false;
    size_t width = set.truth_width;
    if (width == 0)
        return data_fail(error, "%s: has no \"neighbors\"", path);
    double *distances = NULL;
    bool ok = check_row_count(path, set.truth_rows, query_count, error) &&
              allocate_truth(truth, query_count, width, error);
    if (ok)
        distances = data_allocate(query_count, width * sizeof(double), error);
    ok = distances &&
         hdf5_set_read_neighbors(path, query_count, width, truth->ids, distances, error);
    for (size_t query = 0; ok && query < query_count; query++) {
        ok = accept_row(path, base_count, truth, query, error);
        rank_ties(distances + query * width, truth->ranks + query * width, width);
    }
    free(distances);
    if (!ok)
        truth_free(truth);
    return ok;
}

bool truth_load(const char *path, size_t query_count, uint64_t base_count, ground_truth *truth,
                data_error *error)
{
    *truth = (ground_truth){0};
    data_format format;
    if (!format_of_path(path, &format, error) || format_is_text(format))
        return data_fail(error, "%s: ground truth is an .ivecs, .ibin, .npy or .hdf5 file", path);
    if (format == FORMAT_HDF5)
        return truth_load_hdf5(path, query_count, base_count, truth, error);
    FILE *file = input_open(path, error);
    vector_reader *reader = file ? binary_reader_open_ids(file, path, format, error) : NULL;
    bool ok = reader && allocate_truth(truth, query_count, reader->dim, error) &&
              read_rows(reader, base_count, truth, error);
    reader_close(reader);
    input_close(file);
    if (!ok)
        truth_free(truth);
    return ok;
}

bool truth_save(const char *path, const ground_truth *truth, data_error *error)
{
    data_writer *writer =
        writer_open_ids(path, FORMAT_UNKNOWN, truth->query_count, truth->width, error);
    if (!writer)
        return false;
    for (size_t query = 0; query < truth->query_count; query++) {
        if (!writer_put_ids(writer, truth->ids + query * truth->width, error)) {
            writer_discard(writer);
            return false;
        }
    }
    return writer_finish(writer, error);
}

static uint64_t checksum(uint64_t key, const ground_truth *truth)
{
    for (size_t i = 0; i < truth->query_count * truth->width; i++)
        key = fold(fold(key, truth->ids[i]), truth->ranks[i]);
    return key;
}

static bool read_words(id_reader *reader, uint64_t *words, size_t count)
{
    data_error ignored;
    for (size_t i = 0; i < count; i++)
        if (id_reader_next(reader, &words[i], &ignored) != READ_ROW)
            return false;
    return true;
}

static bool read_cache(const char *path, uint64_t key, const truth_request *request,
                       ground_truth *truth)
{
    data_error ignored;
    *truth = (ground_truth){0};
    id_reader *reader = id_reader_open(path, &ignored);
    uint64_t width, stored_checksum;
    bool ok = reader && read_words(reader, &width, 1) && width <= request->width &&
              allocate_truth(truth, request->query_count, (size_t)width, &ignored) &&
              read_words(reader, truth->ids, truth->query_count * truth->width) &&
              read_words(reader, truth->ranks, truth->query_count * truth->width) &&
              read_words(reader, &stored_checksum, 1) && stored_checksum == checksum(key, truth);
    id_reader_close(reader);
    if (!ok)
        truth_free(truth);
    return ok;
}

static bool write_words(data_writer *writer, const uint64_t *words, size_t count)
{
    data_error ignored;
    for (size_t i = 0; i < count; i++)
        if (!writer_put_ids(writer, &words[i], &ignored))
            return false;
    return true;
}

static void write_cache(const char *path, uint64_t key, const ground_truth *truth)
{
    data_error ignored;
    size_t total = truth->query_count * truth->width;
    uint64_t width = truth->width;
    uint64_t sum = checksum(key, truth);
    data_writer *writer = writer_open_ids(path, FORMAT_NPY, 2 * total + 2, 1, &ignored);
    if (writer && write_words(writer, &width, 1) && write_words(writer, truth->ids, total) &&
        write_words(writer, truth->ranks, total) && write_words(writer, &sum, 1))
        writer_finish(writer, &ignored);
    else
        writer_discard(writer);
}

bool truth_compute_cached(vector_reader *base, uint64_t base_hash, const truth_request *request,
                          const char *folder, ground_truth *truth, data_error *error)
{
    uint64_t key = hash_vectors(base_hash, request->queries, request->query_count, base->dim);
    key = fold(fold(key, request->query_count), request->width);
    key = fold(fold(key, request->metric), CACHE_VERSION);
    char path[DATA_PATH_MAX];
    if (!data_path(path, error, "%s/truth-%016" PRIx64 ".npy", folder, key))
        return false;
    if (read_cache(path, key, request, truth))
        return true;
    if (!truth_compute(base, request, truth, error))
        return false;
    data_error ignored;
    if (data_make_folder(folder, &ignored))
        write_cache(path, key, truth);
    return true;
}
