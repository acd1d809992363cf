/* Gives each row its id, from the first source that docs/cli.md lists. */
#include "cli/feed.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "formats/stream/input.h"
#include "formats/support/array.h"

#define ID_PAGE 1024

static bool find_unused_ids(hopvec_index *index, uint64_t *first_id, data_error *error)
{
    uint64_t ids[ID_PAGE];
    uint64_t position = 0;
    for (size_t found = ID_PAGE; found == ID_PAGE;) {
        if (!library_ok(hopvec_list_ids(index, &position, ID_PAGE, ids, &found), error))
            return false;
        for (size_t i = 0; i < found; i++) {
            if (ids[i] == UINT64_MAX)
                return data_fail(error, "no id is above the index's largest: give --first-id");
            *first_id = ids[i] >= *first_id ? ids[i] + 1 : *first_id;
        }
    }
    return true;
}

static bool choose_ids(feed *self, hopvec_index *index)
{
    command *given = self->command;
    if (self->vectors->has_ids)
        return (!given->ids && !given->first_id) ||
               data_fail(&given->error, "%s: has ids of its own; --id-column none ignores them",
                         self->vectors->name);
    if (given->ids) {
        if (strcmp(given->ids, "-") == 0 && self->vectors->owned_file == stdin)
            return data_fail(&given->error, "vectors and ids cannot both be standard input");
        self->id_file = id_reader_open(given->ids, &given->error);
        return self->id_file != NULL;
    }
    if (given->first_id)
        return command_parse_id(given, given->first_id, &self->first_id);
    return !index || find_unused_ids(index, &self->first_id, &given->error);
}

bool feed_open(feed *self, command *given, vector_reader *vectors, hopvec_index *index)
{
    *self = (feed){.command = given, .vectors = vectors};
    return choose_ids(self, index);
}

void feed_close(feed *self)
{
    id_reader_close(self->id_file);
    free(self->lines);
}

static bool assign_ids(feed *self, uint64_t *ids)
{
    data_error *error = &self->command->error;
    for (size_t i = 0; i < self->count && !self->vectors->has_ids; i++) {
        uint64_t row = ids[i];
        if (row > UINT64_MAX - self->first_id)
            return data_fail(error, "%s: the id of row %" PRIu64 " would be above 2^64 - 1",
                             self->vectors->name, row);
        ids[i] = self->first_id + row;
        read_result result =
            self->id_file ? id_reader_next(self->id_file, &ids[i], error) : READ_ROW;
        if (result == READ_END)
            return data_fail(error, "%s: has %" PRIu64 " ids, but %s has more vectors",
                             input_name(self->command->ids), row, self->vectors->name);
        if (result == READ_ERROR)
            return false;
    }
    return true;
}

static bool check_ids_are_used_up(feed *self)
{
    uint64_t id;
    data_error *error = &self->command->error;
    read_result result = self->id_file ? id_reader_next(self->id_file, &id, error) : READ_END;
    if (result == READ_ROW)
        return data_fail(error, "%s: has more ids than the %" PRIu64 " vectors of %s",
                         input_name(self->command->ids), self->vectors->rows_read,
                         self->vectors->name);
    return result == READ_END;
}

bool feed_read(feed *self, size_t capacity, uint64_t *ids, float *values, size_t *count)
{
    uint64_t *lines = array_reserve(self->lines, &self->line_capacity, capacity, sizeof *lines);
    if (!lines)
        return data_fail(&self->command->error, "%s: out of memory", self->vectors->name);
    self->lines = lines;
    if (!reader_read(self->vectors, capacity, values, ids, self->lines, count,
                     &self->command->error))
        return false;
    command_note_guess(self->command, self->vectors);
    if (*count == 0)
        return check_ids_are_used_up(self);
    self->count = *count;
    return assign_ids(self, ids) && command_may_go_on(self->command);
}

void feed_report(const feed *self, uint64_t before, uint64_t after)
{
    report *out = &self->command->out;
    report_count(out, "added", after - before);
    report_count(out, "replaced", self->vectors->rows_read - (after - before));
    report_count(out, "count", after);
    report_count(out, "dim", self->vectors->dim);
    command_report_skipped(self->command, "skipped", &self->vectors->skipped);
    if (self->id_file)
        command_report_skipped(self->command, "ids_skipped", id_reader_skipped(self->id_file));
}
