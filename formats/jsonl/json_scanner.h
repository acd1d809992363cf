/* Steps through JSON in a text source, and knows the path to where it is: the keys and the array
 * positions from the row down, joined by dots, as in "data.0.embedding". */
#ifndef FORMATS_JSONL_JSON_SCANNER_H
#define FORMATS_JSONL_JSON_SCANNER_H

#include "formats/stream/text_source.h"
#include "formats/text/span.h"

typedef struct json_scanner {
    text_source source;
    uint64_t row_line; /* Where the row began, for messages. */
    unsigned depth;    /* 1 at a row's own members. */
    text_buffer path, value;
} json_scanner;

/* The file stays the caller's. Close the scanner even if this fails. */
bool json_open(json_scanner *scanner, FILE *file, const char *name, data_error *error);
void json_close(json_scanner *scanner);

/* Passes over white space, and returns the character after it. */
int json_peek(json_scanner *scanner);

/* Whether an object or an array comes next. */
bool json_at_container(json_scanner *scanner);

/* Reads the next value whole. Within it, only brackets and quotes are checked. */
bool json_read_value(json_scanner *scanner, data_error *error);

/* The text of the latest value. A string's is without its quotes, and with its escapes. */
span json_value(const json_scanner *scanner);
span json_path(const json_scanner *scanner);

/* Is called before a member's value, and must consume it: by json_read_value() or json_walk(). */
typedef bool json_visitor(void *context, data_error *error);

/* Visits each member of the object or array that comes next. */
bool json_walk(json_scanner *scanner, json_visitor *visit, void *context, data_error *error);

/* Says that the next character is not what was `expected`, and returns false. */
bool json_fail_expected(json_scanner *scanner, const char *expected, data_error *error);

#endif
