/* The reference data set: clustered unit vectors with a decaying spectrum, like text embeddings.
 * A row depends only on the dimension, the part and its number, and has the same bytes on every
 * architecture. So a smaller set is a prefix of a larger one, and both have the same queries. */
#ifndef DATASETS_REF768_H
#define DATASETS_REF768_H

#include "formats/stream/reader.h"

typedef enum dataset_part {
    PART_BASE,
    PART_QUERIES
} dataset_part;

vector_reader *ref768_open(dataset_part part, uint64_t count, size_t dim, data_error *error);

#endif
