/* The header of a NumPy .npy file, versions 1 to 3. */
#ifndef FORMATS_BINARY_NPY_HEADER_H
#define FORMATS_BINARY_NPY_HEADER_H

#include <stdint.h>
#include <stdio.h>

#include "formats/stream/byte_source.h"
#include "formats/support/data_error.h"

typedef struct element_type {
    char kind; /* 'f', 'i' or 'u'. */
    size_t size;
    bool big_endian;
} element_type;

typedef struct npy_header {
    element_type element;
    bool column_major;
    size_t axis_count; /* 1 or 2. */
    uint64_t shape[2];
} npy_header;

/* Leaves the source at its first element. */
bool npy_header_read(byte_source *source, const char *name, npy_header *header, data_error *error);

/* Writes a row-major header. `descr` is NumPy's name of the type, such as "<f4".
 * A `columns` of 0 makes an array of one axis. */
bool npy_header_write(FILE *file, const char *descr, uint64_t rows, size_t columns);

#endif
