/* From the programs' settings to the library's options, and from its errors to theirs. */
#include "cli/support/index_settings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/support/progress.h"

#define BATCH_BYTES ((size_t)8 << 20)
#define MAX_BATCH_ROWS 4096

hopvec_options index_settings_options(const index_settings *settings)
{
    hopvec_options options = HOPVEC_OPTIONS_INIT;
    /* The option table has let only known names through. */
    if (settings->metric)
        hopvec_parse_metric(settings->metric, &options.metric);
    if (settings->vector_type)
        hopvec_parse_vector_type(settings->vector_type, &options.vector_type);
    if (settings->pages)
        hopvec_parse_pages(settings->pages, &options.pages);
    options.kernel = settings->kernel;
    options.no_sketches = settings->no_sketches;
    options.sketch_bits = settings->sketch_bits;
    options.ef_construction = (uint32_t)settings->ef_construction;
    options.seed = settings->seed;
    options.cache_bytes = (size_t)settings->cache_bytes;
    return options;
}

uint32_t index_settings_threads(const index_settings *settings)
{
    uint64_t threads = settings->threads ? settings->threads : processor_count();
    return threads < HOPVEC_MAX_THREADS ? (uint32_t)threads : HOPVEC_MAX_THREADS;
}

bool library_ok(hopvec_status status, data_error *error)
{
    return status == HOPVEC_OK || data_fail(error, "%s", hopvec_last_error());
}

/* A `line` of 0 is not known. */
static bool fail_at_row(const vector_reader *reader, uint64_t row, uint64_t line, const char *cause,
                        data_error *error)
{
    return data_fail(error, "%s: %s %" PRIu64 ": %s", reader->name, line ? "line" : "row",
                     line ? line : row, cause);
}

bool library_batch_ok(hopvec_status status, const vector_reader *reader, const uint64_t *lines,
                      size_t count, data_error *error)
{
    if (status != HOPVEC_INVALID)
        return library_ok(status, error);
    const char *message = hopvec_last_error();
    size_t word = strspn(message, "abcdefghijklmnopqrstuvwxyz");
    char *cause;
    uint64_t row = strtoull(message + word, &cause, 10);
    bool names_row = cause != message + word && *cause == ':' && row < count;
    if (!names_row && count > 1)
        return library_ok(status, error);
    row = names_row ? row : 0;
    return fail_at_row(reader, reader->rows_read - count + row, lines ? lines[row] : 0,
                       names_row ? cause + strspn(cause, ": ") : message, error);
}

bool library_build_ok(hopvec_status status, const vector_reader *reader, const uint64_t *lines,
                      size_t count, data_error *error)
{
    static const char word[] = "row "; /* As in "row 7, id 12: the cause". */
    const char *message = hopvec_last_error(), *cause = strstr(message, ": ");
    if (status != HOPVEC_INVALID || !cause || strncmp(message, word, strlen(word)) != 0)
        return library_ok(status, error);
    uint64_t row = strtoull(message + strlen(word), NULL, 10), first = reader->rows_read - count;
    bool has_line = row >= first && row < reader->rows_read;
    return fail_at_row(reader, row, has_line ? lines[row - first] : 0, cause + 2, error);
}

size_t batch_rows(size_t dim)
{
    size_t rows = BATCH_BYTES / (dim * sizeof(float));
    return rows < MAX_BATCH_ROWS ? rows : MAX_BATCH_ROWS;
}
