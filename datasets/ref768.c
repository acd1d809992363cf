/* Generates ref768. For the same bytes everywhere it uses only IEEE 754's exactly rounded
 * operations (+ - * / sqrt) in a fixed order, and must be compiled with -ffp-contract=off. */
#include "datasets/ref768.h"

#include <math.h>
#include <stdlib.h>

#include "datasets/splitmix.h"

#define SEED UINT64_C(0x726566373638) /* "ref768" */
#define CENTRE_COUNT 1000
#define CENTRE_WEIGHT 0.7f
#define NOISE_WEIGHT 0.7f
#define OFFSET_LENGTH 0.5
#define GAUSSIAN_COUNT 65536
/* Rows are made this many at a time, side by side, so that compilers vectorise the rotation. */
#define LANES 8

typedef float lanes[LANES];

/* A rotation in the plane of two coordinates. */
typedef struct turn {
    uint16_t first, second;
    float cosine, sine;
} turn;

typedef struct generator {
    vector_reader base;
    dataset_part part;
    float gaussians[GAUSSIAN_COUNT];
    float scales[READER_MAX_DIM];
    float offset[READER_MAX_DIM];
    float noise[READER_MAX_DIM];
    float *centres;
    turn *turns;
    size_t turn_count;
    lanes *group;
} generator;

/* The natural logarithm of x in (0, 1), by the series for atanh. libm's differs between systems. */
static double portable_log(double x)
{
    int halvings = 0;
    while (x < 0.7) {
        x *= 2;
        halvings++;
    }
    double ratio = (x - 1) / (x + 1);
    double sum = 0;
    for (int odd = 21; odd > 0; odd -= 2)
        sum = sum * ratio * ratio + 1.0 / odd;
    return 2 * ratio * sum - halvings * 0.6931471805599453;
}

/* Marsaglia's polar method. Each value is stored with both signs, so the mean is exactly 0. */
static void make_gaussians(float *table, uint64_t *random)
{
    for (size_t filled = 0; filled < GAUSSIAN_COUNT;) {
        double x = 2 * splitmix_uniform(random) - 1;
        double y = 2 * splitmix_uniform(random) - 1;
        double square = x * x + y * y;
        if (square <= 0 || square >= 1)
            continue;
        float value = (float)(x * sqrt(-2 * portable_log(square) / square));
        table[filled++] = value;
        table[filled++] = -value;
    }
}

static void draw_gaussians(const generator *self, uint64_t *random, float *values)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < self->base.dim; i++) {
        bits = i % 4 ? bits >> 16 : splitmix_next(random);
        values[i] = self->gaussians[bits % GAUSSIAN_COUNT];
    }
}

static void set_length(float *values, size_t dim, double length)
{
    double square = 0;
    for (size_t i = 0; i < dim; i++)
        square += (double)values[i] * values[i];
    double factor = length / sqrt(square);
    for (size_t i = 0; i < dim; i++)
        values[i] = (float)(values[i] * factor);
}

/* Each round pairs the coordinates at random and turns every pair by about 45 degrees, which
 * doubles the inputs that an output depends on. A few rounds more than log2(dim) give a dense
 * rotation. It has nothing in common with the index's Hadamard transform. */
static bool make_rotation(generator *self, uint64_t *random, data_error *error)
{
    size_t dim = self->base.dim;
    size_t rounds = 5;
    for (size_t reach = 1; reach < dim; reach *= 2)
        rounds++;
    self->turns = data_allocate(rounds * (dim / 2), sizeof(turn), error);
    uint16_t *order = self->turns ? data_allocate(dim, sizeof *order, error) : NULL;
    if (!order)
        return false;
    for (size_t round = 0; round < rounds; round++) {
        for (size_t i = 0; i < dim; i++) {
            size_t other = (size_t)(splitmix_next(random) % (i + 1));
            order[i] = order[other];
            order[other] = (uint16_t)i;
        }
        for (size_t i = 0; i + 1 < dim; i += 2) {
            double slope = 0.75 + 0.5 * splitmix_uniform(random);
            double cosine = (splitmix_next(random) & 1 ? 1 : -1) / sqrt(1 + slope * slope);
            self->turns[self->turn_count++] =
                (turn){order[i], order[i + 1], (float)cosine, (float)(cosine * slope)};
        }
    }
    free(order);
    return true;
}

