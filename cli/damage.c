/* check and salvage, which list damage as they find it. */
#include "cli/damage.h"

#include <inttypes.h>

/* A command that fails prints no results, so check's list goes with its error. */
static void print_fault(void *context, const uint64_t *id, const char *message)
{
    (void)id; /* The message names it. */
    command *self = context;
    data_error printable;
    data_error_set(&printable, "%s", message);
    progress_end(&self->line);
    (void)fprintf(stderr, "hopvec: %s\n", printable.message);
    self->faults++;
}

static void report_damage(void *context, const uint64_t *id, const char *message)
{
    command *self = context;
    progress_end(&self->line);
    if (self->faults++ == 0)
        report_list(&self->out, "damage");
    report_item(&self->out, "id", id, message);
}

static hopvec_job damage_job(command *self, const char *label, hopvec_damage_fn damage)
{
    hopvec_job job = command_job(self, label);
    job.damage = damage;
    job.damage_context = self;
    return job;
}

bool command_check(command *self)
{
    const char *path = self->operands[0];
    hopvec_job job = damage_job(self, "Checking", print_fault);
    hopvec_options options = index_settings_options(&self->index);
    hopvec_index *index = NULL;
    options.read_only = true;
    hopvec_status status = hopvec_open(path, &options, &index);
    if (status == HOPVEC_OK)
        status = hopvec_check(index, &job);
    bool ok = library_ok(status, &self->error);
    if (!index && status == HOPVEC_CORRUPT) /* Opening stopped at the first of it. */
        (void)hopvec_salvage(path, NULL, &options, &job, NULL);
    progress_end(&self->line);
    if (status == HOPVEC_CORRUPT && self->faults)
        data_error_set(&self->error,
                       "%s: is damaged (%" PRIu64 " fault%s); 'hopvec salvage' copies all that is "
                       "intact to a new index",
                       path, self->faults, self->faults == 1 ? "" : "s");
    if (ok) {
        report_flag(&self->out, "ok", true);
        report_count(&self->out, "count", hopvec_count(index));
    }
    hopvec_close(index);
    return ok;
}

bool command_salvage(command *self)
{
    hopvec_job job = damage_job(self, "Salvaging", report_damage);
    hopvec_options options = index_settings_options(&self->index);
    hopvec_salvage_stats stats = HOPVEC_SALVAGE_STATS_INIT;
    if (!library_ok(hopvec_salvage(self->operands[0], self->operands[1], &options, &job, &stats),
                    &self->error))
        return false;
    progress_end(&self->line);
    report_count(&self->out, "saved", stats.saved);
    report_count(&self->out, "lost", stats.lost);
    report_count(&self->out, "unknown", stats.unknown);
    if (stats.unknown)
        command_note(self, "part of the node table is lost, and with it ids that cannot be named; "
                           "compare the new index's ids with your source");
    return true;
}
