/* build, add and remove. Each commits once, at its very end, so a failure changes nothing. */
#include "cli/change.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/id_reader.h"
#include "formats/stream/input.h"
#include "formats/text/id.h"
#include "os/file_draft.h"

#define ID_PAGE 1024

/* The state of feeding one file to an index. */
typedef struct feed {
    command *command;
    vector_reader *vectors;
    id_reader *id_file;                     /* For --ids. */
    uint64_t first_id;                      /* When the rows have no ids at all. */
    double fraction_before, fraction_after; /* Of the input, around the batch at hand. */
    size_t count;
    float *values;
    uint64_t *ids, *lines;
} feed;

typedef struct feed_totals {
    uint64_t added, replaced;
} feed_totals;

static bool parse_id(const char *text, uint64_t *id, data_error *error)
{
    const char *cause = id_parse(span_of(text), id);
    return !cause || data_fail(error, "'%s' %s", text, cause);
}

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
        return parse_id(given->first_id, &self->first_id, &given->error);
    return find_unused_ids(index, &self->first_id, &given->error);
}

static bool assign_ids(feed *self)
{
    data_error *error = &self->command->error;
    for (size_t i = 0; i < self->count && !self->vectors->has_ids; i++) {
        uint64_t row = self->ids[i];
        if (row > UINT64_MAX - self->first_id)
            return data_fail(error, "%s: the id of row %" PRIu64 " would be above 2^64 - 1",
                             self->vectors->name, row);
        self->ids[i] = self->first_id + row;
        read_result result =
            self->id_file ? id_reader_next(self->id_file, &self->ids[i], error) : READ_ROW;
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

static bool show_batch(void *context, uint64_t done, uint64_t total)
{
    feed *self = context;
    double part = total ? (double)done / (double)total : 0;
    double fraction = self->fraction_before + part * (self->fraction_after - self->fraction_before);
    progress_show(&self->command->line, self->fraction_after < 0 ? -1 : fraction,
                  self->vectors->rows_read - self->count + done);
    return !interrupts_signal();
}

static bool add_batches(feed *self, hopvec_index *index, size_t capacity)
{
    data_error *error = &self->command->error;
    vector_reader *vectors = self->vectors;
    hopvec_job job = command_job(self->command, "Adding");
    job.progress = show_batch;
    job.progress_context = self;
    do {
        if (!reader_read(vectors, capacity, self->values, self->ids, self->lines, &self->count,
                         error) ||
            !assign_ids(self) || !command_may_go_on(self->command))
            return false;
        self->fraction_before = self->fraction_after;
        self->fraction_after = reader_fraction(vectors);
        hopvec_status status =
            hopvec_add_batch(index, self->ids, self->values, self->count, vectors->dim, &job, NULL);
        if (!library_batch_ok(status, vectors, self->lines, self->count, error))
            return false;
    } while (self->count == capacity);
    return check_ids_are_used_up(self);
}

static bool commit(command *self, hopvec_index *index)
{
    size_t size = self->user_data ? strlen(self->user_data) : 0;
    return command_may_go_on(self) &&
           library_ok(hopvec_commit(index, self->user_data, size), &self->error);
}

static bool feed_and_commit(command *given, vector_reader *vectors, hopvec_index *index,
                            feed_totals *totals)
{
    size_t capacity = batch_rows(vectors->dim);
    feed self = {.command = given, .vectors = vectors};
    self.values = data_allocate(capacity, vectors->dim * sizeof(float), &given->error);
    self.ids = data_allocate(capacity, sizeof(uint64_t), &given->error);
    self.lines = data_allocate(capacity, sizeof(uint64_t), &given->error);
    uint64_t before = hopvec_count(index);
    bool ok = self.values && self.ids && self.lines && choose_ids(&self, index) &&
              add_batches(&self, index, capacity) && commit(given, index);
    progress_end(&given->line);
    totals->added = hopvec_count(index) - before;
    totals->replaced = vectors->rows_read - totals->added;
    if (ok && before > 0 && !vectors->has_ids && !given->ids && vectors->rows_read > 0)
        command_note(given, "the rows got the ids %" PRIu64 " to %" PRIu64, self.first_id,
                     self.first_id + (vectors->rows_read - 1));
    id_reader_close(self.id_file);
    free(self.values);
    free(self.ids);
    free(self.lines);
    return ok;
}

static void report_feed(command *self, feed_totals totals, uint64_t count, size_t dim)
{
    report_count(&self->out, "added", totals.added);
    report_count(&self->out, "replaced", totals.replaced);
    report_count(&self->out, "count", count);
    report_count(&self->out, "dim", dim);
}

static bool fail_exists(const char *path, data_error *error)
{
    return data_fail(
        error, "%s: exists, and build never overwrites; remove it, or use 'hopvec add'", path);
}

static bool publish(const char *partial, const char *path, data_error *error)
{
    int cause = hv_publish_file(partial, path);
    if (cause == EEXIST)
        return fail_exists(path, error);
    return cause == 0 || data_fail(error, "%s: %s", path, strerror(cause));
}

/* The library's messages name the partial file, which the user never asked for. */
static void name_final_path(const char *partial, const char *path, data_error *error)
{
    const char *at = strstr(error->message, partial);
    if (at)
        data_error_set(error, "%.*s%s%s", (int)(at - error->message), error->message, path,
                       at + strlen(partial));
}

static bool build_from(command *self, vector_reader *vectors, const char *path)
{
    char partial[DATA_PATH_MAX];
    if (!data_path(partial, &self->error, "%s.%ld.partial", path, (long)getpid()))
        return false;
    hopvec_options options = index_settings_options(&self->index);
    options.dim = (uint32_t)vectors->dim;
    hopvec_index *index = NULL;
    feed_totals totals = {0};
    bool exists = library_ok(hopvec_create(partial, &options, &index), &self->error);
    bool ok = exists && feed_and_commit(self, vectors, index, &totals);
    hopvec_close(index);
    if (!ok || !publish(partial, path, &self->error)) {
        if (exists)
            (void)remove(partial);
        name_final_path(partial, path, &self->error);
        return false;
    }
    if (totals.replaced > 0)
        command_note(self, "%s: ids repeat in %" PRIu64 " of the rows; the last of each was kept",
                     vectors->name, totals.replaced);
    report_feed(self, totals, totals.added, vectors->dim);
    return true;
}

bool command_build(command *self)
{
    struct stat status;
    if (lstat(self->operands[1], &status) == 0)
        return fail_exists(self->operands[1], &self->error);
    vector_reader *vectors = command_open_vectors(self, self->operands[0], 0);
    bool ok = vectors && build_from(self, vectors, self->operands[1]);
    reader_close(vectors);
    return ok;
}

static bool names_vectors(const char *path)
{
    data_format format;
    data_error ignored;
    return strcmp(path, "-") == 0 || format_of_path(path, &format, &ignored);
}

bool command_add(command *self)
{
    /* People who have just typed "build VECTORS INDEX" type that order here too. */
    bool is_swapped = names_vectors(self->operands[0]) && !names_vectors(self->operands[1]);
    hopvec_index *index = command_open_index(self, self->operands[is_swapped], false);
    if (!index)
        return false;
    vector_reader *vectors =
        command_open_vectors(self, self->operands[!is_swapped], hopvec_dim(index));
    feed_totals totals;
    bool ok = vectors && feed_and_commit(self, vectors, index, &totals);
    if (ok)
        report_feed(self, totals, hopvec_count(index), vectors->dim);
    reader_close(vectors);
    hopvec_close(index);
    return ok;
}

static bool remove_id(command *self, hopvec_index *index, uint64_t id, uint64_t *asked)
{
    progress_show(&self->line, -1, ++*asked);
    return command_may_go_on(self) && library_ok(hopvec_remove(index, id, NULL), &self->error);
}

static bool remove_all_given(command *self, hopvec_index *index, uint64_t *asked)
{
    uint64_t id;
    for (size_t i = 1; i < self->operand_count; i++) {
        if (!parse_id(self->operands[i], &id, &self->error))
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
    self->line = progress_start("Removing", !self->quiet);
    bool ok = remove_all_given(self, index, &asked) && commit(self, index);
    progress_end(&self->line);
    if (ok) {
        uint64_t count = hopvec_count(index);
        report_count(&self->out, "removed", before - count);
        report_count(&self->out, "absent", asked - (before - count));
        report_count(&self->out, "count", count);
    }
    hopvec_close(index);
    return ok;
}
