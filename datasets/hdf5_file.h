/* The little of libhdf5 that a data set needs: a file's tables of numbers and its attributes.
 * Nothing here prints. It is built only where libhdf5 is found. */
#ifndef DATASETS_HDF5_FILE_H
#define DATASETS_HDF5_FILE_H

#include <stdint.h>

#include "formats/support/data_error.h"

typedef struct hdf5_file hdf5_file;

typedef struct hdf5_shape {
    uint64_t rows, columns;
    bool holds_integers;
} hdf5_shape;

typedef enum hdf5_element {
    HDF5_FLOAT,
    HDF5_DOUBLE,
    HDF5_INT64
} hdf5_element;

/* NULL on failure. The path must outlive the file. */
hdf5_file *hdf5_open(const char *path, data_error *error);

/* Accepts NULL. */
void hdf5_close(hdf5_file *file);

/* Copies an attribute of the root group, or "" if there is no such text. */
void hdf5_attribute(hdf5_file *file, const char *name, char *text, size_t capacity);

bool hdf5_has(hdf5_file *file, const char *table);

/* Fails unless the table has two axes, and holds floats or integers. */
bool hdf5_shape_of(hdf5_file *file, const char *table, hdf5_shape *shape, data_error *error);

/* Converts the first `columns` of `rows` rows, from `first_row` on, into `values`. */
bool hdf5_read(hdf5_file *file, const char *table, uint64_t first_row, size_t rows, size_t columns,
               hdf5_element element, void *values, data_error *error);

#endif
