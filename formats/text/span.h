/* A piece of text that need not be terminated, and taking things off its ends. */
#ifndef FORMATS_TEXT_SPAN_H
#define FORMATS_TEXT_SPAN_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef struct span {
    const char *start;
    size_t length;
} span;

/* For "%.*s": at most 40 bytes of a span. */
#define SPAN_EXCERPT(text) (int)((text).length < 40 ? (text).length : 40), (text).start

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* These three stand in for <ctype.h>, which follows the locale. White space is JSON's. */

static inline bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static inline bool is_space(char character)
{
    return character == ' ' || character == '\t' || character == '\n' || character == '\r';
}

static inline char lower_case(char character)
{
    return (char)(character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character);
}

static inline span span_of(const char *text)
{
    return (span){text, strlen(text)};
}

static inline bool span_is(span left, span right)
{
    return left.length == right.length && memcmp(left.start, right.start, left.length) == 0;
}

/* Removes the first `count` bytes, and returns them. */
static inline span span_take(span *text, size_t count)
{
    span taken = {text->start, count};
    *text = (span){text->start + count, text->length - count};
    return taken;
}

static inline span span_take_digits(span *text)
{
    size_t count = 0;
    while (count < text->length && is_digit(text->start[count]))
        count++;
    return span_take(text, count);
}

/* Removes the text before the next `separator`, or else all of it, and returns that. */
static inline span span_take_until(span *text, char separator)
{
    const char *found = memchr(text->start, separator, text->length);
    return span_take(text, found ? (size_t)(found - text->start) : text->length);
}

/* These two return whether it was there. */

static inline bool span_drop_prefix(span *text, const char *prefix)
{
    size_t length = strlen(prefix);
    if (text->length < length || memcmp(text->start, prefix, length) != 0)
        return false;
    span_take(text, length);
    return true;
}

static inline bool span_drop_suffix(span *text, const char *suffix)
{
    size_t length = strlen(suffix);
    if (text->length < length || memcmp(text->start + text->length - length, suffix, length) != 0)
        return false;
    text->length -= length;
    return true;
}

static inline void span_skip_space(span *text)
{
    while (text->length > 0 && is_space(text->start[0]))
        span_take(text, 1);
}

/* Drops white space from both ends. */
span span_trim_space(span text);

/* Drops from both ends what is invisible in a spreadsheet's cell: spaces, tabs, line feeds,
 * no-break spaces and byte order marks. */
span span_trim(span text);

/* Both ignore the case of ASCII letters. */
bool span_equals(span text, const char *word);
bool span_is_one_of(span text, const char *const *words, size_t count);

#endif
