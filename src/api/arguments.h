/* Reading and checking the arguments that several calls take. */
#ifndef HOPVEC_API_ARGUMENTS_H
#define HOPVEC_API_ARGUMENTS_H

#include "api/handle.h"

/* A caller's struct may be older (shorter) or newer (longer) than the library's. This copies
 * `given`, or zeros if it is NULL, and refuses fields that the library does not know. */
hopvec_status hv_read_struct(void *copy, size_t size, const void *given, const char *name);

/* Fills as much of `given` as both sides know. */
hopvec_status hv_write_struct(void *given, const void *value, size_t size, const char *name);

hopvec_status hv_check_allocator(const hopvec_allocator *allocator);

/* Refuses NULL, and a `dim` that is not the index's. `what` is "vector", "query" or "batch". */
hopvec_status hv_check_shape(const hopvec_index *index, const void *data, size_t dim,
                             const char *what);

/* Its shape and its values. */
hopvec_status hv_check_one_query(const hopvec_index *index, const float *query, size_t dim);

/* Checks each row of a batch, and names the first bad one. */
hopvec_status hv_check_rows(const hopvec_index *index, const float *rows, size_t count,
                            hopvec_status (*check)(const hv_layout *, const float *));

hopvec_status hv_read_search_options(const hopvec_search_options *given,
                                     hopvec_search_options *options);

/* The same, but it refuses what only a cursor can honour. */
hopvec_status hv_read_top_k_options(const hopvec_search_options *given,
                                    hopvec_search_options *options);

typedef struct hv_job {
    unsigned threads;
    hv_progress progress;
    hopvec_damage_fn damage;
    void *damage_context;
} hv_job;

hopvec_status hv_read_job_alone(const hopvec_job *given, hv_job *job);

/* The same, with no more threads than the index can use. */
hopvec_status hv_read_job(const hopvec_index *index, const hopvec_job *given, hv_job *job);

#endif
