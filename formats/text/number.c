/* Checks a number's spelling itself, since strtof() would take hexadecimal, "nan" or a prefix, and
 * takes its decimal mark from the locale, which in a database server is not ours to set. */
#include "formats/text/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "formats/support/data_error.h"

#define UNICODE_MINUS "\xe2\x88\x92"

/* A float's rounding depends on at most 113 significant digits, and on whether any follow. So does
 * that of a double between 2^-40 and 2^64, which covers sizes and ids. */
#define MAX_DIGITS 120
#define PLAIN_BYTES (MAX_DIGITS + 32) /* With room for an exponent. */
#define MAX_EXPONENT 1000000000000    /* Far beyond any float, and far from overflowing. */

/* The parts of a number's text. */
typedef struct decimal {
    bool is_negative, has_exponent;
    char mark; /* '.', ',' or 0. */
    span whole, fraction;
    /* The digits of both as one integer, or UINT64_MAX if that is too large; and the power of ten
     * that scales the integer to the number. */
    uint64_t integer;
    int64_t exponent;
} decimal;

/* Returns whether the sign was a minus. */
static inline bool drop_sign(span *text)
{
    return span_drop_prefix(text, "-") ||
           (!span_drop_prefix(text, "+") && span_drop_prefix(text, UNICODE_MINUS));
}

/* Removes the leading digits and appends them to `*integer`, which stops at UINT64_MAX. */
static inline span append_digits(span *text, uint64_t *integer)
{
    uint64_t value = *integer;
    size_t count = 0;
    for (; count < text->length && is_digit(text->start[count]); count++) {
        uint64_t digit = (uint64_t)(text->start[count] - '0');
        value = value < UINT64_MAX / 10 ? value * 10 + digit : UINT64_MAX;
    }
    *integer = value;
    return span_take(text, count);
}

static inline bool take_exponent(span *text, int64_t *exponent)
{
    bool is_negative = !span_drop_prefix(text, "+") && span_drop_prefix(text, "-");
    uint64_t written = 0;
    span digits = append_digits(text, &written);
    int64_t magnitude = written < MAX_EXPONENT ? (int64_t)written : MAX_EXPONENT;
    *exponent += is_negative ? -magnitude : magnitude;
    return digits.length > 0;
}

/* False unless the whole text is a number. */
static inline bool split_number(span text, decimal *number)
{
    number->is_negative = drop_sign(&text);
    number->integer = 0;
    number->whole = append_digits(&text, &number->integer);
    number->mark = 0;
    if (span_drop_prefix(&text, "."))
        number->mark = '.';
    else if (span_drop_prefix(&text, ","))
        number->mark = ',';
    number->fraction = append_digits(&text, &number->integer);
    number->exponent = -(int64_t)number->fraction.length;
    number->has_exponent = span_drop_prefix(&text, "e") || span_drop_prefix(&text, "E");
    if (number->has_exponent && !take_exponent(&text, &number->exponent))
        return false;
    /* "1." and ".5" are numbers, but "1," is a number and a delimiter. */
    bool has_digits =
        number->fraction.length > 0 || (number->whole.length > 0 && number->mark != ',');
    return has_digits && text.length == 0;
}

/* Spells the magnitude with no decimal mark, as in "15e-1", which every locale reads alike. */
static const char *spell_plainly(const decimal *number, char plain[PLAIN_BYTES])
{
    span whole = number->whole, fraction = number->fraction;
    size_t count = 0;
    int64_t exponent = number->exponent;
    while (whole.length + fraction.length > 0) {
        char digit = span_take(whole.length > 0 ? &whole : &fraction, 1).start[0];
        if (count == MAX_DIGITS) {
            exponent++;
            if (digit != '0') /* The last digit kept stands for all that follow. */
                plain[MAX_DIGITS - 1] = '1';
        } else if (count > 0 || digit != '0') {
            plain[count++] = digit;
        }
    }
    (void)snprintf(plain + count, PLAIN_BYTES - count, "e%" PRId64, exponent);
    return count > 0 ? plain : "0";
}

/* Rounds the magnitude by one division, if that is sure to give what strtof() would. It nearly
 * always is for an embedding's components, and is several times as fast. */
