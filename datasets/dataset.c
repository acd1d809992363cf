/* Finds data sets by name, and the folder where data is kept between runs. */
#include "datasets/dataset.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "datasets/fashion_mnist.h"
#include "datasets/hdf5_set.h"
#include "formats/file_reader.h"

#define DEFAULT_COUNT 100000
#define DEFAULT_QUERY_COUNT 1000

/* A set that datasets/NAME.py writes into the data folder. */
typedef struct scripted_set {
    const char *name;
    const char *metric;
    const char *base_file;
    const char *query_file;
} scripted_set;

static const scripted_set scripted_sets[] = {
    {"wordnet", "l2", "wordnet-base.fbin", "wordnet-query.fbin"},
    {"tokens", "l2", "tokens-base.fbin", "tokens-query.fbin"},
    {"logits", "ip", "logits-base.fbin", "logits-query.fbin"},
    {"chunks", "cosine", "chunks-base.fbin", "chunks-query.fbin"},
    {"glosses", "cosine", "glosses-base.fbin", "glosses-query.fbin"},
};

bool data_folder_path(char *path, data_error *error)
{
    const char *chosen = getenv("HOPVEC_DATA_DIR");
    if (chosen && *chosen)
        return data_path(path, error, "%s", chosen);
    const char *home = getenv("HOME");
    if (home && *home)
        return data_path(path, error, "%s/.cache/hopvec", home);
    return data_fail(error, "there is no data folder: set HOPVEC_DATA_DIR or HOME");
}

bool data_make_folder(const char *path, data_error *error)
{
    char prefix[DATA_PATH_MAX];
    if (!data_path(prefix, error, "%s/", path))
        return false;
    for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (access(prefix, F_OK) != 0 && mkdir(prefix, 0777) != 0 && errno != EEXIST)
            return data_fail(error, "%s: cannot create the folder: %s", prefix, strerror(errno));
        *slash = '/';
    }
    return true;
}

bool dataset_is_generated(const dataset *set)
{
    const char *name = set->name;
    return name && strncmp(name, "ref", 3) == 0 && isdigit((unsigned char)name[3]) &&
           name[3 + strspn(name + 3, "0123456789")] == '\0';
}

static const scripted_set *find_scripted(const dataset *set)
{
    for (size_t i = 0; set->name && i < sizeof scripted_sets / sizeof *scripted_sets; i++)
        if (strcmp(set->name, scripted_sets[i].name) == 0)
            return &scripted_sets[i];
    return NULL;
}

const char *dataset_metric(const dataset *set)
{
    const scripted_set *scripted = find_scripted(set);
    if (scripted)
        return scripted->metric;
    return set->metric ? set->metric : "l2";
}

bool dataset_is_hdf5(const dataset *set, const char *path)
{
    data_format format = set->format;
    data_error ignored;
    return path && (format != FORMAT_UNKNOWN || format_of_path(path, &format, &ignored)) &&
           format == FORMAT_HDF5;
}

static vector_reader *open_scripted(const scripted_set *set, dataset_part part, const char *folder,
                                    data_error *error)
{
    const char *name = part == PART_BASE ? set->base_file : set->query_file;
    char path[DATA_PATH_MAX];
    if (!data_path(path, error, "%s/%s", folder, name))
        return NULL;
    if (access(path, F_OK) != 0) {
        data_error_set(error, "%s is missing: make it with datasets/%s.py", path, set->name);
        return NULL;
    }
    vector_reader *reader = reader_open(path, NULL, error);
    if (reader)
        reader->name = name; /* The path is about to go out of scope. */
    return reader;
}

static vector_reader *open_stored(const dataset *set, dataset_part part, data_error *error)
{
    if (!set->name) {
        reader_options options = {.format = set->format};
        const char *path = part == PART_BASE ? set->base_path : set->query_path;
        return dataset_is_hdf5(set, path) ? hdf5_set_open(path, part, error)
                                          : reader_open(path, &options, error);
    }
    const scripted_set *scripted = find_scripted(set);
    if (!scripted && strcmp(set->name, "fashion-mnist") != 0) {
        data_error_set(error, "unknown data set '%s': use " DATASET_NAMES "; or an .hdf5 file",
                       set->name);
        return NULL;
    }
    char folder[DATA_PATH_MAX];
    if (!data_folder_path(folder, error))
        return NULL;
    return scripted ? open_scripted(scripted, part, folder, error)
                    : fashion_mnist_open(part, folder, error);
}

vector_reader *dataset_open(const dataset *set, dataset_part part, data_error *error)
{
    uint64_t count = part == PART_BASE ? set->count : set->query_count;
    if (count == 0 && part == PART_QUERIES && set->name)
        count = DEFAULT_QUERY_COUNT;
    if (dataset_is_generated(set))
        return ref768_open(part, count ? count : DEFAULT_COUNT, strtoul(set->name + 3, NULL, 10),
                           error);
    vector_reader *reader = open_stored(set, part, error);
    if (reader && count)
        reader_limit(reader, count);
    return reader;
}
