/* The plain array that indexes are compared with. */
#include "support/contents.h"

#include "base/hash.h"
#include "base/little_endian.h"

#include <math.h>
#include <stdlib.h>

void make_vector(uint32_t recipe, size_t dim, float *vector)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < dim; i++, bits >>= 16) {
        if (i % 4 == 0)
            bits = hv_mix((uint64_t)recipe << 32 | i);
        vector[i] = (float)((int32_t)(bits & 0xffff) * 2 - 65535) / 65536;
    }
}

float *make_vectors(uint32_t first_recipe, size_t count, size_t dim)
{
    float *vectors = allocate(count * dim, sizeof *vectors);
    for (size_t row = 0; row < count; row++)
        make_vector(first_recipe + (uint32_t)row, dim, vectors + row * dim);
    return vectors;
}

static inline double term(bool squared_difference, double a, double b)
{
    return squared_difference ? (a - b) * (a - b) : a * b;
}

/* Four sums at a time, since the recall tests spend much of their time here. */
static inline double sum_terms(bool squared_difference, const float *one, const float *other,
                               size_t dim)
{
    double sums[4] = {0};
    size_t i = 0;
    for (; i + 4 <= dim; i += 4)
        for (size_t lane = 0; lane < 4; lane++)
            sums[lane] += term(squared_difference, one[i + lane], other[i + lane]);
    for (; i < dim; i++)
        sums[0] += term(squared_difference, one[i], other[i]);
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

double true_distance(hopvec_metric metric, const float *one, const float *other, size_t dim)
{
    if (metric == HOPVEC_METRIC_L2)
        return sqrt(sum_terms(true, one, other, dim));
    double product = sum_terms(false, one, other, dim);
    if (metric == HOPVEC_METRIC_IP)
        return -product;
    return 1 -
           product / sqrt(sum_terms(false, one, one, dim) * sum_terms(false, other, other, dim));
}

bool is_near(double distance, double truth, size_t dim)
{
    return fabs(distance - truth) <= 1e-5 * (fabs(truth) + sqrt((double)dim));
}

hopvec_stats stats_of(hopvec_index *index)
{
    hopvec_stats stats = HOPVEC_STATS_INIT;
    require_ok(hopvec_get_stats(index, &stats));
    return stats;
}

size_t count_ids(const contents *model)
{
    size_t count = 0;
    for (size_t id = 0; id < MAX_IDS; id++)
        count += model->recipes[id] != 0;
    return count;
}

hopvec_status add_recipe(hopvec_index *index, contents *model, uint64_t id, uint32_t recipe)
{
    float vector[MAX_TEST_DIM];
    make_vector(recipe, hopvec_dim(index), vector);
    hopvec_status status = hopvec_add(index, id, vector, hopvec_dim(index));
    if (status == HOPVEC_OK)
        model->recipes[id] = recipe;
    return status;
}

hopvec_status remove_id(hopvec_index *index, contents *model, uint64_t id)
{
    bool removed = false;
    hopvec_status status = hopvec_remove(index, id, &removed);
    if (status == HOPVEC_OK) {
        require(removed == (model->recipes[id] != 0));
        model->recipes[id] = 0;
    }
    return status;
}

hopvec_status add_recipes(hopvec_index *index, contents *model, uint64_t first_id, size_t count,
                          uint32_t first_recipe, const hopvec_job *job)
{
    uint64_t ids[MAX_IDS];
    size_t added = SIZE_MAX, dim = hopvec_dim(index);
    float *vectors = make_vectors(first_recipe, count, dim);
    require(first_id + count <= MAX_IDS);
    for (size_t row = 0; row < count; row++)
        ids[row] = first_id + row;
    hopvec_status status = hopvec_add_batch(index, ids, vectors, count, dim, job, &added);
    free(vectors);
    require(status == HOPVEC_OK ? added == count : added <= count);
    for (size_t row = 0; row < added; row++)
        model->recipes[first_id + row] = first_recipe + (uint32_t)row;
    return status;
}

void change_randomly(hopvec_index *index, contents *model, size_t ids, unsigned count,
                     uint64_t seed)
{
    while (count--) {
        uint32_t id = random_below(&seed, ids), choice = random_below(&seed, 8);
        uint32_t recipe = choice < 2 ? 0 : 1 + random_below(&seed, choice == 2 ? 4 : 1 << 30);
        if (!index)
            model->recipes[id] = recipe;
        else
            require_ok(recipe ? add_recipe(index, model, id, recipe) : remove_id(index, model, id));
    }
}

bool holds_contents(hopvec_index *index, const contents *model)
{
    static const float rounding[] = {0, 0x1p-11f, 1.01f / 255};
    float stored[MAX_TEST_DIM], expected[MAX_TEST_DIM];
    uint64_t ids[MAX_IDS + 1], position = 0;
    size_t found = 0, dim = hopvec_dim(index);
    require_ok(hopvec_list_ids(index, &position, MAX_IDS + 1, ids, &found));
    require(found == hopvec_count(index));
    bool seen[MAX_IDS] = {false};
    float allowed = -1; /* Asked for only when needed, since stats are slow. */
    for (size_t nth = 0; nth < found; nth++) {
        uint64_t id = ids[nth];
        if (id >= MAX_IDS || !model->recipes[id] || seen[id])
            return false;
        seen[id] = true;
        require_ok(hopvec_get(index, id, stored, dim));
        make_vector(model->recipes[id], dim, expected);
        for (size_t i = 0; i < dim; i++) {
            if (stored[i] == expected[i])
                continue;
            if (allowed < 0)
                allowed = rounding[stats_of(index).vector_type];
            if (!(fabsf(stored[i] - expected[i]) <= allowed))
                return false;
        }
    }
    return found == count_ids(model);
}

hopvec_index *create_index(const char *path, uint32_t dim)
{
    hopvec_options options = HOPVEC_OPTIONS_INIT;
    hopvec_index *index = NULL;
    options.dim = dim;
    options.cache_bytes = 64 << 20;
    require_ok(hopvec_create(path, &options, &index));
    return index;
}

hopvec_index *open_index(const char *path, bool read_only)
{
    hopvec_options options = HOPVEC_OPTIONS_INIT;
    hopvec_index *index = NULL;
    options.read_only = read_only;
    options.cache_bytes = 64 << 20;
    require_ok(hopvec_open(path, &options, &index));
    return index;
}

hopvec_index *create_ballast(const hopvec_allocator *allocator)
{
    hopvec_options options = HOPVEC_OPTIONS_INIT;
    hopvec_cache_stats stats = HOPVEC_CACHE_STATS_INIT;
    hopvec_index *index = NULL;
    contents model = {0};
    options.dim = 1500;
    options.ef_construction = 1;
    options.cache_bytes = HOPVEC_MIN_CACHE_BYTES;
    options.allocator = allocator;
    require_ok(hopvec_create(NULL, &options, &index));
    for (uint32_t id = 0; stats.cache_used_bytes < HOPVEC_MIN_CACHE_BYTES - 230000; id++) {
        require_ok(add_recipe(index, &model, id, id + 1));
        require_ok(hopvec_cache_get_stats(hopvec_index_cache(index), &stats));
    }
    require(stats.cache_used_bytes < HOPVEC_MIN_CACHE_BYTES - 100000);
    return index;
}

const contents *file_contents(const char *path, const contents *one, const contents *other)
{
    hopvec_index *index = open_index(path, true);
    require_ok(hopvec_check(index, NULL));
    const contents *held = holds_contents(index, one) ? one : NULL;
    if (!held && other && holds_contents(index, other))
        held = other;
    hopvec_close(index);
    return held;
}

hopvec_status commit_number(hopvec_index *index, uint64_t number)
{
    uint8_t bytes[8];
    hv_store64(bytes, number);
    return hopvec_commit(index, bytes, sizeof bytes);
}

uint64_t committed_number(hopvec_index *index)
{
    uint8_t bytes[8] = {0};
    size_t size = 0;
    require_ok(hopvec_user_data(index, bytes, sizeof bytes, &size));
    require(size == 0 || size == sizeof bytes);
    return hv_load64(bytes);
}
