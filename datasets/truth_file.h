/* Ground truth in files: the user's, and the cache in the data folder. */
#ifndef DATASETS_TRUTH_FILE_H
#define DATASETS_TRUTH_FILE_H

#include "datasets/truth.h"

/* Loads the first `query_count` rows of an .ivecs, .ibin or .npy file, which knows no ties,
 * or of an .hdf5 file. Refuses ids of `base_count` or more: they were found in another base. */
bool truth_load(const char *path, size_t query_count, uint64_t base_count, ground_truth *truth,
                data_error *error);

/* The same for an HDF5 file of any name. Neighbours tie where its distances are equal. */
bool truth_load_hdf5(const char *path, size_t query_count, uint64_t base_count, ground_truth *truth,
                     data_error *error);

/* Writes the ids in the format that the extension names. */
bool truth_save(const char *path, const ground_truth *truth, data_error *error);

/* Folds the floats' bits into `hash`. The result is the same on every architecture. */
uint64_t hash_vectors(uint64_t hash, const float *values, size_t count, size_t dim);

/* Reads a stream to its end and hashes it. `reader->rows_read` then has its length. */
bool hash_reader(vector_reader *reader, uint64_t *hash, data_error *error);

/* Like truth_compute(), but reuses an earlier answer in `folder`, found by the contents of the base
 * (`base_hash`, from hash_reader()) and of the request. A cache file that is damaged or cannot be
 * written only costs time. */
bool truth_compute_cached(vector_reader *base, uint64_t base_hash, const truth_request *request,
                          const char *folder, ground_truth *truth, data_error *error);

#endif
