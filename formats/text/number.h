/* Decimal numbers as people and programs write them: "-1.5e3", "+1", ".5", "1." and "1,5".
 * They are rounded correctly, in any locale and on any thread. */
#ifndef FORMATS_TEXT_NUMBER_H
#define FORMATS_TEXT_NUMBER_H

#include <stdint.h>

#include "formats/text/span.h"

typedef struct number_shape {
    bool is_number;
    bool is_whole; /* Has no decimal mark and no exponent. */
    bool has_exponent;
    char mark;           /* '.', ',' or 0. */
    bool may_be_grouped; /* As in 1,234 or 1.234: the mark might separate thousands. */
} number_shape;

number_shape number_inspect(span text);

/* NaN, NULL, #N/A and their like: what stands where a number is missing. */
bool number_is_placeholder(span text);

/* Whether the text is a number or a placeholder. */
bool number_is_meant(span text);

/* Whether the text is plainly not meant as a number, not even a faulty one. */
bool span_is_words(span text);

/* Returns NULL, or the cause of failure as words that can follow the quoted text.
 * `mark` is the decimal mark, '.' or ','. */
const char *number_parse(span text, char mark, float *value);

/* False unless it is a number with a decimal point or none. One that is too large is infinite. */
bool number_parse_double(span text, double *value);

/* Reads digits alone. False for anything else, or above 2^64 - 1. */
bool number_parse_whole(span text, uint64_t *value);

/* Reads any spelling of a whole number from 0 to 2^64 - 1, such as "2.00" or "1.5e3", without
 * rounding. The decimal mark is a point. */
bool number_parse_exact(span text, uint64_t *value);

#endif
