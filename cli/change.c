/* add and remove. Each commits once, at its very end, so a failure changes nothing. */
#include "cli/change.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/feed.h"

typedef struct batch {
    feed *rows;
    double fraction_before, fraction_after; /* Of the input, around the batch. */
    size_t capacity;
    float *values;
    uint64_t *ids;
} batch;

static bool show_batch(void *context, uint64_t done, uint64_t total)
{
    batch *self = context;
    feed *rows = self->rows;
    double part = total ? (double)done / (double)total : 0;
    double fraction = self->fraction_before + part * (self->fraction_after - self->fraction_before);
    progress_show(&rows->command->line, self->fraction_after < 0 ? -1 : fraction,
                  rows->vectors->rows_read - rows->count + done);
    return !interrupts_signal();
}

static bool add_batches(batch *self, hopvec_index *index)
{
    feed *rows = self->rows;
    hopvec_job job = command_job(rows->command, "Adding");
    job.progress = show_batch;
    job.progress_context = self;
    for (size_t count; feed_read(rows, self->capacity, self->ids, self->values, &count);) {
        if (count == 0)
            return true;
        self->fraction_before = self->fraction_after;
        self->fraction_after = reader_fraction(rows->vectors);
        hopvec_status status =
            hopvec_add_batch(index, self->ids, self->values, count, rows->vectors->dim, &job, NULL);
        if (!library_batch_ok(status, rows->vectors, rows->lines, count, &rows->command->error))
            break;
    }
    return false;
}

static bool add_and_commit(command *self, feed *rows, hopvec_index *index)
{
    const vector_reader *vectors = rows->vectors;
    batch next = {.rows = rows, .capacity = batch_rows(vectors->dim)};
    next.values = data_allocate(next.capacity, vectors->dim * sizeof(float), &self->error);
    next.ids = data_allocate(next.capacity, sizeof(uint64_t), &self->error);
    uint64_t before = hopvec_count(index);
    bool ok = next.values && next.ids && add_batches(&next, index) && command_commit(self, index);
    progress_end(&self->line);
    free(next.values);
    free(next.ids);
    if (!ok)
        return false;
    if (before > 0 && !vectors->has_ids && !self->ids && vectors->rows_read > 0)
        command_note(self, "the rows got the ids %" PRIu64 " to %" PRIu64, rows->first_id,
                     rows->first_id + (vectors->rows_read - 1));
    feed_report(rows, before, hopvec_count(index));
    return true;
}

/* An index may be called x.vec too, if --format describes the other file. */
static bool names_vectors(const command *self, const char *path)
{
    data_format format;
    data_error ignored;
    return strcmp(path, "-") == 0 || (format_of_path(path, &format, &ignored) &&
                                      !(self->format && format_holds_words(format)));
}

bool command_add(command *self)
{
    /* People who have just typed "build VECTORS INDEX" type that order here too. */
    bool is_swapped =
        names_vectors(self, self->operands[0]) && !names_vectors(self, self->operands[1]);
    hopvec_index *index = command_open_index(self, self->operands[is_swapped], false);
    if (!index)
        return false;
    vector_reader *vectors =
        command_open_vectors(self, self->operands[!is_swapped], hopvec_dim(index));
    feed rows = {0};
    bool ok =
        vectors && feed_open(&rows, self, vectors, index) && add_and_commit(self, &rows, index);
    feed_close(&rows);
    reader_close(vectors);
    hopvec_close(index);
    return ok;
}

static bool remove_id(command *self, hopvec_index *index, uint64_t id, uint64_t *asked)
{
    progress_show(&self->line, -1, ++*asked);
    return command_may_go_on(self) && library_ok(hopvec_remove(index, id, NULL), &self->error);
}

static bool remove_all_given(command *self, hopvec_index *index, uint64_t *asked,
                             skipped_lines *skipped)
{
    uint64_t id;
    for (size_t i = 1; i < self->operand_count; i++) {
        if (!command_parse_id(self, self->operands[i], &id))
            return data_fail(&self->error, "%s; --ids takes a file of them", self->error.message);
        if (!remove_id(self, index, id, asked))
            return false;
    }
    if (!self->ids)
        return true;
    id_reader *reader = id_reader_open(self->ids, &self->error);
    read_result result = READ_ERROR;
    while (reader && (result = id_reader_next(reader, &id, &self->error)) == READ_ROW &&
           remove_id(self, index, id, asked))
        continue;
    if (reader)
        *skipped = *id_reader_skipped(reader);
    id_reader_close(reader);
    return result == READ_END;
}

bool command_remove(command *self)
{
    hopvec_index *index = command_open_index(self, self->operands[0], false);
    if (!index)
        return false;
    uint64_t before = hopvec_count(index);
    uint64_t asked = 0;
    skipped_lines skipped = {0};
    self->line = progress_start("Removing", !self->quiet);
    bool ok = remove_all_given(self, index, &asked, &skipped) && command_commit(self, index);
    progress_end(&self->line);
    if (ok) {
        uint64_t count = hopvec_count(index);
        report_count(&self->out, "removed", before - count);
        report_count(&self->out, "absent", asked - (before - count));
        report_count(&self->out, "count", count);
        if (self->ids)
            command_report_skipped(self, "ids_skipped", &skipped);
    }
    hopvec_close(index);
    return ok;
}
