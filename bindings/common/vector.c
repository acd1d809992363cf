/* Vectors as SQL values: little-endian float32 blobs and flat JSON arrays.
 * Numbers are rounded correctly, whatever locale the host has set. */
#include "sql_common.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A float's rounding depends on at most 112 significant digits, and on whether any follow. */
#define MAX_DIGITS 120
#define MAX_EXPONENT 1000000000000

/* The value is `digits` times ten to the `exponent`. */
typedef struct decimal {
    char digits[MAX_DIGITS + 32]; /* With room to append the exponent. */
    size_t count;
    int64_t exponent;
    uint64_t integer; /* The digits' value, while there are at most 19. */
} decimal;

/* Returns whether there was any digit. */
static bool read_digits(sql_text *text, decimal *number, bool fraction)
{
    const char *start = text->at;
    for (; text->at < text->end && sql_is_digit(*text->at); text->at++) {
        char digit = *text->at;
        number->exponent -= fraction;
        if (number->count == MAX_DIGITS) {
            number->exponent++;
            if (digit != '0')
                number->digits[MAX_DIGITS - 1] = '1';
        } else if (number->count > 0 || digit != '0') {
            number->digits[number->count++] = digit;
            number->integer = number->integer * 10 + (uint64_t)(digit - '0');
        }
    }
    return text->at > start;
}

/* Consumes any sign, and returns whether it was a minus. */
static bool read_sign(sql_text *text)
{
    return !sql_take(text, '+') && sql_take(text, '-');
}

static bool read_exponent(sql_text *text, decimal *number)
{
    if (!sql_take(text, 'e') && !sql_take(text, 'E'))
        return true;
    bool negative = read_sign(text);
    const char *start = text->at;
    int64_t exponent = 0;
    for (; text->at < text->end && sql_is_digit(*text->at); text->at++)
        if (exponent < MAX_EXPONENT)
            exponent = exponent * 10 + (*text->at - '0');
    number->exponent += negative ? -exponent : exponent;
    return text->at > start;
}

static float round_decimal(decimal *number)
{
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (number->count == 0)
        return 0;
    if (number->count <= 19 && number->exponent <= 0 && number->exponent >= -22) {
        /* This is within two units of a double's last place. That settles the float, unless the
         * 29 bits that it drops lie next to one half. */
        double value = (double)number->integer / powers[-number->exponent];
        uint64_t bits;
        memcpy(&bits, &value, sizeof bits);
        uint64_t dropped = bits & 0x1fffffff;
        if (dropped < 0x10000000 - 4 || dropped > 0x10000000 + 4)
            return (float)value;
    }
    /* With no decimal point, strtof() reads this alike in every locale. */
    snprintf(number->digits + number->count, sizeof number->digits - number->count, "e%lld",
             (long long)number->exponent);
    return strtof(number->digits, NULL);
}

/* Beyond JSON, this takes "+1", ".5" and "1.", which can mean only one thing. */
static bool read_number(sql_text *text, float *value)
{
    decimal number;
    number.count = 0;
    number.exponent = 0;
    number.integer = 0;
    bool negative = read_sign(text);
    bool any = read_digits(text, &number, false);
    if (sql_take(text, '.'))
        any |= read_digits(text, &number, true);
    if (!any || !read_exponent(text, &number))
        return false;
    float magnitude = round_decimal(&number);
    *value = negative ? -magnitude : magnitude;
    return true;
}

/* Skips a UTF-8 byte-order mark and white space. */
static void skip_preamble(sql_text *text)
{
    if (text->end - text->at >= 3 && memcmp(text->at, "\xef\xbb\xbf", 3) == 0)
        text->at += 3;
    sql_skip_space(text);
}

/* Reads up to and including the closing bracket. Components past `dim` are only counted. */
static bool read_components(sql_text *text, float *vector, size_t dim, size_t *count,
                            sql_error *error)
{
    sql_skip_space(text);
    if (sql_take(text, ']'))
        return true;
    do {
        sql_skip_space(text);
        sql_text start = *text;
        float value;
        if (text->at == text->end)
            break;
        if (!read_number(text, &value))
            return sql_fail(error, "component %zu of the vector is not a number, at %s", *count,
                            sql_quote(start).text);
        if (isinf(value))
            return sql_fail(error, "component %zu of the vector is too large for a float, at %s",
                            *count, sql_quote(start).text);
        if (*count < dim)
            vector[*count] = value;
        ++*count;
        sql_skip_space(text);
        if (sql_take(text, ']'))
            return true;
    } while (sql_take(text, ','));
    if (text->at == text->end)
        return sql_fail(error, "the vector ends after %zu components, with no ']'", *count);
    return sql_fail(error, "expected ',' or ']' after component %zu of the vector, at %s",
                    *count - 1, sql_quote(*text).text);
}

bool sql_read_json_vector(sql_text text, float *vector, size_t dim, sql_error *error)
{
    skip_preamble(&text);
    if (!sql_take(&text, '['))
        return sql_fail(error, "a vector is a float32 blob or a JSON array such as [1, 2], not %s",
                        sql_quote(text).text);
    size_t count = 0;
    if (!read_components(&text, vector, dim, &count, error))
        return false;
    sql_skip_space(&text);
    if (text.at != text.end)
        return sql_fail(error, "unexpected %s after the vector", sql_quote(text).text);
    if (count != dim)
        return sql_fail(error, "the index has %zu dimensions, but the vector has %zu", dim, count);
    return true;
}

static bool is_printable(sql_text text)
{
    for (; text.at < text.end; text.at++)
        if ((*text.at < ' ' || *text.at > '~') && !sql_is_space(*text.at))
            return false;
    return true;
}

/* Whether printable bytes of just a blob's size are a JSON array, or a broken one. One blob in 256
 * starts with '[', but a last byte of ']' would make a component of over 1e17. */
static bool resembles_array(sql_text text)
{
    while (text.at < text.end && sql_is_space(text.end[-1]))
        text.end--;
    if (!sql_take(&text, '['))
        return false;
    if (text.end[-1] == ']')
        return true;
    for (; text.at < text.end; text.at++)
        if (!sql_is_space(*text.at) && !strchr("0123456789+-.eE,]", *text.at))
            return false;
    return true;
}

bool sql_read_vector(const char *bytes, size_t size, float *vector, size_t dim, sql_error *error)
{
    sql_text text = {bytes, bytes + size};
    skip_preamble(&text);
    if (is_printable(text) && (size != 4 * dim || resembles_array(text)))
        return sql_read_json_vector(text, vector, dim, error);
    if (size != 4 * dim)
        return sql_fail(error,
                        "the index has %zu dimensions, so a vector is a JSON array in UTF-8 or "
                        "%zu bytes of float32, but this has %zu bytes%s",
                        dim, 4 * dim, size, size == 8 * dim ? " (float64?)" : "");

    const unsigned char *at = (const unsigned char *)bytes;
    for (size_t i = 0; i < dim; i++, at += 4) {
        uint32_t bits =
            (uint32_t)at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
        memcpy(&vector[i], &bits, sizeof bits);
    }
    return true;
}

void sql_write_vector(const float *vector, size_t dim, char *bytes)
{
    unsigned char *at = (unsigned char *)bytes;
    for (size_t i = 0; i < dim; i++) {
        uint32_t bits;
        memcpy(&bits, &vector[i], sizeof bits);
        for (unsigned shift = 0; shift < 32; shift += 8)
            *at++ = (unsigned char)(bits >> shift);
    }
}