static bool make_model(generator *self, data_error *error)
{
    size_t dim = self->base.dim;
    uint64_t random = SEED;
    make_gaussians(self->gaussians, &random);
    for (size_t i = 0; i < dim; i++) {
        double root = sqrt((double)i + 8);
        self->scales[i] = (float)(1 / (root * sqrt(root))); /* (i + 8)^-0.75 */
    }
    set_length(self->scales, dim, 1);
    for (size_t centre = 0; centre < CENTRE_COUNT; centre++)
        draw_gaussians(self, &random, self->centres + centre * dim);
    draw_gaussians(self, &random, self->offset);
    set_length(self->offset, dim, OFFSET_LENGTH);
    return make_rotation(self, &random, error);
}

static void turn_lanes(float *restrict first, float *restrict second, float cosine, float sine)
{
    for (size_t lane = 0; lane < LANES; lane++) {
        float x = first[lane];
        float y = second[lane];
        first[lane] = cosine * x - sine * y;
        second[lane] = sine * x + cosine * y;
    }
}

static void make_group(generator *self, uint64_t first_row)
{
    size_t dim = self->base.dim;
    lanes *group = self->group;
    for (size_t lane = 0; lane < LANES; lane++) {
        uint64_t stream = 2 * (first_row + lane) + (self->part == PART_QUERIES);
        uint64_t random = splitmix_scramble(SEED + stream);
        const float *centre = self->centres + splitmix_next(&random) % CENTRE_COUNT * dim;
        draw_gaussians(self, &random, self->noise);
        for (size_t i = 0; i < dim; i++)
            group[i][lane] =
                (CENTRE_WEIGHT * centre[i] + NOISE_WEIGHT * self->noise[i]) * self->scales[i];
    }
    for (const turn *at = self->turns; at < self->turns + self->turn_count; at++)
        turn_lanes(group[at->first], group[at->second], at->cosine, at->sine);
    double squares[LANES] = {0};
    for (size_t i = 0; i < dim; i++) {
        for (size_t lane = 0; lane < LANES; lane++) {
            group[i][lane] += self->offset[i];
            squares[lane] += (double)group[i][lane] * group[i][lane];
        }
    }
    lanes factors;
    for (size_t lane = 0; lane < LANES; lane++)
        factors[lane] = squares[lane] > 0 ? (float)(1 / sqrt(squares[lane])) : 0;
    for (size_t i = 0; i < dim; i++)
        for (size_t lane = 0; lane < LANES; lane++)
            group[i][lane] *= factors[lane];
}

static read_result next_row(vector_reader *base, vector_row *row, data_error *error)
{
    (void)error;
    generator *self = (generator *)base;
    if (base->rows_read == base->count)
        return READ_END;
    size_t lane = (size_t)(base->rows_read % LANES);
    if (lane == 0)
        make_group(self, base->rows_read);
    for (size_t i = 0; i < base->dim; i++)
        row->values[i] = self->group[i][lane];
    return READ_ROW;
}

static void release(vector_reader *base)
{
    generator *self = (generator *)base;
    free(self->centres);
    free(self->turns);
    free(self->group);
}

vector_reader *ref768_open(dataset_part part, uint64_t count, size_t dim, data_error *error)
{
    if (dim < 1 || dim > READER_MAX_DIM) {
        data_error_set(error, "ref768's recipe takes 1 to %d dimensions, not %zu", READER_MAX_DIM,
                       dim);
        return NULL;
    }
    generator *self = reader_allocate(sizeof *self, "ref768", error);
    if (!self)
        return NULL;
    self->part = part;
    self->base.dim = dim;
    self->base.count = count;
    self->base.next = next_row;
    self->base.release = release;
    self->centres = data_allocate(CENTRE_COUNT, dim * sizeof(float), error);
    self->group = data_allocate(dim, sizeof(lanes), error);
    if (self->centres && self->group && make_model(self, error))
        return &self->base;
    reader_close(&self->base);
    return NULL;
}
