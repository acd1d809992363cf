/* Each call opens and closes what it needs. libhdf5 fails cleanly on the invalid handle that an
 * earlier failure leaves, so a chain of calls is checked once. */
#include "datasets/hdf5_file.h"

#include <hdf5.h>
#include <stdlib.h>

#include "formats/stream/input.h"

struct hdf5_file {
    hid_t handle;
    const char *path;
};

/* The setting is each thread's own, and a build reads its rows on any thread. */
static void keep_quiet(void)
{
    (void)H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

/* Passes over the search for a plugin, to get to the name of the filter that is missing. */
static herr_t append_innermost(unsigned depth, const H5E_error2_t *entry, void *context)
{
    (void)depth;
    data_error *error = context;
    if (entry->maj_num == H5E_PLUGIN || !entry->desc)
        return H5_ITER_CONT;
    data_error_set(error, "%s (%s)", error->message, entry->desc);
    return H5_ITER_STOP;
}

/* Adds libhdf5's cause to the message. Any other call to libhdf5 forgets it. */
static void append_cause(data_error *error)
{
    (void)H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, append_innermost, error);
}

hdf5_file *hdf5_open(const char *path, data_error *error)
{
    FILE *readable = input_open(path, error); /* For the system's own words on a missing file. */
    input_close(readable);
    hdf5_file *file = readable ? data_allocate(1, sizeof *file, error) : NULL;
    if (!file)
        return NULL;
    keep_quiet();
    *file = (hdf5_file){H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT), path};
    if (file->handle >= 0)
        return file;
    data_error_set(error, "%s: cannot be opened as HDF5", path);
    append_cause(error);
    free(file);
    return NULL;
}

void hdf5_close(hdf5_file *file)
{
    if (file)
        (void)H5Fclose(file->handle);
    free(file);
}

void hdf5_attribute(hdf5_file *file, const char *name, char *text, size_t capacity)
{
    text[0] = '\0';
    hid_t attribute = H5Aopen(file->handle, name, H5P_DEFAULT);
    hid_t space = H5Aget_space(attribute), type = H5Aget_type(attribute);
    bool is_text = H5Sget_simple_extent_npoints(space) == 1 && H5Tget_class(type) == H5T_STRING;
    /* h5py writes a str with a variable length, and NumPy's bytes with a fixed one. */
    if (is_text && H5Tis_variable_str(type) > 0) {
        char *stored = NULL;
        if (H5Aread(attribute, type, &stored) >= 0 && stored)
            (void)snprintf(text, capacity, "%s", stored);
        (void)H5free_memory(stored);
    } else if (is_text) {
        hid_t wanted = H5Tcopy(type);
        if (H5Tset_size(wanted, capacity) < 0 || H5Tset_strpad(wanted, H5T_STR_NULLTERM) < 0 ||
            H5Aread(attribute, wanted, text) < 0)
            text[0] = '\0';
        (void)H5Tclose(wanted);
    }
    (void)H5Tclose(type);
    (void)H5Sclose(space);
    (void)H5Aclose(attribute);
}

bool hdf5_has(hdf5_file *file, const char *table)
{
    return H5Lexists(file->handle, table, H5P_DEFAULT) > 0;
}

bool hdf5_shape_of(hdf5_file *file, const char *table, hdf5_shape *shape, data_error *error)
{
    if (!hdf5_has(file, table))
        return data_fail(error, "%s: has no \"%s\"", file->path, table);
    hid_t set = H5Dopen2(file->handle, table, H5P_DEFAULT);
    hid_t space = H5Dget_space(set), type = H5Dget_type(set);
    H5T_class_t kind = H5Tget_class(type);
    hsize_t axes[H5S_MAX_RANK] = {0};
    int axis_count = H5Sget_simple_extent_dims(space, axes, NULL);
    (void)H5Tclose(type);
    (void)H5Sclose(space);
    (void)H5Dclose(set);
    *shape = (hdf5_shape){axes[0], axes[1], kind == H5T_INTEGER};
    return (axis_count == 2 && (kind == H5T_INTEGER || kind == H5T_FLOAT)) ||
           data_fail(error,
                     "%s: \"%s\" is not a table of numbers with two axes; sparse sets and those of "
                     "bits are not supported",
                     file->path, table);
}

bool hdf5_read(hdf5_file *file, const char *table, uint64_t first_row, size_t rows, size_t columns,
               hdf5_element element, void *values, data_error *error)
{
    keep_quiet();
    const hid_t types[] = {[HDF5_FLOAT] = H5T_NATIVE_FLOAT,
                           [HDF5_DOUBLE] = H5T_NATIVE_DOUBLE,
                           [HDF5_INT64] = H5T_NATIVE_INT64};
    const hsize_t start[] = {first_row, 0}, extent[] = {rows, columns};
    hid_t set = H5Dopen2(file->handle, table, H5P_DEFAULT);
    hid_t stored = H5Dget_space(set), wanted = H5Screate_simple(2, extent, NULL);
    bool ok = H5Sselect_hyperslab(stored, H5S_SELECT_SET, start, NULL, extent, NULL) >= 0 &&
              H5Dread(set, types[element], wanted, stored, H5P_DEFAULT, values) >= 0;
    if (!ok) {
        data_error_set(error, "%s: \"%s\" cannot be read", file->path, table);
        append_cause(error);
    }
    (void)H5Sclose(wanted);
    (void)H5Sclose(stored);
    (void)H5Dclose(set);
    return ok;
}
