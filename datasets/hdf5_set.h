/* A data set in the HDF5 layout of ann-benchmarks, which VIBE shares: the tables "train", "test",
 * "neighbors" and "distances", and the attribute "distance". Anything else in the file is left
 * alone, such as VIBE's "learn", a sample of queries for indexes that train on one.
 * In a build without libhdf5, each function fails and says so. */
#ifndef DATASETS_HDF5_SET_H
#define DATASETS_HDF5_SET_H

#include "datasets/ref768.h"

typedef struct hdf5_set {
    char distance[32];  /* As the file names it; or "". */
    const char *metric; /* hopvec's name for that; NULL if it is not known. */
    uint64_t count, truth_rows;
    size_t truth_width; /* Both 0 if the file has no neighbours. */
} hdf5_set;

/* Refuses a set that is not of dense vectors. */
bool hdf5_set_describe(const char *path, hdf5_set *set, data_error *error);

/* The path must outlive the reader. */
vector_reader *hdf5_set_open(const char *path, dataset_part part, data_error *error);

/* Reads the first `width` neighbours of the first `rows` queries, and where the file has their
 * distances, those too. A negative id wraps around. */
bool hdf5_set_read_neighbors(const char *path, size_t rows, size_t width, uint64_t *ids,
                             double *distances, data_error *error);

#endif
