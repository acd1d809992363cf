/* What an index should hold, as a plain array, and the checks that it does.
 *
 * A recipe is a number that stands for a vector, the same on every machine. Ids are positions in
 * the array. Recipe 0 means absent. */
#ifndef HOPVEC_TESTS_CONTENTS_H
#define HOPVEC_TESTS_CONTENTS_H

#include "support/support.h"

#define MAX_IDS 1024
#define MAX_TEST_DIM 2048

typedef struct contents {
    uint32_t recipes[MAX_IDS];
} contents;

/* Components lie between -1 and 1, and are never zero. */
void make_vector(uint32_t recipe, size_t dim, float *vector);
float *make_vectors(uint32_t first_recipe, size_t count, size_t dim);

double true_distance(hopvec_metric metric, const float *one, const float *other, size_t dim);
bool is_near(double distance, double truth, size_t dim);

hopvec_stats stats_of(hopvec_index *index);
size_t count_ids(const contents *model);

/* These change the model as far as the call says that it changed the index. */
hopvec_status add_recipe(hopvec_index *index, contents *model, uint64_t id, uint32_t recipe);
hopvec_status remove_id(hopvec_index *index, contents *model, uint64_t id);
hopvec_status add_recipes(hopvec_index *index, contents *model, uint64_t first_id, size_t count,
                          uint32_t first_recipe, const hopvec_job *job);

/* Seeded adds, replacements, duplicates and removals among the first `ids`. With no index it
 * changes only the model. */
void change_randomly(hopvec_index *index, contents *model, size_t ids, unsigned count,
                     uint64_t seed);

/* Whether the index has these ids and vectors and no others. */
bool holds_contents(hopvec_index *index, const contents *model);

/* That, and hopvec_check() passes. */
#define require_contents(index, model)                                                             \
    (require(holds_contents(index, model)), require_ok(hopvec_check(index, NULL)))

hopvec_index *create_index(const char *path, uint32_t dim);
hopvec_index *open_index(const char *path, bool read_only);

/* An index in memory that fills its cache but for 100 to 230 KB, so that small indexes that share
 * the cache evict all the time. `allocator` may be NULL. */
hopvec_index *create_ballast(const hopvec_allocator *allocator);

/* Which of two models the file holds, or NULL. It must pass hopvec_check(). */
const contents *file_contents(const char *path, const contents *one, const contents *other);

/* Commits with a number as the user data, and reads that back (0 if there is none). */
hopvec_status commit_number(hopvec_index *index, uint64_t number);
uint64_t committed_number(hopvec_index *index);

#endif
