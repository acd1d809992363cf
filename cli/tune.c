/* tune: the least ef for a recall, or the recall of an ef. */
#include "cli/tune.h"

#include <stdlib.h>

#define DECIMALS 4

static bool measure(command *self, hopvec_index *index, const hopvec_recall_options *options,
                    const vector_reader *queries)
{
    hopvec_recall_stats stats = HOPVEC_RECALL_STATS_INIT;
    hopvec_job job = command_job(self, "Measuring");
    size_t k = (size_t)self->k;
    hopvec_status status =
        self->ef
            ? hopvec_recall(index, (uint32_t)self->ef, k, options, &job, &stats)
            : hopvec_tune(index, self->recall, (uint32_t)self->max_ef, k, options, &job, &stats);
    progress_end(&self->line);
    bool may_name_row = queries && options->count > 0 && hopvec_count(index) > 0;
    if (!(may_name_row ? library_batch_ok(status, queries, NULL, options->count, &self->error)
                       : library_ok(status, &self->error)))
        return false;
    report_count(&self->out, "ef", stats.ef);
    report_number(&self->out, "recall", stats.recall, DECIMALS);
    report_number(&self->out, "standard_error", stats.standard_error, DECIMALS);
    report_count(&self->out, "k", self->k);
    report_count(&self->out, "queries", stats.queries);
    return true;
}

static bool measure_queries(command *self, hopvec_index *index, const char *path)
{
    hopvec_recall_options options = HOPVEC_RECALL_OPTIONS_INIT;
    float *values = NULL;
    options.dim = hopvec_dim(index);
    vector_reader *queries = command_open_vectors(self, path, options.dim);
    bool ok = queries && reader_read_all(queries, &values, &options.count, &self->error);
    options.queries = values;
    if (ok) {
        command_note_guess(self, queries);
        command_note_skipped(self, queries->name, &queries->skipped);
    }
    ok = ok && measure(self, index, &options, queries);
    free(values);
    reader_close(queries);
    return ok;
}

static bool measure_sample(command *self, hopvec_index *index)
{
    hopvec_recall_options options = HOPVEC_RECALL_OPTIONS_INIT;
    options.count = (size_t)self->samples;
    options.seed = self->sample_seed;
    if (!measure(self, index, &options, NULL))
        return false;
    command_note(self, "the queries were stored vectors; if yours are of another kind, give some");
    return true;
}

bool command_tune(command *self)
{
    hopvec_index *index = command_open_index(self, self->operands[0], true);
    bool ok = index && (self->operand_count > 1 ? measure_queries(self, index, self->operands[1])
                                                : measure_sample(self, index));
    hopvec_close(index);
    return ok;
}
