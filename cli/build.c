/* build. The index gets its name only once it has its user data too, which takes a second commit.
 */
#include "cli/build.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/feed.h"
#include "os/file_draft.h"

typedef struct source {
    feed rows;
    bool has_failed; /* The command's error then says why, which the library's cannot. */
} source;

static hopvec_status next_rows(void *context, size_t capacity, uint64_t *ids, float *values,
                               size_t *count)
{
    source *self = context;
    const vector_reader *vectors = self->rows.vectors;
    self->has_failed = !feed_read(&self->rows, capacity, ids, values, count);
    if (self->has_failed)
        return HOPVEC_IO;
    progress_show(&self->rows.command->line, reader_fraction(vectors), vectors->rows_read);
    return HOPVEC_OK;
}

/* There is no total while the rows are read, and next_rows() knows more. */
static bool show_building(void *line, uint64_t done, uint64_t total)
{
    if (total) {
        progress_enter_stage(line, "Building");
        progress_show(line, (double)done / (double)total, done);
    }
    return !interrupts_signal();
}

static bool build_index(source *self, const char *path, hopvec_index **index)
{
    command *given = self->rows.command;
    hopvec_options options = index_settings_options(&given->index);
    options.dim = (uint32_t)self->rows.vectors->dim;
    hopvec_rows rows = HOPVEC_ROWS_INIT;
    rows.context = self;
    rows.next = next_rows;
    hopvec_job job = command_job(given, "Reading");
    job.progress = show_building;
    hopvec_status status = hopvec_build(path, &options, &rows, &job, index);
    progress_end(&given->line);
    return !self->has_failed && library_build_ok(status, self->rows.vectors, self->rows.lines,
                                                 self->rows.count, &given->error);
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

static bool build_from(command *self, source *from, const char *path)
{
    char partial[DATA_PATH_MAX];
    if (!data_path(partial, &self->error, "%s.%ld.partial", path, (long)getpid()))
        return false;
    hopvec_index *index = NULL;
    bool exists = build_index(from, partial, &index);
    bool ok = exists && command_commit(self, index);
    uint64_t count = ok ? hopvec_count(index) : 0;
    hopvec_close(index);
    if (!ok || !publish(partial, path, &self->error)) {
        if (exists)
            (void)remove(partial);
        name_final_path(partial, path, &self->error);
        return false;
    }
    const vector_reader *vectors = from->rows.vectors;
    if (vectors->rows_read > count)
        command_note(self, "%s: ids repeat in %" PRIu64 " of the rows; the last of each was kept",
                     vectors->name, vectors->rows_read - count);
    feed_report(&from->rows, 0, count);
    return true;
}

bool command_build(command *self)
{
    struct stat status;
    if (lstat(self->operands[1], &status) == 0)
        return fail_exists(self->operands[1], &self->error);
    vector_reader *vectors = command_open_vectors(self, self->operands[0], 0);
    source from = {0};
    bool ok = vectors && feed_open(&from.rows, self, vectors, NULL) &&
              build_from(self, &from, self->operands[1]);
    feed_close(&from.rows);
    reader_close(vectors);
    return ok;
}
