/* Looks through nested JSON for what may be a vector, so that a message can give its path. */
#ifndef FORMATS_JSONL_JSON_SEARCH_H
#define FORMATS_JSONL_JSON_SEARCH_H

#include "formats/jsonl/json_scanner.h"

/* Writes the path of the longest list of numbers within the row that comes next, among those whose
 * paths fit. False if there is none. The source must still be holding. */
bool json_find_longest_list(json_scanner *scanner, char *path, size_t capacity);

#endif