static inline bool round_by_division(const decimal *number, float *magnitude)
{
    static const double exact_powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                          1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                          1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (number->integer == UINT64_MAX || number->exponent > 0 ||
        -number->exponent >= (int64_t)COUNT_OF(exact_powers))
        return false;
    /* This is within two units of a double's last place. That settles the float, unless the 29
     * bits that it drops lie next to one half. */
    double value = (double)number->integer / exact_powers[-number->exponent];
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint64_t dropped = bits & 0x1fffffff, half = 0x10000000;
    *magnitude = (float)value;
    return dropped < half - 4 || dropped > half + 4;
}

number_shape number_inspect(span text)
{
    decimal number;
    if (!split_number(text, &number))
        return (number_shape){0};
    bool starts_like_thousands =
        number.whole.length >= 1 && number.whole.length <= 3 && number.whole.start[0] != '0';
    return (number_shape){.is_number = true,
                          .is_whole = !number.mark && !number.has_exponent,
                          .has_exponent = number.has_exponent,
                          .mark = number.mark,
                          .may_be_grouped = starts_like_thousands && number.fraction.length == 3 &&
                                            !number.has_exponent};
}

bool number_is_placeholder(span text)
{
    static const char *const words[] = {"nan",     "inf",   "infinity", "null",   "\\N",
                                        "none",    "na",    "n/a",      "#n/a",   "#value!",
                                        "#div/0!", "#num!", "#ref!",    "#name?", "#null!"};
    drop_sign(&text);
    return span_is_one_of(text, words, COUNT_OF(words));
}

bool number_is_meant(span text)
{
    return number_inspect(text).is_number || number_is_placeholder(text);
}

bool span_is_words(span text)
{
    if (text.length == 0 || number_is_placeholder(text) || span_drop_prefix(&text, UNICODE_MINUS))
        return false;
    return !strchr("0123456789+-.,('[{", text.start[0]);
}

static const char *why_not_a_number(span text)
{
    if (text.length == 0)
        return "is empty, where a number is needed";
    if (number_is_placeholder(text))
        return "is not a finite number";
    if (span_equals(text, "..."))
        return "shows that the vector was shortened when it was printed";
    drop_sign(&text);
    if (span_take_digits(&text).length > 0 && text.length > 4 && strchr(",.' ", text.start[0])) {
        span_take(&text, 1);
        if (span_take_digits(&text).length == 3 &&
            (text.length == 0 || strchr(",.' ", text.start[0])))
            return "has a thousands separator; save the numbers without";
    }
    return "is not a number";
}

const char *number_parse(span text, char mark, float *value)
{
    decimal number;
    if (!split_number(text, &number))
        return why_not_a_number(text);
    if (number.mark && number.mark != mark)
        return mark == '.' ? "has a comma, but the decimal mark here is a point"
                           : "has a point, but the decimal mark here is a comma";
    float magnitude;
    char plain[PLAIN_BYTES];
    if (!round_by_division(&number, &magnitude))
        magnitude = strtof(spell_plainly(&number, plain), NULL);
    *value = number.is_negative ? -magnitude : magnitude;
    return isinf(magnitude) ? "is too large for a 32-bit float" : NULL;
}

bool number_parse_double(span text, double *value)
{
    decimal number;
    if (!split_number(text, &number) || number.mark == ',')
        return false;
    char plain[PLAIN_BYTES];
    double magnitude = strtod(spell_plainly(&number, plain), NULL);
    *value = number.is_negative ? -magnitude : magnitude;
    return true;
}

static bool shift_in_digit(uint64_t *value, uint64_t digit)
{
    if (*value > (UINT64_MAX - digit) / 10)
        return false;
    *value = *value * 10 + digit;
    return true;
}

bool number_parse_whole(span text, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < text.length; i++)
        if (!is_digit(text.start[i]) || !shift_in_digit(value, (uint64_t)(text.start[i] - '0')))
            return false;
    return text.length > 0;
}

bool number_parse_exact(span text, uint64_t *value)
{
    decimal number;
    *value = 0;
    if (!split_number(text, &number) || number.mark == ',')
        return false;
    /* How many of the digits to come lie before the point, once the exponent has moved it. */
    int64_t places = (int64_t)(number.whole.length + number.fraction.length) + number.exponent;
    for (; number.whole.length + number.fraction.length > 0; places--) {
        char digit = span_take(number.whole.length ? &number.whole : &number.fraction, 1).start[0];
        if (places > 0 ? !shift_in_digit(value, (uint64_t)(digit - '0')) : digit != '0')
            return false;
    }
    for (; places > 0 && *value > 0; places--)
        if (!shift_in_digit(value, 0))
            return false;
    return !number.is_negative || *value == 0;
}
