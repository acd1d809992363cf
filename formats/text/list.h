/* A vector as text, such as "[1, 2, 3]", for files and for SQL. Nothing here allocates, keeps any
 * state or depends on the locale. */
#ifndef FORMATS_TEXT_LIST_H
#define FORMATS_TEXT_LIST_H

#include "formats/support/data_error.h"
#include "formats/text/span.h"

typedef enum list_syntax {
    /* A JSON array, though with any number that number.h reads with a point. A comma always ends a
     * number, so "[0,5, 1,5]" has four. */
    LIST_JSON,
    /* Also what other programs print: "{1,2}", "[1. 2.]", "[1,5; 2,5]", "['1', '2']", "[1,2,]" and
     * "[np.int8(1)]". These may have decimal commas, so "[0,5, 1,5]" is refused. */
    LIST_PRINTED
} list_syntax;

/* Whether the text is meant as a list of numbers in [] or {}, be it a faulty one. */
bool list_is_meant(span text);

/* Parses a list into at most `capacity` values, and counts all of them. The text starts and ends
 * with its brackets. */
bool list_parse(span text, list_syntax syntax, float *values, size_t capacity, size_t *count,
                data_error *error);

#endif
