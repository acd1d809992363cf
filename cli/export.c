/* export. Sorting the ids makes the output depend only on the contents, not on their history. */
#include "cli/export.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/writer.h"

typedef struct export_state {
    command *command;
    hopvec_index *index;
    data_format format;
    uint64_t *ids;
    size_t count;
    float *vector;
    data_writer *vector_writer, *id_writer;
} export_state;

static int compare_ids(const void *left, const void *right)
{
    uint64_t first = *(const uint64_t *)left, second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

static bool is_standard_output(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static bool may_write(command *self, const char *path)
{
    struct stat target, index;
    if (!path || is_standard_output(path) || stat(path, &target) != 0 || !S_ISREG(target.st_mode))
        return true;
    if (stat(self->operands[0], &index) == 0 && index.st_dev == target.st_dev &&
        index.st_ino == target.st_ino)
        return data_fail(&self->error, "%s: is the index itself", path);
    return self->force || data_fail(&self->error, "%s: exists; --force overwrites it", path);
}

static bool choose_outputs(export_state *self)
{
    command *given = self->command;
    const char *path = given->operands[1];
    if (given->ids && strcmp(given->ids, path) == 0)
        return data_fail(&given->error, "%s: cannot take both the vectors and the ids", path);
    if (!may_write(given, path) || !may_write(given, given->ids))
        return false;
    if (given->format)
        return format_of_name(given->format, &self->format, &given->error);
    self->format = given->json ? FORMAT_JSONL : FORMAT_CSV;
    return is_standard_output(path) || format_of_path(path, &self->format, &given->error);
}

static bool list_ids(export_state *self)
{
    data_error *error = &self->command->error;
    size_t capacity = (size_t)hopvec_count(self->index);
    uint64_t position = 0;
    self->ids = data_allocate(capacity, sizeof(uint64_t), error);
    if (!self->ids ||
        !library_ok(hopvec_list_ids(self->index, &position, capacity, self->ids, &self->count),
                    error))
        return false;
    qsort(self->ids, self->count, sizeof(uint64_t), compare_ids);
    return true;
}

static bool open_outputs(export_state *self)
{
    command *given = self->command;
    size_t dim = hopvec_dim(self->index);
    self->vector = data_allocate(dim, sizeof(float), &given->error);
    if (!self->vector)
        return false;
    self->vector_writer =
        writer_open_vectors(given->operands[1], self->format, self->count, dim, &given->error);
    if (!self->vector_writer || !given->ids)
        return self->vector_writer != NULL;
    data_format format;
    if (!format_of_path(given->ids, &format, &given->error))
        format = FORMAT_CSV;
    self->id_writer = writer_open_ids(given->ids, format, self->count, 1, &given->error);
    return self->id_writer != NULL;
}

/* Others get no rights to the vectors that they lack to the index. */
static bool open_outputs_no_wider(export_state *self)
{
    struct stat index;
    mode_t before = umask(077), allowed = 0;
    if (stat(self->command->operands[0], &index) == 0)
        allowed = index.st_mode & (index.st_gid == getegid() ? 077 : (index.st_mode & 07) * 011);
    umask(before | (077 & ~allowed));
    bool ok = open_outputs(self);
    umask(before);
    return ok;
}

static bool write_rows(export_state *self)
{
    command *given = self->command;
    data_error *error = &given->error;
    given->line = progress_start("Exporting", !given->quiet);
    for (size_t i = 0; i < self->count; i++) {
        hopvec_status status =
            hopvec_get(self->index, self->ids[i], self->vector, hopvec_dim(self->index));
        if (!library_ok(status, error) || !command_may_go_on(given) ||
            !writer_put_vector(self->vector_writer, self->ids[i], self->vector, error) ||
            (self->id_writer && !writer_put_ids(self->id_writer, &self->ids[i], error)))
            return false;
        if (!is_standard_output(given->operands[1]) && !is_standard_output(given->ids))
            progress_show(&given->line, (double)i / (double)self->count, i);
    }
    progress_end(&given->line);
    return true;
}

static bool finish_writer(data_writer **writer, data_error *error)
{
    bool ok = !*writer || writer_finish(*writer, error);
    *writer = NULL;
    return ok;
}

static void report_export(const export_state *self)
{
    command *given = self->command;
    bool ids_are_rows = self->count == 0 || self->ids[self->count - 1] == self->count - 1;
    if (!ids_are_rows && !given->ids && !format_is_text(self->format))
        command_note(given, "this format holds no ids, and they are not the row numbers; --ids "
                            "FILE writes them too");
    if (!is_standard_output(given->operands[1]) && !is_standard_output(given->ids)) {
        report_count(&given->out, "count", self->count);
        report_count(&given->out, "dim", hopvec_dim(self->index));
    }
}

bool command_export(command *self)
{
    export_state state = {.command = self};
    state.index = command_open_index(self, self->operands[0], true);
    bool ok = state.index && choose_outputs(&state) && list_ids(&state) &&
              open_outputs_no_wider(&state) && write_rows(&state) &&
              finish_writer(&state.vector_writer, &self->error) &&
              finish_writer(&state.id_writer, &self->error);
    if (ok)
        report_export(&state);
    writer_discard(state.vector_writer);
    writer_discard(state.id_writer);
    free(state.vector);
    free(state.ids);
    hopvec_close(state.index);
    return ok;
}
