/* Exact nearest neighbours, computed without any of the index's code. An id is a row's number.
 * Neighbours are ordered by their distance in double precision, then by id. */
#ifndef DATASETS_TRUTH_H
#define DATASETS_TRUTH_H

#include "formats/stream/reader.h"

typedef enum truth_metric {
    TRUTH_L2,
    TRUTH_COSINE,
    TRUTH_IP
} truth_metric;

typedef struct ground_truth {
    size_t query_count;
    size_t width;  /* Neighbours a query: as asked, or all rows if there are fewer. */
    uint64_t *ids; /* query_count x width, nearest first. */
    /* For each neighbour, how many are strictly nearer: equal for those that tie. */
    uint64_t *ranks;
} ground_truth;

typedef struct truth_request {
    const float *queries;
    size_t query_count;
    size_t width;
    truth_metric metric;
    unsigned threads;  /* 0 counts as 1. */
    bool without_blas; /* The answer is the same either way. */
    void (*progress)(void *context, double fraction);
    void *context;
} truth_request;

/* Streams `base` once. The queries have the reader's dimension. */
bool truth_compute(vector_reader *base, const truth_request *request, ground_truth *truth,
                   data_error *error);

bool truth_has_blas(void);

/* Counts the `found` ids that are among a query's k nearest, or tie with the kth. */
size_t truth_hits(const ground_truth *truth, size_t query, size_t k, const uint64_t *found,
                  size_t found_count);

void truth_free(ground_truth *truth);

#endif
