/* What a command is given, and the steps that several commands share.
 * A command that returns false has set `error`. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "cli/support/index_settings.h"
#include "cli/support/progress.h"
#include "cli/support/report.h"

typedef struct command {
    index_settings index; /* First, for the shared options. */
    const char *format, *id_column, *columns, *header, *decimal, *delimiter, *quotes;
    const char *ids, *first_id, *allow, *user_data;
    uint64_t k, ef, max_ef, samples, sample_seed;
    double radius, recall; /* NaN if not given. */
    bool exact, json, quiet, force;

    char **operands;
    size_t operand_count;
    uint64_t faults; /* That check or salvage has listed. */
    report out;
    progress line;
    data_error error;
} command;

/* Makes SIGINT, SIGTERM and SIGHUP ask the command to stop; a second one ends the process. */
void interrupts_install(void);

/* The signal that asked, or 0. */
int interrupts_signal(void);

/* False, with a message, once a signal has asked. */
bool command_may_go_on(command *self);

/* Both return NULL with `self->error` set. A `dim` of 0 takes any. */
hopvec_index *command_open_index(command *self, const char *path, bool read_only);
vector_reader *command_open_vectors(command *self, const char *path, size_t dim);

/* Remarks on what the reader has guessed since the last call. */
void command_note_guess(command *self, vector_reader *reader);

/* Account for the lines of a file that held no vector or id: in the summary, under `key`, or for a
 * command whose output has no room for it, in a remark. */
void command_report_skipped(command *self, const char *key, const skipped_lines *skipped);
void command_note_skipped(command *self, const char *name, const skipped_lines *skipped);

bool command_parse_id(command *self, const char *text, uint64_t *id);

/* Commits with --user-data, unless a signal has asked to stop. */
bool command_commit(command *self, hopvec_index *index);

/* Starts the progress line, and returns a job that draws it and stops on a signal. */
hopvec_job command_job(command *self, const char *label);

/* A remark on standard error, unless --quiet. */
void command_note(command *self, const char *format, ...) DATA_PRINTF(2);

#endif
