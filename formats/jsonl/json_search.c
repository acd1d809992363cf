/* Reads each value whole, and goes back into it unless it is a list of numbers. */
#include "formats/jsonl/json_search.h"

#include "formats/text/list.h"

typedef struct search {
    json_scanner *scanner;
    char *path;
    size_t capacity;
    size_t most_numbers;
} search;

static bool visit(void *context, data_error *error)
{
    search *self = context;
    json_scanner *scanner = self->scanner;
    bool is_container = json_at_container(scanner);
    text_position start = text_tell(&scanner->source);
    if (!json_read_value(scanner, error))
        return false;
    span path = json_path(scanner);
    size_t count;
    if (path.length >= self->capacity)
        return true;
    if (list_parse(json_value(scanner), LIST_JSON, NULL, 0, &count, error)) {
        if (count > self->most_numbers) {
            self->most_numbers = count;
            (void)snprintf(self->path, self->capacity, "%.*s", (int)path.length, path.start);
        }
        return true;
    }
    if (is_container)
        text_seek(&scanner->source, start);
    return !is_container || json_walk(scanner, visit, self, error);
}

bool json_find_longest_list(json_scanner *scanner, char *path, size_t capacity)
{
    search self = {.scanner = scanner, .path = path, .capacity = capacity};
    data_error ignored; /* What was found before a fault is still worth a mention. */
    path[0] = '\0';
    (void)json_walk(scanner, visit, &self, &ignored);
    return self.most_numbers > 0;
}
