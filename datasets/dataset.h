/* A benchmark's data, by name or from the user's files. Each part can be read many times. */
#ifndef DATASETS_DATASET_H
#define DATASETS_DATASET_H

#include "datasets/ref768.h"

#define DATASET_NAMES                                                                              \
    "ref768, refN (that recipe in N dimensions), fashion-mnist, wordnet, tokens, logits, chunks "  \
    "or glosses"

typedef struct dataset {
    const char *name; /* One of DATASET_NAMES; or NULL, with the two paths. */
    const char *base_path;
    const char *query_path;
    const char *metric;   /* That the files name; or NULL. */
    data_format format;   /* Of both files; FORMAT_UNKNOWN goes by their extensions. */
    uint64_t count;       /* A prefix of the base; 0 for all, which for ref768 is 100,000. */
    uint64_t query_count; /* 0 for 1,000 of a named set, or all of a file. */
} dataset;

vector_reader *dataset_open(const dataset *set, dataset_part part, data_error *error);

/* The name of the metric that the set is meant for: "l2", unless it has another. */
const char *dataset_metric(const dataset *set);

/* Whether a file of the set, by its name or by the set's format, is HDF5. `path` may be NULL. */
bool dataset_is_hdf5(const dataset *set, const char *path);

/* Whether any count can be had. */
bool dataset_is_generated(const dataset *set);

/* Writes the data folder's path into DATA_PATH_MAX bytes: $HOPVEC_DATA_DIR or ~/.cache/hopvec. */
bool data_folder_path(char *path, data_error *error);

/* Creates a folder and its parents. */
bool data_make_folder(const char *path, data_error *error);

#endif
