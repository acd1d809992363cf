/* Numbers, ids and [1,2,3] lists as people and programs write them. Nothing here depends on the
 * locale, provided that the program leaves LC_NUMERIC as "C". */
#ifndef FORMATS_TEXT_TEXT_NUMBER_H
#define FORMATS_TEXT_TEXT_NUMBER_H

#include <stdint.h>

#include "formats/support/data_error.h"

/* A piece of text that is not terminated. */
typedef struct span {
    const char *start;
    size_t length;
} span;

/* For "%.*s": at most 40 bytes of a span. */
#define SPAN_EXCERPT(text) (int)((text).length < 40 ? (text).length : 40), (text).start

span span_of(const char *text);

/* Drops spaces, tabs, no-break spaces and byte order marks from both ends. */
span span_trim(span text);

/* Ignores case. */
bool span_equals(span text, const char *word);
bool span_is_one_of(span text, const char *const *words, size_t count);

typedef struct number_shape {
    bool is_number;
    bool is_whole;       /* Has no decimal mark and no exponent. */
    char mark;           /* '.', ',' or 0. */
    bool may_be_grouped; /* As in 1,234 or 1.234: the mark might separate thousands. */
} number_shape;

number_shape number_inspect(span text);

/* NaN, NULL, #N/A and their like: what stands where a number is missing. */
bool number_is_placeholder(span text);

/* Whether the text is plainly not meant as a number, not even a faulty one. */
bool span_is_words(span text);

/* Each parser returns NULL, or the cause of failure as words that can follow the quoted text. */
const char *number_parse(span text, char mark, float *value);
const char *id_parse(span text, uint64_t *id);

/* Whether the text is meant as a list of numbers in [] or {}, be it a faulty one. */
bool list_is_meant(span text);

/* Parses a list into at most `capacity` values, and counts all of them. */
bool list_parse(span text, float *values, size_t capacity, size_t *count, data_error *error);

/* Whether a column or key of this name holds ids: 2 for "id", 1 for the likes of "doc_id". */
int name_means_id(span name);
bool name_means_vector(span name);

#endif
