/* Knows the names in the layout, and streams the vectors a block at a time. */
#include "datasets/hdf5_set.h"

#ifdef HOPVEC_HAVE_HDF5
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "datasets/hdf5_file.h"

#define BLOCK_BYTES ((size_t)8 << 20)

static bool name_metric(const char *path, hdf5_set *set, data_error *error)
{
    /* VIBE's "normalized" is the cosine distance of vectors that have unit length already. */
    static const struct {
        const char *distance, *metric;
    } names[] = {{"euclidean", "l2"},      {"angular", "cosine"}, {"cosine", "cosine"},
                 {"normalized", "cosine"}, {"ip", "ip"},          {"hamming", NULL},
                 {"jaccard", NULL}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(set->distance, names[i].distance) != 0)
            continue;
        set->metric = names[i].metric;
        return set->metric ||
               data_fail(error, "%s: is for the %s distance, which hopvec does not have", path,
                         set->distance);
    }
    return true;
}

static bool describe(hdf5_file *file, const char *path, hdf5_set *set, data_error *error)
{
    *set = (hdf5_set){0};
    hdf5_attribute(file, "distance", set->distance, sizeof set->distance);
    hdf5_shape base, queries, truth;
    if (!name_metric(path, set, error) || !hdf5_shape_of(file, "train", &base, error))
        return false;
    set->count = base.rows;
    if (!hdf5_has(file, "neighbors"))
        return true;
    if (!hdf5_shape_of(file, "test", &queries, error) ||
        !hdf5_shape_of(file, "neighbors", &truth, error))
        return false;
    if (!truth.holds_integers || truth.rows != queries.rows)
        return data_fail(error,
                         "%s: \"neighbors\" must have a row of integers for each of the %" PRIu64
                         " rows of \"test\"",
                         path, queries.rows);
    if (truth.columns > READER_MAX_DIM)
        return data_fail(error, "%s: has %" PRIu64 " neighbours a query; at most %d are allowed",
                         path, truth.columns, READER_MAX_DIM);
    set->truth_rows = truth.rows;
    /* Where the base is smaller than the table is wide, the rest is padding. */
    set->truth_width = (size_t)(truth.columns < base.rows ? truth.columns : base.rows);
    return true;
}

bool hdf5_set_describe(const char *path, hdf5_set *set, data_error *error)
{
    hdf5_file *file = hdf5_open(path, error);
    bool ok = file && describe(file, path, set, error);
    hdf5_close(file);
    return ok;
}

typedef struct table_reader {
    vector_reader base;
    hdf5_file *file;
    const char *table;
    float *block;
    size_t block_rows;
} table_reader;

static read_result next_row(vector_reader *base, vector_row *row, data_error *error)
{
    table_reader *reader = (table_reader *)base;
    uint64_t number = base->rows_read, left = base->count - number;
    if (left == 0)
        return READ_END;
    size_t in_block = (size_t)(number % reader->block_rows);
    size_t rows = left < reader->block_rows ? (size_t)left : reader->block_rows;
    if (in_block == 0 && !hdf5_read(reader->file, reader->table, number, rows, base->dim,
                                    HDF5_FLOAT, reader->block, error))
        return READ_ERROR;
    memcpy(row->values, reader->block + in_block * base->dim, base->dim * sizeof(float));
    for (size_t i = 0; i < base->dim; i++) {
        if (!isfinite(row->values[i])) {
            data_error_set(
                error, "%s: row %" PRIu64 " of \"%s\": component %zu is not a finite 32-bit float",
                base->name, number, reader->table, i);
            return READ_ERROR;
        }
    }
    return READ_ROW;
}

static void release(vector_reader *base)
{
    table_reader *reader = (table_reader *)base;
    hdf5_close(reader->file);
    free(reader->block);
}

static bool prepare(table_reader *reader, data_error *error)
{
    vector_reader *base = &reader->base;
    hdf5_shape shape;
    reader->file = hdf5_open(base->name, error);
    if (!reader->file || !hdf5_shape_of(reader->file, reader->table, &shape, error))
        return false;
    if (shape.columns < 1 || shape.columns > READER_MAX_DIM)
        return data_fail(error, "%s: \"%s\" has %" PRIu64 " dimensions; 1 to %d are allowed",
                         base->name, reader->table, shape.columns, READER_MAX_DIM);
    base->dim = (size_t)shape.columns;
    base->count = shape.rows;
    reader->block_rows = BLOCK_BYTES / (base->dim * sizeof(float));
    reader->block = data_allocate(reader->block_rows, base->dim * sizeof(float), error);
    return reader->block != NULL;
}

vector_reader *hdf5_set_open(const char *path, dataset_part part, data_error *error)
{
    table_reader *reader = reader_allocate(sizeof *reader, path, error);
    if (!reader)
        return NULL;
    reader->table = part == PART_BASE ? "train" : "test";
    reader->base.next = next_row;
    reader->base.release = release;
    if (prepare(reader, error))
        return &reader->base;
    reader_close(&reader->base);
    return NULL;
}

bool hdf5_set_read_neighbors(const char *path, size_t rows, size_t width, uint64_t *ids,
                             double *distances, data_error *error)
{
    hdf5_file *file = hdf5_open(path, error);
    hdf5_shape shape;
    bool ok = file && hdf5_read(file, "neighbors", 0, rows, width, HDF5_INT64, ids, error);
    if (ok && hdf5_has(file, "distances"))
        ok = hdf5_shape_of(file, "distances", &shape, error) &&
             hdf5_read(file, "distances", 0, rows, width, HDF5_DOUBLE, distances, error);
    hdf5_close(file);
    return ok;
}
#else
static bool fail_absent(const char *path, data_error *error)
{
    return data_fail(error,
                     "%s: this build has no libhdf5: install it (Debian's libhdf5-dev) and build "
                     "again, or convert the file as in docs/moving-in.md",
                     path);
}

bool hdf5_set_describe(const char *path, hdf5_set *set, data_error *error)
{
    *set = (hdf5_set){0};
    return fail_absent(path, error);
}

vector_reader *hdf5_set_open(const char *path, dataset_part part, data_error *error)
{
    (void)part;
    fail_absent(path, error);
    return NULL;
}

bool hdf5_set_read_neighbors(const char *path, size_t rows, size_t width, uint64_t *ids,
                             double *distances, data_error *error)
{
    (void)rows, (void)width, (void)ids, (void)distances;
    return fail_absent(path, error);
}
#endif
