/* Signals, opening, progress and remarks, for all commands. */
#include "cli/command.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>

#include "formats/file_reader.h"
#include "formats/text/id.h"

#define REASON_WIDTH 8

static volatile sig_atomic_t caught_signal;

static void remember_signal(int number)
{
    caught_signal = number;
}

void interrupts_install(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action;
        /* Under nohup a signal is ignored, and must stay so. */
        if (sigaction(numbers[i], NULL, &action) != 0 || action.sa_handler == SIG_IGN)
            continue;
        /* No SA_RESTART: a read from an idle pipe must end too. */
        action = (struct sigaction){.sa_flags = SA_RESETHAND};
        action.sa_handler = remember_signal;
        sigemptyset(&action.sa_mask);
        sigaction(numbers[i], &action, NULL);
    }
    /* A file size limit then fails the write, which is reported and undone. */
    (void)signal(SIGXFSZ, SIG_IGN);
}

int interrupts_signal(void)
{
    return caught_signal;
}

bool command_may_go_on(command *self)
{
    return !caught_signal || data_fail(&self->error, "interrupted");
}

hopvec_index *command_open_index(command *self, const char *path, bool read_only)
{
    hopvec_options options = index_settings_options(&self->index);
    options.read_only = read_only;
    hopvec_index *index = NULL;
    return library_ok(hopvec_open(path, &options, &index), &self->error) ? index : NULL;
}

vector_reader *command_open_vectors(command *self, const char *path, size_t dim)
{
    reader_options options = {.dim = dim,
                              .id_column = self->id_column,
                              .columns = self->columns,
                              .header = self->header,
                              .decimal = self->decimal,
                              .delimiter = self->delimiter,
                              .quotes = self->quotes};
    if (self->format && !format_of_name(self->format, &options.format, &self->error))
        return NULL;
    vector_reader *reader = reader_open(path, &options, &self->error);
    if (reader) {
        reader->checks_ids = true;
        command_note_guess(self, reader);
    }
    return reader;
}

void command_note_guess(command *self, vector_reader *reader)
{
    if (reader->guess[0])
        command_note(self, "%s: %s", reader->name, reader->guess);
    reader->guess[0] = '\0';
}

static const char *const skip_names[SKIP_REASON_COUNT] = {
    [SKIP_HEADER] = "header",   [SKIP_TITLE] = "title", [SKIP_BLANK] = "blank",
    [SKIP_COMMENT] = "comment", [SKIP_FRAME] = "frame",
};

void command_report_skipped(command *self, const char *key, const skipped_lines *skipped)
{
    static const report_column columns[] = {{"lines", "lines", 0}, {"first_line", "first", 0}};
    char table_key[64];
    (void)snprintf(table_key, sizeof table_key, "%s_as", key);
    report_count(&self->out, key, skipped->total);
    if (skipped->total > 0 || self->json)
        report_table(&self->out, table_key, "reason", REASON_WIDTH, columns, COUNT_OF(columns));
    for (size_t i = 0; i < SKIP_REASON_COUNT; i++)
        if (skipped->count[i] > 0)
            report_row(&self->out, skip_names[i],
                       (double[]){(double)skipped->count[i], (double)skipped->first_line[i]});
}

void command_note_skipped(command *self, const char *name, const skipped_lines *skipped)
{
    for (size_t i = 0; i < SKIP_REASON_COUNT; i++) {
        uint64_t count = skipped->count[i];
        if (count > 0)
            command_note(self, "%s: skipped %" PRIu64 " %s line%s line %" PRIu64, name, count,
                         skip_names[i], count == 1 ? ", at" : "s, from", skipped->first_line[i]);
    }
}

bool command_parse_id(command *self, const char *text, uint64_t *id)
{
    const char *cause = id_parse(span_of(text), id);
    return !cause || data_fail(&self->error, "'%s' %s", text, cause);
}

bool command_commit(command *self, hopvec_index *index)
{
    size_t size = self->user_data ? strlen(self->user_data) : 0;
    return command_may_go_on(self) &&
           library_ok(hopvec_commit(index, self->user_data, size), &self->error);
}

static bool show_job(void *context, uint64_t done, uint64_t total)
{
    progress_show(context, total ? (double)done / (double)total : -1, done);
    return !caught_signal;
}

hopvec_job command_job(command *self, const char *label)
{
    self->line = progress_start(label, !self->quiet);
    hopvec_job job = HOPVEC_JOB_INIT;
    job.threads = index_settings_threads(&self->index);
    job.progress = show_job;
    job.progress_context = &self->line;
    return job;
}

void command_note(command *self, const char *format, ...)
{
    if (self->quiet)
        return;
    char text[sizeof self->error.message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    data_error printable;
    data_error_set(&printable, "%s", text);
    progress_end(&self->line);
    (void)fprintf(stderr, "hopvec: %s\n", printable.message);
}
