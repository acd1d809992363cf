/* search. Queries are read, answered and printed a batch at a time. */
#include "cli/search.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/file_reader.h"
#include "formats/id_reader.h"
#include "formats/stream/input.h"
#include "formats/support/array.h"

#define MAX_BATCH_RESULTS ((size_t)1 << 20)

typedef struct search {
    command *command;
    hopvec_index *index;
    vector_reader *queries;
    hopvec_search_options options;
    size_t k, capacity, count;
    float *values, *distances;
    uint64_t *query_ids, *lines, *ids, *allowed;
    size_t *found;
} search;

static bool load_allowed(search *self)
{
    data_error *error = &self->command->error;
    if (strcmp(self->command->allow, "-") == 0 && self->queries->owned_file == stdin)
        return data_fail(error, "queries and --allow cannot both be standard input");
    id_reader *reader = id_reader_open(self->command->allow, error);
    read_result result = reader ? READ_ROW : READ_ERROR;
    size_t count = 0;
    for (size_t capacity = 0; result == READ_ROW; count += result == READ_ROW) {
        uint64_t *grown = array_reserve(self->allowed, &capacity, count + 1, sizeof *grown);
        if (!grown) {
            data_error_set(error, "%s: out of memory after %zu ids", self->command->allow, count);
            break;
        }
        self->allowed = grown;
        result = id_reader_next(reader, &grown[count], error);
    }
    if (result == READ_END)
        command_note_skipped(self->command, input_name(self->command->allow),
                             id_reader_skipped(reader));
    id_reader_close(reader);
    self->options.allow = self->allowed;
    self->options.allow_count = count;
    return result == READ_END;
}

static bool allocate_batch(search *self)
{
    data_error *error = &self->command->error;
    uint64_t stored = hopvec_count(self->index);
    self->k = (size_t)(self->command->k < stored ? self->command->k : stored);
    size_t fitting = MAX_BATCH_RESULTS / (self->k + 1) + 1;
    size_t rows = batch_rows(self->queries->dim);
    /* The library has no batch call for a radius. */
    self->capacity = !isnan(self->command->radius) ? 1 : rows < fitting ? rows : fitting;
    self->values = data_allocate(self->capacity, self->queries->dim * sizeof(float), error);
    self->query_ids = data_allocate(self->capacity, sizeof(uint64_t), error);
    self->lines = data_allocate(self->capacity, sizeof(uint64_t), error);
    self->found = data_allocate(self->capacity, sizeof(size_t), error);
    self->ids = data_allocate(self->capacity * self->k, sizeof(uint64_t), error);
    self->distances = data_allocate(self->capacity * self->k, sizeof(float), error);
    return self->values && self->query_ids && self->lines && self->found && self->ids &&
           self->distances;
}

static void print_json(uint64_t query, const uint64_t *ids, const float *distances, size_t found)
{
    printf("{\"query\":%" PRIu64 ",\"ids\":[", query);
    for (size_t i = 0; i < found; i++)
        printf("%s%" PRIu64, i ? "," : "", ids[i]);
    printf("],\"distances\":[");
    for (size_t i = 0; i < found; i++)
        printf("%s%.9g", i ? "," : "", (double)distances[i]);
    printf("]}\n");
}

static bool print_batch(const search *self)
{
    if (!self->command->json && self->queries->rows_read == self->count)
        printf("query\trank\tid\tdistance\n");
    for (size_t query = 0; query < self->count; query++) {
        const uint64_t *ids = self->ids + query * self->k;
        const float *distances = self->distances + query * self->k;
        if (self->command->json)
            print_json(self->query_ids[query], ids, distances, self->found[query]);
        for (size_t i = 0; !self->command->json && i < self->found[query]; i++)
            printf("%" PRIu64 "\t%zu\t%" PRIu64 "\t%.9g\n", self->query_ids[query], i + 1, ids[i],
                   (double)distances[i]);
    }
    return !ferror(stdout) ||
           data_fail(&self->command->error, "standard output: %s", strerror(errno));
}

static bool show_batch(void *context, uint64_t done, uint64_t total)
{
    (void)total;
    search *self = context;
    uint64_t answered = self->queries->rows_read - self->count + done;
    uint64_t all = self->queries->count;
    progress_show(&self->command->line,
                  all == READER_UNKNOWN_COUNT ? -1 : (double)answered / (double)all, answered);
    return !interrupts_signal();
}

static hopvec_status search_batch(search *self, const hopvec_job *job)
{
    size_t dim = self->queries->dim;
    if (isnan(self->command->radius))
        return hopvec_search_batch(self->index, self->values, self->count, dim, self->k,
                                   &self->options, job, self->ids, self->distances, self->found);
    show_batch(self, 0, 1);
    float radius = (float)fmax(-FLT_MAX, fmin(self->command->radius, FLT_MAX));
    return hopvec_search_radius(self->index, self->values, dim, radius, self->k, &self->options,
                                self->ids, self->distances, self->found);
}

static bool answer_all(search *self)
{
    command *given = self->command;
    hopvec_job job = command_job(given, "Searching");
    job.progress = show_batch;
    job.progress_context = self;
    for (;;) {
        if (!reader_read(self->queries, self->capacity, self->values, self->query_ids, self->lines,
                         &self->count, &given->error) ||
            !command_may_go_on(given))
            return false;
        command_note_guess(given, self->queries);
        if (self->count == 0) {
            command_note_skipped(given, self->queries->name, &self->queries->skipped);
            return true;
        }
        if (!library_batch_ok(search_batch(self, &job), self->queries, self->lines, self->count,
                              &given->error))
            return false;
        if (given->line.drawn_width > 0 && isatty(STDOUT_FILENO))
            progress_end(&given->line);
        if (!print_batch(self))
            return false;
    }
}

/* Reads a query that is written out in the argument. */
static vector_reader *open_literal(command *self, char *text, size_t dim)
{
    FILE *file = fmemopen(text, strlen(text), "r");
    if (!file) {
        data_error_set(&self->error, "the query: %s", strerror(errno));
        return NULL;
    }
    reader_options options = {
        .format = FORMAT_JSONL, .dim = dim, .delimiter = self->delimiter, .quotes = self->quotes};
    vector_reader *reader = reader_open_stream(file, "the query", &options, &self->error);
    if (reader)
        reader->owned_file = file;
    else
        input_close(file);
    return reader;
}

bool command_search(command *self)
{
    search state = {.command = self, .options = HOPVEC_SEARCH_OPTIONS_INIT};
    state.options.ef = (uint32_t)self->ef;
    state.options.exact = self->exact;
    state.index = command_open_index(self, self->operands[0], true);
    if (!state.index)
        return false;
    char *source = self->operands[1];
    size_t dim = hopvec_dim(state.index);
    bool is_literal = source[0] == '[' && access(source, F_OK) != 0;
    state.queries =
        is_literal ? open_literal(self, source, dim) : command_open_vectors(self, source, dim);
    bool ok = state.queries && (!self->allow || load_allowed(&state)) && allocate_batch(&state) &&
              answer_all(&state);
    free(state.values);
    free(state.distances);
    free(state.query_ids);
    free(state.lines);
    free(state.ids);
    free(state.allowed);
    free(state.found);
    reader_close(state.queries);
    hopvec_close(state.index);
    return ok;
}
