/* Brute-force search in two steps. Fast single-precision dot products, from OpenBLAS or a plain
 * loop, only rule out rows that are too far even allowing for the worst rounding. Every other row
 * is measured in double precision. So the answer does not depend on who made the products. */
#include "datasets/truth.h"

#include <float.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#ifdef HOPVEC_HAVE_OPENBLAS
#include <cblas.h>
#endif

#define BLOCK_ROWS 2048 /* Read at a time. */
#define TILE_ROWS 128   /* Multiplied at a time, by TILE_QUERIES. */
#define TILE_QUERIES 256
#define MAX_THREADS 64

typedef struct candidate {
    double distance;
    uint64_t id;
} candidate;

typedef struct scan {
    const truth_request *request;
    size_t dim;
    double *query_norms;
    candidate *nearest; /* For each query, `width` candidates in order. */
    float *block;
    double *block_norms;
    size_t block_rows;
    uint64_t first_id;
} scan;

/* One thread's range of the queries. */
typedef struct share {
    scan *scan;
    size_t first_query, end_query;
    pthread_t thread;
    bool has_thread;
    float products[TILE_QUERIES * TILE_ROWS];
} share;

bool truth_has_blas(void)
{
#ifdef HOPVEC_HAVE_OPENBLAS
    return true;
#else
    return false;
#endif
}

static double exact_dot(const float *left, const float *right, size_t dim)
{
    double sum = 0;
    for (size_t i = 0; i < dim; i++)
        sum += (double)left[i] * right[i];
    return sum;
}

/* Squared under L2, and less 1 under cosine: the order is the same. */
static double exact_distance(const scan *self, size_t query, size_t row)
{
    const float *left = self->request->queries + query * self->dim;
    const float *right = self->block + row * self->dim;
    if (self->request->metric == TRUTH_L2) {
        double sum = 0;
        for (size_t i = 0; i < self->dim; i++) {
            double difference = (double)left[i] - right[i];
            sum += difference * difference;
        }
        return sum;
    }
    double dot = exact_dot(left, right, self->dim);
    double norms = self->query_norms[query] * self->block_norms[row];
    return self->request->metric == TRUTH_COSINE && norms > 0 ? -dot / norms : -dot;
}

/* Never above exact_distance(). Summed in any order, a float dot product errs by at most about
 * dim * FLT_EPSILON / 2 times the norms' product, plus what underflows. This allows twice that. */
static double distance_bound(const scan *self, size_t query, size_t row, float product)
{
    if (!isfinite(product))
        return -INFINITY;
    double left = self->query_norms[query];
    double right = self->block_norms[row];
    double norms = left * right;
    double terms = (double)self->dim + 2;
    double highest = product + terms * (FLT_EPSILON * norms + FLT_MIN * (2 + left + right));
    if (self->request->metric == TRUTH_L2)
        return (left * left + right * right) * (1 - 8 * terms * DBL_EPSILON) - 2 * highest;
    return self->request->metric == TRUTH_COSINE && norms > 0 ? -highest / norms : -highest;
}

static float plain_dot(const float *left, const float *right, size_t dim)
{
    /* Separate sums let a compiler use vector registers without reordering anything. */
    float sums[16] = {0};
    size_t i = 0;
    for (; i + COUNT_OF(sums) <= dim; i += COUNT_OF(sums))
        for (size_t lane = 0; lane < COUNT_OF(sums); lane++)
            sums[lane] += left[i + lane] * right[i + lane];
    float sum = 0;
    for (; i < dim; i++)
        sum += left[i] * right[i];
    for (size_t lane = 0; lane < COUNT_OF(sums); lane++)
        sum += sums[lane];
    return sum;
}

static void multiply(const scan *self, const float *queries, size_t query_count, const float *rows,
                     size_t row_count, float *products)
{
    size_t dim = self->dim;
#ifdef HOPVEC_HAVE_OPENBLAS
    if (!self->request->without_blas) {
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, (int)query_count, (int)row_count,
                    (int)dim, 1, queries, (int)dim, rows, (int)dim, 0, products, TILE_ROWS);
        return;
    }
#endif
    for (size_t query = 0; query < query_count; query++)
        for (size_t row = 0; row < row_count; row++)
            products[query * TILE_ROWS + row] =
                plain_dot(queries + query * dim, rows + row * dim, dim);
}

/* Rows come in the order of their ids, so a row that ties goes behind. */
static void offer_rows(scan *self, size_t query, size_t first_row, size_t row_count,
                       const float *products)
{
    size_t last = self->request->width - 1;
    candidate *nearest = self->nearest + query * self->request->width;
    for (size_t row = first_row; row < first_row + row_count; row++) {
        if (distance_bound(self, query, row, products[row - first_row]) > nearest[last].distance)
            continue;
        double distance = exact_distance(self, query, row);
        if (distance >= nearest[last].distance)
            continue;
        size_t place = last;
        for (; place > 0 && nearest[place - 1].distance > distance; place--)
            nearest[place] = nearest[place - 1];
        nearest[place] = (candidate){distance, self->first_id + row};
    }
}

static size_t at_most(size_t value, size_t limit)
{
    return value < limit ? value : limit;
}

