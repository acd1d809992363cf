/* Finds repeats by sorting. */
#include "formats/stream/id_log.h"

#include <inttypes.h>
#include <stdlib.h>

#include "formats/support/array.h"

static int compare_entries(const void *left, const void *right)
{
    const id_entry *a = left, *b = right;
    if (a->id != b->id)
        return a->id < b->id ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

bool id_log_check(id_log *log, const char *name, data_error *error)
{
    if (log->count > 1)
        qsort(log->entries, log->count, sizeof(id_entry), compare_entries);
    const id_entry *repeat = NULL;
    for (size_t i = 1; i < log->count; i++) {
        const id_entry *entry = &log->entries[i];
        if (entry->id == entry[-1].id && (!repeat || entry->line < repeat->line))
            repeat = entry;
    }
    return !repeat ||
           data_fail(error,
                     "%s: line %" PRIu64 ": %" PRIu64 " is on line %" PRIu64
                     " too, in what was taken for the ids; --id-column none numbers the rows, and "
                     "--id-column with that column lets a later row replace an earlier one",
                     name, repeat->line, repeat->id, repeat[-1].line);
}

bool id_log_add(id_log *log, uint64_t id, uint64_t line, const char *name, data_error *error)
{
    if (log->count == log->capacity && !id_log_check(log, name, error))
        return false;
    id_entry *grown = array_reserve(log->entries, &log->capacity, log->count + 1, sizeof *grown);
    if (!grown)
        return data_fail(error, "%s: out of memory for its ids; --id-column needs none", name);
    log->entries = grown;
    grown[log->count++] = (id_entry){id, line};
    return true;
}
