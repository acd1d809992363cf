/* info, compact and save, each of which is one call of the library and a report. */
#include "cli/inspect.h"

static bool get_stats(command *self, hopvec_index *index, hopvec_stats *stats)
{
    *stats = (hopvec_stats)HOPVEC_STATS_INIT;
    return library_ok(hopvec_get_stats(index, stats), &self->error);
}

static void report_info(report *out, const hopvec_stats *stats)
{
    report_count(out, "count", stats->count);
    report_count(out, "dim", stats->dim);
    report_text(out, "metric", hopvec_metric_name(stats->metric));
    report_text(out, "vector_type", hopvec_vector_type_name(stats->vector_type));
    report_flag(out, "sketches", !stats->no_sketches);
    report_count(out, "sketch_bits", stats->sketch_bits);
    report_count(out, "ef_construction", stats->ef_construction);
    report_count(out, "seed", stats->seed);
    report_count(out, "levels", stats->levels);
    report_count(out, "records", stats->records);
    report_count(out, "removed_records", stats->removed_records);
    report_count(out, "record_bytes", stats->record_bytes);
    report_bytes(out, "file_bytes", stats->file_bytes);
    report_bytes(out, "full_cache_bytes", stats->full_cache_bytes);
    report_count(out, "format_version", stats->format_version);
    report_text(out, "kernel", stats->kernel);
}

bool command_info(command *self)
{
    hopvec_index *index = command_open_index(self, self->operands[0], true);
    hopvec_stats stats;
    char user_data[HOPVEC_MAX_USER_DATA + 1] = "";
    size_t size = 0;
    bool ok =
        index && get_stats(self, index, &stats) &&
        library_ok(hopvec_user_data(index, user_data, HOPVEC_MAX_USER_DATA, &size), &self->error);
    if (ok) {
        report_info(&self->out, &stats);
        report_count(&self->out, "user_data_bytes", size);
        report_text(&self->out, "user_data", user_data);
    }
    hopvec_close(index);
    return ok;
}

bool command_compact(command *self)
{
    hopvec_index *index = command_open_index(self, self->operands[0], false);
    hopvec_job job = command_job(self, "Compacting");
    hopvec_stats before, after;
    bool ok = index && get_stats(self, index, &before) &&
              library_ok(hopvec_compact(index, &job), &self->error) &&
              get_stats(self, index, &after);
    progress_end(&self->line);
    if (ok) {
        report_count(&self->out, "count", after.count);
        report_bytes(&self->out, "file_bytes_before", before.file_bytes);
        report_bytes(&self->out, "file_bytes", after.file_bytes);
    }
    hopvec_close(index);
    return ok;
}

bool command_save(command *self)
{
    hopvec_index *index = command_open_index(self, self->operands[0], true);
    hopvec_job job = command_job(self, "Saving");
    bool ok = index && library_ok(hopvec_save(index, self->operands[1], &job), &self->error);
    progress_end(&self->line);
    if (ok)
        report_count(&self->out, "count", hopvec_count(index));
    hopvec_close(index);
    return ok;
}