static void *scan_share(void *argument)
{
    share *mine = argument;
    scan *self = mine->scan;
    for (size_t query = mine->first_query; query < mine->end_query; query += TILE_QUERIES) {
        size_t query_count = at_most(mine->end_query - query, TILE_QUERIES);
        for (size_t row = 0; row < self->block_rows; row += TILE_ROWS) {
            size_t row_count = at_most(self->block_rows - row, TILE_ROWS);
            multiply(self, self->request->queries + query * self->dim, query_count,
                     self->block + row * self->dim, row_count, mine->products);
            for (size_t i = 0; i < query_count; i++)
                offer_rows(self, query + i, row, row_count, mine->products + i * TILE_ROWS);
        }
    }
    return NULL;
}

static void compute_norms(const float *vectors, size_t count, size_t dim, double *norms)
{
    for (size_t row = 0; row < count; row++)
        norms[row] = sqrt(exact_dot(vectors + row * dim, vectors + row * dim, dim));
}

static void scan_block(scan *self, share *shares, size_t share_count)
{
    compute_norms(self->block, self->block_rows, self->dim, self->block_norms);
    for (size_t i = 1; i < share_count; i++)
        shares[i].has_thread = pthread_create(&shares[i].thread, NULL, scan_share, &shares[i]) == 0;
    for (size_t i = 0; i < share_count; i++) {
        if (shares[i].has_thread)
            pthread_join(shares[i].thread, NULL);
        else
            scan_share(&shares[i]);
    }
    self->first_id += self->block_rows;
}

static bool scan_base(scan *self, vector_reader *base, data_error *error)
{
    const truth_request *request = self->request;
    size_t share_count = request->threads ? at_most(request->threads, MAX_THREADS) : 1;
    share *shares = data_allocate(share_count, sizeof *shares, error);
    if (!shares)
        return false;
    for (size_t i = 0; i < share_count; i++) {
        shares[i].scan = self;
        shares[i].first_query = request->query_count * i / share_count;
        shares[i].end_query = request->query_count * (i + 1) / share_count;
    }
    compute_norms(request->queries, request->query_count, self->dim, self->query_norms);
    for (size_t i = 0; i < request->query_count * request->width; i++)
        self->nearest[i].distance = INFINITY;
    bool ok;
    while (
        (ok = reader_read(base, BLOCK_ROWS, self->block, NULL, NULL, &self->block_rows, error)) &&
        self->block_rows > 0) {
        scan_block(self, shares, share_count);
        if (request->progress)
            request->progress(request->context, reader_fraction(base));
    }
    free(shares);
    return ok;
}

static bool collect(const scan *self, ground_truth *truth, data_error *error)
{
    size_t asked = self->request->width;
    truth->query_count = self->request->query_count;
    truth->width = self->first_id < asked ? (size_t)self->first_id : asked;
    truth->ids = data_allocate(truth->query_count, truth->width * sizeof(uint64_t), error);
    truth->ranks = data_allocate(truth->query_count, truth->width * sizeof(uint64_t), error);
    if (!truth->ids || !truth->ranks)
        return false;
    for (size_t query = 0; query < truth->query_count; query++) {
        const candidate *nearest = self->nearest + query * asked;
        size_t rank = 0;
        for (size_t i = 0; i < truth->width; i++) {
            if (nearest[i].distance > nearest[rank].distance)
                rank = i;
            truth->ids[query * truth->width + i] = nearest[i].id;
            truth->ranks[query * truth->width + i] = rank;
        }
    }
    return true;
}

bool truth_compute(vector_reader *base, const truth_request *request, ground_truth *truth,
                   data_error *error)
{
    *truth = (ground_truth){0};
    if (request->width == 0)
        return data_fail(error, "ground truth needs at least one neighbour a query");
#ifdef HOPVEC_HAVE_OPENBLAS
    /* The threads here already fill the cores, and OpenBLAS's would spin on after the work. */
    openblas_set_num_threads(1);
#endif
    scan self = {.request = request, .dim = base->dim};
    self.query_norms = data_allocate(request->query_count, sizeof(double), error);
    self.nearest = data_allocate(request->query_count, request->width * sizeof(candidate), error);
    self.block = data_allocate(BLOCK_ROWS, base->dim * sizeof(float), error);
    self.block_norms = data_allocate(BLOCK_ROWS, sizeof(double), error);
    bool ok = self.query_norms && self.nearest && self.block && self.block_norms &&
              scan_base(&self, base, error) && collect(&self, truth, error);
    free(self.query_norms);
    free(self.nearest);
    free(self.block);
    free(self.block_norms);
    if (!ok)
        truth_free(truth);
    return ok;
}

size_t truth_hits(const ground_truth *truth, size_t query, size_t k, const uint64_t *found,
                  size_t found_count)
{
    const uint64_t *ids = truth->ids + query * truth->width;
    const uint64_t *ranks = truth->ranks + query * truth->width;
    size_t hits = 0;
    /* Walking the truth, not the answer, counts an id that was found twice only once. */
    for (size_t i = 0; i < truth->width && ranks[i] < k; i++) {
        size_t at = 0;
        while (at < found_count && found[at] != ids[i])
            at++;
        hits += at < found_count;
    }
    return at_most(hits, k);
}

void truth_free(ground_truth *truth)
{
    free(truth->ids);
    free(truth->ranks);
    *truth = (ground_truth){0};
}
