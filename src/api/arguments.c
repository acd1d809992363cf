/* Structs that begin with their own size, vectors, search options and jobs. */
#include "api/arguments.h"

#include "graph/record/vector.h"

#include <math.h>
#include <string.h>

#define MAX_STRUCT_BYTES 4096

static hopvec_status given_size(const void *given, const char *name, size_t *size)
{
    memcpy(size, given, sizeof *size);
    if (*size < sizeof *size || *size > MAX_STRUCT_BYTES)
        return HV_FAIL(HOPVEC_INVALID, "%s: struct_size is %zu; start from its _INIT macro", name,
                       *size);
    return HOPVEC_OK;
}

hopvec_status hv_read_struct(void *copy, size_t size, const void *given, const char *name)
{
    size_t theirs = 0;
    memset(copy, 0, size);
    if (!given)
        return HOPVEC_OK;
    HV_TRY(given_size(given, name, &theirs));
    for (size_t at = size; at < theirs; at++)
        if (((const uint8_t *)given)[at])
            return HV_FAIL(HOPVEC_UNSUPPORTED, "%s: sets a field that hopvec %s does not have",
                           name, HOPVEC_VERSION);
    memcpy(copy, given, theirs < size ? theirs : size);
    return HOPVEC_OK;
}

hopvec_status hv_write_struct(void *given, const void *value, size_t size, const char *name)
{
    size_t theirs = 0;
    if (!given)
        return HV_FAIL(HOPVEC_INVALID, "%s is NULL", name);
    HV_TRY(given_size(given, name, &theirs));
    memset(given, 0, theirs);
    memcpy(given, value, theirs < size ? theirs : size);
    memcpy(given, &theirs, sizeof theirs);
    return HOPVEC_OK;
}

hopvec_status hv_check_allocator(const hopvec_allocator *allocator)
{
    hopvec_allocator copy;
    HV_TRY(hv_read_struct(&copy, sizeof copy, allocator, "hopvec_allocator"));
    if (allocator && (!copy.allocate || !copy.release))
        return HV_FAIL(HOPVEC_INVALID, "an allocator needs both allocate and release");
    return HOPVEC_OK;
}

hopvec_status hv_check_shape(const hopvec_index *index, const void *data, size_t dim,
                             const char *what)
{
    HV_REQUIRE(index);
    if (dim != index->graph.layout.dim)
        return HV_FAIL(HOPVEC_INVALID, "%s: has %u dimensions, but the %s has %zu",
                       index->graph.name, index->graph.layout.dim, what, dim);
    return data ? HOPVEC_OK : HV_FAIL(HOPVEC_INVALID, "the %s is NULL", what);
}

hopvec_status hv_check_one_query(const hopvec_index *index, const float *query, size_t dim)
{
    HV_TRY(hv_check_shape(index, query, dim, "query"));
    if (hv_check_query(&index->graph.layout, query) != HOPVEC_OK)
        return HV_FAIL(HOPVEC_INVALID, "query: %s", hopvec_last_error());
    return HOPVEC_OK;
}

hopvec_status hv_check_rows(const hopvec_index *index, const float *rows, size_t count,
                            hopvec_status (*check)(const hv_layout *, const float *))
{
    const hv_layout *layout = &index->graph.layout;
    if (count > PTRDIFF_MAX / sizeof(uint64_t) / layout->dim)
        return HV_FAIL(HOPVEC_INVALID, "%zu rows of %u floats exceed the address space", count,
                       layout->dim);
    for (size_t row = 0; row < count; row++)
        if (check(layout, rows + row * layout->dim) != HOPVEC_OK)
            return HV_FAIL(HOPVEC_INVALID, "row %zu: %s", row, hopvec_last_error());
    return HOPVEC_OK;
}

hopvec_status hv_read_search_options(const hopvec_search_options *given,
                                     hopvec_search_options *options)
{
    HV_TRY(hv_read_struct(options, sizeof *options, given, "hopvec_search_options"));
    if (options->ef > HOPVEC_MAX_EF)
        return HV_FAIL(HOPVEC_INVALID, "ef is %u, but must be at most %u", options->ef,
                       HOPVEC_MAX_EF);
    if (options->allow_count && !options->allow)
        return HV_FAIL(HOPVEC_INVALID, "allow is NULL, but allow_count is %zu",
                       options->allow_count);
    if (options->allow && options->allow_set)
        return HV_FAIL(HOPVEC_INVALID, "allow and allow_set are both set; give only one");
    if (options->has_radius && isnan(options->radius))
        return HV_FAIL(HOPVEC_INVALID, "the radius is NaN");
    return HOPVEC_OK;
}

hopvec_status hv_read_top_k_options(const hopvec_search_options *given,
                                    hopvec_search_options *options)
{
    HV_TRY(hv_read_search_options(given, options));
    if (options->has_radius)
        return HV_FAIL(HOPVEC_INVALID, "has_radius is for cursors; or use hopvec_search_radius()");
    return HOPVEC_OK;
}

hopvec_status hv_read_job_alone(const hopvec_job *given, hv_job *job)
{
    hopvec_job copy;
    HV_TRY(hv_read_struct(&copy, sizeof copy, given, "hopvec_job"));
    if (copy.threads > HOPVEC_MAX_THREADS)
        return HV_FAIL(HOPVEC_INVALID, "threads is %u, but at most %u are allowed", copy.threads,
                       HOPVEC_MAX_THREADS);
    job->threads = copy.threads ? copy.threads : 1;
    job->progress = (hv_progress){copy.progress, copy.progress_context};
    job->damage = copy.damage;
    job->damage_context = copy.damage_context;
    return HOPVEC_OK;
}

hopvec_status hv_read_job(const hopvec_index *index, const hopvec_job *given, hv_job *job)
{
    HV_REQUIRE(index);
    HV_TRY(hv_read_job_alone(given, job));
    if (index->storage.kind == HV_STORAGE_HOST)
        job->threads = 1;
    return HOPVEC_OK;
}
