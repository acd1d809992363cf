/* The vectors of an index that keeps changing, held in memory beside it. Row i is the vector of
 * id i. After the live rows come half as many spare ones; a replace swaps a live and a spare row,
 * so the index never holds a vector twice. */
#ifndef BENCH_SHARED_POPULATION_H
#define BENCH_SHARED_POPULATION_H

#include "bench/shared/build.h"

typedef struct population {
    float *rows;
    size_t live, spare, dim;
    uint64_t random;
    built_index built;
} population;

/* Loads the rows and builds a temporary index file of the live ones. A generated set has --count
 * live rows; of any other, two thirds are live. */
bool population_open(bench *run, population *self);
void population_close(population *self);

/* Builds another temporary index of the live rows as they are now. */
bool population_build(bench *run, const population *self, built_index *built);

/* Gives `id` the vector of a spare row, and returns it. The index is the caller's to change. */
const float *population_swap(population *self, size_t id, size_t spare);

/* Replaces a random id, in the index too. */
bool population_replace(population *self, data_error *error);

#endif
