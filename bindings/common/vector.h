/* Vectors as SQL values: little-endian float32 blobs and flat JSON arrays. */
#ifndef HOPVEC_SQL_VECTOR_H
#define HOPVEC_SQL_VECTOR_H

#include "bindings/common/error.h"

/* Reads a JSON array of exactly `dim` numbers. */
bool sql_read_json_vector(span text, float *vector, size_t dim, sql_error *error);

/* Reads `dim` little-endian floats, or JSON if the bytes are that: MariaDB does not tell a
 * function which it has. */
bool sql_read_vector(span bytes, float *vector, size_t dim, sql_error *error);

/* Writes 4 * `dim` little-endian bytes. */
void sql_write_vector(const float *vector, size_t dim, char *bytes);

#endif
